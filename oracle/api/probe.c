// Probing a kernel that the caller hands over as a function.
#include <string.h>

#include "engine/graph/build.h"
#include "oracle/api/report.h"

typedef struct {
  const AssayOracle *oracle;
  AssayKernelFunction *kernel;
  void *context;
  Error *stop; // why the kernel may not be called again, once it has a kind
} Callback;

// The kernel gets copies, so that what it writes to them is judged and harms no later run.
static AssayTensor *copy_inputs(const Callback *callback, const Graph *graph, Arena *arena,
                                Tensor *by_value) {
  const AssayOracle *oracle = callback->oracle;
  AssayTensor *inputs = ARENA_NEW(arena, AssayTensor, oracle->inputs.count);
  for (int i = 0; i < oracle->inputs.count; i++) {
    ValueId input = oracle->parameters.items[i];
    Tensor *contents = &by_value[input];
    *contents = graph_producer(&graph->main, input)->data;
    if (!contents->data) api_tensor_in(&oracle->inputs.items[i], contents, &(Error){0});
    *contents = tensor_clone(contents, arena);
    inputs[i] = api_tensor_out(oracle->inputs.items[i].name, contents);
  }
  return inputs;
}

static bool call_kernel(const Callback *callback, const Graph *graph, Arena *arena, RunResult *out,
                        Error *err) {
  enum { UNWRITTEN = 1 }; // a byte that every dtype has
  const AssayOracle *oracle = callback->oracle;
  int count = oracle->outputs.count;
  *out = (RunResult){.outputs = ARENA_NEW(arena, Tensor, count),
                     .inputs = ARENA_NEW(arena, Tensor, graph->main.values.count)};
  AssayTensor *inputs = copy_inputs(callback, graph, arena, out->inputs);
  AssayTensor *outputs = arena_copy(arena, oracle->outputs.items, count, sizeof *outputs);
  void **rooms = ARENA_NEW(arena, void *, count);
  for (int i = 0; i < count; i++) {
    size_t bytes = dtype_info[outputs[i].dtype].bytes;
    for (int axis = 0; axis < outputs[i].rank; axis++) bytes *= outputs[i].shape[axis];
    outputs[i].data = rooms[i] = memset(arena_alloc(arena, bytes, 1), UNWRITTEN, bytes);
  }
  api_leave_library();
  int status = callback->kernel(
      &(AssayCall){callback->context, inputs, outputs, oracle->inputs.count, count});
  api_enter_library();
  if (status) return error_set(err, ERROR_UNAVAILABLE, "the kernel returned %d", status);
  for (int i = 0; i < count; i++) {
    if (!api_tensor_in(&outputs[i], &out->outputs[i], err))
      return error_prefix(err, "the kernel's output '%s'", oracle->outputs.items[i].name);
    if (outputs[i].data != rooms[i]) out->outputs[i] = tensor_clone(&out->outputs[i], arena);
  }
  return true;
}

static bool run(Prepared *prepared, RunOptions options, Arena *arena, RunResult *out, Error *err) {
  (void)options;
  const Callback *callback = prepared->subject->context;
  if (!callback->stop->kind && call_kernel(callback, prepared->graph, arena, out, callback->stop))
    return true;
  return error_set(err, ERROR_UNAVAILABLE, "%s", callback->stop->message);
}

static bool probe(const void *context, AssayReport *report, Error *err) {
  Callback callback = *(const Callback *)context;
  const AssayOracle *oracle = callback.oracle;
  if (!callback.kernel) return api_require(NULL, "the kernel", err);
  callback.stop = &(Error){0};
  const char *name = oracle->style.kernel;
  Subject subject = {name ? name : "the kernel", &callback, 1, .runs_one_graph = true, .run = run};
  Witness witness = {.arena = &report->arena};
  CheckOptions options = {compile_options_default(), &oracle->profile,
                          .resolution = oracle->resolution, .only_probe = oracle->only_probe,
                          .witness = &witness};
  Graph graph = oracle_graph(oracle);
  Prepared prepared = {0};
  ProbeReport *probes = ARENA_NEW(&report->arena, ProbeReport, 1);
  probe_report_make(&graph, &subject, &options, &prepared, probes);
  subject_release(&prepared);
  arena_free(&graph.arena);
  // A failure stands, even if the kernel gave up while its arithmetic was being measured.
  if (callback.stop->kind && probes->outcome.verdict != VERDICT_FAIL)
    return *err = *callback.stop, false;
  if (probes->outcome.verdict == VERDICT_INVALID) return *err = probes->outcome.error, false;
  const char *only = oracle->only_probe;
  if (only && strcmp(only, GIVEN_INPUTS) != 0 && verdict_is_clean(probes->outcome.verdict) &&
      !probes->log.count)
    return error_set(err, ERROR_INVALID, "only: this graph has no probe named '%s'", only);
  report_on_probes(report, oracle, probes);
  report_add_witness(report, oracle, &witness);
  return true;
}

AssayReport *assay_probe(const AssayOracle *oracle, AssayKernelFunction *kernel, void *context) {
  if (!oracle) return api_fail_null("the oracle"), NULL;
  return report_make(probe, &(Callback){oracle, kernel, context, NULL});
}
