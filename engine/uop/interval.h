// Value ranges of whole numbers and bools. An interval holds every value that its op can give,
// wrap-around and the unspecified cases included. Floats have no range.
#pragma once

#include "engine/uop/scalar.h"

typedef struct {
  Wide lo, hi;
} Interval;

static inline Interval interval_point(Wide value) { return (Interval){value, value}; }
static inline bool interval_is_point(Interval x) { return x.lo == x.hi; }
static inline bool interval_within(Interval x, Interval outer) {
  return outer.lo <= x.lo && x.hi <= outer.hi;
}

static inline Wide wide_min(Wide a, Wide b) { return a < b ? a : b; }
static inline Wide wide_max(Wide a, Wide b) { return a > b ? a : b; }
static inline Wide wide_floor_div(Wide a, Wide b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static inline Interval interval_hull(Interval a, Interval b) {
  return (Interval){wide_min(a.lo, b.lo), wide_max(a.hi, b.hi)};
}

// Every value of the dtype. Floats and void get the range of i64, which says nothing about them.
Interval interval_of_dtype(DType dtype);

// The range of an ALU op. `from` is the dtype of the last operand, and `to` that of the result.
Interval interval_apply(Op op, DType from, DType to, const Interval *operands);

// The same over the integers, with nothing wrapped. Results far past 64 bits saturate.
Interval interval_apply_exact(Op op, Interval a, Interval b);
