// Ops that put an axis in order: argmax, argmin, sort and topk.
#include <math.h>

#include "engine/lower/trace/statement.h"

// Counting takes two kernels but is quadratic, so a longer axis goes through a merge sort.
enum { MOST_COUNTED = 32 };

static const UOp *first_extreme(Pool *pool, Op max_or_min, const UOp *x, int axis) {
  const UOp *hit = mark_extremes(pool, max_or_min, x, 1U << axis);
  const UOp *positions = uop_cast(pool, view_positions(pool, x->shape, axis), DT_I64);
  const UOp *candidates = uop_where(pool, hit, positions, uop_int(pool, DT_I64, INT64_MAX));
  return view_reshape(pool, view_reduce(pool, OP_MIN, candidates, 1U << axis),
                      shape_without(pool, x->shape, 1U << axis));
}

// NaN is the largest, and the zeros are equal.
static const UOp *sorts_below(Pool *pool, const UOp *a, const UOp *b) {
  const UOp *less = uop_binary(pool, OP_LT, a, b);
  if (!dtype_in(a->dtype, FLOATS)) return less;
  const UOp *a_is_number = uop_binary(pool, OP_EQ, a, a);
  return uop_binary(pool, OP_OR, less,
                    uop_binary(pool, OP_AND, a_is_number, uop_binary(pool, OP_NE, b, b)));
}

// Whether key `a` goes before key `b` in a stable sort.
static const UOp *goes_before(Pool *pool, const UOp *a, const UOp *b, const UOp *a_is_earlier,
                              bool descending) {
  const UOp *leads = sorts_below(pool, descending ? b : a, descending ? a : b);
  const UOp *trails = sorts_below(pool, descending ? a : b, descending ? b : a);
  return uop_where(pool, a_is_earlier, uop_unary(pool, OP_NOT, trails), leads);
}

// Each element's place in order: how many others go before it.
static const UOp *places_in_order(Pool *pool, const UOp *x, int axis, bool descending) {
  const UOp *n = uop_size(x, axis), *own = view_repeat(pool, x, axis + 1, n),
            *other = view_repeat(pool, x, axis, n);
  const UOp *own_position = view_positions(pool, own->shape, axis);
  const UOp *is_earlier =
      uop_binary(pool, OP_LT, view_positions(pool, own->shape, axis + 1), own_position);
  const UOp *is_ahead =
      uop_cast(pool, goes_before(pool, other, own, is_earlier, descending), DT_I64);
  return view_reshape(pool, view_reduce(pool, OP_ADD, is_ahead, 2U << axis), x->shape);
}

// Integers that rise as the sort goes. A float's magnitude rises with its bits, and past those of
// infinity come the NaNs, which are all equal.
static const UOp *sort_keys(Pool *pool, const UOp *x, bool descending) {
  if (dtype_in(x->dtype, FLOATS)) {
    int bytes = dtype_bytes(x->dtype);
    DType dtype = bytes == 8 ? DT_I64 : bytes == 4 ? DT_I32 : DT_I16;
    const UOp *bits = uop_bitcast(pool, x, dtype),
              *most = uop_const(pool, dtype, scalar_identity(OP_MIN, dtype));
    const UOp *magnitude = uop_binary(pool, OP_AND, bits, most);
    const UOp *is_number = uop_binary_int(
        pool, OP_LE, magnitude, (int64_t)scalar_to_bits(x->dtype, (Scalar){.f = INFINITY}));
    const UOp *value = uop_where(pool, uop_binary_int(pool, OP_LT, bits, 0),
                                 uop_unary(pool, OP_NEG, magnitude), magnitude);
    x = uop_where(pool, is_number, value, most);
  }
  return view_stable(pool, descending ? uop_unary(pool, OP_NOT, x) : x);
}

// Each pass merges neighbouring runs of positions. It keeps only the first `count` of each, so a
// topk costs n log k. The rest are never written, so the last buffer must not leave its device.
static const UOp *positions_by_merging(Pool *pool, const UOp *x, int axis, bool descending,
                                       const UOp *count) {
  const UOp *keys = sort_keys(pool, x, descending), *n = uop_size(x, axis);
  int64_t longest = (int64_t)wide_min(n->range.hi, MAX_ELEMENTS);
  const UOp *kept = uop_index(pool, (int64_t)wide_max(wide_min(count->range.hi, longest), 1));
  DType dtype = longest > INT32_MAX ? DT_I64 : DT_I32;
  const UOp *order = uop_cast(pool, view_positions(pool, x->shape, axis), dtype);
  for (int64_t run = 1; run < longest; run *= 2)
    order = UOP(pool, OP_MERGE, axis, order, keys, uop_index(pool, run), kept);
  order = view_slice(pool, order, axis, uop_index(pool, 0), count);
  return view_stable(pool, uop_cast(pool, order, DT_I64));
}

// Where each of the first `count` elements in order comes from.
static const UOp *sorting_positions(Pool *pool, const UOp *x, int axis, bool descending,
                                    const UOp *count) {
  if (uop_size(x, axis)->range.hi > MOST_COUNTED && !shape_is_too_large(x->shape))
    return positions_by_merging(pool, x, axis, descending, count);
  const UOp *places = view_repeat(pool, places_in_order(pool, x, axis, descending), axis, count);
  const UOp *wanted = uop_cast(pool, view_positions(pool, places->shape, axis), DT_I64);
  const UOp *source = uop_cast(pool, view_positions(pool, places->shape, axis + 1), DT_I64);
  const UOp *is_source = uop_binary(pool, OP_EQ, places, wanted);
  const UOp *found = view_reduce(
      pool, OP_ADD, uop_where(pool, is_source, source, uop_int(pool, DT_I64, 0)), 2U << axis);
  return view_reshape(pool, found, shape_with_size(pool, x->shape, axis, count));
}

Term *lower_order(Statement *s) {
  Pool *pool = s->pool;
  GraphOp op = s->node->op;
  Term *x = statement_operand(s, 0, STORABLE);
  int axis;
  if (!x || !statement_axis(s, s->node->axis, term_rank(x), &axis)) return NULL;
  const UOp *n = term_size(x, axis), *stable = view_stable(pool, term_use(s->t, x));
  const UOp *keys = stable->dtype == DT_BOOL ? uop_cast(pool, stable, DT_U8) : stable;
  if (op == GRAPH_ARGMAX || op == GRAPH_ARGMIN) {
    if (!statement_require(s, uop_index(pool, 1), n, "the axis is empty")) return NULL;
    return term_leaf(s->t, first_extreme(pool, op == GRAPH_ARGMAX ? OP_MAX : OP_MIN, keys, axis));
  }

  const UOp *count = op == GRAPH_TOPK ? uop_index(pool, s->node->count) : n;
  if (op == GRAPH_TOPK && (!statement_require(s, uop_index(pool, 0), count, "k is negative") ||
                           !statement_require(s, count, n, "k is more than the size of the axis")))
    return NULL;
  Term *positions = term_leaf(
      s->t, sorting_positions(pool, keys, axis, op == GRAPH_TOPK || s->node->descending, count));
  if (op == GRAPH_TOPK) s->values[s->node->result + 1] = positions;
  return term_take(s->t, term_alias(s->t, x, stable), positions, axis);
}
