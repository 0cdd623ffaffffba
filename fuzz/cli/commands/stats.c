// assay stats: the costs that the compiler works out, beside those that the interpreter counts.
#include <inttypes.h>

#include "fuzz/cli/commands/commands.h"
#include "fuzz/cli/common/load.h"
#include "fuzz/records/documents.h"

typedef struct {
  const char *name;
  int64_t lower, upper, counted;
  const char *formula; // NULL for a graph with no vars
} Row;

enum { ROWS = 4 };

typedef struct {
  double longest_run;
  Status status;
} StatsRun;

static bool has_vars(const Graph *graph) {
  for (int i = 0; i < graph->main.nodes.count; i++)
    if (graph->main.nodes.items[i].op == GRAPH_VAR) return true;
  return false;
}

static void print_table(Cli *cli, const Program *program, const Row *rows, bool is_counted) {
  printf("%-10s %24d\n%-10s %24s %16s%s\n", "kernels", program_kernel_count(program), "",
         "estimated", "counted", rows[0].formula ? "   at any binding, at most" : "");
  for (const Row *row = rows; row < rows + ROWS; row++) {
    const char *estimate = arena_printf(&cli->arena, "%" PRId64, row->upper);
    if (row->lower != row->upper)
      estimate = arena_printf(&cli->arena, "%" PRId64 " to %s", row->lower, estimate);
    printf("%-10s %24s %16s%s%s\n", row->name, estimate,
           is_counted ? arena_printf(&cli->arena, "%" PRId64, row->counted) : "-",
           row->formula ? "   " : "", row->formula ? row->formula : "");
  }
}

static void print_json(const Program *program, const Row *rows, bool is_counted) {
  json_t *lower = json_object(), *upper = json_object(), *counted = json_object();
  json_t *formulas = rows[0].formula ? json_object() : NULL;
  for (const Row *row = rows; row < rows + ROWS; row++) {
    json_add_count(lower, row->name, row->lower);
    json_add_count(upper, row->name, row->upper);
    if (is_counted) json_add_count(counted, row->name, row->counted);
    if (formulas) json_add_text(formulas, row->name, row->formula);
  }
  bool exact = json_equal(lower, upper);
  json_print(json_pack("{si so so sb so so* ss*}", "kernels", program_kernel_count(program),
                       "estimated", upper, "counted", counted, "exact", exact, "estimated_lower",
                       lower, "formulas", formulas, "opt", program_opt_list(program)));
}

static bool measure(Cli *cli, const Job *job, Prepared *prepared, Error *err) {
  Program *program = prepared->program;
  CostBounds bounds;
  StatsRun *request = job->context;
  RunResult run = {0};
  Subject interpreter;
  if (!subject_bind(prepared, &cli->arena, err) ||
      !program_estimate(program, &prepared->bindings, &bounds, err) ||
      !subject_find("interp", &cli->arena, &interpreter, err))
    return false;
  bool is_counted =
      work_is_affordable(&interpreter, work_of_cost(&bounds.upper), request->longest_run, err);
  if (!is_counted) {
    fprintf(stderr, "%s: note: nothing is counted: %s\n", job->path, err->message);
    request->status = STATUS_UNAVAILABLE;
  } else if (!job->subject.run(prepared, (RunOptions){.interpret = true}, &cli->arena, &run, err)) {
    return false;
  }
  CostFormulas formulas = has_vars(job->graph) ? program_cost_formulas(program) : (CostFormulas){0};
#define ROW(cost) {#cost, bounds.lower.cost, bounds.upper.cost, counted.cost, formulas.cost}
  Cost counted = run.cost;
  Row rows[ROWS] = {ROW(flops), ROW(traffic), ROW(footprint), ROW(peak)};
#undef ROW
  if (cli->json)
    print_json(program, rows, is_counted);
  else
    print_table(cli, program, rows, is_counted);

  for (const Row *row = rows; row < rows + ROWS; row++) {
    if (!is_counted || (row->lower <= row->counted && row->counted <= row->upper)) continue;
    fprintf(stderr, "%s: the count of %s is outside its estimate\n", job->path, row->name);
    request->status = STATUS_FINDING;
  }
  return true;
}

static bool stats(Cli *cli, const Job *job, Error *err) {
  Prepared prepared = {0};
  bool measured = job_backend(job, err) &&
                  subject_prepare(&job->subject, job->graph, &job->options, &prepared, err) &&
                  measure(cli, job, &prepared, err);
  subject_release(&prepared);
  return measured;
}

Status command_stats(Cli *cli) {
  StatsRun run = {DEFAULT_LONGEST_RUN, STATUS_OK};
  Flag flags[] = {{"timeout", "T", "Count nothing if that is expected to take longer (2m)",
                   flag_duration, .target = &run.longest_run},
                  {0}};
  Usage usage = {.flags = flags,
                 .notes = "The backend's kernels are counted on the interpreter. An estimate has a "
                          "lower and an upper bound where a gate or an index depends on data."};
  Status status = run_job(cli, usage, stats, &run);
  return status != STATUS_OK ? status : run.status;
}
