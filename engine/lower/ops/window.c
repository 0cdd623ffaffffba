// Convolution and pools, as reductions over the unfolded windows of [N, C, the spatial axes...].
#include <inttypes.h>

#include "engine/lower/trace/statement.h"

enum { SPATIAL = 2 }; // the first spatial axis

// The last axes, once unfolded.
static unsigned taps_of(const Windows *w) { return ((1U << w->rank) - 1) << (SPATIAL + w->rank); }

static int64_t span_of(const Windows *w, int side) {
  return w->dilation[side] * (w->kernel[side] - 1) + 1;
}

// In two dimensions, [N, C, H, W] to [N, C, OH, OW, KH, KW].
static const UOp *unfold(Pool *pool, const UOp *x, const Windows *w, const UOp *fill) {
  Dims dims = dims_of(x), leading = dims_filled(uop_rank(x), uop_index(pool, 0));
  for (int side = 0; side < w->rank; side++) {
    leading.sizes[SPATIAL + side] = uop_index(pool, w->padding[side][0]);
    dims.sizes[SPATIAL + side] =
        size_add_int(pool, dims.sizes[SPATIAL + side], w->padding[side][0] + w->padding[side][1]);
  }
  const UOp *padded = dims_shape(pool, &dims);
  x = view_pad(pool, x, padded, dims_shape(pool, &leading), fill);
  for (int side = 0; side < w->rank; side++) {
    const UOp *slack = size_add_int(pool, dims.sizes[SPATIAL + side], -span_of(w, side));
    if (uop_is_const(slack)) slack = uop_index(pool, slack->arg.i / w->stride[side]);
    dims.sizes[SPATIAL + side] = size_add_int(pool, slack, 1);
    dims_insert(&dims, dims.rank, uop_index(pool, w->kernel[side]));
    const UOp *shape = dims_shape(pool, &dims), *stride = uop_index(pool, w->stride[side]);
    x = UOP(pool, OP_WINDOW, SPATIAL + side, x, shape, stride, uop_index(pool, w->dilation[side]));
  }
  return x;
}

// Each position of the input collects, for each tap, the window that reads it there, if one does.
static const UOp *fold(Pool *pool, const UOp *windows, const Windows *w, const UOp *shape) {
  const UOp *reads = uop_bool(pool, true);
  Dims all = dims_of(windows);
  for (int side = 0; side < w->rank; side++) all.sizes[SPATIAL + side] = shape->src[SPATIAL + side];
  for (int side = 0; side < w->rank; side++) {
    int axis = SPATIAL + side;
    const UOp *count = uop_size(windows, axis),
              *here = shape_with_size(pool, windows->shape, axis, shape->src[axis]);
    const UOp *starts[2], *shapes[2] = {here, dims_shape(pool, &all)};
    for (int i = 0; i < 2; i++) {
      const UOp *reach = uop_binary_int(
          pool, OP_MUL, view_positions(pool, shapes[i], axis + w->rank), w->dilation[side]);
      const UOp *position =
          uop_binary_int(pool, OP_ADD, view_positions(pool, shapes[i], axis), w->padding[side][0]);
      starts[i] = uop_binary(pool, OP_SUB, position, reach);
    }
    windows = UOP(pool, OP_GATHER, axis, windows,
                  uop_binary_int(pool, OP_DIV, starts[0], w->stride[side]));
    const UOp *end = size_mul(pool, count, uop_index(pool, w->stride[side]));
    reads = uop_binary(pool, OP_AND, reads, uop_binary(pool, OP_LE, uop_index(pool, 0), starts[1]));
    reads = uop_binary(pool, OP_AND, reads, uop_binary(pool, OP_LT, starts[1], end));
    reads = uop_binary(
        pool, OP_AND, reads,
        uop_binary_int(pool, OP_EQ, uop_binary_int(pool, OP_MOD, starts[1], w->stride[side]), 0));
  }
  const UOp *terms = uop_where(pool, reads, windows, uop_int(pool, windows->dtype, 0));
  return view_reshape(pool, view_reduce(pool, OP_ADD, terms, taps_of(w)), shape);
}

static Term *term_unfold(Tracer *t, Term *x, const Windows *w, const UOp *fill);

static Term *adjoint_of_fold(Tracer *t, Term *y, Term *g, int operand) {
  (void)operand;
  return term_unfold(t, g, y->windows, uop_int(t->pool, term_dtype(g), 0));
}

static Term *adjoint_of_unfold(Tracer *t, Term *y, Term *g, int operand) {
  Term *term = term_new(t, fold(t->pool, term_use(t, g), y->windows, term_shape(y->in[operand])),
                        adjoint_of_fold, &g, 1);
  term->windows = y->windows;
  return term;
}

static Term *term_unfold(Tracer *t, Term *x, const Windows *w, const UOp *fill) {
  Term *term = term_new(t, unfold(t->pool, term_use(t, x), w, fill), adjoint_of_unfold, &x, 1);
  term->windows = w;
  return term;
}

static bool is_in_range(Statement *s, const char *name, int64_t value, int64_t least) {
  if (value >= least && value <= MAX_STEP) return true;
  return statement_invalid(s, "the %s must be %" PRId64 " to 2^31, not %" PRId64, name, least,
                           value);
}

static bool has_window_rank(Statement *s, const Term *x) {
  int rank = SPATIAL + graph_window_rank(s->node->op);
  return term_rank(x) == rank || statement_invalid(s, "needs rank %d, but the shape is %s", rank,
                                                   statement_shape_text(s, term_shape(x)));
}

static Windows *checked_windows(Statement *s, const Term *x, const int64_t *kernel) {
  const GraphNode *node = s->node;
  Windows *w = ARENA_NEW(&s->pool->scratch, Windows, 1);
  w->rank = graph_window_rank(node->op);
  for (int side = 0; side < w->rank; side++) {
    w->kernel[side] = kernel[side], w->stride[side] = node->stride[side],
    w->dilation[side] = node->dilation[side];
    for (int end = 0; end < 2; end++)
      if (!is_in_range(s, "padding", w->padding[side][end] = node->padding[side][end], 0))
        return NULL;
    if (!is_in_range(s, "kernel", w->kernel[side], 1) ||
        !is_in_range(s, "stride", w->stride[side], 1) ||
        !is_in_range(s, "dilation", w->dilation[side], 1))
      return NULL;
    const UOp *size = term_size(x, SPATIAL + side);
    if (!uop_is_const(size) && w->stride[side] != 1)
      return statement_invalid(s, "the symbolic size %s needs a stride of 1",
                               statement_size_text(s, size));
    if (graph_op_is(node->op, IS_POOL | IS_TRANSPOSED) &&
        !statement_require(s, uop_index(s->pool, 1), size, "a spatial axis is empty"))
      return NULL;
    const UOp *padded = size_add_int(s->pool, size, w->padding[side][0] + w->padding[side][1]);
    if (!graph_op_is(node->op, IS_TRANSPOSED) &&
        !statement_require(s, uop_index(s->pool, span_of(w, side)), padded,
                           "the window is larger than the padded input"))
      return NULL;
  }
  return w;
}

static const char *weights_mismatch(Statement *s, const Term *x, const Term *weights) {
  int64_t groups = s->node->groups;
  bool is_transposed = graph_op_is(s->node->op, IS_TRANSPOSED);
  const UOp *first = term_size(weights, 0);
  if (groups < 1) return "groups must be at least 1";
  if (groups > 1 && (!uop_is_const(first) || first->arg.i % groups))
    return is_transposed ? "groups does not divide the input channels"
                         : "groups does not divide the output channels";
  if ((is_transposed ? first
                     : size_mul(s->pool, term_size(weights, 1), uop_index(s->pool, groups))) !=
      term_size(x, 1))
    return is_transposed ? "the input channels are not those of the weights"
                         : "the input channels are not groups times those of the weights";
  for (int axis = SPATIAL; axis < term_rank(weights); axis++)
    if (!uop_is_const(term_size(weights, axis))) return "the kernel's size is symbolic";
  return NULL;
}

static const UOp *in_one_group(Pool *pool, const UOp *channels, int64_t groups) {
  return groups == 1 ? channels : uop_index(pool, channels->arg.i / groups);
}

// Both operands are laid out over [N, groups, O / groups, C / groups, the windows..., the taps...].
static Term *convolve(Tracer *t, Term *x, Term *weights, const Windows *w, int64_t group_count) {
  Pool *pool = t->pool;
  Term *windows = term_unfold(t, x, w, uop_int(pool, term_dtype(x), 0));
  const UOp *one = uop_index(pool, 1), *groups = uop_index(pool, group_count),
            *batch = term_size(x, 0);
  const UOp *outputs = term_size(weights, 0), *channels = term_size(weights, 1);
  Dims of_windows = {4, {batch, groups, one, channels}}, result = {2, {batch, outputs}};
  Dims of_weights = {4, {one, groups, in_one_group(pool, outputs, group_count), channels}};
  for (int axis = SPATIAL; axis < term_rank(windows); axis++) {
    bool is_tap = taps_of(w) >> axis & 1;
    dims_insert(&of_windows, of_windows.rank, term_size(windows, axis));
    dims_insert(&of_weights, of_weights.rank, is_tap ? term_size(windows, axis) : one);
    if (!is_tap) dims_insert(&result, result.rank, term_size(windows, axis));
  }
  windows = term_as_layout(term_reshape_dims(t, windows, &of_windows), x);
  weights = term_as_layout(term_reshape_dims(t, weights, &of_weights), weights);
  return term_reshape_dims(t, term_contract(t, windows, weights, 1U << 3 | taps_of(w) << 2),
                           &result);
}

static Term *padded_along(Tracer *t, Term *x, int axis, int64_t before, int64_t after) {
  Pool *pool = t->pool;
  Dims leading = dims_filled(term_rank(x), uop_index(pool, 0));
  leading.sizes[axis] = uop_index(pool, before);
  const UOp *shape = shape_with_size(pool, term_shape(x), axis,
                                     size_add_int(pool, term_size(x, axis), before + after));
  return term_pad(t, x, shape, dims_shape(pool, &leading), uop_int(pool, term_dtype(x), 0));
}

// Spaces the elements a stride apart, and frames them so that each window of stride 1 is one
// result.
static Term *framed_for_transpose(Statement *s, Term *x, const Windows *w, int side) {
  Tracer *t = s->t;
  Pool *pool = s->pool;
  int axis = SPATIAL + side;
  int64_t stride = w->stride[side], extra = s->node->output_padding[side],
          reach = span_of(w, side) - 1;
  if (extra < 0 || extra >= wide_max(stride, w->dilation[side]))
    return statement_invalid(
        s, "the output_padding must be from 0 and below the stride or the dilation, not %" PRId64,
        extra);
  const UOp *spaced = size_mul(pool, term_size(x, axis), uop_index(pool, stride));
  const UOp *results = size_add_int(
      pool, spaced, reach + 1 - stride + extra - w->padding[side][0] - w->padding[side][1]);
  if (!statement_require(s, uop_index(pool, 1), results, "the padding leaves nothing")) return NULL;
  if (stride > 1) {
    const UOp *shape = shape_with_size(pool, term_shape(x), axis, spaced);
    Dims dims = dims_of(x->uop);
    dims_insert(&dims, axis + 1, uop_index(pool, 1));
    x = term_reshape(t, padded_along(t, term_reshape_dims(t, x, &dims), axis + 1, 0, stride - 1),
                     shape);
  }
  return term_slice(t, padded_along(t, x, axis, reach, reach + extra), axis,
                    uop_index(pool, w->padding[side][0]), size_add_int(pool, results, reach));
}

static Term *lower_transposed(Statement *s, Term *x, Term *weights, Windows *w) {
  Tracer *t = s->t;
  int64_t groups = s->node->groups;
  for (int side = 0; side < w->rank; side++) {
    if (!(x = framed_for_transpose(s, x, w, side))) return NULL;
    w->stride[side] = 1, w->padding[side][0] = w->padding[side][1] = 0;
  }
  Dims split = dims_of(weights->uop), turned = split;
  turned.sizes[0] = size_mul(s->pool, split.sizes[1], uop_index(s->pool, groups));
  turned.sizes[1] = split.sizes[0] = in_one_group(s->pool, split.sizes[0], groups);
  dims_insert(&split, 0, uop_index(s->pool, groups));
  weights = term_permute(t, term_reshape_dims(t, weights, &split), (int[]){0, 2, 1, 3, 4, 5});
  return convolve(t, x, term_flip(t, term_reshape_dims(t, weights, &turned), taps_of(w) >> w->rank),
                  w, groups);
}

Term *lower_conv(Statement *s) {
  Term *in[2];
  if (!statement_operands(s, ~0U, NUMBERS, in) || !has_window_rank(s, in[0]) ||
      !has_window_rank(s, in[1]))
    return NULL;
  Term *x = in[0], *weights = in[1];
  const char *cause = weights_mismatch(s, x, weights);
  if (cause)
    return statement_invalid(s, "shapes %s and %s, groups=%" PRId64 ": %s",
                             statement_shape_text(s, term_shape(x)),
                             statement_shape_text(s, term_shape(weights)), s->node->groups, cause);
  int64_t kernel[MAX_WINDOW_RANK] = {0};
  for (int axis = SPATIAL; axis < term_rank(weights); axis++)
    kernel[axis - SPATIAL] = term_size(weights, axis)->arg.i;
  Windows *w = checked_windows(s, x, kernel);
  if (!w) return NULL;
  return graph_op_is(s->node->op, IS_TRANSPOSED) ? lower_transposed(s, x, weights, w)
                                                 : convolve(s->t, x, weights, w, s->node->groups);
}

Term *lower_pool(Statement *s) {
  Tracer *t = s->t;
  Pool *pool = s->pool;
  bool is_max = !graph_op_is(s->node->op, IS_FUSED), is_padded = false;
  Term *x = statement_operand(s, 0, is_max ? NUMBERS : FLOATS), *pooled;
  const Windows *w = x && has_window_rank(s, x) ? checked_windows(s, x, s->node->kernel) : NULL;
  if (!w) return NULL;
  for (int side = 0; side < w->rank; side++) {
    Wide widest = wide_max(w->padding[side][0], w->padding[side][1]);
    if (widest >= w->kernel[side])
      return statement_invalid(s, "the padding must be less than the kernel");
    is_padded |= widest > 0;
  }
  DType dtype = term_dtype(x);
  unsigned taps = taps_of(w);
  const UOp *inside = unfold(pool, view_broadcast(pool, uop_bool(pool, true), term_shape(x)), w,
                             uop_bool(pool, false));
  Term *windows = term_unfold(
      t, x, w, uop_const(pool, dtype, scalar_identity(is_max ? OP_MAX : OP_ADD, dtype)));
  if (is_max) {
    pooled = term_extreme(t, OP_MAX, windows, taps, term_leaf(t, inside));
  } else {
    pooled = term_mean(t, windows, taps,
                       is_padded ? view_reduce(pool, OP_ADD, uop_cast(pool, inside, DT_I64), taps)
                                 : shape_product(pool, inside->shape, taps));
  }
  return term_reshape(t, pooled, shape_without(pool, term_shape(pooled), taps));
}
