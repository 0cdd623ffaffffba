#include "oracle/reference/numbers/encoding.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

const FloatFormat encoding_formats[] = {
    [DT_F16] = {11, -14, 0x1p-24, 0x1p-14, 0x1.ffcp15, 0x1p-11, INFINITY},
    [DT_BF16] = {8, -126, 0x1p-133, 0x1p-126, 0x1.fep127, 0x1p-8, INFINITY},
    [DT_F32] = {24, -126, 0x1p-149, 0x1p-126, FLT_MAX, 0x1p-24, INFINITY},
    [DT_F64] = {53, -1022, 0x1p-1074, 0x1p-1022, DBL_MAX, 0x1p-53, INFINITY},
    [DT_F8E4M3] = {4, -6, 0x1p-9, 0x1p-6, 448, 0x1p-4, NAN},
    [DT_F8E5M2] = {3, -14, 0x1p-16, 0x1p-14, 57344, 0x1p-3, INFINITY},
    [DT_F8E8M0] = {1, -127, 0x1p-127, 0x1p-127, 0x1p127, 0x1p-1, NAN},
    [DT_F4E2M1] = {2, 0, 0.5, 1, 6, 0x1p-2, 6},
    [DT_U4] = {0},
};
HAS_EVERY_DTYPE(encoding_formats);

const FloatFormat encoding_tf32 = {11, -126, 0x1p-136, 0x1p-126, 0x1.ffcp127, 0x1p-11, INFINITY};

enum { DOUBLE_PRECISION = 53, DOUBLE_MIN_EXPONENT = -1022 };

// Added to a narrow format's exponent and fraction, once they are shifted to where a double has
// them.
static uint64_t rebias(const FloatFormat *format) {
  return (uint64_t)(format->min_exponent - DOUBLE_MIN_EXPONENT) << (DOUBLE_PRECISION - 1);
}

static uint64_t infinity_bits(DType dtype) {
  int places = encoding_formats[dtype].precision - 1;
  return mask_of(dtype) >> 1 >> places << places;
}

double encoding_decode(DType dtype, uint64_t bits) {
  if (dtype == DT_F64) return double_of_bits(bits);
  // A bf16 is the upper half of an f32.
  if (dtype == DT_F32 || dtype == DT_BF16) {
    float value;
    memcpy(&value, &(uint32_t){(uint32_t)bits << (dtype == DT_BF16 ? 16 : 0)}, sizeof value);
    return value;
  }
  const FloatFormat *format = &encoding_formats[dtype];
  if (is_scale_format(format))
    return bits == mask_of(dtype) ? NAN : ldexp(format->least, (int)bits);
  uint64_t rest = bits & mask_of(dtype) >> 1;
  double magnitude =
      double_of_bits((rest << (DOUBLE_PRECISION - format->precision)) + rebias(format));
  if (!(rest >> (format->precision - 1))) magnitude = (double)rest * format->least;
  if (magnitude > format->largest) magnitude = rest == infinity_bits(dtype) ? INFINITY : NAN;
  return bits >> (width_of(dtype) - 1) & 1 ? -magnitude : magnitude;
}

uint64_t encoding_encode(DType dtype, double value) {
  if (isnan(value)) value = NAN;
  if (dtype == DT_F64) return bits_of_double(value);
  if (dtype == DT_F32 || dtype == DT_BF16) {
    uint32_t word;
    memcpy(&word, &(float){(float)value}, sizeof word);
    return word >> (dtype == DT_BF16 ? 16 : 0);
  }
  const FloatFormat *format = &encoding_formats[dtype];
  uint64_t sign = signbit(value) ? UINT64_C(1) << (width_of(dtype) - 1) : 0;
  double magnitude = fabs(value);
  if (isnan(value) && !isinf(format->overflow)) return mask_of(dtype) >> !is_scale_format(format);
  if (is_scale_format(format)) return ilogb(value) - format->min_exponent;
  if (isnan(value)) return infinity_bits(dtype) | UINT64_C(1) << (format->precision - 2);
  if (isinf(value)) return sign | infinity_bits(dtype);
  if (magnitude < format->least_normal) return sign | (uint64_t)(magnitude / format->least);
  return sign |
         (bits_of_double(magnitude) - rebias(format)) >> (DOUBLE_PRECISION - format->precision);
}

double encoding_nearest(DType dtype, long double value) {
  if (dtype == DT_F64 || isnan(value)) return (double)value;
  if (dtype == DT_F32) return (float)value;
  const FloatFormat *format = &encoding_formats[dtype];
  if (is_scale_format(format) && value < format->least) return value > 0 ? format->least : NAN;
  long double rounded = value;
  if (value != 0 && isfinite(value)) {
    int exponent = ilogbl(value);
    if (exponent < format->min_exponent) exponent = format->min_exponent;
    int last_place = exponent - format->precision + 1;
    rounded = ldexpl(rintl(ldexpl(value, -last_place)), last_place);
  }
  return fabsl(rounded) > format->largest ? copysign(format->overflow, (double)value)
                                          : (double)rounded;
}

double encoding_below(DType dtype, double value) {
  if (value == 0) return -encoding_formats[dtype].least;
  uint64_t bits = encoding_encode(dtype, value);
  return encoding_decode(dtype, value > 0 ? bits - 1 : bits + 1);
}

bool encoding_of_literal(DType dtype, Literal literal, uint64_t *bits) {
  long double value = literal.value;
  if (is_float(dtype)) {
    if (isnan(value) && isfinite(encoding_formats[dtype].overflow)) return false;
    *bits = encoding_encode(dtype, encoding_nearest(dtype, value));
    return true;
  }
  if (literal.inexact || !(value >= -0x1p63L && value < 0x1p64L)) return false;
  Integer whole = value < 0 ? (Integer)(int64_t)value : (Integer)(uint64_t)value;
  *bits = (uint64_t)whole & mask_of(dtype);
  return (long double)whole == value && whole >= least_of(dtype) && whole <= largest_of(dtype);
}

double element_to_double(DType dtype, uint64_t bits) {
  return is_float(dtype) ? encoding_decode(dtype, bits) : (double)integer_of(dtype, bits);
}

static bool reads_back(DType dtype, const char *text, double value) {
  if (dtype == DT_F64) return strtod(text, NULL) == value;
  // So few digits name a storage value that the shortest text would mislead: 400 for 416.
  if (dtype == DT_F32 || dtype_is_storage(dtype)) return strtof(text, NULL) == value;
  return encoding_nearest(dtype, strtold(text, NULL)) == value;
}

static ElementText finite_text(DType dtype, double value) {
  ElementText out;
  for (int digits = 1; digits <= DBL_DECIMAL_DIG; digits++) {
    snprintf(out.text, sizeof out.text, "%.*g", digits, value);
    if (reads_back(dtype, out.text, value)) break;
  }
  double shortest = strtod(out.text, NULL);
  if (shortest == trunc(shortest) && fabs(shortest) < 1e15)
    snprintf(out.text, sizeof out.text, "%.1f", shortest);
  return out;
}

ElementText element_text(DType dtype, uint64_t bits) {
  ElementText out;
  if (is_float(dtype)) {
    double value = encoding_decode(dtype, bits);
    if (isfinite(value)) return finite_text(dtype, value);
    snprintf(out.text, sizeof out.text, "%s", isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
  } else if (dtype == DT_BOOL && bits <= 1) {
    snprintf(out.text, sizeof out.text, "%s", bits ? "true" : "false");
  } else if (is_signed(dtype)) {
    snprintf(out.text, sizeof out.text, "%" PRId64, (int64_t)integer_of(dtype, bits));
  } else {
    snprintf(out.text, sizeof out.text, "%" PRIu64, dtype == DT_U4 ? bits & mask_of(dtype) : bits);
  }
  return out;
}
