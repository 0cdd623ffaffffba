// Defining and calling a graph's functions.
#include <string.h>

#include "engine/api/graph.h"

typedef struct {
  AssayGraph *g;
  const char *name;
  const char *const *parameters;
  int count;
} Head;

static bool open_function(void *context, Error *err) {
  const Head *head = context;
  Parser *p = &head->g->parser;
  Arena *arena = &p->graph->arena;
  if (p->block->name)
    return error_set(err, ERROR_INVALID, "functions do not nest, and '%s' has no return yet",
                     p->block->name);
  if (!builder_check_name(head->g, head->name, &p->function_names, err) ||
      !api_require_list(head->parameters, head->count, "the list of parameters", err))
    return false;
  p->body_names = (NameTable){0};
  for (int i = 0; i < head->count; i++) {
    const char *name = head->parameters[i];
    if (!builder_check_name(head->g, name, &p->body_names, err)) return false;
    names_add(&p->body_names, arena_printf(arena, "%s", name), (int)strlen(name), i, arena);
  }
  p->block = graph_add_function(p->graph, head->name, head->parameters, head->count);
  return true;
}

AssayStatus assay_function(AssayGraph *g, const char *name, const char *const *parameters,
                           int count) {
  return builder_step(g, open_function, &(Head){g, name, parameters, count});
}

typedef struct {
  AssayGraph *g;
  AssayValue *const *results;
  int count;
} Return;

// Only now can the function be called, which rules out recursion.
static bool close_function(void *context, Error *err) {
  const Return *r = context;
  Parser *p = &r->g->parser;
  GraphBlock *function = p->block;
  if (!function->name) return error_set(err, ERROR_INVALID, "a return outside a function");
  if (r->count < 1 || !r->results)
    return error_set(err, ERROR_INVALID, "function '%s' returns nothing", function->name);
  for (int i = 0; i < r->count; i++) {
    ValueId value;
    if (!builder_value_id(r->g, r->results[i], &value, err)) return false;
    LIST_PUSH(&p->graph->arena, &function->outputs, value);
  }
  names_add(&p->function_names, function->name, (int)strlen(function->name),
            p->graph->functions.count - 1, &p->graph->arena);
  p->block = &p->graph->main;
  return true;
}

AssayStatus assay_return(AssayGraph *g, AssayValue *const *results, int count) {
  return builder_step(g, close_function, &(Return){g, results, count});
}

typedef struct {
  AssayGraph *g;
  const char *function, *arguments;
  AssayValue **list;
  ArgumentLayout layout;
} Call;

static bool append_call(void *context, Error *err) {
  const Call *call = context;
  Parser *p = &call->g->parser;
  if (!api_require(call->function, "the function", err) ||
      !api_require(call->list, "the argument list", err))
    return false;
  GraphNode node = graph_node_defaults(GRAPH_CALL);
  node.function = names_find(&p->function_names, call->function, (int)strlen(call->function));
  if (node.function == NAME_ABSENT)
    return error_set(err, ERROR_INVALID, "no function '%s' is defined yet", call->function);
  const GraphBlock *function = p->graph->functions.items[node.function];
  int count = function->parameter_count;
  node.result_count = function->outputs.count;
  const int *places = api_argument_places(call->layout, count, node.result_count, &p->scratch, err);
  if (!places) return error_prefix(err, "call of %s", function->name);

  AssayValue **operands = ARENA_NEW(&p->scratch, AssayValue *, count);
  for (int i = 0; i < count; i++) operands[i] = call->list[places[i]];
  const AssayValue *first =
      builder_append(call->g, &node, operands, count, call->arguments, NULL, err);
  for (int i = 0; first && i < node.result_count; i++)
    call->list[places[count + i]] = builder_value(call->g, first->operand.value + i);
  return first;
}

AssayStatus assay_call(AssayGraph *g, const char *function, AssayValue **list, int count,
                       const int *output_positions, int output_count, const char *arguments) {
  Call call = {g, function, arguments, list, {count, output_positions, output_count}};
  return builder_step(g, append_call, &call);
}
