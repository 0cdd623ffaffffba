// Measures a math function against long double, whose own error is a thousandth of an f64's ULP.
#include <math.h>

#include "engine/graph/build.h"
#include "fuzz/validate/suite.h"
#include "oracle/reference/numbers/encoding.h"
#include "oracle/reference/numbers/functions.h"

enum { SAMPLES = 2048, MOST_OCTAVES = 20 };

// Half are spread evenly over where the function is interesting, and half over many octaves.
static double sample(GraphOp op, DType dtype, int operand, int index) {
  double unit = (double)(plan_seed(operand, index) >> 11) * 0x1p-52 - 1;
  double octaves = -encoding_formats[dtype].min_exponent;
  if (op == GRAPH_POW) return operand ? 3 * unit : exp2(unit * fmin(octaves / 4, MOST_OCTAVES));
  if (op == GRAPH_ATAN2) return 8 * unit;
  FunctionShape shape = math_function(op).shape;
  if (shape == SHAPE_LOGARITHM) return index % 2 ? 1 + unit / 2 : exp2(unit * octaves);
  if (index % 2) return unit * (op == GRAPH_EXP2 ? octaves : op == GRAPH_EXP ? octaves * M_LN2 : 8);
  bool is_periodic = shape == SHAPE_WAVE;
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
