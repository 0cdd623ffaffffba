// The engine and the reference accept and refuse the same nearly valid graphs.
#include "engine/compiler/program.h"
#include "fuzz/mutate/mutate.h"
#include "tests/support/graphs.h"

// ERROR_NONE, or why the engine will not run the graph.
static ErrorKind engine_verdict(const Graph *graph, Error *err) {
  CompileOptions options = compile_options_default();
  Program *program = program_compile(graph, backend_find("interp", err), &options, err);
  if (!program) return err->kind;
  Arena arena = {0};
  Bindings bindings;
  bool bound = program_bindings(program, &arena, &bindings, err);
  arena_free(&arena);
  program_free(program);
  return bound ? ERROR_NONE : err->kind;
}

static void both_sides_give_one_verdict(void **state) {
  (void)state;
  GenerateOptions options = generate_options_default();
  options.min_ops = 1;
  options.max_ops = 9;
  for (int seed = 0; seed < 5000; seed++) {
    options.draws_layouts = seed % 2;
    Graph *parent = generate_graph(seed, &options, NULL), *graph = graph_nearly_valid(parent, seed);
    Reference *reference = reference_new(graph, &options.profile);
    Error ours = {0}, theirs = {0};
    ErrorKind expected = reference_advance(reference, &ours) ? ERROR_NONE : ours.kind;
    if (engine_verdict(graph, &theirs) != expected)
      fail_msg("reference: %s\nengine: %s\n%s", ours.message, theirs.message, graph_to_text(graph));
    reference_free(reference);
    graph_free(graph);
    graph_free(parent);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(both_sides_give_one_verdict)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
