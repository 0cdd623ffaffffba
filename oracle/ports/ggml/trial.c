#include "oracle/ports/ggml/trial.h"

#include <dlfcn.h>
#include <ggml.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

// The first is that of `timeout`, and the second is for a program that does not build.
enum { TIMED_OUT = 124, NOT_BUILT = 125 };

// What varies comes through the environment, and so stays text.
static const char command[] =
    "exec 2>&1 </dev/null; folder=$(mktemp -d) || exit 125; trap 'rm -r \"$folder\"' EXIT;"
    "\"${CC:-cc}\" -x c \"$SCRIPT\" -I\"$LIBRARIES/../include\" -L\"$LIBRARIES\" "
    "-Wl,-rpath,\"$LIBRARIES\" -lggml -lggml-base -lm -o \"$folder/bug\" || exit 125;"
    "timeout \"$LIMIT\" \"$folder/bug\"";

// The wait status, with the last line that was printed.
static int build_and_run(char *last_line, int size) {
  // NOLINTNEXTLINE(cert-env33-c): the command is a constant
  FILE *output = popen(command, "r");
  if (!output) return W_EXITCODE(NOT_BUILT, 0);
  while (fgets(last_line, size, output)) continue;
  return pclose(output);
}

json_t *script_try(const char *text, const json_t *request) {
  json_t *reply = json_pack("{ss ss}", "script", text, "language", "c");
  Dl_info library;
  FILE *file = tmpfile();
  if (!file) return reply;
  char number[32], libraries[4096], last_line[512] = "";
  dladdr(ggml_version(), &library); // the string lies in the library
  snprintf(libraries, sizeof libraries, "%s", library.dli_fname);
  setenv("LIBRARIES", dirname(libraries), true);
  snprintf(number, sizeof number, "%g", json_number_value(json_object_get(request, "seconds")));
  setenv("LIMIT", number, true);
  snprintf(number, sizeof number, "/dev/fd/%d", fileno(file));
  setenv("SCRIPT", number, true);
  fputs(text, file);
  fflush(file);
  int status = WEXITSTATUS(build_and_run(last_line, sizeof last_line));
  fclose(file);
  bool is_error = json_is_true(json_object_get(request, "is_error"));
  bool fails = is_error ? status != 0 && status != TIMED_OUT && status != NOT_BUILT : status == 1;
  json_object_update_new(reply, json_pack("{sb sb so*}", "fails", fails, "timed_out",
                                          status == TIMED_OUT, "output", json_string(last_line)));
  return reply;
}
