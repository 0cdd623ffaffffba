// Checks in a child process, so that a crash or a hang is one more failure.
#pragma once

#include "oracle/checks/check.h"

typedef struct {
  void (*work)(Graph *graph, const Subject *subject, CheckOptions options, void *result);
  Graph *graph;
  const Subject *subject;
  CheckOptions options;
} IsolatedCheck;

// The child borrows the subject's port. The other arguments are as in isolated_call_run.
void isolated_check_run(IsolatedCheck check, double timeout, void *result, size_t result_size,
                        Outcome *ending);
