// Splitting loads and stores into parts, with their order in memory kept.
#include "engine/codegen/decompose/passes.h"
#include "engine/uop/kernel.h"

static const UOp *group_of(Pool *pool, const UOp *const *parts, int count) {
  return uop_make(pool, OP_GROUP, DT_VOID, 0, parts, count);
}

const UOp *rebuild_awaiting_parts(Pool *pool, const UOp *node, const UOp *const *src) {
  if (node->op != OP_AFTER && node->op != OP_GROUP && node->op != OP_BARRIER)
    return uop_rebuild(pool, node, src);
  const UOp **awaited = ARENA_NEW(&pool->scratch, const UOp *, node->count);
  for (int i = 0; i < node->count; i++)
    awaited[i] = src[i]->op == OP_LANES ? group_of(pool, src[i]->src, src[i]->count) : src[i];
  return uop_rebuild(pool, node, awaited);
}

// A load runs where it is first needed, so the group names first those from the same buffer.
const UOp *store_parts(Pool *pool, const UOp *const *stores, int count) {
  UOpList pending = {0}, ordered = {0};
  NodeMap seen = {.arena = &pool->scratch};
  for (int i = 1; i < count; i++) LIST_PUSH(&pool->scratch, &pending, stores[i]);
  while (pending.count) {
    const UOp *node = pending.items[--pending.count];
    if (!uop_contains(node, OP_LOAD) || node->op == OP_AFTER || node_map_get(&seen, node)) continue;
    node_map_put(&seen, node, node);
    if (node->op == OP_LOAD && buffer_of(node) == buffer_of(stores[0]))
      LIST_PUSH(&pool->scratch, &ordered, node);
    for (int s = 0; s < node->count; s++) LIST_PUSH(&pool->scratch, &pending, node->src[s]);
  }
  for (int i = 0; i < count; i++) LIST_PUSH(&pool->scratch, &ordered, stores[i]);
  return group_of(pool, ordered.items, ordered.count);
}
