#include "fuzz/nightly/available.h"

#include <string.h>

#include "engine/graph/text.h"
#include "engine/os/process.h"
#include "fuzz/campaign/guided.h"

enum { MOST_SECONDS = 60 };

bool backend_is_available(const char *name, Arena *arena, Error *err) {
  static const char text[] = "x = input(f32, [4], seed=1)\ny = add(x, x)\n";
  Subject subject;
  if (!subject_find(name, arena, &subject, err)) return false;
  SCOPED(Graph) *graph = graph_parse(text, strlen(text), NULL, err);
  if (!graph) return false;
  Outcome outcome;
  check_graph_isolated(graph, &subject, &(CheckOptions){.compile = compile_options_default()},
                       MOST_SECONDS, &outcome);
  *err = outcome.error;
  return verdict_has_run(outcome.verdict);
}

bool program_is_available(const char *name, Arena *arena, Error *err) {
  return process_find(name, arena) ||
         error_set(err, ERROR_UNAVAILABLE, "%s is not on the PATH", name);
}

bool engine_is_available(const char *engine, const char *target, Arena *arena, Error *err) {
  GuidedEngine guided;
  return guided_find(engine, target, arena, &guided, err) &&
         (!guided.is_afl || program_is_available("afl-fuzz", arena, err));
}
