// The engine's table of float formats. The reference has one of its own.
#pragma once

#include "engine/graph/tensor.h"

// What a format does with the patterns at the top of its range.
typedef enum {
  TOP_IEEE,   // the greatest exponent marks the infinities and NaNs
  TOP_NAN,    // only the pattern of all ones is no number
  TOP_FINITE, // every pattern is a number
} TopPatterns;

// A sign, an exponent and a fraction. A format with no fraction is a power of two, which has no
// sign, no zero and no subnormals.
typedef struct {
  int fraction_bits, exponent_bits;
  TopPatterns top;
} FloatLayout;

extern const FloatLayout float_layouts[]; // by dtype

static inline int float_bias(DType dtype) {
  return (1 << (float_layouts[dtype].exponent_bits - 1)) - 1;
}

double float_largest(DType dtype);
double float_decode(DType dtype, uint64_t bits);
uint64_t float_encode(DType dtype, double value); // of a value that the dtype holds exactly
double float_round(DType dtype,
                   long double value); // to nearest even; NaN where the dtype has no such value
