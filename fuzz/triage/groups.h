// When two findings have one cause, and the file that stands for them all.
#pragma once

#include "fuzz/campaign/findings.h"
#include "fuzz/triage/triggers.h"
#include "regress/blame/blame.h"
#include "regress/reduce/reduce.h"
#include "regress/repro/traits.h"

// One finding on its way through triage.
typedef struct {
  Finding *found;
  Arena arena;
  Reduction reduction;
  bool is_flaky, is_reduced;
  Blame blame;
  Traits traits;
  const char *pattern, *script, *script_problem; // for a graph-level port
  const Trigger *trigger;                        // likewise
} Lead;

typedef struct {
  Traits traits; // that all its reduced graphs share
  int reduced;
  const Trigger *trigger;
} GroupState;

typedef struct {
  Findings *findings;
  LIST(GroupState) states; // of each of findings->groups
} Groups;

enum { NO_GROUP = -1 };

int groups_find(const Groups *groups, Lead *lead); // which has been blamed
void groups_join(Groups *groups, int group, Lead *lead);
bool groups_start(Groups *groups, Lead *lead, Error *err);
// For a finding that cannot be repeated, which is a group by itself.
bool groups_keep_as_found(Groups *groups, Lead *lead, Error *err);
