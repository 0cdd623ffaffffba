// Movement and indexing.
#include "oracle/onnx/export/exporter.h"
#include "oracle/reference/numbers/encoding.h"

static int own_axis(const Exporter *ex, int rank) {
  return (int)(ex->node->axis < 0 ? ex->node->axis + rank : ex->node->axis);
}

static OnnxValue permute(Exporter *ex, OnnxValue x) {
  int64_t order[MAX_RANK];
  int rank = ex->result.rank;
  for (int i = 0; i < rank; i++) order[i] = (ex->node->axes.items[i] + rank) % rank;
  return rank ? with_ints(ex, NODE("Transpose", x), "perm", order, rank) : x;
}

static OnnxValue flip(Exporter *ex, OnnxValue x) {
  const IntList *axes = &ex->node->axes;
  int64_t last[MAX_RANK], past_first[MAX_RANK];
  for (int i = 0; i < axes->count; i++) last[i] = -1, past_first[i] = INT64_MIN;
  if (!axes->count || !tensor_type_elements(&ex->result)) return x;
  OnnxValue minus_ones = add_list(ex, last, axes->count);
  return TYPED(x.dtype, "Slice", x, minus_ones, add_list(ex, past_first, axes->count),
               add_list(ex, axes->items, axes->count), minus_ones);
}

static OnnxValue pad_or_shrink(Exporter *ex, OnnxValue x) {
  int rank = ex->result.rank;
  int64_t edges[2 * MAX_RANK];
  for (int i = 0; i < 2 * rank; i++)
    edges[i / 2 + i % 2 * rank] = plain_size(&ex->plain, ex->node->bounds.items[i]);
  if (!rank) return x;
  if (ex->node->op == GRAPH_SHRINK)
    return TYPED(x.dtype, "Slice", x, add_list(ex, edges, rank), add_list(ex, edges + rank, rank));
  return NODE("Pad", x, add_list(ex, edges, 2 * rank),
              add_scalar(ex, ex->result.dtype, ex->node->value));
}

// Going backward, an end of -1 would mean the last element and not the place before the first.
static OnnxValue strided_slice(Exporter *ex, OnnxValue x) {
  int rank = ex->result.rank;
  int64_t starts[MAX_RANK], ends[MAX_RANK], axes[MAX_RANK], steps[MAX_RANK];
  for (int axis = 0; axis < rank; axis++) {
    int64_t begin = plain_size(&ex->plain, ex->node->bounds.items[2 * axis]);
    int64_t end = plain_size(&ex->plain, ex->node->bounds.items[2 * axis + 1]);
    axes[axis] = axis;
    steps[axis] = ex->node->axes.count && begin < end ? ex->node->axes.items[axis] : 1;
    starts[axis] = steps[axis] > 0 ? begin : end - 1;
    ends[axis] = steps[axis] > 0 ? end : begin ? begin - 1 : INT64_MIN;
  }
  if (!rank) return x;
  return TYPED(x.dtype, "Slice", x, add_list(ex, starts, rank), add_list(ex, ends, rank),
               add_list(ex, axes, rank), add_list(ex, steps, rank));
}

// A Slice with starts that come from data would have no static shape.
static OnnxValue dynamic_slice(Exporter *ex, OnnxValue x) {
  TensorType type = operand_type(ex, 0);
  OnnxValue given = operand(ex, 1), starts = add_cast(ex, given, DT_I64);
  if (given.dtype == DT_U64) // the largest have turned negative
    starts = NODE("Where", add_comparison(ex, "Less", starts, 0), add_number(ex, DT_I64, INT64_MAX),
                  starts);
  for (int axis = 0; axis < type.rank; axis++) {
    int64_t length = ex->result.shape[axis], room = type.shape[axis] - length;
    if (!room) continue;
    OnnxValue start = NODE("Gather", starts, add_number(ex, DT_I64, axis));
    start = NODE("Clip", start, add_number(ex, DT_I64, 0), add_number(ex, DT_I64, room));
    OnnxValue indices = NODE("Add", add_ramp(ex, length), start);
    x = with_int(ex, TYPED(x.dtype, "Gather", x, indices), "axis", axis);
  }
  return x;
}

// GatherElements does not broadcast.
static OnnxValue take_along(Exporter *ex, OnnxValue x, OnnxValue indices, int axis) {
  TensorType whole = ex->result;
  whole.shape[axis] = operand_type(ex, 0).shape[axis];
  x = add_expand(ex, x, &whole);
  return with_int(ex, TYPED(x.dtype, "GatherElements", x, add_full(ex, indices)), "axis", axis);
}

static OnnxValue join(Exporter *ex) {
  int count = ex->node->operands.count, axis = own_axis(ex, ex->result.rank);
  OnnxValue *parts = ARENA_NEW(&ex->arena, OnnxValue, count);
  for (int i = 0; i < count; i++) {
    parts[i] = operand(ex, i);
    if (ex->node->op == GRAPH_STACK)
      parts[i] = TYPED(parts[i].dtype, "Unsqueeze", parts[i], LIST_OF(axis));
  }
  return with_int(ex, add_alike(ex, "Concat", parts, count), "axis", axis);
}

// An index out of range is an error in ONNX, and here only an unspecified element.
static OnnxValue index_elements(Exporter *ex, OnnxValue x) {
  TensorType type = operand_type(ex, 0), picks = operand_type(ex, 1);
  int axis = own_axis(ex, type.rank);
  GraphOp op = ex->node->op;
  bool gathers = op == GRAPH_GATHER || op == GRAPH_TAKE_ALONG_AXIS;
  if (!type.shape[axis]) return gathers ? add_full(ex, add_number(ex, x.dtype, 0)) : x;
  OnnxValue indices =
      NODE("Mod", add_cast(ex, operand(ex, 1), DT_I64), add_number(ex, DT_I64, type.shape[axis]));
  if (op == GRAPH_TAKE_ALONG_AXIS) return take_along(ex, x, indices, axis);
  if (gathers) return with_int(ex, TYPED(x.dtype, "Gather", x, indices), "axis", axis);

  int64_t picked[2 * MAX_RANK], flat[3] = {1, type.shape[axis], 1},
                                count = tensor_type_elements(&picks);
  int rank = 0;
  for (int i = 0; i < type.rank; i++) {
    for (int j = 0; i == axis && j < picks.rank; j++) picked[rank++] = picks.shape[j];
    if (i != axis) flat[i < axis ? 0 : 2] *= picked[rank++] = type.shape[i];
  }
  DType wide = op == GRAPH_SCATTER_ADD ? inner_dtype(x.dtype) : x.dtype;
  OnnxValue rows = add_reshape(ex, add_cast(ex, x, wide), flat, 3);
  flat[1] = count;
  OnnxValue values =
      TYPED(wide, "Expand", add_cast(ex, operand(ex, 2), wide), add_list(ex, picked, rank));
  indices =
      NODE("Expand", add_reshape(ex, indices, (int64_t[]){1, count, 1}, 3), add_list(ex, flat, 3));
  OnnxValue y = with_int(
      ex, NODE("ScatterElements", rows, indices, add_reshape(ex, values, flat, 3)), "axis", 1);
  if (op == GRAPH_SCATTER_ADD) with_text(ex, y, "reduction", "add");
  return add_reshape(ex, y, type.shape, type.rank);
}

OnnxValue export_movement(Exporter *ex) {
  GraphOp op = ex->node->op;
  if (op == GRAPH_STACK || op == GRAPH_CONCAT) return join(ex);
  OnnxValue x = operand(ex, 0);
  if (!graph_op_is(op, IS_MOVEMENT | IS_INDEXED)) return x;
  if (op == GRAPH_RESHAPE) return add_reshape(ex, x, ex->result.shape, ex->result.rank);
  if (op == GRAPH_EXPAND) return add_full(ex, x);
  if (op == GRAPH_PERMUTE) return permute(ex, x);
  if (op == GRAPH_FLIP) return flip(ex, x);
  if (op == GRAPH_PAD || op == GRAPH_SHRINK) return pad_or_shrink(ex, x);
  if (op == GRAPH_SLICE) return strided_slice(ex, x);
  return op == GRAPH_DYNAMIC_SLICE ? dynamic_slice(ex, x) : index_elements(ex, x);
}
