// One file for each distinct finding, holding the shortest graph that has shown it. Until triage,
// findings are distinct when their signatures differ, or the op that first goes wrong.
#pragma once

#include "oracle/checks/settings.h"

typedef struct {
  Failure failure;
  const char *path;
  const char *command; // repeats it
  int64_t hits;
  uint64_t key, seed;
  size_t length; // of the graph's text

  // From triage. The cause is NULL for a finding that could not be repeated.
  bool is_flaky;
  const char *cause, *stage, *rule, *blame;
  int ops;
} Finding;

// A zeroed one, given a folder, is empty.
typedef struct {
  const char *folder;
  const char *sanitized_target; // repeats what only a sanitizer sees; or NULL
  Arena arena;                  // owns the list and its strings
  LIST(Finding) list;
} Findings;

// `settings` are those that the graph failed under, and `seed` is its plan's.
bool findings_add(Findings *findings, const Failure *failure, const Settings *settings,
                  uint64_t seed, const char *graph_text, Error *err);
bool finding_needs_sanitizer(const Findings *findings, const Finding *finding);
const char *finding_command(Findings *findings, const Finding *finding);
void findings_sort(Findings *findings); // by path, so that the order is that of no worker
