#include "regress/reduce/dimensions.h"

#include "engine/graph/build.h"
#include "engine/graph/literal.h"

// One statement ties at most this many more sizes to the first: attention's k, v and mask to q.
enum { MOST_TIED_AT_ONCE = 3, MOST_TYPINGS = 1000 };

static int64_t *stated_number(const Graph *graph, StatedSize stated) {
  GraphNode *node = &graph->main.nodes.items[stated.node];
  switch (stated.as) {
  case STATED_IN_SHAPE: return &node->shape.items[stated.entry].number;
  case STATED_AS_PADDING: return &node->bounds.items[stated.entry].number;
  case STATED_AS_VAR: return &node->var.value;
  case STATED_AS_GROUPS: return &node->groups;
  }
  UNREACHABLE("a size stated as %d", stated.as);
}

static void add_if_long(const Graph *graph, StatedSize stated, Arena *arena, StatedSizes *found) {
  if (*stated_number(graph, stated) > LONGEST_SHORT_AXIS) LIST_PUSH(arena, found, stated);
}

// Reshapes and slices are left out, because a draft's are mended to follow their operands.
static StatedSizes long_sizes(const Graph *graph, Arena *arena) {
  StatedSizes found = {0};
  for (int i = 0; i < graph->main.nodes.count; i++) {
    const GraphNode *node = &graph->main.nodes.items[i];
    for (int axis = 0; node->op != GRAPH_RESHAPE && axis < node->shape.count; axis++)
      if (node->shape.items[axis].value == NO_VALUE)
        add_if_long(graph, (StatedSize){i, STATED_IN_SHAPE, axis}, arena, &found);
    for (int entry = 0; node->op == GRAPH_PAD && entry < node->bounds.count; entry++)
      add_if_long(graph, (StatedSize){i, STATED_AS_PADDING, entry}, arena, &found);
    if (node->op == GRAPH_VAR) add_if_long(graph, (StatedSize){i, STATED_AS_VAR, 0}, arena, &found);
    if (graph_op_is(node->op, IS_CONVOLUTION))
      add_if_long(graph, (StatedSize){i, STATED_AS_GROUPS, 0}, arena, &found);
  }
  return found;
}

static bool is_among(const StatedSizes *list, StatedSize stated) {
  LIST_EACH (const StatedSize, own, *list)
    if (own->node == stated.node && own->as == stated.as && own->entry == stated.entry) return true;
  return false;
}

static Graph *draft_with_size(const Editor *editor, const Dimension *dimension, int64_t size) {
  Graph *draft = editor_draft(editor);
  LIST_EACH (const StatedSize, stated, dimension->stated) {
    *stated_number(draft, *stated) = size;
    int64_t *least = &draft->main.nodes.items[stated->node].var.min;
    if (stated->as == STATED_AS_VAR && *least > size) *least = size;
  }
  return draft;
}

typedef struct {
  const Editor *editor;
  StatedSizes all;
  Arena *arena;
  Dimension dimension;
  int64_t trial_size;
  int accepted; // how many statements are valid at that size
  int typings;
} TieSearch;

// Returns how many statements are valid at the trial size. If all are, notes which axes changed.
static int type_trial(TieSearch *search) {
  SCOPED(Graph) *draft = draft_with_size(search->editor, &search->dimension, search->trial_size);
  LIST_EACH (GraphNode, node, draft->main.nodes)
    if (node->op == GRAPH_INPUT && node->source != INPUT_SEED) input_seed(node, 0);
  search->typings++;
  int accepted;
  SCOPED(Reference) *reference = draft_type(draft, &accepted);
  if (!reference) return accepted;
  search->dimension.axes = ARENA_NEW(search->arena, unsigned, draft->main.values.count);
  for (ValueId value = 0; value < draft->main.values.count; value++) {
    TensorType old = reference_type(search->editor->reference, value),
               new = reference_type(reference, value);
    for (int axis = 0; axis < old.rank; axis++)
      search->dimension.axes[value] |= (unsigned)(old.shape[axis] != new.shape[axis]) << axis;
  }
  return accepted;
}

// Adds `count` sizes, from `first` on, that together make the refused statement valid.
static bool tie_more(TieSearch *search, int first, int count) {
  if (!count) {
    int accepted = type_trial(search);
    if (accepted <= search->accepted) return false;
    search->accepted = accepted;
    return true;
  }
  Dimension *dimension = &search->dimension;
  for (int i = first; i < search->all.count && search->typings < MOST_TYPINGS; i++) {
    StatedSize other = search->all.items[i];
    if (*stated_number(search->editor->graph, other) != dimension->size ||
        is_among(&dimension->stated, other))
      continue;
    LIST_PUSH(search->arena, &dimension->stated, other);
    if (tie_more(search, i + 1, count - 1)) return true;
    dimension->stated.count--;
  }
  return false;
}

// The fewest sizes are tried first, so two that are equal by chance stay apart.
static bool find_ties(TieSearch *search, int64_t trial_size) {
  search->dimension.stated.count = 1;
  search->trial_size = trial_size;
  search->accepted = type_trial(search);
  for (int count = 1; !search->dimension.axes && count <= MOST_TIED_AT_ONCE;)
    count = tie_more(search, 0, count) ? 1 : count + 1;
  return search->dimension.axes;
}

static bool has_dead_statements(const Editor *editor) {
  SCOPED(Graph) *swept = draft_finish(editor_draft(editor), NULL);
  return swept->main.nodes.count != editor->graph->main.nodes.count;
}

Dimensions dimensions_find(const Editor *editor, Arena *arena) {
  Dimensions found = {0};
  StatedSizes all = long_sizes(editor->graph, arena), placed = {0};
  if (!editor->reference || !all.count || has_dead_statements(editor)) return found;
  LIST_EACH (const StatedSize, first, all) {
    if (is_among(&placed, *first)) continue;
    int64_t size = *stated_number(editor->graph, *first);
    TieSearch search = {editor, all, arena, .dimension.size = size};
    LIST_PUSH(arena, &search.dimension.stated, *first);
    // Half the size is for one that has to stay a multiple of something, as heads do.
    if (!find_ties(&search, size - 1) && !find_ties(&search, size / 2)) continue;
    LIST_EACH (const StatedSize, stated, search.dimension.stated)
      LIST_PUSH(arena, &placed, *stated);
    LIST_PUSH(arena, &found, search.dimension);
  }
  return found;
}

bool dimension_has_axis(const Editor *editor, const Dimension *dimension, ValueId value,
                        int64_t axis) {
  if (value == NO_VALUE) return false;
  if (axis < 0) axis += reference_type(editor->reference, value).rank;
  return axis >= 0 && dimension->axes[value] >> axis & 1;
}

static void clamp(Literal *index, int64_t least, int64_t most) {
  if (index->kind != LITERAL_INTEGER) return;
  if (index->value < least) *index = literal_integer(least);
  if (index->value > most) *index = literal_integer(most);
}

// An index out of range gives an unspecified element, in which no failure could show.
static void clamp_indices(Graph *draft, Operand *indices, int64_t size) {
  if (indices->value == NO_VALUE) {
    clamp(&indices->literal, -size, size - 1);
    return;
  }
  GraphNode *source = &draft->main.nodes.items[draft->main.values.items[indices->value].producer];
  if (source->op != GRAPH_INPUT) return;
  LIST_EACH (Literal, index, source->values) clamp(index, -size, size - 1);
  clamp(&source->low, -size, size - 1);
  clamp(&source->high, 1 - size, size);
}

Graph *dimension_resize(const Editor *editor, const Dimension *dimension, int64_t size) {
  Graph *draft = draft_with_size(editor, dimension, size);
  LIST_EACH (GraphNode, node, draft->main.nodes) {
    if (node->op == GRAPH_INPUT) input_crop(editor, draft, node, false);
    if (!graph_op_is(node->op, IS_INDEXED) || node->op == GRAPH_DYNAMIC_SLICE) continue;
    if (dimension_has_axis(editor, dimension, node->operands.items[0].value, node->axis))
      clamp_indices(draft, &node->operands.items[1], size);
  }
  return draft;
}
