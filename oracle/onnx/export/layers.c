// Activations, softmax, norms, attention and resize, each as ONNX's own operator for it, so that a
// runtime's own kernel is reached.
#include <math.h>

#include "oracle/onnx/export/exporter.h"
#include "oracle/reference/expand/flat.h"
#include "oracle/reference/numbers/encoding.h"

static double inner_number(const Exporter *ex, Literal literal) {
  return encoding_nearest(inner_dtype(ex->result.dtype), literal.value);
}

static OnnxValue mean_from(Exporter *ex, OnnxValue x, int first) {
  int64_t axes[MAX_RANK];
  for (int axis = first; axis < ex->result.rank; axis++) axes[axis - first] = axis;
  return TYPED(x.dtype, "ReduceMean", x, add_list(ex, axes, ex->result.rank - first));
}

// The operators hold their epsilon, and by default their statistics, in f32.
static OnnxValue norm_of_doubles(Exporter *ex, int first) {
  bool centres = ex->node->op == GRAPH_LAYER_NORM;
  OnnxValue x = operand(ex, 0);
  if (centres) x = NODE("Sub", x, mean_from(ex, x, first));
  OnnxValue variance = mean_from(ex, NODE("Mul", x, x), first);
  OnnxValue deviation = NODE("Sqrt", NODE("Add", variance, add_scalar(ex, DT_F64, ex->node->eps)));
  OnnxValue y = NODE("Div", x, deviation);
  y = NODE("Mul", y, operand(ex, 1));
  return centres ? NODE("Add", y, operand(ex, 2)) : y;
}

static OnnxValue norm(Exporter *ex) {
  TensorType weight = operand_type(ex, 1);
  int first = ex->result.rank - weight.rank;
  if (ex->result.dtype == DT_F64) return norm_of_doubles(ex, first);
  OnnxValue in[3] = {operand(ex, 0), operand(ex, 1)}, y;
  if (ex->node->op == GRAPH_RMS_NORM) {
    need_opset(ex, 23);
    y = add_alike(ex, "RMSNormalization", in, 2);
  } else {
    TensorType bias = operand_type(ex, 2);
    in[2] = operand(ex, 2);
    if (!tensor_type_equal(&bias, &weight)) in[2] = add_expand(ex, in[2], &weight);
    y = add_alike(ex, "LayerNormalization", in, 3);
  }
  return with_float(ex, with_int(ex, y, "axis", first), "epsilon", inner_number(ex, ex->node->eps));
}

// As [batch, heads, rows, columns], with the batches of the result.
static OnnxValue in_four_axes(Exporter *ex, OnnxValue x, TensorType own, int64_t heads,
                              int64_t rows, int64_t columns) {
  TensorType whole = ex->result;
  int rank = whole.rank;
  whole.dtype = own.dtype;
  if (rank > 2) whole.shape[rank - 3] = heads;
  whole.shape[rank - 2] = rows;
  whole.shape[rank - 1] = columns;
  if (!tensor_type_equal(&own, &whole)) x = add_expand(ex, x, &whole);
  if (rank == 4) return x;
  return add_reshape(ex, x, (int64_t[]){flat_span(&whole, 0, rank - 3), heads, rows, columns}, 4);
}

static int64_t heads_of(const TensorType *type) {
  return type->rank > 2 ? type->shape[type->rank - 3] : 1;
}

static OnnxValue attention(Exporter *ex) {
  const GraphNode *node = ex->node;
  int last = ex->result.rank - 1;
  bool has_scale = literal_is_given(node->scale);
  double scale = has_scale ? inner_number(ex, node->scale) : 1;
  double cap = literal_is_given(node->softcap) ? inner_number(ex, node->softcap) : 0;
  if ((float)scale != scale || (float)cap != cap)
    ex->refusal = "it holds a scale and a softcap in f32";
  // ONNX adds only a mask that has the queries' dtype, so a wider mask widens the others.
  DType dtype = ex->result.dtype;
  if (node->operands.count > MASK && operand_type(ex, MASK).dtype != DT_BOOL)
    dtype = operand_type(ex, MASK).dtype;
  OnnxValue in[4];
  for (int i = 0; i < node->operands.count; i++) {
    TensorType own = operand_type(ex, i);
    in[i] = i == MASK
                ? in_four_axes(ex, operand(ex, i), own, heads_of(&ex->result),
                               ex->result.shape[last - 1], operand_type(ex, KEYS).shape[last - 1])
                : in_four_axes(ex, operand(ex, i), own, heads_of(&own), own.shape[last - 1],
                               own.shape[last]);
    if (i != MASK) in[i] = add_cast(ex, in[i], dtype);
  }
  // ONNX takes the root of the scale, so its sign goes to the queries.
  if (scale <= 0) {
    in[QUERIES] = NODE("Mul", in[QUERIES], add_number(ex, dtype, scale < 0 ? -1 : 0));
    scale = scale < 0 ? -scale : 1;
  }
  need_opset(ex, 23);
  OnnxValue y = add_node(ex, "Attention", dtype, in, node->operands.count);
  if (node->causal) with_int(ex, y, "is_causal", 1);
  if (has_scale) with_float(ex, y, "scale", scale);
  if (cap != 0) with_float(ex, y, "softcap", cap);
  return last == 3 ? y : add_reshape(ex, y, ex->result.shape, ex->result.rank);
}

static OnnxValue resize_to(Exporter *ex, OnnxValue x, const int64_t *shape, int rank) {
  static const char *const modes[] = {
      [RESIZE_NEAREST] = "nearest", [RESIZE_LINEAR] = "linear", [RESIZE_CUBIC] = "cubic"};
  static const char *const coordinates[] = {[RESIZE_HALF_PIXEL] = "half_pixel",
                                            [RESIZE_ALIGN_CORNERS] = "align_corners",
                                            [RESIZE_ASYMMETRIC] = "asymmetric"};
  const GraphNode *node = ex->node;
  OnnxValue omitted = {.name = ""};
  OnnxValue y = TYPED(x.dtype, "Resize", x, omitted, omitted, add_list(ex, shape, rank));
  with_text(ex, y, "mode", modes[node->mode]);
  with_text(ex, y, "coordinate_transformation_mode", coordinates[node->coordinates]);
  if (node->mode != RESIZE_NEAREST) return y;
  return with_text(ex, y, "nearest_mode",
                   node->coordinates == RESIZE_ASYMMETRIC ? "floor" : "round_prefer_ceil");
}

static OnnxValue swap_last_two(Exporter *ex, OnnxValue x, int64_t outer, int64_t rows,
                               int64_t columns) {
  x = add_reshape(ex, x, (int64_t[]){outer, rows, columns}, 3);
  return with_ints(ex, NODE("Transpose", x), "perm", (int64_t[]){0, 2, 1}, 3);
}

// Runtimes interpolate only the last two axes of an image, and always both: an axis that keeps its
// size would still spread a NaN. So unless just those two change, each axis becomes the width of
// images of one row.
static OnnxValue resize(Exporter *ex) {
  TensorType type = operand_type(ex, 0);
  const TensorType *result = &ex->result;
  OnnxValue x = operand(ex, 0);
  unsigned changes = 0;
  for (int axis = 0; axis < type.rank; axis++)
    changes |= (unsigned)(type.shape[axis] != result->shape[axis]) << axis;
  if (!changes) return x;
  if (ex->node->mode == RESIZE_NEAREST || (type.rank == 4 && changes == (1u << 2 | 1u << 3)))
    return resize_to(ex, x, result->shape, result->rank);
  x = add_cast(ex, x, inner_dtype(x.dtype));
  for (int axis = 0; axis < type.rank; axis++) {
    if (!(changes >> axis & 1)) continue;
    int64_t outer = flat_span(&type, 0, axis), inner = flat_span(&type, axis + 1, type.rank);
    int64_t images[] = {outer, inner, 1, type.shape[axis]};
    x = add_reshape(ex, swap_last_two(ex, x, outer, type.shape[axis], inner), images, 4);
    images[3] = type.shape[axis] = result->shape[axis];
    x = swap_last_two(ex, resize_to(ex, x, images, 4), outer, inner, type.shape[axis]);
  }
  return add_reshape(ex, x, result->shape, result->rank);
}

OnnxValue export_layer(Exporter *ex) {
  const GraphNode *node = ex->node;
  // ONNX leaves open what most of these do with an empty axis.
  if (!tensor_type_elements(&ex->result)) return add_full(ex, add_number(ex, ex->result.dtype, 1));
  switch (node->op) {
  case GRAPH_GELU:
    need_opset(ex, 20);
    return with_text(ex, NODE("Gelu", operand(ex, 0)), "approximate",
                     node->approximate ? "tanh" : "none");
  case GRAPH_SILU: need_opset(ex, 24); return NODE("Swish", operand(ex, 0));
  case GRAPH_SOFTPLUS: return NODE("Softplus", operand(ex, 0));
  case GRAPH_SOFTMAX: return with_int(ex, NODE("Softmax", operand(ex, 0)), "axis", node->axis);
  case GRAPH_LOG_SOFTMAX:
    return with_int(ex, NODE("LogSoftmax", operand(ex, 0)), "axis", node->axis);
  case GRAPH_LOGSUMEXP: return export_reduction(ex);
  case ANY_OF(NORM_OPS): return norm(ex);
  case GRAPH_ATTENTION: return attention(ex);
  case ANY_OF(QUANTISATION_OPS): return export_quantisation(ex);
  case GRAPH_RESIZE: return resize(ex);
  default: UNREACHABLE("%s is no layer", graph_op_info[node->op].name);
  }
}
