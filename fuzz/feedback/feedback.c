#include "fuzz/feedback/feedback.h"

#include <math.h>
#include <xxhash.h>

#include "engine/graph/build.h"
#include "engine/graph/text.h"
#include "engine/os/folder.h"
#include "fuzz/generate/rng.h"
#include "fuzz/mutate/mutate.h"

enum { CANDIDATES = 6, MUTANT_PERCENT = 40, CROSSOVER_PERCENT = 20, MOST_LOADED = 2048 };

Feedback feedback_new(const char *folder, PatternCounts *patterns) {
  Feedback feedback = {.folder = folder, .patterns = patterns};
  TextList paths = folder_list(folder, "*.graph", &feedback.arena);
  for (int i = 0; i < paths.count && i < MOST_LOADED; i++) {
    Graph *graph = graph_read(paths.items[i], &(Error){0});
    if (graph) LIST_PUSH(&feedback.arena, &feedback.kept, (KeptGraph){.graph = graph});
  }
  return feedback;
}

void release_scoped_Feedback(Feedback *feedback) {
  LIST_EACH (const KeptGraph, kept, feedback->kept) graph_free(kept->graph);
  arena_free(&feedback->arena);
}

bool feedback_keep(Feedback *feedback, const Graph *graph, const Feature *feature) {
  Graph *copy = graph_clone(graph);
  CHECK(copy, "out of memory");
  LIST_PUSH(&feedback->arena, &feedback->kept, (KeptGraph){copy, feature});
  return feedback->kept.count <= MOST_LOADED;
}

// Of a few kept graphs, the one whose feature has been reached least often.
static const Graph *choose_parent(const Feedback *feedback, Rng *rng) {
  enum { RIVALS = 3 };
  const KeptGraph *best = &feedback->kept.items[rng_below(rng, feedback->kept.count)];
  for (int i = 1; i < RIVALS && best->feature; i++) {
    const KeptGraph *rival = &feedback->kept.items[rng_below(rng, feedback->kept.count)];
    if (rival->feature && rival->feature->hits < best->feature->hits) best = rival;
  }
  return best->graph;
}

static Graph *make_candidate(const Feedback *feedback, const GenerateOptions *options,
                             bool is_mutant, Rng *rng) {
  uint64_t seed = rng_bits(rng);
  if (!is_mutant) return generate_graph(seed, options, NULL);
  const Graph *parent = choose_parent(feedback, rng);
  return rng_chance(rng, CROSSOVER_PERCENT)
             ? graph_crossover(parent, choose_parent(feedback, rng), seed, options)
             : graph_mutate(parent, seed, options);
}

// A pattern is an op with its dtype, or with one of its operands: a literal's value, or else the op
// that made it. The score is the mean rarity of the graph's patterns, so that a longer graph, which
// takes longer to compile, does not win by its length.
static double visit_patterns(PatternCounts *patterns, const Graph *graph, bool is_chosen) {
  Profile profile = profile_strict();
  SCOPED(Reference) *types = reference_new(graph, &profile);
  CHECK(types && reference_advance(types, &(Error){0}), "a candidate is not valid");
  double rarity = 0, visited = 1;
  LIST_EACH (const GraphNode, node, graph->main.nodes)
    for (int i = -1; i < node->operands.count; i++) {
      const Operand *operand = i < 0 ? NULL : &node->operands.items[i];
      bool is_literal = operand && operand->value == NO_VALUE;
      double key[] = {node->op, i, is_literal,
                      !operand     ? (double)reference_type(types, node->result).dtype
                      : is_literal ? fmax(-2, fmin((double)operand->literal.value, 4))
                                   : (double)graph_producer(&graph->main, operand->value)->op};
      key[3] = round(2 * key[3]);
      _Atomic uint8_t *count =
          &patterns->counts[XXH3_64bits(key, sizeof key) % COUNT_OF(patterns->counts)];
      uint8_t seen = *count;
      rarity += 1.0 / (1 + seen);
      visited++;
      if (is_chosen && seen < UINT8_MAX) *count = seen + 1;
    }
  return rarity / visited;
}

Graph *feedback_choose(Feedback *feedback, uint64_t seed, const GenerateOptions *options) {
  Rng rng = rng_new(seed);
  // A mutant repeats most of its parent's patterns, and would always lose to a fresh graph.
  bool are_mutants = feedback->kept.count && rng_chance(&rng, MUTANT_PERCENT);
  Graph *best = NULL;
  double best_score = -1;
  for (int i = 0; i < CANDIDATES; i++) {
    Graph *candidate = make_candidate(feedback, options, are_mutants, &rng);
    CHECK(candidate, "out of memory");
    double score = visit_patterns(feedback->patterns, candidate, false);
    graph_free(score > best_score ? best : candidate);
    if (score > best_score) best = candidate, best_score = score;
  }
  visit_patterns(feedback->patterns, best, true);
  return best;
}
