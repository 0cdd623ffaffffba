// The libFuzzer target whose inputs are graph text. Started by `assay fuzz --engine libfuzzer`, it
// is one of the campaign's workers. Started on its own, it aborts at the first finding.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "engine/graph/text.h"
#include "fuzz/campaign/libfuzzer.h"
#include "fuzz/generate/mutate.h"
#include "oracle/subjects/accept.h"

// The entry points that libFuzzer looks for. It has no C header.
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *host, size_t host_size, const uint8_t *donor,
                                 size_t donor_size, uint8_t *out, size_t max_size, unsigned seed);

enum { NEARLY_VALID_ONE_IN = 32, MAX_TOTAL_ELEMENTS = 1 << 20 };

static Arena arena;
static Planner planner;
static Worker worker = {.planner = &planner};
static bool in_campaign;

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  (void)argc, (void)argv;
  static Desk own_desk;
  worker.desk = &own_desk;
  in_campaign = libfuzzer_join(&worker);
  Settings settings = settings_default();
  GenerateOptions generate = in_campaign ? worker.board->generate : generate_options_default();
  Error err;
  bool ready =
      settings_adopt(&settings, in_campaign ? worker.board->settings : NULL, &arena, &err) &&
      planner_init(&planner, &settings, &generate, &arena, &err);
  CHECK(ready, "%s", err.message);
  return 0;
}

static bool is_known_to_kill(uint64_t seed) {
  for (int i = 0; i < worker.board->deadly_count && i < MAX_DEADLY_INPUTS; i++)
    if (worker.board->deadly[i] == seed) return true;
  return false;
}

// A short text can state terabytes, and that would only look like a hang.
static bool is_small(const Graph *graph, const Reference *reference) {
  return reference_total_elements(reference, graph) <=
         MAX_TOTAL_ELEMENTS + 64.0 * (double)planner.generate.max_elements;
}

// A finding runs with the options that it stores, and every check, as under `assay check`.
static void examine_alone(Graph *graph, CampaignPlan plan) {
  SubjectList subjects = planner.subjects;
  if (graph->comment && strncmp(graph->comment, "finding ", strlen("finding ")) == 0) {
    Error err;
    plan.settings = settings_default();
    bool ready = settings_adopt(&plan.settings, graph->comment, &graph->arena, &err) &&
                 settings_resolve(&plan.settings, &graph->arena, &subjects, &plan.options, &err);
    CHECK(ready, "%s", err.message);
    plan.options.extras = ALL_EXTRAS;
  }
  Outcome outcome;
  check_graph(graph, &subjects.items[0], &plan.options, (HeadStart){0}, &outcome);
  CHECK(outcome.verdict != VERDICT_FAIL, "%s, with%s\n%s", failure_signature(&outcome.failure).text,
        settings_flags(&plan.settings, &graph->arena), outcome.failure.detail);
}

static void examine(Graph *graph, uint64_t seed) {
  Specimen specimen = {plan_draw(&planner, seed), .graph = graph};
  Profile profile = check_profile(&planner.subjects.items[0], &specimen.plan.options);
  Error err;
  specimen.reference = reference_accept(graph, &profile, &err);
  if (!specimen.reference || is_small(graph, specimen.reference)) {
    if (!in_campaign)
      examine_alone(graph, specimen.plan);
    else if (worker.board->stop ||
             atomic_fetch_add(&worker.board->claimed, 1) >= worker.board->runs)
      _exit(0); // libFuzzer has no way to be told to stop
    else
      worker_examine(&worker, &specimen);
  }
  reference_free(specimen.reference);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  uint64_t seed = XXH3_64bits(data, size);
  if (size == 0 || size > MAX_INPUT_BYTES || (in_campaign && is_known_to_kill(seed))) return 0;
  Desk *desk = worker.desk;
  memcpy(desk->input, data, size);
  desk->input[size] = '\0';
  desk->input_seed = seed;
  activity_enter(&desk->activity, PHASE_REFERENCE, "", "");
  Error err;
  Graph *graph = graph_parse(desk->input, size, NULL, &err);
  if (graph) examine(graph, seed);
  if (desk->spent) {
    worker.board->deadly[worker.board->deadly_count++ % MAX_DEADLY_INPUTS] = seed;
    _exit(0);
  }
  graph_free(graph);
  return 0;
}

static Graph *parse_parent(const uint8_t *data, size_t size) {
  activity_enter(&worker.desk->activity, PHASE_GENERATING, "", "");
  Error err;
  return graph_parse((const char *)data, size, NULL, &err);
}

// Takes the graph. Returns the length of its text, or 0 when there is none that fits.
static size_t write_mutant(Graph *mutant, uint8_t *out, size_t max_size) {
  char *text = mutant ? graph_to_text(mutant) : NULL;
  size_t length = text && strlen(text) <= max_size ? strlen(text) : 0;
  if (length > 0) memcpy(out, text, length); // NOLINT(bugprone-not-null-terminated-result): bytes
  free(text);
  graph_free(mutant);
  return length;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
  Graph *parent = parse_parent(data, size);
  Graph *mutant = !parent                           ? generate_graph(seed, &planner.generate, NULL)
                  : seed % NEARLY_VALID_ONE_IN == 0 ? graph_nearly_valid(parent, seed)
                                                    : graph_mutate(parent, seed, &planner.generate);
  graph_free(parent);
  return write_mutant(mutant, data, max_size);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *host, size_t host_size, const uint8_t *donor,
                                 size_t donor_size, uint8_t *out, size_t max_size, unsigned seed) {
  Graph *first = parse_parent(host, host_size), *second = parse_parent(donor, donor_size);
  Graph *mutant = first && second ? graph_crossover(first, second, seed, &planner.generate) : NULL;
  graph_free(first);
  graph_free(second);
  return write_mutant(mutant, out, max_size);
}
