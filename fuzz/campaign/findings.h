// One file for each distinct finding, holding the shortest graph that has shown it. Until triage,
// findings are distinct when their signatures differ, or the op that first goes wrong.
#pragma once

#include "engine/base/text.h"
#include "engine/os/output.h"
#include "fuzz/campaign/guided.h"
#include "oracle/checks/stored_options.h"
#include "regress/reduce/threshold.h"

typedef struct {
  Failure failure;
  const char *path;
  const char *command; // repeats it
  int64_t hits;
  uint64_t key, seed;
  size_t length;        // of the graph's text
  Text contents;        // of its file, as it was found
  bool has_path;        // no older finding, and no file of the user's, is there
  bool is_written;      // that file is up to date
  const char *expected; // the known case that shows it; or NULL

  // From triage. The cause is NULL for a finding that could not be repeated.
  bool is_flaky;
  const char *cause, *stage, *rule, *blame, *before, *after;
  const char *graph; // reduced
  int ops;
  Thresholds thresholds;
  TextList aliases; // two campaigns have the same finding when they share one of these
} Finding;

typedef LIST(Finding) FindingList;

// A zeroed one, given a folder, is empty.
typedef struct {
  OutputFolder *output; // the campaign's
  const char *folder;
  const GuidedEngine *guided; // or NULL
  Arena arena;                // owns the list and its strings
  FindingList list;
} Findings;

typedef struct {
  const Failure *failure;
  const Settings *settings; // that it failed under
  uint64_t seed;            // of its plan
  const char *text;
  size_t length;
  const char *expected; // the name of the known case that it is; or NULL
} Occurrence;

// Writes nothing. The finding is good until the next one is added.
Finding *findings_add(Findings *findings, const Occurrence *seen);
// Gives each finding that is to be written a path that takes no other file's place.
void findings_choose_paths(Findings *findings);
// The same for a file whose text is known. An older one with just this text will do. `text` may
// be NULL.
const char *findings_vacant_path(Findings *findings, const char *path, const char *text);
// An input that is not a graph is kept byte for byte, with what a graph's opening comment would say
// in a file beside it.
bool findings_write(Findings *findings, Error *err);
// Whether it takes a sanitizer, or a check of the target's own, to see it.
bool finding_needs_target(const Findings *findings, const Finding *finding);
const char *finding_command(Findings *findings, const Finding *finding);
void findings_sort(Findings *findings); // by path, so that the order does not depend on timing
// Beside each finding of a port that takes ONNX, writes the model that the port was given.
bool findings_write_models(Findings *findings, const SubjectList *subjects, Error *err);
