#include "regress/keep/keep.h"

#include <string.h>

#include "engine/graph/build.h"
#include "engine/os/path.h"
#include "oracle/reference/interface/accept.h"
#include "oracle/verdict/compare.h"
#include "regress/reduce/moves.h"

// More would bury the case; the enclosures judge such an output all the same.
enum { MOST_EXPECTED_ELEMENTS = 4096 };

static bool has_expect(const Graph *graph, ValueId value) {
  for (int i = 0; i < graph->expects.count; i++)
    if (graph->expects.items[i].value == value) return true;
  return false;
}

static bool add_expect(Graph *graph, Reference *reference, ValueId value) {
  TensorType type = reference_type(reference, value);
  int64_t count = tensor_type_elements(&type);
  if (count > MOST_EXPECTED_ELEMENTS) return false;
  Error err;
  const Enclosed *enclosed = reference_enclose(reference, value, &err);
  const Tensor *exact = enclosed ? reference_evaluate(reference, value, &err) : NULL;
  if (!exact || compare_count_outside(enclosed, exact) > 0) return false;
  GraphExpect expect = {.value = value};
  for (int64_t i = 0; i < count; i++) {
    if (enclosed_class(enclosed, i) == ELEMENT_UNSPECIFIED) return false;
    LIST_PUSH(&graph->arena, &expect.values, literal_of_element(exact, i));
  }
  LIST_PUSH(&graph->arena, &graph->expects, expect);
  return true;
}

// `check` has the deepest spec and these two backends anyway.
static Settings needed_settings(const Repro *repro, const char *folder, Arena *arena) {
  Settings settings = repro->settings;
  if (settings.profile && !profile_is_built_in(settings.profile)) {
    const char *relative = path_relative_to(folder, settings.profile, arena);
    if (relative) settings.profile = relative;
  }
  settings.given[SETTING_SPEC] = false;
  if (strcmp(settings.backends, "interp") == 0 || strcmp(settings.backends, "cpu-quick") == 0 ||
      strchr(settings.backends, ':'))
    settings.given[SETTING_BACKEND] = false;
  return settings;
}

const char *case_text(const Repro *repro, const char *folder, const char *note, int *unspecified,
                      Arena *arena, Error *err) {
  Profile profile = repro_profile(repro);
  SCOPED(Reference) *reference = reference_accept(repro->graph, &profile, err);
  if (!reference) return NULL;
  SCOPED(Graph) *graph = graph_clone(repro->graph);
  CHECK(graph, "out of memory");
  *unspecified = 0;
  for (int i = 0; i < graph->main.outputs.count; i++) {
    ValueId value = graph->main.outputs.items[i];
    *unspecified += !has_expect(graph, value) && !add_expect(graph, reference, value);
  }
  Settings settings = needed_settings(repro, folder, arena);
  char *comment = arena_printf(arena, "%s%s%s", note ? note : "", note ? "\n" : "",
                               settings_lines(&settings, arena));
  if (*comment) comment[strlen(comment) - 1] = '\0';
  return graph_text_with(graph, comment, arena);
}
