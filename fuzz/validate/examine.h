// One case on one subject, in this process.
#pragma once

#include "fuzz/records/counts.h"
#include "fuzz/validate/suite.h"
#include "oracle/probes/arithmetic/arithmetic.h"

// Plain data, so that it can leave a child process.
typedef struct {
  Outcome outcome;
  double seconds;
  bool computes; // it has a graph, with more than inputs
  bool is_measured;
  double worst_ulp, worst_at;
  Budget budget;
  unsigned excuse; // the first freedom that would make a wrong value right; or 0
  int sum_count;   // on the rung that measures arithmetic
  Arithmetic sums[2];
  unsigned freedoms; // that those need, and the profile lacks
} CaseResult;

Graph *case_graph(const Case *this); // NULL for a test of memory
// `prepared` may hold nothing.
void case_examine(const Case *this, Graph *graph, const Subject *subject, const Profile *profile,
                  Activity *activity, Prepared *prepared, CaseResult *out);
json_t *case_to_json(const Case *this, const CaseResult *result);
bool case_is_new_failure(const json_t *object); // and so no expected one
// Adds the graphs that case_examine will run to the batch of a port; see port_batch.
void case_collect(const Case *this, Graph *graph, const Subject *subject, const Profile *profile,
                  Activity *activity);
