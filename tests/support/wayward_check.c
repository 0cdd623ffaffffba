#include "tests/support/wayward_check.h"

#include <inttypes.h>

#include "engine/graph/text.h"
#include "fuzz/generate/generate.h"
#include "oracle/reference/draw.h"

enum { MAX_JUDGED_ELEMENTS = 1 << 16 };

static bool admits_all(const char *evaluator, const char *name, const Enclosed *enclosed,
                       const Tensor *got, FILE *log) {
  for (int64_t i = 0, count = tensor_type_elements(&got->type); i < count; i++) {
    uint64_t bits = tensor_bits(got, i);
    if (enclosed_admits(enclosed, i, bits)) continue;
    fprintf(log, "# %s gives %s[%" PRId64 "] = %s, outside %s\n", evaluator, name, i,
            element_text(got->type.dtype, bits).text, enclosed_text(enclosed, i).text);
    return false;
  }
  return true;
}

void wayward_check(const Graph *graph, Reference *reference, const Profile *profile, uint64_t seed,
                   WaywardTally *tally, FILE *log) {
  Arena arena = {0};
  ValueList values = {0};
  for (ValueId value = 0; value < graph->main.values.count; value++) {
    TensorType type = reference_type(reference, value);
    if (tensor_type_elements(&type) <= MAX_JUDGED_ELEMENTS) LIST_PUSH(&arena, &values, value);
  }
  Error err;
  Tensor *results = ARENA_NEW(&arena, Tensor, values.count);
  bool ran = wayward_evaluate(reference, seed, values.items, values.count, &arena, results, &err);
  bool admitted = true;
  // `ref` sums exactly and fuses its products.
  unsigned strict = profile_strict().freedoms;
  bool allows_ref = (profile->freedoms & strict) == strict;
  for (int i = 0; ran && admitted && i < values.count; i++) {
    const char *name = graph->main.values.items[values.items[i]].name;
    const Enclosed *enclosed = reference_enclose(reference, values.items[i], &err);
    const Tensor *exact = allows_ref ? reference_evaluate(reference, values.items[i], &err) : NULL;
    ran = enclosed && (exact || !allows_ref);
    if (!ran) break;
    admitted = admits_all("wayward", name, enclosed, &results[i], log) &&
               (!exact || admits_all("ref", name, enclosed, exact, log));
    for (int64_t k = tensor_type_elements(&results[i].type); k-- > 0; tally->elements++)
      tally->decided += enclosed_class(enclosed, k) < ELEMENT_UNDECIDED;
  }
  tally->graphs += ran;
  tally->unsupported += !ran;
  tally->false_alarms += !admitted;
  if (!admitted) {
    fprintf(log, "# seed %" PRIu64 ", freedoms %#x\n", seed, profile->freedoms);
    graph_print(graph, log);
  }
  arena_free(&arena);
}

static Profile random_profile(uint64_t seed) {
  static const Budget budgets[] = {{0.5, 0}, {1, 0}, {5, 0}, {2.5, 1e-6}, {64, 0}, {5, 1e-3}};
  Profile profile = profile_strict();
  uint64_t first = draw_threefry(seed, 0), second = draw_threefry(seed, 1);
  // Each freedom differs from strict one time in four.
  profile.freedoms ^= first & second & (2 * FREEDOM_ROUND_TOWARD_ZERO - 1);
  for (int op = 0; op < GRAPH_OP_COUNT; op++)
    if (profile.budgets[op].ulp > 0) profile.budgets[op] = budgets[(first >> 32) % COUNT_OF(budgets)];
  return profile;
}

void wayward_check_generated(uint64_t seed, const Profile *profile, WaywardTally *tally, FILE *log) {
  GenerateOptions options = generate_options_default();
  options.profile = profile ? *profile : random_profile(seed);
  Reference *reference;
  Graph *graph = generate_graph(seed, &options, &reference);
  CHECK(graph, "seed %" PRIu64 " gave no graph", seed);
  wayward_check(graph, reference, &options.profile, seed, tally, log);
  reference_free(reference);
  graph_free(graph);
}
