#include "oracle/formula/formula.h"

#include <float.h>
#include <math.h>

#include "oracle/formula/rewriter.h"
#include "oracle/reference/interface/accept.h"

static bool needs_range_of_doubles(Literal literal) {
  long double size = fabsl(literal.value);
  return isnormal(size) && (size < FLT_TRUE_MIN || size > FLT_MAX) && literal.value != -DBL_MAX;
}

// People widen a reference to f64 to make it a better yardstick, not to ask that of the kernel. It
// is asked only where f64 goes in or comes out, where its range is needed, or where nothing but
// integers comes out.
static bool widens_only_on_the_way(const Graph *graph, const ValueList *inputs) {
  Profile profile = profile_strict();
  SCOPED(Reference) *reference = reference_accept(graph, &profile, &(Error){0});
  if (!reference || graph->functions.count) return false;
  bool gives_floats = false, has_doubles = false;
  LIST_EACH (const ValueId, input, *inputs)
    has_doubles |= reference_type(reference, *input).dtype == DT_F64;
  LIST_EACH (const ValueId, output, graph->main.outputs) {
    gives_floats |= is_float(reference_type(reference, *output).dtype);
    has_doubles |= reference_type(reference, *output).dtype == DT_F64;
  }
  LIST_EACH (const GraphNode, node, graph->main.nodes) {
    has_doubles |= node->op == GRAPH_BITCAST && dtype_info[node->dtype].bytes == 8;
    has_doubles |= needs_range_of_doubles(node->value);
    LIST_EACH (const Operand, operand, node->operands)
      has_doubles |= needs_range_of_doubles(operand->literal);
  }
  return gives_floats && !has_doubles;
}

// A mask is often the least number of its dtype, times 0 or 1, and so must not become infinite.
static void keep_finite(Literal *literal) {
  if (literal->value == -DBL_MAX) literal->value = -FLT_MAX;
}

// A threshold that was rounded to f32 could fall on the other side of an operand.
static bool compare_in_doubles(Rewriter *r) {
  const Operand *in = r->node->operands.items;
  if (!graph_op_is(r->node->op, IS_COMPARISON) ||
      (in[0].value == NO_VALUE) == (in[1].value == NO_VALUE))
    return false;
  int side = in[0].value == NO_VALUE;
  if (type_of(r, in[side].value).dtype != DT_F64) return false;
  GraphNode node = graph_node_clone(r->node, &r->graph->arena);
  node.operands.items[side].value = emit_cast(r, r->map[in[side].value], DT_F64);
  graph_append(r->graph, &r->block, &node, NULL);
  return true;
}

static bool narrow_doubles(Rewriter *r) {
  if (type_of(r, r->node->result).dtype != DT_F64) return false;
  // A constant keeps its contents, and is rounded where it is read.
  if (r->node->op == GRAPH_INPUT) {
    emit_cast(r, graph_append(r->graph, &r->block, r->node, NULL), DT_F32);
    return true;
  }
  GraphNode node = graph_node_clone(r->node, &r->graph->arena);
  graph_node_remap(&node, r->map);
  if (node.dtype == DT_F64) node.dtype = DT_F32;
  keep_finite(&node.value);
  LIST_EACH (Operand, operand, node.operands) keep_finite(&operand->literal);
  graph_append(r->graph, &r->block, &node, NULL);
  return true;
}

// In a second gradient, a fused op's result is not the value that its written form names.
static bool has_second_gradient(const GraphBlock *main) {
  SCOPED(Arena) arena = {0};
  bool *follows_gradient = ARENA_NEW(&arena, bool, main->values.count);
  LIST_EACH (const GraphNode, node, main->nodes) {
    bool follows = false;
    LIST_EACH (const Operand, operand, node->operands)
      follows |= operand->value != NO_VALUE && follows_gradient[operand->value];
    if (follows && node->op == GRAPH_GRAD) return true;
    for (int i = 0; i < node->result_count; i++)
      follows_gradient[node->result + i] = follows || node->op == GRAPH_GRAD;
  }
  return false;
}

bool formula_read(Graph *graph, ValueList *inputs, Error *err) {
  if (widens_only_on_the_way(graph, inputs) &&
      !rewrite_graph(graph, (RewriteRule *[]){narrow_doubles, compare_in_doubles, NULL}, inputs,
                     err))
    return false;
  // Each pass may match what an earlier one has made. The last only drops what is left over.
  RewriteRule *const passes[][3] = {
      {lift_square, lift_softmax}, {lift_norm, lift_attention}, {mark_running_mean}, {NULL}};
  enum { LIFTING_PASSES = 2 };
  for (int i = has_second_gradient(&graph->main) ? LIFTING_PASSES : 0; i < COUNT_OF(passes); i++)
    if (!rewrite_graph(graph, passes[i], inputs, err)) return false;
  // A statement that was built op by op has a number, which means nothing to a tracer's user.
  LIST_EACH (GraphNode, node, graph->main.nodes)
    if (!node->pos.column) node->pos.line = 0;
  return true;
}
