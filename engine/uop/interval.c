#include "engine/uop/interval.h"

#define SATURATED ((Wide)1 << 100)

Interval interval_of_dtype(DType dtype) {
  if (dtype == DT_BOOL) return (Interval){0, 1};
  if (dtype_in(dtype, UNSIGNED)) return (Interval){0, ((Wide)1 << dtype_bits(dtype)) - 1};
  Wide half = (Wide)1 << (dtype_in(dtype, WHOLES) ? dtype_bits(dtype) - 1 : 63);
  return (Interval){-half, half - 1};
}

static Wide multiply(Wide a, Wide b) {
  Wide product;
  if (!__builtin_mul_overflow(a, b, &product) && -SATURATED < product && product < SATURATED)
    return product;
  return (a < 0) != (b < 0) ? -SATURATED : SATURATED;
}

static Wide truncating_div(Wide a, Wide b) { return a / b; }
static Wide shift_left(Wide a, Wide b) { return multiply(a, (Wide)1 << b); }
static Wide shift_right(Wide a, Wide b) { return a >> b; }

// For a function that is monotone in each operand while the other stays fixed.
static inline Interval corners(Wide (*f)(Wide, Wide), Interval a, Interval b) {
  Wide p = f(a.lo, b.lo), q = f(a.hi, b.lo);
  Interval near = {wide_min(p, q), wide_max(p, q)};
  if (interval_is_point(b)) return near;
  p = f(a.lo, b.hi), q = f(a.hi, b.hi);
  return interval_hull(near, (Interval){wide_min(p, q), wide_max(p, q)});
}

static bool holds_zero(Interval x) { return x.lo <= 0 && 0 <= x.hi; }

static Interval divide(Op op, Interval a, Interval b) {
  Wide (*f)(Wide, Wide) = op == OP_DIV ? wide_floor_div : truncating_div;
  if (!holds_zero(b)) return corners(f, a, b);
  Interval result = {0, 0};
  if (b.hi > 0) result = interval_hull(result, corners(f, a, (Interval){1, b.hi}));
  if (b.lo < 0) result = interval_hull(result, corners(f, a, (Interval){b.lo, -1}));
  return result;
}

static Interval remainder_of(Op op, Interval a, Interval b) {
  if (interval_is_point(b)) {
    Interval q = divide(op == OP_MOD ? OP_DIV : OP_CDIV, a, b);
    if (interval_is_point(q)) return (Interval){a.lo - q.lo * b.lo, a.hi - q.lo * b.lo};
  }
  Interval result;
  if (op == OP_MOD) {
    result = (Interval){wide_min(b.lo + 1, 0), wide_max(b.hi - 1, 0)};
    if (a.lo >= 0) result.hi = wide_min(result.hi, a.hi);
  } else {
    Wide most = wide_max(b.hi, -b.lo) - 1;
    result = (Interval){wide_min(wide_max(a.lo, -most), 0), wide_max(wide_min(a.hi, most), 0)};
  }
  return holds_zero(b) ? interval_hull(result, a) : result;
}

// The least 2^k - 1 that is not below `value`.
static Wide smear(Wide value) {
  return value ? (Wide)(UINT64_MAX >> __builtin_clzll((uint64_t)value)) : 0;
}

static Interval bitwise(Op op, Interval a, Interval b) {
  if (interval_is_point(a) && interval_is_point(b))
    return interval_point(op == OP_AND ? a.lo & b.lo : op == OP_OR ? a.lo | b.lo : a.lo ^ b.lo);
  if (op == OP_AND && (a.lo >= 0 || b.lo >= 0))
    return (Interval){0, a.lo < 0 ? b.hi : b.lo < 0 ? a.hi : wide_min(a.hi, b.hi)};
  Interval both = interval_hull(a, b);
  Wide ones = smear(wide_max(both.hi, ~both.lo));
  if (both.lo < 0) return (Interval){~ones, ones};
  return (Interval){op == OP_OR ? wide_max(a.lo, b.lo) : 0, ones};
}

static Interval truth(bool surely, bool possibly) { return (Interval){surely, possibly}; }

Interval interval_apply_exact(Op op, Interval a, Interval b) {
  bool same_point = interval_is_point(a) && interval_is_point(b) && a.lo == b.lo;
  bool overlap = a.lo <= b.hi && b.lo <= a.hi;
  switch (op) {
  case OP_NEG: return (Interval){-a.hi, -a.lo};
  case OP_ABS: return (Interval){wide_max(wide_max(a.lo, -a.hi), 0), wide_max(a.hi, -a.lo)};
  case OP_NOT: return (Interval){~a.hi, ~a.lo};
  case OP_ADD: return (Interval){a.lo + b.lo, a.hi + b.hi};
  case OP_SUB: return (Interval){a.lo - b.hi, a.hi - b.lo};
  case OP_MUL: return corners(multiply, a, b);
  case OP_DIV:
  case OP_CDIV: return divide(op, a, b);
  case OP_MOD:
  case OP_CMOD: return remainder_of(op, a, b);
  case OP_MAX: return (Interval){wide_max(a.lo, b.lo), wide_max(a.hi, b.hi)};
  case OP_MIN: return (Interval){wide_min(a.lo, b.lo), wide_min(a.hi, b.hi)};
  case OP_SHL: return corners(shift_left, a, b);
  case OP_SHR: return corners(shift_right, a, b);
  case OP_AND:
  case OP_OR:
  case OP_XOR: return bitwise(op, a, b);
  case OP_LT: return truth(a.hi < b.lo, a.lo < b.hi);
  case OP_LE: return truth(a.hi <= b.lo, a.lo <= b.hi);
  case OP_EQ: return truth(same_point, overlap);
  case OP_NE: return truth(!overlap, !same_point);
  default: return (Interval){-SATURATED, SATURATED};
  }
}

static Interval wrap(DType dtype, Interval exact) {
  Interval all = interval_of_dtype(dtype);
  if (interval_within(exact, all)) return exact;
  // An index never wraps: bindings that would overflow one are refused.
  if (dtype_in(dtype, INDICES))
    return (Interval){wide_min(wide_max(exact.lo, all.lo), all.hi),
                      wide_max(wide_min(exact.hi, all.hi), all.lo)};
  if (exact.lo <= -SATURATED / 2 || exact.hi >= SATURATED / 2) return all;
  Wide lo = scalar_wide(dtype, scalar_wrap(dtype, (uint64_t)exact.lo));
  Wide hi = lo + (exact.hi - exact.lo);
  return hi <= all.hi ? (Interval){lo, hi} : all;
}

Interval interval_apply(Op op, DType from, DType to, const Interval *operands) {
  Interval a = operands[0], b = operands[op_info[op].least_sources > 1];
  if (dtype_in(from, FLOATS) || dtype_in(to, FLOATS)) return interval_of_dtype(to);
  if (op == OP_WHERE) return a.lo ? b : !a.hi ? operands[2] : interval_hull(b, operands[2]);
  if (op == OP_CAST && to == DT_BOOL) return interval_apply_exact(OP_NE, a, interval_point(0));
  // Data is not checked as bindings are: a u64 past 2^63 does wrap on its way to an index.
  if (op == OP_CAST && from == DT_U64 && to == DT_INDEX) return wrap(DT_I64, a);
  if (op == OP_CAST || op == OP_BITCAST) return wrap(to, a);
  if (op == OP_NOT && to == DT_BOOL) return truth(!a.hi, !a.lo);
  if (op == OP_MULACC)
    return wrap(to, interval_apply_exact(OP_ADD, corners(multiply, a, b), operands[2]));
  if (op == OP_SHL || op == OP_SHR) {
    Interval counts = {0, dtype_bits(to) - 1};
    if (!interval_within(b, counts)) b = counts;
  }
  return wrap(to, interval_apply_exact(op, a, b));
}
