// assay check: puts each graph file through every check on each backend.
#include <limits.h>
#include <math.h>

#include "engine/graph/build.h"
#include "engine/os/folder.h"
#include "engine/os/path.h"
#include "engine/os/shell.h"
#include "fuzz/cli/commands/commands.h"
#include "fuzz/cli/common/load.h"
#include "fuzz/cli/common/print.h"
#include "fuzz/cli/common/progress.h"
#include "fuzz/records/documents.h"
#include "oracle/checks/onnx_data_set.h"
#include "regress/repro/default_backends.h"

typedef struct {
  Cli *cli;
  Settings settings;
  BindingFlags bindings;
  double timeout;
  bool has_one_case;
  GraphCounts counts;
  Verdict verdict; // the worst
  Resolution resolution;
  Tally tally;
  json_t *cases;
} Checker;

// One file, on all its backends.
typedef struct {
  const char *path;
  Settings settings;
  Outcome worst;
  bool has_outcome;
  Tally tally;
  json_t *object, *failures;
} CheckedFile;

static void record_failure(Checker *checker, CheckedFile *this, const Failure *failure) {
  Cli *cli = checker->cli;
  Settings repeat = settings_to_repeat(&this->settings, failure);
  const char *command = arena_printf(
      &cli->arena, "assay check %s%s%s",
      shell_quote(path_as_argument(this->path, &cli->arena), &cli->arena),
      settings_flags(&repeat, &cli->arena), binding_flags_text(cli, &checker->bindings));
  json_t *object = json_object();
  json_add_failure(object, failure, command);
  json_array_append_new(this->failures, object);
  if (!cli->json) print_failure(this->path, failure, command);
}

// Whether it is the case's worst so far.
static bool record_outcome(Checker *checker, CheckedFile *this, const Outcome *outcome) {
  bool is_worst = !this->has_outcome || outcome_is_worse(outcome, &this->worst);
  if (is_worst) this->worst = *outcome;
  this->has_outcome = true;
  (this->tally.all.elements ? tally_add_work : tally_add)(&this->tally, &outcome->tally);
  if (outcome->verdict == VERDICT_FAIL) {
    record_failure(checker, this, &outcome->failure);
  } else if (!verdict_has_run(outcome->verdict)) {
    fflush(stdout);
    fprintf(stderr, "%s\n", cli_error_text(checker->cli, this->path, &outcome->error));
    json_add_error(this->object, this->path, &outcome->error);
  }
  return is_worst;
}

static void record_outputs(CheckedFile *this, const Graph *graph, const Resolution *resolutions) {
  json_t *outputs = json_array();
  for (int i = 0; i < graph->main.outputs.count; i++) {
    json_t *output =
        json_pack("{ss}", "name", graph->main.values.items[graph->main.outputs.items[i]].name);
    json_add_resolution(output, &resolutions[i]);
    json_add_count(output, "unspecified", resolutions[i].excused);
    json_array_append_new(outputs, output);
  }
  json_object_set_new(this->object, "outputs", outputs);
}

static void record_error(Checker *checker, CheckedFile *this, const Error *err) {
  Verdict verdict = err->kind == ERROR_INVALID ? VERDICT_INVALID : VERDICT_UNSUPPORTED;
  record_outcome(checker, this, &(Outcome){.verdict = verdict, .error = *err});
}

static void check_on_each_subject(Checker *checker, CheckedFile *this, Graph *graph) {
  SubjectList subjects;
  CheckOptions options;
  Error err;
  const char *note =
      settings_afford_graph(&this->settings, graph, checker->timeout, &checker->cli->arena);
  if (note) {
    fprintf(stderr, "%s: note: %s\n", this->path, note);
    json_add_text(this->object, "note", note);
  }
  if (!settings_resolve(&this->settings, &checker->cli->arena, &subjects, &options, &err)) {
    record_error(checker, this, &err);
    return;
  }
  options.extras = ALL_EXTRAS;
  options.outputs = ARENA_NEW(&graph->arena, Resolution, graph->main.outputs.count);
  for (int i = 0; i < subjects.count; i++) {
    Outcome outcome;
    progress_say("%s on %s", this->path, subjects.items[i].name);
    check_graph_isolated(graph, &subjects.items[i], &options, checker->timeout, &outcome);
    if (record_outcome(checker, this, &outcome) && verdict_is_clean(outcome.verdict))
      record_outputs(this, graph, options.outputs);
    // What is wrong with the file itself is said once.
    bool unmet = outcome.verdict == VERDICT_FAIL && outcome.failure.check == CHECK_EXPECT;
    if (unmet || outcome.verdict == VERDICT_INVALID) break;
  }
}

static void check_with(Checker *checker, CheckedFile *this, const char *path,
                       const char *data_set) {
  BindingFlags bindings = checker->bindings;
  bindings.data_set = data_set;
  Error err;
  Outcome stored = {0};
  SCOPED(Graph) *graph = load_graph(checker->cli, path, &bindings, &this->settings, &err);
  if (graph && data_set) onnx_check_data_set(graph, data_set, &stored);
  if (!graph)
    record_error(checker, this, &err);
  else if (stored.verdict != VERDICT_PASS)
    record_outcome(checker, this, &stored);
  else
    check_on_each_subject(checker, this, graph);
}

// What the verdict of one case is worth, or what stood in its way.
static const char *grounds_of(const Outcome *outcome, Arena *arena) {
  if (outcome->verdict == VERDICT_PASS) return resolution_text(&outcome->resolution, arena);
  if (outcome->verdict == VERDICT_FAIL)
    return arena_printf(arena, "%s on %s", outcome->failure.cause, outcome->failure.backend);
  return outcome->verdict == VERDICT_INCONCLUSIVE ? outcome->error.message : "nothing was checked";
}

// Of a case that could not be judged, or that failed before it was, nothing is resolved.
static Resolution resolution_of(const Outcome *outcome, const Tally *tally) {
  bool is_measured = verdict_is_clean(outcome->verdict) || tally->all.elements;
  return is_measured && verdict_has_run(outcome->verdict) ? outcome->resolution
                                                          : (Resolution){.median = INFINITY};
}

static void check_file(Checker *checker, const char *path) {
  CheckedFile this = {path, checker->settings, .object = json_object(), .failures = json_array()};
  json_add_text(this.object, "file", path);
  Arena *arena = &checker->cli->arena;
  TextList data_sets = folder_list(path, "test_data_set_*", arena);
  LIST_EACH (const char *const, data_set, data_sets)
    if (verdict_is_clean(this.worst.verdict))
      check_with(checker, &this, arena_printf(arena, "%s/model.onnx", path), *data_set);
  if (!data_sets.count) check_with(checker, &this, path, NULL);

  Verdict verdict = this.worst.verdict;
  if (!verdict_has_run(verdict)) this.tally = (Tally){0};
  Resolution resolution = resolution_of(&this.worst, &this.tally);
  const char *grounds = grounds_of(&this.worst, arena);
  if (!checker->cli->json && checker->has_one_case)
    printf("%s: %s\n", verdict_name(verdict), grounds);
  else if (!checker->cli->json && verdict != VERDICT_FAIL)
    printf("%s %s: %s\n", verdict_name(verdict), path, grounds);
  json_add_text(this.object, "verdict", verdict_name(verdict));
  if (verdict_is_clean(verdict)) json_add_text(this.object, "message", grounds);
  json_add_resolution(this.object, &resolution);
  json_add_count(this.object, "elements", this.tally.all.elements);
  json_add_count(this.object, "decided", counts_decided(&this.tally.all));
  json_object_set_new(this.object, "failures", this.failures);
  json_array_append_new(checker->cases, this.object);
  counts_add_outcome(&checker->counts, &this.worst, true);
  if (verdict > checker->verdict) checker->verdict = verdict;
  resolution_combine(&checker->resolution, &resolution);
  tally_add(&checker->tally, &this.tally);
}

static Status sum_up(Checker *checker) {
  Cli *cli = checker->cli;
  const char *verdict = verdict_name(checker->verdict);
  if (cli->json) {
    json_t *object = json_pack("{ss sO}", "verdict", verdict, "cases", checker->cases);
    json_add_counts(object, &checker->counts);
    json_add_resolution(object, &checker->resolution);
    json_add_tally(object, &checker->tally);
    json_print(object);
    return status_of_verdict(checker->verdict);
  }
  const char *counts = counts_text(&checker->counts, &cli->arena);
  if (!checker->has_one_case)
    printf("%s: %s\n", verdict,
           checker->verdict == VERDICT_PASS
               ? counts_worth_text(&checker->counts, "case", &cli->arena)
               : counts);
  if (cli->verbose) {
    print_decided("element", &checker->tally.all);
    print_checks(&checker->tally);
    puts(counts);
  }
  return status_of_verdict(checker->verdict);
}

static Status check(Cli *cli, bool *for_git) {
  Checker checker = {cli, settings_default(), .timeout = 120};
  checker.settings.backends = DEFAULT_BACKENDS;
  checker.settings.compile.spec = SPEC_ROUND_TRIP;
  Flag flags[] = {{"timeout", "T",
                   "A step that takes this much longer than its work accounts for has hung (2m)",
                   flag_duration, .target = &checker.timeout},
                  {"git-bisect", NULL, "Exit as `git bisect run` wants: 0, 1, or 125 to skip",
                   flag_switch, .target = for_git},
                  {0}};
  Usage usage = {"PATH...",
                 .min_paths = 1,
                 .max_paths = INT_MAX,
                 .notes = "The defaults are --backend interp,cpu-quick and --spec 4. A finding is "
                          "checked with the options that it stores, unless flags give others.",
                 .flags = flags,
                 .settings = &checker.settings,
                 .bindings = &checker.bindings,
                 .has_summary = true};
  Error err;
  SubjectList subjects;
  CheckOptions options;
  TextList files = {0};
  bool ready = cli_parse(cli, &usage, &err) &&
               settings_resolve(&checker.settings, &cli->arena, &subjects, &options, &err);
  for (int i = 0; ready && i < cli->paths.count; i++)
    ready = graph_and_model_files_gather(cli->paths.items[i], &cli->arena, &files, &err);
  if (!ready) return cli_fail(cli, NULL, &err);

  checker.cases = json_array();
  checker.has_one_case = files.count == 1;
  for (int i = 0; i < files.count; i++) check_file(&checker, files.items[i]);
  Status status = sum_up(&checker);
  json_decref(checker.cases);
  return status;
}

Status command_check(Cli *cli) {
  bool for_git = false;
  Status status = check(cli, &for_git);
  return for_git && status > STATUS_FINDING ? STATUS_GIT_SKIP : status;
}
