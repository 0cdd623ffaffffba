// Appending to a graph: inputs, vars, literals and ops.
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "engine/api/graph.h"
#include "engine/graph/literal.h"

// A failure in the text of the arguments has no place in a file.
static bool read_arguments(AssayGraph *g, GraphNode *node, const char *arguments, Error *err) {
  if (parse_arguments_alone(&g->parser, arguments ? arguments : "", node)) return true;
  err->pos = node->pos;
  return false;
}

static const char *fresh_name(AssayGraph *g, ValueId value) {
  const char *name = arena_printf(&g->parser.scratch, "_%d", value);
  while (names_find(builder_names(g), name, (int)strlen(name)) != NAME_ABSENT)
    name = arena_printf(&g->parser.scratch, "_%s", name);
  return name;
}

static bool fill_node(AssayGraph *g, GraphNode *node, AssayValue *const *operands, int count,
                      const char *arguments, Error *err) {
  if (!api_require_list(operands, count, "the list of operands", err)) return false;
  node->operands = (OperandList){ARENA_NEW(&g->graph->arena, Operand, count), count, count};
  for (int i = 0; i < count; i++)
    if (!builder_operand(g, operands[i], &node->operands.items[i], err)) return false;
  if (node->op == GRAPH_INPUT) node->source = INPUT_UNBOUND;
  return read_arguments(g, node, arguments, err);
}

AssayValue *builder_append(AssayGraph *g, GraphNode *node, AssayValue *const *operands, int count,
                           const char *arguments, const char *name, Error *err) {
  Parser *p = &g->parser;
  node->pos = (SourcePos){.line = ++p->statements};
  if (p->statements > MAX_NODES) {
    error_set(err, ERROR_INVALID, "the graph is past the limit of %d statements", MAX_NODES);
    return NULL;
  }
  if (!fill_node(g, node, operands, count, arguments, err)) {
    error_prefix(err, "%s", graph_op_info[node->op].name);
    return NULL;
  }
  const char **names = ARENA_NEW(&p->scratch, const char *, node->result_count);
  for (int i = 0; i < node->result_count; i++)
    names[i] = name && !i ? name : fresh_name(g, p->block->values.count + i);
  ValueId first = graph_append(g->graph, p->block, node, names);
  for (ValueId value = first; value < p->block->values.count; value++) {
    const char *kept = p->block->values.items[value].name;
    names_add(builder_names(g), kept, (int)strlen(kept), value, &g->graph->arena);
  }
  return builder_value(g, first);
}

static AssayValue *append_named(AssayGraph *g, GraphOp op, const char *name, const char *arguments,
                                Error *err) {
  GraphNode node = graph_node_defaults(op);
  return builder_check_name(g, name, builder_names(g), err)
             ? builder_append(g, &node, NULL, 0, arguments, name, err)
             : NULL;
}

// The input that parsed text used under this name and never produced, or NULL.
static GraphNode *free_input(AssayGraph *g, const char *name) {
  const GraphBlock *block = g->parser.block;
  ValueId value = names_find(builder_names(g), name, (int)strlen(name));
  if (value == NAME_ABSENT || block->name) return NULL;
  GraphNode *node = &block->nodes.items[block->values.items[value].producer];
  return node->op == GRAPH_INPUT && node->source == INPUT_FREE ? node : NULL;
}

static bool type_free_input(AssayGraph *g, GraphNode *node, const char *arguments, Error *err) {
  node->source = INPUT_UNBOUND;
  if (!read_arguments(g, node, arguments, err)) return false;
  for (int axis = 0; axis < node->shape.count; axis++)
    if (node->shape.items[axis].value >= node->result)
      return error_at(err, node->pos, "input: it is used before the size of its axis %d exists",
                      axis);
  return true;
}

AssayValue *builder_declare(AssayGraph *g, GraphOp op, const char *name, AssayDType dtype,
                            const char *shape, Error *err) {
  DType own;
  if (!api_dtype(dtype, GRAPH_DTYPES, &own, err) || !api_require(name, "the name", err) ||
      !api_require(shape, "the shape", err))
    return NULL;
  const char *arguments = arena_printf(&g->parser.scratch, "%s, %sshape=%s", dtype_name(own),
                                       op == GRAPH_CONST ? "0, " : "", shape);
  GraphNode *untyped = free_input(g, name);
  if (!untyped) return append_named(g, op, name, arguments, err);
  return type_free_input(g, untyped, arguments, err) ? builder_value(g, untyped->result) : NULL;
}

AssayValue *builder_var(AssayGraph *g, const char *name, int64_t min, int64_t max, int64_t value,
                        Error *err) {
  const char *arguments =
      arena_printf(&g->parser.scratch, "%" PRId64 ", %" PRId64 ", %" PRId64, min, max, value);
  return append_named(g, GRAPH_VAR, name, arguments, err);
}

// The arguments of one public function, of which `make` reads those that it needs.
typedef struct Request {
  AssayValue *(*make)(AssayGraph *g, const struct Request *r, Error *err);
  const char *name, *text;
  AssayDType dtype;
  int64_t numbers[3];
  Literal literal;
  AssayValue *const *operands;
  int count;
  AssayGraph *g;
  AssayValue *made;
} Request;

static bool serve(void *context, Error *err) {
  Request *r = context;
  r->made = r->make(r->g, r, err);
  return r->made;
}

static AssayValue *build(AssayGraph *g, Request request) {
  request.g = g;
  builder_step(g, serve, &request);
  return request.made;
}

static AssayValue *make_input(AssayGraph *g, const Request *r, Error *err) {
  return builder_declare(g, GRAPH_INPUT, r->name, r->dtype, r->text, err);
}

AssayValue *assay_input(AssayGraph *g, const char *name, AssayDType dtype, const char *shape) {
  return build(g, (Request){make_input, name, shape, .dtype = dtype});
}

static AssayValue *make_var(AssayGraph *g, const Request *r, Error *err) {
  return builder_var(g, r->name, r->numbers[0], r->numbers[1], r->numbers[2], err);
}

AssayValue *assay_var(AssayGraph *g, const char *name, int64_t min, int64_t max, int64_t value) {
  return build(g, (Request){make_var, name, .numbers = {min, max, value}});
}

static AssayValue *make_literal(AssayGraph *g, const Request *r, Error *err) {
  (void)err;
  AssayValue *value = builder_value(g, NO_VALUE);
  *value = (AssayValue){&g->graph->main, {NO_VALUE, r->literal}};
  return value;
}

AssayValue *assay_bool(AssayGraph *g, int value) {
  return build(g, (Request){make_literal, .literal = literal_bool(value)});
}
AssayValue *assay_int(AssayGraph *g, int64_t value) {
  return build(g, (Request){make_literal, .literal = literal_integer(value)});
}
AssayValue *assay_uint(AssayGraph *g, uint64_t value) {
  return build(g, (Request){make_literal, .literal = literal_integer(value)});
}
AssayValue *assay_float(AssayGraph *g, double value) {
  return build(g, (Request){make_literal, .literal = literal_float(value)});
}

static bool find_op(AssayGraph *g, const char *name, int count, GraphOp *op, Error *err) {
  if (!api_require(name, "the op", err)) return false;
  Suggestion near = {.word = name, .length = (int)strlen(name)};
  int found = 0;
  while (found < GRAPH_OP_COUNT && strcasecmp(graph_op_info[found].name, name) != 0) found++;
  if (found == GRAPH_OP_COUNT) {
    for (int i = 0; i < GRAPH_OP_COUNT; i++) suggestion_offer(&near, graph_op_info[i].name);
    return error_set(err, ERROR_INVALID, "unknown op '%s'%s", name,
                     suggestion_text(&near, &g->parser.scratch));
  }
  *op = found;
  if (*op == GRAPH_CALL) return error_set(err, ERROR_INVALID, "a call is made with assay_call");
  int wanted = graph_op_info[found].operands;
  if (wanted == ANY_COUNT)
    return count > 0 || error_set(err, ERROR_INVALID, "%s: it needs at least one operand", name);
  if (graph_op_takes(*op, count)) return true;
  if (graph_op_is(*op, TAKES_ONE_MORE))
    return error_set(err, ERROR_INVALID, "%s: it takes %d or %d operands, not %d", name, wanted,
                     wanted + 1, count);
  return error_set(err, ERROR_INVALID, "%s: it takes %d operand%s, not %d", name, wanted,
                   wanted == 1 ? "" : "s", count);
}

static AssayValue *make_op(AssayGraph *g, const Request *r, Error *err) {
  GraphOp op = GRAPH_INPUT;
  if (!find_op(g, r->name, r->count, &op, err)) return NULL;
  GraphNode node = graph_node_defaults(op);
  return builder_append(g, &node, r->operands, r->count, r->text, NULL, err);
}

AssayValue *assay_op(AssayGraph *g, const char *op, AssayValue *const *operands, int count,
                     const char *arguments) {
  return build(g, (Request){make_op, op, arguments, .operands = operands, .count = count});
}

AssayValue *assay_unary(AssayGraph *g, const char *op, AssayValue *x, const char *arguments) {
  return assay_op(g, op, &x, 1, arguments);
}

AssayValue *assay_binary(AssayGraph *g, const char *op, AssayValue *a, AssayValue *b) {
  return assay_op(g, op, (AssayValue *[]){a, b}, 2, NULL);
}

static AssayValue *make_result(AssayGraph *g, const Request *r, Error *err) {
  ValueId value;
  if (!builder_value_id(g, r->operands[0], &value, err)) return NULL;
  const GraphNode *node = graph_producer(g->parser.block, value);
  if (node && r->count >= 0 && r->count < node->result_count)
    return builder_value(g, node->result + r->count);
  error_set(err, ERROR_INVALID, "%s has no result %d",
            node ? graph_op_info[node->op].name : "a parameter", r->count);
  return NULL;
}

AssayValue *assay_result(AssayGraph *g, AssayValue *value, int position) {
  return build(g, (Request){make_result, .operands = &value, .count = position});
}
