// Reductions, scans and norms. ggml's kernels for them work along dimension 0, and in f32.
#include "oracle/ports/ggml/builder.h"

Tensor *build_reduction(Builder *b, const Value *v) {
  const Value *whole = v->operands[0];
  const json_t *axes = argument(v, "axes");
  int count = (int)json_array_size(axes);
  Tensor *x = f32_operand(b, v, 0);
  if (value_is(v, "sum") && v->elements == 1) {
    x = with_whole_rows(b, x);
    return CALL(ggml_sum, x);
  }
  bool is_reduced[GGML_MAX_DIMS] = {0};
  for (int i = 0; i < count; i++) is_reduced[dimension_of(b, whole, integer_at(axes, i))] = true;
  if (count != 1 || !is_reduced[0]) {
    int to[GGML_MAX_DIMS], reduced = 0, kept = count;
    for (int i = 0; i < GGML_MAX_DIMS; i++) to[i] = is_reduced[i] ? reduced++ : kept++;
    x = CALL(ggml_permute, x, to[0], to[1], to[2], to[3]);
    if (count != 1) x = reshaped(b, x, (Shape){{whole->elements / v->elements, v->elements, 1, 1}});
  }
  x = with_whole_rows(b, x);
  return value_is(v, "sum") ? CALL(ggml_sum_rows, x) : CALL(ggml_mean, x);
}

// ggml sorts only indices, which then pick rows of one element.
static Tensor *sorted(Builder *b, Tensor *x, bool descending) {
  Shape shape = shape_of_tensor(x);
  int64_t length = x->ne[0], rows = ggml_nrows(x);
  x = reshaped(b, x, (Shape){{length, rows, 1, 1}});
  Tensor *order = descending ? CALL(ggml_argsort, x, GGML_SORT_ORDER_DESC)
                             : CALL(ggml_argsort, x, GGML_SORT_ORDER_ASC);
  x = reshaped(b, x, (Shape){{1, length, rows, 1}});
  x = CALL(ggml_get_rows, x, order);
  return reshaped(b, x, shape);
}

Tensor *build_along_axis(Builder *b, const Value *v) {
  int dimension = dimension_of(b, v, integer_argument(v, "axis"));
  Tensor *x = swapped(b, f32_operand(b, v, 0), 0, dimension);
  x = value_is(v, "cumsum") ? with_whole_rows(b, x) : dense(b, x);
  if (value_is(v, "sort"))
    x = sorted(b, x, json_is_true(argument(v, "descending")));
  else
    x = value_is(v, "cumsum") ? CALL(ggml_cumsum, x) : CALL(ggml_soft_max, x);
  return swapped(b, x, 0, dimension);
}

// The weight and the bias are ops of their own, which backends fuse with the norm.
Tensor *build_norm(Builder *b, const Value *v) {
  const Value *weight = v->operands[1];
  dimension_of(b, weight, 0);
  Tensor *x = f32_operand(b, v, 0), *scale = f32_operand(b, v, 1);
  if (weight->rank != 1)
    x = reshaped(b, x, (Shape){{weight->elements, v->elements / weight->elements, 1, 1}});
  x = with_whole_rows(b, x);
  float eps = float_argument(v, "eps");
  x = value_is(v, "rms_norm") ? CALL(ggml_rms_norm, x, eps) : CALL(ggml_norm, x, eps);
  x = reshaped(b, x, shape_of(v));
  x = CALL(ggml_mul, x, scale);
  if (value_is(v, "rms_norm")) return x;
  Tensor *bias = f32_operand(b, v, 2);
  return CALL(ggml_add, x, bias);
}
