// The released versions of a Python package, each installed by pip into a folder of its own.
#pragma once

#include "engine/os/process.h"

typedef struct {
  const char *package, *python;
  const char *scratch; // a folder
  Interrupt interrupt;
  Arena *arena;
} Releases;

// From `old` to `new`, which is NULL for the latest. ERROR_INVALID unless they are in that order.
bool releases_between(const Releases *releases, const char *old, const char *new, TextList *out,
                      Error *err);
// Gives the folder to import it from, or NULL on an error. It replaces the release before it.
// `problem` receives why it does not install; or NULL.
const char *release_install(const Releases *releases, const char *version, const char **problem,
                            Error *err);
