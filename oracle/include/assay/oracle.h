// The oracle: what a graph's results may be, and whether somebody else's results are among them.
// docs/c-api.md is its manual.
#pragma once

#include "assay/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

// Row-major elements in the host's memory.
typedef struct {
  const char *name; // of a value in the graph; NULL for the next input or output in order
  AssayDType dtype;
  int rank;
  int64_t shape[ASSAY_MAX_RANK];
  void *data;
} AssayTensor;

// Types the statements of a graph while it is being built. The graph must outlive it.
typedef struct AssayTyper AssayTyper;

AssayTyper *assay_typer_new(AssayGraph *graph);
void assay_typer_free(AssayTyper *typer);
// Gives the value's name, dtype and shape. It fails if any statement so far is invalid.
AssayStatus assay_typer_type(AssayTyper *typer, AssayValue *value, AssayTensor *type);

// A graph with its inputs and a profile. It never changes, so threads may share one.
typedef struct AssayOracle AssayOracle;

// These copy the graph and the inputs. Those are a kernel's inputs, or with none, all the graph's
// are. One that is not given has the contents that the graph states. `options` is a NULL-terminated
// list of NAME=VALUE, or NULL.
AssayOracle *assay_oracle_new(AssayGraph *graph, const AssayTensor *inputs, int count,
                              const char *const *options);
// From a graph file, or an ONNX model.
AssayOracle *assay_oracle_read(const char *path, const AssayTensor *inputs, int count,
                               const char *const *options);
AssayOracle *assay_oracle_import(const void *onnx, size_t bytes, const AssayTensor *inputs,
                                 int count, const char *const *options);
void assay_oracle_free(AssayOracle *oracle); // takes NULL too

// NULL past the last. An output has no data.
const AssayTensor *assay_oracle_input(const AssayOracle *oracle, int position);
const AssayTensor *assay_oracle_output(const AssayOracle *oracle, int position);

// All that one element may be. Its finite values lie from `low` to `high`, which are NaN when it
// has none.
typedef struct {
  double low, high;
  unsigned flags;
} AssayEnclosure;

enum {
  ASSAY_MAY_BE_NAN = 1,
  ASSAY_MAY_BE_PLUS_INFINITY = 2,
  ASSAY_MAY_BE_MINUS_INFINITY = 4,
  ASSAY_UNSPECIFIED = 8, // it may be anything
};

// `count` must be the number of elements of the value with this name.
AssayStatus assay_enclose(const AssayOracle *oracle, const char *name, AssayEnclosure *out,
                          size_t count);

typedef struct AssayReport AssayReport;

// Judges outputs, and restarts from any intermediates among the results.
AssayReport *assay_judge(const AssayOracle *oracle, const AssayTensor *results, int count);

// One run of a kernel. Each output comes with room for its elements. The kernel may instead give it
// another dtype, shape and data, which must last until the next call.
typedef struct {
  void *context;
  const AssayTensor *inputs; // as the oracle lists them
  AssayTensor *outputs;
  int input_count, output_count;
} AssayCall;

// Computes the outputs and returns 0. Anything else ends the probing.
typedef int AssayKernelFunction(const AssayCall *call);

// Runs the kernel on the calling thread: on the oracle's inputs, on each probe, and on experiments
// that measure its arithmetic.
AssayReport *assay_probe(const AssayOracle *oracle, AssayKernelFunction *kernel, void *context);

// The same probes one by one, for a kernel that cannot be called back. The oracle must outlive it.
typedef struct AssayPlan AssayPlan;

AssayPlan *assay_plan_new(const AssayOracle *oracle);
void assay_plan_free(AssayPlan *plan);
// Gives an oracle whose inputs are those of the next probe, or NULL after the last. It lasts until
// the next call, as does the probe's name.
AssayStatus assay_plan_next(AssayPlan *plan, const AssayOracle **probe, const char **name);

typedef enum {
  ASSAY_PASS = 0,
  ASSAY_FAIL = 1,
  ASSAY_INCONCLUSIVE = 2, // nothing was wrong, but a wrong answer might not have shown
  ASSAY_NOT_CHECKED = 3,  // it is too much work, or the profile rules the graph out
} AssayVerdict;

// What these return lasts as long as the report.
AssayVerdict assay_report_verdict(const AssayReport *report);
double assay_report_resolution(const AssayReport *report);
const char *assay_report_text(const AssayReport *report); // as the command prints it
const char *assay_report_json(const AssayReport *report); // as it does with --json
// After a failure, the inputs that showed it. NULL past the last.
const AssayTensor *assay_report_input(const AssayReport *report, int position);
// The first wrong result, and bools that mark its wrong elements. NULL when no element was wrong.
const AssayTensor *assay_report_result(const AssayReport *report);
const AssayTensor *assay_report_wrong(const AssayReport *report);
void assay_report_free(AssayReport *report); // takes NULL too

#ifdef __cplusplus
}
#endif
