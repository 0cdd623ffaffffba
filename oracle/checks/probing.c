// Runs the compiled graph on each of its probes, and judges each run by its own enclosures.
#include "engine/graph/build.h"
#include "oracle/checks/trial.h"
#include "oracle/probes/plan/alone.h"
#include "oracle/probes/plan/selection.h"

static bool check_probe(Trial *trial, ProbeSelection *selected) {
  Outcome outcome;
  Trial branch = trial_branch(trial, &selected->arena, &outcome);
  ProbeName name = probe_name(selected->probe);
  branch.reference = selected->reference;
  branch.resolutions = arena_copy(branch.arena, selected->outputs, trial->graph->main.outputs.count,
                                  sizeof(Resolution));
  branch.circumstance = arena_printf(branch.arena, "on the probe %s: %s", name.text,
                                     probe_kind_info[selected->probe.kind].description);
  Bindings bindings = trial->prepared->bindings;
  if (trial_bind(&branch) && trial_run(&branch, (RunOptions){0}) && check_inputs(&branch))
    check_values(&branch);
  if (outcome.verdict == VERDICT_FAIL) {
    if (outcome.failure.check == CHECK_VALUE) trial_locate(&branch);
    snprintf(outcome.failure.probe, sizeof outcome.failure.probe, "%s", name.text);
  }
  trial->prepared->bindings = bindings;
  ProbeLog *log = trial->options->probe_log;
  if (log && verdict_has_run(outcome.verdict))
    log->runs[log->count++] =
        (ProbeRecord){selected->probe, selected->resolution, outcome.verdict == VERDICT_FAIL};
  for (int i = 0; outcome.verdict == VERDICT_PASS && i < trial->graph->main.outputs.count; i++)
    if (selected->outputs[i].median < trial->resolutions[i].median)
      trial->resolutions[i] = selected->outputs[i];
  return trial_merge(trial, &branch, CHECK_PROBE, &trial->outcome->tally.probes);
}

// `out` receives the op's resolution, unless it could not be run.
static bool check_op_alone(Trial *trial, const Prober *prober, const GraphNode *node,
                           Resolution *out) {
  SCOPED(Graph) *graph = prober_alone(prober, node);
  ProbeLog log = {0};
  CheckOptions options = *trial->options;
  options.compile = check_derived_options(trial->options->compile);
  options.extras = (ExtraChecks){0};
  options.outputs = out;
  options.probe_log = &log;
  Outcome outcome;
  Trial branch = trial_branch(trial, trial->arena, &outcome);
  check_graph(graph, trial->subject, &options, (PriorWork){0}, &outcome);
  if (trial->options->probe_log && verdict_has_run(outcome.verdict))
    trial->options->probe_log->alone += 1 + log.count;
  if (!verdict_is_clean(outcome.verdict)) *out = (Resolution){0};
  if (verdict_is_clean(outcome.verdict)) return true;
  branch.circumstance =
      arena_printf(trial->arena, "with that %s run alone", graph_op_info[node->op].name);
  return trial_merge(trial, &branch, CHECK_PROBE, &(int64_t){0});
}

static bool check_ops_alone(Trial *trial, Prober *prober) {
  const GraphBlock *main = &prober->routes.graph->main;
  Resolution *found = ARENA_NEW(trial->arena, Resolution, main->values.count);
  trial->probed = ARENA_NEW(trial->arena, Resolution, trial->graph->main.values.count);
  StatementList done = {0};
  LIST_EACH (const GraphNode, node, main->nodes) {
    trial_enter(trial, PHASE_REFERENCE);
    if (!prober_needs_alone(prober, node)) continue;
    const GraphNode *twin = prober_twin(prober, node, &done);
    if (!twin && !check_op_alone(trial, prober, node, &found[node->result])) return false;
    if (!twin) LIST_PUSH(trial->arena, &done, node);
    ValueId origin = prober_origin(prober, node->result);
    if (origin != NO_VALUE) trial->probed[origin] = found[(twin ? twin : node)->result];
  }
  return true;
}

bool check_probes(Trial *trial) {
  if (trial->subject->has_fixed_outputs) return true;
  SCOPED(Prober) prober = prober_new(trial->graph, trial->reference, trial->profile, trial->arena);
  ResolutionRule rule = trial_resolution_rule(trial);
  SCOPED(ProbeSelection) selection =
      probe_selection_start(&prober, trial->graph, &rule, trial->options->probe_sample_seconds);
  selection.only = trial->options->only_probe;
  for (trial_enter(trial, PHASE_REFERENCE); probe_selection_next(&selection);
       trial_enter(trial, PHASE_REFERENCE))
    if (!check_probe(trial, &selection)) return false;
  return !trial->options->extras.ops_alone || check_ops_alone(trial, &prober);
}
