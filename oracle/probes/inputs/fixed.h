// A caller's kernel may index memory with an integer, or take a mask of floats for one of bools. So
// a probe must not invent either.
#pragma once

#include "engine/graph/graph.h"

// Fixes each such input, unless it is a factor of a product of matrices and decides nothing else.
void fix_indices_and_masks(Graph *graph);
