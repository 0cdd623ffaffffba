#include "engine/uop/walk.h"

// Ids are dense, so folding the halves of a key spreads them well enough.
static MapEntry *find_entry(const NodeMap *map, uint64_t key) {
  for (uint32_t slot = (uint32_t)key * 5 + (uint32_t)(key >> 32) * 40503;; slot++) {
    MapEntry *entry = &map->entries[slot & (map->size - 1)];
    if (!entry->value || entry->key == key) return entry;
  }
}

const void *map_find(const NodeMap *map, uint64_t key) {
  return map->count ? find_entry(map, key)->value : NULL;
}

void map_put(NodeMap *map, uint64_t key, const void *value) {
  if (2 * map->count >= map->size) {
    NodeMap old = *map;
    map->size = old.size ? 4 * old.size : 64;
    map->entries = ARENA_NEW(map->arena, MapEntry, map->size);
    for (uint32_t i = 0; i < old.size; i++)
      if (old.entries[i].value) *find_entry(map, old.entries[i].key) = old.entries[i];
  }
  MapEntry *entry = find_entry(map, key);
  map->count += !entry->value;
  *entry = (MapEntry){key, value};
}

typedef struct {
  const UOp *node;
  int next_source;
} Visit;

UOpList uop_sorted_unseen(Pool *pool, const UOp *root, NodeMap *seen) {
  UOpList order = {0};
  LIST(Visit) stack = {0};
  if (!node_map_get(seen, root)) LIST_PUSH(&pool->scratch, &stack, (Visit){root, 0});
  while (stack.count) {
    Visit *top = &stack.items[stack.count - 1];
    if (top->next_source < top->node->count) {
      const UOp *source = top->node->src[top->next_source++];
      if (!node_map_get(seen, source)) LIST_PUSH(&pool->scratch, &stack, (Visit){source, 0});
    } else {
      node_map_put(seen, top->node, top->node);
      LIST_PUSH(&pool->scratch, &order, top->node);
      stack.count--;
    }
  }
  return order;
}

UOpList uop_sorted(Pool *pool, const UOp *root) {
  return uop_sorted_unseen(pool, root, &(NodeMap){.arena = &pool->scratch});
}

UOpList uop_find_all(Pool *pool, const UOp *root, Op op) {
  if (!uop_contains(root, op)) return (UOpList){0};
  UOpList nodes = uop_sorted(pool, root);
  int kept = 0;
  for (int i = 0; i < nodes.count; i++)
    if (nodes.items[i]->op == op) nodes.items[kept++] = nodes.items[i];
  nodes.count = kept;
  return nodes;
}

const UOp *uop_map(Pool *pool, const UOp *root, NodeMap *done, NodeMapper *mapper, void *context) {
  UOpList order = uop_sorted_unseen(pool, root, done), src = {0};
  for (int i = 0; i < order.count; i++) {
    const UOp *node = order.items[i];
    src.count = 0;
    for (int s = 0; s < node->count; s++)
      LIST_PUSH(&pool->scratch, &src, node_map_get(done, node->src[s]));
    node_map_put(done, node, mapper(context, node, src.items));
  }
  return node_map_get(done, root);
}

static const UOp *rebuild(void *pool, const UOp *node, const UOp *const *src) {
  return uop_rebuild(pool, node, src);
}

const UOp *uop_substitute(Pool *pool, const UOp *root, NodeMap *replacements) {
  return uop_map(pool, root, replacements, rebuild, pool);
}

const UOp *uop_replace(Pool *pool, const UOp *root, const UOp *old, const UOp *replacement) {
  NodeMap replacements = {.arena = &pool->scratch};
  node_map_put(&replacements, old, replacement);
  return uop_substitute(pool, root, &replacements);
}
