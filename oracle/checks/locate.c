// Follows a wrong value upstream: first to the earliest wrong buffer, then to the earliest value
// that is wrong when it is the graph's only output.
#include "engine/graph/build.h"
#include "oracle/checks/trial.h"
#include "oracle/subjects/exec/port.h"

// Each candidate costs a compile, and with a slow compiler a whole process.
enum { MAX_CANDIDATES = 64, MAX_SLOW_CANDIDATES = 16 };

static ValueId first_wrong(const Trial *trial) {
  if (trial->outcome->verdict != VERDICT_FAIL) return NO_VALUE;
  return graph_find(&trial->graph->main, trial->outcome->failure.first_wrong);
}

static ValueId earliest_wrong_buffer(const Trial *trial) {
  Outcome outcome;
  Trial branch = trial_branch(trial, trial->arena, &outcome);
  check_restarts(&branch);
  return first_wrong(&branch);
}

static bool is_wrong_alone(const Trial *trial, ValueId value) {
  SCOPED(Arena) arena = {0};
  Outcome outcome;
  Prepared prepared = {0};
  Trial branch = trial_branch(trial, &arena, &outcome);
  branch.prepared = &prepared;
  branch.circumstance =
      arena_printf(&arena, "with %s as the only output", trial_name(trial, value));
  Variant variant = variant_with_only_output(trial->graph, value);
  CompileOptions options = check_derived_options(trial->options->compile);
  if (trial_prepare(&branch, variant.graph, &options))
    trial_run_variant(&branch, &variant, &prepared);
  subject_release(&prepared);
  graph_free(variant.graph);
  return first_wrong(&branch) == value;
}

// The nearest of the values that `value` depends on, latest first.
static ValueList ancestors(const Trial *trial, ValueId value, int limit) {
  const GraphBlock *main = &trial->graph->main;
  bool *needed = ARENA_NEW(trial->arena, bool, value + 1);
  ValueList found = {0};
  needed[value] = true;
  for (ValueId at = value; at >= 0 && found.count < limit; at--) {
    const GraphNode *node = graph_producer(main, at);
    if (!needed[at] || node->op == GRAPH_INPUT) continue;
    if (at != value) LIST_PUSH(trial->arena, &found, at);
    ValueList reads = graph_node_reads(node, trial->arena);
    for (int i = 0; i < reads.count; i++) needed[reads.items[i]] = true;
  }
  return found;
}

static ValueId earliest_wrong_value(const Trial *trial, ValueId wrong) {
  ValueId buffer = earliest_wrong_buffer(trial);
  if (buffer != NO_VALUE && buffer < wrong) wrong = buffer;

  bool is_slow = subject_loads_slowly(trial->subject) || port_batch(trial->subject);
  ValueList candidates = ancestors(trial, wrong, is_slow ? MAX_SLOW_CANDIDATES : MAX_CANDIDATES);
  for (int i = candidates.count - 1; i >= 0; i--) {
    if (!variant_may_store(trial->reference, candidates.items[i])) continue;
    if (!is_wrong_alone(trial, candidates.items[i])) continue;
    return candidates.items[i];
  }
  return wrong;
}

void trial_locate(Trial *trial) {
  ValueId wrong = first_wrong(trial);
  // There is none when its name is longer than a failure holds.
  if (wrong == NO_VALUE || trial->subject->runs_one_graph || trial->skips_locating) return;
  PortBatch *batch = port_batch(trial->subject);
  int64_t batched_runs = batch ? batch->runs : 0;
  if (batch) {
    batch->is_collecting = true;
    earliest_wrong_value(trial, wrong);
    trial->subject->compile_batch(trial->subject, trial->options->activity);
  }
  trial_blame(trial, earliest_wrong_value(trial, wrong));
  if (batch) batch->runs = batched_runs; // The failure itself did not come from these.
}
