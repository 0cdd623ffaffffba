#include "engine/graph/float_format.h"

#include <math.h>

const FloatLayout float_layouts[] = {
    [DT_F16] = {10, 5, TOP_IEEE},  [DT_BF16] = {7, 8, TOP_IEEE},     [DT_F32] = {23, 8, TOP_IEEE},
    [DT_F64] = {52, 11, TOP_IEEE}, [DT_F8E4M3] = {3, 4, TOP_NAN},    [DT_F8E5M2] = {2, 5, TOP_IEEE},
    [DT_F8E8M0] = {0, 8, TOP_NAN}, [DT_F4E2M1] = {1, 2, TOP_FINITE}, [DT_U4] = {0},
};
HAS_EVERY_DTYPE(float_layouts);

typedef union {
  float f32;
  uint32_t u32;
  double f64;
  uint64_t u64;
} Pun;

double float_largest(DType dtype) {
  const FloatLayout *layout = &float_layouts[dtype];
  uint64_t ones = (UINT64_C(1) << (layout->exponent_bits + layout->fraction_bits)) - 1;
  if (layout->top == TOP_IEEE)
    return float_decode(dtype, ones - (UINT64_C(1) << layout->fraction_bits));
  return float_decode(dtype, ones - (layout->top == TOP_NAN));
}

double float_decode(DType dtype, uint64_t bits) {
  if (dtype == DT_F64) return (Pun){.u64 = bits}.f64;
  if (dtype == DT_F32) return (Pun){.u32 = (uint32_t)bits}.f32;
  const FloatLayout *layout = &float_layouts[dtype];
  int places = layout->fraction_bits, top = 2 * float_bias(dtype) + 1;
  int exponent = (int)(bits >> places) & top, fraction = (int)bits & ((1 << places) - 1);
  double magnitude = exponent == 0 && places
                         ? ldexp(fraction, 1 - float_bias(dtype) - places)
                         : ldexp((1 << places) + fraction, exponent - float_bias(dtype) - places);
  if (exponent == top && layout->top == TOP_IEEE) magnitude = fraction ? NAN : INFINITY;
  if (exponent == top && layout->top == TOP_NAN && fraction == (1 << places) - 1) magnitude = NAN;
  return bits >> places & (top + 1) ? -magnitude : magnitude;
}

uint64_t float_encode(DType dtype, double value) {
  if (dtype == DT_F64) return (Pun){.f64 = value}.u64;
  if (dtype == DT_F32) return (Pun){.f32 = (float)value}.u32;
  int places = float_layouts[dtype].fraction_bits, bias = float_bias(dtype);
  uint64_t top = 2 * bias + 1, sign = signbit(value) ? (top + 1) << places : 0;
  if (!isfinite(value) && float_layouts[dtype].top != TOP_IEEE) return ((top + 1) << places) - 1;
  if (!places) return ilogb(value) + bias;
  if (!isfinite(value)) return sign | top << places | (isnan(value) ? 1 << (places - 1) : 0);
  int exponent = value != 0 && ilogb(value) > 1 - bias ? ilogb(value) : 1 - bias;
  // The leading bit of a normal number adds the last 1 to the exponent's field.
  return sign | (((uint64_t)(exponent + bias - 1) << places) +
                 (uint64_t)ldexp(fabs(value), places - exponent));
}

static double overflowed(DType dtype, long double value) {
  TopPatterns top = float_layouts[dtype].top;
  return top == TOP_NAN
             ? NAN
             : copysign(top == TOP_IEEE ? INFINITY : float_largest(dtype), (double)value);
}

double float_round(DType dtype, long double value) {
  if (dtype == DT_F64 || isnan(value)) return (double)value;
  if (dtype == DT_F32) return (float)value;
  int places = float_layouts[dtype].fraction_bits, bias = float_bias(dtype);
  if (!places && value <= 0) return NAN;
  if (value == 0) return (double)value;
  int least_exponent = places ? 1 - bias : -bias, exponent = ilogbl(value);
  if (exponent < least_exponent) exponent = least_exponent;
  if (exponent > bias + 1) return overflowed(dtype, value);
  double ulp = ldexp(1, exponent - places), rounded = (double)rintl(value / ulp) * ulp;
  if (!places && rounded == 0) return ulp;
  return exponent < bias || fabs(rounded) <= float_largest(dtype) ? rounded
                                                                  : overflowed(dtype, value);
}
