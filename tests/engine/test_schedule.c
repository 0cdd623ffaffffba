// Fusion, shared functions, the memory plan and devices. The oracle judges the values first.
#include "tests/support/compiled.h"

static void assert_launches_at_most(const char *text, int most) {
  AssayProgram *p = judged(text, NULL);
  assert_in_range(launches_of(p), 1, most);
  assay_program_free(p);
}

static void ten_elementwise_ops_are_one_kernel(void **state) {
  (void)state;
  assert_launches_at_most(
      "x = input(f32, [4, 8], seed=1)\n w = input(f32, [8], seed=2)\n"
      "a = add(x, w)\n b = mul(a, a)\n c = sqrt(b)\n d = neg(c)\n e = exp2(d)\n"
      "f = sub(e, x)\n g = abs(f)\n h = maximum(g, w)\n i = div(h, 3)\n j = sin(i)",
      1);
}

static void softmax_is_at_most_three_kernels(void **state) {
  (void)state;
  assert_launches_at_most("x = input(f32, [16, 32], seed=1)\n y = softmax(x)", 3);
  assert_launches_at_most("x = input(f16, [16, 32], seed=1)\n y = softmax(x, 0)", 3);
}

static void matmul_with_bias_and_relu_is_one_kernel(void **state) {
  (void)state;
  assert_launches_at_most(
      "x = input(f32, [8, 16], seed=1)\n w = input(f32, [16, 4], seed=2)\n"
      "b = input(f32, [4], seed=3)\n h = matmul(x, w)\n y = add(h, b)\n z = relu(y)",
      1);
}

static int64_t perceptron_flops(const char *flags, const char *outputs) {
  Arena arena = {0};
  AssayProgram *p = judged(
      arena_printf(
          &arena,
          "func layer(x, w, b) {\n h = matmul(x, w)\n y = add(h, b)\n z = relu(y)\n return z\n}\n"
          "x = input(f32, [16, 24], seed=1)\n"
          "w1 = input(f32, [24, 32], seed=2)\n b1 = input(f32, [32], seed=3)\n"
          "w2 = input(f32, [32, 12], seed=4)\n b2 = input(f32, [12], seed=5)\n"
          "h = call(layer, x, w1, b1%s)\n y = call(layer, h, w2, b2%s)\n"
          "squares = mul(y, y)\n loss = mean(squares)\n dx = grad(loss, x)\n"
          "dw1 = grad(loss, w1)\n db1 = grad(loss, b1)\n"
          "dw2 = grad(loss, w2)\n db2 = grad(loss, b2)\n output %s",
          flags, flags, outputs),
      NULL);
  int64_t flops = exact_cost(p, ASSAY_FLOPS);
  assay_program_free(p);
  arena_free(&arena);
  return flops;
}

static void a_gradient_costs_at_most_three_and_a_half_forward_passes(void **state) {
  (void)state;
  static const char *const flags[] = {"", ", precompile=true", ", precompile_backward=true",
                                      ", precompile=true, precompile_backward=true"};
  for (int i = 0; i < COUNT_OF(flags); i++) {
    int64_t forward = perceptron_flops(flags[i], "loss");
    assert_in_range(forward, 2 * 16 * 32 * (24 + 12), 3 * 16 * 32 * (24 + 12));
    assert_in_range(perceptron_flops(flags[i], "loss, dx, dw1, db1, dw2, db2"), 2 * forward,
                    7 * forward / 2);
  }
}

static void calls_that_differ_in_buffers_or_vars_share_their_kernels(void **state) {
  (void)state;
  AssayProgram *p = judged(
      "func f(x) {\n s = sum(x)\n y = mul(x, s)\n t = cumsum(y, 0)\n return t\n}\n"
      "n = var(1, 4, 2)\n m = var(1, 4, 3)\n"
      "a = input(i32, [n], seed=1)\n b = input(i32, [n], seed=2)\n c = input(i32, [m], seed=3)\n"
      "p = call(f, a, precompile=true)\n q = call(f, b, precompile=true)\n"
      "r = call(f, c, precompile=true)",
      NULL);
  const Plan *plan = &p->program->plan;
  assert_int_equal(p->program->tensors.functions.count, 1);
  assert_int_equal(launches_of(p), 3 * plan->kernels.count);
  for (int i = 0; i < 3; i++)
    assert_int_not_equal(plan->buffers.items[plan->outputs.items[i]].allocation,
                         plan->buffers.items[plan->outputs.items[(i + 1) % 3]].allocation);

  assert_ok(assay_set_input(p, "a", ASSAY_I32, (int32_t[]){1, 2}, 2));
  assert_ok(assay_set_input(p, "b", ASSAY_I32, (int32_t[]){3, 4}, 2));
  assert_ok(assay_set_input(p, "c", ASSAY_I32, (int32_t[]){1, 1, 2}, 3));
  assert_ok(assay_run(p));
  assert_elements(p, "p", "3 9");
  assert_elements(p, "q", "21 49");
  assert_elements(p, "r", "4 8 16");
  assay_program_free(p);
}

static void the_planner_reuses_buffers(void **state) {
  (void)state;
  AssayProgram *p =
      judged("func step(x) {\n f = flip(x, [0])\n s = add(f, 1)\n y = contiguous(s)\n return y\n}\n"
             "x = input(f32, [256], seed=1)\n a = call(step, x)\n b = call(step, a)\n"
             "c = call(step, b)\n d = call(step, c)\n e = call(step, d)\n f = call(step, e)",
             NULL);
  assert_int_equal(launches_of(p), 6);
  assert_int_equal(p->program->plan.buffers.count, 7);
  assert_int_equal(p->program->plan.allocations.count, 3);
  assert_int_equal(exact_cost(p, ASSAY_PEAK), 3 * 1024);
  assay_program_free(p);
}

static void a_sum_over_a_sharded_axis_reduces_across_devices(void **state) {
  (void)state;
  AssayProgram *p =
      judged("x = input(i32, [8, 2], values=[1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16])\n"
             "s = shard(x, 4, 0)\n y = sum(s, [0])",
             NULL);
  assert_ok(assay_run(p));
  assert_elements(p, "y", "64 72");
  const Plan *plan = &p->program->plan;
  unsigned computed_on = 0, sent_a_partial_sum = 0;
  LIST_EACH (Step, step, plan->steps) {
    const PlanBuffer *written = &plan->buffers.items[step->buffers[0]];
    if (step->kind == STEP_LAUNCH) computed_on |= 1U << written->device;
    if (step->kind == STEP_COPY && uop_is_int(written->elements, 2))
      sent_a_partial_sum |= 1U << plan->buffers.items[step->buffers[1]].device;
  }
  assert_int_equal(computed_on, 0xf);
  assert_int_equal(sent_a_partial_sum | 1, 0xf);
  assay_program_free(p);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(ten_elementwise_ops_are_one_kernel),
      cmocka_unit_test(softmax_is_at_most_three_kernels),
      cmocka_unit_test(matmul_with_bias_and_relu_is_one_kernel),
      cmocka_unit_test(a_gradient_costs_at_most_three_and_a_half_forward_passes),
      cmocka_unit_test(calls_that_differ_in_buffers_or_vars_share_their_kernels),
      cmocka_unit_test(the_planner_reuses_buffers),
      cmocka_unit_test(a_sum_over_a_sharded_axis_reduces_across_devices),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
