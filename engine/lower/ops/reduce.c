// Reductions and matmul, with their adjoints.
#include "engine/lower/trace/statement.h"
#include "engine/lower/trace/storage.h"

static Term *reduced(Tracer *t, const UOp *uop, Adjoint *adjoint, Term *const *in, int count,
                     unsigned axes) {
  Term *term = term_new(t, uop, adjoint, in, count);
  term->axes = axes;
  return term;
}

static Term *adjoint_of_sum(Tracer *t, Term *y, Term *g, int operand) {
  return term_broadcast(t, g, term_shape(y->in[operand]));
}

Term *term_sum(Tracer *t, Term *x, unsigned axes) {
  return reduced(t, view_reduce(t->pool, OP_ADD, term_use(t, x), axes), adjoint_of_sum, &x, 1,
                 axes);
}

// For each term along the last axis, the product of those before it times that of those after it.
static const UOp *products_of_others(Pool *pool, const UOp *x) {
  int last = uop_rank(x) - 1;
  const UOp *wide = uop_cast(pool, x, dtype_accumulator(x->dtype));
  const UOp *before = running_sums(pool, OP_MUL, wide, last, OP_LT);
  const UOp *after = running_sums(pool, OP_MUL, view_flip(pool, wide, 1U << last), last, OP_LT);
  const UOp *both = uop_binary(pool, OP_MUL, before, view_flip(pool, after, 1U << last));
  return uop_cast(pool, view_rounded(pool, both), x->dtype);
}

// Dividing the whole product by each term would fail at a zero, so each gets a product of its own.
// Those are quadratic, and are computed only by a gradient of this gradient.
static Term *adjoint_of_prod(Tracer *t, Term *y, Term *g, int operand) {
  Pool *pool = t->pool;
  Term *x = y->in[operand];
  int order[MAX_UOP_RANK], inverse[MAX_UOP_RANK], placed = 0;
  for (unsigned last = 0; last < 2; last++)
    for (int axis = 0; axis < term_rank(x); axis++)
      if ((y->axes >> axis & 1) == last) inverse[axis] = placed, order[placed++] = axis;
  Term *rows = term_permute(t, x, order);
  const UOp *n = shape_product(pool, term_shape(x), y->axes);
  Dims dims = {3, {shape_product(pool, term_shape(x), ~y->axes), uop_index(pool, 1), n}};
  const UOp *square = shape_with_size(pool, dims_shape(pool, &dims), 1, n),
            *row = view_positions(pool, square, 1);
  Term *is_own = term_leaf(t, uop_binary(pool, OP_EQ, row, view_positions(pool, square, 2)));
  Term *line = term_reshape_dims(t, rows, &dims);
  Term *others = APPLY(t, WHERE, is_own, term_literal(t, term_dtype(x), 1), line);
  Term *products = term_reshape(t, term_prod(t, others, 1U << 2), term_shape(rows));
  products =
      term_alias(t, products,
                 view_reshape(pool, products_of_others(pool, term_use(t, line)), term_shape(rows)));
  return APPLY(t, MUL, g, term_permute(t, products, inverse));
}

Term *term_prod(Tracer *t, Term *x, unsigned axes) {
  return reduced(t, view_reduce(t->pool, OP_MUL, term_use(t, x), axes), adjoint_of_prod, &x, 1,
                 axes);
}

const UOp *mark_extremes(Pool *pool, Op max_or_min, const UOp *x, unsigned axes) {
  const UOp *extreme = view_broadcast(pool, view_reduce(pool, max_or_min, x, axes), x->shape);
  const UOp *is_extreme = uop_binary(pool, OP_EQ, x, extreme);
  return dtype_in(x->dtype, FLOATS)
             ? uop_binary(pool, OP_OR, is_extreme, uop_binary(pool, OP_NE, x, x))
             : is_extreme;
}

static Term *adjoint_of_extreme(Tracer *t, Term *y, Term *g, int operand) {
  Pool *pool = t->pool;
  const UOp *x = view_stable(pool, term_use(t, y->in[operand]));
  const UOp *hit = mark_extremes(pool, y->op == GRAPH_MAX ? OP_MAX : OP_MIN, x, y->axes);
  if (y->count > 1) hit = uop_binary(pool, OP_AND, hit, term_use(t, y->in[1]));
  Term *share =
      term_divide_by_count(t, g, view_reduce(pool, OP_ADD, uop_cast(pool, hit, DT_I64), y->axes));
  return APPLY(t, WHERE, term_leaf(t, hit), share, term_literal(t, term_dtype(g), 0));
}

Term *term_extreme(Tracer *t, Op max_or_min, Term *x, unsigned axes, Term *counts) {
  const UOp *extreme = view_reduce(t->pool, max_or_min, term_use(t, x), axes);
  Term *term = reduced(t, extreme, adjoint_of_extreme, (Term *[]){x, counts}, counts ? 2 : 1, axes);
  term->op = max_or_min == OP_MAX ? GRAPH_MAX : GRAPH_MIN;
  return term;
}

// The quotient is rounded before it is spread, so a second gradient rounds its sum before dividing.
static Term *adjoint_of_mean(Tracer *t, Term *y, Term *g, int operand) {
  Term *divisor = y->in[1];
  Term *share = APPLY(t, DIV, term_cast(t, g, term_dtype(divisor)), divisor);
  return term_broadcast(t, term_cast(t, share, term_dtype(g)), term_shape(y->in[operand]));
}

Term *term_mean(Tracer *t, Term *x, unsigned axes, const UOp *count) {
  DType wide = dtype_accumulator(term_dtype(x));
  Term *sum = term_sum(t, term_cast(t, x, wide), axes);
  Term *divisor = term_leaf(t, uop_cast(t->pool, count, wide));
  Term *mean = term_cast(t, APPLY(t, DIV, sum, divisor), term_dtype(x));
  return term_new(t, term_use(t, mean), adjoint_of_mean, (Term *[]){x, divisor}, 2);
}

static Term *adjoint_of_contraction(Tracer *t, Term *y, Term *g, int operand) {
  Term *x = y->in[operand], *other = y->in[1 - operand];
  unsigned repeated = 0;
  for (int axis = 0; axis < term_rank(x); axis++)
    if (uop_is_int(term_size(x, axis), 1)) repeated |= 1U << axis;
  return term_contract(t, g, term_fresh_layout(t, other), repeated);
}

Term *term_contract(Tracer *t, Term *a, Term *b, unsigned axes) {
  Pool *pool = t->pool;
  const UOp *shape = shape_broadcast(pool, term_shape(a), term_shape(b));
  DType wide = dtype_accumulator(term_dtype(a));
  const UOp *left = uop_cast(pool, view_broadcast(pool, term_use(t, a), shape), wide);
  const UOp *right = uop_cast(pool, view_broadcast(pool, term_use(t, b), shape), wide);
  const UOp *sum = view_reduce(pool, OP_ADD, uop_binary(pool, OP_MUL, left, right), axes);
  return term_new(t, uop_cast(pool, sum, term_dtype(a)), adjoint_of_contraction, (Term *[]){a, b},
                  2);
}

Term *lower_reduction(Statement *s) {
  Tracer *t = s->t;
  GraphOp op = s->node->op;
  Term *x = statement_operand(s, 0, op == GRAPH_MEAN ? FLOATS : NUMBERS), *result;
  unsigned axes;
  if (!x || !statement_axes(s, term_rank(x), &axes)) return NULL;
  if (op == GRAPH_MAX || op == GRAPH_MIN) {
    for (int axis = 0; axis < term_rank(x); axis++)
      if (axes >> axis & 1 && !statement_require(s, uop_index(s->pool, 1), term_size(x, axis),
                                                 "a reduced axis is empty"))
        return NULL;
    result = term_extreme(t, op == GRAPH_MAX ? OP_MAX : OP_MIN, x, axes, NULL);
  } else if (op == GRAPH_MEAN) {
    result = term_mean(t, x, axes, shape_product(s->pool, term_shape(x), axes));
  } else {
    result = (op == GRAPH_SUM ? term_sum : term_prod)(t, x, axes);
  }
  return s->node->keepdims ? result
                           : term_reshape(t, result, shape_without(s->pool, term_shape(x), axes));
}

// `x` as matrices of the given sizes over the whole batch, with an axis of 1 at `spare` among them.
static Term *batched(Tracer *t, Term *x, const UOp *batch, const UOp *rows, const UOp *columns,
                     int spare) {
  Dims own = dims_of(x->uop), all = {0};
  if (own.rank == 1) own = (Dims){2, {rows, columns}};
  for (int axis = 0; axis < batch->count; axis++) dims_insert(&all, axis, batch->src[axis]);
  dims_insert(&all, all.rank, rows);
  dims_insert(&all, all.rank, columns);
  x = term_broadcast(t, term_reshape_dims(t, x, &own), dims_shape(t->pool, &all));
  dims_insert(&all, batch->count + spare, uop_index(t->pool, 1));
  return term_reshape_dims(t, x, &all);
}

static const UOp *batch_of(Pool *pool, const Term *x) {
  return shape_without(pool, term_shape(x), term_rank(x) > 2 ? ~0U << (term_rank(x) - 2) : ~0U);
}

Term *term_matmul(Tracer *t, Term *a, Term *b) {
  Pool *pool = t->pool;
  int rank_a = term_rank(a), rank_b = term_rank(b);
  const UOp *batch = shape_broadcast(pool, batch_of(pool, a), batch_of(pool, b));
  const UOp *one = uop_index(pool, 1), *k = term_size(a, rank_a - 1);
  Term *left = batched(t, a, batch, rank_a > 1 ? term_size(a, rank_a - 2) : one, k, 2);
  Term *right = batched(t, b, batch, k, rank_b > 1 ? term_size(b, rank_b - 1) : one, 0);
  Term *product =
      term_contract(t, term_as_layout(left, a), term_as_layout(right, b), 2U << batch->count);
  unsigned dropped = (rank_a == 1) | 2U | (unsigned)(rank_b == 1) << 2;
  return term_reshape(t, product,
                      shape_without(pool, term_shape(product), dropped << batch->count));
}

static bool type_factors(Statement *s, Term **in) {
  if (!s->node->has_dtype) return statement_operands(s, ~0U, NUMBERS | STORAGE_DTYPES, in);
  DType result = s->node->dtype;
  for (int i = 0; i < 2; i++) {
    if (!(in[i] = statement_operand(s, i, NUMBERS | STORAGE_DTYPES))) return false;
    DType own = term_graph_dtype(in[i]);
    bool is_wider = dtype_in(result, dtype_info[own].kind == KIND_FLOAT ? FLOATS : INTEGERS) &&
                    storage_width(result) > storage_width(own);
    if (result == own || is_wider) continue;
    statement_invalid(s, "%s is neither %s nor a wider dtype of its kind that has arithmetic",
                      dtype_name(result), dtype_name(own));
    return false;
  }
  return true;
}

Term *lower_matmul(Statement *s) {
  Pool *pool = s->pool;
  Term *in[2] = {0};
  if (!type_factors(s, in)) return NULL;
  Term *a = in[0], *b = in[1];
  int rank_a = term_rank(a), rank_b = term_rank(b);
  const UOp *batch = shape_broadcast(pool, batch_of(pool, a), batch_of(pool, b));
  const char *cause = !rank_a || !rank_b ? "a scalar is not a matrix"
                      : term_size(a, rank_a - 1) != term_size(b, rank_b > 1 ? rank_b - 2 : 0)
                          ? "the contracted sizes differ"
                      : !batch ? "the batch axes do not broadcast"
                               : NULL;
  if (cause)
    return statement_invalid(s, "shapes %s and %s: %s", statement_shape_text(s, term_shape(a)),
                             statement_shape_text(s, term_shape(b)), cause);

  DType result = s->node->has_dtype ? s->node->dtype : term_graph_dtype(a);
  if (term_graph_dtype(a) == result && term_graph_dtype(b) == result && !a->storage)
    return term_matmul(s->t, a, b);
  DType wide = !dtype_is_storage(result)               ? dtype_accumulator(result)
               : dtype_info[result].kind == KIND_FLOAT ? DT_F32
                                                       : DT_I32;
  a = term_cast(s->t, a, wide);
  return term_cast(s->t, term_matmul(s->t, a, term_cast(s->t, b, wide)), result);
}
