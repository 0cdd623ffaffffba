// The two clocks.
#pragma once

#include <stdbool.h>
#include <stdint.h>

double monotonic_seconds(void);   // for measuring; its zero is arbitrary
int64_t epoch_milliseconds(void); // since 1970, for records

// A deadline is a time of monotonic_seconds, or 0 for none.
static inline bool deadline_has_passed(double deadline) {
  return deadline && monotonic_seconds() >= deadline;
}
