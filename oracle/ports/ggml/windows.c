// Convolutions, pools and resizing. Their kernels take dense images in f32.
#include <string.h>

#include "oracle/ports/ggml/builder.h"

// By ggml's dimensions, so the width comes first.
typedef struct {
  int rank, kernel[3], stride[3], padding[3], dilation[3];
} Window;

static Window window_of(const Value *v) {
  Window w = {v->rank - 2, {1, 1, 1}, {1, 1, 1}, {0, 0, 0}, {1, 1, 1}};
  for (int i = 0, axis = w.rank - 1; axis >= 0; i++, axis--) {
    w.kernel[i] = (int)integer_at(argument(v, "kernel"), axis);
    w.stride[i] = (int)integer_at(argument(v, "stride"), axis);
    w.padding[i] = (int)integer_at(argument(v, "padding"), axis);
    w.dilation[i] = (int)integer_at(argument(v, "dilation"), axis);
  }
  return w;
}

static Tensor *image_of(Builder *b, const Value *v) { return dense(b, f32_operand(b, v, 0)); }

static Tensor *weights_of(Builder *b, const Value *v) {
  return dense(b, v->dtype == F16 ? operand(b, v, 1) : f32_operand(b, v, 1));
}

static Tensor *with_height_one(Builder *b, Tensor *t) {
  return reshaped(b, t, (Shape){{t->ne[0], 1, t->ne[1], t->ne[2]}});
}

static Tensor *conv3d(Builder *b, const Value *v, Tensor *k, Tensor *x, Window w) {
  int channels = (int)v->operands[0]->shape[1], *s = w.stride, *p = w.padding, *d = w.dilation;
  if (b->uses[USES_IM2COL])
    return CALL(ggml_conv_3d, k, x, channels, s[0], s[1], s[2], p[0], p[1], p[2], d[0], d[1], d[2]);
  return CALL(ggml_conv_3d_direct, k, x, s[0], s[1], s[2], p[0], p[1], p[2], d[0], d[1], d[2],
              channels, (int)v->shape[0], (int)v->shape[1]);
}

Tensor *build_conv(Builder *b, const Value *v) {
  Window w = window_of(v);
  int *s = w.stride, *p = w.padding, *d = w.dilation;
  int64_t groups = integer_argument(v, "groups");
  bool is_depthwise = w.rank < 3 && groups == v->shape[1] && groups == v->operands[0]->shape[1];
  if (groups > 1 && !is_depthwise) decline(b, "groups, unless there is one for each channel");
  Tensor *x = image_of(b, v), *k = weights_of(b, v);
  if (w.rank == 3) return conv3d(b, v, k, x, w);
  // ggml_conv_1d unfolds its image into f16.
  if (w.rank == 1 && v->dtype == F16 && groups == 1 && b->uses[USES_IM2COL])
    return CALL(ggml_conv_1d, k, x, s[0], p[0], d[0]);
  if (w.rank == 1) x = with_height_one(b, x), k = with_height_one(b, k);
  if (groups > 1) {
    k = converted(b, k, GGML_TYPE_F32);
    return CALL(ggml_conv_2d_dw_direct, k, x, s[0], s[1], p[0], p[1], d[0], d[1]);
  }
  return b->uses[USES_IM2COL] ? CALL(ggml_conv_2d, k, x, s[0], s[1], p[0], p[1], d[0], d[1])
                              : CALL(ggml_conv_2d_direct, k, x, s[0], s[1], p[0], p[1], d[0], d[1]);
}

// ggml has only the stride. Padding crops the result.
Tensor *build_conv_transpose(Builder *b, const Value *v) {
  Window w = window_of(v);
  bool is_plain = integer_argument(v, "groups") == 1 && w.stride[0] == w.stride[w.rank - 1];
  for (int i = 0; i < w.rank; i++)
    is_plain &= w.dilation[i] == 1 &&
                integer_at(argument(v, "output_padding"), w.rank - 1 - i) <= w.padding[i];
  if (!is_plain)
    decline(b, "a transposed convolution with groups, dilation, two strides or output padding");
  if (w.rank == 1 && v->shape[0] > 1) decline(b, "a batch in conv_transpose1d");
  Tensor *x = image_of(b, v), *k = weights_of(b, v);
  Tensor *y = w.rank == 1 ? CALL(ggml_conv_transpose_1d, k, x, w.stride[0], 0, 1)
                          : CALL(ggml_conv_transpose_2d_p0, k, x, w.stride[0]);
  if (!w.padding[0] && !w.padding[1]) return y;
  return viewed(b, y, shape_of(v), y->nb, w.padding[0] * y->nb[0] + w.padding[1] * y->nb[1]);
}

Tensor *build_pool(Builder *b, const Value *v) {
  Window w = window_of(v);
  int *k = w.kernel, *s = w.stride, *p = w.padding;
  bool averages = strstr(v->op, "avg") == v->op;
  if (averages && w.rank == 2 && (p[0] || p[1]))
    decline(b, "a padded avgpool2d, since ggml counts the padding");
  Tensor *x = image_of(b, v);
  if (w.rank == 1)
    return averages ? CALL(ggml_pool_1d, x, GGML_OP_POOL_AVG, k[0], s[0], p[0])
                    : CALL(ggml_pool_1d, x, GGML_OP_POOL_MAX, k[0], s[0], p[0]);
  return averages ? CALL(ggml_pool_2d, x, GGML_OP_POOL_AVG, k[0], k[1], s[0], s[1], p[0], p[1])
                  : CALL(ggml_pool_2d, x, GGML_OP_POOL_MAX, k[0], k[1], s[0], s[1], p[0], p[1]);
}

static bool has_word(const Value *v, const char *name, const char *word) {
  return strcmp(json_string_value(argument(v, name)), word) == 0;
}

Tensor *build_resize(Builder *b, const Value *v) {
  dimension_of(b, v, 0);
  bool is_nearest = has_word(v, "mode", "nearest");
  if (is_nearest != has_word(v, "coordinates", "asymmetric"))
    decline(b, "these coordinates with this mode of resize");
  Tensor *x = f32_operand(b, v, 0);
  Shape to = shape_of(v);
  if (is_nearest)
    return CALL(ggml_interpolate, x, to.ne[0], to.ne[1], to.ne[2], to.ne[3],
                GGML_SCALE_MODE_NEAREST);
  int mode = has_word(v, "mode", "linear") ? GGML_SCALE_MODE_BILINEAR : GGML_SCALE_MODE_BICUBIC;
  if (has_word(v, "coordinates", "align_corners")) mode |= GGML_SCALE_FLAG_ALIGN_CORNERS;
  int changed[GGML_MAX_DIMS] = {0}, count = 0;
  for (int i = 0; i < GGML_MAX_DIMS; i++)
    if (to.ne[i] != x->ne[i]) changed[count++] = i;
  if (count > 2) decline(b, "interpolation along more than two axes");
  if (count == 0) return x;
  // ggml interpolates along dimensions 0 and 1, even where one of them keeps its size.
  x = swapped(b, x, 0, changed[0]);
  if (count == 2) {
    x = swapped(b, x, 1, changed[1]);
    x = CALL(ggml_interpolate, x, to.ne[changed[0]], to.ne[changed[1]], x->ne[2], x->ne[3], mode);
    return swapped(b, swapped(b, x, 1, changed[1]), 0, changed[0]);
  }
  Shape lines = shape_of_tensor(x);
  lines.ne[0] = to.ne[changed[0]];
  x = reshaped(b, x, (Shape){{x->ne[0], 1, ggml_nrows(x), 1}});
  x = CALL(ggml_interpolate, x, lines.ne[0], 1, x->ne[2], 1, mode);
  return swapped(b, reshaped(b, x, lines), 0, changed[0]);
}
