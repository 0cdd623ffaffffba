// Statements, calls and the limits on both; elementwise ops and gradients.
#include "oracle/reference/typing/typing.h"

#include <inttypes.h>

// Gradients of gradients and draws without replacement spell out to many primitives a statement.
enum { MAX_FLAT_NODES = 12 * MAX_NODES };

static bool type_statement(TypingStep *s);

// Sums and products of sizes and literals are sizes, as long as they stay within the limits.
static void carry_size(const TypingStep *s) {
  GraphOp op = s->node->op;
  if (op != GRAPH_ADD && op != GRAPH_SUB && op != GRAPH_MUL) return;
  if (!s->in[0]->is_size && !s->in[1]->is_size) return;
  for (int i = 0; i < 2; i++)
    if (!s->in[i]->is_size && s->node->operands.items[i].value != NO_VALUE) return;
  s->out->is_size = extent_combine(&s->p->arena, op, s->in[0]->size, s->in[1]->size, &s->out->size);
}

static bool type_elementwise(const TypingStep *s) {
  SymbolicShape shape = {0};
  FlatNode *operands[3];
  if (s->node->op == GRAPH_WHERE && s->in[0]->node->type.dtype != DT_BOOL)
    return typing_reject(s, "the condition must be bool");
  for (int i = 0; i < s->typed_operands; i++) {
    operands[i] = s->in[i]->node;
    if (!typing_broadcast(&shape, &s->in[i]->shape))
      return typing_reject(s, "the shapes do not broadcast");
  }
  if (!typing_define(s, &shape, compose_map(s->p, s->node->op, operands, s->typed_operands)))
    return false;
  carry_size(s);
  return true;
}

static bool type_cast(const TypingStep *s) {
  FlatNode *x = s->in[0]->node;
  DType to = s->node->dtype;
  if (s->node->op == GRAPH_BITCAST && to == DT_BOOL)
    return typing_reject(s, "there is no bitcast to bool");
  if (s->node->op == GRAPH_BITCAST && width_of(to) != width_of(x->type.dtype))
    return typing_reject(s, "%s has another width", dtype_info[to].name);
  if (s->node->op == GRAPH_CAST && s->node->saturate && to != DT_BOOL)
    return typing_define(s, &s->in[0]->shape, compose_saturating_cast(s->p, x, to));
  return typing_define(s, &s->in[0]->shape, compose_cast(s->p, s->node->op, x, to));
}

static bool type_identity(const TypingStep *s) {
  const GraphNode *node = s->node;
  int axis;
  if (node->op == GRAPH_COPY && (node->device < 0 || node->device >= MAX_DEVICES))
    return typing_reject(s, "device %" PRId64 " is not one of 0 to %d", node->device,
                         MAX_DEVICES - 1);
  if (node->op == GRAPH_SHARD && (node->count < 1 || node->count > MAX_DEVICES))
    return typing_reject(s, "devices is %" PRId64 ", but must be 1 to %d", node->count,
                         MAX_DEVICES);
  if (node->op == GRAPH_SHARD && !typing_axis(s, node->axis, s->in[0]->shape.rank, &axis))
    return false;
  FlatNode *y = compose_identity(s->p, s->in[0]->node);
  if (node->op == GRAPH_DETACH) y->origin.input_count = 0;
  return typing_define(s, &s->in[0]->shape, y);
}

static bool type_gradient(const TypingStep *s) {
  FlatNode *loss = s->in[0]->node;
  if (!is_float(loss->type.dtype) || loss->type.rank != 0)
    return typing_reject(s, "the loss must be a scalar float");
  if (s->node->operands.items[1].value == NO_VALUE)
    return typing_reject(s, "x must be a name, not a literal");
  if (dtype_is_storage(typed_dtype(s->in[1])))
    return typing_reject(s, "no gradient reaches a storage dtype: take it by a cast of x");
  FlatNode *gradient = compose_gradient(s->p, loss, s->in[1]->node);
  if (!gradient) return typing_reject(s, "it would differentiate through an assign");
  return typing_define(s, &s->in[1]->shape, gradient);
}

// The same value under a new name, which a gradient tells apart from the old one.
static Typed renamed(FlatProgram *p, const Typed *value) {
  Typed copy = *value;
  copy.node = compose_identity(p, value->node);
  copy.input = NO_VALUE;
  return copy;
}

static bool type_call(const TypingStep *s) {
  const GraphBlock *body = s->typer->graph->functions.items[s->node->function];
  if (s->typed_operands != body->parameter_count)
    return typing_reject(s, "%s takes %d operands, but is given %d", body->name,
                         body->parameter_count, s->typed_operands);
  if (s->node->result_count != body->outputs.count)
    return typing_reject(s, "%s returns %d results, but %d are named", body->name,
                         body->outputs.count, s->node->result_count);
  Typed *scope = ARENA_NEW(&s->p->arena, Typed, body->values.count);
  DType narrowest = DT_F64;
  for (int i = 0; i < body->parameter_count; i++) {
    scope[i] = renamed(s->p, s->in[i]);
    DType dtype = typed_dtype(s->in[i]);
    if (is_narrow_float(dtype) && !dtype_is_storage(dtype)) narrowest = dtype;
  }
  FusedScope around = s->node->fused ? compose_enter(s->p, narrowest) : s->p->scope;
  for (int i = 0; i < body->nodes.count; i++) {
    TypingStep inner = {s->typer, s->p, body, scope, &body->nodes.items[i], .err = s->err};
    if (type_statement(&inner)) continue;
    if (s->err->kind != ERROR_INVALID) return false;
    Error cause = *s->err;
    if (!s->node->pos.line)
      return error_at(s->err, cause.pos, "%s, in a call of %s", cause.message, body->name);
    return error_at(s->err, cause.pos, "%s, in the call of %s on line %d", cause.message,
                    body->name, s->node->pos.line);
  }
  s->p->scope = around;
  for (int i = 0; i < body->outputs.count; i++) {
    s->out[i] = scope[body->outputs.items[i]];
    if (s->node->fused)
      s->out[i].node = compose_cast(s->p, GRAPH_CAST, s->out[i].node, typed_dtype(&s->out[i]));
    s->out[i] = renamed(s->p, &s->out[i]);
  }
  return true;
}

static bool type_op(const TypingStep *s) {
  GraphOp op = s->node->op;
  switch (op) {
  case ANY_OF(SOURCE_OPS):
  case ANY_OF(RANDOM_OPS): return typing_source(s);
  case GRAPH_MULTINOMIAL: return typing_multinomial(s);
  case ANY_OF(ELEMENTWISE_OPS): return type_elementwise(s);
  case ANY_OF(CONVERSION_OPS): return type_cast(s);
  case ANY_OF(MOVEMENT_OPS):
  case ANY_OF(JOIN_OPS): return typing_movement(s);
  case ANY_OF(REDUCTION_OPS):
  case ANY_OF(SCAN_OPS):
  case ANY_OF(ORDER_OPS):
  case GRAPH_MATMUL: return typing_along_axes(s);
  case ANY_OF(INDEXING_OPS): return typing_indexing(s);
  case ANY_OF(LAYER_OPS): return typing_layer(s);
  case ANY_OF(WINDOW_OPS): return typing_window(s);
  case GRAPH_ASSIGN: return typing_assign(s);
  case GRAPH_CALL: return type_call(s);
  case GRAPH_GRAD: return type_gradient(s);
  case ANY_OF(IDENTITY_OPS): return type_identity(s);
  }
  UNREACHABLE("unknown op %d", op);
}

static bool type_statement(TypingStep *s) {
  GraphOp op = s->node->op;
  s->out = &s->scope[s->node->result];
  if (s->p->nodes.count > MAX_FLAT_NODES)
    return error_set(s->err, ERROR_UNSUPPORTED, "the reference needs more than %d steps",
                     MAX_FLAT_NODES);
  if (s->block->name && (op == GRAPH_INPUT || op == GRAPH_VAR || op == GRAPH_ASSIGN))
    return typing_reject(s, "it cannot stand inside a function");
  if (!typing_operands(s) ||
      !(s->p->profile.is_formula ? typing_as_step : typing_under_conventions)(s, type_op))
    return false;
  typing_note_lack(s);
  return true;
}

// Stops counting soon after either limit. `depth` is that of the calls around this one.
static FunctionWeight weigh(Typer *typer, const GraphNode *node, int depth) {
  if (node->op != GRAPH_CALL) return (FunctionWeight){.statements = 1};
  if (depth > MAX_CALL_DEPTH) return (FunctionWeight){.depth = 1};
  FunctionWeight *weight = &typer->weights.items[node->function];
  if (weight->measured_for == typer->attempts) return *weight;
  *weight = (FunctionWeight){.depth = 1, .measured_for = typer->attempts};
  const GraphBlock *body = typer->graph->functions.items[node->function];
  for (int i = 0; i < body->nodes.count && weight->statements <= MAX_NODES; i++) {
    FunctionWeight inner = weigh(typer, &body->nodes.items[i], depth + 1);
    weight->statements += inner.statements;
    if (inner.depth >= weight->depth) weight->depth = inner.depth + 1;
  }
  return *weight;
}

bool typing_next(Typer *typer, const GraphNode *node, Error *err) {
  FlatProgram *p = &typer->program;
  while (typer->weights.count < typer->graph->functions.count)
    LIST_PUSH(&p->arena, &typer->weights, (FunctionWeight){0});
  for (int i = 0; i < node->result_count; i++) LIST_PUSH(&p->arena, &typer->values, (Typed){0});
  TypingStep s = {typer, p, &typer->graph->main, typer->values.items, node, .err = err};

  typer->attempts++;
  FunctionWeight weight = weigh(typer, node, 0);
  typer->statements += weight.statements;
  if (weight.depth > MAX_CALL_DEPTH)
    return typing_reject(&s, "calls nest past the limit of %d", MAX_CALL_DEPTH);
  if (typer->statements > MAX_NODES)
    return typing_reject(&s, "the graph is past the limit of %d statements, with calls inlined",
                         MAX_NODES);
  return type_statement(&s);
}

bool typing_check_outputs(const Typer *typer, Error *err) {
  const Graph *graph = typer->graph;
  for (int i = 0; i < graph->main.outputs.count; i++) {
    ValueId output = graph->main.outputs.items[i];
    const GraphValue *value = &graph->main.values.items[output];
    const FlatNode *node = typer->values.items[output].node;
    if (node->elements > MAX_STORED_ELEMENTS)
      return error_at(err, graph->main.nodes.items[value->producer].pos,
                      "output %s: %s is past the limit of 2^28 elements", value->name,
                      tensor_type_text(&node->type).text);
  }
  for (int i = 0; i < graph->expects.count; i++) {
    const GraphExpect *expect = &graph->expects.items[i];
    if (typing_entries(&expect->values, &typer->values.items[expect->value].node->type, NULL, err))
      continue;
    err->pos = expect->pos;
    return error_prefix(err, "expect %s", graph->main.values.items[expect->value].name);
  }
  return true;
}
