#include "oracle/ports/ggml/builder.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

// One call of ggml's may make this many tensors.
enum { MOST_TENSORS_A_CALL = 16, TEXT_BYTES = 32 };

void decline(Builder *b, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(b->reason, sizeof b->reason, format, arguments);
  va_end(arguments);
  longjmp(b->declined, 1);
}

void write_line(Builder *b, const char *format, ...) {
  if (!b->source) return;
  va_list arguments;
  va_start(arguments, format);
  fputs("  ", b->source);
  vfprintf(b->source, format, arguments);
  fputs("\n", b->source);
  va_end(arguments);
}

const char *tensor_text(Builder *b, const char *spelling, const Tensor *t) {
  (void)b, (void)spelling;
  return t ? t->name : "NULL";
}

const char *type_text(Builder *b, const char *spelling, enum ggml_type type) {
  (void)spelling;
  char *text = allocate(b->memory, TEXT_BYTES, 1);
  snprintf(text, TEXT_BYTES, "GGML_TYPE_%s", ggml_type_name(type));
  for (char *c = text; *c; c++) *c = (char)toupper(*c);
  return text;
}

const char *integer_text(Builder *b, const char *spelling, int64_t number) {
  if (strstr(spelling, "GGML_") == spelling) return spelling;
  char *text = allocate(b->memory, TEXT_BYTES, 1);
  snprintf(text, TEXT_BYTES, "%" PRId64, number);
  return text;
}

const char *float_text(Builder *b, const char *spelling, double number) {
  (void)spelling;
  if (!isfinite(number)) return isnan(number) ? "NAN" : number < 0 ? "-INFINITY" : "INFINITY";
  if (number == 0 && signbit(number)) return "-0.0";
  char *text = allocate(b->memory, TEXT_BYTES, 1);
  snprintf(text, TEXT_BYTES, "%.10g", number);
  return text;
}

Tensor *note_call(Builder *b, Tensor *result, const char *function, const char *const *arguments) {
  struct ggml_context *ctx = b->session->ctx;
  if (ggml_get_mem_size(ctx) - ggml_used_mem(ctx) < MOST_TENSORS_A_CALL * ggml_tensor_overhead())
    decline(b, "more than %d tensors", MOST_TENSORS);
  ggml_format_name(result, "t%d", b->tensors++);
  if (!b->source) return result;
  fprintf(b->source, "  Tensor *%s = %s(s.ctx", result->name, function);
  for (; *arguments; arguments++) fprintf(b->source, ", %s", *arguments);
  fputs(");\n", b->source);
  return result;
}

Shape shape_of(const Value *v) {
  Shape shape = {{1, 1, 1, 1}};
  for (int back = 0; back < v->rank; back++)
    shape.ne[back < GGML_MAX_DIMS ? back : GGML_MAX_DIMS - 1] *= v->shape[v->rank - 1 - back];
  return shape;
}

Shape shape_of_tensor(const Tensor *t) { return (Shape){{t->ne[0], t->ne[1], t->ne[2], t->ne[3]}}; }

static bool has_shape(const Tensor *t, Shape shape) {
  return memcmp(t->ne, shape.ne, sizeof shape.ne) == 0;
}

static int64_t elements_in(Shape shape) {
  return shape.ne[0] * shape.ne[1] * shape.ne[2] * shape.ne[3];
}

int dimension_of(Builder *b, const Value *v, int64_t axis) {
  if (v->rank > GGML_MAX_DIMS) decline(b, "a rank above %d", GGML_MAX_DIMS);
  return v->rank - 1 - (int)axis;
}

Tensor *new_tensor(Builder *b, enum ggml_type type, Shape shape) {
  return CALL(ggml_new_tensor_4d, type, shape.ne[0], shape.ne[1], shape.ne[2], shape.ne[3]);
}

void write_contents(Builder *b, const Tensor *t, const void *bytes) {
  if (!b->source) return;
  bool is_number = t->type == GGML_TYPE_F32 || t->type == GGML_TYPE_I32;
  bool is_half = t->type == GGML_TYPE_F16 || t->type == GGML_TYPE_BF16;
  const char *element = is_number ? (t->type == GGML_TYPE_F32 ? "float" : "int32_t")
                        : is_half ? "uint16_t"
                                  : "uint8_t";
  fprintf(b->source, "  static const %s %s_data[] = {", element, t->name);
  int64_t count = is_number || is_half ? ggml_nelements(t) : (int64_t)ggml_nbytes(t);
  for (int64_t i = 0; i < count; i++) {
    fputs(!i ? "" : i % 8 ? ", " : ",\n      ", b->source);
    if (is_number)
      fputs(float_text(b, "", number_at(t->type, bytes, i)), b->source);
    else
      fprintf(b->source, "%#x",
              is_half ? ((const uint16_t *)bytes)[i] : ((const uint8_t *)bytes)[i]);
  }
  fputs("};\n", b->source);
}

Tensor *leaf(Builder *b, enum ggml_type type, Shape shape, const void *bytes) {
  Tensor *t = new_tensor(b, type, shape);
  write_contents(b, t, bytes);
  write_line(b, "session_upload(&s, %s, %s_data);", t->name, t->name);
  session_upload(b->session, t, bytes);
  return t;
}

Tensor *leaf_of_numbers(Builder *b, enum ggml_type type, Shape shape, const double *numbers) {
  void *bytes = allocate(b->memory, elements_in(shape), ggml_type_size(type));
  for (int64_t i = 0; i < elements_in(shape); i++) switch (type) {
    case GGML_TYPE_F32: ((float *)bytes)[i] = (float)numbers[i]; break;
    case GGML_TYPE_F16: ((ggml_fp16_t *)bytes)[i] = ggml_fp32_to_fp16((float)numbers[i]); break;
    case GGML_TYPE_BF16: ((ggml_bf16_t *)bytes)[i] = ggml_fp32_to_bf16((float)numbers[i]); break;
    case GGML_TYPE_I32: ((int32_t *)bytes)[i] = (int32_t)numbers[i]; break;
    default: ((uint8_t *)bytes)[i] = (uint8_t)(int)numbers[i];
    }
  return leaf(b, type, shape, bytes);
}

Tensor *leaf_of_known(Builder *b, enum ggml_type type, const Value *known) {
  double *numbers = allocate(b->memory, known->elements, sizeof *numbers);
  for (int64_t i = 0; i < known->elements; i++) numbers[i] = value_element(known, i);
  return leaf_of_numbers(b, type, shape_of(known), numbers);
}

Tensor *filled(Builder *b, enum ggml_type type, Shape shape, double number) {
  double *numbers = allocate(b->memory, elements_in(shape), sizeof *numbers);
  for (int64_t i = 0; i < elements_in(shape); i++) numbers[i] = number;
  return leaf_of_numbers(b, type, shape, numbers);
}

// ggml_is_contiguous passes over the stride of a dimension of size 1, but kernels assert on it.
Tensor *with_whole_rows(Builder *b, Tensor *t) {
  return t->nb[0] == ggml_type_size(t->type) ? t : CALL(ggml_cont, t);
}

Tensor *dense(Builder *b, Tensor *t) {
  size_t stride = ggml_type_size(t->type);
  for (int i = 0; i < GGML_MAX_DIMS; stride *= t->ne[i++])
    if (t->nb[i] != stride) return CALL(ggml_cont, t);
  return t;
}

Tensor *reshaped(Builder *b, Tensor *t, Shape shape) {
  if (has_shape(t, shape)) return t;
  t = dense(b, t);
  return CALL(ggml_reshape_4d, t, shape.ne[0], shape.ne[1], shape.ne[2], shape.ne[3]);
}

Tensor *repeated(Builder *b, Tensor *t, Shape shape) {
  if (has_shape(t, shape)) return t;
  t = with_whole_rows(b, t);
  return CALL(ggml_repeat_4d, t, shape.ne[0], shape.ne[1], shape.ne[2], shape.ne[3]);
}

Tensor *swapped(Builder *b, Tensor *t, int dimension, int other) {
  if (dimension == other) return t;
  int to[] = {0, 1, 2, 3};
  to[dimension] = other, to[other] = dimension;
  return CALL(ggml_permute, t, to[0], to[1], to[2], to[3]);
}

Tensor *viewed(Builder *b, Tensor *t, Shape shape, const size_t *strides, size_t offset) {
  Tensor *view = CALL(ggml_view_4d, t, shape.ne[0], shape.ne[1], shape.ne[2], shape.ne[3],
                      strides[1], strides[2], strides[3], offset);
  // No call takes the first stride.
  if (view->nb[0] != strides[0]) write_line(b, "%s->nb[0] = %zu;", view->name, strides[0]);
  view->nb[0] = strides[0];
  return view;
}

Tensor *converted(Builder *b, Tensor *t, enum ggml_type type) {
  if (t->type == type) return t;
  // Integers convert only to and from f32.
  bool has_integers = type == GGML_TYPE_I32 || t->type == GGML_TYPE_I32;
  if (has_integers && type != GGML_TYPE_F32) t = converted(b, t, GGML_TYPE_F32);
  return CALL(ggml_cast, t, type);
}
