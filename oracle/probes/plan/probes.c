#include "oracle/probes/plan/probes.h"

#include <string.h>

#include "engine/graph/build.h"
#include "oracle/probes/plan/recipes.h"
#include "oracle/reference/interface/accept.h"

const ProbeKindInfo probe_kind_info[PROBE_KINDS] = {PROBES(WHOLE_ROW)};

ProbeName probe_name(ProbeId probe) {
  ProbeName name;
  snprintf(name.text, sizeof name.text, probe.round ? "%s-%d" : "%s",
           probe_kind_info[probe.kind].name, probe.round + 1);
  return name;
}

bool probe_named(const char *name, ProbeId *out) {
  for (int i = 0; i < PROBE_KINDS * MOST_PROBE_ROUNDS; i++) {
    *out = (ProbeId){i % PROBE_KINDS, i / PROBE_KINDS};
    if (strcmp(probe_name(*out).text, name) == 0) return true;
  }
  return false;
}

Prober prober_new(const Graph *graph, Reference *reference, const Profile *profile, Arena *arena) {
  Prober prober = {graph, profile, variant_make(VARIANT_INLINED, graph, reference), .arena = arena};
  if (prober.inlined.graph) {
    prober.inlined_reference = reference_accept(prober.inlined.graph, profile, &(Error){0});
    CHECK(prober.inlined_reference, "out of memory");
  }
  prober.routes = prober.inlined.graph
                      ? routes_new(prober.inlined.graph, prober.inlined_reference, arena)
                      : routes_new(graph, reference, arena);
  // Other seeds for the inputs give other probes, and removing a statement seldom does.
  LIST_EACH (const GraphNode, node, graph->main.nodes)
    if (node->op == GRAPH_INPUT && !prober.seed) prober.seed = (uint64_t)node->seed.number;
  return prober;
}

void release_scoped_Prober(Prober *prober) {
  reference_free(prober->inlined_reference);
  graph_free(prober->inlined.graph);
}

void recipe_demand(const Recipe *recipe, ValueId value, const Lines *lines, LineEntry *entry,
                   const void *context) {
  SCOPED(Arena) arena = {0};
  if (recipe->demands->routes->grids[value].precision)
    demand(recipe->demands, value, lines_fill(lines, entry, context, &arena));
}

void recipe_clear_passage(const Recipe *recipe) {
  demand_passage(recipe->demands, recipe->node->result, &(DType){0});
}

ValueId prober_origin(const Prober *prober, ValueId value) {
  return prober->inlined.graph ? prober->inlined.origins[value] : value;
}

InputSet prober_collect(const Prober *prober, const Demands *demands) {
  InputSet routed = demands_inputs(demands);
  if (!routed || !prober->inlined.graph) return routed;
  InputSet inputs = ARENA_NEW(demands->arena, Tensor, prober->graph->main.values.count);
  for (ValueId value = 0; value < prober->inlined.graph->main.values.count; value++)
    if (routed[value].data) inputs[prober_origin(prober, value)] = routed[value];
  return inputs;
}

InputSet prober_inputs(Prober *prober, ProbeId probe, Arena *arena) {
  Demands demands = demands_new(&prober->routes, arena);
  demands.varies_others = probe_kind_info[probe.kind].covers;
  Recipe recipe = {&demands, NULL, prober->profile, probe,
                   lines_draw(prober->seed, probe.kind, probe.round)};
  recipe_for_layers(&recipe);
  LIST_EACH (const GraphNode, node, prober->routes.graph->main.nodes) {
    recipe.node = node;
    recipe_for_inputs(&recipe);
    if (!node->operands.count || node->operands.items[0].value == NO_VALUE) continue;
    recipe_for_sums(&recipe);
    recipe_for_rows(&recipe);
    recipe_for_norms(&recipe);
    recipe_for_attention(&recipe);
    recipe_for_functions(&recipe);
    recipe_for_integers(&recipe);
    recipe_for_cotangents(&recipe);
  }
  return prober_collect(prober, &demands);
}

Graph input_set_bind(Graph *graph, const Tensor *inputs, Arena *arena) {
  Graph given = *graph;
  GraphBlock *main = &graph->main;
  main->nodes.items = arena_copy(arena, main->nodes.items, main->nodes.count, sizeof(GraphNode));
  graph->expects.count = 0;
  LIST_EACH (GraphNode, node, main->nodes) {
    if (node->op != GRAPH_INPUT || !inputs[node->result].data) continue;
    node->source = INPUT_DATA;
    node->data = inputs[node->result];
    node->values = (LiteralList){0};
    node->seed.number = 0;
    node->file = NULL;
    node->is_external = true;
  }
  return given;
}

Graph *probe_graph(const Graph *graph, const Profile *profile, const char *name) {
  SCOPED(Arena) arena = {0};
  SCOPED(Reference) *reference = reference_accept(graph, profile, &(Error){0});
  ProbeId probe;
  if (!reference || !probe_named(name, &probe)) return NULL;
  SCOPED(Prober) prober = prober_new(graph, reference, profile, &arena);
  InputSet inputs = prober_inputs(&prober, probe, &arena);
  if (!inputs) return NULL;
  Graph bound = *graph;
  input_set_bind(&bound, inputs, &arena);
  return graph_clone(&bound);
}
