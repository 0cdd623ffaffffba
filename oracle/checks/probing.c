// Runs the compiled graph on each of its probes, and judges each run by its own enclosures.
#include <math.h>

#include "oracle/checks/trial.h"
#include "oracle/probes/inputs/lines.h"

// Probes are taken in their order until enclosing them is expected to have taken this long.
#define PROBING_SECONDS 20.0
enum { FEWEST_PROBES = 2 };
#define SECONDS_A_STEP 5e-8
#define SECONDS_A_PRODUCT 2e-10

// What the oracle makes of a probe, before the subject runs it.
typedef struct {
  Resolution *outputs;
  double worst;   // the coarsest median
  bool is_useful; // some element can show an error
  bool is_open;   // it leaves more unspecified than the graph's own inputs do
} Score;

static bool score_probe(Trial *branch, const Trial *trial, Score *score) {
  const ValueList *outputs = &trial->graph->main.outputs;
  ResolutionRule rule = trial_resolution_rule(branch);
  *score = (Score){.outputs = ARENA_NEW(branch->arena, Resolution, outputs->count)};
  Tally tally = {0};
  for (int i = 0; i < outputs->count; i++) {
    trial_enter(branch, PHASE_REFERENCE);
    Error err;
    const Enclosed *enclosed = reference_enclose(branch->reference, outputs->items[i], &err);
    if (!enclosed) return trial_error(branch, &err);
    tally_elements(&tally, enclosed);
    Resolution *resolution = &score->outputs[i];
    *resolution = resolution_measure(&rule, outputs->items[i], enclosed);
    score->is_useful |= resolution->resolved > 0;
    // An output that the probe makes zero or constant would look the same after many errors.
    if (!resolution->resolved || enclosed_is_constant(enclosed)) resolution->median = INFINITY;
    score->worst = fmax(score->worst, resolution->median);
  }
  score->is_open = tally.all.unspecified > trial->outcome->tally.all.unspecified;
  return true;
}

static void log_probe(const Trial *trial, ProbeId probe, const Score *score,
                      const Outcome *outcome) {
  ProbeLog *log = trial->options->probe_log;
  if (log && log->count < COUNT_OF(log->runs))
    log->runs[log->count++] = (ProbeRecord){probe, score->worst, outcome->verdict == VERDICT_FAIL};
}

// False after a failure. `passes` counts the probes that were run and passed.
static bool check_probe(Trial *trial, Prober *prober, ProbeId probe, int64_t *passes) {
  SCOPED(Arena) arena = {0};
  trial_enter(trial, PHASE_REFERENCE);
  InputSet inputs = prober_inputs(prober, probe, &arena);
  if (!inputs) return true;
  Outcome outcome;
  Trial branch = trial_branch(trial, &arena, &outcome);
  const ProbeKindInfo *info = &probe_kind_info[probe.kind];
  branch.circumstance =
      arena_printf(&arena, "on the probe %s: %s", probe_name(probe).text, info->description);
  Bindings bindings = trial->prepared->bindings;
  Graph given = input_set_bind(trial->graph, inputs, &arena);
  Score score;
  // A subject need not survive what its profile rules out, nor an index that a probe has spoilt.
  bool is_kept = check_validity(&branch) && check_coverage(&branch) &&
                 score_probe(&branch, trial, &score) && score.is_useful && !score.is_open;
  if (is_kept && trial_bind(&branch) && trial_run(&branch, (RunOptions){0}) &&
      check_inputs(&branch))
    check_values(&branch);
  if (outcome.verdict == VERDICT_FAIL) {
    if (outcome.failure.check == CHECK_VALUE) trial_locate(&branch);
    snprintf(outcome.failure.probe, sizeof outcome.failure.probe, "%s", probe_name(probe).text);
  }
  reference_free(branch.reference);
  *trial->graph = given;
  trial->prepared->bindings = bindings;
  if (!is_kept) return true;
  log_probe(trial, probe, &score, &outcome);
  for (int i = 0; i < given.main.outputs.count; i++)
    if (info->covers && outcome.verdict == VERDICT_PASS &&
        score.outputs[i].median < trial->resolutions[i].median)
      trial->resolutions[i] = score.outputs[i];
  return trial_merge(trial, &branch, CHECK_PROBE, passes);
}

bool check_probes(Trial *trial) {
  SCOPED(Prober) prober = prober_new(trial->graph, trial->reference, trial->profile, trial->arena);
  ReferenceCost cost = reference_cost(trial->reference, trial->arena);
  double seconds = cost.steps * SECONDS_A_STEP + cost.products * SECONDS_A_PRODUCT;
  double sample = trial->options->probe_sample_seconds;
  ProbeKind order[PROBE_KINDS] = {0};
  for (int i = 0; i < PROBE_KINDS; i++) {
    int place = sample ? (int)(lines_draw(prober.seed, i, 0) % (i + 1)) : i;
    order[i] = order[place];
    order[place] = i;
  }
  int64_t passes = 0;
  for (int i = 0; i < PROBE_KINDS * MOST_PROBE_ROUNDS; i++) {
    if (passes >= FEWEST_PROBES && (double)passes * seconds > PROBING_SECONDS) break;
    if (sample && passes && (double)(passes + 1) * seconds > sample) break;
    if (!check_probe(trial, &prober, (ProbeId){order[i % PROBE_KINDS], i / PROBE_KINDS}, &passes))
      return false;
  }
  return true;
}
