#include "fuzz/campaign/input_sets.h"

#include <string.h>

#include "engine/backends/common/backend.h"
#include "oracle/subjects/exec/port.h"

// The dearer a compile is beside a run, the more sets it is given.
enum { SETS_WHEN_OPTIMISED = 128, SETS_WHEN_NOT = 16, SETS_ON_CUDA = 16, SETS_WHEN_GUIDED = 5 };

static int count_sets(const Worker *worker, const CampaignPlan *plan, const Subject *subject) {
  const PortInfo *port = subject_port(subject);
  if (plan->is_large) return 0;
  if (port) return port->input_sets - 1;
  if (!subject_backend(subject)) return 0;
  if (!subject->runs_a_compiler) return worker->slot->has_input ? SETS_WHEN_GUIDED : 1;
  if (subject_backend(subject) != &cpu_backend) return SETS_ON_CUDA;
  return plan->options.compile.skips_compiler_opt ? SETS_WHEN_NOT : SETS_WHEN_OPTIMISED;
}

static void check_set(Worker *worker, const PlannedGraph *planned, const Subject *subject,
                      Prepared *prepared, Outcome *outcome) {
  if (patterns_match_graph(&worker->planner->generate.patterns, planned->graph) != NO_PATTERN)
    return;
  CheckOptions options = planned->plan.options;
  options.activity = &worker->slot->activity;
  options.extras = (ExtraChecks){0};
  options.probes = false;
  options.is_rerun = true;
  Outcome other;
  check_graph(planned->graph, subject, &options, (PriorWork){.prepared = prepared}, &other);
  worker->slot->totals.input_sets += verdict_has_run(other.verdict);
  if (other.verdict != VERDICT_FAIL) return;
  worker_report_graph(worker, planned, &other.failure);
  *outcome = other;
}

// The inputs change in place, since a compiled program reads them from its own graph. A port is
// given the whole graph again, and gets no edges: its profile's conventions were not asked of them.
void check_input_sets(Worker *worker, const PlannedGraph *planned, const Subject *subject,
                      Prepared *prepared, Outcome *outcome) {
  int count = count_sets(worker, &planned->plan, subject);
  if (!count) return;
  bool is_port = subject_port(subject), can_change = true;
  GraphBlock *main = &planned->graph->main;
  SCOPED(Arena) arena = {0};
  const GraphNode *written =
      arena_copy(&arena, main->nodes.items, main->nodes.count, sizeof *written);
  int expects = planned->graph->expects.count;
  planned->graph->expects.count = 0;
  InputSetId *set = &worker->slot->input_set;
  for (int number = 1; number <= count && can_change && verdict_is_clean(outcome->verdict);
       number++) {
    SCOPED(Arena) lists = {0};
    *set = (InputSetId){number, .has_edges = !is_port && number % 2};
    can_change = graph_redraw_inputs(planned->graph, planned->plan.seed, *set, &lists);
    if (can_change) check_set(worker, planned, subject, is_port ? NULL : prepared, outcome);
    memcpy(main->nodes.items, written, main->nodes.count * sizeof *written);
  }
  *set = (InputSetId){0};
  planned->graph->expects.count = expects;
}
