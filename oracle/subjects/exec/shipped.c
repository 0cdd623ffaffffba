#include "oracle/subjects/exec/shipped.h"

#include <string.h>

#include "engine/os/self.h"
#include "engine/os/shell.h"
#include "oracle/subjects/exec/compiled_port.h"
#include "oracle/subjects/exec/port.h"

typedef struct {
  const char *name, *packages;
  bool is_framework; // too large for `make ports`, so a checkout has it from `make frameworks`
} ShippedPort;

static const ShippedPort shipped_ports[] = {
    {"tinygrad", "tinygrad", false},
    {"onnxruntime", "onnxruntime onnx", false},
    {"torch", "torch", true},
    {"inductor", "torch", true},
    {"jax", "jax", true},
    {"openvino", "openvino onnx", true},
    {"iree", "iree-base-compiler iree-base-runtime jax", true},
};

static const ShippedPort *shipped_port(const char *name) {
  for (size_t i = 0; i < sizeof shipped_ports / sizeof *shipped_ports; i++)
    if (strcmp(name, shipped_ports[i].name) == 0) return &shipped_ports[i];
  return NULL;
}

// The wheel's launcher sets ASSAY_WHEEL_PYTHON to the Python that it runs in.
const char *port_python(const char *name, Arena *arena) {
  const char *own = shipped_port(name) && shipped_port(name)->is_framework
                        ? "../frameworks-venv/bin/python"
                        : "venv/bin/python";
  const char *python = environment_setting("ASSAY_PYTHON");
  if (!python)
    python = self_installation() == INSTALLED_BY_PIP ? environment_setting("ASSAY_WHEEL_PYTHON")
                                                     : data_path(own, arena, &(Error){0});
  return python ? python : "python3";
}

const char *port_install_command(const char *name, Arena *arena) {
  if (strcmp(name, COMPILED_PORT) == 0) return compiled_port_install_command(arena);
  const ShippedPort *port = shipped_port(name);
  const char *pip =
      arena_printf(arena, "%s -m pip install", shell_quote(port_python(name, arena), arena));
  // Another Python than the wheel's own has no assay-oracle to take an extra of.
  if (environment_setting("ASSAY_PYTHON"))
    return arena_printf(arena, "%s %s numpy ml_dtypes", pip, port->packages);
  switch (self_installation()) {
  case INSTALLED_BY_PIP: return arena_printf(arena, "%s 'assay-oracle[%s]'", pip, name);
  case BUILT_IN_CHECKOUT: return port->is_framework ? "make frameworks" : "make ports";
  case INSTALLED_UNDER_PREFIX: break;
  }
  return arena_printf(arena,
                      "python3 -m venv ports && ports/bin/pip install %s numpy ml_dtypes && "
                      "export ASSAY_PYTHON=$PWD/ports/bin/python",
                      port->packages);
}

bool port_is_shipped(const char *name) {
  return shipped_port(name) || strcmp(name, COMPILED_PORT) == 0;
}

bool port_find_shipped(const char *name, Arena *arena, Subject *out, Error *err) {
  if (strcmp(name, COMPILED_PORT) == 0) {
    const char *command = compiled_port_command(arena, err);
    return command && port_find(name, command, out, err);
  }
  const char *file = data_path(arena_printf(arena, "ports/%s_port.py", name), arena, err);
  if (!file) return false;
  const char *command =
      arena_printf(arena, "exec %s -B %s", shell_quote(port_python(name, arena), arena),
                   shell_quote(file, arena));
  if (port_find(name, command, out, err)) return true;
  if (err->kind != ERROR_UNAVAILABLE) return false;
  Error cause = *err;
  return error_set(err, ERROR_UNAVAILABLE, "%.700s\nTo install %s: %s", cause.message, name,
                   port_install_command(name, arena));
}
