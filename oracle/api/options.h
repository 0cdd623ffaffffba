// The NAME=VALUE options of an oracle.
#pragma once

#include "oracle/api/oracle.h"

// The oracle has its graph. `options` is NULL-terminated, or NULL.
bool oracle_take_options(AssayOracle *oracle, const char *const *options, Error *err);
