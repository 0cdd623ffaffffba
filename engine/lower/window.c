// Convolution and pools, as reductions over the unfolded windows of an NCHW tensor.
#include <inttypes.h>

#include "engine/lower/statement.h"

enum { HEIGHT = 2, TAPS = 3U << 4 }; // the first spatial axis; the last two axes once unfolded

static int64_t span_of(const Windows *w, int side) {
  return w->dilation[side] * (w->kernel[side] - 1) + 1;
}

// [N, C, H, W] to [N, C, OH, OW, KH, KW].
static const UOp *unfold(Pool *pool, const UOp *x, const Windows *w, const UOp *fill) {
  Dims dims = dims_of(x), leading = dims_filled(4, uop_index(pool, 0));
  for (int side = 0; side < 2; side++) {
    leading.sizes[HEIGHT + side] = uop_index(pool, w->padding[side]);
    dims.sizes[HEIGHT + side] = size_add_int(pool, dims.sizes[HEIGHT + side], 2 * w->padding[side]);
  }
  const UOp *padded = dims_shape(pool, &dims);
  x = view_pad(pool, x, padded, dims_shape(pool, &leading), fill);
  for (int side = 0; side < 2; side++) {
    const UOp *slack = size_add_int(pool, dims.sizes[HEIGHT + side], -span_of(w, side));
    if (uop_is_const(slack)) slack = uop_index(pool, slack->arg.i / w->stride[side]);
    dims.sizes[HEIGHT + side] = size_add_int(pool, slack, 1);
    dims_insert(&dims, dims.rank, uop_index(pool, w->kernel[side]));
    const UOp *shape = dims_shape(pool, &dims), *stride = uop_index(pool, w->stride[side]);
    x = UOP(pool, OP_WINDOW, HEIGHT + side, x, shape, stride, uop_index(pool, w->dilation[side]));
  }
  return x;
}

// Each position of the input collects, for each tap, the window that reads it there, if one does.
static const UOp *fold(Pool *pool, const UOp *windows, const Windows *w, const UOp *shape) {
  const UOp *reads = uop_bool(pool, true);
  Dims all = dims_of(windows);
  for (int side = 0; side < 2; side++) all.sizes[HEIGHT + side] = shape->src[HEIGHT + side];
  for (int side = 0; side < 2; side++) {
    int axis = HEIGHT + side;
    const UOp *count = uop_size(windows, axis),
              *here = shape_with_size(pool, windows->shape, axis, shape->src[axis]);
    const UOp *starts[2], *shapes[2] = {here, dims_shape(pool, &all)};
    for (int i = 0; i < 2; i++) {
      const UOp *reach = uop_binary_int(pool, OP_MUL, view_positions(pool, shapes[i], axis + 2),
                                        w->dilation[side]);
      const UOp *position =
          uop_binary_int(pool, OP_ADD, view_positions(pool, shapes[i], axis), w->padding[side]);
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
  return view_reshape(pool, view_reduce(pool, OP_ADD, terms, TAPS), shape);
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
  if (value >= least && value <= INT64_C(1) << 31) return true;
  return statement_invalid(s, "the %s must be %" PRId64 " to 2^31, not %" PRId64, name, least,
                           value);
}

static bool has_rank_four(Statement *s, const Term *x) {
  return term_rank(x) == 4 || statement_invalid(s, "needs rank 4, but the shape is %s",
                                                statement_shape_text(s, term_shape(x)));
}

static const Windows *checked_windows(Statement *s, const Term *x, const int64_t *kernel) {
  Windows *w = ARENA_NEW(&s->pool->scratch, Windows, 1);
  for (int side = 0; side < 2; side++) {
    w->kernel[side] = kernel[side], w->stride[side] = s->node->stride[side];
    w->padding[side] = s->node->padding[side], w->dilation[side] = s->node->dilation[side];
    if (!is_in_range(s, "kernel", w->kernel[side], 1) ||
        !is_in_range(s, "stride", w->stride[side], 1) ||
        !is_in_range(s, "dilation", w->dilation[side], 1) ||
        !is_in_range(s, "padding", w->padding[side], 0))
      return NULL;
    const UOp *size = term_size(x, HEIGHT + side);
    if (!uop_is_const(size) && w->stride[side] != 1)
      return statement_invalid(s, "the symbolic size %s needs a stride of 1",
                               statement_size_text(s, size));
    const UOp *padded = size_add_int(s->pool, size, 2 * w->padding[side]);
    if (!statement_require(s, uop_index(s->pool, span_of(w, side)), padded,
                           "the window is larger than the padded input"))
      return NULL;
  }
  return w;
}

static const char *weights_mismatch(Pool *pool, const Term *x, const Term *weights,
                                    int64_t groups) {
  const UOp *outputs = term_size(weights, 0);
  if (groups < 1) return "groups must be at least 1";
  if (groups > 1 && (!uop_is_const(outputs) || outputs->arg.i % groups))
    return "groups does not divide the output channels";
  if (size_mul(pool, term_size(weights, 1), uop_index(pool, groups)) != term_size(x, 1))
    return "the input channels are not groups times those of the weights";
  bool is_literal = uop_is_const(term_size(weights, 2)) && uop_is_const(term_size(weights, 3));
  return is_literal ? NULL : "the kernel's size is symbolic";
}

Term *lower_conv(Statement *s) {
  Tracer *t = s->t;
  Pool *pool = s->pool;
  Term *in[2];
  if (!statement_operands(s, ~0U, NUMBERS, in) || !has_rank_four(s, in[0]) ||
      !has_rank_four(s, in[1]))
    return NULL;
  Term *x = in[0], *weights = in[1];
  const char *cause = weights_mismatch(pool, x, weights, s->node->groups);
  if (cause)
    return statement_invalid(s, "shapes %s and %s, groups=%" PRId64 ": %s",
                             statement_shape_text(s, term_shape(x)),
                             statement_shape_text(s, term_shape(weights)), s->node->groups, cause);
  const UOp *kh = term_size(weights, 2), *kw = term_size(weights, 3),
            *outputs = term_size(weights, 0);
  const Windows *w = checked_windows(s, x, (int64_t[]){kh->arg.i, kw->arg.i});
  if (!w) return NULL;

  Term *windows = term_unfold(t, x, w, uop_int(pool, term_dtype(x), 0));
  const UOp *one = uop_index(pool, 1), *groups = uop_index(pool, s->node->groups),
            *channels = term_size(weights, 1);
  const UOp *group_outputs =
      groups == one ? outputs : uop_index(pool, outputs->arg.i / groups->arg.i);
  const UOp *batch = term_size(x, 0), *oh = term_size(windows, 2), *ow = term_size(windows, 3);
  windows =
      term_reshape_dims(t, windows, &(Dims){8, {batch, groups, one, channels, oh, ow, kh, kw}});
  weights = term_reshape_dims(t, weights,
                              &(Dims){8, {one, groups, group_outputs, channels, one, one, kh, kw}});
  Term *sums = term_contract(t, term_as_layout(windows, x), term_as_layout(weights, in[1]),
                             1U << 3 | TAPS << 2);
  return term_reshape_dims(t, sums, &(Dims){4, {batch, outputs, oh, ow}});
}

Term *lower_pool(Statement *s) {
  Tracer *t = s->t;
  Pool *pool = s->pool;
  bool is_max = s->node->op == GRAPH_MAXPOOL2D;
  Term *x = statement_operand(s, 0, is_max ? NUMBERS : FLOATS), *pooled;
  const Windows *w = x && has_rank_four(s, x) ? checked_windows(s, x, s->node->kernel) : NULL;
  if (!w) return NULL;
  for (int side = 0; side < 2; side++) {
    if (w->padding[side] >= w->kernel[side])
      return statement_invalid(s, "the padding must be less than the kernel");
    if (!statement_require(s, uop_index(pool, 1), term_size(x, HEIGHT + side),
                           "a spatial axis is empty"))
      return NULL;
  }

  DType dtype = term_dtype(x);
  const UOp *inside = unfold(pool, view_broadcast(pool, uop_bool(pool, true), term_shape(x)), w,
                             uop_bool(pool, false));
  Term *windows = term_unfold(
      t, x, w, uop_const(pool, dtype, scalar_identity(is_max ? OP_MAX : OP_ADD, dtype)));
  if (is_max) {
    pooled = term_extreme(t, OP_MAX, windows, TAPS, term_leaf(t, inside));
  } else {
    bool is_padded = w->padding[0] || w->padding[1];
    pooled = term_mean(t, windows, TAPS,
                       is_padded ? view_reduce(pool, OP_ADD, uop_cast(pool, inside, DT_I64), TAPS)
                                 : shape_product(pool, inside->shape, TAPS));
  }
  return term_reshape(t, pooled, shape_without(pool, term_shape(pooled), TAPS));
}
