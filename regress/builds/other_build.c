#include "regress/builds/other_build.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "engine/os/file.h"
#include "engine/os/folder.h"
#include "engine/os/process.h"
#include "oracle/tensors/output_files.h"

enum { EXIT_FINDING = 1, EXIT_USAGE = 2, EXIT_UNAVAILABLE = 3 };

const char *const measure_names[MEASURE_COUNT] = {
#define X(name) #name,
    MEASURES(X)
#undef X
};

static const char *write_case(const OtherBuild *build, const Graph *graph,
                              const CompileOptions *options, Arena *arena, Error *err) {
  Settings settings = build->settings;
  settings.compile = *options;
  settings.given[SETTING_PROFILE] = settings.given[SETTING_RESOLUTION] =
      settings.given[SETTING_PROBES] = false;
  settings.given[SETTING_BACKEND] = settings.given[SETTING_SPEC] = true;
  Graph bare = *graph;
  bare.expects.count = 0;
  const char *path = arena_printf(arena, "%s/case.graph", build->scratch);
  const char *text = graph_text_with(&bare, settings_lines(&settings, arena), arena);
  return file_replace(path, text, strlen(text), err) ? path : NULL;
}

static bool ended_well(const ProcessResult *ending, Error *err) {
  if (ending->status == 0) return true;
  // Its messages start with the path of a scratch file.
  const char *cause = strstr(ending->errors, "error: ");
  cause = cause ? cause + strlen("error: ") : ending->errors;
  if (ending->signal)
    return error_set(err, ERROR_MALFORMED, "it crashed: %s\n%s", strsignal(ending->signal), cause);
  if (ending->status == EXIT_USAGE || ending->status == EXIT_UNAVAILABLE)
    return error_set(err, ERROR_UNSUPPORTED, "it cannot take the case: %s", cause);
  return error_set(err, ERROR_MALFORMED, "it exited with %d: %s", ending->status, cause);
}

static Profile counterpart_profile(const Subject *subject, MathMode math) {
  const Subject *counterpart = &((const OtherBuild *)subject->context)->counterpart;
  return counterpart->profile(counterpart, math);
}

static bool keep_options(Prepared *prepared, const CompileOptions *options, Error *err) {
  prepared->state = malloc(sizeof *options);
  if (prepared->state) *(CompileOptions *)prepared->state = *options;
  return prepared->state || error_set(err, ERROR_NO_MEMORY, "out of memory");
}

// Each run writes the graph as it is then, so there is nothing to bind.
static bool run_program(Prepared *prepared, RunOptions options, Arena *arena, RunResult *out,
                        Error *err) {
  (void)options;
  const OtherBuild *build = prepared->subject->context;
  const char *path = write_case(build, prepared->graph, prepared->state, arena, err);
  const char *folder = arena_printf(arena, "%s/outputs", build->scratch);
  scratch_folder_remove(folder);
  ProcessResult ending;
  if (!path ||
      !process_run(&(Command){.words = WORDS(build->program, "run", path, "--out", folder)}, arena,
                   &ending, err) ||
      !ended_well(&ending, err))
    return false;
  *out = (RunResult){.outputs = output_files_read(folder, prepared->graph, arena, err)};
  if (!out->outputs) err->kind = ERROR_MALFORMED;
  return out->outputs;
}

static void free_options(Prepared *prepared) { free(prepared->state); }

Subject subject_of_build(const OtherBuild *build) {
  return (Subject){.name = build->settings.backends,
                   .context = build,
                   .batch = MAX_PORT_BATCH, // each run starts a process, so few should be spent
                   .seconds_an_operation = build->counterpart.seconds_an_operation,
                   .seconds_a_meeting = build->counterpart.seconds_a_meeting,
                   .profile = counterpart_profile,
                   .prepare = keep_options,
                   .run = run_program,
                   .release = free_options};
}

// A count past 2^53 comes as a string.
static bool read_measures(const json_t *stats, int64_t *measures) {
  for (Measure m = 0; m < MEASURE_COUNT; m++) {
    const json_t *owner = m == MEASURE_kernels ? stats : json_object_get(stats, "estimated");
    const json_t *count = json_object_get(owner, measure_names[m]);
    if (!json_is_integer(count) && !json_is_string(count)) return false;
    measures[m] = json_is_string(count) ? strtoll(json_string_value(count), NULL, 10)
                                        : json_integer_value(count);
  }
  return true;
}

bool build_measure(const OtherBuild *build, const Graph *graph, int64_t *measures, Error *err) {
  SCOPED(Arena) arena = {0};
  const char *path = write_case(build, graph, &build->settings.compile, &arena, err);
  ProcessResult ending;
  bool ran =
      path && process_run(&(Command){.words = WORDS(build->program, "stats", path, "--json")},
                          &arena, &ending, err);
  json_auto_t *stats = ran ? json_loads(ending.output, 0, NULL) : NULL;
  // A program that has no `stats` may fail in any way, but prints no JSON.
  bool fails = ran && (ending.signal || (stats && ending.status == EXIT_FINDING));
  return ran && (fails ? ended_well(&ending, err)
                       : read_measures(stats, measures) ||
                             error_set(err, ERROR_UNSUPPORTED, "it reports no costs"));
}
