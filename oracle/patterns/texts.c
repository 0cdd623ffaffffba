// Matches a pattern and a graph that are both still text, as in a stored finding.
#include <string.h>

#include "engine/graph/build.h"
#include "engine/graph/text.h"
#include "oracle/patterns/avoid.h"
#include "oracle/reference/interface/accept.h"

bool pattern_ends_graph(const char *pattern, const char *graph_text) {
  SCOPED(Arena) arena = {0};
  AvoidPatterns *patterns = ARENA_NEW(&arena, AvoidPatterns, 1);
  SCOPED(Graph) *graph = graph_parse(graph_text, strlen(graph_text), NULL, &(Error){0});
  if (!graph || !graph->main.nodes.count || !patterns_add(patterns, pattern, 0, &(Error){0}))
    return false;
  Profile profile = profile_strict();
  SCOPED(Reference) *reference = reference_accept(graph, &profile, &(Error){0});
  return reference &&
         patterns_match(patterns, graph, reference, graph->main.nodes.count - 1) != NO_PATTERN;
}
