// Which translation each op has, and those of the elementwise ops.
#include <string.h>

#include "oracle/ports/ggml/builder.h"

#define NAMED(function) function, #function

static const struct {
  const char *op;
  Tensor *(*function)(struct ggml_context *, Tensor *);
  const char *name;
  bool has_bf16;
} UNARY_OPS[] = {{"neg", NAMED(ggml_neg), true},     {"abs", NAMED(ggml_abs), true},
                 {"relu", NAMED(ggml_relu), true},   {"sign", NAMED(ggml_sgn), true},
                 {"sqrt", NAMED(ggml_sqrt), true},   {"exp", NAMED(ggml_exp), true},
                 {"expm1", NAMED(ggml_expm1), true}, {"log", NAMED(ggml_log), true},
                 {"sin", NAMED(ggml_sin), true},     {"cos", NAMED(ggml_cos), true},
                 {"tanh", NAMED(ggml_tanh), true},   {"sigmoid", NAMED(ggml_sigmoid), true},
                 {"floor", NAMED(ggml_floor), true}, {"ceil", NAMED(ggml_ceil), true},
                 {"trunc", NAMED(ggml_trunc), true}, {"softplus", NAMED(ggml_softplus), true},
                 {"silu", NAMED(ggml_silu), false},  {"gelu", NAMED(ggml_gelu_erf), false}};

static Tensor *build_unary(Builder *b, const Value *v) {
  for (int i = 0; i < COUNT_OF(UNARY_OPS); i++) {
    if (!value_is(v, UNARY_OPS[i].op)) continue;
    bool widens = v->dtype == BF16 && !UNARY_OPS[i].has_bf16;
    Tensor *x = with_whole_rows(b, widens ? f32_operand(b, v, 0) : operand(b, v, 0));
    if (json_is_true(argument(v, "approximate"))) return CALL(ggml_gelu, x);
    return note_call(b, UNARY_OPS[i].function(b->session->ctx, x), UNARY_OPS[i].name,
                     (const char *[]){x->name, NULL});
  }
  decline(b, "the op %s", v->op);
}

// Folded axes repeat as a whole, so only the outer ones among them can be broadcast.
static void check_broadcast(Builder *b, const Value *x, const Value *result) {
  bool is_kept = false;
  for (int axis = 0; axis <= x->rank - GGML_MAX_DIMS; axis++) {
    if (is_kept && x->shape[axis] != result->shape[result->rank - x->rank + axis])
      decline(b, "a rank above %d", GGML_MAX_DIMS);
    is_kept |= x->shape[axis] > 1;
  }
}

static Tensor *build_expand(Builder *b, const Value *v) {
  check_broadcast(b, v->operands[0], v);
  return repeated(b, operand(b, v, 0), shape_of(v));
}

// ggml broadcasts only the second operand.
static Tensor *build_binary(Builder *b, const Value *v) {
  const Value *right = v->operands[1];
  check_broadcast(b, right, v);
  Tensor *x = with_whole_rows(b, build_expand(b, v));
  if (value_is(v, "mul") && right == v->operands[0]) return CALL(ggml_sqr, x);
  if (value_is(v, "mul") && v->dtype == F32 && value_is(right, "const")) {
    x = dense(b, x);
    return CALL(ggml_scale, x, (float)right->literal);
  }
  Tensor *y = operand(b, v, 1);
  if (value_is(v, "add")) return CALL(ggml_add, x, y);
  if (value_is(v, "sub")) return CALL(ggml_sub, x, y);
  return value_is(v, "mul") ? CALL(ggml_mul, x, y) : CALL(ggml_div, x, y);
}

static Tensor *build_identity(Builder *b, const Value *v) { return operand(b, v, 0); }

static Tensor *build_contiguous(Builder *b, const Value *v) {
  Tensor *x = operand(b, v, 0);
  return CALL(ggml_cont, x);
}

static Tensor *build_cast(Builder *b, const Value *v) {
  // The way to bf16 is through f32, which has to be exact.
  const Value *x = v->operands[0];
  for (int64_t i = 0; x->dtype == I32 && v->dtype == BF16 && i < x->elements; i++)
    if (!value_is_known(x) || fabs(value_element(x, i)) > 0x1p24)
      decline(b, "a cast from i32 to bf16 that may round twice");
  return operand(b, v, 0);
}

static Tensor *build_const(Builder *b, const Value *v) {
  return filled(b, ggml_types[v->dtype], shape_of(v), v->literal);
}

static Tensor *build_arange(Builder *b, const Value *v) {
  return CALL(ggml_arange, 0.0F, (float)v->elements, 1.0F);
}

static const struct {
  const char *ops;
  Translation *build;
} TRANSLATIONS[] = {
    {" input ", build_input},
    {" const ", build_const},
    {" arange ", build_arange},
    {" add sub mul div ", build_binary},
    {" cast ", build_cast},
    {" reshape detach contiguous_backward ", build_identity},
    {" contiguous ", build_contiguous},
    {" permute ", build_permute},
    {" expand ", build_expand},
    {" shrink slice ", build_slice},
    {" flip ", build_flip},
    {" pad ", build_pad},
    {" concat stack ", build_join},
    {" gather ", build_gather},
    {" sum mean ", build_reduction},
    {" softmax cumsum sort ", build_along_axis},
    {" rms_norm layer_norm ", build_norm},
    {" matmul ", build_matmul},
    {" attention ", build_attention},
    {" dequantize ", build_dequantize},
    {" conv1d conv2d conv3d ", build_conv},
    {" conv_transpose1d conv_transpose2d ", build_conv_transpose},
    {" maxpool1d maxpool2d avgpool1d avgpool2d ", build_pool},
    {" resize ", build_resize},
};

Tensor *tensor_of(Builder *b, Value *v) {
  if (v->tensor) return v->tensor;
  if (!v->elements) decline(b, "an empty tensor");
  char word[64];
  snprintf(word, sizeof word, " %s ", v->op);
  Translation *build = build_unary;
  for (int i = 0; i < COUNT_OF(TRANSLATIONS); i++)
    if (strstr(TRANSLATIONS[i].ops, word)) build = TRANSLATIONS[i].build;
  return v->tensor = reshaped(b, converted(b, build(b, v), ggml_types[v->dtype]), shape_of(v));
}

Tensor *operand(Builder *b, const Value *v, int index) { return tensor_of(b, v->operands[index]); }

Tensor *f32_operand(Builder *b, const Value *v, int index) {
  return converted(b, operand(b, v, index), GGML_TYPE_F32);
}
