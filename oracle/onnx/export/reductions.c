// Reductions, scans, orders, products and windows.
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
  static const char *const types[GRAPH_OP_COUNT] = {
      [GRAPH_SUM] = "ReduceSum",   [GRAPH_PROD] = "ReduceProd",
      [GRAPH_MAX] = "ReduceMax",   [GRAPH_MIN] = "ReduceMin",
      [GRAPH_MEAN] = "ReduceMean", [GRAPH_LOGSUMEXP] = "ReduceLogSumExp"};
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

static OnnxValue with_window(Exporter *ex, const GraphNode *node, OnnxValue made) {
  int rank = graph_window_rank(node->op);
  int64_t pads[2 * MAX_WINDOW_RANK];
  for (int i = 0; i < 2 * rank; i++) pads[i] = node->padding[i % rank][i / rank];
  with_ints(ex, made, "strides", node->stride, rank);
  with_ints(ex, made, "pads", pads, 2 * rank);
  if (graph_op_is(node->op, IS_POOL))
    return with_ints(ex, made, "kernel_shape", node->kernel, rank);
  if (graph_op_is(node->op, IS_TRANSPOSED))
    with_ints(ex, made, "output_padding", node->output_padding, rank);
  return with_int(ex, with_ints(ex, made, "dilations", node->dilation, rank), "group",
                  node->groups);
}

static bool is_byte(DType dtype) { return dtype == DT_I8 || dtype == DT_U8; }

// ONNX wants output_padding below the "stride/dilation", and runtimes read that as the stride. A
// larger one first takes back what the padding crops, and the rest of it is zeros.
static OnnxValue transposed_convolution(Exporter *ex, OnnxValue x, OnnxValue weights) {
  GraphNode node = *ex->node;
  int rank = ex->result.rank;
  int64_t zeros[2 * MAX_RANK] = {0};
  bool grows = false;
  for (int i = 0; i < rank - 2; i++) {
    if (node.output_padding[i] < node.stride[i]) continue;
    int64_t crop = node.padding[i][1] - node.output_padding[i];
    node.output_padding[i] = 0;
    node.padding[i][1] = crop > 0 ? crop : 0;
    zeros[rank + 2 + i] = crop < 0 ? -crop : 0;
    grows |= crop < 0;
    // The padding before may then leave nothing but those zeros.
    if (zeros[rank + 2 + i] >= ex->result.shape[2 + i])
      return add_full(ex, add_number(ex, x.dtype, 0));
  }
  OnnxValue y = with_window(ex, &node, NODE("ConvTranspose", x, weights));
  return grows ? TYPED(y.dtype, "Pad", y, add_list(ex, zeros, 2 * rank)) : y;
}

static OnnxValue convolution(Exporter *ex) {
  OnnxValue x = operand(ex, 0), weights = operand(ex, 1);
  bool is_transposed = graph_op_is(ex->node->op, IS_TRANSPOSED);
  if (is_byte(x.dtype) && !is_transposed)
    return with_window(ex, ex->node, TYPED(DT_I32, "ConvInteger", x, weights));
  if (!is_float(x.dtype)) ex->refusal = "its operator takes no such integers";
  if (is_transposed) return transposed_convolution(ex, x, weights);
  return with_window(ex, ex->node, NODE("Conv", x, weights));
}

static OnnxValue pool(Exporter *ex) {
  OnnxValue x = operand(ex, 0);
  if (graph_op_is(ex->node->op, IS_FUSED)) return with_window(ex, ex->node, NODE("AveragePool", x));
  if (!is_float(x.dtype) && width_of(x.dtype) == 64)
    ex->refusal = "its operator takes no such integers";
  bool is_taken = is_float(x.dtype) || is_byte(x.dtype);
  OnnxValue y = with_window(ex, ex->node, NODE("MaxPool", is_taken ? x : add_cast(ex, x, DT_F64)));
  if (!guards_nans(ex, x)) return y;
  return unless_flagged(ex, with_window(ex, ex->node, NODE("MaxPool", nan_flags(ex, x))),
                        add_number(ex, x.dtype, NAN), y);
}

// Factors of another dtype than the result are multiplied in one that holds them and their sum.
static OnnxValue product(Exporter *ex) {
  OnnxValue a = operand(ex, 0), b = operand(ex, 1);
  DType dtype = ex->result.dtype;
  if (ex->node->has_dtype && is_byte(a.dtype) && is_byte(b.dtype) && width_of(dtype) <= 32)
    return TYPED(DT_I32, "MatMulInteger", a, b);
  if (!is_float(dtype) && width_of(dtype) < 32) dtype = DT_I32;
  if (a.dtype != dtype || b.dtype != dtype) dtype = inner_dtype(dtype);
  a = add_cast(ex, a, dtype);
  return NODE("MatMul", a, add_cast(ex, b, dtype));
}

// ONNX has no such scan. Each step doubles the number of elements that a maximum is over.
static OnnxValue running_maximum(Exporter *ex) {
  OnnxValue x = widened(ex, 0);
  int64_t axis = (ex->node->axis + ex->result.rank) % ex->result.rank;
  int64_t length = ex->result.shape[axis];
  for (int64_t reach = 1; reach < length; reach *= 2) {
    OnnxValue back = NODE("Sub", add_ramp(ex, length), add_number(ex, DT_I64, reach));
    back = NODE("Max", back, add_number(ex, DT_I64, 0));
    OnnxValue pair[] = {with_int(ex, TYPED(x.dtype, "Gather", x, back), "axis", axis), x};
    x = keep_nans(ex, add_alike(ex, "Max", pair, 2), pair, 2);
  }
  return x;
}

OnnxValue export_reduction(Exporter *ex) {
  GraphOp op = ex->node->op;
  if (graph_op_is(op, IS_REDUCTION) || op == GRAPH_LOGSUMEXP) return reduce(ex);
  if (op == GRAPH_MATMUL) return product(ex);
  if (op == GRAPH_CUMMAX) return running_maximum(ex);
  if (op == GRAPH_CUMSUM || op == GRAPH_CUMPROD) {
    if (op == GRAPH_CUMPROD) need_opset(ex, 26);
    OnnxValue x = widened(ex, 0);
    return TYPED(x.dtype, op == GRAPH_CUMSUM ? "CumSum" : "CumProd", x,
                 add_number(ex, DT_I64, ex->node->axis));
  }
  if (op == GRAPH_ARGMAX || op == GRAPH_ARGMIN) return position(ex);
  if (op == GRAPH_SORT || op == GRAPH_TOPK) return order(ex);
  return graph_op_is(op, IS_POOL) ? pool(ex) : convolution(ex);
}
