// assay stats: the costs that the compiler works out, beside those that the interpreter counts.
#include <inttypes.h>

#include "fuzz/cli/commands.h"
#include "fuzz/cli/load.h"
#include "fuzz/report/json.h"

typedef struct {
  const char *name;
  int64_t lower, upper, counted;
  const char *formula; // NULL for a graph with no vars
} Row;

enum { ROWS = 4 };

static bool has_vars(const Graph *graph) {
  for (int i = 0; i < graph->main.nodes.count; i++)
    if (graph->main.nodes.items[i].op == GRAPH_VAR) return true;
  return false;
}

static void print_table(Cli *cli, const Program *program, const Row *rows) {
  printf("%-10s %24d\n%-10s %24s %16s%s\n", "kernels", program_kernel_count(program), "",
         "estimated", "counted", rows[0].formula ? "   at any binding, at most" : "");
  for (const Row *row = rows; row < rows + ROWS; row++) {
    const char *estimate = arena_printf(&cli->arena, "%" PRId64, row->upper);
    if (row->lower != row->upper)
      estimate = arena_printf(&cli->arena, "%" PRId64 " to %s", row->lower, estimate);
    printf("%-10s %24s %16" PRId64 "%s%s\n", row->name, estimate, row->counted,
           row->formula ? "   " : "", row->formula ? row->formula : "");
  }
}

static void print_json(const Program *program, const Row *rows) {
  json_t *lower = json_object(), *upper = json_object(), *counted = json_object();
  json_t *formulas = rows[0].formula ? json_object() : NULL;
  for (const Row *row = rows; row < rows + ROWS; row++) {
    json_add_count(lower, row->name, row->lower);
    json_add_count(upper, row->name, row->upper);
    json_add_count(counted, row->name, row->counted);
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
  RunResult run;
  if (!job->subject.bind(prepared, &cli->arena, err) ||
      !program_estimate(program, &prepared->bindings, &bounds, err) ||
      !job->subject.run(prepared, (RunOptions){.interpret = true}, &cli->arena, &run, err))
    return false;
  CostFormulas formulas = has_vars(job->graph) ? program_cost_formulas(program) : (CostFormulas){0};
#define ROW(cost) {#cost, bounds.lower.cost, bounds.upper.cost, counted.cost, formulas.cost}
  Cost counted = run.cost;
  Row rows[ROWS] = {ROW(flops), ROW(traffic), ROW(footprint), ROW(peak)};
#undef ROW
  if (cli->json)
    print_json(program, rows);
  else
    print_table(cli, program, rows);

  for (const Row *row = rows; row < rows + ROWS; row++) {
    if (row->lower <= row->counted && row->counted <= row->upper) continue;
    fprintf(stderr, "%s: the count of %s is outside its estimate\n", job->path, row->name);
    *(Status *)job->context = STATUS_FINDING;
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
  Usage usage = {.notes = "The backend's kernels are counted on the interpreter. An estimate has a "
                          "lower and an upper bound where a gate or an index depends on data."};
  Status verdict = STATUS_OK, status = run_job(cli, usage, stats, &verdict);
  return status != STATUS_OK ? status : verdict;
}
