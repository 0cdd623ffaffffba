#include "fuzz/mutate/inputs.h"

#include "engine/graph/build.h"
#include "fuzz/generate/rng.h"

static void shuffle(LiteralList *values, Rng *rng) {
  for (int i = values->count - 1; i > 0; i--) {
    int64_t other = rng_below(rng, i + 1);
    Literal moved = values->items[i];
    values->items[i] = values->items[other];
    values->items[other] = moved;
  }
}

Graph *graph_with_other_inputs(const Graph *graph, uint64_t seed) {
  Graph *copy = graph_clone(graph);
  CHECK(copy, "out of memory");
  copy->expects.count = 0;
  Rng rng = rng_new(seed);
  bool has_changed = false;
  LIST_EACH (GraphNode, node, copy->main.nodes) {
    if (node->op != GRAPH_INPUT || node->is_fixed) continue;
    if (node->source == INPUT_SEED) node->seed.number = rng_below(&rng, INT32_MAX);
    if (node->source == INPUT_VALUES) shuffle(&node->values, &rng);
    has_changed |= node->source == INPUT_SEED || node->values.count > 1;
  }
  if (has_changed) return copy;
  graph_free(copy);
  return NULL;
}
