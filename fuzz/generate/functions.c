// Moves that make and call functions. A body is first built in the main program, where the
// enclosures can steer it, and is then moved out. A call among its statements becomes a nested one.
#include "fuzz/generate/moves.h"

// The statements from some point on, after they have been taken back.
typedef struct {
  GraphNode *nodes;
  int count;
  ValueId first, end; // their values
  ValueId *in_main;   // by old ValueId: what the value is now, or NO_VALUE when it is in the body
  ValueId *in_body;
  ValueList results;
} Outline;

static bool stays_outside(const GraphNode *node) {
  return node->op == GRAPH_INPUT || node->op == GRAPH_VAR;
}

static Outline take_back(Generator *g, Mark start, ValueId last) {
  GraphBlock *block = &g->graph->main;
  Outline outline = {.count = block->nodes.count - start.nodes, .end = g->facts.count};
  outline.nodes =
      arena_copy(&g->scratch, block->nodes.items + start.nodes, outline.count, sizeof(GraphNode));
  outline.first = outline.nodes[0].result;
  LIST_PUSH(&g->scratch, &outline.results, last);
  for (ValueId x = outline.first; x < outline.end; x++) {
    bool also_wanted = gen_is_stored(g, x) && !stays_outside(producer_of(g, x)) && chance(g, 15);
    if (x == last ? chance(g, 3) : !facts_of(g, x)->uses || also_wanted)
      LIST_PUSH(&g->scratch, &outline.results, x);
  }
  gen_roll_back(g, (Mark){start.nodes, g->graph->functions.count, g->ops});

  outline.in_main = ARENA_NEW(&g->scratch, ValueId, outline.end);
  outline.in_body = ARENA_NEW(&g->scratch, ValueId, outline.end);
  for (ValueId x = 0; x < outline.end; x++) {
    outline.in_main[x] = x < outline.first ? x : NO_VALUE;
    outline.in_body[x] = NO_VALUE;
  }
  return outline;
}

// Makes a parameter of `x` if it lies outside the body and is not one yet.
static void pass(Generator *g, Outline *outline, ValueId x, GraphNode *call) {
  if (outline->in_main[x] == NO_VALUE || outline->in_body[x] != NO_VALUE) return;
  outline->in_body[x] = call->operands.count;
  gen_add_operand(g, call, named(outline->in_main[x]));
}

static void choose_parameters(Generator *g, Outline *outline, GraphNode *call) {
  for (int i = 0; i < outline->count; i++) {
    GraphNode *node = &outline->nodes[i];
    ValueList reads = graph_node_reads(node, &g->scratch);
    for (int r = 0; r < reads.count; r++) {
      if (stays_outside(node)) gen_require(g, outline->in_main[reads.items[r]] != NO_VALUE);
      if (!stays_outside(node)) pass(g, outline, reads.items[r], call);
    }
    if (!stays_outside(node)) continue;
    graph_node_remap(node, outline->in_main);
    outline->in_main[node->result] = gen_emit(g, node);
  }
  if (outline->first && chance(g, 10)) { // one that the body ignores, or hands straight back
    ValueId extra = (ValueId)below(g, outline->first);
    gen_require(g, gen_is_stored(g, extra) && facts_of(g, extra)->uses);
    pass(g, outline, extra, call);
    if (chance(g, 50)) LIST_PUSH(&g->scratch, &outline->results, extra);
  }
  for (int i = 0; i < outline->results.count; i++)
    pass(g, outline, outline->results.items[i], call);
}

static void write_body(Generator *g, Outline *outline, GraphNode *call) {
  Graph *graph = g->graph;
  call->function = graph->functions.count;
  call->result_count = outline->results.count;
  const char *name = arena_printf(&g->scratch, "f%d", call->function);
  GraphBlock *body = graph_add_function(graph, name, NULL, call->operands.count);
  for (int i = 0; i < outline->count; i++) {
    GraphNode *node = &outline->nodes[i];
    if (stays_outside(node)) continue;
    graph_node_remap(node, outline->in_body);
    ValueId first = graph_append(graph, body, node, NULL);
    for (int r = 0; r < node->result_count; r++) outline->in_body[node->result + r] = first + r;
  }
  for (int i = 0; i < outline->results.count; i++)
    LIST_PUSH(&graph->arena, &body->outputs, outline->in_body[outline->results.items[i]]);
}

static ValueId emit_call(Generator *g, GraphNode *call) {
  call->precompile = chance(g, 50);
  call->precompile_backward = chance(g, 35);
  call->fused = chance(g, 10);
  return gen_emit(g, call);
}

// Another value of the same type, or for a size another var.
static Operand substitute(Generator *g, ValueId old, ValueId x) {
  const Facts *facts = facts_of(g, old);
  const GraphNode *node = producer_of(g, old);
  if (node->op == GRAPH_VAR && chance(g, 60))
    return named(gen_var(g, node->var.min, node->var.max));
  if (facts->is_size) return named(old);
  if (x != old && tensor_type_equal(&facts->type, &facts_of(g, x)->type) && chance(g, 80))
    return named(x);
  if (chance(g, 40)) return named(old);
  if (facts->type.dtype == DT_F32 && chance(g, 10)) return unnamed(gen_scalar(g, DT_F32));
  GenShape dims = gen_dims(g, old);
  if (dims.rank && chance(g, 12)) dims.axes[0] = fixed(dims.axes[0].number + 1);
  return named(gen_leaf(g, facts->type.dtype, &dims));
}

ValueId move_call_again(Generator *g, GraphOp op, ValueId x) {
  ValueId earlier = g->facts.count - 1;
  while (earlier >= 0 && (producer_of(g, earlier)->op != GRAPH_CALL || chance(g, 15))) earlier--;
  gen_require(g, earlier >= 0);
  GraphNode model = *producer_of(g, earlier), call = gen_node(g, op, NO_VALUE);
  call.function = model.function;
  call.result_count = model.result_count;
  for (int i = 0; i < model.operands.count; i++) {
    Operand old = model.operands.items[i];
    gen_add_operand(g, &call, old.value == NO_VALUE ? old : substitute(g, old.value, x));
  }
  return emit_call(g, &call);
}

ValueId gen_outline(Generator *g, Mark start, ValueId result) {
  gen_require(g, g->ops > start.ops);
  Outline outline = take_back(g, start, result);
  GraphNode call = gen_node(g, GRAPH_CALL, NO_VALUE);
  choose_parameters(g, &outline, &call);
  write_body(g, &outline, &call);
  return emit_call(g, &call);
}

ValueId move_function(Generator *g, GraphOp op, ValueId x) {
  enum { DEEPEST = 3 };
  gen_require(g, g->body_depth < DEEPEST);
  Mark start = gen_mark(g);
  g->body_depth++;
  if (chance(g, 15)) x = move_function(g, op, x);
  for (int moves = ONE_OF(g, int, 1, 1, 2, 2, 3); moves > 0; moves--) x = gen_move(g, x);
  g->body_depth--;
  x = gen_outline(g, start, x);
  return chance(g, 25) ? move_call_again(g, op, x) : x;
}
