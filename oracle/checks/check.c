// The order of the checks: cheap and basic first, so that a fault is reported under one name.
#include <stdio.h>
#include <string.h>

#include "oracle/checks/trial.h"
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

static void check_valid_graph(Trial *trial) {
  const CheckOptions *options = trial->options;
  if (!check_coverage(trial) || !check_workload(trial) || !check_expectations(trial) ||
      !enclose_outputs(trial))
    return;
  if (!trial->prepared->subject && !trial_prepare(trial, trial->graph, &options->compile)) return;

  if (trial_run_checked(trial) && (!options->probes || check_probes(trial)) &&
      (!needs_restarts(trial) || check_restarts(trial)) &&
      (!options->extras.rebinding || check_rebinding(trial))) {
    check_variants(trial);
  } else if (trial->outcome->verdict == VERDICT_FAIL) {
    record_drawn_optimisations(trial);
    if (trial->outcome->failure.check == CHECK_VALUE) trial_locate(trial);
  }
  settle_resolution(trial);
}

void check_graph(Graph *graph, const Subject *subject, const CheckOptions *options, PriorWork prior,
                 Outcome *out) {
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
  if (prior.reference || check_validity(&trial)) check_valid_graph(&trial);
  if (!verdict_has_run(out->verdict)) out->tally = (Tally){0};
  subject_release(&prepared);
  if (!prior.reference) reference_free(trial.reference);
}
