#include "oracle/subjects/registry/registry.h"

#include <string.h>

#include "engine/os/self.h"
#include "oracle/subjects/exec/port.h"
#include "oracle/subjects/exec/shipped.h"
#include "oracle/subjects/plugin/plugin.h"

static const char *after(const char *prefix, const char *name) {
  return strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : NULL;
}

static bool check_plain_name(const char *name, Arena *arena, Error *err) {
  bool is_known = strcmp(name, "ref") == 0 || strcmp(name, "opencl") == 0 || port_is_shipped(name);
  const char *known = "ref";
  for (int i = 0; backend_name(i); i++) {
    known = arena_printf(arena, "%s, %s", known, backend_name(i));
    is_known |= strcmp(name, backend_name(i)) == 0;
  }
  return is_known ||
         error_set(err, ERROR_INVALID,
                   "unknown backend '%s'; there are %s, opencl, tinygrad, onnxruntime, "
                   "torch, inductor, jax, openvino, iree, ggml, plugin:LIB.so and exec:COMMAND",
                   name, known);
}

bool subjects_check_names(const char *names, Arena *arena, Error *err) {
  char *rest = arena_printf(arena, "%s", names);
  for (const char *name; (name = strsep(&rest, ", "));)
    if (*name && !check_plain_name(name, arena, err)) return false;
  return true;
}

bool subject_find(const char *name, Arena *arena, Subject *out, Error *err) {
  if (strlen(name) >= SUBJECT_NAME_BYTES)
    return error_set(err, ERROR_INVALID, "a backend's name may have at most %d bytes",
                     SUBJECT_NAME_BYTES - 1);
  if (after("exec:", name)) return port_find(name, after("exec:", name), out, err);
  if (after("plugin:", name)) return plugin_find(name, after("plugin:", name), out, err);
  if (strcmp(name, "opencl") == 0) {
    const char *path = data_path("plugins/opencl.so", arena, err);
    return path ? plugin_find(name, path, out, err)
                : error_prefix(err, "backend 'opencl' is %s",
                               self_installation() == INSTALLED_BY_PIP
                                   ? "only in the wheel that `make wheel` builds"
                                   : "built by `make ports`");
  }
  if (port_is_shipped(name)) return port_find_shipped(name, arena, out, err);
  if (strcmp(name, "ref") == 0) {
    *out = subject_of_reference();
    return true;
  }
  const Backend *backend = check_plain_name(name, arena, err) ? backend_find(name, err) : NULL;
  if (backend) *out = subject_of_backend(backend->name, backend);
  return backend != NULL;
}

static bool is_listed(const SubjectList *list, const char *name) {
  for (int i = 0; i < list->count; i++)
    if (strcmp(list->items[i].name, name) == 0) return true;
  return false;
}

bool subjects_find(const char *names, Arena *arena, SubjectList *out, Error *err) {
  out->count = 0;
  char *rest = arena_printf(arena, "%s", names);
  // A command may hold anything, so it is the rest of the list. A path may hold spaces.
  while (rest) {
    const char *name = strsep(&rest, after("exec:", rest)     ? ""
                                     : after("plugin:", rest) ? ","
                                                              : ", ");
    if (!*name || is_listed(out, name)) continue;
    if (out->count == MAX_SUBJECTS)
      return error_set(err, ERROR_INVALID, "more than %d backends", MAX_SUBJECTS);
    if (!subject_find(name, arena, &out->items[out->count++], err)) return false;
  }
  return out->count > 0 || error_set(err, ERROR_INVALID, "the list of backends is empty");
}
