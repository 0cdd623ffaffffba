// A graph's handle, its names and its outputs.
#include "engine/api/graph.h"

#include <stdlib.h>
#include <string.h>

#include "engine/graph/text.h"

AssayStatus builder_step(AssayGraph *g, ApiWork *work, void *context) {
  if (!g) return api_fail_null("the graph");
  Error err;
  g->parser.err = &err;
  if (g->failure.kind == ERROR_NONE && !api_guard(work, context, &err)) g->failure = err;
  g->parser.err = NULL;
  arena_free(&g->parser.scratch);
  return g->failure.kind == ERROR_NONE ? ASSAY_OK : api_fail(&g->failure, g->path);
}

typedef struct {
  AssayGraph *g;
  const char *text;
  AssayValue *value;
} Request;

static bool learn_names(void *context, Error *err) {
  (void)err;
  const Request *r = context;
  Graph *graph = r->g->graph;
  if (r->text) r->g->path = arena_printf(&graph->arena, "%s", r->text);
  for (int i = 0; i < graph->main.values.count; i++) {
    const char *name = graph->main.values.items[i].name;
    names_add(&r->g->parser.main_names, name, (int)strlen(name), i, &graph->arena);
  }
  for (int i = 0; i < graph->functions.count; i++) {
    const char *name = graph->functions.items[i]->name;
    names_add(&r->g->parser.function_names, name, (int)strlen(name), i, &graph->arena);
  }
  return true;
}

// Takes over `graph`, or reports why there is none.
static AssayGraph *adopt(Graph *graph, const char *path, const Error *err) {
  if (!graph) api_fail(err, path);
  AssayGraph *g = graph ? api_new_handle(sizeof *g) : NULL;
  if (!g) {
    graph_free(graph);
    return NULL;
  }
  g->graph = graph;
  g->parser = (Parser){.folder = ".",
                       .read_tensor = npy_read,
                       .reads_any_file = true,
                       .graph = graph,
                       .block = &graph->main,
                       .refuses_free_inputs = true};
  if (builder_step(g, learn_names, &(Request){g, path, NULL}) == ASSAY_OK) return g;
  assay_graph_free(g);
  return NULL;
}

AssayGraph *assay_graph_new(void) {
  return adopt(graph_new(), NULL, &(Error){ERROR_NO_MEMORY, .message = "out of memory"});
}

typedef struct {
  const char *source; // the text, or the path
  Graph *graph;
} Loading;

static bool parse_text(void *context, Error *err) {
  Loading *l = context;
  if (api_require(l->source, "the text", err))
    l->graph = graph_parse(l->source, strlen(l->source), ".", err);
  return l->graph;
}

static bool read_file(void *context, Error *err) {
  Loading *l = context;
  if (api_require(l->source, "the path", err)) l->graph = graph_read(l->source, err);
  return l->graph;
}

static AssayGraph *load(ApiWork *work, const char *source, const char *path) {
  Loading loading = {source, NULL};
  Error err;
  return adopt(api_guard(work, &loading, &err) ? loading.graph : NULL, path, &err);
}

AssayGraph *assay_graph_parse(const char *text) { return load(parse_text, text, NULL); }
AssayGraph *assay_graph_read(const char *path) { return load(read_file, path, path); }

void assay_graph_free(AssayGraph *g) {
  if (g) graph_free(g->graph);
  free(g);
}

NameTable *builder_names(AssayGraph *g) {
  return g->parser.block->name ? &g->parser.body_names : &g->parser.main_names;
}

bool builder_check_name(AssayGraph *g, const char *name, const NameTable *taken, Error *err) {
  if (!api_require(name, "a name", err)) return false;
  Lexer lexer;
  lexer_start(&lexer, name, strlen(name), &g->parser.scratch);
  Token token = lexer_next(&lexer);
  if (token.kind != TOKEN_NAME || (size_t)token.length != strlen(name))
    return error_set(err, ERROR_INVALID, "'%s' cannot be a name in a graph", name);
  return names_find(taken, name, token.length) == NAME_ABSENT ||
         error_set(err, ERROR_INVALID, "the name '%s' is taken", name);
}

AssayValue *builder_value(AssayGraph *g, ValueId value) {
  return arena_copy(&g->graph->arena, &(AssayValue){g->parser.block, {.value = value}}, 1,
                    sizeof(AssayValue));
}

bool builder_operand(const AssayGraph *g, const AssayValue *value, Operand *out, Error *err) {
  if (!api_require(value, "a value", err)) return false;
  *out = value->operand;
  return value->block == (out->value == NO_VALUE ? &g->graph->main : g->parser.block) ||
         error_set(err, ERROR_INVALID, "a value belongs to another graph or function");
}

bool builder_value_id(const AssayGraph *g, const AssayValue *value, ValueId *out, Error *err) {
  Operand operand;
  if (!builder_operand(g, value, &operand, err)) return false;
  *out = operand.value;
  return *out != NO_VALUE ||
         error_set(err, ERROR_INVALID, "a literal can only be an operand: make a const of it");
}

static bool rename_value(void *context, Error *err) {
  const Request *r = context;
  Arena *arena = &r->g->graph->arena;
  ValueId value;
  if (!builder_value_id(r->g, r->value, &value, err) ||
      !builder_check_name(r->g, r->text, builder_names(r->g), err))
    return false;
  const char *name = r->g->parser.block->values.items[value].name =
      arena_printf(arena, "%s", r->text);
  names_add(builder_names(r->g), name, (int)strlen(name), value, arena);
  return true;
}

AssayValue *assay_name(AssayGraph *g, AssayValue *value, const char *name) {
  return builder_step(g, rename_value, &(Request){g, name, value}) == ASSAY_OK ? value : NULL;
}

static bool find_value(void *context, Error *err) {
  Request *r = context;
  if (!api_require(r->text, "the name", err)) return false;
  ValueId value = names_find(builder_names(r->g), r->text, (int)strlen(r->text));
  if (value == NAME_ABSENT) return error_set(err, ERROR_INVALID, "nothing is named '%s'", r->text);
  r->value = builder_value(r->g, value);
  return true;
}

AssayValue *assay_find(AssayGraph *g, const char *name) {
  Request request = {g, name, NULL};
  builder_step(g, find_value, &request);
  return request.value;
}

static bool check_no_function_is_open(const AssayGraph *g, Error *err) {
  const char *open = g->parser.block->name;
  return !open || error_set(err, ERROR_INVALID, "function '%s' has no return yet", open);
}

static bool mark_output(void *context, Error *err) {
  const Request *r = context;
  GraphBlock *main = &r->g->graph->main;
  ValueId value;
  if (!check_no_function_is_open(r->g, err) || !builder_value_id(r->g, r->value, &value, err))
    return false;
  if (main->outputs_inferred) main->outputs.count = 0;
  main->outputs_inferred = false;
  for (int i = 0; i < main->outputs.count; i++)
    if (main->outputs.items[i] == value) return true;
  LIST_PUSH(&r->g->graph->arena, &main->outputs, value);
  return true;
}

AssayStatus assay_output(AssayGraph *g, AssayValue *value) {
  return builder_step(g, mark_output, &(Request){g, NULL, value});
}

bool builder_finish(AssayGraph *g, Error *err) {
  const GraphBlock *main = &g->graph->main;
  if (!check_no_function_is_open(g, err)) return false;
  if (!main->nodes.count) return error_set(err, ERROR_INVALID, "the graph is empty");
  if (main->outputs_inferred || !main->outputs.count) graph_infer_outputs(g->graph);
  return true;
}

typedef struct {
  AssayGraph *g;
  char *printed;
  const char *kept;
} Printing;

static bool print_graph(void *context, Error *err) {
  Printing *p = context;
  if (!builder_finish(p->g, err)) return false;
  p->printed = graph_to_text(p->g->graph);
  if (!p->printed) return error_set(err, ERROR_NO_MEMORY, "out of memory");
  p->kept = arena_copy(&p->g->graph->arena, p->printed, strlen(p->printed) + 1, 1);
  return true;
}

const char *assay_graph_text(AssayGraph *g) {
  Printing printing = {.g = g};
  builder_step(g, print_graph, &printing);
  free(printing.printed);
  return printing.kept;
}
