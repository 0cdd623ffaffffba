// An op's signature, resolved to the fields of GraphNode that hold its arguments.
#pragma once

#include "engine/graph/graph.h"

typedef enum {
  ARGUMENT_DTYPE,   // DType
  ARGUMENT_INTEGER, // int64_t
  ARGUMENT_FLAG,    // bool
  ARGUMENT_LITERAL, // Literal
  ARGUMENT_WORD,    // int, a position in `words`
  ARGUMENT_SPATIAL, // int64_t[], one entry for each spatial axis
  ARGUMENT_PADDING, // int64_t[][2], likewise
  ARGUMENT_STEPS,   // IntList
  ARGUMENT_STRIDES, // IntList
  ARGUMENT_SHAPE,   // SizeList
  ARGUMENT_LENGTH,  // SizeList of one entry
  ARGUMENT_WIDTHS,  // SizeList of pairs of numbers
  ARGUMENT_BOUNDS,  // SizeList of pairs
  ARGUMENT_AXES,    // IntList, and `all_axes`
  ARGUMENT_SEED,    // Size
  ARGUMENT_VALUES,  // LiteralList
  ARGUMENT_FILE,    // const char *
} ArgumentKind;

typedef struct {
  const char *name;
  ArgumentKind kind;
  size_t offset;
  bool labelled; // printed with its name, because a bare value would say little
  bool optional;
  const char *const *words; // that an ARGUMENT_WORD may be; NULL ends them
} Argument;

enum { MAX_ARGUMENTS = 9 };

typedef struct {
  Argument items[MAX_ARGUMENTS];
  int count;
} Signature;

Signature signature_of(GraphOp op);

static inline void *argument_field(const Argument *argument, const GraphNode *node) {
  return (char *)node + argument->offset;
}
