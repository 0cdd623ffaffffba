#include "oracle/formula/rewriter.h"

#include "oracle/reference/interface/accept.h"

static bool *find_needed(const GraphBlock *main, Arena *arena) {
  bool *is_needed = ARENA_NEW(arena, bool, main->values.count);
  LIST_EACH (const ValueId, output, main->outputs) is_needed[*output] = true;
  for (int at = main->nodes.count - 1; at >= 0; at--) {
    const GraphNode *node = &main->nodes.items[at];
    bool *own = &is_needed[node->result];
    *own |= node->op == GRAPH_INPUT || node->op == GRAPH_ASSIGN;
    for (int i = 1; i < node->result_count; i++) *own |= own[i];
    ValueList reads = *own ? graph_node_reads(node, arena) : (ValueList){0};
    LIST_EACH (const ValueId, read, reads) is_needed[*read] = true;
  }
  return is_needed;
}

static void rewrite_statement(Rewriter *r, RewriteRule *const *rules) {
  const GraphNode *node = r->node;
  while (*rules && !(*rules)(r)) rules++;
  if (!*rules) {
    // The contents of an input are large, and can be shared.
    GraphNode copy = *node;
    copy.data.data = NULL;
    copy = graph_node_clone(&copy, &r->graph->arena);
    copy.data = node->data;
    graph_node_remap(&copy, r->map);
    graph_append(r->graph, &r->block, &copy, NULL);
  }
  for (int i = 0; i < node->result_count; i++) {
    ValueId value = r->map[node->result + i] = r->block.values.count - node->result_count + i;
    r->block.values.items[value].name = r->graph->main.values.items[node->result + i].name;
  }
}

bool rewrite_graph(Graph *graph, RewriteRule *const *rules, ValueList *inputs, Error *err) {
  SCOPED(Arena) arena = {0};
  Profile profile = profile_strict();
  SCOPED(Reference) *reference = reference_accept(graph, &profile, err);
  if (!reference) return false;
  const GraphBlock *main = &graph->main;
  Rewriter r = {graph, reference, ARENA_NEW(&arena, bool, main->values.count),
                .block.fresh_offset = main->fresh_offset + main->values.count,
                .map = ARENA_NEW(&arena, ValueId, main->values.count)};
  const bool *is_needed = find_needed(main, &arena);
  LIST_EACH (const GraphNode, node, main->nodes)
    if (node->op == GRAPH_GRAD) r.is_watched[operand_of(node, 1)] = true;
  LIST_EACH (const GraphNode, node, main->nodes) {
    r.node = node;
    if (is_needed[node->result]) rewrite_statement(&r, rules);
  }
  LIST_EACH (const ValueId, output, main->outputs)
    LIST_PUSH(&graph->arena, &r.block.outputs, r.map[*output]);
  LIST_EACH (ValueId, input, *inputs) *input = r.map[*input];
  graph->main = r.block;
  graph->expects.count = 0;
  return true;
}

TensorType type_of(const Rewriter *r, ValueId value) { return reference_type(r->reference, value); }

const GraphNode *match_op(const Rewriter *r, ValueId value, GraphOp op) {
  if (value == NO_VALUE || r->is_watched[value]) return NULL;
  const GraphNode *node = graph_producer(&r->graph->main, value);
  return node->op == op ? node : NULL;
}

ValueId skip_identities(const Rewriter *r, ValueId value, DType *narrow) {
  while (value != NO_VALUE) {
    TensorType type = type_of(r, value);
    if (narrow && is_half(type.dtype)) *narrow = type.dtype;
    const GraphNode *node = graph_producer(&r->graph->main, value);
    GraphOp op = node->op;
    if (r->is_watched[value] ||
        (op != GRAPH_CAST && op != GRAPH_CONTIGUOUS && op != GRAPH_RESHAPE && op != GRAPH_EXPAND))
      break;
    ValueId source = operand_of(node, 0);
    if (source == NO_VALUE) break;
    TensorType before = type_of(r, source);
    bool is_exact = before.dtype == type.dtype;
    bool is_rounding = narrow && is_float(before.dtype) && !dtype_is_storage(before.dtype) &&
                       is_float(type.dtype) && !dtype_is_storage(type.dtype);
    if (tensor_type_elements(&before) != tensor_type_elements(&type) || !(is_exact || is_rounding))
      break;
    value = source;
  }
  return value;
}

bool match_number(const Rewriter *r, Operand operand, double *number) {
  *number = (double)operand.literal.value;
  if (operand.value == NO_VALUE) return true;
  ValueId value = operand.value;
  for (const GraphNode *spread;
       (spread = match_op(r, skip_identities(r, value, &(DType){0}), GRAPH_EXPAND));)
    value = operand_of(spread, 0);
  if (value == NO_VALUE) return false;
  const GraphNode *source = graph_producer(&r->graph->main, skip_identities(r, value, &(DType){0}));
  TensorType type = type_of(r, value);
  bool is_known = source->op == GRAPH_CONST || (source->op == GRAPH_INPUT && source->is_fixed);
  const Tensor *contents = is_known && is_float(type.dtype) && tensor_type_elements(&type) == 1
                               ? reference_evaluate(r->reference, value, &(Error){0})
                               : NULL;
  if (contents) *number = encoding_decode(type.dtype, tensor_bits(contents, 0));
  return contents;
}

ValueId match_with_number(const Rewriter *r, const GraphNode *node, double *number) {
  for (int i = 0; node && i <= (node->op == GRAPH_ADD || node->op == GRAPH_MUL); i++) {
    ValueId value = operand_of(node, i);
    if (value == NO_VALUE || !match_number(r, node->operands.items[1 - i], number)) continue;
    TensorType own = type_of(r, value), result = type_of(r, node->result);
    if (tensor_type_equal(&own, &result)) return value;
  }
  return NO_VALUE;
}

ValueId emit_statement(Rewriter *r, GraphNode node, int count, const ValueId *operands) {
  node.pos = r->node->pos;
  for (int i = 0; i < count; i++)
    LIST_PUSH(&r->graph->arena, &node.operands, (Operand){.value = operands[i]});
  const char *name =
      arena_printf(&r->graph->arena, "%s.%s", r->graph->main.values.items[r->node->result].name,
                   graph_op_info[node.op].name);
  return graph_append(r->graph, &r->block, &node, &name);
}

ValueId emit_cast(Rewriter *r, ValueId x, DType dtype) {
  GraphNode node = graph_node_defaults(GRAPH_CAST);
  node.dtype = dtype;
  return EMIT(r, node, x);
}

static GraphNode shaped(Rewriter *r, GraphOp op, const TensorType *shape) {
  GraphNode node = graph_node_defaults(op);
  for (int axis = 0; axis < shape->rank; axis++)
    LIST_PUSH(&r->graph->arena, &node.shape, (Size){NO_VALUE, shape->shape[axis]});
  return node;
}

ValueId emit_shaped(Rewriter *r, GraphOp op, ValueId x, const TensorType *shape) {
  return EMIT(r, shaped(r, op, shape), x);
}

ValueId emit_transpose(Rewriter *r, ValueId x, int rank) {
  GraphNode node = graph_node_defaults(GRAPH_PERMUTE);
  for (int axis = 0; axis < rank; axis++)
    LIST_PUSH(&r->graph->arena, &node.axes, axis < rank - 2 ? axis : 2 * rank - 3 - axis);
  return EMIT(r, node, x);
}

ValueId emit_constant(Rewriter *r, const TensorType *type, double number) {
  GraphNode node = shaped(r, GRAPH_CONST, type);
  node.dtype = type->dtype;
  node.value = (Literal){.value = number, LITERAL_FLOAT};
  return emit_statement(r, node, 0, NULL);
}
