// Ops that keep every value, and say where it lives or where its gradient goes.
#include <inttypes.h>

#include "engine/lower/trace/statement.h"

static Term *store_gradient(Tracer *t, Term *y, Term *g, int operand) {
  (void)y, (void)operand;
  return term_alias(t, g, uop_unary(t->pool, OP_CONTIGUOUS, term_use(t, g)));
}

static Term *lower_shard(Statement *s, Term *x) {
  int axis;
  if (s->node->count < 1 || s->node->count > MAX_DEVICES)
    return statement_invalid(s, "%" PRId64 " devices, but there can be 1 to %d", s->node->count,
                             MAX_DEVICES);
  if (!statement_axis(s, s->node->axis, term_rank(x), &axis)) return NULL;
  const UOp *whole = view_rounded(s->pool, term_use(s->t, x));
  return term_alias(s->t, x,
                    UOP(s->pool, OP_SHARD, axis, whole, uop_index(s->pool, s->node->count)));
}

Term *lower_placement(Statement *s) {
  Tracer *t = s->t;
  Term *x = statement_operand(s, 0, GRAPH_DTYPES);
  if (!x) return NULL;
  const UOp *value = term_use(t, x);
  switch (s->node->op) {
  case GRAPH_CONTIGUOUS: return term_alias(t, x, uop_unary(s->pool, OP_CONTIGUOUS, value));
  case GRAPH_DETACH: return term_leaf(t, view_rounded(s->pool, value));
  case GRAPH_CONTIGUOUS_BACKWARD:
    return term_new(t, view_rounded(s->pool, value), store_gradient, &x, 1);
  case GRAPH_SHARD: return lower_shard(s, x);
  default:
    if (s->node->device < 0 || s->node->device >= MAX_DEVICES)
      return statement_invalid(s, "device %" PRId64 ", but they are numbered 0 to %d",
                               s->node->device, MAX_DEVICES - 1);
    return term_alias(t, x, UOP(s->pool, OP_COPY, s->node->device, value));
  }
}
