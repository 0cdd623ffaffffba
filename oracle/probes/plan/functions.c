// The probe for math functions and activations, whose usual inputs never leave their first branch.
#include "oracle/probes/plan/recipes.h"

typedef struct {
  uint64_t seed;
  bool is_positive;
} Sweep;

// From 2^-12 to 2^7, which is past where the exponential overflows in f32.
static double magnitude(const void *context, int64_t line, int64_t k) {
  enum { LEAST_EXPONENT = -12, BINADES = 19 };
  const Sweep *sweep = context;
  uint64_t word = lines_draw(sweep->seed, line, k);
  double size = ldexp(1 + ldexp((double)(word >> 12), -52),
                      LEAST_EXPONENT + (int)((word >> 1 & 0x7ff) % BINADES));
  return sweep->is_positive ? size : size * sign_from(word);
}

void recipe_for_functions(const Recipe *recipe) {
  const Routes *routes = recipe->demands->routes;
  GraphOp op = recipe->node->op;
  ValueId operand = recipe->node->operands.items[0].value;
  if (recipe->probe.kind != PROBE_MAGNITUDES || recipe->probe.round ||
      !graph_op_is(op, IS_MATH_FUNCTION | IS_ACTIVATION) || routes->grids[operand].is_integer)
    return;
  Sweep sweep = {recipe->seed, op == GRAPH_LOG || op == GRAPH_LOG2 || op == GRAPH_LOG1P ||
                                   op == GRAPH_RSQRT || op == GRAPH_POW || op == GRAPH_ACOSH};
  Lines whole = lines_along(reference_type(routes->reference, operand), ~0U);
  recipe_demand(recipe, operand, &whole, magnitude, &sweep);
}
