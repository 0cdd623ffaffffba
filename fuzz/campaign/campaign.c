#include "fuzz/campaign/campaign.h"

#include <cblas.h>
#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/graph/text.h"
#include "engine/os/clock.h"
#include "engine/os/folder.h"
#include "engine/os/shared_memory.h"
#include "engine/os/usage.h"
#include "fuzz/campaign/record.h"
#include "fuzz/records/adopt.h"
#include "oracle/isolation/watchdog.h"
#include "oracle/subjects/exec/port.h"

// When this many graphs have all been unsupported or invalid, the options are at fault.
enum { HOPELESS_AFTER = 200, MOST_SAMPLES = 256 };
#define SAVE_SECONDS 1.0
#define PROGRESS_SECONDS 0.25
#define INTERRUPT_GRACE_SECONDS 0.5

typedef struct {
  const CampaignOptions *options;
  SharedMemory shared;
  SharedState *state;
  Watchdog workers[MAX_JOBS];
  int starting; // the job that a new child is to do
  double saved_at, cpu_before;
  CampaignResult *result;
  Error *err;
} Campaign;

static void work(void *context, int reports) {
  Campaign *campaign = context;
  const CampaignOptions *options = campaign->options;
  Worker worker = {options->planner, campaign->state, &campaign->state->slots[campaign->starting],
                   .reports = reports};
  if (options->guided)
    guided_run(options->guided, &worker, campaign->shared.file, options->folder);
  else
    worker_generate(&worker, options->corpus);
}

static bool start_worker(Campaign *campaign, int job) {
  campaign->starting = job;
  campaign->state->slots[job].must_restart = false;
  return watchdog_start(&campaign->workers[job], &campaign->state->slots[job].activity, work,
                        campaign, campaign->err);
}

static void gather_totals(Campaign *campaign) {
  campaign->result->totals = ledger_sum(&campaign->result->ledger);
  for (int job = 0; job < campaign->options->jobs; job++)
    totals_add(&campaign->result->totals, &campaign->state->slots[job].totals);
  campaign->result->coverage = campaign->state->coverage;
}

static bool save(Campaign *campaign) {
  CampaignResult *result = campaign->result;
  campaign->saved_at = result->seconds;
  gather_totals(campaign);
  pid_t workers[MAX_JOBS];
  for (int job = 0; job < campaign->options->jobs; job++)
    workers[job] = campaign->workers[job].child.pid;
  usage_reap_orphans(workers, campaign->options->jobs, false);
  json_decref(result->features);
  result->features = json_of_features(&campaign->state->features);
  result->cpu_seconds = usage_cpu_seconds(&result->peak_bytes) - campaign->cpu_before;
  return record_save(campaign->options, campaign->result, campaign->err);
}

static bool keep_finding(Campaign *campaign, const FailureReport *report, const char *text) {
  CampaignPlan plan = plan_draw(campaign->options->planner, report->seed);
  if (report->skips_compiler_opt)
    plan.settings.compile.skips_compiler_opt = plan.settings.given[SETTING_COMPILER_OPT] = true;
  Occurrence occurrence = {&report->failure, &plan.settings, report->seed, text,
                           .length = report->text_size - 1};
  return findings_add(&campaign->result->findings, &occurrence)->is_written || save(campaign);
}

static void explain_generating(const Campaign *campaign, const CampaignPlan *plan, int64_t index,
                               Failure *failure) {
  const Planner *planner = campaign->options->planner;
  if (campaign->options->corpus && !plan->is_large)
    failure_explain(failure, "while making or mutating a candidate for graph %" PRId64, index);
  else
    failure_explain(failure,
                    "while making the graph of `assay gen --seed %" PRIu64 " --first %" PRId64
                    " --sizes %s --backend %s`",
                    campaign->state->seed, index, sizes_names[planner->generate.sizes],
                    planner->pinned.backends);
}

// The graph is made again from its seed, unless the worker left its text, or died in making it.
static bool keep_fatal_graph(Campaign *campaign, WorkerSlot *slot, const Failure *failure) {
  const Planner *planner = campaign->options->planner;
  const ChosenGraph *chosen = &slot->chosen[slot->next - slot->first];
  int64_t index = shard_graph_number(campaign->state, slot->next++);
  CampaignPlan plan = plan_of_graph(planner, campaign->state->seed, index);
  totals_add_outcome(&slot->totals, &(Outcome){.verdict = VERDICT_FAIL}, NULL, plan.seed);
  slot->totals.large.graphs += plan.is_large;
  FailureReport report = {plan.seed, *failure, 1, slot->skips_compiler_opt};
  InputSetId set = slot->input_set;
  slot->skips_compiler_opt = false, slot->input_set = (InputSetId){0};
  if (!chosen->length && slot->activity.phase == PHASE_GENERATING) {
    explain_generating(campaign, &plan, index, &report.failure);
    return keep_finding(campaign, &report, "");
  }
  SCOPED(Graph) *graph = chosen->length
                             ? graph_parse(chosen->chars, chosen->length, NULL, campaign->err)
                             : plan_generate(planner, &plan, NULL);
  if (graph && set.number) graph_redraw_inputs(graph, plan.seed, set, &graph->arena);
  char *text = graph ? graph_to_text(graph) : NULL;
  if (!text) return error_set(campaign->err, ERROR_NO_MEMORY, "out of memory");
  report.text_size += strlen(text);
  bool kept = keep_finding(campaign, &report, text);
  free(text);
  return kept;
}

static bool keep_fatal_input(Campaign *campaign, WorkerSlot *slot, const Failure *failure) {
  SharedState *state = campaign->state;
  if (!slot->input_size)
    return error_set(campaign->err, ERROR_UNAVAILABLE, "%s broke before it had an input: %s",
                     campaign->options->guided->program, failure->detail);
  // The next worker reads the same corpus, and must get past this input.
  state->fatal[state->fatal_count % MAX_FATAL_INPUTS] = slot->input_seed;
  state->fatal_count++;
  totals_add_outcome(&slot->totals, &(Outcome){.verdict = VERDICT_FAIL}, NULL, slot->input_seed);
  SCOPED(Graph) *graph =
      slot->input_set.number ? graph_parse(slot->input, slot->input_size, NULL, &(Error){0}) : NULL;
  if (graph) graph_redraw_inputs(graph, slot->input_seed, slot->input_set, &graph->arena);
  char *redrawn = graph ? graph_to_text(graph) : NULL;
  FailureReport report = {slot->input_seed, *failure,
                          .text_size = (redrawn ? strlen(redrawn) : slot->input_size) + 1};
  bool kept = keep_finding(campaign, &report, redrawn ? redrawn : slot->input);
  free(redrawn);
  slot->input_size = 0, slot->input_set = (InputSetId){0};
  return kept;
}

static bool replace_worker(Campaign *campaign, int job, Failure *failure) {
  WorkerSlot *slot = &campaign->state->slots[job];
  if (slot->batching) {
    slot->batching = false;
    slot->one_by_one = true;
  } else if (!(campaign->options->guided ? keep_fatal_input(campaign, slot, failure)
                                         : keep_fatal_graph(campaign, slot, failure))) {
    return false;
  }
  return campaign->state->stop || start_worker(campaign, job);
}

// Reads one message from a worker, or handles its exit.
static bool hear_worker(Campaign *campaign, int job) {
  const Child *child = &campaign->workers[job].child;
  FailureReport report;
  FinishedRange range;
  bool has_message = child_receive(child, &range, sizeof range);
  if (has_message && range.first < range.end) {
    ledger_add(&campaign->result->ledger, &range, &campaign->result->findings.arena);
    return true;
  }
  if (has_message && child_receive(child, &report, sizeof report)) {
    char *text = malloc(report.text_size);
    if (!text) return error_set(campaign->err, ERROR_NO_MEMORY, "out of memory");
    bool kept =
        !child_receive(child, text, report.text_size) || keep_finding(campaign, &report, text);
    free(text);
    return kept;
  }
  if (!watchdog_finish(&campaign->workers[job], &report.failure))
    return replace_worker(campaign, job, &report.failure);
  return !campaign->state->slots[job].must_restart || campaign->state->stop ||
         start_worker(campaign, job);
}

static bool attend_workers(Campaign *campaign, int *alive) {
  int jobs = campaign->options->jobs;
  struct pollfd pipes[MAX_JOBS];
  for (int job = 0; job < jobs; job++) {
    const Child *child = &campaign->workers[job].child;
    pipes[job] = (struct pollfd){.fd = child->pid ? child->reports : -1, .events = POLLIN};
  }
  poll(pipes, jobs, WATCHDOG_POLL_MS);
  int64_t now = epoch_milliseconds() / WATCHDOG_POLL_MS * WATCHDOG_POLL_MS;
  if (campaign->state->coverage.now != now) campaign->state->coverage.now = now;
  *alive = 0;
  for (int job = 0; job < jobs; job++) {
    Watchdog *worker = &campaign->workers[job];
    bool is_stuck = worker->child.pid && watchdog_is_stuck(worker, campaign->options->timeout);
    if (pipes[job].revents) {
      if (!hear_worker(campaign, job)) return false;
    } else if (is_stuck) {
      Failure hang;
      watchdog_give_up(worker, &hang);
      if (!replace_worker(campaign, job, &hang)) return false;
    }
    *alive += worker->child.pid != 0;
  }
  return true;
}

// A backend that has broken, or a campaign that checks nothing, must not end as a clean one.
static bool is_worth_going_on(Campaign *campaign, int64_t patience) {
  const Totals *totals = &campaign->result->totals;
  const int64_t *verdicts = totals->counts.verdicts;
  bool hopeless = verdicts[VERDICT_UNSUPPORTED] + verdicts[VERDICT_INVALID] == totals->graphs &&
                  totals->graphs >= patience;
  for (int job = 0; job < campaign->options->jobs; job++) {
    const Error *error = &campaign->state->slots[job].last_error;
    if (error->kind != ERROR_NONE) campaign->result->last_error = *error;
    if (error->kind != ERROR_UNAVAILABLE && (!hopeless || error->kind == ERROR_NONE)) continue;
    *campaign->err = *error;
    if (hopeless) error_prefix(campaign->err, "no graph could be checked");
    return false;
  }
  return true;
}

// Samples thin out as the campaign goes on, so that its record stays small.
static void take_sample(Campaign *campaign, bool is_last) {
  CampaignResult *result = campaign->result;
  TimelinePoint sample = {epoch_milliseconds(), result->totals.graphs,
                          resident_bytes(getpid(), false)};
  int count = result->timeline.count;
  double gap = 1e3 * fmax(PROGRESS_SECONDS, 2 * result->seconds / MOST_SAMPLES);
  if (count && !is_last && (double)(sample.at - result->timeline.items[count - 1].at) < gap) return;
  for (int job = 0; job < campaign->options->jobs; job++)
    if (campaign->workers[job].bytes > sample.bytes) sample.bytes = campaign->workers[job].bytes;
  if (count >= MOST_SAMPLES) {
    for (int i = 0; i < count; i += 2) result->timeline.items[i / 2] = result->timeline.items[i];
    result->timeline.count = (count + 1) / 2;
  }
  LIST_PUSH(&result->findings.arena, &result->timeline, sample);
}

static bool supervise(Campaign *campaign, double started) {
  const CampaignOptions *options = campaign->options;
  CampaignResult *result = campaign->result;
  campaign->state->deadline = started + options->seconds;
  for (int job = 0; job < options->jobs; job++)
    if (!start_worker(campaign, job)) return false;

  double last_progress = 0, interrupted_at = 0, begun = monotonic_seconds();
  for (int alive = options->jobs; alive > 0;) {
    if (!attend_workers(campaign, &alive)) return false;
    result->seconds = monotonic_seconds() - started;
    gather_totals(campaign);
    take_sample(campaign, false);
    if (result->seconds > campaign->saved_at + SAVE_SECONDS && !save(campaign)) return false;
    if (!is_worth_going_on(campaign, alive ? HOPELESS_AFTER : 1)) return false;
    if (!result->interrupted) interrupted_at = result->seconds;
    result->interrupted = *options->interrupt;
    bool has_enough = result->findings.list.count >= options->max_findings;
    if (result->interrupted || has_enough || result->seconds >= options->seconds ||
        campaign_is_due_for_triage(options, result, begun))
      campaign->state->stop = true;
    if (campaign_is_past_grace(options, result, begun)) break;
    if (result->seconds > interrupted_at + INTERRUPT_GRACE_SECONDS) break;
    if (options->progress && result->seconds >= last_progress + PROGRESS_SECONDS) {
      options->progress(result);
      last_progress = result->seconds;
    }
  }
  return true;
}

static bool start(Campaign *campaign) {
  const CampaignOptions *options = campaign->options;
  CampaignResult *result = campaign->result;
  SharedState *state = campaign->state;
  state->seed = options->seed;
  state->shard = options->shard;
  state->runs =
      (options->runs - options->shard.index + options->shard.count - 1) / options->shard.count;
  state->claimed = result->ledger.settled;
  state->coverage = result->coverage;
  state->coverage.now = epoch_milliseconds();
  features_read(&state->features, result->features);
  if (options->corpus && !folder_make(options->corpus, campaign->err)) return false;
  openblas_set_num_threads(1); // the workers are the parallelism
  output_remove_drafts(result->findings.folder);
  gather_totals(campaign);
  take_sample(campaign, true);
  if (!save(campaign)) return false;
  LIST_EACH (const char *const, path, result->stale_groups)
    if (output_owns(result->findings.output, *path)) output_remove(result->findings.output, *path);
  result->stale_groups.count = 0;
  return !options->guided || guided_prepare(options->guided, state, options->planner,
                                            result->findings.output, options->jobs, campaign->err);
}

// Replays come on top of the campaign's time.
static bool replay_and_supervise(Campaign *campaign, double started) {
  double before_replay = monotonic_seconds();
  if (!campaign_replay(campaign->options, campaign->result, campaign->err)) return false;
  ports_stop();
  started += campaign->options->replayed.count ? monotonic_seconds() - before_replay : 0;
  return save(campaign) && supervise(campaign, started);
}

static bool run_workers(const CampaignOptions *options, bool (*steps)(Campaign *, double started),
                        CampaignResult *result, Error *err) {
  double started = monotonic_seconds() - result->seconds;
  Campaign campaign = {.options = options, .result = result, .err = err};
  if (!shared_memory_new(sizeof(SharedState) + options->jobs * sizeof(WorkerSlot), &campaign.shared,
                         err))
    return false;
  campaign.state = campaign.shared.memory;

  ports_stop(); // from here on, a child that is no worker is an orphan
  usage_adopt_orphans(true);
  campaign.cpu_before = usage_cpu_seconds(&result->peak_bytes) - result->cpu_seconds;
  bool finished = start(&campaign) && steps(&campaign, started);
  for (int job = 0; job < options->jobs; job++)
    if (campaign.workers[job].child.pid) child_kill(&campaign.workers[job].child);
  ports_stop();
  usage_reap_orphans(NULL, 0, true);
  usage_adopt_orphans(false);
  gather_totals(&campaign);
  take_sample(&campaign, true);
  result->cpu_seconds = usage_cpu_seconds(&result->peak_bytes) - campaign.cpu_before;
  finished = finished && save(&campaign);
  // The graphs of an unfinished range are counted, so a later round starts after all of them.
  result->next_round = (Ledger){campaign.state->claimed, .totals = result->totals};
  shared_memory_free(&campaign.shared);
  return finished;
}

bool campaign_run(const CampaignOptions *options, CampaignResult *out, Error *err) {
  *out = (CampaignResult){.findings.guided = options->guided,
                          .total_seconds = options->deadline - monotonic_seconds(),
                          .replays = json_pack("{s{} s{}}", "cases", "known")};
  Findings *findings = &out->findings;
  findings->folder = arena_printf(&findings->arena, "%s/findings", options->folder);
  findings->output = results_folder_open(options->folder, &findings->arena, err);
  return findings->output && record_resume(options, out, err) &&
         folder_make(findings->folder, err) && run_workers(options, replay_and_supervise, out, err);
}

bool campaign_go_on(const CampaignOptions *options, CampaignResult *result, Error *err) {
  result->ledger = result->next_round;
  return run_workers(options, supervise, result, err);
}

Verdict campaign_verdict(const CampaignResult *result) {
  SCOPED(Arena) arena = {0};
  bool falls_short = counts_shortfall(&result->totals.counts, "", &arena);
  return result->findings.list.count ? VERDICT_FAIL
         : falls_short               ? VERDICT_INCONCLUSIVE
                                     : VERDICT_PASS;
}

void campaign_free(CampaignResult *result) {
  json_decref(result->replays);
  json_decref(result->features);
  arena_free(&result->findings.arena);
}
