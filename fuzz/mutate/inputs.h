// Other inputs for the same program.
#pragma once

#include "engine/graph/graph.h"

// A copy of the graph with other contents in its inputs, or NULL if they would all stay the same.
// Each input keeps its range, so the copy is nearly always valid.
Graph *graph_with_other_inputs(const Graph *graph, uint64_t seed);
