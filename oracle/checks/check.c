// The order of the checks: cheap and basic first, so that a fault is reported under one name.
#include <stdio.h>
#include <string.h>

#include "oracle/checks/batched.h"
#include "oracle/checks/trial.h"
#include "oracle/subjects/exec/port.h"
#include "oracle/subjects/interface/vocabulary.h"

Profile check_profile(const Subject *subject, const CheckOptions *options) {
  if (options->profile) {
    Profile given = *options->profile;
    vocabulary_narrow(subject, &given);
    return given;
  }
  Profile profile = subject->profile(subject, options->compile.math);
  if (options->compile.tensor_cores && subject_backend(subject))
    profile.freedoms |= FREEDOM_TENSOR_CORES;
  return profile;
}

// Done before any run, so that a graph that the oracle cannot judge costs the subject nothing.
static bool enclose_outputs(Trial *trial) {
  const ValueList *outputs = &trial->graph->main.outputs;
  ResolutionRule rule = trial_resolution_rule(trial);
  trial->resolutions = trial->options->outputs;
  if (!trial->resolutions) trial->resolutions = ARENA_NEW(trial->arena, Resolution, outputs->count);
  for (int i = 0; i < outputs->count; i++) {
    trial_enter(trial, PHASE_REFERENCE);
    Error err;
    const Enclosed *enclosed = reference_enclose(trial->reference, outputs->items[i], &err);
    if (!enclosed) return trial_error(trial, &err);
    tally_elements(&trial->outcome->tally, enclosed);
    trial->resolutions[i] = resolution_measure(&rule, outputs->items[i], enclosed);
  }
  return true;
}

// The position of the output with the worst resolution, if that is too coarse to pass; or -1.
static int find_inconclusive_output(const Trial *trial) {
  int found = -1;
  double worst = trial_resolution_rule(trial).limit;
  for (int i = 0; i < trial->graph->main.outputs.count; i++)
    if (trial->resolutions[i].median > worst) found = i, worst = trial->resolutions[i].median;
  return found;
}

static void settle_resolution(Trial *trial) {
  Outcome *outcome = trial->outcome;
  const ValueList *outputs = &trial->graph->main.outputs;
  for (int i = 0; i < outputs->count; i++)
    resolution_combine(&outcome->resolution, &trial->resolutions[i]);
  int coarsest = find_inconclusive_output(trial);
  if (outcome->verdict != VERDICT_PASS || coarsest < 0) return;
  outcome->verdict = VERDICT_INCONCLUSIVE;
  ResolutionRule rule = trial_resolution_rule(trial);
  resolution_explain(&rule, outputs->items[coarsest], &trial->resolutions[coarsest], false,
                     &outcome->error);
}

static void record_drawn_optimisations(Trial *trial) {
  OptMode mode = trial->options->compile.opt;
  if (!trial->prepared->program || (mode != OPT_RANDOM && mode != OPT_SEARCH)) return;
  Failure *failure = &trial->outcome->failure;
  const char *list = program_opt_list(trial->prepared->program);
  if (list && strlen(list) < sizeof failure->opt_list)
    snprintf(failure->opt_list, sizeof failure->opt_list, "%s", list);
}

static bool needs_restarts(const Trial *trial) {
  const ExtraChecks *extras = &trial->options->extras;
  return extras->restarts ||
         (extras->restarts_if_inconclusive && find_inconclusive_output(trial) >= 0);
}

static bool get_ready_to_run(Trial *trial) {
  return check_coverage(trial) && check_workload(trial) && check_expectations(trial) &&
         enclose_outputs(trial) &&
         (trial->prepared->subject || trial_prepare(trial, trial->graph, &trial->options->compile));
}

static bool check_restarts_and_bindings(Trial *trial) {
  return (!needs_restarts(trial) || check_restarts(trial)) &&
         (!trial->options->extras.rebinding || check_rebinding(trial));
}

static void check_valid_graph(Trial *trial) {
  if (!get_ready_to_run(trial)) return;
  if (trial_run_checked(trial) && (!trial->options->probes || check_probes(trial)) &&
      check_restarts_and_bindings(trial)) {
    check_variants(trial);
  } else if (trial->outcome->verdict == VERDICT_FAIL) {
    record_drawn_optimisations(trial);
    if (trial->outcome->failure.check == CHECK_VALUE) trial_locate(trial);
  }
  settle_resolution(trial);
}

// A port that is collecting declines every run, and the checks go on past a branch that is
// declined.
static void collect_valid_graph(Trial *trial) {
  if (!get_ready_to_run(trial)) return;
  Outcome declined;
  Trial branch = trial_branch(trial, trial->arena, &declined);
  trial_run_checked(&branch);
  if (check_restarts_and_bindings(trial)) check_variants(trial);
}

static void confirm_valid_graph(Trial *trial) {
  trial->skips_locating = true;
  check_valid_graph(trial);
}

static void run_trial(void (*steps)(Trial *trial), Graph *graph, const Subject *subject,
                      const CheckOptions *options, PriorWork prior, Outcome *out) {
  *out = (Outcome){0};
  activity_reset_allowance(options->activity);
  SCOPED(Arena) arena = {0};
  Prepared prepared = {0};
  Profile profile = check_profile(subject, options);
  Trial trial = {.subject = subject,
                 .options = options,
                 .profile = &profile,
                 .graph = graph,
                 .reference = prior.reference,
                 .prepared = prior.prepared ? prior.prepared : &prepared,
                 .circumstance = "",
                 .arena = &arena,
                 .outcome = out};
  if (prior.reference || check_validity(&trial)) steps(&trial);
  if (!verdict_has_run(out->verdict)) out->tally = (Tally){0};
  subject_release(&prepared);
  if (!prior.reference) reference_free(trial.reference);
}

void check_collect(Graph *graph, const Subject *subject, const CheckOptions *options,
                   Reference *reference) {
  port_batch(subject)->is_collecting = true;
  Outcome ignored;
  run_trial(collect_valid_graph, graph, subject, options, (PriorWork){reference, NULL}, &ignored);
}

void check_graph(Graph *graph, const Subject *subject, const CheckOptions *options, PriorWork prior,
                 Outcome *out) {
  PortBatch *batch = port_batch(subject);
  int64_t batched_runs = batch ? batch->runs : 0;
  bool is_confirming = batch && batch->is_bypassed;
  run_trial(is_confirming ? confirm_valid_graph : check_valid_graph, graph, subject, options, prior,
            out);
  if (!batch || out->verdict != VERDICT_FAIL || batch->runs == batched_runs) return;

  // A finding is one graph, so it has to fail by itself.
  CheckOptions again = *options;
  again.probe_log = NULL;
  Outcome alone;
  batch->is_bypassed = true;
  run_trial(confirm_valid_graph, graph, subject, &again, prior, &alone);
  batch->is_bypassed = false;
  if (alone.verdict != VERDICT_FAIL) {
    char cause[sizeof out->failure.cause];
    snprintf(cause, sizeof cause, "only in a batch: %.140s", out->failure.cause);
    memcpy(out->failure.cause, cause, sizeof cause);
    failure_explain(&out->failure, "it does not fail when it is compiled alone");
  } else if (alone.failure.check != out->failure.check || alone.failure.code != out->failure.code) {
    *out = alone;
  }
}
