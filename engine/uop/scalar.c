#include "engine/uop/scalar.h"

#include <math.h>

Scalar scalar_wrap(DType dtype, uint64_t bits) {
  if (dtype == DT_BOOL) return (Scalar){.u = bits & 1};
  int spare = 64 - dtype_bits(dtype);
  if (dtype_in(dtype, UNSIGNED)) return (Scalar){.u = bits << spare >> spare};
  return (Scalar){.i = (int64_t)(bits << spare) >> spare};
}

static Scalar round_double(DType dtype, double value) {
  if (dtype == DT_F64) return (Scalar){.f = value};
  return (Scalar){.f = dtype == DT_F32 ? (float)value : float_round(dtype, value)};
}

Scalar scalar_round(DType dtype, long double value) {
  return (Scalar){.f = float_round(dtype, value)};
}

Scalar scalar_from_bits(DType dtype, uint64_t bits) {
  if (dtype_in(dtype, FLOATS)) return (Scalar){.f = float_decode(dtype, bits)};
  return dtype == DT_BOOL ? (Scalar){.u = bits != 0} : scalar_wrap(dtype, bits);
}

uint64_t scalar_to_bits(DType dtype, Scalar x) {
  if (dtype_in(dtype, FLOATS)) return float_encode(dtype, x.f);
  return x.u & UINT64_MAX >> (64 - dtype_bits(dtype));
}

Scalar scalar_load(DType dtype, const void *data, int64_t index) {
  return scalar_from_bits(
      dtype, tensor_bits(&(Tensor){.type = {.dtype = dtype}, .data = (void *)data}, index));
}

void scalar_store(DType dtype, void *data, int64_t index, Scalar x) {
  tensor_set_bits(&(Tensor){.type = {.dtype = dtype}, .data = data}, index,
                  scalar_to_bits(dtype, x));
}

Scalar scalar_identity(Op op, DType dtype) {
  bool is_float = dtype_in(dtype, FLOATS);
  if (op == OP_ADD) return (Scalar){0};
  if (op == OP_MUL) return is_float ? (Scalar){.f = 1} : (Scalar){.u = 1};
  if (is_float) return (Scalar){.f = op == OP_MAX ? -INFINITY : INFINITY};
  uint64_t least = dtype_in(dtype, UNSIGNED) ? 0 : UINT64_C(1) << (dtype_bits(dtype) - 1);
  return scalar_wrap(dtype, op == OP_MAX ? least : least - 1);
}

static Scalar cast(DType from, DType to, Scalar x) {
  bool from_float = dtype_in(from, FLOATS);
  if (to == DT_BOOL) return (Scalar){.u = from_float ? x.f != 0 : x.u != 0};
  if (dtype_in(to, FLOATS)) {
    if (from_float) return round_double(to, x.f);
    return scalar_round(to, from == DT_U64 ? (long double)x.u : (long double)x.i);
  }
  if (!from_float) return scalar_wrap(to, x.u);
  bool is_unsigned = dtype_in(to, UNSIGNED);
  double whole = trunc(x.f), end = ldexp(1, dtype_bits(to) - !is_unsigned);
  if (!(whole >= (is_unsigned ? 0 : -end) && whole < end)) return (Scalar){0};
  return is_unsigned ? (Scalar){.u = (uint64_t)whole} : (Scalar){.i = (int64_t)whole};
}

// For dtypes narrower than f64, a double has bits enough that rounding the result again is exact.
static double apply_float(Op op, DType dtype, const Scalar *x) {
  double a = x[0].f, b = op_info[op].least_sources > 1 ? x[1].f : 0;
  if (op_info[op].function) return op_info[op].function(a);
  switch (op) {
  case OP_NEG: return -a;
  case OP_ABS: return fabs(a);
  case OP_SQRT: return sqrt(a);
  case OP_TRUNC: return trunc(a);
  case OP_FLOOR: return floor(a);
  case OP_CEIL: return ceil(a);
  case OP_ROUND: return rint(a);
  case OP_ADD: return a + b;
  case OP_SUB: return a - b;
  case OP_MUL:
  case OP_PRODUCT: return a * b;
  case OP_DIV: return a / b;
  case OP_MAX: return a > b || isnan(a) ? a : b;
  case OP_MIN: return a < b || isnan(a) ? a : b;
  case OP_POW: return pow(a, b);
  case OP_ATAN2: return atan2(a, b);
  case OP_FMOD: return fmod(a, b);
  case OP_MULACC:
    return dtype == DT_F32 ? fmaf((float)a, (float)b, (float)x[2].f) : fma(a, b, x[2].f);
  default: UNREACHABLE("%s is not an op on floats", op_info[op].name);
  }
}

static uint64_t quotient(DType dtype, Scalar a, Scalar b, bool round_down) {
  if (b.u == 0) return 0;
  if (dtype == DT_U64) return a.u / b.u;
  if (b.i == -1) return -a.u;
  return a.i / b.i - (round_down && a.i % b.i != 0 && (a.i < 0) != (b.i < 0));
}

static bool is_less(DType dtype, Scalar a, Scalar b) {
  return dtype_in(dtype, FLOATS) ? a.f < b.f : dtype == DT_U64 ? a.u < b.u : a.i < b.i;
}

static uint64_t apply_whole(Op op, DType dtype, const Scalar *x) {
  Scalar a = x[0], b = x[op_info[op].least_sources > 1];
  switch (op) {
  case OP_NEG: return -a.u;
  case OP_ABS: return is_less(dtype, a, (Scalar){0}) ? -a.u : a.u;
  case OP_NOT: return ~a.u;
  case OP_ADD: return a.u + b.u;
  case OP_SUB: return a.u - b.u;
  case OP_MUL: return a.u * b.u;
  case OP_DIV:
  case OP_CDIV: return quotient(dtype, a, b, op == OP_DIV);
  case OP_MOD:
  case OP_CMOD: return a.u - quotient(dtype, a, b, op == OP_MOD) * b.u;
  case OP_MAX: return is_less(dtype, a, b) ? b.u : a.u;
  case OP_MIN: return is_less(dtype, a, b) ? a.u : b.u;
  case OP_SHL: return a.u << (b.u & (dtype_bits(dtype) - 1));
  case OP_SHR: {
    int count = b.u & (dtype_bits(dtype) - 1);
    return dtype == DT_U64 ? a.u >> count : (uint64_t)(a.i >> count);
  }
  case OP_AND: return a.u & b.u;
  case OP_OR: return a.u | b.u;
  case OP_XOR: return a.u ^ b.u;
  case OP_MULACC: return a.u * b.u + x[2].u;
  default: UNREACHABLE("%s is not an op on whole numbers", op_info[op].name);
  }
}

static bool compare(Op op, DType dtype, Scalar a, Scalar b) {
  bool equal = dtype_in(dtype, FLOATS) ? a.f == b.f : a.u == b.u;
  if (op == OP_EQ || op == OP_NE) return equal == (op == OP_EQ);
  return is_less(dtype, a, b) || (op == OP_LE && equal);
}

Scalar scalar_apply(Op op, DType from, DType to, const Scalar *operands) {
  if (op == OP_WHERE) return operands[operands[0].u ? 1 : 2];
  if (op == OP_CAST) return cast(from, to, operands[0]);
  if (op == OP_BITCAST) return scalar_from_bits(to, scalar_to_bits(from, operands[0]));
  if (op_is(op, COMPARES)) return (Scalar){.u = compare(op, from, operands[0], operands[1])};
  if (dtype_in(to, FLOATS)) return round_double(to, apply_float(op, to, operands));
  return scalar_wrap(to, apply_whole(op, to, operands));
}
