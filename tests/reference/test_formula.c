// A graph that is read as a formula still admits what it computes as it is written, and its
// written-out layers become fused ops.
#include <stdlib.h>

#include "engine/graph/text.h"
#include "fuzz/generate/generate.h"
#include "oracle/formula/formula.h"
#include "oracle/reference/interface/accept.h"
#include "oracle/verdict/compare.h"
#include "tests/support/graphs.h"

static int graphs = 1500;

static Profile formula_profile(void) {
  Profile profile = profile_strict();
  profile.is_formula = true;
  return profile;
}

static Graph *as_formula(const Graph *written) {
  Graph *graph = graph_clone(written);
  ValueList inputs = {0};
  LIST_EACH (const GraphNode, node, graph->main.nodes)
    if (node->op == GRAPH_INPUT) LIST_PUSH(&graph->arena, &inputs, node->result);
  Error err;
  if (!formula_read(graph, &inputs, &err)) fail_msg("%s\n%s", err.message, graph_to_text(written));
  return graph;
}

// Gives the number of outputs that were compared.
static int assert_admits_written(const Graph *written, const Graph *formula) {
  Profile strict = profile_strict(), profile = formula_profile();
  SCOPED(Reference) *exact = reference_accept(written, &strict, &(Error){0});
  SCOPED(Reference) *reference = reference_accept(formula, &profile, &(Error){0});
  assert_non_null(reference);
  int compared = 0;
  for (int i = 0; i < written->main.outputs.count; i++) {
    ValueId output = written->main.outputs.items[i];
    const Tensor *got = reference_evaluate(exact, output, &(Error){0});
    const Enclosed *want =
        reference_enclose(reference, formula->main.outputs.items[i], &(Error){0});
    if (!got || !want) continue;
    compared++;
    assert_true(tensor_type_equal(&got->type, enclosed_type(want)));
    if (!compare_count_outside(want, got)) continue;
    Failure failure;
    compare_explain(&failure, CHECK_VALUE, "ref", written->main.values.items[output].name, want,
                    got);
    graph_print(written, stderr);
    fail_msg("%s", failure.detail);
  }
  return compared;
}

// `ref` takes these in steps that each round to the half, where a formula's steps are in f32.
static bool has_gradient_in_narrow_steps(const Graph *graph) {
  int gradients = 0;
  bool has_halves = false, has_long_adjoint = false;
  LIST_EACH (const GraphNode, node, graph->main.nodes) {
    gradients += node->op == GRAPH_GRAD;
    has_halves |= node->dtype == DT_F16 || node->dtype == DT_BF16;
    has_long_adjoint |= graph_op_is(node->op, READS_ROWS) && node->op != GRAPH_SUM &&
                        node->op != GRAPH_MATMUL && !graph_op_is(node->op, IS_FUSED);
  }
  return has_halves && gradients + (gradients && has_long_adjoint) > 1;
}

static void a_formula_admits_its_written_form(void **state) {
  (void)state;
  GenerateOptions options = generate_options_default();
  Profile traced = profile_strict(); // no tracer writes these, and no pass keeps a var a var
  traced.ops[GRAPH_CALL] = traced.ops[GRAPH_VAR] = false;
  options.profile = traced;
  int compared = 0;
  for (int seed = 0; seed < graphs; seed++) {
    SCOPED(Graph) *written = generate_graph(seed, &options, NULL);
    if (has_gradient_in_narrow_steps(written)) continue;
    SCOPED(Graph) *formula = as_formula(written);
    compared += assert_admits_written(written, formula);
  }
  assert_true(compared > graphs);
}

static const GraphNode *find_op(const Graph *graph, GraphOp op) {
  LIST_EACH (const GraphNode, node, graph->main.nodes)
    if (node->op == op) return node;
  return NULL;
}

// Every case also holds the formula to the values of the graph as it is written.
static Graph *read_text(const char *text) {
  SCOPED(Graph) *written = parse_valid(text);
  Graph *formula = as_formula(written);
  assert_int_equal(assert_admits_written(written, formula), written->main.outputs.count);
  return formula;
}

#define HEADS(dtype)                                                       \
  "q = input(" dtype ", [2, 24, 8], seed=1, low=-3, high=3)\n"             \
  "k = input(" dtype ", [2, 24, 8], seed=2, low=-3, high=3)\n"             \
  "v = input(" dtype ", [2, 24, 4], seed=3)\nkt = permute(k, [0, 2, 1])\n" \
  "j = arange(i32, 24)\ni = reshape(j, [24, 1])\n"

static void written_attention_is_fused(void **state) {
  (void)state;
  SCOPED(Graph) *causal = read_text(HEADS("bf16") "d = matmul(q, kt)\ns = mul(d, 0.3)\n"
                                                  "late = gt(j, i)\nm = where(late, -inf, s)\n"
                                                  "p = softmax(m)\ny = matmul(p, v)");
  const GraphNode *node = find_op(causal, GRAPH_ATTENTION);
  assert_true(node && node->causal && node->rounds_scores && node->operands.count == 3);
  assert_null(find_op(causal, GRAPH_SOFTMAX));

  SCOPED(Graph) *capped = read_text(HEADS(
      "f32") "d = matmul(q, kt)\na = div(d, 20)\nt = tanh(a)\nc = mul(t, 5)\n"
             "bias = input(f32, [24], seed=4)\nb = add(c, bias)\nnear = le(i, j)\n"
             "m = where(near, b, -1e9)\ntop = max(m, 2, keepdims=true)\nz = sub(m, top)\ne = "
             "exp(z)\n"
             "total = sum(e, 2, keepdims=true)\np = div(e, total)\npt = permute(p, [0, 2, 1])\n"
             "vt = permute(v, [0, 2, 1])\ny = matmul(vt, pt)");
  node = find_op(capped, GRAPH_ATTENTION);
  assert_true(node && !node->causal && !node->rounds_scores && node->operands.count == 4);
  assert_true(node && node->softcap.value == 5 && node->scale.value == 0.25);

  SCOPED(Graph) *in_steps = read_text(HEADS(
      "f16") "s = matmul(q, kt)\ntop = max(s, 2, keepdims=true)\nz = sub(s, top)\n"
             "e = exp(z)\ntotal = sum(e, 2, keepdims=true)\np = div(e, total)\ny = matmul(p, v)");
  assert_true(find_op(in_steps, GRAPH_ATTENTION)->rounds_softmax);
}

static void near_misses_of_attention_are_not(void **state) {
  (void)state;
  const char *misses[] = {
      HEADS("f32") "s = matmul(q, kt)\np = softmax(s, 1)\ny = matmul(p, v)",
      HEADS("f32") "s = matmul(q, kt)\np = softmax(s)\nt = permute(p, [0, 2, 1])\ny = matmul(t, v)",
      HEADS(
          "f32") "s = matmul(q, kt)\np = softmax(s)\ny = matmul(p, v)\nl = sum(y)\ng = grad(l, s)",
      HEADS("f32") "s = matmul(q, kt)\nd = detach(s)\np = softmax(d)\ny = matmul(p, v)",
      HEADS("f32") "s = matmul(q, kt)\nb = cast(j, f32)\na = add(s, b)\nm = mul(a, 0.5)\n"
                   "p = softmax(m)\ny = matmul(p, v)"};
  for (int i = 0; i < COUNT_OF(misses); i++) {
    SCOPED(Graph) *formula = read_text(misses[i]);
    assert_null(find_op(formula, GRAPH_ATTENTION));
  }
}

#define ROWS "h = input(bf16, [16, 16], seed=1)\nx = cast(h, f32)\n"
#define SCALED(x, squared, mean) \
  "s = pow(" squared ", 2)\nv = " mean "\na = add(v, 1e-5)\nr = rsqrt(a)\ny = mul(" x ", r)"

static void written_norms_are_fused_only_along_their_rows(void **state) {
  (void)state;
#define CENTRED "m = mean(x, 1, keepdims=true)\nc = sub(x, m)\n"
  const struct {
    const char *text;
    bool is_rms, is_layer;
  } cases[] = {{ROWS SCALED("x", "x", "mean(s, 1, keepdims=true)"), true, false},
               {ROWS CENTRED SCALED("c", "c", "mean(s, 1, keepdims=true)"), false, true},
               {ROWS SCALED("x", "x", "mean(s, 1)"), false, false},
               {ROWS SCALED("x", "x", "mean(s, 0, keepdims=true)"), false, false},
               {ROWS SCALED("x", "x", "sum(s, 1, keepdims=true)"), false, false},
               {ROWS SCALED("h", "h", "mean(s, 1, keepdims=true)"), false, false},
               {ROWS CENTRED SCALED("x", "c", "mean(s, 1, keepdims=true)"), false, false}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    SCOPED(Graph) *formula = read_text(cases[i].text);
    assert_int_equal(!!find_op(formula, GRAPH_RMS_NORM), cases[i].is_rms);
    assert_int_equal(!!find_op(formula, GRAPH_LAYER_NORM), cases[i].is_layer);
  }
}

static void doubles_stay_only_where_they_go_in_or_out(void **state) {
  (void)state;
#define WIDENED "x = input(f32, [8, 8], seed=1)\nw = cast(x, f64)\np = matmul(w, w)\n"
  SCOPED(Graph) *on_the_way = read_text(WIDENED "y = cast(p, f32)");
  SCOPED(Graph) *at_the_end = read_text(WIDENED);
  SCOPED(Graph) *for_integers = read_text(WIDENED "y = cast(p, i32)");
  assert_int_equal(find_op(on_the_way, GRAPH_CAST)->dtype, DT_F32);
  assert_int_equal(find_op(at_the_end, GRAPH_CAST)->dtype, DT_F64);
  assert_int_equal(find_op(for_integers, GRAPH_CAST)->dtype, DT_F64);
}

static bool admits(const char *text, double value) {
  SCOPED(Graph) *formula = read_text(text);
  Profile profile = formula_profile();
  SCOPED(Reference) *reference = reference_accept(formula, &profile, &(Error){0});
  const Enclosed *y = reference_enclose(reference, formula->main.outputs.items[0], &(Error){0});
  return enclosed_admits(y, 0, encoding_encode(enclosed_type(y)->dtype, value));
}

static void a_step_may_be_wider_but_the_result_is_rounded(void **state) {
  (void)state;
  // 5 times 129 is 645, which rounds to 644.
  const char *two_steps = "a = input(bf16, [], values=[129])\nb = mul(a, 5)\ny = sub(b, 640)";
  assert_true(admits(two_steps, 5) && admits(two_steps, 4));
  assert_false(admits(two_steps, 3.5) || admits(two_steps, 5.5));
  const char *one_step = "a = input(bf16, [], values=[131])\ny = mul(a, 5)"; // 655
  assert_true(admits(one_step, 656));
  assert_false(admits(one_step, 652));
  const char *fp8 = "a = input(f32, [], values=[17.5])\nb = cast(a, f8e4m3)\ny = cast(b, f32)";
  assert_true(admits(fp8, 18));
  assert_false(admits(fp8, 17.5));
  const char *mask = "m = input(f32, [], values=[1])\nb = sub(1, m)\ny = mul(b, -3e38)";
  assert_true(admits(mask, 0.0) && admits(mask, -0.0));
  assert_false(admits(mask, -1));
}

int main(int argc, char **argv) {
  if (argc > 1) graphs = (int)strtol(argv[1], NULL, 10);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_formula_admits_its_written_form),
      cmocka_unit_test(written_attention_is_fused),
      cmocka_unit_test(near_misses_of_attention_are_not),
      cmocka_unit_test(written_norms_are_fused_only_along_their_rows),
      cmocka_unit_test(doubles_stay_only_where_they_go_in_or_out),
      cmocka_unit_test(a_step_may_be_wider_but_the_result_is_rounded),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
