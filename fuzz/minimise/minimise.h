// Shrinks a corpus to few inputs that reach all that it reached, by libFuzzer's merge.
#pragma once

#include <stdint.h>

#include "engine/os/process.h"

// Lists end in NULL, as WORDS makes them.
typedef struct {
  const char *const *programs; // libFuzzer's builds of the targets that share the corpus
  const char *folder;          // the corpus; made if it is missing
  const char *const *sources;  // more folders to choose from, such as AFL++'s queues; or NULL
  const char *base;            // a folder whose inputs count as kept already; or NULL
  bool ignores_counts;         // that an edge ran is enough, however often; keeps far fewer
  bool ignores_findings;       // an input that fails a check is like any other, unless it crashes
  double timeout;              // seconds for one input
  Interrupt interrupt;
} MinimiseOptions;

typedef struct {
  int64_t before, after; // files in the folder
  int64_t bytes;         // after
  int64_t failing;       // inputs on which a target fails or hangs
} MinimiseResult;

// Only the folder changes, and only once every target has run. Of its files, only those that are
// named by the SHA-1 of their contents can go, and one that fails stays. ERROR_UNAVAILABLE when a
// program cannot run.
bool corpus_minimise(const MinimiseOptions *options, MinimiseResult *out, Error *err);
