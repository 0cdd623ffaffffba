#include "engine/backends/cuda/device/library.h"

#include <dlfcn.h>
#include <string.h>

#include "engine/base/text.h"

bool library_open(const char *title, const char *const *files, const char *const *symbols,
                  void *table, Error *err) {
  void *library = NULL;
  for (int i = 0; files[i] && !library; i++) {
    library = dlopen(files[i], RTLD_NOW | RTLD_LOCAL);
    if (!library && i == 0)
      error_set(err, ERROR_UNAVAILABLE, "%s cannot be loaded: %s", title, dlerror());
  }
  if (!library) return false;
  for (int i = 0; symbols[i]; i++) {
    void *function = dlsym(library, symbols[i]);
    if (!function)
      return error_set(err, ERROR_UNAVAILABLE, "%s is too old or broken: it lacks %s", title,
                       symbols[i]);
    memcpy((char *)table + i * sizeof function, &function, sizeof function);
  }
  return true;
}

bool library_open_of_toolkit(const char *title, const char *stem, int newest,
                             const char *const *symbols, void *table, Error *err) {
  SCOPED(Arena) arena = {0};
  TextList files = {0};
  for (int major = newest; major >= OLDEST_TOOLKIT; major--) {
    LIST_PUSH(&arena, &files, arena_printf(&arena, "%s.so.%d", stem, major));
    LIST_PUSH(&arena, &files,
              arena_printf(&arena, "/usr/local/cuda-%d/lib64/%s.so.%d", major, stem, major));
  }
  LIST_PUSH(&arena, &files, arena_printf(&arena, "%s.so", stem));
  LIST_PUSH(&arena, &files, arena_printf(&arena, "/usr/local/cuda/lib64/%s.so", stem));
  LIST_PUSH(&arena, &files, NULL);
  return library_open(title, files.items, symbols, table, err);
}
