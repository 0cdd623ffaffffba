// softmax, log_softmax and logsumexp, with their adjoints. Halves are computed in f32.
#include <math.h>

#include "engine/lower/trace/statement.h"

static Term *adjoint_of_softmax(Tracer *t, Term *y, Term *g, int operand) {
  if (y->op == GRAPH_LOGSUMEXP) return APPLY(t, MUL, g, term_softmax(t, y->in[operand], y->axes));
  if (y->op == GRAPH_SOFTMAX)
    return APPLY(t, MUL, y, APPLY(t, SUB, g, term_sum(t, APPLY(t, MUL, g, y), y->axes)));
  Term *shares = APPLY(t, EXP, y);
  return APPLY(t, SUB, g, APPLY(t, MUL, shares, term_sum(t, g, y->axes)));
}

static Term *of_exponentials(Tracer *t, GraphOp op, Term *operand, unsigned axes) {
  Pool *pool = t->pool;
  const UOp *x = term_use(t, operand), *top = view_reduce(pool, OP_MAX, x, axes);
  if (op == GRAPH_LOGSUMEXP) { // an infinite maximum is the result, and must not be subtracted
    const UOp *is_finite =
        uop_binary(pool, OP_LT, uop_unary(pool, OP_ABS, top), uop_float(pool, x->dtype, INFINITY));
    top = uop_where(pool, is_finite, top, uop_int(pool, x->dtype, 0));
  }
  const UOp *shifted = uop_binary(pool, OP_SUB, x, view_broadcast(pool, top, x->shape));
  const UOp *e = uop_unary(pool, OP_EXP, shifted), *total = view_reduce(pool, OP_ADD, e, axes);
  if (op != GRAPH_SOFTMAX) total = uop_unary(pool, OP_LOG, total);
  const UOp *y = op == GRAPH_LOGSUMEXP ? uop_binary(pool, OP_ADD, top, total)
                 : op == GRAPH_SOFTMAX
                     ? uop_binary(pool, OP_DIV, e, view_broadcast(pool, total, x->shape))
                     : uop_binary(pool, OP_SUB, shifted, view_broadcast(pool, total, x->shape));
  Term *term = term_new(t, y, adjoint_of_softmax, &operand, 1);
  term->op = op;
  term->axes = axes;
  return term;
}

Term *term_softmax(Tracer *t, Term *x, unsigned axes) {
  return of_exponentials(t, GRAPH_SOFTMAX, x, axes);
}

Term *lower_softmax(Statement *s) {
  Tracer *t = s->t;
  GraphOp op = s->node->op;
  Term *x = statement_operand(s, 0, FLOATS);
  int axis = 0;
  unsigned axes;
  if (!x || !(op == GRAPH_LOGSUMEXP ? statement_axes(s, term_rank(x), &axes)
                                    : statement_axis(s, s->node->axis, term_rank(x), &axis)))
    return NULL;
  if (op != GRAPH_LOGSUMEXP) axes = 1U << axis;
  // Were the operand computed anew for each use, the maximum might not be its maximum.
  Term *stable = term_alias(t, x, view_stable(s->pool, term_use(t, x)));
  Term *y = term_cast(
      t, of_exponentials(t, op, term_cast(t, stable, dtype_accumulator(term_dtype(x))), axes),
      term_dtype(x));
  return op != GRAPH_LOGSUMEXP || s->node->keepdims
             ? y
             : term_reshape(t, y, shape_without(s->pool, term_shape(x), axes));
}
