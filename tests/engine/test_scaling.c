// The ops whose plainest lowering is quadratic: their values past each change of method, and their
// counted costs at ten times the size.
#include "engine/base/text.h"
#include "tests/support/compiled.h"

#define SQUARES_OF(op) "z = " op "\n s = mul(z, z)\n loss = sum(s)\n y = grad(loss, x)"

// Each is written in terms of the floats x and the indices i, both of length n.
static const char *const bodies[] = {
    "y = scatter_add(x, i, x)", SQUARES_OF("gather(x, i)"),
    SQUARES_OF("sort(x, 0)"),   "u = mul(x, 0.001)\n w = add(u, 1)\n p = prod(w)\n y = grad(p, x)",
    "y, at = topk(x, 10)",      "y, at = topk(i, 10)",
};

static const char *graph_of(const char *body, int n, bool is_symbolic, Arena *arena) {
  const char *size = is_symbolic ? "n" : arena_printf(arena, "%d", n);
  return arena_printf(arena,
                      "%s\n x = input(f32, [%s], seed=1)\n"
                      "i = input(i32, [%s], seed=2, low=0, high=10)\n %s",
                      is_symbolic ? arena_printf(arena, "n = var(10, %d, %d)", n + 7, n) : "", size,
                      size, body);
}

static void values_are_right_at_each_change_of_method(void **state) {
  (void)state;
  static const int sizes[] = {32, 33, 65, 129, 300};
  SCOPED(Arena) arena = {0};
  for (int i = 0; i < COUNT_OF(bodies); i++)
    for (int j = 0; j < 2 * COUNT_OF(sizes); j++)
      assay_program_free(judged(graph_of(bodies[i], sizes[j / 2], j % 2, &arena), NULL));
}

static double upper_cost(const char *text, AssayCost cost) {
  AssayProgram *program = compiled(text, "interp", NULL);
  int64_t lower, upper;
  assert_ok(assay_estimate(program, cost, &lower, &upper));
  assay_program_free(program);
  return (double)upper;
}

static void assert_scales(const char *small, const char *large) {
  double traffic = upper_cost(large, ASSAY_TRAFFIC) / upper_cost(small, ASSAY_TRAFFIC);
  double memory = upper_cost(large, ASSAY_PEAK) / upper_cost(small, ASSAY_PEAK);
  if (traffic > 15 || memory > 12)
    fail_msg("%.1f times the traffic and %.1f times the memory:\n%.300s", traffic, memory, small);
}

static void ten_times_the_size_costs_about_ten_times_as_much(void **state) {
  (void)state;
  SCOPED(Arena) arena = {0};
  for (int i = 0; i < 2 * COUNT_OF(bodies); i++)
    assert_scales(graph_of(bodies[i / 2], 2000, i % 2, &arena),
                  graph_of(bodies[i / 2], 20000, i % 2, &arena));
}

static const char *join_of(int parts, Arena *arena) {
  Text text = {.arena = arena};
  for (int i = 0; i < parts; i++) text_printf(&text, "x%d = input(f32, [2, 3], seed=%d)\n", i, i);
  for (int i = 0; i < parts; i++) text_printf(&text, i ? ", x%d" : "y = concat(x%d", i);
  text_puts(&text, ", axis=1)");
  return text.chars;
}

static void the_parts_of_a_long_concat_share_one_kernel(void **state) {
  (void)state;
  SCOPED(Arena) arena = {0};
  AssayProgram *program = judged(join_of(50, &arena), NULL);
  assert_int_equal(instructions_of(program, OP_LOAD), 1);
  assert_int_equal(launches_of(program), 50);
  assay_program_free(program);
  assert_scales(join_of(50, &arena), join_of(500, &arena));
}

static void attention_is_one_kernel_that_stores_no_scores(void **state) {
  (void)state;
  AssayProgram *program =
      judged("x = input(f32, [2, 150, 8], seed=1)\n y = attention(x, x, x, causal=true)", NULL);
  assert_int_equal(launches_of(program), 1);
  assert_int_equal(exact_cost(program, ASSAY_PEAK), 2 * (2 * 150 * 8) * sizeof(float));
  assay_program_free(program);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(values_are_right_at_each_change_of_method),
      cmocka_unit_test(ten_times_the_size_costs_about_ten_times_as_much),
      cmocka_unit_test(the_parts_of_a_long_concat_share_one_kernel),
      cmocka_unit_test(attention_is_one_kernel_that_stores_no_scores),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
