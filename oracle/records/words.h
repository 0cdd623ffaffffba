// Verdicts as text for people.
#pragma once

#include "oracle/verdict/outcome.h"

const char *plural(int64_t count);
const char *worth_text(double resolution, Arena *arena); // "an error of 0.4% would have shown"
// The same, and in which elements it would not.
const char *resolution_text(const Resolution *resolution, Arena *arena);
// Whole lines. `command` repeats the failure, and may be NULL.
const char *failure_text(const char *file, const Failure *failure, const char *command,
                         Arena *arena);
