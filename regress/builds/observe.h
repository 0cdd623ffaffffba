// What another build does with a graph, as this build's oracle sees it.
#pragma once

#include "regress/builds/other_build.h"

typedef struct {
  const char *program; // see other_build.h; unused with a port as the backend
  const char *folder;  // where it runs, and what a port's path is relative to; NULL for here
  const char *scratch;
  bool wants_outputs;
  const char *imports; // the folder that a port's subject has to be imported from; or NULL
} BuildLocation;

typedef struct {
  Outcome outcome;
  bool is_of_another_copy; // of a port's subject, so that it says nothing of this build
  Tensor *outputs;         // NULL unless they are wanted, and it gave them
  bool has_measures;
  int64_t measures[MEASURE_COUNT];
} Observation;

// Whether the backend is a file of the build's, such as plugin:LIB.so, and not a part of its
// program.
bool backend_is_port(const char *backend);

// Uses the repro's one backend, but not its subject. A crash or a hang is a failure.
void observe(const Repro *repro, const BuildLocation *location, Arena *arena, Observation *out);

// The greatest distance between two runs' elements: in ULP, or in units for whole numbers. NaN is
// infinitely far from any number, and the two zeros are 1 apart.
typedef struct {
  double distance;
  int output; // where it is
  int64_t index;
} Drift;

Drift drift_between(const Tensor *a, const Tensor *b, int count);
