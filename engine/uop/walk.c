#include "engine/uop/walk.h"

void map_grow(NodeMap *map) {
  NodeMap old = *map;
  map->size = old.size ? 4 * old.size : 64;
  map->entries = ARENA_NEW(map->arena, MapEntry, map->size);
  for (uint32_t i = 0; i < old.size; i++)
    if (old.entries[i].value) *map_entry(map, old.entries[i].key) = old.entries[i];
}

typedef struct {
  const UOp *node;
  int next_source;
} Visit;

// Most walks are shallow enough for this much of a stack, which costs no allocation.
enum { USUAL_DEPTH = 64 };

// Enters only nodes that have one of `ops` at or below them.
static inline UOpList sorted(Pool *pool, const UOp *root, OpSet ops, bool skips_verified) {
  UOpList order = {0};
  Visit usual[USUAL_DEPTH];
  LIST(Visit) stack = {usual, 0, USUAL_DEPTH};
  uint64_t walk = ++pool->walks;
  for (const UOp *next = root;;) {
    NodeNotes *notes = next ? uop_notes(next) : NULL;
    if (notes && notes->walk != walk && next->ops_below & ops &&
        !(skips_verified && notes->is_verified)) {
      notes->walk = walk;
      LIST_PUSH(&pool->scratch, &stack, (Visit){next, 0});
    }
    if (!stack.count) return order;
    Visit *top = &stack.items[stack.count - 1];
    next = top->next_source < top->node->count ? top->node->src[top->next_source++] : NULL;
    if (next) continue;
    LIST_PUSH(&pool->scratch, &order, top->node);
    stack.count--;
  }
}

UOpList uop_sorted(Pool *pool, const UOp *root) { return sorted(pool, root, ~(OpSet)0, false); }

UOpList uop_sorted_unverified(Pool *pool, const UOp *root) {
  return sorted(pool, root, ~(OpSet)0, true);
}

UOpList uop_find_all(Pool *pool, const UOp *root, Op op) {
  UOpList nodes = sorted(pool, root, OP_BIT(op), false);
  int kept = 0;
  for (int i = 0; i < nodes.count; i++)
    if (nodes.items[i]->op == op) nodes.items[kept++] = nodes.items[i];
  nodes.count = kept;
  return nodes;
}

// What the finished sources of the nodes on the stack became lies on a second stack, in order.
const UOp *uop_map(Pool *pool, const UOp *root, NodeMap *done, NodeMapper *mapper, void *context) {
  Visit usual[USUAL_DEPTH];
  const UOp *usual_results[USUAL_DEPTH];
  LIST(Visit) stack = {usual, 0, USUAL_DEPTH};
  UOpList results = {usual_results, 0, USUAL_DEPTH};
  const UOp *mapped = node_map_get(done, root);
  if (!mapped) LIST_PUSH(&pool->scratch, &stack, (Visit){root, 0});
  while (stack.count) {
    Visit *top = &stack.items[stack.count - 1];
    const UOp *node = top->node;
    if (top->next_source < node->count) {
      const UOp *source = node->src[top->next_source++], *known = node_map_get(done, source);
      if (known)
        LIST_PUSH(&pool->scratch, &results, known);
      else
        LIST_PUSH(&pool->scratch, &stack, (Visit){source, 0});
      continue;
    }
    results.count -= node->count;
    mapped = mapper(context, node, results.items + results.count);
    node_map_put(done, node, mapped);
    LIST_PUSH(&pool->scratch, &results, mapped);
    stack.count--;
  }
  return mapped;
}

typedef struct {
  Arena *arena;
  UOpList nodes;
} Listing;

static const UOp *add_to_listing(void *context, const UOp *node, const UOp *const *src) {
  (void)src;
  Listing *listing = context;
  LIST_PUSH(listing->arena, &listing->nodes, node);
  return node;
}

UOpList uop_sorted_unseen(Pool *pool, const UOp *root, NodeMap *seen) {
  Listing listing = {.arena = &pool->scratch};
  uop_map(pool, root, seen, add_to_listing, &listing);
  return listing.nodes;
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
