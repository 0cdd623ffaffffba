// Linked only into the shared library, where these replace what would fork, change or end the host.
// The linker's --wrap sends each call of NAME to __wrap_NAME, also from libtcc and OpenBLAS.
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "engine/api/host.h"
#include "engine/backends/cuda/device/driver.h"

// What libtcc has in place of the C library's variables. It writes only as it gives up, and only
// tcc_run reads the environment.
FILE *tcc_stdout, *tcc_stderr;
char **tcc_environ;

__attribute__((constructor)) static void give_streams_to_tcc(void) {
  tcc_stdout = tcc_stderr = stderr;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names
_Noreturn void __wrap_invariant_failed(const char *file, int line, const char *format, ...)
    PRINTF_LIKE(3);
_Noreturn void __wrap_exit(int status);
_Noreturn void __wrap_abort(void);
_Noreturn void __wrap___assert_fail(const char *condition, const char *file, unsigned line,
                                    const char *function);
_Noreturn int __wrap_sigaction(int number, const struct sigaction *action, struct sigaction *old);
bool __wrap_driver_describe_in_child(GpuInfo *out, Error *err);
__typeof__(setenv) __wrap_setenv;
__typeof__(unsetenv) __wrap_unsetenv;
__typeof__(getenv) __wrap_getenv, __real_getenv;

void __wrap_invariant_failed(const char *file, int line, const char *format, ...) {
  Error cause = {.kind = ERROR_INTERNAL};
  FORMAT_ARGUMENTS(cause.message, format);
  error_prefix(&cause, "%s:%d: broken invariant", file, line);
  api_abandon(&cause);
}

// libtcc exits when it runs out of memory.
void __wrap_exit(int status) { UNREACHABLE("a library gave up, with exit status %d", status); }

void __wrap_abort(void) { UNREACHABLE("a library gave up"); }

void __wrap___assert_fail(const char *condition, const char *file, unsigned line,
                          const char *function) {
  invariant_failed(file, (int)line, "%s, in %s", condition, function);
}

// libtcc has this for tcc_run, which Assay does not call.
int __wrap_sigaction(int number, const struct sigaction *action, struct sigaction *old) {
  (void)action, (void)old;
  UNREACHABLE("a library tried to handle signal %d", number);
}

// As the library loads, blas.c passes OpenBLAS one constant through the environment. The host's
// other threads may be reading the real one.
static struct { const char *name, *value; } own_variable;

int __wrap_setenv(const char *name, const char *value, int replaces) {
  (void)replaces;
  own_variable.name = name, own_variable.value = value;
  return 0;
}

int __wrap_unsetenv(const char *name) {
  (void)name;
  own_variable.name = NULL;
  return 0;
}

char *__wrap_getenv(const char *name) {
  bool is_own = own_variable.name && strcmp(name, own_variable.name) == 0;
  return is_own ? (char *)own_variable.value : __real_getenv(name);
}

// The child only keeps CUDA out of a process that will fork later.
bool __wrap_driver_describe_in_child(GpuInfo *out, Error *err) { return driver_describe(out, err); }
// NOLINTEND(bugprone-reserved-identifier)
