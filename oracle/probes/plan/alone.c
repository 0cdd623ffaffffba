#include "oracle/probes/plan/alone.h"

#include <stdlib.h>
#include <string.h>

#include "engine/graph/text.h"
#include "oracle/probes/inputs/operands.h"
#include "oracle/variants/excerpt.h"

// How many operands the op's probes set.
static int probed_operands(const Routes *routes, const GraphNode *node) {
  SumOperands of;
  if (sum_operands_of(routes, node, &of)) return of.depth > 1 ? of.count : 0;
  switch (node->op) {
  case ANY_OF(SOFTMAX_OPS): return 1;
  case ANY_OF(NORM_OPS): return node->operands.count;
  case GRAPH_ATTENTION: return 3;
  default: return 0;
  }
}

bool prober_needs_alone(Prober *prober, const GraphNode *node) {
  SCOPED(Arena) arena = {0};
  int count = probed_operands(&prober->routes, node);
  if (!count || node->operands.items[0].value == NO_VALUE) return false;
  // Two operands that come from one input cannot both have their way.
  Demands demands = demands_new(&prober->routes, &arena);
  for (int i = 0; i < count; i++)
    if (node->operands.items[i].value != NO_VALUE)
      demand_all(&demands, node->operands.items[i].value, 2 + i);
  return demand_passage(&demands, node->result, &(DType){0}) == NO_VALUE || demands.is_unmet;
}

Graph *prober_alone(const Prober *prober, const GraphNode *node) {
  SCOPED(Arena) arena = {0};
  const Routes *routes = &prober->routes;
  const Tensor **cuts = ARENA_NEW(&arena, const Tensor *, routes->graph->main.values.count);
  LIST_EACH (const Operand, operand, node->operands) {
    if (operand->value == NO_VALUE) continue;
    Tensor seeded = {.type = reference_type(routes->reference, operand->value)};
    cuts[operand->value] = arena_copy(&arena, &seeded, 1, sizeof seeded);
  }
  Graph *alone = excerpt_make(routes->graph, routes->reference, node->result, cuts);
  // An operand that is named twice becomes two inputs.
  GraphNode op = alone->main.nodes.items[alone->main.nodes.count - 1];
  const char *name = alone->main.values.items[op.result].name;
  graph_drop_last(&alone->main);
  for (int i = 1; i < op.operands.count; i++) {
    ValueId *operand = &op.operands.items[i].value;
    if (*operand == NO_VALUE || (*operand != op.operands.items[0].value &&
                                 (i == 1 || *operand != op.operands.items[1].value)))
      continue;
    GraphNode input = *graph_producer(&alone->main, *operand);
    input.seed.number += i;
    *operand = graph_append(alone, &alone->main, &input, NULL);
  }
  bool is_free = graph_find(&alone->main, name) == NO_VALUE;
  alone->main.outputs.items[0] = graph_append(alone, &alone->main, &op, is_free ? &name : NULL);
  return alone;
}

static char *arguments_text(const GraphBlock *main, const GraphNode *node) {
  char *text = NULL;
  size_t size;
  FILE *out = open_memstream(&text, &size);
  CHECK(out, "out of memory");
  graph_print_arguments(main, node, out);
  fclose(out);
  return text;
}

static bool are_twins(const Routes *routes, const GraphNode *a, const GraphNode *b) {
  if (a->op != b->op || a->operands.count != b->operands.count) return false;
  for (int i = 0; i < a->operands.count; i++) {
    ValueId x = a->operands.items[i].value, y = b->operands.items[i].value;
    if (x == NO_VALUE || y == NO_VALUE) return false;
    TensorType first = reference_type(routes->reference, x),
               second = reference_type(routes->reference, y);
    if (!tensor_type_equal(&first, &second)) return false;
  }
  char *first = arguments_text(&routes->graph->main, a),
       *second = arguments_text(&routes->graph->main, b);
  bool are_same = strcmp(first, second) == 0;
  free(first), free(second);
  return are_same;
}

const GraphNode *prober_twin(const Prober *prober, const GraphNode *node,
                             const StatementList *among) {
  LIST_EACH (const GraphNode *const, other, *among)
    if (are_twins(&prober->routes, *other, node)) return *other;
  return NULL;
}
