// Compiling a graph once, and running it with any inputs and bindings.
#pragma once

#include <stdio.h>

#include "engine/compiler/options.h"
#include "engine/graph/graph.h"

typedef struct Backend Backend;
typedef struct Program Program;

// ERROR_INVALID for an unknown name, ERROR_UNAVAILABLE when the backend cannot run here.
const Backend *backend_find(const char *name, Error *err);
const char *backend_name(int index); // NULL past the last

// ERROR_INVALID, with its place, for an invalid graph; ERROR_MALFORMED, naming the stage, when a
// stage breaks the spec. The graph must outlive the program. No backend compiler runs yet.
Program *program_compile(const Graph *graph, const Backend *backend, const CompileOptions *options,
                         Error *err);
void program_free(Program *program);

// Has the backend compile programs in one batch, which is much cheaper on `cpu`. Optional:
// program_run loads a program that is not loaded yet. All must have the same backend.
bool programs_load(Program *const *programs, int count, Error *err);
// Sets that compile option after all, on a program that is not loaded yet.
void program_skip_compiler_opt(Program *program);

// Both arrays are indexed by the main program's ValueId; only the entries of vars and of inputs
// are read. Inputs are never written.
typedef struct {
  int64_t *vars;
  Tensor *inputs;
} Bindings;

// The values and contents that the graph states now. Rebinding a graph needs no recompile.
bool program_bindings(const Program *program, Arena *arena, Bindings *out, Error *err);

// The engine's own view of a value of the main program.
TensorType program_value_type(const Program *program, const Bindings *bindings, ValueId value);

typedef struct {
  int64_t flops, traffic, footprint, peak;
} Cost;

typedef struct {
  bool keep_intermediates;
  // Runs the same linear kernels on the interpreter, whatever the backend, and counts.
  bool interpret;
} RunOptions;

typedef struct {
  Tensor *outputs; // in the order of the graph's outputs
  Tensor *inputs;  // by ValueId: what each input's buffer held afterwards
  // By ValueId, with NULL data for a value that had no buffer. Every later kernel that used such a
  // value loaded exactly these elements. NULL unless asked for.
  Tensor *intermediates;
  bool counted; // whether `cost` holds more than the allocator's peak
  Cost cost;
  double kernel_seconds;
  double *seconds_by_kernel; // over all the launches of each
} RunResult;

// ERROR_INVALID for a bad binding. ERROR_STRAY_ACCESS when the backend saw one, or when a byte
// beside a buffer changed. ERROR_MALFORMED when a value left its inferred range.
bool program_run(Program *program, const Bindings *bindings, RunOptions options, Arena *arena,
                 RunResult *out, Error *err);

// Worked out without running. The two are equal unless a gate or an index depends on data, or
// there are too many gated points to count.
typedef struct {
  Cost lower, upper;
} CostBounds;

bool program_estimate(const Program *program, const Bindings *bindings, CostBounds *out,
                      Error *err);

// Upper bounds for every binding, as polynomials in the graph's vars.
typedef struct {
  const char *flops, *traffic, *footprint, *peak;
} CostFormulas;

CostFormulas program_cost_formulas(Program *program);

const Graph *program_graph(const Program *program);
// Whether the inputs have a say in any address, gate or branch.
bool program_accesses_follow_data(const Program *program);
int program_kernel_count(const Program *program); // launches in one run
// The optimisations that were applied, in the form that CompileOptions.opt_list takes.
const char *program_opt_list(const Program *program);

typedef enum { SHOW_TEXT, SHOW_DOT, SHOW_SOURCE } ShowFormat;

const char *stage_name(int index); // in order; NULL past the last
// Prints the program as it is after `stage`; NULL means the last. SHOW_SOURCE needs the last.
bool program_show(const Graph *graph, const Backend *backend, const CompileOptions *options,
                  const char *stage, ShowFormat format, FILE *out, Error *err);
