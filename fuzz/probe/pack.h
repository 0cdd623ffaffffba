// Probes for a kernel that runs elsewhere: a pack with one case for each set of inputs.
#pragma once

#include "fuzz/records/pack.h"
#include "oracle/checks/probe_report.h"

bool probe_pack_write(Graph *graph, const Profile *profile, const char *folder, PackCounts *counts,
                      Error *err);

// `graph`, unless it is NULL, has to be the one that was packed. A NULL `options->profile` stands
// for the pack's own. `profile` receives the one that was used.
bool probe_pack_judge(const char *folder, const Graph *graph, const CheckOptions *options,
                      Profile *profile, ProbeReport *out, Error *err);
