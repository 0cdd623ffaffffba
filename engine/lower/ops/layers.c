// Activations and norms, as their formulas. Halves are computed in f32, and rounded once.
#include <math.h>

#include "engine/lower/trace/statement.h"

static Term *widened(Tracer *t, Term *x) {
  // An alias keeps the formula's contributions to the gradient apart from the operand's other ones.
  return term_cast(t, term_alias(t, x, term_use(t, x)), dtype_accumulator(term_dtype(x)));
}

static Term *adjoint_of_softplus(Tracer *t, Term *y, Term *g, int operand) {
  return APPLY(t, MUL, g, APPLY(t, SIGMOID, y->in[operand]));
}

// Each is written so that nothing cancels or overflows in the tail below zero.
static Term *activation(Tracer *t, const GraphNode *node, Term *x) {
  if (node->op == GRAPH_SILU) return APPLY(t, MUL, x, APPLY(t, SIGMOID, x));
  if (node->op == GRAPH_SOFTPLUS) {
    Term *tail = APPLY(t, LOG1P, APPLY(t, EXP, APPLY(t, NEG, APPLY(t, ABS, x))));
    return term_new(t, APPLY(t, ADD, APPLY(t, RELU, x), tail)->uop, adjoint_of_softplus, &x, 1);
  }
  if (!node->approximate)
    return APPLY(t, MUL, x, WITH(t, MUL, APPLY(t, ERFC, WITH(t, MUL, x, -M_SQRT1_2)), 0.5));
  Term *cubic = APPLY(t, MUL, x, WITH(t, ADD, WITH(t, MUL, APPLY(t, MUL, x, x), 0.044715), 1));
  return APPLY(t, MUL, x, APPLY(t, SIGMOID, WITH(t, MUL, cubic, sqrtl(8 / M_PIl))));
}

Term *lower_activation(Statement *s) {
  Term *x = statement_operand(s, 0, FLOATS);
  return x ? term_cast(s->t, activation(s->t, s->node, widened(s->t, x)), term_dtype(x)) : NULL;
}

Term *lower_norm(Statement *s) {
  Tracer *t = s->t;
  Term *in[3] = {0};
  if (!statement_operands(s, ~0U, FLOATS, in)) return NULL;
  int first = term_rank(in[0]) - term_rank(in[1]);
  if (!term_rank(in[1]) || first < 0 ||
      shape_without(s->pool, term_shape(in[0]), (1U << first) - 1) != term_shape(in[1]))
    return statement_invalid(s, "the weight's shape %s is not that of one or more last axes of %s",
                             statement_shape_text(s, term_shape(in[1])),
                             statement_shape_text(s, term_shape(in[0])));
  if (in[2] && !statement_broadcasts_to(s, in[2], term_shape(in[1]))) return NULL;
  Term *x = widened(t, in[0]);
  double eps = scalar_round(term_dtype(x), s->node->eps.value).f;
  if (!isfinite(eps) || eps < 0)
    return statement_invalid(s, "eps must be finite and at least 0, not %g", eps);
  unsigned axes = (1U << term_rank(x)) - (1U << first);
  const UOp *count = shape_product(s->pool, term_shape(x), axes);
  if (in[2]) x = APPLY(t, SUB, x, term_mean(t, x, axes, count));
  Term *variance = term_mean(t, APPLY(t, MUL, x, x), axes, count);
  Term *y = APPLY(t, MUL, x, APPLY(t, RSQRT, WITH(t, ADD, variance, eps)));
  y = APPLY(t, MUL, y, widened(t, in[1]));
  return term_cast(t, in[2] ? APPLY(t, ADD, y, widened(t, in[2])) : y, term_dtype(in[0]));
}
