// The smallest mutation. It needs only the generator's random choices and its graph.
#pragma once

#include "fuzz/generate/generator.h"

// Changes one thing about a node that may read the values below `visible`.
void gen_tweak(Generator *g, GraphNode *node, ValueId visible);
