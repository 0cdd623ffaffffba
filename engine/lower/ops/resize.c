// resize, one axis at a time. The places that it reads come from exact integer arithmetic.
#include "engine/lower/trace/statement.h"

typedef struct {
  Tracer *t;
  int axis;
  const UOp *base;   // for each result, the element at or before its place, as i64
  const UOp *steps;  // how far past that it lies,
  int64_t divisions; // in so many steps between two elements
} Sampler;

static Sampler sampler_of(Statement *s, int axis, int64_t from, int64_t to) {
  Pool *pool = s->pool;
  int64_t slope = from, offset = 0, divisions = to;
  if (s->node->coordinates == RESIZE_HALF_PIXEL)
    slope = 2 * from, offset = from - to, divisions = 2 * to;
  if (s->node->coordinates == RESIZE_ALIGN_CORNERS)
    slope = from - 1, divisions = to > 1 ? to - 1 : 1;
  if (s->node->mode == RESIZE_NEAREST && s->node->coordinates != RESIZE_ASYMMETRIC)
    offset += divisions / 2;
  const UOp *i = view_positions(pool, dims_shape(pool, &(Dims){1, {uop_index(pool, to)}}), 0);
  const UOp *place = uop_binary_int(pool, OP_ADD, uop_binary_int(pool, OP_MUL, i, slope), offset);
  return (Sampler){s->t, axis,
                   uop_cast(pool, uop_binary_int(pool, OP_DIV, place, divisions), DT_I64),
                   uop_binary_int(pool, OP_MOD, place, divisions), divisions};
}

static Term *neighbour(const Sampler *sampler, Term *x, int offset) {
  Pool *pool = sampler->t->pool;
  const UOp *index =
      uop_binary_int(pool, OP_MAX, uop_binary_int(pool, OP_ADD, sampler->base, offset), 0);
  return term_take_line(sampler->t, x,
                        uop_binary_int(pool, OP_MIN, index, term_size(x, sampler->axis)->arg.i - 1),
                        sampler->axis);
}

// Keys' kernel with a = -3/4, by Horner's rule.
static Term *cubic_weight(Tracer *t, Term *distance, bool is_outer) {
  static const double coefficients[2][4] = {{1.25, -2.25, 0, 1}, {-0.75, 3.75, -6, 3}};
  Term *weight = term_literal(t, term_dtype(distance), coefficients[is_outer][0]);
  for (int i = 1; i < 4; i++)
    weight = WITH(t, ADD, APPLY(t, MUL, distance, weight), coefficients[is_outer][i]);
  return weight;
}

static Term *interpolated(const Sampler *sampler, Term *x, bool is_cubic) {
  Tracer *t = sampler->t;
  Dims line = dims_filled(term_rank(x), uop_index(t->pool, 1));
  line.sizes[sampler->axis] = uop_size(sampler->steps, 0);
  Term *steps = term_leaf(
      t, uop_cast(t->pool, view_reshape_dims(t->pool, sampler->steps, &line), term_dtype(x)));
  Term *fraction = WITH(t, DIV, steps, sampler->divisions), *sum = NULL;
  for (int offset = -is_cubic; offset <= 1 + is_cubic; offset++) {
    Term *distance = APPLY(t, ABS, WITH(t, SUB, fraction, offset));
    Term *weight = is_cubic ? cubic_weight(t, distance, offset < 0 || offset > 1)
                            : WITH(t, ADD, APPLY(t, NEG, distance), 1);
    Term *term = APPLY(t, MUL, neighbour(sampler, x, offset), weight);
    sum = sum ? APPLY(t, ADD, sum, term) : term;
  }
  return sum;
}

Term *lower_resize(Statement *s) {
  bool is_nearest = s->node->mode == RESIZE_NEAREST;
  Term *x = statement_operand(s, 0, is_nearest ? GRAPH_DTYPES : FLOATS);
  const UOp *shape = x ? statement_shape(s) : NULL;
  if (!shape) return NULL;
  if (shape->count != term_rank(x))
    return statement_invalid(s, "%d sizes, but the rank is %d", shape->count, term_rank(x));
  DType dtype = term_dtype(x);
  if (!is_nearest) x = term_cast(s->t, x, dtype_accumulator(dtype));
  for (int axis = 0; axis < shape->count; axis++) {
    const UOp *sizes[] = {term_size(x, axis), shape->src[axis]};
    if (sizes[0] == sizes[1]) continue;
    for (int i = 0; i < 2; i++)
      if (!uop_is_const(sizes[i]) || sizes[i]->arg.i < 1 || sizes[i]->arg.i > MAX_RESIZED)
        return statement_invalid(s, "axis %d changes, so its sizes must be numbers from 1 to 2^24",
                                 axis);
    Sampler sampler = sampler_of(s, axis, sizes[0]->arg.i, sizes[1]->arg.i);
    // Each axis reads the last one's result several times.
    if (!is_nearest) x = term_alias(s->t, x, view_stable(s->pool, term_use(s->t, x)));
    x = is_nearest ? neighbour(&sampler, x, 0)
                   : interpolated(&sampler, x, s->node->mode == RESIZE_CUBIC);
  }
  return is_nearest ? x : term_cast(s->t, x, dtype);
}
