// Runs a suite in child processes, so that a crash or a hang of the port loses only one case.
#pragma once

#include "engine/os/process.h"
#include "fuzz/records/pack.h"
#include "fuzz/validate/examine.h"
#include "regress/repro/known.h"

typedef struct {
  const Suite *suite;
  const Subject *subject;
  const Profile *profile; // NULL for the subject's own
  const KnownList *known;
  OutputFolder *output; // locked
  const char *identity; // a run resumes only one that had the same
  bool resumes;
  double timeout;        // seconds for one step; it grows when cases that pass are slow
  double reduce_seconds; // for all the failures together
  Interrupt interrupt;
  void (*progress)(int done, int total); // or NULL
} Validation;

// Appends an object for each case to `cases`, and writes a graph for each failure.
bool validation_run(const Validation *validation, json_t *cases, Error *err);

// For a board with no link to the host: writes each case's graph and inputs into a folder of its
// own.
bool pack_write(const Suite *suite, const Subject *subject, const Profile *profile,
                const char *folder, PackCounts *counts, Error *err);
// Judges the outputs that have come back into such a folder.
bool pack_judge(const char *folder, const Settings *settings, const Profile *profile, json_t *cases,
                Error *err);
