// A tensor of enclosures, as the checks see it. Elements are row-major, and values are bit
// patterns.
#pragma once

#include "engine/graph/tensor.h"
#include "oracle/reference/numbers/encoding.h"

typedef struct Enclosed Enclosed;

typedef enum {
  ELEMENT_DECIDED_FINITE,
  ELEMENT_DECIDED_NAN,
  ELEMENT_DECIDED_INFINITE,
  ELEMENT_UNDECIDED,
  ELEMENT_UNSPECIFIED,
} ElementClass;

// Whether an enclosure can expose a wrong value. The last three are blind, and cannot.
typedef enum {
  SIGHT_ZERO,        // the element must be exactly zero, so no relative error changes it
  SIGHT_RESOLVED,    // the element has a finite resolution
  SIGHT_BLIND,       // it may be zero or another value, or have either sign
  SIGHT_NOT_FINITE,  // it may be finite or not
  SIGHT_UNSPECIFIED, // it may be anything
} ElementSight;

const TensorType *enclosed_type(const Enclosed *enclosed);
bool enclosed_admits(const Enclosed *enclosed, int64_t index, uint64_t bits);
bool enclosed_may_be(const Enclosed *enclosed, int64_t index, double special); // NaN or an infinity
ElementClass enclosed_class(const Enclosed *enclosed, int64_t index);
// `resolution` is (hi - lo) / (|hi| + |lo|): 0 for one value, and infinite for a blind element.
ElementSight enclosed_sight(const Enclosed *enclosed, int64_t index, double *resolution);
// Whether the enclosure is one value, so that the comparison is bit for bit.
bool enclosed_is_exact(const Enclosed *enclosed, int64_t index);
// Whether there are several elements, and one value lies in the enclosures of them all.
bool enclosed_is_constant(const Enclosed *enclosed);
// Bounds on the finite members, as doubles rounded outward. False when there are none.
bool enclosed_bounds(const Enclosed *enclosed, int64_t index, double *low, double *high);
// The conditions (condition.h) that some element may meet.
unsigned enclosed_conditions(const Enclosed *enclosed);
// How far outside, in ULP (units for integers): 0 inside, infinite for a wrong NaN or infinity.
double enclosed_distance(const Enclosed *enclosed, int64_t index, uint64_t bits);
ElementText enclosed_text(const Enclosed *enclosed, int64_t index); // "[0.5, 0.50000006] or nan"
