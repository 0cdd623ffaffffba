// A failure of a graph-level port as a program that needs nothing of Assay's, and as a bug report.
#pragma once

#include "oracle/subjects/exec/port.h"
#include "regress/repro/repro.h"

// ERROR_UNAVAILABLE if the port has run the script, and it did not fail.
bool script_write(const Repro *repro, const Failure *failure, Arena *arena, PortScript *out,
                  Error *err);
const char *script_markdown(const Repro *repro, const Failure *failure, const PortScript *script,
                            Arena *arena);
