// Graph ops spelled out in primitives. Arguments must be valid, and axes count from 0. Each
// function returns a fresh node that records its origin, so that it can be differentiated.
#pragma once

#include "oracle/reference/expand/flat.h"

// Sources.
FlatNode *compose_data(FlatProgram *p, const TensorType *type, const void *data);
FlatNode *compose_constant(FlatProgram *p, const TensorType *type, uint64_t bits);
FlatNode *compose_number(FlatProgram *p, DType dtype, long double value); // a scalar
FlatNode *compose_unspecified(FlatProgram *p);                            // an i64 scalar
FlatNode *compose_iota(FlatProgram *p, const TensorType *shape); // each element's position, as i64

// Elementwise ops, which broadcast.
FlatNode *compose_map(FlatProgram *p, GraphOp op, FlatNode *const *operands, int count);
FlatNode *compose_unary(FlatProgram *p, GraphOp op, FlatNode *x);
FlatNode *compose_binary(FlatProgram *p, GraphOp op, FlatNode *a, FlatNode *b);
FlatNode *compose_with(FlatProgram *p, GraphOp op, FlatNode *a, long double b);
FlatNode *compose_where(FlatProgram *p, FlatNode *condition, FlatNode *a, FlatNode *b);
FlatNode *compose_cast(FlatProgram *p, GraphOp op, FlatNode *x, DType dtype); // or bitcast

FlatNode *compose_saturating_cast(FlatProgram *p, FlatNode *x, DType dtype);
// An element that is unspecified, unless the condition holds.
FlatNode *compose_only_if(FlatProgram *p, FlatNode *condition, FlatNode *x);

// Fused ops, each as its formula.
FusedScope compose_enter(FlatProgram *p, DType outer);             // gives the scope that it was in
FlatNode *compose_widen(FlatProgram *p, FlatNode *x, DType inner); // an operand, before entering
FlatNode *compose_leave(FlatProgram *p, FusedScope around, FlatNode *y, DType dtype); // rounds once
// A bool that is true in the exact result, and that an implementation may take either way.
FlatNode *compose_undecided(FlatProgram *p);
// The value of either of two formulas. The first gives the exact result and the gradient.
FlatNode *compose_either(FlatProgram *p, FlatNode *exact, FlatNode *other);
// `x`, or `x` as it was saved in `dtype`.
FlatNode *compose_perhaps_saved(FlatProgram *p, FlatNode *x, DType dtype);
// Gives `y` the gradient of `formula`, an earlier node that has the same value.
FlatNode *compose_standing_for(FlatProgram *p, FlatNode *y, FlatNode *formula);
// Inside a fused op, a math function or its textbook formula; else NULL.
FlatNode *compose_textbook_form(FlatProgram *p, GraphOp op, FlatNode *x);
FlatNode *compose_activation(FlatProgram *p, GraphOp op, FlatNode *x, bool approximate);
FlatNode *compose_softmax(FlatProgram *p, GraphOp op, FlatNode *x, unsigned axes); // keeps dims
FlatNode *compose_softmax_adjoint(FlatProgram *p, FlatNode *y, FlatNode *g);
// Welford's updates leave an error in a mean even where the row's sum is exact. It keeps dims.
FlatNode *compose_running_mean(FlatProgram *p, FlatNode *x, unsigned axes);
FlatNode *compose_norm(FlatProgram *p, FlatNode *x, FlatNode *weight, FlatNode *bias,
                       long double eps);
// `operands` ends with the mask, which may be NULL.
FlatNode *compose_attention(FlatProgram *p, FlatNode *const *operands, const TensorType *result,
                            Attention attention);
FlatNode *compose_attention_adjoint(FlatProgram *p, FlatNode *y, FlatNode *g, int input);
// `operands` ends with the zero point, which may be NULL.
FlatNode *compose_quantisation(FlatProgram *p, GraphOp op, FlatNode *const *operands, DType dtype,
                               int axis, int64_t block);
// Replaces the two operands of a matmul by what `quantised-activations` lets a kernel multiply.
void compose_quantised_factors(FlatProgram *p, FlatNode **activations, FlatNode **weights);
FlatNode *compose_resize(FlatProgram *p, FlatNode *x, const TensorType *shape, ResizeMode mode,
                         ResizeCoordinates coordinates);

// Movement. A `shape` argument's dtype is ignored.
FlatNode *compose_identity(FlatProgram *p, FlatNode *x);
FlatNode *compose_reshape(FlatProgram *p, FlatNode *x, const TensorType *shape);
FlatNode *compose_permute(FlatProgram *p, FlatNode *x, const int64_t *order);
FlatNode *compose_swap_axes(FlatProgram *p, FlatNode *x, int a, int b);
FlatNode *compose_expand(FlatProgram *p, FlatNode *x, const TensorType *shape);
FlatNode *compose_flip(FlatProgram *p, FlatNode *x, unsigned flipped);
FlatNode *compose_shrink(FlatProgram *p, FlatNode *x, const int64_t *begin,
                         const TensorType *shape);
FlatNode *compose_slice(FlatProgram *p, FlatNode *x, int axis, int64_t begin, int64_t size);
FlatNode *compose_strided(FlatProgram *p, FlatNode *x, int axis, int64_t step); // from either end
FlatNode *compose_pad(FlatProgram *p, FlatNode *x, const int64_t *before, const TensorType *shape,
                      FlatNode *fill);
FlatNode *compose_concat(FlatProgram *p, FlatNode *const *parts, int count, int axis);
FlatNode *compose_stack(FlatProgram *p, FlatNode *const *parts, int count, int axis);

// How one axis of a view walks its operand.
typedef struct {
  int axis; // or -1, to stand still
  int64_t step;
} ViewAxis;

FlatNode *compose_view(FlatProgram *p, FlatNode *x, const TensorType *shape, const ViewAxis *axes,
                       const int64_t *begin);

// Ops along axes.
FlatNode *compose_reduce(FlatProgram *p, GraphOp op, FlatNode *x, unsigned axes, bool keepdims);
FlatNode *compose_mean(FlatProgram *p, FlatNode *x, unsigned axes, FlatNode *counts); // keeps dims
FlatNode *compose_hits(FlatProgram *p, GraphOp op, FlatNode *x, unsigned axes);
FlatNode *compose_product_of_others(FlatProgram *p, FlatNode *x, unsigned axes);
// Adds `terms` with plain adds in any order and grouping.
FlatNode *compose_add_all(FlatProgram *p, FlatNode *const *terms, int count);
FlatNode *compose_scan(FlatProgram *p, GraphOp op, FlatNode *x, int axis);
FlatNode *compose_scan_adjoint(FlatProgram *p, const Origin *origin, FlatNode *g);
// A primitive on each row along `axes`. One that `reduces` keeps those axes, with size 1.
FlatNode *compose_on_rows(FlatProgram *p, FlatNode node, FlatNode *x, unsigned axes, bool reduces);
FlatNode *compose_arg_extreme(FlatProgram *p, GraphOp op, FlatNode *x, int axis);
// The first `count` of the sorted values. Their indices are the origin's `positions`.
FlatNode *compose_sort(FlatProgram *p, FlatNode *x, int axis, bool descending, int64_t count);
FlatNode *compose_matmul(FlatProgram *p, FlatNode *a, FlatNode *b);
FlatNode *compose_matmul_to(FlatProgram *p, FlatNode *a, FlatNode *b, DType dtype);
// `sum + addend` with the addend as the start of the accumulator; NULL when `sum` is no such op.
FlatNode *compose_sum_from(FlatProgram *p, const FlatNode *sum, FlatNode *addend);

// Indexing.
FlatNode *compose_take_along_axis(FlatProgram *p, FlatNode *x, FlatNode *indices,
                                  const TensorType *result, int axis);
FlatNode *compose_dynamic_slice(FlatProgram *p, FlatNode *x, FlatNode *starts,
                                const TensorType *shape);
FlatNode *compose_scatter(FlatProgram *p, FlatNode *x, FlatNode *indices, FlatNode *values,
                          int axis);
FlatNode *compose_scatter_adjoint(FlatProgram *p, const Origin *origin, FlatNode *g, int input);
FlatNode *compose_gather(FlatProgram *p, FlatNode *x, FlatNode *indices, int axis);
FlatNode *compose_scatter_add(FlatProgram *p, FlatNode *x, FlatNode *indices, FlatNode *values,
                              int axis);
// `view` is `buffer` seen through a chain of single views and bitcasts.
FlatNode *compose_assign(FlatProgram *p, FlatNode *buffer, FlatNode *view, FlatNode *value);

// Windows. An unfolded image is [N, C, the taps of a window..., the windows...].
FlatNode *compose_fold(FlatProgram *p, FlatNode *windows, const Window *window,
                       const TensorType *image);
FlatNode *compose_conv(FlatProgram *p, FlatNode *x, FlatNode *w, const Window *window);
// The window's padding is cropped from a result that has the given shape.
FlatNode *compose_conv_transpose(FlatProgram *p, FlatNode *x, FlatNode *w, const Window *window,
                                 const TensorType *result);
FlatNode *compose_pool(FlatProgram *p, GraphOp op, FlatNode *x, const Window *window);
// The contribution of `g`, the gradient of a convolution or pool `y`, to one of its inputs.
FlatNode *compose_window_adjoint(FlatProgram *p, FlatNode *y, FlatNode *g, int input);

// Random draws.
FlatNode *compose_draw(FlatProgram *p, const TensorType *type, Draw draw);
FlatNode *compose_uniform(FlatProgram *p, const TensorType *type, double low, double high,
                          uint64_t seed);
FlatNode *compose_normal(FlatProgram *p, const TensorType *type, double mean, double std,
                         uint64_t seed);
FlatNode *compose_multinomial(FlatProgram *p, FlatNode *weights, int64_t count, bool replacement,
                              uint64_t seed);

// Gradients.
FlatNode *compose_gradient(FlatProgram *p, FlatNode *loss, FlatNode *x); // NULL through an assign
FlatNode *compose_adjoint(FlatProgram *p, FlatNode *y, FlatNode *g, int input);
FlatNode *compose_unbroadcast(FlatProgram *p, FlatNode *g, const TensorType *operand);
FlatNode *compose_divide_by_count(FlatProgram *p, FlatNode *g, FlatNode *count);
// `g`, which keeps the reduced axes, divided evenly among the hits.
FlatNode *compose_share(FlatProgram *p, FlatNode *g, FlatNode *hits, unsigned axes);

static inline TensorType retyped(const TensorType *shape, DType dtype) {
  TensorType type = *shape;
  type.dtype = dtype;
  return type;
}

// These keep a formula short. They build in the program `p`.
#define UNARY(op, x) compose_unary(p, GRAPH_##op, x)
#define BINARY(op, a, b) compose_binary(p, GRAPH_##op, a, b)
#define WITH(op, x, number) compose_with(p, GRAPH_##op, x, number)
#define CAST(x, dtype) compose_cast(p, GRAPH_CAST, x, dtype)

#define SHAPE(...) \
  (&(TensorType){.rank = COUNT_OF(((int64_t[]){__VA_ARGS__})), .shape = {__VA_ARGS__}})
