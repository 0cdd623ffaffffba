// Blame inside a graph-level port's subject, by the switches, the layers and the fuel that it
// offers.
#pragma once

#include "regress/repro/repro.h"

// All but the symptom may be missing.
typedef struct {
  const char *symptom;
  const char *layer;
  const char *cure; // the first switch that makes the graph pass
  bool cure_is_one_pass;
  int64_t firing; // the first wrong rewrite
  const char *rule, *file, *before, *after;
  int line;
  const char *traceback;
} PortBlame;

PortBlame blame_port(const Repro *repro, const Failure *failure, Arena *arena);
// What a failure is called until more is known: its error, or else the ops of the graph.
const char *port_symptom(const Graph *graph, const Failure *failure, Arena *arena);
