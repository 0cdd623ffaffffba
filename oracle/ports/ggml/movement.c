// Views, joins and lookups. A view stays one until a kernel requires a copy.
#include "oracle/ports/ggml/builder.h"

Tensor *build_input(Builder *b, const Value *v) {
  enum ggml_type type = ggml_types[v->dtype];
  if (!v->layout || v->rank > GGML_MAX_DIMS)
    return v->layout ? leaf_of_known(b, type, v) : leaf(b, type, shape_of(v), v->contents);
  Tensor *storage = leaf(b, type, (Shape){{value_stored_elements(v), 1, 1, 1}}, v->contents);
  Shape shape = shape_of(v);
  size_t size = ggml_type_size(type), strides[GGML_MAX_DIMS];
  for (int i = 0; i < GGML_MAX_DIMS; i++)
    strides[i] = shape.ne[i] > 1
                     ? size * integer_at(json_object_get(v->layout, "strides"), v->rank - 1 - i)
                 : i ? strides[i - 1] * shape.ne[i - 1]
                     : size;
  return viewed(b, storage, shape, strides,
                size * json_integer_value(json_object_get(v->layout, "offset")));
}

Tensor *build_permute(Builder *b, const Value *v) {
  int to[] = {0, 1, 2, 3};
  for (int axis = 0; axis < v->rank; axis++) {
    int from = dimension_of(b, v, integer_at(argument(v, "axes"), axis));
    to[from] = dimension_of(b, v, axis);
  }
  Tensor *x = operand(b, v, 0);
  return CALL(ggml_permute, x, to[0], to[1], to[2], to[3]);
}

// `x` has the shape of `like`. ggml_get_rows wants a list of rows for each outer index.
static Tensor *rows_at(Builder *b, Tensor *x, const Value *like, int axis, const int32_t *rows,
                       int64_t count) {
  int64_t outer = value_span(like, 0, axis);
  int32_t *lists = allocate(b->memory, outer * count, sizeof *lists);
  for (int64_t i = 0; i < outer * count; i++) lists[i] = rows[i % count];
  Shape table = {{value_span(like, axis + 1, like->rank), like->shape[axis], outer, 1}};
  x = with_whole_rows(b, reshaped(b, x, table));
  Tensor *indices = leaf(b, GGML_TYPE_I32, (Shape){{count, outer, 1, 1}}, lists);
  return CALL(ggml_get_rows, x, indices);
}

// ggml has no negative strides.
static Tensor *reversed(Builder *b, Tensor *x, const Value *like, int axis) {
  int64_t count = like->shape[axis];
  int32_t *rows = allocate(b->memory, count, sizeof *rows);
  for (int64_t i = 0; i < count; i++) rows[i] = (int32_t)(count - 1 - i);
  return rows_at(b, x, like, axis, rows, count);
}

Tensor *build_flip(Builder *b, const Value *v) {
  Tensor *x = operand(b, v, 0);
  const json_t *axes = argument(v, "axes");
  for (int i = 0; i < (int)json_array_size(axes); i++)
    x = reversed(b, x, v, (int)integer_at(axes, i));
  return x;
}

// ggml aborts on an index that is out of range, and counts none from the end.
Tensor *build_gather(Builder *b, const Value *v) {
  const Value *x = v->operands[0], *indices = v->operands[1];
  if (!value_is_known(indices)) decline(b, "computed indices");
  int axis = (int)integer_argument(v, "axis");
  int32_t *rows = allocate(b->memory, indices->elements, sizeof *rows);
  for (int64_t i = 0; i < indices->elements; i++) {
    int64_t row = (int64_t)value_element(indices, i), length = x->shape[axis];
    if (row < -length || row >= length) decline(b, "an index out of range");
    rows[i] = (int32_t)(row < 0 ? row + length : row);
  }
  return rows_at(b, operand(b, v, 0), x, axis, rows, indices->elements);
}

Tensor *build_slice(Builder *b, const Value *v) {
  Tensor *x = operand(b, v, 0);
  const json_t *steps = argument(v, "steps");
  size_t strides[] = {x->nb[0], x->nb[1], x->nb[2], x->nb[3]}, offset = 0;
  for (int axis = 0; axis < v->rank; axis++) {
    const json_t *bounds = json_array_get(argument(v, "bounds"), axis);
    int dimension = dimension_of(b, v, axis);
    int64_t step = steps ? integer_at(steps, axis) : 1;
    int64_t lowest =
        step > 0 ? integer_at(bounds, 0) : integer_at(bounds, 1) - 1 + (v->shape[axis] - 1) * step;
    offset += lowest * strides[dimension];
    if (v->shape[axis] > 1) strides[dimension] *= llabs(step);
  }
  x = viewed(b, x, shape_of(v), strides, offset);
  for (int axis = 0; axis < v->rank; axis++)
    if (integer_at(steps, axis) < 0) x = reversed(b, x, v, axis);
  return x;
}

Tensor *build_pad(Builder *b, const Value *v) {
  int widths[GGML_MAX_DIMS][2] = {0};
  for (int axis = 0; axis < v->rank; axis++)
    for (int side = 0; side < 2; side++)
      widths[dimension_of(b, v, axis)][side] =
          (int)integer_at(json_array_get(argument(v, "widths"), axis), side);
  Tensor *x = operand(b, v, 0);
  if (v->dtype == F32 && v->literal == 0 && !signbit(v->literal))
    return CALL(ggml_pad_ext, x, widths[0][0], widths[0][1], widths[1][0], widths[1][1],
                widths[2][0], widths[2][1], widths[3][0], widths[3][1]);
  // ggml_pad_ext has only the zero of f32.
  for (int dimension = 0; dimension < GGML_MAX_DIMS; dimension++)
    for (int side = 0; side < 2; side++) {
      Shape shape = shape_of_tensor(x);
      shape.ne[dimension] = widths[dimension][side];
      if (!shape.ne[dimension]) continue;
      Tensor *edge = filled(b, x->type, shape, v->literal);
      x = side ? CALL(ggml_concat, x, edge, dimension) : CALL(ggml_concat, edge, x, dimension);
    }
  return x;
}

Tensor *build_join(Builder *b, const Value *v) {
  int axis = (int)integer_argument(v, "axis");
  bool keeps_views = value_is(v, "concat") && v->rank <= GGML_MAX_DIMS;
  int64_t outer = value_span(v, 0, axis);
  int dimension = keeps_views ? dimension_of(b, v, axis) : 0;
  Tensor *joined = NULL;
  for (int i = 0; i < v->operand_count; i++) {
    int64_t elements = v->operands[i]->elements;
    if (!elements) continue;
    Tensor *part = operand(b, v, i);
    if (!keeps_views) part = reshaped(b, part, (Shape){{elements / outer, outer, 1, 1}});
    joined = joined ? CALL(ggml_concat, joined, part, dimension) : part;
  }
  return joined;
}
