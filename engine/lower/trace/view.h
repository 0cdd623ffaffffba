// Building blocks of tensor UOps. Each returns its operand when it would change nothing.
#pragma once

#include "engine/uop/size.h"

const UOp *view_reshape(Pool *pool, const UOp *x, const UOp *shape);
const UOp *view_reshape_dims(Pool *pool, const UOp *x, const Dims *dims);
const UOp *view_broadcast(Pool *pool, const UOp *x, const UOp *shape); // may add leading axes
const UOp *view_permute(Pool *pool, const UOp *x, const int *source_axes);
const UOp *view_flip(Pool *pool, const UOp *x, unsigned axes);
const UOp *view_shrink(Pool *pool, const UOp *x, const UOp *shape, const UOp *begins);
const UOp *view_slice(Pool *pool, const UOp *x, int axis, const UOp *begin, const UOp *size);
const UOp *view_pad(Pool *pool, const UOp *x, const UOp *shape, const UOp *leading,
                    const UOp *fill);
// A new axis, along which `x` repeats.
const UOp *view_repeat(Pool *pool, const UOp *x, int axis, const UOp *size);
// Each element's position along `axis`, as an index.
const UOp *view_positions(Pool *pool, const UOp *shape, int axis);
// Keeps the reduced axes, with size 1. Sums and products of halves accumulate in f32.
const UOp *view_reduce(Pool *pool, Op op, const UOp *x, unsigned axes);
const UOp *view_rounded(Pool *pool, const UOp *x);
// Forces `x` to be computed once, so that all its readers see the same bits. Two kernels that each
// recomputed it might round differently.
const UOp *view_stable(Pool *pool, const UOp *x);

const UOp *shape_without(Pool *pool, const UOp *shape, unsigned axes);
const UOp *shape_with_size(Pool *pool, const UOp *shape, int axis, const UOp *size);
// NumPy's broadcast of two shapes, or NULL when there is none.
const UOp *shape_broadcast(Pool *pool, const UOp *a, const UOp *b);
