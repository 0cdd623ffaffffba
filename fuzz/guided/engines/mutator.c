#include "fuzz/guided/engines/mutator.h"

#include <stdlib.h>
#include <string.h>

#include "engine/graph/text.h"
#include "fuzz/mutate/mutate.h"

// A mutant stays near its parent, so a corpus alone would be slow to reach a new mix of ops.
enum { FRESH_ONE_IN = 3 };

static Graph *parse(GraphText text) {
  return text.data ? graph_parse((const char *)text.data, text.size, NULL, &(Error){0}) : NULL;
}

size_t mutator_write(const TargetInfo *target, const GenerateOptions *options, GraphText parent,
                     GraphText donor, uint64_t seed, uint8_t *out, size_t max_size) {
  bool is_fresh = (seed >> 8) % FRESH_ONE_IN == 0;
  SCOPED(Graph) *first = is_fresh ? NULL : parse(parent), *second = first ? parse(donor) : NULL;
  SCOPED(Graph) *mutant = !first   ? generate_graph(seed, options, NULL)
                          : second ? graph_crossover(first, second, seed, options)
                          : seed % target->nearly_valid_one_in == 0
                              ? graph_nearly_valid(first, seed)
                              : graph_mutate(first, seed, options);
  char *text = mutant ? graph_to_text(mutant) : NULL;
  size_t length = text && strlen(text) <= max_size ? strlen(text) : 0;
  if (length > 0) memcpy(out, text, length); // NOLINT(bugprone-not-null-terminated-result): bytes
  free(text);
  return length;
}
