// Finds the part of the compiler that makes a repro fail: the first stage whose result is wrong,
// and inside it the optimisation, the firing of a rule, or the value range that misled the rule.
#pragma once

#include "regress/blame/port.h"
#include "regress/blame/stage_run.h"

typedef struct {
  // A stage of the compiler, or: ranges, estimate, render, runtime, backend (one that is not the
  // engine's), reference, or unknown.
  const char *stage;
  const char *shows_after; // for `ranges`: the stage that first goes wrong; else NULL

  FiringReport firing;      // under `ranges`, that of a right rule that was misled
  bool ranges_hold;         // the nodes that the firing looked at were seen to stay in their ranges
  RangeViolation escape;    // for `ranges`
  const char *optimisation; // or NULL
  int kernel;               // that the optimisation is for

  PortBlame port; // for a graph-level port

  const char *evidence; // lines
  const char *source;   // for `render` and `runtime`; else NULL
  const char *unjudged; // the earlier stages that could not be evaluated; or empty
} Blame;

// The repro fails with `failure`. Stages are judged on the graph as it is written, so the stage
// is unknown unless the repro is plain.
void blame_find(const Repro *repro, const Failure *failure, Arena *arena, Blame *out);

// The rule at fault, or NULL.
const char *blame_rule(const Blame *blame);
// "rule add_constants". It is the same for every graph that shows the fault.
const char *blame_cause(const Blame *blame, Arena *arena);
// Whether the cause names one fault, and not just a stage that may have several.
bool blame_is_exact(const Blame *blame);
// Lines for a person, without the source.
const char *blame_text(const Blame *blame, Arena *arena);
// The same without the cause, the expressions and what the failure says itself.
const char *blame_notes(const Blame *blame, const Failure *failure, Arena *arena);
