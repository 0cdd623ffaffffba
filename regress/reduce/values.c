// Moves that make dtypes, contents, literals and arguments plainer.
#include <math.h>

#include "engine/graph/literal.h"
#include "engine/graph/signature.h"
#include "regress/reduce/moves.h"
#include "regress/reduce/weight.h"

enum { PLAINER_NUMBERS = 7, SEEDS_TRIED = 4 };

// Candidates for a number, the plainest first. Those that are no plainer are refused by weight.
static long double plainer_number(long double value, int choice) {
  long double whole = isfinite(value) ? truncl(value) : 2;
  const long double choices[PLAINER_NUMBERS] = {0,
                                                1,
                                                copysignl(2, value),
                                                fmodl(whole, 16),
                                                truncl(whole / 65536),
                                                whole != value ? truncl(value * 4) / 4
                                                               : truncl(whole / 2),
                                                whole};
  return choices[choice];
}

static Literal plainer_literal(Literal literal, int choice) {
  if (literal.kind == LITERAL_BOOL) return literal_bool(false);
  long double value = plainer_number(literal.value, choice);
  if (literal.kind == LITERAL_INTEGER && value == 0) value = 0; // an integer has no -0
  return (Literal){.value = value, .kind = literal.kind};
}

static bool names_dtype(const GraphNode *node) {
  Signature signature = signature_of(node->op);
  return signature.count && signature.items[0].kind == ARGUMENT_DTYPE &&
         (!signature.items[0].optional || node->has_dtype) && node->source != INPUT_DATA;
}

// In the statement at `only`, or in every one when that is NULL.
static bool offer_dtype(Editor *editor, const Place *only, DType old, DType new) {
  if (editor->missing_dtypes >> new & 1 || dtype_weight(new) >= dtype_weight(old)) return false;
  Graph *draft = editor_draft(editor);
  for (int b = MAIN_BLOCK; b < draft->functions.count; b++) {
    LIST_EACH (GraphNode, node, draft_block(draft, b)->nodes)
      if (names_dtype(node) && node->dtype == old && (!only || node == draft_node(draft, *only)))
        node->dtype = new;
  }
  return editor->offer(editor, draft);
}

// The later ones weigh less only than a storage dtype. They are for a failure that needs a narrow
// dtype, a subject that lacks the first, and a `quantize`, which gives no wide float.
static bool offer_usual_dtypes(Editor *editor, const Place *only, DType old) {
  static const DType floats[] = {DT_F32, DT_F16, DT_BF16, DT_I8},
                     others[COUNT_OF(floats)] = {DT_I32, DT_I8, DT_U8, DT_I64};
  for (int i = 0; i < COUNT_OF(floats); i++)
    if (offer_dtype(editor, only, old, (dtype_info[old].kind == KIND_FLOAT ? floats : others)[i]))
      return true;
  return false;
}

bool move_usual_dtypes(Editor *editor) {
  bool occurs[DTYPE_COUNT] = {0};
  for (ValueId value = 0; editor->reference && value < editor->graph->main.values.count; value++)
    occurs[reference_type(editor->reference, value).dtype] = true;
  for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
    if (occurs[dtype] && offer_usual_dtypes(editor, NULL, dtype)) return true;
  return false;
}

// The operands of a product or a quantisation may differ in dtype, so one of them can change alone.
bool move_usual_dtype(Editor *editor, Place place) {
  const GraphNode *node = draft_node(editor->graph, place);
  return editor_knows(editor, place) && names_dtype(node) && dtype_is_storage(node->dtype) &&
         offer_usual_dtypes(editor, &place, node->dtype);
}

static bool offer_seeds(Editor *editor, Place place) {
  for (int seed = 0; seed < SEEDS_TRIED; seed++) {
    Graph *draft = editor_draft(editor);
    input_seed(draft_node(draft, place), seed);
    if (editor->offer(editor, draft)) return true;
  }
  return false;
}

// Every candidate carries such an input's contents, so this comes before the other moves.
bool move_seed_large_input(Editor *editor, Place place) {
  const GraphNode *node = draft_node(editor->graph, place);
  if (node->op != GRAPH_INPUT || node->source == INPUT_SEED || !editor_knows(editor, place))
    return false;
  TensorType type = reference_type(editor->reference, node->result);
  return !editor_may_list(editor, &type) && offer_seeds(editor, place);
}

static bool offer_listed(Editor *editor, Place place) {
  Error err;
  const Tensor *contents =
      reference_evaluate(editor->reference, draft_node(editor->graph, place)->result, &err);
  if (!contents) return false;
  Graph *draft = editor_draft(editor);
  input_list_values(draft_node(draft, place), contents, &draft->arena);
  return editor->offer(editor, draft);
}

// Whole runs of elements first, and then shorter ones.
static bool offer_plainer_runs(Editor *editor, Place place) {
  int count = draft_node(editor->graph, place)->values.count;
  int shortest = count <= MOST_LISTED_VALUES ? 1 : count / 4;
  for (int length = count; length >= shortest; length = length == 1 ? 0 : (length + 1) / 2) {
    for (int first = 0; first < count; first += length) {
      for (int choice = 0; choice < PLAINER_NUMBERS; choice++) {
        Graph *draft = editor_draft(editor);
        Literal *values = draft_node(draft, place)->values.items;
        for (int i = first; i < first + length && i < count; i++)
          values[i] = plainer_literal(values[i], choice);
        if (editor->offer(editor, draft)) return true;
      }
    }
  }
  return false;
}

bool move_simplify_input(Editor *editor, Place place) {
  const GraphNode *node = draft_node(editor->graph, place);
  if (node->op != GRAPH_INPUT || !editor_knows(editor, place)) return false;
  TensorType type = reference_type(editor->reference, node->result);
  if (tensor_type_elements(&type) > MOST_LISTED_VALUES ? offer_seeds(editor, place)
                                                       : offer_listed(editor, place))
    return true;
  return offer_plainer_runs(editor, place);
}

static void make_plainer(int64_t *number, int choice) {
  *number = (int64_t)plainer_number(*number, choice);
}

// How many numbers an argument has that can change one at a time.
static int part_count(const Argument *argument, const GraphNode *node) {
  ArgumentKind kind = argument->kind;
  if (kind == ARGUMENT_WIDTHS || kind == ARGUMENT_BOUNDS) return node->bounds.count;
  if (kind == ARGUMENT_AXES || kind == ARGUMENT_STEPS) return node->axes.count;
  if (kind == ARGUMENT_SPATIAL) return graph_window_rank(node->op);
  if (kind == ARGUMENT_PADDING) return 3 * graph_window_rank(node->op); // both ends, or either
  if (kind == ARGUMENT_DTYPE) return node->has_dtype;
  if (kind == ARGUMENT_STRIDES) return node->strides.count > 0;
  return kind == ARGUMENT_WORD || kind == ARGUMENT_INTEGER || kind == ARGUMENT_FLAG ||
         kind == ARGUMENT_LITERAL || kind == ARGUMENT_SEED;
}

static void make_part_plainer(const Argument *argument, GraphNode *node, int part, int choice) {
  void *field = argument_field(argument, node);
  switch (argument->kind) {
  case ARGUMENT_INTEGER:
  case ARGUMENT_SPATIAL: make_plainer((int64_t *)field + part, choice); break;
  case ARGUMENT_PADDING:
    for (int end = 0; end < 2; end++)
      if (part % 3 != end + 1) make_plainer(&node->padding[part / 3][end], choice);
    break;
  case ARGUMENT_STEPS: // no step is 0, so that choice leaves the steps out
    if (choice)
      make_plainer(&node->axes.items[part], choice);
    else
      node->axes.count = 0;
    break;
  case ARGUMENT_STRIDES: node->strides.count = 0; break;
  case ARGUMENT_WORD:
    if (choice < *(int *)field) *(int *)field = choice;
    break;
  case ARGUMENT_DTYPE: node->has_dtype = false; break;
  case ARGUMENT_FLAG: *(bool *)field = false; break;
  case ARGUMENT_LITERAL: *(Literal *)field = plainer_literal(*(Literal *)field, choice); break;
  case ARGUMENT_SEED: node->seed = (Size){NO_VALUE, choice}; break;
  case ARGUMENT_AXES: LIST_REMOVE(&node->axes, part, 1); break;
  default: make_plainer(&node->bounds.items[part].number, choice);
  }
}

static bool offer_plainer_argument(Editor *editor, Place place, const Argument *argument) {
  const GraphNode *node = draft_node(editor->graph, place);
  if (argument->kind == ARGUMENT_LITERAL && graph_op_is(node->op, IS_FUSED)) {
    Graph *draft = editor_draft(editor);
    GraphNode defaults = graph_node_defaults(node->op);
    *(Literal *)argument_field(argument, draft_node(draft, place)) =
        *(Literal *)argument_field(argument, &defaults);
    if (editor->offer(editor, draft)) return true;
  }
  int parts = part_count(argument, node);
  for (int part = 0; part < parts; part++) {
    for (int choice = 0; choice < PLAINER_NUMBERS; choice++) {
      Graph *draft = editor_draft(editor);
      make_part_plainer(argument, draft_node(draft, place), part, choice);
      if (editor->offer(editor, draft)) return true;
    }
  }
  return false;
}

bool move_simplify_arguments(Editor *editor, Place place) {
  const GraphNode *node = draft_node(editor->graph, place);
  if (node->op == GRAPH_INPUT && !input_has_layout(node)) return false;
  for (int i = 0; i < node->operands.count; i++) {
    for (int choice = 0; node->operands.items[i].value == NO_VALUE && choice < PLAINER_NUMBERS;
         choice++) {
      Graph *draft = editor_draft(editor);
      Literal *literal = &draft_node(draft, place)->operands.items[i].literal;
      *literal = plainer_literal(*literal, choice);
      if (editor->offer(editor, draft)) return true;
    }
  }
  Signature signature = signature_of(node->op);
  // An input's layout is its last two arguments. Its contents have a move of their own.
  for (int i = node->op == GRAPH_INPUT ? signature.count - 2 : 0; i < signature.count; i++)
    if (offer_plainer_argument(editor, place, &signature.items[i])) return true;
  return false;
}
