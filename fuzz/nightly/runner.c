#include "fuzz/nightly/runner.h"

#include <math.h>
#include <string.h>

#include "engine/os/clock.h"
#include "engine/os/self.h"

// A very short night runs over by this much, rather than leave its last steps out.
enum { LEAST_LAST_STEP_SECONDS = 30, SHORT_NIGHT_SECONDS = 300 };

const char *runner_path(const Runner *r, const char *name) {
  return arena_printf(r->arena, "%s/%s", r->folder, name);
}
bool runner_save(const Runner *r) {
  return json_write(r->output, runner_path(r, PLAN_FILE), r->plan, r->err);
}

json_t *runner_run(const Runner *r, TextList words, const TextList *more, Command how,
                   int *status) {
  TextList all = {0};
  words_add(&all, WORDS(self_path(r->arena)), r->arena);
  LIST_EACH (const char *const, word, words) words_add(&all, WORDS(*word), r->arena);
  LIST_EACH (const char *const, word, *more) words_add(&all, WORDS(*word), r->arena);
  words_add(&all, WORDS("--json"), r->arena);
  LIST_PUSH(r->arena, &all, NULL);
  ProcessResult result;
  how.words = all.items;
  how.interrupt = r->night->interrupt;
  if (!process_run(&how, r->arena, &result, r->err)) return NULL;
  if (result.timed_out) return json_pack("{ss sb}", "error", "the time ran out", "late", true);
  *status = result.status;
  json_t *reply = json_loads(result.output, JSON_ALLOW_NUL, NULL);
  if (!reply)
    json_add_text(reply = json_object(), "error",
                  result.signal ? strsignal(result.signal) : result.errors);
  return reply;
}

const char *runner_take_error(const Runner *r, json_t *reply) {
  const char *error = json_object_get(reply, "error")
                          ? arena_printf(r->arena, "%s", json_text_at(reply, "error"))
                          : NULL;
  json_decref(reply);
  return error;
}

double runner_seconds_left(const Runner *r, double share_for_later) {
  double left = r->deadline - monotonic_seconds() - share_for_later * r->night->seconds;
  return fmax(left, r->night->seconds < SHORT_NIGHT_SECONDS ? LEAST_LAST_STEP_SECONDS : 1);
}
