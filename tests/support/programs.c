#include "tests/support/programs.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/text.h"
#include "engine/uop/scalar.h"

const char *const host_backends[3] = {"interp", "cpu-quick", "cpu"};

void fail_with_latest_error(const char *call) { fail_msg("%s: %s", call, assay_error_message()); }

void assert_refused(int failed, AssayStatus status, const char *cause) {
  if (!failed) fail_msg("accepted, where '%s' was expected", cause);
  if (assay_error() != status || !strstr(assay_error_message(), cause))
    fail_msg("expected status %d and '%s', but got %d and '%s'", status, cause, assay_error(),
             assay_error_message());
}

AssayProgram *compiled_graph(AssayGraph *graph, const char *backend, const char *const *options) {
  AssayProgram *program = assay_compile(graph, backend, options);
  if (!program) fail_with_latest_error(backend);
  assay_graph_free(graph);
  return program;
}

AssayProgram *compiled_kernel(AssayKernel *kernel, const char *backend,
                              const char *const *options) {
  AssayProgram *program = assay_kernel_compile(kernel, backend, options);
  if (!program) fail_with_latest_error(backend);
  assay_kernel_free(kernel);
  return program;
}

AssayProgram *compiled(const char *text, const char *backend, const char *const *options) {
  return compiled_graph(assay_graph_parse(text), backend, options);
}

double *elements_of(AssayProgram *program, const char *name, size_t *count) {
  AssayDType given;
  TensorType type;
  assert_ok(assay_type(program, name, &given, &type.rank, type.shape));
  DType dtype = (DType)given;
  *count = tensor_type_elements(&type);
  void *raw = malloc(8 * *count + 1);
  double *elements = malloc(sizeof(double) * *count + 1);
  assert_ok(assay_get(program, name, given, raw, *count));
  for (size_t i = 0; i < *count; i++) {
    Scalar x = scalar_load(dtype, raw, (int64_t)i);
    elements[i] = dtype_in(dtype, FLOATS) ? x.f : (double)scalar_wide(dtype, x);
  }
  free(raw);
  return elements;
}

void assert_elements(AssayProgram *program, const char *name, const char *expected) {
  size_t count;
  double *elements = elements_of(program, name, &count);
  Arena arena = {0};
  Text text = {.arena = &arena};
  text_puts(&text, "");
  for (size_t i = 0; i < count; i++)
    text_printf(&text, elements[i] == elements[i] ? "%s%.17g" : "%snan", i ? " " : "", elements[i]);
  free(elements);
  assert_string_equal(text.chars, expected);
  arena_free(&arena);
}

int64_t exact_cost(AssayProgram *program, AssayCost cost) {
  int64_t counted = 0, lower = 0, upper = 0;
  assert_ok(assay_verify(program));
  assert_ok(assay_counted(program, cost, &counted));
  assert_ok(assay_estimate(program, cost, &lower, &upper));
  assert_int_equal(lower, counted);
  assert_int_equal(upper, counted);
  return counted;
}
