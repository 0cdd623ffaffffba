// A reduction under way, as its parts share it.
#pragma once

#include "engine/uop/walk.h"
#include "regress/reduce/moves.h"
#include "regress/reduce/reduce.h"
#include "regress/reduce/weight.h"

typedef struct {
  Editor editor; // first, so that an offer can find the reducer
  Reduction *reduction;
  Weight weight;
  bool wants_types; // the first graph had them, so every candidate must
  NodeMap refused;  // the verdict, by the hash of a candidate's text
  // Of the last draft that was refused. It is invalid if it was not run, and a failure if it failed
  // in another way.
  Verdict refusal;
  int64_t most_runs; // 0 for no limit
  // A run usually leaves out what the failure does not need, and what takes most of the time.
  const char *probe; // the only one that runs: the last that failed; or NULL
  bool skips_interpreter;
  bool is_thorough; // nothing is left out
  bool takes_any_wrong_element;
  const char *folder;
  bool broke; // `err` says why
  Error *err;
} Reducer;

bool reducer_may_go_on(const Reducer *reducer);
// Frees the draft. Takes it if it is valid and simpler, and still fails.
bool reducer_try_draft(Reducer *reducer, Graph *draft);
// Runs a candidate, and takes its settings and checks if it fails in the same way. Its graph must
// be the reducer's own.
bool reducer_try_settings(Reducer *reducer, const Repro *candidate);
// Takes the draft if it fails with no costly check and no probes, even when it is no simpler.
bool reducer_try_plain(Reducer *reducer, Graph *draft);

// sizes.c: each returns whether it changed something.
bool shrink_long_axes(Reducer *reducer);
bool find_thresholds(Reducer *reducer);

// settings.c: each returns whether it changed something.
bool simplify_checks(Reducer *reducer);
bool simplify_settings(Reducer *reducer);
// An edit may renumber the kernels, so this moves the list of optimisations to the next candidate
// kernel. False when there is none left.
bool guess_tweaks(const Repro *repro, int guess, Arena *arena, Repro *out);
