#include "oracle/reference/enclosure/sign_planes.h"

#include <string.h>

enum { POSITIVE, NEGATIVE, NOUGHT, ABOVE_ALL, BELOW_ALL, NEVER_FINITE, SKIPPED, RUN = 64 };

void sign_planes_fill(SignPlanes *planes, const unsigned char *signs, int64_t rows, int64_t columns,
                      bool by_rows, Arena *arena) {
  planes->runs = ((by_rows ? columns : rows) + RUN - 1) / RUN;
  int64_t count = (by_rows ? rows : columns) * planes->runs;
  if (!planes->words) planes->words = arena_alloc(arena, count, sizeof *planes->words);
  memset(planes->words, 0, count * sizeof *planes->words);
  for (int64_t row = 0; row < rows; row++)
    for (int64_t column = 0; column < columns; column++) {
      int64_t line = by_rows ? row : column, k = by_rows ? column : row;
      uint64_t *words = planes->words[line * planes->runs + k / RUN];
      for (unsigned bits = *signs++; bits; bits &= bits - 1)
        words[__builtin_ctz(bits)] |= UINT64_C(1) << k % RUN;
    }
}

Enclosure sign_planes_apply(const SignPlanes *a, int64_t row, const SignPlanes *b, int64_t column,
                            Enclosure finite) {
  uint64_t plus = 0, minus = 0, nan = 0, never_finite = 0, bars_plus = 0, bars_minus = 0;
  for (int64_t run = 0; run < a->runs; run++) {
    const uint64_t *x = a->words[row * a->runs + run], *y = b->words[column * b->runs + run];
    uint64_t above = (x[ABOVE_ALL] & y[POSITIVE]) | (x[BELOW_ALL] & y[NEGATIVE]) |
                     (x[POSITIVE] & y[ABOVE_ALL]) | (x[NEGATIVE] & y[BELOW_ALL]);
    uint64_t below = (x[ABOVE_ALL] & y[NEGATIVE]) | (x[BELOW_ALL] & y[POSITIVE]) |
                     (x[NEGATIVE] & y[ABOVE_ALL]) | (x[POSITIVE] & y[BELOW_ALL]);
    uint64_t never = (x[NEVER_FINITE] | y[NEVER_FINITE]) & ~y[SKIPPED];
    plus |= above, minus |= below, never_finite |= never;
    nan |=
        ((x[ABOVE_ALL] | x[BELOW_ALL]) & y[NOUGHT]) | (x[NOUGHT] & (y[ABOVE_ALL] | y[BELOW_ALL]));
    // A term that is never finite rules out each infinity that it cannot be.
    bars_plus |= never & ~above, bars_minus |= never & ~below;
  }
  unsigned infinities = (finite.flags & MAY_BE_INFINITE) | (plus ? MAY_BE_PLUS_INFINITY : 0) |
                        (minus ? MAY_BE_MINUS_INFINITY : 0);
  unsigned barred =
      (bars_plus ? MAY_BE_PLUS_INFINITY : 0) | (bars_minus ? MAY_BE_MINUS_INFINITY : 0);
  if (never_finite) finite = enclosure_of_flags(0);
  finite.flags |= (infinities & ~barred) | (nan || infinities == MAY_BE_INFINITE ? MAY_BE_NAN : 0);
  return finite;
}
