// Names a dimension as those who write kernels would, by the op that it runs through.
#include "regress/reduce/dimensions.h"

enum { RESULT = -1 };

// One axis of an operand, or of the result.
typedef struct {
  GraphOp op; // or, with `properties`, any op that has one of them
  unsigned properties;
  int operand, axis;
  const char *name;
  bool is_symbol;
} AxisName;

// The first that applies is taken.
static const AxisName NAMES[] = {
    {GRAPH_ATTENTION, .operand = 1, .axis = -2, .name = "keys"},
    {GRAPH_ATTENTION, .operand = 0, .axis = -2, .name = "queries"},
    {GRAPH_ATTENTION, .operand = 0, .axis = -3, .name = "heads"},
    {GRAPH_ATTENTION, .operand = 0, .axis = -1, .name = "elements in a query"},
    {GRAPH_ATTENTION, .operand = 2, .axis = -1, .name = "elements in a value"},
    {GRAPH_MATMUL, .operand = 0, .axis = -1, .name = "K", .is_symbol = true},
    {GRAPH_MATMUL, .operand = 0, .axis = -2, .name = "rows"},
    {GRAPH_MATMUL, .operand = 1, .axis = -1, .name = "columns"},
    {.properties = IS_CONVOLUTION | IS_POOL, .operand = 0, .axis = 1, .name = "channels"},
    {.properties = IS_CONVOLUTION, .operand = RESULT, .axis = 1, .name = "output channels"},
};

// A reshape may have made the op's axis a multiple of the dimension, which then has another name.
static bool names_it(const Editor *editor, const Dimension *dimension, int64_t size,
                     const AxisName *name, const GraphNode *node) {
  if (name->properties ? !graph_op_is(node->op, name->properties) : node->op != name->op)
    return false;
  ValueId value =
      name->operand == RESULT ? node->result : node->operands.items[name->operand].value;
  if (!dimension_has_axis(editor, dimension, value, name->axis)) return false;
  TensorType type = reference_type(editor->reference, value);
  return type.shape[name->axis < 0 ? name->axis + type.rank : name->axis] == size;
}

static const AxisName *find_name(const Editor *editor, const Dimension *dimension, int64_t size) {
  for (int i = 0; i < COUNT_OF(NAMES); i++)
    LIST_EACH (const GraphNode, node, editor->graph->main.nodes)
      if (names_it(editor, dimension, size, &NAMES[i], node)) return &NAMES[i];
  return NULL;
}

static int count_sources(const GraphBlock *main) {
  int count = 0;
  LIST_EACH (const GraphNode, node, main->nodes) count += !node->operands.count;
  return count;
}

static const char *plain_name(const Threshold *threshold, int rank, bool is_only_source,
                              Arena *arena) {
  if (rank > 2)
    return arena_printf(arena, "elements of axis %d of %s", threshold->axis, threshold->value);
  const char *unit = rank == 1 ? "elements" : threshold->axis == 0 ? "rows" : "columns";
  return is_only_source ? unit : arena_printf(arena, "%s of %s", unit, threshold->value);
}

Threshold dimension_describe(const Editor *editor, const Dimension *dimension, Arena *arena) {
  const GraphBlock *main = &editor->graph->main;
  StatedSize first = dimension->stated.items[0];
  const GraphNode *node = &main->nodes.items[first.node];
  TensorType type = reference_type(editor->reference, node->result);
  Threshold threshold = {.value = arena_printf(arena, "%s", main->values.items[node->result].name),
                         .axis = NO_THRESHOLD_AXIS,
                         .fails_from = dimension->size};
  if (first.as == STATED_IN_SHAPE || first.as == STATED_AS_PADDING) {
    threshold.axis = first.as == STATED_IN_SHAPE ? first.entry : first.entry / 2;
    threshold.fails_from = type.shape[threshold.axis];
  }
  const AxisName *known = find_name(editor, dimension, threshold.fails_from);
  threshold.is_symbol = known ? known->is_symbol : first.as == STATED_AS_VAR;
  threshold.name = known                       ? known->name
                   : first.as == STATED_AS_VAR ? threshold.value
                   : first.as == STATED_AS_GROUPS
                       ? "groups"
                       : plain_name(&threshold, type.rank,
                                    count_sources(main) == 1 && !node->operands.count, arena);
  return threshold;
}
