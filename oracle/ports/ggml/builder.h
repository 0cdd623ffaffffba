// Builds a ggml graph, and can write each call that it makes as a line of C.
//
// ggml counts axes from the innermost, and has four. A value of a higher rank is held with its
// leading axes folded into the last of those.
#pragma once

#include <setjmp.h>

#include "oracle/ports/ggml/graph.h"

#define SWITCHES(X) /* name, spelling */                                                \
  X(FUSION, "fusion")                                                                   \
  X(THREADS, "threads")                                                                 \
  X(REPACKING, "repacking")                                                             \
  X(FLASH_ATTENTION, "flash-attention") /* without it, two products and soft_max_ext */ \
  X(IM2COL, "im2col")                   /* without it, the direct convolutions */

typedef enum {
#define X(name, spelling) USES_##name,
  SWITCHES(X)
#undef X
} Switch;

#define ONE_ROW(...) 0,
enum { SWITCH_COUNT = sizeof((char[]){SWITCHES(ONE_ROW)}) };

typedef struct {
  Session *session;
  struct obstack *memory;
  bool uses[SWITCH_COUNT];
  FILE *source; // NULL unless a program is being written
  int tensors;
  jmp_buf declined;
  char reason[200];
} Builder;

typedef struct {
  int64_t ne[GGML_MAX_DIMS];
} Shape;

// Unwinds to `declined`: the graph is unsupported.
_Noreturn void decline(Builder *b, const char *format, ...) __attribute__((format(printf, 2, 3)));
void write_line(Builder *b, const char *format, ...) __attribute__((format(printf, 2, 3)));
const char *float_text(Builder *b, const char *spelling, double number); // as C source

// CALL(ggml_add, x, y) is ggml_add(ctx, x, y) on the builder `b`. The arguments are evaluated
// twice, so none may build anything.
#define CALL(function, ...)                                       \
  note_call(b, function(b->session->ctx, __VA_ARGS__), #function, \
            (const char *[]){TEXTS(__VA_ARGS__), NULL})

Tensor *note_call(Builder *b, Tensor *result, const char *function, const char *const *arguments);
const char *tensor_text(Builder *b, const char *spelling, const Tensor *t);
const char *type_text(Builder *b, const char *spelling, enum ggml_type type);
const char *integer_text(Builder *b, const char *spelling, int64_t number);

// clang-format off
#define TEXT(x) \
  _Generic((x), Tensor *: tensor_text, enum ggml_type: type_text, float: float_text, \
           default: integer_text)(b, #x, x)
#define TEXTS(...) \
  FIFTEENTH(__VA_ARGS__, T14, T13, T12, T11, T10, T9, T8, T7, T6, T5, T4, T3, T2, TEXT, )(__VA_ARGS__)
// clang-format on
#define FIFTEENTH(a, b, c, d, e, f, g, h, i, j, k, l, m, n, chosen, ...) chosen
#define T2(x, ...) TEXT(x), TEXT(__VA_ARGS__)
#define T3(x, ...) TEXT(x), T2(__VA_ARGS__)
#define T4(x, ...) TEXT(x), T3(__VA_ARGS__)
#define T5(x, ...) TEXT(x), T4(__VA_ARGS__)
#define T6(x, ...) TEXT(x), T5(__VA_ARGS__)
#define T7(x, ...) TEXT(x), T6(__VA_ARGS__)
#define T8(x, ...) TEXT(x), T7(__VA_ARGS__)
#define T9(x, ...) TEXT(x), T8(__VA_ARGS__)
#define T10(x, ...) TEXT(x), T9(__VA_ARGS__)
#define T11(x, ...) TEXT(x), T10(__VA_ARGS__)
#define T12(x, ...) TEXT(x), T11(__VA_ARGS__)
#define T13(x, ...) TEXT(x), T12(__VA_ARGS__)
#define T14(x, ...) TEXT(x), T13(__VA_ARGS__)

// builder.c: leaves, and the layouts that kernels require.

Shape shape_of(const Value *v);
Shape shape_of_tensor(const Tensor *t);
int dimension_of(Builder *b, const Value *v, int64_t axis); // declines a rank above four
Tensor *new_tensor(Builder *b, enum ggml_type type, Shape shape);
// Writes a tensor's contents as an array, whose name is the tensor's with "_data".
void write_contents(Builder *b, const Tensor *t, const void *bytes);
Tensor *leaf(Builder *b, enum ggml_type type, Shape shape, const void *bytes);
Tensor *leaf_of_numbers(Builder *b, enum ggml_type type, Shape shape, const double *numbers);
Tensor *leaf_of_known(Builder *b, enum ggml_type type, const Value *known);
Tensor *filled(Builder *b, enum ggml_type type, Shape shape, double number);
Tensor *with_whole_rows(Builder *b, Tensor *t); // no gaps along dimension 0
Tensor *dense(Builder *b, Tensor *t);           // no gaps at all
Tensor *reshaped(Builder *b, Tensor *t, Shape shape);
Tensor *repeated(Builder *b, Tensor *t, Shape shape);
Tensor *swapped(Builder *b, Tensor *t, int dimension, int other);
Tensor *viewed(Builder *b, Tensor *t, Shape shape, const size_t *strides, size_t offset);
Tensor *converted(Builder *b, Tensor *t, enum ggml_type type);

// ops.c

// Builds it if need be, so a value that no output needs is never built.
Tensor *tensor_of(Builder *b, Value *v);
Tensor *operand(Builder *b, const Value *v, int index);
Tensor *f32_operand(Builder *b, const Value *v, int index); // for kernels that have no other type

// The result may be in f32 or have another shape, since tensor_of converts and reshapes it.
typedef Tensor *Translation(Builder *b, const Value *v);

// movement.c
Translation build_input, build_permute, build_slice, build_flip, build_pad, build_join,
    build_gather;
// rows.c
Translation build_reduction, build_along_axis, build_norm;
// products.c
Translation build_matmul, build_attention;
Tensor *product_of_rows(Builder *b, Tensor *weights, Tensor *x);
// windows.c
Translation build_conv, build_conv_transpose, build_pool, build_resize;
// blocks.c
Translation build_dequantize;
Translation build_block_product; // NULL unless the right operand is one of ggml's block formats
