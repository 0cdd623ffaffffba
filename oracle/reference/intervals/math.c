// Math functions within a budget. The C library computes them with bits to spare: in double for the
// narrow dtypes, and in long double for f64. Its own error is added as a margin.
#include <float.h>

#include "oracle/reference/intervals/enclosure.h"
#include "oracle/reference/numbers/functions.h"

// Stands for any finite result that overflowed while it was being computed.
#define BEYOND 0x1p2000L

static bool needs_long_double(const Rounding *rounding) {
  return rounding->format->precision == 53;
}

static long double evaluate(const Rounding *rounding, GraphOp op, double x) {
  MathFunction function = math_function(op);
  return needs_long_double(rounding) ? function.in_long_double(x) : function.in_double(x);
}

static long double last_place(const FloatFormat *format, long double magnitude) {
  if (magnitude > DBL_MAX) return ldexpl(2 * format->unit, ilogbl(magnitude));
  double binade = double_of_bits(bits_of_double((double)magnitude) >> 52 << 52);
  return (long double)greater(binade, format->least_normal) * (2 * format->unit);
}

// How far past `bound` a result may lie, when exact results range from there to `other`.
static long double allowance(const Rounding *rounding, Budget budget, long double bound,
                             long double other) {
  const FloatFormat *format = rounding->format;
  long double margin = fabsl(bound) * (needs_long_double(rounding) ? 0x1p-60L : 0x1p-48L);
  // A result just inside the next binade has twice the allowance, and may reach back further.
  double ulps = greater(budget.ulp, 0.5), reach = 4 * ulps * format->unit;
  long double magnitude = fabsl(bound) > fabsl(other) ? fabsl(bound) : fabsl(other);
  long double nearby = (fabsl(bound) + format->least_normal) * (1 + 2 * reach);
  if (reach < 0.5 && nearby < magnitude) magnitude = nearby;
  return ulps * last_place(format, magnitude + 2 * margin) + margin + budget.absolute;
}

static long double clamped(long double y) {
  return y > BEYOND ? BEYOND : y < -BEYOND ? -BEYOND : y;
}

// The results within the budget of some exact one between `a` and `b`, and within the op's range.
static Enclosure within_budget(const Rounding *rounding, GraphOp op, Budget budget, long double a,
                               long double b) {
  long double least = clamped(a < b ? a : b), most = clamped(a < b ? b : a);
  long double below = allowance(rounding, budget, least, most);
  long double above = least == most ? below : allowance(rounding, budget, most, least);
  Span range = math_range(op, rounding->format, budget.absolute);
  Real lo = real_of(least - below < range.least ? range.least : least - below);
  Real hi = real_of(most + above > range.most ? range.most : most + above);
  if (!(rounding->freedoms & FREEDOMS_UNROUNDED)) {
    // Results are values of the dtype, so the bounds move inward to the nearest ones.
    if (isfinite(lo.nearest)) lo = real_of(real_round(lo, rounding->format, ROUND_UP));
    if (isfinite(hi.nearest)) hi = real_of(real_round(hi, rounding->format, ROUND_DOWN));
  }
  Enclosure out = enclosure_round(rounding, lo, hi);
  if (lo.nearest <= 0 && hi.nearest >= 0) out.flags |= MAY_BE_ZERO;
  return out;
}

static Enclosure enclose_wave(const Rounding *rounding, GraphOp op, Budget budget, Piece x) {
  if (x.hi - x.lo > 3) return within_budget(rounding, op, budget, -1, 1);
  long double a = evaluate(rounding, op, x.lo), b = evaluate(rounding, op, x.hi);
  // Over less than half a turn, there is a peak only where the slope changes sign.
  double slope_lo = op == GRAPH_SIN ? cos(x.lo) : -sin(x.lo);
  double slope_hi = op == GRAPH_SIN ? cos(x.hi) : -sin(x.hi);
  if (slope_lo > 0 && slope_hi < 0) return within_budget(rounding, op, budget, a < b ? a : b, 1);
  if (slope_lo < 0 && slope_hi > 0) return within_budget(rounding, op, budget, -1, a > b ? a : b);
  return within_budget(rounding, op, budget, a, b);
}

// Over less than half a turn, the tangent falls only across a pole.
static Enclosure enclose_tangent(const Rounding *rounding, Budget budget, Piece x) {
  long double a = evaluate(rounding, GRAPH_TAN, x.lo), b = evaluate(rounding, GRAPH_TAN, x.hi);
  if (x.hi - x.lo > 3 || !(a <= b)) a = -BEYOND, b = BEYOND;
  return within_budget(rounding, GRAPH_TAN, budget, a, b);
}

// The function at the nearest operand to a pole at `end`, on the side of `other`. Where a rounding
// may be skipped, that operand may be as near as binary128 allows.
static long double beside_pole(const Rounding *rounding, GraphOp op, double end, double other) {
  bool is_unrounded = rounding->freedoms & FREEDOMS_UNROUNDED;
  if (end == 0)
    return is_unrounded ? math_function(op).in_long_double(LDBL_TRUE_MIN) * 2
                        : evaluate(rounding, op, rounding->format->least);
  return evaluate(rounding, op, is_unrounded ? end : nextafter(end, other));
}

// Annex F makes a function exact where its domain ends in a pole or a zero, as at acos(1).
static bool is_exact_at(const MathFunction *function, double x, long double result) {
  bool is_end = x == function->domain.least || x == function->domain.most;
  return is_ordinary(x) && (result == 0 ? is_end || (x == 1 && function->shape == SHAPE_LOGARITHM)
                                        : is_end && isinf(result));
}

static Enclosure enclose_monotonic(const Rounding *rounding, GraphOp op, Budget budget, Piece x) {
  MathFunction function = math_function(op);
  Piece inside = {greater(x.lo, function.domain.least), lesser(x.hi, function.domain.most), false};
  Enclosure out = enclosure_of_flags(inside.lo != x.lo || inside.hi != x.hi ? MAY_BE_NAN : 0);
  if (inside.lo > inside.hi || (inside.lo == 0 && inside.hi == 0 && !x.special)) return out;
  double ends[] = {inside.lo, inside.hi};
  long double results[2];
  for (int i = 0; i < 2; i++) {
    results[i] = i && ends[0] == ends[1] ? results[0] : evaluate(rounding, op, ends[i]);
    bool is_exact = is_exact_at(&function, ends[i], results[i]);
    if (is_exact) out.flags |= flag_of((double)results[i]);
    if (is_exact && ends[0] == ends[1]) return out;
    if (isinf(results[i]) && (is_exact || ends[i] == 0))
      results[i] = beside_pole(rounding, op, ends[i], ends[1 - i]);
  }
  return enclosure_join(out, within_budget(rounding, op, budget, results[0], results[1]));
}

static Enclosure enclose_piece(const Rounding *rounding, GraphOp op, Budget budget, Piece x) {
  FunctionShape shape = math_function(op).shape;
  if (x.special) {
    long double result = evaluate(rounding, op, x.lo);
    if (math_is_exact_there(result)) return enclosure_of((double)result);
  }
  if (x.lo != x.hi && shape == SHAPE_WAVE) return enclose_wave(rounding, op, budget, x);
  if (x.lo != x.hi && shape == SHAPE_TANGENT) return enclose_tangent(rounding, budget, x);
  return enclose_monotonic(rounding, op, budget, x);
}

Enclosure enclosure_math(const Rounding *rounding, GraphOp op, Budget budget, Enclosure x) {
  Piece pieces[MAX_PIECES];
  Enclosure out = enclosure_of_flags(0);
  for (int i = enclosure_pieces(x, pieces); i-- > 0;)
    out = enclosure_join(out, enclose_piece(rounding, op, budget, pieces[i]));
  return out;
}

// Of a base that is not negative. The power is monotonic in each operand, so the corners bound it.
static Enclosure magnitude_power(const Rounding *rounding, Budget budget, Piece x, Piece y) {
  bool is_exact = x.special || y.special || (x.lo == 1 && x.hi == 1);
  Enclosure exact = enclosure_of_flags(0);
  long double least = INFINITY, most = 0;
  for (int corner = 0; corner < 4; corner++) {
    if ((corner & 1 && x.lo == x.hi) || (corner & 2 && y.lo == y.hi)) continue;
    double base = corner & 1 ? x.hi : x.lo, exponent = corner & 2 ? y.hi : y.lo;
    if (is_exact) {
      exact = enclosure_join(exact, enclosure_of(pow(base, y.special  ? exponent
                                                           : y.lo < 0 ? -1
                                                                      : 1)));
      continue;
    }
    long double power = needs_long_double(rounding) ? powl(base, exponent) : pow(base, exponent);
    if (power < least) least = power;
    if (power > most) most = power;
  }
  if (!is_exact) return within_budget(rounding, GRAPH_POW, budget, least, most);
  return x.lo <= 1 && x.hi >= 1 ? enclosure_join(exact, enclosure_of(1)) : exact;
}

static Enclosure enclose_power(const Rounding *rounding, Budget budget, Piece x, Piece y) {
  if (isnan(x.lo) || !signbit(x.lo)) return magnitude_power(rounding, budget, x, y);
  Piece mirrored = {-x.hi, -x.lo, x.special};
  Enclosure out = enclosure_of_flags(0);
  if (isnan(y.lo)) return enclosure_of(NAN);
  if (y.special) return magnitude_power(rounding, budget, mirrored, y);
  Piece whole = {ceil(y.lo), floor(y.hi), false};
  if (y.lo != y.hi || whole.lo != y.lo)
    out = x.special ? magnitude_power(rounding, budget, mirrored, y) : enclosure_of(NAN);
  if (whole.lo == 0) whole.lo = 1;
  if (whole.hi == 0) whole.hi = -1;
  if (whole.lo > whole.hi) return out;
  // Annex F fixes the powers of 1, but not those of -1.
  Enclosure power = x.lo == -1 && x.hi == -1 ? within_budget(rounding, GRAPH_POW, budget, 1, 1)
                                             : magnitude_power(rounding, budget, mirrored, whole);
  bool is_odd = fmod(whole.lo, 2) != 0;
  if (whole.lo != whole.hi || !is_odd) out = enclosure_join(out, power);
  if (whole.lo != whole.hi || is_odd) out = enclosure_join(out, enclosure_negate(power));
  return out;
}

// Within a quadrant the angle is monotonic in each operand, so the corners bound it.
static Enclosure enclose_angle(const Rounding *rounding, Budget budget, Piece y, Piece x) {
  long double least = INFINITY, most = -INFINITY, angle = 0;
  for (int corner = 0; corner < 4; corner++) {
    if ((corner & 1 && y.lo == y.hi) || (corner & 2 && x.lo == x.hi)) continue;
    angle = atan2l(corner & 1 ? y.hi : y.lo, corner & 2 ? x.hi : x.lo);
    least = fminl(least, angle);
    most = fmaxl(most, angle);
  }
  bool is_flat = (y.special && y.lo == 0) || (x.special && x.lo == INFINITY && !y.special);
  if (isnan(angle)) return enclosure_of(NAN);
  if (is_flat && !signbit(x.lo)) return enclosure_of(copysign(0, y.lo));
  return within_budget(rounding, GRAPH_ATAN2, budget, least, most);
}

Enclosure enclosure_binary_math(const Rounding *rounding, GraphOp op, Budget budget, Enclosure a,
                                Enclosure b) {
  Piece x[MAX_PIECES], y[MAX_PIECES];
  int lefts = enclosure_pieces(a, x), rights = enclosure_pieces(b, y);
  Enclosure out = enclosure_of_flags(0);
  for (int i = 0; i < lefts; i++)
    for (int j = 0; j < rights; j++)
      out = enclosure_join(
          out, (op == GRAPH_POW ? enclose_power : enclose_angle)(rounding, budget, x[i], y[j]));
  return out;
}

Enclosure enclosure_with_budget(const Rounding *rounding, GraphOp op, Budget budget, Enclosure a,
                                Enclosure b) {
  Rounding outward = {&encoding_formats[DT_F64], FREEDOM_WIDE_INTERMEDIATES, false};
  Enclosure exact =
      op == GRAPH_SQRT ? enclosure_sqrt(&outward, a) : enclosure_divide(&outward, a, b);
  if (!has_ordinary(exact)) return exact;
  return enclosure_join(enclosure_of_flags(exact.flags),
                        within_budget(rounding, op, budget, exact.lo, exact.hi));
}
