// The engine fuses and recomputes as other compilers do. With its buffers hidden, judging it by
// cuttings must raise no false alarm.
#include <float.h>
#include <stdlib.h>

#include "engine/graph/build.h"
#include "engine/graph/text.h"
#include "fuzz/generate/generate.h"
#include "oracle/checks/check.h"
#include "oracle/subjects/registry/registry.h"
#include "tests/support/graphs.h"

static Subject engine;
static int graphs = 400;

static Profile hidden_profile(const Subject *subject, MathMode math) {
  (void)subject;
  return engine.profile(&engine, math);
}

static bool hidden_prepare(Prepared *prepared, const CompileOptions *options, Error *err) {
  prepared->state = program_compile(prepared->graph, subject_backend(&engine), options, err);
  return prepared->state;
}

static bool hidden_run(Prepared *prepared, RunOptions options, Arena *arena, RunResult *out,
                       Error *err) {
  Bindings bindings;
  return program_bindings(prepared->state, arena, &bindings, err) &&
         program_run(prepared->state, &bindings, options, arena, out, err);
}

static void hidden_release(Prepared *prepared) {
  if (prepared->state) program_free(prepared->state);
}

static void cuttings_raise_no_false_alarm(void **state) {
  (void)state;
  SCOPED(Arena) arena = {0};
  assert_true(subject_find("interp", &arena, &engine, &(Error){0}));
  Subject hidden = {"hidden",
                    .batch = 1,
                    .profile = hidden_profile,
                    .prepare = hidden_prepare,
                    .run = hidden_run,
                    .release = hidden_release};
  GenerateOptions generate = generate_options_default();
  int64_t cuttings = 0;
  for (int seed = 0; seed < graphs; seed++) {
    SCOPED(Graph) *graph = generate_graph(seed, &generate, NULL);
    // No graph with an inexact output is then too sharp to be cut.
    CheckOptions options = {compile_options_default(), .extras.restarts = true,
                            .resolution = DBL_MIN};
    options.compile.math = seed % 3 ? MATH_STRICT : MATH_FAST;
    options.compile.opt = seed % 2 ? OPT_DEFAULT : OPT_RANDOM;
    Outcome outcome;
    check_graph(graph, &hidden, &options, (PriorWork){0}, &outcome);
    if (outcome.verdict == VERDICT_FAIL)
      fail_msg("seed %d: %s%s", seed, outcome.failure.detail, graph_to_text(graph));
    cuttings += outcome.tally.restarts;
  }
  assert_true(cuttings > graphs / 2);
}

int main(int argc, char **argv) {
  if (argc > 1) graphs = (int)strtol(argv[1], NULL, 10);
  const struct CMUnitTest tests[] = {cmocka_unit_test(cuttings_raise_no_false_alarm)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
