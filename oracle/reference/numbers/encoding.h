// How numbers are laid out in each dtype, and how written numbers convert to it.
#pragma once

#include <string.h>

#include "engine/graph/graph.h"

typedef __int128 Integer; // holds a value of any integer dtype

typedef struct {
  int precision;    // significand bits, the hidden one included
  int min_exponent; // of a normal number
  double least, least_normal, largest;
  double unit; // 2^-precision, the relative error of rounding to nearest
  // What stands for a result past `largest`: an infinity, a NaN, or `largest` itself.
  double overflow;
} FloatFormat;

extern const FloatFormat encoding_formats[]; // by dtype
extern const FloatFormat encoding_tf32;

// Its values are the powers of two: it has no sign and no zero, and a tie rounds up.
static inline bool is_scale_format(const FloatFormat *format) { return format->precision == 1; }

static inline bool is_float(DType dtype) { return dtype_info[dtype].kind == KIND_FLOAT; }
static inline bool is_narrow_float(DType dtype) {
  return is_float(dtype) && dtype_info[dtype].bytes < 4;
}
static inline bool is_half(DType dtype) { return dtype == DT_F16 || dtype == DT_BF16; }
// The narrowest dtype that a sum or a fused op may compute in.
static inline DType inner_dtype(DType dtype) { return is_narrow_float(dtype) ? DT_F32 : dtype; }
static inline bool is_signed(DType dtype) { return dtype_info[dtype].kind == KIND_SIGNED; }
static inline int width_of(DType dtype) {
  if (dtype_is_storage(dtype)) return dtype_info[dtype].storage_bits;
  return dtype == DT_BOOL ? 1 : 8 * dtype_info[dtype].bytes;
}
static inline uint64_t mask_of(DType dtype) { return UINT64_MAX >> (64 - width_of(dtype)); }

static inline Integer least_of(DType dtype) {
  return is_signed(dtype) ? -(Integer)(mask_of(dtype) >> 1) - 1 : 0;
}
static inline Integer largest_of(DType dtype) { return mask_of(dtype) >> is_signed(dtype); }

// The integer that has the same low bits as `bits`.
static inline Integer integer_of(DType dtype, uint64_t bits) {
  int spare = 64 - width_of(dtype);
  if (is_signed(dtype)) return (int64_t)(bits << spare) >> spare;
  return bits << spare >> spare;
}

static inline uint64_t bits_of_double(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline double double_of_bits(uint64_t bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

double encoding_decode(DType dtype, uint64_t bits);
uint64_t encoding_encode(DType dtype, double value); // which the dtype must hold exactly
double encoding_nearest(DType dtype, long double value);
double encoding_below(DType dtype, double value); // the next float down from a finite one

// False when the dtype cannot take the literal.
bool encoding_of_literal(DType dtype, Literal literal, uint64_t *bits);

typedef struct {
  char text[160];
} ElementText;

// The shortest text that reads back as this element: "0.1", "-0.0", "nan", "true", "255".
ElementText element_text(DType dtype, uint64_t bits);
double element_to_double(DType dtype, uint64_t bits);
