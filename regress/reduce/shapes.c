// Moves that make tensors smaller. An input keeps the part of its contents that remains.

#include <string.h>

#include "engine/graph/literal.h"
#include "regress/reduce/moves.h"

enum { EVERY_NODE = -1, EVERY_AXIS = -1 };
// A longer axis would take too many runs to shrink by ones. It is bisected instead.
enum { LONGEST_STEPPED_AXIS = 64 };

static void fix_size(const Editor *editor, Size *size) {
  Error err;
  const Tensor *value =
      size->value == NO_VALUE ? NULL : reference_evaluate(editor->reference, size->value, &err);
  if (value) *size = (Size){NO_VALUE, (int64_t)tensor_bits(value, 0)};
}

// Writes every symbolic size as the number that it is bound to.
bool move_fix_sizes(Editor *editor) {
  if (!editor->reference) return false;
  Graph *draft = editor_draft(editor);
  for (int i = 0; i < draft->main.nodes.count; i++) {
    GraphNode *node = &draft->main.nodes.items[i];
    for (int j = 0; j < node->shape.count; j++) fix_size(editor, &node->shape.items[j]);
    for (int j = 0; j < node->bounds.count; j++) fix_size(editor, &node->bounds.items[j]);
    fix_size(editor, &node->seed);
  }
  return editor->offer(editor, draft);
}

void input_crop(const Editor *editor, Graph *draft, GraphNode *input, bool keeps_end) {
  TensorType old = reference_type(editor->reference, input->result), new = old;
  for (int axis = 0; axis < input->shape.count; axis++)
    if (input->shape.items[axis].value == NO_VALUE)
      new.shape[axis] = input->shape.items[axis].number;
  if (tensor_type_equal(&old, &new)) return;
  if (input->source == INPUT_SEED && !editor_may_list(editor, &new)) return;
  Error err;
  const Tensor *whole = reference_evaluate(editor->reference, input->result, &err);
  if (!whole) return;
  Tensor part = tensor_new(&draft->arena, &new);
  for (int64_t i = 0; i < tensor_type_elements(&new); i++) {
    int64_t from = 0, stride = 1, rest = i;
    for (int axis = new.rank - 1; axis >= 0; axis--) {
      from +=
          stride * (rest % new.shape[axis] + (keeps_end ? old.shape[axis] - new.shape[axis] : 0));
      rest /= new.shape[axis];
      stride *= old.shape[axis];
    }
    tensor_set_bits(&part, i, tensor_bits(whole, from));
  }
  input_list_values(input, &part, &draft->arena);
}

// Which sizes change together: those that equal `size`, in one node or all, on one axis or all.
typedef struct {
  int node, axis;
  int64_t size;
} Selection;

static bool offer_size(Editor *editor, Selection selection, int64_t size, bool keeps_end) {
  Graph *draft = editor_draft(editor);
  int first = selection.node == EVERY_NODE ? 0 : selection.node;
  int end = selection.node == EVERY_NODE ? draft->main.nodes.count : first + 1;
  for (GraphNode *node = draft->main.nodes.items + first; node < draft->main.nodes.items + end;
       node++) {
    for (int axis = 0; axis < node->shape.count; axis++) {
      Size *own = &node->shape.items[axis];
      bool selected = selection.axis == EVERY_AXIS || selection.axis == axis;
      if (selected && own->value == NO_VALUE && own->number == selection.size) own->number = size;
    }
    if (node->op == GRAPH_INPUT) input_crop(editor, draft, node, keeps_end);
  }
  return editor->offer(editor, draft);
}

int64_t smaller_size(int64_t size, int choice) {
  const int64_t sizes[SMALLER_SIZES] = {1, 2, size / 2, size - size / 4,
                                        size <= LONGEST_STEPPED_AXIS ? size - 1 : 0};
  return sizes[choice] >= 1 && sizes[choice] < size ? sizes[choice] : 0;
}

static bool shrink(Editor *editor, Selection selection) {
  for (int choice = 0; choice < SMALLER_SIZES; choice++) {
    int64_t size = smaller_size(selection.size, choice);
    if (!size) continue;
    if (offer_size(editor, selection, size, false) || offer_size(editor, selection, size, true))
      return true;
  }
  return false;
}

// Axes of one size mostly have to stay alike, so they shrink together.
bool move_shrink_like_axes(Editor *editor) {
  const GraphBlock *main = &editor->graph->main;
  for (int i = 0; editor->reference && i < main->nodes.count; i++) {
    const SizeList *shape = &main->nodes.items[i].shape;
    for (int axis = 0; axis < shape->count; axis++)
      if (shrink(editor, (Selection){EVERY_NODE, EVERY_AXIS, shape->items[axis].number}) ||
          shrink(editor, (Selection){EVERY_NODE, axis, shape->items[axis].number}))
        return true;
  }
  return false;
}

bool move_shrink_own_axes(Editor *editor, Place place) {
  const SizeList *shape = &draft_node(editor->graph, place)->shape;
  for (int axis = 0; editor_knows(editor, place) && axis < shape->count; axis++)
    if (shrink(editor, (Selection){place.node, axis, shape->items[axis].number})) return true;
  return false;
}

static int64_t axis_without(int64_t axis, int rank, int gone) {
  if (axis < 0) axis += rank;
  return axis - (axis > gone);
}

// A convolution or a pool becomes the same op over one spatial axis fewer.
static void forget_spatial_axis(GraphNode *node, int gone) {
  int rank = graph_window_rank(node->op);
  if (gone < 0 || rank == 1) return;
  for (int i = gone; i + 1 < rank; i++) {
    node->kernel[i] = node->kernel[i + 1];
    node->stride[i] = node->stride[i + 1];
    node->dilation[i] = node->dilation[i + 1];
    node->output_padding[i] = node->output_padding[i + 1];
    memcpy(node->padding[i], node->padding[i + 1], sizeof *node->padding);
  }
  node->op = graph_window_op(node->op, rank - 1);
}

// The starts of a dynamic slice have an entry for each axis.
static void forget_start(Graph *draft, ValueId starts, int rank, int gone) {
  if (starts == NO_VALUE || rank == 1) return;
  GraphNode *source = &draft->main.nodes.items[draft->main.values.items[starts].producer];
  if (source->operands.count || source->shape.count != 1 || source->shape.items[0].number != rank)
    return;
  source->shape.items[0].number--;
  if (source->values.count == rank) LIST_REMOVE(&source->values, gone, 1);
}

// Takes an axis out of the arguments of a node whose first operand loses it.
static void forget_axis(Graph *draft, GraphNode *node, int rank, int gone) {
  if (graph_op_is(node->op, IS_CONVOLUTION | IS_POOL)) forget_spatial_axis(node, gone - 2);
  if (node->op == GRAPH_DYNAMIC_SLICE)
    forget_start(draft, node->operands.items[1].value, rank, gone);
  if (node->bounds.count == 2 * rank) LIST_REMOVE(&node->bounds, 2 * gone, 2);
  if (node->op == GRAPH_SLICE) { // its `axes` are its steps
    if (node->axes.count == rank) LIST_REMOVE(&node->axes, gone, 1);
    return;
  }
  if (node->axis) node->axis = axis_without(node->axis, rank, gone);
  for (int i = node->axes.count - 1; i >= 0; i--) {
    int64_t *axis = &node->axes.items[i];
    if (*axis == gone || *axis == gone - rank)
      LIST_REMOVE(&node->axes, i, 1);
    else
      *axis = axis_without(*axis, rank, gone);
  }
}

static bool offer_without_axis(Editor *editor, int rank, int gone) {
  Graph *draft = editor_draft(editor);
  for (int i = 0; i < draft->main.nodes.count; i++) {
    GraphNode *node = &draft->main.nodes.items[i];
    ValueId x = node->operands.count ? node->operands.items[0].value : NO_VALUE;
    if (x != NO_VALUE && reference_type(editor->reference, x).rank == rank)
      forget_axis(draft, node, rank, gone);
    if (node->shape.count != rank || node->op == GRAPH_ARANGE) continue;
    if (node->op == GRAPH_INPUT && node->shape.items[gone].number > 1) {
      node->shape.items[gone].number = 1;
      input_crop(editor, draft, node, false);
    }
    LIST_REMOVE(&node->shape, gone, 1);
    if (node->strides.count == rank) LIST_REMOVE(&node->strides, gone, 1);
    if (node->source == INPUT_VALUES && node->shape.count == 0 && node->values.count == 0)
      LIST_PUSH(&draft->arena, &node->values, literal_integer(1));
  }
  return editor->offer(editor, draft);
}

// Takes the same axis from every tensor of one rank.
bool move_drop_axes(Editor *editor) {
  if (!editor->reference) return false;
  bool has_rank[MAX_RANK + 1] = {0};
  for (ValueId value = 0; value < editor->graph->main.values.count; value++)
    has_rank[reference_type(editor->reference, value).rank] = true;
  for (int rank = MAX_RANK; rank > 0; rank--)
    for (int axis = 0; has_rank[rank] && axis < rank; axis++)
      if (offer_without_axis(editor, rank, axis)) return true;
  return false;
}
