// The moves that differentiate what has been built: through calls, and through gradients too.
#include "fuzz/generate/moves.h"

static bool passes_gradient(GraphOp op) {
  return op != GRAPH_ASSIGN && op != GRAPH_BITCAST && op != GRAPH_QUANTIZE &&
         !graph_op_is(op, IS_STEP_FUNCTION);
}

// A float operand of the statement that made x, or NO_VALUE.
static ValueId step_back(Generator *g, ValueId x) {
  const GraphNode *node = producer_of(g, x);
  ValueId chosen = NO_VALUE;
  int seen = 0;
  for (int i = 0; i < node->operands.count; i++) {
    ValueId operand = node->operands.items[i].value;
    if (operand == NO_VALUE || !is_among(dtype_of(g, operand), FLOATS)) continue;
    // The first operand is usually the longer chain.
    if (!seen++ || chance(g, 35)) chosen = operand;
  }
  bool goes_on = passes_gradient(node->op) || (node->op != GRAPH_ASSIGN && chance(g, 30));
  return goes_on && chosen != NO_VALUE && gen_is_stored(g, chosen) ? chosen : NO_VALUE;
}

static ValueId choose_ancestor(Generator *g, ValueId x) {
  for (int steps = (int)between(g, 1, 6); steps > 0; steps--) {
    ValueId earlier = step_back(g, x);
    if (earlier == NO_VALUE) break;
    x = earlier;
  }
  return x;
}

static ValueId weighted_sum(Generator *g, ValueId x, ValueId weights) {
  return gen_unary(g, GRAPH_SUM, gen_binary(g, GRAPH_MUL, x, named(weights)));
}

ValueId gen_loss(Generator *g, ValueId x) {
  if (!rank_of(g, x)) return x;
  // Unequal weights make every element's gradient its own.
  if (chance(g, 55))
    x = gen_binary(g, GRAPH_MUL, x, named(gen_input_like(g, x, DATA_NONZERO)));
  else if (chance(g, 50))
    x = gen_binary(g, GRAPH_MUL, x, named(x));
  return gen_unary(g, chance(g, 80) ? GRAPH_SUM : ONE_OP(g, GRAPH_MEAN, GRAPH_MAX), x);
}

ValueId motif_one_adjoint(Generator *g, GraphOp op, ValueId x) {
  ValueId y = gen_any_move(g, x);
  gen_require(g, dtype_of(g, y) == dtype_of(g, x));
  if (chance(g, 20)) y = gen_binary(g, GRAPH_MUL, y, named(x));
  return gen_binary(g, op, gen_loss(g, y), named(x));
}

// A gradient is linear in the weights of its loss, so a second one, by those weights, runs each
// adjoint backwards. Every bit of the data is in use, so that a rounding in the wrong place shows.
ValueId motif_transposed_gradient(Generator *g, GraphOp op, ValueId x) {
  DType dtype = gen_dtype(g, FLOATS);
  GenShape dims = gen_dims(g, x);
  if (dtype != dtype_of(g, x) || chance(g, 50)) x = gen_input(g, dtype, &dims, gen_pattern(g));
  ValueId y = chance(g, 35) ? move_reduce(g, ONE_OP_OF(g, REDUCTION_OPS), x) : gen_move(g, x);
  ValueId weights = gen_input_like(g, y, DATA_NONZERO);
  ValueId gradient = gen_binary(g, op, weighted_sum(g, y, weights), named(x));
  ValueId loss = weighted_sum(g, gradient, gen_input_like(g, x, DATA_ROUGH));
  return gen_binary(g, op, loss, named(weights));
}

ValueId move_grad(Generator *g, GraphOp op, ValueId x) {
  ValueId start = x;
  if (chance(g, 20)) x = move_function(g, GRAPH_CALL, x);
  if (step_back(g, x) == NO_VALUE || chance(g, 25)) x = gen_move(g, x);
  gen_require(g, is_among(dtype_of(g, x), FLOATS));
  ValueId ancestor = chance(g, 3) ? start : choose_ancestor(g, x);
  ValueId other = choose_ancestor(g, x);
  ValueId loss = gen_loss(g, x);
  if (other != ancestor && chance(g, 25)) gen_binary(g, op, loss, named(other));
  ValueId gradient = gen_binary(g, op, loss, named(ancestor));
  if (!chance(g, 12)) return gradient;
  ValueId second = chance(g, 50) ? ancestor : other;
  return gen_binary(g, op, gen_loss(g, gradient), named(second));
}
