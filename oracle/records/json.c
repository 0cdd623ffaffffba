#include "oracle/records/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAX_EXACT_INTEGER (INT64_C(1) << 53)

void json_add_text(json_t *object, const char *key, const char *text) {
  if (json_object_set_new(object, key, json_string(text)) == 0) return;
  // A path or a message need not be UTF-8, and JSON must be.
  char *ascii = strdup(text);
  CHECK(ascii, "out of memory");
  for (char *at = ascii; *at; at++)
    if (*at & 0x80) *at = '?';
  json_object_set_new(object, key, json_string(ascii));
  free(ascii);
}

static json_t *json_of_element(DType dtype, uint64_t bits) {
  double value = element_to_double(dtype, bits);
  switch (dtype_info[dtype].kind) {
  case KIND_BOOL: return json_boolean(bits);
  case KIND_FLOAT:
    if (isfinite(value)) return json_real(value);
    break;
  case KIND_SIGNED:
  case KIND_UNSIGNED: // the double may be rounded, so the bits decide
    if ((value < 0 && dtype == DT_I64 ? -bits : bits) <= MAX_EXACT_INTEGER)
      return json_integer((json_int_t)value);
    break;
  }
  return json_string(element_text(dtype, bits).text);
}

void json_add_count(json_t *object, const char *key, uint64_t count) {
  json_object_set_new(object, key, json_of_element(DT_U64, count));
}

void json_add_ratio(json_t *object, const char *key, double part, double whole) {
  json_object_set_new(object, key, json_real(whole > 0 ? part / whole : 0));
}

void json_add_real(json_t *object, const char *key, double number) {
  uint64_t bits;
  memcpy(&bits, &number, sizeof bits);
  json_object_set_new(object, key, json_of_element(DT_F64, bits));
}

void json_add_to(json_t *object, const char *key, double amount) {
  json_add_count(object, key, (uint64_t)(json_number_at(object, key) + amount));
}

void json_add_resolution(json_t *object, const Resolution *resolution) {
  json_add_real(object, "resolution", resolution->median);
  json_add_count(object, "blind", resolution->blind);
}

void json_add_blowup(json_t *object, const Graph *graph, const Outcome *outcome) {
  const Blowup *blowup = &outcome->resolution.blowup;
  if (outcome->verdict == VERDICT_INCONCLUSIVE && blowup->after > 0)
    json_add_text(object, "blowup", graph->main.values.items[blowup->value].name);
}

void json_add_error(json_t *object, const char *file, const Error *err) {
  json_add_text(object, "error", err->message);
  if (file) json_add_text(object, "file", file);
  if (err->pos.line == 0) return;
  json_add_count(object, "line", err->pos.line);
  json_add_count(object, "column", err->pos.column);
}

void json_add_failure(json_t *object, const Failure *failure, const char *command) {
  json_add_text(object, "check", check_kind_name(failure->check));
  json_add_text(object, "code", cause_code_name(failure->code));
  json_add_text(object, "backend", failure->backend);
  json_add_text(object, "signature", failure_signature(failure).text);
  if (failure->first_wrong[0]) json_add_text(object, "first_wrong", failure->first_wrong);
  if (failure->probe[0]) json_add_text(object, "probe", failure->probe);
  json_add_text(object, "detail", failure->detail);
  if (command) json_add_text(object, "command", command);
}

static json_t *add_elements(json_t *object, const ElementCounts *counts) {
  json_add_count(object, "elements", counts->elements);
  json_add_count(object, "decided", counts_decided(counts));
  json_add_count(object, "decided_live", counts->live);
  json_add_count(object, "decided_constant", counts->constant);
  json_add_count(object, "decided_nan", counts->nan);
  json_add_count(object, "decided_infinite", counts->infinite);
  json_add_count(object, "unspecified", counts->unspecified);
  json_add_ratio(object, "decided_share", counts_decided(counts), counts->elements);
  json_add_ratio(object, "live_share", counts->live, counts->elements);
  return object;
}

void json_add_tally(json_t *object, const Tally *tally) {
  add_elements(object, &tally->all);
  json_object_set_new(object, "floats", add_elements(json_object(), &tally->floats));
  json_t *checks = json_object();
  json_add_count(checks, "estimates", tally->estimates);
  json_add_count(checks, "exact_estimates", tally->exact_estimates);
  json_add_count(checks, "restarts", tally->restarts);
  json_add_count(checks, "rebindings", tally->rebindings);
  json_add_count(checks, "variants", tally->variants);
  json_add_count(checks, "probes", tally->probes);
  json_add_count(checks, "skipped", tally->skipped);
  json_object_set_new(object, "checks", checks);
}

void json_add_tensor(json_t *object, const Tensor *tensor) {
  const TensorType *type = &tensor->type;
  json_t *shape = json_array(), *values = json_array();
  for (int axis = 0; axis < type->rank; axis++)
    json_array_append_new(shape, json_integer(type->shape[axis]));
  for (int64_t i = 0; i < tensor_type_elements(type); i++)
    json_array_append_new(values, json_of_element(type->dtype, tensor_bits(tensor, i)));
  json_add_text(object, "dtype", dtype_info[type->dtype].name);
  json_object_set_new(object, "shape", shape);
  json_object_set_new(object, "values", values);
}

const char *json_text_at(const json_t *object, const char *key) {
  const char *text = json_string_value(json_object_get(object, key));
  return text ? text : "";
}

double json_number_at(const json_t *object, const char *key) {
  const json_t *value = json_object_get(object, key);
  return json_is_string(value) ? strtod(json_string_value(value), NULL) : json_number_value(value);
}

bool json_text_is(const json_t *object, const char *key, const char *text) {
  return strcmp(json_text_at(object, key), text) == 0;
}

void json_append_text(json_t *array, const char *text) {
  json_auto_t *holder = json_object();
  json_add_text(holder, "text", text);
  json_array_append(array, json_object_get(holder, "text"));
}
