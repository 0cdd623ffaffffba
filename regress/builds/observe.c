#include "regress/builds/observe.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/graph/npy.h"
#include "engine/os/file.h"
#include "engine/os/self.h"
#include "oracle/isolation/isolated_call.h"
#include "oracle/subjects/exec/port.h"
#include "oracle/subjects/exec/shipped.h"
#include "oracle/tensors/output_files.h"

typedef struct {
  const Repro *repro;
  const BuildLocation *location;
} ObserveJob;

// What leaves the child. Outputs go through files.
typedef struct {
  Observation observation;
  bool has_outputs;

} ChildObservation;

bool backend_is_port(const char *backend) {
  return strchr(backend, ':') || port_is_shipped(backend);
}

static bool save_outputs(const ObserveJob *job, const Subject *subject, Arena *arena) {
  const Graph *graph = job->repro->graph;
  Prepared prepared;
  RunResult result;
  Error err;
  bool saved = subject_prepare(subject, graph, &job->repro->settings.compile, &prepared, &err) &&
               subject_bind(&prepared, arena, &err) &&
               subject->run(&prepared, (RunOptions){0}, arena, &result, &err);
  for (int i = 0; saved && i < graph->main.outputs.count; i++) {

    Text npy = npy_encode(&result.outputs[i], arena);
    saved = file_replace(output_file_path(job->location->scratch, graph, i, arena), npy.chars,
                         npy.length, &err);
  }
  subject_release(&prepared);
  return saved;
}

static void measure(const OtherBuild *build, const Graph *graph, Observation *out) {
  Error err;
  out->has_measures = build_measure(build, graph, out->measures, &err);
  if (out->has_measures || err.kind != ERROR_MALFORMED || !verdict_is_clean(out->outcome.verdict))
    return;
  out->outcome.verdict = VERDICT_FAIL;
  failure_start(&out->outcome.failure, CHECK_SPEC, build->settings.backends, CAUSE_ERROR,
                err.message);
  failure_explain(&out->outcome.failure, "%s", err.message);
}

// `stats` counts on the interpreter, so it takes as much longer as that is slower than the backend.
static double allowance_to_count(const Activity *activity, const Subject *subject) {
  return activity->allowed_seconds * work_allowance(1, INTERPRETER_SECONDS_AN_OPERATION) /
         work_allowance(1, subject->seconds_an_operation);
}

// These are where Python projects keep their packages. Compiled files could outlive their source.
static void import_from(const char *folder, Arena *arena) {
  const char *others = environment_setting("PYTHONPATH");
  setenv("PYTHONPATH",
         arena_printf(arena, "%s:%s/src:%s/python%s%s", folder, folder, folder, others ? ":" : "",
                      others ? others : ""),
         true);
  setenv("PYTHONDONTWRITEBYTECODE", "1", true);
}

// A port that does not say where its subject lies is taken at its word.
static bool has_subject_in(const Subject *subject, const char *folder, Observation *out) {
  const char *location = subject_port(subject) ? subject_port(subject)->location : "";
  char real[PATH_MAX];
  if (!*location || !folder || !realpath(folder, real)) return true;
  out->is_of_another_copy =
      strncmp(location, real, strlen(real)) != 0 || location[strlen(real)] != '/';
  return !out->is_of_another_copy ||
         error_set(&out->outcome.error, ERROR_INVALID,
                   "the port imports its subject from %s, and not from the build under test",
                   location);
}

// The subject is found only here, so that each build's port is loaded afresh.
static void look(const void *context, void *result, Activity *activity) {
  const ObserveJob *job = context;
  const Repro *repro = job->repro;
  const BuildLocation *location = job->location;
  ChildObservation *seen = result;
  Outcome *outcome = &seen->observation.outcome;
  const char *backend = repro->settings.backends;
  SCOPED(Arena) arena = {0};
  OtherBuild build = {location->program, location->scratch, .settings = repro->settings};
  outcome->verdict = VERDICT_UNSUPPORTED;
  activity_enter(activity, PHASE_LOADING, backend, "");
  if (location->imports && backend_is_port(backend)) import_from(location->imports, &arena);
  if (location->folder && chdir(location->folder) != 0) {
    error_set(&outcome->error, ERROR_UNAVAILABLE, "cannot enter %s: %s", location->folder,
              strerror(errno));
  } else if (subject_find(backend, &arena, &build.counterpart, &outcome->error) &&
             has_subject_in(&build.counterpart, location->imports, &seen->observation)) {
    Subject subject = backend_is_port(backend) ? build.counterpart : subject_of_build(&build);
    CheckOptions options = repro_check_options(repro);
    options.activity = activity;
    check_graph(repro->graph, &subject, &options, (PriorWork){0}, outcome);
    bool ran = verdict_has_run(outcome->verdict);
    activity_enter(activity, PHASE_RUNNING, backend, "");
    seen->has_outputs = ran && location->wants_outputs && save_outputs(job, &subject, &arena);
    activity_enter(activity, PHASE_INTERPRETING, backend, "");
    activity_allow(activity, allowance_to_count(activity, &subject), 0);
    if (ran && !backend_is_port(backend)) measure(&build, repro->graph, &seen->observation);
  }
}

void observe(const Repro *repro, const BuildLocation *location, Arena *arena, Observation *out) {
  ChildObservation seen = {0};
  Outcome ending;
  isolated_call_run(&(IsolatedCall){look, &(ObserveJob){repro, location}, &seen, sizeof seen,
                                    repro->timeout, repro->deadline},
                    &ending);
  *out = seen.observation;
  if (ending.verdict != VERDICT_PASS) out->outcome = ending;
  if (seen.has_outputs)
    out->outputs = output_files_read(location->scratch, repro->graph, arena, &(Error){0});
}

// Counts from the most negative value, so that neighbours differ by 1.
static uint64_t rank_of(DType dtype, uint64_t bits) {
  const DTypeInfo *info = &dtype_info[dtype];
  uint64_t sign = UINT64_C(1) << (8 * info->bytes - 1);
  if (info->kind == KIND_FLOAT && bits & sign) return sign - 1 - (bits ^ sign);
  return info->kind == KIND_FLOAT || info->kind == KIND_SIGNED ? bits ^ sign : bits;
}

static double distance_between(DType dtype, uint64_t a, uint64_t b) {
  int nans = !!isnan(element_to_double(dtype, a)) + !!isnan(element_to_double(dtype, b));
  if (nans) return nans == 1 ? INFINITY : 0;
  uint64_t first = rank_of(dtype, a), second = rank_of(dtype, b);
  return (double)(first > second ? first - second : second - first);
}

Drift drift_between(const Tensor *a, const Tensor *b, int count) {
  Drift drift = {0};
  for (int i = 0; i < count; i++) {
    if (!tensor_type_equal(&a[i].type, &b[i].type)) return (Drift){INFINITY, i, 0};
    for (int64_t at = 0; at < tensor_type_elements(&a[i].type); at++) {
      double distance =
          distance_between(a[i].type.dtype, tensor_bits(&a[i], at), tensor_bits(&b[i], at));
      if (distance > drift.distance) drift = (Drift){distance, i, at};
    }
  }
  return drift;
}
