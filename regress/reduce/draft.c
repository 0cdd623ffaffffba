#include "regress/reduce/draft.h"

#include "engine/graph/build.h"

enum { MOST_REPAIRS = 16, MOST_REFERENCE_STEPS = 1 << 22 };

GraphBlock *draft_block(const Graph *graph, int block) {
  return block == MAIN_BLOCK ? (GraphBlock *)&graph->main : graph->functions.items[block];
}

GraphNode *draft_node(const Graph *graph, Place place) {
  return &draft_block(graph, place.block)->nodes.items[place.node];
}

void draft_redirect(Graph *draft, GraphBlock *block, ValueId old, ValueId new) {
  ValueId *map = ARENA_NEW(&draft->arena, ValueId, block->values.count);
  for (ValueId value = 0; value < block->values.count; value++) map[value] = value;
  map[old] = new;
  for (int i = 0; i < block->nodes.count; i++) graph_node_remap(&block->nodes.items[i], map);
  for (int i = 0; i < block->outputs.count; i++)
    block->outputs.items[i] = map[block->outputs.items[i]];
  for (int i = 0; block == &draft->main && i < draft->expects.count; i++)
    draft->expects.items[i].value = map[draft->expects.items[i].value];
}

void draft_disarm(GraphNode *node) {
  if (node->op != GRAPH_ASSIGN) return;
  node->op = GRAPH_CONTIGUOUS;
  node->operands.count = 1;
}

void draft_replace(Graph *draft, ValueId old, const GraphNode *node) {
  GraphBlock *main = &draft->main;
  draft_disarm(&main->nodes.items[main->values.items[old].producer]);
  const char *name = main->values.items[old].name;
  // A statement with other results stays, and must not have the name twice.
  main->values.items[old].name = arena_printf(&draft->arena, "%s_unused", name);
  draft_redirect(draft, main, old, graph_append(draft, main, node, &name));
}

typedef struct {
  Graph *draft, *swept;
  int *functions; // each one's new index plus 1, or 0 until it is needed
} Sweep;

typedef struct {
  const GraphBlock *from;
  GraphBlock *to;
  ValueId *copies; // NO_VALUE until made
} BlockCopy;

static void copy_block(Sweep *sweep, const GraphBlock *from, GraphBlock *to);

static int copy_function(Sweep *sweep, int index) {
  if (sweep->functions[index]) return sweep->functions[index] - 1;
  const GraphBlock *from = sweep->draft->functions.items[index];
  const char **names = ARENA_NEW(&sweep->draft->arena, const char *, from->parameter_count);
  for (int i = 0; i < from->parameter_count; i++) names[i] = from->values.items[i].name;
  // It joins the list only after the functions that it calls.
  GraphBlock *to = graph_add_function(sweep->swept, from->name, names, from->parameter_count);
  sweep->swept->functions.count--;
  copy_block(sweep, from, to);
  LIST_PUSH(&sweep->swept->arena, &sweep->swept->functions, to);
  sweep->functions[index] = sweep->swept->functions.count;
  return sweep->functions[index] - 1;
}

// Only a source that an edit appended can be read before it is copied, so this recurses once.
static void copy_node(Sweep *sweep, BlockCopy *block, const GraphNode *node) {
  if (block->copies[node->result] != NO_VALUE) return;
  Arena *scratch = &sweep->draft->arena;
  ValueList reads = graph_node_reads(node, scratch);
  for (int i = 0; i < reads.count; i++)
    if (block->copies[reads.items[i]] == NO_VALUE)
      copy_node(sweep, block, graph_producer(block->from, reads.items[i]));
  GraphNode copy = graph_node_clone(node, &sweep->swept->arena);
  graph_node_remap(&copy, block->copies);
  if (copy.op == GRAPH_CALL) copy.function = copy_function(sweep, copy.function);
  const char **names = ARENA_NEW(scratch, const char *, node->result_count);
  for (int i = 0; i < node->result_count; i++)
    names[i] = block->from->values.items[node->result + i].name;
  ValueId first = graph_append(sweep->swept, block->to, &copy, names);
  for (int i = 0; i < node->result_count; i++) block->copies[node->result + i] = first + i;
}

static bool *live_nodes(const Sweep *sweep, const GraphBlock *block) {
  Graph *draft = sweep->draft;
  bool *live = ARENA_NEW(&draft->arena, bool, block->nodes.count);
  ValueList needed = {0};
  for (int i = 0; i < block->outputs.count; i++)
    LIST_PUSH(&draft->arena, &needed, block->outputs.items[i]);
  for (int i = 0; block == &draft->main && i < draft->expects.count; i++)
    LIST_PUSH(&draft->arena, &needed, draft->expects.items[i].value);
  for (int i = 0; i < block->nodes.count; i++)
    if (block->nodes.items[i].op == GRAPH_ASSIGN)
      LIST_PUSH(&draft->arena, &needed, block->nodes.items[i].result);
  while (needed.count) {
    int producer = block->values.items[needed.items[--needed.count]].producer;
    if (producer < 0 || live[producer]) continue;
    live[producer] = true;
    ValueList reads = graph_node_reads(&block->nodes.items[producer], &draft->arena);
    for (int i = 0; i < reads.count; i++) LIST_PUSH(&draft->arena, &needed, reads.items[i]);
  }
  return live;
}

static void copy_block(Sweep *sweep, const GraphBlock *from, GraphBlock *to) {
  Graph *draft = sweep->draft, *swept = sweep->swept;
  BlockCopy block = {from, to, ARENA_NEW(&draft->arena, ValueId, from->values.count)};
  for (ValueId value = 0; value < from->values.count; value++)
    block.copies[value] = value < from->parameter_count ? value : NO_VALUE;
  const bool *live = live_nodes(sweep, from);
  for (int i = 0; i < from->nodes.count; i++)
    if (live[i]) copy_node(sweep, &block, &from->nodes.items[i]);

  bool is_main = from == &draft->main;
  bool *is_output = ARENA_NEW(&draft->arena, bool, from->values.count);
  for (int i = 0; i < from->outputs.count; i++) {
    ValueId output = from->outputs.items[i];
    if (!is_main || !is_output[output])
      LIST_PUSH(&swept->arena, &to->outputs, block.copies[output]);
    is_output[output] = true;
  }
  for (int i = 0; is_main && i < draft->expects.count; i++) {
    GraphExpect expect = {.value = block.copies[draft->expects.items[i].value]};
    const LiteralList *values = &draft->expects.items[i].values;
    for (int j = 0; j < values->count; j++)
      LIST_PUSH(&swept->arena, &expect.values, values->items[j]);
    LIST_PUSH(&swept->arena, &swept->expects, expect);
  }
}

// Keeps as many of the leading sizes as still divide the elements.
static void mend_reshape(GraphNode *node, const TensorType *x) {
  int64_t left = tensor_type_elements(x);
  for (int axis = 0; axis < node->shape.count; axis++) {
    int64_t size = node->shape.items[axis].number;
    if (axis == node->shape.count - 1 || size > left) size = left;
    while (size > 1 && left % size) size--;
    node->shape.items[axis] = (Size){NO_VALUE, size};
    left /= size ? size : 1;
  }
}

static void mend_shrink(GraphNode *node, const TensorType *x) {
  for (int axis = 0; axis < x->rank && 2 * axis < node->bounds.count; axis++) {
    Size *begin = &node->bounds.items[2 * axis], *end = begin + 1;
    int64_t excess = end->number - x->shape[axis];
    if (excess <= 0) continue;
    end->number -= excess;
    begin->number = begin->number > excess ? begin->number - excess : 0;
  }
}

static void mend_expand(GraphNode *node, const TensorType *x) {
  for (int back = 1; back <= x->rank && back <= node->shape.count; back++)
    if (x->shape[x->rank - back] != 1)
      node->shape.items[node->shape.count - back] = (Size){NO_VALUE, x->shape[x->rank - back]};
}

static void mend_dynamic_slice(GraphNode *node, const TensorType *x) {
  for (int axis = 0; axis < x->rank && axis < node->shape.count; axis++)
    if (node->shape.items[axis].number > x->shape[axis])
      node->shape.items[axis].number = x->shape[axis];
}

// A window is no wider than the padded image, and its padding is narrower than the window.
static void mend_pool(GraphNode *node, const TensorType *x) {
  for (int i = 0; i < graph_window_rank(node->op) && 2 + i < x->rank; i++) {
    int64_t *padding = node->padding[i];
    if (node->kernel[i] > x->shape[2 + i] + padding[0] + padding[1])
      node->kernel[i] = x->shape[2 + i] + padding[0] + padding[1];
    for (int end = 0; end < 2; end++)
      if (padding[end] >= node->kernel[i]) padding[end] = node->kernel[i] - 1;
  }
}

// The weights no longer fit the image, or the padding of a transposed convolution leaves nothing.
static void mend_convolution(GraphNode *node) {
  for (int i = 0; i < graph_window_rank(node->op); i++) {
    node->dilation[i] = 1;
    if (graph_op_is(node->op, IS_TRANSPOSED))
      node->padding[i][0] = node->padding[i][1] = node->output_padding[i] = 0;
  }
}

static bool mend(GraphNode *node, const Reference *reference) {
  if (!node->operands.count || node->operands.items[0].value == NO_VALUE) return false;
  TensorType x = reference_type(reference, node->operands.items[0].value);
  switch (node->op) {
  case GRAPH_RESHAPE: mend_reshape(node, &x); return true;
  case GRAPH_SHRINK:
  case GRAPH_SLICE: mend_shrink(node, &x); return true;
  case GRAPH_EXPAND: mend_expand(node, &x); return true;
  case GRAPH_DYNAMIC_SLICE: mend_dynamic_slice(node, &x); return true;
  case ANY_OF(POOL_OPS): mend_pool(node, &x); return true;
  case ANY_OF(CONVOLUTION_OPS): mend_convolution(node); return true;
  case GRAPH_TOPK: node->count = 1; return true;
  default: return false;
  }
}

static Reference *accept_mended(Graph *graph, int most_repairs, int *accepted) {
  Profile profile = profile_strict();
  Reference *reference = reference_new(graph, &profile);
  CHECK(reference, "out of memory");
  reference_limit_work(reference, MOST_REFERENCE_STEPS);
  Error err;
  for (int repairs = 0, mended = 0; !reference_advance(reference, &err); repairs++) {
    if (repairs == most_repairs || err.kind != ERROR_INVALID || err.pos.line <= mended ||
        !mend(&graph->main.nodes.items[err.pos.line - 1], reference)) {
      reference_free(reference);
      *accepted = err.pos.line - 1;
      return NULL;
    }
    mended = err.pos.line;
  }
  *accepted = graph->main.nodes.count;
  return reference;
}

Reference *draft_accept(Graph *graph) { return accept_mended(graph, 0, &(int){0}); }

// The line of an error then tells which statement of the main program the reference refuses.
static void number_lines(Graph *graph) {
  for (int b = MAIN_BLOCK; b < graph->functions.count; b++) {
    GraphBlock *block = draft_block(graph, b);
    for (int i = 0; i < block->nodes.count; i++)
      block->nodes.items[i].pos = (SourcePos){b == MAIN_BLOCK ? i + 1 : 0, 1};
  }
}

Reference *draft_type(Graph *draft, int *accepted) {
  number_lines(draft);
  return accept_mended(draft, MOST_REPAIRS, accepted);
}

Graph *draft_finish(Graph *draft, Reference **reference) {
  Sweep sweep = {draft, graph_new(), ARENA_NEW(&draft->arena, int, draft->functions.count)};
  CHECK(sweep.swept, "out of memory");
  copy_block(&sweep, &draft->main, &sweep.swept->main);
  graph_free(draft);
  if (reference) *reference = draft_type(sweep.swept, &(int){0});
  return sweep.swept;
}
