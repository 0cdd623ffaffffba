// The engine, with one of its backends, as a subject.
#include <string.h>

#include "engine/backends/common/backend.h"
#include "oracle/subjects/builtin/builtin.h"
#include "oracle/subjects/builtin/search.h"

// The errors that CUDA documents for f32, which cover those for f64. They are measured from the
// rounded result, so half an ULP is added.
enum {
  CUDA_ULP_EXP2 = 2,
  CUDA_ULP_LOG2 = 1,
  CUDA_ULP_SIN = 2,
  CUDA_ULP_POW = 4,
  CUDA_ULP_EXP = 2,
  CUDA_ULP_LOG = 1,
  CUDA_ULP_COS = 2,
  CUDA_ULP_TANH = 2,
  CUDA_ULP_ERF = 2,
  CUDA_ULP_ATAN = 2,
  CUDA_ULP_EXPM1 = 1,
  CUDA_ULP_LOG1P = 1,
  CUDA_ULP_TAN = 4,
  CUDA_ULP_SINH = 3,
  CUDA_ULP_COSH = 2,
  CUDA_ULP_ASIN = 2,
  CUDA_ULP_ACOS = 2,
  CUDA_ULP_ASINH = 3,
  CUDA_ULP_ACOSH = 4,
  CUDA_ULP_ATANH = 3,
  CUDA_ULP_ERFC = 5, // in f64, which is the larger here
  CUDA_ULP_ATAN2 = 3,
  CUDA_ULP_RSQRT = 0,   // the engine divides by a square root
  CUDA_ULP_SIGMOID = 0, // CUDA has none, so it is derived below
};

static void use_cuda_budgets(Profile *profile) {
  static const int documented[] = {
#define X(name, ...) [GRAPH_##name] = CUDA_ULP_##name,
      MATH_OPS(X)
#undef X
  };
  for (int op = 0; op < COUNT_OF(documented); op++)
    if (documented[op]) profile->budgets[op].ulp = documented[op] + 0.5;
  // The exponential's error may double across a power of two; then a sum and a division round.
  profile->budgets[GRAPH_SIGMOID].ulp = 2 * profile->budgets[GRAPH_EXP].ulp + 2;
}

static Profile engine_profile(const Subject *subject, MathMode math) {
  Profile profile = math == MATH_FAST ? profile_fast() : profile_strict();
  for (int op = 0; op < GRAPH_OP_COUNT; op++)
    if (graph_op_is(op, IS_MATH_FUNCTION)) profile.budgets[op].ulp = 3;
  profile.budgets[GRAPH_SIGMOID].ulp = 5; // an exponential, a sum and a division
  profile.budgets[GRAPH_ERFC].ulp = 6;    // glibc documents 5 for f64, from the rounded result
  if (strncmp(subject->name, "cuda", 4) == 0) use_cuda_budgets(&profile);
  return profile;
}

static bool engine_prepare(Prepared *prepared, const CompileOptions *options, Error *err) {
  CompileOptions judged = *options;
  Profile profile;
  if (options->opt == OPT_SEARCH) {
    profile = engine_profile(prepared->subject, options->math);
    if (options->tensor_cores) profile.freedoms |= FREEDOM_TENSOR_CORES;
    judged.accepts = program_is_right, judged.judge = &profile;
  }
  prepared->program = program_compile(prepared->graph, prepared->subject->context, &judged, err);
  return prepared->program != NULL;
}

static bool engine_load(Prepared *const *batch, int count, Error *err) {
  Program *programs[count];
  for (int i = 0; i < count; i++) programs[i] = batch[i]->program;
  return programs_load(programs, count, err);
}

static bool engine_bind(Prepared *prepared, Arena *arena, Error *err) {
  return program_bindings(prepared->program, arena, &prepared->bindings, err);
}

static bool engine_run(Prepared *prepared, RunOptions options, Arena *arena, RunResult *out,
                       Error *err) {
  return program_run(prepared->program, &prepared->bindings, options, arena, out, err);
}

static void engine_release(Prepared *prepared) {
  if (prepared->program) program_free(prepared->program);
}

// Measured on matmuls and elementwise chains on one core, and rounded up.
static double seconds_an_operation(const Backend *backend) {
  if (backend == &interp_backend) return INTERPRETER_SECONDS_AN_OPERATION;
  if (backend == &cuda_ptx_backend) return 8e-8;
  if (backend == &cuda_emu_backend) return 1e-8;
  return backend == &cpu_quick_backend ? 4e-9 : COMPILED_SECONDS_AN_OPERATION;
}

// Each meeting is two switches of fibers.
static double seconds_a_meeting(const Backend *backend) {
  return backend == &cuda_emu_backend || backend == &cuda_ptx_backend ? 2e-7 : 0;
}

Subject subject_of_backend(const char *name, const Backend *backend) {
  bool interprets = strcmp(name, "interp") == 0;
  // libtcc's start-up is spread thin over a few graphs; a compiler in a process needs more.
  bool uses_libtcc = strcmp(name, "cpu-quick") == 0 || strcmp(name, "cuda-emu") == 0;
  bool runs_a_compiler =
      backend == &cpu_backend || backend == &cuda_ptx_backend || backend == &cuda_backend;
  int batch = interprets        ? 1
              : uses_libtcc     ? MAX_PORT_BATCH / 2
              : runs_a_compiler ? MAX_BATCH
                                : MAX_PORT_BATCH;
  return (Subject){.name = name,
                   .context = backend,
                   .batch = batch,
                   .interprets = interprets,
                   .runs_a_compiler = runs_a_compiler,
                   .seconds_an_operation = seconds_an_operation(backend),
                   .seconds_a_meeting = seconds_a_meeting(backend),
                   .profile = engine_profile,
                   .prepare = engine_prepare,
                   .load = engine_load,
                   .bind = engine_bind,
                   .run = engine_run,
                   .release = engine_release};
}

const Backend *subject_backend(const Subject *subject) {
  return subject->prepare == engine_prepare ? subject->context : NULL;
}
