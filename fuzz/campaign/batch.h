// Compiling many of a campaign's graphs at once, so that they share the start of a compiler.
#pragma once

#include "fuzz/campaign/worker.h"

// Compiles the graphs for the planner's subject of that index, if it gains by that. `prepared` has
// room for `count`. An error is dropped here: the check meets it again, and knows what it means.
void batch_prepare(Worker *worker, int subject_index, PlannedGraph *graphs, int count,
                   Prepared *prepared);
