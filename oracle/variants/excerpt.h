// A part of a graph, as a graph of its own.
#pragma once

#include "oracle/reference/interface/reference.h"

// The statements that compute `value`, back to the sources and to the values that have a tensor in
// `cuts`, which is indexed by ValueId. Each of those becomes an input with that type and data, or a
// seeded one if the data is NULL. Every size is a number, and `value` is the only output.
//
// The excerpt borrows from the graph and the tensors. It is NULL when it would hold a gradient or
// an assign, whose meaning depends on the rest of the graph.
Graph *excerpt_make(const Graph *graph, Reference *reference, ValueId value,
                    const Tensor *const *cuts);
