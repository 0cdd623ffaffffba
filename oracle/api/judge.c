// Judging results that the caller already has.
#include <inttypes.h>

#include "oracle/api/report.h"
#include "oracle/records/words.h"

static const char *grounds_of(const Judgement *judgement, int64_t outside, Arena *arena) {
  const Outcome *outcome = &judgement->outcome;
  if (outcome->verdict == VERDICT_PASS) return resolution_text(&outcome->resolution, arena);
  if (outcome->verdict == VERDICT_INCONCLUSIVE) return outcome->error.message;
  return arena_printf(arena, "%" PRId64 " element%s outside, first in %s", outside, plural(outside),
                      judgement->graph->main.values.items[judgement->first_wrong].name);
}

static json_t *json_of_judgement(const Judgement *judgement, Arena *arena) {
  int64_t outside = 0;
  LIST_EACH (const Answer, answer, judgement->answers) outside += answer->outside;
  const GraphValue *values = judgement->graph->main.values.items;
  json_t *outputs = json_array(), *unjudged = json_array();
  json_t *object =
      json_pack("{ss so so ss*}", "verdict", verdict_name(judgement->outcome.verdict), "outputs",
                outputs, "unjudged", unjudged, "first_wrong",
                judgement->first_wrong == NO_VALUE ? NULL : values[judgement->first_wrong].name);
  LIST_EACH (const ValueId, output, judgement->unjudged)
    json_array_append_new(unjudged, json_string(values[*output].name));
  LIST_EACH (const Answer, answer, judgement->answers) {
    json_t *output = json_object();
    json_add_text(output, "name", answer->name);
    json_add_count(output, "elements", answer->elements);
    json_add_count(output, "outside", answer->outside);
    json_add_resolution(output, &answer->resolution);
    if (answer->has_failed) json_add_text(output, "detail", answer->failure.detail);
    json_array_append_new(outputs, output);
  }
  json_add_text(object, "message", grounds_of(judgement, outside, arena));
  json_add_resolution(object, &judgement->outcome.resolution);
  json_add_count(object, "outside", outside);
  json_add_tally(object, &judgement->outcome.tally);
  json_object_del(object, "checks");
  json_add_blowup(object, judgement->graph, &judgement->outcome);
  return object;
}

bool report_on_judgement(AssayReport *report, const AssayOracle *oracle, Judgement *judgement,
                         Error *err) {
  Arena *arena = &report->arena;
  judgement->graph = oracle->graph;
  judgement->profile = &oracle->profile;
  judgement->resolution = oracle->resolution;
  judgement->is_partial = oracle->is_partial;
  if (!judgement_run(judgement, arena, err)) return false;
  json_auto_t *object = json_of_judgement(judgement, arena);
  report_begin(report, &judgement->outcome, object);
  LIST_EACH (const Answer, answer, judgement->answers)
    if (answer->has_failed)
      text_puts(&report->text, failure_text(oracle->style.file, &answer->failure, NULL, arena));
  return true;
}

typedef struct {
  const AssayOracle *oracle;
  const AssayTensor *results;
  int count;
} Request;

static bool add_result(const Request *r, int position, Judgement *judgement, Arena *arena,
                       Error *err) {
  const AssayOracle *oracle = r->oracle;
  const char *kernel = oracle->style.kernel;
  Answer answer = {.name = r->results[position].name, .source = kernel ? kernel : "the result"};
  if (!answer.name && position >= oracle->outputs.count)
    return error_set(err, ERROR_INVALID, "the graph has %d output%s, but %d results were given",
                     oracle->outputs.count, plural(oracle->outputs.count), r->count);
  if (!answer.name) answer.name = oracle->outputs.items[position].name;
  answer.value = onnx_find_value(oracle->graph, &oracle->names, answer.name, err);
  if (answer.value == NO_VALUE) return false;
  if (!api_tensor_in(&r->results[position], &answer.got, err))
    return error_prefix(err, "result '%s'", answer.name);
  return judgement_add(judgement, &answer, arena, err);
}

static bool judge(const void *context, AssayReport *report, Error *err) {
  const Request *r = context;
  Witness witness = {.arena = &report->arena};
  Judgement judgement = {.witness = &witness};
  if (!api_require_list(r->results, r->count, "the list of results", err)) return false;
  for (int i = 0; i < r->count; i++)
    if (!add_result(r, i, &judgement, &report->arena, err)) return false;
  if (!report_on_judgement(report, r->oracle, &judgement, err)) return false;
  report_add_witness(report, r->oracle, &witness);
  return true;
}

AssayReport *assay_judge(const AssayOracle *oracle, const AssayTensor *results, int count) {
  if (!oracle) return api_fail_null("the oracle"), NULL;
  return report_make(judge, &(Request){oracle, results, count});
}
