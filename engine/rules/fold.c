// Constant folding, and selection. True for every dtype; each rule removes a node.
#include "engine/rules/rule.h"

static const UOp *evaluate(const Match *m) {
  const UOp *node = m->node;
  Scalar operands[3];
  for (int i = 0; i < node->count; i++) {
    if (!uop_is_const(node->src[i])) return NULL;
    operands[i] = node->src[i]->arg;
  }
  return uop_const(m->pool, node->dtype,
                   scalar_apply(node->op, uop_operand_dtype(node), node->dtype, operands));
}

static const UOp *only_value(const Match *m) {
  const UOp *node = m->node;
  return interval_is_point(node->range) ? uop_int(m->pool, node->dtype, (int64_t)node->range.lo)
                                        : NULL;
}

static const Rule fold_rules[] = {
    RULE(fold_constants, "x", .build = evaluate),
    RULE(fold_range, "x", .build = only_value, .only = WHOLES | BOOLS),
};
RULE_TABLE(fold, VALUES);

static const Rule select_rules[] = {
    RULE(where_true, "where(true, x, y) -> x"),
    RULE(where_false, "where(false, x, y) -> y"),
    RULE(where_same, "where(p, x, x) -> x"),
    RULE(where_not, "where(~p, x, y) -> where(p, y, x)"),
    RULE(where_again_then, "where(p, where(p, x, y), z) -> where(p, x, z)"),
    RULE(where_again_else, "where(p, x, where(p, y, z)) -> where(p, x, z)"),
    RULE(where_both, "where(p, where(q, x, y), y) -> where(p & q, x, y)"),
    RULE(where_either, "where(p, x, where(q, x, y)) -> where(p | q, x, y)"),
    RULE(where_is_and, "where(p, q, false) -> p & q", .only = BOOLS),
    RULE(where_is_or, "where(p, true, q) -> p | q", .only = BOOLS),
    RULE(where_is_not, "where(p, false, true) -> ~p", .only = BOOLS),
    RULE(where_is_max, "where(x < y, y, x) -> max(x, y)", .only = WHOLES),
    RULE(where_is_min, "where(x < y, x, y) -> min(x, y)", .only = WHOLES),
    RULE(where_is_abs, "where(x < 0, -x, x) -> abs(x)", .only = SIGNED),
    RULE(where_equal, "where(x == y, x, y) -> y", .only = WHOLES),
    RULE(choice_plus, "where(p, a, b) + c -> where(p, a + c, b + c)", .only = INTEGERS),
    RULE(choice_times, "where(p, a, b) * c -> where(p, a * c, b * c)", .only = INTEGERS),
    RULE(choice_below, "where(p, a, b) < c -> where(p, a < c, b < c)", .only = NUMBERS),
    RULE(choice_equals, "where(p, a, b) == c -> where(p, a == c, b == c)", .only = NUMBERS),
    RULE(not_equal, "~(x == y) -> x != y"),
    RULE(not_unequal, "~(x != y) -> x == y"),
    RULE(less_than_itself, "x < x -> false"),
};
RULE_TABLE(select, VALUES);
