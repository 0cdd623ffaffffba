// Threefry-2x32-20 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"). Keys, counters
// and results are pairs of 32-bit words, the first in the low half.
#pragma once

#include "engine/uop/uop.h"

uint64_t threefry_draw(uint64_t key, uint64_t counter);
// The same on u64 UOps of one shape.
const UOp *threefry_build(Pool *pool, const UOp *key, const UOp *counter);
