// ONNX allows any text as a name, and a graph does not. So two tensors may have one spelling in a
// graph, and a name that a user gives must never reach the wrong one.
#include <ctype.h>
#include <string.h>

#include "engine/graph/build.h"
#include "engine/graph/literal.h"
#include "oracle/onnx/common/onnx.h"

enum { MOST_NAME_BYTES = 200 }; // it may become a file's

const char *onnx_graph_name(const char *name, Arena *arena) {
  size_t length = strlen(name += strspn(name, "/"));
  if (length > MOST_NAME_BYTES) name += length - MOST_NAME_BYTES;
  bool needs_prefix = !*name || isdigit((unsigned char)*name) || literal_parse(name, &(Literal){0});
  char *word = arena_printf(arena, "%s%s", needs_prefix ? "_" : "", name);
  for (char *c = word; *c; c++)
    if (!isalnum((unsigned char)*c)) *c = '_';
  return word;
}

static ValueId refuse_ambiguity(const char *name, const char *first, const char *second,
                                Error *err) {
  error_set(err, ERROR_INVALID, "'%s' could mean '%s' or '%s'; give one of those names", name,
            first, second);
  return NO_VALUE;
}

static ValueId find_in_model(const Graph *graph, const OnnxNames *names, const char *name,
                             Arena *arena, Error *err) {
  const OnnxName *found = NULL;
  LIST_EACH (const OnnxName, own, *names)
    if (strcmp(own->name, name) == 0) found = own;
  bool is_exact = found != NULL;
  ValueId in_graph = graph_find(&graph->main, name);
  LIST_EACH (const OnnxName, own, *names) {
    if (is_exact || strcmp(onnx_graph_name(own->name, arena), name) != 0) continue;
    if (found && found->value != own->value)
      return refuse_ambiguity(name, found->name, own->name, err);
    found = own;
  }
  if (found && found->value == NO_VALUE)
    error_set(err, ERROR_INVALID, "no output of the model depends on '%s'", found->name);
  return found ? found->value : in_graph;
}

// The importer tells the second tensor of one spelling from the first by adding `_NUMBER`.
static ValueId find_in_graph(const Graph *graph, const char *name, Arena *arena, Error *err) {
  ValueId value = graph_find(&graph->main, name);
  if (value != NO_VALUE) return value;
  const char *spelling = onnx_graph_name(name, arena);
  value = graph_find(&graph->main, spelling);
  size_t length = strlen(spelling);
  LIST_EACH (const GraphValue, other, graph->main.values) {
    if (value == NO_VALUE || strncmp(other->name, spelling, length) != 0) continue;
    const char *suffix = other->name + length;
    if (suffix[0] == '_' && suffix[1] && !suffix[1 + strspn(suffix + 1, "0123456789")])
      return refuse_ambiguity(name, spelling, other->name, err);
  }
  return value;
}

ValueId onnx_find_value(const Graph *graph, const OnnxNames *names, const char *name, Error *err) {
  SCOPED(Arena) arena = {0};
  error_set(err, ERROR_INVALID, "the graph has no value named '%s'", name);
  return names->count ? find_in_model(graph, names, name, &arena, err)
                      : find_in_graph(graph, name, &arena, err);
}
