// The rules for movement ops and `assign`.
#include <inttypes.h>

#include "oracle/reference/typing/typing.h"

static bool has_literal_zero(const SymbolicShape *shape) {
  for (int axis = 0; axis < shape->rank; axis++)
    if (extent_is(shape->sizes[axis], 0)) return true;
  return false;
}

static bool count_elements(const TypingStep *s, const SymbolicShape *shape, Extent *out) {
  *out = extent_literal(1);
  for (int axis = 0; axis < shape->rank; axis++)
    if (!extent_combine(&s->p->arena, GRAPH_MUL, *out, shape->sizes[axis], out)) return false;
  return true;
}

static bool same_element_count(const TypingStep *s, SymbolicShape a, SymbolicShape b) {
  if (has_literal_zero(&a) || has_literal_zero(&b))
    return has_literal_zero(&a) && has_literal_zero(&b);
  // Shared factors cancel first, so that the products stay within the limits on polynomials.
  for (int i = 0; i < a.rank; i++)
    for (int j = 0; j < b.rank; j++)
      if (extent_equal(a.sizes[i], b.sizes[j])) a.sizes[i] = b.sizes[j] = extent_literal(1);
  Extent left, right;
  return count_elements(s, &a, &left) && count_elements(s, &b, &right) && extent_equal(left, right);
}

static bool type_reshape_or_expand(const TypingStep *s) {
  FlatNode *x = s->in[0]->node;
  SymbolicShape shape;
  if (!typing_shape_argument(s, &shape)) return false;
  TensorType type = typing_concrete(&shape, x->type.dtype);
  if (s->node->op == GRAPH_EXPAND) {
    if (!typing_broadcasts_to(&s->in[0]->shape, &shape))
      return typing_reject(s, "it does not broadcast to %s", typing_text(&shape, type.dtype).text);
    return typing_define(s, &shape, compose_expand(s->p, x, &type));
  }
  if (!same_element_count(s, s->in[0]->shape, shape))
    return typing_reject(s, "%s has another number of elements",
                         typing_text(&shape, type.dtype).text);
  return typing_define(s, &shape, compose_reshape(s->p, x, &type));
}

static bool type_permute_or_flip(const TypingStep *s) {
  const Typed *x = s->in[0];
  SymbolicShape shape = x->shape;
  unsigned axes;
  if (!typing_axis_set(s, shape.rank, &axes)) return false;
  if (s->node->op == GRAPH_FLIP) return typing_define(s, &shape, compose_flip(s->p, x->node, axes));
  if (s->node->axes.count != shape.rank)
    return typing_reject(s, "%d axes are named, but the rank is %d", s->node->axes.count,
                         shape.rank);
  int64_t order[MAX_RANK] = {0};
  for (int axis = 0; axis < shape.rank; axis++) {
    order[axis] = (s->node->axes.items[axis] + shape.rank) % shape.rank;
    shape.sizes[axis] = x->shape.sizes[order[axis]];
  }
  return typing_define(s, &shape, compose_permute(s->p, x->node, order));
}

// Resizes one axis by its pair of widths or bounds.
static bool resize_axis(const TypingStep *s, int axis, Extent *size, int64_t *start) {
  Extent first, second;
  if (!typing_size(s, s->node->bounds.items[2 * axis], &first) ||
      !typing_size(s, s->node->bounds.items[2 * axis + 1], &second))
    return false;
  *start = first.value;
  if (s->node->op == GRAPH_PAD)
    return typing_combine(s, GRAPH_ADD, *size, first, size) &&
           typing_combine(s, GRAPH_ADD, *size, second, size);
  if (first.value > second.value || second.value > size->value)
    return typing_reject(s, "the bounds [%" PRId64 ", %" PRId64 "] do not fit axis %d", first.value,
                         second.value, axis);
  return typing_combine(s, GRAPH_SUB, second, first, size);
}

static bool type_steps(const TypingStep *s, SymbolicShape *shape, FlatNode *x) {
  const IntList *steps = &s->node->axes;
  if (steps->count && steps->count != shape->rank)
    return typing_reject(s, "%d steps are given, but the rank is %d", steps->count, shape->rank);
  for (int axis = 0; axis < steps->count; axis++) {
    int64_t step = steps->items[axis];
    if (step == 0 || step < -MAX_STEP || step > MAX_STEP)
      return typing_reject(s, "a step is %" PRId64 ", but must be 1 to 2^31 either way", step);
    if (shape->sizes[axis].polynomial && step != 1 && step != -1)
      return typing_reject(s, "symbolic axis %d needs a step of 1 or -1", axis);
    x = compose_strided(s->p, x, axis, step);
    shape->sizes[axis].value = x->type.shape[axis];
  }
  return typing_define(s, shape, x);
}

static bool type_pad_or_shrink(const TypingStep *s) {
  FlatNode *x = s->in[0]->node;
  SymbolicShape shape = s->in[0]->shape;
  if (s->node->bounds.count != 2 * shape.rank)
    return typing_reject(s, "%d pairs are given, but the rank is %d", s->node->bounds.count / 2,
                         shape.rank);
  int64_t starts[MAX_RANK] = {0};
  for (int axis = 0; axis < shape.rank; axis++)
    if (!resize_axis(s, axis, &shape.sizes[axis], &starts[axis])) return false;
  TensorType type = typing_concrete(&shape, x->type.dtype);
  if (s->node->op == GRAPH_SHRINK)
    return typing_define(s, &shape, compose_shrink(s->p, x, starts, &type));
  if (s->node->op == GRAPH_SLICE)
    return type_steps(s, &shape, compose_shrink(s->p, x, starts, &type));
  uint64_t bits;
  if (!typing_literal(s, s->node->value, type.dtype, &bits)) return false;
  FlatNode *fill = compose_constant(s->p, &(TensorType){.dtype = type.dtype}, bits);
  return typing_define(s, &shape, compose_pad(s->p, x, starts, &type, fill));
}

static bool match_except(const SymbolicShape *a, const SymbolicShape *b, int free_axis) {
  if (a->rank != b->rank) return false;
  for (int axis = 0; axis < a->rank; axis++)
    if (axis != free_axis && !extent_equal(a->sizes[axis], b->sizes[axis])) return false;
  return true;
}

static bool type_stack_or_concat(const TypingStep *s) {
  int count = s->typed_operands, axis;
  if (count == 0) return typing_reject(s, "it needs at least one operand");
  bool stacks = s->node->op == GRAPH_STACK;
  SymbolicShape shape = s->in[0]->shape;
  if (shape.rank + stacks > MAX_RANK)
    return typing_reject(s, "the result's rank is past the limit of %d", MAX_RANK);
  if (!typing_axis(s, s->node->axis, shape.rank + stacks, &axis)) return false;
  FlatNode **parts = ARENA_NEW(&s->p->arena, FlatNode *, count);
  for (int i = 0; i < count; i++) {
    const Typed *part = s->in[i];
    parts[i] = part->node;
    if (!match_except(&shape, &part->shape, stacks ? -1 : axis))
      return typing_reject(s, "the shape of operand %d, %s, does not match the first", i + 1,
                           typing_text(&part->shape, part->node->type.dtype).text);
    Extent *size = &shape.sizes[axis];
    if (i && !stacks && !typing_combine(s, GRAPH_ADD, *size, part->shape.sizes[axis], size))
      return false;
  }
  if (!stacks) return typing_define(s, &shape, compose_concat(s->p, parts, count, axis));
  for (int from = shape.rank++; from > axis; from--) shape.sizes[from] = shape.sizes[from - 1];
  shape.sizes[axis] = extent_literal(count);
  return typing_define(s, &shape, compose_stack(s->p, parts, count, axis));
}

bool typing_movement(const TypingStep *s) {
  switch (s->node->op) {
  case GRAPH_RESHAPE:
  case GRAPH_EXPAND: return type_reshape_or_expand(s);
  case GRAPH_PERMUTE:
  case GRAPH_FLIP: return type_permute_or_flip(s);
  case GRAPH_PAD:
  case GRAPH_SLICE:
  case GRAPH_SHRINK: return type_pad_or_shrink(s);
  default: return type_stack_or_concat(s);
  }
}

// The version of an input that `view` shows, or NO_VALUE.
static ValueId viewed_version(const TypingStep *s, ValueId view) {
  while (view != NO_VALUE && s->scope[view].input == NO_VALUE) {
    const GraphNode *node = &s->block->nodes.items[s->block->values.items[view].producer];
    bool is_view = node->op == GRAPH_RESHAPE || node->op == GRAPH_PERMUTE ||
                   node->op == GRAPH_FLIP || node->op == GRAPH_SHRINK || node->op == GRAPH_BITCAST;
    view = is_view ? node->operands.items[0].value : NO_VALUE;
  }
  return view;
}

bool typing_assign(const TypingStep *s) {
  ValueId version = viewed_version(s, s->node->operands.items[0].value);
  if (version == NO_VALUE)
    return typing_reject(s, "the target is not an input, or a view of one through reshape, "
                            "permute, flip, shrink or bitcast");
  const Typed *buffer = &s->scope[version];
  Typed *input = &s->scope[buffer->input];
  if (input->newest != version)
    return typing_reject(s, "%s is a superseded version; the newest is %s",
                         s->block->values.items[version].name,
                         s->block->values.items[input->newest].name);
  if (!typing_broadcasts_to(&s->in[1]->shape, &s->in[0]->shape))
    return typing_reject(s, "the value does not broadcast to the view's shape");
  FlatNode *updated = compose_assign(s->p, buffer->node, s->in[0]->node, s->in[1]->node);
  if (!typing_define(s, &buffer->shape, updated)) return false;
  s->out->input = buffer->input;
  s->out->replaced = version;
  input->newest = s->node->result;
  return true;
}
