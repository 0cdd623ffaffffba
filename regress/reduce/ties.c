// Moves for ops whose operands and arguments have to fit each other, so that no one of them can
// shrink alone: the keys, values and mask of an attention, blocks and their scales, and groups.

#include "engine/graph/build.h"
#include "regress/reduce/moves.h"

enum { MOST_TIED_OPERANDS = 4, NO_AXIS = -1 };

// The shape that an operand states, if it is a source with one; or NULL.
static const SizeList *stated_shape(const Editor *editor, Operand operand) {
  const GraphNode *source =
      operand.value == NO_VALUE ? NULL : graph_producer(&editor->graph->main, operand.value);
  return source && !source->operands.count ? &source->shape : NULL;
}

static int64_t stated_size(const Editor *editor, Operand operand, int axis) {
  const SizeList *shape = stated_shape(editor, operand);
  return shape && axis < shape->count && shape->items[axis].value == NO_VALUE
             ? shape->items[axis].number
             : 0;
}

// Leaves alone an operand that states no such size. The draft is then refused as invalid.
static void crop(const Editor *editor, Graph *draft, Operand operand, int axis, int64_t size) {
  if (size < 1 || size >= stated_size(editor, operand, axis)) return;
  GraphNode *source = &draft->main.nodes.items[draft->main.values.items[operand.value].producer];
  source->shape.items[axis].number = size;
  if (source->op == GRAPH_INPUT) input_crop(editor, draft, source, false);
}

// At most one axis of each operand. They all have the same size.
typedef struct {
  const OperandList *operands;
  int axes[MOST_TIED_OPERANDS], count;
  int64_t size;
} Tie;

static bool shrink_tie(Editor *editor, const Tie *tie) {
  for (int choice = 0; choice < SMALLER_SIZES; choice++) {
    int64_t size = smaller_size(tie->size, choice);
    if (!size) continue;
    Graph *draft = editor_draft(editor);
    for (int i = 0; i < tie->operands->count; i++)
      if (tie->axes[i] != NO_AXIS) crop(editor, draft, tie->operands->items[i], tie->axes[i], size);
    if (editor->offer(editor, draft)) return true;
  }
  return false;
}

// Tries every choice of axes from this operand on. The reference refuses most of them as invalid,
// which costs no run, so nothing here has to know which axes an op ties.
static bool shrink_ties(Editor *editor, Tie tie, int operand) {
  if (operand == tie.operands->count) return tie.count > 1 && shrink_tie(editor, &tie);
  for (int axis = 0; axis < MAX_RANK; axis++) {
    Tie longer = tie;
    longer.size = stated_size(editor, tie.operands->items[operand], axis);
    longer.axes[operand] = axis;
    longer.count++;
    if (longer.size > 1 && (!tie.count || longer.size == tie.size) &&
        shrink_ties(editor, longer, operand + 1))
      return true;
  }
  tie.axes[operand] = NO_AXIS;
  return shrink_ties(editor, tie, operand + 1);
}

static bool offer_one_scale(Editor *editor, Place place) {
  Graph *draft = editor_draft(editor);
  GraphNode *node = draft_node(draft, place);
  node->count = 0;
  for (int i = 1; i < node->operands.count; i++)
    if (node->operands.items[i].value != NO_VALUE)
      node->operands.items[i] =
          (Operand){NO_VALUE, editor_first_element(editor, place, node->operands.items[i].value)};
  return editor->offer(editor, draft);
}

static bool offer_blocks(Editor *editor, Place place, int axis, int64_t blocks, int64_t block) {
  Graph *draft = editor_draft(editor);
  GraphNode *node = draft_node(draft, place);
  node->count = block;
  for (int i = 0; i < node->operands.count; i++)
    crop(editor, draft, node->operands.items[i], axis, i ? blocks : blocks * block);
  return editor->offer(editor, draft);
}

// Fewer blocks, or shorter ones.
static bool shrink_blocks(Editor *editor, Place place) {
  const GraphNode *node = draft_node(editor->graph, place);
  int rank = reference_type(editor->reference, node->result).rank;
  int axis = (int)(node->axis < 0 ? node->axis + rank : node->axis);
  int64_t block = node->count,
          blocks = block ? stated_size(editor, node->operands.items[1], axis) : 0;
  for (int choice = 0; blocks && choice < SMALLER_SIZES; choice++) {
    int64_t fewer = smaller_size(blocks, choice), shorter = smaller_size(block, choice);
    if ((fewer && offer_blocks(editor, place, axis, fewer, block)) ||
        (shorter && offer_blocks(editor, place, axis, blocks, shorter)))
      return true;
  }
  return false;
}

// The first axis of the weights counts the channels of all groups, and the second those of one.
static bool offer_groups(Editor *editor, Place place, int64_t groups, int64_t channels) {
  Graph *draft = editor_draft(editor);
  GraphNode *node = draft_node(draft, place);
  Operand x = node->operands.items[0], weights = node->operands.items[1];
  bool is_transposed = graph_op_is(node->op, IS_TRANSPOSED);
  int64_t each = is_transposed ? channels : stated_size(editor, weights, 0) / node->groups;
  crop(editor, draft, x, 1, groups * channels);
  crop(editor, draft, weights, 0, groups * each);
  if (!is_transposed) crop(editor, draft, weights, 1, channels);
  node->groups = groups;
  return editor->offer(editor, draft);
}

// Fewer groups, or fewer channels in each.
static bool shrink_groups(Editor *editor, Place place) {
  const GraphNode *node = draft_node(editor->graph, place);
  int64_t groups = node->groups,
          channels = stated_size(editor, node->operands.items[0], 1) / groups;
  for (int choice = 0; groups > 1 && choice < SMALLER_SIZES; choice++) {
    int64_t fewer = smaller_size(groups, choice), narrower = smaller_size(channels, choice);
    if ((fewer && offer_groups(editor, place, fewer, channels)) ||
        (narrower && offer_groups(editor, place, groups, narrower)))
      return true;
  }
  return false;
}

bool move_shrink_tied_axes(Editor *editor, Place place) {
  const GraphNode *node = draft_node(editor->graph, place);
  if (!editor_knows(editor, place) || !graph_op_is(node->op, READS_ROWS | IS_FUSED)) return false;
  if ((node->op == GRAPH_QUANTIZE || node->op == GRAPH_DEQUANTIZE) &&
      (offer_one_scale(editor, place) || shrink_blocks(editor, place)))
    return true;
  if (graph_op_is(node->op, IS_CONVOLUTION) && shrink_groups(editor, place)) return true;
  CHECK(node->operands.count <= MOST_TIED_OPERANDS, "%s has too many operands",
        graph_op_info[node->op].name);
  return shrink_ties(editor, (Tie){.operands = &node->operands}, 0);
}
