// Running a campaign's graph again on other inputs, which costs no compile.
#pragma once

#include "fuzz/campaign/worker.h"

// `prepared` has just been checked, with this outcome. A failure is reported with the graph that
// has those inputs, and replaces `outcome`.
void check_input_sets(Worker *worker, const PlannedGraph *planned, const Subject *subject,
                      Prepared *prepared, Outcome *outcome);
