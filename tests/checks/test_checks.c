// Each check can fail: a subject misbehaves in one way, and must be reported for just that.
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "oracle/checks/check.h"
#include "oracle/subjects/registry/registry.h"
#include "tests/support/graphs.h"
#include "tests/support/layers.h"

typedef void Tamper(const Graph *graph, RunResult *result);

static Subject honest;
static Tamper *tamper;

static bool run_tampered(Prepared *prepared, RunOptions options, Arena *arena, RunResult *out,
                         Error *err) {
  bool ran = honest.run(prepared, options, arena, out, err);
  if (ran && tamper) tamper(prepared->graph, out);
  return ran;
}

static Outcome check_text(const char *backend, Tamper *how, const char *text) {
  Arena arena = {0};
  Error err;
  assert_true(subject_find(backend, &arena, &honest, &err));
  tamper = how;
  Subject subject = honest;
  subject.run = run_tampered;
  Graph *graph = parse_valid(text);
  CheckOptions options = {compile_options_default(), .extras = ALL_EXTRAS};
  Outcome outcome;
  check_graph_isolated(graph, &subject, &options, 60, &outcome);
  graph_free(graph);
  arena_free(&arena);
  return outcome;
}

static Failure expect_failure(const char *backend, Tamper *how, const char *text,
                              const char *signature) {
  assert_int_equal(check_text(backend, NULL, text).verdict, VERDICT_PASS);
  Outcome outcome = check_text(backend, how, text);
  assert_int_equal(outcome.verdict, VERDICT_FAIL);
  assert_string_equal(failure_signature(&outcome.failure).text, signature);
  return outcome.failure;
}

#define assert_mentions(failure, text) assert_non_null(strstr((failure).detail, text))

static const char plain[] = "x = input(f32, [2, 3], values=[1, 2, 3, 4, 5, 6])\n"
                            "h = neg(x)\n"
                            "y = abs(h)\n";

static const char rich[] = "func twice(a) {\n b = add(a, a)\n return b\n}\n"
                           "n = var(2, 5, 3)\n"
                           "r = arange(i32, n)\n"
                           "c = call(twice, r)\n"
                           "y = add(c, 1)\n"
                           "z = neg(r)\n";

static bool has_op(const Graph *graph, GraphOp op) {
  for (int i = 0; i < graph->main.nodes.count; i++)
    if (graph->main.nodes.items[i].op == op) return true;
  return false;
}

static void add_one(Tensor *tensor, int64_t index) {
  tensor_set_bits(tensor, index, tensor_bits(tensor, index) + 1);
}

static void one_ulp_off(const Graph *graph, RunResult *result) {
  if (graph->main.outputs.items[0] == 2) add_one(&result->outputs[0], 4);
}

static void test_one_ulp_is_a_finding(void **state) {
  (void)state;
  Failure failure = expect_failure("ref", one_ulp_off, plain, "value:ref:wrong float");
  assert_mentions(failure, "1 of 6 elements");
  assert_mentions(failure, "y[1, 1]: got 5.0000005");
  assert_mentions(failure, "1 ULP outside");
  assert_mentions(failure, "  ...\n  .X.\n");
  assert_string_equal(failure.first_wrong, "y");
}

static void always_off(const Graph *graph, RunResult *result) {
  (void)graph;
  add_one(&result->outputs[0], 0);
}

static void test_a_wrong_value_is_followed_upstream(void **state) {
  (void)state;
  Failure failure = expect_failure("ref", always_off, plain, "value:ref:wrong float");
  assert_string_equal(failure.first_wrong, "h");
  assert_string_equal(failure.site, "float neg");
}

static void change_first_input(const Graph *graph, RunResult *result) {
  (void)graph;
  add_one(&result->inputs[0], 1);
}

static void negate_last_input_element(const Graph *graph, RunResult *result) {
  (void)graph;
  tensor_set_bits(&result->inputs[0], 5, tensor_bits(&result->inputs[0], 5) ^ UINT64_C(1) << 31);
}

static void test_inputs_are_watched(void **state) {
  (void)state;
  Failure failure = expect_failure("ref", change_first_input, plain, "memory:ref:an input changed");
  assert_mentions(failure, "x[0, 1] was 2");
  failure = expect_failure("ref", negate_last_input_element, plain, "memory:ref:an input changed");
  assert_mentions(failure, "x[1, 2] was 6.0 and is -6.0");
  const char *unused_assign = "x = input(i8, [2], seed=1)\na = assign(x, 7)\ny = neg(x)\noutput y";
  failure = expect_failure("ref", change_first_input, unused_assign, "value:ref:wrong integer");
  assert_string_equal(failure.first_wrong, "a");
}

static void flatten(const Graph *graph, RunResult *result) {
  (void)graph;
  result->outputs[0].type = (TensorType){DT_F32, 1, {6}};
}

static void test_an_output_of_another_shape(void **state) {
  (void)state;
  expect_failure("ref", flatten, plain, "shape:ref:wrong shape");
}

static size_t miscounted; // a field of Cost
static int miscount;

static void miscount_a_cost(const Graph *graph, RunResult *result) {
  (void)graph;
  *(int64_t *)((char *)&result->cost + miscounted) += miscount;
}

static void test_estimates_are_checked_from_both_sides(void **state) {
  (void)state;
  static const struct {
    const char *name;
    size_t offset;
  } costs[] = {{"peak", offsetof(Cost, peak)},
               {"flops", offsetof(Cost, flops)},
               {"traffic", offsetof(Cost, traffic)},
               {"footprint", offsetof(Cost, footprint)}};
  for (int i = 0; i < 2 * COUNT_OF(costs); i++) {
    miscounted = costs[i / 2].offset;
    miscount = i % 2 ? 1 : -1;
    char signature[64];
    snprintf(signature, sizeof signature, "estimate:interp:%s estimated too %s", costs[i / 2].name,
             miscount > 0 ? "low" : "high");
    expect_failure("interp", miscount_a_cost, plain, signature);
  }
}

static void off_at_size_five(const Graph *graph, RunResult *result) {
  if (result->outputs[0].type.shape[0] == 5) always_off(graph, result);
}

static void off_at_size_two(const Graph *graph, RunResult *result) {
  if (result->outputs[0].type.shape[0] == 2) always_off(graph, result);
}

static void test_both_ends_of_a_var_are_tried(void **state) {
  (void)state;
  const char *signature = "rebinding:ref:wrong integer";
  assert_mentions(expect_failure("ref", off_at_size_five, rich, signature), "--var n=5");
  assert_mentions(expect_failure("ref", off_at_size_two, rich, signature), "--var n=2");
  // In these ranges, a binding that is drawn between the ends does not hit one by luck.
  expect_failure("ref", off_at_size_two, "n = var(2, 5000, 3)\ny = arange(i32, n)", signature);
  expect_failure("ref", off_at_size_five,
                 "n = var(0, 5000, 3)\nm = sub(5005, n)\ny = arange(i32, m)", signature);
}

static VariantKind spoiled;

static void off_in_one_variant(const Graph *graph, RunResult *result) {
  const ValueList *outputs = &graph->main.outputs;
  const bool is_variant[VARIANT_KINDS] = {
      [VARIANT_BUFFERS] = has_op(graph, GRAPH_INPUT),
      [VARIANT_CONTIGUOUS] = has_op(graph, GRAPH_CONTIGUOUS),
      [VARIANT_MORE_OUTPUTS] = outputs->count > 2,
      [VARIANT_INLINED] = !has_op(graph, GRAPH_CALL),
      [VARIANT_FIXED_VARS] = has_op(graph, GRAPH_MUL),
      [VARIANT_REVERSED_OUTPUTS] = outputs->items[0] > outputs->items[1],
  };
  if (is_variant[spoiled]) add_one(&result->outputs[outputs->count - 1], 0);
}

static void test_every_variant_is_judged(void **state) {
  (void)state;
  for (spoiled = 0; spoiled < VARIANT_KINDS; spoiled++)
    assert_mentions(expect_failure("ref", off_in_one_variant, rich, "variant:ref:wrong integer"),
                    variant_name(spoiled));
}

// Both operands are one value, so inlining must keep the two parameters apart for `grad`.
static void test_inlining_keeps_parameters_distinct(void **state) {
  (void)state;
  Outcome outcome = check_text("ref", NULL,
                               "func f(a, b) {\n p = mul(a, b)\n g = grad(p, a)\n return g, g\n}\n"
                               "x = const(f32, 3)\nr, s = call(f, x, x)\nexpect r = [3]\n");
  assert_int_equal(outcome.verdict, VERDICT_PASS);
  assert_int_equal(outcome.tally.variants, 5);
}

static void crash(const Graph *graph, RunResult *result) {
  (void)graph, (void)result;
  signal(SIGSEGV, SIG_DFL); // cmocka would catch it
  raise(SIGSEGV);
}

static void break_an_invariant(const Graph *graph, RunResult *result) {
  (void)result;
  UNREACHABLE("node %d of 'y' is not f32[2, 3] at neg.f32(x)", graph->main.nodes.count);
}

static void leave_quietly(const Graph *graph, RunResult *result) {
  (void)graph, (void)result;
  _exit(0);
}

static void test_a_dying_subject(void **state) {
  (void)state;
  expect_failure("ref", crash, plain, "crash:ref:Segmentation fault in a kernel");
  expect_failure("ref", break_an_invariant, plain,
                 "crash:ref:broken invariant: node _ of _ is not f32_ at neg.f32");
  expect_failure("ref", leave_quietly, plain, "crash:ref:exit without an answer");
}

static void test_restarts_locate_a_wrong_layer(void **state) {
  (void)state;
  const Network network = {.layers = 8, .width = 64, .batch = 2};
  const ExtraChecks restarts = {.restarts = true};
  Outcome outcome;
  network_check(network, NO_LAYER, restarts, &outcome);
  assert_int_equal(outcome.verdict, VERDICT_PASS);
  network_check(network, network.layers - 1, (ExtraChecks){0}, &outcome);
  assert_int_equal(outcome.verdict, VERDICT_INCONCLUSIVE); // too deep to see end to end
  for (int layer = 0; layer < network.layers; layer++) {
    network_check(network, layer, restarts, &outcome);
    assert_int_equal(network_blamed_layer(&outcome), layer);
  }
}

// An emulated shuffle takes 20 times as long as an emulated flop, and this kernel does little else.
static void the_time_limit_allows_for_emulated_shuffles(void **state) {
  (void)state;
  enum { SHUFFLES = 256 * 32 * 5 };
  SCOPED(Arena) arena = {0};
  Subject subject;
  assert_true(subject_find("cuda-emu", &arena, &subject, &(Error){0}));
  SCOPED(Graph) *graph = parse_valid("x = input(i32, [256, 2], seed=1)\ny = sum(x, 1)\n");
  Activity activity = {0};
  CheckOptions options = {compile_options_default(), .activity = &activity};
  options.compile.opt = OPT_LIST;
  options.compile.opt_list = "pad:1:32,shuffle:1:32";
  Outcome outcome;
  check_graph(graph, &subject, &options, (PriorWork){0}, &outcome);
  assert_int_equal(outcome.verdict, VERDICT_PASS);
  assert_true(activity.allowed_seconds >= 4 * SHUFFLES * subject.seconds_a_meeting);
  assert_true(subject.seconds_a_meeting > 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_time_limit_allows_for_emulated_shuffles),
      cmocka_unit_test(test_one_ulp_is_a_finding),
      cmocka_unit_test(test_a_wrong_value_is_followed_upstream),
      cmocka_unit_test(test_inputs_are_watched),
      cmocka_unit_test(test_an_output_of_another_shape),
      cmocka_unit_test(test_estimates_are_checked_from_both_sides),
      cmocka_unit_test(test_both_ends_of_a_var_are_tried),
      cmocka_unit_test(test_every_variant_is_judged),
      cmocka_unit_test(test_inlining_keeps_parameters_distinct),
      cmocka_unit_test(test_a_dying_subject),
      cmocka_unit_test(test_restarts_locate_a_wrong_layer),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
