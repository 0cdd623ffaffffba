// Bisects what has changed since a night's good commit.
#include <string.h>

#include "engine/os/clock.h"
#include "engine/os/path.h"
#include "fuzz/nightly/runner.h"
#include "fuzz/report/history.h"
#include "fuzz/report/words.h"

enum { MOST_BISECTIONS = 10 };

// The file of a finding that is gone is among those that were kept for tonight's replay.
static const char *file_to_bisect(const Runner *r, const json_t *finding, bool is_fixed) {
  const char *file = json_text_at(finding, "file");
  if (!is_fixed) return file;
  const char *job = basename(path_folder(path_folder(file, r->arena), r->arena));
  return runner_path(r, arena_printf(r->arena, "last-night/%s/%s", job, basename(file)));
}

static bool bisect(const Runner *r, json_t *finding, bool is_fixed, double deadline) {
  const char *file = file_to_bisect(r, finding, is_fixed), *key = is_fixed ? "fixed_by" : "commit";
  double seconds = deadline - monotonic_seconds();
  if (seconds < 1) return json_add_text(finding, key, "not found: the time ran out"), true;
  TextList words = {0};
  words_add(&words,
            WORDS("bisect", file, is_fixed ? "--broken" : "--good", r->night->good,
                  is_fixed ? "--fixed" : "--bad", r->night->bad, "--time",
                  arena_printf(r->arena, "%gs", seconds)),
            r->arena);
  // The finding comes from a stored record, which must not choose a command to run.
  if (!night_may_run(r->night, json_text_at(finding, "backend"), r->arena, r->err)) return is_fixed;
  if (strchr(json_text_at(finding, "backend"), ':'))
    words_add(&words, WORDS("--backend", json_text_at(finding, "backend")), r->arena);
  fprintf(stderr, "bisecting %s\n", file);
  json_auto_t *result = runner_run(r, words, &r->night->bisect_flags, (Command){0}, &(int){0});
  if (!result) return false;
  const char *why = json_object_get(result, "error") ? json_text_at(result, "error")
                                                     : "commits that cannot be tested hide it";
  json_add_text(finding, key,
                *json_text_at(result, "commit")
                    ? arena_printf(r->arena, "%s %s", json_text_at(result, "commit"),
                                   json_text_at(result, "title"))
                    : arena_printf(r->arena, "not found: %s", why));
  JSON_EACH (alias, is_fixed ? NULL : json_object_get(finding, "aliases"))
    json_object_set(json_object_get(r->plan, "commits"), json_string_value(alias),
                    json_object_get(finding, "commit"));
  return runner_save(r);
}

bool night_bisect(const Runner *r, json_t *report) {
  double deadline = monotonic_seconds() + runner_seconds_left(r, 0);
  int bisections = 0;
  JSON_EACH (finding, json_object_get(report, "finding_list"))
    if (finding_is_news(finding) && *json_text_at(finding, "graph") &&
        bisections++ < MOST_BISECTIONS && !json_object_get(finding, "commit") &&
        !bisect(r, finding, false, deadline))
      return false;
  JSON_EACH (finding, json_object_get(report, "fixed_list"))
    if (json_object_get(finding, "subject") && bisections++ < MOST_BISECTIONS &&
        !bisect(r, finding, true, deadline))
      return false;
  history_join_by_commit(report);
  return true;
}
