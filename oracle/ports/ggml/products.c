// Matrix products and attention. The right operand keeps its dtype, as a model's weights and its
// cache do, and the left one is widened to f32, as its activations are.
#include "oracle/ports/ggml/builder.h"

// ggml_mul_mat takes neither operand transposed.
static Tensor *as_rows(Builder *b, Tensor *t) {
  return ggml_is_transposed(t) ? CALL(ggml_cont, t) : with_whole_rows(b, t);
}

Tensor *product_of_rows(Builder *b, Tensor *weights, Tensor *x) {
  weights = as_rows(b, weights);
  x = as_rows(b, x);
  Tensor *product = CALL(ggml_mul_mat, weights, x);
  // By default a backend may accumulate in f16.
  ggml_mul_mat_set_prec(product, GGML_PREC_F32);
  write_line(b, "ggml_mul_mat_set_prec(%s, GGML_PREC_F32);", product->name);
  return product;
}

// Repeats `t` until its batches are those of `other` too.
static Tensor *with_batches_of(Builder *b, Tensor *t, const Tensor *other, int first) {
  Shape shape = shape_of_tensor(t);
  for (int i = first; i < GGML_MAX_DIMS; i++)
    if (other->ne[i] > shape.ne[i]) shape.ne[i] = other->ne[i];
  return repeated(b, t, shape);
}

Tensor *build_matmul(Builder *b, const Value *v) {
  Tensor *product = build_block_product(b, v);
  if (product) return product;
  const Value *left = v->operands[0], *right = v->operands[1];
  dimension_of(b, left, 0), dimension_of(b, right, 0);
  // ggml would round the left operand to the dtype of the right one.
  Tensor *weights = left->dtype == right->dtype ? operand(b, v, 1) : f32_operand(b, v, 1);
  if (right->rank > 1) weights = swapped(b, weights, 0, 1);
  return product_of_rows(b, weights, with_batches_of(b, f32_operand(b, v, 0), weights, 2));
}

// What is added to the scores, or NULL. It has a row for each query.
static Tensor *attention_mask(Builder *b, const Value *v, enum ggml_type type, Shape scores) {
  Tensor *mask = NULL;
  int64_t keys = scores.ne[0], queries = scores.ne[1];
  if (v->operand_count > 3) {
    const Value *given = v->operands[3];
    if (given->dtype == BOOL) {
      if (!value_is_known(given)) decline(b, "a computed bool mask");
      double *added = allocate(b->memory, given->elements, sizeof *added);
      for (int64_t i = 0; i < given->elements; i++)
        added[i] = value_element(given, i) != 0 ? 0 : -INFINITY;
      mask = leaf_of_numbers(b, type, shape_of(given), added);
    } else {
      mask = converted(b, operand(b, v, 3), type);
    }
    mask = dense(b, repeated(b, mask, (Shape){{keys, queries, mask->ne[2], mask->ne[3]}}));
  }
  if (!json_is_true(argument(v, "causal"))) return mask;
  double *added = allocate(b->memory, keys * queries, sizeof *added);
  for (int64_t i = 0; i < keys * queries; i++) added[i] = i % keys > i / keys ? -INFINITY : 0;
  Tensor *causal = leaf_of_numbers(b, type, (Shape){{keys, queries, 1, 1}}, added);
  return mask ? CALL(ggml_add, mask, causal) : causal;
}

Tensor *build_attention(Builder *b, const Value *v) {
  dimension_of(b, v, 0);
  Tensor *q = f32_operand(b, v, 0), *k = operand(b, v, 1), *values = operand(b, v, 2);
  Shape result = shape_of(v), scores = {{k->ne[1], q->ne[1], result.ne[2], result.ne[3]}};
  q = with_whole_rows(b, repeated(b, q, (Shape){{q->ne[0], q->ne[1], scores.ne[2], scores.ne[3]}}));
  float scale = float_argument(v, "scale"), softcap = float_argument(v, "softcap");
  // The flash kernel's mask is f16.
  bool mask_fits =
      v->operand_count < 4 || v->operands[3]->dtype == BOOL || v->operands[3]->dtype == F16;
  if (b->uses[USES_FLASH_ATTENTION] && mask_fits) {
    k = with_whole_rows(b, with_batches_of(b, k, q, 3));
    values = with_whole_rows(b, with_batches_of(b, values, q, 3));
    Tensor *mask = attention_mask(b, v, GGML_TYPE_F16, scores);
    Tensor *y = CALL(ggml_flash_attn_ext, q, k, values, mask, scale, 0.0F, softcap);
    ggml_flash_attn_ext_set_prec(y, GGML_PREC_F32);
    write_line(b, "ggml_flash_attn_ext_set_prec(%s, GGML_PREC_F32);", y->name);
    return swapped(b, y, 1, 2);
  }
  Tensor *s = product_of_rows(b, k, q), *mask = attention_mask(b, v, GGML_TYPE_F32, scores);
  if (softcap != 0) {
    s = CALL(ggml_scale, s, scale / softcap);
    s = CALL(ggml_tanh, s);
    scale = softcap;
  }
  s = CALL(ggml_soft_max_ext, s, mask, scale, 0.0F);
  return product_of_rows(b, swapped(b, values, 0, 1), s);
}
