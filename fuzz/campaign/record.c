#include "fuzz/campaign/record.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/os/path.h"
#include "engine/rules/pattern.h"
#include "fuzz/records/documents.h"
#include "oracle/subjects/exec/port.h"

#define FAILURE_TEXTS(X) X(backend) X(cause) X(first_wrong) X(site) X(detail) X(opt_list)
#define BLAME_TEXTS(X) X(cause) X(stage) X(rule) X(blame) X(notes) X(before) X(after)
#define PORT_TEXTS(X) X(subject) X(layer) X(culprit) X(symptom) X(script) X(script_problem)
#define FINDING_TEXTS(X) X(expected) BLAME_TEXTS(X) PORT_TEXTS(X)

static void add_hex(json_t *object, const char *key, uint64_t bits) {
  json_object_set_new(object, key, json_sprintf("%016" PRIx64, bits));
}

static uint64_t hex_at(const json_t *object, const char *key) {
  return strtoull(json_text_at(object, key), NULL, 16);
}
static int64_t count_at(const json_t *array, size_t index) {
  return json_integer_value(json_array_get(array, index));
}

static void add_if_set(json_t *object, const char *key, const char *text) {
  if (text) json_add_text(object, key, text);
}

static json_t *json_of_texts(const TextList *texts) {
  json_t *list = json_array();
  LIST_EACH (const char *const, text, *texts) json_array_append_new(list, json_string(*text));
  return list;
}

static json_t *json_of_finding(const Finding *finding, Arena *arena) {
  json_t *entry = json_object();
  json_add_text(entry, "file", finding->path);
  json_add_count(entry, "hits", finding->hits);
  json_add_failure(entry, &finding->failure, finding->command);
  json_object_set_new(entry, "flaky", json_boolean(finding->is_flaky));
#define X(field) add_if_set(entry, #field, finding->field);
  FINDING_TEXTS(X)
#undef X
  if (finding->is_cut_short) json_object_set_new(entry, "cut_short", json_true());
  if (finding->patterns.count)
    json_object_set_new(entry, "patterns", json_of_texts(&finding->patterns));
  if (finding->cause) json_add_count(entry, "ops", finding->ops);
  if (finding->cause) json_add_thresholds(entry, &finding->thresholds);
  bool is_graph = strcmp(path_suffix(finding->path), ".graph") == 0;
  add_if_set(entry, "graph",
             finding->graph ? finding->graph
             : is_graph     ? finding->contents.chars + finding->contents.length - finding->length
                            : NULL);
  json_t *aliases = json_of_texts(&finding->aliases);
  if (!json_array_size(aliases))
    json_array_append_new(aliases, json_sprintf("%016" PRIx64, finding->key));
  if (!finding->cause && finding->graph_hash)
    json_array_append_new(
        aliases, json_string(graph_alias(finding->graph_hash, finding->failure.backend, arena)));
  json_object_set_new(entry, "aliases", aliases);
  return entry;
}

json_t *record_summary(const CampaignOptions *options, const CampaignResult *result) {
  const Totals *totals = &result->totals;
  SCOPED(Arena) arena = {0};
  FindingList findings = findings_by_cause(&result->findings, &arena);
  json_t *object = json_object(), *list = json_array(), *subjects = json_array();
  json_add_text(object, "verdict", verdict_name(campaign_verdict(result)));
  json_add_count(object, "seed", options->seed);
  json_add_count(object, "graphs", totals->graphs);
  json_add_text(object, "sizes", sizes_names[options->planner->generate.sizes]);
  json_add_count(object, "large_graphs", totals->large.graphs);
  json_add_count(object, "large_elements", totals->large.elements);
  json_add_count(object, "large_decided", totals->large.decided);
  json_add_count(object, "findings", findings.count);
  json_add_counts(object, &totals->counts);
  add_hex(object, "digest", totals->digest);
  json_add_ratio(object, "mean_ops", totals->live_ops, totals->graphs);
  json_add_ratio(object, "mean_elements", totals->tensor_elements, totals->graphs);
  json_add_tally(object, &totals->tally);
  json_add_count(object, "features", (int64_t)json_object_size(result->features));
  json_add_count(object, "input_sets", totals->input_sets);
  json_add_ratio(object, "port_share", totals->port_seconds, totals->seconds);
  json_add_count(object, "jobs", options->jobs);
  json_object_set_new(object, "seconds", json_real(result->seconds));
  json_object_set_new(object, "cpu_seconds", json_real(result->cpu_seconds));
  json_add_ratio(object, "graphs_per_cpu_second", totals->graphs, result->cpu_seconds);
  json_add_count(object, "peak_rss_bytes", result->peak_bytes);
  json_object_set_new(object, "interrupted", json_boolean(result->interrupted));
  json_object_set_new(object, "resumed", json_boolean(result->was_resumed));
  LIST_EACH (const Subject, subject, options->planner->subjects)
    if (subject_port(subject))
      json_array_append_new(subjects, json_string(subject_port(subject)->subject));
  json_object_set_new(object, "subjects", subjects);
  json_add_count(object, "unreplayed", result->unreplayed);
  LIST_EACH (const Finding, finding, findings)
    json_array_append_new(list, json_of_finding(finding, &arena));
  json_object_set_new(object, "finding_list", list);
  return object;
}

// The contents are in hexadecimal, since an input may be any bytes.
static json_t *json_of_found(const Finding *finding, Arena *arena) {
  json_t *entry =
      json_pack("{ss ss ss* sI sI}", "name", basename(finding->path), "check",
                check_kind_name(finding->failure.check), "expected", finding->expected, "hits",
                (json_int_t)finding->hits, "length", (json_int_t)finding->length);
  json_add_text(entry, "code", cause_code_name(finding->failure.code));
  add_hex(entry, "key", finding->key);
  add_hex(entry, "seed", finding->seed);
  add_hex(entry, "graph_hash", finding->graph_hash);
  json_object_set_new(entry, "stored", json_boolean(finding->is_stored));
#define X(field) json_add_text(entry, #field, finding->failure.field);
  FAILURE_TEXTS(X)
#undef X
  char *digits = ARENA_NEW(arena, char, 2 * finding->contents.length + 1);
  for (size_t i = 0; i < 2 * finding->contents.length; i++)
    digits[i] =
        "0123456789abcdef"[(unsigned char)finding->contents.chars[i / 2] >> (i % 2 ? 0 : 4) & 15];
  json_object_set_new(entry, "contents", json_string(digits));
  return entry;
}

// Release 0.1.0 stored only the text of a cause, and a resumed campaign asks only whether a
// sanitizer gave it.
static CauseCode stored_code(const json_t *entry) {
  for (CauseCode code = 0; code < CAUSE_COUNT; code++)
    if (json_text_is(entry, "code", cause_code_name(code))) return code;
  return strstr(json_text_at(entry, "cause"), "Sanitizer") ? CAUSE_SANITIZER : CAUSE_ERROR;
}

static void read_found(Findings *findings, const json_t *entry) {
  Arena *arena = &findings->arena;
  Finding finding = {
      .failure.code = stored_code(entry),
      .path = arena_printf(arena, "%s/%s", findings->folder, basename(json_text_at(entry, "name"))),
      .hits = (int64_t)json_number_at(entry, "hits"),
      .key = hex_at(entry, "key"),
      .seed = hex_at(entry, "seed"),
      .length = (size_t)json_number_at(entry, "length"),
      .contents = {.arena = arena},
      .graph_hash = hex_at(entry, "graph_hash"),
      .is_stored = json_is_true(json_object_get(entry, "stored")),
      .has_path = true};
  if (json_object_get(entry, "expected"))
    finding.expected = arena_printf(arena, "%s", json_text_at(entry, "expected"));
  while (finding.failure.check < CHECK_HANG &&
         !json_text_is(entry, "check", check_kind_name(finding.failure.check)))
    finding.failure.check++;
#define X(field) \
  snprintf(finding.failure.field, sizeof finding.failure.field, "%s", json_text_at(entry, #field));
  FAILURE_TEXTS(X)
#undef X
  text_puts(&finding.contents, "");
  for (const char *digits = json_text_at(entry, "contents"); digits[0] && digits[1]; digits += 2)
    text_append(&finding.contents,
                &(char){(char)strtol((char[]){digits[0], digits[1], 0}, NULL, 16)}, 1);
  if (finding.length > finding.contents.length) finding.length = finding.contents.length;
  finding.command = finding_command(findings, &finding);
  LIST_PUSH(arena, &findings->list, finding);
}

enum { TOTALS_COUNTS = 35 };

// In the order of the stored array, which only ever grows at its end.
static int64_t *count_of(Totals *t, int index) {
  Tally *y = &t->tally;
  int64_t *counts[TOTALS_COUNTS] = {&t->graphs,
                                    &t->counts.verdicts[VERDICT_PASS],
                                    &t->counts.verdicts[VERDICT_UNSUPPORTED],
                                    &t->counts.verdicts[VERDICT_INVALID],
                                    &t->counts.verdicts[VERDICT_FAIL],
                                    &t->live_ops,
                                    &t->tensor_elements,
                                    &y->all.elements,
                                    &y->all.unspecified,
                                    &y->all.nan,
                                    &y->all.infinite,
                                    &y->all.constant,
                                    &y->all.live,
                                    &y->floats.elements,
                                    &y->floats.unspecified,
                                    &y->floats.nan,
                                    &y->floats.infinite,
                                    &y->floats.constant,
                                    &y->floats.live,
                                    &y->estimates,
                                    &y->exact_estimates,
                                    &y->restarts,
                                    &y->rebindings,
                                    &y->variants,
                                    &y->skipped,
                                    &t->counts.verdicts[VERDICT_INCONCLUSIVE],
                                    &t->counts.declared,
                                    &t->counts.without_ops,
                                    &t->counts.exact,
                                    &t->counts.blind,
                                    &t->large.graphs,
                                    &t->large.elements,
                                    &t->large.decided,
                                    &y->probes,
                                    &t->input_sets};
  return counts[index];
}

// a guided engine has no order to settle its inputs in.
static json_t *json_of_ledger(const CampaignOptions *options, const CampaignResult *result) {
  Totals totals = options->guided ? result->totals : result->ledger.totals;
  json_t *counts = json_array();
  for (int i = 0; i < TOTALS_COUNTS; i++)
    json_array_append_new(counts, json_integer(*count_of(&totals, i)));
  json_t *object =
      json_pack("{sI so sf sf}", "next",
                (json_int_t)(options->guided ? totals.graphs : result->ledger.settled), "counts",
                counts, "seconds", totals.seconds, "port_seconds", totals.port_seconds);
  add_hex(object, "digest", totals.digest);
  json_add_real(object, "resolution", totals.counts.resolution);
  return object;
}

static Ledger read_ledger(const json_t *object) {
  Ledger ledger = {(int64_t)json_number_at(object, "next"),
                   .totals = {.seconds = json_number_at(object, "seconds"),
                              .port_seconds = json_number_at(object, "port_seconds"),
                              .digest = hex_at(object, "digest")}};
  for (int i = 0; i < TOTALS_COUNTS; i++)
    *count_of(&ledger.totals, i) = count_at(json_object_get(object, "counts"), i);
  ledger.totals.counts.resolution = json_stored_resolution(object);
  return ledger;
}

static void add_reach(json_t *record, const Coverage *coverage) {
  json_t *rules = json_object(), *table = json_object();
  for (int i = 0; i < rule_count(); i++)
    json_add_count(rules, rule_at(i)->rule->name, coverage->rules[i]);
  for (int op = 0; op < GRAPH_OP_COUNT; op++) {
    json_t *row = json_object();
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
      if (coverage->cells[op][dtype])
        json_object_set_new(
            row, dtype_info[dtype].name,
            json_integer(coverage->cells[op][dtype] * (coverage->has_failed[op][dtype] ? -1 : 1)));
    json_object_set_new(table, graph_op_info[op].name, row);
  }
  json_object_set_new(record, "rules", rules);
  json_object_set_new(record, "cells", table);
}

static void read_reach(const json_t *record, Coverage *coverage) {
  for (int i = 0; i < rule_count(); i++)
    coverage->rules[i] =
        (int64_t)json_number_at(json_object_get(record, "rules"), rule_at(i)->rule->name);
  for (int op = 0; op < GRAPH_OP_COUNT; op++)
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
      const json_t *row = json_object_get(json_object_get(record, "cells"), graph_op_info[op].name);
      int64_t at = (int64_t)json_number_at(row, dtype_info[dtype].name);
      coverage->cells[op][dtype] = llabs(at);
      coverage->has_failed[op][dtype] = at < 0;
    }
}

// Findings of an earlier build would only look flaky.
static json_t *json_of_build(void) {
  struct stat status = {0};
  stat("/proc/self/exe", &status);
  return json_sprintf("%lld.%09ld", (long long)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

static json_t *json_of_identity(const CampaignOptions *options) {
  json_t *object = json_pack("{s[II]}", "shard", (json_int_t)options->shard.index,
                             (json_int_t)options->shard.count);
  json_add_text(object, "flags", options->identity);
  return object;
}

bool record_save(const CampaignOptions *options, CampaignResult *result, Error *err) {
  SCOPED(Arena) arena = {0};
  findings_choose_paths(&result->findings);
  json_auto_t *record = json_new_document(CAMPAIGN_FORMAT);
  json_t *found = json_array(), *timeline = json_array();
  const GuidedEngine *guided = options->guided;
  json_object_update_new(record,
                         json_pack("{sb so so ss ss}", "finished", result->is_finished, "identity",
                                   json_of_identity(options), "build", json_of_build(), "engine",
                                   !guided          ? "builtin"
                                   : guided->is_afl ? "afl"
                                                    : "libfuzzer",
                                   "target", guided ? guided->target->name : "graph"));
  json_add_text(record, "backend", options->planner->pinned.backends);
  json_object_update_new(record, record_summary(options, result));
  LIST_EACH (const Finding, finding, result->findings.list)
    json_array_append_new(found, json_of_found(finding, &arena));
  LIST_EACH (const TimelinePoint, sample, result->timeline)
    json_array_append_new(timeline,
                          json_pack("[III]", (json_int_t)sample->at, (json_int_t)sample->graphs,
                                    (json_int_t)sample->bytes));
  json_object_update_new(record, json_pack("{sO so so so}", "replays", result->replays, "found",
                                           found, "timeline", timeline, "settled",
                                           json_of_ledger(options, result)));
  add_reach(record, &result->coverage);
  json_object_set(record, "feature_hits", result->features);
  return json_write(result->findings.output,
                    arena_printf(&arena, "%s/" CAMPAIGN_FILE, options->folder), record, err) &&
         findings_write(&result->findings, err);
}

static void read_record(const json_t *record, CampaignResult *result) {
  result->was_resumed = true;
  result->seconds = json_number_at(record, "seconds");
  result->cpu_seconds = json_number_at(record, "cpu_seconds");
  result->ledger = read_ledger(json_object_get(record, "settled"));
  read_reach(record, &result->coverage);
  result->features = json_incref(json_object_get(record, "feature_hits"));
  json_object_update_recursive(result->replays, json_object_get(record, "replays"));
  JSON_EACH (entry, json_object_get(record, "found")) read_found(&result->findings, entry);
  // Triage will make its groups anew, from the findings as they were found.
  JSON_EACH (group, json_object_get(record, "finding_list"))
    if (json_object_get(group, "cause"))
      LIST_PUSH(&result->findings.arena, &result->stale_groups,
                arena_printf(&result->findings.arena, "%s/%s", result->findings.folder,
                             basename(json_text_at(group, "file"))));
  JSON_EACH (row, json_object_get(record, "timeline"))
    LIST_PUSH(&result->findings.arena, &result->timeline,
              (TimelinePoint){count_at(row, 0), count_at(row, 1), count_at(row, 2)});
}

bool record_resume(const CampaignOptions *options, CampaignResult *result, Error *err) {
  const char *path = arena_printf(&result->findings.arena, "%s/" CAMPAIGN_FILE, options->folder);
  if (access(path, F_OK) != 0) return true;
  json_auto_t *record = json_read_record(path, CAMPAIGN_FORMAT, err);
  if (!record) return false;
  json_auto_t *identity = json_of_identity(options), *build = json_of_build();
  bool is_same = json_equal(identity, json_object_get(record, "identity"));
  bool was_stopped = !json_is_true(json_object_get(record, "finished")) &&
                     json_equal(build, json_object_get(record, "build"));
  if (is_same && (was_stopped || options->must_resume)) read_record(record, result);
  if (!is_same && options->must_resume)
    error_set(err, ERROR_INVALID, "cannot resume: %s is of another shard, or of a campaign with%s",
              path, json_text_at(json_object_get(record, "identity"), "flags"));
  return is_same || !options->must_resume;
}
