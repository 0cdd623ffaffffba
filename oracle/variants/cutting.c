#include "oracle/variants/cutting.h"

#include "engine/graph/build.h"

// Of one cut, and of all that one run has to hand back.
#define MOST_CUT_ELEMENTS (INT64_C(1) << 24)
#define MOST_SHOWN_ELEMENTS (INT64_C(1) << 27)

const char *cutting_description(CuttingKind kind) {
  static const char *const descriptions[] = {CUTTINGS(SPELLING)};
  return descriptions[kind];
}

static bool only_moves(GraphOp op) {
  switch (op) {
  case ANY_OF(MOVEMENT_OPS):
  case ANY_OF(IDENTITY_OPS): return true;
  default: return false;
  }
}

// Takes the value's elements out of `room`, if it can be cut and they fit.
static bool may_cut(const GraphNode *node, const Reference *reference, ValueId value,
                    int64_t *room) {
  TensorType type = reference_type(reference, value);
  int64_t elements = tensor_type_elements(&type);
  if (!node->operands.count || node->op == GRAPH_ASSIGN || elements == 0 ||
      elements > MOST_CUT_ELEMENTS || elements > *room)
    return false;
  *room -= elements;
  return true;
}

// The most ops that compute something on a path from a source to each value.
static int *depths_of(const GraphBlock *main, Arena *arena) {
  int *depths = ARENA_NEW(arena, int, main->values.count);
  for (ValueId value = 0; value < main->values.count; value++) {
    const GraphNode *node = graph_producer(main, value);
    LIST_EACH (const Operand, operand, node->operands)
      if (operand->value != NO_VALUE && depths[operand->value] > depths[value])
        depths[value] = depths[operand->value];
    depths[value] += node->operands.count && !only_moves(node->op);
  }
  return depths;
}

static bool multiplies(GraphOp op) {
  return op == GRAPH_MATMUL || op == GRAPH_ATTENTION || graph_op_is(op, IS_CONVOLUTION);
}

bool *cutting_make(CuttingKind kind, const Graph *graph, const Reference *reference, Arena *arena) {
  const GraphBlock *main = &graph->main;
  bool *cuts = ARENA_NEW(arena, bool, main->values.count);
  bool *is_live = ARENA_NEW(arena, bool, main->values.count);
  bool *is_factor = ARENA_NEW(arena, bool, main->values.count);
  const int *depths = depths_of(main, arena);
  int64_t room = MOST_SHOWN_ELEMENTS;
  LIST_EACH (const ValueId, output, main->outputs) cuts[*output] = is_live[*output] = true;
  for (ValueId value = main->values.count - 1; value >= 0; value--) {
    const GraphNode *node = graph_producer(main, value);
    if (!is_live[value]) continue;
    LIST_EACH (const Operand, operand, node->operands) {
      if (operand->value == NO_VALUE) continue;
      is_live[operand->value] = true;
      is_factor[operand->value] |=
          multiplies(node->op) || (is_factor[value] && only_moves(node->op));
    }
    bool is_chosen = kind == CUTTING_LAYERS ? is_factor[value]
                                            : kind == CUTTING_EVERY_OP ||
                                                  depths[value] % 2 == (kind == CUTTING_ODD_DEPTHS);
    cuts[value] |= is_chosen && !only_moves(node->op) && may_cut(node, reference, value, &room);
  }
  return cuts;
}

ValueList cutting_split_piece(bool *cuts, ValueId value, const Graph *graph,
                              const Reference *reference, Arena *arena) {
  bool *is_inside = ARENA_NEW(arena, bool, value + 1);
  ValueList added = {0};
  int64_t room = MOST_SHOWN_ELEMENTS;
  is_inside[value] = true;
  for (ValueId at = value; at >= 0; at--) {
    const GraphNode *node = graph_producer(&graph->main, at);
    if (!is_inside[at]) continue;
    LIST_EACH (const Operand, operand, node->operands)
      if (operand->value != NO_VALUE && !cuts[operand->value]) is_inside[operand->value] = true;
    if (at != value && may_cut(node, reference, at, &room)) LIST_PUSH(arena, &added, at);
  }
  LIST_EACH (const ValueId, cut, added) cuts[*cut] = true;
  return added;
}

Graph cutting_apply(const Graph *graph, const bool *cuts, Arena *arena) {
  Graph cut = *graph;
  cut.expects.count = 0;
  cut.main.outputs = (ValueList){0};
  cut.main.outputs_inferred = false;
  for (ValueId value = 0; value < graph->main.values.count; value++)
    if (cuts[value]) LIST_PUSH(arena, &cut.main.outputs, value);
  return cut;
}
