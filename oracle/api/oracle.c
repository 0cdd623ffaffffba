// Making an oracle: its graph, and the inputs that are bound to it.
#include "oracle/api/oracle.h"

#include <stdlib.h>

#include "engine/api/graph.h"
#include "oracle/api/options.h"
#include "oracle/formula/formula.h"
#include "oracle/probes/inputs/fixed.h"
#include "oracle/records/words.h"
#include "oracle/reference/interface/accept.h"
#include "oracle/tensors/tensor_file.h"

typedef struct {
  AssayGraph *builder; // or a path, or a model's bytes
  const char *path;
  const void *model;
  size_t model_bytes;
  const AssayTensor *inputs;
  int count;
  const char *const *options;
  AssayOracle *oracle;
} Request;

static bool bind_input(Graph *graph, const char *name, const AssayTensor *given, Error *err) {
  Tensor tensor;
  if (!api_tensor_in(given, &tensor, err)) return error_prefix(err, "input '%s'", name);
  if (!graph_bind_input(graph, name, &tensor, err)) return false;
  const GraphNode *node = graph_producer(&graph->main, graph_find(&graph->main, name));
  return node->dtype == tensor.type.dtype ||
         error_at(err, node->pos, "input '%s' is %s, but was given as %s", name,
                  dtype_info[node->dtype].name, dtype_info[tensor.type.dtype].name);
}

// The caller's inputs, or with none, all that `names` lists.
static bool take_parameters(const Request *r, const TextList *names, Error *err) {
  AssayOracle *oracle = r->oracle;
  if (r->count > names->count && !r->inputs[r->count - 1].name)
    return error_set(err, ERROR_INVALID, "the graph has %d input%s, but %d were given",
                     names->count, plural(names->count), r->count);
  for (int i = 0; i < (r->count ? r->count : names->count); i++) {
    const char *name = r->count && r->inputs[i].name ? r->inputs[i].name
                       : i < names->count            ? names->items[i]
                                                     : "";
    ValueId input = onnx_find_value(oracle->graph, &oracle->names, name, err);
    if (input == NO_VALUE) return false;
    LIST_EACH (const ValueId, earlier, oracle->parameters)
      if (*earlier == input) return error_set(err, ERROR_INVALID, "'%s' is given twice", name);
    LIST_PUSH(&oracle->graph->arena, &oracle->parameters, input);
  }
  return true;
}

static bool bind_inputs(const Request *r, Error *err) {
  Graph *graph = r->oracle->graph;
  const GraphValue *values = graph->main.values.items;
  TextList names = {0};
  LIST_EACH (const GraphNode, node, graph->main.nodes)
    if (node->op == GRAPH_INPUT) LIST_PUSH(&graph->arena, &names, values[node->result].name);
  if (!take_parameters(r, &names, err)) return false;
  for (int i = 0; i < r->count; i++)
    if (!bind_input(graph, values[r->oracle->parameters.items[i]].name, &r->inputs[i], err))
      return false;
  if (r->count)
    graph->expects.count = 0; // they speak of the graph's own inputs
  else
    graph_seed_unbound_floats(graph);
  graph_fit_vars(graph, NULL);
  return true;
}

// The importer needs the inputs, since they settle a model's dimensions.
static bool import_model(const Request *r, Error *err) {
  SCOPED(Arena) arena = {0};
  TextList names = {0};
  OnnxOptions options = {
      .needs_contents = r->count > 0, .names = &r->oracle->names, .required = &names};
  for (int i = 0; i < r->count; i++) {
    OnnxBinding binding = {.name = r->inputs[i].name};
    if (!api_tensor_in(&r->inputs[i], &binding.contents, err))
      return error_prefix(err, "input %d", i);
    LIST_PUSH(&arena, &options.inputs, binding);
  }
  r->oracle->graph = r->path ? onnx_read(r->path, &options, err)
                             : onnx_import(r->model, r->model_bytes, NULL, &options, err);
  return r->oracle->graph && take_parameters(r, &names, err);
}

static bool load(const Request *r, Error *err) {
  if (r->model || (r->path && onnx_is_model_path(r->path))) return import_model(r, err);
  if (r->path) {
    r->oracle->graph = graph_load(r->path, err);
  } else if (r->builder->failure.kind != ERROR_NONE) {
    *err = r->builder->failure;
  } else if (builder_finish(r->builder, err)) {
    r->oracle->graph = graph_clone(r->builder->graph);
    if (!r->oracle->graph) error_set(err, ERROR_NO_MEMORY, "out of memory");
  }
  return r->oracle->graph && bind_inputs(r, err);
}

// A kernel has its own copy of an input that it is not handed, such as a weight.
static void fix_other_inputs(AssayOracle *oracle) {
  LIST_EACH (GraphNode, node, oracle->graph->main.nodes) {
    bool is_other = node->op == GRAPH_INPUT;
    LIST_EACH (const ValueId, parameter, oracle->parameters) is_other &= *parameter != node->result;
    node->is_fixed |= is_other;
  }
}

bool oracle_list_tensors(AssayOracle *oracle, Reference *reference, Arena *arena, Error *err) {
  const GraphBlock *main = &oracle->graph->main;
  LIST_EACH (const ValueId, parameter, oracle->parameters) {
    const GraphNode *node = graph_producer(main, *parameter);
    Tensor contents = node->data;
    if (node->source != INPUT_DATA) {
      const Tensor *drawn = reference_evaluate(reference, node->result, err);
      if (!drawn) return false;
      contents = tensor_clone(drawn, arena);
    }
    LIST_PUSH(arena, &oracle->inputs,
              api_tensor_out(main->values.items[node->result].name, &contents));
  }
  LIST_EACH (const ValueId, output, main->outputs)
    LIST_PUSH(arena, &oracle->outputs,
              api_tensor_out(main->values.items[*output].name,
                             &(Tensor){.type = reference_type(reference, *output)}));
  return true;
}

static bool make(void *context, Error *err) {
  const Request *r = context;
  AssayOracle *oracle = r->oracle;
  *oracle = (AssayOracle){.profile = profile_strict(), .resolution = DEFAULT_RESOLUTION};
  if (!api_require_list(r->inputs, r->count, "the list of inputs", err) || !load(r, err))
    return false;
  oracle->style.file = arena_printf(&oracle->graph->arena, "%s", r->path ? r->path : "the graph");
  if (!oracle_take_options(oracle, r->options, err)) return false;
  fix_other_inputs(oracle);
  fix_indices_and_masks(oracle->graph);
  if (oracle->profile.is_formula && !formula_read(oracle->graph, &oracle->parameters, err))
    return false;
  SCOPED(Reference) *reference = reference_accept(oracle->graph, &oracle->profile, err);
  return reference && oracle_list_tensors(oracle, reference, &oracle->graph->arena, err);
}

static AssayOracle *serve(Request *r) {
  r->oracle = api_new_handle(sizeof *r->oracle);
  if (r->oracle && api_try(make, r, r->builder ? r->builder->path : r->path) == ASSAY_OK)
    return r->oracle;
  assay_oracle_free(r->oracle);
  return NULL;
}

AssayOracle *assay_oracle_new(AssayGraph *graph, const AssayTensor *inputs, int count,
                              const char *const *options) {
  if (!graph) return api_fail_null("the graph"), NULL;
  return serve(&(Request){graph, .inputs = inputs, count, options});
}

AssayOracle *assay_oracle_read(const char *path, const AssayTensor *inputs, int count,
                               const char *const *options) {
  Error err;
  if (!api_require(path, "the path", &err)) return api_fail(&err, NULL), NULL;
  return serve(&(Request){.path = path, .inputs = inputs, count, options});
}

AssayOracle *assay_oracle_import(const void *onnx, size_t bytes, const AssayTensor *inputs,
                                 int count, const char *const *options) {
  Error err;
  if (!api_require(onnx, "the model", &err)) return api_fail(&err, NULL), NULL;
  return serve(&(Request){.model = onnx, bytes, inputs, count, options});
}

void assay_oracle_free(AssayOracle *oracle) {
  if (oracle) graph_free(oracle->graph);
  free(oracle);
}

const AssayTensor *assay_oracle_input(const AssayOracle *oracle, int position) {
  bool exists = oracle && position >= 0 && position < oracle->inputs.count;
  return exists ? &oracle->inputs.items[position] : NULL;
}

const AssayTensor *assay_oracle_output(const AssayOracle *oracle, int position) {
  bool exists = oracle && position >= 0 && position < oracle->outputs.count;
  return exists ? &oracle->outputs.items[position] : NULL;
}
