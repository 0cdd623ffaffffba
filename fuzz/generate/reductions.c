// Moves whose elements each read many: reductions, products, scans and indexing.
#include "fuzz/generate/moves.h"

ValueId move_reduce(Generator *g, GraphOp op, ValueId x) {
  int rank = rank_of(g, x);
  GraphNode node = gen_node(g, op, x);
  node.keepdims = chance(g, 50);
  node.all_axes = chance(g, rank ? 10 : 50);
  if (!node.all_axes && rank && chance(g, 98)) {
    int first = gen_axis(g, x);
    for (int i = 0; i < rank; i++)
      if (!i || chance(g, 20))
        LIST_PUSH(&g->graph->arena, &node.axes, gen_spell_axis(g, (first + i) % rank, rank));
  }
  ValueId reduced = gen_emit(g, &node);
  if (!(node.keepdims || !rank_of(g, reduced)) || chance(g, 45)) return reduced;
  return gen_binary(g, ONE_OP(g, GRAPH_SUB, GRAPH_ADD, GRAPH_MUL), x, named(reduced));
}

// The other operand of a product that contracts x's last axis, or the one before when `on_left`.
static ValueId other_factor(Generator *g, ValueId x, bool on_left) {
  GenShape own = gen_dims(g, x), dims = {0};
  Size inner = own.axes[on_left && own.rank > 1 ? own.rank - 2 : own.rank - 1];
  if (own.rank > 1 && chance(g, 10)) return gen_leaf(g, dtype_of(g, x), &(GenShape){1, {inner}});
  if (chance(g, 50))
    for (; dims.rank < own.rank - 2; dims.rank++)
      dims.axes[dims.rank] = chance(g, 75) ? own.axes[dims.rank] : fixed(1);
  if (own.rank <= 2 && chance(g, 12)) dims.axes[dims.rank++] = fixed(2);
  int64_t rows = at_least(dims_elements(&own) / at_least(inner.number, 1), 1);
  int64_t fitting = at_most(g->elements / rows, 2 * g->elements / at_least(inner.number, 1));
  Size outer = fixed(at_least(fitting + between(g, -1, 2), 1));
  dims.axes[dims.rank++] = on_left ? outer : inner;
  dims.axes[dims.rank++] = on_left ? inner : outer;
  if (chance(g, 80)) return gen_leaf(g, dtype_of(g, x), &dims);
  dims.axes[dims.rank - 2] = on_left ? inner : outer;
  dims.axes[dims.rank - 1] = on_left ? outer : inner;
  return gen_swap_axes(g, gen_leaf(g, dtype_of(g, x), &dims), dims.rank - 2, dims.rank - 1);
}

ValueId gen_product(Generator *g, ValueId x, ValueId other, bool on_left) {
  GraphNode node = gen_node(g, GRAPH_MATMUL, on_left ? other : x);
  gen_add_operand(g, &node, named(on_left ? x : other));
  DType own = dtype_of(g, x);
  node.has_dtype = bits_of(own) < 64 && chance(g, dtype_is_storage(own) ? 90 : 20);
  if (!node.has_dtype) return gen_emit(g, &node);
  bool holds_floats = dtype_info[own].kind == KIND_FLOAT;
  node.dtype = chance(g, 50) ? (holds_floats ? DT_F32 : DT_I32)
                             : gen_dtype(g, holds_floats ? FLOATS : INTEGERS);
  if (chance(g, 20)) // as u8 meets i8, and one 8-bit float the other
    node.operands.items[!on_left] =
        named(gen_cast(g, other,
                       holds_floats ? ONE_OF(g, DType, DT_F8E4M3, DT_F8E5M2)
                                    : ONE_OF(g, DType, DT_I8, DT_U8, DT_I4)));
  return gen_emit(g, &node);
}

ValueId move_matmul(Generator *g, GraphOp op, ValueId x) {
  (void)op;
  int rank = rank_of(g, x);
  gen_require(g, rank > 0);
  bool on_left = chance(g, 30);
  ValueId other = rank > 1 && chance(g, 12) ? gen_swap_axes(g, x, rank - 2, rank - 1)
                                            : other_factor(g, x, on_left);
  return gen_product(g, x, other, on_left);
}

ValueId move_scan(Generator *g, GraphOp op, ValueId x) {
  int axis = gen_axis(g, x);
  if (op != GRAPH_SOFTMAX && op != GRAPH_LOG_SOFTMAX) gen_limit_work(g, x, length_of(g, x, axis));
  if (graph_op_is(op, IS_FUSED) && chance(g, 70)) x = gen_tame(g, x);
  return gen_along(g, op, x, gen_spell_axis(g, axis, rank_of(g, x)));
}

static ValueId gather(Generator *g, ValueId x, ValueId indices, int axis) {
  GraphNode node = gen_node(g, GRAPH_GATHER, x);
  gen_add_operand(g, &node, named(indices));
  node.axis = axis;
  return gen_emit(g, &node);
}

ValueId move_arg(Generator *g, GraphOp op, ValueId x) {
  int axis = gen_axis(g, x);
  ValueId indices = gen_along(g, op, x, gen_spell_axis(g, axis, rank_of(g, x)));
  return rank_of(g, x) <= 2 && chance(g, 25) ? gather(g, x, indices, axis) : indices;
}

ValueId move_sort(Generator *g, GraphOp op, ValueId x) {
  int axis = gen_axis(g, x);
  int64_t length = length_of(g, x, axis);
  gen_limit_work(g, x, 2 * length);
  GraphNode node = gen_node(g, op, x);
  node.axis = gen_spell_axis(g, axis, rank_of(g, x));
  if (op == GRAPH_SORT) node.descending = chance(g, 40);
  if (op == GRAPH_TOPK) node.count = between(g, chance(g, 30) ? 0 : (length + 1) / 2, length);
  return gen_emit(g, &node);
}

// How much of an axis indices reach. In a small graph they have to fit every dtype.
static int64_t indexed_length(const Generator *g, int64_t length) {
  return g->is_large ? length : at_most(length, INT8_MAX);
}

// About `count` indices into an axis of this length: listed, computed from data, or a ramp.
static ValueId choose_indices(Generator *g, int64_t length, int64_t count) {
  DType dtype = chance(g, 50) ? ONE_OF(g, DType, DT_I32, DT_I64) : gen_dtype(g, INTEGERS);
  length = indexed_length(g, length);
  GenShape dims =
      gen_factored_dims(g, count, count == 1 ? (int)below(g, 2) : ONE_OF(g, int, 1, 1, 2));
  if (chance(g, 30)) {
    ValueId source = (ValueId)below(g, g->facts.count);
    if (!is_among(dtype_of(g, source), INTEGERS) || facts_of(g, source)->elements > 2 * count)
      source = gen_leaf(g, dtype, &dims);
    bool may_be_negative = chance(g, 30);
    return gen_binary(g, may_be_negative ? GRAPH_CMOD : GRAPH_FLOORMOD, source, whole(length));
  }
  if (chance(g, 12) && count <= length) return gen_ramp(g, dtype, &dims);
  int stray = chance(g, g->wild ? 30 : 3) && length < INT8_MAX;
  bool from_the_end = dtype_info[dtype].kind == KIND_SIGNED && chance(g, 50);
  return gen_input_between(g, dtype, &dims, from_the_end ? -length - stray : 0, length - 1 + stray);
}

static Operand scattered_values(Generator *g, ValueId x, Operand indices, int axis) {
  if (chance(g, 15)) return unnamed(gen_scalar(g, dtype_of(g, x)));
  GenShape own = gen_dims(g, x);
  GenShape picked = indices.value == NO_VALUE ? (GenShape){0} : gen_dims(g, indices.value);
  for (int i = axis - 1; i >= 0; i--) picked = dims_with_axis(g, picked, 0, own.axes[i]);
  for (int i = axis + 1; i < own.rank; i++)
    picked = dims_with_axis(g, picked, picked.rank, own.axes[i]);
  picked = gen_broadcast_dims(g, picked);
  return named(gen_leaf(g, dtype_of(g, x), &picked));
}

ValueId move_gather(Generator *g, GraphOp op, ValueId x) {
  int axis = gen_axis(g, x);
  int64_t length = length_of(g, x, axis),
          count = between(g, length / 2 + chance(g, 90), length + 2);
  if (op != GRAPH_GATHER) count = at_most(count, 12), gen_limit_work(g, x, count);
  Operand indices = chance(g, 5) ? whole(between(g, -length, length - 1))
                                 : named(choose_indices(g, length, count));
  GraphNode node = gen_node(g, op, x);
  gen_add_operand(g, &node, indices);
  if (op != GRAPH_GATHER) gen_add_operand(g, &node, scattered_values(g, x, indices, axis));
  node.axis = gen_spell_axis(g, axis, rank_of(g, x));
  return gen_emit(g, &node);
}

ValueId move_take_along_axis(Generator *g, GraphOp op, ValueId x) {
  int axis = gen_axis(g, x);
  GenShape dims = gen_dims(g, x);
  int64_t length = indexed_length(g, dims.axes[axis].number);
  for (int i = 0; i < dims.rank; i++)
    if (i == axis || dims.axes[i].number == 1 || dims.axes[i].value != NO_VALUE || chance(g, 25))
      dims.axes[i] = fixed(i == axis                  ? between(g, 1, length + 1)
                           : dims.axes[i].number == 1 ? between(g, 1, 2)
                                                      : 1);
  DType dtype = chance(g, 60) ? DT_I64 : gen_dtype(g, INTEGERS);
  int64_t least = dtype_info[dtype].kind == KIND_SIGNED && chance(g, 40) ? -length : 0;
  GraphNode node = gen_node(g, op, x);
  gen_add_operand(g, &node,
                  named(gen_input_between(g, dtype, &dims, least, length - 1 + chance(g, 3))));
  node.axis = gen_spell_axis(g, axis, dims.rank);
  return gen_emit(g, &node);
}

// Some starts lie outside, so that the slice has to be moved to fit.
ValueId move_dynamic_slice(Generator *g, GraphOp op, ValueId x) {
  GenShape dims = gen_dims(g, x);
  DType dtype = chance(g, 60) ? DT_I32 : gen_dtype(g, INTEGERS);
  int64_t furthest = g->is_large ? length_of(g, x, gen_axis(g, x)) / 2 : 4;
  GraphNode node = gen_node(g, op, x);
  gen_add_operand(g, &node,
                  named(gen_input_between(g, dtype, &(GenShape){1, {fixed(dims.rank)}},
                                          -(dtype_info[dtype].kind == KIND_SIGNED), furthest)));
  for (int axis = 0; axis < dims.rank; axis++) {
    int64_t length = dims.axes[axis].number;
    gen_add_size(g, &node.shape,
                 chance(g, 40) ? dims.axes[axis]
                               : fixed(between(g, length / 2 + (length == 1), length)));
  }
  return gen_emit(g, &node);
}

ValueId move_multinomial(Generator *g, GraphOp op, ValueId x) {
  if (rank_of(g, x) < 1 || rank_of(g, x) > 2) {
    GenShape dims = gen_factored_dims(g, facts_of(g, x)->elements, 2);
    x = gen_shaped(g, GRAPH_RESHAPE, x, &dims);
  }
  x = chance(g, 30) ? gen_unary(g, GRAPH_RELU, x) : gen_positive(g, x);
  int64_t weights = length_of(g, x, rank_of(g, x) - 1);
  GraphNode node = gen_node(g, op, x);
  node.replacement = chance(g, 60);
  node.count = between(g, chance(g, 97), node.replacement ? 6 : at_most(weights, 3));
  gen_limit_work(g, x, weights * (node.replacement ? 1 : node.count));
  node.seed = gen_seed(g);
  return gen_emit(g, &node);
}
