// Scalar literals as text. Printing one and parsing it again keeps its value, kind and `inexact`.
#pragma once

#include <stdio.h>

#include "engine/graph/graph.h"

// All of `text` must be one literal: a decimal or hexadecimal number, `nan`, `inf`, `true`,
// `false`.
bool literal_parse(const char *text, Literal *out);
void literal_print(Literal literal, FILE *out);
// Prints a literal that converts to exactly this element.
void literal_print_element(const Tensor *tensor, int64_t index, FILE *out);

bool literal_equal(Literal a, Literal b); // NaNs are equal, and the two zeros are not

static inline Literal literal_integer(long double value) {
  return (Literal){.value = value, .kind = LITERAL_INTEGER};
}
static inline Literal literal_float(long double value) {
  return (Literal){.value = value, .kind = LITERAL_FLOAT};
}
static inline Literal literal_bool(bool value) {
  return (Literal){.value = value, .kind = LITERAL_BOOL};
}
