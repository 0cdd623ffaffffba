// Some faults lie in how a subject holds a kind of value, and show through any op that reads one.
// The ops of such a reduced graph say nothing of its cause, and the value does.
#pragma once

#include "engine/graph/graph.h"

typedef struct {
  const char *name; // "an overflow of 8 or 16 bits"
  const char *pattern;
} Trigger;

const Trigger *trigger_of(const Graph *reduced); // or NULL
