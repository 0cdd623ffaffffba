// Every choice that changes what the compiler does. A zeroed CompileOptions is not the default.
#pragma once

#include <stdint.h>

#include "engine/base/error.h"

typedef enum { MATH_STRICT, MATH_FAST } MathMode;

// Each level includes the ones before it.
typedef enum {
  SPEC_OFF,
  SPEC_STAGES,     // after every stage
  SPEC_NODES,      // every node as it is made
  SPEC_INFERENCE,  // shapes and value ranges; `interp` asserts that each value is in its range
  SPEC_ROUND_TRIP, // every stage is printed and parsed again
} SpecLevel;

typedef enum { OPT_NONE, OPT_DEFAULT, OPT_RANDOM, OPT_SEARCH, OPT_LIST } OptMode;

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

enum { UNLIMITED_FUEL = -1 };

struct Program;

typedef struct {
  MathMode math;
  SpecLevel spec;
  OptMode opt;
  uint64_t opt_seed;          // for OPT_RANDOM
  const char *opt_list;       // for OPT_LIST, as program_opt_list gives it
  int64_t fuel;               // how many optional rewrites may fire
  const char *disabled_rules; // names, separated by commas; or NULL
  unsigned decompose;         // DECOMPOSE_* bits, forced on beyond those the backend asks for
  int threads;                // the most that one kernel may use
  bool tensor_cores;          // may be used, although they truncate as they accumulate
  bool images;                // hold buffers as images, on a backend that has them
  const struct RuleObserver *observer; // told of each rule that fires; or NULL
  // For OPT_SEARCH, since the engine cannot see the oracle: whether the winner's results are right.
  bool (*accepts)(const void *judge, struct Program *winner, Error *err); // or NULL
  const void *judge;
} CompileOptions;

static inline CompileOptions compile_options_default(void) {
  return (CompileOptions){
      .spec = SPEC_STAGES, .opt = OPT_DEFAULT, .fuel = UNLIMITED_FUEL, .threads = 1};
}

extern const char *const math_names[MATH_FAST + 1],
    *const opt_names[OPT_LIST], *const decomposition_names[DECOMPOSITION_COUNT];

// `name` is that of the command's flag. `text` must live as long as the options.
bool compile_option_set(CompileOptions *options, const char *name, const char *text, Error *err);

// Decimal digits and nothing else.
bool number_parse(const char *text, uint64_t least, uint64_t most, uint64_t *out, Error *err);
