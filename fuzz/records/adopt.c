#include "fuzz/records/adopt.h"

#include <stdio.h>
#include <string.h>

#include "engine/os/folder.h"
#include "engine/os/path.h"
#include "fuzz/records/documents.h"

static bool starts_with(const char *path, const char *opening) {
  char start[128] = "";
  FILE *file = fopen(path, "re");
  if (!file) return false;
  bool is_read = fread(start, 1, sizeof start - 1, file) > 0;
  fclose(file);
  return is_read && strncmp(start, opening, strlen(opening)) == 0;
}

static void adopt_if_it_starts_with(OutputFolder *folder, const char *path, const char *opening) {
  if (starts_with(path, opening)) output_adopt(folder, path);
}

// NULL unless the file is such a record, and the manifest did not list it.
static json_t *adopt_record(OutputFolder *folder, const char *path, const char *format) {
  if (!path_exists(path) || output_owns(folder, path)) return NULL;
  json_t *record = json_read_record(path, format, &(Error){0});
  if (record) output_adopt(folder, path);
  return record;
}

// A graph with the model beside it, or an input with its note.
static void adopt_finding(OutputFolder *folder, const char *path, Arena *arena) {
  const char *note = arena_printf(arena, "%s.txt", path);
  bool is_graph = starts_with(path, "# finding ");
  if (!is_graph && !starts_with(note, "finding ")) return;
  output_adopt(folder, path);
  output_adopt(folder, is_graph ? path_with_suffix(path, ".onnx", arena) : note);
}

static const char *inside(OutputFolder *folder, const char *subfolder, const char *file,
                          Arena *arena) {
  return output_path(folder, arena_printf(arena, "%s/%s", subfolder, basename(file)));
}

static void adopt_campaign(OutputFolder *folder, Arena *arena) {
  json_auto_t *record = adopt_record(folder, output_path(folder, CAMPAIGN_FILE), CAMPAIGN_FORMAT);
  JSON_EACH (finding, json_object_get(record, "finding_list"))
    adopt_finding(folder, inside(folder, "findings", json_text_at(finding, "file"), arena), arena);
  JSON_EACH (found, json_object_get(record, "found"))
    adopt_finding(folder, inside(folder, "originals", json_text_at(found, "name"), arena), arena);
  TextList states =
      record ? folder_list(output_path(folder, "afl"), "*-[0-9]*", arena) : (TextList){0};
  LIST_EACH (const char *const, state, states) {
    if (!path_exists(arena_printf(arena, "%s/default/queue", *state))) continue;
    output_adopt(folder, *state);
    output_adopt(folder, arena_printf(arena, "%s.log", *state));
  }
}

static void adopt_night(OutputFolder *folder, Arena *arena) {
  json_auto_t *plan = adopt_record(folder, output_path(folder, PLAN_FILE), PLAN_FORMAT);
  if (!plan) return;
  adopt_if_it_starts_with(folder, output_path(folder, "job.sh"), "#!/bin/sh\nshard=");
  TextList jobs = folder_list(output_path(folder, "last-night"), "*", arena);
  LIST_EACH (const char *const, job, jobs) {
    TextList files = folder_list(*job, "*", arena);
    LIST_EACH (const char *const, file, files) adopt_finding(folder, *file, arena);
  }
}

static json_t *adopt_pages(OutputFolder *folder, const char *stem, const char *format,
                           Arena *arena) {
  json_t *record = adopt_record(folder, arena_printf(arena, "%s.json", stem), format);
  if (!record) return NULL;
  adopt_if_it_starts_with(
      folder, arena_printf(arena, "%s.html", stem),
      "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">\n<meta name");
  adopt_if_it_starts_with(folder, arena_printf(arena, "%s.xml", stem),
                          "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n<testsuite ");
  return record;
}

void adopt_report(OutputFolder *folder, const char *stem, const char *format) {
  SCOPED(Arena) arena = {0};
  json_decref(adopt_pages(folder, stem, format, &arena));
}

// The journal grows after it is listed, so its first line always has to vouch for it.
static void adopt_validation(OutputFolder *folder, Arena *arena) {
  adopt_if_it_starts_with(folder, output_path(folder, JOURNAL_FILE),
                          "{\"format\":\"" JOURNAL_FORMAT "\"");
  json_auto_t *record =
      adopt_pages(folder, output_path(folder, "validate"), VALIDATION_FORMAT, arena);
  JSON_EACH (item, json_object_get(record, "cases"))
    if (json_object_get(item, "reduced") &&
        strcmp(path_suffix(json_text_at(item, "file")), ".graph") == 0)
      output_adopt(folder, inside(folder, "failures", json_text_at(item, "file"), arena));
}

static void adopt_pack(OutputFolder *folder, Arena *arena) {
  json_auto_t *record = adopt_record(folder, output_path(folder, PACK_FILE), PACK_FORMAT);
  JSON_EACH (item, json_object_get(record, "cases")) {
    if (!path_only_descends(json_text_at(item, "name"))) continue;
    const char *place = output_path(folder, json_text_at(item, "name"));
    output_adopt(folder, arena_printf(arena, "%s/case.graph", place));
    TextList inputs = folder_list(arena_printf(arena, "%s/inputs", place), "*.npy", arena);
    LIST_EACH (const char *const, input, inputs) output_adopt(folder, *input);
  }
}

OutputFolder *results_folder_open(const char *path, Arena *arena, Error *err) {
  OutputFolder *folder = output_open_locked(path, arena, err);
  if (!folder) return NULL;
  adopt_campaign(folder, arena);
  adopt_night(folder, arena);
  adopt_report(folder, output_path(folder, "report"), REPORT_FORMAT);
  adopt_validation(folder, arena);
  adopt_pack(folder, arena);
  return folder;
}
