#include "fuzz/validate/examine.h"

#include <math.h>
#include <string.h>

#include "engine/graph/text.h"
#include "engine/os/clock.h"
#include "oracle/checks/batched.h"
#include "oracle/checks/probe_report.h"
#include "oracle/records/arithmetic.h"
#include "oracle/reference/interface/accept.h"
#include "oracle/verdict/compare.h"

Graph *case_graph(const Case *this) {
  Error err;
  Graph *graph = this->graph ? graph_parse(this->graph, strlen(this->graph), NULL, &err) : NULL;
  CHECK(graph || !this->graph, "%s: %s", this->name, err.message);
  return graph;
}

static bool admits_all(const Graph *graph, const Profile *profile, const Tensor *outputs) {
  SCOPED(Reference) *reference = reference_accept(graph, profile, &(Error){0});
  bool admits = reference != NULL;
  for (int i = 0; admits && i < graph->main.outputs.count; i++) {
    const Enclosed *want = reference_enclose(reference, graph->main.outputs.items[i], &(Error){0});
    admits = want && compare_count_outside(want, &outputs[i]) == 0;
  }
  return admits;
}

static unsigned find_excuse(const Graph *graph, Profile profile, const Tensor *outputs) {
  // The narrower first: these are what hardware does, and a wide one would cover them all.
  static const unsigned freedoms[] = {
      FREEDOM_GELU_TABLE,         FREEDOM_QUANTISED_ACTIVATIONS, FREEDOM_ANY_ZERO_SIGN,
      FREEDOM_SATURATING_CASTS,   FREEDOM_FLUSH_SUBNORMALS,      FREEDOM_RECIPROCAL,
      FREEDOM_ROUND_TOWARD_ZERO,  FREEDOM_WIDE_INTERMEDIATES,    FREEDOM_NARROW_PRODUCTS,
      FREEDOM_STEPWISE,           FREEDOM_FP8_ACCUMULATOR,       FREEDOM_TRUNCATING_ACCUMULATOR,
      FREEDOM_NARROW_ACCUMULATOR, FREEDOM_MATMUL_TF32,           FREEDOM_MATMUL_BF16,
      FREEDOM_FINITE_ONLY};
  unsigned own = profile.freedoms;
  if (admits_all(graph, &profile, outputs)) return 0;
  for (int i = 0; i < COUNT_OF(freedoms); i++) {
    profile.freedoms = own | freedoms[i];
    if (admits_all(graph, &profile, outputs)) return freedoms[i];
  }
  return 0;
}

static bool have_right_types(const Graph *graph, const Reference *reference,
                             const Tensor *outputs) {
  for (int i = 0; i < graph->main.outputs.count; i++) {
    TensorType type = reference_type(reference, graph->main.outputs.items[i]);
    if (!tensor_type_equal(&type, &outputs[i].type)) return false;
  }
  return true;
}

// The checks keep no outputs, so the graph runs once more.
static void study(const Case *this, const Profile *profile, Prepared *prepared, CaseResult *out) {
  const Graph *graph = prepared->graph;
  SCOPED(Arena) arena = {0};
  Error err;
  RunResult run;
  SCOPED(Reference) *reference = reference_accept(graph, profile, &err);
  if (reference && subject_bind(prepared, &arena, &err) &&
      prepared->subject->run(prepared, (RunOptions){0}, &arena, &run, &err) &&
      have_right_types(graph, reference, run.outputs)) {
    out->is_measured = this->rung == RUNG_ACCURACY;
    if (out->is_measured) {
      out->worst_ulp = accuracy_worst_error(graph, reference, run.outputs, &out->worst_at);
      out->budget = profile->budgets[graph->main.nodes.items[graph->main.nodes.count - 1].op];
      out->budget.ulp = fmax(out->budget.ulp, 0.5); // with none, it is rounded correctly
    }
    if (out->outcome.verdict == VERDICT_FAIL)
      out->excuse = find_excuse(graph, *profile, run.outputs);
  }
}

static void probe_case(Graph *graph, const Subject *subject, const CheckOptions *options,
                       Prepared *prepared, CaseResult *out) {
  ProbeReport report;
  probe_report_make(graph, subject, options, prepared, &report);
  out->outcome = report.outcome;
  out->freedoms = report.arithmetic.freedoms;
  for (; out->sum_count < report.arithmetic.count && out->sum_count < COUNT_OF(out->sums);
       out->sum_count++) {
    out->sums[out->sum_count] = report.arithmetic.sums[out->sum_count];
    out->sums[out->sum_count].name[0] = '\0'; // nobody sees these graphs
  }
}

static CheckOptions options_of(const Case *this, const Profile *profile, Activity *activity) {
  CheckOptions options = {
      this->settings.compile,
      profile,
      {.restarts = this->rung >= RUNG_FUSED, .rebinding = true, .restarts_if_inconclusive = true},
      activity,
      .resolution = this->settings.resolution,
      .probes = this->settings.probes};
  if (this->is_large) plan_limit_large_checks(&options, false);
  return options;
}

void case_collect(const Case *this, Graph *graph, const Subject *subject, const Profile *profile,
                  Activity *activity) {
  CheckOptions options = options_of(this, profile, activity);
  check_collect(graph, subject, &options, NULL);
}

void case_examine(const Case *this, Graph *graph, const Subject *subject, const Profile *profile,
                  Activity *activity, Prepared *prepared, CaseResult *out) {
  double started = monotonic_seconds();
  *out = (CaseResult){0};
  CheckOptions options = options_of(this, profile, activity);
  activity_enter(activity, PHASE_RUNNING, subject->name, "");
  if (graph && this->rung == RUNG_ARITHMETIC)
    probe_case(graph, subject, &options, prepared, out);
  else if (graph)
    check_graph(graph, subject, &options, (PriorWork){.prepared = prepared}, &out->outcome);
  else
    memory_test_run(subject, this->memory_test, &out->outcome);
  Verdict verdict = out->outcome.verdict;
  bool is_wrong = verdict == VERDICT_FAIL && out->outcome.failure.check == CHECK_VALUE;
  if (graph && !out->sum_count &&
      (is_wrong || (verdict_is_clean(verdict) && this->rung == RUNG_ACCURACY))) {
    Profile judged = check_profile(subject, &options);
    study(this, &judged, prepared, out);
  }
  out->computes = graph && graph_computes(graph);
  out->seconds = monotonic_seconds() - started;
}

json_t *case_to_json(const Case *this, const CaseResult *result) {
  const Outcome *outcome = &result->outcome;
  // A stored option that does not fit this backend makes a case unsupported, and no worse.
  Verdict verdict = outcome->verdict == VERDICT_INVALID ? VERDICT_UNSUPPORTED : outcome->verdict;
  json_t *object = json_pack("{ss ss ss ss* ss* sf}", "name", this->name, "group",
                             rung_names[this->rung], "verdict", verdict_name(verdict), "op",
                             this->op, "dtype", this->dtype, "seconds", result->seconds);
  if (verdict == VERDICT_UNSUPPORTED || verdict == VERDICT_INCONCLUSIVE)
    json_add_text(object, "message", outcome->error.message);
  if (verdict == VERDICT_UNSUPPORTED && outcome->unsupported == UNSUPPORTED_DECLARED)
    json_object_set_new(object, "declared", json_true());
  if (verdict == VERDICT_PASS && !result->computes)
    json_object_set_new(object, "without_ops", json_true());
  if (verdict_is_clean(verdict)) json_add_resolution(object, &outcome->resolution);
  if (verdict == VERDICT_FAIL) {
    json_add_failure(object, &outcome->failure, NULL);
    json_add_text(object, "message", outcome->failure.cause);
  }
  if (result->excuse) json_add_text(object, "right_with", freedom_name(result->excuse));
  json_auto_t *sums = json_array();
  for (int i = 0; i < result->sum_count; i++)
    json_array_append_new(sums, json_of_arithmetic(&result->sums[i]));
  if (result->sum_count)
    json_object_update_new(object, json_pack("{sO so}", "arithmetic", sums, "needs",
                                             json_of_freedoms(result->freedoms)));
  if (result->is_measured)
    json_object_update_new(
        object,
        json_pack("{so sf sf sf}", "worst_ulp",
                  isinf(result->worst_ulp) ? json_string("inf") : json_real(result->worst_ulp),
                  "worst_at", result->worst_at, "budget_ulp", result->budget.ulp, "budget_absolute",
                  result->budget.absolute));
  return object;
}

bool case_is_new_failure(const json_t *object) {
  return json_text_is(object, "verdict", "fail") && !json_object_get(object, "expected");
}
