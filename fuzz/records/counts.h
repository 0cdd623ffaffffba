// The verdict on many graphs together. Campaigns, reports and validations all count them in a JSON
// object with the same keys, which docs/checks.md lists.
#pragma once

#include "fuzz/records/documents.h"
#include "oracle/records/words.h"

// Counts of graphs, each under its worst verdict. Plain data that adds up in any order.
typedef struct {
  int64_t verdicts[VERDICT_FAIL + 1];
  int64_t declared;    // unsupported, as the profile says
  int64_t without_ops; // passed, but they only hand their inputs back
  int64_t exact;       // passed, with a resolution of 0
  int64_t blind;       // elements
  double resolution;   // the coarsest that passed
} GraphCounts;

// `computes` is false for a graph that has only inputs.
void counts_add_outcome(GraphCounts *counts, const Outcome *outcome, bool computes);
void counts_add(GraphCounts *sum, const GraphCounts *part);
void json_add_counts(json_t *object, const GraphCounts *counts);
GraphCounts json_counts(const json_t *object);
double json_stored_resolution(const json_t *object);
bool graph_computes(const Graph *graph);

// Why too little was checked for a pass; or NULL. `noun` is "graph", "case" or "input".
const char *counts_shortfall(const GraphCounts *counts, const char *noun, Arena *arena);
// What all the passes are worth, and how many others were left unchecked.
const char *counts_worth_text(const GraphCounts *counts, const char *noun, Arena *arena);
const char *counts_text(const GraphCounts *counts, Arena *arena); // "3 passed, 1 failed, ..."
