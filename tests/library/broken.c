// Planted round calls of libtcc and of OpenBLAS, each of which the library makes under a lock. The
// first call ends in the way that BREAK names, if it is set. A call that overlaps another fails.
#include <assert.h>
#include <cblas.h>
#include <libtcc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/base/error.h"

typedef struct {
  atomic_int calls, callers;
} Watch;

static void end_call(const char *how) {
  CHECK(strcmp(how, "check") != 0, "planted in %s", "the library");
  assert(strcmp(how, "assert") != 0);
  if (strcmp(how, "exit") == 0) exit(1);
  abort();
}

static void watch_call(Watch *watch) {
  const char *how = getenv("BREAK");
  if (watch->calls++ == 0 && how) end_call(how);
  CHECK(++watch->callers == 1, "two threads are inside at once");
  usleep(1000); // gives another thread the time to come in
  watch->callers--;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names
__typeof__(tcc_compile_string) __real_tcc_compile_string, __wrap_tcc_compile_string;
__typeof__(cblas_dgemm) __real_cblas_dgemm, __wrap_cblas_dgemm;

int __wrap_tcc_compile_string(TCCState *state, const char *text) {
  static Watch watch;
  watch_call(&watch);
  return __real_tcc_compile_string(state, text);
}

void __wrap_cblas_dgemm(CBLAS_ORDER order, CBLAS_TRANSPOSE turn_a, CBLAS_TRANSPOSE turn_b, int m,
                        int n, int k, double alpha, const double *a, int lda, const double *b,
                        int ldb, double beta, double *c, int ldc) {
  static Watch watch;
  watch_call(&watch);
  __real_cblas_dgemm(order, turn_a, turn_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}
// NOLINTEND(bugprone-reserved-identifier)
