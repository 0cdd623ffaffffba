#include "oracle/probes/inputs/operands.h"

#include <math.h>
#include <string.h>

static TensorType operand_type(const Routes *routes, const GraphNode *node, int operand) {
  return reference_type(routes->reference, node->operands.items[operand].value);
}

static unsigned axis_bit(int64_t axis, int rank) { return 1U << (axis < 0 ? axis + rank : axis); }

Lines rows_of(const Routes *routes, const GraphNode *node) {
  TensorType type = operand_type(routes, node, 0);
  unsigned all = (1U << type.rank) - 1, axes = 0;
  if (node->op == GRAPH_RMS_NORM || node->op == GRAPH_LAYER_NORM)
    return lines_along(type, all & all << (type.rank - operand_type(routes, node, 1).rank));
  if (!strstr(graph_op_info[node->op].signature, "axes"))
    return lines_along(type, type.rank ? axis_bit(node->axis, type.rank) : 0);
  LIST_EACH (const int64_t, axis, node->axes) axes |= axis_bit(*axis, type.rank);
  return lines_along(type, node->all_axes ? all : axes);
}

bool sum_operands_of(const Routes *routes, const GraphNode *node, SumOperands *out) {
  return is_float(reference_type(routes->reference, node->result).dtype) &&
         !routes_is_loss(routes, node->result) && any_sum_operands_of(routes, node, out);
}

bool any_sum_operands_of(const Routes *routes, const GraphNode *node, SumOperands *out) {
  bool is_convolution = graph_op_is(node->op, IS_CONVOLUTION);
  bool is_plain = node->op == GRAPH_SUM || node->op == GRAPH_MEAN || node->op == GRAPH_CUMSUM;
  TensorType result = reference_type(routes->reference, node->result);
  if (!(is_plain || is_convolution || node->op == GRAPH_MATMUL) || !tensor_type_elements(&result))
    return false;
  *out = (SumOperands){.count = node->operands.count, .taps = 1, .result = result.dtype};
  for (int i = 0; i < out->count; i++) {
    out->values[i] = node->operands.items[i].value;
    if (out->values[i] == NO_VALUE) return false;
    out->grids[i] = routes->grids[out->values[i]];
    // An integer that is not multiplied is more likely an index or a mask than a number.
    if (is_plain && out->grids[i].is_integer) out->grids[i] = (Grid){0};
  }
  if (is_plain) {
    out->lines[0] = rows_of(routes, node);
    out->depth = out->lines[0].depth;
    return out->depth > 0;
  }
  TensorType a = operand_type(routes, node, 0), b = operand_type(routes, node, 1);
  if (is_convolution) {
    out->lines[0] = lines_along(a, 1U << 1);
    out->lines[1] = lines_along(b, 1U << !graph_op_is(node->op, IS_TRANSPOSED));
    out->depth = a.shape[1] / node->groups;
    for (int axis = 2; axis < b.rank; axis++) out->taps *= b.shape[axis];
  } else {
    out->lines[0] = lines_along(a, axis_bit(-1, a.rank));
    out->lines[1] = lines_along(b, axis_bit(b.rank > 1 ? -2 : -1, b.rank));
    out->depth = out->lines[0].depth;
  }
  return out->depth > 0 && out->taps > 0;
}

AttentionOperands attention_operands_of(const Routes *routes, const GraphNode *node) {
  AttentionOperands out = {0};
  for (int i = 0; i < COUNT_OF(out.values); i++) {
    TensorType type = operand_type(routes, node, i);
    out.values[i] = node->operands.items[i].value;
    out.lines[i] = lines_along(type, axis_bit(-1, type.rank));
  }
  const TensorType *q = &out.lines[0].type, *k = &out.lines[1].type;
  out.queries = q->shape[q->rank - 2];
  out.keys = k->shape[k->rank - 2];
  out.width = out.lines[0].depth;
  out.columns = out.lines[2].depth;
  out.heads = q->rank > 2 ? q->shape[q->rank - 3] : 1;
  out.key_heads = k->rank > 2 ? k->shape[k->rank - 3] : 1;
  out.scale =
      literal_is_given(node->scale) ? (double)node->scale.value : 1 / sqrt((double)out.width);
  return out;
}
