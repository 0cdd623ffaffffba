// Estimates against figures worked out by hand, and against what the interpreter counts.
#include "tests/support/compiled.h"

#define UNOPTIMISED OPTIONS("opt=none")

static void a_matmul_has_its_textbook_costs_at_every_binding(void **state) {
  (void)state;
  AssayProgram *p = judged("n = var(0, 12, 8)\n a = input(f32, [n, n], seed=1)\n"
                           "b = input(f32, [n, n], seed=2)\n c = matmul(a, b)",
                           UNOPTIMISED);
  for (int64_t n = 0; n <= 12; n++) {
    assert_ok(assay_set_var(p, "n", n));
    assert_int_equal(exact_cost(p, ASSAY_FLOPS), 2 * n * n * n);
    assert_int_equal(exact_cost(p, ASSAY_TRAFFIC), 8 * n * n * n + 4 * n * n);
    assert_int_equal(exact_cost(p, ASSAY_FOOTPRINT), 12 * n * n);
    assert_int_equal(exact_cost(p, ASSAY_PEAK), 12 * n * n);
  }
  assert_string_equal(assay_formula(p, ASSAY_FLOPS), "2*n*n*n");
  assert_string_equal(assay_formula(p, ASSAY_TRAFFIC), "4*n*n + 8*n*n*n");
  assert_string_equal(assay_formula(p, ASSAY_FOOTPRINT), "12*n*n");
  assay_program_free(p);
}

static void a_cost_far_too_large_to_run_is_still_exact(void **state) {
  (void)state;
  AssayProgram *p =
      compiled("a = input(f32, [10000, 10000])\n c = matmul(a, a)", "interp", UNOPTIMISED);
  int64_t lower = 0, upper = 0;
  assert_ok(assay_estimate(p, ASSAY_FLOPS, &lower, &upper));
  assert_true(lower == 2000000000000 && upper == lower);
  assay_program_free(p);
}

static void padding_loads_only_what_its_gate_lets_through(void **state) {
  (void)state;
  AssayProgram *p =
      judged("x = input(f32, [16], seed=1)\n p = pad(x, [[0, 1008]])\n y = add(p, 1)", NULL);
  assert_int_equal(exact_cost(p, ASSAY_TRAFFIC), 4160);
  assay_program_free(p);

  p = judged(
      "n = var(0, 40, 16)\n x = input(f32, [n], seed=1)\n p = pad(x, [[3, 5]])\n y = add(p, 1)",
      NULL);
  for (int n = 0; n <= 40; n++) {
    assert_ok(assay_set_var(p, "n", n));
    assert_int_equal(exact_cost(p, ASSAY_TRAFFIC), 4 * n + 4 * (n + 8));
  }
  assay_program_free(p);
}

static int64_t counted(const char *text, AssayCost cost) {
  AssayProgram *p = judged(text, UNOPTIMISED);
  int64_t count = 0;
  assert_ok(assay_verify(p));
  assert_ok(assay_counted(p, cost, &count));
  assay_program_free(p);
  return count;
}

#define TABLE \
  "x = input(f32, [64], seed=1)\n i = input(i32, [4, 3], values=[1,2,3,4,5,6,7,8,9,0,1,2])\n"

static void only_a_reduction_makes_an_index_cost_flops(void **state) {
  (void)state;
  assert_int_equal(counted(TABLE "j = mul(i, 3)\n k = add(j, 1)\n y = gather(x, k)", ASSAY_FLOPS),
                   0);
  assert_int_equal(counted(TABLE "j = sum(i, [1])\n y = gather(x, j)", ASSAY_FLOPS), 12);
  assert_int_equal(counted("x = input(f32, [4, 6], seed=1)\n t = permute(x, [1, 0])\n"
                           "r = reshape(t, [3, 8])\n y = pad(r, [[1, 1], [2, 0]])",
                           ASSAY_FLOPS),
                   0);
}

static void a_gather_works_in_proportion_to_its_output(void **state) {
  (void)state;
  AssayProgram *p =
      judged("rows = var(4, 4096, 4)\n n = var(1, 64, 3)\n x = input(f32, [rows, 8], seed=1)\n"
             "i = randint(i32, [n], -4, 4, 1)\n c = contiguous(i)\n y = gather(x, c)",
             NULL);
  for (int rows = 4; rows <= 4096; rows *= 32) {
    for (int n = 1; n <= 64; n *= 8) {
      int64_t traffic = 0, flops = 0;
      assert_ok(assay_set_var(p, "rows", rows));
      assert_ok(assay_set_var(p, "n", n));
      assert_ok(assay_verify(p));
      assert_ok(assay_counted(p, ASSAY_TRAFFIC, &traffic));
      assert_ok(assay_counted(p, ASSAY_FLOPS, &flops));
      assert_in_range(traffic, 8 * 8 * n, 13 * 8 * n);
      assert_in_range(flops, 0, 200 * n); // drawing the indices
    }
  }
  assay_program_free(p);
}

static void a_gate_that_depends_on_data_gives_bounds_that_are_reached(void **state) {
  (void)state;
  AssayProgram *p = judged("x = input(f32, [8], seed=1)\n keep = input(bool, [8], seed=2)\n"
                           "v = where(keep, x, 5)\n y = assign(x, v)\n z = const(i8, 0)\n output z",
                           NULL);
  int64_t bounds[2] = {0};
  assert_ok(assay_estimate(p, ASSAY_TRAFFIC, &bounds[0], &bounds[1]));
  assert_int_equal(bounds[1] - bounds[0], 32);
  for (int stores = 0; stores < 2; stores++) {
    int64_t traffic = 0;
    assert_ok(assay_initialise(p, "keep", stores ? ASSAY_ZEROS : ASSAY_ONES, 0));
    assert_ok(assay_verify(p));
    assert_ok(assay_counted(p, ASSAY_TRAFFIC, &traffic));
    assert_int_equal(traffic, bounds[stores]);
  }
  assay_program_free(p);
}

static void a_storage_dtype_takes_one_byte_an_element(void **state) {
  (void)state;
  AssayProgram *p = judged("x = input(i4, [6, 10], seed=1)\n y = permute(x, [1, 0])", UNOPTIMISED);
  assert_int_equal(exact_cost(p, ASSAY_FLOPS), 0);
  assert_int_equal(exact_cost(p, ASSAY_TRAFFIC), 120);
  assert_int_equal(exact_cost(p, ASSAY_PEAK), 120);
  assay_program_free(p);
}

static void check_attention_flops(const char *q, int64_t queries, int64_t step) {
  enum { WIDTH = 64 };
  char text[200];
  snprintf(text, sizeof text,
           "n = var(1, 200, 4)\n q = input(f32, %s, seed=1)\n"
           "k = input(f32, [n, 64], seed=2)\n y = attention(q, k, k)",
           q);
  AssayProgram *p = judged(text, UNOPTIMISED);
  for (int64_t n = step; n <= 3 * step; n += step) {
    assert_ok(assay_set_var(p, "n", n));
    int64_t products = 2 * n * 2 * queries * WIDTH;
    assert_in_range(exact_cost(p, ASSAY_FLOPS), products, 2 * products);
  }
  assay_program_free(p);
}

// The fused kernel does whole blocks of 64 keys. A single query does not use it.
static void attention_costs_its_two_products_at_every_binding(void **state) {
  (void)state;
  check_attention_flops("[1, 64]", 1, 1);
  check_attention_flops("[4, 64]", 4, 64);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_matmul_has_its_textbook_costs_at_every_binding),
      cmocka_unit_test(a_cost_far_too_large_to_run_is_still_exact),
      cmocka_unit_test(padding_loads_only_what_its_gate_lets_through),
      cmocka_unit_test(only_a_reduction_makes_an_index_cost_flops),
      cmocka_unit_test(a_gather_works_in_proportion_to_its_output),
      cmocka_unit_test(a_gate_that_depends_on_data_gives_bounds_that_are_reached),
      cmocka_unit_test(a_storage_dtype_takes_one_byte_an_element),
      cmocka_unit_test(attention_costs_its_two_products_at_every_binding),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
