// Random draws, as arithmetic on Threefry's output.
#include <math.h>

#include "engine/lower/trace/statement.h"
#include "engine/lower/trace/threefry.h"

static const UOp *checked_key(Statement *s) {
  Size seed = s->node->seed;
  if (seed.value == NO_VALUE) return uop_int(s->pool, DT_U64, seed.number);
  const UOp *size = statement_size(s, seed);
  return size ? uop_cast(s->pool, size, DT_U64) : NULL;
}

// Element i takes draw i * step + first.
static const UOp *draw(Pool *pool, const UOp *key, const UOp *shape, int64_t step, int64_t first) {
  const UOp *counter = uop_make(pool, OP_IOTA, DT_INDEX, 0, &shape, 1);
  if (step > 1)
    counter = uop_binary_int(pool, OP_ADD, uop_binary_int(pool, OP_MUL, counter, step), first);
  counter = uop_cast(pool, counter, DT_U64);
  return threefry_build(pool, uop_is_const(key) ? key : view_broadcast(pool, key, shape), counter);
}

static const UOp *to_unit(Pool *pool, const UOp *w, DType dtype) {
  int precision = dtype_precision(dtype);
  const UOp *top = uop_cast(pool, uop_binary_int(pool, OP_SHR, w, 64 - precision), dtype);
  return view_rounded(pool,
                      uop_binary(pool, OP_MUL, top, uop_float(pool, dtype, ldexp(1, -precision))));
}

static Scalar float_just_below(DType dtype, Scalar x) {
  uint64_t bits = scalar_to_bits(dtype, x.f == 0 ? (Scalar){.f = -0.0} : x);
  return scalar_from_bits(dtype, x.f > 0 ? bits - 1 : bits + 1);
}

static const UOp *build_uniform(Statement *s, const UOp *key, const UOp *shape) {
  Pool *pool = s->pool;
  DType dtype = s->node->dtype;
  Scalar low = scalar_round(dtype, s->node->low.value),
         high = scalar_round(dtype, s->node->high.value);
  Scalar span = scalar_apply(OP_SUB, dtype, dtype, (Scalar[]){high, low});
  if (!(low.f < high.f))
    return statement_invalid(s, "low must be below high, but in %s they are %g and %g",
                             dtype_name(dtype), low.f, high.f);
  if (!isfinite(span.f))
    return statement_invalid(s, "high - low is not finite in %s", dtype_name(dtype));
  const UOp *unit = to_unit(pool, draw(pool, key, shape, 1, 0), dtype);
  const UOp *scaled = uop_binary(pool, OP_MUL, unit, uop_const(pool, dtype, span));
  const UOp *shifted = uop_binary(pool, OP_ADD, scaled, uop_const(pool, dtype, low));
  return uop_binary(pool, OP_MIN, shifted, uop_const(pool, dtype, float_just_below(dtype, high)));
}

static const UOp *build_normal(Statement *s, const UOp *key, const UOp *shape) {
  Pool *pool = s->pool;
  DType dtype = s->node->dtype;
  Scalar std = scalar_round(dtype, s->node->std.value);
  if (!(std.f >= 0)) return statement_invalid(s, "std must be at least 0, not %g", std.f);
  const UOp *u = to_unit(pool, draw(pool, key, shape, 2, 0), dtype);
  const UOp *v = to_unit(pool, draw(pool, key, shape, 2, 1), dtype);
  const UOp *log = uop_unary(pool, OP_LOG, uop_binary(pool, OP_SUB, uop_int(pool, dtype, 1), u));
  const UOp *radius = uop_unary(pool, OP_SQRT, uop_binary_int(pool, OP_MUL, log, -2));
  const UOp *angle = uop_binary(pool, OP_MUL, v, uop_float(pool, dtype, 2 * M_PI));
  const UOp *z = uop_binary(pool, OP_MUL, radius, uop_unary(pool, OP_COS, angle));
  const UOp *spread = uop_binary(pool, OP_MUL, z, uop_const(pool, dtype, std));
  return uop_binary(pool, OP_ADD, spread,
                    uop_const(pool, dtype, scalar_round(dtype, s->node->mean.value)));
}

static const UOp *build_randint(Statement *s, const UOp *key, const UOp *shape) {
  Pool *pool = s->pool;
  DType dtype = s->node->dtype;
  const Literal *low = &s->node->low, *high = &s->node->high;
  Interval all = interval_of_dtype(dtype);
  if (low->kind != LITERAL_INTEGER || high->kind != LITERAL_INTEGER)
    return statement_invalid(s, "the bounds must be written as integers");
  if (low->value >= high->value)
    return statement_invalid(s, "low must be below high, but they are %.0Lf and %.0Lf", low->value,
                             high->value);
  if (low->inexact || high->inexact || low->value < (long double)all.lo ||
      high->value > (long double)(all.hi + 1))
    return statement_invalid(s, "low and high - 1 must fit %s", dtype_name(dtype));
  const UOp *w = draw(pool, key, shape, 1, 0);
  uint64_t span = (uint64_t)((Wide)high->value - (Wide)low->value); // 0 stands for 2^64
  if (span) w = uop_binary_int(pool, OP_MOD, w, (int64_t)span);
  return uop_binary_int(pool, OP_ADD, uop_cast(pool, w, dtype), (int64_t)(Wide)low->value);
}

Term *lower_random(Statement *s) {
  GraphOp op = s->node->op;
  if (!statement_allows(s, s->node->dtype, op == GRAPH_RANDINT ? INTEGERS : FLOATS)) return NULL;
  const UOp *shape = statement_shape(s), *key = shape ? checked_key(s) : NULL;
  if (!key) return NULL;
  const UOp *drawn = op == GRAPH_RAND
                         ? to_unit(s->pool, draw(s->pool, key, shape, 1, 0), s->node->dtype)
                     : op == GRAPH_UNIFORM ? build_uniform(s, key, shape)
                     : op == GRAPH_NORMAL  ? build_normal(s, key, shape)
                                           : build_randint(s, key, shape);
  return drawn ? term_leaf(s->t, drawn) : NULL;
}

// For weights [rows, k] and draws [rows, n] in [0, 1), the picks [rows, n].
static const UOp *pick(Tracer *t, const UOp *weights, const UOp *draws) {
  Pool *pool = t->pool;
  const UOp *zero = uop_int(pool, weights->dtype, 0), *n = uop_size(draws, 1);
  // Running sums may be grouped differently from one to the next, and so need not rise. Leaving
  // out the weights of zero, and taking the largest as the total, still makes every draw land.
  const UOp *sums = term_scan(t, GRAPH_CUMSUM, term_leaf(t, weights), 1)->uop;
  sums = view_stable(pool, uop_where(pool, uop_binary(pool, OP_LT, zero, weights), sums, zero));
  const UOp *total = view_broadcast(pool, view_reduce(pool, OP_MAX, sums, 1U << 1), draws->shape);
  const UOp *marks =
      view_repeat(pool, uop_binary(pool, OP_MUL, draws, total), 2, uop_size(weights, 1));
  const UOp *exceeds = uop_binary(pool, OP_LT, marks, view_repeat(pool, sums, 1, n));
  const UOp *last = size_add_int(pool, uop_size(weights, 1), -1);
  const UOp *candidates = uop_where(pool, exceeds, view_positions(pool, marks->shape, 2), last);
  return view_reshape(pool, view_reduce(pool, OP_MIN, uop_cast(pool, candidates, DT_I64), 1U << 2),
                      draws->shape);
}

static const UOp *pick_distinct(Tracer *t, const UOp *weights, const UOp *draws, int count) {
  Pool *pool = t->pool;
  const UOp **picks = ARENA_NEW(&pool->scratch, const UOp *, count);
  const UOp *positions = uop_cast(pool, view_positions(pool, weights->shape, 1), DT_I64);
  for (int i = 0; i < count; i++) {
    const UOp *one_draw = view_slice(pool, draws, 1, uop_index(pool, i), uop_index(pool, 1));
    picks[i] = view_stable(pool, pick(t, weights, one_draw));
    const UOp *is_picked =
        uop_binary(pool, OP_EQ, positions, view_broadcast(pool, picks[i], weights->shape));
    weights =
        view_stable(pool, uop_where(pool, is_picked, uop_int(pool, weights->dtype, 0), weights));
  }
  return uop_make(pool, OP_CONCAT, DT_VOID, 1, picks, count);
}

Term *lower_multinomial(Statement *s) {
  Pool *pool = s->pool;
  Term *w = statement_operand(s, 0, FLOATS);
  const UOp *key = w ? checked_key(s) : NULL;
  if (!key) return NULL;
  int rank = term_rank(w);
  if (rank != 1 && rank != 2)
    return statement_invalid(s, "the weights need rank 1 or 2, but have shape %s",
                             statement_shape_text(s, term_shape(w)));
  const UOp *one = uop_index(pool, 1), *n = uop_index(pool, s->node->count),
            *k = term_size(w, rank - 1);
  bool distinct = !s->node->replacement;
  if (!statement_require(s, one, k, "there are no weights") ||
      !statement_require(s, uop_index(pool, 0), n, "n is negative") ||
      (distinct && (!statement_require(s, n, k, "more draws than weights, without replacement") ||
                    !statement_require(s, n, uop_index(pool, MAX_DISTINCT_DRAWS),
                                       "the draws without replacement are past the limit"))))
    return NULL;

  const UOp *rows = rank == 2 ? term_size(w, 0) : one;
  const UOp *weights =
      view_stable(pool, view_reshape_dims(pool, term_use(s->t, w), &(Dims){2, {rows, k}}));
  const UOp *draws =
      to_unit(pool, draw(pool, key, dims_shape(pool, &(Dims){2, {rows, n}}), 1, 0), weights->dtype);
  draws = view_stable(pool, draws);
  const UOp *picks = distinct && n->arg.i > 1 ? pick_distinct(s->t, weights, draws, (int)n->arg.i)
                                              : pick(s->t, weights, draws);
  return term_leaf(s->t,
                   view_reshape(pool, picks, shape_with_size(pool, term_shape(w), rank - 1, n)));
}
