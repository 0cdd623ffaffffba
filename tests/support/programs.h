// Compiling and running through the C API, for tests. Each of these fails the test on an error.
#pragma once

#include "assay/assay.h"
#include "tests/support/graphs.h"

#define OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})

extern const char *const host_backends[3];

// Runs the statement that follows once for each of them.
#define FOR_EACH_BACKEND(backend) \
  for (const char *const *(backend) = host_backends; (backend) < host_backends + 3; (backend)++)

#define assert_ok(call) ((call) == ASSAY_OK ? (void)0 : fail_with_latest_error(#call))
void fail_with_latest_error(const char *call);
// `failed` is a call's status, or whether it gave NULL. The message must hold `cause`.
void assert_refused(int failed, AssayStatus status, const char *cause);

// Both free what they are given.
AssayProgram *compiled_graph(AssayGraph *graph, const char *backend, const char *const *options);
AssayProgram *compiled_kernel(AssayKernel *kernel, const char *backend, const char *const *options);
AssayProgram *compiled(const char *text, const char *backend, const char *const *options);

// The elements of an input or an output, as doubles, in memory that the caller frees.
double *elements_of(AssayProgram *program, const char *name, size_t *count);
// `expected` has the elements with spaces between them.
void assert_elements(AssayProgram *program, const char *name, const char *expected);

// What the interpreter counts, which must be what both bounds of the estimate say.
int64_t exact_cost(AssayProgram *program, AssayCost cost);
