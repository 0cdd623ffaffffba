#include "oracle/reference/enclosure/enclosed.h"

#include <stdio.h>

#include "oracle/reference/enclosure/enclose.h"
#include "oracle/reference/profile/condition.h"

static DType dtype_of(const Enclosed *enclosed) { return enclosed_type(enclosed)->dtype; }

// The members that a buffer of the dtype can hold.
static Enclosure element(const Enclosed *enclosed, int64_t index) {
  const Stored *stored = enclosed->stored;
  Cell cell;
  if (stored->cells)
    memcpy(&cell.set, stored->cells + index * walk_cell_bytes(enclosed->walk), sizeof cell.set);
  else
    stored_read(enclosed->walk, stored, (Positions){NULL, index, 1}, &cell);
  if (!is_float(dtype_of(enclosed))) return cell.set;
  return enclosure_storable(&encoding_formats[dtype_of(enclosed)], cell.set);
}

const TensorType *enclosed_type(const Enclosed *enclosed) { return &enclosed->stored->packed.type; }

// How far outside the interval; a bool's byte may hold more than one bit.
static Integer integer_distance(DType dtype, Enclosure x, uint64_t bits) {
  Integer value = dtype == DT_BOOL ? (Integer)bits : integer_of(dtype, bits);
  Integer below = integer_of(dtype, x.low) - value, above = value - integer_of(dtype, x.high);
  return below > 0 ? below : above > 0 ? above : 0;
}

bool enclosed_admits(const Enclosed *enclosed, int64_t index, uint64_t bits) {
  Enclosure x = element(enclosed, index);
  DType dtype = dtype_of(enclosed);
  if (x.flags & IS_UNSPECIFIED) return true;
  if (!is_float(dtype)) return integer_distance(dtype, x, bits) == 0;
  double value = encoding_decode(dtype, bits);
  return is_ordinary(value) ? x.lo <= value && value <= x.hi : x.flags & flag_of(value);
}

bool enclosed_may_be(const Enclosed *enclosed, int64_t index, double special) {
  return is_float(dtype_of(enclosed)) && element(enclosed, index).flags & flag_of(special);
}

ElementClass enclosed_class(const Enclosed *enclosed, int64_t index) {
  Enclosure x = element(enclosed, index);
  DType dtype = dtype_of(enclosed);
  if (x.flags & IS_UNSPECIFIED) return ELEMENT_UNSPECIFIED;
  if (!is_float(dtype)) return x.low == x.high ? ELEMENT_DECIDED_FINITE : ELEMENT_UNDECIDED;
  if (!has_finite(x)) {
    if (x.flags == MAY_BE_NAN) return ELEMENT_DECIDED_NAN;
    bool is_one = x.flags == MAY_BE_PLUS_INFINITY || x.flags == MAY_BE_MINUS_INFINITY;
    return is_one ? ELEMENT_DECIDED_INFINITE : ELEMENT_UNDECIDED;
  }
  if (x.flags & MAY_BE_NOT_FINITE) return ELEMENT_UNDECIDED;
  double lo = finite_lo(x), hi = finite_hi(x);
  bool is_narrow = lo == hi || (hi - lo) / greater(-lo, hi) < sqrt(encoding_formats[dtype].unit);
  return is_narrow ? ELEMENT_DECIDED_FINITE : ELEMENT_UNDECIDED;
}

static ElementSight sight_of_range(long double lo, long double hi, double *resolution) {
  if (lo != hi && lo <= 0 && hi >= 0) return SIGHT_BLIND;
  *resolution = lo == hi ? 0 : (double)((hi - lo) / (fabsl(hi) + fabsl(lo)));
  return lo == 0 ? SIGHT_ZERO : SIGHT_RESOLVED;
}

ElementSight enclosed_sight(const Enclosed *enclosed, int64_t index, double *resolution) {
  Enclosure x = element(enclosed, index);
  DType dtype = dtype_of(enclosed);
  *resolution = INFINITY;
  if (x.flags & IS_UNSPECIFIED) return SIGHT_UNSPECIFIED;
  if (!is_float(dtype) && x.low == x.high) return sight_of_range(!!x.low, !!x.low, resolution);
  if (!is_float(dtype))
    return sight_of_range((long double)integer_of(dtype, x.low),
                          (long double)integer_of(dtype, x.high), resolution);
  if (has_finite(x))
    return x.flags & MAY_BE_NOT_FINITE ? SIGHT_NOT_FINITE
                                       : sight_of_range(finite_lo(x), finite_hi(x), resolution);
  if ((x.flags & MAY_BE_INFINITE) == MAY_BE_INFINITE) return SIGHT_NOT_FINITE;
  *resolution = 0;
  return SIGHT_RESOLVED;
}

bool enclosed_is_exact(const Enclosed *enclosed, int64_t index) {
  Enclosure x = element(enclosed, index);
  if (is_float(dtype_of(enclosed)) && x.flags == MAY_BE_ZERO) x.flags = MAY_BE_PLUS_ZERO;
  uint64_t bits;
  return enclosure_single(dtype_of(enclosed), x, &bits);
}

bool enclosed_is_constant(const Enclosed *enclosed) {
  DType dtype = dtype_of(enclosed);
  int64_t count = enclosed->stored->node->elements;
  Enclosure floats = enclosure_of_any_float();
  Integer low = least_of(dtype), high = largest_of(dtype);
  for (int64_t i = 0; i < count; i++) {
    Enclosure x = element(enclosed, i);
    if (x.flags & IS_UNSPECIFIED) continue;
    if (is_float(dtype)) {
      floats = (Enclosure){.lo = greater(floats.lo, x.lo),
                           .hi = lesser(floats.hi, x.hi),
                           .flags = floats.flags & with_either_zero(x).flags};
      if (!floats.flags && !has_ordinary(floats)) return false;
    } else {
      if (integer_of(dtype, x.low) > low) low = integer_of(dtype, x.low);
      if (integer_of(dtype, x.high) < high) high = integer_of(dtype, x.high);
      if (low > high) return false;
    }
  }
  return count > 1;
}

unsigned enclosed_conditions(const Enclosed *enclosed) {
  unsigned met = 0;
  for (int64_t i = 0; i < enclosed->stored->node->elements; i++)
    met |= conditions_of(dtype_of(enclosed), element(enclosed, i));
  return met;
}

static double integer_bound(DType dtype, uint64_t bits, Direction direction) {
  Real exact = real_of((long double)integer_of(dtype, bits));
  return real_round(exact, &encoding_formats[DT_F64], direction);
}

bool enclosed_bounds(const Enclosed *enclosed, int64_t index, double *low, double *high) {
  Enclosure x = element(enclosed, index);
  DType dtype = dtype_of(enclosed);
  if (!is_float(dtype)) {
    if (x.flags & IS_UNSPECIFIED) x = enclosure_of_integers(dtype, 0, (Integer)1 << 64);
    *low = integer_bound(dtype, x.low, ROUND_DOWN);
    *high = integer_bound(dtype, x.high, ROUND_UP);
    return true;
  }
  double largest = encoding_formats[dtype].largest;
  if (x.flags & IS_UNSPECIFIED) x = (Enclosure){.lo = -largest, .hi = largest};
  *low = finite_lo(x);
  *high = finite_hi(x);
  return has_finite(x);
}

// Counts the dtype's values from zero.
static Integer ordinal(DType dtype, double value) {
  Integer steps = encoding_encode(dtype, fabs(value));
  return value < 0 ? -steps : steps;
}

double enclosed_distance(const Enclosed *enclosed, int64_t index, uint64_t bits) {
  if (enclosed_admits(enclosed, index, bits)) return 0;
  Enclosure x = element(enclosed, index);
  DType dtype = dtype_of(enclosed);
  if (!is_float(dtype)) return (double)integer_distance(dtype, x, bits);
  double value = encoding_decode(dtype, bits);
  if (!isfinite(value) || !has_finite(x)) return INFINITY;
  double distance = x.flags & MAY_BE_ZERO ? (double)ordinal(dtype, fabs(value)) : INFINITY;
  if (has_ordinary(x)) {
    double nearest = lesser(greater(value, x.lo), x.hi);
    distance = lesser(distance, fabs((double)(ordinal(dtype, value) - ordinal(dtype, nearest))));
  }
  return greater(distance, 1); // the wrong zero is one step from the right one
}

static void add_alternative(ElementText *out, DType dtype, uint64_t low, uint64_t high) {
  size_t used = strlen(out->text);
  const char *joint = used ? " or " : "";
  if (low == high)
    snprintf(out->text + used, sizeof out->text - used, "%s%.32s", joint,
             element_text(dtype, low).text);
  else
    snprintf(out->text + used, sizeof out->text - used, "%s[%.32s, %.32s]", joint,
             element_text(dtype, low).text, element_text(dtype, high).text);
}

ElementText enclosed_text(const Enclosed *enclosed, int64_t index) {
  Enclosure x = element(enclosed, index);
  DType dtype = dtype_of(enclosed);
  if (x.flags & IS_UNSPECIFIED) return (ElementText){"unspecified"};
  ElementText out = {""};
  if (!is_float(dtype)) {
    add_alternative(&out, dtype, x.low, x.high);
    return out;
  }
  if (has_ordinary(x))
    add_alternative(&out, dtype, encoding_encode(dtype, x.lo), encoding_encode(dtype, x.hi));
  if (x.lo < 0 && x.hi > 0 && (x.flags & MAY_BE_ZERO) == MAY_BE_ZERO) x.flags &= ~MAY_BE_ZERO;
  Piece specials[MAX_PIECES];
  for (int i = enclosure_pieces(enclosure_of_flags(x.flags), specials); i-- > 0;) {
    uint64_t bits = encoding_encode(dtype, specials[i].lo);
    add_alternative(&out, dtype, bits, bits);
  }
  return out;
}
