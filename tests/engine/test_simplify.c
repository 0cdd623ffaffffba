// The work that the compiler promises to save, and where it must not.
#include "tests/support/compiled.h"

static void assert_costs(const char *text, const char *option, int64_t flops, int64_t traffic) {
  AssayProgram *p = judged(text, OPTIONS(option));
  assert_int_equal(exact_cost(p, ASSAY_FLOPS), flops);
  assert_int_equal(exact_cost(p, ASSAY_TRAFFIC), traffic);
  assay_program_free(p);
}

static void a_cumsum_of_ones_takes_linear_time(void **state) {
  (void)state;
  static const char *const texts[] = {
      "n = var(1, 4096, 4)\n ones = const(i32, 1, [n])\n y = cumsum(ones, 0)",
      "n = var(1, 4096, 4)\n ones = const(f32, 1, [n])\n y = cumsum(ones, 0)",
      "ones = const(f32, 1, [4096])\n y = cumsum(ones, 0)"};
  for (int i = 0; i < COUNT_OF(texts); i++) {
    AssayProgram *p = judged(texts[i], NULL);
    if (i < 2) assert_ok(assay_set_var(p, "n", 4096));
    assert_in_range(exact_cost(p, ASSAY_FLOPS), 0, 4 * 4096);
    assert_in_range(exact_cost(p, ASSAY_TRAFFIC), 4 * 4096, 16 * 4096);
    assay_program_free(p);
  }
}

static void a_sum_of_copies_is_a_multiply(void **state) {
  (void)state;
  static const char text[] =
      "x = input(f32, [4, 1], seed=1)\n e = expand(x, [4, 1000])\n y = sum(e, [1])";
  assert_costs(text, NULL, 4, 32);
  assert_costs(text, "disable-rule=loop", 4000, 32);
}

static void a_one_hot_sum_is_a_load(void **state) {
  (void)state;
  AssayProgram *p =
      judged("x = input(f32, [1000], seed=1)\n i = input(i32, [3, 1], values=[7, -1, 999])\n"
             "r = arange(i32, 1000)\n hot = eq(r, i)\n m = where(hot, x, 0)\n y = sum(m, [1])",
             NULL);
  int64_t traffic = 0;
  assert_ok(assay_estimate(p, ASSAY_TRAFFIC, NULL, &traffic));
  assert_int_equal(traffic, 3 * 12);
  assert_int_equal(instructions_of(p, OP_RANGE), 1);
  assay_program_free(p);
}

#define STATE "x = input(f32, [64], seed=1)\n z = const(i8, 0)\n output z\n"

static void storing_what_was_loaded_is_dropped(void **state) {
  (void)state;
  assert_costs(STATE "f = flip(x, [0])\n g = flip(f, [0])\n y = assign(x, g)", NULL, 0, 1);
}

static void storing_a_choice_of_the_old_value_is_a_gated_store(void **state) {
  (void)state;
  assert_costs(STATE
               "r = arange(i32, 64)\n few = lt(r, 3)\n v = where(few, 7, x)\n y = assign(x, v)",
               NULL, 0, 1 + 12);
}

static void fast_rules_do_not_fire_under_strict(void **state) {
  (void)state;
  static const char text[] =
      "x = input(f32, [3], values=[inf, -0.0, 1])\n a = mul(x, 0)\n b = sub(x, x)\n"
      "c = add(x, 0)\n big = add(x, 1e30)\n d = add(big, -1e30)";
  AssayProgram *strict = judged(text, NULL), *fast = judged(text, OPTIONS("math=fast"));
  assert_ok(assay_run(strict));
  assert_elements(strict, "a", "nan -0 0");
  assert_elements(strict, "b", "nan 0 0");
  assert_elements(strict, "c", "inf 0 1");
  assert_elements(strict, "d", "inf 0 0");
  assert_int_equal(exact_cost(strict, ASSAY_FLOPS), 15);
  assert_int_equal(exact_cost(fast, ASSAY_FLOPS), 0);
  assay_program_free(strict);
  assay_program_free(fast);
}

static int wide_index_arithmetic(const AssayProgram *p) {
  const LinearKernel *kernel = p->program->linear;
  int count = 0;
  for (const Instr *instr = kernel->instrs; instr < kernel->instrs + kernel->count; instr++) {
    if (!op_is(instr->op, IS_ALU) && instr->op != OP_RANGE) continue;
    count += instr->node->dtype == DT_INDEX;
    if (instr->node->dtype == DT_INDEX32)
      assert_true(INT32_MIN <= instr->node->range.lo && instr->node->range.hi <= INT32_MAX);
  }
  return count;
}

static void indices_have_32_bits_only_where_they_fit(void **state) {
  (void)state;
  AssayProgram *small = judged("x = input(f32, [6, 4], seed=1)\n y = permute(x, [1, 0])", NULL);
  assert_int_equal(wide_index_arithmetic(small), 0);
  assay_program_free(small);
  FOR_EACH_BACKEND(backend) {
    AssayProgram *p = compiled(
        "n = var(0, 8999999996, 0)\n end = add(n, 4)\n x = input(i32, [3, 1], values=[1, 2, 3])\n"
        "e = expand(x, [3, 3000000000])\n flat = reshape(e, [9000000000])\n"
        "y = shrink(flat, [[n, end]])",
        *backend, OPTIONS("spec=4"));
    assert_true(wide_index_arithmetic(p) > 0);
    static const struct {
      int64_t begin;
      const char *values;
    } windows[] = {{2147483646, "1 1 1 1"},
                   {2999999998, "1 1 2 2"},
                   {4294967294, "2 2 2 2"},
                   {5999999999, "2 3 3 3"}};
    for (int i = 0; i < COUNT_OF(windows); i++) {
      assert_ok(assay_set_var(p, "n", windows[i].begin));
      assert_ok(assay_run(p));
      assert_elements(p, "y", windows[i].values);
    }
    assay_program_free(p);
  }
}

static int divisions_of(const AssayProgram *p) {
  return instructions_of(p, OP_DIV) + instructions_of(p, OP_MOD) + instructions_of(p, OP_CDIV) +
         instructions_of(p, OP_CMOD);
}

static void an_index_divides_by_multiplying_and_shifting(void **state) {
  (void)state;
  static const char text[] =
      "x = input(i32, [7, 30], seed=1)\n t = permute(x, [1, 0])\n r = reshape(t, [210])\n"
      "y = shrink(r, [[1, 200]])";
  AssayProgram *p = judged(text, NULL), *plain = judged(text, OPTIONS("disable-rule=late"));
  assert_true(divisions_of(plain) > 0);
  assert_int_equal(divisions_of(p), 0);
  assert_true(instructions_of(p, OP_SHR) > 0);
  assay_program_free(p);
  assay_program_free(plain);
}

static void what_a_loop_ignores_is_hoisted(void **state) {
  (void)state;
  assert_costs("x = input(f32, [4, 1], seed=1)\n w = input(f32, [4, 100], seed=2)\n s = sin(x)\n y "
               "= mul(s, w)",
               NULL, 4 + 400, 16 + 2 * 1600);
}

static void common_subexpressions_are_computed_once(void **state) {
  (void)state;
  assert_costs("x = input(f32, [10], seed=1)\n a = sin(x)\n b = sin(x)\n c = add(a, 2)\n d = "
               "add(b, 2)\n y = mul(c, d)",
               NULL, 30, 80);
}

static void dead_code_costs_nothing(void **state) {
  (void)state;
  assert_costs(
      "x = input(f32, [10, 10], seed=1)\n unused = matmul(x, x)\n s = sin(x)\n n = neg(x)\n"
      "y = where(false, s, n)\n output y",
      NULL, 100, 800);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_cumsum_of_ones_takes_linear_time),
      cmocka_unit_test(a_sum_of_copies_is_a_multiply),
      cmocka_unit_test(a_one_hot_sum_is_a_load),
      cmocka_unit_test(storing_what_was_loaded_is_dropped),
      cmocka_unit_test(storing_a_choice_of_the_old_value_is_a_gated_store),
      cmocka_unit_test(fast_rules_do_not_fire_under_strict),
      cmocka_unit_test(indices_have_32_bits_only_where_they_fit),
      cmocka_unit_test(an_index_divides_by_multiplying_and_shifting),
      cmocka_unit_test(what_a_loop_ignores_is_hoisted),
      cmocka_unit_test(common_subexpressions_are_computed_once),
      cmocka_unit_test(dead_code_costs_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
