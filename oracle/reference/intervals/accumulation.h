// Enclosures of sums and products whose terms combine in any order and grouping.
#pragma once

#include "oracle/reference/intervals/enclosure.h"

// The narrowest accumulator that the freedoms allow.
typedef struct {
  const FloatFormat *format;
  double unit;     // the relative error of one step, should it round twice or truncate
  double tiny;     // the absolute error of one step that underflows
  double grain;    // a sum is exact if this much of its reach divides every term
  int extra_steps; // roundings beyond one for each add
  bool saturates;  // an overflow may give the largest number
  bool in_order;   // terms combine from first to last, in exactly this format
  Rounding step;   // of such an accumulator
  Rounding result; // to the dtype
} Accumulator;

Accumulator accumulator_for(DType dtype, Rounding result);
// The same for the products of two 8-bit floats, where a profile's tensor cores keep fewer bits.
Accumulator accumulator_for_fp8(Accumulator usual);

// A tensor core aligns its terms by their exponent fields, so a subnormal factor cuts the other
// terms as the least normal number would. This widens the factor by all that they can lose.
Enclosure enclosure_aligned(const FloatFormat *format, double cut, Enclosure factor);

// (1 + unit)^steps - 1, or a little more.
long double error_growth(double unit, double steps);

typedef struct {
  const Accumulator *accumulator;
  int64_t terms;                  // that may be other than zero
  long double lower, upper;       // of the exact sum of finite members
  long double positive, negative; // the most that terms of each sign add up to
  double floor, ceiling;          // some term is at least `floor`, and some at most `ceiling`
  double quantum;                 // divides every term; 0 when some term is not one number
  unsigned flags;                 // of all terms
  unsigned barred;                // infinities that a term with no finite member rules out
  bool lacks_finite;
  Enclosure running; // when in order
} SumTally;

SumTally sum_tally_start(const Accumulator *accumulator);
void sum_tally_add(SumTally *tally, Enclosure term); // may be unspecified
Enclosure sum_tally_result(const SumTally *tally, int64_t repeat);

typedef struct {
  const Accumulator *accumulator;
  int64_t terms;
  long double lower, upper; // of the magnitude of the exact product of ordinary members
  long double least, most;  // and of any partial product
  long double odd_part;     // of the product; infinite when some term is not one number
  long double quantum;      // divides any partial product
  unsigned flags;
  bool may_be_positive, may_be_negative, lacks_ordinary;
  bool lacks_finite, lacks_nonzero;
  Enclosure running;
} ProductTally;

ProductTally product_tally_start(const Accumulator *accumulator);
void product_tally_add(ProductTally *tally, Enclosure term); // may be unspecified
Enclosure product_tally_result(const ProductTally *tally);

// A zero from a reduction has either sign.
static inline Enclosure with_either_zero(Enclosure x) {
  if (x.flags & MAY_BE_ZERO) x.flags |= MAY_BE_ZERO;
  return x;
}

// What `rounding` makes of the sums from `lower` to `upper`.
static inline Enclosure enclosure_of_sums(const Rounding *rounding, Real lower, Real upper) {
  Enclosure out = enclosure_round(rounding, lower, upper);
  if (lower.nearest <= 0 && upper.nearest >= 0) out.flags |= MAY_BE_ZERO;
  return with_either_zero(out);
}
