#include "engine/uop/size.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/graph/graph.h"

enum { MOST_TERMS = 1024 };

typedef struct {
  const UOp *vars; // their product, nested to the left in order of id; NULL for the constant term
  int64_t coefficient;
} Monomial;

typedef LIST(Monomial) Polynomial;

static void add_term(Pool *pool, Polynomial *sum, Monomial term) {
  for (int i = 0; i < sum->count; i++) {
    if (sum->items[i].vars != term.vars) continue;
    int64_t *coefficient = &sum->items[i].coefficient;
    pool->size_too_complex |= __builtin_add_overflow(*coefficient, term.coefficient, coefficient);
    return;
  }
  if (sum->count == MOST_TERMS)
    pool->size_too_complex = true;
  else
    LIST_PUSH(&pool->scratch, sum, term);
}

static const UOp *times_var(Pool *pool, const UOp *vars, const UOp *var) {
  if (!vars) return var;
  bool is_product = vars->op == OP_MUL;
  const UOp *last = is_product ? vars->src[1] : vars;
  if (last->id <= var->id) return uop_binary(pool, OP_MUL, vars, var);
  return uop_binary(pool, OP_MUL, times_var(pool, is_product ? vars->src[0] : NULL, var), last);
}

// Adds `factor` times the size to `sum`.
static void accumulate(Pool *pool, Polynomial *sum, Monomial factor, const UOp *size) {
  if (pool->size_too_complex) return;
  if (size->op == OP_ADD) {
    accumulate(pool, sum, factor, size->src[0]);
    accumulate(pool, sum, factor, size->src[1]);
  } else if (size->op == OP_MUL) {
    Polynomial left = {0};
    accumulate(pool, &left, factor, size->src[0]);
    for (int i = 0; i < left.count; i++) accumulate(pool, sum, left.items[i], size->src[1]);
  } else if (size->op == OP_CONST) {
    pool->size_too_complex |=
        __builtin_mul_overflow(factor.coefficient, size->arg.i, &factor.coefficient);
    add_term(pool, sum, factor);
  } else {
    add_term(pool, sum, (Monomial){times_var(pool, factor.vars, size), factor.coefficient});
  }
}

static int by_vars(const void *a, const void *b) {
  const UOp *x = ((const Monomial *)a)->vars, *y = ((const Monomial *)b)->vars;
  return !x ? 1 : !y ? -1 : x->id < y->id ? -1 : 1;
}

static const UOp *to_size(Pool *pool, Polynomial *sum) {
  if (pool->size_too_complex) return uop_index(pool, 0);
  if (sum->count > 1) qsort(sum->items, sum->count, sizeof *sum->items, by_vars);
  const UOp *size = NULL;
  for (int i = 0; i < sum->count; i++) {
    Monomial m = sum->items[i];
    if (m.coefficient == 0) continue;
    const UOp *term = !m.vars              ? uop_index(pool, m.coefficient)
                      : m.coefficient == 1 ? m.vars
                                           : uop_binary_int(pool, OP_MUL, m.vars, m.coefficient);
    size = size ? uop_binary(pool, OP_ADD, size, term) : term;
  }
  return size ? size : uop_index(pool, 0);
}

static Polynomial to_polynomial(Pool *pool, const UOp *size) {
  Polynomial sum = {0};
  accumulate(pool, &sum, (Monomial){NULL, 1}, size);
  return sum;
}

const UOp *size_canonical(Pool *pool, const UOp *sum_of_products) {
  if (sum_of_products->op == OP_CONST || sum_of_products->op == OP_VAR) return sum_of_products;
  Polynomial sum = to_polynomial(pool, sum_of_products);
  return to_size(pool, &sum);
}

static const UOp *add_scaled(Pool *pool, const UOp *a, int64_t scale, const UOp *b) {
  if (uop_is_const(a) && uop_is_const(b)) {
    Wide exact = a->arg.i + (Wide)scale * b->arg.i;
    if (exact == (int64_t)exact) return uop_index(pool, (int64_t)exact);
  }
  Polynomial sum = to_polynomial(pool, a);
  accumulate(pool, &sum, (Monomial){NULL, scale}, b);
  return to_size(pool, &sum);
}

const UOp *size_add(Pool *pool, const UOp *a, const UOp *b) { return add_scaled(pool, a, 1, b); }
const UOp *size_sub(Pool *pool, const UOp *a, const UOp *b) { return add_scaled(pool, a, -1, b); }

const UOp *size_add_int(Pool *pool, const UOp *a, int64_t b) {
  return size_add(pool, a, uop_index(pool, b));
}

const UOp *size_mul(Pool *pool, const UOp *a, const UOp *b) {
  if (uop_is_int(a, 1) || uop_is_int(b, 1)) return uop_is_int(a, 1) ? b : a;
  int64_t product;
  if (uop_is_const(a) && uop_is_const(b) && !__builtin_mul_overflow(a->arg.i, b->arg.i, &product))
    return uop_index(pool, product);
  return size_canonical(pool, uop_binary(pool, OP_MUL, a, b));
}

const UOp *size_bound_both(Pool *pool, const UOp *a, const UOp *b) {
  Polynomial excess = to_polynomial(pool, size_sub(pool, b, a));
  for (int i = 0; i < excess.count; i++)
    if (excess.items[i].coefficient < 0) excess.items[i].coefficient = 0;
  return size_add(pool, a, to_size(pool, &excess));
}

void size_measure(const UOp *size, int *terms, int *degree) {
  *terms = 1, *degree = size->op == OP_VAR;
  if (size->op != OP_ADD && size->op != OP_MUL) return;
  int other_terms, other_degree;
  size_measure(size->src[0], terms, degree);
  size_measure(size->src[1], &other_terms, &other_degree);
  if (size->op == OP_MUL)
    *degree += other_degree;
  else
    *terms += other_terms, *degree = (int)wide_max(*degree, other_degree);
}

bool size_evaluate(const UOp *size, const int64_t *vars, int64_t *value) {
  if (size->op == OP_CONST || size->op == OP_VAR) {
    *value = size->op == OP_VAR ? vars[size->arg.i] : size->arg.i;
    return true;
  }
  CHECK(op_is(size->op, IS_ALU), "%s in a size", op_info[size->op].name);
  Scalar x[3] = {{0}};
  for (int i = 0; i < size->count; i++)
    if (!size_evaluate(size->src[i], vars, &x[i].i)) return false;
  if (size->op == OP_ADD) return !__builtin_add_overflow(x[0].i, x[1].i, value);
  if (size->op == OP_MUL) return !__builtin_mul_overflow(x[0].i, x[1].i, value);
  *value = scalar_apply(size->op, uop_operand_dtype(size), size->dtype, x).i;
  return true;
}

int64_t size_value(const UOp *size, const int64_t *vars) {
  int64_t value;
  return size_evaluate(size, vars, &value) ? value : INT64_MAX;
}

const char *size_text(Arena *arena, const UOp *size, VarNamer *name, const void *context) {
  if (size->op == OP_CONST) return arena_printf(arena, "%" PRId64, size->arg.i);
  if (size->op == OP_VAR) return name(context, size->arg.i);
  const char *a = size_text(arena, size->src[0], name, context);
  const char *b = size_text(arena, size->src[1], name, context);
  if (size->op == OP_ADD)
    return arena_printf(arena, "%s %s %s", a, *b == '-' ? "-" : "+", b + (*b == '-'));
  if (uop_is_int(size->src[1], -1)) return arena_printf(arena, "-%s", a);
  return uop_is_const(size->src[1]) ? arena_printf(arena, "%s*%s", b, a)
                                    : arena_printf(arena, "%s*%s", a, b);
}

Dims dims_of(const UOp *tensor) {
  Dims dims = {.rank = (int)wide_min(uop_rank(tensor), MAX_UOP_RANK)};
  memcpy(dims.sizes, tensor->shape->src, dims.rank * sizeof *dims.sizes);
  return dims;
}

Dims dims_filled(int rank, const UOp *size) {
  Dims dims = {.rank = rank};
  for (int axis = 0; axis < rank; axis++) dims.sizes[axis] = size;
  return dims;
}

void dims_insert(Dims *dims, int axis, const UOp *size) {
  CHECK(dims->rank < MAX_UOP_RANK, "a rank above %d", MAX_UOP_RANK);
  memmove(dims->sizes + axis + 1, dims->sizes + axis, (dims->rank++ - axis) * sizeof size);
  dims->sizes[axis] = size;
}

void dims_remove(Dims *dims, int axis) {
  memmove(dims->sizes + axis, dims->sizes + axis + 1, (--dims->rank - axis) * sizeof *dims->sizes);
}

const UOp *dims_shape(Pool *pool, const Dims *dims) {
  return uop_make(pool, OP_SHAPE, DT_VOID, 0, dims->sizes, dims->rank);
}

const UOp *shape_product(Pool *pool, const UOp *shape, unsigned axes) {
  const UOp *product = NULL;
  for (int axis = 0; axis < shape->count; axis++)
    if (axes >> axis & 1)
      product = product ? size_mul(pool, product, shape->src[axis]) : shape->src[axis];
  return product ? product : uop_index(pool, 1);
}

bool shape_is_empty(const UOp *shape) {
  for (int axis = 0; axis < shape->count; axis++)
    if (uop_is_int(shape->src[axis], 0)) return true;
  return false;
}

bool shape_is_too_large(const UOp *shape) {
  Wide elements = 1;
  for (int axis = 0; axis < shape->count; axis++)
    elements = wide_min(elements * wide_max(shape->src[axis]->range.lo, 1), INT64_MAX);
  return elements > MAX_STORED_ELEMENTS;
}

const UOp **join_begins(Pool *pool, const UOp *join) {
  const UOp **begins = ARENA_NEW(&pool->scratch, const UOp *, join->count);
  for (int i = 0; i < join->count; i++)
    begins[i] = !i || join->op == OP_STACK
                    ? uop_index(pool, i)
                    : size_add(pool, begins[i - 1], uop_size(join->src[i - 1], (int)join->arg.i));
  return begins;
}
