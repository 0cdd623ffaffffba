// Reading and writing at positions that come from data. Reading and adding are each other's
// adjoint.
#include "engine/lower/trace/statement.h"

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

// Gives each of `size` places along the axis the `op` of the values whose position names it. A few
// values are cheaper to compare with every place, since that fuses with its users.
static const UOp *scattered(Pool *pool, Op op, const UOp *values, const UOp *positions, int axis,
                            const UOp *size) {
  enum { MOST_COMPARED = 3 };
  const UOp *shape = shape_with_size(pool, values->shape, axis, size);
  DType wide = dtype_accumulator(values->dtype);
  if (uop_size(values, axis)->range.hi > MOST_COMPARED && !shape_is_too_large(shape)) {
    const UOp *terms = uop_cast(pool, values, wide), *targets = uop_cast(pool, positions, DT_INDEX);
    return uop_cast(pool, UOP(pool, OP_SCATTER, reduce_arg(op, 1U << axis), terms, shape, targets),
                    values->dtype);
  }
  const UOp *targets =
      uop_cast(pool, view_repeat(pool, view_stable(pool, positions), axis, size), DT_INDEX);
  const UOp *hit = uop_binary(pool, OP_EQ, targets, view_positions(pool, targets->shape, axis));
  const UOp *none = uop_const(pool, values->dtype, scalar_identity(op, values->dtype));
  const UOp *terms = uop_where(pool, hit, view_repeat(pool, values, axis, size), none);
  return view_reshape(pool, view_reduce(pool, op, terms, 2U << axis), shape);
}

Term *term_scatter(Tracer *t, Term *values, Term *positions, int axis, const UOp *size) {
  const UOp *terms = view_rounded(t->pool, term_use(t, values));
  const UOp *sums = scattered(t->pool, OP_ADD, terms, term_use(t, positions), axis, size);
  Term *term = term_new(t, sums, adjoint_of_scatter, (Term *[]){values, positions}, 2);
  term->axis = axis;
  return term;
}

// The line of positions, repeated along the other axes of `x`.
static Term *spread_line(Tracer *t, const UOp *index, const Term *x, int axis) {
  Pool *pool = t->pool;
  Dims line = dims_filled(term_rank(x), uop_index(pool, 1));
  line.sizes[axis] = shape_elements(pool, index->shape);
  const UOp *shape = shape_with_size(pool, term_shape(x), axis, line.sizes[axis]);
  return term_leaf(t, view_broadcast(pool, view_reshape_dims(pool, index, &line), shape));
}

Term *term_take_line(Tracer *t, Term *x, const UOp *line, int axis) {
  return term_take(t, x, spread_line(t, line, x, axis), axis);
}

// The indices as i64, counted from the start of the axis.
static const UOp *from_the_start(Tracer *t, Term *indices, const Term *x, int axis) {
  Pool *pool = t->pool;
  const UOp *index = uop_cast(pool, term_use(t, indices), DT_I64);
  const UOp *size = view_broadcast(pool, uop_cast(pool, term_size(x, axis), DT_I64), index->shape);
  const UOp *from_end = uop_binary(pool, OP_ADD, index, size);
  return uop_where(pool, uop_binary_int(pool, OP_LT, index, 0), from_end, index);
}

// For each position along the axis, the last of the line of indices that names it; or -1.
static const UOp *last_writers(Pool *pool, const UOp *indices, const UOp *size) {
  const UOp *own = uop_cast(pool, view_positions(pool, indices->shape, 0), DT_I64);
  return view_stable(
      pool, uop_binary_int(pool, OP_MAX, scattered(pool, OP_MAX, own, indices, 0, size), -1));
}

// The operands are x, the updates, the line of indices and that of the last writers.
static Term *adjoint_of_overwrite(Tracer *t, Term *y, Term *g, int operand) {
  Pool *pool = t->pool;
  const UOp *indices = term_use(t, y->in[2]), *writers = term_use(t, y->in[3]);
  Term *zero = term_literal(t, term_dtype(g), 0);
  if (operand == 0)
    return APPLY(t, WHERE, spread_line(t, uop_binary_int(pool, OP_LT, writers, 0), g, y->axis), g,
                 zero);
  const UOp *landed =
      uop_cast(pool, UOP(pool, OP_GATHER, 0, writers, uop_cast(pool, indices, DT_INDEX)), DT_INDEX);
  Term *is_last = spread_line(
      t, uop_binary(pool, OP_EQ, landed, view_positions(pool, landed->shape, 0)), g, y->axis);
  return APPLY(t, WHERE, is_last, term_take_line(t, g, indices, y->axis), zero);
}

static Term *term_overwrite(Tracer *t, Term *x, Term *updates, const UOp *indices, int axis) {
  Pool *pool = t->pool;
  indices = view_reshape_dims(pool, indices, &(Dims){1, {term_size(updates, axis)}});
  const UOp *writers = last_writers(pool, indices, term_size(x, axis));
  const UOp *spread = spread_line(t, writers, x, axis)->uop;
  const UOp *taken = UOP(pool, OP_GATHER, axis, term_use(t, updates),
                         uop_cast(pool, uop_binary_int(pool, OP_MAX, spread, 0), DT_INDEX));
  const UOp *result = view_rounded(
      pool, uop_where(pool, uop_binary_int(pool, OP_LT, spread, 0), term_use(t, x), taken));
  Term *index_term = term_leaf(t, indices), *writer_term = term_leaf(t, writers);
  Term *term =
      term_new(t, result, adjoint_of_overwrite, (Term *[]){x, updates, index_term, writer_term}, 4);
  term->axis = axis;
  return term;
}

static Term *lower_take_along_axis(Statement *s, Term *x, Term *indices, int axis) {
  const UOp *shape =
      term_rank(x) == term_rank(indices)
          ? shape_broadcast(s->pool,
                            shape_with_size(s->pool, term_shape(x), axis, term_size(indices, axis)),
                            term_shape(indices))
          : NULL;
  if (!shape)
    return statement_invalid(
        s, "the shapes %s and %s need one rank, and must broadcast but for the axis",
        statement_shape_text(s, term_shape(x)), statement_shape_text(s, term_shape(indices)));
  Term *positions =
      term_leaf(s->t, view_broadcast(s->pool, from_the_start(s->t, indices, x, axis), shape));
  return term_take(
      s->t, term_broadcast(s->t, x, shape_with_size(s->pool, shape, axis, term_size(x, axis))),
      positions, axis);
}

// A start is moved as far as it takes for the slice to fit.
static Term *lower_dynamic_slice(Statement *s, Term *x, Term *starts) {
  Pool *pool = s->pool;
  const UOp *shape = statement_shape(s), *all = term_use(s->t, starts);
  if (!shape) return NULL;
  if (shape->count != term_rank(x) || uop_rank(all) != 1 ||
      !uop_is_int(uop_size(all, 0), shape->count))
    return statement_invalid(s, "the starts and the shape need one entry for each axis of %s",
                             statement_shape_text(s, term_shape(x)));
  if (all->dtype == DT_U64) all = uop_binary_int(pool, OP_MIN, all, INT64_MAX);
  all = uop_binary_int(pool, OP_MAX, uop_cast(pool, all, DT_I64), 0);
  for (int axis = 0; axis < shape->count; axis++) {
    if (!statement_require(s, shape->src[axis], term_size(x, axis), "the slice does not fit"))
      return NULL;
    const UOp *line = dims_shape(pool, &(Dims){1, {shape->src[axis]}});
    const UOp *room = view_broadcast(
        pool, uop_cast(pool, size_sub(pool, term_size(x, axis), shape->src[axis]), DT_I64), line);
    const UOp *start = view_broadcast(
        pool, view_slice(pool, all, 0, uop_index(pool, axis), uop_index(pool, 1)), line);
    const UOp *ramp = uop_cast(pool, view_positions(pool, line, 0), DT_I64);
    x = term_take_line(s->t, x,
                       uop_binary(pool, OP_ADD, ramp, uop_binary(pool, OP_MIN, start, room)), axis);
  }
  return x;
}

Term *lower_indexing(Statement *s) {
  Tracer *t = s->t;
  GraphOp op = s->node->op;
  Term *in[3];
  int axis;
  if (!statement_operands(s, ~2U, op == GRAPH_SCATTER_ADD ? NUMBERS : GRAPH_DTYPES, in))
    return NULL;
  Term *x = in[0], *indices = statement_operand(s, 1, INTEGERS);
  if (indices && op == GRAPH_DYNAMIC_SLICE) return lower_dynamic_slice(s, x, indices);
  if (!indices || !statement_axis(s, s->node->axis, term_rank(x), &axis)) return NULL;
  if (op == GRAPH_TAKE_ALONG_AXIS) return lower_take_along_axis(s, x, indices, axis);

  Dims dims = dims_of(x->uop);
  dims_remove(&dims, axis);
  for (int i = 0; i < term_rank(indices); i++) dims_insert(&dims, axis + i, term_size(indices, i));
  if (dims.rank > MAX_RANK)
    return statement_invalid(s, "rank %d is past the limit of %d", dims.rank, MAX_RANK);
  const UOp *gathered = dims_shape(s->pool, &dims);
  const UOp *line = from_the_start(t, indices, x, axis);
  Term *positions = spread_line(t, line, x, axis);
  if (op == GRAPH_GATHER) return term_reshape(t, term_take(t, x, positions, axis), gathered);

  if (!statement_broadcasts_to(s, in[2], gathered)) return NULL;
  Term *values = term_reshape(t, term_broadcast(t, in[2], gathered), term_shape(positions));
  if (op == GRAPH_SCATTER) return term_overwrite(t, x, values, line, axis);
  Term *base = term_alias(t, x, view_rounded(s->pool, term_use(t, x)));
  return APPLY(t, ADD, base, term_scatter(t, values, positions, axis, term_size(x, axis)));
}
