// Math functions on single values: correctly rounded, or at the edge of their budget.
#include <math.h>
#include <mpfr.h>

#include "engine/base/thread.h"
#include "oracle/reference/exact/concrete.h"
#include "oracle/reference/numbers/functions.h"

enum { PRECISE_BITS = 256 };

static Quad evaluate_in_mpfr(GraphOp op, double x, double y) {
  MPFR_DECL_INIT(value, PRECISE_BITS);
  MPFR_DECL_INIT(other, PRECISE_BITS);
  mpfr_set_d(value, x, MPFR_RNDN);
  mpfr_set_d(other, y, MPFR_RNDN);
  if (op == GRAPH_POW)
    mpfr_pow(value, value, other, MPFR_RNDN);
  else if (op == GRAPH_ATAN2)
    mpfr_atan2(value, value, other, MPFR_RNDN);
  else
    math_function(op).in_mpfr(value, value, MPFR_RNDN);
  long double leading = mpfr_get_ld(value, MPFR_RNDN);
  mpfr_set_ld(other, leading, MPFR_RNDN);
  mpfr_sub(value, value, other, MPFR_RNDN);
  return quad_add_to_odd(leading, mpfr_get_ld(value, MPFR_RNDN));
}

static void free_mpfr_caches(void) { mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE); }

// A host that uses MPFR itself shares this thread's exponent range, flags and caches.
static Quad precisely(GraphOp op, double x, double y) {
  static _Thread_local ThreadCleanup cleanup = {.run = free_mpfr_caches};
  thread_at_exit(&cleanup);
  mpfr_exp_t least = mpfr_get_emin(), most = mpfr_get_emax();
  mpfr_flags_t flags = mpfr_flags_save();
  mpfr_set_emin(MPFR_EMIN_DEFAULT);
  mpfr_set_emax(MPFR_EMAX_DEFAULT);
  Quad result = evaluate_in_mpfr(op, x, y);
  mpfr_set_emin(least);
  mpfr_set_emax(most);
  mpfr_flags_restore(flags, MPFR_FLAGS_ALL);
  return result;
}

static bool is_special(Quad x) { return x == 0 || !quad_is_finite(x); }

static bool has_special_value(GraphOp op, Quad x, Quad y, long double result) {
  if (op == GRAPH_POW) return is_special(x) || is_special(y) || x == 1;
  return is_special(x) && op != GRAPH_ATAN2 && math_is_exact_there(result);
}

static Quad at_the_edge(const EvalContext *eval, GraphOp op, long double exact) {
  Budget budget = eval->walk->program->profile.budgets[op];
  const FloatFormat *format = &encoding_formats[eval->dtype];
  int exponent = ilogbl(exact * (1 - 0x1p-61L));
  if (exponent < format->min_exponent) exponent = format->min_exponent;
  // The C library's own error takes a little of the budget.
  Quad allowed = ldexpl(budget.ulp - 0x1p-6L, exponent + 1 - format->precision) + budget.absolute;
  Quad offset = eval_pick(eval, 4) ? allowed : allowed * eval_pick(eval, 100) / 100;
  Quad target = eval_pick(eval, 2) ? exact + offset : exact - offset;
  Span range = math_range(op, format, budget.absolute);
  if (target < range.least || target > range.most)
    target = target < range.least ? range.least : range.most;
  if (allowed > 0 && eval_takes(eval, FREEDOM_WIDE_INTERMEDIATES)) return target;
  Quad result =
      quad_round(target, format, (target > exact) == (target > 0) ? QUAD_TOWARD_ZERO : QUAD_AWAY);
  return quad_abs(result - exact) <= allowed && result >= range.least && result <= range.most
             ? result
             : quad_round(exact, format, QUAD_NEAREST);
}

Quad concrete_math(const EvalContext *eval, GraphOp op, Quad x, Quad y) {
  const FloatFormat *format = &encoding_formats[eval->dtype];
  long double near = math_in_long_double(op, (long double)x, (long double)y);
  if (has_special_value(op, x, y, near) || is_special(near)) return near;
  if (eval->rng) return concrete_loosen(eval, at_the_edge(eval, op, near));
  if (eval->stays_exact) return near;
  Quad rounded = quad_round(near * (1 - 0x1p-60L), format, QUAD_NEAREST);
  if (rounded == quad_round(near * (1 + 0x1p-60L), format, QUAD_NEAREST)) return rounded;
  return quad_round(precisely(op, (double)x, (double)y), format, QUAD_NEAREST);
}

Quad concrete_quotient(const EvalContext *eval, Quad a, Quad b) {
  if (eval_takes(eval, FREEDOM_RECIPROCAL)) return a * concrete_round(eval, 1 / b);
  return concrete_is_budgeted(eval, GRAPH_DIV) ? concrete_math(eval, GRAPH_DIV, a, b) : a / b;
}
