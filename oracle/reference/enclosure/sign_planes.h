// Finds which infinities and NaNs the terms of a dot product may be, 64 terms at a time.
#pragma once

#include "engine/base/arena.h"
#include "oracle/reference/intervals/enclosure.h"

// What a factor may be. An infinity counts as positive or negative too.
enum {
  MAY_BE_POSITIVE = 1 << 0,
  MAY_BE_NEGATIVE = 1 << 1,
  MAY_BE_NOUGHT = 1 << 2,
  MAY_BE_ABOVE_ALL = 1 << 3,
  MAY_BE_BELOW_ALL = 1 << 4,
  IS_NEVER_FINITE = 1 << 5,
  MAY_BE_SKIPPED = 1 << 6, // it is padding
  SIGN_PLANE_COUNT = 7,
};

static inline unsigned char factor_signs(Enclosure x) {
  return (highest(x) > 0 ? MAY_BE_POSITIVE : 0) | (lowest(x) < 0 ? MAY_BE_NEGATIVE : 0) |
         (x.flags & MAY_BE_ZERO ? MAY_BE_NOUGHT : 0) |
         (x.flags & MAY_BE_PLUS_INFINITY ? MAY_BE_ABOVE_ALL : 0) |
         (x.flags & MAY_BE_MINUS_INFINITY ? MAY_BE_BELOW_ALL : 0) |
         (has_finite(x) ? 0 : IS_NEVER_FINITE) | (x.flags & IS_PADDING ? MAY_BE_SKIPPED : 0);
}

// For each line of a matrix and each run of 64 factors in it, one word for each of those bits.
typedef struct {
  int64_t runs;
  uint64_t (*words)[SIGN_PLANE_COUNT];
} SignPlanes;

// `signs` is row-major, and the lines are its rows or its columns. A second call reuses the memory.
void sign_planes_fill(SignPlanes *planes, const unsigned char *signs, int64_t rows, int64_t columns,
                      bool by_rows, Arena *arena);

// The dot product of two lines, given what its finite terms may add up to. A NaN among the factors
// is the caller's to add.
Enclosure sign_planes_apply(const SignPlanes *a, int64_t row, const SignPlanes *b, int64_t column,
                            Enclosure finite);
