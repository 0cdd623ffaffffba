// What a target's source file defines. The same object serves libFuzzer and AFL++.
#pragma once

#include "fuzz/campaign/worker.h"
#include "fuzz/generate/dice.h"

// One input on its way through a target.
typedef struct {
  const char *text; // ends in a zero, and may hold others
  size_t size;
  Arena arena;
  Outcome outcome; // a pass, until the target says otherwise

  // For a target that takes graphs.
  Specimen specimen; // with no reference when that refuses the graph
  const Subject *subject;
  Dice dice; // decided by the graph, whatever comments it has
} Attempt;

typedef struct {
  const char *name;
  void (*check)(Attempt *attempt); // or NULL
  bool runs_every_check;           // a graph then goes through those of `assay check`
} FuzzTarget;

extern const FuzzTarget fuzz_target;

// A failure that only this target can repeat. Failures of one cause are one finding.
Failure *attempt_fail(Attempt *attempt, CheckKind check, const char *cause);

// For an error of the engine on a graph that the reference accepts.
void attempt_error(Attempt *attempt, const Error *err);

// NULL, with the outcome set, for an invalid graph, a subject with no compiler, or an error.
Program *attempt_compile(Attempt *attempt, const CompileOptions *options, int last_stage);
