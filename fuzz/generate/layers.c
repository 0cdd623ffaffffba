// Moves for the fused layers of a model: activations, norms, attention, quantisation and resize.
#include <math.h>

#include "fuzz/generate/moves.h"

ValueId move_activation(Generator *g, GraphOp op, ValueId x) {
  GraphNode node = gen_node(g, op, chance(g, 80) ? gen_tame(g, x) : x);
  node.approximate = op == GRAPH_GELU && chance(g, 50);
  return gen_emit(g, &node);
}

ValueId move_norm(Generator *g, GraphOp op, ValueId x) {
  GenShape dims = gen_dims(g, x), last = {.rank = dims.rank > 1 && chance(g, 25) ? 2 : 1};
  gen_require(g, dims.rank > 0);
  for (int axis = 0; axis < last.rank; axis++)
    last.axes[axis] = dims.axes[dims.rank - last.rank + axis];
  DType dtype = dtype_of(g, x);
  GraphNode node = gen_node(g, op, x);
  gen_add_operand(g, &node, named(gen_leaf(g, dtype, &last)));
  if (op == GRAPH_LAYER_NORM)
    gen_add_operand(g, &node, chance(g, 20) ? whole(0) : named(gen_leaf(g, dtype, &last)));
  if (chance(g, 50)) node.eps = literal_float(ONE_OF(g, double, 0, 0x1p-20, 0x1p-10, 0.5));
  return gen_emit(g, &node);
}

// Its first key is always kept, so that few queries are left with none.
ValueId gen_attention_mask(Generator *g, DType dtype, GenShape scores) {
  int last = scores.rank - 1;
  Size keys = scores.axes[last];
  scores = gen_broadcast_dims(g, scores);
  if (chance(g, 30))
    return gen_input(g, chance(g, 30) && dtype != DT_F64 ? DT_F32 : dtype, &scores, DATA_FRIENDLY);
  ValueId keeps = gen_input(g, DT_BOOL, &scores, DATA_FRIENDLY);
  if (!g->wild)
    keeps = gen_binary(g, GRAPH_OR, keeps,
                       named(gen_binary(g, GRAPH_EQ, gen_arange(g, DT_I32, keys), whole(0))));
  if (chance(g, 70)) return keeps;
  ValueId zero = gen_const(g, dtype, &(GenShape){0}, literal_integer(0));
  return gen_ternary(g, GRAPH_WHERE, named(keeps), named(zero),
                     real(ONE_OF(g, double, -INFINITY, -INFINITY, -10000)));
}

void gen_attention_arguments(Generator *g, GraphNode *node) {
  node->causal = chance(g, 45);
  if (chance(g, 35)) node->scale = literal_float(ONE_OF(g, double, 1, 0.5, 0.125, 0.375, -0.25));
  if (chance(g, 20)) node->softcap = literal_float(ONE_OF(g, double, 1, 2.5, 30));
}

ValueId move_attention(Generator *g, GraphOp op, ValueId x) {
  if (rank_of(g, x) < 2 || (!facts_of(g, x)->symbolic && chance(g, 40))) {
    GenShape split = gen_factored_dims(g, facts_of(g, x)->elements, (int)between(g, 2, 4));
    x = gen_shaped(g, GRAPH_RESHAPE, x, &split);
  }
  x = gen_tame(g, x);
  DType dtype = dtype_of(g, x);
  GenShape queries = gen_dims(g, x), keys = queries;
  int last = queries.rank - 1;
  bool attends_to_itself = chance(g, 20);
  if (!attends_to_itself && chance(g, 70))
    keys.axes[last - 1] = fixed(chance(g, 85) ? between(g, 1, 6) : between(g, 7, 20));
  for (int axis = 0; !attends_to_itself && axis < last - 1; axis++)
    if (chance(g, 35))
      keys.axes[axis] = fixed(
          axis == last - 2 && keys.axes[axis].number % 2 == 0 ? keys.axes[axis].number / 2 : 1);
  gen_limit_work(g, x, keys.axes[last - 1].number);
  GraphNode node = gen_node(g, op, x);
  gen_add_operand(g, &node,
                  named(attends_to_itself ? x : gen_input(g, dtype, &keys, gen_pattern(g))));
  if (chance(g, 40)) keys.axes[last] = fixed(between(g, 1, 4));
  // Values of one sign keep the results away from zero, where a relative bound says little.
  gen_add_operand(
      g, &node,
      named(chance(g, 50) ? gen_input(g, dtype, &keys, DATA_POSITIVE) : gen_leaf(g, dtype, &keys)));
  queries.axes[last] = keys.axes[last - 1];
  if (chance(g, 35)) gen_add_operand(g, &node, named(gen_attention_mask(g, dtype, queries)));
  gen_attention_arguments(g, &node);
  return gen_emit(g, &node);
}

// Adds a scale, and perhaps a zero point, for the whole tensor, along an axis or in blocks.
static void add_quantisation_parameters(Generator *g, GraphNode *node, ValueId x, DType real_dtype,
                                        DType stored) {
  GenShape dims = {0};
  if (rank_of(g, x) && chance(g, 70)) {
    int axis = gen_axis(g, x);
    dims = gen_dims(g, x);
    node->axis = gen_spell_axis(g, axis, dims.rank);
    node->count = chance(g, 50) ? between(g, 1, 4) : 0;
    if (g->is_large && node->count) node->count = 16 << below(g, 5);
    if (node->count)
      dims.axes[axis] = fixed((dims.axes[axis].number + node->count - 1) / node->count);
    else
      dims = (GenShape){1, {dims.axes[axis]}};
  }
  DType dtype = chance(g, 60) ? real_dtype : ONE_OF(g, DType, DT_F32, DT_F32, DT_F8E8M0, DT_F8E4M3);
  bool is_literal = !dims.rank && chance(g, 40);
  gen_add_operand(g, node,
                  is_literal ? real(ONE_OF(g, double, 1, 0.5, 0.125, 0.1))
                             : named(gen_input(g, dtype, &dims, DATA_POSITIVE)));
  if (chance(g, dtype_info[stored].kind == KIND_FLOAT ? 10 : 55))
    gen_add_operand(g, node,
                    chance(g, 25) ? whole(between(g, -3, 7))
                                  : named(gen_input(g, stored, &dims, DATA_FRIENDLY)));
}

ValueId move_quantize(Generator *g, GraphOp op, ValueId x) {
  GraphNode node = gen_node(g, op, x);
  node.dtype = chance(g, 60)   ? gen_dtype(g, STORAGE)
               : chance(g, 70) ? ONE_OF(g, DType, DT_I8, DT_U8)
                               : gen_dtype(g, INTEGERS);
  add_quantisation_parameters(g, &node, x, dtype_of(g, x), node.dtype);
  ValueId stored = gen_emit(g, &node);
  if (chance(g, 60)) return stored;
  // Compilers look for the pair.
  GraphNode back = graph_node_clone(&node, &g->graph->arena);
  back.op = GRAPH_DEQUANTIZE;
  back.dtype = dtype_of(g, x);
  back.operands.items[0] = named(stored);
  return gen_emit(g, &back);
}

ValueId move_dequantize(Generator *g, GraphOp op, ValueId x) {
  GraphNode node = gen_node(g, op, x);
  node.dtype = gen_dtype(g, FLOATS);
  add_quantisation_parameters(g, &node, x, node.dtype, dtype_of(g, x));
  return gen_emit(g, &node);
}

ValueId move_resize(Generator *g, GraphOp op, ValueId x) {
  int surely = gen_axis(g, x), other = chance(g, 40) ? gen_axis(g, x) : surely;
  GenShape dims = gen_dims(g, x);
  GraphNode node = gen_node(g, op, x);
  node.mode = is_among(dtype_of(g, x), FLOATS) ? (int)below(g, RESIZE_CUBIC + 1) : RESIZE_NEAREST;
  node.coordinates = (int)below(g, RESIZE_ASYMMETRIC + 1);
  for (int axis = 0; axis < dims.rank; axis++) {
    int64_t length = dims.axes[axis].number;
    bool changes = (axis == surely || axis == other) && dims.axes[axis].value == NO_VALUE;
    gen_add_size(
        g, &node.shape,
        !changes ? dims.axes[axis]
                 : fixed(chance(g, 30) ? 2 * length : between(g, (length + 1) / 2, length + 3)));
  }
  return gen_emit(g, &node);
}
