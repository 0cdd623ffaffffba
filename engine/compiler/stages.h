// A program on its way down, and the one table of stages that compiling, `show` and the spec walk.
#pragma once

#include "engine/backends/common/backend.h"
#include "engine/compiler/program.h"
#include "engine/rules/rewrite.h"

// A kernel written by hand. Its graph only declares what it takes and gives: vars, inputs, and a
// `const` for each output.
typedef struct {
  const UOp *root;         // in a pool of its own
  ValueList buffers, vars; // by slot
  LIST(HostFunction) host_functions;
} WrittenKernel;

struct Program {
  Pool pool;
  const Graph *graph;
  const Backend *backend;
  Target target;
  CompileOptions options;
  Rewriter rewriter;

  const WrittenKernel *written; // or NULL; read only while compiling
  const HostFunction *host_functions;
  int host_function_count;

  int stages_done;
  TensorProgram tensors;
  Plan plan;
  const char *opt_list;
  LinearKernel *linear; // by kernel
  void **handles;       // by kernel, once loaded
};

// What a stage leaves.
typedef enum { LEVEL_TENSORS, LEVEL_RANGED, LEVEL_EXPANDED, LEVEL_LINEAR } Level;

typedef struct {
  const char *name;
  Level level;
  bool (*run)(Program *program, Error *err);
} Stage;

extern const Stage stages[];
extern const int stage_count;

bool program_optimise(Program *program, Error *err);
// The fastest list of optimisations that a beam search finds for a program that is about to be
// optimised. ERROR_MALFORMED when a candidate breaks, or the winner is not accepted.
const char *program_search(Program *program, Error *err);

// ERROR_INVALID, listing the stages, for an unknown name. NULL is the last.
bool stage_find(const char *name, int *index, Error *err);

// Stops after the stage of that index.
Program *program_compile_through(const Graph *graph, const Backend *backend,
                                 const CompileOptions *options, int last_stage, Error *err);

// The kernel takes the place of a schedule, and goes through the stages that follow.
Program *program_compile_written(const Graph *graph, const WrittenKernel *kernel,
                                 const Backend *backend, const CompileOptions *options, Error *err);
// Makes a plan of one launch. ERROR_UNSUPPORTED when the target lacks what the kernel uses.
bool program_plan_written(Program *program, Error *err);

// The UOp graphs that the program consists of now: the main program and its functions, or kernels.
UOpList program_roots(Program *program);

// A step's vars, by the kernel's slots.
int64_t *step_vars(const Plan *plan, const Step *step, const int64_t *vars, Arena *arena);
int64_t buffer_bytes(const PlanBuffer *buffer, const int64_t *vars);
