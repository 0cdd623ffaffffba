#include "engine/graph/build.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/graph/npy.h"

// Gives a list that was copied by value items of its own.
#define LIST_DETACH(arena, list)                                                                \
  ((list)->items = (list)->count                                                                \
                       ? arena_copy(arena, (list)->items, (list)->count, sizeof *(list)->items) \
                       : NULL,                                                                  \
   (list)->capacity = (list)->count)

Graph *graph_new(void) { return calloc(1, sizeof(Graph)); }

void graph_free(Graph *graph) {
  if (!graph) return;
  arena_free(&graph->arena);
  free(graph);
}

static const char *text_clone(const char *text, Arena *arena) {
  return text ? arena_copy(arena, text, strlen(text) + 1, 1) : NULL;
}

GraphNode graph_node_clone(const GraphNode *node, Arena *arena) {
  GraphNode copy = *node;
  LIST_DETACH(arena, &copy.operands);
  LIST_DETACH(arena, &copy.shape);
  LIST_DETACH(arena, &copy.bounds);
  LIST_DETACH(arena, &copy.axes);
  LIST_DETACH(arena, &copy.values);
  LIST_DETACH(arena, &copy.strides);
  copy.file = text_clone(node->file, arena);
  if (node->data.data) copy.data = tensor_clone(&node->data, arena);
  return copy;
}

static void detach_block(GraphBlock *block, Arena *arena) {
  block->name = text_clone(block->name, arena);
  LIST_DETACH(arena, &block->values);
  LIST_DETACH(arena, &block->nodes);
  LIST_DETACH(arena, &block->outputs);
  for (int i = 0; i < block->values.count; i++)
    block->values.items[i].name = text_clone(block->values.items[i].name, arena);
  for (int i = 0; i < block->nodes.count; i++)
    block->nodes.items[i] = graph_node_clone(&block->nodes.items[i], arena);
}

static bool detach_graph(void *context, Error *err) {
  (void)err;
  Graph *graph = context;
  Arena *arena = &graph->arena;
  graph->comment = text_clone(graph->comment, arena);
  graph->folder = text_clone(graph->folder, arena);
  LIST_DETACH(arena, &graph->functions);
  for (int i = 0; i < graph->functions.count; i++) {
    graph->functions.items[i] = arena_copy(arena, graph->functions.items[i], 1, sizeof(GraphBlock));
    detach_block(graph->functions.items[i], arena);
  }
  detach_block(&graph->main, arena);
  LIST_DETACH(arena, &graph->expects);
  for (int i = 0; i < graph->expects.count; i++)
    LIST_DETACH(arena, &graph->expects.items[i].values);
  return true;
}

Graph *graph_clone(const Graph *graph) {
  Graph *copy = graph_new();
  if (!copy) return NULL;
  *copy = *graph;
  copy->arena = (Arena){0};
  Error err;
  if (arena_try(detach_graph, copy, &err)) return copy;
  graph_free(copy);
  return NULL;
}

// Value i's fresh name has the number i + fresh_offset, so raising the offset skips a given name.
static void skip_fresh_name(GraphBlock *block, const char *name) {
  enum { MOST_DIGITS = 18 };
  if (name[0] != 'v' || !isdigit((unsigned char)name[1]) || strlen(name + 1) > MOST_DIGITS) return;
  int64_t offset = strtoll(name + 1, NULL, 10) - block->values.count;
  if (offset > block->fresh_offset) block->fresh_offset = offset;
}

static void add_value(Arena *arena, GraphBlock *block, const char *name, int producer) {
  if (name) skip_fresh_name(block, name);
  const char *owned =
      name ? text_clone(name, arena)
           : arena_printf(arena, "v%" PRId64, block->values.count + block->fresh_offset);
  LIST_PUSH(arena, &block->values, (GraphValue){owned, producer});
}

ValueId graph_append(Graph *graph, GraphBlock *block, const GraphNode *node,
                     const char *const *names) {
  ValueId first = block->values.count;
  int index = block->nodes.count;
  LIST_PUSH(&graph->arena, &block->nodes, *node);
  block->nodes.items[index].result = first;
  for (int i = 0; i < node->result_count; i++)
    add_value(&graph->arena, block, names ? names[i] : NULL, index);
  return first;
}

void graph_drop_last(GraphBlock *block) {
  CHECK(block->nodes.count > 0, "there is no node to drop");
  block->values.count = block->nodes.items[--block->nodes.count].result;
}

GraphBlock *graph_add_function(Graph *graph, const char *name, const char *const *parameters,
                               int parameter_count) {
  GraphBlock *block = ARENA_NEW(&graph->arena, GraphBlock, 1);
  block->name = text_clone(name, &graph->arena);
  block->parameter_count = parameter_count;
  for (int i = 0; i < parameter_count; i++)
    add_value(&graph->arena, block, parameters ? parameters[i] : NULL, -1);
  LIST_PUSH(&graph->arena, &graph->functions, block);
  return block;
}

// A node has a place for a value in each operand and size, and in its seed.
static int place_count(const GraphNode *node) {
  return node->operands.count + node->shape.count + node->bounds.count + 1;
}

static ValueId *place_at(const GraphNode *node, int index) {
  if (index < node->operands.count) return &node->operands.items[index].value;
  index -= node->operands.count;
  if (index < node->shape.count) return &node->shape.items[index].value;
  index -= node->shape.count;
  if (index < node->bounds.count) return &node->bounds.items[index].value;
  return (ValueId *)&node->seed.value;
}

void graph_node_remap(GraphNode *node, const ValueId *map) {
  for (int i = 0; i < place_count(node); i++) {
    ValueId *place = place_at(node, i);
    if (*place != NO_VALUE) *place = map[*place];
  }
}

ValueList graph_node_reads(const GraphNode *node, Arena *arena) {
  ValueList reads = {0};
  for (int i = 0; i < place_count(node); i++)
    if (*place_at(node, i) != NO_VALUE) LIST_PUSH(arena, &reads, *place_at(node, i));
  return reads;
}

IntList *graph_consumers(const GraphBlock *block, Arena *arena) {
  IntList *consumers = ARENA_NEW(arena, IntList, block->values.count);
  for (int index = 0; index < block->nodes.count; index++) {
    const GraphNode *node = &block->nodes.items[index];
    for (int i = 0; i < place_count(node); i++) {
      if (*place_at(node, i) == NO_VALUE) continue;
      IntList *list = &consumers[*place_at(node, i)];
      if (!list->count || list->items[list->count - 1] != index) LIST_PUSH(arena, list, index);
    }
  }
  return consumers;
}

void graph_infer_outputs(Graph *graph) {
  GraphBlock *block = &graph->main;
  bool *consumed = ARENA_NEW(&graph->arena, bool, block->values.count);
  for (int index = 0; index < block->nodes.count; index++) {
    const GraphNode *node = &block->nodes.items[index];
    for (int i = 0; i < place_count(node); i++)
      if (*place_at(node, i) != NO_VALUE) consumed[*place_at(node, i)] = true;
  }
  block->outputs.count = 0;
  block->outputs_inferred = true;
  for (ValueId value = 0; value < block->values.count; value++)
    if (!consumed[value]) LIST_PUSH(&graph->arena, &block->outputs, value);
}

ValueId graph_find(const GraphBlock *block, const char *name) {
  for (ValueId value = 0; value < block->values.count; value++)
    if (strcmp(block->values.items[value].name, name) == 0) return value;
  return NO_VALUE;
}

const GraphNode *graph_producer(const GraphBlock *block, ValueId value) {
  int producer = block->values.items[value].producer;
  return producer < 0 ? NULL : &block->nodes.items[producer];
}

static GraphNode *find_source(Graph *graph, const char *name, GraphOp op, Error *err) {
  const char *wanted = graph_op_info[op].name;
  ValueId value = graph_find(&graph->main, name);
  if (value == NO_VALUE) {
    error_set(err, ERROR_INVALID, "the graph has no %s named '%s'", wanted, name);
    return NULL;
  }
  GraphNode *node = &graph->main.nodes.items[graph->main.values.items[value].producer];
  if (node->op == op) return node;
  error_at(err, node->pos, "'%s' is the result of %s, so it cannot be bound as %s %s", name,
           graph_op_info[node->op].name, op == GRAPH_INPUT ? "an" : "a", wanted);
  return NULL;
}

typedef struct {
  Arena *arena;
  GraphNode *node;
  const Tensor *data;
} InputBinding;

static bool bind_data(void *context, Error *err) {
  InputBinding *binding = context;
  GraphNode bound = *binding->node;
  bound.data = tensor_clone(binding->data, binding->arena);
  if (bound.source == INPUT_FREE && bound.data.is_untyped)
    return error_set(err, ERROR_INVALID,
                     "the file does not say which float8, float4 or int4 it holds; declare the "
                     "input, as in input(f8e4m3, [4, 8])");
  if (bound.source == INPUT_FREE) {
    const TensorType *type = &bound.data.type;
    bound.dtype = type->dtype;
    for (int axis = 0; axis < type->rank; axis++)
      LIST_PUSH(binding->arena, &bound.shape, (Size){NO_VALUE, type->shape[axis]});
  }
  if (!npy_take_as(&bound.data, bound.dtype, binding->arena, err)) return false;
  bound.source = INPUT_DATA;
  bound.values = (LiteralList){0};
  bound.seed.number = 0;
  bound.file = NULL;
  bound.is_external = true;
  *binding->node = bound;
  return true;
}

bool graph_bind_input(Graph *graph, const char *name, const Tensor *data, Error *err) {
  InputBinding binding = {&graph->arena, find_source(graph, name, GRAPH_INPUT, err), data};
  if (!binding.node) return false;
  if (arena_try(bind_data, &binding, err)) return true;
  err->pos = binding.node->pos;
  return error_prefix(err, "input '%s'", name);
}

bool graph_bind_var(Graph *graph, const char *name, int64_t value, Error *err) {
  GraphNode *node = find_source(graph, name, GRAPH_VAR, err);
  if (!node) return false;
  if (value < node->var.min || value > node->var.max)
    return error_at(err, node->pos,
                    "var '%s': %" PRId64 " is outside its bounds [%" PRId64 ", %" PRId64 "]", name,
                    value, node->var.min, node->var.max);
  node->var.value = value;
  return true;
}

void graph_fit_vars(Graph *graph, const bool *is_given) {
  LIST_EACH (const GraphNode, node, graph->main.nodes) {
    if (node->source != INPUT_DATA || node->shape.count != node->data.type.rank) continue;
    for (int axis = 0; axis < node->shape.count && !graph->expects.count; axis++) {
      ValueId size = node->shape.items[axis].value;
      // If it cannot be bound, typing refuses the input.
      if (size != NO_VALUE && !(is_given && is_given[size]))
        graph_bind_var(graph, graph->main.values.items[size].name, node->data.type.shape[axis],
                       &(Error){0});
    }
  }
}

void graph_seed_unbound_floats(Graph *graph) {
  LIST_EACH (GraphNode, node, graph->main.nodes)
    if (node->op == GRAPH_INPUT && node->source == INPUT_UNBOUND &&
        dtype_info[node->dtype].kind == KIND_FLOAT) {
      node->source = INPUT_SEED;
      node->seed.number = node->result + 1;
    }
}
