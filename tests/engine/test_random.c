// The engine's Threefry against the known answers published with Random123, and its distributions.
// Seeds are fixed. Each chi-squared test would fail a right distribution about once in a million.
#include <math.h>
#include <stdlib.h>

#include "engine/lower/trace/threefry.h"
#include "engine/uop/walk.h"
#include "tests/support/programs.h"

static const UOp *evaluate(void *pool, const UOp *node, const UOp *const *src) {
  if (uop_is_const(node)) return node;
  assert_true(op_is(node->op, IS_ALU));
  Scalar operands[3];
  for (int i = 0; i < node->count; i++) operands[i] = src[i]->arg;
  return uop_const(pool, node->dtype,
                   scalar_apply(node->op, uop_operand_dtype(node), node->dtype, operands));
}

static void both_forms_of_threefry_give_the_known_answers(void **state) {
  (void)state;
  static const struct {
    uint64_t key, counter, answer;
  } known[] = {{0, 0, 0x99ba4efe6b200159},
               {UINT64_MAX, UINT64_MAX, 0xbb002be71cb996fc},
               {0x0370734413198a2e, 0x85a308d3243f6a88, 0x483df7a0c4923a9c}};
  Pool pool = {0};
  pool_init(&pool);
  for (int i = 0; i < COUNT_OF(known); i++) {
    assert_int_equal(threefry_draw(known[i].key, known[i].counter), known[i].answer);
    const UOp *built = threefry_build(&pool, uop_int(&pool, DT_U64, (int64_t)known[i].key),
                                      uop_int(&pool, DT_U64, (int64_t)known[i].counter));
    built = uop_map(&pool, built, &(NodeMap){.arena = &pool.scratch}, evaluate, &pool);
    assert_int_equal(built->arg.u, known[i].answer);
  }
  pool_free(&pool);
}

static void compiled_draws_are_threefry_at_each_seed(void **state) {
  (void)state;
  FOR_EACH_BACKEND(backend) {
    AssayProgram *p =
        compiled("s = var(0, 9999999999, 0)\n y = rand(f64, [40], s)", *backend, NULL);
    for (int64_t seed = 0; seed <= 9999999999; seed += 3333333333) {
      double y[40];
      assert_ok(assay_set_var(p, "s", seed));
      assert_ok(assay_run(p));
      assert_ok(assay_get(p, "y", ASSAY_F64, y, 40));
      for (int i = 0; i < 40; i++)
        assert_true(y[i] == ldexp((double)(threefry_draw(seed, i) >> 11), -53));
    }
    assay_program_free(p);
  }
}

static double *draws_of(const char *text, size_t *count) {
  AssayProgram *p = compiled(text, "cpu-quick", NULL);
  assert_ok(assay_run(p));
  double *draws = elements_of(p, "y", count);
  assay_program_free(p);
  return draws;
}

enum { MOST_BINS = 32 };

// `shares` is NULL when all bins are as likely.
static bool counts_fit(const int *counts, const double *shares, int bins) {
  double total = 0, statistic = 0, freedom = -1;
  for (int i = 0; i < bins; i++) total += counts[i];
  for (int i = 0; i < bins; i++) {
    double expected = total * (shares ? shares[i] : 1.0 / bins);
    if (!expected && counts[i]) return false;
    if (expected) statistic += pow(counts[i] - expected, 2) / expected, freedom++;
  }
  // Wilson and Hilferty's approximation, at 4.75 standard deviations.
  return statistic < freedom * pow(1 - 2 / (9 * freedom) + 4.75 * sqrt(2 / (9 * freedom)), 3);
}

typedef double Cumulative(double x);

// Single draws in 32 bins, and pairs of neighbours in 4 by 4.
static bool follows(const char *text, Cumulative *share_below) {
  size_t count;
  double *draws = draws_of(text, &count);
  int singles[MOST_BINS] = {0}, pairs[16] = {0}, before = 0;
  for (size_t i = 0; i < count; i++) {
    double share = share_below(draws[i]);
    assert_true(0 <= share && share < 1);
    int bin = (int)(share * MOST_BINS);
    singles[bin]++;
    if (i % 2) pairs[before / 8 * 4 + bin / 8]++;
    before = bin;
  }
  free(draws);
  return counts_fit(singles, NULL, MOST_BINS) && counts_fit(pairs, NULL, 16);
}

static double from_minus_one_to_seven(double x) { return (x + 1) / 8; }
static double normal_three_two(double x) { return erfc((3 - x) / 2 / sqrt(2)) / 2; }
static double from_minus_40_to_56(double x) { return (x + 40.5) / 96; }

static void uniform_normal_and_randint_follow_their_distributions(void **state) {
  (void)state;
  assert_true(follows("y = uniform(f32, [40000], -1, 7, 1)", from_minus_one_to_seven));
  assert_true(follows("y = uniform(f16, [40000], -1, 7, 2)", from_minus_one_to_seven));
  assert_true(follows("y = normal(f32, [40000], 3, 2, 3)", normal_three_two));
  assert_true(follows("y = normal(f64, [200, 200], 3, 2, 4)", normal_three_two));
  assert_true(follows("y = randint(i8, [40000], -40, 56, 5)", from_minus_40_to_56));
  assert_true(follows("y = randint(i64, [40000], -40, 56, 6)", from_minus_40_to_56));
}

static void a_distribution_that_is_slightly_off_is_told_apart(void **state) {
  (void)state;
  assert_false(follows("y = normal(f32, [40000], 3, 2.1, 3)", normal_three_two));
  assert_false(follows("y = randint(i8, [40000], -40, 55, 5)", from_minus_40_to_56));
}

enum { CHOICES = 5 };
static const double weights[CHOICES] = {1, 2, 3, 4, 10};

static void draws_with_replacement_follow_the_weights(void **state) {
  (void)state;
  size_t count;
  double *draws = draws_of(
      "w = input(f32, [5], values=[0, 1, 3, 0, 4])\n y = multinomial(w, 20000, true, 1)", &count);
  int counts[CHOICES] = {0};
  for (size_t i = 0; i < count; i++) {
    assert_in_range(draws[i], 0, CHOICES - 1);
    counts[(int)draws[i]]++;
  }
  free(draws);
  assert_true(counts_fit(counts, (double[]){0, 0.125, 0.375, 0, 0.5}, CHOICES));
}

// Adds up, over every order of drawing, the chance of each choice at each position.
static void add_chances(double chances[][CHOICES], int position, unsigned taken, double chance) {
  double left = 0;
  for (int i = 0; i < CHOICES; i++) left += taken >> i & 1 ? 0 : weights[i];
  for (int i = 0; i < CHOICES; i++) {
    if (taken >> i & 1) continue;
    chances[position][i] += chance * weights[i] / left;
    add_chances(chances, position + 1, taken | 1U << i, chance * weights[i] / left);
  }
}

#define ROWS_OF_WEIGHTS \
  "row = input(f32, [1, 5], values=[1, 2, 3, 4, 10])\n w = expand(row, [8000, 5])\n"

// Distinct draws of all five choices are a permutation.
static void draws_without_replacement_are_distinct_and_right_at_each_position(void **state) {
  (void)state;
  double chances[CHOICES][CHOICES] = {0};
  add_chances(chances, 0, 0, 1);
  for (int length = 3; length <= CHOICES; length += 2) {
    size_t count;
    double *draws = draws_of(length == 3 ? ROWS_OF_WEIGHTS "y = multinomial(w, 3, false, 1)"
                                         : ROWS_OF_WEIGHTS "y = multinomial(w, 5, false, 2)",
                             &count);
    assert_int_equal(count, 8000 * length);
    int counts[CHOICES][CHOICES] = {0};
    for (size_t row = 0; row < count; row += length) {
      unsigned seen = 0;
      for (int position = 0; position < length; position++) {
        int choice = (int)draws[row + position];
        assert_in_range(choice, 0, CHOICES - 1);
        seen |= 1U << choice;
        counts[position][choice]++;
      }
      assert_int_equal(__builtin_popcount(seen), length);
    }
    free(draws);
    for (int position = 0; position < length; position++)
      assert_true(counts_fit(counts[position], chances[position], CHOICES));
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(both_forms_of_threefry_give_the_known_answers),
      cmocka_unit_test(compiled_draws_are_threefry_at_each_seed),
      cmocka_unit_test(uniform_normal_and_randint_follow_their_distributions),
      cmocka_unit_test(a_distribution_that_is_slightly_off_is_told_apart),
      cmocka_unit_test(draws_with_replacement_follow_the_weights),
      cmocka_unit_test(draws_without_replacement_are_distinct_and_right_at_each_position),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
