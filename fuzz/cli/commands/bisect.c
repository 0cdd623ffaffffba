// assay bisect: names the commit at which a graph starts to fail, to drift, to cost more or to
// pass.
#include "regress/bisect/bisect.h"

#include <string.h>

#include "engine/graph/build.h"
#include "engine/os/clock.h"
#include "fuzz/cli/commands/commands.h"
#include "fuzz/cli/common/repros.h"
#include "fuzz/records/documents.h"

enum { MOST_RUNS = 10000 };

static bool flag_measures(Cli *cli, const Flag *flag, const char *text, Error *err) {
  unsigned *measures = flag->target;
  char *rest = arena_printf(&cli->arena, "%s", text);
  for (const char *name; (name = strsep(&rest, ","));) {
    unsigned named = 0;
    for (Measure m = 0; m < MEASURE_COUNT; m++)
      if (strcmp(name, measure_names[m]) == 0 || strcmp(name, "any") == 0) named |= 1u << m;
    if (!named)
      return error_set(err, ERROR_INVALID,
                       "'%s' is not kernels, flops, traffic, footprint, peak or any", name);
    *measures |= named;
  }
  return true;
}

static void print_step(const TestedCommit *step, bool seeks_fix) {
  fprintf(stderr, "%-*s %.12s %s%s\n", seeks_fix ? 6 : 4, mark_name(step->mark, seeks_fix),
          step->commit, step->title, step->was_cached ? " (cached)" : "");
  if (*step->reason)
    fprintf(stderr, "       %.*s\n", (int)strcspn(step->reason, "\n"), step->reason);
}

static void print_json(const Bisection *bisection, const BisectOptions *options) {
  json_t *steps = json_array(), *candidates = json_array();
  for (int i = 0; i < bisection->steps.count; i++) {
    const TestedCommit *step = &bisection->steps.items[i];
    json_t *entry =
        json_pack("{ss ss sb}", "commit", step->commit, "mark",
                  mark_name(step->mark, options->seeks_fix), "cached", step->was_cached);
    json_add_text(entry, "reason", step->reason);
    json_array_append_new(steps, entry);
  }
  for (int i = 0; i < bisection->candidates.count; i++)
    json_array_append_new(candidates, json_string(bisection->candidates.items[i]));
  const TestedCommit *culprit = bisection->culprit;
  json_t *object = json_pack("{ss? so so}", "commit", culprit ? culprit->commit : NULL,
                             "candidates", candidates, "steps", steps);
  if (culprit) json_add_text(object, "title", culprit->title);
  if (culprit) json_add_text(object, "reason", culprit->reason);
  json_print(object);
}

static void print_result(const Bisection *bisection, const BisectOptions *options) {
  const TestedCommit *culprit = bisection->culprit;
  const char *sought = options->seeks_fix ? "fixed" : "bad";
  if (culprit) {
    printf("%s is the first %s %s\n  %s\n", culprit->commit, sought,
           options->package ? "release" : "commit", culprit->title);
    if (*culprit->reason) printf("  %s\n", culprit->reason);
    return;
  }
  printf("%s that cannot be tested hide the first %s one. It is one of:\n",
         options->package ? "Releases" : "Commits", sought);
  for (int i = 0; i < bisection->candidates.count; i++)
    printf("  %s\n", bisection->candidates.items[i]);
}

typedef struct {
  const char *good, *bad, *broken, *fixed;
} Ends;

static bool choose_ends(const Ends *ends, BisectOptions *options, Error *err) {
  options->seeks_fix = ends->broken || ends->fixed;
  options->old = options->seeks_fix ? ends->broken : ends->good;
  options->new = options->seeks_fix ? ends->fixed : ends->bad;
  if (!options->new && !options->package) options->new = "HEAD";
  if (options->seeks_fix && (ends->good || ends->bad))
    return error_set(err, ERROR_INVALID,
                     "give --good and --bad, or --broken and --fixed, not both");
  if (options->seeks_fix && (options->most_drift >= 0 || options->measures))
    return error_set(err, ERROR_INVALID, "--ulp and --worse compare with a --good commit");
  return options->old ||
         error_set(err, ERROR_INVALID, "missing --%s REV", options->seeks_fix ? "broken" : "good");
}

static Status bisect(Cli *cli, Repro *repro, const Ends *ends, double seconds,
                     BisectOptions *options) {
  Error err;
  Bisection bisection;
  if (!choose_ends(ends, options, &err)) return cli_fail(cli, NULL, &err);
  if (!repro_settle_elsewhere(cli, repro, &err)) return cli_fail(cli, cli->paths.items[0], &err);
  repro->extras = ALL_EXTRAS;
  if (backend_is_port(repro->settings.backends)) {
    options->project.program = NULL;
    // A port in Python has nothing to build.
    if (options->project.build == usual_build)
      options->project.build = "[ ! -e Makefile ] || make -j\"$(nproc)\"";
  } else if (options->package) {
    error_set(&err, ERROR_INVALID, "--package needs a port as the --backend");
    return cli_fail(cli, NULL, &err);
  }
  options->project.interrupt = catch_interrupts();
  if (seconds) repro->deadline = interrupt_after(seconds);
  if (!bisect_run(repro, options, &cli->arena, &bisection, &err)) {
    if (deadline_has_passed(repro->deadline))
      error_set(&err, ERROR_UNAVAILABLE, "the time ran out");
    return cli_fail(cli, NULL, &err);
  }
  (cli->json ? print_json : print_result)(&bisection, options);
  return bisection.culprit ? STATUS_OK : STATUS_UNAVAILABLE;
}

Status command_bisect(Cli *cli) {
  BisectOptions options = {.progress = print_step};
  Ends ends = {0};
  double seconds = 0;
  uint64_t runs = 1, ulp = UINT64_MAX;
  Flag flags[] = {
      {"good", "REV", "A commit at which the graph is right", flag_text, .target = &ends.good},
      {"bad", "REV", "A later one at which it is not (HEAD)", flag_text, .target = &ends.bad},
      {"broken", "REV", "To find a fix: a commit at which the graph fails", flag_text,
       .target = &ends.broken},
      {"fixed", "REV", "A later one at which it is right (HEAD)", flag_text, .target = &ends.fixed},
      {"package", "NAME", "Bisect the releases of this Python package, and not commits", flag_text,
       .target = &options.package},
      {"any-failure", NULL, "A commit that fails in another way is bad too, and is not skipped",
       flag_switch, .target = &options.takes_any_failure},
      {"time", "T", "Give up after this long", flag_duration, .target = &seconds},
      {"repeat", "N", "A commit is bad if any of N runs is (1)", flag_number, &runs, .least = 1,
       .most = MOST_RUNS},
      {"ulp", "N", "Bad means a drift of more than N ULP from the good commit's results",
       flag_number, &ulp, .least = 0, .most = INT64_MAX},
      {"worse", "A,B", "Bad means more kernels, flops, traffic, footprint or peak; or any",
       flag_measures, .target = &options.measures},
      {0}};
  Usage usage = {.flags = project_flags(cli, flags, &options.project),
                 .notes = "Commits are built in a temporary worktree, and judged by this build's "
                          "oracle. The backend is cpu-quick unless the file or --backend names "
                          "another; the path of a port is relative to the worktree."};
  Repro repro;
  Status status = repro_load(cli, usage, false, &repro);
  options.runs = (int)runs;
  options.most_drift = ulp == UINT64_MAX ? -1 : (double)ulp;
  if (status == STATUS_OK) status = bisect(cli, &repro, &ends, seconds, &options);
  graph_free(repro.graph);
  return status;
}
