// Random valid graphs. A seed and options give the same graph on every machine.
#pragma once

#include "oracle/reference/reference.h"

typedef struct {
  Profile profile;      // the graph stays within its dtypes and ops
  int min_ops, max_ops; // live ops, sources apart
  int64_t max_elements; // of a tensor that is stored
} GenerateOptions;

GenerateOptions generate_options_default(void);

// When `reference` is not NULL it receives the one that steered the graph, under options->profile,
// so that the caller need not compute the enclosures again. Free it before the graph.
Graph *generate_graph(uint64_t seed, const GenerateOptions *options, Reference **reference);

// How many ops, sources apart, an output or an assign depends on.
int graph_live_ops(const Graph *graph);
