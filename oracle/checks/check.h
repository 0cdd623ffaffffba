// Puts one graph through the checks on one subject, in this process. The first failure ends it.
#pragma once

#include "oracle/checks/work.h"
#include "oracle/isolation/activity.h"
#include "oracle/probes/plan/probes.h"
#include "oracle/subjects/builtin/builtin.h"
#include "oracle/variants/variant.h"
#include "oracle/verdict/outcome.h"
#include "oracle/verdict/witness.h"

// The costly checks. What each one tries depends on the graph alone, so that running them all
// repeats whatever a sample of them found.
typedef struct {
  bool restarts, rebinding;
  unsigned variants; // one bit for each VariantKind
  bool restarts_if_inconclusive;
  bool ops_alone; // with probes: an op that they cannot reach is probed in a graph of its own
} ExtraChecks;

#define ALL_EXTRAS ((ExtraChecks){true, true, (1u << VARIANT_KINDS) - 1, true, true})

typedef struct {
  ProbeId probe;
  double resolution; // of its coarsest output
  bool has_failed;
} ProbeRecord;

// The probes that were run, in order.
typedef struct {
  int count;
  int alone; // runs of ops by themselves, which are not listed
  ProbeRecord runs[PROBE_KINDS * MOST_PROBE_ROUNDS];
} ProbeLog;

typedef struct {
  CompileOptions compile;
  const Profile *profile; // NULL for the subject's own
  ExtraChecks extras;
  Activity *activity; // or NULL
  double resolution;  // the coarsest that passes; 0 for DEFAULT_RESOLUTION
  // A run that is expected to take longer is unsupported; 0 for DEFAULT_LONGEST_RUN.
  double longest_run;
  double deadline; // at which an isolated check is given up as unsupported; or 0
  // Past this many flops and bytes the interpreter does not run first; 0 for the usual limit.
  int64_t most_interpreted;
  bool is_rerun;       // the prepared graph has passed at these bindings, on other inputs
  Resolution *outputs; // receives the resolution of each output; or NULL
  bool needs_values;   // an unspecified element is blind, even if the graph's text is the cause
  bool probes;         // the graph also runs on inputs that are derived from its ops
  // Unless it is 0, only a sample of the probes runs, which is expected to take this long.
  double probe_sample_seconds;
  const char *only_probe; // the name of the one to run; or NULL
  ProbeLog *probe_log;    // or NULL
  Witness *witness;       // or NULL; only for a subject that runs one graph
} CheckOptions;

// Work that the caller has already done. Either may be NULL.
typedef struct {
  Reference *reference; // has accepted the graph, under check_profile
  Prepared *prepared;   // under the same compile options; may hold nothing
} PriorWork;

// The graph's vars are rebound along the way, and put back.
void check_graph(Graph *graph, const Subject *subject, const CheckOptions *options, PriorWork prior,
                 Outcome *out);

// The same in a child process. A crash is a failure, and so is a step that takes `timeout` seconds
// more than its work accounts for.
void check_graph_isolated(Graph *graph, const Subject *subject, const CheckOptions *options,
                          double timeout, Outcome *out);

Profile check_profile(const Subject *subject, const CheckOptions *options);
// The options for a variant or a part of a graph that has these.
CompileOptions check_derived_options(CompileOptions options);
