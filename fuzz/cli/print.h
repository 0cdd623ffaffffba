// Results as text for people.
#pragma once

#include "oracle/checks/outcome.h"

#define ERASE_LINE "\r\033[K"

// `command` repeats the failure, and may be NULL.
void print_failure(const char *file, const Failure *failure, const char *command);
void print_decided(const char *what, const ElementCounts *counts);
void print_checks(const Tally *tally);
const char *plural(int64_t count);
