// Describing a rule's firing, and recognising its nodes again.
#pragma once

#include "engine/rules/rewrite.h"
#include "regress/blame/stage_run.h"

void firing_describe(const Firing *firing, FiringReport *out);

// Whether some values of its ranges and vars show the firing to change its node's value. Only for a
// node that reads no memory, and only while every value stays in its inferred range.
bool firing_is_refuted(const Firing *firing);

// The same for nodes that are alike in all but the width of their indices. `known` remembers them.
uint64_t node_print(const UOp *node, NodeMap *known);
