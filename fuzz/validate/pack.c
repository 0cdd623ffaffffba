// A validation of a board that has no link to the host.
#include <string.h>

#include "engine/graph/build.h"
#include "fuzz/validate/run.h"
#include "oracle/checks/trial.h"

static bool write_case(Pack *pack, const Case *this, const Subject *subject, const Profile *profile,
                       Error *err) {
  SCOPED(Arena) arena = {0};
  SCOPED(Graph) *graph = case_graph(this);
  SCOPED(Reference) *reference = reference_accept(graph, profile, err);
  if (!reference) return false;
  Outcome outcome = {0};
  Trial trial = {subject,   .profile = profile, graph,
                 reference, .arena = &arena,    .outcome = &outcome};
  if (!check_coverage(&trial)) return true;
  json_t *entry = pack_add(pack, this->name, graph, reference, this->graph, err);
  if (entry)
    json_object_update_new(entry, json_pack("{ss* ss*}", "op", this->op, "dtype", this->dtype));
  return entry;
}

bool pack_write(const Suite *suite, const Subject *subject, const Profile *profile,
                const char *folder, PackCounts *counts, Error *err) {
  SCOPED(Arena) arena = {0};
  Pack pack;
  bool is_written = pack_open(&pack, folder, profile, &arena, err);
  // Measuring arithmetic takes many runs of one graph, for which `probe` has packs of its own.
  LIST_EACH (const Case, this, *suite)
    is_written = is_written && (!this->graph || this->rung == RUNG_ARITHMETIC ||
                                write_case(&pack, this, subject, profile, err));
  *counts = pack.counts;
  return pack_close(&pack, is_written, err);
}

static bool judge_case(const json_t *entry, const char *root, const Settings *settings,
                       const Profile *profile, json_t *cases, Arena *arena, Error *err) {
  Case this = {json_text_at(entry, "name"), .op = json_string_value(json_object_get(entry, "op")),
               .dtype = json_string_value(json_object_get(entry, "dtype")),
               .settings = settings_default()};
  this.settings.resolution = settings->resolution;
  while (this.rung < RUNG_RANDOM &&
         strncmp(this.name, rung_names[this.rung], strcspn(this.name, "/")) != 0)
    this.rung++;
  SCOPED(ReturnedCase) returned = {0};
  if (!returned_case_open(root, entry, arena, &returned, err)) return false;
  Subject files = returned_case_subject(&returned, "the board");
  Prepared prepared = {0};
  CaseResult result;
  case_examine(&this, returned.graph, &files, profile, NULL, &prepared, &result);
  json_t *object = case_to_json(&this, &result);
  if (result.outcome.verdict == VERDICT_FAIL) json_add_text(object, "file", returned.path);
  json_array_append_new(cases, object);
  subject_release(&prepared);
  return true;
}

bool pack_judge(const char *folder, const Settings *settings, const Profile *profile, json_t *cases,
                Error *err) {
  SCOPED(Arena) arena = {0};
  Profile stored;
  json_auto_t *record = pack_read(folder, &stored, err);
  bool is_judged = record;
  if (json_object_get(record, PROBE_PACK_KEY))
    return error_set(err, ERROR_INVALID, "%s is a pack of `assay probe`, which judges it", folder);
  JSON_EACH (entry, json_object_get(record, "cases"))
    is_judged = is_judged && judge_case(entry, folder, settings, profile ? profile : &stored, cases,
                                        &arena, err);
  return is_judged;
}
