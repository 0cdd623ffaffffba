#include "fuzz/campaign/worker.h"

#include <stdlib.h>
#include <string.h>

#include "engine/graph/text.h"
#include "engine/os/clock.h"
#include "oracle/isolation/watchdog.h"
#include "oracle/subjects/exec/channel.h"
#include "oracle/subjects/exec/port.h"

void worker_report(const Worker *worker, uint64_t seed, const Failure *failure, const char *text,
                   size_t length) {
  FailureReport report = {seed, *failure, length + 1};
  child_send(worker->reports, &(FinishedRange){.first = worker->slot->next, worker->slot->next},
             sizeof(FinishedRange));
  child_send(worker->reports, &report, sizeof report);
  child_send(worker->reports, text, report.text_size);
}

static void report_failure(const Worker *worker, const PlannedGraph *planned,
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

void worker_examine(Worker *worker, const PlannedGraph *planned) {
  const Subject *subjects = worker->planner->subjects.items;
  CheckOptions options = planned->plan.options;
  options.activity = &worker->slot->activity;
  Totals totals = {0};
  Outcome outcomes[2], *worst = NULL;
  // A fault in the compiler shows on every backend, and is one finding.
  for (int i = 0; i < worker->planner->subjects.count && !(worst && worst->verdict == VERDICT_FAIL);
       i++) {
    PriorWork prior = {.prepared = planned->prepared[i]};
    if (share_a_profile(&subjects[0], &subjects[i], &options)) prior.reference = planned->reference;
    Outcome *outcome = &outcomes[worst == &outcomes[0]];
    check_graph(planned->graph, &subjects[i], &options, prior, outcome);
    (i == 0 ? tally_add : tally_add_work)(&totals.tally, &outcome->tally);
    if (planned->reference)
      coverage_add_graph(&worker->state->coverage, planned->graph, planned->reference, outcome);
    if (!worst || outcome_is_worse(outcome, worst)) worst = outcome;
    // A crash may have corrupted this process, unless it happened in a port's own process.
    worker->slot->must_restart = outcome->verdict == VERDICT_FAIL &&
                                 outcome->failure.check == CHECK_CRASH &&
                                 !subject_port(&subjects[i]);
    if (outcome->verdict == VERDICT_FAIL)
      report_failure(worker, planned, &outcome->failure);
    else if (outcome->verdict != VERDICT_PASS && worker->slot->last_error.kind != ERROR_UNAVAILABLE)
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
}

static bool is_time_to_stop(const SharedState *state) {
  return state->stop || monotonic_seconds() >= state->deadline;
}

// An error is dropped here: the check meets it again, and knows what it means.
static void compile_batch(Worker *worker, int subject_index, PlannedGraph *planned_graphs,
                          int count, Prepared *prepared) {
  const Subject *subject = &worker->planner->subjects.items[subject_index];
  Error ignored;
  for (int i = 0; i < count; i++) {
    activity_enter(&worker->slot->activity, PHASE_COMPILING, subject->name, "");
    subject_prepare(subject, planned_graphs[i].graph, &planned_graphs[i].plan.options.compile,
                    &prepared[i], &ignored);
    planned_graphs[i].prepared[subject_index] = &prepared[i];
  }
  activity_enter(&worker->slot->activity, PHASE_LOADING, subject->name, "");
  subject_load(prepared, count, &ignored);
}

// Generates up to `count` graphs, and says how many. Each keeps its enclosures until it is checked,
// so a batch ends early once those are large.
static int generate_batch(Worker *worker, const RuleObserver *observer, PlannedGraph *batch,
                          int count) {
  const double most_bytes = 64e6;
  WorkerSlot *slot = worker->slot;
  double bytes = 0;
  int made = 0;
  for (; made < count && bytes < most_bytes; made++) {
    PlannedGraph *planned = &batch[made];
    int64_t number = shard_graph_number(worker->state, slot->next + made);
    *planned =
        (PlannedGraph){.plan = plan_draw(worker->planner, plan_seed(worker->state->seed, number))};
    planned->plan.options.compile.observer = observer;
    activity_enter(&slot->activity, PHASE_GENERATING, "", "");
    if (planned->plan.is_large) activity_allow(&slot->activity, LARGE_GRAPH_MOST_SECONDS, 0);
    planned->graph = plan_generate(worker->planner, &planned->plan, &planned->reference);
    if (!planned->plan.is_large) continue;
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
    if (planner->subjects.items[i].batch > 1)
      compile_batch(worker, i, planned_graphs, count, prepared[i]);
  slot->batching = false;

  for (int i = 0; i < count; i++) {
    bool is_left_over = slot->must_restart || is_time_to_stop(worker->state);
    if (!is_left_over) worker_examine(worker, &planned_graphs[i]);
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
  return true;
}

void worker_generate(Worker *worker) {
  WorkerSlot *slot = worker->slot;
  while (!is_time_to_stop(worker->state) && !slot->must_restart &&
         (slot->next < slot->end || claim_graphs(worker))) {
    double started = monotonic_seconds(), waited = channel_seconds_waited();
    work_through(worker, slot->one_by_one ? 1 : (int)(slot->end - slot->next));
    slot->totals.seconds += monotonic_seconds() - started;
    slot->totals.port_seconds += channel_seconds_waited() - waited;
  }
}
