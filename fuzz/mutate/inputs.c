#include "fuzz/mutate/inputs.h"

#include "fuzz/generate/generator.h"

enum { MOST_LISTED = 4096, EDGE_PERCENT = 20 };

static void shuffle(LiteralList *values, Rng *rng) {
  for (int i = values->count - 1; i > 0; i--) {
    int64_t other = rng_below(rng, i + 1);
    Literal moved = values->items[i];
    values->items[i] = values->items[other];
    values->items[other] = moved;
  }
}

// A list of values fits one binding only, so an input of a symbolic shape keeps its seed.
static void list_seeded_input(Generator *g, GraphNode *node, Arena *arena) {
  int64_t count = 1;
  LIST_EACH (const Size, size, node->shape) {
    if (size->value != NO_VALUE || size->number > MOST_LISTED / count || !size->number) return;
    count *= size->number;
  }
  node->source = INPUT_VALUES;
  node->low = node->high = graph_node_defaults(GRAPH_INPUT).low;
  while (count--) LIST_PUSH(arena, &node->values, gen_element(g, node->dtype, DATA_ROUGH));
}

// Integers often are indices, counts or divisors, whose edges leave the result unspecified.
static void add_edges(Generator *g, GraphNode *node, Arena *arena) {
  if (!chance(g, dtype_info[node->dtype].kind == KIND_FLOAT ? 75 : 40)) return;
  if (node->source == INPUT_SEED) list_seeded_input(g, node, arena);
  LIST_EACH (Literal, value, node->values)
    if (chance(g, EDGE_PERCENT)) *value = gen_edge(g, node->dtype);
}

bool graph_redraw_inputs(Graph *graph, uint64_t seed, InputSetId set, Arena *arena) {
  Generator g = {.rng = rng_new(rng_bits(&(Rng){seed}) + (uint64_t)set.number)};
  bool can_change = false;
  LIST_EACH (GraphNode, node, graph->main.nodes) {
    if (node->op != GRAPH_INPUT || node->is_fixed) continue;
    LiteralList *values = &node->values;
    if (node->source == INPUT_SEED) node->seed.number = below(&g, INT32_MAX);
    values->items = arena_copy(arena, values->items, values->count, sizeof(Literal));
    values->capacity = values->count;
    shuffle(values, &g.rng);
    if (set.has_edges) add_edges(&g, node, arena);
    can_change |= node->source == INPUT_SEED || values->count > 1;
  }
  return can_change;
}
