// Compiling once, and running many times. A program holds its own inputs, vars and latest outputs,
// and does not need the graph or the kernel that it came from.
#pragma once

#include "assay/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct AssayProgram AssayProgram;

// `options` is NULL, or strings such as "math=fast" and then a NULL.
AssayProgram *assay_compile(AssayGraph *graph, const char *backend, const char *const *options);
void assay_program_free(AssayProgram *program); // takes NULL too

AssayStatus assay_set_var(AssayProgram *program, const char *name, int64_t value);
// Copies `count` row-major elements. At each run they must fill the input's shape.
AssayStatus assay_set_input(AssayProgram *program, const char *name, AssayDType dtype,
                            const void *elements, size_t count);

typedef enum {
  ASSAY_ZEROS = 0,
  ASSAY_ONES = 1,
  ASSAY_SCALED_UNIFORM = 2, // within 1 / sqrt(elements) of 0
  ASSAY_FAN_IN_UNIFORM = 3, // within sqrt(6 / fan-in) of 0
} AssayInitialiser;

// Fills an input, in the shape that the vars give it now. The fan-in of a matrix is its rows, as
// matmul(x, w) sums them, and that of a higher rank is the product of all axes but the first.
AssayStatus assay_initialise(AssayProgram *program, const char *name, AssayInitialiser initialiser,
                             uint64_t seed);

// What is assigned to an input stays there for the next run. A run that fails changes nothing.
AssayStatus assay_run(AssayProgram *program);
// Copies out an input as it is now, or an output of the latest run. `count` must be its elements.
AssayStatus assay_get(AssayProgram *program, const char *name, AssayDType dtype, void *elements,
                      size_t count);

// Runs on the caller's memory alone, and writes the outputs and assigned inputs there. `list` has
// the memory of each, and `bytes` its size. The outputs are at the strictly ascending
// `output_positions`, or last when that is NULL, and the inputs fill the other places in order.
AssayStatus assay_run_with(AssayProgram *program, void *const *list, const size_t *bytes, int count,
                           const int *output_positions, int output_count);

// In order, and NULL past the last.
const char *assay_input_name(const AssayProgram *program, int position);
const char *assay_output_name(const AssayProgram *program, int position);

// The type of a named value under the vars as they are now. Any of the results may be NULL.
AssayStatus assay_type(AssayProgram *program, const char *name, AssayDType *dtype, int *rank,
                       int64_t shape[ASSAY_MAX_RANK]);

typedef enum {
  ASSAY_FLOPS = 0,
  ASSAY_TRAFFIC = 1,
  ASSAY_FOOTPRINT = 2,
  ASSAY_PEAK = 3,
  ASSAY_LAUNCHES = 4,
} AssayCost;

// Under the vars as they are now, without running. The bounds differ where data decides.
AssayStatus assay_estimate(AssayProgram *program, AssayCost cost, int64_t *lower, int64_t *upper);
// An upper bound for every binding, as in "2*n + 4". The text lasts as long as the program.
const char *assay_formula(AssayProgram *program, AssayCost cost);

// Runs the program's own kernels on the interpreter, which checks every access, and checks what it
// counts against the estimates. The inputs and the outputs stay as they were.
AssayStatus assay_verify(AssayProgram *program);
// What the latest assay_verify counted.
AssayStatus assay_counted(AssayProgram *program, AssayCost cost, int64_t *count);

#ifdef __cplusplus
}
#endif
