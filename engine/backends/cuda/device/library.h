// NVIDIA's libraries are opened when first needed, so that one binary runs with or without them.
#pragma once

#include "engine/base/error.h"

// A list of functions gives each as X(field, symbol, parameters...). All return an int status. The
// symbol is the one that the library exports, which often has a suffix that its header hides.
#define LIBRARY_FIELD(field, symbol, ...) \
  int (*field)(__VA_ARGS__); // NOLINT(bugprone-macro-parentheses)
#define LIBRARY_SYMBOL(field, symbol, ...) #symbol,

// Opens the first of `files` that loads, and fills `table`, a struct of LIBRARY_FIELDs, with its
// `symbols`. Both lists end in NULL. Fails with ERROR_UNAVAILABLE. The library is never closed.
bool library_open(const char *title, const char *const *files, const char *const *symbols,
                  void *table, Error *err);

enum { OLDEST_TOOLKIT = 12, NEWEST_TOOLKIT = 13 };

// The same for a library of the CUDA toolkit, such as "libnvrtc". It takes the newest up to the
// major version `newest`, and failing those, the one that has no version in its name.
bool library_open_of_toolkit(const char *title, const char *stem, int newest,
                             const char *const *symbols, void *table, Error *err);
