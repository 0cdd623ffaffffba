// Attention. Halves are computed in f32, and rounded once. Its value comes from one fused kernel
// where that suits it, and its gradient from the formula: two products around a softmax.
#include <math.h>

#include "engine/lower/trace/statement.h"

enum { Q, K, V, MASK };

static const char *mismatch(Pool *pool, Term *const *in) {
  int rank = term_rank(in[Q]), last = rank - 1;
  if (rank < 2 || term_rank(in[K]) != rank || term_rank(in[V]) != rank)
    return "they need one rank, of 2 or more";
  const UOp *width = term_size(in[Q], last);
  if (width != term_size(in[K], last) || !uop_is_const(width) || width->arg.i == 0)
    return "q and k need one width, which is a number above 0";
  if (shape_without(pool, term_shape(in[K]), 1U << last) !=
      shape_without(pool, term_shape(in[V]), 1U << last))
    return "k and v differ in more than their widths";
  for (int axis = 0; axis < rank - 2; axis++) {
    const UOp *own = term_size(in[K], axis), *wanted = term_size(in[Q], axis);
    bool divides = axis == rank - 3 && uop_is_const(own) && uop_is_const(wanted) && own->arg.i &&
                   wanted->arg.i % own->arg.i == 0;
    if (own != wanted && !uop_is_int(own, 1) && !divides)
      return axis == rank - 3 ? "the heads of k do not divide those of q"
                              : "the batches of k do not broadcast to those of q";
  }
  return NULL;
}

// Repeats each head for the neighbouring heads of `q` that share it.
static Term *with_heads_of(Tracer *t, Term *x, const Term *q) {
  int axis = term_rank(x) - 3;
  if (axis < 0 || term_size(x, axis) == term_size(q, axis) || uop_is_int(term_size(x, axis), 1))
    return x;
  const UOp *whole = shape_with_size(t->pool, term_shape(x), axis, term_size(q, axis));
  const UOp *times = uop_index(t->pool, term_size(q, axis)->arg.i / term_size(x, axis)->arg.i);
  Dims dims = dims_of(x->uop);
  dims_insert(&dims, axis + 1, uop_index(t->pool, 1));
  x = term_reshape_dims(t, x, &dims);
  return term_reshape(
      t, term_broadcast(t, x, shape_with_size(t->pool, term_shape(x), axis + 1, times)), whole);
}

static Term *masked(Statement *s, Term *scores, Term *mask) {
  Tracer *t = s->t;
  Term *hidden = term_literal(t, term_dtype(scores), -INFINITY);
  if (mask)
    scores = term_dtype(mask) == DT_BOOL
                 ? APPLY(t, WHERE, mask, scores, hidden)
                 : APPLY(t, ADD, scores, term_cast(t, mask, term_dtype(scores)));
  if (!s->node->causal) return scores;
  int last = term_rank(scores) - 1;
  const UOp *key = view_positions(s->pool, term_shape(scores), last);
  const UOp *is_past =
      uop_binary(s->pool, OP_LE, key, view_positions(s->pool, term_shape(scores), last - 1));
  return APPLY(t, WHERE, term_leaf(t, is_past), scores, hidden);
}

// The kernel keeps a row of q and a row of the result in each thread's own memory. A single query
// has only a line of scores, and the formula's kernels run faster on it.
static bool suits_one_kernel(Term *const *in, const Term *result) {
  enum { WIDEST = 256 };
  int last = term_rank(result) - 1;
  const UOp *width = term_size(result, last);
  return term_size(in[Q], last)->arg.i <= WIDEST && uop_is_const(width) && width->arg.i <= WIDEST &&
         !uop_is_int(term_size(result, last - 1), 1) && !shape_is_too_large(term_shape(result));
}

static const UOp *fused(Statement *s, Term *const *in, const UOp *scores_shape, double scale,
                        double cap) {
  Pool *pool = s->pool;
  DType dtype = term_dtype(in[Q]);
  int last = term_rank(in[Q]) - 1;
  const UOp *src[] = {[ATTEND_MASK] = uop_bool(pool, true),
                      [ATTEND_SCALE] = uop_float(pool, dtype, scale),
                      [ATTEND_SOFTCAP] = uop_float(pool, dtype, cap)};
  for (int i = Q; i <= V; i++) {
    const UOp *shape = shape_with_size(pool, scores_shape, last, term_size(in[i], last));
    shape = shape_with_size(pool, shape, last - 1, term_size(in[i], last - 1));
    src[ATTEND_Q + i] = view_broadcast(pool, term_use(s->t, in[i]), shape);
  }
  if (in[MASK]) {
    const UOp *mask = term_use(s->t, in[MASK]);
    src[ATTEND_MASK] = view_broadcast(
        pool, mask->dtype == DT_BOOL ? mask : uop_cast(pool, mask, dtype), scores_shape);
  }
  return uop_make(pool, OP_ATTENTION, DT_VOID, s->node->causal, src, COUNT_OF(src));
}

Term *lower_attention(Statement *s) {
  Tracer *t = s->t;
  const GraphNode *node = s->node;
  Term *in[MASK + 1] = {0};
  if (!statement_operands(s, ~(1U << MASK), FLOATS, in)) return NULL;
  const char *cause = mismatch(s->pool, in);
  if (cause)
    return statement_invalid(s, "shapes %s, %s and %s: %s",
                             statement_shape_text(s, term_shape(in[Q])),
                             statement_shape_text(s, term_shape(in[K])),
                             statement_shape_text(s, term_shape(in[V])), cause);
  DType dtype = term_dtype(in[Q]), wide = dtype_accumulator(dtype);
  int last = term_rank(in[Q]) - 1;
  const UOp *keys = term_size(in[K], last - 1);
  if (!statement_require(s, uop_index(s->pool, 1), keys, "there are no keys")) return NULL;
  long double usual_scale = 1 / sqrtl((long double)term_size(in[Q], last)->arg.i);
  double scale =
      scalar_round(wide, literal_is_given(node->scale) ? node->scale.value : usual_scale).f;
  double cap = literal_is_given(node->softcap) ? scalar_round(wide, node->softcap.value).f : 0;
  if (!isfinite(scale) || !isfinite(cap) || cap < 0)
    return statement_invalid(
        s, "the scale and the softcap must be finite, and the softcap at least 0");
  if (node->operands.count > MASK) {
    if (node->operands.items[MASK].value == NO_VALUE)
      return statement_invalid(s, "the mask cannot be a literal");
    in[MASK] = statement_operand(s, MASK, BOOLS | FLOATS);
    if (!in[MASK] || !statement_broadcasts_to(
                         s, in[MASK], shape_with_size(s->pool, term_shape(in[Q]), last, keys)))
      return NULL;
    if (!dtype_in(term_dtype(in[MASK]), BOOLS | DTYPE_BIT(dtype) | DTYPE_BIT(wide)))
      return statement_invalid(s, "the mask must be bool, %s or %s", dtype_name(dtype),
                               dtype_name(wide));
  }
  for (int i = Q; i <= V; i++) in[i] = with_heads_of(t, term_cast(t, in[i], wide), in[Q]);
  Term *scores = WITH(t, MUL, term_matmul(t, in[Q], term_swap_last_axes(t, in[K])), scale);
  if (cap != 0) scores = WITH(t, MUL, APPLY(t, TANH, WITH(t, DIV, scores, cap)), cap);
  scores = masked(s, scores, in[MASK]);
  scores = term_alias(t, scores, view_stable(s->pool, scores->uop));
  Term *result = term_matmul(t, term_softmax(t, scores, 1U << last), in[V]);
  if (suits_one_kernel(in, result))
    result = term_alias(t, result, fused(s, in, term_shape(scores), scale, cap));
  return term_cast(t, result, dtype);
}
