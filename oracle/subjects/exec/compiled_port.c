#include "oracle/subjects/exec/compiled_port.h"

#include <stdlib.h>

#include "engine/os/path.h"
#include "engine/os/self.h"
#include "engine/os/shell.h"

const char *compiled_port_install_command(Arena *arena) {
  const char *script = data_path("ports/ggml/build-port", arena, &(Error){0});
  if (!script || self_installation() == BUILT_IN_CHECKOUT) return "make ggml";
  return arena_printf(arena,
                      "bash %s PREFIX-OF-GGML ggml-port && export ASSAY_GGML_PORT=$PWD/ggml-port",
                      shell_quote(script, arena));
}

const char *compiled_port_command(Arena *arena, Error *err) {
  const char *folder = data_path("ports", arena, err), *program = getenv("ASSAY_GGML_PORT");
  if (!folder) return NULL;
  if (!program || !*program) program = path_from(path_folder(folder, arena), "ggml-port", arena);
  const char *found = path_resolved(program, arena);
  if (!found) {
    error_set(err, ERROR_UNAVAILABLE,
              "backend 'ggml' cannot run: there is no %s\nTo install ggml: %s", program,
              compiled_port_install_command(arena));
    return NULL;
  }
  // Threads that spin between graphs would take the cores from the reference.
  return arena_printf(arena, "exec env OMP_WAIT_POLICY=\"${OMP_WAIT_POLICY:-passive}\" %s %s",
                      shell_quote(found, arena), shell_quote(folder, arena));
}
