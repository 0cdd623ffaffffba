// Moves that take outputs and statements away.

#include "engine/graph/build.h"
#include "engine/graph/literal.h"
#include "regress/reduce/moves.h"
#include "regress/reduce/weight.h"

enum { MOST_EVALUATED_ELEMENTS = 1 << 14 };

Graph *editor_draft(const Editor *editor) {
  Graph *draft = graph_clone(editor->graph);
  CHECK(draft, "out of memory");
  return draft;
}

bool editor_is_large(const Editor *editor) {
  const GraphBlock *main = &editor->graph->main;
  for (ValueId value = 0; editor->reference && value < main->values.count; value++) {
    TensorType type = reference_type(editor->reference, value);
    if (tensor_type_elements(&type) > MOST_SMALL_ELEMENTS) return true;
  }
  return false;
}

bool editor_may_list(const Editor *editor, const TensorType *type) {
  return tensor_type_elements(type) <= MOST_LISTED_VALUES || !editor_is_large(editor);
}

Literal literal_of_element(const Tensor *tensor, int64_t index) {
  Literal literal;
  ElementText text = element_text(tensor->type.dtype, tensor_bits(tensor, index));
  CHECK(literal_parse(text.text, &literal), "%s is not a literal", text.text);
  return literal;
}

void input_list_values(GraphNode *input, const Tensor *tensor, Arena *arena) {
  LiteralList values = {0};
  for (int64_t i = 0; i < tensor_type_elements(&tensor->type); i++)
    LIST_PUSH(arena, &values, literal_of_element(tensor, i));
  input->source = INPUT_VALUES;
  input->values = values;
  input->seed = (Size){NO_VALUE, 0};
  input->file = NULL;
  input->data = (Tensor){0};
}

void input_seed(GraphNode *input, int seed) {
  GraphNode seeded = graph_node_defaults(GRAPH_INPUT);
  seeded.result = input->result;
  seeded.dtype = input->dtype;
  seeded.shape = input->shape;
  seeded.strides = input->strides;
  seeded.offset = input->offset;
  seeded.source = INPUT_SEED;
  seeded.seed.number = seed;
  *input = seeded;
}

bool move_drop_expects(Editor *editor) {
  int count = editor->graph->expects.count;
  for (int kept = -1; kept < count && count > 0; kept++) {
    Graph *draft = editor_draft(editor);
    if (kept >= 0) draft->expects.items[0] = draft->expects.items[kept];
    draft->expects.count = kept >= 0;
    if (editor->offer(editor, draft)) return true;
  }
  return false;
}

// The earliest value that fails as the only output, without the assigns that follow it if it can.
bool move_single_out(Editor *editor) {
  const GraphBlock *main = &editor->graph->main;
  for (int keeps_assigns = 0; keeps_assigns <= 1; keeps_assigns++) {
    for (ValueId value = 0; value < main->values.count; value++) {
      if (graph_producer(main, value)->op == GRAPH_INPUT) continue;
      Graph *draft = editor_draft(editor);
      draft->main.outputs.count = 0;
      LIST_PUSH(&draft->arena, &draft->main.outputs, value);
      for (int i = main->values.items[value].producer + 1; !keeps_assigns && i < main->nodes.count;
           i++)
        draft_disarm(&draft->main.nodes.items[i]);
      if (editor->offer(editor, draft)) return true;
    }
  }
  return false;
}

bool move_drop_outputs(Editor *editor) {
  int count = editor->graph->main.outputs.count;
  for (int length = count / 2; length > 0; length /= 2) {
    for (int first = count - length; first >= 0; first -= length) {
      Graph *draft = editor_draft(editor);
      LIST_REMOVE(&draft->main.outputs, first, length);
      if (editor->offer(editor, draft)) return true;
    }
  }
  return false;
}

static const Tensor *small_value(const Editor *editor, ValueId value) {
  TensorType type = reference_type(editor->reference, value);
  Error err;
  return tensor_type_elements(&type) <= MOST_EVALUATED_ELEMENTS
             ? reference_evaluate(editor->reference, value, &err)
             : NULL;
}

// A source of the value's type. A small input holds its elements, and a const the first of them.
static bool offer_source(Editor *editor, ValueId value, GraphOp op) {
  TensorType type = reference_type(editor->reference, value);
  const Tensor *contents = small_value(editor, value);
  Graph *draft = editor_draft(editor);
  GraphNode source = graph_node_defaults(op);
  source.dtype = type.dtype;
  for (int axis = 0; axis < type.rank; axis++)
    LIST_PUSH(&draft->arena, &source.shape, (Size){NO_VALUE, type.shape[axis]});
  if (op == GRAPH_CONST)
    source.value = contents && tensor_type_elements(&type) ? literal_of_element(contents, 0)
                                                           : literal_integer(1);
  else if (contents && editor_may_list(editor, &type))
    input_list_values(&source, contents, &draft->arena);
  else
    source.source = INPUT_SEED;
  draft_replace(draft, value, &source);
  return editor->offer(editor, draft);
}

// Replaces a subgraph by its values. Many rules fire only on what is known at compile time, so a
// constant is tried too.
bool move_freeze(Editor *editor, Place place) {
  const GraphNode *node = draft_node(editor->graph, place);
  if (!editor_knows(editor, place) || node->op == GRAPH_INPUT) return false;
  for (ValueId value = node->result; value < node->result + node->result_count; value++)
    if (offer_source(editor, value, GRAPH_INPUT) ||
        (node->operands.count && offer_source(editor, value, GRAPH_CONST)))
      return true;
  return false;
}

static bool offer_stand_in(Editor *editor, Place place, ValueId value, ValueId stand_in) {
  if (stand_in == NO_VALUE) return false;
  Graph *draft = editor_draft(editor);
  draft_disarm(draft_node(draft, place));
  draft_redirect(draft, draft_block(draft, place.block), value, stand_in);
  return editor->offer(editor, draft);
}

// Lets an operand stand in for the result, or an operand of that, as a pair of ops may undo each
// other's change of type.
bool move_bypass(Editor *editor, Place place) {
  const GraphBlock *block = draft_block(editor->graph, place.block);
  const GraphNode *node = &block->nodes.items[place.node];
  for (ValueId value = node->result; value < node->result + node->result_count; value++) {
    for (int i = 0; i < node->operands.count; i++) {
      ValueId operand = node->operands.items[i].value;
      const GraphNode *inner = operand == NO_VALUE ? NULL : graph_producer(block, operand);
      for (int j = 0; inner && j < inner->operands.count; j++)
        if (offer_stand_in(editor, place, value, inner->operands.items[j].value)) return true;
      if (offer_stand_in(editor, place, value, operand)) return true;
    }
  }
  return false;
}

static bool offer_operand(Editor *editor, Place place, int position, Operand operand) {
  Graph *draft = editor_draft(editor);
  draft_node(draft, place)->operands.items[position] = operand;
  return editor->offer(editor, draft);
}

Literal editor_first_element(const Editor *editor, Place place, ValueId value) {
  const Tensor *contents = editor_knows(editor, place) ? small_value(editor, value) : NULL;
  return contents && tensor_type_elements(&contents->type) ? literal_of_element(contents, 0)
                                                           : literal_integer(1);
}

// Drops a part of a stack or a concat, a mask or a zero point. Turns an operand into a literal or
// into its neighbour.
bool move_simplify_operands(Editor *editor, Place place) {
  const GraphNode *node = draft_node(editor->graph, place);
  int count = node->operands.count;
  for (int i = 0; count > 1 && i < count; i++) {
    bool is_optional =
        graph_op_is(node->op, TAKES_ONE_MORE) && i == graph_op_info[node->op].operands;
    if (is_optional || node->op == GRAPH_STACK || node->op == GRAPH_CONCAT) {
      Graph *draft = editor_draft(editor);
      LIST_REMOVE(&draft_node(draft, place)->operands, i, 1);
      if (editor->offer(editor, draft)) return true;
    }
    ValueId value = node->operands.items[i].value;
    if (value == NO_VALUE) continue;
    Literal literal = editor_first_element(editor, place, value);
    if (offer_operand(editor, place, i, (Operand){NO_VALUE, literal}) ||
        offer_operand(editor, place, i, node->operands.items[(i + 1) % count]))
      return true;
  }
  return false;
}
