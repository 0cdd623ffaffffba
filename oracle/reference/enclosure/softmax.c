// softmax, log_softmax and logsumexp on enclosures.
#include <float.h>

#include "oracle/reference/enclosure/inner.h"

InnerError inner_error(const Walk *walk, const FlatNode *node) {
  const Budget *budgets = walk->program->profile.budgets;
  Accumulator accumulator = enclose_accumulator(walk, node);
  unsigned freedoms = walk->program->profile.freedoms;
  const FloatFormat *inner = &encoding_formats[inner_dtype(node->outer)];
  const FloatFormat *step = freedoms & FREEDOM_STEPWISE ? &encoding_formats[node->outer] : inner;
  double units = (freedoms & FREEDOM_ROUND_TOWARD_ZERO ? 2 : 1) * (1 + 0x1p-9), own = 0x1p-52;
  InnerError error = {.step = step->unit * units + own,
                      .rescaling = inner->unit * units + own,
                      .add = accumulator.unit + own,
                      .largest = step->largest,
                      .largest_sum = accumulator.format->largest,
                      .exp = budgets[GRAPH_EXP],
                      .log = budgets[GRAPH_LOG],
                      .tanh = budgets[GRAPH_TANH],
                      .other_absolute =
                          budgets[GRAPH_DIV].absolute + budgets[GRAPH_RECIP].absolute};
  error.divide = error.step * (2 + 2 * greater(budgets[GRAPH_DIV].ulp, budgets[GRAPH_RECIP].ulp));
  // Vector exponentials flush what would be subnormal in f32, whatever the profile says.
  double step_tiny = freedoms & FREEDOM_FLUSH_SUBNORMALS ? step->least_normal : step->least;
  error.tiny =
      greater(inner->least_normal, greater(step_tiny * (1 + error.exp.ulp), accumulator.tiny));
  return error;
}

// A relative error as a bound on the logarithm, where the errors of a product add up.
static double in_logarithm(double relative) { return relative < 1 ? -log1p(-relative) : INFINITY; }

enum { BUCKETS = 64, BUCKETS_A_UNIT = 4 };

static int bucket_of(double gap) {
  return gap < (double)BUCKETS / BUCKETS_A_UNIT ? (int)(gap * BUCKETS_A_UNIT) : BUCKETS - 1;
}

SoftmaxTerms softmax_terms(const InnerError *error, int64_t length, double *lo, double *hi) {
  SoftmaxTerms out = {.top = -INFINITY, .floor = -INFINITY};
  for (int64_t i = 0; i < length; i++)
    out.top = greater(out.top, hi[i]), out.floor = greater(out.floor, lo[i]);
  out.floor -= out.top;
  // A term is rescaled at most once for each element that may be as large. A histogram of the gaps
  // below the top counts those from above.
  double as_large[BUCKETS] = {0}, present = 0;
  for (int64_t i = 0; i < length; i++)
    if (hi[i] > -INFINITY) as_large[bucket_of(out.top - hi[i])]++;
  for (int b = 0; b < BUCKETS; b++) as_large[b] = present += as_large[b];

  // The exponents of a term's factors add up to its gap, and to twice the lag at most. Each is a
  // difference that may be multiplied by a rounded log2(e), which makes three roundings. A factor
  // just below 1 has an ULP of u, not 2u, and one of exp(-d) has at most (1 + 1.5d) u.
  double ulps = greater(error->exp.ulp, 0.5), rescaling = in_logarithm(ulps * error->rescaling);
  double own = in_logarithm(2 * ulps * error->step) + in_logarithm(error->step);
  double slope = 3 * error->step + 1.5 * rescaling,
         each = rescaling + in_logarithm(error->rescaling);
  double fixed = own + MOST_LAG * (6 * error->rescaling + 1.5 * rescaling);
  double worst = exp(fixed + present * each),
         lost_each =
             (error->tiny + error->exp.absolute) * worst * exp(present * error->exp.absolute);
  double lost_in_all = 0;
  for (int64_t i = 0; i < length; i++) {
    if (hi[i] == -INFINITY) {
      lo[i] = hi[i] = 0;
      continue;
    }
    double near = out.top - hi[i], far = out.top - lo[i], factors = as_large[bucket_of(far)];
    double drift = fixed + factors * each, lost = (factors + 1) * lost_each;
    double most = drift - near * (1 - slope), least = -drift - far * (1 + slope), upper = exp(most);
    // exp(-w) is at least 1 - w, which spares a second exponential.
    lo[i] = (most - least < 0x1p-7 ? upper * (1 - (most - least)) : exp(least)) - lost;
    hi[i] = upper + lost;
    if (error->exp.absolute == 0) lo[i] = greater(lo[i], 0);
    lost_in_all += lost;
    out.total_lo += lo[i];
    out.total_hi += hi[i];
    out.is_wide |= far - near > 0x1p-6 && upper > 0x1p-20;
  }
  double growth = (double)error_growth(error->add, present + 2) + error->step;
  double sum_error = growth * (out.total_hi + lost_in_all);
  out.total_lo -= error->exp.absolute == 0 ? growth * out.total_lo : sum_error;
  out.total_hi += sum_error;
  // No sum of terms of one sign is less than the largest, which is about 1 in the kernel's own
  // scale.
  bool is_known = slope < 0.5 && lost_in_all < 0.25 && worst < 0x1p20 &&
                  present * worst < error->largest &&
                  present * worst * exp(MOST_LAG) < error->largest_sum &&
                  (error->exp.absolute == 0 || growth < 0.25);
  out.ceiling = is_known ? worst * worst * (1 + 2 * error->add + error->step + error->divide) /
                               (1 - 2 * lost_in_all)
                         : INFINITY;
  return out;
}

double softmax_log_error(const InnerError *error, int64_t length, double top) {
  double logarithm = log((double)length) + MOST_LAG;
  return error->step * (3 * fabs(top) + (3 + 2 * error->log.ulp) * logarithm) +
         error->log.absolute + error->tiny;
}

typedef struct {
  const FlatNode *node;
  InnerError error;
  Rounding rounding;
  Cell *cells; // a row of the operand, and then of the result
  double *lo, *hi;
} Row;

static Enclosure between(const Row *row, double lo, double hi) {
  return enclosure_of_sums(&row->rounding, (Real){greater(lo, -DBL_MAX), -1},
                           (Real){lesser(hi, DBL_MAX), 1});
}

static void enclose_shares(const Row *row, const SoftmaxTerms *terms) {
  const InnerError *error = &row->error;
  bool is_positive = error->exp.absolute == 0 && error->other_absolute == 0;
  double down = (1 - error->divide) / terms->total_hi,
         up = terms->total_lo > 0 ? (1 + error->divide) / terms->total_lo : DBL_MAX;
  double lost = error->tiny + error->other_absolute * exp(MOST_LAG),
         ceiling = terms->ceiling + lost;
  for (int64_t i = 0; i < row->node->length; i++) {
    double lo = row->lo[i] * (row->lo[i] < 0 ? up : down) - lost,
           hi = lesser(row->hi[i] * up + lost, ceiling);
    Enclosure *out = &row->cells[i].set;
    if (row->hi[i] == 0)
      *out = enclosure_of(0);
    else if (lo > 0)
      *out = enclosure_round(&row->rounding, (Real){lo, 0}, (Real){hi, 0});
    else if (is_positive)
      *out = enclosure_join(enclosure_of(0),
                            enclosure_round(&row->rounding, (Real){0, 1}, (Real){hi, 0}));
    else
      *out = between(row, greater(lo, -ceiling), hi);
  }
}

// A result is x - top - log(sum), or x - (top + log(sum)), or for logsumexp that last sum alone.
static void enclose_logarithms(const Row *row, const SoftmaxTerms *terms) {
  double own = softmax_log_error(&row->error, row->node->length, fabs(terms->top) - terms->floor);
  double least = greater(terms->total_lo > 0 ? log(terms->total_lo) : -INFINITY,
                         terms->floor - log(terms->ceiling)) -
                 own;
  double most = log(terms->total_hi) + own;
  if (row->node->op == GRAPH_LOGSUMEXP) {
    row->cells->set = between(row, terms->top + least, terms->top + most);
    return;
  }
  for (int64_t i = 0; i < row->node->length; i++) {
    Enclosure x = row->cells[i].set, *out = &row->cells[i].set;
    *out = enclosure_of_flags(x.flags & MAY_BE_MINUS_INFINITY);
    if (!has_finite(x)) continue;
    double rounding = 3 * row->error.step * finite_magnitude(x);
    double lo = finite_lo(x) - terms->top - most - rounding,
           hi = finite_hi(x) - terms->top - least + rounding;
    *out = enclosure_join(*out, between(row, lo, lesser(hi, log(terms->ceiling) + own + rounding)));
    if (lo < -row->error.largest)
      *out = enclosure_join(
          *out,
          enclosure_join(enclosure_of(-INFINITY),
                         enclosure_of(-lesser(row->error.largest, row->rounding.format->largest))));
  }
}

// The special values that the whole row may give, and whether it may give anything else.
static bool read_row(const Row *row, unsigned *specials) {
  unsigned any = 0, all = MAY_BE_MINUS_INFINITY;
  bool has_term = false, is_blocked = false, has_sure_nan = false;
  double least = INFINITY, most = -INFINITY;
  for (int64_t i = 0; i < row->node->length; i++) {
    Enclosure x = row->cells[i].set;
    row->lo[i] = x.flags & MAY_BE_MINUS_INFINITY ? -INFINITY : greater(finite_lo(x), -DBL_MAX);
    row->hi[i] = lesser(finite_hi(x), DBL_MAX);
    least = lesser(least, finite_lo(x)), most = greater(most, finite_hi(x));
    any |= x.flags;
    all &= x.flags;
    has_term |= has_finite(x);
    is_blocked |= !has_finite(x) && !(x.flags & MAY_BE_MINUS_INFINITY);
    has_sure_nan |= !has_number(x);
  }
  unsigned infinities = has_sure_nan ? 0 : (any & MAY_BE_PLUS_INFINITY) | all;
  // The distance below the maximum may overflow, which does harm only where that is left open.
  if (row->rounding.freedoms & FREEDOM_FINITE_ONLY && most - least > row->error.largest)
    any |= IS_UNSPECIFIED;
  *specials = any & (IS_UNSPECIFIED | MAY_BE_NAN);
  *specials |= row->node->op == GRAPH_LOGSUMEXP ? infinities : infinities ? MAY_BE_NAN : 0;
  // Beside plus infinity, x - logsumexp(x) is minus infinity, which is also the limit.
  if (row->node->op == GRAPH_LOG_SOFTMAX && infinities & MAY_BE_PLUS_INFINITY)
    *specials |= MAY_BE_MINUS_INFINITY;
  return has_term && !is_blocked && !(any & IS_UNSPECIFIED);
}

void enclose_softmax(Walk *walk, const FlatNode *node, Stored *out) {
  Arena *scratch = &walk->scratch;
  int64_t length = node->length, results = node->elements / node->rows;
  Row row = {node,
             inner_error(walk, node),
             enclose_rounding(walk, node),
             ARENA_NEW(scratch, Cell, length + 1),
             ARENA_NEW(scratch, double, length),
             ARENA_NEW(scratch, double, length)};
  for (int64_t r = 0; r < node->rows; r++) {
    walk_read_run(walk, node->operands[0], r * length, length, row.cells);
    unsigned specials;
    bool has_numbers = read_row(&row, &specials);
    SoftmaxTerms terms =
        has_numbers ? softmax_terms(&row.error, length, row.lo, row.hi) : (SoftmaxTerms){0};
    if (has_numbers && isfinite(terms.ceiling))
      (node->op == GRAPH_SOFTMAX ? enclose_shares : enclose_logarithms)(&row, &terms);
    else
      for (int64_t i = 0; i < results; i++)
        row.cells[i].set = has_numbers ? enclosure_of_any_float() : enclosure_of_flags(0);
    for (int64_t i = 0; i < results; i++)
      row.cells[i].set.flags |= specials, row.cells[i].spread.terms = 0;
    for (int64_t i = 0; i < results; i += BLOCK)
      enclose_write_block(walk, out, row.cells + i, block_length(results - i));
  }
}
