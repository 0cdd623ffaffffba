// The passes of kernel_decompose. Each is a NodeMapper whose context is a Decomposer.
#pragma once

#include "engine/uop/walk.h"

typedef struct {
  Pool *pool;
  unsigned lacks; // DECOMPOSE_* bits
} Decomposer;

// The DECOMPOSE_* bit that stands for the dtype, or 0.
unsigned decomposition_of_dtype(DType dtype);

NodeMapper scalarise_node, emulate_halves_node, emulate_int64_node;

// Two passes split a value into parts. On the way it is a LANES of them, which nothing keeps.

// A node that is not split itself. Where it awaits a load that is, it awaits every part.
const UOp *rebuild_awaiting_parts(Pool *pool, const UOp *node, const UOp *const *src);
// The parts of one store, none of which overwrites what a later one has yet to load.
const UOp *store_parts(Pool *pool, const UOp *const *stores, int count);
