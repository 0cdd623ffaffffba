// A fuzzing campaign: worker processes check graphs, and this process keeps the findings. A crash
// or a hang is a finding, and the campaign goes on. Stopped in any way, it resumes from its folder.
#pragma once

#include <jansson.h>

#include "engine/os/process.h"
#include "fuzz/campaign/findings.h"
#include "regress/repro/known.h"

enum { MAX_JOBS = 256, MOST_FINDINGS = 2000 };

typedef struct {
  int64_t at, graphs, bytes; // milliseconds since 1970; so far; resident, of the largest process
} TimelinePoint;

typedef struct {
  Totals totals;
  Findings findings;     // campaign_free frees its arena
  TextList stale_groups; // files of the triage before a resumption
  double seconds, cpu_seconds;
  int64_t peak_bytes;   // resident, of the largest process
  double total_seconds; // that there were until the deadline, at the start
  bool interrupted, is_finished, was_resumed;
  Error last_error; // of a graph that neither passed nor failed
  int unreplayed;   // reduced findings and expected failures, for lack of time
  Ledger ledger, next_round;
  Coverage coverage;
  json_t *features; // that ports have reported, with their hits
  LIST(TimelinePoint) timeline;
  json_t
      *replays; // the verdict of each file that has been replayed, and whether it is a known case
} CampaignResult;

typedef struct {
  const Planner *planner;
  uint64_t seed;
  Shard shard;
  int64_t runs;     // it ends after this many graphs, of all shards together,
  double seconds;   // or after this long
  int max_findings; // or once it has this many
  double deadline;  // for the replays, the fuzzing and the triage after it; or 0
  double timeout;   // seconds for one step
  int jobs;
  const char *folder;
  const GuidedEngine *guided; // or NULL for the built-in engine
  const char *corpus;         // the folder of the built-in engine's feedback; NULL for none

  const char *identity; // the flags that decide its graphs; only the same campaign resumes
  bool must_resume;     // even one that has finished, or that another build began
  TextList replayed;    // files that are checked first
  const KnownList *known;

  Interrupt interrupt;
  void (*progress)(const CampaignResult *so_far); // called a few times a second; or NULL
} CampaignOptions;

// On an error, `out` still holds what was done.
bool campaign_run(const CampaignOptions *options, CampaignResult *out, Error *err);
bool campaign_go_on(const CampaignOptions *options, CampaignResult *result,
                    Error *err);                        // after a triage
Verdict campaign_verdict(const CampaignResult *result); // pass, inconclusive or fail
void campaign_free(CampaignResult *result);

// Checks the files in options->replayed, and adds their failures to the findings. See replay.c.
bool campaign_replay(const CampaignOptions *options, CampaignResult *result, Error *err);

// A campaign with a deadline stops early enough to triage what it has found, and after a grace it
// gives up the graphs in hand. `begun` is when its workers started. See deadline.c.
bool campaign_is_due_for_triage(const CampaignOptions *options, const CampaignResult *result,
                                double begun);
bool campaign_is_past_grace(const CampaignOptions *options, const CampaignResult *result,
                            double begun);
// Whether the triage has left enough time for more fuzzing.
bool campaign_can_go_on(const CampaignOptions *options, const CampaignResult *result);
