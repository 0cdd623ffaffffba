// What works on this machine.
#pragma once

#include "engine/base/arena.h"

// Whether the backend runs a small graph, in a child process. A wrong answer is for a campaign to
// find.
bool backend_is_available(const char *name, Arena *arena, Error *err);
bool program_is_available(const char *name, Arena *arena, Error *err); // on the PATH
bool engine_is_available(const char *engine, const char *target, Arena *arena, Error *err);
