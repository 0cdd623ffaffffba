// The rules for reductions, scans, sorts, and matmul.
#include <inttypes.h>

#include "oracle/reference/typing/typing.h"

static bool reduce_shape(const TypingStep *s, unsigned axes, bool keepdims, SymbolicShape *out) {
  GraphOp op = s->node->op;
  bool needs_terms =
      op != GRAPH_SUM && op != GRAPH_PROD && op != GRAPH_MEAN && op != GRAPH_LOGSUMEXP;
  const SymbolicShape *shape = &s->in[0]->shape;
  *out = (SymbolicShape){0};
  for (int axis = 0; axis < shape->rank; axis++) {
    if (!has_axis(axes, axis))
      out->sizes[out->rank++] = shape->sizes[axis];
    else if (needs_terms && shape->sizes[axis].value == 0)
      return typing_reject(s, "axis %d is empty", axis);
    else if (keepdims)
      out->sizes[out->rank++] = extent_literal(1);
  }
  return true;
}

bool typing_reduced_shape(const TypingStep *s, unsigned *axes, SymbolicShape *out) {
  int rank = s->in[0]->shape.rank;
  *axes = (1U << rank) - 1;
  return (s->node->all_axes || typing_axis_set(s, rank, axes)) &&
         reduce_shape(s, *axes, s->node->keepdims, out);
}

static bool type_reduction(const TypingStep *s) {
  unsigned axes;
  SymbolicShape shape;
  if (!typing_reduced_shape(s, &axes, &shape)) return false;
  FlatNode *x = s->in[0]->node;
  if (!s->node->is_running || !x->elements)
    return typing_define(s, &shape, compose_reduce(s->p, s->node->op, x, axes, s->node->keepdims));
  TensorType type = typing_concrete(&shape, x->type.dtype);
  return typing_define(s, &shape,
                       compose_reshape(s->p, compose_running_mean(s->p, x, axes), &type));
}

static bool widens_to(DType factor, DType result) {
  if (factor == DT_BOOL || is_float(factor) != is_float(result)) return false;
  return factor == result || (width_of(result) > width_of(factor) && !dtype_is_storage(result));
}

static bool type_matmul(const TypingStep *s) {
  const SymbolicShape *a = &s->in[0]->shape, *b = &s->in[1]->shape;
  if (a->rank == 0 || b->rank == 0) return typing_reject(s, "both operands need rank 1 or more");
  if (!extent_equal(a->sizes[a->rank - 1], b->sizes[b->rank > 1 ? b->rank - 2 : 0]))
    return typing_reject(s, "the contracted sizes do not match");
  SymbolicShape shape = *a, other = *b;
  shape.rank = a->rank > 2 ? a->rank - 2 : 0;
  other.rank = b->rank > 2 ? b->rank - 2 : 0;
  if (!typing_broadcast(&shape, &other)) return typing_reject(s, "the batches do not broadcast");
  if (a->rank > 1) shape.sizes[shape.rank++] = a->sizes[a->rank - 2];
  if (b->rank > 1) shape.sizes[shape.rank++] = b->sizes[b->rank - 1];
  DType dtype = s->node->has_dtype ? s->node->dtype : typed_dtype(s->in[0]);
  for (int i = 0; i < 2; i++)
    if (!widens_to(typed_dtype(s->in[i]), dtype))
      return typing_reject(s, "%s is not %s or a wider dtype of its kind that has arithmetic",
                           dtype_info[dtype].name, dtype_info[typed_dtype(s->in[i])].name);
  FlatNode *left = s->in[0]->node, *right = s->in[1]->node;
  if (s->p->profile.freedoms & FREEDOM_QUANTISED_ACTIVATIONS)
    compose_quantised_factors(s->p, &left, &right);
  return typing_define(s, &shape, compose_matmul_to(s->p, left, right, dtype));
}

static bool type_topk(const TypingStep *s, int axis) {
  SymbolicShape shape = s->in[0]->shape;
  int64_t k = s->node->count;
  if (k < 0 || k > shape.sizes[axis].value)
    return typing_reject(s, "k is %" PRId64 ", but must be 0 to %" PRId64, k,
                         shape.sizes[axis].value);
  shape.sizes[axis] = extent_literal(k);
  FlatNode *values = compose_sort(s->p, s->in[0]->node, axis, true, k);
  if (!typing_define(s, &shape, values)) return false;
  s->out[1] = s->out[0];
  s->out[1].node = compose_identity(s->p, values->origin.positions);
  return true;
}

bool typing_along_axes(const TypingStep *s) {
  GraphOp op = s->node->op;
  if (graph_op_is(op, IS_REDUCTION)) return type_reduction(s);
  if (op == GRAPH_MATMUL) return type_matmul(s);
  FlatNode *x = s->in[0]->node;
  SymbolicShape shape = s->in[0]->shape;
  int axis;
  if (!typing_axis(s, s->node->axis, shape.rank, &axis)) return false;
  switch (op) {
  case ANY_OF(SCAN_OPS): return typing_define(s, &shape, compose_scan(s->p, op, x, axis));
  case GRAPH_ARGMAX:
  case GRAPH_ARGMIN: {
    GraphOp extreme = op == GRAPH_ARGMAX ? GRAPH_MAX : GRAPH_MIN;
    return reduce_shape(s, 1U << axis, false, &shape) &&
           typing_define(s, &shape, compose_arg_extreme(s->p, extreme, x, axis));
  }
  case GRAPH_SORT:
    return typing_define(s, &shape,
                         compose_sort(s->p, x, axis, s->node->descending, x->type.shape[axis]));
  default: return type_topk(s, axis);
  }
}
