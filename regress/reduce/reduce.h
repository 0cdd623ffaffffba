// Shrinks a failing graph, and its settings, until no move makes it simpler. Every candidate is
// valid if the first graph is, and one is taken only if it fails in the same way.
#pragma once

#include "engine/os/process.h"
#include "oracle/patterns/avoid.h"
#include "regress/reduce/threshold.h"
#include "regress/repro/repro.h"

typedef struct Reduction Reduction;

struct Reduction {
  // Given, and then the simplest so far. The caller frees `repro.graph`, which is replaced.
  Repro repro;
  Failure failure;
  // A shell command that gets a candidate's path, and exits 0 while the failure stays. It stands in
  // for the repro's subject and the failure. Or NULL.
  const char *test;

  const AvoidPatterns *avoid; // or NULL; see try_draft
  int attempts;               // a candidate fails if any of this many runs does
  int64_t most_runs;          // then it only looks for thresholds, and stops; 0 for no limit
  bool is_for_blame;          // it goes only as far as blame needs, and finds no thresholds
  bool stops_when_coarse;     // it takes ops away, and leaves small shapes and values as they are
  // The one wrong output may give way to a value that it is computed from, however that is wrong.
  bool follows_upstream;
  Interrupt interrupt;
  bool (*improved)(const Reduction *reduction, Error *err); // told of each step; or NULL
  void *context;
  Arena *arena; // owns the strings of the settings

  int64_t runs;
  bool finished;         // it came to the fixed point
  Thresholds thresholds; // of the graph as it is now
};

// In how many of `runs` runs the graph fails as it should.
bool reduction_count_failures(Reduction *reduction, int runs, int *failures, Error *err);
bool reduction_run(Reduction *reduction, Error *err);

// Whether one run of the graph is so much work that it takes seconds.
bool reduction_is_heavy(const Reduction *reduction);
// Whether blame needs a reduced graph: this one does not fail as written, or is too much work for
// the evaluators of the stages.
bool reduction_precedes_blame(const Reduction *reduction);

// The file that the graph is now.
const char *reduction_text(const Reduction *reduction, Arena *arena);
