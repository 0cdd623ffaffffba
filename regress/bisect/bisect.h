// Finds the first commit or release at which a graph fails or is cured, its results drift, or its
// cost grows. The subject changes from commit to commit, and the oracle stays this build's.
#pragma once

#include "regress/builds/observe.h"
#include "regress/builds/worktree.h"

typedef enum { MARK_GOOD, MARK_BAD, MARK_SKIP } Mark;

typedef struct {
  const char *commit, *title;
  Mark mark;
  const char *reason; // empty for a good one
  bool was_cached;
} TestedCommit;

typedef struct {
  Project project;
  const char *old, *new;  // revisions; or with a package, its versions
  bool seeks_fix;         // the old end is the bad one
  const char *package;    // of Python, whose releases are installed in place of commits; or NULL
  bool takes_any_failure; // and not only one like that of the bad end
  int runs;               // a commit is bad if any of this many runs is

  // If either of these is set, a commit is judged by how it differs from the good one, and not by
  // the oracle.
  double most_drift; // ULP; negative for no limit
  unsigned measures; // a bit for each Measure that may not grow

  void (*progress)(const TestedCommit *step, bool seeks_fix); // or NULL
} BisectOptions;

typedef struct {
  LIST(TestedCommit) steps;
  const TestedCommit *culprit;   // NULL when commits that cannot be tested hide it
  LIST(const char *) candidates; // then, those that it may be
} Bisection;

const char *mark_name(Mark mark, bool seeks_fix);

// ERROR_INVALID unless one end is good and the other bad, as the options say.
bool bisect_run(const Repro *repro, const BisectOptions *options, Arena *arena, Bisection *out,
                Error *err);
