// Sizes as polynomials in the graph's variables, each with its value at the current binding.
#pragma once

#include "engine/graph/graph.h"

typedef struct SizePolynomial SizePolynomial;

typedef struct {
  const SizePolynomial *polynomial; // NULL for a literal
  int64_t value;
  bool overflows; // at this binding, so that `value` means nothing
} Extent;

static inline Extent extent_literal(int64_t value) { return (Extent){.value = value}; }
static inline bool extent_is(Extent extent, int64_t literal) {
  return !extent.polynomial && extent.value == literal;
}

Extent extent_variable(Arena *arena, int id, int64_t value);
bool extent_equal(Extent a, Extent b);

// A term of a size: the coefficient times the values of these vars.
typedef struct {
  int64_t coefficient;
  int degree;
  ValueId vars[MAX_SIZE_DEGREE];
} SizeTerm;

// False past the last term. A literal has none.
bool extent_term(Extent extent, int index, SizeTerm *out);

// `op` is GRAPH_ADD, GRAPH_SUB or GRAPH_MUL. False when the result is past a polynomial's limits.
bool extent_combine(Arena *arena, GraphOp op, Extent a, Extent b, Extent *out);
