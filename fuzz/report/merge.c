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
  json_t *owners;  // for each alias, its finding
  json_t *shards;  // for each set of flags and count, the indices that are there
  json_t *known;   // for each expected failure, its worst verdict
  json_t *commits; // for each alias
  Series series;
  bool is_nightly;
  Error refusal; // of a plan that leads outside its folder
  Arena arena;
} Merger;

static json_t *part(const Merger *m, const char *key) { return json_object_get(m->report, key); }

PRINTF_LIKE(3) static void note(Merger *m, const char *list, const char *format, ...) {
  char text[2 * PATH_MAX];
  FORMAT_ARGUMENTS(text, format);
  json_auto_t *holder = json_object();
  json_add_text(holder, "text", text);
  json_array_append(part(m, list), json_object_get(holder, "text"));
}

static void add_counts(json_t *sum, const json_t *part) {
  for (int i = 0; i < COUNT_OF(sums); i++) json_add_to(sum, sums[i], json_number_at(part, sums[i]));
  GraphCounts counts = json_counts(sum), more = json_counts(part);
  counts_add(&counts, &more);
  json_add_counts(sum, &counts);
}

static json_t *owner_of(const json_t *owners, const json_t *finding) {
  JSON_EACH (alias, json_object_get(finding, "aliases"))
    if (json_object_get(owners, json_string_value(alias)))
      return json_object_get(owners, json_string_value(alias));
  return NULL;
}

static void claim_aliases(json_t *owners, const json_t *finding, json_t *owner) {
  JSON_EACH (alias, json_object_get(finding, "aliases")) {
    if (!json_is_string(alias) || json_object_get(owners, json_string_value(alias))) continue;
    json_object_set(owners, json_string_value(alias), owner);
    if (owner != finding) json_array_append(json_object_get(owner, "aliases"), alias);
  }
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

// The smallest graph stands for all, whatever the order of the folders.
static bool is_smaller(const json_t *a, const json_t *b) {
  const char *first = json_text_at(a, "graph"), *second = json_text_at(b, "graph");
  if (json_number_at(a, "ops") != json_number_at(b, "ops"))
    return json_number_at(a, "ops") < json_number_at(b, "ops");
  return strlen(first) != strlen(second) ? strlen(first) < strlen(second)
                                         : strcmp(first, second) < 0;
}

static void add_backend(json_t *owner, const json_t *finding) {
  if (!json_object_get(owner, "backends")) json_object_set_new(owner, "backends", json_array());
  json_t *backends = json_object_get(owner, "backends"),
         *name = json_object_get(finding, "backend");
  JSON_EACH (known, backends)
    if (json_equal(known, name)) return;
  json_array_append(backends, name);
}

static void add_finding(Merger *m, json_t *finding) {
  json_t *owner = owner_of(m->owners, finding);
  claim_aliases(m->owners, finding, owner ? owner : finding);
  add_backend(owner ? owner : finding, finding);
  if (!owner) {
    json_array_append(part(m, "finding_list"), finding);
    return;
  }
  json_add_to(finding, "hits", json_number_at(owner, "hits"));
  json_object_del(finding, "aliases");
  json_object_set(owner, "hits", json_object_get(finding, "hits"));
  (is_smaller(finding, owner) ? json_object_update : json_object_update_missing)(owner, finding);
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
  json_auto_t *before = json_object();
  JSON_EACH (finding, json_object_get(earlier, "finding_list"))
    claim_aliases(before, finding, finding);
  JSON_EACH (finding, json_object_get(earlier, "unconfirmed_list"))
    claim_aliases(before, finding, finding);
  JSON_EACH (finding, part(m, "finding_list")) {
    const json_t *old = owner_of(before, finding);
    const char *status = old || json_object_get(finding, "expected") ? "known" : "new";
    json_add_text(finding, "status", status);
    json_add_to(m->report, status, 1);
    json_object_set(finding, "commit",
                    old ? json_object_get(old, "commit") : owner_of(m->commits, finding));
  }
  static const char *const lists[] = {"finding_list", "unconfirmed_list"};
  for (int i = 0; i < COUNT_OF(lists); i++)
    JSON_EACH (finding, json_object_get(earlier, lists[i]))
      if (!owner_of(m->owners, finding))
        json_array_append(part(m, is_whole(m) ? "fixed_list" : "unconfirmed_list"), finding);
  json_add_count(m->report, "fixed", json_array_size(part(m, "fixed_list")));
  json_add_count(m->report, "findings", json_array_size(part(m, "finding_list")));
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
  if (checked < (m->is_nightly ? FEWEST_NIGHTLY_GRAPHS : 1))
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
  if (json_number_at(m->report, "new") > 0) return "fail";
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
              json_object(),
              .series = {json_object(), json_object(), json_array()}};
  json_object_update_new(
      m.report, json_pack("{ss si si si si si s[] s[] s[] s[] s[] s[] s[] s[] s{}}", "verdict", "",
                          "findings", 0, "new", 0, "known", 0, "campaigns", 0, "replayed", 0,
                          "missing", "problems", "unchecked", "skipped", "now_passing",
                          "finding_list", "fixed_list", "unconfirmed_list", "parts"));
  add_counts(m.report, NULL);
  LIST_EACH (const char *const, folder, *folders)
    if (!visit(&m, *folder, 0, is_planned)) note(&m, "missing", "%s", *folder);
  name_lost_shards(&m);
  check_health(&m, earlier);
  compare(&m, earlier);
  series_finish(&m.series, m.report);
  json_add_text(m.report, "verdict", verdict_of(&m));
  if (!json_object_size(m.visited))
    error_set(&m.refusal, ERROR_INVALID, "there is no campaign in %s", folders->items[0]);
  if (m.refusal.kind != ERROR_NONE) {
    *err = m.refusal;
    json_decref(m.report);
    m.report = NULL;
  }
  json_t *tables[] = {m.visited, m.owners, m.shards, m.known, m.commits};
  for (int i = 0; i < COUNT_OF(tables); i++) json_decref(tables[i]);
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
