// The bounds of long sums, from both sides. On rows chosen so that every add errs the same way, a
// plain loop in f32 comes close to the worst legal result. That must be admitted, and little more.
#include <math.h>

#include "oracle/reference/numbers/encoding.h"
#include "tests/support/meaning.h"

enum { LENGTH = 4096 };
#define UNIT 0x1p-24

// The graph of `statements`, in which x is `first` and then LENGTH - 1 times `rest`.
static Meaning meaning_on_row(float first, float rest, const char *statements) {
  char text[512];
  snprintf(text, sizeof text,
           "first = const(f32, %a, [1])\n rest = const(f32, %a, [%d])\n x = concat(first, rest)\n"
           "ones = const(f32, 1, [%d])\n%s",
           first, rest, LENGTH - 1, LENGTH, statements);
  return meaning_of(text, profile_strict());
}

static float sum_in_order(float first, float rest) {
  for (int i = 1; i < LENGTH; i++) first += rest;
  return first;
}

static bool admits(Meaning meaning, int64_t index, double value) {
  return enclosed_admits(meaning_enclose(meaning, "y"), index,
                         encoding_encode(DT_F32, (float)value));
}

static double exact_element(Meaning meaning, int64_t index) {
  return encoding_decode(DT_F32, tensor_bits(meaning_evaluate(meaning, "y"), index));
}

static void assert_is_near_the_edge(Meaning meaning, float computed) {
  double exact = exact_element(meaning, 0), error = computed - exact;
  assert_true(admits(meaning, 0, computed));
  assert_false(admits(meaning, 0, exact + 1.25 * error));
  assert_false(admits(meaning, 0, exact - 1.25 * error));
  meaning_free(meaning);
}

// After a 1, a term of one unit is lost in a tie, and a slightly larger one counts double.
static void assert_sum_is_tight(const char *statement) {
  static const float terms[] = {0x1p-24F, 0x1.01p-24F};
  for (int i = 0; i < COUNT_OF(terms); i++)
    assert_is_near_the_edge(meaning_on_row(1, terms[i], statement), sum_in_order(1, terms[i]));
}

static void a_sum_admits_its_worst_order_and_little_more(void **state) {
  (void)state;
  assert_sum_is_tight("y = sum(x)");
}

static void a_matmul_admits_its_worst_order_and_little_more(void **state) {
  (void)state;
  assert_sum_is_tight("y = matmul(x, ones)");
}

// Integers add up exactly in any order until they pass 2^24. There, a loop loses each further 1.
static void a_sum_is_exact_as_long_as_it_fits(void **state) {
  (void)state;
  static const char *const statements[] = {"y = sum(x)", "y = matmul(x, ones)"};
  for (int i = 0; i < COUNT_OF(statements); i++) {
    Meaning fits = meaning_on_row(0x1p24F - 2 * LENGTH, 1, statements[i]);
    assert_enclosures(fits, "16773119.0");
    meaning_free(fits);
    const float first = 0x1p24F - 0.5F * LENGTH;
    Meaning rounds = meaning_on_row(first, 1, statements[i]);
    assert_true(admits(rounds, 0, sum_in_order(first, 1)));
    meaning_free(rounds);
  }
}

// The exponential of this score is just below one unit, so the total stays 1.
static void a_softmax_admits_its_worst_order_and_little_more(void **state) {
  (void)state;
  const float score = -16.65F;
  assert_is_near_the_edge(meaning_on_row(0, score, "y = softmax(x)"),
                          1 / sum_in_order(1, expf(score)));
}

// The mean of this row errs by about its standard deviation, and the variance inherits that.
static void a_layer_norm_admits_two_passes_about_a_poor_mean(void **state) {
  (void)state;
  const float rest = 1000.1F, first = rest + 4;
  float mean = sum_in_order(first, rest) / LENGTH;
  float variance = sum_in_order((first - mean) * (first - mean), (rest - mean) * (rest - mean));
  float computed = (first - mean) / sqrtf(variance / LENGTH);
  Meaning meaning = meaning_on_row(first, rest, "y = layer_norm(x, ones, 0, eps=0)");
  assert_true(computed < 0.9 * exact_element(meaning, 0));
  assert_true(admits(meaning, 0, computed));
  meaning_free(meaning);
}

// On uniform data, each result of at least `least` shows a relative error of `units` an element.
static void assert_shows(const char *statement, double least, double units) {
  char text[256];
  snprintf(text, sizeof text, "x = input(f32, [%d], seed=1)\n ones = const(f32, 1, [%d])\n%s",
           LENGTH, LENGTH, statement);
  Meaning meaning = meaning_of(text, profile_strict());
  int tried = 0;
  for (int i = 0; i < LENGTH; i++) {
    double exact = exact_element(meaning, i), error = exact * units * LENGTH * UNIT;
    if (fabs(exact) < least) continue;
    assert_false(admits(meaning, i, exact + error) || admits(meaning, i, exact - error));
    tried++;
  }
  assert_true(tried > LENGTH / 4);
  meaning_free(meaning);
}

// By docs/fused-ops.md, with a budget of 5 ULP: 6 units an element for a term, as many for the
// terms of the total, and 1 for its adds.
static void a_softmax_is_as_sharp_as_its_documented_bound(void **state) {
  (void)state;
  assert_shows("y = softmax(x)", 0, 13);
}

// Here mean|x| is 0.87 standard deviations. So a result of 1 or more errs by at most 0.87 units an
// element through the mean, twice that through the deviations, and 0.5 through their squares' sum.
static void a_layer_norm_is_as_sharp_as_its_documented_bound(void **state) {
  (void)state;
  assert_shows("y = layer_norm(x, ones, 0)", 1, 3.2);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_sum_admits_its_worst_order_and_little_more),
      cmocka_unit_test(a_matmul_admits_its_worst_order_and_little_more),
      cmocka_unit_test(a_sum_is_exact_as_long_as_it_fits),
      cmocka_unit_test(a_softmax_admits_its_worst_order_and_little_more),
      cmocka_unit_test(a_layer_norm_admits_two_passes_about_a_poor_mean),
      cmocka_unit_test(a_softmax_is_as_sharp_as_its_documented_bound),
      cmocka_unit_test(a_layer_norm_is_as_sharp_as_its_documented_bound),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
