// A compiled program, and what it holds from one run to the next.
#pragma once

#include "assay/program.h"
#include "engine/api/graph.h"
#include "engine/compiler/stages.h"

// The elements of an input, with no shape: the vars give it one at each run.
typedef struct {
  Arena arena;
  void *data; // NULL until they are set, when the graph's own contents count
  size_t count;
} Contents;

struct AssayProgram {
  Graph *graph; // a copy; its arena holds what lives as long as the program
  const char *path;
  Program *program;
  NameTable names;
  ValueList inputs;
  int64_t *vars;      // by ValueId
  Contents *contents; // by position among the inputs

  Arena scratch; // for one call
  Arena latest_arena;
  const Tensor *latest_outputs; // NULL before the first run
  bool is_busy;                 // a host function may try to use its own program
  bool is_counted;
  Cost counted;
  CostFormulas formulas; // made on demand
};

// `written` is NULL unless the graph only declares what a hand-written kernel takes and gives.
AssayProgram *runner_compile(AssayGraph *graph, const WrittenKernel *written, const char *backend,
                             const char *const *options);

// One call on a program. Its scratch memory is freed afterwards.
AssayStatus runner_step(AssayProgram *program, ApiWork *work, void *context);

// The rest are for use inside a step.

bool runner_find(const AssayProgram *program, const char *name, ValueId *value, Error *err);
// The position of the input with this name.
bool runner_find_input(const AssayProgram *program, const char *name, int *position, Error *err);
// Fails when the vars are a bad binding.
bool runner_type(const AssayProgram *program, ValueId value, TensorType *out, Error *err);
// The vars and the inputs as they are now, in scratch memory.
bool runner_bindings(AssayProgram *program, Bindings *out, Error *err);
// Replaces an input's contents with a copy of the elements.
void runner_set(AssayProgram *program, int position, const void *elements, size_t count);

int position_in(const ValueList *list, ValueId value); // or -1
