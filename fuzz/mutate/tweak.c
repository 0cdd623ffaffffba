// Changes one field of a statement, keeping its structure sound but not minding whether it is
// valid.
#include "fuzz/mutate/tweak.h"

#include <string.h>

#include "engine/graph/signature.h"
#include "fuzz/mutate/mutate.h"

static int64_t nudged(Generator *g, int64_t number) {
  int64_t form = below(g, 100);
  if (form < 55) return (int64_t)((uint64_t)number + (chance(g, 50) ? 1 : -1));
  if (form < 94) return between(g, -4, 9);
  // Past every limit on elements, so that no valid graph becomes too large to run.
  return ONE_OF(g, int64_t, MAX_ELEMENTS + 1, INT64_C(1) << 62, INT64_MAX, INT64_MIN);
}

static Literal other_literal(Generator *g, Literal old) {
  DType like = old.kind == LITERAL_FLOAT ? DT_F32 : old.kind == LITERAL_BOOL ? DT_BOOL : DT_I8;
  if (chance(g, 25)) like = (DType)below(g, DTYPE_COUNT);
  return chance(g, 35) ? gen_edge(g, like) : gen_scalar(g, like);
}

static void tweak_size(Generator *g, Size *size, ValueId visible) {
  if (visible && chance(g, size->value == NO_VALUE ? 8 : 50))
    *size = (Size){(ValueId)below(g, visible), 0};
  else
    *size = fixed(nudged(g, size->number));
}

// A list with `group` entries an axis gains an axis, loses one, or has an entry changed or moved.
static void tweak_sizes(Generator *g, SizeList *sizes, int group, ValueId visible) {
  int64_t form = sizes->count ? below(g, 100) : 0;
  if (form < 12 && sizes->count < group * MAX_RANK) {
    for (int i = 0; i < group; i++) gen_add_size(g, sizes, fixed(between(g, 0, 2)));
    return;
  }
  Size *entry = &sizes->items[below(g, sizes->count)];
  if (form < 24) {
    sizes->count -= group;
  } else if (form < 36) {
    Size *other = &sizes->items[below(g, sizes->count)], moved = *entry;
    *entry = *other;
    *other = moved;
  } else {
    tweak_size(g, entry, visible);
  }
}

static void tweak_integers(Generator *g, IntList *list) {
  int64_t form = list->count ? below(g, 100) : 0;
  if (form < 25 && list->count < MAX_RANK)
    LIST_PUSH(&g->graph->arena, list, between(g, -3, 3));
  else if (form < 45)
    list->count--;
  else {
    int64_t *entry = &list->items[below(g, list->count)];
    *entry = nudged(g, *entry);
  }
}

static void tweak_values(Generator *g, GraphNode *node) {
  LiteralList *values = &node->values;
  int64_t form = values->count ? below(g, 100) : 0;
  if (form < 8) {
    LIST_PUSH(&g->graph->arena, values, literal_integer(1));
  } else if (form < 16) {
    values->count--;
  } else if (form < 45) {
    *values = gen_elements(g, node->dtype, values->count, (DataPattern)below(g, DATA_SPECIAL + 1));
  } else {
    Literal *entry = &values->items[below(g, values->count)];
    *entry = chance(g, 60) ? gen_edge(g, node->dtype) : other_literal(g, *entry);
  }
}

static void tweak_padding(Generator *g, int64_t *ends) {
  int end = (int)below(g, 2);
  ends[end] = nudged(g, ends[end]);
  if (chance(g, 70)) ends[1 - end] = ends[end];
}

static void tweak_argument(Generator *g, GraphNode *node, const Argument *argument,
                           ValueId visible) {
  void *field = argument_field(argument, node);
  int64_t *number = field;
  switch (argument->kind) {
  case ARGUMENT_DTYPE:
    node->dtype = (node->dtype + between(g, 1, DTYPE_COUNT - 1)) % DTYPE_COUNT;
    node->has_dtype = argument->optional && chance(g, 80);
    if (argument->optional && !node->has_dtype) node->dtype = graph_node_defaults(node->op).dtype;
    break;
  case ARGUMENT_WORD:
    if (!argument->words[++*(int *)field]) *(int *)field = 0;
    break;
  case ARGUMENT_PADDING:
    tweak_padding(g, node->padding[below(g, graph_window_rank(node->op))]);
    break;
  case ARGUMENT_STEPS:
  case ARGUMENT_STRIDES: tweak_integers(g, field); break;
  case ARGUMENT_SPATIAL: number += below(g, graph_window_rank(node->op)); // fall through
  case ARGUMENT_INTEGER: *number = nudged(g, *number); break;
  case ARGUMENT_FLAG: *(bool *)field ^= true; break;
  case ARGUMENT_LITERAL:
    *(Literal *)field = other_literal(g, *(Literal *)field);
    if (node->op == GRAPH_ATTENTION && !literal_is_given(*(Literal *)field))
      *(Literal *)field = (Literal){0};
    break;
  case ARGUMENT_SHAPE: tweak_sizes(g, field, 1, visible); break;
  case ARGUMENT_LENGTH: tweak_size(g, &node->shape.items[0], visible); break;
  case ARGUMENT_WIDTHS: tweak_sizes(g, field, 2, 0); break;
  case ARGUMENT_BOUNDS: tweak_sizes(g, field, 2, visible); break;
  case ARGUMENT_AXES:
    tweak_integers(g, field);
    node->all_axes = argument->optional && !node->axes.count && chance(g, 50);
    break;
  case ARGUMENT_SEED: tweak_size(g, field, node->op == GRAPH_INPUT ? 0 : visible); break;
  case ARGUMENT_VALUES: tweak_values(g, node); break;
  case ARGUMENT_FILE: break;
  }
}

static bool applies(const Argument *argument, const GraphNode *node) {
  if (node->op != GRAPH_INPUT) return true;
  if (argument->kind == ARGUMENT_VALUES) return node->source == INPUT_VALUES;
  if (argument->kind == ARGUMENT_SEED) return node->source == INPUT_SEED;
  if (argument->kind == ARGUMENT_LITERAL) return input_has_range(node);
  if (argument->kind == ARGUMENT_STRIDES || argument->kind == ARGUMENT_INTEGER)
    return input_has_layout(node);
  // Data has the input's dtype, and a free input has neither dtype nor shape.
  return argument->kind != ARGUMENT_FILE && node->source != INPUT_FREE &&
         !(argument->kind == ARGUMENT_DTYPE && node->source == INPUT_DATA);
}

// Another op that is written the same way, or this one when there is none.
static GraphOp sibling(Generator *g, GraphOp op) {
  const GraphOpInfo *own = &graph_op_info[op];
  int weights[GRAPH_OP_COUNT];
  for (int other = 0; other < GRAPH_OP_COUNT; other++) {
    const GraphOpInfo *info = &graph_op_info[other];
    weights[other] = other != (int)op && info->operands == own->operands &&
                     info->results == own->results &&
                     strcmp(info->signature, own->signature) == 0 &&
                     (!graph_op_is(op, IS_CONVOLUTION | IS_POOL) ||
                      graph_window_rank(op) == graph_window_rank(other));
  }
  int chosen = rng_weighted(&g->rng, weights, GRAPH_OP_COUNT);
  return chosen < 0 ? op : (GraphOp)chosen;
}

static void tweak_operand(Generator *g, OperandList *operands, ValueId visible) {
  int index = (int)below(g, operands->count);
  Operand *operand = &operands->items[index];
  if (operands->count > 1 && chance(g, 25)) {
    Operand *next = &operands->items[(index + 1) % operands->count], moved = *operand;
    *operand = *next;
    *next = moved;
  } else if (!visible || chance(g, operand->value == NO_VALUE ? 80 : 20)) {
    *operand = unnamed(other_literal(g, operand->literal));
  } else {
    *operand = named((ValueId)below(g, visible));
  }
}

void gen_tweak(Generator *g, GraphNode *node, ValueId visible) {
  enum { OP = MAX_ARGUMENTS, OPERAND, CHOICES };
  Signature signature = signature_of(node->op);
  GraphOp other_op = sibling(g, node->op);
  int weights[CHOICES] = {
      [OP] = 2 * (other_op != node->op), [OPERAND] = 2 * !!node->operands.count};
  for (int i = 0; i < signature.count; i++) weights[i] = 5 * applies(&signature.items[i], node);
  int choice = rng_weighted(&g->rng, weights, CHOICES);
  if (choice == OP)
    node->op = other_op;
  else if (choice == OPERAND)
    tweak_operand(g, &node->operands, visible);
  else if (choice >= 0)
    tweak_argument(g, node, &signature.items[choice], visible);
}

static bool tweak_somewhere(void *context, Error *err) {
  (void)err;
  Generator *g = context;
  Graph *graph = g->graph;
  GraphBlock *block = &graph->main;
  if (graph->functions.count && chance(g, 30))
    block = graph->functions.items[below(g, graph->functions.count)];
  if (!block->nodes.count) return true;
  GraphNode *node = &block->nodes.items[below(g, block->nodes.count)];
  // Ops with arguments have more rules to break.
  if (!*graph_op_info[node->op].signature) node = &block->nodes.items[below(g, block->nodes.count)];
  gen_tweak(g, node, node->result);
  if (graph->main.outputs_inferred) graph_infer_outputs(graph);
  graph->expects.count = 0;
  return true;
}

Graph *graph_nearly_valid(const Graph *parent, uint64_t seed) {
  Generator g = {.rng = rng_new(seed), .graph = graph_clone(parent)};
  Error err;
  if (g.graph && arena_try(tweak_somewhere, &g, &err)) return g.graph;
  graph_free(g.graph);
  return NULL;
}
