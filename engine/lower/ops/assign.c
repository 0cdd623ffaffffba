// Writing into an input's buffer. Each version of a buffer is a value of its own, and the scheduler
// finds the order, or the copies, that keep them all.
//
// Statement.newest holds, for each version, the assign that superseded it, or the version itself.
#include "engine/lower/trace/statement.h"

static const GraphNode *producer_of(const Statement *s, ValueId value) {
  return &s->block->nodes.items[s->block->values.items[value].producer];
}

static bool is_writable_view(GraphOp op) {
  return op == GRAPH_RESHAPE || op == GRAPH_PERMUTE || op == GRAPH_FLIP || op == GRAPH_SHRINK ||
         op == GRAPH_BITCAST;
}

// The values from the view back to the version that it shows, which comes last.
static bool trace_view(Statement *s, ValueList *chain) {
  for (ValueId value = s->node->operands.items[0].value; value != NO_VALUE;) {
    const GraphNode *node = producer_of(s, value);
    const char *name = s->block->values.items[value].name;
    LIST_PUSH(&s->pool->scratch, chain, value);
    if (node->op == GRAPH_INPUT || node->op == GRAPH_ASSIGN)
      return s->newest[value] == value ||
             statement_invalid(s, "%s is superseded by %s; assign to the newest version", name,
                               s->block->values.items[s->newest[value]].name);
    if (!is_writable_view(node->op))
      return statement_invalid(s,
                               "%s comes from %s, so it is not a view of an input through reshape, "
                               "permute, flip, shrink or bitcast",
                               name, graph_op_info[node->op].name);
    value = node->operands.items[0].value;
  }
  statement_invalid(s, "a literal is not a view of an input");
  return false;
}

// The same view, over the flat positions of the buffer.
static const UOp *positions_of_view(const Statement *s, const ValueList *chain) {
  const UOp *before = s->values[chain->items[chain->count - 1]]->uop;
  const UOp *positions = uop_make(s->pool, OP_IOTA, DT_INDEX, 0, &before->shape, 1);
  for (int i = chain->count - 2; i >= 0; i--) {
    const UOp *step = s->values[chain->items[i]]->uop;
    if (step != before && step->op != OP_BITCAST)
      positions = uop_with_source(s->pool, step, 0, positions);
    before = step;
  }
  return positions;
}

Term *lower_assign(Statement *s) {
  ValueList chain = {0};
  Term *in[2];
  if (!trace_view(s, &chain) || !statement_operands(s, ~0U, GRAPH_DTYPES, in) ||
      !statement_broadcasts_to(s, in[1], term_shape(in[0])))
    return NULL;
  ValueId version = chain.items[chain.count - 1];
  s->newest[version] = s->newest[s->node->result] = s->node->result;

  Term *old = s->values[version];
  const UOp *values = view_broadcast(
      s->pool, uop_bitcast(s->pool, term_use(s->t, in[1]), term_dtype(old)), term_shape(in[0]));
  const UOp *updated = UOP(s->pool, OP_ASSIGN, 0, old->uop, positions_of_view(s, &chain), values);
  Term *result = term_new(s->t, updated, adjoint_of_assign, in, 2);
  result->storage = old->storage;
  return result;
}
