// Spreads the work that follows a `shard` over its devices. A split tensor stays split through
// elementwise ops, reductions and the views that keep its axis whole; any other op gets it joined.
#include "engine/graph/graph.h"
#include "engine/lower/trace/lower.h"
#include "engine/lower/trace/view.h"
#include "engine/uop/walk.h"

enum { REPLICATED = -1 };

// Part i lives on device i.
typedef struct {
  int axis; // REPLICATED when each part is the whole
  int count;
  const UOp *parts[MAX_DEVICES];
} Split;

typedef struct {
  Pool *pool;
  NodeMap splits; // by the original node
} Sharder;

// Part `i` of a whole tensor, cut as `like` is.
static const UOp *part_of(Pool *pool, const UOp *whole, const Split *like, int i) {
  if (like->axis == REPLICATED || !uop_rank(whole)) return whole;
  int64_t size = uop_size(whole, like->axis)->arg.i, each = (size + like->count - 1) / like->count;
  int64_t begin = (int64_t)wide_min(i * each, size), end = (int64_t)wide_min(begin + each, size);
  const UOp *first = uop_index(pool, begin);
  return view_slice(pool, whole, like->axis, first, uop_index(pool, end - begin));
}

static const Split *split_of(const Sharder *sharder, const UOp *node) {
  return node_map_get(&sharder->splits, node);
}

// The axis of a reshape that has the same elements before it and the same size, or REPLICATED.
static int matching_axis(Pool *pool, const UOp *reshape, int axis) {
  const UOp *x = reshape->src[0], *before = shape_product(pool, x->shape, (1U << axis) - 1);
  for (int to = 0; to < uop_rank(reshape); to++)
    if (uop_size(reshape, to) == uop_size(x, axis) &&
        shape_product(pool, reshape->shape, (1U << to) - 1) == before)
      return to;
  return REPLICATED;
}

// Where the split axis of the first source ends up; REPLICATED when the op does not keep it whole.
static int surviving_axis(Pool *pool, const UOp *node, int axis) {
  switch (node->op) {
  case OP_CONTIGUOUS:
  case OP_ROUNDED: return axis;
  case OP_RESHAPE:
    return shape_is_empty(node->shape) ? REPLICATED : matching_axis(pool, node, axis);
  case OP_FLIP: return node->arg.u >> axis & 1 ? REPLICATED : axis;
  case OP_REDUCE_AXES: return reduce_axes(node) >> axis & 1 ? REPLICATED : axis;
  case OP_EXPAND:
  case OP_SHRINK:
  case OP_PAD: return uop_size(node, axis) == uop_size(node->src[0], axis) ? axis : REPLICATED;
  case OP_PERMUTE:
    for (int to = 0; to < uop_rank(node); to++)
      if (permute_source_axis(node, to) == axis) return to;
    return REPLICATED;
  default: return REPLICATED;
  }
}

// Every device combines the partial results of all, in the same order, so all hold the same bits.
static void all_reduce(Pool *pool, const UOp *node, const Split *in, Split *out) {
  const UOp *partials[MAX_DEVICES];
  for (int i = 0; i < in->count; i++) partials[i] = uop_with_source(pool, node, 0, in->parts[i]);
  for (int device = 0; device < in->count; device++) {
    out->parts[device] = UOP(pool, OP_COPY, device, partials[0]);
    for (int i = 1; i < in->count; i++)
      out->parts[device] = uop_binary(pool, reduce_op(node), out->parts[device],
                                      UOP(pool, OP_COPY, device, partials[i]));
  }
}

static bool split_unary(Pool *pool, const UOp *node, const UOp *const *src, const Split *in,
                        Split *out) {
  *out = (Split){.axis = REPLICATED, .count = in->count};
  if (in->axis != REPLICATED) out->axis = surviving_axis(pool, node, in->axis);
  if (in->axis != REPLICATED && out->axis == REPLICATED) {
    if (node->op == OP_REDUCE_AXES) all_reduce(pool, node, in, out);
    return node->op == OP_REDUCE_AXES;
  }
  for (int i = 0; i < in->count; i++) {
    const UOp *own[4] = {in->parts[i]};
    for (int s = 1; s < node->count; s++) own[s] = src[s];
    if (node->count > 1 && out->axis != REPLICATED)
      own[1] = shape_with_size(pool, src[1], out->axis, uop_size(own[0], in->axis));
    out->parts[i] = uop_rebuild(pool, node, own);
  }
  return true;
}

static bool split_elementwise(Sharder *sharder, const UOp *node, const UOp *const *src,
                              Split *out) {
  const Split *lead = NULL;
  for (int s = 0; s < node->count; s++) {
    const Split *split = split_of(sharder, node->src[s]);
    if (split && (!lead || lead->axis == REPLICATED)) lead = split;
  }
  if (!lead) return false;
  *out = *lead;
  for (int i = 0; i < out->count; i++) {
    const UOp *own[3];
    for (int s = 0; s < node->count; s++) {
      const Split *split = split_of(sharder, node->src[s]);
      if (split && split->count == out->count && split->axis == out->axis)
        own[s] = split->parts[i];
      else
        own[s] = part_of(
            sharder->pool,
            split && split->axis == REPLICATED ? split->parts[i % split->count] : src[s], out, i);
    }
    out->parts[i] = uop_rebuild(sharder->pool, node, own);
  }
  return true;
}

static bool split_node(Sharder *sharder, const UOp *node, const UOp *const *src, Split *out) {
  Pool *pool = sharder->pool;
  if (node->op == OP_SHARD) {
    *out = (Split){.axis = (int)node->arg.i, .count = (int)node->src[1]->arg.i};
    if (!uop_is_const(uop_size(node, out->axis)))
      out->axis = REPLICATED; // halves of n are no polynomials
    for (int i = 0; i < out->count; i++)
      out->parts[i] = UOP(pool, OP_COPY, i, part_of(pool, src[0], out, i));
    return true;
  }
  if (op_is(node->op, IS_ALU))
    return node->dtype != DT_INDEX && split_elementwise(sharder, node, src, out);
  bool is_unary = op_is(node->op, IS_VIEW) || node->op == OP_PAD || node->op == OP_REDUCE_AXES;
  const Split *in = is_unary ? split_of(sharder, node->src[0]) : NULL;
  return in && split_unary(pool, node, src, in, out);
}

// Returns the whole tensor, which is dead code unless some user needs it joined.
static const UOp *shard_node(void *context, const UOp *node, const UOp *const *src) {
  Sharder *sharder = context;
  Pool *pool = sharder->pool;
  Split split;
  if (!uop_contains(node, OP_SHARD) || !split_node(sharder, node, src, &split))
    return uop_rebuild(pool, node, src);
  node_map_put(&sharder->splits, node, arena_copy(&pool->scratch, &split, 1, sizeof split));
  if (split.axis == REPLICATED) return split.parts[0];
  return uop_make(pool, OP_CONCAT, DT_VOID, split.axis, split.parts, split.count);
}

void lower_shards(Pool *pool, TensorProgram *program) {
  Sharder sharder = {pool, {.arena = &pool->scratch}};
  NodeMap done = {.arena = &pool->scratch};
  for (int i = 0; i < program->functions.count; i++)
    if (uop_contains(program->functions.items[i], OP_SHARD))
      program->functions.items[i] =
          uop_map(pool, program->functions.items[i], &done, shard_node, &sharder);
  if (!uop_contains(program->main, OP_SHARD)) return;
  program->main = uop_map(pool, program->main, &done, shard_node, &sharder);
  for (int value = 0; value < program->value_count; value++) {
    const UOp *node = program->values[value];
    if (node) program->values[value] = split_of(&sharder, node) ? NULL : node_map_get(&done, node);
  }
}
