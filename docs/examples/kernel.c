// A dot product written by hand: four lanes at a time, and a host function to add the lanes up.
#include <stdio.h>

#include "assay/assay.h"

static void add_lanes(void *context, void *const *arguments) {
  (void)context;
  float *lanes = arguments[0];
  lanes[0] += lanes[1] + lanes[2] + lanes[3];
}

static AssayProgram *compile_dot(const char *backend) {
  AssayKernel *k = assay_kernel_new();
  AssayUOp *n = assay_kernel_var(k, "n", 0, 1024, 2);
  AssayUOp *a = assay_kernel_input(k, "a", ASSAY_F32, "[n, 4]");
  AssayUOp *b = assay_kernel_input(k, "b", ASSAY_F32, "[n, 4]");
  AssayUOp *dot = assay_kernel_output(k, "dot", ASSAY_F32, "[]");
  AssayUOp *first = assay_uop_index(k, 0), *zero = assay_uop_float(k, ASSAY_F32, 0);

  AssayUOp *sums = assay_uop_registers(k, ASSAY_F32, 4), *zeros[] = {zero, zero, zero, zero};
  assay_uop_store(k, sums, first, assay_uop_stack(k, zeros, 4), NULL);
  AssayUOp *row = assay_uop_range(k, ASSAY_SERIAL, n);
  AssayUOp *at = assay_uop_binary(k, "mul", row, assay_uop_index(k, 4));
  AssayUOp *terms[] = {assay_uop_load(k, a, at, 4, NULL), assay_uop_load(k, b, at, 4, NULL),
                       assay_uop_load(k, sums, first, 4, NULL)};
  assay_uop_store(k, sums, first, assay_uop(k, "mulacc", terms, 3), NULL);
  assay_uop_end(k);
  assay_uop_call(k, add_lanes, NULL, &sums, 1);
  assay_uop_store(k, dot, first, assay_uop_load(k, sums, first, 1, NULL), NULL);

  AssayProgram *program = assay_kernel_compile(k, backend, NULL);
  assay_kernel_free(k);
  return program;
}

int main(void) {
  AssayProgram *program = compile_dot("cpu");
  float dot = 0, a[] = {1, 2, 3, 4, 5, 6, 7, 8}, b[] = {1, 1, 1, 1, 2, 2, 2, 2};
  // One list of arguments, with the output at position 0.
  AssayStatus status = assay_run_with(program, (void *[]){&dot, a, b},
                                      (size_t[]){sizeof dot, sizeof a, sizeof b}, 3, (int[]){0}, 1);
  if (status == ASSAY_OK)
    printf("dot = %g, in %s flops\n", dot, assay_formula(program, ASSAY_FLOPS));
  else
    fprintf(stderr, "%s\n", assay_error_message());
  assay_program_free(program);
  return status != ASSAY_OK;
}
