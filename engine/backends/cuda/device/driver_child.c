// Asks about the GPU in a child, so that this process can still fork, and survives a bad driver.
#include "engine/backends/cuda/device/driver.h"
#include "engine/os/child.h"

enum { MOST_SECONDS = 60 };

// Small enough to cross a pipe in one piece.
typedef struct {
  bool found;
  GpuInfo gpu;
  Error err;
} Answer;

static void send_answer(void *context, int reports) {
  Answer *answer = context;
  answer->found = driver_describe(&answer->gpu, &answer->err);
  child_send(reports, answer, sizeof *answer);
}

bool driver_describe_in_child(GpuInfo *out, Error *err) {
  Answer answer = {0};
  Child child;
  if (!child_start(&child, send_answer, &answer, err)) return false;
  bool is_ready = child_is_ready(&child, MOST_SECONDS);
  if (!is_ready || !child_receive(&child, &answer, sizeof answer))
    answer.found = error_set(&answer.err, ERROR_UNAVAILABLE, "the CUDA driver %s as it started",
                             is_ready ? "crashed" : "hung");
  child_kill(&child);
  *out = answer.gpu;
  if (!answer.found) *err = answer.err;
  return answer.found;
}
