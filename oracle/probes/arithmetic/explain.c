// From observations to widths. The accumulator is read off a ladder. The operands and the product
// hide one another, so for those it finds the model that reproduces the most results.
#include <limits.h>
#include <math.h>
#include <sys/param.h>

#include "oracle/probes/arithmetic/experiments.h"
#include "oracle/probes/plan/recipes.h"
#include "oracle/reference/numbers/cell.h"

enum { UNLIMITED_BITS = 110, FEWEST_ACCUMULATOR_BITS = 4 };
// A lost bit changes a result by a third or more, and a product's by a fifth.
#define APPROXIMATE_TOLERANCE 0.12

static Quad rounded(Quad x, Width width) {
  if (x == 0 || width.bits >= UNLIMITED_BITS) return x;
  Quad unit = ldexpl(1, ilogbl((long double)x) + 1 - width.bits), units = (x < 0 ? -x : x) / unit;
  Integer whole = (Integer)units;
  Quad rest = units - (Quad)whole;
  if (width.rounding != SEEN_TOWARD_ZERO)
    whole += rest > 0.5 || (rest == 0.5 && (whole % 2 || width.rounding == SEEN_TIES_AWAY));
  return (x < 0 ? -unit : unit) * (Quad)whole;
}

static double exact_result(const Experiment *e) {
  Quad sum = 0;
  for (int i = 0; i < e->count; i++) sum += (Quad)e->factors[i][0] * e->factors[i][1];
  return (double)sum;
}

static bool was_observed(const ExperimentLimits *limits, const Experiment *e, double result) {
  double tolerance = role_is_approximate(limits->role) ? APPROXIMATE_TOLERANCE : 0;
  return fabs(e->observed - result) <= tolerance * fabs(exact_result(e));
}

typedef struct {
  Width width;
  bool has_lost, aligns;
} Ladder;

// The small term has two bits, so a gap of g needs g + 2 bits, and at a gap of b it is 3/4 of an
// ULP.
static Ladder read_ladder(const ExperimentLimits *limits, const ExperimentList *all,
                          bool is_spread) {
  Ladder ladder = {{0, SEEN_UNKNOWN}, false, false};
  int first_lost = UNLIMITED_BITS;
  LIST_EACH (const Experiment, e, *all)
    if (e->purpose == FOR_ACCUMULATOR && e->is_spread == is_spread &&
        !was_observed(limits, e, exact_result(e)))
      first_lost = MIN(first_lost, e->gap);
  LIST_EACH (const Experiment, e, *all)
    if (e->purpose == FOR_ACCUMULATOR && e->is_spread == is_spread && e->gap < first_lost)
      ladder.width.bits = e->gap + 2;
  ladder.has_lost = first_lost < UNLIMITED_BITS;
  if (ladder.has_lost && !ladder.width.bits) ladder.width.bits = first_lost + 1;
  if (!ladder.has_lost || role_is_approximate(limits->role)) return ladder;
  ladder.aligns = true;
  LIST_EACH (const Experiment, e, *all) {
    if (e->purpose != FOR_ACCUMULATOR || e->is_spread != is_spread) continue;
    if (e->gap == ladder.width.bits && ladder.width.rounding != SEEN_TOWARD_ZERO)
      ladder.width.rounding = e->observed == 0 ? SEEN_TOWARD_ZERO : SEEN_NEAREST;
    // An add that truncates takes an ULP off for the least term of the other sign. A term that was
    // cut before the add is gone.
    if (e->gap == ladder.width.bits + 4)
      ladder.aligns &= e->observed == 0 || e->observed == exact_result(e);
  }
  ladder.aligns &= ladder.width.rounding == SEEN_TOWARD_ZERO;
  return ladder;
}

enum { FIRST, SECOND, PRODUCT, RESULT, PARTS };

typedef struct {
  Width parts[PARTS];
  int misses;
} Model;

typedef struct {
  const ExperimentLimits *limits;
  const ExperimentList *experiments;
  Width between_neighbours, in_the_end; // the accumulator
  int most_bits[PARTS];
} Fit;

static double predict(const Fit *fit, const Model *model, const Experiment *e) {
  Quad sum = 0;
  for (int i = 0; i < e->count; i++) {
    Quad product = rounded(e->factors[i][0], model->parts[FIRST]) *
                   rounded(e->factors[i][1], model->parts[SECOND]);
    sum = rounded(sum + rounded(product, model->parts[PRODUCT]), fit->between_neighbours);
  }
  return (double)rounded(rounded(sum, fit->in_the_end), model->parts[RESULT]);
}

// A wrong model gets some random products right by chance, so all of those together weigh less
// than one other miss. A loss that the model denies weighs most, since a format that is split in
// two keeps some long numbers and loses others.
static int weight_of_miss(const Fit *fit, const Model *model, const Experiment *e) {
  enum { DENIED_LOSS = 3 };
  double predicted = predict(fit, model, e);
  if (was_observed(fit->limits, e, predicted)) return 0;
  if (e->purpose == FOR_TIES) return 1;
  return (TIE_BREAKERS + 1) * (predicted == exact_result(e) ? DENIED_LOSS : 1);
}

// Stops counting once there are more than `enough`. No model has overflows.
static void count_misses(const Fit *fit, Model *model, int enough) {
  model->misses = 0;
  LIST_EACH (const Experiment, e, *fit->experiments)
    if ((e->purpose == FOR_FACTORS || e->purpose == FOR_TIES) && model->misses <= enough &&
        (isfinite(e->observed) || !e->is_large))
      model->misses += weight_of_miss(fit, model, e);
}

static int total_bits(const Model *model) {
  return model->parts[FIRST].bits + model->parts[SECOND].bits + model->parts[PRODUCT].bits +
         model->parts[RESULT].bits;
}

// Of two that explain as much, the wider one claims no loss that was not seen.
static bool is_better(const Model *a, const Model *b) {
  return a->misses < b->misses || (a->misses == b->misses && total_bits(a) > total_bits(b));
}

static void improve(const Fit *fit, Model *best, int part) {
  Model trial = *best;
  // The result of attention is not read closely enough to tell its width.
  if (part == RESULT && role_is_approximate(fit->limits->role)) return;
  for (int bits = fit->most_bits[part]; bits >= 1; bits--)
    for (RoundingSeen rounding = SEEN_NEAREST; rounding <= SEEN_TOWARD_ZERO; rounding++) {
      trial.parts[part] = (Width){bits, rounding};
      count_misses(fit, &trial, best->misses);
      if (is_better(&trial, best)) *best = trial;
    }
}

// One part at a time, starting with `first` and going on by `step`, from a model that loses
// nothing.
static Model descend(const Fit *fit, int first, int step) {
  enum { PASSES = 2 };
  Model model;
  for (int part = 0; part < PARTS; part++)
    model.parts[part] = (Width){fit->most_bits[part], SEEN_NEAREST};
  count_misses(fit, &model, INT_MAX);
  for (int i = 0; model.misses && i < PASSES * PARTS; i++)
    improve(fit, &model, (first + i * step) % PARTS);
  return model;
}

static void explain_factors(Fit *fit, Arithmetic *out) {
  const ExperimentLimits *limits = fit->limits;
  bool shows_products = limits->role == ROLE_PRODUCTS || limits->role == ROLE_SCORES;
  fit->most_bits[FIRST] = limits->grids[0].precision;
  fit->most_bits[SECOND] = limits->role == ROLE_TERMS ? 1 : limits->grids[1].precision;
  fit->most_bits[PRODUCT] = fit->most_bits[FIRST] + fit->most_bits[SECOND];
  fit->most_bits[RESULT] = limits->result.precision;
  Model best = descend(fit, FIRST, 1);
  // A rounded product looks in part like a narrow operand, so it gets its turn first in two of
  // these.
  static const int starts[][2] = {{PRODUCT, 1}, {RESULT, 1}, {RESULT, PARTS - 1}};
  for (int i = 0; best.misses && shows_products && i < COUNT_OF(starts); i++) {
    Model other = descend(fit, starts[i][0], starts[i][1]);
    if (is_better(&other, &best)) best = other;
  }
  for (int side = 0; side < out->operand_count; side++) out->operands[side] = best.parts[side];
  out->result = best.parts[RESULT];
  out->narrows_result = out->result.bits < limits->result.precision;
  out->is_approximate = best.misses || role_is_approximate(limits->role);
  if (!shows_products) return;
  int whole = best.parts[FIRST].bits + best.parts[SECOND].bits;
  out->product = best.parts[PRODUCT];
  out->has_exact_products = out->product.bits >= whole;
  out->product.bits =
      MIN(MIN(out->product.bits, whole), encoding_formats[inner_dtype(out->dtypes[0])].precision);
}

void experiments_explain(const ExperimentLimits *limits, const ExperimentList *experiments,
                         Arithmetic *out) {
  Ladder near = read_ladder(limits, experiments, false),
         far = read_ladder(limits, experiments, true);
  Ladder least = near.has_lost && (!far.has_lost || near.width.bits < far.width.bits) ? near : far;
  // No format loses a term that is only two binades below another.
  out->is_unexplained = least.has_lost && least.width.bits < FEWEST_ACCUMULATOR_BITS;
  if (out->is_unexplained) return;
  out->accumulator = least.width;
  out->may_keep_more = least.width.bits && !least.has_lost;
  out->aligns = least.aligns;
  const Width unlimited = {UNLIMITED_BITS, SEEN_NEAREST};
  Fit fit = {limits, experiments, .between_neighbours = near.has_lost ? near.width : unlimited,
             .in_the_end = least.has_lost ? least.width : unlimited};
  explain_factors(&fit, out);
  LIST_EACH (const Experiment, e, *experiments)
    if (e->purpose == FOR_RANGE)
      out->has_range[e->factors[0][1] > e->factors[0][0]] = e->observed == exact_result(e);
}
