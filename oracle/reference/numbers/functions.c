#include "oracle/reference/numbers/functions.h"

#include <math.h>

static double sigmoid(double x) { return 1 / (1 + exp(-x)); }

// Below zero, exp(-x) could overflow long before the result underflows.
static long double sigmoidl(long double x) {
  return x < 0 ? expl(x) / (1 + expl(x)) : 1 / (1 + expl(-x));
}

static int sigmoid_in_mpfr(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
  mpfr_neg(result, x, rounding);
  mpfr_exp(result, result, rounding);
  mpfr_add_ui(result, result, 1, rounding);
  return mpfr_ui_div(result, 1, result, rounding);
}

static double inverse_root(double x) { return 1 / sqrt(x); }
static long double inverse_rootl(long double x) { return 1 / sqrtl(x); }

#define SPAN(least, most) ((Span){least, most})
#define ALL SPAN(-INFINITY, INFINITY)
#define POSITIVE SPAN(0, INFINITY)
#define UNIT SPAN(-1, 1)
#define OF_LIBM(name, shape, domain, range) \
  (MathFunction) { name, name##l, mpfr_##name, SHAPE_##shape, domain, range }

MathFunction math_function(GraphOp op) {
  switch (op) {
  case GRAPH_EXP2: return OF_LIBM(exp2, MONOTONIC, ALL, POSITIVE);
  case GRAPH_EXP: return OF_LIBM(exp, MONOTONIC, ALL, POSITIVE);
  case GRAPH_EXPM1: return OF_LIBM(expm1, MONOTONIC, ALL, SPAN(-1, INFINITY));
  case GRAPH_LOG2: return OF_LIBM(log2, LOGARITHM, POSITIVE, ALL);
  case GRAPH_LOG: return OF_LIBM(log, LOGARITHM, POSITIVE, ALL);
  case GRAPH_LOG1P: return OF_LIBM(log1p, MONOTONIC, SPAN(-1, INFINITY), ALL);
  case GRAPH_SIN: return OF_LIBM(sin, WAVE, ALL, UNIT);
  case GRAPH_COS: return OF_LIBM(cos, WAVE, ALL, UNIT);
  case GRAPH_TAN: return OF_LIBM(tan, TANGENT, ALL, ALL);
  case GRAPH_ASIN: return OF_LIBM(asin, MONOTONIC, UNIT, SPAN(-M_PI_2, M_PI_2));
  case GRAPH_ACOS: return OF_LIBM(acos, MONOTONIC, UNIT, SPAN(0, M_PI));
  case GRAPH_ATAN: return OF_LIBM(atan, MONOTONIC, ALL, SPAN(-M_PI_2, M_PI_2));
  case GRAPH_SINH: return OF_LIBM(sinh, MONOTONIC, ALL, ALL);
  case GRAPH_COSH: return OF_LIBM(cosh, MONOTONIC, ALL, SPAN(1, INFINITY));
  case GRAPH_TANH: return OF_LIBM(tanh, MONOTONIC, ALL, UNIT);
  case GRAPH_ASINH: return OF_LIBM(asinh, MONOTONIC, ALL, ALL);
  case GRAPH_ACOSH: return OF_LIBM(acosh, MONOTONIC, SPAN(1, INFINITY), POSITIVE);
  case GRAPH_ATANH: return OF_LIBM(atanh, MONOTONIC, UNIT, ALL);
  case GRAPH_ERF: return OF_LIBM(erf, MONOTONIC, ALL, UNIT);
  case GRAPH_ERFC: return OF_LIBM(erfc, MONOTONIC, ALL, SPAN(0, 2));
  case GRAPH_SIGMOID:
    return (MathFunction){sigmoid, sigmoidl, sigmoid_in_mpfr, SHAPE_MONOTONIC, ALL, SPAN(0, 1)};
  case GRAPH_RSQRT:
    return (MathFunction){inverse_root,    inverse_rootl, mpfr_rec_sqrt,
                          SHAPE_LOGARITHM, POSITIVE,      POSITIVE};
  case GRAPH_ATAN2:
  case GRAPH_COPYSIGN:
  case GRAPH_FMOD:
  case GRAPH_POW:
  case GRAPH_RECIP:
  case GRAPH_SQRT:
  case GRAPH_DIV:
  case ANY_OF(ROUNDING_OPS):
  case ANY_OF(NUMBER_OPS):
  case ANY_OF(SOURCE_OPS):
  case ANY_OF(NOT_FLOAT_ARITHMETIC_OPS): break;
  }
  UNREACHABLE("%s is not a math function of one operand", graph_op_info[op].name);
}

long double math_in_long_double(GraphOp op, long double x, long double y) {
  // glibc's powl(-inf, -2^63) is inf. The powers of zero, which mirror those of inf, are right.
  if (op == GRAPH_POW) return isinf(x) ? powl(1 / x, -y) : powl(x, y);
  if (op == GRAPH_ATAN2) return atan2l(x, y);
  if (op == GRAPH_DIV) return x / y;
  if (op == GRAPH_RECIP) return 1 / x;
  return op == GRAPH_SQRT ? sqrtl(x) : math_function(op).in_long_double(x);
}

// A last step in f32 or wider may pass an end by two ULP, and an end such as pi is itself rounded.
static double past_end(double end, int side, const FloatFormat *format) {
  if (isinf(end) || end == 0) return end;
  bool is_rounded = end != rint(end);
  double unit = is_rounded ? format->unit : fmin(format->unit, encoding_formats[DT_F32].unit);
  return end + side * fabs(end) * 4 * unit;
}

Span math_range(GraphOp op, const FloatFormat *format, double absolute_budget) {
  Span range = op == GRAPH_ATAN2 ? SPAN(-M_PI, M_PI) : ALL;
  if (graph_op_is(op, IS_MATH_FUNCTION) && graph_op_info[op].operands == 1)
    range = math_function(op).range;
  return SPAN(past_end(range.least, -1, format) - absolute_budget,
              past_end(range.most, 1, format) + absolute_budget);
}
