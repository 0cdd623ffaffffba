// Products with weights in ggml's block formats, which the graph decodes from the blocks' fields.
#include "fuzz/large/moves.h"

enum { BLOCK = 32, SUB_BLOCKS = 8, MOST_BLOCKS = 128 };

// A zero point of 0 is left out.
static ValueId decoded(Generator *g, ValueId fields, ValueId scales, int axis, int block,
                       int zero) {
  GraphNode node = gen_node(g, GRAPH_DEQUANTIZE, fields);
  gen_add_operand(g, &node, named(scales));
  if (zero) gen_add_operand(g, &node, whole(zero));
  node.dtype = DT_F32, node.axis = axis, node.count = block;
  return gen_emit(g, &node);
}

static ValueId f16_scales(Generator *g, GenShape dims) {
  return gen_input(g, DT_F16, &dims, chance(g, 50) ? DATA_ROUGH : DATA_POSITIVE);
}

// Q8_0 or Q4_0.
static ValueId plain_blocks(Generator *g, int64_t rows, int64_t blocks) {
  DType dtype = chance(g, 40) ? DT_I8 : DT_U4;
  GenShape dims = {2, {fixed(rows), fixed(blocks * BLOCK)}};
  ValueId quants = gen_input(g, dtype, &dims, DATA_ROUGH);
  ValueId scales = f16_scales(g, (GenShape){2, {fixed(rows), fixed(blocks)}});
  return decoded(g, quants, scales, 1, BLOCK, dtype == DT_U4 ? 8 : 0);
}

// A scale or a minimum for each block of Q4_K: 6 bits, times an f16 that eight blocks share.
static ValueId block_factors(Generator *g, int64_t rows, int64_t blocks) {
  GenShape dims = {3, {fixed(rows), fixed(blocks), fixed(1)}};
  ValueId factors = gen_input_between(g, DT_U8, &dims, 0, 63);
  dims.axes[1].number /= SUB_BLOCKS;
  return decoded(g, factors, f16_scales(g, dims), 1, SUB_BLOCKS, 0);
}

static ValueId super_blocks(Generator *g, int64_t rows, int64_t blocks) {
  ValueId quants =
      gen_input(g, DT_U4, &(GenShape){3, {fixed(rows), fixed(blocks), fixed(BLOCK)}}, DATA_ROUGH);
  ValueId steps = decoded(g, quants, block_factors(g, rows, blocks), 2, BLOCK, 0);
  ValueId weights = gen_binary(g, GRAPH_SUB, steps, named(block_factors(g, rows, blocks)));
  return gen_shaped(g, GRAPH_RESHAPE, weights,
                    &(GenShape){2, {fixed(rows), fixed(blocks * BLOCK)}});
}

ValueId large_block_product(Generator *g, GraphOp op) {
  (void)op;
  int group = chance(g, 40) ? SUB_BLOCKS : 1;
  int64_t room = gen_room(g, 16, 0);
  int64_t blocks = group * large_side(g, at_least(at_most(room / 256, MOST_BLOCKS) / group, 1));
  int64_t side = at_least(room / (blocks * BLOCK), 1);
  int64_t rows = large_side(g, side), tokens = large_side(g, side);
  // Kernels that interleave the rows of the weights take them in eights.
  if (chance(g, 60)) rows = (rows + 7) / 8 * 8;
  ValueId weights = group > 1 ? super_blocks(g, rows, blocks) : plain_blocks(g, rows, blocks);
  GenShape dims = {2, {fixed(tokens), fixed(blocks * BLOCK)}};
  if (chance(g, 20)) dims = dims_with_axis(g, dims, 0, fixed(between(g, 2, 3)));
  ValueId x = gen_input(g, DT_F32, &dims, chance(g, 50) ? DATA_ROUGH : DATA_POSITIVE);
  return gen_binary(g, GRAPH_MATMUL, x, named(gen_swap_axes(g, weights, 0, 1)));
}
