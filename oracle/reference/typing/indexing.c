// The rules for the ops that take indices.
#include <inttypes.h>

#include "oracle/reference/typing/typing.h"

static bool type_gather_or_scatter(const TypingStep *s, int axis) {
  const Typed *x = s->in[0], *indices = s->in[1];
  if (x->shape.rank - 1 + indices->shape.rank > MAX_RANK)
    return typing_reject(s, "the gathered rank is past the limit of %d", MAX_RANK);
  SymbolicShape shape = x->shape;
  shape.rank = axis;
  for (int i = 0; i < indices->shape.rank; i++) shape.sizes[shape.rank++] = indices->shape.sizes[i];
  for (int i = axis + 1; i < x->shape.rank; i++) shape.sizes[shape.rank++] = x->shape.sizes[i];
  if (s->node->op == GRAPH_GATHER)
    return typing_define(s, &shape, compose_gather(s->p, x->node, indices->node, axis));
  if (!typing_broadcasts_to(&s->in[2]->shape, &shape))
    return typing_reject(s, "the values do not broadcast to %s",
                         typing_text(&shape, x->node->type.dtype).text);
  return typing_define(s, &x->shape,
                       (s->node->op == GRAPH_SCATTER ? compose_scatter : compose_scatter_add)(
                           s->p, x->node, indices->node, s->in[2]->node, axis));
}

static bool type_take_along_axis(const TypingStep *s, int axis) {
  const Typed *x = s->in[0], *indices = s->in[1];
  SymbolicShape shape = x->shape;
  if (indices->shape.rank != shape.rank) return typing_reject(s, "the indices need the same rank");
  shape.sizes[axis] = indices->shape.sizes[axis];
  if (!typing_broadcast(&shape, &indices->shape))
    return typing_reject(s, "the other axes do not broadcast");
  TensorType type = typing_concrete(&shape, typed_dtype(x));
  return typing_define(s, &shape,
                       compose_take_along_axis(s->p, x->node, indices->node, &type, axis));
}

static bool type_dynamic_slice(const TypingStep *s) {
  const Typed *x = s->in[0], *starts = s->in[1];
  SymbolicShape shape;
  if (!typing_shape_argument(s, &shape)) return false;
  if (shape.rank != x->shape.rank || starts->shape.rank != 1 ||
      !extent_is(starts->shape.sizes[0], shape.rank))
    return typing_reject(s, "the starts and the shape need one entry for each axis");
  for (int axis = 0; axis < shape.rank; axis++)
    if (shape.sizes[axis].value > x->shape.sizes[axis].value)
      return typing_reject(s, "a slice of %" PRId64 " does not fit axis %d",
                           shape.sizes[axis].value, axis);
  TensorType type = typing_concrete(&shape, typed_dtype(x));
  return typing_define(s, &shape, compose_dynamic_slice(s->p, x->node, starts->node, &type));
}

bool typing_indexing(const TypingStep *s) {
  DType dtype = typed_dtype(s->in[1]);
  if (is_float(dtype) || dtype == DT_BOOL || dtype_is_storage(dtype))
    return typing_reject(s, "the indices must be integers, not %s", dtype_info[dtype].name);
  if (s->node->op == GRAPH_DYNAMIC_SLICE) return type_dynamic_slice(s);
  int axis;
  return typing_axis(s, s->node->axis, s->in[0]->shape.rank, &axis) &&
         (s->node->op == GRAPH_TAKE_ALONG_AXIS ? type_take_along_axis
                                               : type_gather_or_scatter)(s, axis);
}
