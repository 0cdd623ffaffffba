// The probes of an oracle, each handed out as an oracle of its own.
#include <stdlib.h>

#include "oracle/api/oracle.h"
#include "oracle/probes/plan/selection.h"
#include "oracle/reference/interface/accept.h"

struct AssayPlan {
  const AssayOracle *oracle;
  Graph graph;
  Reference *reference;
  Prober prober;
  ProbeSelection selection; // has no graph until the plan has started
  AssayOracle probe;
  ProbeName name;
  bool has_probe;
};

static bool start(void *context, Error *err) {
  AssayPlan *plan = context;
  const AssayOracle *oracle = plan->oracle;
  plan->graph = oracle_graph(oracle);
  plan->reference = reference_accept(&plan->graph, &oracle->profile, err);
  if (!plan->reference) return false;
  plan->prober = prober_new(&plan->graph, plan->reference, &oracle->profile, &plan->graph.arena);
  ResolutionRule rule = {&plan->graph, plan->reference, .limit = oracle->resolution};
  plan->selection = probe_selection_start(&plan->prober, &plan->graph, &rule, 0);
  plan->selection.only = oracle->only_probe;
  return true;
}

AssayPlan *assay_plan_new(const AssayOracle *oracle) {
  if (!oracle) return api_fail_null("the oracle"), NULL;
  AssayPlan *plan = api_new_handle(sizeof *plan);
  if (!plan) return NULL;
  plan->oracle = oracle;
  if (api_try(start, plan, NULL) == ASSAY_OK) return plan;
  assay_plan_free(plan);
  return NULL;
}

void assay_plan_free(AssayPlan *plan) {
  if (!plan) return;
  if (plan->selection.graph) release_scoped_ProbeSelection(&plan->selection);
  release_scoped_Prober(&plan->prober);
  reference_free(plan->reference);
  arena_free(&plan->graph.arena);
  free(plan);
}

static bool advance(void *context, Error *err) {
  AssayPlan *plan = context;
  const AssayOracle *whole = plan->oracle;
  plan->has_probe = probe_selection_next(&plan->selection);
  if (!plan->has_probe) return true;
  plan->name = probe_name(plan->selection.probe);
  plan->probe =
      (AssayOracle){&plan->graph,      whole->names,          whole->profile,   whole->resolution,
                    whole->is_partial, .style = whole->style, whole->parameters};
  return oracle_list_tensors(&plan->probe, plan->selection.reference, &plan->selection.arena, err);
}

AssayStatus assay_plan_next(AssayPlan *plan, const AssayOracle **probe, const char **name) {
  Error err;
  if (!plan) return api_fail_null("the plan");
  if (!api_require(probe, "the place for the probe", &err)) return api_fail(&err, NULL);
  AssayStatus status = api_try(advance, plan, NULL);
  bool has_probe = status == ASSAY_OK && plan->has_probe;
  *probe = has_probe ? &plan->probe : NULL;
  if (name) *name = has_probe ? plan->name.text : NULL;
  return status;
}
