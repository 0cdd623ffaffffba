#include "fuzz/cli/common/step.h"

#include <stdio.h>
#include <unistd.h>

#include "engine/base/text.h"
#include "engine/os/clock.h"
#include "engine/os/shared_memory.h"
#include "fuzz/records/documents.h"
#include "oracle/isolation/watchdog.h"

// In memory that the child shares.
typedef struct {
  Activity activity;
  Status (*command)(Cli *cli);
  const char *const *words;
  Status status;
} StepState;

static void do_step(void *context, int reports) {
  StepState *step = context;
  Cli cli = {.summary = "", .argv = (char **)step->words, .json = true};
  while (cli.argv[cli.argc]) cli.argc++;
  cli.name = arena_printf(&cli.arena, "assay %s", cli.argv[0]);
  activity_enter(&step->activity, PHASE_RUNNING, "", "");
  dup2(reports, STDOUT_FILENO);
  step->status = step->command(&cli);
  fflush(stdout);
}

// False if the child is still at work when the time is up.
static bool read_output(const Child *child, double deadline, Text *out) {
  while (monotonic_seconds() < deadline) {
    if (!child_is_ready(child, 1)) continue;
    char piece[4096];
    ssize_t count = read(child->reports, piece, sizeof piece);
    if (count == 0) return true;
    if (count > 0) text_append(out, piece, count);
  }
  return false;
}

static json_t *await_step(Watchdog *watchdog, double deadline, Error *err) {
  SCOPED(Arena) arena = {0};
  Text output = {.arena = &arena};
  Failure crash;
  json_t *object = NULL;
  if (!read_output(&watchdog->child, deadline, &output)) {
    child_kill(&watchdog->child);
    error_set(err, ERROR_UNAVAILABLE, "it did not end in time");
  } else if (!watchdog_finish(watchdog, &crash)) {
    error_set(err, ERROR_DEVICE_FAULT, "it crashed: %s", crash.detail);
  } else {
    object = json_loads(output.chars ? output.chars : "", JSON_ALLOW_NUL, NULL);
    error_set(err, ERROR_UNAVAILABLE, "it printed no report");
  }
  return object;
}

json_t *step_run(Status (*command)(Cli *cli), const char *const *words, double limit_seconds,
                 Status *status) {
  double start = monotonic_seconds();
  Error err;
  SharedMemory shared;
  json_t *object = NULL;
  if (shared_memory_new(sizeof(StepState), &shared, &err)) {
    StepState *step = shared.memory;
    step->command = command;
    step->words = words;
    Watchdog watchdog;
    if (watchdog_start(&watchdog, &step->activity, do_step, step, &err))
      object = await_step(&watchdog, start + limit_seconds, &err);
    *status = step->status;
    shared_memory_free(&shared);
  }
  if (!object) {
    object = json_object();
    json_add_error(object, NULL, &err);
    *status = status_of_error(&err);
  }
  json_add_count(object, "exit_code", *status);
  json_object_set_new(object, "seconds", json_real(monotonic_seconds() - start));
  return object;
}
