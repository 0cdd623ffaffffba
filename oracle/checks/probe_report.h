// All that probing says of one graph on one subject: the verdict, the arithmetic that it saw, and
// the profile that would allow that.
#pragma once

#include "oracle/checks/check.h"
#include "oracle/probes/arithmetic/arithmetic.h"

enum { MOST_DESCRIBED_SUMS = 32 };

typedef struct {
  Arithmetic sums[MOST_DESCRIBED_SUMS];
  int count;
  int unmeasured; // sums that were out of reach, or past that limit
  int runs;
  unsigned freedoms; // that the sums need, and the profile lacks
  bool is_beyond;    // some sum has a loss that no profile allows
} ArithmeticReport;

// Plain data, so that it can leave a child process.
typedef struct {
  Outcome outcome;
  ProbeLog log;
  ArithmeticReport arithmetic;
  bool freedoms_suffice; // it fails, and with those freedoms it does not
} ProbeReport;

// `prepared` may hold nothing, and the caller releases it.
void probe_report_make(Graph *graph, const Subject *subject, const CheckOptions *options,
                       Prepared *prepared, ProbeReport *out);
// The same in a child process, as check_graph_isolated.
void probe_report_isolated(Graph *graph, const Subject *subject, const CheckOptions *options,
                           double timeout, ProbeReport *out);

// Measures the sums that the graph's own inputs and outputs reach, on whatever `run` runs it.
void arithmetic_report_add(ArithmeticReport *report, Prober *prober, int most_runs, SetRunner *run,
                           void *context);
