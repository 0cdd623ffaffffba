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
  bool is_stored;       // it is the reduced file of an earlier triage
  uint64_t graph_hash;  // of the text of its graph
  int group;            // its place among the groups, from 1; 0 until triage has seen it

  // From triage. The cause is NULL for a finding that could not be repeated.
  bool is_flaky;
  const char *cause, *stage, *rule, *blame, *before, *after;
  const char *notes; // the blame, without what the other fields say
  const char *graph; // reduced
  bool is_cut_short; // a limit stopped its reduction
  int ops;
  Thresholds thresholds;
  TextList aliases; // two campaigns have the same finding when they share one of these

  // For a graph-level port. `culprit` is the cause, if that is a rule or a pass.
  const char *subject, *layer, *culprit, *symptom, *script, *script_problem;
  TextList patterns; // of its reduced graphs
} Finding;

typedef LIST(Finding) FindingList;

// A zeroed one, given a folder, is empty.
typedef struct {
  OutputFolder *output; // the campaign's
  const char *folder;
  const GuidedEngine *guided; // or NULL
  Arena arena;                // owns the list and its strings
  FindingList list;           // as they were found
  FindingList groups;         // one for each cause, from triage
} Findings;

typedef struct {
  const Failure *failure;
  const Settings *settings; // that it failed under
  uint64_t seed;            // of its plan
  const char *text;
  size_t length;
  const char *expected; // the name of the known case that it is; or NULL
  bool is_stored;
  bool is_earlier_finding; // a report knows it by its graph, so no shorter one may replace it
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
// The groups, and the findings that triage has not seen. They are in the order of their paths,
// which does not depend on timing.
FindingList findings_by_cause(const Findings *findings, Arena *arena);
// Later campaigns know a finding by this if they replay its graph.
const char *graph_alias(uint64_t graph_hash, const char *backend, Arena *arena);
// Beside each finding of a port that takes ONNX, writes the model that the port was given.
bool findings_write_models(Findings *findings, const SubjectList *subjects, Error *err);
