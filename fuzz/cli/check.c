// assay check: puts each graph file through every check on each backend.
#include <limits.h>

#include "engine/graph/build.h"
#include "fuzz/campaign/files.h"
#include "fuzz/cli/commands.h"
#include "fuzz/cli/load.h"
#include "fuzz/cli/print.h"
#include "fuzz/report/json.h"
#include "oracle/onnx/data_set.h"

typedef struct {
  Cli *cli;
  Settings settings;
  BindingFlags bindings;
  double timeout;
  int verdicts[VERDICT_FAIL + 1];
  Tally tally;
  json_t *cases;
} Checker;

// One file, on all its backends.
typedef struct {
  const char *path;
  Settings settings;
  Verdict verdict; // the worst
  Tally tally;
  json_t *object, *failures;
} Case;

static void record_failure(Checker *checker, Case *this, const Failure *failure) {
  Cli *cli = checker->cli;
  Settings repeat = settings_to_repeat(&this->settings, failure);
  const char *command =
      arena_printf(&cli->arena, "assay check %s%s%s%s", *this->path == '-' ? "./" : "",
                   shell_quote(this->path, &cli->arena), settings_flags(&repeat, &cli->arena),
                   binding_flags_text(cli, &checker->bindings));
  json_t *object = json_object();
  json_add_failure(object, failure, command);
  json_array_append_new(this->failures, object);
  if (!cli->json) print_failure(this->path, failure, command);
}

static void record_outcome(Checker *checker, Case *this, const Outcome *outcome) {
  if (outcome->verdict > this->verdict) this->verdict = outcome->verdict;
  (this->tally.all.elements ? tally_add_work : tally_add)(&this->tally, &outcome->tally);
  if (outcome->verdict == VERDICT_FAIL) {
    record_failure(checker, this, &outcome->failure);
  } else if (outcome->verdict != VERDICT_PASS) {
    fflush(stdout);
    fprintf(stderr, "%s\n", cli_error_text(checker->cli, this->path, &outcome->error));
    json_add_error(this->object, this->path, &outcome->error);
  }
}

static void record_error(Checker *checker, Case *this, const Error *err) {
  Verdict verdict = err->kind == ERROR_INVALID ? VERDICT_INVALID : VERDICT_UNSUPPORTED;
  record_outcome(checker, this, &(Outcome){.verdict = verdict, .error = *err});
}

static void check_on_each_subject(Checker *checker, Case *this, Graph *graph) {
  SubjectList subjects;
  CheckOptions options;
  Error err;
  if (!settings_resolve(&this->settings, &checker->cli->arena, &subjects, &options, &err)) {
    record_error(checker, this, &err);
    return;
  }
  options.extras = ALL_EXTRAS;
  for (int i = 0; i < subjects.count; i++) {
    Outcome outcome;
    check_graph_isolated(graph, &subjects.items[i], &options, checker->timeout, &outcome);
    record_outcome(checker, this, &outcome);
    // What is wrong with the file itself is said once.
    bool unmet = outcome.verdict == VERDICT_FAIL && outcome.failure.check == CHECK_EXPECT;
    if (unmet || outcome.verdict == VERDICT_INVALID) break;
  }
}

static void check_with(Checker *checker, Case *this, const char *path, const char *data_set) {
  BindingFlags bindings = checker->bindings;
  bindings.data_set = data_set;
  Error err;
  Outcome stored = {0};
  Graph *graph = load_graph(checker->cli, path, &bindings, &this->settings, &err);
  if (graph && data_set) onnx_check_data_set(graph, data_set, &stored);
  if (!graph)
    record_error(checker, this, &err);
  else if (stored.verdict != VERDICT_PASS)
    record_outcome(checker, this, &stored);
  else
    check_on_each_subject(checker, this, graph);
  graph_free(graph);
}

static void check_file(Checker *checker, const char *path) {
  Case this = {path, checker->settings, .object = json_object(), .failures = json_array()};
  json_add_text(this.object, "file", path);
  Arena *arena = &checker->cli->arena;
  TextList data_sets = files_matching(path, "test_data_set_*", arena);
  LIST_EACH (const char *const, data_set, data_sets)
    if (this.verdict == VERDICT_PASS)
      check_with(checker, &this, arena_printf(arena, "%s/model.onnx", path), *data_set);
  if (!data_sets.count) check_with(checker, &this, path, NULL);

  if (!checker->cli->json && this.verdict != VERDICT_FAIL)
    printf("%s %s\n", verdict_name(this.verdict), path);
  json_add_text(this.object, "verdict", verdict_name(this.verdict));
  json_add_count(this.object, "elements", this.tally.all.elements);
  json_add_count(this.object, "decided", counts_decided(&this.tally.all));
  json_object_set_new(this.object, "failures", this.failures);
  json_array_append_new(checker->cases, this.object);
  checker->verdicts[this.verdict]++;
  tally_add(&checker->tally, &this.tally);
}

static Status sum_up(Checker *checker) {
  const int *count = checker->verdicts;
  if (checker->cli->json) {
    json_t *object = json_pack("{sO si si si si}", "cases", checker->cases, "passed",
                               count[VERDICT_PASS], "failed", count[VERDICT_FAIL], "unsupported",
                               count[VERDICT_UNSUPPORTED], "invalid", count[VERDICT_INVALID]);
    json_add_tally(object, &checker->tally);
    json_print(object);
  } else {
    print_decided("element", &checker->tally.all);
    print_checks(&checker->tally);
    printf("%d passed, %d failed, %d unsupported, %d invalid\n", count[VERDICT_PASS],
           count[VERDICT_FAIL], count[VERDICT_UNSUPPORTED], count[VERDICT_INVALID]);
  }
  if (count[VERDICT_FAIL]) return STATUS_FINDING;
  if (count[VERDICT_INVALID]) return STATUS_USAGE;
  return count[VERDICT_UNSUPPORTED] ? STATUS_UNAVAILABLE : STATUS_OK;
}

static Status check(Cli *cli, bool *for_git) {
  Checker checker = {cli, settings_default(), .timeout = 120};
  checker.settings.backends = "interp,cpu-quick";
  checker.settings.compile.spec = SPEC_ROUND_TRIP;
  Flag flags[] = {{"timeout", "T", "One step that takes this long has hung (2m)", flag_duration,
                   .target = &checker.timeout},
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
                 .bindings = &checker.bindings};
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
