// The size from which a reduced graph fails, with its other sizes as they stand.
#pragma once

#include "engine/base/arena.h"
#include "oracle/verdict/outcome.h"

enum { NO_THRESHOLD_AXIS = -1 };

// Both sizes were run. No size between them is valid.
typedef struct {
  const char *name;  // of what is counted: "keys", "columns", "elements of axis 1 of x"
  bool is_symbol;    // the name is "K" or a var's, which stands before the number
  const char *value; // the first whose statement gives the size
  int axis;          // of that value; none for a var or a count of groups
  int64_t fails_from, below;
  Verdict verdict;  // at `below`: a pass, inconclusive or unsupported
  bool has_verdict; // a test command gives none, and says only that the failure is gone
} Threshold;

typedef LIST(Threshold) Thresholds;

// "fails from 32,769 columns; 32,768 passes"
const char *threshold_text(const Threshold *threshold, Arena *arena);
const char *thresholds_lines(const Thresholds *thresholds, Arena *arena);
Thresholds thresholds_clone(const Thresholds *thresholds, Arena *arena);
