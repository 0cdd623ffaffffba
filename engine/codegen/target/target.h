// What code generation needs to know about the machine that will run a kernel.
#pragma once

#include "engine/codegen/target/tensor_core.h"

// What the compiler builds from simpler ops when a backend lacks it.
#define DECOMPOSITIONS(X) /* name, spelling, bit */ \
  X(EXP2, "exp2", 0)                                \
  X(LOG2, "log2", 1)                                \
  X(SIN, "sin", 2)                                  \
  X(POW, "pow", 3)                                  \
  X(F16, "f16", 4)                                  \
  X(BF16, "bf16", 5)                                \
  X(INT64, "int64", 6)

enum {
#define X(name, spelling, bit) DECOMPOSE_##name = 1 << (bit),
  DECOMPOSITIONS(X)
#undef X
      DECOMPOSITION_COUNT = 7,
};

typedef struct {
  int vector_bytes; // of a register; with 0, lanes are written out as scalars
  int vector_registers;
  bool moves_narrow_vectors; // loads and stores vectors of 8- and 16-bit numbers too
  bool has_threads;
  bool calls_host;        // whether a kernel can call a function of this process
  int most_local_threads; // of a work group; 0 when there are none
  int64_t most_shared_bytes;
  bool rewards_tuning;     // whether the default heuristic should optimise at all
  bool skips_compiler_opt; // see CompileOptions
  unsigned lacks;          // DECOMPOSE_* bits
  bool has_grid;           // the outer loops of a kernel become work groups
  bool has_warps;          // and so shuffles
  DTypeSet image_dtypes;
  int64_t most_image_side;       // in pixels
  const void *owner;             // for a backend that has several instances
  const TensorCore *tensor_core; // or NULL
} Target;

// Whether it is a CPU on which vectors are real ones, and pay.
static inline bool target_has_simd(const Target *target) {
  return target->vector_bytes && target->rewards_tuning && !target->has_grid;
}
