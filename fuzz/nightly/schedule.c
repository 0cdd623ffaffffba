// Shares a night among backends, engines and targets.
#include <string.h>

#include "fuzz/campaign/targets.h"
#include "fuzz/nightly/available.h"
#include "fuzz/nightly/nightly.h"
#include "oracle/subjects/builtin/builtin.h"
#include "oracle/subjects/exec/port.h"

// Other people's compilers have bugs of their own, so they run only when they are named.
static const char our_backends[] = "cpu-quick,interp,cuda-emu,cuda,cpu,cuda-ptx,opencl";

enum { FIRST_WEIGHT = 6, GRAPH_WEIGHT = 2, LEAST_SECONDS = 2, LEAST_SLOW_SECONDS = 20 };

typedef struct {
  const char *engine, *target, *backend;
  int weight, least_seconds; // less than that would go to starting up
  bool is_port;              // of the graph level
} NightJob;

typedef struct {
  LIST(NightJob) jobs;
  json_t *skipped;
  bool is_foreign; // it belongs to a backend that is not the engine's
  Arena *arena;
} Schedule;

static void skip(Schedule *s, const char *what, const char *why) {
  json_append_text(s->skipped,
                   arena_printf(s->arena, "%s: %.*s", what, (int)strcspn(why, "\n"), why));
}

static void add_backend(Schedule *s, const Subject *subject) {
  bool is_slow = subject_loads_slowly(subject) || !subject_backend(subject);
  LIST_PUSH(s->arena, &s->jobs,
            (NightJob){"builtin", "graph", subject->name,
                       s->jobs.count ? GRAPH_WEIGHT : FIRST_WEIGHT,
                       .least_seconds = is_slow ? LEAST_SLOW_SECONDS : LEAST_SECONDS});
}

static bool add_backends(Schedule *s, const char *named, Error *err) {
  SubjectList subjects;
  if (named && !subjects_find(named, s->arena, &subjects, err)) return false;
  for (int i = 0; named && i < subjects.count; i++) {
    if (!backend_is_available(subjects.items[i].name, s->arena, err)) return false;
    add_backend(s, &subjects.items[i]);
    s->jobs.items[i].least_seconds = 0;
    s->jobs.items[i].is_port = subject_port(&subjects.items[i]);
    s->is_foreign |= !subject_backend(&subjects.items[i]) || subjects.items[i].is_port;
  }
  for (int i = 0; s->is_foreign && i < s->jobs.count; i++) s->jobs.items[i].weight = FIRST_WEIGHT;
  char *rest = named ? NULL : arena_printf(s->arena, "%s", our_backends);
  for (const char *name; (name = strsep(&rest, ","));) {
    if (backend_is_available(name, s->arena, err) &&
        subject_find(name, s->arena, subjects.items, err))
      add_backend(s, subjects.items);
    else
      skip(s, name, err->message);
  }
  return s->jobs.count > 0;
}

static bool add_engines(Schedule *s, const char *engines, Error *err) {
  const char *backend = s->jobs.items[0].backend;
  if (!engines) engines = s->is_foreign ? "builtin" : "libfuzzer,afl";
  char *rest = arena_printf(s->arena, "%s", engines);
  for (const char *engine; (engine = strsep(&rest, ","));) {
    if (strcmp(engine, "builtin") == 0) continue;
    Text absent = {.arena = s->arena};
    // The targets after the first test the engine alone.
    for (int i = 0; target_at(i) && !(i && s->is_foreign); i++) {
      const char *target = target_at(i)->name;
      if (engine_is_available(engine, target, s->arena, err))
        LIST_PUSH(s->arena, &s->jobs,
                  (NightJob){engine, target, i ? "cpu-quick" : backend, i ? 1 : GRAPH_WEIGHT,
                             .least_seconds = LEAST_SECONDS});
      else if (err->kind == ERROR_INVALID)
        return false;
      else
        text_printf(&absent, " %s", target);
    }
    if (absent.chars)
      skip(s, arena_printf(s->arena, "%s on%s", engine, absent.chars), err->message);
  }
  return true;
}

static const char *name_of(const NightJob *job, int position, Arena *arena) {
  bool is_port = strchr(job->backend, ':');
  if (strcmp(job->engine, "builtin") != 0)
    return arena_printf(arena, "%s-%s", job->engine, job->target);
  return is_port ? arena_printf(arena, "port-%d", position) : job->backend;
}

// The job that is furthest from a useful share goes first, and the first job stays.
static void fit(Schedule *s, double seconds) {
  Text left_out = {.arena = s->arena};
  for (;;) {
    int weights = 0, worst = 0;
    LIST_EACH (const NightJob, job, s->jobs) weights += job->weight;
    double least_ratio = 1;
    for (int i = s->jobs.count - 1; i > 0; i--) {
      const NightJob *job = &s->jobs.items[i];
      double share = seconds * job->weight / weights;
      if (share < least_ratio * job->least_seconds)
        worst = i, least_ratio = share / job->least_seconds * 0.999;
    }
    if (!worst) break;
    text_printf(&left_out, "%s%s", left_out.chars ? ", " : "",
                name_of(&s->jobs.items[worst], worst, s->arena));
    memmove(&s->jobs.items[worst], &s->jobs.items[worst + 1],
            (--s->jobs.count - worst) * sizeof(NightJob));
  }
  if (left_out.chars) skip(s, left_out.chars, "the time is too short");
}

json_t *night_plan(const Night *night, Arena *arena, Error *err) {
  Schedule s = {.skipped = json_array(), .arena = arena};
  if (!add_backends(&s, night->backends, err) || !add_engines(&s, night->engines, err)) {
    json_decref(s.skipped);
    return NULL;
  }
  fit(&s, night->seconds);
  json_t *plan = json_new_document(PLAN_FORMAT), *jobs = json_array();
  for (int i = 0; i < s.jobs.count; i++) {
    const NightJob *job = &s.jobs.items[i];
    json_t *entry =
        json_pack("{so ss ss si}", "folder", json_sprintf("jobs/%s", name_of(job, i, arena)),
                  "engine", job->engine, "target", job->target, "weight", job->weight);
    json_add_text(entry, "backend", job->backend);
    if (job->is_port) json_object_set_new(entry, "port", json_true());
    json_array_append_new(jobs, entry);
  }
  json_object_update_new(plan,
                         json_pack("{ss sb so so so s{}}", "command", "nightly", "finished", false,
                                   "seed", json_sprintf("%llu", (unsigned long long)night->seed),
                                   "jobs", jobs, "skipped", s.skipped, "commits"));
  json_object_set_new(
      plan, "shard",
      json_pack("[II]", (json_int_t)night->shard.index, (json_int_t)night->shard.count));
  json_object_set_new(plan, "foreign", json_boolean(s.is_foreign));
  json_add_text(plan, "identity", night->identity);
  return plan;
}

bool night_may_run(const Night *night, const char *backend, Arena *arena, Error *err) {
  SubjectList named = {0};
  if (!strchr(backend, ':')) return true;
  if (night->backends && !subjects_find(night->backends, arena, &named, err)) return false;
  for (int i = 0; i < named.count; i++)
    if (strcmp(named.items[i].name, backend) == 0) return true;
  return error_set(err, ERROR_INVALID, "a file cannot start '%s'; pass it to --backend", backend);
}
