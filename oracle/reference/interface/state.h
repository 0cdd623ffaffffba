// What a Reference holds, for the evaluators in this folder and their tests.
#pragma once

#include "oracle/reference/interface/reference.h"
#include "oracle/reference/typing/typing.h"
#include "oracle/reference/walk/walk.h"

// The reference as it was before a statement.
typedef struct {
  int values, nodes;
  int64_t statements;
  bool has_symbolic_one;
  const char *lack;
  int convention_tests, trap_tests;
} TyperSnapshot;

struct Reference {
  Typer typer;
  LIST(TyperSnapshot) snapshots; // one per accepted statement
  Walk enclosures, exact;
};

static inline const FlatNode *reference_node(const Reference *reference, ValueId value) {
  CHECK(value >= 0 && value < reference->typer.values.count, "value %d has not been typed", value);
  const Typed *typed = &reference->typer.values.items[value];
  return typed->stored ? typed->stored : typed->node;
}
