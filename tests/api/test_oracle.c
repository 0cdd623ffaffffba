// The oracle's public interface, as a C program uses it.
#include <math.h>
#include <string.h>

#include "assay/oracle.h"
#include "tests/support/graphs.h"

#define DOT "a = input(f32, [2, 64])\nb = input(f32, [64, 2])\ny = matmul(a, b)\n"
#define OPTIONS(...) ((const char *[]){__VA_ARGS__, NULL})

static AssayOracle *oracle_of(const char *text, const AssayTensor *inputs, int count,
                              const char *const *options) {
  AssayGraph *graph = assay_graph_parse(text);
  AssayOracle *oracle = assay_oracle_new(graph, inputs, count, options);
  assay_graph_free(graph);
  return oracle;
}

static void assert_refused(const void *handle, const char *cause) {
  assert_null(handle);
  assert_int_equal(assay_error(), ASSAY_INVALID);
  if (!strstr(assay_error_message(), cause)) fail_msg("%s", assay_error_message());
}

typedef struct {
  int runs, gives_up_at;
  bool drops_a_term, spoils_an_input;
} Kernel;

static void multiply(const float *a, const float *b, int depth, float *y) {
  for (int at = 0; at < 4; at++) {
    y[at] = 0;
    for (int k = 0; k < depth; k++) y[at] += a[at / 2 * 64 + k] * b[k * 2 + at % 2];
  }
}

static int dot(const AssayCall *call) {
  Kernel *kernel = call->context;
  multiply(call->inputs[0].data, call->inputs[1].data, 64 - kernel->drops_a_term,
           call->outputs[0].data);
  if (kernel->spoils_an_input) *(float *)call->inputs[0].data += 1;
  return ++kernel->runs == kernel->gives_up_at ? 7 : 0;
}

static void enclosures_name_every_kind_of_member(void **state) {
  (void)state;
  float x[] = {4, -1, INFINITY, 2};
  AssayOracle *oracle = oracle_of("y = sqrt(x)\ni = cast(x, i8)\ne = exp(x)",
                                  &(AssayTensor){NULL, ASSAY_F32, 1, {4}, x}, 1, NULL);
  x[0] = 0; // the oracle has its own copy
  AssayEnclosure out[4];
  assert_int_equal(assay_enclose(oracle, "y", out, 4), ASSAY_OK);
  assert_true(out[0].low == 2 && out[0].high == 2 && !out[0].flags);
  assert_true(isnan(out[1].low) && out[1].flags == ASSAY_MAY_BE_NAN);
  assert_int_equal(out[2].flags, ASSAY_MAY_BE_PLUS_INFINITY);
  assert_int_equal(assay_enclose(oracle, "i", out, 4), ASSAY_OK);
  assert_true(out[1].low == -1 && out[1].high == -1 && out[2].flags == ASSAY_UNSPECIFIED);
  assert_int_equal(assay_enclose(oracle, "e", out, 4), ASSAY_OK);
  assert_true(out[3].low < exp(2) && exp(2) < out[3].high && out[3].high - out[3].low < 1e-5);
  assert_int_equal(assay_enclose(oracle, "e", out, 3), ASSAY_INVALID);
  assert_int_equal(assay_enclose(oracle, "nothing", out, 4), ASSAY_INVALID);
  assay_oracle_free(oracle);
}

static void a_result_is_judged_and_its_wrong_elements_are_marked(void **state) {
  (void)state;
  AssayOracle *oracle = oracle_of(DOT, NULL, 0, NULL);
  assert_null(assay_oracle_input(oracle, 2));
  float y[4];
  multiply(assay_oracle_input(oracle, 0)->data, assay_oracle_input(oracle, 1)->data, 64, y);
  AssayTensor result = *assay_oracle_output(oracle, 0);
  result.data = y;
  AssayReport *report = assay_judge(oracle, &result, 1);
  assert_int_equal(assay_report_verdict(report), ASSAY_PASS);
  assert_true(assay_report_resolution(report) > 0 && assay_report_resolution(report) < 1e-3);
  assert_true(!assay_report_wrong(report) && !assay_report_input(report, 0));
  assay_report_free(report);

  y[2] += 1;
  report = assay_judge(oracle, &result, 1);
  assay_oracle_free(oracle); // a report needs it no more
  assert_int_equal(assay_report_verdict(report), ASSAY_FAIL);
  assert_memory_equal(assay_report_wrong(report)->data, "\0\0\1\0", 4);
  assert_memory_equal(assay_report_result(report)->data, y, sizeof y);
  assert_string_equal(assay_report_input(report, 1)->name, "b");
  assert_non_null(strstr(assay_report_text(report), "y[1, 0]: got"));
  assert_non_null(strstr(assay_report_json(report), "\"first_wrong\": \"y\""));
  assay_report_free(report);
}

static AssayVerdict verdict_of(AssayReport *report) {
  AssayVerdict verdict = assay_report_verdict(report);
  assay_report_free(report);
  return verdict;
}

static void nothing_given_is_no_pass(void **state) {
  (void)state;
  AssayOracle *oracle = oracle_of(DOT, NULL, 0, OPTIONS("partial=on"));
  assert_int_equal(verdict_of(assay_judge(oracle, NULL, 0)), ASSAY_INCONCLUSIVE);
  assert_int_equal(assay_report_verdict(NULL), ASSAY_NOT_CHECKED);
  assay_oracle_free(oracle);
  oracle = oracle_of(DOT, NULL, 0, OPTIONS("profile=assay-profile 1\nops -matmul"));
  assert_int_equal(verdict_of(assay_probe(oracle, dot, &(Kernel){0})), ASSAY_NOT_CHECKED);
  assay_oracle_free(oracle);
}

static void a_kernel_is_probed_until_it_fails_or_gives_up(void **state) {
  (void)state;
  float zeros[128] = {0}; // on which a dropped term changes nothing
  AssayTensor inputs[] = {{"b", ASSAY_F32, 2, {64, 2}, zeros}, {"a", ASSAY_F32, 2, {2, 64}, zeros}};
  AssayOracle *oracle = oracle_of(DOT, inputs, 2, NULL);
  assert_string_equal(assay_oracle_input(oracle, 0)->name, "b");
  assay_oracle_free(oracle);
  oracle = oracle_of(DOT, (AssayTensor[]){inputs[1], inputs[0]}, 2, NULL);
  assert_int_equal(verdict_of(assay_probe(oracle, dot, &(Kernel){0})), ASSAY_PASS);
  assert_int_equal(verdict_of(assay_probe(oracle, dot, &(Kernel){.spoils_an_input = true})),
                   ASSAY_FAIL);
  AssayReport *report = assay_probe(oracle, dot, &(Kernel){.drops_a_term = true});
  assert_non_null(strstr(assay_report_text(report), "on the probe signs"));
  assert_true(*(float *)assay_report_input(report, 0)->data != 0);
  assay_report_free(report);

  Kernel quitter = {.gives_up_at = 2};
  assert_null(assay_probe(oracle, dot, &quitter));
  assert_true(assay_error() == ASSAY_UNAVAILABLE && quitter.runs == 2);
  assert_non_null(strstr(assay_error_message(), "returned 7"));
  assay_oracle_free(oracle);
}

static void a_plan_hands_out_the_same_probes(void **state) {
  (void)state;
  AssayOracle *oracle = oracle_of(DOT, NULL, 0, NULL);
  AssayReport *whole = assay_probe(oracle, dot, &(Kernel){0});
  AssayPlan *plan = assay_plan_new(oracle);
  const AssayOracle *probe;
  const char *name;
  int count = 0, caught = 0;
  for (; assay_plan_next(plan, &probe, &name) == ASSAY_OK && probe; count++) {
    assert_non_null(strstr(assay_report_json(whole), name));
    float y[4];
    AssayTensor result = {NULL, ASSAY_F32, 2, {2, 2}, y};
    for (int depth = 63; depth <= 64; depth++) {
      multiply(assay_oracle_input(probe, 0)->data, assay_oracle_input(probe, 1)->data, depth, y);
      bool fails = verdict_of(assay_judge(probe, &result, 1)) == ASSAY_FAIL;
      assert_false(fails && depth == 64);
      caught += fails;
    }
  }
  assert_true(count >= 5 && caught >= 2);
  assay_plan_free(plan);
  assay_plan_free(assay_plan_new(oracle)); // one that never started
  assay_report_free(whole);
  assay_oracle_free(oracle);
}

static void bad_arguments_are_named(void **state) {
  (void)state;
  float data[128] = {0};
  AssayTensor a = {NULL, ASSAY_F32, 2, {2, 64}, data};
  assert_refused(oracle_of(DOT, &a, 1, NULL), "b has no contents");
  assert_refused(oracle_of(DOT, (AssayTensor[]){a, a}, 2, NULL), "its data is f32[2, 64]");
  assert_refused(oracle_of(DOT, (AssayTensor[]){a, a, a}, 3, NULL), "2 inputs, but 3");
  assert_refused(oracle_of(DOT, NULL, 2, NULL), "the list of inputs");
  assert_refused(oracle_of("y = neg(x)", &(AssayTensor){NULL, ASSAY_F32, 9, {0}, data}, 1, NULL),
                 "rank is 9");
  assert_refused(oracle_of("y = neg(x)", &(AssayTensor){NULL, ASSAY_F32, 1, {2}, NULL}, 1, NULL),
                 "its data is NULL");
  assert_refused(oracle_of("y = not(x)", &(AssayTensor){NULL, ASSAY_BOOL, 0, {0}, "\2"}, 1, NULL),
                 "which no bool has");
  const char *options[][2] = {{"profile=none.profile", "none.profile"},
                              {"resolution=2", "share"},
                              {"only=sines", "no probe named"},
                              {"fixed=2", "position"},
                              {"constant=y", "not among the inputs"},
                              {"speed=1", "no option"},
                              {"formula", "NAME=VALUE"}};
  for (int i = 0; i < COUNT_OF(options); i++)
    assert_refused(oracle_of(DOT, NULL, 0, OPTIONS(options[i][0])), options[i][1]);
  assert_refused(oracle_of("y = nag(1)", NULL, 0, NULL), "nag");
  assert_refused(assay_oracle_import("no model", 8, NULL, 0, NULL), "ONNX");
  assert_refused(assay_oracle_read("no.graph", NULL, 0, NULL), "no.graph");
}

static void statements_are_typed_as_they_are_built(void **state) {
  (void)state;
  AssayGraph *graph = assay_graph_new();
  AssayTyper *typer = assay_typer_new(graph);
  AssayValue *x = assay_input(graph, "x", ASSAY_BF16, "[3, 5]");
  AssayTensor type;
  assert_int_equal(assay_typer_type(typer, assay_unary(graph, "argmax", x, "axis=0"), &type),
                   ASSAY_OK);
  assert_true(type.dtype == ASSAY_I64 && type.rank == 1 && type.shape[0] == 5);
  assert_int_equal(assay_typer_type(typer, assay_binary(graph, "matmul", x, x), &type),
                   ASSAY_INVALID);
  assay_typer_free(typer);
  assay_graph_free(graph);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(enclosures_name_every_kind_of_member),
      cmocka_unit_test(a_result_is_judged_and_its_wrong_elements_are_marked),
      cmocka_unit_test(nothing_given_is_no_pass),
      cmocka_unit_test(a_kernel_is_probed_until_it_fails_or_gives_up),
      cmocka_unit_test(a_plan_hands_out_the_same_probes),
      cmocka_unit_test(bad_arguments_are_named),
      cmocka_unit_test(statements_are_typed_as_they_are_built),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
