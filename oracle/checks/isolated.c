#include "oracle/checks/isolated.h"

#include <math.h>
#include <string.h>

#include "engine/os/clock.h"
#include "oracle/isolation/isolated_call.h"
#include "oracle/subjects/exec/port.h"

static void work_in_child(const void *context, void *result, Activity *activity) {
  IsolatedCheck check = *(const IsolatedCheck *)context;
  check.options.activity = activity;
  check.work(check.graph, check.subject, check.options, result);
}

void isolated_check_run(IsolatedCheck check, double timeout, void *result, size_t result_size,
                        Outcome *ending) {
  if (!check.options.longest_run) check.options.longest_run = fmax(DEFAULT_LONGEST_RUN, timeout);
  if (!deadline_has_passed(check.options.deadline)) port_lend(check.subject);
  isolated_call_run(
      &(IsolatedCall){work_in_child, &check, result, result_size, timeout, check.options.deadline},
      ending);
  port_take_back(check.subject);
}

typedef struct {
  Outcome outcome;
  Resolution outputs[];
} CheckResult;

static void check_into(Graph *graph, const Subject *subject, CheckOptions options, void *memory) {
  CheckResult *result = memory;
  options.outputs = result->outputs;
  check_graph(graph, subject, &options, (PriorWork){0}, &result->outcome);
}

void check_graph_isolated(Graph *graph, const Subject *subject, const CheckOptions *options,
                          double timeout, Outcome *out) {
  SCOPED(Arena) arena = {0};
  size_t outputs_size = graph->main.outputs.count * sizeof(Resolution);
  CheckResult *result = arena_alloc(&arena, 1, sizeof *result + outputs_size);
  isolated_check_run((IsolatedCheck){check_into, graph, subject, *options}, timeout, result,
                     sizeof *result + outputs_size, out);
  if (out->verdict == VERDICT_PASS) *out = result->outcome;
  if (options->outputs) memcpy(options->outputs, result->outputs, outputs_size);
}
