// The scans: cumsum, cumprod and cummax.
#include <math.h>

#include "engine/lower/trace/statement.h"

// A masked sum is quadratic, so a longer axis is scanned in blocks of this many.
enum { BLOCK = 64, MOST_SYMBOLIC = 8 };

static const UOp *masked_sums(Pool *pool, Op op, const UOp *x, int axis, Op lt_or_le) {
  const UOp *rows = view_repeat(pool, x, axis, uop_size(x, axis));
  const UOp *own = view_positions(pool, rows->shape, axis);
  const UOp *counts = uop_binary(pool, lt_or_le, view_positions(pool, rows->shape, axis + 1), own);
  const UOp *terms =
      uop_where(pool, counts, rows, uop_const(pool, x->dtype, scalar_identity(op, x->dtype)));
  return view_reshape(pool, view_reduce(pool, op, terms, 2U << axis), x->shape);
}

// A symbolic axis cannot be cut into blocks, so one loop goes through it.
static const UOp *sums_in_order(Pool *pool, Op op, const UOp *x, int axis, Op lt_or_le) {
  if (lt_or_le == OP_LT) {
    const UOp *zero = uop_index(pool, 0), *n = uop_size(x, axis);
    Dims leading = dims_filled(uop_rank(x), zero);
    leading.sizes[axis] = uop_index(pool, 1);
    x = view_pad(pool, x, shape_with_size(pool, x->shape, axis, size_add_int(pool, n, 1)),
                 dims_shape(pool, &leading),
                 uop_const(pool, x->dtype, scalar_identity(op, x->dtype)));
    x = view_slice(pool, x, axis, zero, n);
  }
  return UOP(pool, OP_SCAN, reduce_arg(op, 1U << axis), x);
}

const UOp *running_sums(Pool *pool, Op op, const UOp *x, int axis, Op lt_or_le) {
  const UOp *n = uop_size(x, axis);
  if (!uop_is_const(n) && n->range.hi > MOST_SYMBOLIC && !shape_is_too_large(x->shape))
    return sums_in_order(pool, op, x, axis, lt_or_le);
  if (!uop_is_const(n) || n->arg.i <= 2 * BLOCK) return masked_sums(pool, op, x, axis, lt_or_le);

  int64_t blocks = (n->arg.i + BLOCK - 1) / BLOCK;
  const UOp *zero = uop_index(pool, 0), *block = uop_index(pool, BLOCK);
  Dims origin = dims_filled(uop_rank(x), zero), split = dims_of(x);
  const UOp *whole = shape_with_size(pool, x->shape, axis, uop_index(pool, blocks * BLOCK));
  const UOp *padded = view_pad(pool, x, whole, dims_shape(pool, &origin),
                               uop_const(pool, x->dtype, scalar_identity(op, x->dtype)));
  split.sizes[axis] = block;
  dims_insert(&split, axis, uop_index(pool, blocks));
  const UOp *rows = view_reshape_dims(pool, padded, &split);

  const UOp *totals = view_reduce(pool, op, rows, 2U << axis);
  totals = view_reshape(pool, totals, shape_without(pool, totals->shape, 2U << axis));
  const UOp *before =
      view_repeat(pool, running_sums(pool, op, totals, axis, OP_LT), axis + 1, block);
  const UOp *sums = uop_binary(pool, op, masked_sums(pool, op, rows, axis + 1, lt_or_le), before);
  return view_slice(pool, view_reshape(pool, sums, whole), axis, zero, n);
}

static Term *adjoint_of_cumsum(Tracer *t, Term *y, Term *g, int operand) {
  (void)operand;
  return term_flip(t, term_scan(t, GRAPH_CUMSUM, term_flip(t, g, 1U << y->axis), y->axis),
                   1U << y->axis);
}

static Term *with_unit_axis(Tracer *t, Term *x, int axis) {
  Dims dims = dims_of(x->uop);
  dims_insert(&dims, axis, uop_index(t->pool, 1));
  return term_reshape_dims(t, x, &dims);
}

// The axis becomes two: first the operand's elements, and then the results that each may reach.
static Term *adjoint_over_squares(Tracer *t, Term *y, Term *g, int operand) {
  Pool *pool = t->pool;
  Term *x = y->in[operand], *shares;
  DType dtype = term_dtype(x);
  int axis = y->axis;
  g = with_unit_axis(t, g, axis);
  const UOp *square = shape_with_size(pool, term_shape(g), axis, term_size(x, axis));
  const UOp *own = view_positions(pool, square, axis),
            *result = view_positions(pool, square, axis + 1);
  Term *counts = term_leaf(t, uop_binary(pool, OP_LE, own, result));
  if (y->op == GRAPH_CUMPROD) {
    Term *is_own = term_leaf(t, uop_binary(pool, OP_EQ, own, result));
    Term *others = APPLY(t, WHERE, is_own, term_literal(t, dtype, 1), with_unit_axis(t, x, axis));
    shares =
        APPLY(t, WHERE, counts, APPLY(t, MUL, g, term_scan(t, GRAPH_CUMPROD, others, axis + 1)),
              term_literal(t, dtype, 0));
  } else {
    Term *seen =
        APPLY(t, WHERE, counts, with_unit_axis(t, x, axis + 1), term_literal(t, dtype, -INFINITY));
    Term *extremes = term_extreme(t, OP_MAX, seen, 1U << axis, counts);
    shares = extremes->adjoint(t, extremes, g, 0);
  }
  return term_reshape(t, term_sum(t, shares, 2U << axis), term_shape(x));
}

Term *term_scan(Tracer *t, GraphOp op, Term *x, int axis) {
  Op step = op == GRAPH_CUMSUM ? OP_ADD : op == GRAPH_CUMPROD ? OP_MUL : OP_MAX;
  const UOp *wide = uop_cast(t->pool, term_use(t, x), dtype_accumulator(term_dtype(x)));
  const UOp *sums =
      uop_cast(t->pool, running_sums(t->pool, step, wide, axis, OP_LE), term_dtype(x));
  Term *term =
      term_new(t, sums, op == GRAPH_CUMSUM ? adjoint_of_cumsum : adjoint_over_squares, &x, 1);
  term->op = op;
  term->axis = axis;
  return term;
}

Term *lower_scan(Statement *s) {
  Term *x = statement_operand(s, 0, NUMBERS);
  int axis;
  if (!x || !statement_axis(s, s->node->axis, term_rank(x), &axis)) return NULL;
  return term_scan(s->t, s->node->op, x, axis);
}
