#include "oracle/checks/work.h"

#include <math.h>
#include <unistd.h>

#include "oracle/checks/trial.h"
#include "oracle/subjects/exec/port.h"

// A busy machine, a sanitizer or an op that is slow for its count must not look like a hang.
enum { SLOWNESS_ALLOWED = 20, MEETING_SLOWNESS_ALLOWED = 5 };
// A subject that is fast at its best may still run plain scalar loops.
#define LEAST_SECONDS_AN_OPERATION 1e-9

// The slowest that the reference is: a softmax for each step, and a product summed term by term.
#define REFERENCE_SECONDS_A_STEP 5e-7
#define REFERENCE_SECONDS_A_PRODUCT 5e-9
// Compiling takes time by the statement. The plain time limit covers this many.
enum { FREE_STATEMENTS = 100 };
#define SECONDS_A_STATEMENT 5e-3

enum { OPERATIONS_A_STEP = 2, OPERATIONS_A_PRODUCT = 4 };
// Past this, enclosing takes long enough that it pays to ask the compiler for its estimate first.
#define LARGE_GRAPH_OPERATIONS 1e7

double work_of_cost(const Cost *cost) { return (double)cost->flops + (double)cost->traffic / 4; }

double work_allowance(double operations, double seconds_an_operation) {
  return SLOWNESS_ALLOWED * operations * fmax(seconds_an_operation, LEAST_SECONDS_AN_OPERATION);
}

bool work_is_affordable(const Subject *subject, double operations, double longest_run, Error *err) {
  double seconds = operations * subject->seconds_an_operation;
  return seconds <= longest_run ||
         error_set(
             err, ERROR_UNSUPPORTED,
             "too much work for %s: %.2g operations would take about %.0f s, and the limit is "
             "%g s, which --timeout raises",
             subject->name, operations, seconds, longest_run);
}

static bool refuse(Trial *trial, const Error *err) {
  trial->outcome->unsupported = UNSUPPORTED_TOO_MUCH_WORK;
  return trial_error(trial, err);
}

bool check_run_time(Trial *trial, double operations) {
  const CheckOptions *options = trial->options;
  Error err;
  if (!work_is_affordable(trial->subject, operations,
                          options->longest_run ? options->longest_run : DEFAULT_LONGEST_RUN, &err))
    return refuse(trial, &err);
  // Estimates do not count meetings, and a short sum by shuffles has one for each operation.
  double meetings = MEETING_SLOWNESS_ALLOWED * operations * trial->subject->seconds_a_meeting;
  activity_allow(options->activity,
                 work_allowance(operations, trial->subject->seconds_an_operation) + meetings, 0);
  return true;
}

// The kernel would kill a process that outgrew the machine, and that would look like a crash.
static bool check_memory(Trial *trial, double bytes) {
  static _Thread_local double installed;
  if (!installed) installed = (double)sysconf(_SC_PHYS_PAGES) * getpagesize();
  if (bytes <= installed) return true;
  Error err;
  error_set(&err, ERROR_UNSUPPORTED,
            "too much work: the graph needs about %.3g GB, and this machine has %.3g", bytes / 1e9,
            installed / 1e9);
  return refuse(trial, &err);
}

static bool check_estimated_work(Trial *trial) {
  CostBounds bounds;
  Error err;
  if (!trial->prepared->subject && !trial_prepare(trial, trial->graph, &trial->options->compile))
    return false;
  if (!trial_bind(trial)) return false;
  if (!program_estimate(trial->prepared->program, &trial->prepared->bindings, &bounds, &err))
    return trial_error(trial, &err);
  return check_run_time(trial, work_of_cost(&bounds.upper)) &&
         check_memory(trial, (double)bounds.upper.peak);
}

bool check_workload(Trial *trial) {
  // A restart encloses the graph again, and the subject needs room too.
  enum { COPIES_IN_MEMORY = 4 };
  ReferenceCost cost = reference_cost(trial->reference, trial->arena);
  double seconds = cost.steps * REFERENCE_SECONDS_A_STEP +
                   cost.products * REFERENCE_SECONDS_A_PRODUCT +
                   fmax(trial->graph->main.nodes.count - FREE_STATEMENTS, 0) * SECONDS_A_STATEMENT;
  const PortInfo *port = subject_port(trial->subject);
  activity_allow(trial->options->activity,
                 SLOWNESS_ALLOWED * seconds + (port ? port->compile_seconds : 0),
                 COPIES_IN_MEMORY * cost.bytes);
  double operations = OPERATIONS_A_STEP * cost.steps + OPERATIONS_A_PRODUCT * cost.products;
  if (operations > LARGE_GRAPH_OPERATIONS && !check_memory(trial, cost.bytes)) return false;
  if (!subject_backend(trial->subject)) return check_run_time(trial, operations);
  return operations <= LARGE_GRAPH_OPERATIONS || check_estimated_work(trial);
}
