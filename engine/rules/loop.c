// Reductions that need no loop. Each rule removes one range from a REDUCE, or work from under it.
#include "engine/rules/rule.h"
#include "engine/rules/span.h"
#include "engine/uop/kernel.h"
#include "engine/uop/walk.h"

typedef const UOp *TermBuild(Pool *pool, const UOp *term, const UOp *range);

// Tries each range, the innermost first: `build` gives what the reduction over it alone comes to.
static const UOp *remove_a_range(const Match *m, TermBuild *build) {
  const UOp *node = m->node, *term = node->src[0];
  for (int gone = node->count - 1; gone > 0; gone--) {
    // A load is in bounds only because its loop runs.
    if (range_size(node->src[gone])->range.lo < 1 && uop_contains(term, OP_LOAD)) continue;
    const UOp *reduced = build(m->pool, term, node->src[gone]), *kept[MAX_RANGES];
    if (!reduced) continue;
    for (int i = 1; i < node->count; i++)
      if (i != gone) kept[i - 1 - (i > gone)] = node->src[i];
    return uop_reduce(m->pool, reduce_op(node), reduced, kept, node->count - 2);
  }
  return NULL;
}

// 0 copies of NaN are 0.
static const UOp *multiple(Pool *pool, const UOp *term, const UOp *count) {
  const UOp *product = uop_binary(pool, OP_MUL, term, uop_cast(pool, count, term->dtype));
  return uop_where(pool, uop_binary(pool, OP_LT, uop_index(pool, 0), count), product,
                   uop_int(pool, term->dtype, 0));
}

// The sum of `count` copies. A count must be exact in a float dtype, so a long one goes in two
// parts.
static const UOp *sum_of_copies(Pool *pool, const UOp *term, const UOp *count) {
  Wide exact = (Wide)1 << dtype_precision(term->dtype);
  if (!dtype_in(term->dtype, FLOATS) || count->range.hi <= exact)
    return multiple(pool, term, count);
  if (count->range.hi > exact * exact) return NULL;
  count = uop_binary_int(pool, OP_MAX, count, 0);
  const UOp *low = uop_binary_int(pool, OP_MOD, count, (int64_t)exact);
  const UOp *most = multiple(pool, term, uop_binary(pool, OP_SUB, count, low));
  return uop_binary(pool, OP_ADD, most, multiple(pool, term, low));
}

static const UOp *invariant_sum(Pool *pool, const UOp *term, const UOp *range) {
  return uop_depends_on(term, range) ? NULL : sum_of_copies(pool, term, range_size(range));
}

static const UOp *invariant_extreme(Pool *pool, const UOp *term, const UOp *range) {
  (void)pool;
  return uop_depends_on(term, range) || range_size(range)->range.lo < 1 ? NULL : term;
}

static bool is_masked(const UOp *term) {
  if (term->op != OP_WHERE || !uop_is_const(term->src[2])) return false;
  return dtype_in(term->dtype, FLOATS) ? term->src[2]->arg.f == 0 : term->src[2]->arg.u == 0;
}

static const UOp *masked_invariant_sum(Pool *pool, const UOp *term, const UOp *range) {
  if (!is_masked(term) || uop_depends_on(term->src[1], range)) return NULL;
  Span span;
  if (!gate_span(pool, term->src[0], range, &span)) return NULL;
  const UOp *sum =
      sum_of_copies(pool, term->src[1], uop_binary(pool, OP_SUB, span.end, span.begin));
  return sum ? uop_where(pool, span.gate, sum, term->src[2]) : NULL;
}

static const UOp *one_hot_sum(Pool *pool, const UOp *term, const UOp *range) {
  int side;
  const UOp *hot = is_masked(term) && term->src[0]->op == OP_EQ
                       ? comparison_isolate(pool, term->src[0], range, &side)
                       : NULL;
  // Putting `hot` under a reduction could capture a range that it closes itself.
  if (!hot || (uop_contains(hot, OP_REDUCE) && uop_contains(term->src[1], OP_REDUCE))) return NULL;
  const UOp *last = uop_binary_int(pool, OP_ADD, range_size(range), -1);
  const UOp *clamped = uop_binary_int(pool, OP_MAX, uop_binary(pool, OP_MIN, hot, last), 0);
  const UOp *not_before = uop_binary(pool, OP_LE, uop_index(pool, 0), hot);
  const UOp *inside = uop_binary(pool, OP_AND, not_before, uop_binary(pool, OP_LE, hot, last));
  return uop_where(pool, inside, uop_replace(pool, term->src[1], range, clamped), term->src[2]);
}

static const UOp *sum_as_multiple(const Match *m) {
  return reduce_op(m->node) == OP_ADD ? remove_a_range(m, invariant_sum) : NULL;
}
static const UOp *sum_in_closed_form(const Match *m) {
  return reduce_op(m->node) == OP_ADD ? remove_a_range(m, masked_invariant_sum) : NULL;
}
static const UOp *sum_as_selection(const Match *m) {
  return reduce_op(m->node) == OP_ADD ? remove_a_range(m, one_hot_sum) : NULL;
}

static const UOp *extreme_of_copies(const Match *m) {
  return reduce_op(m->node) == OP_MAX || reduce_op(m->node) == OP_MIN
             ? remove_a_range(m, invariant_extreme)
             : NULL;
}

static const UOp *factor_out(const Match *m) {
  const UOp *node = m->node, *factor = match_get(m, 'x');
  if (reduce_op(node) != OP_ADD) return NULL;
  // An empty sum is 0 whatever the factor, which nothing may then load.
  for (int i = 1; i < node->count; i++)
    if (uop_depends_on(factor, node->src[i]) || range_size(node->src[i])->range.lo < 1) return NULL;
  return uop_binary(m->pool, OP_MUL, uop_with_source(m->pool, node, 0, match_get(m, 'y')), factor);
}

static const Rule loop_rules[] = {
    RULE(sum_invariant, "reduce(x)", .build = sum_as_multiple),
    RULE(sum_masked_invariant, "reduce(where(p, x, a))", .build = sum_in_closed_form),
    RULE(sum_one_hot, "reduce(where(p, x, a))", .build = sum_as_selection),
    RULE(extreme_invariant, "reduce(x)", .build = extreme_of_copies),
    RULE(sum_factor, "reduce(x * y)", .build = factor_out, .only = INTEGERS),
};
RULE_TABLE(loop, NUMBERS);

static const Rule fast_loop_rules[] = {
    RULE(fast_sum_factor, "reduce(product(x, y))", .build = factor_out),
};
RULE_TABLE(fast_loop, FLOATS, .needs_fast_math = true);
