// The probes for elementwise ops. The usual inputs of a math function or an activation never leave
// its first branch, and those of any op may be all ones, or all positive.
#include "oracle/probes/plan/recipes.h"

typedef struct {
  uint64_t seed;
  bool is_positive;
  int least_exponent, binades;
} Sweep;

static double magnitude(const void *context, int64_t line, int64_t k) {
  const Sweep *sweep = context;
  uint64_t word = lines_draw(sweep->seed, line, k);
  double size = ldexp(1 + ldexp((double)(word >> 12), -52),
                      sweep->least_exponent + (int)((word >> 1 & 0x7ff) % sweep->binades));
  return sweep->is_positive ? size : size * sign_from(word);
}

void recipe_for_functions(const Recipe *recipe) {
  const Routes *routes = recipe->demands->routes;
  GraphOp op = recipe->node->op;
  ValueId operand = recipe->node->operands.items[0].value;
  if (recipe->probe.kind != PROBE_MAGNITUDES || recipe->probe.round ||
      !graph_op_is(op, IS_MATH_FUNCTION | IS_ACTIVATION) || routes->grids[operand].is_integer)
    return;
  // From 2^-12 to 2^7, which is past where the exponential overflows in f32.
  Sweep sweep = {recipe->seed,
                 op == GRAPH_LOG || op == GRAPH_LOG2 || op == GRAPH_LOG1P || op == GRAPH_RSQRT ||
                     op == GRAPH_POW || op == GRAPH_ACOSH,
                 -12, 19};
  Lines whole = lines_along(reference_type(routes->reference, operand), ~0U);
  recipe_demand(recipe, operand, &whole, magnitude, &sweep);
}

void recipe_for_inputs(const Recipe *recipe) {
  const Routes *routes = recipe->demands->routes;
  ValueId input = recipe->node->result;
  if (recipe->probe.kind != PROBE_NOISE || recipe->probe.round || recipe->node->op != GRAPH_INPUT ||
      routes->grids[input].is_integer)
    return;
  Lines whole = lines_along(reference_type(routes->reference, input), ~0U);
  recipe_demand(recipe, input, &whole, magnitude, &(Sweep){recipe->seed + input, false, -3, 6});
}
