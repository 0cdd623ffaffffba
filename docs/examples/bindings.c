// Compiles a graph once, and runs it with a different number of rows each time.
#include <stdio.h>

#include "assay/assay.h"

static AssayProgram *compile_row_sums(void) {
  AssayGraph *g = assay_graph_new();
  assay_var(g, "n", 1, 3, 1);
  AssayValue *x = assay_input(g, "x", ASSAY_F32, "[n, 2]");
  AssayValue *squares = assay_binary(g, "mul", x, x);
  assay_output(g, assay_name(g, assay_unary(g, "sum", squares, "axes=[1]"), "y"));
  AssayProgram *program = assay_compile(g, "cpu-quick", NULL); // reports any failure above
  assay_graph_free(g);
  return program;
}

static AssayStatus show_rows(AssayProgram *program, int n) {
  const float x[] = {1, 2, 3, 4, 5, 6};
  float y[3];
  int64_t flops;
  if (assay_set_var(program, "n", n) || assay_set_input(program, "x", ASSAY_F32, x, 2 * n) ||
      assay_run(program) || assay_get(program, "y", ASSAY_F32, y, n) ||
      assay_estimate(program, ASSAY_FLOPS, NULL, &flops))
    return assay_error();
  printf("n = %d, %d flops:", n, (int)flops);
  for (int i = 0; i < n; i++) printf(" %g", y[i]);
  putchar('\n');
  return ASSAY_OK;
}

int main(void) {
  AssayProgram *program = compile_row_sums();
  AssayStatus status = ASSAY_OK;
  for (int n = 1; n <= 3 && status == ASSAY_OK; n++) status = show_rows(program, n);
  if (status != ASSAY_OK) fprintf(stderr, "%s\n", assay_error_message());
  assay_program_free(program);
  return status != ASSAY_OK;
}
