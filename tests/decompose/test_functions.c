// exp2, log2, sin and pow, built from primitives, against MPFR.
#include "tests/support/decomposed.h"
#include "tests/support/graphs.h"

enum { SAMPLES = 6000, BUDGET = 3 };
enum { FUNCTIONS = DECOMPOSE_EXP2 | DECOMPOSE_LOG2 | DECOMPOSE_SIN | DECOMPOSE_POW };

static void assert_accurate(Route route, DType dtype, double budget) {
  static const Op ops[] = {OP_EXP2, OP_LOG2, OP_SIN, OP_POW};
  for (int i = 0; i < COUNT_OF(ops); i++) {
    WorstError worst = decomposed_worst_error(route, ops[i], dtype, SAMPLES);
    // No error at all would mean that nothing was measured.
    if (worst.ulps > budget || worst.ulps < 0.49)
      fail_msg("%s of %s is off by %g ULP at %a, %a", op_info[ops[i]].name, dtype_name(dtype),
               worst.ulps, worst.x, worst.y);
  }
}

static void halves_are_all_but_correctly_rounded(void **state) {
  (void)state;
  assert_accurate((Route){"cpu-quick", FUNCTIONS, MATH_STRICT}, DT_F16, 0.501);
  assert_accurate((Route){"cpu-quick", FUNCTIONS | DECOMPOSE_BF16, MATH_STRICT}, DT_BF16, 0.501);
}

static void singles_and_doubles_are_within_budget(void **state) {
  (void)state;
  assert_accurate((Route){"interp", FUNCTIONS, MATH_STRICT}, DT_F32, BUDGET);
  assert_accurate((Route){"cpu-quick", FUNCTIONS, MATH_STRICT}, DT_F64, BUDGET);
}

static void they_need_no_64_bit_integers_and_survive_fast_math(void **state) {
  (void)state;
  assert_accurate((Route){"cpu-quick", FUNCTIONS | DECOMPOSE_INT64, MATH_FAST}, DT_F32, BUDGET);
  assert_accurate((Route){"cpu-quick", FUNCTIONS | DECOMPOSE_INT64, MATH_FAST}, DT_F64, BUDGET);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(halves_are_all_but_correctly_rounded),
      cmocka_unit_test(singles_and_doubles_are_within_budget),
      cmocka_unit_test(they_need_no_64_bit_integers_and_survive_fast_math),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
