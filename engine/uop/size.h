// Sizes and shapes. A size is a polynomial in vars, in one canonical form, so two sizes or two
// shapes are equal exactly when their pointers are.
#pragma once

#include "engine/uop/uop.h"

// A polynomial that overflows sets pool->size_too_complex.
const UOp *size_canonical(Pool *pool, const UOp *sum_of_products);
const UOp *size_add(Pool *pool, const UOp *a, const UOp *b);
const UOp *size_sub(Pool *pool, const UOp *a, const UOp *b);
const UOp *size_mul(Pool *pool, const UOp *a, const UOp *b);
const UOp *size_add_int(Pool *pool, const UOp *a, int64_t b);
// A size that is at least `a` and at least `b`, wherever the vars are not negative.
const UOp *size_bound_both(Pool *pool, const UOp *a, const UOp *b);
void size_measure(const UOp *size, int *terms, int *degree);

// Evaluates any index expression without ranges; `vars` is indexed by slot. False on overflow.
bool size_evaluate(const UOp *size, const int64_t *vars, int64_t *value);
// The same, for a size that the bindings have been checked against.
int64_t size_value(const UOp *size, const int64_t *vars);

typedef const char *VarNamer(const void *context, int64_t slot);
const char *size_text(Arena *arena, const UOp *size, VarNamer *name, const void *context);

// A shape that is being put together.
typedef struct {
  int rank;
  const UOp *sizes[MAX_UOP_RANK];
} Dims;

Dims dims_of(const UOp *tensor);
Dims dims_filled(int rank, const UOp *size);
void dims_insert(Dims *dims, int axis, const UOp *size);
void dims_remove(Dims *dims, int axis);
const UOp *dims_shape(Pool *pool, const Dims *dims);

// The product of the sizes that the mask selects.
const UOp *shape_product(Pool *pool, const UOp *shape, unsigned axes);
static inline const UOp *shape_elements(Pool *pool, const UOp *shape) {
  return shape_product(pool, shape, ~0U);
}
// Whether some axis is the literal 0.
bool shape_is_empty(const UOp *shape);
// Whether it is past the limit for a buffer at every binding. Only a view can be so large.
bool shape_is_too_large(const UOp *shape);

// Where each part of a STACK or a CONCAT begins along its axis, in the pool's scratch memory.
const UOp **join_begins(Pool *pool, const UOp *join);
