// Compiles with libtcc in this process: slow code, in a tenth of a millisecond a kernel.
#include <libtcc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/backends/host.h"

typedef struct Unit Unit;

typedef struct {
  Unit *unit;
  HostKernel *function;
} Handle;

// The kernels of one compile share their code's memory.
struct Unit {
  TCCState *state;
  int users;
  Handle handles[];
};

typedef void AnyFunction(void);

static const struct {
  const char *name;
  AnyFunction *address;
} library[] = {
#define X(name) {#name, (AnyFunction *)(name)}, {#name "f", (AnyFunction *)name##f},
    X(fabs) X(sqrt) X(exp2) X(log2) X(sin) X(cos) X(exp) X(log) X(tanh) X(erf) X(trunc) X(floor)
        X(ceil) X(rint) X(pow) X(fma)
#undef X
};

static bool describe(Target *target, Error *err) {
  (void)err;
  *target = (Target){.has_threads = true, .calls_host = true, .most_shared_bytes = 512 << 10};
  return true;
}

static const char *render(const Target *target, const LinearKernel *const *kernels, int count,
                          Arena *arena) {
  Source source = host_source((Dialect){.target = target}, kernels, count, arena);
  return source_text(&source);
}

static void keep_first_message(void *context, const char *message) {
  Error *err = context;
  if (err->kind == ERROR_NONE)
    error_set(err, ERROR_MALFORMED, "tcc refused the generated source: %s", message);
}

static bool build(TCCState *state, const Source *source, const char *text, Error *err) {
  err->kind = ERROR_NONE;
  tcc_set_error_func(state, err, keep_first_message);
  tcc_set_options(state, "-nostdlib -nostdinc -w");
  tcc_set_output_type(state, TCC_OUTPUT_MEMORY);
  if (tcc_compile_string(state, text) < 0) return false;
  for (int i = 0; i < source->declared.count; i++)
    for (int f = 0; f < COUNT_OF(library); f++)
      if (strcmp(library[f].name, source->declared.items[i]) == 0)
        tcc_add_symbol(state, library[f].name, (void *)library[f].address);
  return tcc_relocate(state, TCC_RELOCATE_AUTO) >=
         0; // NOLINT(performance-no-int-to-ptr): libtcc's own constant
}

static bool compile(const Target *target, const LinearKernel *const *kernels, int count,
                    Arena *scratch, void **handles, Error *err) {
  Source source = host_source((Dialect){.target = target}, kernels, count, scratch);
  const char *text = source_text(&source);
  Unit *unit = malloc(sizeof(Unit) + count * sizeof(Handle));
  TCCState *state = unit ? tcc_new() : NULL;
  if (!state || !build(state, &source, text, err)) {
    if (state)
      tcc_delete(state);
    else
      error_set(err, ERROR_NO_MEMORY, "out of memory");
    free(unit);
    return false;
  }
  *unit = (Unit){state, count};
  for (int i = 0; i < count; i++) {
    char name[16];
    snprintf(name, sizeof name, "k%d", i);
    unit->handles[i] = (Handle){unit, (HostKernel *)tcc_get_symbol(state, name)};
    handles[i] = &unit->handles[i];
  }
  return true; // NOLINT(clang-analyzer-unix.Malloc): there is at least one handle, and they own the
               // unit
}

static void unload(void *handle) {
  Unit *unit = ((Handle *)handle)->unit;
  if (--unit->users) return;
  tcc_delete(unit->state);
  free(unit);
}

static bool launch_kernel(const Launch *launch, Error *err) {
  (void)err;
  host_call(((Handle *)launch->handle)->function, launch);
  return true;
}

const Backend cpu_quick_backend = {"cpu-quick", false,   &host_memory, describe,
                                   render,      compile, unload,       launch_kernel};
