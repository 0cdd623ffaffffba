#include "engine/uop/derive.h"

#include "engine/uop/kernel.h"
#include "engine/uop/size.h"

DType derive_dtype(Op op, const UOp *const *src) {
  if (op == OP_SHAPE || op_is(op, IS_STATEMENT)) return DT_VOID;
  if (op_is(op, COMPARES)) return DT_BOOL;
  return src[op == OP_WHERE]->dtype;
}

static int derive_lanes(const UOp *node) {
  if (op_is(node->op, IS_ALU)) return node->src[0]->lanes;
  if (node->op == OP_LOAD) return node->src[ACCESS_VALUE]->lanes;
  if (node->op == OP_WMMA) return node->src[2]->lanes;
  return node->op == OP_LANES ? node->count : node->op == OP_SPLAT ? (int)node->arg.i : 1;
}

static const UOp *joined_shape(Pool *pool, const UOp *node) {
  Dims dims = dims_of(node->src[0]);
  int axis = (int)node->arg.i;
  if (axis < 0 || axis > dims.rank - (node->op == OP_CONCAT) || dims.rank == MAX_UOP_RANK)
    return node->src[0]->shape;
  if (node->op == OP_STACK) dims_insert(&dims, axis, uop_index(pool, node->count));
  for (int i = 1; node->op == OP_CONCAT && i < node->count; i++)
    if (uop_rank(node->src[i]) == dims.rank)
      dims.sizes[axis] = size_add(pool, dims.sizes[axis], uop_size(node->src[i], axis));
  return dims_shape(pool, &dims);
}

static const UOp *rearranged_shape(Pool *pool, const UOp *node) {
  const UOp *x = node->src[0];
  Dims dims = dims_of(x);
  for (int axis = 0; axis < dims.rank; axis++) {
    if (node->op == OP_PERMUTE)
      dims.sizes[axis] = uop_size(x, permute_source_axis(node, axis) % dims.rank);
    else if (reduce_axes(node) >> axis & 1)
      dims.sizes[axis] = uop_index(pool, 1);
  }
  return dims_shape(pool, &dims);
}

static const UOp *attended_shape(Pool *pool, const UOp *node) {
  const UOp *q = node->src[ATTEND_Q], *v = node->src[ATTEND_V];
  int last = uop_rank(q) - 1;
  if (last < 0 || uop_rank(v) != uop_rank(q)) return q->shape;
  return uop_with_source(pool, q->shape, last, uop_size(v, last));
}

static const UOp *derive_shape(Pool *pool, const UOp *node) {
  for (int i = 0; op_is(node->op, IS_ALU) && i < node->count; i++)
    if (uop_rank(node->src[i])) return node->src[i]->shape;
  switch (node->op) {
  case OP_INPUT:
  case OP_IOTA: return node->src[0];
  case OP_RESHAPE:
  case OP_EXPAND:
  case OP_SHRINK:
  case OP_WINDOW:
  case OP_PAD:
  case OP_SCATTER:
  case OP_RESULT: return node->src[1];
  case OP_FLIP:
  case OP_CONTIGUOUS:
  case OP_ROUNDED:
  case OP_ASSIGN:
  case OP_COPY:
  case OP_SCAN:
  case OP_MERGE:
  case OP_SHARD: return node->src[0]->shape;
  case OP_GATHER: return node->src[1]->shape;
  case OP_ATTENTION: return attended_shape(pool, node);
  case OP_STACK:
  case OP_CONCAT: return joined_shape(pool, node);
  case OP_PERMUTE:
  case OP_REDUCE_AXES: return rearranged_shape(pool, node);
  default: return pool->scalar_shape ? pool->scalar_shape : node;
  }
}

static Interval hull_of_sources(const UOp *node) {
  Interval hull = node->src[0]->range;
  for (int i = 1; i < node->count; i++) hull = interval_hull(hull, node->src[i]->range);
  return hull;
}

static Interval derive_range(const UOp *node) {
  const UOp *const *src = node->src;
  if (!dtype_in(node->dtype, WHOLES | BOOLS)) return interval_of_dtype(node->dtype);
  if (op_is(node->op, IS_ALU)) {
    Interval operands[3];
    for (int i = 0; i < node->count; i++) operands[i] = src[i]->range;
    return interval_apply(node->op, uop_operand_dtype(node), node->dtype, operands);
  }
  if (op_is(node->op, IS_VIEW)) return src[0]->range;
  switch (node->op) {
  case OP_CONST: return interval_point(scalar_wide(node->dtype, node->arg));
  // An empty loop runs nothing, so the 0 that stands in for its counter is never wrong.
  case OP_RANGE: return (Interval){0, wide_max(src[0]->range.hi - 1, 0)};
  case OP_IOTA: return (Interval){0, INT64_MAX};
  case OP_PAD: return interval_hull(src[0]->range, src[3]->range);
  case OP_VAR:
  case OP_STACK:
  case OP_CONCAT:
  case OP_LANES:
  case OP_SPLAT:
  case OP_LANE: return hull_of_sources(node);
  default: return interval_of_dtype(node->dtype);
  }
}

static RangeSet derive_ranges(const UOp *node) {
  RangeSet open = node->op == OP_RANGE ? range_bit(node) : 0;
  for (int i = 0; i < node->count; i++) open |= node->src[i]->ranges;
  if (node->op == OP_LOOP) return open & ~range_bit(node->src[1]);
  for (int i = 1; node->op == OP_REDUCE && i < node->count; i++) open &= ~range_bit(node->src[i]);
  return open;
}

static bool derive_addresses(const UOp *node) {
  if (dtype_in(node->dtype, INDICES)) return true;
  if (node->dtype != DT_BOOL || !op_is(node->op, IS_ALU)) return false;
  for (int i = 0; i < node->count; i++)
    if (!node->src[i]->addresses && !uop_is_const(node->src[i])) return false;
  return true;
}

void derive_properties(Pool *pool, UOp *node) {
  node->lanes = derive_lanes(node);
  node->shape = derive_shape(pool, node);
  node->range = derive_range(node);
  node->ranges = derive_ranges(node);
  node->addresses = derive_addresses(node);
  node->ops_below = OP_BIT(node->op);
  for (int i = 0; i < node->count; i++) node->ops_below |= node->src[i]->ops_below;
}
