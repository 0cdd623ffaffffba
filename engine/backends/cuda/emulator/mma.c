// Doubles hold every step exactly: a product has at most 22 significant bits and a sum 33.
#include "engine/backends/cuda/emulator/mma.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "engine/base/error.h"

const MmaFormatInfo mma_formats[MMA_FORMAT_COUNT] = {MMA_FORMATS(WHOLE_ROW)};

enum {
  F32_LEAST_EXPONENT = FLT_MIN_EXP - 1,
  // The chip aligns to no less than this, however small the products of bf16 or tf32 are.
  LEAST_BLOCK_EXPONENT = -133,
  // A zero takes no part in alignment, so no other factor may lift this above the limit.
  EXPONENT_OF_ZERO = LEAST_BLOCK_EXPONENT - FLT_MAX_EXP,
};

MmaFormat mma_format_named(const char *name) {
  MmaFormat format = 0;
  while (format < MMA_FORMAT_COUNT && strcmp(mma_formats[format].name, name) != 0) format++;
  return format;
}

bool mma_formats_mix(MmaFormat a, MmaFormat b) {
  if (a == MMA_FORMAT_COUNT || b == MMA_FORMAT_COUNT) return false;
  return a == b || (mma_formats[a].bits == 8 && mma_formats[b].bits == 8);
}

static int larger(int a, int b) { return a > b ? a : b; }

static int least_exponent(const MmaFormatInfo *info) {
  return 2 - (1 << (info->exponent_bits - 1));
}

static int ignored_bits(const MmaFormatInfo *info) {
  return info->bits - 1 - info->exponent_bits - info->fraction_bits;
}

// A code is the exponent and the fraction together. Codes count the magnitudes upward from zero.
static int nan_code(const MmaFormatInfo *info) {
  return (1 << (info->exponent_bits + info->fraction_bits)) - 1;
}

static int largest_finite_code(const MmaFormatInfo *info) {
  return nan_code(info) - (info->has_infinity ? 1 << info->fraction_bits : 1);
}

MmaOperand mma_decode(MmaFormat format, uint32_t bits) {
  const MmaFormatInfo *info = &mma_formats[format];
  int code = (int)(bits >> ignored_bits(info) & nan_code(info));
  double sign = bits >> (info->bits - 1) & 1 ? -1 : 1;
  if (code == 0) return (MmaOperand){sign * 0, EXPONENT_OF_ZERO};
  if (code > largest_finite_code(info)) {
    bool is_infinite = info->has_infinity && code == largest_finite_code(info) + 1;
    return (MmaOperand){is_infinite ? sign * INFINITY : NAN, 0};
  }
  // Taking away all but 1 of a normal number's exponent field leaves that 1 as its leading bit.
  int binades = larger((code >> info->fraction_bits) - 1, 0);
  int significand = code - (binades << info->fraction_bits);
  int exponent = least_exponent(info) + binades;
  return (MmaOperand){sign * ldexp(significand, exponent - info->fraction_bits), exponent};
}

uint32_t mma_encode_saturating(MmaFormat format, double value) {
  const MmaFormatInfo *info = &mma_formats[format];
  if (isnan(value)) return (uint32_t)nan_code(info) << ignored_bits(info);
  uint32_t largest = (uint32_t)largest_finite_code(info) << ignored_bits(info);
  double magnitude = fmin(fabs(value), mma_decode(format, largest).value);
  int exponent = larger(ilogb(magnitude), least_exponent(info));
  // A significand that rounds up to 2 carries into the exponent field, as it should.
  uint32_t code = ((uint32_t)(exponent - least_exponent(info)) << info->fraction_bits) +
                  (uint32_t)rint(ldexp(magnitude, info->fraction_bits - exponent));
  return (signbit(value) ? UINT32_C(1) << (info->bits - 1) : 0) | code << ignored_bits(info);
}

static int f32_exponent(double x) {
  return x == 0 ? EXPONENT_OF_ZERO : larger(ilogb(x), F32_LEAST_EXPONENT);
}

// Unlike IEEE 754's rounding toward zero, this overflows to an infinity.
static float truncated(double sum, int fraction_bits) {
  if (fabs(sum) >= 0x1p128) return sum < 0 ? -INFINITY : INFINITY;
  double quantum = ldexp(1, f32_exponent(sum) - fraction_bits);
  return (float)(trunc(sum / quantum) * quantum);
}

static float canonical_nan(void) {
  float result;
  memcpy(&result, &(uint32_t){0x7fffffff}, sizeof result);
  return result;
}

float mma_dot(MmaFormat format, const MmaOperand *row, const MmaOperand *column,
              float accumulator) {
  const MmaFormatInfo *info = &mma_formats[format];
  // Products are not normalised: 1.5 * 1.5 has the exponent 0, and a subnormal factor's leading
  // zeros use up bits that the other terms would have kept.
  int exponent = larger(f32_exponent(accumulator), LEAST_BLOCK_EXPONENT);
  double plain_sum = accumulator;
  for (int k = 0; k < info->products; k++) {
    exponent = larger(exponent, row[k].exponent + column[k].exponent);
    plain_sum += row[k].value * column[k].value;
  }
  // Finite terms cannot overflow a double, so only a NaN or an infinity among them leads here.
  if (!isfinite(plain_sum)) return isnan(plain_sum) ? canonical_nan() : (float)plain_sum;

  // Each conversion to an integer cuts one term toward zero.
  double scale = ldexp(1, info->term_bits - exponent);
  int64_t quanta = (int64_t)(accumulator * scale);
  for (int k = 0; k < info->products; k++)
    quanta += (int64_t)(row[k].value * column[k].value * scale);
  return truncated((double)quanta / scale, info->result_bits);
}
