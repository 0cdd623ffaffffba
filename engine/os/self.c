#include "engine/os/self.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/os/path.h"

const char *self_path(Arena *arena) {
  const char *path = path_resolved("/proc/self/exe", arena);
  CHECK(path, "cannot find the running program: %s", strerror(errno));
  return path;
}

static const char *data_folder(Arena *arena, Error *err) {
  const char *chosen = getenv("ASSAY_DATA");
  if (chosen && *chosen) return chosen;
  char *program = arena_printf(arena, "%s", self_path(arena));
  for (char *slash; (slash = strrchr(program, '/'));) {
    *slash = '\0';
    const char *folder = arena_printf(arena, "%s/assay-data", program);
    if (access(folder, F_OK) == 0) return folder;
  }
  error_set(err, ERROR_UNAVAILABLE,
            "there is no assay-data folder at or above this program; name it in ASSAY_DATA");
  return NULL;
}

const char *data_path(const char *relative, Arena *arena, Error *err) {
  const char *folder = data_folder(arena, err);
  if (!folder) return NULL;
  const char *path = arena_printf(arena, "%s/%s", folder, relative);
  if (access(path, F_OK) == 0) return path;
  error_set(err, ERROR_UNAVAILABLE, "cannot find %s: %s", path, strerror(errno));
  return NULL;
}

Installation self_installation(void) {
  SCOPED(Arena) arena = {0};
  if (data_path("wheel", &arena, &(Error){0})) return INSTALLED_BY_PIP;
  return data_path("ports/ports.mk", &arena, &(Error){0}) ? BUILT_IN_CHECKOUT
                                                          : INSTALLED_UNDER_PREFIX;
}

const char *environment_setting(const char *name) {
  const char *value = getenv(name);
  return value && *value ? value : NULL;
}
