// The variance inside layer_norm, in two passes or by Welford's and Chan's updates.
#include "oracle/reference/enclosure/inner.h"

// A standard deviation is a norm, so it moves by no more than the deviations do. Each is measured
// from a mean, or a running mean, whose error is at most `drift`.
static Enclosure enclose_row(const InnerError *error, const Rounding *rounding, const Cell *row,
                             int64_t length) {
  long double count = (long double)length, mean = 0, magnitude = 0, squares = 0, radii = 0,
              largest = 0;
  unsigned flags = 0;
  bool is_finite = length > 0;
  for (int64_t i = 0; i < length; i++) {
    Enclosure x = row[i].set;
    flags |= x.flags;
    is_finite &= has_finite(x);
    mean += ((long double)finite_lo(x) + finite_hi(x)) / (2 * count);
    magnitude += finite_magnitude(x) / count;
    largest = fmaxl(largest, finite_magnitude(x));
  }
  if (flags & IS_UNSPECIFIED) return enclosure_of_flags(IS_UNSPECIFIED);
  Enclosure out = enclosure_of_flags(
      flags & MAY_BE_NOT_FINITE || !is_finite ? MAY_BE_NAN | MAY_BE_PLUS_INFINITY : 0);
  if (!is_finite) return out;
  for (int64_t i = 0; i < length; i++) {
    long double lo = finite_lo(row[i].set), hi = finite_hi(row[i].set),
                deviation = (lo + hi) / 2 - mean;
    squares += deviation * deviation / count;
    radii += (hi - lo) * (hi - lo) / (4 * count);
  }
  long double growth =
      error_growth(error->add, (double)length + 2) + 4 * error->step + error->divide;
  long double drift = growth * magnitude + 4 * (error->step + error->divide) * largest +
                      count * (error->tiny + error->other_absolute);
  long double moved = 2 * (sqrtl(radii) + drift), least = fmaxl(sqrtl(squares) - moved, 0),
              most = sqrtl(squares) + moved;
  long double lost = 4 * error->tiny + error->other_absolute;
  long double lo = fmaxl(least * least * (1 - growth) - lost, 0),
              hi = most * most * (1 + growth) + lost;
  long double widest = 2 * (largest + drift);
  if (!(widest * widest < error->largest &&
        count * widest * widest * (1 + growth) < lesser(error->largest, error->largest_sum))) {
    out.flags |= MAY_BE_NAN | MAY_BE_PLUS_INFINITY;
    if (rounding->freedoms & (FREEDOM_ROUND_TOWARD_ZERO | FREEDOM_TRUNCATING_ACCUMULATOR) ||
        isnan(hi))
      lo = 0, hi = INFINITY;
  }
  return enclosure_join(out, enclosure_of_sums(rounding, real_of(lo), real_of(hi)));
}

void enclose_variance(Walk *walk, const FlatNode *node, Stored *out) {
  InnerError error = inner_error(walk, node);
  Rounding rounding = enclose_rounding(walk, node);
  Cell *row = ARENA_NEW(&walk->scratch, Cell, node->length);
  for (int64_t r = 0; r < node->rows; r++) {
    walk_read_run(walk, node->operands[0], r * node->length, node->length, row);
    enclose_write(walk, out, (Cell){.set = enclose_row(&error, &rounding, row, node->length)});
  }
}
