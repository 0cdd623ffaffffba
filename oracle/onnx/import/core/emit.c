// The statements that operators are made of. Those that would change nothing are left out.
#include <math.h>

#include "engine/graph/build.h"
#include "oracle/onnx/import/core/importer.h"
#include "oracle/reference/numbers/encoding.h"

static bool may_round(const Importer *im, const GraphNode *node, Val result) {
  if (!holds_floats(im, result)) return false;
  GraphOp op = node->op;
  if (op == GRAPH_CAST)
    return !holds_floats(im, node->operands.items[0]) ||
           width_of(node->dtype) <= width_of(dtype_of(im, node->operands.items[0]));
  bool selects = op == GRAPH_WHERE || op == GRAPH_NEG || op == GRAPH_ABS || op == GRAPH_RELU ||
                 op == GRAPH_MAXIMUM || op == GRAPH_MINIMUM || op == GRAPH_MAX || op == GRAPH_MIN ||
                 op == GRAPH_GATHER || op == GRAPH_TAKE_ALONG_AXIS;
  return !selects && graph_op_is(op, IS_ELEMENTWISE | READS_ROWS | IS_FUSED);
}

Val emit(Importer *im, GraphNode node, const Val *operands, int count) {
  for (int i = 0; i < count; i++) LIST_PUSH(&im->graph->arena, &node.operands, operands[i]);
  ValueFacts facts = {.depends = node.op == GRAPH_VAR        ? ON_VAR
                                 : node.source == INPUT_SEED ? ON_SEED
                                                             : 0};
  if (node.op == GRAPH_VAR) facts.least = (double)node.var.min, facts.most = (double)node.var.max;
  ValueList reads = graph_node_reads(&node, &im->arena);
  LIST_EACH (const ValueId, read, reads) facts.depends |= im->facts.items[*read].depends;
  ValueId result = graph_append(im->graph, &im->graph->main, &node, NULL);
  if (!reference_advance(im->reference, im->err)) {
    if (!(facts.depends & ON_VAR)) give_up(im);
    Error cause = *im->err;
    refuse(im, ERROR_UNSUPPORTED, "%s; fix the symbolic dimensions with --var or --input",
           cause.message);
  }
  facts.formula = node.op == GRAPH_INPUT ? 0 : im->formula; // no function may hold an input
  facts.rounds = may_round(im, &node, (Val){.value = result});
  for (int i = 0; i < node.result_count; i++) LIST_PUSH(&im->arena, &im->facts, facts);
  return (Val){.value = result};
}

Val along(Importer *im, GraphOp op, int64_t axis, const Val *operands, int count) {
  GraphNode node = graph_node_defaults(op);
  node.axis = axis;
  return emit(im, node, operands, count);
}

int rank_of(const Importer *im, Val x) { return reference_type(im->reference, x.value).rank; }
DType dtype_of(const Importer *im, Val x) { return reference_type(im->reference, x.value).dtype; }
bool holds_floats(const Importer *im, Val x) { return is_float(dtype_of(im, x)); }
long double lowest_of(DType dtype) {
  return is_float(dtype) ? -INFINITY : (long double)least_of(dtype);
}

void shape_push(Importer *im, Shape *shape, Size size) {
  SUPPORT(shape->rank < MAX_RANK, "it needs a rank past the limit of %d", MAX_RANK);
  shape->at[shape->rank++] = size;
}

static GraphNode shaped(Importer *im, GraphOp op, DType dtype, Shape shape) {
  GraphNode node = graph_node_defaults(op);
  node.dtype = dtype;
  for (int axis = 0; axis < shape.rank; axis++)
    LIST_PUSH(&im->graph->arena, &node.shape, shape.at[axis]);
  return node;
}

static Literal literal_in(DType dtype, long double value) {
  return dtype == DT_BOOL  ? literal_bool(value != 0)
         : is_float(dtype) ? literal_float(value)
                           : literal_integer(value);
}

Val full(Importer *im, DType dtype, long double value, Shape shape) {
  GraphNode node = shaped(im, GRAPH_CONST, dtype, shape);
  node.value = literal_in(dtype, value);
  return emit(im, node, NULL, 0);
}

Val stored(Importer *im, Tensor tensor) {
  Shape shape = {.rank = tensor.type.rank};
  for (int axis = 0; axis < shape.rank; axis++) shape.at[axis] = fixed(tensor.type.shape[axis]);
  GraphNode node = shaped(im, GRAPH_INPUT, tensor.type.dtype, shape);
  node.source = INPUT_DATA;
  node.data = tensor;
  return emit(im, node, NULL, 0);
}

// A scalar becomes a const, so that a compiler may fold it as it would in the model.
Val decoded(Importer *im, const Onnx__TensorProto *proto) {
  Tensor tensor;
  REQUIRE(proto, "a tensor is missing");
  if (!onnx_tensor_decode(proto, im->folder, &im->graph->arena, &tensor, im->err)) give_up(im);
  Val x = stored(im, tensor);
  return tensor.type.rank
             ? x
             : full(im, tensor.type.dtype, constant_numbers(im, x).items[0], (Shape){0});
}

Val integers(Importer *im, const int64_t *items, int count) {
  Tensor tensor = tensor_new(&im->graph->arena, &(TensorType){DT_I64, 1, {count}});
  for (int i = 0; i < count; i++) tensor_set_bits(&tensor, i, items[i]);
  return stored(im, tensor);
}

Val floats(Importer *im, DType dtype, const double *items, int count) {
  Tensor tensor =
      tensor_new(&im->graph->arena, &(TensorType){dtype == DT_F64 ? DT_F64 : DT_F32, 1, {count}});
  for (int i = 0; i < count; i++)
    if (dtype == DT_F64)
      ((double *)tensor.data)[i] = items[i];
    else
      ((float *)tensor.data)[i] = (float)items[i];
  return cast(im, stored(im, tensor), dtype);
}

Val ramp(Importer *im, Size length, int axes_after) {
  return unsqueeze(im, emit(im, shaped(im, GRAPH_ARANGE, DT_I64, (Shape){1, {length}}), NULL, 0), 1,
                   axes_after);
}

Val cast(Importer *im, Val x, DType dtype) {
  return dtype_of(im, x) == dtype ? x : emit(im, shaped(im, GRAPH_CAST, dtype, (Shape){0}), &x, 1);
}

Val cast_saturating(Importer *im, Val x, DType dtype) {
  GraphNode node = shaped(im, GRAPH_CAST, dtype, (Shape){0});
  node.saturate = true;
  return emit(im, node, &x, 1);
}

Val widen(Importer *im, Val x) { return cast(im, x, inner_dtype(dtype_of(im, x))); }

Val clamp(Importer *im, Val x, long double least, long double most) {
  return OP(MINIMUM, OP(MAXIMUM, x, number(least)), number(most));
}

Val reshape(Importer *im, Val x, Shape shape) {
  return emit(im, shaped(im, GRAPH_RESHAPE, 0, shape), &x, 1);
}
Val expand(Importer *im, Val x, Shape shape) {
  return emit(im, shaped(im, GRAPH_EXPAND, 0, shape), &x, 1);
}

Val unsqueeze(Importer *im, Val x, int axis, int count) {
  if (count <= 0) return x;
  Shape own = shape_of(im, x), shape = {0};
  for (int i = 0; i < own.rank + count; i++)
    shape_push(im, &shape, i < axis ? own.at[i] : i < axis + count ? fixed(1) : own.at[i - count]);
  return reshape(im, x, shape);
}

Val squeeze(Importer *im, Val x, int axis) {
  REQUIRE(fixed_at(im, x, axis) == 1, "the size of axis %d is not 1", axis);
  Shape shape = {0};
  for (int i = 0; i < rank_of(im, x); i++)
    if (i != axis) shape_push(im, &shape, size_at(im, x, i));
  return reshape(im, x, shape);
}

Val flatten(Importer *im, Val x, int axis) {
  Shape own = shape_of(im, x);
  return reshape(
      im, x, (Shape){2, {size_product(im, own, 0, axis), size_product(im, own, axis, own.rank)}});
}

Val with_axes(Importer *im, GraphOp op, Val x, const int64_t *axes, int count) {
  GraphNode node = graph_node_defaults(op);
  for (int i = 0; i < count; i++) LIST_PUSH(&im->graph->arena, &node.axes, axes[i]);
  return emit(im, node, &x, 1);
}

Val flip(Importer *im, Val x, int64_t axis) { return with_axes(im, GRAPH_FLIP, x, &axis, 1); }

Val strided_slice(Importer *im, Val x, int axis, Size begin, Size end, int64_t step) {
  GraphNode node = graph_node_defaults(step == 1 ? GRAPH_SHRINK : GRAPH_SLICE);
  for (int i = 0; i < rank_of(im, x); i++) {
    Size last = i == axis ? end : size_at(im, x, i);
    LIST_PUSH(&im->graph->arena, &node.bounds, i == axis ? begin : fixed(0));
    LIST_PUSH(&im->graph->arena, &node.bounds, last);
    if (step != 1) LIST_PUSH(&im->graph->arena, &node.axes, i == axis ? step : 1);
  }
  size_op(im, GRAPH_SUB, end, begin); // so that size_at finds it
  return emit(im, node, &x, 1);
}

Val slice(Importer *im, Val x, int axis, Size begin, Size end) {
  return strided_slice(im, x, axis, begin, end, 1);
}

Val item_at(Importer *im, Val x, int axis, int64_t index) {
  return squeeze(im, slice(im, x, axis, fixed(index), fixed(index + 1)), axis);
}

Val pad(Importer *im, Val x, const int64_t widths[][2], long double fill) {
  GraphNode node = graph_node_defaults(GRAPH_PAD);
  node.value = literal_in(dtype_of(im, x), fill);
  bool grows = false;
  int rank = rank_of(im, x);
  for (int axis = 0; axis < rank; axis++)
    for (int side = 0; side < 2; side++) {
      grows |= widths[axis][side] > 0;
      LIST_PUSH(&im->graph->arena, &node.bounds,
                fixed(widths[axis][side] > 0 ? widths[axis][side] : 0));
    }
  Val y = grows ? emit(im, node, &x, 1) : x;
  for (int axis = 0; axis < rank; axis++) {
    int64_t before = widths[axis][0], after = widths[axis][1];
    Size end =
        size_op(im, GRAPH_ADD, size_at(im, x, axis), fixed((before > 0 ? before : 0) + after));
    if (before < 0 || after < 0) y = slice(im, y, axis, fixed(before < 0 ? -before : 0), end);
  }
  return y;
}

Val pad_axis(Importer *im, Val x, int axis, int64_t before, int64_t after, long double fill) {
  int64_t widths[MAX_RANK][2] = {0};
  widths[axis][0] = before;
  widths[axis][1] = after;
  return pad(im, x, widths, fill);
}

Val reduce(Importer *im, GraphOp op, Val x, unsigned axes, bool keeps) {
  GraphNode node = graph_node_defaults(op);
  node.all_axes = false;
  node.keepdims = keeps;
  for (int axis = 0; axis < MAX_RANK; axis++)
    if (axes >> axis & 1) LIST_PUSH(&im->graph->arena, &node.axes, axis);
  return emit(im, node, &x, 1);
}
