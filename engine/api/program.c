// A program's handle: compiling it, and what it says of its values.
#include "engine/api/program.h"

#include <stdlib.h>
#include <string.h>

#include "engine/lower/trace/inputs.h"

_Static_assert((int)ASSAY_MAX_RANK == (int)MAX_RANK, "assay_type fills a whole shape");

AssayStatus runner_step(AssayProgram *p, ApiWork *work, void *context) {
  if (!p) return api_fail_null("the program");
  if (p->is_busy)
    return api_fail(&(Error){ERROR_INVALID, .message = "the program is running"}, NULL);
  p->is_busy = true;
  AssayStatus status = api_try(work, context, p->path);
  p->is_busy = false;
  arena_free(&p->scratch);
  return status;
}

static bool read_options(const char *const *texts, Arena *arena, CompileOptions *out, Error *err) {
  *out = compile_options_default();
  for (; texts && *texts; texts++) {
    char *name = arena_printf(arena, "%s", *texts), *equals = strchr(name, '=');
    if (!equals) return error_set(err, ERROR_INVALID, "option '%s' is not NAME=VALUE", name);
    *equals = '\0';
    if (!compile_option_set(out, name, equals + 1, err))
      return error_prefix(err, "option %s", name);
  }
  return true;
}

static void index_values(AssayProgram *p) {
  Arena *arena = &p->graph->arena;
  const GraphBlock *main = &p->graph->main;
  p->vars = ARENA_NEW(arena, int64_t, main->values.count);
  for (ValueId value = 0; value < main->values.count; value++) {
    const char *name = main->values.items[value].name;
    const GraphNode *node = graph_producer(main, value);
    names_add(&p->names, name, (int)strlen(name), value, arena);
    if (node->op == GRAPH_VAR) p->vars[value] = node->var.value;
    if (node->op == GRAPH_INPUT) LIST_PUSH(arena, &p->inputs, value);
  }
  p->contents = ARENA_NEW(arena, Contents, p->inputs.count);
}

typedef struct {
  AssayProgram *p;
  AssayGraph *source;
  const WrittenKernel *written;
  const char *backend;
  const char *const *options;
} Compilation;

static bool compile(void *context, Error *err) {
  const Compilation *c = context;
  AssayProgram *p = c->p;
  if (!api_require(c->backend, "the backend", err) || !builder_finish(c->source, err)) return false;
  p->graph = graph_clone(c->source->graph);
  if (!p->graph) return error_set(err, ERROR_NO_MEMORY, "out of memory");
  if (c->source->path) p->path = arena_printf(&p->graph->arena, "%s", c->source->path);
  index_values(p);

  CompileOptions options;
  if (!read_options(c->options, &p->graph->arena, &options, err)) return false;
  const Backend *backend = backend_find(c->backend, err);
  if (!backend) return false;
  p->program = c->written ? program_compile_written(p->graph, c->written, backend, &options, err)
                          : program_compile(p->graph, backend, &options, err);
  return p->program && programs_load(&p->program, 1, err);
}

// A failure here is not the graph's, which may still compile for another backend.
AssayProgram *runner_compile(AssayGraph *g, const WrittenKernel *written, const char *backend,
                             const char *const *options) {
  if (g->failure.kind != ERROR_NONE) {
    api_fail(&g->failure, g->path);
    return NULL;
  }
  AssayProgram *p = api_new_handle(sizeof *p);
  if (p && api_try(compile, &(Compilation){p, g, written, backend, options}, g->path) == ASSAY_OK)
    return p;
  assay_program_free(p);
  return NULL;
}

AssayProgram *assay_compile(AssayGraph *g, const char *backend, const char *const *options) {
  if (g) return runner_compile(g, NULL, backend, options);
  api_fail_null("the graph");
  return NULL;
}

void assay_program_free(AssayProgram *p) {
  if (!p) return;
  for (int i = 0; p->contents && i < p->inputs.count; i++) arena_free(&p->contents[i].arena);
  arena_free(&p->latest_arena);
  program_free(p->program);
  graph_free(p->graph);
  free(p);
}

int position_in(const ValueList *list, ValueId value) {
  int position = list->count - 1;
  while (position >= 0 && list->items[position] != value) position--;
  return position;
}

bool runner_find(const AssayProgram *p, const char *name, ValueId *value, Error *err) {
  if (!api_require(name, "the name", err)) return false;
  *value = names_find(&p->names, name, (int)strlen(name));
  return *value != NAME_ABSENT || error_set(err, ERROR_INVALID, "nothing is named '%s'", name);
}

bool runner_find_input(const AssayProgram *p, const char *name, int *position, Error *err) {
  ValueId value;
  if (!runner_find(p, name, &value, err)) return false;
  *position = position_in(&p->inputs, value);
  return *position >= 0 || error_set(err, ERROR_INVALID, "'%s' is not an input", name);
}

bool runner_type(const AssayProgram *p, ValueId value, TensorType *out, Error *err) {
  if (!vars_check(p->graph, &p->program->tensors, p->vars, err)) return false;
  *out = program_value_type(p->program, &(Bindings){.vars = p->vars}, value);
  return true;
}

static const char *name_at(const AssayProgram *p, const ValueList *list, int position) {
  return position >= 0 && position < list->count ? graph_var_name(p->graph, list->items[position])
                                                 : NULL;
}

const char *assay_input_name(const AssayProgram *p, int position) {
  return p ? name_at(p, &p->inputs, position) : NULL;
}

const char *assay_output_name(const AssayProgram *p, int position) {
  return p ? name_at(p, &p->graph->main.outputs, position) : NULL;
}

typedef struct {
  const AssayProgram *p;
  const char *name;
  TensorType type;
} TypeQuery;

static bool find_type(void *context, Error *err) {
  TypeQuery *query = context;
  ValueId value;
  return runner_find(query->p, query->name, &value, err) &&
         runner_type(query->p, value, &query->type, err);
}

AssayStatus assay_type(AssayProgram *p, const char *name, AssayDType *dtype, int *rank,
                       int64_t shape[ASSAY_MAX_RANK]) {
  TypeQuery query = {.p = p, .name = name};
  AssayStatus status = runner_step(p, find_type, &query);
  if (status != ASSAY_OK) return status;
  if (dtype) *dtype = (AssayDType)query.type.dtype;
  if (rank) *rank = query.type.rank;
  if (shape) memcpy(shape, query.type.shape, query.type.rank * sizeof *shape);
  return ASSAY_OK;
}
