// Feedback for the built-in engine. A port's compile costs as much as many graphs do to generate,
// so each graph is the most novel of several candidates: fresh ones, and mutants of the graphs that
// reached new features.
#pragma once

#include "fuzz/feedback/features.h"
#include "fuzz/generate/generate.h"

// How often each small pattern of ops and dtypes has been chosen, by its hash. Workers share it
// without a lock, since a lost count only makes a pattern look a little more novel.
typedef struct {
  _Atomic uint8_t counts[1 << 18];
} PatternCounts;

typedef struct {
  Graph *graph;
  const Feature *feature; // that it was kept for; NULL for one from the folder
} KeptGraph;

// Of one worker.
typedef struct {
  const char *folder; // of the corpus
  PatternCounts *patterns;
  Arena arena;
  LIST(KeptGraph) kept;
} Feedback;

// Starts from the graphs that the folder holds.
Feedback feedback_new(const char *folder, PatternCounts *patterns);
void release_scoped_Feedback(Feedback *feedback);

// A small graph, which the caller frees.
Graph *feedback_choose(Feedback *feedback, uint64_t seed, const GenerateOptions *options);
// Keeps a copy of a graph that has reached a new feature. False once the corpus is full.
bool feedback_keep(Feedback *feedback, const Graph *graph, const Feature *feature);
