#include "engine/backends/common/tcc.h"

#include <libtcc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/thread.h"

typedef struct Unit Unit;

typedef struct {
  Unit *unit;
  AnyFunction *function;
} Handle;

// The kernels of one compile share their code's memory.
struct Unit {
  TCCState *state;
  int users;
  Handle handles[];
};

// libtcc compiles and links through global variables.
static Lock tcc_lock = UNLOCKED;

static const TccSymbol library[] = {
#define X(name) {#name, (AnyFunction *)(name)}, {#name "f", (AnyFunction *)name##f},
#define LIBM(op, spelling, least, most, dtypes, properties, function) X(function)
    LIBM_OPS(LIBM) X(fabs) X(sqrt) X(trunc) X(floor) X(ceil) X(rint) X(pow) X(atan2) X(fmod) X(fma)
#undef LIBM
#undef X
};

static void keep_first_message(void *context, const char *message) {
  Error *err = context;
  if (err->kind == ERROR_NONE)
    error_set(err, ERROR_MALFORMED, "tcc refused the generated source: %s", message);
}

// A recent tcc negates a float with these, and expects them in the library that is left out here.
// They join the source, since each string that tcc compiles costs it two megabytes of tables.
static const char minus_zeros[] =
    "const float __mzerosf = -0.0f; const double __mzerodf = -0.0;\n#line 1\n";

static bool build(TCCState *state, const TccInput *input, Error *err) {
  const Source *source = input->source;
  err->kind = ERROR_NONE;
  tcc_set_error_func(state, err, keep_first_message);
  tcc_set_options(state, "-nostdlib -nostdinc -w");
  tcc_set_output_type(state, TCC_OUTPUT_MEMORY);
  if (tcc_compile_string(state, input->text) < 0) return false;
  for (int i = 0; i < input->symbol_count; i++)
    tcc_add_symbol(state, input->symbols[i].name, (void *)input->symbols[i].address);
  for (int i = 0; i < source->declared.count; i++)
    for (int f = 0; f < COUNT_OF(library); f++)
      if (strcmp(library[f].name, source->declared.items[i]) == 0)
        tcc_add_symbol(state, library[f].name, (void *)library[f].address);
#ifdef TCC_RELOCATE_AUTO
  return tcc_relocate(state, TCC_RELOCATE_AUTO) >= 0; // NOLINT(performance-no-int-to-ptr)
#else
  return tcc_relocate(state) >= 0; // since February 2024, libtcc always allocates the memory itself
#endif
}

static bool load(const TccInput *input, int count, void **handles, Error *err) {
  Unit *unit = malloc(sizeof(Unit) + count * sizeof(Handle));
  TCCState *state = unit ? tcc_new() : NULL;
  if (!state || !build(state, input, err)) {
    if (state)
      tcc_delete(state);
    else
      error_set(err, ERROR_NO_MEMORY, "out of memory");
    free(unit);
    return false;
  }
  *unit = (Unit){state, count};
  for (int i = 0; i < count; i++) {
    char name[32];
    snprintf(name, sizeof name, "%s%d", input->entry_prefix, i);
    unit->handles[i] = (Handle){unit, (AnyFunction *)tcc_get_symbol(state, name)};
    handles[i] = &unit->handles[i];
  }
  return true; // NOLINT(clang-analyzer-unix.Malloc): there is at least one handle, and they own the
               // unit
}

bool tcc_load(const TccInput *input, int count, void **handles, Error *err) {
  char *text = malloc(sizeof minus_zeros + strlen(input->text));
  if (!text) return error_set(err, ERROR_NO_MEMORY, "out of memory");
  stpcpy(stpcpy(text, minus_zeros), input->text);
  TccInput whole = *input;
  whole.text = text;
  lock_take(&tcc_lock);
  bool ok = load(&whole, count, handles, err);
  lock_release(&tcc_lock);
  free(text);
  return ok;
}

void tcc_unload(void *handle) {
  Unit *unit = ((Handle *)handle)->unit;
  if (--unit->users) return;
  lock_take(&tcc_lock);
  tcc_delete(unit->state);
  lock_release(&tcc_lock);
  free(unit);
}

AnyFunction *tcc_function(const void *handle) { return ((const Handle *)handle)->function; }
