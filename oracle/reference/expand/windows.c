// Convolution, pools and their adjoints, spelled out over unfolded images.
#include <math.h>

#include "oracle/reference/expand/compose.h"

enum { SPATIAL = 2 }; // the first spatial axis

static unsigned tap_axes(const Window *window) { return ((1U << window->rank) - 1) << SPATIAL; }

// The shape of the padded image. `before` receives where the image starts in it.
static TensorType padded_type(const TensorType *image, const Window *window, int64_t *before) {
  TensorType padded = *image;
  for (int i = 0; i < window->rank; i++) {
    before[SPATIAL + i] = window->before[i];
    padded.shape[SPATIAL + i] += window->before[i] + window->after[i];
  }
  return padded;
}

static FlatNode *windows_of(FlatProgram *p, FlatNode *padded, const Window *window) {
  TensorType shape = padded->type;
  shape.rank += window->rank;
  ViewAxis axes[MAX_RANK] = {{0, 1}, {1, 1}};
  for (int i = 0, axis = SPATIAL; i < window->rank; i++, axis++) {
    int64_t reach = window->dilation[i] * (window->kernel[i] - 1) + 1;
    shape.shape[axis] = window->kernel[i];
    shape.shape[axis + window->rank] = (padded->type.shape[axis] - reach) / window->stride[i] + 1;
    axes[axis] = (ViewAxis){axis, window->dilation[i]};
    axes[axis + window->rank] = (ViewAxis){axis, window->stride[i]};
  }
  return compose_view(p, padded, &shape, axes, NULL);
}

// [N, channels, the windows...] for an unfolded image.
static TensorType result_type(const TensorType *windows, const Window *window, int64_t channels) {
  TensorType result = {.rank = SPATIAL + window->rank, .shape = {windows->shape[0], channels}};
  for (int axis = SPATIAL; axis < result.rank; axis++)
    result.shape[axis] = windows->shape[axis + window->rank];
  return result;
}

static FlatNode *derive(FlatProgram *p, FlatNode *y, GraphOp op, FlatNode *const *inputs, int count,
                        const Window *window) {
  flat_derive(p, y, op, inputs, count);
  y->origin.window = arena_copy(&p->arena, window, 1, sizeof *window);
  return y;
}

static FlatNode *compose_unfold(FlatProgram *p, FlatNode *x, const Window *window, FlatNode *fill) {
  int64_t before[MAX_RANK] = {0};
  TensorType shape = padded_type(&x->type, window, before);
  FlatNode *padded =
      tensor_type_equal(&shape, &x->type) ? x : compose_pad(p, x, before, &shape, fill);
  return derive(p, windows_of(p, padded, window), GRAPH_GATHER, &x, 1, window);
}

FlatNode *compose_fold(FlatProgram *p, FlatNode *windows, const Window *window,
                       const TensorType *image) {
  int64_t before[MAX_RANK] = {0};
  TensorType shape = padded_type(image, window, before);
  TensorType flat = retyped(SHAPE(flat_span(&shape, 0, shape.rank)), windows->type.dtype);
  FlatNode *positions = windows_of(p, compose_iota(p, &shape), window);
  FlatNode *sums = compose_scatter_add(p, compose_constant(p, &flat, 0), positions, windows, 0);
  return compose_shrink(p, compose_reshape(p, sums, &shape), before, image);
}

static FlatNode *compose_padding(FlatProgram *p, DType dtype, GraphOp reduction) {
  long double lowest = is_float(dtype) ? -INFINITY : (long double)least_of(dtype);
  FlatNode *fill = compose_number(p, dtype, reduction == GRAPH_MAX ? lowest : 0);
  fill->padding = true;
  return fill;
}

// 1 where a window covers the image and 0 on its padding, for one channel.
static FlatNode *coverage(FlatProgram *p, const TensorType *image, const Window *window,
                          DType dtype) {
  TensorType plane = retyped(image, dtype);
  plane.shape[0] = plane.shape[1] = 1;
  FlatNode *ones = compose_constant(p, &plane, 1);
  return compose_unfold(p, ones, window, compose_number(p, dtype, 0));
}

static FlatNode *compose_window_counts(FlatProgram *p, const TensorType *image,
                                       const Window *window) {
  return compose_reduce(p, GRAPH_SUM, coverage(p, image, window, DT_I64), tap_axes(window), true);
}

// [O, C / groups, the taps...] as [groups, O / groups, terms].
static FlatNode *weight_matrices(FlatProgram *p, FlatNode *w, int64_t groups) {
  return compose_reshape(
      p, w, SHAPE(groups, w->type.shape[0] / groups, flat_span(&w->type, 1, w->type.rank)));
}

static int first_place_axis(const TensorType *windows) { return (windows->rank + SPATIAL) / 2; }

// An unfolded image as [N, groups, terms, positions].
static FlatNode *window_matrices(FlatProgram *p, FlatNode *windows, int64_t groups) {
  const TensorType *type = &windows->type;
  int places = first_place_axis(type);
  return compose_reshape(p, windows,
                         SHAPE(type->shape[0], groups, flat_span(type, 1, places) / groups,
                               flat_span(type, places, type->rank)));
}

FlatNode *compose_conv(FlatProgram *p, FlatNode *x, FlatNode *w, const Window *window) {
  FlatNode *windows = compose_unfold(p, x, window, compose_padding(p, x->type.dtype, GRAPH_SUM));
  FlatNode *weights = weight_matrices(p, w, window->groups);
  FlatNode *sums = compose_matmul(p, weights, window_matrices(p, windows, window->groups));
  TensorType result = result_type(&windows->type, window, w->type.shape[0]);
  return derive(p, compose_reshape(p, sums, &result), GRAPH_CONV2D, NODES(x, w), 2, window);
}

// Puts `stride - 1` elements of padding after each one along the axis.
static FlatNode *spaced_out(FlatProgram *p, FlatNode *x, int axis, int64_t stride, FlatNode *fill) {
  if (stride == 1) return x;
  TensorType result = x->type;
  result.shape[axis] = flat_times(result.shape[axis], stride);
  int64_t rows = flat_span(&x->type, 0, axis + 1),
          columns = flat_span(&x->type, axis + 1, result.rank);
  x = compose_reshape(p, x, SHAPE(rows, 1, columns));
  return compose_reshape(
      p, compose_pad(p, x, (int64_t[]){0, 0, 0}, SHAPE(rows, stride, columns), fill), &result);
}

// [C, O / groups, the taps...] as [O, C / groups, the taps backwards...].
static FlatNode *transposed_weights(FlatProgram *p, FlatNode *w, const Window *window) {
  TensorType shape = w->type;
  int64_t inputs = shape.shape[0] / window->groups, outputs = shape.shape[1];
  w = compose_reshape(
      p, w, SHAPE(window->groups, inputs, outputs, flat_span(&shape, SPATIAL, shape.rank)));
  shape.shape[0] = window->groups * outputs;
  shape.shape[1] = inputs;
  return compose_flip(p, compose_reshape(p, compose_swap_axes(p, w, 1, 2), &shape),
                      tap_axes(window));
}

// It is the convolution, with stride 1, of an image whose elements stand a stride apart.
FlatNode *compose_conv_transpose(FlatProgram *p, FlatNode *x, FlatNode *w, const Window *window,
                                 const TensorType *result) {
  FlatNode *fill = compose_padding(p, x->type.dtype, GRAPH_SUM);
  Window plain = *window;
  for (int i = 0, axis = SPATIAL; i < window->rank; i++, axis++) {
    x = spaced_out(p, x, axis, window->stride[i], fill);
    int64_t reach = window->dilation[i] * (window->kernel[i] - 1), before[MAX_RANK] = {0};
    TensorType padded = x->type;
    before[axis] = reach;
    padded.shape[axis] += 2 * reach + window->dilation[i]; // which has room for any output_padding
    x = compose_slice(p, compose_pad(p, x, before, &padded, fill), axis, window->before[i],
                      result->shape[axis] + reach);
    plain.stride[i] = 1;
    plain.before[i] = plain.after[i] = 0;
  }
  return compose_conv(p, x, transposed_weights(p, w, window), &plain);
}

FlatNode *compose_pool(FlatProgram *p, GraphOp op, FlatNode *x, const Window *window) {
  bool is_max = !graph_op_is(op, IS_FUSED);
  FlatNode *fill = compose_padding(p, x->type.dtype, is_max ? GRAPH_MAX : GRAPH_SUM);
  FlatNode *windows = compose_unfold(p, x, window, fill);
  FlatNode *pooled = is_max ? compose_reduce(p, GRAPH_MAX, windows, tap_axes(window), true)
                            : compose_mean(p, windows, tap_axes(window),
                                           compose_window_counts(p, &x->type, window));
  TensorType result = result_type(&windows->type, window, x->type.shape[1]);
  return derive(p, compose_reshape(p, pooled, &result), op, &x, 1, window);
}

// [N, groups, rows, positions] as [groups, rows, N * positions].
static FlatNode *batch_into_positions(FlatProgram *p, FlatNode *x) {
  const int64_t *size = x->type.shape;
  return compose_reshape(p, compose_permute(p, x, (int64_t[]){1, 2, 0, 3}),
                         SHAPE(size[1], size[2], flat_times(size[0], size[3])));
}

// Back to the shape of `windows`.
static FlatNode *batch_out_of_positions(FlatProgram *p, FlatNode *x, const TensorType *windows) {
  int places = first_place_axis(windows);
  x = compose_reshape(p, x,
                      SHAPE(flat_span(windows, 1, places), windows->shape[0],
                            flat_span(windows, places, windows->rank)));
  return compose_reshape(p, compose_swap_axes(p, x, 0, 1), windows);
}

// The batch is no batch axis of either matmul, or a later gradient would round once for each image.
static FlatNode *conv_adjoint(FlatProgram *p, const Origin *origin, FlatNode *g, int input) {
  FlatNode *x = origin->inputs[0], *w = origin->inputs[1];
  int64_t groups = origin->window->groups;
  const int64_t *size = g->type.shape;
  g = compose_reshape(
      p, g, SHAPE(size[0], groups, size[1] / groups, flat_span(&g->type, SPATIAL, g->type.rank)));
  FlatNode *rows = batch_into_positions(p, g);
  FlatNode *windows = compose_unfold(p, x, origin->window, compose_number(p, x->type.dtype, 0));
  if (input == 0) {
    FlatNode *weights = compose_swap_axes(p, weight_matrices(p, w, groups), 1, 2);
    FlatNode *spread = batch_out_of_positions(p, compose_matmul(p, weights, rows), &windows->type);
    return compose_fold(p, spread, origin->window, &x->type);
  }
  FlatNode *terms = batch_into_positions(p, window_matrices(p, windows, groups));
  return compose_reshape(p, compose_matmul(p, rows, compose_swap_axes(p, terms, 1, 2)), &w->type);
}

FlatNode *compose_window_adjoint(FlatProgram *p, FlatNode *y, FlatNode *g, int input) {
  const Origin *origin = &y->origin;
  if (graph_op_is(origin->op, IS_CONVOLUTION)) return conv_adjoint(p, origin, g, input);
  const Window *window = origin->window;
  FlatNode *x = origin->inputs[0], *shares;
  TensorType with_taps = g->type;
  for (int axis = SPATIAL; axis < g->type.rank; axis++) {
    with_taps.shape[with_taps.rank++] = with_taps.shape[axis];
    with_taps.shape[axis] = 1;
  }
  g = compose_reshape(p, g, &with_taps);
  if (graph_op_is(origin->op, IS_FUSED)) {
    shares = compose_divide_by_count(p, g, compose_window_counts(p, &x->type, window));
  } else {
    FlatNode *windows = compose_unfold(p, x, window, compose_padding(p, x->type.dtype, GRAPH_MAX));
    FlatNode *hits = compose_hits(p, GRAPH_MAX, windows, tap_axes(window));
    hits = compose_binary(p, GRAPH_AND, hits, coverage(p, &x->type, window, DT_BOOL));
    shares = compose_share(p, g, hits, tap_axes(window));
  }
  return compose_fold(p, shares, window, &x->type);
}
