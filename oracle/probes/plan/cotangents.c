// A backward pass is grad(sum(mul(y, g)), x). The probes of the forward ops set x, and this gives
// them a g of signs, so that the sums of the backward pass are as exact as those of the forward
// one.
#include "engine/graph/build.h"
#include "oracle/probes/plan/recipes.h"

static double cotangent(const void *context, int64_t line, int64_t k) {
  const Recipe *recipe = context;
  uint64_t word = lines_draw(recipe->seed + recipe->node->result, line, k);
  // A value's gradient adds up those of the queries that favour it, which must not cancel.
  return recipe->probe.kind == PROBE_PAIRS ? 1 + (double)(word % 8) / 8 : sign_from(word);
}

static bool has_demands(const Demands *demands) {
  for (ValueId value = 0; value < demands->routes->graph->main.values.count; value++)
    if (demands->wanted[value]) return true;
  return false;
}

void recipe_for_cotangents(const Recipe *recipe) {
  const Routes *routes = recipe->demands->routes;
  if (recipe->node->op != GRAPH_SUM || !routes_is_loss(routes, recipe->node->result) ||
      !has_demands(recipe->demands))
    return;
  const GraphNode *product =
      graph_producer(&routes->graph->main, recipe->node->operands.items[0].value);
  ValueId g = product->op == GRAPH_MUL ? product->operands.items[1].value : NO_VALUE;
  if (g == NO_VALUE) return;
  Lines whole = lines_along(reference_type(routes->reference, g), ~0U);
  recipe_demand(recipe, g, &whole, cotangent, recipe);
}
