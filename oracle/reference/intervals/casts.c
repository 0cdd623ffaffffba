// The ops that take any dtype: hulls, comparisons, casts and bitcasts.
#include "oracle/reference/intervals/enclosure.h"

static Enclosure truth(bool may_be_false, bool may_be_true) {
  return (Enclosure){.low = !may_be_false, .high = may_be_true};
}

Enclosure enclosure_hull(DType dtype, Enclosure a, Enclosure b) {
  if ((a.flags | b.flags) & IS_UNSPECIFIED) return enclosure_of_flags(IS_UNSPECIFIED);
  if (is_float(dtype)) return enclosure_join(a, b);
  return (Enclosure){.low = integer_of(dtype, a.low) < integer_of(dtype, b.low) ? a.low : b.low,
                     .high =
                         integer_of(dtype, a.high) > integer_of(dtype, b.high) ? a.high : b.high};
}

bool enclosure_single(DType dtype, Enclosure x, uint64_t *bits) {
  *bits = x.low;
  if (!is_float(dtype)) return !x.flags && x.low == x.high;
  if (has_ordinary(x)) {
    if (x.flags || x.lo != x.hi || fabs(x.lo) > encoding_formats[dtype].largest) return false;
    *bits = encoding_encode(dtype, x.lo);
    return true;
  }
  Piece pieces[MAX_PIECES];
  if (x.flags & (IS_UNSPECIFIED | IS_PADDING) || enclosure_pieces(x, pieces) != 1) return false;
  *bits = encoding_encode(dtype, pieces[0].lo);
  return true;
}

// Which of the relations can hold between a member of one operand and a member of the other.
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

static unsigned float_relations(Enclosure a, Enclosure b) {
  unsigned relations = (a.flags | b.flags) & MAY_BE_NAN ? UNORDERED : 0;
  if (!has_number(a) || !has_number(b)) return relations;
  // Two finite numbers past every double have no known order.
  bool unbounded = a.hi == INFINITY || b.hi == INFINITY || a.lo == -INFINITY || b.lo == -INFINITY;
  if (lowest(a) < highest(b) || (unbounded && lowest(a) == highest(b))) relations |= LESS;
  if (highest(a) > lowest(b) || (unbounded && highest(a) == lowest(b))) relations |= GREATER;
  bool overlap = has_ordinary(a) && has_ordinary(b) && a.lo <= b.hi && b.lo <= a.hi;
  bool both_zero = a.flags & MAY_BE_ZERO && b.flags & MAY_BE_ZERO;
  return relations | (overlap || both_zero || a.flags & b.flags & MAY_BE_INFINITE ? EQUAL : 0);
}

static unsigned integer_relations(DType dtype, Enclosure a, Enclosure b) {
  Integer least = integer_of(dtype, a.low) - integer_of(dtype, b.high);
  Integer most = integer_of(dtype, a.high) - integer_of(dtype, b.low);
  return (least < 0 ? LESS : 0) | (least <= 0 && most >= 0 ? EQUAL : 0) | (most > 0 ? GREATER : 0);
}

Enclosure enclosure_compare(GraphOp op, DType dtype, Enclosure a, Enclosure b) {
  static const unsigned holds_for[GRAPH_OP_COUNT] = {
      [GRAPH_LT] = LESS,    [GRAPH_LE] = LESS | EQUAL,    [GRAPH_EQ] = EQUAL,
      [GRAPH_GT] = GREATER, [GRAPH_GE] = GREATER | EQUAL, [GRAPH_NE] = LESS | GREATER | UNORDERED};
  unsigned relations = is_float(dtype) ? float_relations(a, b) : integer_relations(dtype, a, b);
  return truth(relations & ~holds_for[op], relations & holds_for[op]);
}

static Enclosure float_to_integer(DType to, Enclosure x) {
  double low = trunc(finite_lo(x)), high = trunc(finite_hi(x));
  double past_largest = (double)(largest_of(to) + 1);
  if (x.flags & MAY_BE_NOT_FINITE || low < (double)least_of(to) || high >= past_largest)
    return enclosure_of_flags(IS_UNSPECIFIED);
  return enclosure_of_integers(to, (Integer)low, (Integer)high);
}

static Integer clamped_to(DType dtype, Integer x) {
  return x < least_of(dtype) ? least_of(dtype) : x > largest_of(dtype) ? largest_of(dtype) : x;
}

static Enclosure saturate_to_integer(DType from, DType to, Enclosure x) {
  if (x.flags & MAY_BE_NAN) return enclosure_of_flags(IS_UNSPECIFIED);
  Integer low = is_float(from) ? (Integer)lesser(greater(lowest(x), -0x1p64), 0x1p64)
                               : integer_of(from, x.low);
  Integer high = is_float(from) ? (Integer)lesser(greater(highest(x), -0x1p64), 0x1p64)
                                : integer_of(from, x.high);
  return enclosure_of_integers(to, clamped_to(to, low), clamped_to(to, high));
}

// `x` is rounded as if the format had infinities, a sign and a zero. This gives it what it has
// instead.
static Enclosure within_format(const FloatFormat *format, bool saturates, Enclosure x) {
  if (!saturates && isinf(format->overflow)) return x;
  if (x.flags & MAY_BE_NAN && isfinite(format->overflow)) return enclosure_of_flags(IS_UNSPECIFIED);
  saturates |= isfinite(format->overflow);
  double least = is_scale_format(format) ? format->least : -format->largest;
  bool is_above = highest(x) > format->largest;
  bool is_below =
      is_scale_format(format) ? lowest(x) < 0 || x.flags & MAY_BE_ZERO : lowest(x) < least;
  x.flags &= MAY_BE_NAN | (is_scale_format(format) ? 0 : MAY_BE_ZERO);
  x.lo = greater(x.lo, least);
  x.hi = lesser(x.hi, format->largest);
  if (!has_ordinary(x)) x = enclosure_of_flags(x.flags);
  if (is_above) x = enclosure_join(x, enclosure_of(saturates ? format->largest : NAN));
  return is_below ? enclosure_join(x, enclosure_of(saturates ? least : NAN)) : x;
}

static Real real_of_integer(DType dtype, uint64_t bits) {
  if (!is_signed(dtype)) return real_of(bits);
  return real_of((int64_t)integer_of(dtype, bits));
}

static Enclosure round_number(const Rounding *rounding, DType from, Enclosure x) {
  if (is_float(from) && is_scale_format(rounding->format) && x.hi > 0) { // nothing rounds to zero
    x.hi = greater(x.hi, rounding->format->least);
    if (x.lo >= 0) x.lo = greater(x.lo, rounding->format->least);
  }
  if (is_float(from)) return enclosure_convert(rounding, x);
  Real lo = real_of_integer(from, x.low), hi = real_of_integer(from, x.high);
  Enclosure out = enclosure_round(rounding, lo, hi);
  out.flags &= ~MAY_BE_ZERO;
  if (lo.nearest <= 0 && hi.nearest >= 0) out.flags |= MAY_BE_PLUS_ZERO;
  return out;
}

Enclosure enclosure_cast(const Rounding *rounding, DType from, DType to, bool saturates,
                         Enclosure x) {
  if (to == DT_BOOL)
    return enclosure_compare(GRAPH_NE, from, x,
                             is_float(from) ? enclosure_of(0) : enclosure_of_bits(0));
  if (!is_float(to) && saturates) return saturate_to_integer(from, to, x);
  if (!is_float(to))
    return is_float(from)
               ? float_to_integer(to, x)
               : enclosure_of_integers(to, integer_of(from, x.low), integer_of(from, x.high));
  Enclosure rounded = round_number(rounding, from, x);
  Enclosure out = within_format(rounding->format, saturates, rounded);
  if (!dtype_is_storage(to) || !(rounding->freedoms & FREEDOM_SATURATING_CASTS)) return out;
  return enclosure_hull(to, out, within_format(rounding->format, true, rounded));
}

// Patterns of one sign are in the order of their magnitudes.
static Enclosure patterns_of_floats(DType from, DType to, Enclosure x) {
  Piece pieces[MAX_PIECES];
  Enclosure out = enclosure_of_flags(IS_UNSPECIFIED);
  if (x.flags & MAY_BE_NAN) return out;
  int count = enclosure_pieces(enclosure_storable(&encoding_formats[from], x), pieces);
  for (int i = 0; i < count; i++) {
    Enclosure ends = enclosure_hull(to, enclosure_of_bits(encoding_encode(from, pieces[i].lo)),
                                    enclosure_of_bits(encoding_encode(from, pieces[i].hi)));
    // The patterns of a scale have no sign, and may cross that of an integer.
    if (from == DT_F8E8M0)
      ends = enclosure_of_integers(to, encoding_encode(from, pieces[i].lo),
                                   encoding_encode(from, pieces[i].hi));
    out = i ? enclosure_hull(to, out, ends) : ends;
  }
  return out;
}

// The floats with magnitude patterns from `first` to `last`.
static Enclosure floats_of_magnitudes(DType dtype, uint64_t first, uint64_t last) {
  uint64_t infinity = encoding_encode(dtype, INFINITY);
  Enclosure out = enclosure_of_flags(first == 0 ? MAY_BE_PLUS_ZERO : 0);
  if (last > infinity) out.flags |= MAY_BE_NAN;
  if (first <= infinity && last >= infinity) out.flags |= MAY_BE_PLUS_INFINITY;
  if (first >= infinity || last == 0) return out;
  out.lo = encoding_decode(dtype, first ? first : 1);
  out.hi = encoding_decode(dtype, last < infinity ? last : infinity - 1);
  return out;
}

static Enclosure floats_of_patterns(DType from, DType to, Enclosure x) {
  uint64_t sign = mask_of(to) / 2 + 1;
  Integer low = integer_of(from, x.low), high = integer_of(from, x.high);
  Enclosure out = enclosure_of_flags(0);
  // A storage dtype has few patterns, and special values in places of its own.
  for (; dtype_is_storage(to) && low <= high; low++)
    out = enclosure_join(out, enclosure_of(encoding_decode(to, (uint64_t)low & mask_of(to))));
  while (low <= high) {
    uint64_t pattern = (uint64_t)low & mask_of(to), first = pattern & (sign - 1);
    uint64_t last = high - low < sign - first ? first + (uint64_t)(high - low) : sign - 1;
    Enclosure part = floats_of_magnitudes(to, first, last);
    out = enclosure_join(out, pattern & sign ? enclosure_negate(part) : part);
    low += (Integer)(last - first) + 1;
  }
  return out;
}

Enclosure enclosure_bitcast(DType from, DType to, Enclosure x) {
  if (is_float(from)) {
    if (from == to && !(x.flags & MAY_BE_NAN)) return x;
    DType carrier = !is_float(to) ? to : width_of(to) == 8 ? DT_I8 : DT_I16;
    x = patterns_of_floats(from, carrier, x);
    if (!is_float(to) || x.flags & IS_UNSPECIFIED) return x;
    from = carrier;
  }
  if (is_float(to)) return floats_of_patterns(from, to, x);
  return enclosure_of_integers(to, integer_of(from, x.low), integer_of(from, x.high));
}
