#include "tests/support/randomised_check.h"

#include <inttypes.h>
#include <math.h>

#include "engine/graph/text.h"
#include "fuzz/generate/generate.h"
#include "oracle/reference/numbers/draw.h"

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

void randomised_check(const Graph *graph, Reference *reference, const Profile *profile,
                      uint64_t seed, RandomisedTally *tally, FILE *log) {
  Arena arena = {0};
  ValueList values = {0};
  for (ValueId value = 0; value < graph->main.values.count; value++) {
    TensorType type = reference_type(reference, value);
    if (tensor_type_elements(&type) <= MAX_JUDGED_ELEMENTS) LIST_PUSH(&arena, &values, value);
  }
  Error err;
  Tensor *results = ARENA_NEW(&arena, Tensor, values.count);
  bool ran =
      randomised_evaluate(reference, seed, values.items, values.count, &arena, results, &err);
  bool admitted = true;
  // `ref` sums exactly and fuses its products.
  bool allows_ref = (profile->freedoms & FREEDOMS_OF_EXACT_SUMS) == FREEDOMS_OF_EXACT_SUMS;
  for (int i = 0; ran && admitted && i < values.count; i++) {
    const char *name = graph->main.values.items[values.items[i]].name;
    const Enclosed *enclosed = reference_enclose(reference, values.items[i], &err);
    const Tensor *exact = allows_ref ? reference_evaluate(reference, values.items[i], &err) : NULL;
    ran = enclosed && (exact || !allows_ref);
    if (!ran) break;
    admitted = admits_all("randomised", name, enclosed, &results[i], log) &&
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
  static const Budget budgets[] = {{0.5, 0}, {1, 0},    {5, 0},    {2.5, 1e-6},
                                   {64, 0},  {5, 1e-3}, {1, 0.25}, {3, 4}};
  Profile profile = profile_strict();
  uint64_t first = draw_threefry(seed, 0), second = draw_threefry(seed, 1);
  // Each freedom differs from strict one time in four.
  profile.freedoms ^= first & second & ((1u << FREEDOM_COUNT) - 1);
  for (int op = 0; op < GRAPH_OP_COUNT; op++)
    if (profile.budgets[op].ulp > 0 || (op_may_have_budget(op) && second >> 62 == 0))
      profile.budgets[op] = budgets[(first >> 32) % COUNT_OF(budgets)];
  return profile;
}

static uint64_t awkward_float(DType dtype, uint64_t draw) {
  const FloatFormat *format = &encoding_formats[dtype];
  const double scales[] = {0,
                           1,
                           1,
                           3,
                           INFINITY,
                           NAN,
                           format->least,
                           format->least_normal,
                           format->largest,
                           sqrt(format->largest),
                           sqrt(format->least_normal),
                           1 / format->unit};
  double value = scales[(draw >> 8) % COUNT_OF(scales)] * (draw & 1 ? -1 : 1);
  if (draw & 2) value *= (double)(draw >> 32) * 0x1p-31;
  return encoding_encode(dtype, encoding_nearest(dtype, value));
}

// The generator steers away from undecided results. This steers back toward them.
static void roughen_inputs(Graph *graph, const Reference *reference, uint64_t seed) {
  uint64_t counter = 2, rarity = 1 + seed / 2 % 16;
  for (int i = 0; i < graph->main.nodes.count; i++) {
    GraphNode *node = &graph->main.nodes.items[i];
    if (node->op != GRAPH_INPUT || !is_float(node->dtype) || dtype_is_storage(node->dtype))
      continue;
    TensorType type = reference_type(reference, node->result);
    node->source = INPUT_VALUES;
    node->values.count = 0;
    for (int64_t k = tensor_type_elements(&type); k > 0; k--) {
      uint64_t draw = draw_threefry(seed, counter++);
      uint64_t bits = (draw >> 16) % rarity
                          ? draw_element(&(Draw){DRAW_INPUT, draw, .step = 1}, type.dtype, 0)
                          : awkward_float(type.dtype, draw);
      LIST_PUSH(&graph->arena, &node->values,
                (Literal){encoding_decode(type.dtype, bits), LITERAL_FLOAT, false});
    }
  }
}

void randomised_check_generated(uint64_t seed, const Profile *profile, RandomisedTally *tally,
                                FILE *log) {
  Profile judged = profile ? *profile : random_profile(seed);
  GenerateOptions options = generate_options_default();
  if (profile) options.profile = *profile;
  Reference *reference;
  Graph *graph = generate_graph(seed, &options, &reference);
  CHECK(graph, "seed %" PRIu64 " gave no graph", seed);
  if (seed % 2) roughen_inputs(graph, reference, seed);
  reference_free(reference);
  reference = reference_new(graph, &judged);
  Error err;
  CHECK(reference && reference_advance(reference, &err), "seed %" PRIu64 " gave an invalid graph",
        seed);
  randomised_check(graph, reference, &judged, seed, tally, log);
  reference_free(reference);
  graph_free(graph);
}
