// Reductions, scans, orders and the softmax family.
#include <math.h>

#include "oracle/onnx/import/core/importer.h"
#include "oracle/reference/numbers/encoding.h"

static unsigned reduced_axes(Importer *im) {
  int rank = rank_of(im, input(im, 0));
  IntList named = attribute_or_input(im, "axes", 1);
  unsigned axes =
      int_attribute(im, "noop_with_empty_axes", 0) || named.count ? 0 : axes_from(0, rank);
  LIST_EACH (const int64_t, axis, named) axes |= 1u << axis_in(im, *axis, rank);
  return axes;
}

static Val over_axes(Importer *im, GraphOp op, Val x) {
  return reduce(im, op, x, reduced_axes(im), int_attribute(im, "keepdims", 1));
}

static Val plain(Importer *im) { return over_axes(im, im->op, input(im, 0)); }

// Over no elements, ONNX gives the end of the dtype's range.
static Val extreme_of(Importer *im, GraphOp op, Val x, unsigned axes, bool keeps) {
  DType dtype = dtype_of(im, x);
  long double highest = is_float(dtype) ? INFINITY : (long double)largest_of(dtype);
  for (int axis = 0; axis < rank_of(im, x); axis++)
    if (axes >> axis & 1 && size_is(size_at(im, x, axis), 0))
      x = pad_axis(im, x, axis, 1, 0, op == GRAPH_MAX ? lowest_of(dtype) : highest);
  return cast(im, reduce(im, op, cast(im, x, dtype == DT_BOOL ? DT_U8 : dtype), axes, keeps),
              dtype);
}

static Val extreme(Importer *im) {
  return extreme_of(im, im->op, input(im, 0), reduced_axes(im), int_attribute(im, "keepdims", 1));
}

static Val as_floats(Importer *im) {
  return holds_floats(im, input(im, 0)) ? input(im, 0) : cast(im, input(im, 0), DT_F64);
}
static Val as_given(Importer *im, Val y) { return cast(im, y, dtype_of(im, input(im, 0))); }
static Val squares(Importer *im, Val x) { return over_axes(im, GRAPH_SUM, OP(MUL, x, x)); }

static Val mean(Importer *im) { return as_given(im, over_axes(im, GRAPH_MEAN, as_floats(im))); }
static Val l1(Importer *im) { return over_axes(im, GRAPH_SUM, OP(ABS, input(im, 0))); }
static Val l2(Importer *im) { return as_given(im, OP(SQRT, squares(im, as_floats(im)))); }
static Val sum_square(Importer *im) { return squares(im, input(im, 0)); }
static Val log_sum(Importer *im) {
  return as_given(im, OP(LOG, over_axes(im, GRAPH_SUM, as_floats(im))));
}

static Val log_sum_exp(Importer *im) {
  return as_given(im, over_axes(im, GRAPH_LOGSUMEXP, as_floats(im)));
}

static Val position(Importer *im) {
  Val x = input(im, 0);
  int axis = axis_in(im, int_attribute(im, "axis", 0), rank_of(im, x));
  bool takes_last = int_attribute(im, "select_last_index", 0);
  if (takes_last) x = flip(im, x, axis);
  Val y = along(im, im->op, axis, &x, 1);
  if (takes_last)
    y = OP(SUB, size_as_value(im, size_op(im, GRAPH_SUB, size_at(im, x, axis), fixed(1))), y);
  return unsqueeze(im, y, axis, int_attribute(im, "keepdims", 1) != 0);
}

static Val scan(Importer *im) {
  Val x = input(im, 0);
  int axis = axis_in(im, constant_integer(im, input(im, 1)), rank_of(im, x));
  bool reverses = int_attribute(im, "reverse", 0);
  x = along(im, im->op, axis, OPERANDS(reverses ? flip(im, x, axis) : x));
  if (int_attribute(im, "exclusive", 0)) x = pad_axis(im, x, axis, 1, -1, im->op == GRAPH_CUMPROD);
  return reverses ? flip(im, x, axis) : x;
}

static Val positions_of(Val top) { return (Val){.value = top.value + 1}; }

// The smallest are the largest of the negated. A NaN has to come last, so it is first taken for
// infinity, and a second search puts the true infinities before the NaNs.
static Val smallest_floats(Importer *im, GraphNode top, Val x) {
  int axis = axis_in(im, top.axis, rank_of(im, x));
  Val is_number = is_not_nan(im, x), is_below = OP(LT, x, number(INFINITY));
  Val least = emit(im, top, OPERANDS(OP(WHERE, is_number, OP(NEG, x), number(-INFINITY))));
  Val rest = emit(im, top, OPERANDS(OP(WHERE, is_below, number(-1), cast(im, is_number, DT_I32))));
  Val place = ramp(im, fixed(top.count), rank_of(im, x) - 1 - axis);
  Val below = reduce(im, GRAPH_SUM, cast(im, is_below, DT_I64), 1u << axis, true);
  Val numbers = reduce(im, GRAPH_SUM, cast(im, is_number, DT_I64), 1u << axis, true);
  Val late = gather_elements(im, positions_of(rest), OP(RELU, OP(SUB, place, below)), axis);
  output(im, 1, OP(WHERE, OP(LT, place, below), positions_of(least), late));
  return OP(WHERE, OP(LT, place, numbers), OP(NEG, least), number(NAN));
}

static Val top_k(Importer *im) {
  Val x = input(im, 0);
  GraphNode node = graph_node_defaults(GRAPH_TOPK);
  node.count = has_input(im, 1) ? constant_integer(im, input(im, 1)) : int_attribute(im, "k", -1);
  node.axis = int_attribute(im, "axis", -1);
  ATTRIBUTE("sorted", INT); // any order will do without it
  bool is_turned = !int_attribute(im, "largest", 1);
  if (is_turned && holds_floats(im, x)) return smallest_floats(im, node, x);
  Val values = emit(im, node, OPERANDS(is_turned ? OP(NOT, x) : x)); // `not` cannot overflow
  output(im, 1, positions_of(values));
  return is_turned ? OP(NOT, values) : values;
}

static Val softmax(Importer *im, Val x, int axis) { return along(im, im->op, axis, &x, 1); }

static Val hardmax(Importer *im, Val x, int axis) {
  Val first = unsqueeze(im, ALONG(ARGMAX, axis, x), axis, 1);
  return cast(im, OP(EQ, first, ramp(im, size_at(im, x, axis), rank_of(im, x) - 1 - axis)),
              dtype_of(im, x));
}

// Before opset 13, a row runs from the axis to the end.
static Val by_rows(Importer *im, Val (*function)(Importer *im, Val x, int axis)) {
  Val x = input(im, 0);
  int rank = rank_of(im, x),
      axis = axis_in(im, int_attribute(im, "axis", im->opset < 13 ? 1 : -1), rank);
  if (im->opset >= 13 || axis == rank - 1) return function(im, x, axis);
  return reshape(im, function(im, flatten(im, x, axis), 1), shape_of(im, x));
}

static Val softmax_rows(Importer *im) { return by_rows(im, softmax); }
static Val hardmax_rows(Importer *im) { return by_rows(im, hardmax); }

const Operator reduce_operators[] = {{"ReduceSum", plain, .op = GRAPH_SUM},
                                     {"ReduceProd", plain, .op = GRAPH_PROD},
                                     {"ReduceMax", extreme, .op = GRAPH_MAX},
                                     {"ReduceMin", extreme, .op = GRAPH_MIN},
                                     {"ReduceMean", .convert = mean},
                                     {"ReduceL1", .convert = l1},
                                     {"ReduceL2", .convert = l2, .widens = true},
                                     {"ReduceSumSquare", .convert = sum_square, .widens = true},
                                     {"ReduceLogSum", .convert = log_sum, .widens = true},
                                     {"ReduceLogSumExp", .convert = log_sum_exp},
                                     {"ArgMax", position, .op = GRAPH_ARGMAX},
                                     {"ArgMin", position, .op = GRAPH_ARGMIN},
                                     {"CumSum", scan, .op = GRAPH_CUMSUM},
                                     {"CumProd", scan, .op = GRAPH_CUMPROD},
                                     {"TopK", .convert = top_k},
                                     {"Softmax", softmax_rows, .op = GRAPH_SOFTMAX},
                                     {"LogSoftmax", softmax_rows, .op = GRAPH_LOG_SOFTMAX},
                                     {"Hardmax", .convert = hardmax_rows},
                                     {0}};
