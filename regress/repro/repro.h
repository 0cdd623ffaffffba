// A graph with all that decides whether it fails: one subject, and the settings.
#pragma once

#include "oracle/checks/stored_options.h"

typedef struct {
  Graph *graph; // the caller's
  Settings settings;
  Subject subject;
  const Profile *profile; // NULL for the subject's own
  ExtraChecks extras;
  double timeout;         // seconds for one step
  double deadline;        // after which every check is unsupported; or 0
  const char *only_probe; // if probes are on, the name of the one to run; or NULL
  bool skips_interpreter; // which otherwise runs the kernels before the backend does
} Repro;

CheckOptions repro_check_options(const Repro *repro);
// Checks the graph in a child process.
void repro_check(const Repro *repro, Outcome *out);

// Given a graph, settings and a timeout, settles on the first backend where the graph fails, and on
// the cheapest checks that show it. `out` is that failure, or else the worst outcome.
bool repro_open(Repro *repro, Arena *arena, Outcome *out, Error *err);

// Whether the graph fails as it is written, and not only in a variant, a rebinding or a restart.
bool repro_is_plain(const Repro *repro);

// A copy of the graph with the inputs of the probe that showed `failure`, for the caller to free.
// NULL when no probe did.
Graph *repro_probe_graph(const Repro *repro, const Failure *failure);
// What the subject is judged by.
Profile repro_profile(const Repro *repro);

// An element is outside its enclosure, however that came to light.
bool failure_is_wrong_element(const Failure *failure);
// The same check, backend and cause. A wrong element is one check, however it came to light.
bool failure_is_same(const Failure *a, const Failure *b);

// A graph file that repeats `failure`. Its opening comment holds the signature, `notes` (lines, or
// empty), the settings and the details.
const char *finding_text(const Failure *failure, const Settings *settings, const char *notes,
                         const char *graph_text, Arena *arena);
// The graph's text, with `comment` (lines, or NULL) in place of its own.
const char *graph_text_with(const Graph *graph, const char *comment, Arena *arena);
