// Measures a math function against long double, whose own error is a thousandth of an f64's ULP.
#include <math.h>

#include "engine/graph/build.h"
#include "fuzz/validate/suite.h"
#include "oracle/reference/numbers/encoding.h"
#include "oracle/reference/numbers/functions.h"

enum { SAMPLES = 2048, MOST_OCTAVES = 20 };

// For a function that is defined from `least` up, or up to 1 too: as near to each end as the dtype
// can get, where it has a pole or a steep slope, and over the octaves between.
static double sample_within(Span domain, const FloatFormat *format, double unit, int index) {
  double octaves = -format->min_exponent, nearness = exp2(-fabs(unit) * format->precision);
  bool has_top = isfinite(domain.most);
  if (index % 2) return has_top ? unit : domain.least + 4 * fabs(unit);
  if (index % 4) return has_top && unit > 0 ? domain.most - nearness : domain.least + nearness;
  if (has_top) return copysign(exp2(-fabs(unit) * fmin(octaves, MOST_OCTAVES)), unit);
  double magnitude = exp2(unit * octaves);
  return domain.least > 0 ? domain.least + magnitude
                          : copysign(magnitude, index % 8 && magnitude < 1 ? -1 : 1);
}

// From -1 to 1 for `unit`, this covers the operands whose results differ and do not overflow.
static double sample_evenly(GraphOp op, double octaves, double unit) {
  if (op == GRAPH_EXP2) return unit * octaves;
  if (op == GRAPH_EXP || op == GRAPH_EXPM1 || op == GRAPH_SINH || op == GRAPH_COSH)
    return unit * octaves * M_LN2;
  return op == GRAPH_ERFC && unit > 0 ? unit * sqrt(octaves * M_LN2) : 8 * unit;
}

// Half are spread evenly over where the function is interesting, and half over many octaves.
static double sample(GraphOp op, DType dtype, int operand, int index) {
  double unit = (double)(plan_seed(operand, index) >> 11) * 0x1p-52 - 1;
  double octaves = -encoding_formats[dtype].min_exponent;
  if (op == GRAPH_POW) return operand ? 3 * unit : exp2(unit * fmin(octaves / 4, MOST_OCTAVES));
  if (op == GRAPH_ATAN2 || op == GRAPH_DIV || op == GRAPH_RECIP || op == GRAPH_ASINH) {
    double magnitude = exp2(unit * octaves / graph_op_info[op].operands);
    return index % 2 ? 8 * unit : index >> (1 + operand) & 1 ? -magnitude : magnitude;
  }
  MathFunction function = math_function(op == GRAPH_SQRT ? GRAPH_RSQRT : op);
  if (function.shape == SHAPE_LOGARITHM) return index % 2 ? 1 + unit / 2 : exp2(unit * octaves);
  if (isfinite(function.domain.least))
    return sample_within(function.domain, &encoding_formats[dtype], unit, index);
  if (index % 2) return sample_evenly(op, octaves, unit);
  bool is_periodic = function.shape == SHAPE_WAVE || function.shape == SHAPE_TANGENT;
  double top = is_periodic ? fmin(octaves, MOST_OCTAVES) : 3;
  return copysign(exp2(top - fabs(unit) * (top + fmin(octaves, MOST_OCTAVES))), index % 4 - 1);
}

const char *accuracy_graph(GraphOp op, DType dtype, Arena *arena) {
  Text text = {.arena = arena};
  int operands = graph_op_info[op].operands;
  for (int i = 0; i < operands; i++) {
    text_printf(&text, "%c = input(%s, [%d], values=[", 'a' + i, dtype_info[dtype].name, SAMPLES);
    for (int at = 0; at < SAMPLES; at++)
      text_printf(&text, "%s%a", at ? ", " : "", encoding_nearest(dtype, sample(op, dtype, i, at)));
    text_puts(&text, "])\n");
  }
  text_printf(&text, "y = %s(%s)\n", graph_op_info[op].name, operands == 2 ? "a, b" : "a");
  return text.chars;
}

double accuracy_worst_error(const Graph *graph, Reference *reference, const Tensor *got,
                            double *at) {
  ValueId result = graph->main.outputs.items[0];
  const GraphNode *node = graph_producer(&graph->main, result);
  const Enclosed *want = reference_enclose(reference, result, &(Error){0});
  const LiteralList *first = &graph->main.nodes.items[0].values,
                    *last = &graph->main.nodes.items[node->operands.count - 1].values;
  const FloatFormat *format = &encoding_formats[got->type.dtype];
  double worst = 0;
  for (int i = 0; want && i < SAMPLES; i++) {
    long double exact = math_in_long_double(node->op, first->items[i].value, last->items[i].value);
    if (enclosed_class(want, i) == ELEMENT_UNSPECIFIED || !(fabsl(exact) <= format->largest))
      continue;
    long double ulp = ldexpl(2 * format->unit, ilogbl(fmaxl(fabsl(exact), format->least_normal)));
    double error =
        (double)(fabsl(element_to_double(got->type.dtype, tensor_bits(got, i)) - exact) / ulp);
    if (error <= worst) continue;
    worst = isnan(error) ? INFINITY : error;
    *at = (double)first->items[i].value;
    if (isinf(worst)) break;
  }
  return worst;
}
