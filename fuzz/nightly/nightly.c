#include "fuzz/nightly/nightly.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/os/clock.h"
#include "engine/os/file.h"
#include "engine/os/folder.h"
#include "engine/os/path.h"
#include "fuzz/nightly/runner.h"
#include "fuzz/records/adopt.h"

enum { EXIT_BAD_INPUT = 2, PROGRESS_SECONDS = 30 };
enum { LEAST_JOB_SECONDS = 15 }; // in a very short night, if it has findings to trace

typedef struct {
  const char *record; // of the campaign that is running
  double shown_at;
} Progress;

// A night's output is mostly a log, so each look at the campaign's record is a line of its own.
static void show_progress(void *context) {
  Progress *progress = context;
  if (monotonic_seconds() < progress->shown_at + PROGRESS_SECONDS) return;
  progress->shown_at = monotonic_seconds();
  json_auto_t *record = json_read_record(progress->record, CAMPAIGN_FORMAT, &(Error){0});
  int traced = 0;
  JSON_EACH (finding, json_object_get(record, "finding_list"))
    traced += json_object_get(finding, "cause") != NULL;
  fprintf(stderr, "  %.0f graphs, %d causes, and %.0f findings still to trace\n",
          json_number_at(record, "graphs"), traced, json_number_at(record, "findings") - traced);
}

static bool is_in_record(const json_t *record, const char *path) {
  JSON_EACH (finding, json_object_get(record, "finding_list"))
    if (strcmp(basename(json_text_at(finding, "file")), basename(path)) == 0) return true;
  return false;
}

// A finding that the user has annotated is no longer Assay's to remove, but is still to be
// replayed.
static bool copy_findings(const Runner *r, OutputFolder *job, const char *kept) {
  json_auto_t *record =
      json_read_record(output_path(job, CAMPAIGN_FILE), CAMPAIGN_FORMAT, &(Error){0});
  TextList files = folder_list(output_path(job, "findings"), "*", r->arena);
  bool is_copied = true;
  LIST_EACH (const char *const, file, files) {
    if (!is_copied || !(output_owns(job, *file) || is_in_record(record, *file))) continue;
    FileContents finding;
    is_copied = file_read_unwatched(*file, SIZE_MAX - 1, &finding, r->err) &&
                output_add(r->output, arena_printf(r->arena, "%s/%s", kept, basename(*file)),
                           finding.bytes, finding.length, r->err);
    free(finding.bytes);
  }
  return is_copied;
}

// Last night's findings stay until they have been replayed, and then for as long as they fail.
static bool clear_last_night(const Runner *r, const json_t *last) {
  JSON_EACH (job, json_object_get(last, "jobs")) {
    const char *name = json_text_at(job, "folder"), *path = runner_path(r, name);
    if (strncmp(name, "jobs/", strlen("jobs/")) != 0 || !path_is_folder(path)) continue;
    const char *kept = runner_path(r, arena_printf(r->arena, "last-night/%s", basename(name)));
    OutputFolder *folder = results_folder_open(path, r->arena, r->err);
    if (!folder) return false;
    if (is_set(job, "done") && !json_object_get(job, "error") && !is_set(job, "unreplayed"))
      output_remove(r->output, kept);
    if (!copy_findings(r, folder, kept)) return output_close(folder), false;
    output_remove_all(folder);
  }
  return true;
}

static bool open_plan(Runner *r) {
  const char *path = runner_path(r, PLAN_FILE);
  json_t *last = NULL;
  if (path_exists(path) && !(last = plan_read(path, r->err))) return false;
  if (last && !is_set(last, "finished") && json_text_is(last, "identity", r->night->identity)) {
    r->plan = last;
    JSON_EACH (job, json_object_get(last, "jobs"))
      if (!night_may_run(r->night, json_text_at(job, "backend"), r->arena, r->err))
        return error_prefix(r->err, "%s", path);
    fprintf(stderr, "going on with the night that was stopped in %s\n", r->folder);
    return true;
  }
  r->plan = night_plan(r->night, r->arena, r->err);
  bool is_ready = r->plan && clear_last_night(r, last) && runner_save(r);
  json_decref(last);
  return is_ready;
}

// The remaining time is divided again before each job, so that one slow triage does not delay the
// whole night.
static double share_of(const Runner *r, const json_t *own) {
  double later =
      (is_set(r->plan, "foreign") ? 0 : MINIMISING_SHARE) + (r->night->good ? BISECTING_SHARE : 0);
  double left = r->deadline - monotonic_seconds() - later * r->night->seconds, weights = 0, all = 0;
  JSON_EACH (job, json_object_get(r->plan, "jobs")) {
    all += json_number_at(job, "weight");
    if (!is_set(job, "done")) weights += json_number_at(job, "weight");
  }
  return json_number_at(own, "weight") * fmax(left / weights, r->night->seconds / all / 2);
}

static void add_replay(const Runner *r, TextList *words, const char *path) {
  words_add(words, WORDS("--replay", path), r->arena);
}

static bool run_job(const Runner *r, json_t *job, int position) {
  const char *folder = runner_path(r, json_text_at(job, "folder")), *name = basename(folder);
  double seconds = share_of(r, job), started = monotonic_seconds();
  uint64_t seed = plan_seed(strtoull(json_text_at(r->plan, "seed"), NULL, 10), position);
  TextList words = {0};
  words_add(&words,
            WORDS("fuzz", "--resume", "--engine", json_text_at(job, "engine"), "--target",
                  json_text_at(job, "target"), "--backend", json_text_at(job, "backend"), "--seed",
                  arena_printf(r->arena, "%llu", (unsigned long long)seed), "--time",
                  arena_printf(r->arena, "%gs", seconds), "--total-time",
                  arena_printf(r->arena, "%gs", fmax(seconds, LEAST_JOB_SECONDS)), "--out", folder,
                  "--corpus", r->folder),
            r->arena);
  const char *kept = runner_path(r, arena_printf(r->arena, "last-night/%s", name));
  const TargetInfo *target = target_find(json_text_at(job, "target"), r->err);
  if (!target) return false;
  TextList earlier = folder_list(kept, target->takes_graphs ? "*.graph" : "*.input", r->arena);
  LIST_EACH (const char *const, path, earlier)
    if (output_owns(r->output, *path)) add_replay(r, &words, *path);
  if (json_text_is(job, "engine", "builtin")) {
    LIST_EACH (const char *const, path, r->night->cases) add_replay(r, &words, *path);
    if (r->night->own_cases && !is_set(job, "port")) add_replay(r, &words, r->night->own_cases);
  }

  fprintf(stderr, "%s, for %.3g s\n", name, seconds);
  json_object_set_new(job, "begun", json_true());
  int status = 0;
  Progress progress = {arena_printf(r->arena, "%s/" CAMPAIGN_FILE, folder), started};
  Command how = {.while_waiting = show_progress, .context = &progress};
  json_t *reply = runner_save(r) ? runner_run(r, words, &r->night->fuzz_flags, how, &status) : NULL;
  if (!reply) return false;
  json_object_set_new(job, "unreplayed", json_boolean(json_number_at(reply, "unreplayed") > 0));
  const char *error = runner_take_error(r, reply);
  if (error && status == EXIT_BAD_INPUT && !position)
    return error_set(r->err, ERROR_INVALID, "%s", error);
  if (error) json_add_text(job, "error", error);
  json_object_update_new(
      job, json_pack("{sb sf}", "done", true, "spent", monotonic_seconds() - started));
  return runner_save(r);
}

static bool work(Runner *r) {
  JSON_EACH (job, json_object_get(r->plan, "jobs")) r->deadline -= json_number_at(job, "spent");
  JSON_EACH (job, json_object_get(r->plan, "jobs"))
    if (!is_set(job, "done") && *json_text_at(job, "folder") && !run_job(r, job, (int)job_index))
      return false;
  return night_minimise(r);
}

// The next run compares with the same report as this one did, so that what is new stays new.
static json_t *report_of_interruption(const Runner *r, const json_t *earlier) {
  json_t *report = report_of_plan(r->folder, earlier, r->err);
  if (!report) return NULL;
  json_array_insert_new(
      json_object_get(report, "problems"), 0,
      json_string("the night was interrupted; the same command goes on from here"));
  json_add_text(report, "verdict", "incomplete");
  json_object_set_new(report, "interrupted_after",
                      earlier ? json_deep_copy(earlier) : json_object());
  return report;
}

json_t *night_run(const Night *night, const json_t *earlier, Arena *arena, Error *err) {
  Runner r = {night,          night->folder, night->output,
              .arena = arena, .err = err,    .deadline = monotonic_seconds() + night->seconds};
  bool has_plan = open_plan(&r);
  json_t *report = has_plan && work(&r) ? report_of_plan(r.folder, earlier, err) : NULL;
  bool is_done = report && (!night->good || night_bisect(&r, report));
  if (is_done) json_object_set_new(r.plan, "finished", json_true());
  is_done = is_done && runner_save(&r);
  json_decref(r.plan);
  if (is_done) return report;
  json_decref(report);
  return has_plan && interrupt_is_set(night->interrupt) ? report_of_interruption(&r, earlier)
                                                        : NULL;
}
