// The ports that come with Assay.
#pragma once

#include "oracle/subjects/interface/subject.h"

bool port_is_shipped(const char *name);
const char *port_python(const char *name, Arena *arena); // that runs it
// The shell command that installs its subject where the port looks for it.
const char *port_install_command(const char *name, Arena *arena);
bool port_find_shipped(const char *name, Arena *arena, Subject *out, Error *err);
