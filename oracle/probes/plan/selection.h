// Goes through the probes that are worth a run. The oracle scores each before any subject sees it.
#pragma once

#include "oracle/probes/plan/probes.h"
#include "oracle/verdict/resolution.h"

typedef struct {
  Prober *prober;
  Graph *graph;
  ResolutionRule rule; // for the graph's own inputs
  ProbeKind order[PROBE_KINDS];
  int next, kept, most;
  const char *only; // the name of the one probe to go through; or NULL

  // The present probe. The graph has its inputs.
  ProbeId probe;
  Reference *reference;
  // Of each output. The median is infinite where the probe may not stand for the graph.
  Resolution *outputs;
  double resolution; // of the coarsest output
  Arena arena;
  Graph given;
  bool is_sample;
} ProbeSelection;

// The rule and the prober are for `graph`. With `sample_seconds`, the kinds come in a random order,
// and only as many as are expected to take that long, but at least one.
ProbeSelection probe_selection_start(Prober *prober, Graph *graph, const ResolutionRule *rule,
                                     double sample_seconds);
// False after the last. The graph then has its own inputs again, as it does after a release.
bool probe_selection_next(ProbeSelection *selection);
void release_scoped_ProbeSelection(ProbeSelection *selection);
