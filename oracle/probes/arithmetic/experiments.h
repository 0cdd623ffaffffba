// An experiment is one sum with at most three terms that are not zero, whose result shows whether
// some bit was kept. Many share one run, each in a result of its own.
#pragma once

#include "oracle/probes/arithmetic/arithmetic.h"

enum { MOST_TERMS = 3 };
// Products of random operands. Only they tell a narrow operand from a product that is as narrow.
enum { TIE_BREAKERS = 64 };

typedef enum { FOR_FACTORS, FOR_TIES, FOR_RANGE, FOR_ACCUMULATOR } Purpose;

typedef struct {
  Purpose purpose;
  int count;
  double factors[MOST_TERMS][2];
  bool is_spread; // the terms lie far apart, and not side by side
  // A kernel that narrows such a factor may overflow, and its NaN would spoil other results.
  bool is_large;
  int gap; // for the accumulator: the binades between the large terms and the small one
  double observed;
} Experiment;

typedef LIST(Experiment) ExperimentList;

// What an op lets an experiment be.
typedef struct {
  SumRole role;
  Grid grids[2], result;
  int64_t depth;
  int exponent; // results near this power of two can be read
} ExperimentLimits;

// A result of attention passes through an exponential, so only a large change in it shows.
static inline bool role_is_approximate(SumRole role) {
  return role == ROLE_SCORES || role == ROLE_VALUES;
}

static inline bool experiments_may_share_a_run(const Experiment *a, const Experiment *b) {
  return a->is_spread == b->is_spread && a->is_large == b->is_large;
}

// Those that may share a run are next to each other.
ExperimentList experiments_design(const ExperimentLimits *limits, Arena *arena);
// Fills in the widths that best explain what was observed.
void experiments_explain(const ExperimentLimits *limits, const ExperimentList *experiments,
                         Arithmetic *out);
