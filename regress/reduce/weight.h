// The order in which one graph is simpler than another. The order is well founded, so a reducer
// that accepts only simpler graphs comes to a fixed point.
#pragma once

#include "oracle/reference/interface/reference.h"

// An input of up to this many elements reads better with its values listed, a larger one with a
// seed.
enum { MOST_LISTED_VALUES = 32 };
// A graph is large when some value has more elements than this.
enum { MOST_SMALL_ELEMENTS = 512 };

// What counts most comes first.
typedef enum {
  WEIGHT_FUNCTIONS,
  WEIGHT_OPS,
  WEIGHT_NAMES, // values, operands, outputs and `expect` lines
  WEIGHT_ELEMENTS,
  WEIGHT_AXES,
  WEIGHT_UNUSUAL_DTYPES,
  WEIGHT_AWKWARD_INPUTS,
  WEIGHT_NUMBERS,
  WEIGHT_KINDS,
} WeightKind;

typedef struct {
  double of[WEIGHT_KINDS];
} Weight;

// `reference` may be NULL, for a graph that has no types.
Weight graph_weight(const Graph *graph, const Reference *reference);
bool weight_is_less(const Weight *a, const Weight *b);
int dtype_weight(DType dtype);

int graph_op_count(const Graph *graph); // statements other than inputs, in functions too
