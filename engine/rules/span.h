// Solving gates for one range.
#pragma once

#include "engine/uop/kernel.h"

// Reads a comparison as one between the range and an index that does not depend on it. Returns that
// index, and 1 or -1 in `side` for the range being on the left or the right.
const UOp *comparison_isolate(Pool *pool, const UOp *comparison, const UOp *range, int *side);

// A gate as `gate && begin <= range && range < end`, none of the three depending on the range.
// begin is not negative and end is not past the range's size, but end may lie before begin.
typedef struct {
  const UOp *gate, *begin, *end;
} Span;

bool gate_span(Pool *pool, const UOp *gate, const UOp *range, Span *out);
