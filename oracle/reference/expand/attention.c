// Attention and its gradients. Each is one primitive, with a bound of its own. The formula beside
// it is computed only for a second gradient.
#include <float.h>
#include <math.h>

#include "oracle/reference/expand/compose.h"

// `x` over all the batches and heads of the result, as [batches, rows, columns].
static FlatNode *batched(FlatProgram *p, FlatNode *x, const TensorType *result, int64_t rows,
                         int64_t columns) {
  TensorType whole = *result;
  whole.shape[whole.rank - 2] = rows;
  whole.shape[whole.rank - 1] = columns;
  return compose_reshape(p, compose_expand(p, x, &whole),
                         SHAPE(flat_span(&whole, 0, whole.rank - 2), rows, columns));
}

// Each head of keys or values serves a run of neighbouring heads of queries.
static FlatNode *with_every_head(FlatProgram *p, FlatNode *x, const TensorType *result) {
  int axis = x->type.rank - 3;
  if (axis < 0 || x->type.shape[axis] == result->shape[axis] || x->type.shape[axis] == 1) return x;
  TensorType whole = x->type;
  whole.shape[axis] = result->shape[axis];
  int64_t heads = flat_span(&x->type, 0, axis + 1),
          each = flat_span(&x->type, axis + 1, whole.rank);
  FlatNode *repeated = compose_expand(p, compose_reshape(p, x, SHAPE(heads, 1, each)),
                                      SHAPE(heads, whole.shape[axis] / x->type.shape[axis], each));
  return compose_reshape(p, repeated, &whole);
}

// The nodes that the formula of a gradient reads.
typedef struct {
  FlatNode *capped, *probabilities; // the first is the tanh under a softcap
  FlatNode *seen;                   // by a mask of bools and by the causal one; or NULL
} Steps;

static Steps probabilities_of(FlatProgram *p, FlatNode *const *in, const Attention *attention) {
  DType inner = in[QUERIES]->type.dtype;
  Steps steps = {0};
  FlatNode *scores = WITH(MUL, compose_matmul(p, in[QUERIES], compose_swap_axes(p, in[KEYS], 1, 2)),
                          attention->scale);
  if (attention->softcap != 0) {
    steps.capped = UNARY(TANH, WITH(DIV, scores, attention->softcap));
    scores = WITH(MUL, steps.capped, attention->softcap);
  }
  if (attention->has_mask && is_float(in[MASK]->type.dtype))
    scores = BINARY(ADD, scores, in[MASK]);
  else if (attention->has_mask)
    steps.seen = in[MASK];
  if (attention->causal) {
    FlatNode *query = compose_iota(p, SHAPE(scores->type.shape[1], 1));
    FlatNode *is_past = BINARY(GE, query, compose_iota(p, SHAPE(scores->type.shape[2])));
    steps.seen = steps.seen ? BINARY(AND, steps.seen, is_past) : is_past;
  }
  if (steps.seen)
    scores = compose_where(p, steps.seen, scores, compose_number(p, inner, -INFINITY));
  steps.probabilities = compose_softmax(p, GRAPH_SOFTMAX, scores, 1 << 2);
  return steps;
}

static FlatNode *gradient_formula(FlatProgram *p, FlatNode *const *in, const Attention *attention) {
  Steps steps = probabilities_of(p, in, attention);
  FlatNode *shares = steps.probabilities, *g = in[RESULT_GRADIENT];
  if (attention->by == VALUES_OF_KEYS)
    return compose_matmul(p, compose_swap_axes(p, shares, 1, 2), g);
  FlatNode *slopes = compose_matmul(p, g, compose_swap_axes(p, in[VALUES_OF_KEYS], 1, 2));
  slopes = BINARY(
      MUL, shares,
      BINARY(SUB, slopes, compose_reduce(p, GRAPH_SUM, BINARY(MUL, slopes, shares), 1 << 2, true)));
  // A hidden score's slope is 0, whether it is selected or multiplied out. A second gradient can
  // tell the two apart, when it multiplies an infinity by that score's share of 0.
  if (steps.seen)
    slopes = compose_where(p, BINARY(OR, steps.seen, compose_undecided(p)), slopes,
                           compose_number(p, slopes->type.dtype, 0));
  if (attention->by == MASK) return slopes;
  if (steps.capped) {
    // Automatic differentiation multiplies by the cap and divides by it again, which may overflow,
    // here or in a further gradient.
    FlatNode *bend = WITH(ADD, UNARY(NEG, BINARY(MUL, steps.capped, steps.capped)), 1);
    FlatNode *stepwise = BINARY(MUL, WITH(MUL, slopes, attention->softcap), bend);
    slopes = compose_either(p, WITH(DIV, stepwise, attention->softcap), BINARY(MUL, slopes, bend));
  }
  slopes = WITH(MUL, slopes, attention->scale);
  return attention->by == QUERIES
             ? compose_matmul(p, slopes, in[KEYS])
             : compose_matmul(p, compose_swap_axes(p, slopes, 1, 2), in[QUERIES]);
}

// A further gradient may add the terms of q and of k before it multiplies them, or after. Where a
// product can overflow, that decides among a number, an infinity and a NaN. So an element whose
// square is not finite stands for any value.
static FlatNode *open_near_overflow(FlatProgram *p, FlatNode *x) {
  DType dtype = x->type.dtype;
  double most = dtype == DT_F64 ? DBL_MAX : FLT_MAX;
  const double ends[] = {most, -most, INFINITY, -INFINITY, NAN};
  FlatNode *any = x;
  for (int i = 0; i < COUNT_OF(ends); i++)
    any = compose_either(p, any, compose_number(p, dtype, ends[i]));
  return compose_standing_for(p, compose_where(p, WITH(LT, UNARY(ABS, x), sqrt(most)), x, any), x);
}

static FlatNode *primitive(FlatProgram *p, FlatNode *const *in, const TensorType *type,
                           const Attention *attention) {
  FlatNode node = {.prim = PRIM_ATTENTION, .op = GRAPH_ATTENTION, .type = *type};
  node.attention = arena_copy(&p->arena, attention, 1, sizeof *attention);
  node.batches = in[QUERIES]->type.shape[0];
  node.rows = in[QUERIES]->type.shape[1];
  node.length = in[KEYS]->type.shape[1];
  node.columns = in[VALUES_OF_KEYS]->type.shape[2];
  return flat_append(p, &node, in, attention->is_gradient ? RESULT_GRADIENT + 1 : MASK + 1);
}

FlatNode *compose_attention(FlatProgram *p, FlatNode *const *operands, const TensorType *result,
                            Attention attention) {
  DType dtype = result->dtype, inner = inner_dtype(dtype);
  int last = result->rank - 1;
  FlatNode *in[MASK + 1];
  attention.has_mask = operands[MASK];
  for (int i = QUERIES; i <= MASK; i++) {
    in[i] = operands[i] ? operands[i] : compose_number(p, DT_BOOL, 1);
    if (is_float(in[i]->type.dtype)) in[i] = compose_widen(p, in[i], inner);
  }
  FusedScope around = compose_enter(p, dtype);
  for (int i = QUERIES; i < MASK; i++)
    in[i] = batched(p, with_every_head(p, in[i], result), result, in[i]->type.shape[last - 1],
                    in[i]->type.shape[last]);
  in[MASK] = batched(p, in[MASK], result, result->shape[last - 1], in[KEYS]->type.shape[1]);
  TensorType type = retyped(result, inner);
  FlatNode *y = flat_derive(p, primitive(p, in, &type, &attention), GRAPH_ATTENTION, in, MASK + 1);
  return compose_leave(p, around, y, dtype);
}

FlatNode *compose_attention_adjoint(FlatProgram *p, FlatNode *y, FlatNode *g, int input) {
  Attention attention = *y->attention;
  attention.is_gradient = true;
  attention.by = input;
  FlatNode **forward = y->origin.inputs;
  FlatNode *in[] = {forward[QUERIES], forward[KEYS], forward[VALUES_OF_KEYS], forward[MASK],
                    compose_reshape(p, g, SHAPE(y->batches, y->rows, y->columns))};
  FlatNode *opened[COUNT_OF(in)];
  for (int i = 0; i < COUNT_OF(in); i++)
    opened[i] = i == MASK ? in[i] : open_near_overflow(p, in[i]);
  FlatNode *formula = gradient_formula(p, opened, &attention);
  FlatNode *gradient =
      compose_standing_for(p, primitive(p, in, &in[input]->type, &attention), formula);
  // A kernel writes each head's gradient in the dtype, before those of shared heads are added.
  return compose_perhaps_saved(p, gradient, y->outer);
}
