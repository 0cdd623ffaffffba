// Chains of casts. The dtype in the middle may be dropped only where it loses nothing that matters.
#include "engine/rules/cast.h"

#include "engine/rules/rule.h"

bool cast_keeps_value(const UOp *cast) {
  const UOp *x = cast->src[0];
  if (dtype_in(x->dtype, FLOATS))
    return dtype_in(cast->dtype, FLOATS) && dtype_bytes(cast->dtype) > dtype_bytes(x->dtype);
  return !dtype_in(cast->dtype, FLOATS) &&
         interval_within(x->range, interval_of_dtype(cast->dtype));
}

static const UOp *skip_lossless(const Match *m) {
  return cast_keeps_value(m->node->src[0]) ? uop_cast(m->pool, match_get(m, 'x'), m->dtype) : NULL;
}

static const UOp *skip_wider_wrap(const Match *m) {
  const UOp *x = match_get(m, 'x'), *middle = m->node->src[0];
  bool keeps_low_bits = dtype_in(x->dtype, WHOLES) && dtype_in(middle->dtype, INTEGERS) &&
                        dtype_bytes(middle->dtype) >= dtype_bytes(m->dtype);
  return keeps_low_bits ? uop_cast(m->pool, x, m->dtype) : NULL;
}

static const UOp *bitcast_once(const Match *m) {
  return uop_bitcast(m->pool, match_get(m, 'x'), m->dtype);
}

static const UOp *cast_branches(const Match *m) {
  const UOp *then = uop_cast(m->pool, match_get(m, 'a'), m->dtype);
  return uop_where(m->pool, match_get(m, 'p'), then,
                   uop_cast(m->pool, match_get(m, 'b'), m->dtype));
}

static const Rule cast_rules[] = {
    RULE(cast_through_lossless, "cast(cast(x))", .build = skip_lossless),
    RULE(cast_through_wider, "cast(cast(x))", .build = skip_wider_wrap, .only = INTEGERS),
    RULE(bitcast_bitcast, "bitcast(bitcast(x))", .build = bitcast_once),
    RULE(cast_of_choice, "cast(where(p, a, b))", .build = cast_branches),
};
RULE_TABLE(cast, VALUES);
