#include "engine/api/host.h"

#include <fenv.h>
#include <locale.h>

#include "engine/base/arena.h"

typedef struct {
  ApiWork *work;
  void *context;
  locale_t own_locale, host_locale;
  fenv_t host_floats;
  Error abandoned; // why, or ERROR_NONE
} PublicCall;

static _Thread_local PublicCall *innermost;

// Both settings belong to the thread, so the host's other threads see no change.
void api_enter_library(void) {
  innermost->host_locale = uselocale(innermost->own_locale);
  fegetenv(&innermost->host_floats);
  fesetenv(FE_DFL_ENV); // this also clears flush-to-zero and denormals-are-zero
}

void api_leave_library(void) {
  fesetenv(&innermost->host_floats);
  uselocale(innermost->host_locale);
}

static bool run_work(void *context, Error *err) {
  const PublicCall *call = context;
  err->kind = ERROR_NONE;
  bool ok = call->work(call->context, err);
  CHECK(ok || err->kind != ERROR_NONE, "a failure without an error");
  return ok;
}

bool api_guard(ApiWork *work, void *context, Error *err) {
  PublicCall call = {work, context, .own_locale = newlocale(LC_ALL_MASK, "C", NULL)};
  if (!call.own_locale) return error_set(err, ERROR_NO_MEMORY, "out of memory");
  PublicCall *outer = innermost;
  innermost = &call;
  api_enter_library();
  bool ok = arena_try(run_work, &call, err);
  api_leave_library();
  innermost = outer;
  freelocale(call.own_locale);
  if (call.abandoned.kind == ERROR_NONE) return ok;
  *err = call.abandoned;
  return false;
}

void api_abandon(const Error *cause) {
  // Outside a call there is nobody to tell. Only the parsing of the built-in rules runs there.
  if (!innermost) __builtin_trap();
  if (innermost->abandoned.kind == ERROR_NONE) innermost->abandoned = *cause;
  arena_unwind();
}
