// Integer ops on intervals. Bounds are worked out without wrapping, and wrap together or not at
// all.
#include "oracle/reference/intervals/enclosure.h"

typedef struct {
  Integer low, high;
} Bounds;

static Integer smaller(Integer a, Integer b) { return a < b ? a : b; }
static Integer larger(Integer a, Integer b) { return a > b ? a : b; }
static bool is_single(Bounds x) { return x.low == x.high; }
static Bounds everything(DType dtype) { return (Bounds){least_of(dtype), largest_of(dtype)}; }

Enclosure enclosure_of_integers(DType dtype, Integer low, Integer high) {
  uint64_t mask = mask_of(dtype);
  Enclosure out = {.low = (uint64_t)low & mask, .high = (uint64_t)high & mask};
  if (low == high) return out;
  bool fits = (unsigned __int128)high - (unsigned __int128)low <= mask;
  if (fits && integer_of(dtype, out.low) <= integer_of(dtype, out.high)) return out;
  return (Enclosure){.low = (uint64_t)least_of(dtype) & mask, .high = (uint64_t)largest_of(dtype)};
}

static Integer floor_quotient(Integer a, Integer b) {
  return a / b - (a % b && (a < 0) != (b < 0));
}

// For ops that are monotonic in each operand. False when a corner overflows.
static bool from_corners(GraphOp op, Bounds a, Bounds b, Bounds *out) {
  for (int corner = 0; corner < 4; corner++) {
    if ((corner & 1 && is_single(a)) || (corner & 2 && is_single(b))) continue;
    Integer x = corner & 1 ? a.high : a.low, y = corner & 2 ? b.high : b.low, value;
    if (op == GRAPH_CDIV)
      value = x / y;
    else if (op == GRAPH_FLOORDIV)
      value = floor_quotient(x, y);
    else if (op == GRAPH_SHR)
      value = x >> y;
    else if (__builtin_mul_overflow(x, op == GRAPH_SHL ? (Integer)1 << y : y, &value))
      return false;
    *out = corner ? (Bounds){smaller(out->low, value), larger(out->high, value)}
                  : (Bounds){value, value};
  }
  return true;
}

static Bounds remainder_bounds(GraphOp op, Bounds a, Bounds b) {
  Bounds quotient;
  from_corners(op == GRAPH_CMOD ? GRAPH_CDIV : GRAPH_FLOORDIV, a, b, &quotient);
  if (is_single(b) && is_single(quotient))
    return (Bounds){a.low - quotient.low * b.low, a.high - quotient.low * b.low};
  Integer most = larger(-b.low, b.high) - 1;
  if (op == GRAPH_FLOORMOD) return b.low > 0 ? (Bounds){0, most} : (Bounds){-most, 0};
  return (Bounds){larger(-most, smaller(a.low, 0)), smaller(most, larger(a.high, 0))};
}

static Bounds bitwise_bounds(GraphOp op, DType dtype, Bounds a, Bounds b) {
  if (is_single(a) && is_single(b)) {
    Integer bits = op == GRAPH_AND ? a.low & b.low : op == GRAPH_OR ? a.low | b.low : a.low ^ b.low;
    return (Bounds){bits, bits};
  }
  if (op == GRAPH_AND && (a.low >= 0 || b.low >= 0))
    return (Bounds){0, a.low < 0 ? b.high : b.low < 0 ? a.high : smaller(a.high, b.high)};
  if (a.low < 0 || b.low < 0) return everything(dtype);
  Integer ones = 0;
  while (ones < larger(a.high, b.high)) ones = 2 * ones + 1;
  return (Bounds){op == GRAPH_OR ? larger(a.low, b.low) : 0, ones};
}

static bool is_unspecified(GraphOp op, DType dtype, Bounds a, Bounds b) {
  if (op == GRAPH_SHL || op == GRAPH_SHR) return b.low < 0 || b.high >= width_of(dtype);
  if (!graph_op_is(op, IS_INTEGER_DIVISION)) return op == GRAPH_POW && b.low < 0;
  return (b.low <= 0 && b.high >= 0) || (b.high == -1 && a.low == least_of(dtype));
}

static Bounds power_bounds(DType dtype, Bounds a, Bounds b) {
  if (!is_single(a) || !is_single(b)) return everything(dtype);
  uint64_t power = 1;
  for (int bit = 63; bit >= 0; bit--) power *= power * (b.low >> bit & 1 ? (uint64_t)a.low : 1);
  return (Bounds){power, power};
}

static Bounds apply(GraphOp op, DType dtype, Bounds a, Bounds b) {
  Bounds out;
  if (op == GRAPH_POW) return power_bounds(dtype, a, b);
  switch (op) {
  case GRAPH_NEG: return (Bounds){-a.high, -a.low};
  case GRAPH_NOT: return (Bounds){~a.high, ~a.low};
  case GRAPH_ABS: return (Bounds){larger(0, larger(a.low, -a.high)), larger(-a.low, a.high)};
  case GRAPH_SIGN: return (Bounds){(a.low > 0) - (a.low < 0), (a.high > 0) - (a.high < 0)};
  case GRAPH_ADD: return (Bounds){a.low + b.low, a.high + b.high};
  case GRAPH_SUB: return (Bounds){a.low - b.high, a.high - b.low};
  case GRAPH_MAXIMUM: return (Bounds){larger(a.low, b.low), larger(a.high, b.high)};
  case GRAPH_MINIMUM: return (Bounds){smaller(a.low, b.low), smaller(a.high, b.high)};
  case GRAPH_MUL:
  case GRAPH_SHL:
  case GRAPH_SHR:
  case GRAPH_CDIV:
  case GRAPH_FLOORDIV: return from_corners(op, a, b, &out) ? out : everything(dtype);
  case GRAPH_CMOD:
  case GRAPH_FLOORMOD: return remainder_bounds(op, a, b);
  case GRAPH_AND:
  case GRAPH_OR:
  case GRAPH_XOR: return bitwise_bounds(op, dtype, a, b);
  case GRAPH_RELU:
  case GRAPH_MULACC:
  case ANY_OF(FLOAT_OPS):
  case ANY_OF(SOURCE_OPS):
  case ANY_OF(NOT_ARITHMETIC_OPS): break;
  }
  UNREACHABLE("%s is not an integer op", graph_op_info[op].name);
}

Enclosure enclosure_integer_op(GraphOp op, DType dtype, Enclosure a, Enclosure b) {
  if (a.low == a.high && b.low == b.high) {
    if (op == GRAPH_ADD) return enclosure_of_bits((a.low + b.low) & mask_of(dtype));
    if (op == GRAPH_MUL) return enclosure_of_bits(a.low * b.low & mask_of(dtype));
  }
  Bounds x = {integer_of(dtype, a.low), integer_of(dtype, a.high)};
  Bounds y = {integer_of(dtype, b.low), integer_of(dtype, b.high)};
  if (is_unspecified(op, dtype, x, y)) return enclosure_of_flags(IS_UNSPECIFIED);
  Bounds out = apply(op, dtype, x, y);
  return enclosure_of_integers(dtype, out.low, out.high);
}
