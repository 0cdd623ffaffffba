// The tools and moves of large graphs, beside those that they share with small ones.
#pragma once

#include "fuzz/generate/moves.h"

enum {
  LONGEST_AXIS = 1 << 17,
  LONGEST_PRODUCT_SIDE = 512,
  LONGEST_CONTRACTION = 1 << 14,
  MOST_KEYS = 1 << 12,
  MOST_CHANNELS = 1 << 10,
};

// lengths.c: sizes on and beside those at which a compiler changes its mind.

int64_t large_length(Generator *g, int64_t most); // usually near `most`
int64_t large_side(Generator *g, int64_t most);   // of any magnitude up to `most`
GenShape large_dims(Generator *g, int64_t room);  // with at most that many elements
int64_t square_root(int64_t value);               // rounded down, and at least 1
Size large_size(Generator *g, int64_t length);    // now and then symbolic

// operands.c

DType large_dtype(Generator *g, Kinds kinds);
DataPattern large_pattern(Generator *g, DType dtype, int64_t terms); // for a sum of so many
// An input, or a view or a cheap function of one, which a compiler will fuse into its user.
ValueId large_operand(Generator *g, DType dtype, const GenShape *dims, DataPattern pattern);

// rows.c: moves along the long axis of `x`.
Move large_extreme, large_running_maximum, large_product_of_units, large_index_arithmetic,
    large_regroup, large_softmax;

// An opening makes its own operands, since their sizes depend on each other.
typedef ValueId Opening(Generator *g, GraphOp op);

// products.c and windows.c
Opening large_wide_matmul, large_deep_matmul, large_dot_products, large_projection,
    large_largest_matmul, large_outer_product, large_huge_result, large_attention, large_lookup,
    large_far_rows, large_conv, large_pool;
Opening large_block_product; // blocks.c
