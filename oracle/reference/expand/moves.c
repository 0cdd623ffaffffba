// Movement ops and `assign`, spelled out in primitives.
#include "oracle/reference/expand/compose.h"

static const int64_t *kept(FlatProgram *p, const int64_t *numbers, int count) {
  return arena_copy(&p->arena, numbers, count, sizeof *numbers);
}

// Axes that a reshape regroups stay uniform when all that they were made from is.
static unsigned uniform_after_reshape(const FlatNode *x, const TensorType *to) {
  if (x->elements == 0) return 0;
  unsigned uniform = 0;
  for (int axis = 0; axis < to->rank; axis++) {
    int64_t before = flat_span(to, 0, axis), through = flat_span(to, 0, axis + 1);
    int first = 0, last = x->type.rank;
    for (int from = 0; from <= x->type.rank; from++)
      if (before % flat_span(&x->type, 0, from) == 0) first = from;
    while (last > first && flat_span(&x->type, 0, last - 1) % through == 0) last--;
    bool alike = true;
    for (int from = first; from < last; from++)
      alike &= x->type.shape[from] == 1 || has_axis(x->uniform_axes, from);
    uniform |= (unsigned)alike << axis;
  }
  return uniform;
}

FlatNode *compose_reshape(FlatProgram *p, FlatNode *x, const TensorType *shape) {
  FlatNode node = {.prim = PRIM_VIEW, .type = retyped(shape, x->type.dtype)};
  if (x->elements == 1)
    node.uniform_axes = ~0U;
  else if (x->uniform_axes)
    node.uniform_axes = uniform_after_reshape(x, shape);
  return flat_derive(p, flat_append(p, &node, &x, 1), GRAPH_RESHAPE, &x, 1);
}

FlatNode *compose_identity(FlatProgram *p, FlatNode *x) { return compose_reshape(p, x, &x->type); }

// Merges the axis into the one before it when one stride serves both.
static void add_view_axis(StridedView *view, int64_t size, int64_t stride) {
  if (size == 1) return;
  int last = view->rank - 1;
  if (last >= 0 && (Integer)view->strides[last] == (Integer)stride * size) {
    view->shape[last] = flat_times(view->shape[last], size);
    view->strides[last] = stride;
  } else {
    view->shape[view->rank] = size;
    view->strides[view->rank++] = stride;
  }
}

FlatNode *compose_view(FlatProgram *p, FlatNode *x, const TensorType *shape, const ViewAxis *axes,
                       const int64_t *begin) {
  FlatNode node = {.prim = PRIM_VIEW, .type = retyped(shape, x->type.dtype)};
  StridedView view = {0};
  for (int axis = 0; begin && axis < x->type.rank; axis++)
    view.offset += begin[axis] * flat_span(&x->type, axis + 1, x->type.rank);
  for (int axis = 0; axis < shape->rank; axis++) {
    int from = axes[axis].axis;
    bool still = from < 0 || shape->shape[axis] == 1;
    int64_t stride = still ? 0 : flat_span(&x->type, from + 1, x->type.rank);
    add_view_axis(&view, shape->shape[axis], flat_times(stride, axes[axis].step));
    node.uniform_axes |= (unsigned)(still || has_axis(x->uniform_axes, from)) << axis;
  }
  if (view.rank == 0) view = (StridedView){1, view.offset, {1}, {1}};
  bool keeps_order = view.offset == 0 && view.rank == 1 && view.strides[0] == 1;
  if (!keeps_order) node.view = arena_copy(&p->arena, &view, 1, sizeof view);
  return flat_append(p, &node, &x, 1);
}

FlatNode *compose_permute(FlatProgram *p, FlatNode *x, const int64_t *order) {
  TensorType shape = x->type;
  ViewAxis axes[MAX_RANK] = {0};
  for (int axis = 0; axis < shape.rank; axis++) {
    axes[axis] = (ViewAxis){(int)order[axis], 1};
    shape.shape[axis] = x->type.shape[order[axis]];
  }
  FlatNode *y = flat_derive(p, compose_view(p, x, &shape, axes, NULL), GRAPH_PERMUTE, &x, 1);
  y->origin.numbers = kept(p, order, shape.rank);
  return y;
}

FlatNode *compose_swap_axes(FlatProgram *p, FlatNode *x, int a, int b) {
  int64_t order[MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
  order[a] = b;
  order[b] = a;
  return compose_permute(p, x, order);
}

FlatNode *compose_expand(FlatProgram *p, FlatNode *x, const TensorType *shape) {
  ViewAxis axes[MAX_RANK] = {0};
  for (int axis = 0; axis < shape->rank; axis++) {
    int from = axis - (shape->rank - x->type.rank);
    axes[axis] = (ViewAxis){from >= 0 && x->type.shape[from] != 1 ? from : -1, 1};
  }
  return flat_derive(p, compose_view(p, x, shape, axes, NULL), GRAPH_EXPAND, &x, 1);
}

FlatNode *compose_flip(FlatProgram *p, FlatNode *x, unsigned flipped) {
  ViewAxis axes[MAX_RANK] = {0};
  int64_t begin[MAX_RANK] = {0};
  for (int axis = 0; axis < x->type.rank; axis++) {
    axes[axis] = (ViewAxis){axis, has_axis(flipped, axis) ? -1 : 1};
    if (has_axis(flipped, axis)) begin[axis] = x->type.shape[axis] - 1;
  }
  FlatNode *y = flat_derive(p, compose_view(p, x, &x->type, axes, begin), GRAPH_FLIP, &x, 1);
  y->origin.axes = flipped;
  return y;
}

FlatNode *compose_shrink(FlatProgram *p, FlatNode *x, const int64_t *begin,
                         const TensorType *shape) {
  static const ViewAxis axes[MAX_RANK] = {{0, 1}, {1, 1}, {2, 1}, {3, 1},
                                          {4, 1}, {5, 1}, {6, 1}, {7, 1}};
  // Such an operand is never evaluated, and its offsets would overflow.
  bool uncountable = x->elements > INT64_MAX / MAX_RANK;
  FlatNode *y = compose_view(p, x, shape, axes, uncountable ? NULL : begin);
  flat_derive(p, y, GRAPH_SHRINK, &x, 1)->origin.numbers = kept(p, begin, shape->rank);
  return y;
}

FlatNode *compose_slice(FlatProgram *p, FlatNode *x, int axis, int64_t begin, int64_t size) {
  int64_t corner[MAX_RANK] = {0};
  TensorType shape = x->type;
  corner[axis] = begin;
  shape.shape[axis] = size;
  return compose_shrink(p, x, corner, &shape);
}

FlatNode *compose_pad(FlatProgram *p, FlatNode *x, const int64_t *before, const TensorType *shape,
                      FlatNode *fill) {
  FlatNode node = {.prim = PRIM_PAD, .type = retyped(shape, x->type.dtype)};
  node.starts = kept(p, before, shape->rank);
  for (int axis = 0; axis < shape->rank; axis++)
    if (shape->shape[axis] == x->type.shape[axis])
      node.uniform_axes |= x->uniform_axes & 1U << axis;
  FlatNode *y = flat_derive(p, flat_append(p, &node, NODES(x, fill), 2), GRAPH_PAD, &x, 1);
  y->origin.numbers = node.starts;
  return y;
}

// Every `step`th element is the first of a row, once the axis is padded to whole rows.
FlatNode *compose_strided(FlatProgram *p, FlatNode *x, int axis, int64_t step) {
  if (step < 0) x = compose_flip(p, x, 1U << axis), step = -step;
  TensorType result = x->type;
  int64_t length = result.shape[axis], count = result.shape[axis] = (length + step - 1) / step;
  if (count <= 1 || step == 1) return compose_slice(p, x, axis, 0, count);
  TensorType padded = x->type;
  padded.shape[axis] = count * step;
  x = compose_pad(p, x, (int64_t[MAX_RANK]){0}, &padded, compose_number(p, result.dtype, 0));
  x = compose_reshape(
      p, x,
      SHAPE(flat_span(&result, 0, axis + 1), step, flat_span(&result, axis + 1, result.rank)));
  return compose_reshape(p, compose_slice(p, x, 1, 0, 1), &result);
}

FlatNode *compose_concat(FlatProgram *p, FlatNode *const *parts, int count, int axis) {
  CHECK(axis >= 0, "axes count from 0");
  FlatNode node = {.prim = PRIM_CONCAT, .type = parts[0]->type, .uniform_axes = ~(1U << axis)};
  int64_t *starts = ARENA_NEW(&p->arena, int64_t, count + 1);
  node.type.shape[axis] = 0;
  for (int i = 0; i < count; i++) {
    starts[i + 1] = starts[i] + flat_span(&parts[i]->type, axis, node.type.rank);
    node.type.shape[axis] += parts[i]->type.shape[axis];
    node.uniform_axes &= parts[i]->uniform_axes;
  }
  node.starts = starts;
  node.columns = flat_span(&node.type, axis + 1, node.type.rank);
  FlatNode *y = flat_derive(p, flat_append(p, &node, parts, count), GRAPH_CONCAT, parts, count);
  y->origin.axis = axis;
  return y;
}

FlatNode *compose_stack(FlatProgram *p, FlatNode *const *parts, int count, int axis) {
  TensorType shape = parts[0]->type;
  for (int from = shape.rank++; from > axis; from--) shape.shape[from] = shape.shape[from - 1];
  shape.shape[axis] = 1;
  FlatNode **layers = ARENA_NEW(&p->arena, FlatNode *, count);
  for (int i = 0; i < count; i++) layers[i] = compose_reshape(p, parts[i], &shape);
  return compose_concat(p, layers, count, axis);
}

FlatNode *compose_assign(FlatProgram *p, FlatNode *buffer, FlatNode *view, FlatNode *value) {
  LIST(const FlatNode *) moves = {0};
  FlatNode *written = compose_expand(p, value, &view->type);
  for (const FlatNode *step = view; step != buffer; step = step->operands[0]) {
    if (step->prim == PRIM_VIEW)
      LIST_PUSH(&p->arena, &moves, step);
    else
      written = compose_cast(p, GRAPH_BITCAST, written, step->operands[0]->type.dtype);
  }
  FlatNode *positions = compose_iota(p, &buffer->type);
  for (int i = moves.count - 1; i >= 0; i--) {
    FlatNode move = {.prim = PRIM_VIEW, .view = moves.items[i]->view};
    move.type = retyped(&moves.items[i]->type, DT_I64);
    positions = flat_append(p, &move, &positions, 1);
  }
  FlatNode node = {.prim = PRIM_OVERWRITE, .type = buffer->type};
  FlatNode *y = flat_append(p, &node, NODES(buffer, positions, written), 3);
  return flat_derive(p, y, GRAPH_ASSIGN, NODES(view, value), 2);
}
