// Reading and writing at positions that come from data, spelled out in primitives.
#include "oracle/reference/expand/compose.h"

// Has the type of the gather.
static FlatNode indexing(Prim prim, const TensorType *x, const TensorType *indices, int axis) {
  FlatNode node = {.prim = prim, .type = {.dtype = x->dtype}, .length = x->shape[axis]};
  node.rows = flat_span(x, 0, axis);
  node.columns = flat_span(x, axis + 1, x->rank);
  TensorType *type = &node.type;
  for (int i = 0; i < axis; i++) type->shape[type->rank++] = x->shape[i];
  for (int i = 0; i < indices->rank; i++) type->shape[type->rank++] = indices->shape[i];
  for (int i = axis + 1; i < x->rank; i++) type->shape[type->rank++] = x->shape[i];
  return node;
}

FlatNode *compose_gather(FlatProgram *p, FlatNode *x, FlatNode *indices, int axis) {
  FlatNode node = indexing(PRIM_GATHER, &x->type, &indices->type, axis);
  FlatNode *y = flat_append(p, &node, NODES(x, indices), 2);
  flat_derive(p, y, GRAPH_GATHER, NODES(x, indices), 2)->origin.axis = axis;
  return y;
}

static FlatNode *scatter(FlatProgram *p, GraphOp op, FlatNode *x, FlatNode *indices,
                         FlatNode *values, int axis) {
  FlatNode node = indexing(op == GRAPH_SCATTER ? PRIM_SCATTER : PRIM_SCATTER_ADD, &x->type,
                           &indices->type, axis);
  FlatNode *expanded = compose_expand(p, values, &node.type);
  node.type = x->type;
  FlatNode *y = flat_append(p, &node, NODES(x, indices, expanded), 3);
  flat_derive(p, y, op, NODES(x, indices, values), 3)->origin.axis = axis;
  return y;
}

FlatNode *compose_scatter_add(FlatProgram *p, FlatNode *x, FlatNode *indices, FlatNode *values,
                              int axis) {
  return scatter(p, GRAPH_SCATTER_ADD, x, indices, values, axis);
}

FlatNode *compose_scatter(FlatProgram *p, FlatNode *x, FlatNode *indices, FlatNode *values,
                          int axis) {
  return scatter(p, GRAPH_SCATTER, x, indices, values, axis);
}

// Scattering the updates' own numbers shows which landed. That is undecided where an index repeats.
FlatNode *compose_scatter_adjoint(FlatProgram *p, const Origin *origin, FlatNode *g, int input) {
  FlatNode *indices = origin->inputs[1], *zero = compose_number(p, g->type.dtype, 0);
  if (input == 0) return compose_scatter(p, g, indices, zero, origin->axis);
  FlatNode *numbers = compose_iota(p, &indices->type);
  FlatNode *line = compose_iota(p, SHAPE(g->type.shape[origin->axis]));
  FlatNode *landed = BINARY(
      EQ, compose_gather(p, compose_scatter(p, line, indices, numbers, 0), indices, 0), numbers);
  TensorType aligned = indices->type;
  for (int axis = origin->axis + 1; axis < g->type.rank; axis++) aligned.shape[aligned.rank++] = 1;
  FlatNode *shares = compose_where(p, compose_reshape(p, landed, &aligned),
                                   compose_gather(p, g, indices, origin->axis), zero);
  return compose_unbroadcast(p, shares, &origin->inputs[input]->type);
}

// As i64. An unsigned index stops at `most`, so that it cannot turn negative.
static FlatNode *as_position(FlatProgram *p, FlatNode *index, int64_t most) {
  return CAST(is_signed(index->type.dtype) ? index : WITH(MINIMUM, CAST(index, DT_U64), most),
              DT_I64);
}

// With the axis last, an undecided index stands for neighbouring elements of one flat row.
FlatNode *compose_take_along_axis(FlatProgram *p, FlatNode *x, FlatNode *indices,
                                  const TensorType *result, int axis) {
  int last = result->rank - 1;
  int64_t length = x->type.shape[axis];
  TensorType whole = *result;
  whole.shape[axis] = length;
  x = compose_swap_axes(p, compose_expand(p, x, &whole), axis, last);
  FlatNode *index =
      as_position(p, compose_swap_axes(p, compose_expand(p, indices, result), axis, last), length);
  FlatNode *is_inside = BINARY(AND, WITH(GE, index, -length), WITH(LT, index, length));
  TensorType rows = x->type;
  rows.shape[last] = 1;
  FlatNode *starts = WITH(MUL, compose_iota(p, &rows), length);
  FlatNode *positions =
      compose_only_if(p, is_inside, BINARY(ADD, starts, WITH(FLOORMOD, index, length)));
  return compose_swap_axes(
      p, compose_gather(p, compose_reshape(p, x, SHAPE(x->elements)), positions, 0), axis, last);
}

FlatNode *compose_dynamic_slice(FlatProgram *p, FlatNode *x, FlatNode *starts,
                                const TensorType *shape) {
  for (int axis = 0; axis < shape->rank; axis++) {
    int64_t room = x->type.shape[axis] - shape->shape[axis];
    FlatNode *start =
        WITH(MAXIMUM,
             WITH(MINIMUM, as_position(p, compose_slice(p, starts, 0, axis, 1), room), room), 0);
    x = compose_gather(p, x, BINARY(ADD, compose_iota(p, SHAPE(shape->shape[axis])), start), axis);
  }
  return compose_identity(p, x);
}
