#include "fuzz/records/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/os/file.h"

enum { DOCUMENT_VERSION = 1, MAX_DOCUMENT_BYTES = 1 << 30 };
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

void json_add_thresholds(json_t *object, const Thresholds *thresholds) {
  SCOPED(Arena) arena = {0};
  json_t *list = json_array();
  LIST_EACH (const Threshold, threshold, *thresholds) {
    json_t *entry = json_pack("{ss?}", "verdict_below",
                              threshold->has_verdict ? verdict_name(threshold->verdict) : NULL);
    json_add_count(entry, "fails_from", threshold->fails_from);
    json_add_count(entry, "below", threshold->below);
    if (threshold->axis != NO_THRESHOLD_AXIS) json_add_count(entry, "axis", threshold->axis);
    json_add_text(entry, "name", threshold->name);
    json_add_text(entry, "value", threshold->value);
    json_add_text(entry, "text", threshold_text(threshold, &arena));
    json_array_append_new(list, entry);
  }
  json_object_set_new(object, "thresholds", list);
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

void json_print(json_t *object) {
  json_dumpf(object, stdout, 0);
  putchar('\n');
  json_decref(object);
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

json_t *json_new_document(const char *format) {
  return json_pack("{ss si}", "format", format, "version", DOCUMENT_VERSION);
}

// Frees the file's bytes.
static json_t *parse_document(FileContents file, const char *path, const char *format, Error *err) {
  size_t mark = file.length >= 3 && memcmp(file.bytes, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
  json_error_t problem;
  json_t *object = json_loadb(file.bytes + mark, file.length - mark, 0, &problem);
  free(file.bytes);
  double version = json_number_at(object, "version");
  if (!object)
    error_set(err, ERROR_INVALID, "%s:%d: %s", path, problem.line, problem.text);
  else if (!json_text_is(object, "format", format))
    error_set(err, ERROR_INVALID, "%s is not of the format %s", path, format);
  else if (version != DOCUMENT_VERSION)
    error_set(err, ERROR_INVALID, "%s has version %g; this build reads version %d", path, version,
              DOCUMENT_VERSION);
  else
    return object;
  json_decref(object);
  return NULL;
}

json_t *json_read_document(const char *path, const char *format, Error *err) {
  FileContents file;
  return file_read_whole(path, MAX_DOCUMENT_BYTES, &file, err)
             ? parse_document(file, path, format, err)
             : NULL;
}

json_t *json_read_record(const char *path, const char *format, Error *err) {
  FileContents file;
  return file_read_unwatched(path, MAX_DOCUMENT_BYTES, &file, err)
             ? parse_document(file, path, format, err)
             : NULL;
}

bool json_write(OutputFolder *folder, const char *path, const json_t *object, Error *err) {
  char *text = json_dumps(object, JSON_INDENT(1) | JSON_REAL_PRECISION(10));
  bool written = text ? output_write_text(folder, path, text, err)
                      : error_set(err, ERROR_NO_MEMORY, "out of memory");
  free(text);
  return written;
}
