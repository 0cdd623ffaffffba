#include "fuzz/report/merge.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/os/folder.h"
#include "engine/os/path.h"
#include "engine/os/shell.h"
#include "fuzz/records/counts.h"
#include "fuzz/report/history.h"

enum {
  MOST_DEPTH = 3,
  FEWEST_NIGHTLY_GRAPHS = 100,
  MOST_NAMED_SHARDS = 100,
  MOST_STARTING_SECONDS = 10
};
#define LEAST_DECIDED_SHARE 0.5
#define MOST_DECIDED_DROP 0.2

static const char *const sums[] = {"graphs",       "elements",       "decided",
                                   "large_graphs", "large_elements", "large_decided"};

typedef struct {
  json_t *report;
  json_t *visited; // real paths
  json_t *shards;  // for each set of flags and count, the indices that are there
  json_t *known;   // for each expected failure, its worst verdict
  json_t *commits; // for each alias
  CauseIndex causes;
  Series series;
  bool is_nightly;
  Error refusal; // of a plan that leads outside its folder
  Arena arena;
} Merger;

static json_t *part(const Merger *m, const char *key) { return json_object_get(m->report, key); }

PRINTF_LIKE(3) static void note(Merger *m, const char *list, const char *format, ...) {
  char text[2 * PATH_MAX];
  FORMAT_ARGUMENTS(text, format);
  json_append_text(part(m, list), text);
}

static void add_counts(json_t *sum, const json_t *part) {
  for (int i = 0; i < COUNT_OF(sums); i++) json_add_to(sum, sums[i], json_number_at(part, sums[i]));
  GraphCounts counts = json_counts(sum), more = json_counts(part);
  counts_add(&counts, &more);
  json_add_counts(sum, &counts);
}

// The folder may have moved, or have come from another machine.
static void relocate(json_t *finding, const char *folder, Arena *arena) {
  const char *old = json_text_at(finding, "file"), *command = json_text_at(finding, "command");
  const char *path =
      arena_printf(arena, "%s/findings/%s", path_as_argument(folder, arena), basename(old));
  const char *quoted = shell_quote(old, arena), *at = strstr(command, quoted);
  if (at)
    json_add_text(finding, "command",
                  arena_printf(arena, "%.*s%s%s", (int)(at - command), command,
                               shell_quote(path, arena), at + strlen(quoted)));
  json_add_text(finding, "file", path);
}

static void add_finding(Merger *m, json_t *finding) {
  json_t *owner = cause_index_find(&m->causes, finding);
  if (owner) {
    cause_absorb(owner, finding);
  } else {
    cause_add_backend(finding, finding);
    json_array_append(part(m, "finding_list"), finding);
  }
  cause_index_add(&m->causes, owner ? owner : finding);
}

static json_t *member(json_t *object, const char *key) {
  if (!json_object_get(object, key)) json_object_set_new(object, key, json_object());
  return json_object_get(object, key);
}

static void add_shard(Merger *m, const json_t *identity, Arena *arena) {
  const json_t *shard = json_object_get(identity, "shard");
  json_int_t index = json_integer_value(json_array_get(shard, 0)),
             count = json_integer_value(json_array_get(shard, 1));
  if (count < 2) return;
  json_t *seen =
      member(m->shards, arena_printf(arena, "%lld%s", count, json_text_at(identity, "flags")));
  json_object_set_new(seen, arena_printf(arena, "%lld", index), json_true());
}

static void add_subjects(Merger *m, const json_t *campaign) {
  const char *name;
  json_t *hits, *subjects = json_object_get(campaign, "subjects");
  JSON_EACH (subject, subjects) {
    bool is_listed = false;
    JSON_EACH (listed, part(m, "subjects")) is_listed |= json_equal(listed, subject);
    if (!is_listed) json_array_append(part(m, "subjects"), subject);
  }
  json_object_foreach (json_object_get(campaign, "feature_hits"), name, hits)
    json_add_to(part(m, "features"), name, json_number_value(hits));
  json_add_to(m->report, "port_campaigns", json_array_size(subjects) > 0);
}

static void add_campaign(Merger *m, const char *folder, json_t *campaign) {
  SCOPED(Arena) arena = {0};
  if (!json_is_true(json_object_get(campaign, "finished")))
    note(m, "problems", "the campaign in %s has not finished", folder);
  json_t *row =
      member(part(m, "parts"),
             arena_printf(&arena, "%s, %s, %s", json_text_at(campaign, "engine"),
                          json_text_at(campaign, "target"), json_text_at(campaign, "backend")));
  add_counts(m->report, campaign);
  add_counts(row, campaign);
  json_add_to(m->report, "campaigns", 1);
  add_subjects(m, campaign);
  double unreplayed = json_number_at(campaign, "unreplayed");
  json_add_to(m->report, "unreplayed", unreplayed);
  if (unreplayed)
    note(m, "skipped", "%.0f earlier findings in %s: there was no time to replay them", unreplayed,
         folder);
  json_object_set_new(
      row, "seconds",
      json_real(json_number_at(row, "seconds") + json_number_at(campaign, "seconds")));
  json_add_count(row, "peak_rss_bytes",
                 (uint64_t)fmax(json_number_at(row, "peak_rss_bytes"),
                                json_number_at(campaign, "peak_rss_bytes")));
  JSON_EACH (finding, json_object_get(campaign, "finding_list")) {
    relocate(finding, folder, &arena);
    add_finding(m, finding);
  }
  const char *name;
  json_t *verdict, *replays = json_object_get(campaign, "replays");
  json_object_foreach (json_object_get(replays, "cases"), name, verdict)
    json_add_to(m->report, "replayed",
                json_text_is(json_object_get(replays, "cases"), name, "unsupported") ? 0 : 1);
  json_object_foreach (json_object_get(replays, "known"), name, verdict)
    if (!json_text_is(m->known, name, "fail") &&
        !json_text_is(json_object_get(replays, "known"), name, "unsupported"))
      json_object_set(m->known, name, verdict);
  series_add(&m->series, campaign);
}

static bool check_plan(const json_t *plan, const char *path, Error *err) {
  JSON_EACH (job, json_object_get(plan, "jobs"))
    if (!path_only_descends(json_text_at(job, "folder")))
      return error_set(err, ERROR_INVALID, "%s: the job '%s' lies outside the plan's folder", path,
                       json_text_at(job, "folder"));
  return true;
}

json_t *plan_read(const char *path, Error *err) {
  json_t *plan = json_read_record(path, PLAN_FORMAT, err);
  if (!plan || check_plan(plan, path, err)) return plan;
  json_decref(plan);
  return NULL;
}

static bool visit(Merger *m, const char *folder, int depth, bool is_planned);

static void add_plan(Merger *m, const char *folder, const json_t *plan, int depth) {
  m->is_nightly |= json_text_is(plan, "command", "nightly");
  json_object_update(m->commits, json_object_get(plan, "commits"));
  JSON_EACH (text, json_object_get(plan, "skipped")) json_array_append(part(m, "skipped"), text);
  JSON_EACH (job, json_object_get(plan, "jobs")) {
    const char *path = arena_printf(&m->arena, "%s/%s", folder, json_text_at(job, "folder"));
    if (json_object_get(job, "error"))
      note(m, "problems", "%s: %s", path, json_text_at(job, "error"));
    // A job that never began may have left last time's results.
    bool has_begun = json_is_true(json_object_get(job, "begun"));
    if (*json_text_at(job, "folder") &&
        !(has_begun && depth < MOST_DEPTH && visit(m, path, depth + 1, true)))
      note(m, "missing", "%s", path);
  }
}

// False when there is nothing of ours at or under the folder.
static bool visit(Merger *m, const char *folder, int depth, bool is_planned) {
  char real[PATH_MAX];
  if (!realpath(folder, real)) return false;
  if (json_object_get(m->visited, real)) return true;
  const char *plan = arena_printf(&m->arena, "%s/" PLAN_FILE, folder),
             *record = arena_printf(&m->arena, "%s/" CAMPAIGN_FILE, folder);
  bool has_plan = access(plan, F_OK) == 0, is_found = false;
  if (!has_plan && access(record, F_OK) != 0) {
    TextList entries =
        depth < MOST_DEPTH && !is_planned ? folder_list(folder, "*", &m->arena) : (TextList){0};
    LIST_EACH (const char *const, entry, entries) is_found |= visit(m, *entry, depth + 1, false);
    return is_found;
  }
  json_object_set_new_nocheck(m->visited, real, json_true());
  Error err;
  json_auto_t *document =
      json_read_document(has_plan ? plan : record, has_plan ? PLAN_FORMAT : CAMPAIGN_FORMAT, &err);
  // A plan names its own missing parts.
  if (document && !is_planned)
    add_shard(m, has_plan ? document : json_object_get(document, "identity"), &m->arena);
  if (!document)
    note(m, "problems", "%s", err.message);
  else if (has_plan && check_plan(document, plan, &m->refusal))
    add_plan(m, folder, document, depth);
  else if (!has_plan)
    add_campaign(m, folder, document);
  return true;
}

static void name_lost_shards(Merger *m) {
  const char *key;
  json_t *seen;
  json_object_foreach (m->shards, key, seen) {
    char *flags;
    long count = strtol(key, &flags, 10);
    for (long i = 0, named = 0; i < count && named < MOST_NAMED_SHARDS; i++)
      if (!json_object_get(seen, arena_printf(&m->arena, "%ld", i)) && ++named)
        note(m, "missing", "shard %ld/%ld%s%s%s", i, count,
             i ? "" : arena_printf(&m->arena, " (or %ld/%ld)", count, count), *flags ? " of" : "",
             flags);
  }
}

static bool is_whole(const Merger *m) {
  return !json_array_size(part(m, "missing")) && !json_array_size(part(m, "problems")) &&
         !json_array_size(part(m, "unchecked"));
}

// What an incomplete run has not seen again is not thereby fixed.
static void compare(Merger *m, const json_t *earlier) {
  JSON_EACH (finding, part(m, "finding_list"))
    JSON_EACH (alias, json_object_get(finding, "aliases"))
      json_object_set(finding, "commit", json_object_get(m->commits, json_string_value(alias)));
  history_compare(m->report, earlier, is_whole(m) && !json_number_at(m->report, "unreplayed"));
}

// Each part is judged on its own, or a busy one would cover for one that checked nothing.
static void check_parts(Merger *m) {
  const char *name;
  json_t *row;
  json_object_foreach (part(m, "parts"), name, row) {
    GraphCounts counts = json_counts(row);
    const char *shortfall = counts_shortfall(&counts, "graph", &m->arena);
    // A short night may give libFuzzer or AFL++ less time than it takes to start.
    bool was_starting = m->is_nightly && !json_number_at(row, "graphs") &&
                        json_number_at(row, "seconds") < MOST_STARTING_SECONDS &&
                        strncmp(name, "builtin", strlen("builtin")) != 0;
    if (shortfall) note(m, was_starting ? "skipped" : "unchecked", "%s: %s", name, shortfall);
  }
}

// One large graph has more elements than a thousand small ones, and would decide the share alone.
static double small_elements(const json_t *report) {
  return json_number_at(report, "elements") - json_number_at(report, "large_elements");
}

static double decided_share_of_small(const json_t *report) {
  double decided = json_number_at(report, "decided") - json_number_at(report, "large_decided");
  return small_elements(report) > 0 ? decided / small_elements(report) : 0;
}

static void check_health(Merger *m, const json_t *earlier) {
  double checked = json_number_at(m->report, "passed") + json_number_at(m->report, "failed");
  json_add_ratio(m->report, "decided_share", json_number_at(m->report, "decided"),
                 json_number_at(m->report, "elements"));
  double share = decided_share_of_small(m->report);
  bool has_share = small_elements(m->report) > 0 ||
                   (m->is_nightly && !json_number_at(m->report, "large_graphs"));
  check_parts(m);
  // A port's night may rightly spend most of its time on tracing what it has found.
  bool has_traced =
      json_number_at(m->report, "port_campaigns") && json_number_at(m->report, "failed");
  if (checked < (m->is_nightly && !has_traced ? FEWEST_NIGHTLY_GRAPHS : 1))
    note(m, "unchecked", "almost nothing ran: %.0f graphs were checked", checked);
  else if (has_share &&
           share < fmax(LEAST_DECIDED_SHARE, decided_share_of_small(earlier) - MOST_DECIDED_DROP))
    note(m, "problems", "the decided share has collapsed to %.1f%%", 100 * share);
  const char *name;
  json_t *verdict;
  json_object_foreach (m->known, name, verdict)
    if (!json_text_is(m->known, name, "fail")) note(m, "now_passing", "%s", name);
}

static const char *verdict_of(const Merger *m) {
  if (json_number_at(m->report, "new") + json_number_at(m->report, "back") > 0) return "fail";
  if (json_array_size(part(m, "missing")) || json_array_size(part(m, "problems")))
    return "incomplete";
  return json_array_size(part(m, "unchecked")) ? "inconclusive" : "pass";
}

static json_t *merge(const TextList *folders, bool is_planned, const json_t *earlier, Error *err) {
  Merger m = {json_new_document(REPORT_FORMAT),
              json_object(),
              json_object(),
              json_object(),
              json_object(),
              cause_index_new(),
              .series = {json_object(), json_object(), json_array()}};
  json_object_update_new(
      m.report, json_pack("{ss si si si si si s[] s[] s[] s[] s[] s[] s[] s[] s{}}", "verdict", "",
                          "findings", 0, "new", 0, "known", 0, "campaigns", 0, "replayed", 0,
                          "missing", "problems", "unchecked", "skipped", "now_passing",
                          "finding_list", "fixed_list", "unconfirmed_list", "parts"));
  json_object_update_new(m.report, json_pack("{s[] s[] s{}}", "past_list", "subjects", "features"));
  add_counts(m.report, NULL);
  LIST_EACH (const char *const, folder, *folders)
    if (!visit(&m, *folder, 0, is_planned)) note(&m, "missing", "%s", *folder);
  name_lost_shards(&m);
  check_health(&m, earlier);
  series_finish(&m.series, m.report);
  compare(&m, earlier);
  json_add_text(m.report, "verdict", verdict_of(&m));
  if (!json_object_size(m.visited))
    error_set(&m.refusal, ERROR_INVALID, "there is no campaign in %s", folders->items[0]);
  if (m.refusal.kind != ERROR_NONE) {
    *err = m.refusal;
    json_decref(m.report);
    m.report = NULL;
  }
  json_t *tables[] = {m.visited, m.shards, m.known, m.commits};
  for (int i = 0; i < COUNT_OF(tables); i++) json_decref(tables[i]);
  release_scoped_CauseIndex(&m.causes);
  arena_free(&m.arena);
  return m.report;
}

json_t *report_new(const TextList *folders, const json_t *earlier, Error *err) {
  return merge(folders, false, earlier, err);
}

json_t *report_of_plan(const char *folder, const json_t *earlier, Error *err) {
  return merge(&(TextList){&folder, 1, 1}, true, earlier, err);
}

json_t *report_read(const char *path, Error *err) {
  SCOPED(Arena) arena = {0};
  const char *inside = arena_printf(&arena, "%s/report.json", path);
  bool is_folder = access(arena_printf(&arena, "%s/.", path), F_OK) == 0;
  return is_folder && access(inside, F_OK) != 0
             ? report_new(&(TextList){&path, 1, 1}, NULL, err)
             : json_read_document(is_folder ? inside : path, REPORT_FORMAT, err);
}
