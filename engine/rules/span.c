#include "engine/rules/span.h"

#include "engine/rules/cast.h"
#include "engine/rules/linear.h"

// A whole number as an index, or NULL when it might not fit one.
static const UOp *as_index(Pool *pool, const UOp *x) {
  if (!dtype_in(x->dtype, WHOLES) || !interval_within(x->range, interval_of_dtype(DT_INDEX)))
    return NULL;
  if (uop_is_const(x)) return uop_index(pool, x->arg.i);
  return x->op == OP_CAST && x->src[0]->dtype == DT_INDEX && cast_keeps_value(x)
             ? x->src[0]
             : uop_cast(pool, x, DT_INDEX);
}

const UOp *comparison_isolate(Pool *pool, const UOp *comparison, const UOp *range, int *side) {
  if (!op_is(comparison->op, COMPARES)) return NULL;
  const UOp *left = as_index(pool, comparison->src[0]), *right = as_index(pool, comparison->src[1]);
  if (!left || !right) return NULL;
  Linear difference = linear_of(left), other = {0};
  linear_add(&difference, right, -1);
  int64_t coefficient = linear_take(&difference, range);
  const UOp *rest = linear_build(pool, &difference);
  if (!rest || (coefficient != 1 && coefficient != -1) || uop_depends_on(rest, range)) return NULL;
  *side = (int)coefficient;
  if (comparison->op == OP_EQ && (left == range || right == range))
    return left == range ? right : left;
  // Data can be anything, and arithmetic on an index must not overflow.
  if (!interval_within(linear_range(&difference), (Interval){INT64_MIN / 4, INT64_MAX / 4}))
    return NULL;
  linear_add(&other, rest, -coefficient);
  return linear_build(pool, &other);
}

bool gate_span(Pool *pool, const UOp *gate, const UOp *range, Span *out) {
  UOpList clauses = {0};
  gate_clauses(&pool->scratch, gate, &clauses);
  *out = (Span){uop_bool(pool, true), uop_index(pool, 0), range_size(range)};
  for (int i = 0, side; i < clauses.count; i++) {
    const UOp *clause = clauses.items[i];
    if (!uop_depends_on(clause, range)) {
      out->gate = gate_and(pool, out->gate, clause);
      continue;
    }
    const UOp *bound = clause->op == OP_LT || clause->op == OP_LE
                           ? comparison_isolate(pool, clause, range, &side)
                           : NULL;
    if (!bound) return false;
    if (side > 0)
      out->end = uop_binary(pool, OP_MIN, out->end,
                            uop_binary_int(pool, OP_ADD, bound, clause->op == OP_LE));
    else
      out->begin = uop_binary(pool, OP_MAX, out->begin,
                              uop_binary_int(pool, OP_ADD, bound, clause->op == OP_LT));
  }
  return true;
}
