#include "fuzz/cli/common/load.h"

#include <string.h>

#include "engine/os/shell.h"
#include "fuzz/cli/common/progress.h"
#include "oracle/onnx/common/onnx.h"
#include "oracle/subjects/exec/own_model.h"
#include "oracle/tensors/tensor_file.h"

bool split_pair(Cli *cli, const char *flag, const char *pair, const char **name, const char **value,
                Error *err) {
  int length = (int)strcspn(pair, "=");
  *name = arena_printf(&cli->arena, "%.*s", length, pair);
  *value = pair + length + (pair[length] == '=');
  return (**name && **value) ||
         error_set(err, ERROR_INVALID, "%s: '%s' is not of the form NAME=VALUE", flag, pair);
}

// The graph's own name for a value, which an imported graph may spell otherwise than its model did.
static bool respell(const Graph *graph, const char **name, Error *err) {
  SCOPED(Arena) arena = {0};
  bool is_unknown = graph_find(&graph->main, *name) == NO_VALUE &&
                    graph_find(&graph->main, onnx_graph_name(*name, &arena)) == NO_VALUE;
  if (is_unknown) return true; // which binding it reports
  ValueId value = onnx_find_value(graph, &(OnnxNames){0}, *name, err);
  if (value != NO_VALUE) *name = graph->main.values.items[value].name;
  return value != NO_VALUE;
}

static bool bind_var(Cli *cli, const char *path, Graph *graph, const char *pair, bool *is_given,
                     Error *err) {
  const char *name, *text;
  uint64_t size;
  if (!split_pair(cli, "--var", pair, &name, &text, err)) return false;
  bool negative = *text == '-'; // refused below, with the var's bounds
  if (!number_parse(text + negative, 0, INT64_MAX, &size, err))
    return error_prefix(err, "--var %s", name);
  int64_t value = negative ? -(int64_t)size : (int64_t)size;
  ValueId var = graph_find(&graph->main, name);
  bool moves = var != NO_VALUE && graph_producer(&graph->main, var)->var.value != value;
  if (!graph_bind_var(graph, name, value, err)) return false;
  is_given[var] = true;
  if (moves && graph->expects.count > 0) {
    fprintf(stderr, "%s: note: `expect` lines are left out, since %s is rebound\n", path, name);
    graph->expects.count = 0;
  }
  return true;
}

static bool bind_input(Cli *cli, Graph *graph, const char *pair, Error *err) {
  const char *name, *path;
  SCOPED(Arena) arena = {0};
  Tensor data;
  return split_pair(cli, "--input", pair, &name, &path, err) && respell(graph, &name, err) &&
         tensor_file_read(path, &arena, &data, err) && graph_bind_input(graph, name, &data, err);
}

static Graph *load_model(Cli *cli, const char *path, const BindingFlags *bindings, Error *err) {
  OnnxNames names = {0};
  TextList required = {0};
  OnnxOptions options = {.data_set = bindings->data_set,
                         .needs_contents = bindings->needs_contents,
                         .names = bindings->names ? bindings->names : &names,
                         .required = &required};
  OnnxBinding binding = {0};
  const char *text;
  LIST_EACH (const char *const, pair, bindings->vars) {
    uint64_t size;
    if (!split_pair(cli, "--var", *pair, &binding.name, &text, err)) return NULL;
    if (!number_parse(text, 0, MAX_ELEMENTS, &size, err))
      return error_prefix(err, "--var %s", binding.name), NULL;
    binding.size = (int64_t)size;
    LIST_PUSH(&cli->arena, &options.dimensions, binding);
  }
  LIST_EACH (const char *const, pair, bindings->inputs) {
    if (!split_pair(cli, "--input", *pair, &binding.name, &text, err) ||
        !tensor_file_read(text, &cli->arena, &binding.contents, err))
      return NULL;
    LIST_PUSH(&cli->arena, &options.inputs, binding);
  }
  Graph *graph = onnx_read(path, &options, err);
  if (!graph || own_model_remember(path, graph, &options, err)) return graph;
  graph_free(graph);
  return NULL;
}

Graph *load_graph(Cli *cli, const char *path, const BindingFlags *bindings, Settings *settings,
                  Error *err) {
  if (bindings->is_onnx || onnx_is_model_path(path)) return load_model(cli, path, bindings, err);
  Graph *graph = graph_load(path, err);
  bool loaded = graph && settings_adopt_graph(settings, graph, &cli->arena, err);
  bool *is_given = loaded ? ARENA_NEW(&cli->arena, bool, graph->main.values.count) : NULL;
  for (int i = 0; loaded && i < bindings->vars.count; i++)
    loaded = bind_var(cli, path, graph, bindings->vars.items[i], is_given, err);
  for (int i = 0; loaded && i < bindings->inputs.count; i++)
    loaded = bind_input(cli, graph, bindings->inputs.items[i], err);
  if (loaded && bindings->inputs.count) graph_fit_vars(graph, is_given);
  if (loaded) return graph;
  graph_free(graph);
  return NULL;
}

static const char *repeated_flag(Cli *cli, const char *flag, const TextList *values) {
  const char *text = "";
  for (int i = 0; i < values->count; i++)
    text = arena_printf(&cli->arena, "%s %s %s", text, flag,
                        shell_quote(values->items[i], &cli->arena));
  return text;
}

const char *binding_flags_text(Cli *cli, const BindingFlags *bindings) {
  return arena_printf(&cli->arena, "%s%s", repeated_flag(cli, "--var", &bindings->vars),
                      repeated_flag(cli, "--input", &bindings->inputs));
}

bool find_one_subject(Cli *cli, const Settings *settings, Subject *out, Error *err) {
  SubjectList subjects;
  if (!subjects_find(settings->backends, &cli->arena, &subjects, err)) return false;
  *out = subjects.items[0];
  return subjects.count == 1 || error_set(err, ERROR_INVALID, "%s takes one backend, not %s",
                                          cli->name, settings->backends);
}

Status run_job(Cli *cli, Usage usage, bool (*work)(Cli *cli, const Job *job, Error *err),
               void *context) {
  Settings settings = settings_default();
  BindingFlags bindings = {.needs_contents = usage.needs_contents};
  usage.paths = "FILE";
  usage.min_paths = usage.max_paths = 1;
  usage.settings = &settings;
  usage.settings_left_out = 1u << SETTING_PROFILE | 1u << SETTING_RESOLUTION | 1u << SETTING_PROBES;
  usage.bindings = &bindings;
  Error err;
  if (!cli_parse(cli, &usage, &err)) return cli_fail(cli, NULL, &err);

  Job job = {.path = cli->paths.items[0], .context = context};
  job.graph = load_graph(cli, job.path, &bindings, &settings, &err);
  if (!job.graph) return cli_fail(cli, job.path, &err);
  job.options = settings.compile;
  progress_say("%s", job.path);
  Status status = STATUS_OK;
  if (!find_one_subject(cli, &settings, &job.subject, &err))
    status = cli_fail(cli, NULL, &err);
  else if (!work(cli, &job, &err))
    status = cli_fail(cli, job.path, &err);
  graph_free(job.graph);
  return status;
}

const Backend *job_backend(const Job *job, Error *err) {
  const Backend *backend = subject_backend(&job->subject);
  if (!backend)
    error_set(err, ERROR_INVALID, "%s is not one of the engine's backends, so it has no kernels",
              job->subject.name);
  return backend;
}
