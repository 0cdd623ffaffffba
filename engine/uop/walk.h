// Walking and mapping UOp graphs of any depth, with no recursion.
#pragma once

#include "engine/uop/uop.h"

typedef struct {
  uint64_t key;
  const void *value;
} MapEntry;

// From keys, usually node ids, to pointers that are not NULL. Start it as {.arena = ...}.
typedef struct {
  Arena *arena;
  MapEntry *entries;
  uint32_t size, count;
} NodeMap;

// Where the key is, or the empty entry where it belongs. Ids are dense, so folding the halves of a
// key spreads them well enough.
static inline MapEntry *map_entry(const NodeMap *map, uint64_t key) {
  for (uint32_t slot = (uint32_t)key * 5 + (uint32_t)(key >> 32) * 40503;; slot++) {
    MapEntry *entry = &map->entries[slot & (map->size - 1)];
    if (!entry->value || entry->key == key) return entry;
  }
}

// NULL when absent.
static inline const void *map_find(const NodeMap *map, uint64_t key) {
  return map->count ? map_entry(map, key)->value : NULL;
}

void map_grow(NodeMap *map);

static inline void map_put(NodeMap *map, uint64_t key, const void *value) {
  if (2 * map->count >= map->size) map_grow(map);
  MapEntry *entry = map_entry(map, key);
  map->count += !entry->value;
  *entry = (MapEntry){key, value};
}

static inline const void *node_map_get(const NodeMap *map, const UOp *node) {
  return map_find(map, node->id);
}
static inline void node_map_put(NodeMap *map, const UOp *node, const void *value) {
  map_put(map, node->id, value);
}

// Every node under `root`, each after its sources, in the pool's scratch memory.
UOpList uop_sorted(Pool *pool, const UOp *root);
// The same, less the nodes that are marked as verified, and all that is under those.
UOpList uop_sorted_unverified(Pool *pool, const UOp *root);
// The same, less what `seen` holds already; adds the rest to it.
UOpList uop_sorted_unseen(Pool *pool, const UOp *root, NodeMap *seen);
// The nodes of one op under `root`, in the same order.
UOpList uop_find_all(Pool *pool, const UOp *root, Op op);

// Gives the node that replaces `node`, whose sources have become `src`.
typedef const UOp *NodeMapper(void *context, const UOp *node, const UOp *const *src);

// Maps from the leaves up. What `done` holds already is taken as mapped, and not entered.
const UOp *uop_map(Pool *pool, const UOp *root, NodeMap *done, NodeMapper *mapper, void *context);
const UOp *uop_substitute(Pool *pool, const UOp *root, NodeMap *replacements);
const UOp *uop_replace(Pool *pool, const UOp *root, const UOp *old, const UOp *replacement);
