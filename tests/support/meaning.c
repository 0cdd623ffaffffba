#include "tests/support/meaning.h"

#include <string.h>

Meaning meaning_of(const char *text, Profile profile) {
  Meaning meaning = {parse_valid(text), NULL};
  meaning.reference = reference_new(meaning.graph, &profile);
  assert_non_null(meaning.reference);
  Error err;
  if (!reference_advance(meaning.reference, &err)) fail_msg("%s\n%s", text, err.message);
  return meaning;
}

ValueId meaning_find(Meaning meaning, const char *name) {
  ValueId value = graph_find(&meaning.graph->main, name);
  assert_int_not_equal(value, NO_VALUE);
  return value;
}

const Enclosed *meaning_enclose(Meaning meaning, const char *name) {
  Error err;
  const Enclosed *enclosed =
      reference_enclose(meaning.reference, meaning_find(meaning, name), &err);
  CHECK(enclosed, "%s", err.message);
  return enclosed;
}

const Tensor *meaning_evaluate(Meaning meaning, const char *name) {
  Error err;
  const Tensor *tensor = reference_evaluate(meaning.reference, meaning_find(meaning, name), &err);
  CHECK(tensor, "%s", err.message);
  return tensor;
}

void meaning_free(Meaning meaning) {
  reference_free(meaning.reference);
  graph_free(meaning.graph);
}

// Of `enclosed`, or else of `tensor`.
static void assert_elements(Meaning meaning, const Enclosed *enclosed, const Tensor *tensor,
                            const char *expected) {
  Arena *arena = &meaning.graph->arena;
  const TensorType *type = enclosed ? enclosed_type(enclosed) : &tensor->type;
  const char *got = "";
  for (int64_t i = 0; i < tensor_type_elements(type); i++) {
    ElementText element =
        enclosed ? enclosed_text(enclosed, i) : element_text(type->dtype, tensor_bits(tensor, i));
    got = arena_printf(arena, "%s%s%s", got, i ? "; " : "", element.text);
  }
  if (strcmp(got, expected) != 0) graph_print(meaning.graph, stderr);
  assert_string_equal(got, expected);
}

void assert_enclosures(Meaning meaning, const char *expected) {
  assert_elements(meaning, meaning_enclose(meaning, "y"), NULL, expected);
}

void assert_ref_values(Meaning meaning, const char *expected) {
  assert_elements(meaning, NULL, meaning_evaluate(meaning, "y"), expected);
}
