#include "oracle/api/report.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
  ReportWork *work;
  const void *context;
  AssayReport *report;
} Request;

static bool fill(void *context, Error *err) {
  const Request *r = context;
  return r->work(r->context, r->report, err);
}

AssayReport *report_make(ReportWork *work, const void *context) {
  AssayReport *report = api_new_handle(sizeof *report);
  if (report && api_try(fill, &(Request){work, context, report}, NULL) == ASSAY_OK) return report;
  assay_report_free(report);
  return NULL;
}

static int append_json(const char *chars, size_t length, void *text) {
  text_append(text, chars, length);
  return 0;
}

void report_begin(AssayReport *report, const Outcome *outcome, const json_t *object) {
  report->verdict = outcome->verdict;
  report->resolution = json_number_at(object, "resolution");
  Text json = report->text = (Text){.arena = &report->arena};
  json_dump_callback(object, append_json, &json, 0);
  report->json = json.chars;
  text_printf(&report->text, "%s: %s\n", json_text_at(object, "verdict"),
              json_text_at(object, "message"));
}

void report_add_witness(AssayReport *report, const AssayOracle *oracle, const Witness *witness) {
  Arena *arena = &report->arena;
  const GraphValue *values = oracle->graph->main.values.items;
  if (!witness->inputs) return;
  LIST_EACH (const ValueId, input, oracle->parameters)
    LIST_PUSH(
        arena, &report->inputs,
        api_tensor_out(arena_printf(arena, "%s", values[*input].name), &witness->inputs[*input]));
  if (!witness->wrong.data) return;
  const char *name = arena_printf(arena, "%s", values[witness->value].name);
  report->result = api_tensor_out(name, &witness->got);
  report->wrong = api_tensor_out(name, &witness->wrong);
}

AssayVerdict assay_report_verdict(const AssayReport *report) {
  switch (report ? report->verdict : VERDICT_INVALID) {
  case VERDICT_PASS: return ASSAY_PASS;
  case VERDICT_FAIL: return ASSAY_FAIL;
  case VERDICT_INCONCLUSIVE: return ASSAY_INCONCLUSIVE;
  case VERDICT_UNSUPPORTED:
  case VERDICT_INVALID: break;
  }
  return ASSAY_NOT_CHECKED;
}

double assay_report_resolution(const AssayReport *report) {
  return report ? report->resolution : INFINITY;
}

const char *assay_report_text(const AssayReport *report) {
  return report ? report->text.chars : (api_fail_null("the report"), NULL);
}

const char *assay_report_json(const AssayReport *report) {
  return report ? report->json : (api_fail_null("the report"), NULL);
}

const AssayTensor *assay_report_input(const AssayReport *report, int position) {
  bool exists = report && position >= 0 && position < report->inputs.count;
  return exists ? &report->inputs.items[position] : NULL;
}

const AssayTensor *assay_report_result(const AssayReport *report) {
  return report && report->result.name ? &report->result : NULL;
}

const AssayTensor *assay_report_wrong(const AssayReport *report) {
  return report && report->wrong.name ? &report->wrong : NULL;
}

void assay_report_free(AssayReport *report) {
  if (report) arena_free(&report->arena);
  free(report);
}
