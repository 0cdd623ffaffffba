// A fuzzing campaign: worker processes check graphs, and this process keeps the findings. A crash
// or a hang is a finding, and the campaign goes on.
#pragma once

#include <signal.h>

#include "fuzz/campaign/findings.h"
#include "fuzz/campaign/outside.h"
#include "fuzz/campaign/plan.h"
#include "fuzz/campaign/totals.h"

enum { MAX_JOBS = 256 };

typedef struct {
  Totals totals;
  Findings findings; // the caller frees its arena
  double seconds, cpu_seconds;
  int64_t peak_bytes; // resident, of the largest process
  bool interrupted;
} CampaignResult;

typedef struct {
  const Planner *planner;
  uint64_t seed;
  int64_t runs;     // it ends after this many graphs,
  double seconds;   // or after this long
  int max_findings; // or once it has this many, unless that is 0
  double timeout;   // seconds for one step
  int jobs;
  const char *folder;
  const OutsideEngine *outside; // or NULL for the built-in engine

  const volatile sig_atomic_t *interrupt;         // ends the campaign when set
  void (*progress)(const CampaignResult *so_far); // called a few times a second; or NULL
} CampaignOptions;

// On an error, `out` still holds what was done.
bool campaign_run(const CampaignOptions *options, CampaignResult *out, Error *err);
