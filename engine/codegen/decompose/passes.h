// The passes of kernel_decompose. Each is a NodeMapper whose context is a Decomposer.
#pragma once

#include "engine/uop/walk.h"

typedef struct {
  Pool *pool;
  unsigned lacks; // DECOMPOSE_* bits
} Decomposer;

// The DECOMPOSE_* bit that stands for the dtype, or 0.
unsigned decomposition_of_dtype(DType dtype);

NodeMapper emulate_halves_node, emulate_int64_node;
