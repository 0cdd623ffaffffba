// Every choice that changes what the compiler does. A zeroed CompileOptions is not the default.
#pragma once

#include <stdint.h>

#include "engine/base/error.h"
#include "engine/codegen/target/target.h"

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
  bool skips_compiler_opt;    // clang or NVRTC compiles the source as quickly as it can
  const struct RuleObserver *observer; // told of each rule that fires; or NULL
  // For OPT_SEARCH, since the engine cannot see the oracle: whether the winner's results are right.
  bool (*accepts)(const void *judge, struct Program *winner, Error *err); // or NULL
  const void *judge;
} CompileOptions;

static inline CompileOptions compile_options_default(void) {
  return (CompileOptions){
      .spec = SPEC_STAGES, .opt = OPT_DEFAULT, .fuel = UNLIMITED_FUEL, .threads = 1};
}

// The options as text. The command's flags, a graph's `# option` lines and the C API all use these.
#define COMPILE_OPTIONS(X) /* name, spelling, argument, help */                              \
  X(MATH, "math", "MODE", "strict (the default) or fast")                                    \
  X(SPEC, "spec", "0..4", "How deeply the compiler verifies itself")                         \
  X(OPT, "opt", "MODE", "none, default, random, search, or a list of optimisations")         \
  X(OPT_SEED, "opt-seed", "N", "The seed of --opt random")                                   \
  X(FUEL, "fuel", "N", "Stop optional rewrites after N have fired; or unlimited")            \
  X(DISABLE_RULE, "disable-rule", "A,B", "Switch these rewrite rules off")                   \
  X(DECOMPOSE, "decompose", "A,B",                                                           \
    "Build these from simpler ops: exp2, log2, sin, pow, f16, bf16, int64; or all, or none") \
  X(TENSOR_CORES, "tensor-cores", "on|off", "Let f16 and bf16 products use tensor cores")    \
  X(IMAGES, "images", "on|off", "Read f32 and f16 buffers as images, on interp and opencl")  \
  X(COMPILER_OPT, "compiler-opt", "on|off",                                                  \
    "On cpu, let clang optimise the generated source (on)")                                  \
  X(THREADS, "threads", "N", "The most threads that one kernel may use")

extern const char *const math_names[MATH_FAST + 1], *const decomposition_names[DECOMPOSITION_COUNT];

// `text` must live as long as the options.
bool compile_option_set(CompileOptions *options, const char *name, const char *text, Error *err);
const char *compile_option_text(const CompileOptions *options, const char *name, Arena *arena);

// Decimal digits and nothing else.
bool number_parse(const char *text, uint64_t least, uint64_t most, uint64_t *out, Error *err);
bool switch_parse(const char *text, bool *is_on, Error *err); // "on" or "off"
