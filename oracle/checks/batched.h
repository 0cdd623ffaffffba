// Checking on a port that compiles graphs together; see port_batch.
#pragma once

#include "oracle/checks/check.h"

// Adds to the port's batch the graph and those that its checks derive from it: cuttings, other
// bindings and variants. Nothing runs. `reference` is as in PriorWork.
void check_collect(Graph *graph, const Subject *subject, const CheckOptions *options,
                   Reference *reference);
