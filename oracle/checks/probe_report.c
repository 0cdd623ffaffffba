#include "oracle/checks/probe_report.h"

#include <math.h>

#include "engine/graph/build.h"
#include "oracle/checks/isolated.h"
#include "oracle/checks/trial.h"
#include "oracle/probes/plan/alone.h"

// A lone dot product has room for one experiment a run.
enum { MOST_MEASURING_RUNS = 640 };

typedef struct {
  Trial *trial;
  ArithmeticReport *report;
} Measurer;

static bool run_set(void *context, const char *name, InputSet inputs, Arena *arena,
                    const Tensor **outputs) {
  const Measurer *measurer = context;
  Outcome outcome;
  Trial branch = trial_branch(measurer->trial, arena, &outcome);
  branch.circumstance = arena_printf(arena, "while its arithmetic was measured, on %s", name);
  Graph given = input_set_bind(branch.graph, inputs, arena);
  bool has_run = trial_bind(&branch) && trial_run(&branch, (RunOptions){0});
  *branch.graph = given;
  *outputs = branch.result.outputs;
  measurer->report->runs += has_run;
  return has_run;
}

static bool add_sum(ArithmeticReport *report, Prober *prober, const GraphNode *node, SumRole role,
                    int most_runs, SetRunner *run, void *context) {
  Arithmetic *sum = &report->sums[report->count];
  if (report->count == MOST_DESCRIBED_SUMS ||
      !arithmetic_measure(prober, node, role, most_runs, run, context, sum))
    return false;
  report->count++;
  report->freedoms |= arithmetic_freedoms(sum, &report->is_beyond) & ~prober->profile->freedoms;
  return true;
}

void arithmetic_report_add(ArithmeticReport *report, Prober *prober, int most_runs, SetRunner *run,
                           void *context) {
  LIST_EACH (const GraphNode, node, prober->routes.graph->main.nodes)
    for (SumRole role = 0; role < ROLE_COUNT; role++)
      if (arithmetic_has_role(prober, node, role))
        report->unmeasured += !add_sum(report, prober, node, role, most_runs, run, context);
}

static void measure_alone(const Trial *whole, const Prober *outer, const GraphNode *node,
                          ArithmeticReport *report) {
  SCOPED(Arena) arena = {0};
  SCOPED(Graph) *graph = prober_alone(outer, node);
  // A mask would hide the keys that the experiments use.
  GraphNode *op = &graph->main.nodes.items[graph->main.nodes.count - 1];
  if (op->op == GRAPH_ATTENTION) op->operands.count = graph_op_info[op->op].operands;
  Outcome outcome;
  Prepared prepared = {0};
  Trial alone = trial_branch(whole, &arena, &outcome);
  alone.graph = graph, alone.prepared = &prepared;
  CompileOptions options = check_derived_options(whole->options->compile);
  int first = report->count;
  if (check_validity(&alone) && trial_prepare(&alone, graph, &options)) {
    SCOPED(Prober) prober = prober_new(graph, alone.reference, whole->profile, &arena);
    arithmetic_report_add(report, &prober, MOST_MEASURING_RUNS, run_set,
                          &(Measurer){&alone, report});
  } else {
    report->unmeasured++;
  }
  for (int i = first; i < report->count; i++) {
    report->sums[i].is_alone = true;
    if (prober_origin(outer, node->result) == NO_VALUE) report->sums[i].name[0] = '\0';
  }
  subject_release(&prepared);
  reference_free(alone.reference);
}

static void measure_sums(Trial *trial, ArithmeticReport *report) {
  SCOPED(Prober) prober = prober_new(trial->graph, trial->reference, trial->profile, trial->arena);
  StatementList alone = {0};
  LIST_EACH (const GraphNode, node, prober.routes.graph->main.nodes) {
    int before = report->count;
    bool is_out_of_reach = false;
    for (SumRole role = 0; role < ROLE_COUNT; role++)
      if (arithmetic_has_role(&prober, node, role) && !is_out_of_reach)
        is_out_of_reach = !add_sum(report, &prober, node, role, MOST_MEASURING_RUNS, run_set,
                                   &(Measurer){trial, report});
    if (is_out_of_reach) report->count = before;
    if (!is_out_of_reach || prober_twin(&prober, node, &alone)) continue;
    LIST_PUSH(trial->arena, &alone, node);
    if (trial->subject->runs_one_graph)
      report->unmeasured++;
    else
      measure_alone(trial, &prober, node, report);
  }
}

static bool gave_values(const Outcome *outcome) {
  CheckKind check = outcome->failure.check;
  return verdict_is_clean(outcome->verdict) ||
         (outcome->verdict == VERDICT_FAIL &&
          (check == CHECK_VALUE || check == CHECK_PROBE || check == CHECK_RESTART));
}

void probe_report_make(Graph *graph, const Subject *subject, const CheckOptions *options,
                       Prepared *prepared, ProbeReport *out) {
  *out = (ProbeReport){0};
  CheckOptions probing = *options;
  probing.probes = probing.needs_values = true;
  probing.probe_log = &out->log;
  probing.extras = (ExtraChecks){.restarts = true, .ops_alone = !subject->runs_one_graph};
  check_graph(graph, subject, &probing, (PriorWork){.prepared = prepared}, &out->outcome);
  if (!gave_values(&out->outcome)) return;

  SCOPED(Arena) arena = {0};
  Outcome outcome = {0};
  Profile profile = check_profile(subject, options);
  Trial trial = {subject,
                 options,
                 &profile,
                 graph,
                 .prepared = prepared,
                 .circumstance = "",
                 .arena = &arena,
                 .outcome = &outcome};
  if (check_validity(&trial)) measure_sums(&trial, &out->arithmetic);
  reference_free(trial.reference);
  if (out->outcome.verdict != VERDICT_FAIL || !out->arithmetic.freedoms) return;

  profile.freedoms |= out->arithmetic.freedoms;
  probing.profile = &profile;
  probing.probe_log = NULL;
  probing.outputs = NULL;
  probing.witness = NULL;
  check_graph(graph, subject, &probing, (PriorWork){.prepared = prepared}, &outcome);
  out->freedoms_suffice = verdict_is_clean(outcome.verdict);
}

static void probe_into(Graph *graph, const Subject *subject, CheckOptions options, void *report) {
  Prepared prepared = {0};
  probe_report_make(graph, subject, &options, &prepared, report);
  subject_release(&prepared);
}

void probe_report_isolated(Graph *graph, const Subject *subject, const CheckOptions *options,
                           double timeout, ProbeReport *out) {
  *out = (ProbeReport){0};
  Outcome ending;
  isolated_check_run((IsolatedCheck){probe_into, graph, subject, *options}, timeout, out,
                     sizeof *out, &ending);
  if (ending.verdict != VERDICT_PASS) out->outcome = ending;
}
