// A night's work: a plan of campaigns, each run as a command of its own, and then the corpus and
// the bisections. The plan is on disk, so a night that is stopped goes on where it was.
#pragma once

#include "engine/os/process.h"
#include "fuzz/campaign/campaign.h"
#include "fuzz/report/merge.h"

typedef struct {
  const char *folder;   // never starts with a dash
  OutputFolder *output; // the same, locked
  double seconds;
  uint64_t seed;
  Shard shard;
  const char *backends;   // NULL for all of ours that work here
  const char *engines;    // separated by commas; NULL for all that test the first backend
  const char *identity;   // only a night with the same resumes
  TextList cases;         // files and folders that each backend replays
  const char *own_cases;  // a folder that all but the graph-level ports replay; or NULL
  TextList fuzz_flags;    // for every campaign
  const char *good, *bad; // revisions to bisect between; the first may be NULL
  TextList bisect_flags;  // the others
  Interrupt interrupt;
} Night;

// schedule.c: the jobs with their shares of the time, and what is left out and why.
json_t *night_plan(const Night *night, Arena *arena, Error *err);

// For a backend that a stored file names: a command or a plugin must be one of the night's own.
bool night_may_run(const Night *night, const char *backend, Arena *arena, Error *err);

// Gives the report, in which a job that broke is a problem, and so is an interruption.
json_t *night_run(const Night *night, const json_t *earlier, Arena *arena, Error *err);
