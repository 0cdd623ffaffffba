// assay run: runs a graph on one backend, and prints or writes its outputs.
#include <inttypes.h>

#include "engine/graph/npy.h"
#include "fuzz/cli/commands/commands.h"
#include "fuzz/cli/common/load.h"
#include "fuzz/records/documents.h"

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

typedef struct {
  const char *folder;
  double longest_run;
} RunFlags;

// Every file is asked about first, so that a refusal leaves no mix of two runs' outputs.
static bool write_outputs(Cli *cli, const Job *job, const char *path, const Tensor *outputs,
                          Error *err) {
  OutputFolder *folder = output_open(path, &cli->arena, err);
  bool is_written = folder != NULL;
  for (int writes = 0; writes <= 1; writes++)
    for (int i = 0; is_written && i < job->graph->main.outputs.count; i++) {
      SCOPED(Arena) arena = {0};
      const char *file = arena_printf(&arena, "%s/%s.npy", path, output_name(job->graph, i));
      if (writes || !output_may_write(folder, file, err)) {
        Text npy = npy_encode(&outputs[i], &arena);
        is_written = writes ? output_write(folder, file, npy.chars, npy.length, err)
                            : output_is_vacant(file, npy.chars, npy.length);
      }
    }
  return is_written;
}

static bool is_affordable(const Job *job, const Prepared *prepared, double longest_run,
                          Error *err) {
  CostBounds bounds;
  return !prepared->program ||
         (program_estimate(prepared->program, &prepared->bindings, &bounds, err) &&
          work_is_affordable(&job->subject, work_of_cost(&bounds.upper), longest_run, err));
}

static bool run_graph(Cli *cli, const Job *job, Error *err) {
  const RunFlags *flags = job->context;
  const Subject *subject = &job->subject;
  Prepared prepared;
  RunResult result;
  bool ran = subject_prepare(subject, job->graph, &job->options, &prepared, err) &&
             subject_bind(&prepared, &cli->arena, err) &&
             is_affordable(job, &prepared, flags->longest_run, err) &&
             subject->run(&prepared, (RunOptions){0}, &cli->arena, &result, err) &&
             (!flags->folder || write_outputs(cli, job, flags->folder, result.outputs, err));
  if (ran) print_outputs(cli, job, result.outputs);
  subject_release(&prepared);
  return ran;
}

Status command_run(Cli *cli) {
  RunFlags given = {.longest_run = 600};
  Flag flags[] = {
      {"out", "DIR", "Write DIR/NAME.npy for each output", flag_text, .target = &given.folder},
      {"timeout", "T", "Refuse a run that is expected to take longer (10m)", flag_duration,
       .target = &given.longest_run},
      {0}};
  Usage usage = {.flags = flags,
                 .needs_contents = true,
                 .notes = "The backend is cpu-quick unless --backend names another."};
  return run_job(cli, usage, run_graph, &given);
}
