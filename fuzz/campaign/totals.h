// What a campaign has done so far. Totals add up in any order.
#pragma once

#include "fuzz/records/counts.h"

typedef struct {
  int64_t graphs;
  struct {
    int64_t graphs, elements, decided;
  } large; // their part of the other counts
  GraphCounts counts;
  int64_t input_sets; // on which a graph ran besides its own
  int64_t live_ops;
  int64_t tensor_elements; // the sum of each graph's mean, rounded so that order does not matter
  Tally tally;
  double seconds, port_seconds; // that workers spent on graphs, and of those in waiting for ports
  uint64_t digest;              // of the graphs, their positions and their verdicts
} Totals;

// `reference` has accepted the graph, whose plan has `seed`.
void totals_add_graph(Totals *totals, const Graph *graph, const Reference *reference,
                      uint64_t seed);
// `graph` is NULL for an input that is none, and for one that has killed its worker.
void totals_add_outcome(Totals *totals, const Outcome *outcome, const Graph *graph, uint64_t seed);
void totals_add(Totals *sum, const Totals *part);
