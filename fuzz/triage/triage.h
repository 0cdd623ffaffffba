// Turns a campaign's findings into one for each cause. Each is run again and blamed. The first of a
// cause is reduced, and the others only add to its count. It takes them in an order of their own,
// so the result does not depend on the workers.
#pragma once

#include "fuzz/triage/groups.h"
#include "regress/repro/known.h"

typedef struct Triage Triage;

struct Triage {
  const Planner *planner;
  const KnownList *known;
  int most_reductions;   // after that, findings are blamed and grouped but not reduced
  double timeout;        // for one step
  double reduce_seconds; // for one finding
  double deadline;       // or 0. What is left then stays as it was found,
  Interrupt interrupt;   // as it does after this
  // Is told of each finding that is done, with its group. It may save the campaign.
  bool (*progress)(const Triage *triage, const Finding *group, int left, Error *err);
  void *context;

  Groups groups; // whose `findings` are given
  int reductions;
};

// Takes the findings that it has not seen before.
bool triage_run(Triage *triage, Error *err);
