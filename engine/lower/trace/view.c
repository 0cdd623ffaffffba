#include "engine/lower/trace/view.h"

static Dims dims_of_shape(const UOp *shape) {
  Dims dims = {0};
  while (dims.rank < shape->count) dims_insert(&dims, dims.rank, shape->src[dims.rank]);
  return dims;
}

const UOp *view_reshape(Pool *pool, const UOp *x, const UOp *shape) {
  return x->shape == shape ? x : UOP(pool, OP_RESHAPE, 0, x, shape);
}

const UOp *view_reshape_dims(Pool *pool, const UOp *x, const Dims *dims) {
  return view_reshape(pool, x, dims_shape(pool, dims));
}

const UOp *view_broadcast(Pool *pool, const UOp *x, const UOp *shape) {
  if (uop_rank(x) < shape->count) {
    Dims dims = dims_of(x);
    while (dims.rank < shape->count) dims_insert(&dims, 0, uop_index(pool, 1));
    x = view_reshape_dims(pool, x, &dims);
  }
  return x->shape == shape ? x : UOP(pool, OP_EXPAND, 0, x, shape);
}

const UOp *view_permute(Pool *pool, const UOp *x, const int *source_axes) {
  uint64_t packed = 0;
  bool moves = false;
  for (int axis = 0; axis < uop_rank(x); axis++) {
    packed |= (uint64_t)source_axes[axis] << 4 * axis;
    moves |= source_axes[axis] != axis;
  }
  return moves ? UOP(pool, OP_PERMUTE, (int64_t)packed, x) : x;
}

const UOp *view_flip(Pool *pool, const UOp *x, unsigned axes) {
  return axes ? UOP(pool, OP_FLIP, axes, x) : x;
}

const UOp *view_shrink(Pool *pool, const UOp *x, const UOp *shape, const UOp *begins) {
  return x->shape == shape ? x : UOP(pool, OP_SHRINK, 0, x, shape, begins);
}

const UOp *view_slice(Pool *pool, const UOp *x, int axis, const UOp *begin, const UOp *size) {
  Dims begins = dims_filled(uop_rank(x), uop_index(pool, 0));
  begins.sizes[axis] = begin;
  const UOp *shape = shape_with_size(pool, x->shape, axis, size);
  return view_shrink(pool, x, shape, dims_shape(pool, &begins));
}

const UOp *view_pad(Pool *pool, const UOp *x, const UOp *shape, const UOp *leading,
                    const UOp *fill) {
  return x->shape == shape ? x : UOP(pool, OP_PAD, 0, x, shape, leading, fill);
}

const UOp *view_repeat(Pool *pool, const UOp *x, int axis, const UOp *size) {
  Dims dims = dims_of(x);
  dims_insert(&dims, axis, uop_index(pool, 1));
  x = view_reshape_dims(pool, x, &dims);
  return view_broadcast(pool, x, shape_with_size(pool, x->shape, axis, size));
}

const UOp *view_positions(Pool *pool, const UOp *shape, int axis) {
  Dims dims = dims_filled(shape->count, uop_index(pool, 1));
  dims.sizes[axis] = shape->src[axis];
  const UOp *line = dims_shape(pool, &dims);
  return view_broadcast(pool, uop_make(pool, OP_IOTA, DT_INDEX, 0, &line, 1), shape);
}

const UOp *view_reduce(Pool *pool, Op op, const UOp *x, unsigned axes) {
  if (!axes) return view_rounded(pool, x);
  DType wide = op == OP_ADD || op == OP_MUL ? dtype_accumulator(x->dtype) : x->dtype;
  const UOp *reduced = UOP(pool, OP_REDUCE_AXES, reduce_arg(op, axes), uop_cast(pool, x, wide));
  return uop_cast(pool, reduced, x->dtype);
}

const UOp *view_rounded(Pool *pool, const UOp *x) {
  return dtype_in(x->dtype, FLOATS) ? uop_unary(pool, OP_ROUNDED, x) : x;
}

const UOp *view_stable(Pool *pool, const UOp *x) {
  for (const UOp *base = x;; base = base->src[0]) {
    Op op = base->op;
    if (op == OP_CONST || op == OP_INPUT || op == OP_CONTIGUOUS || op == OP_RESULT ||
        op == OP_ASSIGN)
      return x;
    if (!op_is(op, IS_VIEW)) return uop_unary(pool, OP_CONTIGUOUS, x);
  }
}

const UOp *shape_without(Pool *pool, const UOp *shape, unsigned axes) {
  Dims dims = {0};
  for (int axis = 0; axis < shape->count; axis++)
    if (!(axes >> axis & 1)) dims_insert(&dims, dims.rank, shape->src[axis]);
  return dims_shape(pool, &dims);
}

const UOp *shape_with_size(Pool *pool, const UOp *shape, int axis, const UOp *size) {
  return uop_with_source(pool, shape, axis, size);
}

const UOp *shape_broadcast(Pool *pool, const UOp *a, const UOp *b) {
  if (a->count < b->count) return shape_broadcast(pool, b, a);
  if (a == b || !b->count) return a;
  Dims dims = dims_of_shape(a);
  for (int axis = 0; axis < b->count; axis++) {
    const UOp **size = &dims.sizes[a->count - b->count + axis];
    if (uop_is_int(*size, 1))
      *size = b->src[axis];
    else if (*size != b->src[axis] && !uop_is_int(b->src[axis], 1))
      return NULL;
  }
  return dims_shape(pool, &dims);
}
