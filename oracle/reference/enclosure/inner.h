// The errors inside a fused op that has a bound of its own, and the part of those bounds that
// softmax and attention share. docs/fused-ops.md derives them.
#pragma once

#include "oracle/reference/enclosure/enclose.h"

// Relative errors, unless they say otherwise. Each has a little to spare for this code's own.
typedef struct {
  double step;                 // of one operation
  double rescaling;            // of one operation on an accumulator, which `stepwise` leaves in f32
  double add;                  // of one add into an accumulator
  double divide;               // of a quotient, or of a product with a reciprocal
  double tiny;                 // absolute, of an operation that underflows
  double largest, largest_sum; // that a step and an accumulator can hold
  Budget exp, log, tanh;
  double other_absolute; // the absolute budgets of a division and a reciprocal
} InnerError;

InnerError inner_error(const Walk *walk, const FlatNode *node);

// A flash kernel rescales only once its maximum lags the true one by 8 powers of two.
#define MOST_LAG (8 * M_LN2)

// Bounds on the terms exp(x - top) of one row, as any online softmax may compute them.
typedef struct {
  double top;                // the greatest upper bound of an element
  double floor;              // the greatest lower bound, less `top`
  double total_lo, total_hi; // of the sum of the terms
  double ceiling;            // of a term's share of that sum; infinite when nothing is known
  bool is_wide;              // the operands' own width outweighs the rounding errors
} SoftmaxTerms;

// Turns bounds on the elements into bounds on their terms, in place. An element that is left out
// has both at minus infinity, and some upper bound must be finite.
SoftmaxTerms softmax_terms(const InnerError *error, int64_t length, double *lo, double *hi);

// The absolute error of top + log(sum), beyond that of the sum.
double softmax_log_error(const InnerError *error, int64_t length, double top);
