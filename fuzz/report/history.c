#include "fuzz/report/history.h"

#include <string.h>

enum { MOST_NIGHTS = 365 };

// The causes that still failed in a report, and those that did not.
static const char *const open_lists[] = {"finding_list", "unconfirmed_list"};
static const char *const closed_lists[] = {"fixed_list", "past_list"};

static json_t *sighting(const json_t *report, const json_t *finding) {
  return json_pack("{ss sO*}", "date", json_text_at(report, "date"), "subject",
                   json_object_get(finding, "subject"));
}

// The list holds copies, each with its `status` in the earlier report.
static json_t *earlier_causes(const json_t *earlier) {
  json_t *all = json_array();
  for (int is_closed = 0; is_closed <= 1; is_closed++)
    for (int i = 0; i < COUNT_OF(open_lists); i++)
      JSON_EACH (finding, json_object_get(earlier, (is_closed ? closed_lists : open_lists)[i])) {
        json_t *copy = json_deep_copy(finding);
        json_add_text(copy, "status", is_closed ? "fixed" : "known");
        json_object_update_missing_new(copy,
                                       json_pack("{so so}", "first_seen", sighting(earlier, copy),
                                                 "last_seen", sighting(earlier, copy)));
        json_array_append_new(all, copy);
      }
  return all;
}

// Before blame looked inside a subject, a finding's one name was its symptom.
static json_t *find_by_symptom(const CauseIndex *before, const json_t *finding) {
  json_auto_t *name =
      json_sprintf("%s on %s", json_text_at(finding, "symptom"), json_text_at(finding, "backend"));
  return json_object_get(finding, "symptom") && name
             ? json_object_get(before->owners, json_string_value(name))
             : NULL;
}

static void follow(json_t *finding, json_t *old, bool is_same_name) {
  static const char *const traced[] = {"cause", "stage", "layer", "culprit", "notes", "script"};
  json_add_text(finding, "status", json_text_is(old, "status", "fixed") ? "back" : "known");
  json_object_set(finding, "first_seen", json_object_get(old, "first_seen"));
  if (json_text_is(finding, "status", "known"))
    json_object_set(finding, "commit", json_object_get(old, "commit"));
  bool is_traced = json_object_get(finding, "cause");
  for (int i = 0; !is_traced && i < COUNT_OF(traced); i++)
    json_object_set(finding, traced[i], json_object_get(old, traced[i]));
  if (is_same_name) cause_inherit(finding, old);
  json_object_set(old, "seen_as", finding);
}

static void count_causes(json_t *report) {
  static const char *const states[] = {"new", "back", "known"};
  const json_t *findings = json_object_get(report, "finding_list");
  for (int i = 0; i < COUNT_OF(states); i++) json_add_count(report, states[i], 0);
  JSON_EACH (finding, findings) json_add_to(report, json_text_at(finding, "status"), 1);
  json_add_count(report, "fixed", json_array_size(json_object_get(report, "fixed_list")));
  json_add_count(report, "findings", json_array_size(findings));
  static const char *const kept[] = {"date", "graphs", "findings", "new", "back", "fixed"};
  const json_t *nights = json_object_get(report, "nights");
  for (int i = 0; i < COUNT_OF(kept); i++)
    json_object_set_new(json_array_get(nights, json_array_size(nights) - 1), kept[i],
                        json_copy(json_object_get(report, kept[i])));
}

// An earlier cause may show that two of this run's findings are one.
static void settle_findings(json_t *report, const CauseIndex *before) {
  json_t *settled = json_array();
  JSON_EACH (finding, json_object_get(report, "finding_list")) {
    json_t *same = cause_index_find(before, finding);
    json_t *old = same ? same : find_by_symptom(before, finding);
    if (json_object_get(same, "seen_as")) {
      cause_absorb(json_object_get(same, "seen_as"), finding);
      continue;
    }
    json_object_update_new(finding, json_pack("{ss so so}", "status", "new", "first_seen",
                                              sighting(report, finding), "last_seen",
                                              sighting(report, finding)));
    if (old) follow(finding, old, same);
    json_array_append(settled, finding);
  }
  JSON_EACH (finding, settled)
    if (json_object_get(finding, "expected")) json_add_text(finding, "status", "known");
  json_object_set_new(report, "finding_list", settled);
}

static const char *first_date(const json_t *finding) {
  return json_text_at(json_object_get(finding, "first_seen"), "date");
}

// A finding of this run may show that two earlier causes are one. The second is then not fixed.
static void settle_joined_causes(json_t *report, const json_t *causes) {
  SCOPED(CauseIndex) now = cause_index_new();
  JSON_EACH (finding, json_object_get(report, "finding_list")) cause_index_add(&now, finding);
  JSON_EACH (old, causes) {
    json_t *finding = json_object_get(old, "seen_as") ? NULL : cause_index_find_by_alias(&now, old);
    if (!finding) continue;
    cause_inherit(finding, old);
    json_object_set(old, "seen_as", finding);
    if (strcmp(first_date(old), first_date(finding)) < 0)
      json_object_set(finding, "first_seen", json_object_get(old, "first_seen"));
  }
}

void history_compare(json_t *report, const json_t *earlier, bool is_whole) {
  json_auto_t *causes = earlier_causes(earlier);
  SCOPED(CauseIndex) before = cause_index_new();
  JSON_EACH (old, causes) cause_index_add(&before, old);
  settle_findings(report, &before);
  settle_joined_causes(report, causes);
  JSON_EACH (old, causes) {
    if (json_object_get(old, "seen_as")) continue;
    bool was_fixed = json_text_is(old, "status", "fixed");
    if (!was_fixed) json_add_text(old, "status", is_whole ? "fixed" : "unconfirmed");
    json_array_append(json_object_get(report, was_fixed  ? "past_list"
                                              : is_whole ? "fixed_list"
                                                         : "unconfirmed_list"),
                      old);
  }
  json_t *nights = json_array();
  json_array_extend(nights, json_object_get(earlier, "nights"));
  if (json_array_size(nights) >= MOST_NIGHTS) json_array_remove(nights, 0);
  json_array_append_new(nights, json_object());
  json_object_set_new(report, "nights", nights);
  count_causes(report);
}

// Two rules that one commit broke are still two faults. A bisection that found nothing says so.
static bool share_a_commit(const json_t *a, const json_t *b, const char *key) {
  const char *commit = json_text_at(a, key);
  return strspn(commit, "0123456789abcdef") >= 40 && json_text_is(b, key, commit) &&
         json_object_get(a, "subject") && json_text_is(a, "status", json_text_at(b, "status")) &&
         json_text_is(a, "backend", json_text_at(b, "backend")) &&
         !(json_object_get(a, "rule") && json_object_get(b, "rule"));
}

static void join_by(json_t *list, const char *key) {
  for (size_t i = 0; i < json_array_size(list); i++)
    for (size_t j = json_array_size(list) - 1; j > i; j--) {
      if (!share_a_commit(json_array_get(list, i), json_array_get(list, j), key)) continue;
      cause_absorb(json_array_get(list, i), json_array_get(list, j));
      json_array_remove(list, j);
    }
}

void history_join_by_commit(json_t *report) {
  join_by(json_object_get(report, "finding_list"), "commit");
  join_by(json_object_get(report, "fixed_list"), "fixed_by");
  count_causes(report);
}
