// Work that may crash or hang, done in a child process.
#pragma once

#include "oracle/isolation/activity.h"
#include "oracle/verdict/outcome.h"

typedef struct {
  // Fills `result`, and keeps `activity` up to date, so that a long job is not taken for a hang.
  void (*work)(const void *context, void *result, Activity *activity);
  const void *context;
  void *result; // plain data: the child starts from it, and it comes back even after a crash
  size_t result_size;
  double timeout;  // seconds for one step
  double deadline; // for all of it; see deadline_has_passed
} IsolatedCall;

// `out` is a pass when the work ended by itself, a failure after a crash or a hang, and unsupported
// when no process could start or the deadline has passed.
void isolated_call_run(const IsolatedCall *call, Outcome *out);
