// assay run: runs a graph on one backend, and prints or writes its outputs.
#include <inttypes.h>

#include "engine/graph/npy.h"
#include "fuzz/campaign/files.h"
#include "fuzz/cli/commands.h"
#include "fuzz/cli/load.h"
#include "fuzz/report/json.h"

enum { MAX_PRINTED_ELEMENTS = 1024 };

static const char *output_name(const Graph *graph, int position) {
  return graph->main.values.items[graph->main.outputs.items[position]].name;
}

static void print_output(const char *name, const Tensor *tensor) {
  int64_t count = tensor_type_elements(&tensor->type);
  printf("%s: %s = [", name, tensor_type_text(&tensor->type).text);
  for (int64_t i = 0; i < count && i < MAX_PRINTED_ELEMENTS; i++)
    printf("%s%s", i ? ", " : "", element_text(tensor->type.dtype, tensor_bits(tensor, i)).text);
  if (count > MAX_PRINTED_ELEMENTS)
    printf(", and %" PRId64 " more; --out and --json give them all", count - MAX_PRINTED_ELEMENTS);
  puts("]");
}

static void print_outputs(const Cli *cli, const Job *job, const Tensor *outputs) {
  int count = job->graph->main.outputs.count;
  if (!cli->json) {
    for (int i = 0; i < count; i++) print_output(output_name(job->graph, i), &outputs[i]);
    return;
  }
  json_t *list = json_array();
  for (int i = 0; i < count; i++) {
    json_t *output = json_pack("{ss}", "name", output_name(job->graph, i));
    json_add_tensor(output, &outputs[i]);
    json_array_append_new(list, output);
  }
  json_print(json_pack("{ss so}", "backend", job->subject.name, "outputs", list));
}

static bool write_outputs(Cli *cli, const Job *job, const Tensor *outputs, Error *err) {
  const char *folder = *(const char **)job->context;
  if (!folder) return true;
  if (!folder_make(folder, err)) return false;
  for (int i = 0; i < job->graph->main.outputs.count; i++) {
    const char *path = arena_printf(&cli->arena, "%s/%s.npy", folder, output_name(job->graph, i));
    if (!npy_write(path, &outputs[i], err)) return false;
  }
  return true;
}

static bool run_graph(Cli *cli, const Job *job, Error *err) {
  const Subject *subject = &job->subject;
  Prepared prepared;
  RunResult result;
  bool ran = subject_prepare(subject, job->graph, &job->options, &prepared, err) &&
             subject->bind(&prepared, &cli->arena, err) &&
             subject->run(&prepared, (RunOptions){0}, &cli->arena, &result, err) &&
             write_outputs(cli, job, result.outputs, err);
  if (ran) print_outputs(cli, job, result.outputs);
  subject_release(&prepared);
  return ran;
}

Status command_run(Cli *cli) {
  const char *folder = NULL;
  Flag flags[] = {
      {"out", "DIR", "Write DIR/NAME.npy for each output", flag_text, .target = &folder}, {0}};
  Usage usage = {.flags = flags,
                 .needs_contents = true,
                 .notes = "The backend is cpu-quick unless --backend names another."};
  return run_job(cli, usage, run_graph, &folder);
}
