// What showed a failure, for a caller in the same process.
#pragma once

#include "oracle/reference/interface/reference.h"

// Start it with an arena, which holds the rest.
typedef struct {
  Arena *arena;
  Tensor *inputs; // by ValueId; NULL until there is a failure
  ValueId value;
  Tensor got;
  Tensor wrong; // bools in the shape of `value`; no data when no element was wrong
} Witness;

// These do nothing for a NULL witness. The first failure's inputs and earliest value are kept.
void witness_take_inputs(Witness *witness, const Graph *graph, Reference *reference);
void witness_take_wrong(Witness *witness, ValueId value, const Enclosed *want, const Tensor *got);
