// The mean and the variance inside layer_norm, in two passes or by Welford's and Chan's updates.
#include "oracle/reference/enclosure/inner.h"

// All but `largest` and `flags` are means over the row.
typedef struct {
  long double count, mean, radius, positive, negative, largest;
  long double squares, squared_radii; // the first about the mean
  unsigned flags;
  bool is_finite;
} RowMoments;

static RowMoments moments_of(const Cell *row, int64_t length) {
  RowMoments m = {.count = (long double)length, .is_finite = length > 0};
  double largest = 0;
  for (int64_t i = 0; i < length; i++) {
    Enclosure x = row[i].set;
    m.flags |= x.flags;
    m.is_finite &= has_finite(x);
    m.mean += (long double)finite_lo(x) + finite_hi(x);
    m.positive += greater(finite_hi(x), 0);
    m.negative += greater(-finite_lo(x), 0);
    largest = greater(largest, finite_magnitude(x));
  }
  m.mean /= 2 * m.count, m.positive /= m.count, m.negative /= m.count, m.largest = largest;
  for (int64_t i = 0; m.is_finite && i < length; i++) {
    long double lo = finite_lo(row[i].set), hi = finite_hi(row[i].set),
                deviation = (lo + hi) / 2 - m.mean;
    m.squares += deviation * deviation;
    m.radius += hi - lo;
    m.squared_radii += (hi - lo) * (hi - lo);
  }
  m.squares /= m.count, m.radius /= 2 * m.count, m.squared_radii /= 4 * m.count;
  return m;
}

static long double growth_of_adds(const InnerError *error, const RowMoments *m) {
  return error_growth(error->add, (double)m->count + 2);
}

// The error of a mean whose adds see partial sums of up to `reach` an element, and whose other
// steps see `size`.
static long double drift_of(const InnerError *error, const RowMoments *m, long double reach,
                            long double size) {
  return (growth_of_adds(error, m) + 4 * error->step + error->divide) * reach +
         4 * (error->step + error->divide) * size +
         m->count * (error->tiny + error->other_absolute);
}

// A running mean of k elements errs by a unit of their sum over k, and that counts k / n at the
// end.
static Enclosure enclose_mean(const InnerError *error, const Rounding *rounding,
                              const RowMoments *m) {
  long double moved = m->radius + drift_of(error, m, fmaxl(m->positive, m->negative), m->largest);
  if (!(2 * m->count * (m->largest + moved) < error->largest_sum &&
        2 * (m->largest + moved) < error->largest))
    return enclosure_of_any_float();
  return enclosure_of_sums(rounding, real_of(m->mean - moved), real_of(m->mean + moved));
}

static long double power_of_two_below(long double x) {
  return x > 0 && isfinite(x) ? ldexpl(1, ilogbl(x)) : x;
}

// A standard deviation is a norm, so it moves by no more than the deviations do. Each is measured
// from a mean, or a running mean, whose error is at most `drift`.
static Enclosure enclose_variance(const InnerError *error, const Rounding *rounding,
                                  const RowMoments *m) {
  // A step's error fades as 1 / k in the running means after it. By Hardy's inequality, all of them
  // together are at most twice the norm of the steps, and those at most twice that of the row.
  long double norm = sqrtl(m->squares + m->mean * m->mean) + sqrtl(m->squared_radii);
  long double drift = drift_of(error, m, m->positive + m->negative, fminl(m->largest, 4 * norm));
  long double moved = 2 * (sqrtl(m->squared_radii) + drift),
              least = fmaxl(sqrtl(m->squares) - moved, 0), most = sqrtl(m->squares) + moved;
  long double adds = growth_of_adds(error, m), steps = 4 * error->step + error->divide;
  // An add errs by a unit of the power of two below its result, and the terms may or may not have
  // been divided by the count first.
  long double top = most * most * (1 + adds + steps);
  long double of_adds =
      adds * fminl(most * most,
                   fmaxl(power_of_two_below(top), power_of_two_below(top * m->count) / m->count));
  long double lost = 4 * error->tiny + error->other_absolute;
  long double lo = fmaxl(least * least * (1 - steps) - fminl(of_adds, adds * least * least) - lost,
                         0),
              hi = most * most * (1 + steps) + of_adds + lost;
  long double widest = 2 * (m->largest + drift);
  unsigned flags = 0;
  if (!(widest * widest < error->largest && m->count * widest * widest * (1 + adds + steps) <
                                                lesser(error->largest, error->largest_sum))) {
    flags = MAY_BE_NAN | MAY_BE_PLUS_INFINITY;
    if (rounding->freedoms & (FREEDOM_ROUND_TOWARD_ZERO | FREEDOM_TRUNCATING_ACCUMULATOR) ||
        isnan(hi))
      lo = 0, hi = INFINITY;
  }
  return enclosure_join(enclosure_of_flags(flags),
                        enclosure_of_sums(rounding, real_of(lo), real_of(hi)));
}

void enclose_moment(Walk *walk, const FlatNode *node, Stored *out) {
  InnerError error = inner_error(walk, node);
  Rounding rounding = enclose_rounding(walk, node);
  bool is_mean = node->op == GRAPH_MEAN;
  Cell *row = ARENA_NEW(&walk->scratch, Cell, node->length);
  for (int64_t r = 0; r < node->rows; r++) {
    walk_read_run(walk, node->operands[0], r * node->length, node->length, row);
    RowMoments m = moments_of(row, node->length);
    Enclosure x = enclosure_of_flags(m.flags & IS_UNSPECIFIED);
    if (!x.flags && (m.flags & MAY_BE_NOT_FINITE || !m.is_finite))
      x.flags = MAY_BE_NAN | (is_mean ? MAY_BE_INFINITE : MAY_BE_PLUS_INFINITY);
    if (m.is_finite && !(m.flags & IS_UNSPECIFIED))
      x = enclosure_join(x, (is_mean ? enclose_mean : enclose_variance)(&error, &rounding, &m));
    enclose_write(walk, out, (Cell){.set = x});
  }
}
