#include "engine/codegen/scalarise.h"

#include "engine/uop/kernel.h"
#include "engine/uop/walk.h"

// Every vector becomes a LANES of scalars, and whatever uses it picks them out again.

static const UOp *lane_of(const UOp *value, int lane) {
  return value->lanes > 1 ? value->src[lane] : value;
}

static const UOp *in_lane(Pool *pool, const UOp *node, const UOp *const *src, int lane) {
  if (node->op == OP_SPLAT) return src[0];
  const UOp *own[ACCESS_GATE + 1];
  for (int i = 0; i < node->count; i++) own[i] = lane_of(src[i], lane);
  if (node->op == OP_LOAD || node->op == OP_STORE)
    own[ACCESS_INDEX] = index_add(pool, src[ACCESS_INDEX], uop_index(pool, lane));
  return uop_rebuild(pool, node, own);
}

static const UOp *scalarise(void *context, const UOp *node, const UOp *const *src) {
  Pool *pool = context;
  UOpList parts = {0};
  if (node->op == OP_LANE) return lane_of(src[0], (int)node->arg.i);
  if (node->op == OP_GROUP) {
    for (int i = 0; i < node->count; i++)
      for (int lane = 0; lane < src[i]->lanes; lane++)
        LIST_PUSH(&pool->scratch, &parts, lane_of(src[i], lane));
    return uop_make(pool, OP_GROUP, DT_VOID, node->arg.i, parts.items, parts.count);
  }
  int lanes = node->op == OP_STORE ? src[ACCESS_VALUE]->lanes : node->lanes;
  if (lanes == 1 || node->op == OP_LANES) return uop_rebuild(pool, node, src);
  for (int lane = 0; lane < lanes; lane++)
    LIST_PUSH(&pool->scratch, &parts, in_lane(pool, node, src, lane));
  return uop_make(pool, node->op == OP_STORE ? OP_GROUP : OP_LANES, DT_VOID, 0, parts.items, lanes);
}

// A vector of bools is a mask, which is not how memory holds them.
static bool is_native(const Target *target, const UOp *node) {
  const UOp *value = node->op == OP_STORE ? node->src[ACCESS_VALUE] : node;
  bool is_mask = node->dtype == DT_BOOL && node->op != OP_LOAD;
  return value->lanes == 1 || (target->vector_bytes && (is_mask || dtype_bytes(value->dtype) >= 4));
}

const UOp *kernel_scalarise(Pool *pool, const Target *target, const UOp *root) {
  UOpList nodes = uop_sorted(pool, root);
  for (int i = 0; i < nodes.count; i++)
    if (!is_native(target, nodes.items[i]))
      return uop_map(pool, root, &(NodeMap){.arena = &pool->scratch}, scalarise, pool);
  return root;
}
