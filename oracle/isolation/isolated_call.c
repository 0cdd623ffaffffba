#include "oracle/isolation/isolated_call.h"

#include <stddef.h>
#include <string.h>

#include "engine/os/clock.h"
#include "engine/os/shared_memory.h"
#include "oracle/isolation/watchdog.h"

typedef struct {
  Activity activity;
  max_align_t result[];
} Shared;

typedef struct {
  const IsolatedCall *call;
  Shared *shared;
} RunningCall;

static void do_job(void *context, int reports) {
  const RunningCall *job = context;
  job->call->work(job->call->context, job->shared->result, &job->shared->activity);
  child_send(reports, "", 1);
}

static Verdict await(Watchdog *watchdog, const IsolatedCall *call, Failure *failure) {
  while (!watchdog_poll(watchdog)) {
    bool is_late = deadline_has_passed(call->deadline);
    if (!is_late && !watchdog_is_stuck(watchdog, call->timeout)) continue;
    watchdog_give_up(watchdog, failure);
    return is_late ? VERDICT_UNSUPPORTED : VERDICT_FAIL;
  }
  bool answered = child_receive(&watchdog->child, &(char){0}, 1);
  if (!answered) {
    failure_start(failure, CHECK_CRASH, watchdog->activity->backend, CAUSE_NO_ANSWER, NULL);
    failure->phase = watchdog->activity->phase;
  }
  return watchdog_finish(watchdog, failure) && answered ? VERDICT_PASS : VERDICT_FAIL;
}

void isolated_call_run(const IsolatedCall *call, Outcome *out) {
  *out = (Outcome){.verdict = VERDICT_UNSUPPORTED};
  SharedMemory memory;
  if (!shared_memory_new(sizeof(Shared) + call->result_size, &memory, &out->error)) return;
  RunningCall job = {call, memory.memory};
  memcpy(job.shared->result, call->result, call->result_size);
  Watchdog watchdog;
  if (watchdog_start(&watchdog, &job.shared->activity, do_job, &job, &out->error)) {
    out->verdict = await(&watchdog, call, &out->failure);
    if (out->verdict == VERDICT_UNSUPPORTED)
      error_set(&out->error, ERROR_UNSUPPORTED, "the time has run out");
  }
  memcpy(call->result, job.shared->result, call->result_size);
  shared_memory_free(&memory);
}
