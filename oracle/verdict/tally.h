// How much was really checked. A pass means little when few elements were decided.
#pragma once

#include "oracle/reference/interface/reference.h"

// Each decided element is counted under exactly one of the last four.
typedef struct {
  int64_t elements, unspecified;
  int64_t nan, infinite;
  int64_t constant; // finite, in an output whose elements may all be one value
  int64_t live;     // finite, in any other output
} ElementCounts;

typedef struct {
  ElementCounts all, floats;
  int64_t estimates, exact_estimates; // compared with counts; with equal lower and upper bounds
  int64_t restarts, rebindings, variants, probes;
  int64_t skipped; // counts, restarts, bindings and variants that were too large or not valid
} Tally;

void tally_elements(Tally *tally, const Enclosed *enclosed);
void tally_add(Tally *sum, const Tally *part);
// Adds all but the elements, for another run of a graph whose elements are already counted.
void tally_add_work(Tally *sum, const Tally *part);
int64_t counts_decided(const ElementCounts *counts);
