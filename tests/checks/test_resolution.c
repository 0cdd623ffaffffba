// A pass means that a wrong answer would have failed.
#include <math.h>

#include "fuzz/generate/generate.h"
#include "fuzz/records/counts.h"
#include "oracle/reference/numbers/encoding.h"
#include "oracle/verdict/judgement.h"
#include "tests/support/meaning.h"

static double element(const Tensor *tensor, int64_t i) {
  return encoding_decode(tensor->type.dtype, tensor_bits(tensor, i));
}

static void set_element(Tensor *tensor, int64_t i, double value) {
  DType dtype = tensor->type.dtype;
  tensor_set_bits(tensor, i, encoding_encode(dtype, encoding_nearest(dtype, value)));
}

// False when that leaves half of the elements or more as they were.
static bool scale(Tensor *tensor, double factor, Arena *arena) {
  Tensor right = *tensor;
  *tensor = tensor_new(arena, &right.type);
  int64_t elements = tensor_type_elements(&right.type), changed = 0;
  for (int64_t i = 0; i < elements; i++) {
    double was = element(&right, i);
    set_element(tensor, i, factor == 0 ? 0 : was * factor);
    double now = element(tensor, i);
    changed += now != was && !(isnan(now) && isnan(was));
  }
  return 2 * changed > elements;
}

// The verdict on the right outputs, with output `wrong` replaced if there is one.
static Verdict judge(const Graph *graph, const Profile *profile, Reference *reference,
                     ValueId wrong, const Tensor *replacement) {
  Arena arena = {0};
  Error err;
  Judgement judgement = {.graph = graph, .profile = profile, .resolution = DEFAULT_RESOLUTION};
  LIST_EACH (const ValueId, output, graph->main.outputs) {
    const Tensor *got = replacement && *output == wrong
                            ? replacement
                            : reference_evaluate(reference, *output, &err);
    assert_non_null(got);
    Answer answer = {.value = *output, .name = "y", .source = "the test", .got = *got};
    LIST_PUSH(&arena, &judgement.answers, answer);
  }
  if (!judgement_run(&judgement, &arena, &err)) fail_msg("%s", err.message);
  arena_free(&arena);
  return judgement.outcome.verdict;
}

// Returns how many wrong answers were tried.
static int assert_wrong_answers_fail(const Graph *graph, const Profile *profile,
                                     Reference *reference) {
  static const double factors[] = {0, -1, 1.5};
  Verdict verdict = judge(graph, profile, reference, NO_VALUE, NULL);
  if (verdict == VERDICT_FAIL) fail_msg("the right outputs fail\n%s", graph_to_text(graph));
  if (verdict != VERDICT_PASS) return 0;
  Arena arena = {0};
  Error err;
  int tried = 0;
  LIST_EACH (const ValueId, output, graph->main.outputs)
    for (int i = 0; i < COUNT_OF(factors); i++) {
      Tensor wrong = *reference_evaluate(reference, *output, &err);
      if (dtype_info[wrong.type.dtype].kind != KIND_FLOAT || !scale(&wrong, factors[i], &arena))
        continue;
      tried++;
      if (judge(graph, profile, reference, *output, &wrong) != VERDICT_FAIL)
        fail_msg("%s times %g does not fail\n%s", graph->main.values.items[*output].name,
                 factors[i], graph_to_text(graph));
    }
  arena_free(&arena);
  return tried;
}

static void where_right_outputs_pass_wrong_ones_fail(void **state) {
  (void)state;
  static const struct {
    int64_t elements;
    int ops, graphs;
  } sizes[] = {{4, 3, 150}, {64, 12, 150}, {1024, 40, 24}, {32768, 6, 8}};
  for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
    if (dtype_info[dtype].kind != KIND_FLOAT) continue;
    for (int i = 0; i < COUNT_OF(sizes); i++) {
      int tried = 0;
      for (int seed = 0; seed < sizes[i].graphs; seed++) {
        GenerateOptions options = generate_options_default();
        if (seed % 4 == 3) options.profile = profile_fast();
        for (int other = 0; other < DTYPE_COUNT; other++)
          options.profile.dtypes[other] = other == dtype || other == DT_BOOL || other == DT_I64;
        options.min_ops = 1;
        options.max_ops = sizes[i].ops;
        options.typical_elements = sizes[i].elements;
        options.max_elements = 16 * sizes[i].elements;
        Reference *reference;
        Graph *graph = generate_graph(seed, &options, &reference);
        tried += assert_wrong_answers_fail(graph, &options.profile, reference);
        reference_free(reference);
        graph_free(graph);
      }
      // The property must not hold only because nothing passes.
      // No arithmetic keeps a storage dtype, so fewer of its graphs give one.
      if (tried < sizes[i].graphs / (dtype_is_storage(dtype) ? 4 : 2))
        fail_msg("only %d were tried in %s", tried, dtype_info[dtype].name);
    }
  }
}

// Fusing the product decides whether `open` is 0 or a tiny number, so it is blind.
static void resolution_follows_its_definition(void **state) {
  (void)state;
  static const struct {
    const char *elements;
    double median;
    int64_t blind;
  } rows[] = {{"open", INFINITY, 1},
              {"one, one, open", 0, 1},
              {"one, open", INFINITY, 1},              // of two in the middle, the worse counts
              {"zero, zero, zero, open", INFINITY, 1}, // what must be zero is left out
              {"zero, zero", 0, 0},
              {"three_to_five, open, one", 0.25, 1}};
  for (int i = 0; i < COUNT_OF(rows); i++) {
    char text[512];
    snprintf(text, sizeof text,
             "a = const(f32, 0x1.001p0)\n p = mul(a, a)\n open = sub(p, 0x1.002p0)\n"
             "u = gt(open, 0)\n three_to_five = where(u, 3.0, 5.0)\n"
             "zero = const(f32, 0)\n one = const(f32, 1)\n y = stack(%s, axis=0)",
             rows[i].elements);
    Meaning meaning = meaning_of(text, profile_strict());
    ResolutionRule rule = {meaning.graph, meaning.reference, .limit = DEFAULT_RESOLUTION};
    Resolution got =
        resolution_measure(&rule, meaning_find(meaning, "y"), meaning_enclose(meaning, "y"));
    if (got.median != rows[i].median || got.blind != rows[i].blind)
      fail_msg("%s: %g, with %d blind", rows[i].elements, got.median, (int)got.blind);
    meaning_free(meaning);
  }
}

static void a_run_that_is_mostly_inconclusive_falls_short(void **state) {
  (void)state;
  SCOPED(Arena) arena = {0};
  GraphCounts counts = {.verdicts = {[VERDICT_PASS] = 2, [VERDICT_INCONCLUSIVE] = 2}};
  assert_null(counts_shortfall(&counts, "graph", &arena));
  counts_add_outcome(&counts, &(Outcome){.verdict = VERDICT_INCONCLUSIVE}, true);
  const char *shortfall = counts_shortfall(&counts, "graph", &arena);
  assert_non_null(shortfall);
  assert_string_equal(shortfall,
                      "only 2 of 5 graphs could be checked; 0 unsupported, 3 inconclusive");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(where_right_outputs_pass_wrong_ones_fail),
      cmocka_unit_test(resolution_follows_its_definition),
      cmocka_unit_test(a_run_that_is_mostly_inconclusive_falls_short),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
