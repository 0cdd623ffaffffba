// Other inputs for a graph, which need no new compile.
#pragma once

#include "engine/graph/graph.h"

typedef struct {
  int number; // from 1; 0 stands for the graph's own inputs
  bool has_edges;
} InputSetId;

// Reseeds the seeded inputs and shuffles the listed ones. With edges, NaNs, infinities, zeros and
// the ends of the dtype then take random places. New lists go in `arena`, and the old ones stay as
// they were. False when the graph has no input that can change.
bool graph_redraw_inputs(Graph *graph, uint64_t seed, InputSetId set, Arena *arena);
