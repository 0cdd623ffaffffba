// Arithmetic on enclosures. Every result holds all that any members of the operands can give.
// No operand may be unspecified.
#pragma once

#include <math.h>

#include "oracle/reference/numbers/cell.h"
#include "oracle/reference/numbers/encoding.h"
#include "oracle/reference/profile/condition.h"
#include "oracle/reference/profile/profile.h"

// How an op may round its exact result.
typedef struct {
  const FloatFormat *format;
  unsigned freedoms;
  bool optional; // the exact result itself is a member too
} Rounding;

// A real number: its nearest double, and which side of that it lies on.
typedef struct {
  double nearest;
  int side;
} Real;

typedef enum { ROUND_DOWN = -1, ROUND_NEAREST, ROUND_UP } Direction;

static inline double lesser(double a, double b) { return a < b ? a : b; }
static inline double greater(double a, double b) { return a > b ? a : b; }

static inline Enclosure enclosure_of_flags(unsigned flags) {
  return (Enclosure){.lo = INFINITY, .hi = -INFINITY, .flags = flags};
}

static inline unsigned flag_of(double special) {
  if (isnan(special)) return MAY_BE_NAN;
  if (special == 0) return signbit(special) ? MAY_BE_MINUS_ZERO : MAY_BE_PLUS_ZERO;
  return special < 0 ? MAY_BE_MINUS_INFINITY : MAY_BE_PLUS_INFINITY;
}

static inline bool is_ordinary(double value) { return value != 0 && isfinite(value); }

static inline Enclosure enclosure_of(double value) {
  if (is_ordinary(value)) return (Enclosure){.lo = value, .hi = value};
  return enclosure_of_flags(flag_of(value));
}

static inline bool has_ordinary(Enclosure x) { return x.lo <= x.hi; }
static inline bool has_finite(Enclosure x) { return has_ordinary(x) || x.flags & MAY_BE_ZERO; }
static inline bool has_number(Enclosure x) { return has_finite(x) || x.flags & MAY_BE_INFINITE; }

static inline Enclosure enclosure_join(Enclosure a, Enclosure b) {
  return (Enclosure){
      .lo = lesser(a.lo, b.lo), .hi = greater(a.hi, b.hi), .flags = a.flags | b.flags};
}

// Bounds on the finite members, zeros included.
static inline double finite_lo(Enclosure x) {
  return x.flags & MAY_BE_ZERO ? lesser(x.lo, 0) : x.lo;
}
static inline double finite_hi(Enclosure x) {
  return x.flags & MAY_BE_ZERO ? greater(x.hi, 0) : x.hi;
}
static inline double finite_magnitude(Enclosure x) { return greater(0, greater(-x.lo, x.hi)); }

// Every float, which is all that is known where the algorithm decides between them.
static inline Enclosure enclosure_of_any_float(void) {
  return (Enclosure){.lo = -INFINITY, .hi = INFINITY, .flags = MAY_BE_NOT_FINITE | MAY_BE_ZERO};
}

// Bounds on all members but NaN.
static inline double lowest(Enclosure x) {
  return x.flags & MAY_BE_MINUS_INFINITY ? -INFINITY : finite_lo(x);
}
static inline double highest(Enclosure x) {
  return x.flags & MAY_BE_PLUS_INFINITY ? INFINITY : finite_hi(x);
}

// The largest power of two that divides an ordinary number.
static inline double quantum_of(double value) {
  uint64_t bits = bits_of_double(fabs(value));
  return bits << 12 ? fabs(value) - double_of_bits(bits & (bits - 1)) : fabs(value);
}

// When gcc 12 vectorises two casts to float and back, it drops them.
static inline double nearest_single(double value) {
  volatile float single = (float)value;
  return single;
}

// A part of an enclosure: one special value, or all its finite nonzero members of one sign. In the
// second case, a bound of zero is not itself a member.
typedef struct {
  double lo, hi;
  bool special;
} Piece;

enum { MAX_PIECES = 7 };
int enclosure_pieces(Enclosure x, Piece *pieces);

Real real_of(long double value);
// Results past the format's largest number stay finite, as long as a double holds them.
double real_round(Real real, const FloatFormat *format, Direction direction);
// What rounding makes of the numbers from `lo` to `hi`. An exact zero is the caller's to add.
Enclosure enclosure_round_anyhow(const Rounding *rounding, Real lo, Real hi);

// The same, but quicker where the machine's own rounding to f32 or f64 is all that happens.
static inline Enclosure enclosure_round(const Rounding *rounding, Real lo, Real hi) {
  const FloatFormat *format = rounding->format;
  const unsigned unusual = FREEDOMS_UNROUNDED | FREEDOM_ROUND_TOWARD_ZERO;
  bool is_single = format->precision == 24, is_exact = !lo.side && !hi.side;
  bool is_native =
      is_exact ? format->precision >= 24 : format->precision == 53 && !rounding->optional;
  bool is_normal = (lo.nearest > format->least_normal && hi.nearest < format->largest) ||
                   (hi.nearest < -format->least_normal && lo.nearest > -format->largest);
  if (!is_native || !is_normal || rounding->freedoms & unusual)
    return enclosure_round_anyhow(rounding, lo, hi);
  double least = is_single ? nearest_single(lo.nearest) : lo.nearest;
  double most = is_single ? nearest_single(hi.nearest) : hi.nearest;
  if (!rounding->optional) return (Enclosure){.lo = least, .hi = most};
  return (Enclosure){.lo = lesser(least, lo.nearest), .hi = greater(most, hi.nearest)};
}

// The freedoms that act on any value: flushing, the sign of zero, and finite-only.
Enclosure enclosure_loosen(const Rounding *rounding, Enclosure x);
// Drops the finite members that the format cannot hold.
Enclosure enclosure_storable(const FloatFormat *format, Enclosure x);

Enclosure enclosure_negate(Enclosure x);
Enclosure enclosure_abs(Enclosure x);
Enclosure enclosure_sign(Enclosure x);
Enclosure enclosure_convert(const Rounding *rounding, Enclosure x);
Enclosure enclosure_add(const Rounding *rounding, Enclosure a, Enclosure b);
Enclosure enclosure_multiply(const Rounding *rounding, Enclosure a, Enclosure b);
Enclosure enclosure_divide(const Rounding *rounding, Enclosure a, Enclosure b);
Enclosure enclosure_mulacc(const Rounding *rounding, Enclosure a, Enclosure b, Enclosure c);
Enclosure enclosure_sqrt(const Rounding *rounding, Enclosure x);
Enclosure enclosure_to_whole(GraphOp op, Enclosure x);             // trunc, floor, ceil or round
Enclosure enclosure_extreme(GraphOp op, Enclosure a, Enclosure b); // maximum or minimum
Enclosure enclosure_math(const Rounding *rounding, GraphOp op, Budget budget, Enclosure x);
Enclosure enclosure_binary_math(const Rounding *rounding, GraphOp op, Budget budget, Enclosure a,
                                Enclosure b); // pow or atan2
// What is within the budget of a quotient, or of the square root of `a`.
Enclosure enclosure_with_budget(const Rounding *rounding, GraphOp op, Budget budget, Enclosure a,
                                Enclosure b);
Enclosure enclosure_copysign(Enclosure magnitude, Enclosure sign);
Enclosure enclosure_fmod(Enclosure a, Enclosure b);
// Adds the numbers within `error` of the finite members, as `rounding` leaves them.
Enclosure enclosure_widen(const Rounding *rounding, Enclosure x, double error);

// Integers and bool.
static inline Enclosure enclosure_of_bits(uint64_t bits) {
  return (Enclosure){.low = bits, .high = bits};
}
Enclosure enclosure_of_integers(DType dtype, Integer low, Integer high); // which wrap
Enclosure enclosure_integer_op(GraphOp op, DType dtype, Enclosure a, Enclosure b);

// Any dtype.
Enclosure enclosure_hull(DType dtype, Enclosure a, Enclosure b); // may be unspecified
Enclosure enclosure_compare(GraphOp op, DType dtype, Enclosure a, Enclosure b);
Enclosure enclosure_cast(const Rounding *rounding, DType from, DType to, bool saturates,
                         Enclosure x);
Enclosure enclosure_bitcast(DType from, DType to, Enclosure x);
bool enclosure_single(DType dtype, Enclosure x, uint64_t *bits); // whether it has one member

// The conditions that some member meets. An unspecified element meets none.
unsigned conditions_of(DType dtype, Enclosure x);
unsigned conditions_of_literal(DType dtype, Literal literal);
