// assay fuzz: runs a campaign, with a live line of progress, and sums it up.
#include <inttypes.h>
#include <math.h>
#include <sched.h>

#include "engine/backends/common/backend.h"
#include "engine/backends/cuda/device/driver.h"
#include "engine/os/clock.h"
#include "fuzz/campaign/record.h"
#include "fuzz/cli/commands/commands.h"
#include "fuzz/cli/common/campaigns.h"
#include "fuzz/cli/common/print.h"
#include "fuzz/cli/common/progress.h"
#include "fuzz/cli/common/repros.h"
#include "fuzz/records/documents.h"
#include "fuzz/triage/triage.h"
#include "oracle/isolation/watchdog.h"
#include "oracle/subjects/exec/port.h"

static double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

static void print_progress(const CampaignResult *result) {
  const Totals *totals = &result->totals;
  int findings = result->findings.list.count;
  progress_say("%" PRId64 " graphs  %.0f/s  %.1f%% passed  %d finding%s", totals->graphs,
               ratio(totals->graphs, result->seconds),
               100 * ratio(totals->counts.verdicts[VERDICT_PASS], totals->graphs), findings,
               plural(findings));
}

typedef struct {
  const CampaignOptions *options;
  CampaignResult *result;
  double saved_at;
} Saving;

// The record is how a night shows the progress, and what its report has if the triage is stopped.
static bool note_triage(const Triage *triage, const Finding *group, int left, Error *err) {
  Saving *saving = triage->context;
  progress_say("finding the causes: %d left; the last was %s", left,
               group->cause ? group->cause : "not repeatable");
  if (monotonic_seconds() < saving->saved_at + 1) return true;
  saving->saved_at = monotonic_seconds();
  return record_save(saving->options, saving->result, err);
}

static void print_finding(const Finding *finding) {
  print_failure(finding->path, &finding->failure, finding->command);
  if (finding->cause)
    printf("  cause: %s, in a graph of %d op%s%s\n", finding->cause, finding->ops,
           plural(finding->ops),
           finding->is_cut_short ? " that a limit kept from shrinking further" : "");
  if (finding->layer) printf("  layer: %s\n", finding->layer);
  SCOPED(Arena) arena = {0};
  LIST_EACH (const Threshold, threshold, finding->thresholds)
    printf("  %s\n", threshold_text(threshold, &arena));
  printf("  seen %" PRId64 " time%s%s\n", finding->hits, plural(finding->hits),
         finding->is_flaky ? "; flaky: a second run did not fail in the same way" : "");
}

static const char *grounds_of(const CampaignResult *result, const char *noun, Arena *arena) {
  const Totals *totals = &result->totals;
  int findings = findings_by_cause(&result->findings, arena).count;
  int64_t passed = totals->counts.verdicts[VERDICT_PASS];
  if (findings)
    return arena_printf(arena, "%d finding%s in %" PRId64 " %s%s", findings, plural(findings),
                        totals->graphs, noun, plural(totals->graphs));
  const char *shortfall = counts_shortfall(&totals->counts, noun, arena);
  if (shortfall && result->last_error.kind != ERROR_NONE)
    return arena_printf(arena, "%s. For example: %s", shortfall, result->last_error.message);
  if (shortfall) return shortfall;
  // Such a target has checks of its own, and no enclosures.
  if (!totals->tally.all.elements)
    return arena_printf(arena, "%" PRId64 " %s%s met every check", passed, noun, plural(passed));
  return counts_worth_text(&totals->counts, noun, arena);
}

static void print_counts(Cli *cli, const CampaignOptions *options, const CampaignResult *result) {
  const Totals *totals = &result->totals;
  printf("%s in %.1f s: %.4g per CPU-second, at most %.0f MB\n",
         counts_text(&totals->counts, &cli->arena), result->seconds,
         ratio(totals->graphs, result->cpu_seconds), result->peak_bytes / 1e6);
  if (!options->guided || totals->live_ops > 0) {
    printf("on average %.1f live ops a graph and %.0f elements a tensor\n",
           ratio(totals->live_ops, totals->graphs), ratio(totals->tensor_elements, totals->graphs));
    if (totals->large.graphs)
      printf("%" PRId64 " large graph%s\n", totals->large.graphs, plural(totals->large.graphs));
    print_decided("element", &totals->tally.all);
    print_decided("float element", &totals->tally.floats);
    print_checks(&totals->tally);
  }
  if (totals->port_seconds > 0)
    printf("%.1f%% of the workers' time went to ports, and the rest to Assay\n",
           100 * ratio(totals->port_seconds, totals->seconds));
}

static void print_summary(Cli *cli, const CampaignOptions *options, const CampaignResult *result) {
  FindingList findings = findings_by_cause(&result->findings, &cli->arena);
  LIST_EACH (const Finding, finding, findings) print_finding(finding);
  bool of_graphs = !options->guided || options->guided->target->takes_graphs;
  printf("%s: %s (seed %" PRIu64 "%s)\n", verdict_name(campaign_verdict(result)),
         grounds_of(result, of_graphs ? "graph" : "input", &cli->arena), options->seed,
         result->interrupted   ? ", interrupted"
         : result->was_resumed ? ", resumed"
                               : "");
  size_t features = json_object_size(result->features);
  if (cli->verbose && features) printf("%zu feature%s reached\n", features, plural((int)features));
  if (cli->verbose) print_counts(cli, options, result);
}

static void note_unreached_ops(Cli *cli, const GenerateOptions *generate,
                               const Coverage *coverage) {
  bool is_reached[GRAPH_OP_COUNT] = {0};
  for (int op = 0; op < GRAPH_OP_COUNT; op++)
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
      is_reached[op] |= coverage->cells[op][dtype] != 0;
  note_untested_ops(cli, generate, is_reached);
}

static uint64_t usable_cores(void) {
  cpu_set_t cores;
  int count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
  return count < MAX_JOBS ? count : MAX_JOBS;
}

static int count_jobs(const Cli *cli, const Planner *planner, uint64_t given) {
  int jobs = (int)(given ? given : usable_cores());
  LIST_EACH (const Subject, subject, planner->subjects) {
    GpuInfo gpu;
    if (jobs == 1 || subject_backend(subject) != &cuda_backend ||
        !driver_probe(&gpu, &(Error){0}) || !gpu.is_exclusive)
      continue;
    fprintf(stderr, "%s: note: the GPU is in exclusive-process mode, so there is one worker\n",
            cli->name);
    jobs = 1;
  }
  return jobs;
}

static bool fuzz_and_triage(const CampaignOptions *options, Triage triage, CampaignResult *result,
                            Error *err) {
  triage.groups.findings = &result->findings;
  triage.context = &(Saving){options, .result = result};
  for (bool has_run = campaign_run(options, result, err); has_run;
       has_run = campaign_go_on(options, result, err)) {
    if (triage.most_reductions && !triage_run(&triage, err)) return false;
    if (!campaign_can_go_on(options, result))
      return findings_write_models(&result->findings, &options->planner->subjects, err);
  }
  return false;
}

static Status run_campaign(Cli *cli, CampaignOptions *options, const GenerateOptions *generate,
                           int reductions, double reduce_seconds) {
  options->progress = print_progress;
  options->interrupt = catch_interrupts();
  CampaignResult result;
  Error err;
  Triage triage = {options->planner,   options->known,         reductions,
                   options->timeout,   reduce_seconds,         options->deadline,
                   options->interrupt, .progress = note_triage};
  bool finished = fuzz_and_triage(options, triage, &result, &err);
  result.is_finished = finished && !*options->interrupt;
  finished = finished && record_save(options, &result, &err);
  if (finished && !options->guided && !result.findings.list.count)
    note_unreached_ops(cli, generate, &result.coverage);

  if (cli->json) {
    json_t *object = record_summary(options, &result);
    if (!finished) json_add_error(object, NULL, &err);
    json_print(object);
  } else if (finished || result.findings.list.count > 0) {
    print_summary(cli, options, &result);
  }
  Status status = status_of_verdict(campaign_verdict(&result));
  campaign_free(&result);
  if (finished) return status;
  fprintf(stderr, "%s\n", cli_error_text(cli, NULL, &err));
  return status_of_error(&err);
}

// A guided engine runs its whole corpus again and again, under sanitizers, so a few large graphs
// would take all its time.
static void keep_graphs_small(Cli *cli, GenerateOptions *generate) {
  if (generate->sizes == SIZES_LARGE)
    fprintf(stderr, "%s: note: only the built-in engine draws large graphs\n", cli->name);
  generate->sizes = SIZES_SMALL;
}

Status command_fuzz(Cli *cli) {
  CampaignOptions options = {.shard = {0, 1}, .folder = "assay-out", .known = &cli->known};
  uint64_t runs = 0, reductions = 50, max_findings = MOST_FINDINGS;
  double started = monotonic_seconds(), total_seconds = 0, reduce_seconds = 120;
  WorkerFlags workers;
  Toggle feedback = TOGGLE_UNSET;
  TextList replayed = {0};
  const char *engine = "builtin", *target = "graph", *corpus = NULL;
  Settings settings = settings_default();
  GenerateOptions generate;
  Flag flags[] = {
      {"time", "T", "Stop after this long (1m, without --runs)", flag_duration,
       .target = &options.seconds, .roles = KEEPS_CAMPAIGN},
      {"total-time", "T", "End the replays, the fuzzing and the triage within this long",
       flag_duration, .target = &total_seconds, .roles = KEEPS_CAMPAIGN},
      {"runs", "N", "Stop after this many graphs", flag_number, &runs, .least = 1,
       .most = INT64_MAX / 2, .roles = KEEPS_CAMPAIGN},
      {"max-findings", "N", "Stop once there are this many findings (2000)", flag_number,
       &max_findings, .least = 1, .most = INT32_MAX, .roles = KEEPS_CAMPAIGN},
      {"seed", "N", "Decides every graph (0)", flag_number, &options.seed, .least = 0,
       .most = UINT64_MAX},
      {"out", "DIR", "Keep findings in DIR/findings (assay-out)", flag_text,
       .target = &options.folder, .roles = OUT_FLAG},
      {"triage", "N", "Group findings by cause, reducing at most N; 0 leaves them as found (50)",
       flag_number, &reductions, .least = 0, .most = INT32_MAX, .roles = KEEPS_CAMPAIGN},
      {"reduce-time", "T", "Keep the best so far after reducing one finding this long (2m)",
       flag_duration, .target = &reduce_seconds, .roles = KEEPS_CAMPAIGN},
      {"engine", "NAME", "builtin (the default), libfuzzer or afl", flag_text, .target = &engine},
      {"target", "NAME",
       "graph (the default), shape, spec, estimates, kernel, api, written, symbolic, rules or "
       "parse",
       flag_text, .target = &target},
      {"replay", "PATH", "Check these graphs first", flag_list, .target = &replayed,
       .roles = KEEPS_CAMPAIGN},
      {"feedback", "on|off",
       "Choose graphs by novelty and by a port's features (on for a port that gives feedback)",
       flag_toggle, .target = &feedback},
      {"corpus", "DIR", "Keep the corpus under this folder (that of --out)", flag_text,
       .target = &corpus, .roles = KEEPS_CAMPAIGN},
      {"resume", NULL, "Go on with the campaign in DIR even if it has finished", flag_switch,
       .target = &options.must_resume},
      {"shard", "I/N", "Take every Nth graph, from graph I on", flag_shard,
       .target = &options.shard, .roles = KEEPS_CAMPAIGN},
      {0}};
  Usage usage = {.notes =
                     "The backend is cpu-quick unless --backend names others. The options of "
                     "the compiler vary from graph to graph, apart from those that flags give.",
                 .flags = worker_flags(cli, flags, &workers),
                 .settings = &settings,
                 .generate = &generate,
                 .has_summary = true};
  Error err;
  Planner planner;
  GuidedEngine guided;
  if (!cli_parse(cli, &usage, &err)) return cli_fail(cli, NULL, &err);
  if (workers.slurm) { // the nodes may have backends that this machine lacks
    RunFolder folder;
    return run_folder_open(cli, options.folder, NULL, false, &folder, &err)
               ? run_on_slurm(cli, &folder, (int)workers.slurm, "")
               : cli_fail(cli, NULL, &err);
  }
  if (!guided_find(engine, target, &cli->arena, &guided, &err)) return cli_fail(cli, NULL, &err);
  if (guided.program) keep_graphs_small(cli, &generate);
  if (!settings_adopt(&settings, guided.target->options, &cli->arena, &err) ||
      !planner_init(&planner, &settings, &generate, &cli->arena, &err))
    return cli_fail(cli, NULL, &err);
  LIST_EACH (const char *const, path, replayed)
    if (!graph_files_gather(*path, &cli->arena, &options.replayed, &err))
      return cli_fail(cli, NULL, &err);
  options.identity = given_text(cli, KEEPS_CAMPAIGN);
  options.timeout = workers.timeout;
  guided.corpus = corpus_folder(guided.target, corpus ? corpus : options.folder, &cli->arena);
  const PortInfo *port = subject_port(&planner.subjects.items[0]);
  if (!guided.program && (feedback ? feedback == TOGGLE_ON : port && port->gives_feedback))
    options.corpus = guided.corpus;
  watchdog_limit_memory((int64_t)workers.memory * 1000000);
  planner.longest_run = fmax(DEFAULT_LONGEST_RUN, options.timeout);
  options.planner = &planner;
  options.guided = guided.program ? &guided : NULL;
  options.jobs = count_jobs(cli, &planner, workers.jobs);
  options.max_findings = (int)max_findings;
  options.runs = runs ? (int64_t)runs : INT64_MAX / 2;
  if (options.seconds == 0) options.seconds = runs || total_seconds ? INFINITY : 60;
  if (total_seconds) options.deadline = started + total_seconds;
  return run_campaign(cli, &options, &generate, (int)reductions, reduce_seconds);
}
