// Reading and adding at positions that come from data. Each is the other's adjoint.
#include "engine/lower/statement.h"

static Term *adjoint_of_take(Tracer *t, Term *y, Term *g, int operand) {
  return term_scatter(t, g, y->in[1], y->axis, term_size(y->in[operand], y->axis));
}

static Term *adjoint_of_scatter(Tracer *t, Term *y, Term *g, int operand) {
  (void)operand;
  return term_take(t, g, y->in[1], y->axis);
}

Term *term_take(Tracer *t, Term *x, Term *positions, int axis) {
  const UOp *index = uop_cast(t->pool, term_use(t, positions), DT_INDEX);
  Term *term = term_new(t, UOP(t->pool, OP_GATHER, axis, term_use(t, x), index), adjoint_of_take,
                        (Term *[]){x, positions}, 2);
  term->axis = axis;
  return term;
}

Term *term_scatter(Tracer *t, Term *values, Term *positions, int axis, const UOp *size) {
  Pool *pool = t->pool;
  const UOp *targets = view_repeat(pool, view_stable(pool, term_use(t, positions)), axis, size);
  targets = uop_cast(pool, targets, DT_INDEX);
  const UOp *hit = uop_binary(pool, OP_EQ, targets, view_positions(pool, targets->shape, axis));
  const UOp *terms = view_repeat(pool, view_rounded(pool, term_use(t, values)), axis, size);
  const UOp *sums = view_reduce(
      pool, OP_ADD, uop_where(pool, hit, terms, uop_int(pool, terms->dtype, 0)), 2U << axis);
  sums = view_reshape(pool, sums, shape_with_size(pool, term_shape(values), axis, size));
  Term *term = term_new(t, sums, adjoint_of_scatter, (Term *[]){values, positions}, 2);
  term->axis = axis;
  return term;
}

// The indices along one axis, counted from its start, and repeated along the other axes of `x`.
static Term *positions_along(Tracer *t, Term *indices, const Term *x, int axis) {
  Pool *pool = t->pool;
  const UOp *index = uop_cast(pool, term_use(t, indices), DT_I64);
  const UOp *size = view_broadcast(pool, uop_cast(pool, term_size(x, axis), DT_I64), index->shape);
  const UOp *from_end = uop_binary(pool, OP_ADD, index, size);
  index = uop_where(pool, uop_binary_int(pool, OP_LT, index, 0), from_end, index);
  Dims line = dims_filled(term_rank(x), uop_index(pool, 1));
  line.sizes[axis] = shape_elements(pool, index->shape);
  const UOp *shape = shape_with_size(pool, term_shape(x), axis, line.sizes[axis]);
  return term_leaf(t, view_broadcast(pool, view_reshape_dims(pool, index, &line), shape));
}

Term *lower_indexing(Statement *s) {
  Tracer *t = s->t;
  bool is_gather = s->node->op == GRAPH_GATHER;
  Term *in[3];
  int axis;
  if (!statement_operands(s, ~2U, is_gather ? STORABLE : NUMBERS, in)) return NULL;
  Term *x = in[0], *indices = statement_operand(s, 1, INTEGERS);
  if (!indices || !statement_axis(s, s->node->axis, term_rank(x), &axis)) return NULL;

  Dims dims = dims_of(x->uop);
  dims_remove(&dims, axis);
  for (int i = 0; i < term_rank(indices); i++) dims_insert(&dims, axis + i, term_size(indices, i));
  if (dims.rank > MAX_RANK)
    return statement_invalid(s, "rank %d is past the limit of %d", dims.rank, MAX_RANK);
  const UOp *gathered = dims_shape(s->pool, &dims);
  Term *positions = positions_along(t, indices, x, axis);
  if (is_gather) return term_reshape(t, term_take(t, x, positions, axis), gathered);

  if (!statement_broadcasts_to(s, in[2], gathered)) return NULL;
  Term *values = term_reshape(t, term_broadcast(t, in[2], gathered), term_shape(positions));
  Term *base = term_alias(t, x, view_rounded(s->pool, term_use(t, x)));
  return APPLY(t, ADD, base, term_scatter(t, values, positions, axis, term_size(x, axis)));
}
