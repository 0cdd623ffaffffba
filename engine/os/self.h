// The running program, and the files that come with it: ports, profiles, stored cases and seeds.
#pragma once

#include "engine/base/arena.h"

const char *self_path(Arena *arena); // absolute
// The path of `relative` in the data folder. That is $ASSAY_DATA, or else the nearest `assay-data`
// at or above the running program, which is where both a build and an installation keep it.
// NULL with ERROR_UNAVAILABLE when the file is not there.
const char *data_path(const char *relative, Arena *arena, Error *err);

// How this Assay got here, which decides how its user gets what is missing.
typedef enum { INSTALLED_UNDER_PREFIX, INSTALLED_BY_PIP, BUILT_IN_CHECKOUT } Installation;
Installation self_installation(void);

const char *environment_setting(const char *name); // NULL if it is unset or empty
