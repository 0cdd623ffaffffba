// One run of one graph, as the checks share it. A function here that returns false has recorded a
// verdict other than a pass in the outcome.
#pragma once

#include "oracle/checks/check.h"
#include "oracle/reference/interface/accept.h"

typedef struct {
  const Subject *subject;
  const CheckOptions *options;
  const Profile *profile;
  Graph *graph;
  Reference *reference;
  Prepared *prepared;
  // When a variant runs in the graph's place: for each of its values, the graph's. Else NULL.
  const ValueId *origins;
  const char *circumstance; // how this run differs from the graph as it is written; or empty
  Arena *arena;
  RunResult result;
  RunResult interpreted;   // the same kernels on the interpreter, when `counted`
  Resolution *resolutions; // of the graph's outputs
  // By ValueId, the resolution of a value whose op was probed alone, where its `measured` is not 0;
  // or NULL.
  Resolution *probed;
  bool skips_locating; // the first wrong value is known already
  Outcome *outcome;
} Trial;

// A trial like `parent`, with its own arena and a fresh outcome.
Trial trial_branch(const Trial *parent, Arena *arena, Outcome *outcome);
// Takes over a branch's failure, where a wrong value counts as a failure of `check`. A branch that
// could not run counts as skipped, and one that passed is added to `passes`.
bool trial_merge(Trial *trial, const Trial *branch, CheckKind check, int64_t *passes);

void trial_enter(const Trial *trial, Phase phase);
const char *trial_name(const Trial *trial, ValueId value);
ValueId trial_origin(const Trial *trial, ValueId value);

ResolutionRule trial_resolution_rule(const Trial *trial);

// Records a failure. The caller adds the details.
Failure *trial_fail(Trial *trial, CheckKind check, CauseCode code, const char *message);
// Turns an error that the subject or the reference gave for a valid graph into a verdict.
bool trial_error(Trial *trial, const Error *err);
// Records `value` as the earliest that is known to be wrong.
void trial_blame(Trial *trial, ValueId value);
// Judges `got` as the contents of `value`.
bool trial_judge(Trial *trial, CheckKind check, ValueId value, const Tensor *got);
bool trial_compare(Trial *trial, CheckKind check, ValueId value, const Enclosed *want,
                   const Tensor *got);
// Sharpens the outputs' resolutions by those of the pieces of a run, which are indexed by ValueId.
void trial_take_pieces(Trial *trial, const Resolution *pieces);

// Compiles `graph`, which is the trial's own or a variant of it.
bool trial_prepare(Trial *trial, const Graph *graph, const CompileOptions *options);
bool trial_bind(Trial *trial);
bool trial_run(Trial *trial, RunOptions options);
// Binds and runs a valid graph, with the shape, estimate, memory and value checks.
bool trial_run_checked(Trial *trial);

// The checks, a file each.
bool check_validity(Trial *trial); // makes the trial's reference, which the caller frees
bool check_coverage(Trial *trial);
// Allows time and memory for the graph, or refuses it as too much work. Compiles a large one.
bool check_workload(Trial *trial);
bool check_run_time(Trial *trial, double operations); // the same for one run
bool check_expectations(Trial *trial);
bool check_shapes(Trial *trial);
bool check_estimates(Trial *trial, const CostBounds *bounds);
bool check_inputs(Trial *trial);
bool check_values(Trial *trial);
bool check_restarts(Trial *trial);
bool check_cuttings(Trial *trial); // restarts, for a subject that shows no buffers
bool check_probes(Trial *trial);
bool check_rebinding(Trial *trial);
bool check_variants(Trial *trial);

// After a wrong value: looks for an earlier value that is wrong too.
void trial_locate(Trial *trial);
// Runs a variant that `prepared` holds, and judges it by the graph's own enclosures.
bool trial_run_variant(Trial *trial, const Variant *variant, Prepared *prepared);
