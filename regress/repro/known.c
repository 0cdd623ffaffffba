#include "regress/repro/known.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "engine/graph/directive.h"
#include "engine/os/self.h"
#include "oracle/reference/interface/accept.h"
#include "oracle/tensors/tensor_file.h"
#include "oracle/variants/plain.h"
#include "regress/repro/graph_files.h"

// A sentence may start with "Avoid" too, but a pattern never has two words in a row.
static bool is_prose(const char *line, const char *argument) {
  const char *space = strchr(argument, ' ');
  return strstr(line, "Avoid") && space && isalpha((unsigned char)space[-1]) &&
         isalpha((unsigned char)space[1]);
}

static bool add_patterns(const Graph *graph, Arena *arena, KnownList *list, Error *err) {
  int owner = list->cases.count, before = list->patterns.count;
  TextList lines = comment_lines(graph->comment, arena);
  LIST_EACH (const char *const, line, lines) {
    const char *pattern = directive_argument(*line, "avoid");
    if (pattern && !is_prose(*line, pattern) && !patterns_add(&list->patterns, pattern, owner, err))
      return false;
  }
  if (list->patterns.count > before) return true;
  if (!graph->main.nodes.count) return error_set(err, ERROR_INVALID, "the case has no statement");
  Profile profile = profile_strict();
  SCOPED(Reference) *reference = reference_accept(graph, &profile, err);
  return reference &&
         patterns_add(&list->patterns, pattern_describe(graph, reference, arena), owner, err);
}

static bool add_case(const char *path, Arena *arena, KnownList *list, Error *err) {
  SCOPED(Graph) *graph = graph_load(path, err);
  Settings stored = settings_default();
  stored.given[SETTING_BACKEND] = true; // nothing runs here, so the case may be a port's
  bool added = graph && settings_adopt_graph(&stored, graph, arena, err) &&
               add_patterns(graph, arena, list, err);
  if (!added) return error_prefix(err, "%s", path);
  const char *file = basename(path), *suffix = strrchr(file, '.');
  LIST_PUSH(arena, &list->cases,
            (Known){arena_printf(arena, "%.*s", suffix ? (int)(suffix - file) : -1, file), path});
  return true;
}

bool known_load(const char *names, Arena *arena, KnownList *list, Error *err) {
  char *rest = arena_printf(arena, "%s", names);
  for (const char *name; (name = strsep(&rest, ","));) {
    const char *root = access(name, F_OK) == 0
                           ? name
                           : data_path(arena_printf(arena, "ports/known/%s", name), arena, err);
    if (!root || !*name)
      return error_set(err, ERROR_INVALID, "'%s' is not a folder, or a list that comes with Assay",
                       name);
    TextList files = {0};
    if (!graph_files_gather(root, arena, &files, err)) return false;
    LIST_EACH (const char *, path, files)
      if (!add_case(*path, arena, list, err)) return false;
  }
  return true;
}

const Known *known_match(const KnownList *list, const Graph *graph) {
  PlainGraph plain; // patterns do not look into functions, so the calls are inlined
  if (!list->cases.count || !plain_graph_new(graph, &plain, &(Error){0})) return NULL;
  int owner = patterns_match_graph(&list->patterns, plain.graph);
  plain_graph_free(&plain);
  return owner == NO_PATTERN ? NULL : &list->cases.items[owner];
}
