#include "fuzz/validate/results.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "fuzz/records/counts.h"

static json_t *member(json_t *object, const char *key, json_t *fresh) {
  if (!json_object_get(object, key)) json_object_set(object, key, fresh);
  json_decref(fresh);
  return json_object_get(object, key);
}

static void count(json_t *object, const json_t *item) {
  Outcome outcome = {verdict_named(json_text_at(item, "verdict")),
                     .unsupported = json_object_get(item, "declared") ? UNSUPPORTED_DECLARED
                                                                      : UNSUPPORTED_DECLINED,
                     .resolution = {json_number_at(item, "resolution"),
                                    .blind = (int64_t)json_number_at(item, "blind")}};
  GraphCounts counts = json_counts(object);
  counts_add_outcome(&counts, &outcome, !json_object_get(item, "without_ops"));
  json_add_counts(object, &counts);
  json_add_to(object, "known", json_object_get(item, "expected") != NULL);
}

// An expected failure is no finding, and it checks nothing either.
static GraphCounts counts_apart_from_known(const json_t *results) {
  GraphCounts counts = json_counts(results);
  counts.verdicts[VERDICT_FAIL] -= (int64_t)json_number_at(results, "known");
  return counts;
}

static bool is_worse(const char *verdict, const char *than) {
  return !*than || verdict_named(verdict) > verdict_named(than);
}

static void compare(json_t *results, const json_t *earlier) {
  json_t *before = json_object(), *worse = json_array(), *better = json_array();
  JSON_EACH (item, json_object_get(earlier, "cases"))
    json_object_set(before, json_text_at(item, "name"), item);
  JSON_EACH (item, json_object_get(results, "cases")) {
    const char *name = json_text_at(item, "name"), *now = json_text_at(item, "verdict");
    const json_t *old = json_object_get(before, name);
    const char *was = json_text_at(old, "verdict");
    // A pass with no resolution on record may have been just as blind.
    bool is_comparable = json_object_get(old, "resolution") || strcmp(was, "pass") != 0 ||
                         strcmp(now, "inconclusive") != 0;
    if (*was && strcmp(was, now) != 0 && is_comparable)
      json_array_append_new(is_worse(now, was) ? worse : better,
                            json_pack("{ss ss ss}", "name", name, "was", was, "is", now));
  }
  json_object_set_new(results, "regressions", worse);
  json_object_set_new(results, "improvements", better);
  json_decref(before);
}

// Every case of a pack is within its profile, so each one has to come back.
static const char *shortfall_of(const json_t *results, bool needs_every_case, Arena *arena) {
  GraphCounts counts = counts_apart_from_known(results);
  int64_t missing = counts.verdicts[VERDICT_UNSUPPORTED] - counts.declared;
  return needs_every_case && missing
             ? arena_printf(arena, "%" PRId64 " case%s did not come back", missing, plural(missing))
             : counts_shortfall(&counts, "case", arena);
}

static void add_verdict(json_t *results, bool needs_every_case) {
  SCOPED(Arena) arena = {0};
  GraphCounts counts = counts_apart_from_known(results);
  size_t regressions = json_array_size(json_object_get(results, "regressions"));
  const char *shortfall = shortfall_of(results, needs_every_case, &arena);
  Verdict verdict = counts.verdicts[VERDICT_FAIL] || regressions ? VERDICT_FAIL
                    : shortfall                                  ? VERDICT_INCONCLUSIVE
                                                                 : VERDICT_PASS;
  json_add_text(results, "verdict", verdict_name(verdict));
  const char *summary = verdict == VERDICT_PASS ? counts_worth_text(&counts, "case", &arena)
                        : verdict == VERDICT_INCONCLUSIVE ? shortfall
                                                          : counts_text(&counts, &arena);
  int64_t known = (int64_t)json_number_at(results, "known");
  if (regressions) summary = arena_printf(&arena, "%s; %zu got worse", summary, regressions);
  if (known)
    summary =
        arena_printf(&arena, "%s; %" PRId64 " expected failure%s", summary, known, plural(known));
  json_add_text(results, "summary", summary);
}

// A case may be unsupported for its form, or for a second dtype such as that of a cast's result.
// That says nothing of its op in its own dtype.
static bool is_beside_the_point(const json_t *item) {
  return json_text_is(item, "verdict", "unsupported") &&
         (json_object_get(item, "declared") || strchr(json_text_at(item, "name"), '-'));
}

// A cell has the worst verdict of its cases. Those that are beside the point only fill empty cells.
static void fill_table(json_t *table, const json_t *cases) {
  for (int is_last_resort = 0; is_last_resort <= 1; is_last_resort++) {
    JSON_EACH (item, cases) {
      if (!*json_text_at(item, "op") || is_beside_the_point(item) != is_last_resort) continue;
      const char *verdict = json_text_at(item, "verdict"), *dtype = json_text_at(item, "dtype");
      json_t *row = member(table, json_text_at(item, "op"), json_object());
      const char *so_far = json_text_at(row, dtype);
      if (is_last_resort ? !*so_far : is_worse(verdict, so_far)) json_add_text(row, dtype, verdict);
    }
  }
}

json_t *results_new(const char *backend, const char *device, json_t *cases, bool needs_every_case,
                    const json_t *earlier) {
  json_t *results = json_new_document(VALIDATION_FORMAT);
  json_add_text(results, "backend", backend);
  json_add_text(results, "device", device);
  json_add_counts(results, &(GraphCounts){0});
  json_t *rungs = member(results, "rungs", json_object()),
         *table = member(results, "table", json_object());
  json_t *accuracy = member(results, "accuracy", json_array());
  json_t *arithmetic = member(results, "arithmetic", json_array());
  JSON_EACH (item, cases) {
    JSON_EACH (sum, json_object_get(item, "arithmetic")) {
      json_add_text(sum, "case", json_text_at(item, "name"));
      json_array_append(arithmetic, sum);
    }
    count(results, item);
    count(member(rungs, json_text_at(item, "group"), json_object()), item);
    if (json_object_get(item, "worst_ulp")) json_array_append(accuracy, item);
  }
  fill_table(table, cases);
  json_object_set_new(results, "cases", cases);
  if (earlier) compare(results, earlier);
  add_verdict(results, needs_every_case);
  return results;
}

// A profile cannot say this of every op, so a line is kept only if it reads back.
static void suggest_lacks(const json_t *table, const Profile *profile, Text *text) {
  for (int op = 0; op < GRAPH_OP_COUNT; op++) {
    const json_t *row = json_object_get(table, graph_op_info[op].name);
    for (int dtype = 0; profile->ops[op] && dtype < DTYPE_COUNT; dtype++) {
      if (!profile->dtypes[dtype] || !json_text_is(row, dtype_info[dtype].name, "unsupported"))
        continue;
      const char *line = arena_printf(text->arena, "lacks %s %s\n", graph_op_info[op].name,
                                      dtype_info[dtype].name);
      if (profile_parse(arena_printf(text->arena, "assay-profile 1\n%s", line), "", &(Profile){0},
                        &(Error){0}))
        text_puts(text, line);
    }
  }
}

// Samples miss the very worst input, so a budget gets a quarter more, in halves of an ULP.
static void suggest_budgets(const json_t *accuracy, Profile *profile) {
  for (int op = 0; op < GRAPH_OP_COUNT; op++) {
    double worst = -1;
    JSON_EACH (item, accuracy)
      if (json_text_is(item, "op", graph_op_info[op].name))
        worst = fmax(worst, json_number_at(item, "worst_ulp"));
    if (worst < 0 || !isfinite(worst) || profile->budgets[op].absolute) continue;
    bool needs_none = worst <= 0.5 && !graph_op_is(op, IS_MATH_FUNCTION);
    profile->budgets[op].ulp = needs_none ? 0 : ceil(fmax(worst, 0.5) * 2.5) / 2;
  }
}

// In a port's own profile, `all` means what version 1 has, so the rest has to be named.
static void name_newer_parts(const Profile *profile, Text *text) {
  Profile first;
  CHECK(profile_of_port("", &first, &(Error){0}), "version 1 has a valid profile");
  Text ops = {.arena = text->arena}, dtypes = ops, forms = ops;
  for (int op = 0; op < GRAPH_OP_COUNT; op++)
    if (profile->ops[op] && !first.ops[op]) text_printf(&ops, " +%s", graph_op_info[op].name);
  for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
    if (profile->dtypes[dtype] && !first.dtypes[dtype])
      text_printf(&dtypes, " +%s", dtype_info[dtype].name);
  for (unsigned left = first.missing_forms & ~profile->missing_forms; left; left &= left - 1)
    text_printf(&forms, " +%s", form_name(left));
  if (ops.length) text_printf(text, "ops%s\n", ops.chars);
  if (dtypes.length) text_printf(text, "dtypes%s\n", dtypes.chars);
  if (forms.length) text_printf(text, "forms%s\n", forms.chars);
}

static void suggest_freedom(const json_t *freedom, const json_t *item, Text *text) {
  if (!json_is_string(freedom)) return;
  const char *line = arena_printf(text->arena, "freedoms +%s ", json_string_value(freedom));
  if (!strstr(text->chars, line))
    text_printf(text, "%s# for %s\n", line, json_text_at(item, "name"));
}

const char *results_suggested_profile(const json_t *results, const Profile *profile, Arena *arena) {
  Profile suggested = *profile;
  suggest_budgets(json_object_get(results, "accuracy"), &suggested);
  Text text = {.arena = arena}, notes = {.arena = arena};
  text_puts(&text, profile_text(&suggested, arena));
  suggest_lacks(json_object_get(results, "table"), profile, &text);
  CHECK(profile_parse(text.chars, "the suggestion", &suggested, &(Error){0}),
        "a profile reads back");
  text_printf(&notes, "# Suggested from measurements. Keep only what the port is meant to do.\n%s",
              profile_text(&suggested, arena));
  name_newer_parts(&suggested, &notes);
  JSON_EACH (item, json_object_get(results, "cases"))
    JSON_EACH (freedom, json_object_get(item, "needs")) suggest_freedom(freedom, item, &notes);
  JSON_EACH (item, json_object_get(results, "cases"))
    suggest_freedom(json_object_get(item, "right_with"), item, &notes);
  return notes.chars;
}

const char *accuracy_budget_text(const json_t *measured, Arena *arena) {
  double ulp = json_number_at(measured, "budget_ulp"),
         absolute = json_number_at(measured, "budget_absolute");
  return absolute > 0 ? arena_printf(arena, "%g + %g", ulp, absolute)
                      : arena_printf(arena, "%g", ulp);
}

const char *results_counts_text(const json_t *object, Arena *arena) {
  GraphCounts counts = json_counts(object);
  return counts_text(&counts, arena);
}
