// What graph text means, however it is spelt, and that printing it loses nothing.
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/graphs.h"

static void assert_reads_as(const char *text, const char *canonical) {
  Graph *graph = parse_valid(text);
  assert_prints(graph, canonical);
  assert_round_trip(graph);
  graph_free(graph);
}

static void arguments_land_in_their_fields(void **state) {
  (void)state;
  Graph *graph = parse_valid("n = var(1, 9, 4)\n"
                             "x = randint(u8, [n, 3], 2, 7, 18446744073709551615)\n"
                             "c = conv2d(x, 1, [2, 3], [4, 5], [6, 7], 8)\n"
                             "v, i = topk(c, 5)\n"
                             "s = shrink(v, [[0, n], [1, 2]])\n");
  const GraphNode *nodes = graph->main.nodes.items;
  assert_true(nodes[0].var.min == 1 && nodes[0].var.max == 9 && nodes[0].var.value == 4);
  assert_true(nodes[1].dtype == DT_U8 && nodes[1].low.value == 2 && nodes[1].high.value == 7);
  assert_true(nodes[1].shape.items[0].value == 0 && nodes[1].shape.items[1].number == 3);
  assert_true((uint64_t)nodes[1].seed.number == UINT64_MAX);
  assert_true(nodes[2].stride[1] == 3 && nodes[2].padding[0][1] == 4 && nodes[2].dilation[1] == 7);
  assert_true(nodes[2].groups == 8 && nodes[2].operands.items[1].value == NO_VALUE);
  assert_true(nodes[3].count == 5 && nodes[3].axis == -1 && nodes[3].result_count == 2);
  assert_true(nodes[4].bounds.count == 4 && nodes[4].bounds.items[1].value == 0);
  assert_true(nodes[4].pos.line == 5 && nodes[4].pos.column == 5);
  graph_free(graph);
}

static void spelling_changes_nothing(void **state) {
  (void)state;
  static const char *const SPELLINGS[] = {
      "\xef\xbb\xbfx = input(f32, [2, 2], values=[1, nan, -inf, true])\r\ny = sum(x, [0])\r\n",
      "x = input(f32, [2, 2], values=[1, nan, -inf, true])\ry = sum(x, [0])\r",
      "\n\n\tx\t=INPUT ( Float32,[2,2,],values = [[+1,NaN,],[-Inf,TRUE],],)\n \ny=Sum(x,0,False)",
      "x = input(shape=(2, 2), dtype=F32, values=[ # row\n 1, -nan,\n\n -inf, true\n])\ny = sum(x, "
      "0)",
      "x = input(f32, [2, 2], [1, nan, -infinity, true])\ny =\xc2\xa0sum(x, keepdims=0, axes=0) # "
      "z",
      "x = input(f32, [2, 2], [1, nan, -inf, true]),\ny = sum(x, (0,))\n",
  };
  for (int i = 0; i < COUNT_OF(SPELLINGS); i++)
    assert_reads_as(SPELLINGS[i],
                    "x = input(f32, [2, 2], values=[1, nan, -inf, true])\ny = sum(x, axes=[0])\n");
}

static void defaults_are_filled_in_and_left_out(void **state) {
  (void)state;
  static const char *const CASES[][2] = {
      {"y = sum(x, all)", "y = sum(x)\n"},
      {"y = sum(x, [])", "y = sum(x, axes=[])\n"},
      {"y = softmax(x, -1)", "y = softmax(x)\n"},
      {"y = pad(x, [[1, 2]], 0)", "y = pad(x, [[1, 2]])\n"},
      {"y = pad(x, [[1, 2]], -0.0)", "y = pad(x, [[1, 2]], value=-0.0)\n"},
      {"y = maxpool2d(x, 2, [2, 2])", "y = maxpool2d(x, [2, 2])\n"},
      {"y = avgpool2d(x, [2, 3], 1)", "y = avgpool2d(x, [2, 3], stride=[1, 1])\n"},
      {"y = const(bfloat16, 1.5, [])", "y = const(bf16, 1.5)\n"},
      {"y = input(i8, [], values=3)", "y = input(i8, [], values=[3])\n"},
      {"y = input(i8, [4], seed=0)", "y = input(i8, [4], seed=0)\n"},
      {"y = input(i8, [], strides=[], offset=0)", "y = input(i8, [])\n"},
      {"y = input(i8, [4], offset=3, strides=2)", "y = input(i8, [4], strides=[2], offset=3)\n"},
      {"y = concat(a, b, -1)", "y = concat(a, b, axis=-1)\n"},
      {"y = stack(a, 1, axis=0)", "y = stack(a, 1, axis=0)\n"},
      {"y = stack(1, 2, 3)", "y = stack(1, 2, 3, axis=0)\n"},
      {"y = stack(a, 1.0)", "y = stack(a, 1.0, axis=0)\n"},
  };
  for (int i = 0; i < COUNT_OF(CASES); i++) assert_reads_as(CASES[i][0], CASES[i][1]);
}

static void functions_have_their_own_names(void **state) {
  (void)state;
  assert_reads_as("x = arange(i32, 3)\n"
                  "func f(x,) {\n y = neg(x)\n\n return y, x, y,\n}\n"
                  "FUNC g()\n{\n a, b, c = call(f, 1)\n return c\n}\n"
                  "p, q, y = call(f, true, true)\nr = call(g, precompile_backward=true)\n",
                  "func f(x) {\n  y = neg(x)\n  return y, x, y\n}\n"
                  "func g() {\n  a, b, c = call(f, 1)\n  return c\n}\n"
                  "x = arange(i32, 3)\np, q, y = call(f, true, precompile=true)\n"
                  "r = call(g, precompile_backward=true)\n");
}

static void outputs_are_marked_or_inferred(void **state) {
  (void)state;
  Graph *graph = parse_valid("n = var(1, 4, 2)\ns = var(0, 9, 1)\nr = rand(f32, [n], s)\n"
                             "v, i = topk(free, 1)\nw = neg(v)\nexpect w = [1]\n");
  const ValueList *outputs = &graph->main.outputs;
  assert_true(graph->main.outputs_inferred);
  assert_int_equal(outputs->count, 3);
  for (int i = 0; i < 3; i++)
    assert_int_equal(*graph->main.values.items[outputs->items[i]].name, "riw"[i]);
  assert_int_equal(graph_producer(&graph->main, graph_find(&graph->main, "free"))->source,
                   INPUT_FREE);
  assert_round_trip(graph);
  graph_free(graph);
  assert_reads_as("output b\na = neg(x)\nb = neg(a)\noutput a, b,\n",
                  "a = neg(x)\nb = neg(a)\noutput b, a\n");
  assert_reads_as("output = neg(input)\noutput output\n", "output = neg(input)\noutput output\n");
}

static void the_opening_comment_stays_a_comment(void **state) {
  (void)state;
  assert_reads_as("# one  \r\n#\n\n#two\ny = neg(x) # dropped\n", "# one\n#\n# two\ny = neg(x)\n");
  Graph *graph = parse_valid("y = neg(x)");
  graph->comment = "a\rz = neg(y)";
  assert_prints(graph, "# a\n# z = neg(y)\ny = neg(x)\n");
  graph_free(graph);
}

static void assert_refused(const char *text, size_t length, int line, int column,
                           const char *cause) {
  Error err;
  assert_null(graph_parse(text, length, NULL, &err));
  if (err.kind != ERROR_INVALID || err.pos.line != line || err.pos.column != column ||
      !strstr(err.message, cause))
    fail_msg("%.60s\ngave %d:%d: %s", text, err.pos.line, err.pos.column, err.message);
}

static void errors_give_place_and_cause(void **state) {
  (void)state;
  static const struct {
    const char *text;
    int line, column;
    const char *cause;
  } CASES[] = {
      {"# nothing\n", 1, 1, "empty"},
      {"\ny = matmull(a, b)", 2, 5, "unknown op 'matmull'; did you mean 'matmul'?"},
      {"y = multiply(a, b)", 1, 5, "did you mean 'mul'?"},
      {"y = sum(x, axis=0)", 1, 12, "sum: unknown argument 'axis'; did you mean 'axes'?"},
      {"y = sum(x, zzz=0)", 1, 12, "it takes axes, keepdims"},
      {"y = cast(x, flaot32)", 1, 13, "did you mean 'float32'?"},
      {"y = add(a)", 1, 5, "add: it takes 2 operands, not 1"},
      {"y = neg(a, b)", 1, 5, "neg: it takes 1 operand, not 2"},
      {"y = concat(axis=0)", 1, 5, "at least one operand"},
      {"y = cast(x, f32, 1, 1)", 1, 21, "too many arguments"},
      {"y = cumsum(x)", 1, 13, "'axis' is missing"},
      {"y = sum(x, [0], axes=[1])", 1, 17, "given twice"},
      {"y = input(f32, [1], seed=1, values=[1])", 1, 29, "only one of"},
      {"y = input(f32, [1], seed=-1)", 1, 26, "from 0 to 2^64 - 1"},
      {"y = input(f32, [1], file=\"x.npy\")", 1, 5, "file= is not allowed"},
      {"y = input(f32, [1], file=\"x.npy)", 1, 26, "no closing quote"},
      {"y = input(f32, [1.5])", 1, 17, "input: shape: expected an integer, not '1.5'"},
      {"y = input(f32, [9223372036854775808])", 1, 17, "does not fit i64"},
      {"y = input(f32, [1,1,1,1,1,1,1,1,1])", 1, 33, "rank is past the limit of 8"},
      {"expect y = [[[[[[[[[1]]]]]]]]]", 1, 20, "nest past the limit of 8"},
      {"y = input(f32, [2], values=[1 2])", 1, 31, "expected ',' or ']', not '2'"},
      {"y = input(f32, [2], values=[1,,2])", 1, 31, "expected a number"},
      {"y = pad(x, [1, 2])", 1, 13, "one pair"},
      {"y = add(a, 1.2.3)", 1, 12, "'1.2.3' is not a number"},
      {"y = add(a, -b)", 1, 12, "no operators"},
      {"y = add(neg(a), b)", 1, 9, "calls do not nest"},
      {"y = add(a, b\nz = neg(y)", 1, 13, "expected ',' or ')', but the line ends"},
      {"y = add(a, b", 1, 13, "the file ends"},
      {"y = neg(a) z", 1, 12, "the end of the line"},
      {"neg(a)", 1, 1, "needs a name"},
      {"y = neg(x)\nouptut y", 2, 1, "did you mean 'output'?"},
      {"y = neg(x)\ny = neg(x)", 2, 1, "already produced on line 1"},
      {"y = neg(x)\nx = neg(z)", 1, 9, "'x' is used before line 2 produces it"},
      {"y = neg(y)", 1, 9, "used before"},
      {"v = topk(x, 1)", 1, 1, "topk gives 2 results, but the line names 1"},
      {"v, v = topk(x, 1)", 1, 4, "named twice"},
      {"total = neg(x)\noutput totl", 2, 8, "nothing produces 'totl'; did you mean 'total'?"},
      {"nan = neg(x)", 1, 1, "expected a name"},
      {"x = neg(z)\nfunc f(a) {\n b = add(a, x)\n return b\n}", 3, 13, "not a parameter"},
      {"func f(a) {\n b = call(f, a)\n return b\n}", 2, 11, "no function 'f' is defined before"},
      {"func f(a) {\n return a\n}\ny = call(f, a, b)", 4, 5, "'f' takes 1 operand, not 2"},
      {"func f(a) {\n return a\n}\ny = f(a)", 4, 5, "write call(f, ...)"},
      {"func f(a) {\n return a\n}\nfunc f(a) {", 4, 6, "already defined on line 1"},
      {"func f(a) {\n func g(b) {", 2, 2, "not allowed inside a function"},
      {"func f(a) {\n}", 2, 1, "has no return"},
      {"func f(a) {\n b = neg(a)", 1, 6, "has no return"},
      {"return x", 1, 1, "not allowed outside a function"},
      {"y = add(x, \xe2\x88\x92 1)", 1, 12, "'\xe2\x88\x92'"},
      {"y = neg(\xe9)", 1, 9, "byte 0xe9"},
      {"\xff\xfey", 1, 1, "UTF-16"},
  };
  for (int i = 0; i < COUNT_OF(CASES); i++)
    assert_refused(CASES[i].text, strlen(CASES[i].text), CASES[i].line, CASES[i].column,
                   CASES[i].cause);
  assert_refused("y = neg(x)\0", 11, 1, 11, "byte 0x00");
}

static void a_chain_is_read_up_to_the_limit(void **state) {
  (void)state;
  char *text;
  size_t length;
  FILE *out = open_memstream(&text, &length);
  fputs("v0 = arange(i32, 1)\n", out);
  for (int i = 1; i <= MAX_NODES; i++) fprintf(out, "v%d = neg(v%d)\n", i, i - 1);
  fclose(out);
  assert_refused(text, length, MAX_NODES + 1, 1, "past the limit of 1000000 statements");
  free(text);
}

// Each prefix is in a block of its own size, so that a sanitizer sees a read past the end.
static void every_prefix_of_a_file_is_read_or_refused(void **state) {
  (void)state;
  const char *text =
      "# c\r\nfunc f(a) {\n return a\n}\nx = input(f32, [2], values=[0x1p-3, -1e+2])\n"
      "y = call(f, x, precompile=true)\nz = input(f32, [], file='\xc3\xa9')";
  int read = 0;
  for (size_t length = 1; length <= strlen(text); length++) {
    char *prefix = malloc(length);
    memcpy(prefix, text, length);
    Error err = {0};
    Graph *graph = graph_parse(prefix, length, NULL, &err);
    assert_true(graph || (err.pos.line > 0 && *err.message));
    read += graph != NULL;
    graph_free(graph);
    free(prefix);
  }
  assert_int_equal(read, 4);
}

static void stored_graphs_survive_the_round_trip(void **state) {
  (void)state;
  glob_t found;
  assert_int_equal(glob("corpus/graph/*.graph", 0, NULL, &found), 0);
  glob("regress/cases/*/*.graph", GLOB_APPEND, NULL, &found);
  for (size_t i = 0; i < found.gl_pathc; i++) {
    Error err;
    Graph *graph = graph_read(found.gl_pathv[i], &err);
    assert_non_null(graph);
    assert_round_trip(graph);
    graph_free(graph);
  }
  globfree(&found);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(arguments_land_in_their_fields),
      cmocka_unit_test(spelling_changes_nothing),
      cmocka_unit_test(defaults_are_filled_in_and_left_out),
      cmocka_unit_test(functions_have_their_own_names),
      cmocka_unit_test(outputs_are_marked_or_inferred),
      cmocka_unit_test(the_opening_comment_stays_a_comment),
      cmocka_unit_test(errors_give_place_and_cause),
      cmocka_unit_test(a_chain_is_read_up_to_the_limit),
      cmocka_unit_test(every_prefix_of_a_file_is_read_or_refused),
      cmocka_unit_test(stored_graphs_survive_the_round_trip),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
