// The basic float ops. Rounding is monotonic, so bounds come from the exact results at the corners,
// which error-free transformations give.
#include "oracle/reference/intervals/enclosure.h"

// Below this, a residual can underflow a double.
#define TINY 0x1p-900

static int sign_of(long double value) { return (value > 0) - (value < 0); }

static Real with_residual(double nearest, double residual) {
  if (isinf(nearest)) residual = -nearest;
  return (Real){nearest, (residual > 0) - (residual < 0)};
}

static Real real_sum(double a, double b) {
  double sum = a + b;
  return with_residual(sum, fabs(a) > fabs(b) ? b - (sum - a) : a - (sum - b));
}

static Real real_product(double a, double b) {
  double product = a * b;
  if (fabs(product) < TINY) return (Real){product, sign_of(fmal(a, b, -product))};
  return with_residual(product, fma(a, b, -product));
}

// Of magnitudes.
static Real real_quotient(double a, double b) {
  double quotient = a / b;
  if (isinf(b)) return (Real){0, 0};
  if (isfinite(quotient) && (quotient < TINY || a < TINY))
    return (Real){quotient, sign_of(fmal(-quotient, b, a))};
  return with_residual(quotient, fma(-quotient, b, a));
}

static Real real_root(double x) {
  double root = sqrt(x);
  if (x < TINY) return (Real){root, sign_of(fmal(-root, root, x))};
  return with_residual(root, fma(-root, root, x));
}

static Real real_negated(Real real) { return (Real){-real.nearest, -real.side}; }

Enclosure enclosure_negate(Enclosure x) {
  const unsigned plus = MAY_BE_PLUS_INFINITY | MAY_BE_PLUS_ZERO, minus = plus << 1;
  unsigned flags = (x.flags & MAY_BE_NAN) | (x.flags & plus) << 1 | (x.flags & minus) >> 1;
  return (Enclosure){.lo = -x.hi, .hi = -x.lo, .flags = flags};
}

// The members that are at least `bound`, NaN apart.
static Enclosure at_least(Enclosure x, double bound) {
  x.flags &= MAY_BE_PLUS_INFINITY | (bound <= 0 ? MAY_BE_ZERO : 0) |
             (bound == -INFINITY ? MAY_BE_MINUS_INFINITY : 0);
  x.lo = greater(x.lo, bound);
  bool is_empty = !has_ordinary(x) || x.lo == INFINITY || (x.lo == 0 && x.hi == 0);
  return is_empty ? enclosure_of_flags(x.flags) : x;
}

Enclosure enclosure_abs(Enclosure x) {
  Enclosure out = enclosure_join(at_least(x, 0), at_least(enclosure_negate(x), 0));
  out.flags = (out.flags & ~MAY_BE_MINUS_ZERO) | (x.flags & MAY_BE_NAN);
  return out;
}

Enclosure enclosure_sign(Enclosure x) {
  // The sign of -0.0 is a zero, and the format does not say which.
  Enclosure out = enclosure_of_flags(x.flags & (MAY_BE_NAN | MAY_BE_ZERO));
  if (x.flags & MAY_BE_MINUS_ZERO) out.flags |= MAY_BE_PLUS_ZERO;
  if (lowest(x) < 0) out = enclosure_join(out, enclosure_of(-1));
  if (highest(x) > 0) out = enclosure_join(out, enclosure_of(1));
  return out;
}

Enclosure enclosure_extreme(GraphOp op, Enclosure a, Enclosure b) {
  if (op == GRAPH_MINIMUM)
    return enclosure_negate(
        enclosure_extreme(GRAPH_MAXIMUM, enclosure_negate(a), enclosure_negate(b)));
  if (!has_number(a) || !has_number(b)) return enclosure_of_flags(MAY_BE_NAN);
  Enclosure out = enclosure_join(at_least(a, lowest(b)), at_least(b, lowest(a)));
  out.flags |= (a.flags | b.flags) & MAY_BE_NAN;
  if (a.flags & MAY_BE_ZERO && b.flags & MAY_BE_ZERO) out.flags |= MAY_BE_ZERO;
  return out;
}

static Real real_bound(double bound) { return with_residual(bound, 0); }

Enclosure enclosure_convert(const Rounding *rounding, Enclosure x) {
  Enclosure out = enclosure_of_flags(x.flags & ~IS_PADDING);
  if (!has_ordinary(x)) return out;
  return enclosure_join(out, enclosure_round(rounding, real_bound(x.lo), real_bound(x.hi)));
}

static Enclosure add_ordinary(const Rounding *rounding, Enclosure a, Enclosure b) {
  Real lo = real_sum(a.lo, b.lo), hi = real_sum(a.hi, b.hi);
  Enclosure out = enclosure_round(rounding, lo, hi);
  if (lo.nearest <= 0 && hi.nearest >= 0) out.flags |= MAY_BE_PLUS_ZERO;
  return out;
}

Enclosure enclosure_add(const Rounding *rounding, Enclosure a, Enclosure b) {
  Enclosure out = enclosure_of_flags((a.flags | b.flags) & MAY_BE_NAN);
  if (has_ordinary(a) && has_ordinary(b)) out = enclosure_join(out, add_ordinary(rounding, a, b));
  if (!a.flags && !b.flags) return out;
  for (int turn = 0; turn < 2; turn++) {
    Enclosure x = turn ? a : b, y = turn ? b : a;
    if (has_finite(y)) out.flags |= x.flags & MAY_BE_INFINITE;
    if (x.flags & MAY_BE_PLUS_INFINITY && y.flags & MAY_BE_MINUS_INFINITY) out.flags |= MAY_BE_NAN;
    if (x.flags & MAY_BE_PLUS_ZERO && y.flags & MAY_BE_ZERO) out.flags |= MAY_BE_PLUS_ZERO;
    y.flags = 0;
    if (x.flags & MAY_BE_ZERO) out = enclosure_join(out, enclosure_convert(rounding, y));
  }
  out.flags |= a.flags & b.flags & (MAY_BE_INFINITE | MAY_BE_MINUS_ZERO);
  return out;
}

static double any_member(Piece piece) { return piece.special ? piece.lo : piece.lo < 0 ? -1 : 1; }

static Enclosure scale_pieces(const Rounding *rounding, bool divides, Piece a, Piece b) {
  if (a.special || b.special) {
    double x = any_member(a), y = any_member(b);
    return enclosure_of_flags(flag_of(divides ? x / y : x * y));
  }
  double a_small = lesser(fabs(a.lo), fabs(a.hi)), a_large = greater(fabs(a.lo), fabs(a.hi));
  double b_small = lesser(fabs(b.lo), fabs(b.hi)), b_large = greater(fabs(b.lo), fabs(b.hi));
  Real small = divides ? real_quotient(a_small, b_large) : real_product(a_small, b_small);
  Real large = small;
  if (a_small != a_large || b_small != b_large)
    large = divides ? real_quotient(a_large, b_small) : real_product(a_large, b_large);
  if ((a.lo < 0) == (b.lo < 0)) return enclosure_round(rounding, small, large);
  return enclosure_round(rounding, real_negated(large), real_negated(small));
}

static bool is_one_piece(Enclosure x) { return !x.flags && (x.lo > 0 || x.hi < 0); }

static Enclosure scale(const Rounding *rounding, bool divides, Enclosure a, Enclosure b) {
  if (is_one_piece(a) && is_one_piece(b))
    return scale_pieces(rounding, divides, (Piece){a.lo, a.hi, false}, (Piece){b.lo, b.hi, false});
  Piece left[MAX_PIECES], right[MAX_PIECES];
  int lefts = enclosure_pieces(a, left), rights = enclosure_pieces(b, right);
  Enclosure out = enclosure_of_flags(0);
  for (int i = 0; i < lefts; i++)
    for (int j = 0; j < rights; j++)
      out = enclosure_join(out, scale_pieces(rounding, divides, left[i], right[j]));
  return out;
}

Enclosure enclosure_multiply(const Rounding *rounding, Enclosure a, Enclosure b) {
  return scale(rounding, false, a, b);
}

Enclosure enclosure_divide(const Rounding *rounding, Enclosure a, Enclosure b) {
  Enclosure out = scale(rounding, true, a, b);
  if (!(rounding->freedoms & FREEDOM_RECIPROCAL)) return out;
  Rounding inner = {rounding->format, rounding->freedoms, false};
  return enclosure_join(out, scale(rounding, false, a, scale(&inner, true, enclosure_of(1), b)));
}

static bool is_one_number(Enclosure x) { return !x.flags && x.lo == x.hi; }

Enclosure enclosure_mulacc(const Rounding *rounding, Enclosure a, Enclosure b, Enclosure c) {
  Rounding product = {rounding->format, rounding->freedoms,
                      rounding->freedoms & FREEDOM_FUSE_PRODUCTS};
  // A double cannot hold a product of two, but fma can add to one.
  if (rounding->format->precision == 53 && product.optional &&
      !(rounding->freedoms & ~FREEDOMS_STRICT) && is_one_number(a) && is_one_number(b) &&
      is_one_number(c))
    return enclosure_join(enclosure_of(a.lo * b.lo + c.lo), enclosure_of(fma(a.lo, b.lo, c.lo)));
  return enclosure_add(rounding, enclosure_multiply(&product, a, b), c);
}

Enclosure enclosure_sqrt(const Rounding *rounding, Enclosure x) {
  Enclosure out = enclosure_of_flags(x.flags & (MAY_BE_NAN | MAY_BE_ZERO | MAY_BE_PLUS_INFINITY));
  if (lowest(x) < 0) out.flags |= MAY_BE_NAN;
  if (x.hi <= 0) return out;
  return enclosure_join(out,
                        enclosure_round(rounding, real_root(greater(x.lo, 0)), real_root(x.hi)));
}

static double to_whole(GraphOp op, double x) {
  switch (op) {
  case GRAPH_TRUNC: return trunc(x);
  case GRAPH_FLOOR: return floor(x);
  case GRAPH_CEIL: return ceil(x);
  default: return rint(x);
  }
}

Enclosure enclosure_to_whole(GraphOp op, Enclosure x) {
  Enclosure out = enclosure_of_flags(x.flags);
  if (!has_ordinary(x)) return out;
  double lo = to_whole(op, x.lo), hi = to_whole(op, x.hi);
  if (x.hi > 0 && lo <= 0 && op != GRAPH_CEIL) out.flags |= MAY_BE_PLUS_ZERO;
  if (x.lo < 0 && hi >= 0 && op != GRAPH_FLOOR) out.flags |= MAY_BE_MINUS_ZERO;
  if (lo == 0) lo = 1;
  if (hi == 0) hi = -1;
  return lo <= hi ? (Enclosure){.lo = lo, .hi = hi, .flags = out.flags} : out;
}

// A NaN has either sign.
Enclosure enclosure_copysign(Enclosure magnitude, Enclosure sign) {
  Enclosure positive = enclosure_abs(magnitude), out = enclosure_of_flags(0);
  if (highest(sign) > 0 || sign.flags & (MAY_BE_NAN | MAY_BE_PLUS_ZERO)) out = positive;
  if (lowest(sign) < 0 || sign.flags & (MAY_BE_NAN | MAY_BE_MINUS_ZERO))
    out = enclosure_join(out, enclosure_negate(positive));
  return out;
}

// Of ordinary magnitudes. The remainder rises with the dividend until the next multiple.
static Enclosure positive_remainder(Piece a, Piece b) {
  if (a.hi < b.lo) return (Enclosure){.lo = a.lo, .hi = a.hi};
  double first = fmod(a.lo, b.lo), last = fmod(a.hi, b.lo);
  if (b.lo != b.hi || !(a.hi - a.lo < b.lo / 2 && first <= last))
    first = 0, last = lesser(a.hi, b.hi);
  Enclosure out = enclosure_of_flags(first == 0 ? MAY_BE_PLUS_ZERO : 0);
  return last == 0 ? out : (Enclosure){.lo = first, .hi = last, .flags = out.flags};
}

Enclosure enclosure_fmod(Enclosure a, Enclosure b) {
  b = enclosure_abs(b);
  bool may_be_nan = a.flags & MAY_BE_NOT_FINITE || b.flags & (MAY_BE_NAN | MAY_BE_ZERO);
  Enclosure out = enclosure_of_flags(may_be_nan ? MAY_BE_NAN : 0);
  a.flags &= MAY_BE_ZERO;
  if (b.flags & MAY_BE_INFINITE) out = enclosure_join(out, a);
  if (!has_ordinary(b)) return out;
  out.flags |= a.flags;
  Piece divisor = {b.lo, b.hi, false};
  if (a.hi > 0)
    out = enclosure_join(out, positive_remainder((Piece){greater(a.lo, 0), a.hi, false}, divisor));
  if (a.lo < 0)
    out = enclosure_join(out, enclosure_negate(positive_remainder(
                                  (Piece){greater(-a.hi, 0), -a.lo, false}, divisor)));
  return out;
}

Enclosure enclosure_widen(const Rounding *rounding, Enclosure x, double error) {
  if (!has_finite(x) || error == 0) return x;
  if (!isfinite(error)) return enclosure_join(x, enclosure_of_any_float());
  Real lo = real_sum(finite_lo(x), -error), hi = real_sum(finite_hi(x), error);
  x = enclosure_join(x, enclosure_round(rounding, lo, hi));
  if (lo.nearest <= 0 && hi.nearest >= 0) x.flags |= MAY_BE_ZERO;
  return x;
}
