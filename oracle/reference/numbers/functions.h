// The math functions of one operand, as the reference computes them.
#pragma once

#include <math.h>
#include <mpfr.h>

#include "engine/graph/ops.h"
#include "oracle/reference/numbers/encoding.h"

// What the enclosures may assume of a function over an interval of one sign.
typedef enum {
  SHAPE_MONOTONIC,
  SHAPE_LOGARITHM, // monotonic above zero, where it has a pole
  SHAPE_WAVE,      // the sine or the cosine
  SHAPE_TANGENT,   // increasing between its poles
} FunctionShape;

typedef struct {
  double least, most;
} Span;

typedef struct {
  double (*in_double)(double);
  long double (*in_long_double)(long double);
  int (*in_mpfr)(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding);
  FunctionShape shape;
  Span domain, range; // it is NaN outside its domain
} MathFunction;

MathFunction math_function(GraphOp op);

// These two take every op that has a budget, and a function of one operand ignores `y`.
long double math_in_long_double(GraphOp op, long double x, long double y);
// What no result may leave, whatever its budget in ULP.
Span math_range(GraphOp op, const FloatFormat *format, double absolute_budget);

// Whether a function's result at a zero, an infinity or a NaN has to be exact. It does unless it is
// a fraction, such as sigmoid(0), which is computed like any other.
static inline bool math_is_exact_there(long double result) {
  return isnan(result) || result == truncl(result);
}
