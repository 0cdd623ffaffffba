#include "regress/errand.h"

#include <poll.h>
#include <stddef.h>
#include <string.h>

#include "oracle/checks/child.h"

typedef struct {
  Activity activity;
  max_align_t result[];
} Shared;

typedef struct {
  const Errand *errand;
  Shared *shared;
} Job;

static void do_job(void *context, int reports) {
  const Job *job = context;
  job->errand->work(job->errand->context, job->shared->result, &job->shared->activity);
  child_send(reports, "", 1);
}

static bool await(Child *child, double timeout, Failure *failure) {
  struct pollfd reports = {.fd = child->reports, .events = POLLIN};
  while (poll(&reports, 1, CHILD_POLL_MS) <= 0) {
    if (!child_is_stuck(child, timeout)) continue;
    child_give_up(child, failure);
    return false;
  }
  bool answered = child_receive(child, &(char){0}, 1);
  if (!answered)
    failure_start(failure, CHECK_CRASH, child->activity->backend, "exit without an answer");
  return child_finish(child, failure) && answered;
}

void errand_run(const Errand *errand, Outcome *out) {
  *out = (Outcome){.verdict = VERDICT_UNSUPPORTED};
  SharedMemory memory;
  if (!shared_memory_new(sizeof(Shared) + errand->result_size, &memory, &out->error)) return;
  Job job = {errand, memory.memory};
  memcpy(job.shared->result, errand->result, errand->result_size);
  Child child;
  if (child_start(&child, &job.shared->activity, do_job, &job, &out->error))
    out->verdict = await(&child, errand->timeout, &out->failure) ? VERDICT_PASS : VERDICT_FAIL;
  memcpy(errand->result, job.shared->result, errand->result_size);
  shared_memory_free(&memory);
}
