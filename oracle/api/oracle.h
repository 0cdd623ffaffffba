// What an oracle holds. The command makes one from a graph that its own flags have bound.
#pragma once

#include "oracle/api/tensors.h"
#include "oracle/checks/check.h"
#include "oracle/onnx/common/onnx.h"

// How a report speaks of what it is about.
typedef struct {
  const char *file;   // the graph
  const char *kernel; // or NULL
  const char *repeat; // the command that repeats a failure; or NULL
  bool is_verbose;
} ReportStyle;

struct AssayOracle {
  Graph *graph; // whose arena holds all that is below
  OnnxNames names;
  Profile profile;
  double resolution;
  bool is_partial;
  const char *only_probe;
  ReportStyle style;
  ValueList parameters; // the inputs that a kernel is handed, in its order
  LIST(AssayTensor) inputs, outputs;
};

// A copy of the oracle's graph that the caller may rebind, since threads share the oracle's own.
static inline Graph oracle_graph(const AssayOracle *oracle) {
  Graph graph = *oracle->graph;
  graph.arena = (Arena){0};
  return graph;
}

// Fills `inputs` and `outputs` from a reference that has accepted the oracle's graph.
bool oracle_list_tensors(AssayOracle *oracle, Reference *reference, Arena *arena, Error *err);
