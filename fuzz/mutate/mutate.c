// A mutant is built as a generated graph is, by replaying its parent's statements with a few edits.
// The reference passes each one, so a mutant is always valid.
#include "fuzz/mutate/mutate.h"

#include "fuzz/mutate/tweak.h"

typedef struct {
  const GraphBlock *block; // NULL until it is copied
  int index;
} CopiedFunction;

typedef struct {
  const Graph *parent;
  Reference *types;
  ValueId *map; // by the parent's ValueId; NO_VALUE for what has not been replayed
  CopiedFunction *functions;
  bool grafts; // a value that was not replayed is taken from the graph so far, not made a leaf
  const GraphNode *node;
  ValueId wanted; // for fill_gap
} Replay;

// A copy of the parent's function, made on first use. Calls nest no deeper than MAX_CALL_DEPTH.
static int copy_function(Generator *g, Replay *replay, int index, bool tweaked) {
  Graph *graph = g->graph;
  CopiedFunction *copied = &replay->functions[index];
  bool survived = copied->block && copied->index < graph->functions.count &&
                  graph->functions.items[copied->index] == copied->block;
  if (survived && !tweaked) return copied->index;

  const GraphBlock *original = replay->parent->functions.items[index];
  int count = original->nodes.count, victim = tweaked ? (int)below(g, count) : -1;
  GraphNode *nodes = ARENA_NEW(&g->scratch, GraphNode, count);
  for (int i = 0; i < count; i++) {
    GraphNode *node = &nodes[i];
    *node = graph_node_clone(&original->nodes.items[i], &graph->arena);
    if (node->op == GRAPH_CALL) node->function = copy_function(g, replay, node->function, false);
    if (i == victim) gen_tweak(g, node, node->result);
    gen_require(g, g->options->profile.ops[node->op] && gen_allows_dtype_of(g, node));
    g->ops += graph_op_info[node->op].operands != 0;
  }
  const char *name = arena_printf(&g->scratch, "f%d", graph->functions.count);
  GraphBlock *body = graph_add_function(graph, name, NULL, original->parameter_count);
  for (int i = 0; i < count; i++) graph_append(graph, body, &nodes[i], NULL);
  for (int i = 0; i < original->outputs.count; i++)
    LIST_PUSH(&graph->arena, &body->outputs, original->outputs.items[i]);
  *copied = (CopiedFunction){body, graph->functions.count - 1};
  return copied->index;
}

// The current statement, reading the mutant's values.
static GraphNode translate(Generator *g, Replay *replay, bool tweak_callee) {
  GraphNode node = graph_node_clone(replay->node, &g->graph->arena);
  node.pos = (SourcePos){0};
  graph_node_remap(&node, replay->map);
  if (node.op == GRAPH_CALL) node.function = copy_function(g, replay, node.function, tweak_callee);
  return node;
}

static void emit_in_place(Generator *g, Replay *replay, const GraphNode *node) {
  TensorType was = reference_type(replay->types, replay->node->result);
  if (tensor_type_elements(&was) > MAX_STORED_ELEMENTS) g->element_limit = MAX_ELEMENTS;
  ValueId first = gen_emit(g, node);
  for (int i = 0; i < node->result_count; i++) replay->map[replay->node->result + i] = first + i;
}

static void replay_unchanged(Generator *g, void *context) {
  GraphNode node = translate(g, context, false);
  emit_in_place(g, context, &node);
}

// Gives each operand the type that it had in the parent.
static void replay_repaired(Generator *g, void *context) {
  Replay *replay = context;
  GraphNode node = translate(g, replay, false);
  for (int i = 0; i < node.operands.count; i++) {
    ValueId *operand = &node.operands.items[i].value;
    if (*operand == NO_VALUE) continue;
    TensorType was = reference_type(replay->types, replay->node->operands.items[i].value);
    *operand = gen_conform(g, *operand, &was);
  }
  emit_in_place(g, replay, &node);
}

static void edit_tweak(Generator *g, void *context) {
  Replay *replay = context;
  bool in_callee = replay->node->op == GRAPH_CALL && chance(g, 70);
  GraphNode node = translate(g, replay, in_callee);
  if (!in_callee) gen_tweak(g, &node, g->facts.count);
  emit_in_place(g, replay, &node);
}

static ValueId some_named_operand(Generator *g, const Replay *replay) {
  const OperandList *operands = &replay->node->operands;
  gen_require(g, operands->count > 0);
  ValueId operand = operands->items[chance(g, 60) ? 0 : below(g, operands->count)].value;
  gen_require(g, operand != NO_VALUE && gen_is_stored(g, replay->map[operand]));
  return replay->map[operand];
}

// Later statements read `value` in place of the current one's result.
static void stand_in(Generator *g, Replay *replay, ValueId value) {
  TensorType was = reference_type(replay->types, replay->node->result);
  if (chance(g, 50)) value = gen_conform(g, value, &was);
  replay->map[replay->node->result] = value;
}

static void edit_bypass(Generator *g, void *context) {
  stand_in(g, context, some_named_operand(g, context));
}

static void edit_replace(Generator *g, void *context) {
  Replay *replay = context;
  if (replay->node->operands.count) {
    stand_in(g, replay, gen_move(g, some_named_operand(g, replay)));
    return;
  }
  TensorType was = reference_type(replay->types, replay->node->result);
  GenShape dims = dims_of_type(&was);
  stand_in(g, replay, gen_leaf(g, was.dtype, &dims));
}

static void edit_insert(Generator *g, void *context) {
  GraphNode node = translate(g, context, false);
  ValueId result = gen_emit(g, &node);
  stand_in(g, context, gen_move(g, result));
}

static void edit_rewire(Generator *g, void *context) {
  ValueId old = some_named_operand(g, context);
  GraphNode node = translate(g, context, false);
  Operand other = gen_partner(g, old, dtype_of(g, old));
  node.operands.items[below(g, node.operands.count)] = other;
  emit_in_place(g, context, &node);
}

// Supplies a value that the current statement reads, but that was not replayed.
static void fill_gap(Generator *g, void *context) {
  Replay *replay = context;
  const GraphNode *producer = graph_producer(&replay->parent->main, replay->wanted);
  TensorType was = reference_type(replay->types, replay->wanted);
  GenShape dims = dims_of_type(&was);
  gen_require(g, dims_elements(&dims) <= g->options->max_elements);
  ValueId value = producer->op == GRAPH_VAR         ? gen_emit(g, producer)
                  : replay->grafts && chance(g, 75) ? gen_conform(g, gen_focus(g), &was)
                                                    : gen_leaf(g, was.dtype, &dims);
  replay->map[replay->wanted] = value;
}

static bool fill_gaps(Generator *g, Replay *replay) {
  ValueList reads = graph_node_reads(replay->node, &g->scratch);
  for (int i = 0; i < reads.count; i++) {
    replay->wanted = reads.items[i];
    if (replay->map[replay->wanted] == NO_VALUE && !gen_attempt(g, fill_gap, replay)) return false;
  }
  return true;
}

static bool try_edit(Generator *g, Replay *replay) {
  enum { TRIES = 6 };
  static void (*const EDITS[])(Generator *, void *) = {
      edit_tweak, edit_tweak, edit_tweak, edit_insert, edit_replace, edit_bypass, edit_rewire};
  for (int i = 0; i < TRIES; i++)
    if (gen_attempt(g, EDITS[below(g, COUNT_OF(EDITS))], replay)) return true;
  return false;
}

// Replays `length` statements from a random place, and edits about `edits` of them. A statement
// that no longer fits is left out, and what reads it gets a leaf. Returns how many edits were made.
static int replay_stretch(Generator *g, Replay *replay, int length, int edits) {
  const GraphBlock *block = &replay->parent->main;
  replay->functions = ARENA_NEW(&g->scratch, CopiedFunction, replay->parent->functions.count);
  replay->map = ARENA_NEW(&g->scratch, ValueId, block->values.count);
  for (ValueId x = 0; x < block->values.count; x++) replay->map[x] = NO_VALUE;
  const IntList *consumers = graph_consumers(block, &g->scratch);
  int start = (int)between(g, 0, block->nodes.count - length), end = start + length, made = 0;
  for (int index = start; index < end; index++) {
    const GraphNode *node = replay->node = &block->nodes.items[index];
    const IntList *readers = &consumers[node->result];
    bool unread_source = !node->operands.count && (!readers->count || readers->items[0] >= end);
    if (unread_source || (replay->grafts && node->op == GRAPH_INPUT && chance(g, 60))) continue;
    if (!fill_gaps(g, replay)) continue;
    if (below(g, end - index) < edits - made && try_edit(g, replay))
      made++;
    else if (!gen_attempt(g, replay_unchanged, replay))
      gen_attempt(g, replay_repaired, replay);
  }
  for (int i = 0; i < block->outputs.count; i++) {
    ValueId output = replay->map[block->outputs.items[i]];
    if (output != NO_VALUE && gen_is_stored(g, output) && chance(g, 90)) gen_mark_output(g, output);
  }
  return made;
}

// How many of the parent's statements hold about `ops` ops.
static int statements_for(const Graph *parent, int ops) {
  int live = graph_live_ops(parent), count = parent->main.nodes.count;
  return live <= ops ? count : (int)at_least((int64_t)count * ops / live, 1);
}

static void build_mutant(Generator *g, void *context) {
  Replay *replay = context;
  int length = statements_for(replay->parent, g->options->max_ops - 2);
  if (chance(g, 6)) length = (int)between(g, (length + 1) / 2, length);
  int made = replay_stretch(g, replay, length, ONE_OF(g, int, 0, 1, 1, 1, 1, 1, 1, 2, 2, 3));
  if (!made) gen_grow(g, (int)at_most(g->ops + 1, g->options->max_ops));
  gen_finish(g);
}

static void build_cross(Generator *g, void *context) {
  Replay *host = context, *donor = host + 1;
  int most = g->options->max_ops;
  replay_stretch(g, host, statements_for(host->parent, (int)between(g, most / 4, most * 2 / 3)), 0);
  donor->grafts = true;
  replay_stretch(g, donor, statements_for(donor->parent, (most - g->ops) * 2 / 3), 0);
  gen_finish(g);
}

// False when the parent is invalid.
static bool start_replay(Replay *replay, const Graph *parent) {
  Profile everything = profile_strict();
  *replay = (Replay){.parent = parent, .types = reference_new(parent, &everything)};
  Error err;
  return replay->types && reference_advance(replay->types, &err);
}

static void end_replay(Replay *replay) {
  if (replay->types) reference_free(replay->types);
}

Graph *graph_mutate(const Graph *parent, uint64_t seed, const GenerateOptions *options) {
  Replay replay;
  Graph *mutant = start_replay(&replay, parent)
                      ? gen_run(seed, options, build_mutant, &replay, NULL)
                      : generate_graph(seed, options, NULL);
  end_replay(&replay);
  return mutant;
}

Graph *graph_crossover(const Graph *host, const Graph *donor, uint64_t seed,
                       const GenerateOptions *options) {
  Replay replays[2] = {0};
  Graph *child = start_replay(&replays[0], host) && start_replay(&replays[1], donor)
                     ? gen_run(seed, options, build_cross, replays, NULL)
                     : graph_mutate(host, seed, options);
  end_replay(&replays[0]);
  end_replay(&replays[1]);
  return child;
}
