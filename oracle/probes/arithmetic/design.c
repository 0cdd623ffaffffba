// The experiments for one sum of products.
#include <math.h>
#include <sys/param.h>

#include "oracle/probes/arithmetic/experiments.h"
#include "oracle/probes/plan/recipes.h"

// Past this, the rounding errors of a softmax would look like a lost bit.
enum { MOST_APPROXIMATE_BITS = 16 };

typedef struct {
  const ExperimentLimits *limits;
  ExperimentList list;
  Arena *arena;
} Design;

// Multiplies the term by 2^shift, evenly over the factors that can take it. False if they cannot.
static bool place_term(const ExperimentLimits *limits, double *factors, int shift) {
  if (limits->role == ROLE_TERMS) {
    factors[0] = ldexp(factors[0] * factors[1], shift), factors[1] = 1;
    return grid_holds(limits->grids[0], factors[0]);
  }
  int own = ilogb(factors[0]);
  int first = limits->role == ROLE_VALUES ? 0 : grid_clamp(limits->grids[0], own + shift / 2) - own;
  factors[0] = ldexp(factors[0], first), factors[1] = ldexp(factors[1], shift - first);
  return grid_holds(limits->grids[0], factors[0]) && grid_holds(limits->grids[1], factors[1]);
}

static void add(Design *d, Experiment experiment, const int *shifts) {
  bool fits = experiment.count <= d->limits->depth;
  for (int i = 0; i < experiment.count; i++)
    fits &= place_term(d->limits, experiment.factors[i], shifts[i]);
  for (int i = 0; !role_is_approximate(d->limits->role) && i < 2 * experiment.count; i++)
    experiment.is_large |=
        fabs(experiment.factors[i / 2][i % 2]) > encoding_formats[DT_F8E4M3].largest;
  if (fits) LIST_PUSH(d->arena, &d->list, experiment);
}

static void add_single(Design *d, Purpose purpose, int side, double own, double other) {
  Experiment single = {purpose, .count = 1};
  single.factors[0][side] = own, single.factors[0][!side] = other;
  add(d, single, (int[]){0});
}

// The first term takes away the leading bits of a * b, so that even a narrow result or accumulator
// shows its last one, which is 2^-last.
static void add_cancelling(Design *d, double leading, double a, double b, int last) {
  int shift = last + d->limits->exponent;
  if (shift < 0 && !role_is_approximate(d->limits->role)) shift = 0;
  add(d, (Experiment){FOR_FACTORS, 2, .factors = {{1, -leading}, {a, b}}}, (int[]){shift, shift});
}

static double odd_fraction(int64_t nth, int side, int bits) {
  return ldexp(odd_from(lines_draw(0, nth, side), bits), 1 - bits);
}

static void add_factors(Design *d) {
  const ExperimentLimits *limits = d->limits;
  bool is_exact = !role_is_approximate(limits->role), multiplies = limits->role != ROLE_TERMS;
  int bits[2] = {limits->grids[0].precision, multiplies ? limits->grids[1].precision : 1};
  for (int side = 0; side < 2; side++) {
    if (!is_exact) bits[side] = MIN(bits[side], MOST_APPROXIMATE_BITS);
    for (int width = 2; width <= bits[side]; width++) {
      double ones = 1 - ldexp(1, -width);
      add_cancelling(d, 1, side ? 1 : ones, side ? ones : 1, width);
      if (is_exact) add_single(d, FOR_FACTORS, side, odd_fraction(width, side, width), 1);
    }
    if (is_exact && multiplies) add_single(d, FOR_RANGE, side, 0x1p17, 1);
  }
  if (!multiplies || limits->role == ROLE_VALUES) return;
  // (1 + x)(1 - x) needs an even number of bits, and 5/4 of it an odd number.
  for (int half = 1; half < MIN(bits[0], bits[1]); half++) {
    double x = ldexp(1, -half);
    if (!is_exact && 2 * half > MOST_APPROXIMATE_BITS) break;
    add_cancelling(d, 1, 1 + x, 1 - x, 2 * half);
    add_cancelling(d, 1.25, 1.25 * (1 + x), 1 - x, 2 * half);
  }
  for (int i = 0; is_exact && i < TIE_BREAKERS; i++)
    add_single(d, FOR_TIES, 0, odd_fraction(-1 - i, 0, bits[0]), odd_fraction(-1 - i, 1, bits[1]));
}

// Three times a power of two is in the middle of its binade, so an ULP is the same on both sides.
// Whichever two terms are added first, one of these orders has the small term meet a large one.
static void add_ladder(Design *d, bool is_spread) {
  enum { FINE_GAPS = 28, DOUBLE_GAPS = 51, LAST_GAP = 57 };
  static const struct {
    double signs[MOST_TERMS];
    int small;
  } orders[] = {{{1, 1, -1}, 1}, {{-1, -1, 1}, 0}, {{1, -1, -1}, 1}};
  bool is_exact = !role_is_approximate(d->limits->role);
  for (int gap = 2; gap <= (is_exact ? LAST_GAP : FINE_GAPS - 4); gap++) {
    if (gap > FINE_GAPS && gap < DOUBLE_GAPS && gap % 8 != 6) continue;
    // The last order only tells one rounding from another.
    for (int order = 0; order < COUNT_OF(orders) - !is_exact; order++) {
      Experiment ladder = {FOR_ACCUMULATOR, MOST_TERMS, .is_spread = is_spread, .gap = gap};
      int shifts[MOST_TERMS];
      for (int i = 0; i < MOST_TERMS; i++) {
        ladder.factors[i][0] = 1, ladder.factors[i][1] = 3 * orders[order].signs[i];
        shifts[i] = d->limits->exponent + (i == orders[order].small ? 0 : gap);
      }
      add(d, ladder, shifts);
    }
  }
}

ExperimentList experiments_design(const ExperimentLimits *limits, Arena *arena) {
  Design d = {limits, .arena = arena};
  add_factors(&d);
  if (!role_is_approximate(limits->role)) add_ladder(&d, false);
  add_ladder(&d, true);
  ExperimentList sorted = {0};
  for (int group = 0; group < 4; group++)
    LIST_EACH (const Experiment, e, d.list)
      if (2 * e->is_spread + e->is_large == group) LIST_PUSH(arena, &sorted, *e);
  return sorted;
}
