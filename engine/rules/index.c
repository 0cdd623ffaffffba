// Algebra on linear forms. True for indices only, which never wrap. Each rule makes a sum
// canonical, or leaves less under a division or a remainder.
#include "engine/rules/linear.h"
#include "engine/rules/rule.h"

static const UOp *canonical_sum(const Match *m) {
  Linear form = linear_of(m->node);
  return linear_build(m->pool, &form);
}

// form = divisor * quotient + rest, where the quotient has every term that the divisor divides.
typedef struct {
  Linear quotient, rest;
} Parts;

static Parts split_multiples(const Linear *form, int64_t divisor) {
  Parts parts = {.quotient = {.overflowed = form->overflowed},
                 .rest = {.overflowed = form->overflowed}};
  for (int i = 0; i < form->count; i++) {
    LinearTerm term = form->terms[i];
    if (term.coefficient % divisor)
      parts.rest.terms[parts.rest.count++] = term;
    else
      parts.quotient.terms[parts.quotient.count++] =
          (LinearTerm){term.atom, term.coefficient / divisor};
  }
  // Round down, not toward zero: padding makes indices negative, and -1 / 4 must be -1.
  parts.quotient.constant = (int64_t)wide_floor_div(form->constant, divisor);
  parts.rest.constant = form->constant - parts.quotient.constant * divisor;
  return parts;
}

// Moves a multiple of the divisor between the parts so that the rest lies in [0, divisor), if it
// can.
static bool confine_rest(Parts *parts, int64_t divisor) {
  Interval range = linear_range(&parts->rest);
  Wide carry = wide_floor_div(range.lo, divisor);
  if (parts->rest.overflowed || range.hi >= (carry + 1) * divisor || range.lo < INT64_MIN / 4 ||
      range.hi > INT64_MAX / 4)
    return false;
  parts->quotient.constant += (int64_t)carry;
  parts->rest.constant -= (int64_t)carry * divisor;
  return true;
}

static Parts parts_of(const Match *m) {
  Linear form = linear_of(match_get(m, 'x'));
  return split_multiples(&form, match_get(m, 'a')->arg.i);
}

static const UOp *divide_form(const Match *m, Op op, const Linear *form, int64_t divisor) {
  const UOp *dividend = linear_build(m->pool, form);
  return dividend ? uop_binary_int(m->pool, op, dividend, divisor) : NULL;
}

static const UOp *fold_whole_division(const Match *m) {
  Parts parts = parts_of(m);
  if (!confine_rest(&parts, match_get(m, 'a')->arg.i)) return NULL;
  return linear_build(m->pool, m->node->op == OP_DIV ? &parts.quotient : &parts.rest);
}

static const UOp *pull_out_multiples(const Match *m) {
  Parts parts = parts_of(m);
  if (!parts.quotient.count && !parts.quotient.constant) return NULL;
  const UOp *divided = divide_form(m, m->node->op, &parts.rest, match_get(m, 'a')->arg.i);
  if (!divided || m->node->op == OP_MOD) return divided;
  linear_add(&parts.quotient, divided, 1);
  return linear_build(m->pool, &parts.quotient);
}

static int64_t gcd(int64_t a, int64_t b) { return b ? gcd(b, a % b) : a < 0 ? -a : a; }

// With x = f * high + low and 0 <= low < f: x / (f * d) = high / d, and x % (f * d) = high % d * f
// + low.
static const UOp *cancel_factor(const Match *m) {
  int64_t divisor = match_get(m, 'a')->arg.i;
  Linear form = linear_of(match_get(m, 'x'));
  for (int i = 0; i < form.count; i++) {
    int64_t factor = gcd(divisor, form.terms[i].coefficient);
    if (factor == 1 || factor == divisor) continue;
    Parts parts = split_multiples(&form, factor);
    const UOp *high = confine_rest(&parts, factor)
                          ? divide_form(m, m->node->op, &parts.quotient, divisor / factor)
                          : NULL;
    if (!high) continue;
    if (m->node->op == OP_DIV) return high;
    linear_add(&parts.rest, high, factor);
    return linear_build(m->pool, &parts.rest);
  }
  return NULL;
}

// The divisor of `x / c` or `x % c`, or 0 when the node is no such thing with c > 0.
static int64_t divisor_of(const UOp *node, Op op) {
  return node->op == op && uop_is_const(node->src[1]) && node->src[1]->arg.i > 0
             ? node->src[1]->arg.i
             : 0;
}

static const UOp *drop_inner_remainder(const Match *m) {
  int64_t divisor = match_get(m, 'a')->arg.i;
  Linear form = linear_of(match_get(m, 'x'));
  for (int i = 0; i < form.count; i++) {
    LinearTerm term = form.terms[i];
    int64_t inner = divisor_of(term.atom, OP_MOD);
    if (!inner || (Wide)inner * term.coefficient % divisor) continue;
    linear_add(&form, term.atom->src[0], linear_take(&form, term.atom));
    return divide_form(m, OP_MOD, &form, divisor);
  }
  return NULL;
}

// Whether `quotient` is x / d, perhaps merged with a division that x is itself.
static bool is_quotient(const UOp *quotient, const UOp *x, int64_t d) {
  int64_t own = divisor_of(quotient, OP_DIV);
  if (!own) return false;
  if (quotient->src[0] == x) return own == d;
  return (Wide)divisor_of(x, OP_DIV) * d == own && quotient->src[0] == x->src[0];
}

// What `high * d + x % d` comes to when `high` holds the next digits of x, or NULL.
static const UOp *join_digits(Pool *pool, const UOp *high, const UOp *x, int64_t d) {
  int64_t above = divisor_of(high, OP_MOD), both;
  if (!is_quotient(above ? high->src[0] : high, x, d)) return NULL;
  if (!above) return x;
  if (__builtin_mul_overflow(above, d, &both)) return NULL;
  return uop_binary_int(pool, OP_MOD, x, both);
}

static const UOp *rejoin_digits(const Match *m) {
  if (!uop_contains(m->node, OP_MOD)) return NULL;
  Linear form = linear_of(m->node);
  for (int i = 0; i < form.count; i++) {
    LinearTerm low = form.terms[i];
    int64_t d = divisor_of(low.atom, OP_MOD);
    for (int j = 0; d && j < form.count; j++) {
      LinearTerm high = form.terms[j];
      const UOp *joined = high.coefficient == (Wide)low.coefficient * d
                              ? join_digits(m->pool, high.atom, low.atom->src[0], d)
                              : NULL;
      if (!joined) continue;
      linear_take(&form, high.atom);
      linear_add(&form, joined, linear_take(&form, low.atom));
      return linear_build(m->pool, &form);
    }
  }
  return NULL;
}

static const Rule index_rules[] = {
    RULE(index_add, "x + y", .build = canonical_sum),
    RULE(index_sub, "x - y", .build = canonical_sum),
    RULE(index_scale, "x * a", .build = canonical_sum),
    RULE(index_rejoin_digits, "x + y", .build = rejoin_digits),
    RULE(index_div_exact, "x / a if 0 < a", .build = fold_whole_division),
    RULE(index_mod_exact, "x % a if 0 < a", .build = fold_whole_division),
    RULE(index_div_multiples, "x / a if 0 < a", .build = pull_out_multiples),
    RULE(index_mod_multiples, "x % a if 0 < a", .build = pull_out_multiples),
    RULE(index_div_factor, "x / a if 0 < a", .build = cancel_factor),
    RULE(index_mod_factor, "x % a if 0 < a", .build = cancel_factor),
    RULE(index_mod_nested, "x % a if 0 < a", .build = drop_inner_remainder),
};
RULE_TABLE(index, DTYPE_BIT(DT_INDEX));
