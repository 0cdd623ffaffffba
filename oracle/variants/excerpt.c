#include "oracle/variants/excerpt.h"

#include "engine/graph/build.h"

static void fix_size(Size *size, Reference *reference) {
  if (size->value == NO_VALUE) return;
  const Tensor *number = reference_evaluate(reference, size->value, &(Error){0});
  CHECK(number, "out of memory");
  *size = (Size){NO_VALUE, (int64_t)tensor_bits(number, 0)};
}

static GraphNode with_fixed_sizes(const GraphNode *original, Reference *reference, Arena *arena) {
  GraphNode without_data = *original;
  without_data.data.data = NULL;
  GraphNode node = graph_node_clone(&without_data, arena);
  node.data = original->data;
  LIST_EACH (Size, size, node.shape) fix_size(size, reference);
  LIST_EACH (Size, size, node.bounds) fix_size(size, reference);
  fix_size(&node.seed, reference);
  if (node.op == GRAPH_VAR) node.var.min = node.var.max = node.var.value;
  return node;
}

static GraphNode input_for(const Tensor *cut, ValueId value, Arena *arena) {
  GraphNode input = graph_node_defaults(GRAPH_INPUT);
  input.dtype = cut->type.dtype;
  for (int axis = 0; axis < cut->type.rank; axis++)
    LIST_PUSH(arena, &input.shape, (Size){NO_VALUE, cut->type.shape[axis]});
  input.source = cut->data ? INPUT_DATA : INPUT_SEED;
  input.is_external = cut->data;
  input.seed.number = cut->data ? 0 : value;
  input.data = *cut;
  return input;
}

// False when a statement cannot be taken out of its graph.
static bool mark_needed(const GraphBlock *main, ValueId value, const Tensor *const *cuts,
                        bool *is_needed) {
  is_needed[value] = true;
  for (ValueId at = value; at >= 0; at--) {
    if (!is_needed[at] || (at != value && cuts[at])) continue;
    const GraphNode *node = graph_producer(main, at);
    if (node->op == GRAPH_GRAD || node->op == GRAPH_ASSIGN) return false;
    LIST_EACH (const Operand, operand, node->operands)
      if (operand->value != NO_VALUE) is_needed[operand->value] = true;
  }
  return true;
}

Graph *excerpt_make(const Graph *graph, Reference *reference, ValueId value,
                    const Tensor *const *cuts) {
  SCOPED(Arena) arena = {0};
  const GraphBlock *main = &graph->main;
  bool *is_needed = ARENA_NEW(&arena, bool, main->values.count);
  if (!mark_needed(main, value, cuts, is_needed)) return NULL;
  Graph *excerpt = graph_new();
  CHECK(excerpt, "out of memory");
  ValueId *copies = ARENA_NEW(&arena, ValueId, main->values.count);
  for (ValueId at = 0; at <= value; at++) {
    if (!is_needed[at]) continue;
    const GraphNode *original = graph_producer(main, at);
    bool is_cut = at != value && cuts[at];
    GraphNode node = is_cut ? input_for(cuts[at], at, &excerpt->arena)
                            : with_fixed_sizes(original, reference, &excerpt->arena);
    graph_node_remap(&node, copies);
    if (node.op == GRAPH_CALL) excerpt->functions = graph->functions;
    // A statement with several results is copied once for each, so those get fresh names.
    copies[at] = graph_append(excerpt, &excerpt->main, &node,
                              node.result_count == 1 ? &main->values.items[at].name : NULL);
    if (!is_cut) copies[at] += at - original->result;
  }
  LIST_PUSH(&excerpt->arena, &excerpt->main.outputs, copies[value]);
  return excerpt;
}
