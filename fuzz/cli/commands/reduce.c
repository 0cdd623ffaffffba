// assay reduce: shrinks a failing graph, and keeps the best so far in the output file.
#include "regress/reduce/reduce.h"

#include <inttypes.h>
#include <string.h>

#include "engine/graph/build.h"
#include "engine/os/clock.h"
#include "fuzz/cli/commands/commands.h"
#include "fuzz/cli/common/progress.h"
#include "fuzz/cli/common/repros.h"
#include "fuzz/records/documents.h"
#include "regress/reduce/weight.h"

// A failure that shows in all of these runs counts as firm.
enum { CONFIRMING_RUNS = 5, HEAVY_CONFIRMING_RUNS = 2, MOST_ATTEMPTS = 10000 };

static bool save(const Reduction *reduction, Error *err) {
  SCOPED(Arena) arena = {0};
  const char *text = reduction_text(reduction, &arena);
  progress_say("%d ops after %" PRId64 " runs", graph_op_count(reduction->repro.graph),
               reduction->runs);
  return output_write_named(reduction->context, text, strlen(text), err);
}

// Finds the failure to keep, and in how many runs it showed.
static bool find_failure(Reduction *reduction, int *runs, int *failures, Error *err) {
  int most = reduction_is_heavy(reduction) ? HEAVY_CONFIRMING_RUNS : CONFIRMING_RUNS;
  if (most < reduction->attempts) most = reduction->attempts;
  *runs = *failures = 0;
  if (!reduction->test) {
    Outcome outcome = {0};
    for (; verdict_is_clean(outcome.verdict) && *runs < most; ++*runs)
      if (!repro_open(&reduction->repro, reduction->arena, &outcome, err)) return false;
    if (outcome.verdict != VERDICT_FAIL) return refuse_outcome(&outcome, err);
    reduction->failure = outcome.failure;
    *failures = 1;
    if (outcome.failure.check == CHECK_HANG) return true; // each run would take the whole timeout
  }
  int more;
  if (!reduction_count_failures(reduction, most - *runs, &more, err)) return false;
  *runs = most;
  *failures += more;
  if (interrupt_is_set(reduction->interrupt))
    return error_set(err, ERROR_UNAVAILABLE, "interrupted before anything was reduced");
  return *failures > 0 ||
         error_set(err, ERROR_INVALID, "the graph does not fail: the test never exits with 0");
}

static void report(Cli *cli, const Reduction *reduction, int before, bool flaky, double seconds) {
  const char *path = reduction->context;
  int after = graph_op_count(reduction->repro.graph);
  if (!cli->json) {
    printf("%s\n%d ops to %d in %" PRId64 " runs and %.2f s%s: %s\n",
           reduction_text(reduction, &cli->arena), before, after, reduction->runs, seconds,
           reduction->finished ? "" : ", unfinished", path);
    fputs(thresholds_lines(&reduction->thresholds, &cli->arena), stdout);
    return;
  }
  json_t *object = json_pack("{si si sI sf sb sb}", "ops_before", before, "ops_after", after,
                             "runs", (json_int_t)reduction->runs, "seconds", seconds, "finished",
                             reduction->finished, "flaky", flaky);
  json_add_text(object, "file", path);
  json_add_thresholds(object, &reduction->thresholds);
  if (!reduction->test)
    json_add_text(object, "signature", failure_signature(&reduction->failure).text);
  json_print(object);
}

static bool reduce(Cli *cli, Reduction *reduction, Error *err) {
  double started = monotonic_seconds();
  int before = graph_op_count(reduction->repro.graph), runs, failures;
  if (!reduction->context) return error_set(err, ERROR_INVALID, "missing --out FILE");
  if (!output_spares_inputs(reduction->context, err) ||
      !find_failure(reduction, &runs, &failures, err))
    return false;
  bool flaky = failures < runs;
  if (flaky && reduction->attempts == 1)
    return error_set(err, ERROR_INVALID,
                     "the graph fails only sometimes, in %d of %d runs; with --repeat N each "
                     "candidate gets N runs to fail",
                     failures, runs);
  if (flaky)
    fprintf(stderr, "%s: note: the graph fails only sometimes, in %d of %d runs\n",
            cli->paths.items[0], failures, runs);
  if (!save(reduction, err) || !reduction_run(reduction, err) || !save(reduction, err))
    return false;
  report(cli, reduction, before, flaky, monotonic_seconds() - started);
  return true;
}

Status command_reduce(Cli *cli) {
  Reduction reduction = {.improved = save, .arena = &cli->arena};
  const char *out = NULL;
  uint64_t attempts = 1;
  double seconds = 0;
  Flag flags[] = {
      {"out", "FILE", "Where the smallest graph so far is kept", flag_text, .target = &out},
      {"test", "COMMAND", "Gets a graph's path last, and exits 0 while the failure stays",
       flag_text, .target = &reduction.test},
      {"repeat", "N", "Give each candidate N runs to fail (1)", flag_number, &attempts, .least = 1,
       .most = MOST_ATTEMPTS},
      {"time", "T", "Stop after this long, with the best so far", flag_duration,
       .target = &seconds},
      {0}};
  Usage usage = {.flags = flags,
                 .notes = "Without --test, the graph must fail as `assay check` would show, and "
                          "keeps that signature. Ctrl-C leaves the best result so far."};
  Status status = repro_load(cli, usage, true, &reduction.repro);
  if (status != STATUS_OK) return status;
  reduction.context = (void *)out;
  reduction.attempts = (int)attempts;
  reduction.interrupt = catch_interrupts();
  if (seconds) reduction.repro.deadline = monotonic_seconds() + seconds;
  Error err;
  if (!reduce(cli, &reduction, &err)) status = cli_fail(cli, cli->paths.items[0], &err);
  graph_free(reduction.repro.graph);
  return status;
}
