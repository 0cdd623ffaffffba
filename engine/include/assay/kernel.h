// Writing a kernel by hand, in UOps. Loads and statements happen in the order that they are made.
//
// A kernel keeps its first failure, and every later call on it fails in the same way, so it is
// enough to check assay_kernel_compile.
#pragma once

#include "assay/program.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct AssayKernel AssayKernel;
// A buffer or a value. It lives as long as its kernel, and is usable until its block ends.
typedef struct AssayUOp AssayUOp;

AssayKernel *assay_kernel_new(void);
void assay_kernel_free(AssayKernel *kernel); // takes NULL too
AssayProgram *assay_kernel_compile(AssayKernel *kernel, const char *backend,
                                   const char *const *options);

// An index that the program can rebind.
AssayUOp *assay_kernel_var(AssayKernel *kernel, const char *name, int64_t min, int64_t max,
                           int64_t value);
// Global buffers, with flat row-major indices. `shape` is as in "[n, 4]". A store to an input is
// an assignment. An output holds nothing at first, and the kernel must write all of it.
AssayUOp *assay_kernel_input(AssayKernel *kernel, const char *name, AssayDType dtype,
                             const char *shape);
AssayUOp *assay_kernel_output(AssayKernel *kernel, const char *name, AssayDType dtype,
                              const char *shape);
// One for each thread, and one for each work group. Both hold nothing at first.
AssayUOp *assay_uop_registers(AssayKernel *kernel, AssayDType dtype, int64_t elements);
AssayUOp *assay_uop_shared(AssayKernel *kernel, AssayDType dtype, int64_t elements);

// Constants. A float rounds to its dtype, and any other must fit; a u64 is given by its bits.
AssayUOp *assay_uop_index(AssayKernel *kernel, int64_t value);
AssayUOp *assay_uop_int(AssayKernel *kernel, AssayDType dtype, int64_t value);
AssayUOp *assay_uop_float(AssayKernel *kernel, AssayDType dtype, double value);

// Arithmetic, by the names in docs/c-api.md, lane by lane.
AssayUOp *assay_uop(AssayKernel *kernel, const char *op, AssayUOp *const *sources, int count);
AssayUOp *assay_uop_binary(AssayKernel *kernel, const char *op, AssayUOp *a, AssayUOp *b);
AssayUOp *assay_uop_cast(AssayKernel *kernel, AssayUOp *x, AssayDType dtype);
AssayUOp *assay_uop_bitcast(AssayKernel *kernel, AssayUOp *x, AssayDType dtype);

// A vector of 2 to 64 scalars, a power of two; and one of them again.
AssayUOp *assay_uop_stack(AssayKernel *kernel, AssayUOp *const *scalars, int count);
AssayUOp *assay_uop_lane(AssayKernel *kernel, AssayUOp *vector, int lane);

// An access covers neighbouring elements, one a lane. A NULL `gate` is always open. Where a gate is
// closed nothing is touched, and a load gives 0.
AssayUOp *assay_uop_load(AssayKernel *kernel, AssayUOp *buffer, AssayUOp *index, int lanes,
                         AssayUOp *gate);
AssayStatus assay_uop_store(AssayKernel *kernel, AssayUOp *buffer, AssayUOp *index, AssayUOp *value,
                            AssayUOp *gate);

typedef enum {
  ASSAY_SERIAL = 0,
  ASSAY_THREAD = 1, // shared among CPU threads
  ASSAY_GLOBAL = 2, // one work group an iteration
  ASSAY_LOCAL = 3,  // one thread of a work group an iteration
} AssayRangeKind;

// Each opens a block, which assay_uop_end closes. A range gives its counter, from 0 to size - 1.
AssayUOp *assay_uop_range(AssayKernel *kernel, AssayRangeKind kind, AssayUOp *size);
AssayStatus assay_uop_if(AssayKernel *kernel, AssayUOp *condition);
AssayStatus assay_uop_end(AssayKernel *kernel);
// The threads of a work group wait for each other.
AssayStatus assay_uop_barrier(AssayKernel *kernel);

// Gets the address of each argument: a buffer's first element, or a copy of a value. An index
// arrives as an int64_t.
typedef void AssayHostFunction(void *context, void *const *arguments);

AssayStatus assay_uop_call(AssayKernel *kernel, AssayHostFunction *function, void *context,
                           AssayUOp *const *arguments, int count);

#ifdef __cplusplus
}
#endif
