// Names a dimension as those who write kernels would, by the op that it runs through.
#include "regress/reduce/dimensions.h"

enum { RESULT = -1 };

// One axis of an operand, or of the result.
typedef struct {
  GraphOp op; // or, with `properties`, any op that has one of them
  unsigned properties;
  int operand, axis;
  const char *name;
} AxisName;

// The first that applies is taken.
static const AxisName NAMES[] = {
    {GRAPH_ATTENTION, .operand = 1, .axis = -2, .name = "keys"},
    {GRAPH_ATTENTION, .operand = 0, .axis = -2, .name = "queries"},
    {GRAPH_ATTENTION, .operand = 0, .axis = -3, .name = "heads"},
    {GRAPH_ATTENTION, .operand = 0, .axis = -1, .name = "elements in a query"},
    {GRAPH_ATTENTION, .operand = 2, .axis = -1, .name = "elements in a value"},
    {GRAPH_MATMUL, .operand = 0, .axis = -1, .name = "K"},
    {GRAPH_MATMUL, .operand = 0, .axis = -2, .name = "rows"},
    {GRAPH_MATMUL, .operand = 1, .axis = -1, .name = "columns"},
    {.properties = IS_CONVOLUTION | IS_POOL, .operand = 0, .axis = 1, .name = "channels"},
    {.properties = IS_CONVOLUTION, .operand = RESULT, .axis = 1, .name = "output channels"},
};

static bool names_it(const Editor *editor, const Dimension *dimension, const AxisName *name,
                     const GraphNode *node) {
  if (name->properties ? !graph_op_is(node->op, name->properties) : node->op != name->op)
    return false;
  ValueId value =
      name->operand == RESULT ? node->result : node->operands.items[name->operand].value;
  return dimension_has_axis(editor, dimension, value, name->axis);
}

static int count_sources(const GraphBlock *main) {
  int count = 0;
  LIST_EACH (const GraphNode, node, main->nodes) count += !node->operands.count;
  return count;
}

const char *dimension_name(const Editor *editor, const Dimension *dimension, Arena *arena) {
  const GraphBlock *main = &editor->graph->main;
  for (int i = 0; i < COUNT_OF(NAMES); i++)
    LIST_EACH (const GraphNode, node, main->nodes)
      if (names_it(editor, dimension, &NAMES[i], node)) return NAMES[i].name;

  StatedSize first = dimension->stated.items[0];
  const GraphNode *node = &main->nodes.items[first.node];
  const char *value = main->values.items[node->result].name;
  int rank = node->shape.count;
  if (rank > 2) return arena_printf(arena, "elements of axis %d of %s", first.axis, value);
  const char *unit = rank == 1 ? "elements" : first.axis == 0 ? "rows" : "columns";
  return count_sources(main) == 1 && !node->operands.count
             ? unit
             : arena_printf(arena, "%s of %s", unit, value);
}
