// What a campaign has done so far. Totals add up in any order.
#pragma once

#include "oracle/checks/outcome.h"

typedef struct {
  int64_t graphs;
  int64_t verdicts[VERDICT_FAIL + 1]; // a graph counts under its worst
  int64_t live_ops;
  int64_t tensor_elements; // the sum of each graph's mean, rounded so that order does not matter
  Tally tally;
  double seconds, port_seconds; // that workers spent on graphs, and of those in waiting for ports
  uint64_t digest;              // of the graphs, their positions and their verdicts
} Totals;

// `reference` has accepted the graph, whose plan has `seed`.
void totals_add_graph(Totals *totals, const Graph *graph, const Reference *reference,
                      uint64_t seed);
void totals_add_verdict(Totals *totals, Verdict verdict, uint64_t seed);
void totals_add(Totals *sum, const Totals *part);
