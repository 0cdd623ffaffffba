// Indices as linear forms: a constant, plus multiples of atoms. An atom is any index that is not a
// sum, a difference or a multiple of a constant.
#pragma once

#include "engine/uop/uop.h"

enum { MOST_LINEAR_TERMS = 24 };

typedef struct {
  const UOp *atom;
  int64_t coefficient; // never 0
} LinearTerm;

typedef struct {
  int count;
  bool overflowed; // too many terms, or a number too large: the form means nothing
  int64_t constant;
  LinearTerm terms[MOST_LINEAR_TERMS]; // in order of id
} Linear;

Linear linear_of(const UOp *index);
// Adds scale * index.
void linear_add(Linear *form, const UOp *index, int64_t scale);
// Removes an atom, and returns the coefficient that it had.
int64_t linear_take(Linear *form, const UOp *atom);
Interval linear_range(const Linear *form);
RangeSet linear_ranges(const Linear *form);
// The one canonical expression of the form, or NULL when it overflowed.
const UOp *linear_build(Pool *pool, const Linear *form);
