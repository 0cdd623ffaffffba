// Reads a traced function as the formula that its author meant. docs/tracing.md has the reasons.
#pragma once

#include "engine/graph/graph.h"

// Computes in f32 what the graph widens to f64 only on the way, and puts fused ops in the place of
// their written-out forms. Inputs and outputs keep their names, and `inputs` is renumbered. The
// result is for a profile with `is_formula` alone, and its text does not say all that it means.
bool formula_read(Graph *graph, ValueList *inputs, Error *err);
