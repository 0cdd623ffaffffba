// Ops that move elements and change none, with their adjoints.

#include <inttypes.h>

#include "engine/lower/trace/statement.h"

static Term *unmove(Tracer *t, Term *y, Term *g, int operand) {
  const UOp *shape = term_shape(y->in[operand]);
  int rank = shape->count, source_axes[MAX_UOP_RANK];
  switch (y->uop->op) {
  case OP_RESHAPE: return term_reshape(t, g, shape);
  case OP_FLIP: return term_flip(t, g, (unsigned)y->uop->arg.u);
  case OP_PAD: return term_shrink(t, g, shape, y->uop->src[2]);
  case OP_SHRINK: return term_pad(t, g, shape, y->uop->src[2], uop_int(t->pool, term_dtype(g), 0));
  case OP_PERMUTE:
    for (int axis = 0; axis < rank; axis++) source_axes[permute_source_axis(y->uop, axis)] = axis;
    return term_permute(t, g, source_axes);
  case OP_EXPAND: return term_unbroadcast(t, g, shape);
  default: UNREACHABLE("%s is not a movement", op_info[y->uop->op].name);
  }
}

static Term *moved(Tracer *t, Term *x, const UOp *before, const UOp *after) {
  return before == after ? x : term_new(t, after, unmove, &x, 1);
}

Term *term_reshape(Tracer *t, Term *x, const UOp *shape) {
  const UOp *before = term_use(t, x);
  return moved(t, x, before, view_reshape(t->pool, before, shape));
}

Term *term_reshape_dims(Tracer *t, Term *x, const Dims *dims) {
  return term_reshape(t, x, dims_shape(t->pool, dims));
}

Term *term_broadcast(Tracer *t, Term *x, const UOp *shape) {
  if (term_shape(x) == shape) return x;
  Dims dims = dims_of(x->uop);
  while (dims.rank < shape->count) dims_insert(&dims, 0, uop_index(t->pool, 1));
  x = term_reshape_dims(t, x, &dims);
  const UOp *before = term_use(t, x);
  return moved(t, x, before, view_broadcast(t->pool, before, shape));
}

Term *term_unbroadcast(Tracer *t, Term *g, const UOp *shape) {
  if (term_shape(g) == shape) return g;
  int added = term_rank(g) - shape->count;
  unsigned repeated = 0;
  for (int axis = 0; axis < term_rank(g); axis++) {
    const UOp *size = axis < added ? uop_index(t->pool, 1) : shape->src[axis - added];
    repeated |= (unsigned)(size != term_size(g, axis)) << axis;
  }
  return term_reshape(t, repeated ? term_sum(t, g, repeated) : g, shape);
}

Term *term_permute(Tracer *t, Term *x, const int *source_axes) {
  const UOp *before = term_use(t, x);
  return moved(t, x, before, view_permute(t->pool, before, source_axes));
}

Term *term_flip(Tracer *t, Term *x, unsigned axes) {
  const UOp *before = term_use(t, x);
  return moved(t, x, before, view_flip(t->pool, before, axes));
}

Term *term_pad(Tracer *t, Term *x, const UOp *shape, const UOp *leading, const UOp *fill) {
  const UOp *before = term_use(t, x);
  return moved(t, x, before, view_pad(t->pool, before, shape, leading, fill));
}

Term *term_shrink(Tracer *t, Term *x, const UOp *shape, const UOp *begins) {
  const UOp *before = term_use(t, x);
  return moved(t, x, before, view_shrink(t->pool, before, shape, begins));
}

Term *term_swap_last_axes(Tracer *t, Term *x) {
  int source_axes[MAX_UOP_RANK], rank = term_rank(x);
  for (int axis = 0; axis < rank; axis++)
    source_axes[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
  return term_permute(t, x, source_axes);
}

Term *term_slice(Tracer *t, Term *x, int axis, const UOp *begin, const UOp *size) {
  const UOp *before = term_use(t, x);
  return moved(t, x, before, view_slice(t->pool, before, axis, begin, size));
}

// Pads the axis to whole steps, splits it, and keeps the first element of each step.
static Term *every_nth(Tracer *t, Term *x, int axis, int64_t step) {
  Pool *pool = t->pool;
  const UOp *zero = uop_index(pool, 0),
            *count = uop_index(pool, (term_size(x, axis)->arg.i + step - 1) / step);
  if (count->arg.i <= 1) return term_slice(t, x, axis, zero, count);
  Dims origin = dims_filled(term_rank(x), zero), split = dims_of(x->uop);
  const UOp *result = shape_with_size(pool, term_shape(x), axis, count);
  x = term_pad(t, x, shape_with_size(pool, result, axis, uop_index(pool, count->arg.i * step)),
               dims_shape(pool, &origin), uop_int(pool, term_dtype(x), 0));
  split.sizes[axis] = uop_index(pool, step);
  dims_insert(&split, axis, count);
  return term_reshape(
      t, term_slice(t, term_reshape_dims(t, x, &split), axis + 1, zero, uop_index(pool, 1)),
      result);
}

static Term *lower_steps(Statement *s, Term *x) {
  const IntList *steps = &s->node->axes;
  if (steps->count && steps->count != term_rank(x))
    return statement_invalid(s, "%d steps, but the rank is %d", steps->count, term_rank(x));
  for (int axis = 0; axis < steps->count; axis++) {
    int64_t step = steps->items[axis];
    if (step == 0 || step > MAX_STEP || step < -MAX_STEP)
      return statement_invalid(s, "a step must be 1 to 2^31 either way, not %" PRId64, step);
    if (step < 0) x = term_flip(s->t, x, 1U << axis), step = -step;
    if (step > 1 && !uop_is_const(term_size(x, axis)))
      return statement_invalid(s, "a symbolic axis needs a step of 1 or -1");
    if (step > 1) x = every_nth(s->t, x, axis, step);
  }
  return x;
}

static Term *unjoin(Tracer *t, Term *y, Term *g, int operand) {
  Pool *pool = t->pool;
  bool is_stack = y->uop->op == OP_STACK;
  int axis = (int)y->uop->arg.i;
  Dims begins = dims_filled(term_rank(y), uop_index(pool, 0));
  begins.sizes[axis] = y->begins[operand];
  const UOp *shape = term_shape(y->in[operand]);
  const UOp *slice =
      is_stack ? shape_with_size(pool, term_shape(y), axis, uop_index(pool, 1)) : shape;
  return term_reshape(t, term_shrink(t, g, slice, dims_shape(pool, &begins)), shape);
}

static Term *term_join(Tracer *t, Op stack_or_concat, Term *const *parts, int count, int axis) {
  const UOp **src = ARENA_NEW(&t->pool->scratch, const UOp *, count);
  for (int i = 0; i < count; i++) src[i] = term_use(t, parts[i]);
  Term *term = term_new(t, uop_make(t->pool, stack_or_concat, DT_VOID, axis, src, count), unjoin,
                        parts, count);
  term->begins = join_begins(t->pool, term->uop);
  return term;
}

static Term *lower_reshape(Statement *s, Term *x) {
  const UOp *shape = statement_shape(s);
  if (!shape) return NULL;
  if (shape_elements(s->pool, shape) != shape_elements(s->pool, term_shape(x)))
    return statement_invalid(s, "shape %s has not the same number of elements as %s",
                             statement_shape_text(s, term_shape(x)),
                             statement_shape_text(s, shape));
  return term_reshape(s->t, x, shape);
}

static Term *lower_permute(Statement *s, Term *x) {
  int rank = term_rank(x), source_axes[MAX_RANK];
  unsigned named;
  if (s->node->axes.count != rank)
    return statement_invalid(s, "%d axes, but shape %s has %d", s->node->axes.count,
                             statement_shape_text(s, term_shape(x)), rank);
  if (!statement_axes(s, rank, &named)) return NULL;
  for (int axis = 0; axis < rank; axis++)
    source_axes[axis] = (int)(s->node->axes.items[axis] + rank) % rank;
  return term_permute(s->t, x, source_axes);
}

static Term *lower_pad_or_shrink(Statement *s, Term *x) {
  Pool *pool = s->pool;
  bool is_pad = s->node->op == GRAPH_PAD;
  const SizeList *bounds = &s->node->bounds;
  if (bounds->count != 2 * term_rank(x))
    return statement_invalid(s, "%d pairs, but shape %s needs one an axis", bounds->count / 2,
                             statement_shape_text(s, term_shape(x)));
  Dims dims = dims_of(x->uop), firsts = dims;
  for (int axis = 0; axis < dims.rank; axis++) {
    const UOp *first = statement_size(s, bounds->items[2 * axis]);
    const UOp *second = first ? statement_size(s, bounds->items[2 * axis + 1]) : NULL;
    if (!second) return NULL;
    if (!is_pad &&
        (!statement_require(s, first, second, "a begin is past its end") ||
         !statement_require(s, second, dims.sizes[axis], "an end is past the size of its axis")))
      return NULL;
    firsts.sizes[axis] = first;
    dims.sizes[axis] = is_pad ? size_add(pool, dims.sizes[axis], size_add(pool, first, second))
                              : size_sub(pool, second, first);
  }
  const UOp *shape = dims_shape(pool, &dims), *offsets = dims_shape(pool, &firsts);
  if (s->node->op == GRAPH_SLICE) return lower_steps(s, term_shrink(s->t, x, shape, offsets));
  if (!is_pad) return term_shrink(s->t, x, shape, offsets);
  const UOp *fill = statement_constant(s, &s->node->value, term_graph_dtype(x));
  return fill ? term_pad(s->t, x, shape, offsets, fill) : NULL;
}

Term *lower_movement(Statement *s) {
  Term *x = statement_operand(s, 0, GRAPH_DTYPES);
  if (!x) return NULL;
  if (s->node->op == GRAPH_RESHAPE) return lower_reshape(s, x);
  if (s->node->op == GRAPH_PERMUTE) return lower_permute(s, x);
  if (s->node->op == GRAPH_FLIP) {
    unsigned axes;
    return statement_axes(s, term_rank(x), &axes) ? term_flip(s->t, x, axes) : NULL;
  }
  if (s->node->op != GRAPH_EXPAND) return lower_pad_or_shrink(s, x);
  const UOp *shape = statement_shape(s);
  return shape && statement_broadcasts_to(s, x, shape) ? term_broadcast(s->t, x, shape) : NULL;
}

Term *lower_join(Statement *s) {
  int count = s->node->operands.count, axis;
  bool is_stack = s->node->op == GRAPH_STACK;
  if (!count) return statement_invalid(s, "needs at least one operand");
  Term **parts = ARENA_NEW(&s->pool->scratch, Term *, count);
  if (!statement_operands(s, ~0U, GRAPH_DTYPES, parts) ||
      !statement_axis(s, s->node->axis, term_rank(parts[0]) + is_stack, &axis))
    return NULL;
  unsigned free_axis = is_stack ? 0 : 1U << axis;
  for (int i = 1; i < count; i++) {
    const UOp *first = term_shape(parts[0]), *shape = term_shape(parts[i]);
    if (shape->count != first->count ||
        shape_without(s->pool, shape, free_axis) != shape_without(s->pool, first, free_axis))
      return statement_invalid(s, "the shapes %s and %s do not match",
                               statement_shape_text(s, first), statement_shape_text(s, shape));
  }
  return term_join(s->t, is_stack ? OP_STACK : OP_CONCAT, parts, count, axis);
}
