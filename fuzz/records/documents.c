#include "fuzz/records/documents.h"

#include <stdlib.h>
#include <string.h>

#include "engine/os/file.h"

enum { DOCUMENT_VERSION = 1, MAX_DOCUMENT_BYTES = 1 << 30 };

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

void json_print(json_t *object) {
  json_dumpf(object, stdout, 0);
  putchar('\n');
  json_decref(object);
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
