// Builds a kernel that writes a stored tensor. The movement ops that feed it become index
// arithmetic and validity gates.
#pragma once

#include "engine/schedule/fusion.h"
#include "engine/schedule/plan.h"
#include "engine/uop/kernel.h"

typedef struct {
  Kernel kernel;
  UOpList reads; // the stored tensors in buffers 1 and up
  UOpList vars;  // the program's size that each of the kernel's vars stands for
} RangedKernel;

// One element of a tensor. Where the gate is shut the indices may be anything, and nothing is
// loaded.
typedef struct {
  const UOp *gate;
  const UOp *at[MAX_UOP_RANK];
} Position;

typedef struct {
  Pool *pool;
  const Fusion *fusion;
  const UOp *root, *zero;
  RangedKernel out;
  int range_count;
  NodeMap positions, elements, buffers, sizes;
} Builder;

Builder builder_new(Pool *pool, const Fusion *fusion, const UOp *root);
const UOp *builder_size(Builder *b, const UOp *tensor, int axis); // in the kernel's own vars
// A size of 1 needs no loop, and gives the index 0.
const UOp *builder_range(Builder *b, RangeKind kind, const UOp *size);
// Runs over the axes that the mask selects, and appends their ranges. The others are left unset.
Position builder_open(Builder *b, const UOp *tensor, unsigned axes, UOpList *ranges);
const UOp *builder_element(Builder *b, const UOp *tensor, const Position *p);
const UOp *builder_output(Builder *b);
const UOp *builder_output_index(Builder *b, const Position *p);
// The iterations of these loops must not depend on each other, since they may run in parallel.
RangedKernel builder_to_kernel(Builder *b, const UOp *body, const UOpList *ranges);

// One store for each element. The kernel has no root when there are none. An assign that reads its
// old version only where it writes does so through buffer 0.
RangedKernel kernel_of_elements(Builder *b);
