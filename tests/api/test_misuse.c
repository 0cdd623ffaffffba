// Every misuse of a graph or a program that can be seen gets an error with its cause.
#include <threads.h>

#include "tests/support/programs.h"

#define INVALID(failed, cause) assert_refused(failed, ASSAY_INVALID, cause)

static AssayGraph *g;
static AssayValue *x;

static void start(void) {
  g = assay_graph_new();
  x = assay_input(g, "x", ASSAY_F32, "[2, 3]");
}

// The first failure is the one that the compile reports, whatever came after it.
static void finish(const char *cause) {
  assay_unary(g, "neg", x, NULL);
  INVALID(!assay_compile(g, "interp", NULL), cause);
  assay_graph_free(g);
}

#define REFUSED(cause, ...) (start(), (void)(__VA_ARGS__), finish(cause))

static void a_bad_statement_is_named(void **state) {
  (void)state;
  REFUSED("unknown op 'rellu'; did you mean 'relu'?", assay_unary(g, "rellu", x, NULL));
  REFUSED("add: it takes 2 operands, not 1", assay_unary(g, "add", x, NULL));
  REFUSED("at least one operand", assay_op(g, "stack", NULL, 0, NULL));
  REFUSED("the list of operands is NULL", assay_op(g, "neg", NULL, 1, NULL));
  REFUSED("made with assay_call", assay_unary(g, "call", x, NULL));
  REFUSED("the op is NULL", assay_unary(g, NULL, x, NULL));
  REFUSED("neg: a value is NULL", assay_unary(g, "neg", NULL, NULL));
  REFUSED("statement 2: sum: unknown argument 'keepdim'", assay_unary(g, "sum", x, "keepdim=true"));
  REFUSED("the argument 'shape' is missing", assay_unary(g, "reshape", x, NULL));
  REFUSED("nothing is named 'n'", assay_unary(g, "reshape", x, "[n]"));
  REFUSED("expected the end of the arguments", assay_unary(g, "sum", x, ")\ny = neg(x"));
  REFUSED("statement 2: matmul", assay_binary(g, "matmul", x, x));
  REFUSED("input has no result 1", assay_result(g, x, 1));
  REFUSED("no dtype number -1", assay_input(g, "y", (AssayDType)-1, "[]"));
  REFUSED("the shape is NULL", assay_input(g, "y", ASSAY_F32, NULL));
  REFUSED("var", assay_var(g, "n", 2, 1, 1));
}

static void names_and_values_must_be_the_graphs_own(void **state) {
  (void)state;
  AssayGraph *other = assay_graph_new();
  REFUSED("another graph", assay_unary(g, "neg", assay_var(other, "n", 0, 1, 1), NULL));
  REFUSED("another graph", assay_binary(g, "add", x, assay_int(other, 1)));
  assay_graph_free(other);
  REFUSED("the name 'x' is taken", assay_var(g, "x", 0, 1, 1));
  REFUSED("cannot be a name", assay_name(g, x, "a b"));
  REFUSED("cannot be a name", assay_name(g, x, "nan"));
  REFUSED("cannot be a name", assay_name(g, x, ""));
  REFUSED("nothing is named 'y'", assay_find(g, "y"));
  REFUSED("a literal can only be an operand", assay_output(g, assay_int(g, 1)));
}

static int open_function(void) { return assay_function(g, "f", (const char *[]){"a"}, 1); }

static void functions_must_be_whole(void **state) {
  (void)state;
  AssayValue *list[2] = {0};
  REFUSED("another graph or function", open_function());
  REFUSED("functions do not nest", open_function(), open_function());
  REFUSED("a return outside a function", assay_return(g, &x, 1));
  REFUSED("returns nothing", open_function(), assay_return(g, NULL, 0));
  REFUSED("the name 'a' is taken", assay_function(g, "f", (const char *[]){"a", "a"}, 2));
  REFUSED("no function 'f' is defined yet", open_function(),
          assay_call(g, "f", list, 2, NULL, 1, NULL));
  start();
  open_function();
  INVALID(!assay_compile(g, "interp", NULL), "function 'f' has no return yet");
  assay_graph_free(g);
}

static void text_and_files_are_refused_with_their_place(void **state) {
  (void)state;
  INVALID(!assay_compile(assay_graph_parse("\nx = rellu(1)"), "interp", NULL), "2:5: unknown op");
  INVALID(!assay_graph_read("README.md"), "README.md:");
  INVALID(!assay_graph_read("tests/no such file"), "cannot read tests/no such file");
  INVALID(!assay_graph_parse(NULL), "the text is NULL");
  g = assay_graph_parse("y = neg(x)\n n = var(1, 2, 1)");
  INVALID(!assay_compile(g, "interp", NULL), "x");
  INVALID(!assay_input(g, "x", ASSAY_F32, "[n]"), "used before the size of its axis 0 exists");
  assay_graph_free(g);
  g = assay_graph_new();
  INVALID(!assay_compile(g, "interp", NULL), "the graph is empty");
  assay_graph_free(g);
}

static void a_failed_compile_leaves_the_graph_usable(void **state) {
  (void)state;
  start();
  INVALID(!assay_compile(g, "abacus", NULL), "no backend named 'abacus'");
  INVALID(!assay_compile(g, NULL, NULL), "the backend is NULL");
  INVALID(!assay_compile(g, "interp", OPTIONS("fast")), "not NAME=VALUE");
  INVALID(!assay_compile(g, "interp", OPTIONS("maths=fast")), "option maths: the options are");
  INVALID(!assay_compile(g, "interp", OPTIONS("math=fast", "spec=5")), "option spec: '5'");
  INVALID(!assay_compile(g, "interp", OPTIONS("disable-rule=nonesuch")), "'nonesuch'");
  assay_program_free(compiled_graph(g, "interp", NULL));
}

static void a_program_survives_every_refusal(void **state) {
  (void)state;
  AssayProgram *p =
      compiled("n = var(1, 4, 2)\n x = input(bool, [n])\n h = shrink(x, [[0, 2]])\n y = not(h)",
               "cpu-quick", NULL);
  uint8_t bytes[4] = {1, 0, 1, 2};
  int64_t count;
  INVALID(assay_run(p), "input 'x' is not set");
  INVALID(assay_get(p, "y", ASSAY_BOOL, bytes, 2), "has not run yet");
  INVALID(assay_counted(p, ASSAY_FLOPS, &count), "has not counted yet");
  INVALID(assay_set_var(p, "n", 5), "outside its bounds");
  INVALID(assay_set_var(p, "x", 1), "cannot be bound as a var");
  INVALID(assay_set_var(p, NULL, 1), "the name is NULL");
  INVALID(assay_set_input(p, "y", ASSAY_BOOL, bytes, 2), "'y' is not an input");
  INVALID(assay_set_input(p, "x", ASSAY_U8, bytes, 2), "'x' is bool, not u8");
  INVALID(assay_set_input(p, "x", ASSAY_BOOL, NULL, 2), "is NULL");
  INVALID(assay_set_input(p, "x", ASSAY_BOOL, bytes, SIZE_MAX), "past the limit");
  INVALID(assay_set_input(p, "x", ASSAY_BOOL, bytes, 4), "element 3 of 'x' is 2");
  INVALID(assay_initialise(p, "x", (AssayInitialiser)9, 0), "no initialiser number 9");
  INVALID(assay_estimate(p, (AssayCost)9, NULL, NULL), "no cost number 9");
  INVALID(!assay_formula(p, (AssayCost)-1), "no cost number -1");
  INVALID(assay_type(p, "z", NULL, NULL, NULL), "nothing is named 'z'");
  INVALID(assay_run_with(p, (void *[]){bytes, bytes}, (size_t[]){2, 3}, 2, NULL, 1),
          "argument 1 has 3 bytes");
  INVALID(assay_run_with(p, (void *[]){bytes, NULL}, (size_t[]){2, 2}, 2, NULL, 1),
          "argument 1 is NULL");
  assert_ok(assay_set_input(p, "x", ASSAY_BOOL, bytes, 3));
  INVALID(assay_run(p), "input 'x' is bool[2], but holds 3 elements");
  assert_ok(assay_set_var(p, "n", 1));
  INVALID(assay_run(p), "shrink");
  INVALID(assay_estimate(p, ASSAY_FLOPS, NULL, NULL), "shrink");
  assert_ok(assay_set_var(p, "n", 3));
  assert_ok(assay_run(p));
  INVALID(assay_get(p, "h", ASSAY_BOOL, bytes, 2), "neither an input nor an output");
  INVALID(assay_get(p, "y", ASSAY_BOOL, bytes, 3), "not 3 elements");
  assert_elements(p, "y", "0 1");
  assay_program_free(p);
}

// On a thread of its own, where nothing has failed yet.
static int use_null_handles(void *message) {
  assay_graph_free(NULL), assay_kernel_free(NULL), assay_program_free(NULL);
  bool was_clear = assay_error() == ASSAY_OK;
  bool fails = assay_run(NULL) && !assay_int(NULL, 1) && assay_uop_end(NULL) &&
               !assay_input_name(NULL, 0) && !assay_kernel_compile(NULL, "interp", NULL) &&
               !assay_compile(NULL, "interp", NULL);
  snprintf(message, 64, "%s", assay_error_message());
  return was_clear && fails;
}

static void null_handles_fail_and_each_thread_has_its_own_error(void **state) {
  (void)state;
  assay_graph_parse(NULL);
  thrd_t thread;
  char message[64];
  int passed = 0;
  assert_int_equal(thrd_create(&thread, use_null_handles, message), thrd_success);
  thrd_join(thread, &passed);
  assert_true(passed);
  assert_string_equal(message, "the program is NULL");
  assert_string_equal(assay_error_message(), "the text is NULL");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_bad_statement_is_named),
      cmocka_unit_test(names_and_values_must_be_the_graphs_own),
      cmocka_unit_test(functions_must_be_whole),
      cmocka_unit_test(text_and_files_are_refused_with_their_place),
      cmocka_unit_test(a_failed_compile_leaves_the_graph_usable),
      cmocka_unit_test(a_program_survives_every_refusal),
      cmocka_unit_test(null_handles_fail_and_each_thread_has_its_own_error),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
