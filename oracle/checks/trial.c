// The steps of a trial, and what each kind of error from a subject says about it.
#include "oracle/checks/trial.h"

#include <stdio.h>

#include "engine/graph/build.h"
#include "oracle/verdict/compare.h"

// The interpreter needs some seconds for this many flops and bytes. Past it, nothing is counted.
#define MAX_INTERPRETED_WORK (INT64_C(1) << 28)

Trial trial_branch(const Trial *parent, Arena *arena, Outcome *outcome) {
  Trial branch = *parent;
  *outcome = (Outcome){0};
  branch.arena = arena;
  branch.outcome = outcome;
  branch.result = branch.interpreted = (RunResult){0};
  return branch;
}

bool trial_merge(Trial *trial, const Trial *branch, CheckKind check, int64_t *passes) {
  Outcome *outcome = trial->outcome;
  tally_add_work(&outcome->tally, &branch->outcome->tally);
  if (branch->outcome->verdict == VERDICT_PASS) {
    ++*passes;
  } else if (branch->outcome->verdict == VERDICT_FAIL) {
    outcome->verdict = VERDICT_FAIL;
    outcome->failure = branch->outcome->failure;
    if (outcome->failure.check == CHECK_VALUE) outcome->failure.check = check;
    failure_explain(&outcome->failure, "%s", branch->circumstance);
  } else if (branch->outcome->error.kind == ERROR_UNAVAILABLE) {
    trial_error(trial, &branch->outcome->error);
  } else {
    outcome->tally.skipped++;
  }
  return outcome->verdict == VERDICT_PASS;
}

void trial_enter(const Trial *trial, Phase phase) {
  activity_enter(trial->options->activity, phase, trial->subject->name, trial->circumstance);
}

const char *trial_name(const Trial *trial, ValueId value) {
  return trial->graph->main.values.items[value].name;
}

ValueId trial_origin(const Trial *trial, ValueId value) {
  return trial->origins ? trial->origins[value] : value;
}

ResolutionRule trial_resolution_rule(const Trial *trial) {
  double limit = trial->options->resolution;
  return (ResolutionRule){trial->graph, trial->reference, limit ? limit : DEFAULT_RESOLUTION,
                          .excuses_unspecified = !trial->options->needs_values,
                          .has_probes = trial->options->probes};
}

Failure *trial_fail(Trial *trial, CheckKind check, CauseCode code, const char *message) {
  trial->outcome->verdict = VERDICT_FAIL;
  failure_start(&trial->outcome->failure, check, trial->subject->name, code, message);
  return &trial->outcome->failure;
}

bool trial_error(Trial *trial, const Error *err) {
  switch (err->kind) {
  case ERROR_MALFORMED:
    failure_explain(trial_fail(trial, CHECK_SPEC, CAUSE_ERROR, err->message), "%s", err->message);
    break;
  case ERROR_STRAY_ACCESS:
    failure_explain(trial_fail(trial, CHECK_MEMORY, CAUSE_ERROR, err->message), "%s", err->message);
    break;
  case ERROR_INTERNAL:
  case ERROR_DEVICE_FAULT:
    failure_explain(trial_fail(trial, CHECK_CRASH, CAUSE_ERROR, err->message), "%s", err->message);
    break;
  case ERROR_INVALID:
    failure_explain(trial_fail(trial, CHECK_VALIDITY, CAUSE_ERROR, err->message),
                    "the reference accepts the graph, but %s refuses it: %s", trial->subject->name,
                    err->message);
    break;
  case ERROR_UNSUPPORTED:
  case ERROR_UNAVAILABLE:
  case ERROR_NO_MEMORY:
    trial->outcome->verdict = VERDICT_UNSUPPORTED;
    trial->outcome->error = *err;
    break;
  case ERROR_NONE: UNREACHABLE("a step failed without an error");
  }
  return false;
}

void trial_blame(Trial *trial, ValueId value) {
  Failure *failure = &trial->outcome->failure;
  DType dtype = reference_type(trial->reference, value).dtype;
  snprintf(failure->first_wrong, sizeof failure->first_wrong, "%s", trial_name(trial, value));
  snprintf(failure->site, sizeof failure->site, "%s %s",
           dtype_info[dtype].kind == KIND_FLOAT ? "float" : "integer",
           graph_op_info[graph_producer(&trial->graph->main, value)->op].name);
}

bool trial_judge(Trial *trial, CheckKind check, ValueId value, const Tensor *got) {
  Error err;
  const Enclosed *want = reference_enclose(trial->reference, value, &err);
  return want ? trial_compare(trial, check, value, want, got) : trial_error(trial, &err);
}

bool trial_compare(Trial *trial, CheckKind check, ValueId value, const Enclosed *want,
                   const Tensor *got) {
  Failure *failure = &trial->outcome->failure;
  const char *name = trial_name(trial, value);
  if (!tensor_type_equal(enclosed_type(want), &got->type)) {
    compare_explain_type(failure, trial->subject->name, name, enclosed_type(want), &got->type);
  } else if (compare_count_outside(want, got) > 0) {
    compare_explain(failure, check, trial->subject->name, name, want, got);
    witness_take_wrong(trial->options->witness, value, want, got);
  } else {
    return true;
  }
  witness_take_inputs(trial->options->witness, trial->graph, trial->reference);
  trial->outcome->verdict = VERDICT_FAIL;
  trial_blame(trial, value);
  return false;
}

void trial_take_pieces(Trial *trial, const Resolution *pieces) {
  const GraphBlock *main = &trial->graph->main;
  Resolution *best = arena_copy(trial->arena, pieces, main->values.count, sizeof *pieces);
  for (ValueId value = 0; trial->probed && value < main->values.count; value++) {
    const Blowup *blowup = &best[value].blowup;
    bool is_one_op = blowup->value == value && blowup->cause == BLOWUP_OWN_ERROR;
    if (is_one_op && trial->probed[value].measured &&
        trial->probed[value].median < best[value].median)
      best[value].median = trial->probed[value].median;
  }
  resolution_take_pieces(trial->graph, best, &main->outputs, trial->resolutions);
}

// Whether a refusal goes away with the options that name optimisations and rules.
static bool options_are_at_fault(const Trial *trial, const Graph *graph, CompileOptions options) {
  if (options.opt != OPT_LIST && !options.disabled_rules) return false;
  options.opt = OPT_NONE;
  options.disabled_rules = NULL;
  Prepared plain;
  Error err;
  bool accepted = subject_prepare(trial->subject, graph, &options, &plain, &err);
  subject_release(&plain);
  return accepted;
}

bool trial_prepare(Trial *trial, const Graph *graph, const CompileOptions *options) {
  trial_enter(trial, PHASE_COMPILING);
  Error err;
  if (subject_prepare(trial->subject, graph, options, trial->prepared, &err)) return true;
  if (err.kind != ERROR_INVALID || !options_are_at_fault(trial, graph, *options))
    return trial_error(trial, &err);
  trial->outcome->verdict = VERDICT_INVALID;
  trial->outcome->error = err;
  return false;
}

bool trial_bind(Trial *trial) {
  trial_enter(trial, PHASE_COMPILING);
  Error err;
  return subject_bind(trial->prepared, trial->arena, &err) || trial_error(trial, &err);
}

bool trial_run(Trial *trial, RunOptions options) {
  Error err;
  if (!options.interpret) {
    trial_enter(trial, PHASE_LOADING);
    if (!subject_load(trial->prepared, 1, &err)) return trial_error(trial, &err);
  }
  trial_enter(trial, options.interpret ? PHASE_INTERPRETING : PHASE_RUNNING);
  RunResult *result = options.interpret ? &trial->interpreted : &trial->result;
  if (!trial->subject->run(trial->prepared, options, trial->arena, result, &err))
    return trial_error(trial, &err);
  if (result->counted) trial->interpreted = *result;
  trial_enter(trial, PHASE_REFERENCE);
  return true;
}

// Whether the interpreter would check just the accesses and counts that it has checked before.
static bool is_interpreted_already(const Trial *trial) {
  return trial->options->is_rerun && trial->options->compile.spec < SPEC_INFERENCE &&
         !program_accesses_follow_data(trial->prepared->program);
}

// The interpreter goes first, so that a stray access is named before it can crash the process.
static bool run_engine(Trial *trial) {
  if (is_interpreted_already(trial)) return trial_run(trial, (RunOptions){0});
  CostBounds bounds;
  Error err;
  if (!program_estimate(trial->prepared->program, &trial->prepared->bindings, &bounds, &err))
    return trial_error(trial, &err);
  if (!check_run_time(trial, work_of_cost(&bounds.upper))) return false;
  int64_t most = trial->options->most_interpreted;
  bool small = bounds.upper.flops < (most ? most : MAX_INTERPRETED_WORK) - bounds.upper.traffic;
  if (small && !trial->subject->interprets) {
    activity_allow(trial->options->activity,
                   work_allowance(work_of_cost(&bounds.upper), INTERPRETER_SECONDS_AN_OPERATION),
                   0);
    if (!trial_run(trial, (RunOptions){.interpret = true})) return false;
  }
  return trial_run(trial, (RunOptions){0}) && check_estimates(trial, &bounds);
}

bool trial_run_checked(Trial *trial) {
  if (!trial_bind(trial)) return false;
  bool ran = trial->prepared->program ? check_shapes(trial) && run_engine(trial)
                                      : trial_run(trial, (RunOptions){0});
  return ran && check_inputs(trial) && check_values(trial);
}

CompileOptions check_derived_options(CompileOptions options) {
  // A list fits only the kernels that it was written for, and a search is too slow to repeat.
  if (options.opt == OPT_LIST || options.opt == OPT_SEARCH) options.opt = OPT_DEFAULT;
  if (options.spec > SPEC_STAGES) options.spec = SPEC_STAGES;
  return options;
}
