// Reductions, scans, orders and windows.
#include <math.h>

#include "oracle/onnx/export/exporter.h"
#include "oracle/reference/numbers/encoding.h"

// These operators take no narrow integers. A result that wraps later wraps to the same bits.
static OnnxValue widened(Exporter *ex, int position) {
  OnnxValue x = operand(ex, position);
  return !is_float(x.dtype) && width_of(x.dtype) < 32 ? add_cast(ex, x, DT_I32) : x;
}

static bool guards_nans(const Exporter *ex, OnnxValue x) {
  return is_float(x.dtype) && !ex->assumes_no_nan;
}
static OnnxValue nan_flags(Exporter *ex, OnnxValue x) {
  return add_cast(ex, TYPED(DT_BOOL, "IsNaN", x), DT_F32);
}

static OnnxValue unless_flagged(Exporter *ex, OnnxValue flags, OnnxValue instead, OnnxValue y) {
  return NODE("Where", add_cast(ex, flags, DT_BOOL), instead, y);
}

static OnnxValue over(Exporter *ex, const char *type, OnnxValue x, OnnxValue axes) {
  return with_int(ex, TYPED(x.dtype, type, x, axes), "keepdims", ex->node->keepdims);
}

static OnnxValue reduce(Exporter *ex) {
  static const char *const types[GRAPH_OP_COUNT] = {[GRAPH_SUM] = "ReduceSum",
                                                    [GRAPH_PROD] = "ReduceProd",
                                                    [GRAPH_MAX] = "ReduceMax",
                                                    [GRAPH_MIN] = "ReduceMin",
                                                    [GRAPH_MEAN] = "ReduceMean"};
  const GraphNode *node = ex->node;
  TensorType type = operand_type(ex, 0);
  int64_t axes[MAX_RANK];
  int count = node->all_axes ? type.rank : node->axes.count;
  for (int i = 0; i < count; i++) axes[i] = node->all_axes ? i : node->axes.items[i];
  if (!count) return operand(ex, 0);
  if (node->op == GRAPH_MEAN && !tensor_type_elements(&type))
    return add_full(ex, add_number(ex, type.dtype, NAN));
  OnnxValue x = widened(ex, 0), list = add_list(ex, axes, count),
            y = over(ex, types[node->op], x, list);
  if ((node->op != GRAPH_MAX && node->op != GRAPH_MIN) || !guards_nans(ex, x)) return y;
  return unless_flagged(ex, over(ex, "ReduceMax", nan_flags(ex, x), list),
                        add_number(ex, x.dtype, NAN), y);
}

static OnnxValue first_extreme(Exporter *ex, const char *type, OnnxValue x) {
  return with_int(ex, with_int(ex, TYPED(DT_I64, type, x), "axis", ex->node->axis), "keepdims", 0);
}

static OnnxValue position(Exporter *ex) {
  OnnxValue x = widened(ex, 0),
            y = first_extreme(ex, ex->node->op == GRAPH_ARGMAX ? "ArgMax" : "ArgMin", x);
  if (!guards_nans(ex, x)) return y;
  OnnxValue flags = nan_flags(ex, x), any = over(ex, "ReduceMax", flags, LIST_OF(ex->node->axis));
  return unless_flagged(ex, any, first_extreme(ex, "ArgMax", flags), y);
}

static OnnxValue top(Exporter *ex, OnnxValue x, int64_t count, OnnxValue *indices) {
  OnnxValue values =
      with_int(ex, TYPED(x.dtype, "TopK", x, LIST_OF(count)), "axis", ex->node->axis);
  with_int(ex, values, "largest", ex->node->op == GRAPH_TOPK || ex->node->descending);
  *indices = second_output(ex, DT_I64);
  return values;
}

static OnnxValue pick(Exporter *ex, OnnxValue x, OnnxValue indices) {
  return with_int(ex, TYPED(x.dtype, "GatherElements", x, indices), "axis", ex->node->axis);
}

// TopK is stable, so ordering by value and then by being NaN makes NaN the largest.
static OnnxValue order(Exporter *ex) {
  OnnxValue x = widened(ex, 0), indices, again;
  if (x.dtype == DT_BF16) x = add_cast(ex, x, DT_F32);
  int axis = (int)(ex->node->axis + ex->result.rank) % ex->result.rank;
  OnnxValue values;
  if (!ex->result.shape[axis]) { // TopK takes at least one
    values = TYPED(x.dtype, "Slice", x, LIST_OF(0), LIST_OF(0), LIST_OF(axis));
    indices = add_cast(ex, values, DT_I64);
  } else if (guards_nans(ex, x)) {
    OnnxValue flags = nan_flags(ex, x);
    top(ex, unless_flagged(ex, flags, add_number(ex, x.dtype, 0), x),
        operand_type(ex, 0).shape[axis], &indices);
    top(ex, pick(ex, flags, indices), ex->result.shape[axis], &again);
    indices = pick(ex, indices, again);
    values = pick(ex, x, indices);
  } else {
    values = top(ex, x, ex->result.shape[axis], &indices);
  }
  if (ex->node->op == GRAPH_TOPK) ex->wires[ex->node->result + 1] = indices;
  return values;
}

static OnnxValue with_window(Exporter *ex, OnnxValue made) {
  const GraphNode *node = ex->node;
  const int64_t pads[] = {node->padding[0][0], node->padding[1][0]};
  with_ints(ex, made, "strides", node->stride, 2);
  with_ints(ex, made, "pads", (int64_t[]){pads[0], pads[1], pads[0], pads[1]}, 4);
  if (node->op != GRAPH_CONV2D) return with_ints(ex, made, "kernel_shape", node->kernel, 2);
  return with_int(ex, with_ints(ex, made, "dilations", node->dilation, 2), "group", node->groups);
}

static OnnxValue window(Exporter *ex) {
  OnnxValue x = operand(ex, 0);
  GraphOp op = ex->node->op;
  if (!is_float(x.dtype) && (op == GRAPH_CONV2D || width_of(x.dtype) == 64))
    ex->refusal = "its operator takes no such integers";
  if (op == GRAPH_CONV2D) return with_window(ex, NODE("Conv", x, operand(ex, 1)));
  if (op == GRAPH_AVGPOOL2D) return with_window(ex, NODE("AveragePool", x));
  bool is_taken = is_float(x.dtype) || width_of(x.dtype) == 8;
  OnnxValue y = with_window(ex, NODE("MaxPool", is_taken ? x : add_cast(ex, x, DT_F64)));
  if (!guards_nans(ex, x)) return y;
  return unless_flagged(ex, with_window(ex, NODE("MaxPool", nan_flags(ex, x))),
                        add_number(ex, x.dtype, NAN), y);
}

static OnnxValue in_any_dtype(Exporter *ex) {
  GraphOp op = ex->node->op;
  if (graph_op_is(op, IS_REDUCTION)) return reduce(ex);
  if (op == GRAPH_MATMUL) return NODE("MatMul", widened(ex, 0), widened(ex, 1));
  if (op == GRAPH_SOFTMAX)
    return with_int(ex, NODE("Softmax", operand(ex, 0)), "axis", ex->node->axis);
  if (op == GRAPH_CUMSUM) {
    OnnxValue x = widened(ex, 0);
    return TYPED(x.dtype, "CumSum", x, add_number(ex, DT_I64, ex->node->axis));
  }
  if (op == GRAPH_ARGMAX || op == GRAPH_ARGMIN) return position(ex);
  return op == GRAPH_SORT || op == GRAPH_TOPK ? order(ex) : window(ex);
}

OnnxValue export_reduction(Exporter *ex) {
  return add_cast(ex, in_any_dtype(ex), ex->result.dtype);
}
