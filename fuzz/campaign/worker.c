#include "fuzz/campaign/worker.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "engine/graph/build.h"
#include "engine/graph/text.h"
#include "engine/os/clock.h"
#include "fuzz/campaign/batch.h"
#include "fuzz/campaign/corpus.h"
#include "fuzz/campaign/input_sets.h"
#include "oracle/isolation/watchdog.h"
#include "oracle/reference/interface/accept.h"
#include "oracle/subjects/exec/channel.h"
#include "oracle/subjects/exec/port.h"

void worker_report(const Worker *worker, uint64_t seed, const Failure *failure, const char *text,
                   size_t length) {
  FailureReport report = {seed, *failure, length + 1, worker->slot->skips_compiler_opt};
  child_send(worker->reports, &(FinishedRange){.first = worker->slot->next, worker->slot->next},
             sizeof(FinishedRange));
  child_send(worker->reports, &report, sizeof report);
  child_send(worker->reports, text, report.text_size);
}

void worker_report_graph(const Worker *worker, const PlannedGraph *planned,
                         const Failure *failure) {
  char *text = graph_to_text(planned->graph);
  CHECK(text, "out of memory");
  worker_report(worker, planned->plan.seed, failure, text, strlen(text));
  free(text);
}

static bool share_a_profile(const Subject *a, const Subject *b, const CheckOptions *options) {
  if (a == b) return true;
  Profile first = check_profile(a, options), second = check_profile(b, options);
  return profile_equal(&first, &second);
}

// Leaves the graph where the campaign finds it if this process dies. False if it is too long.
static bool leave_text(const Graph *graph, char *chars, size_t *size) {
  char *text = graph_to_text(graph);
  CHECK(text, "out of memory");
  size_t length = strlen(text);
  if (length <= MAX_INPUT_BYTES) memcpy(chars, text, length + 1);
  *size = length <= MAX_INPUT_BYTES ? length : 0;
  free(text);
  return *size;
}

Verdict worker_examine(Worker *worker, const PlannedGraph *planned) {
  const Subject *subjects = worker->planner->subjects.items;
  CheckOptions options = planned->plan.options;
  options.activity = &worker->slot->activity;
  Totals totals = {0};
  Outcome outcomes[2], *worst = NULL;
  // A fault in the compiler shows on every backend, and is one finding.
  for (int i = 0; i < worker->planner->subjects.count && !(worst && worst->verdict == VERDICT_FAIL);
       i++) {
    Prepared own = {0};
    PriorWork prior = {.prepared = planned->prepared[i] ? planned->prepared[i] : &own};
    if (share_a_profile(&subjects[0], &subjects[i], &options)) prior.reference = planned->reference;
    Outcome *outcome = &outcomes[worst == &outcomes[0]];
    check_graph(planned->graph, &subjects[i], &options, prior, outcome);
    (i == 0 ? tally_add : tally_add_work)(&totals.tally, &outcome->tally);
    if (planned->reference)
      coverage_add_graph(&worker->state->coverage, planned->graph, planned->reference, outcome);
    if (outcome->verdict == VERDICT_FAIL) worker_report_graph(worker, planned, &outcome->failure);
    check_input_sets(worker, planned, &subjects[i], prior.prepared, outcome);
    subject_release(&own);
    if (!worst || outcome_is_worse(outcome, worst)) worst = outcome;
    // A crash may have corrupted this process, unless it happened in a port's own process.
    worker->slot->must_restart = outcome->verdict == VERDICT_FAIL &&
                                 outcome->failure.check == CHECK_CRASH &&
                                 !subject_port(&subjects[i]);
    if (outcome->verdict != VERDICT_FAIL && outcome->verdict != VERDICT_PASS &&
        worker->slot->last_error.kind != ERROR_UNAVAILABLE)
      worker->slot->last_error = outcome->error;
  }
  CHECK(worst, "a campaign has no subject");
  if (!verdict_has_run(worst->verdict)) totals.tally = (Tally){0};
  if (planned->plan.is_large) {
    totals.large.graphs = 1;
    totals.large.elements = totals.tally.all.elements;
    totals.large.decided = counts_decided(&totals.tally.all);
  }
  if (planned->reference)
    totals_add_graph(&totals, planned->graph, planned->reference, planned->plan.seed);
  totals_add_outcome(&totals, worst, planned->graph, planned->plan.seed);
  totals_add(&worker->slot->totals, &totals);
  return worst->verdict;
}

static struct {
  FeatureTable *table;
  const Feature *first_hit; // one that the current graph was the first to reach; or NULL
} watched;

static void count_feature(const char *name) {
  Feature *feature = feature_named(watched.table, name);
  if (feature && feature->hits++ == 0) watched.first_hit = feature;
}

// A graph that fails is not kept, since its mutants would mostly find the same fault again.
static void examine_and_keep(Worker *worker, const PlannedGraph *planned) {
  watched.first_hit = NULL;
  bool is_clean = verdict_is_clean(worker_examine(worker, planned));
  if (!worker->feedback || !watched.first_hit || !is_clean || planned->plan.is_large) return;
  if (!feedback_keep(worker->feedback, planned->graph, watched.first_hit)) return;
  char *text = graph_to_text(planned->graph);
  CHECK(text, "out of memory");
  Error *err = &worker->slot->last_error;
  if (!corpus_add(worker->feedback->folder, text, strlen(text), ".graph", err))
    err->kind = ERROR_UNAVAILABLE; // which ends the campaign
  free(text);
}

// A worker that replaces another finds the choices of its batch in `text`. A graph that is too long
// to be left there gives way to that of the seed.
static bool choose_graph(Worker *worker, ChosenGraph *text, PlannedGraph *planned) {
  const Planner *planner = worker->planner;
  GenerateOptions options = plan_generate_options(planner, &planned->plan);
  Graph *graph = text->length ? graph_parse(text->chars, text->length, NULL, &(Error){0})
                              : feedback_choose(worker->feedback, planned->plan.seed, &options);
  CHECK(graph, "out of memory");
  if (!leave_text(graph, text->chars, &text->length)) return graph_free(graph), false;
  Profile profile = check_profile(&planner->subjects.items[0], &planned->plan.options);
  planned->graph = graph;
  planned->reference = reference_accept(graph, &profile, &(Error){0});
  CHECK(planned->reference, "a chosen graph is not valid");
  return true;
}

static bool is_time_to_stop(const SharedState *state) {
  return state->stop || monotonic_seconds() >= state->deadline;
}

// Generates up to `count` graphs, and says how many. Each keeps its enclosures until it is checked,
// so a batch ends early once those are large.
static int generate_batch(Worker *worker, const RuleObserver *observer, PlannedGraph *batch,
                          int count) {
  enum { MOST_LARGE = 32 }; // since they are slow to compile
  const double most_bytes = 64e6;
  WorkerSlot *slot = worker->slot;
  double bytes = 0;
  int made = 0;
  for (int large = 0; made < count && bytes < most_bytes && large < MOST_LARGE; made++) {
    PlannedGraph *planned = &batch[made];
    int64_t number = shard_graph_number(worker->state, slot->next + made);
    *planned = (PlannedGraph){.plan = plan_of_graph(worker->planner, worker->state->seed, number)};
    planned->plan.options.compile.observer = observer;
    activity_enter(&slot->activity, PHASE_GENERATING, "", "");
    if (planned->plan.is_large) activity_allow(&slot->activity, LARGE_GRAPH_MOST_SECONDS, 0);
    ChosenGraph *text = &slot->chosen[slot->next + made - slot->first];
    if (worker->feedback && !planned->plan.is_large && choose_graph(worker, text, planned))
      continue;
    planned->graph = plan_generate(worker->planner, &planned->plan, &planned->reference);
    if (!planned->plan.is_large) continue;
    large++;
    SCOPED(Arena) scratch = {0};
    bytes += reference_cost(planned->reference, &scratch).bytes;
  }
  return made;
}

static void work_through(Worker *worker, int count) {
  const Planner *planner = worker->planner;
  WorkerSlot *slot = worker->slot;
  PlannedGraph planned_graphs[MAX_BATCH];
  Prepared prepared[MAX_SUBJECTS][MAX_BATCH];

  RuleObserver observer = {coverage_add_firing, &worker->state->coverage};

  slot->batching = count > 1;
  count = generate_batch(worker, &observer, planned_graphs, count);
  for (int i = 0; count > 1 && i < planner->subjects.count; i++)
    batch_prepare(worker, i, planned_graphs, count, prepared[i]);
  slot->batching = false;

  for (int i = 0; i < count; i++) {
    bool is_left_over = slot->must_restart || is_time_to_stop(worker->state);
    slot->skips_compiler_opt = planned_graphs[i].plan.options.compile.skips_compiler_opt;
    if (!is_left_over) examine_and_keep(worker, &planned_graphs[i]);
    slot->skips_compiler_opt = false;
    for (int j = 0; j < planner->subjects.count; j++)
      if (planned_graphs[i].prepared[j]) subject_release(planned_graphs[i].prepared[j]);
    reference_free(planned_graphs[i].reference);
    graph_free(planned_graphs[i].graph);
    slot->next += !is_left_over;
  }
}

static bool claim_graphs(Worker *worker) {
  int batch = 1;
  for (int i = 0; i < worker->planner->subjects.count; i++)
    if (worker->planner->subjects.items[i].batch > batch)
      batch = worker->planner->subjects.items[i].batch;
  WorkerSlot *slot = worker->slot;
  if (slot->first < slot->end)
    child_send(worker->reports, &(FinishedRange){slot->first, slot->end, slot->totals},
               sizeof(FinishedRange));
  slot->first = slot->end;
  slot->totals = (Totals){0};
  int64_t first = atomic_fetch_add(&worker->state->claimed, batch), runs = worker->state->runs;
  if (first >= runs) return false;
  slot->first = slot->next = first;
  slot->end = runs - first < batch ? runs : first + batch;
  slot->one_by_one = false;
  for (int i = 0; worker->feedback && i < batch; i++) slot->chosen[i].length = 0;
  return true;
}

// Each graph would otherwise give its memory back to the kernel, and fault it in again. And idle
// OpenMP threads would spin from one threaded kernel to the next, on the other workers' cores.
static void tune_process(void) {
  enum { KEPT_BYTES = 32 << 20 };
  mallopt(M_TRIM_THRESHOLD, KEPT_BYTES);
  mallopt(M_MMAP_THRESHOLD, KEPT_BYTES / 4);
  setenv("OMP_WAIT_POLICY", "passive", false);
}

void worker_generate(Worker *worker, const char *corpus) {
  tune_process();
  WorkerSlot *slot = worker->slot;
  SCOPED(Feedback) feedback =
      corpus ? feedback_new(corpus, &worker->state->patterns) : (Feedback){0};
  worker->feedback = corpus ? &feedback : NULL;
  watched.table = &worker->state->features;
  port_watch_features(count_feature);
  while (!is_time_to_stop(worker->state) && !slot->must_restart &&
         (slot->next < slot->end || claim_graphs(worker))) {
    double started = monotonic_seconds(), waited = channel_seconds_waited();
    work_through(worker, slot->one_by_one ? 1 : (int)(slot->end - slot->next));
    slot->totals.seconds += monotonic_seconds() - started;
    slot->totals.port_seconds += channel_seconds_waited() - waited;
  }
  worker->feedback = NULL;
}
