// What a campaign and its workers share. Counts go through memory, where they cost nothing and
// survive a crash. Failures go through a pipe.
#pragma once

#include "fuzz/campaign/coverage.h"
#include "fuzz/campaign/ledger.h"
#include "fuzz/campaign/plan.h"
#include "fuzz/feedback/feedback.h"
#include "fuzz/mutate/inputs.h"

enum { MAX_INPUT_BYTES = 1 << 16, MAX_FATAL_INPUTS = 256 };

typedef struct {
  size_t length; // 0 for none
  char chars[MAX_INPUT_BYTES + 1];
} ChosenGraph;

// The state of one worker. When it dies, its replacement continues from here.
typedef struct {
  Activity activity;
  Totals totals;     // that it has not reported yet
  Error last_error;  // why a graph was last inconclusive, unsupported or invalid
  bool must_restart; // The worker survived a crash, so it exits and is restarted.

  // The built-in engine: the graphs that it has claimed, of which `next` is the current one.
  int64_t first, next, end;
  bool batching;                 // They are compiled together, so a crash has no one culprit.
  bool one_by_one;               // A batch has crashed, so each graph is compiled alone.
  ChosenGraph chosen[MAX_BATCH]; // from `first` on, those that feedback chose, which no seed gives
  bool skips_compiler_opt;       // for the current graph, which its batch decided and no seed gives
  InputSetId input_set;          // that the current graph runs on

  // The current input of a guided engine.
  _Atomic bool has_input;
  _Atomic bool has_died; // The target died on its input, and AFL++ has restarted it.
  uint64_t input_seed;
  size_t input_size;
  char input[MAX_INPUT_BYTES + 1];
} WorkerSlot;

// Shard i of n takes every nth graph from graph i on, and numbers its own from 0.
typedef struct {
  int64_t index, count;
} Shard;

typedef struct {
  uint64_t seed;
  Shard shard;
  int64_t runs; // of this shard
  Coverage coverage;
  FeatureTable features;
  PatternCounts patterns;
  _Atomic int64_t claimed;
  _Atomic bool stop;
  double deadline; // on the monotonic clock

  // For a guided engine, which is another program.
  char settings[4096];
  GenerateOptions generate;
  _Atomic int fatal_count;
  uint64_t fatal[MAX_FATAL_INPUTS]; // seeds of the inputs that have killed a worker

  WorkerSlot slots[];
} SharedState;

static inline int64_t shard_graph_number(const SharedState *state, int64_t own) {
  return own * state->shard.count + state->shard.index;
}

// Each message of a worker starts with a range that it has finished. An empty one names the graph
// that has failed, and a FailureReport follows; then the graph's text or the input, with a zero at
// its end.
typedef struct {
  uint64_t seed; // of the plan
  Failure failure;
  size_t text_size;
  bool skips_compiler_opt;
} FailureReport;

typedef struct {
  const Planner *planner;
  SharedState *state;
  WorkerSlot *slot;
  int reports;
  Feedback *feedback; // or NULL
} Worker;

// A graph, and the work that is already done on it.
typedef struct {
  CampaignPlan plan;
  Graph *graph;
  Reference *reference;             // has accepted the graph, under the first subject's profile
  Prepared *prepared[MAX_SUBJECTS]; // each may be NULL
} PlannedGraph;

// `text` ends in a zero, which `length` does not count.
void worker_report(const Worker *worker, uint64_t seed, const Failure *failure, const char *text,
                   size_t length);

void worker_report_graph(const Worker *worker, const PlannedGraph *planned, const Failure *failure);

// Checks the graph on every subject, reports its failures and counts it.
Verdict worker_examine(Worker *worker, const PlannedGraph *planned);

// The built-in engine: generates and examines graphs until there are none left to claim. With a
// `corpus` folder, it chooses them by feedback.
void worker_generate(Worker *worker, const char *corpus);
