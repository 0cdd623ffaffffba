// Deep in a graph, no input can set an op's operands and no output shows its result. Such an op is
// probed alone, as a graph of its own with the same shapes and dtypes.
#pragma once

#include "oracle/probes/plan/probes.h"

// These take a statement of `prober->routes`.
bool prober_needs_alone(Prober *prober, const GraphNode *node);
// Its inputs are seeded. It borrows from the prober.
Graph *prober_alone(const Prober *prober, const GraphNode *node);

typedef LIST(const GraphNode *) StatementList;

// A statement among these that makes the same graph alone; or NULL.
const GraphNode *prober_twin(const Prober *prober, const GraphNode *node,
                             const StatementList *among);
