// Moves along a long axis. On plain random data one wrong element among 100,000 seldom changes a
// maximum or a product, so these first give the data a shape in which it does.
#include "fuzz/large/moves.h"

// `values` has one axis. The result lies along `axis` of x, and broadcasts with it.
static ValueId laid_along(Generator *g, ValueId values, ValueId x, int axis) {
  GenShape dims = gen_dims(g, values);
  if (axis == rank_of(g, x) - 1) return values;
  while (dims.rank < rank_of(g, x) - axis) dims.axes[dims.rank++] = fixed(1);
  return gen_shaped(g, GRAPH_RESHAPE, values, &dims);
}

static ValueId positions_along(Generator *g, ValueId x, int axis, DType dtype) {
  return laid_along(g, gen_arange(g, dtype, gen_dims(g, x).axes[axis]), x, axis);
}

// x with one element of each row replaced by `peak`: at the very end, near it, or anywhere.
static ValueId with_peaks(Generator *g, ValueId x, int axis, Operand peak) {
  GenShape rows = gen_dims(g, x);
  int64_t length = rows.axes[axis].number;
  int64_t first = at_least(length - ONE_OF(g, int64_t, 1, 1, 4, 40, length / 2, length), 0);
  rows.axes[axis] = fixed(1);
  ValueId places = gen_input_between(g, DT_I32, &rows, at_most(first, length - 1), length - 1);
  ValueId is_peak = gen_binary(g, GRAPH_EQ, positions_along(g, x, axis, DT_I32), named(places));
  return gen_ternary(g, GRAPH_WHERE, named(is_peak), peak, named(x));
}

ValueId large_extreme(Generator *g, GraphOp op, ValueId x) {
  int axis = gen_axis(g, x);
  bool seeks_least = op == GRAPH_MIN || op == GRAPH_ARGMIN;
  if (length_of(g, x, axis) > 64 && chance(g, 70)) {
    ValueSummary summary = gen_summary(g, x);
    // Twice the furthest sample is past every element, unless the dtype ends before that.
    double peak = 2 * (seeks_least ? summary.low - 1 : summary.high + 1);
    x = with_peaks(g, x, axis, is_among(dtype_of(g, x), FLOATS) ? real(peak) : whole(peak));
  }
  if (graph_op_is(op, IS_REDUCTION)) return gen_over(g, op, x, axis, chance(g, 40));
  return gen_along(g, op, x, axis);
}

// An outlier overflows the exponential, unless the maximum that is subtracted has seen it. It would
// leave a plain softmax nothing but zeros, and a probe shows that one.
ValueId large_softmax(Generator *g, GraphOp op, ValueId x) {
  int axis = gen_axis(g, x);
  if (op != GRAPH_SOFTMAX && chance(g, 60)) x = with_peaks(g, x, axis, real(1000));
  if (op == GRAPH_LOGSUMEXP) return gen_over(g, op, x, axis, chance(g, 40));
  return gen_along(g, op, x, axis);
}

// The data rises along the axis, so the maximum keeps changing to the end.
ValueId large_running_maximum(Generator *g, GraphOp op, ValueId x) {
  int axis = gen_axis(g, x);
  if (bits_of(dtype_of(g, x)) >= 32)
    x = gen_binary(g, GRAPH_ADD, x, named(positions_along(g, x, axis, dtype_of(g, x))));
  return gen_along(g, op, x, axis);
}

// Any other long product overflows, or ends at zero: floats become 1 or -1, and integers odd.
ValueId large_product_of_units(Generator *g, GraphOp op, ValueId x) {
  int axis = gen_axis(g, x);
  x = is_among(dtype_of(g, x), FLOATS) ? gen_pair(g, GRAPH_COPYSIGN, real(1), named(x))
                                       : gen_binary(g, GRAPH_OR, x, whole(1));
  return op == GRAPH_PROD ? gen_over(g, op, x, axis, chance(g, 40)) : gen_along(g, op, x, axis);
}

// Positions that are scaled and divided, as a compiler's own indices are. Their value ranges decide
// how wide the arithmetic is, and whether a division becomes a multiplication.
ValueId large_index_arithmetic(Generator *g, GraphOp op, ValueId x) {
  int axis = gen_axis(g, x);
  int64_t length = length_of(g, x, axis);
  DType dtype = chance(g, 70) ? ONE_OF(g, DType, DT_I32, DT_I64) : gen_dtype(g, INTEGERS);
  ValueId n = positions_along(g, x, axis, dtype);
  if (chance(g, 50)) n = gen_binary(g, GRAPH_MUL, n, whole(large_side(g, LONGEST_AXIS)));
  if (chance(g, 30)) n = gen_binary(g, GRAPH_SUB, n, whole(large_side(g, length)));
  for (int divisions = (int)between(g, 1, 2); divisions > 0; divisions--) {
    op = ONE_OP_OF(g, DIVISION_OPS);
    n = gen_binary(g, op, n, whole(1 + large_side(g, length)));
  }
  return chance(g, 50) ? n : gen_binary(g, GRAPH_ADD, x, named(gen_cast(g, n, dtype_of(g, x))));
}

// The elements in another order, regrouped, so that reading one takes divisions of a large index.
ValueId large_regroup(Generator *g, GraphOp op, ValueId x) {
  gen_require(g, !facts_of(g, x)->symbolic);
  x = move_permute(g, GRAPH_PERMUTE, x);
  GenShape dims = gen_factored_dims(g, facts_of(g, x)->elements, (int)between(g, 1, 3));
  x = gen_shaped(g, op, x, &dims);
  return is_among(dtype_of(g, x), NUMBERS) && chance(g, 30) ? move_reduce(g, GRAPH_SUM, x) : x;
}
