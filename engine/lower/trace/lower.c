// Walks the statements of a graph, calls included, and hands each to its family.
#include "engine/lower/trace/statement.h"

// Gradients of gradients grow exponentially, past what the limit on statements can see.
enum { MOST_TERMS = 16 * MAX_NODES };

static bool lower_block(Statement *s);

static Term *lower_call(Statement *s) {
  const GraphNode *node = s->node;
  const GraphBlock *function = s->graph->functions.items[node->function];
  if (node->operands.count != function->parameter_count)
    return statement_invalid(s, "%s takes %d operands, not %d", function->name,
                             function->parameter_count, node->operands.count);
  if (node->result_count != function->outputs.count)
    return statement_invalid(s, "%s returns %d results, not %d", function->name,
                             function->outputs.count, node->result_count);

  Tracer *t = s->t;
  Statement body = *s;
  body.block = function;
  body.values = ARENA_NEW(&s->pool->scratch, Term *, function->values.count);
  t->frame = frame_open(s->pool, &t->frames, t->frame, node->precompile, node->precompile_backward);
  for (int i = 0; i < function->parameter_count; i++) {
    Term *argument = statement_operand(s, i, GRAPH_DTYPES);
    if (!argument) return NULL;
    body.values[i] = term_alias(t, argument, term_use(t, argument));
    body.values[i]->size = argument->size;
  }
  if (!lower_block(&body)) {
    error_prefix(s->err, "in %s, called on line %d", function->name, node->pos.line);
    return NULL;
  }
  t->frame = frame_close(s->pool, t->frame);
  for (int i = 0; i < node->result_count; i++) {
    Term *returned = body.values[function->outputs.items[i]];
    s->values[node->result + i] = term_alias(t, returned, term_use(t, returned));
    s->values[node->result + i]->size = returned->size;
  }
  return s->values[node->result];
}

static Term *lower_gradient(Statement *s) {
  Term *in[2];
  bool is_literal = s->node->operands.items[0].value == NO_VALUE;
  if (!statement_operands(s, is_literal ? ~0U : 1, FLOATS, in)) return NULL;
  Term *loss = in[0];
  if (term_rank(loss))
    return statement_invalid(s, "the loss must be a scalar, but has shape %s",
                             statement_shape_text(s, term_shape(loss)));
  ValueId x = s->node->operands.items[1].value;
  if (x == NO_VALUE)
    return statement_invalid(s, "differentiates by a named value, not by a literal");
  if (s->values[x]->storage) return statement_invalid(s, "no gradient reaches a storage dtype");
  Term *gradient = term_gradient(s->t, loss, s->values[x]);
  return gradient ? gradient : statement_invalid(s, "cannot differentiate through an assign");
}

static Term *lower_statement(Statement *s) {
  switch (s->node->op) {
  case ANY_OF(SOURCE_OPS): return lower_source(s);
  case ANY_OF(ELEMENTWISE_OPS): return lower_elementwise(s);
  case ANY_OF(CONVERSION_OPS): return lower_conversion(s);
  case ANY_OF(MOVEMENT_OPS): return lower_movement(s);
  case ANY_OF(JOIN_OPS): return lower_join(s);
  case ANY_OF(REDUCTION_OPS): return lower_reduction(s);
  case GRAPH_MATMUL: return lower_matmul(s);
  case ANY_OF(SCAN_OPS): return lower_scan(s);
  case ANY_OF(ORDER_OPS): return lower_order(s);
  case ANY_OF(INDEXING_OPS): return lower_indexing(s);
  case ANY_OF(ACTIVATION_OPS): return lower_activation(s);
  case ANY_OF(SOFTMAX_OPS): return lower_softmax(s);
  case ANY_OF(NORM_OPS): return lower_norm(s);
  case GRAPH_ATTENTION: return lower_attention(s);
  case ANY_OF(QUANTISATION_OPS): return lower_quantisation(s);
  case GRAPH_RESIZE: return lower_resize(s);
  case ANY_OF(CONVOLUTION_OPS): return lower_conv(s);
  case ANY_OF(POOL_OPS): return lower_pool(s);
  case GRAPH_ASSIGN: return lower_assign(s);
  case GRAPH_CALL: return lower_call(s);
  case GRAPH_GRAD: return lower_gradient(s);
  case ANY_OF(RANDOM_OPS): return lower_random(s);
  case GRAPH_MULTINOMIAL: return lower_multinomial(s);
  case ANY_OF(IDENTITY_OPS): return lower_placement(s);
  }
  UNREACHABLE("op %d", s->node->op);
}

// Ops that only move a storage dtype work on its bits, and do not keep track of what those are.
static DType storage_of_result(const Statement *s, const Term *result) {
  const GraphNode *node = s->node;
  if (term_dtype(result) != DT_U8 || node->op == GRAPH_ASSIGN) return result->storage;
  bool names_dtype = !node->operands.count || node->has_dtype || node->op == GRAPH_QUANTIZE ||
                     graph_op_is(node->op, IS_CONVERSION);
  DType dtype = names_dtype ? node->dtype : s->operand_dtype;
  return node->op != GRAPH_GRAD && dtype_is_storage(dtype) ? dtype : 0;
}

static bool is_within_limits(Statement *s, const Term *result) {
  if (s->pool->size_too_complex)
    return statement_invalid(s, "a size is past the limit: it overflows i64 or has too many terms");
  if (s->t->tape.count > MOST_TERMS)
    return statement_invalid(s, "the graph grows past the limit of %d nodes", MOST_TERMS);
  if (term_rank(result) > MAX_RANK)
    return statement_invalid(s, "rank %d is past the limit of %d", term_rank(result), MAX_RANK);
  return statement_require(s, term_shape(result), uop_index(s->pool, MAX_ELEMENTS),
                           "the elements are past the limit");
}

static bool lower_block(Statement *s) {
  for (int i = 0; i < s->block->nodes.count; i++) {
    s->node = &s->block->nodes.items[i];
    GraphOp op = s->node->op;
    if (s->block->name && (op == GRAPH_INPUT || op == GRAPH_VAR || op == GRAPH_ASSIGN))
      return statement_invalid(s, "not allowed inside a function");
    int first_new = s->t->tape.count;
    Term *result = lower_statement(s);
    if (!result || !is_within_limits(s, result)) return false;
    // Each name is a value of its own to a gradient, even when its op did nothing.
    bool is_own = result->position >= first_new && !result->is_literal;
    s->values[s->node->result] = is_own ? result : term_alias(s->t, result, term_use(s->t, result));
    if (op != GRAPH_CALL) s->values[s->node->result]->storage = storage_of_result(s, result);
  }
  return true;
}

typedef struct {
  int64_t statements; // with every call replaced by its body
  int depth;
} CallWeight;

static bool measure_block(const GraphBlock *block, const CallWeight *functions, CallWeight *extent,
                          Error *err) {
  for (int i = 0; i < block->nodes.count; i++) {
    const GraphNode *node = &block->nodes.items[i];
    extent->statements++;
    if (node->op == GRAPH_CALL) {
      extent->statements += wide_min(functions[node->function].statements, MAX_NODES);
      extent->depth = (int)wide_max(extent->depth, functions[node->function].depth + 1);
    }
    if (block->name) continue; // a function counts only once it is called
    if (extent->depth > MAX_CALL_DEPTH)
      return error_at(err, node->pos, "call: nested past the limit of %d", MAX_CALL_DEPTH);
    if (extent->statements > MAX_NODES)
      return error_at(err, node->pos,
                      "past the limit of %d statements, with calls replaced by their bodies",
                      MAX_NODES);
  }
  return true;
}

static bool check_extent(Pool *pool, const Graph *graph, Error *err) {
  CallWeight *functions = ARENA_NEW(&pool->scratch, CallWeight, graph->functions.count);
  for (int i = 0; i < graph->functions.count; i++)
    measure_block(graph->functions.items[i], functions, &functions[i], err);
  return measure_block(&graph->main, functions, &(CallWeight){0}, err);
}

static bool build_sink(Statement *s) {
  const GraphBlock *main = s->block;
  UOpList roots = {0};
  for (int i = 0; i < main->outputs.count; i++) {
    const UOp *output = s->program->values[main->outputs.items[i]];
    s->node = &main->nodes.items[main->values.items[main->outputs.items[i]].producer];
    if (!statement_require_storable(s, output->shape,
                                    "the elements are past the limit for an output"))
      return false;
    LIST_PUSH(&s->pool->scratch, &roots, output);
  }
  for (int i = 0; i < main->nodes.count; i++)
    if (main->nodes.items[i].op == GRAPH_ASSIGN)
      LIST_PUSH(&s->pool->scratch, &roots, s->program->values[main->nodes.items[i].result]);
  s->program->main =
      uop_make(s->pool, OP_SINK, DT_VOID, main->outputs.count, roots.items, roots.count);
  return true;
}

bool lower_graph(Pool *pool, const Graph *graph, TensorProgram *out, Error *err) {
  if (!check_extent(pool, graph, err)) return false;
  int count = graph->main.values.count;
  *out =
      (TensorProgram){.value_count = count, .values = ARENA_NEW(&pool->arena, const UOp *, count)};
  Tracer tracer = {.pool = pool};
  tracer.frame = frame_open(pool, &tracer.frames, NULL, false, false);
  Statement s = {.t = &tracer,
                 .pool = pool,
                 .graph = graph,
                 .program = out,
                 .block = &graph->main,
                 .values = ARENA_NEW(&pool->scratch, Term *, count),
                 .newest = ARENA_NEW(&pool->scratch, ValueId, count),
                 .err = err};
  if (!lower_block(&s)) return false;
  out->dtypes = ARENA_NEW(&pool->arena, DType, count);
  for (int value = 0; value < count; value++) {
    out->values[value] = term_use(&tracer, s.values[value]);
    out->dtypes[value] = term_graph_dtype(s.values[value]);
  }
  out->typed = arena_copy(&pool->arena, out->values, count, sizeof *out->values);
  if (!build_sink(&s)) return false;
  frames_link(pool, &tracer.frames, out);
  return true;
}
