// Small errors planted in a matmul, and legal ways to compute it. Each is judged by the enclosures,
// with probes and without, and by two common tolerances around the exactly rounded result. Prints a
// Markdown table for each dtype.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/graph/build.h"
#include "engine/graph/text.h"
#include "oracle/probes/plan/selection.h"
#include "oracle/reference/interface/accept.h"
#include "oracle/reference/numbers/blas.h"
#include "oracle/verdict/compare.h"
#include "tests/support/randomised.h"

enum { SIDE = 8, ELEMENTS = SIDE * SIDE, USUAL_TRIALS = 20 };
enum { PROBED, UNPROBED, TIGHT, LOOSE, JUDGES };

#define VARIANTS_OF_MATMUL(X) /* name, what it is */ \
  X(DROPPED_TERM, "last term dropped")               \
  X(F16_ACCUMULATOR, "f16 accumulator")              \
  X(BF16_ACCUMULATOR, "bf16 accumulator")            \
  X(CUT_INPUTS, "inputs lose bits")                  \
  X(NARROW_PRODUCTS, "products rounded to 8 bits")   \
  X(SKIPPED_ROUNDING, "a narrower rounding skipped") \
  X(ONE_ELEMENT_OFF, "one element off by 1e-4")      \
  X(WRONG_ZERO_SIGN, "wrong zero sign")              \
  X(IN_ORDER, "legal: in order")                     \
  X(FUSED, "legal: fused")                           \
  X(SGEMM, "legal: sgemm")                           \
  X(RANDOMISED, "legal: randomised")

typedef enum {
#define X(name, ...) name,
  VARIANTS_OF_MATMUL(X)
#undef X
      KERNELS
} Kernel;

static const char *const kernel_names[KERNELS] = {VARIANTS_OF_MATMUL(SPELLING)};
static const int lengths[] = {64, 4096, 16384};

typedef struct {
  DType dtype, narrower;
  int cut_bits; // tf32 for f32, bf16 for f16, and two bits fewer for bf16
} Format;

static const Format formats[] = {
    {DT_F32, DT_F16, 11}, {DT_F16, DT_BF16, 8}, {DT_BF16, DT_F8E5M2, 6}};

// The graph's outputs, in order.
enum { PRODUCT, ROUNDED, ZEROS };

static Graph *graph_for(Format format, int length, int seed) {
  SCOPED(Arena) arena = {0};
  const char *text = arena_printf(
      &arena,
      "a = input(%1$s, [%3$d, %4$d], seed=%5$d)\nb = input(%1$s, [%4$d, %3$d], seed=%6$d)\n"
      "product = matmul(a, b)\nnarrow = cast(product, %2$s)\nrounded = cast(narrow, %1$s)\n"
      "zeros = mul(product, 0)\noutput product, rounded, zeros",
      dtype_info[format.dtype].name, dtype_info[format.narrower].name, SIDE, length, 2 * seed + 1,
      2 * seed + 2);
  Error err;
  Graph *graph = graph_parse(text, strlen(text), NULL, &err);
  CHECK(graph, "%s", err.message);
  return graph;
}

// One set of inputs.
typedef struct {
  Format format;
  int length, seed;
  const Graph *graph;
  Reference *reference;
  float *a, *b;
  Arena *arena;
} Run;

static float *floats_of(const Run *run, ValueId value) {
  Error err;
  const Tensor *tensor = reference_evaluate(run->reference, value, &err);
  CHECK(tensor, "%s", err.message);
  int64_t count = tensor_type_elements(&tensor->type);
  float *numbers = ARENA_NEW(run->arena, float, count);
  for (int64_t i = 0; i < count; i++)
    numbers[i] = (float)encoding_decode(tensor->type.dtype, tensor_bits(tensor, i));
  return numbers;
}

// To nearest even. The numbers here are far from either end of f32.
static float keep_bits(float x, int bits) {
  uint32_t word, dropped = (1U << (24 - bits)) - 1;
  memcpy(&word, &x, sizeof word);
  word = (word + dropped / 2 + (word >> (24 - bits) & 1)) & ~dropped;
  memcpy(&x, &word, sizeof x);
  return x;
}

static float dot(const Run *run, Kernel kernel, const float *row, const float *column) {
  float sum = 0;
  for (int k = 0; k < run->length - (kernel == DROPPED_TERM); k++) {
    float x = row[k], y = column[k * SIDE];
    if (kernel == CUT_INPUTS)
      x = keep_bits(x, run->format.cut_bits), y = keep_bits(y, run->format.cut_bits);
    sum = kernel == FUSED ? fmaf(x, y, sum)
                          : sum + (kernel == NARROW_PRODUCTS ? keep_bits(x * y, 8) : x * y);
    if (kernel == F16_ACCUMULATOR || kernel == BF16_ACCUMULATOR)
      sum = keep_bits(sum, kernel == F16_ACCUMULATOR ? 11 : 8);
  }
  return sum;
}

static Tensor compute(const Run *run, Kernel kernel) {
  ValueId product = run->graph->main.outputs.items[PRODUCT];
  TensorType type = reference_type(run->reference, product);
  Tensor got = tensor_new(run->arena, &type);
  Error err;
  if (kernel == RANDOMISED)
    CHECK(randomised_evaluate(run->reference, run->seed, &product, 1, run->arena, &got, &err), "%s",
          err.message);
  if (kernel == RANDOMISED || kernel == WRONG_ZERO_SIGN) return got;
  float sums[ELEMENTS];
  if (kernel == SGEMM || kernel == SKIPPED_ROUNDING || kernel == ONE_ELEMENT_OFF)
    blas_single_product((ProductShape){SIDE, run->length, SIDE}, run->a, run->b, sums);
  else
    for (int i = 0; i < ELEMENTS; i++)
      sums[i] = dot(run, kernel, run->a + i / SIDE * run->length, run->b + i % SIDE);
  if (kernel == ONE_ELEMENT_OFF) sums[run->seed * 13 % ELEMENTS] += 1e-4F;
  for (int i = 0; i < ELEMENTS; i++)
    tensor_set_bits(&got, i, encoding_encode(type.dtype, encoding_nearest(type.dtype, sums[i])));
  return got;
}

static ValueId output_of(const Run *run, Kernel kernel) {
  return run->graph->main.outputs.items[kernel == SKIPPED_ROUNDING  ? ROUNDED
                                        : kernel == WRONG_ZERO_SIGN ? ZEROS
                                                                    : PRODUCT];
}

static void judge_by_tolerance(const Run *run, Kernel kernel, const Tensor *got, bool *alarms) {
  const float *want = floats_of(run, output_of(run, kernel));
  for (int i = 0; i < ELEMENTS; i++) {
    double error = fabs(encoding_decode(got->type.dtype, tensor_bits(got, i)) - want[i]);
    alarms[TIGHT] |= !(error <= 1e-6 + 1e-3 * fabsf(want[i]));
    alarms[LOOSE] |= !(error <= 1e-3 + 1e-2 * fabsf(want[i]));
  }
}

static void judge(Run run, bool is_given, bool alarms[KERNELS][JUDGES]) {
  SCOPED(Arena) arena = {0};
  run.arena = &arena;
  run.a = floats_of(&run, 0), run.b = floats_of(&run, 1);
  for (Kernel kernel = 0; kernel < KERNELS; kernel++) {
    if (alarms[kernel][PROBED]) continue;
    Tensor got = compute(&run, kernel);
    Error err;
    const Enclosed *enclosed = reference_enclose(run.reference, output_of(&run, kernel), &err);
    CHECK(enclosed, "%s", err.message);
    alarms[kernel][PROBED] = compare_count_outside(enclosed, &got) > 0;
    if (!is_given) continue;
    alarms[kernel][UNPROBED] = alarms[kernel][PROBED];
    judge_by_tolerance(&run, kernel, &got, alarms[kernel]);
  }
}

static void run_trial(Format format, int length, int seed, int counts[KERNELS][JUDGES]) {
  SCOPED(Arena) arena = {0};
  SCOPED(Graph) *graph = graph_for(format, length, seed);
  Profile profile = profile_strict();
  SCOPED(Reference) *reference = reference_accept(graph, &profile, &(Error){0});
  CHECK(reference, "the graph was not accepted");
  bool alarms[KERNELS][JUDGES] = {0};
  Run run = {format, length, seed, graph, .reference = reference};
  judge(run, true, alarms);
  SCOPED(Prober) prober = prober_new(graph, reference, &profile, &arena);
  SCOPED(ProbeSelection) selection = probe_selection_start(
      &prober, graph, &(ResolutionRule){graph, reference, .limit = INFINITY}, 0);
  while (probe_selection_next(&selection)) {
    run.reference = selection.reference;
    judge(run, false, alarms);
  }
  for (int i = 0; i < KERNELS * JUDGES; i++)
    counts[i / JUDGES][i % JUDGES] += alarms[i / JUDGES][i % JUDGES];
}

// Gives the number of cells in which probes missed an error or raised a false alarm.
static int print_table(Format format, int trials) {
  int counts[COUNT_OF(lengths)][KERNELS][JUDGES] = {0}, wrong = 0;
  printf("\n| %s |", dtype_info[format.dtype].name);
  for (int i = 0; i < COUNT_OF(lengths); i++) {
    for (int seed = 0; seed < trials; seed++) run_trial(format, lengths[i], seed, counts[i]);
    printf(" K=%d |", lengths[i]);
  }
  puts("\n|---|---|---|---|");
  for (Kernel kernel = 0; kernel < KERNELS; kernel++) {
    printf("| %s |", kernel_names[kernel]);
    for (int i = 0; i < COUNT_OF(lengths); i++) {
      const int *count = counts[i][kernel];
      printf(" **%d** %d %d %d |", count[PROBED], count[UNPROBED], count[TIGHT], count[LOOSE]);
      wrong += count[PROBED] != (kernel < IN_ORDER ? trials : 0);
    }
    putchar('\n');
  }
  return wrong;
}

int main(int argc, char **argv) {
  int trials = argc > 1 ? (int)strtol(argv[1], NULL, 10) : USUAL_TRIALS, wrong = 0;
  printf("Alarms in %d trials: **with probes**, without, rtol 1e-3 and atol 1e-6, rtol 1e-2 and "
         "atol 1e-3\n",
         trials);
  for (int i = 0; i < COUNT_OF(formats); i++) wrong += print_table(formats[i], trials);
  return wrong > 0;
}
