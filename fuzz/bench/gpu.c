#include "fuzz/bench/gpu.h"

#include <math.h>
#include <string.h>

#include "engine/backends/cuda/device/driver.h"
#include "engine/graph/text.h"
#include "engine/uop/scalar.h"
#include "fuzz/bench/cublas.h"
#include "oracle/checks/check.h"
#include "oracle/reference/interface/accept.h"
#include "oracle/subjects/interface/subject.h"
#include "oracle/subjects/registry/registry.h"
#include "oracle/verdict/compare.h"

// The oracle takes a large result a band of rows at a time, to bound its memory.
enum { REPEATS = 8, BAND_ROWS = 512, MAX_INPUTS = 3 };

typedef struct {
  const char *name;
  DType dtype;
  int inputs;       // named a, b and c
  const char *body; // makes y
  bool is_matmul;
  double aim;
} GpuJob;

static const GpuJob jobs[GPU_BENCHMARK_JOBS] = {
    {"add f32", DT_F32, 2, "y = add(a, b)", false, 0.8},
    {"relu of mulacc f32", DT_F32, 3, "t = mulacc(a, b, c)\ny = relu(t)", false, 0.8},
    {"mul f16", DT_F16, 2, "y = mul(a, b)", false, 0.8},
    {"matmul f32", DT_F32, 2, "y = matmul(a, b)", true, 0.7},
    {"matmul f16", DT_F16, 2, "y = matmul(a, b)", true, 0.4},
};

typedef struct {
  const GpuJob *job;
  int64_t rows, columns;
  Profile profile;
  Tensor inputs[MAX_INPUTS], ours, theirs; // `theirs` has no data unless it is the same job
  Arena arena;
} Contest;

// Sixteenths from -1 to 1. Every order of a sum of their products gives the same f32, so one wrong
// term among thousands shows.
static void draw_inputs(Contest *c) {
  TensorType type = {c->job->dtype, 2, {c->rows, c->columns}};
  uint64_t sixteenths[33], state = 1;
  for (int i = 0; i < COUNT_OF(sixteenths); i++)
    sixteenths[i] = scalar_to_bits(type.dtype, (Scalar){.f = (i - 16) / 16.0});
  for (int input = 0; input < c->job->inputs; input++) {
    c->inputs[input] = tensor_new(&c->arena, &type);
    for (int64_t i = 0; i < c->rows * c->columns; i++) {
      state = state * 6364136223846793005U + 1;
      tensor_set_bits(&c->inputs[input], i, sixteenths[(state >> 33) % COUNT_OF(sixteenths)]);
    }
  }
}

static Tensor band_of(Tensor whole, int64_t first, int64_t rows) {
  size_t row_bytes = tensor_type_bytes(&whole.type) / whole.type.shape[0];
  whole.type.shape[0] = rows;
  whole.data = (char *)whole.data + first * row_bytes;
  return whole;
}

// The graph that gives these rows of the result.
static Graph *graph_of_band(Contest *c, int64_t first, int64_t rows, Error *err) {
  Graph *graph = graph_parse(c->job->body, strlen(c->job->body), NULL, err);
  for (int i = 0; graph && i < c->job->inputs; i++) {
    Tensor input = c->job->is_matmul && i == 1 ? c->inputs[i] : band_of(c->inputs[i], first, rows);
    if (graph_bind_input(graph, (char[]){'a' + i, '\0'}, &input, err)) continue;
    graph_free(graph);
    return NULL;
  }
  return graph;
}

static bool judge_band(Contest *c, int64_t first, int64_t rows, GpuMeasurement *out, Error *err) {
  SCOPED(Graph) *graph = graph_of_band(c, first, rows, err);
  SCOPED(Reference) *reference = graph ? reference_accept(graph, &c->profile, err) : NULL;
  const Enclosed *want =
      reference ? reference_enclose(reference, graph->main.outputs.items[0], err) : NULL;
  if (want) {
    Tensor ours = band_of(c->ours, first, rows);
    out->ours.outside += compare_count_outside(want, &ours);
  }
  if (want && c->theirs.data) {
    Tensor theirs = band_of(c->theirs, first, rows);
    out->theirs.outside += compare_count_outside(want, &theirs);
  }
  return want != NULL;
}

static bool time_program(Contest *c, Prepared *prepared, double *least, Error *err) {
  if (!subject_bind(prepared, &c->arena, err)) return false;
  *least = INFINITY;
  for (int left = REPEATS; left > 0; left--) {
    SCOPED(Arena) passing = {0};
    RunResult result;
    bool ran = prepared->subject->run(prepared, (RunOptions){0}, left == 1 ? &c->arena : &passing,
                                      &result, err);
    if (ran) *least = fmin(*least, result.kernel_seconds);
    if (ran && left == 1) c->ours = result.outputs[0];
    if (!ran) return false;
  }
  return true;
}

static bool time_ours(Contest *c, Arena *arena, GpuMeasurement *out, Error *err) {
  Subject cuda;
  if (!subject_find("cuda", arena, &cuda, err)) return false;
  CompileOptions options = compile_options_default();
  options.tensor_cores = c->job->is_matmul && c->job->dtype == DT_F16; // as cuBLAS does
  c->profile = check_profile(&cuda, &(CheckOptions){.compile = options});
  Prepared prepared = {0};
  SCOPED(Graph) *graph = graph_of_band(c, 0, c->rows, err);
  bool ok = graph && subject_prepare(&cuda, graph, &options, &prepared, err) &&
            time_program(c, &prepared, &out->ours.seconds, err);
  if (ok) out->opt_list = arena_printf(arena, "%s", program_opt_list(prepared.program));
  subject_release(&prepared);
  return ok;
}

static bool time_copy(const Tensor *from, double *least, Error *err) {
  const Driver *driver = driver_start(err);
  if (!driver) return false;
  size_t bytes = tensor_type_bytes(&from->type);
  CudaAddress both;
  if (!driver_check(driver->allocate(&both, 2 * bytes), "allocating a buffer", err)) return false;
  bool ok = driver_check(driver->upload(both, from->data, bytes), "copying to the GPU", err);
  *least = INFINITY;
  for (int i = 0; ok && i < REPEATS; i++) {
    double seconds = INFINITY;
    ok = driver_begin_timing(err) &&
         driver_check(driver->copy(both + bytes, both, bytes), "copying on the GPU", err) &&
         driver_end_timing(&seconds, err);
    *least = fmin(*least, seconds);
  }
  driver_check(driver->release(both), "freeing a buffer", NULL);
  return ok;
}

static bool time_theirs(Contest *c, Arena *arena, GpuMeasurement *out, Error *err) {
  if (!c->job->is_matmul) return time_copy(&c->inputs[0], &out->theirs.seconds, err);
  Tensor product = tensor_new(&c->arena, &c->inputs[0].type);
  if (cublas_time_matmul(&(CublasMatmul){&c->inputs[0], &c->inputs[1], &product, false}, REPEATS,
                         &out->theirs.seconds, err))
    c->theirs = product;
  else if (err->kind == ERROR_UNAVAILABLE)
    out->no_baseline = arena_printf(arena, "%s", err->message);
  return c->theirs.data || out->no_baseline;
}

const char *gpu_benchmark_name(int job) { return jobs[job].name; }

bool gpu_benchmark(int job, int64_t size, Arena *arena, GpuMeasurement *out, Error *err) {
  bool is_matmul = jobs[job].is_matmul;
  Contest c = {&jobs[job], is_matmul ? size : 4 * size, .columns = size};
  double elements = (double)(c.rows * c.columns), bytes = elements * dtype_bytes(c.job->dtype);
  double flops = 2 * elements * (double)size;
  *out = (GpuMeasurement){c.job->name,
                          is_matmul ? "cuBLAS" : "copy",
                          is_matmul,
                          is_matmul ? flops : (c.job->inputs + 1) * bytes,
                          is_matmul ? flops : 2 * bytes,
                          c.job->aim,
                          .elements = c.rows * c.columns};
  draw_inputs(&c);
  bool ok = time_ours(&c, arena, out, err) && time_theirs(&c, arena, out, err);
  for (int64_t first = 0; ok && first < c.rows; first += BAND_ROWS)
    ok = judge_band(&c, first, c.rows - first < BAND_ROWS ? c.rows - first : BAND_ROWS, out, err);
  arena_free(&c.arena);
  return ok || error_prefix(err, "%s", c.job->name);
}
