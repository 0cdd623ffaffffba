// Minimises a night's corpora, so that its folder does not grow.
#include <string.h>
#include <unistd.h>

#include "engine/os/folder.h"
#include "fuzz/campaign/guided.h"
#include "fuzz/nightly/runner.h"
#include "fuzz/records/adopt.h"

// One merge takes in AFL++'s queues too, which can then go. The targets that take graphs reach
// nearly the same code, so the first stands for them all. The jobs have kept the findings, and
// one bug can fail thousands of inputs, each of which would restart the merge.
static bool minimise(const Runner *r, const TargetInfo *target) {
  const char *corpus = corpus_folder(target, r->folder, r->arena);
  GuidedEngine libfuzzer;
  if (access(corpus, F_OK) != 0 ||
      !guided_find("libfuzzer", target->name, r->arena, &libfuzzer, &(Error){0}))
    return true;
  TextList words = {0}, queues = {0}, jobs = {0};
  words_add(&words,
            WORDS("minimise", "--edges", "--ignore-findings", "--target", target->name, corpus),
            r->arena);
  for (int i = 0; target_at(i); i++) {
    if (strcmp(corpus_folder(target_at(i), r->folder, r->arena), corpus) != 0) continue;
    const char *job = runner_path(r, arena_printf(r->arena, "jobs/afl-%s", target_at(i)->name));
    TextList runs = folder_list(arena_printf(r->arena, "%s/afl", job), "*[0-9]", r->arena);
    if (runs.count) words_add(&jobs, WORDS(job), r->arena);
    LIST_EACH (const char *const, run, runs) {
      const char *queue = arena_printf(r->arena, "%s/default/queue", *run);
      if (access(queue, F_OK) == 0) words_add(&queues, WORDS(queue), r->arena);
    }
  }
  fprintf(stderr, "minimising %s\n", corpus);
  Command how = {.timeout = runner_seconds_left(r, r->night->good ? BISECTING_SHARE : 0)};
  json_t *reply = runner_run(r, words, &queues, how, &(int){0});
  if (!reply) return false;
  bool is_late = is_set(reply, "late");
  const char *error = runner_take_error(r, reply);
  if (is_late)
    return json_array_append_new(json_object_get(r->plan, "skipped"),
                                 json_sprintf("minimising %s: %s", basename(corpus), error)) == 0;
  if (!error) {
    LIST_EACH (const char *const, job, jobs) {
      OutputFolder *folder = results_folder_open(*job, r->arena, r->err);
      if (!folder) return false;
      output_remove(folder, output_path(folder, "afl"));
      output_close(folder);
    }
    return true;
  }
  json_t *job = json_pack("{ss}", "folder", "");
  json_add_text(job, "error", arena_printf(r->arena, "cannot minimise %s: %s", corpus, error));
  return json_array_append_new(json_object_get(r->plan, "jobs"), job) == 0;
}

bool night_minimise(const Runner *r) {
  // The edges that a minimisation keeps are the engine's.
  for (int i = 0; !is_set(r->plan, "foreign") && target_at(i); i++)
    if ((i == 0 || !target_at(i)->takes_graphs) && !minimise(r, target_at(i))) return false;
  return runner_save(r);
}
