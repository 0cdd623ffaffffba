// Graphs through the C API: building, calling, binding and running.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/programs.h"

static const float ramp[] = {1, 2, 3, 4, 5, 6};

static void built_ops_are_those_of_the_text_form(void **state) {
  (void)state;
  AssayGraph *g = assay_graph_new();
  AssayValue *n = assay_var(g, "n", 1, 3, 2);
  assay_name(g, assay_binary(g, "mul", n, assay_int(g, 2)), "m");
  AssayValue *x = assay_input(g, "x", ASSAY_F32, "[n, 2]");
  AssayValue *top = assay_unary(g, "TopK", assay_unary(g, "reshape", x, "[m] # flat"), "k=2");
  AssayValue *picked[] = {assay_bool(g, 1), top, assay_float(g, -0.0)};
  assay_op(g, "where", picked, 3, NULL);
  assay_binary(g, "and", assay_op(g, "arange", NULL, 0, "u64, 2"), assay_uint(g, UINT64_MAX));
  assay_name(g, assay_result(g, top, 1), "where_from");
  Graph *built = parse_valid(assay_graph_text(g));
  Graph *parsed = parse_valid("n = var(1, 3, 2)\n m = mul(n, 2)\n x = input(f32, [n, 2])\n"
                              "_3 = reshape(x, [m])\n _4, where_from = topk(_3, 2)\n"
                              "_6 = where(true, _4, -0.0)\n _7 = arange(u64, 2)\n"
                              "_8 = and(_7, 18446744073709551615)");
  assert_same_graph(built, parsed);
  graph_free(built);
  graph_free(parsed);

  AssayProgram *p = compiled_graph(g, "cpu-quick", NULL);
  assert_ok(assay_set_input(p, "x", ASSAY_F32, ramp, 4));
  assert_ok(assay_run(p));
  assert_elements(p, "where_from", "3 2");
  assert_string_equal(assay_input_name(p, 0), "x");
  assert_string_equal(assay_output_name(p, 2), "_8");
  assert_null(assay_output_name(p, 3));
  assay_program_free(p);
}

static void every_op_can_be_built(void **state) {
  (void)state;
  static const char *const samples[][2] = {{"dtype", "f32"},       {"shape", "[1]"},
                                           {"axes", "[0]"},        {"widths", "[[0, 1]]"},
                                           {"bounds", "[[0, 1]]"}, {"replacement", "true"}};
  for (GraphOp op = 0; (int)op < GRAPH_OP_COUNT; op++) {
    if (op == GRAPH_CALL) continue;
    char arguments[128] = "", words[128];
    snprintf(words, sizeof words, "%s", graph_op_info[op].signature);
    for (char *word = strtok(words, " "); word && !strchr(word, '?'); word = strtok(NULL, " ")) {
      const char *value = "1";
      for (int i = 0; i < COUNT_OF(samples); i++)
        if (strcmp(samples[i][0], word) == 0) value = samples[i][1];
      snprintf(strchr(arguments, 0), 40, "%s=%s,", word, value);
    }
    AssayGraph *g = assay_graph_new();
    AssayValue *x = assay_input(g, "x", ASSAY_F32, "[1]");
    int count = abs(graph_op_info[op].operands);
    assay_op(g, graph_op_info[op].name, (AssayValue *[]){x, x, x}, count, arguments);
    if (!assay_graph_text(g)) fail_with_latest_error(graph_op_info[op].name);
    Graph *built = parse_valid(assay_graph_text(g));
    assert_int_equal(built->main.nodes.items[1].op, op);
    assert_int_equal(built->main.nodes.items[1].operands.count, count);
    graph_free(built);
    assay_graph_free(g);
  }
}

// Builds on parsed text, which leaves `x` free.
static AssayGraph *with_function(AssayValue **x, AssayValue **y) {
  AssayGraph *g = assay_graph_parse("n = var(1, 6, 2)\n y = add(x, x)");
  *x = assay_input(g, "x", ASSAY_F32, "[n]");
  *y = assay_find(g, "y");
  assay_function(g, "f", (const char *[]){"a", "b"}, 2);
  AssayValue *ab[] = {assay_find(g, "a"), assay_find(g, "b")};
  AssayValue *results[] = {assay_op(g, "sub", ab, 2, NULL), assay_op(g, "concat", ab, 2, NULL)};
  assay_return(g, results, 2);
  return g;
}

static void a_call_places_its_outputs_and_keeps_vars_in_their_shapes(void **state) {
  (void)state;
  static const int layouts[][4] = {{0, 1, 2, 3}, {0, 2, 1, 3}, {1, 3, 0, 2}, {2, 3, 0, 1}};
  for (int i = 0; i < 2 * COUNT_OF(layouts); i++) {
    const int *at = layouts[i / 2];
    AssayValue *list[4] = {0};
    AssayGraph *g = with_function(&list[at[2]], &list[at[3]]);
    assert_ok(assay_call(g, "f", list, 4, i == 7 ? NULL : at, 2, i % 2 ? "precompile=true" : NULL));
    assay_name(g, list[at[0]], "difference");
    assay_name(g, list[at[1]], "joined");
    AssayProgram *p = compiled_graph(g, "cpu-quick", OPTIONS("spec=4"));
    for (int n = 1; n <= 3; n += 2) {
      assert_ok(assay_set_var(p, "n", n));
      assert_ok(assay_set_input(p, "x", ASSAY_F32, ramp, n));
      assert_ok(assay_run(p));
      assert_elements(p, "difference", n == 1 ? "-1" : "-1 -2 -3");
      assert_elements(p, "joined", n == 1 ? "1 2" : "1 2 3 2 4 6");
    }
    assay_program_free(p);
  }
}

static void output_positions_must_ascend(void **state) {
  (void)state;
  static const struct {
    int count, positions[2], output_count;
    const char *cause;
  } cases[] = {{4, {2, 0}, 2, "must ascend, but 0 follows 2"},
               {4, {1, 1}, 2, "must ascend, but 1 follows 1"},
               {4, {-1, 1}, 2, "position -1 is outside"},
               {4, {0, 4}, 2, "position 4 is outside"},
               {3, {0, 1}, 2, "it needs a list of 4"},
               {4, {0, 1}, 1, "with 2 for outputs"}};
  AssayProgram *p =
      compiled("a = input(i8, [])\n b = input(i8, [])\n c = neg(a)\n d = neg(b)", "interp", NULL);
  for (int i = 0; i < COUNT_OF(cases); i++) {
    AssayValue *list[4] = {0};
    AssayGraph *g = with_function(&list[2], &list[3]);
    assert_refused(
        assay_call(g, "f", list, cases[i].count, cases[i].positions, cases[i].output_count, NULL),
        ASSAY_INVALID, cases[i].cause);
    assay_graph_free(g);
    char c[4] = {0};
    assert_refused(assay_run_with(p, (void *[]){c, c + 1, c + 2, c + 3}, (size_t[]){1, 1, 1, 1},
                                  cases[i].count, cases[i].positions, cases[i].output_count),
                   ASSAY_INVALID, cases[i].cause);
  }
  assay_program_free(p);
}

static const char counter[] =
    "count = input(i32, [2], values=[1, 2])\n step = input(i32, [], values=[10])\n"
    "next = add(count, step)\n new = assign(count, next)\n old = neg(count)\n output old";

static void an_assigned_input_lasts_from_run_to_run(void **state) {
  (void)state;
  FOR_EACH_BACKEND(backend) {
    AssayProgram *p = compiled(counter, *backend, NULL);
    assert_elements(p, "count", "1 2");
    assert_ok(assay_run(p));
    assert_ok(assay_verify(p));
    assert_ok(assay_set_input(p, "step", ASSAY_I32, &(int32_t){100}, 1));
    assert_ok(assay_run(p));
    assert_elements(p, "count", "111 112");
    assert_elements(p, "old", "-11 -12");

    int32_t count[] = {5, 6}, old[2];
    static const int32_t step = 1; // in memory that cannot be written
    assert_ok(assay_run_with(p, (void *[]){count, old, (void *)&step}, (size_t[]){8, 8, 4}, 3,
                             (int[]){1}, 1));
    assert_memory_equal(count, ((int32_t[]){6, 7}), 8);
    assert_memory_equal(old, ((int32_t[]){-5, -6}), 8);
    assert_elements(p, "count", "111 112");
    assay_program_free(p);
  }
}

static void a_file_is_read_and_trained(void **state) {
  (void)state;
  AssayProgram *p = compiled_graph(assay_graph_read("corpus/graph/perceptron-training-step.graph"),
                                   "cpu-quick", NULL);
  float first = 0, last = 0;
  for (int step = 0; step < 300; step++) {
    assert_ok(assay_run(p));
    assert_ok(assay_get(p, "loss", ASSAY_F32, step ? &last : &first, 1));
  }
  assert_true(last < first / 20);
  assay_program_free(p);
}

// Within the bound, up to it on both sides, and with the variance of a uniform distribution.
static void assert_uniform(AssayProgram *p, const char *name, AssayInitialiser how, double bound) {
  assert_ok(assay_initialise(p, name, how, 7));
  size_t count;
  double *x = elements_of(p, name, &count), least = 0, most = 0, squares = 0;
  for (size_t i = 0; i < count; i++)
    least = fmin(least, x[i] / bound), most = fmax(most, x[i] / bound), squares += x[i] * x[i];
  free(x);
  assert_true(-1.0001 < least && least < -0.99 && 0.99 < most && most < 1.0001);
  assert_true(fabs(3 * squares / (double)count / (bound * bound) - 1) < 0.05);
}

static void initialisers_scale_with_the_shape(void **state) {
  (void)state;
  AssayProgram *p =
      compiled("n = var(0, 100, 100)\n w = input(f32, [n, 36])\n c = input(f64, [50, 6, 4, 4])\n"
               "h = input(bf16, [2])\n b = input(bool, [2])",
               "interp", NULL);
  assert_uniform(p, "w", ASSAY_SCALED_UNIFORM, 1 / 60.0);
  assert_uniform(p, "w", ASSAY_FAN_IN_UNIFORM, sqrt(0.06));
  assert_uniform(p, "c", ASSAY_FAN_IN_UNIFORM, 0.25);
  assert_ok(assay_set_var(p, "n", 64));
  assert_uniform(p, "w", ASSAY_SCALED_UNIFORM, 1 / 48.0);
  assert_ok(assay_set_var(p, "n", 0));
  assert_ok(assay_initialise(p, "w", ASSAY_FAN_IN_UNIFORM, 0));

  uint16_t draws[3][2];
  for (int i = 0; i < 3; i++) {
    assert_ok(assay_initialise(p, "h", ASSAY_SCALED_UNIFORM, i / 2));
    assert_ok(assay_get(p, "h", ASSAY_BF16, draws[i], 2));
  }
  assert_memory_equal(draws[0], draws[1], 4);
  assert_memory_not_equal(draws[0], draws[2], 4);
  assert_ok(assay_initialise(p, "h", ASSAY_ONES, 0));
  assert_ok(assay_initialise(p, "b", ASSAY_ZEROS, 0));
  assert_elements(p, "h", "1 1");
  assert_elements(p, "b", "0 0");
  assert_refused(assay_initialise(p, "b", ASSAY_SCALED_UNIFORM, 0), ASSAY_INVALID, "needs floats");
  assay_program_free(p);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(built_ops_are_those_of_the_text_form),
      cmocka_unit_test(every_op_can_be_built),
      cmocka_unit_test(a_call_places_its_outputs_and_keeps_vars_in_their_shapes),
      cmocka_unit_test(output_positions_must_ascend),
      cmocka_unit_test(an_assigned_input_lasts_from_run_to_run),
      cmocka_unit_test(a_file_is_read_and_trained),
      cmocka_unit_test(initialisers_scale_with_the_shape),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
