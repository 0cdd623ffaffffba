// What ten times the size costs on `cpu`, for the ops whose plainest lowering is quadratic. The
// time is the least of a few that it takes to compile the graph and run it, with clang's output
// already cached. The memory is that of the buffers at their peak, and of the compiled program.
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "engine/base/text.h"
#include "engine/compiler/stages.h"
#include "engine/graph/text.h"
#include "engine/os/clock.h"

enum { REPEATS = 5 };

static void write_scatter_add(Text *out, int n) {
  text_printf(out, "x = input(f32, [%d], seed=1)\ni = randint(i32, [%d], 0, %d, seed=2)\n", n, n,
              n);
  text_puts(out, "y = scatter_add(x, i, x)\n");
}

// The gradient of the sum of the squares of `op`, which is written in terms of x.
static void write_gradient(Text *out, int n, const char *op) {
  text_printf(out, "x = input(f32, [%d], seed=1)\ni = randint(i32, [%d], 0, %d, seed=2)\n", n, n,
              n);
  text_printf(out, "z = %s\ns = mul(z, z)\nloss = sum(s)\ny = grad(loss, x)\n", op);
}

static void write_gather(Text *out, int n) { write_gradient(out, n, "gather(x, i)"); }
static void write_sort(Text *out, int n) { write_gradient(out, n, "sort(x, 0)"); }
static void write_prod(Text *out, int n) { write_gradient(out, n, "prod(x)"); }

static void write_topk(Text *out, int n) {
  text_printf(out, "x = input(f32, [%d], seed=1)\ny, where = topk(x, 10)\n", n);
}

static void write_concat(Text *out, int n) {
  for (int i = 0; i < n; i++) text_printf(out, "x%d = input(f32, [100], seed=%d)\n", i, i);
  for (int i = 0; i < n; i++) text_printf(out, i ? ", x%d" : "y = concat(x%d", i);
  text_puts(out, ", axis=0)\n");
}

static void write_attention(Text *out, int n) {
  text_printf(out, "x = input(f32, [8, %d, 64], seed=1)\ny = attention(x, x, x, causal=true)\n", n);
}

typedef struct {
  double seconds, bytes;
} Price;

static Price measure(void (*write)(Text *, int), int n) {
  SCOPED(Arena) arena = {0};
  Text text = {.arena = &arena};
  write(&text, n);
  Error err;
  SCOPED(Graph) *graph = graph_parse(text.chars, text.length, NULL, &err);
  const Backend *cpu = graph ? backend_find("cpu", &err) : NULL;
  CHECK(cpu, "%s", err.message);
  CompileOptions options = compile_options_default();
  Price price = {INFINITY, 0};
  Bindings bindings = {0};
  for (int i = 0; i <= REPEATS; i++) {
    SCOPED(Arena) results = {0};
    double start = monotonic_seconds();
    Program *program = program_compile(graph, cpu, &options, &err);
    RunResult result;
    bool ran = program && (i || program_bindings(program, &arena, &bindings, &err)) &&
               program_run(program, &bindings, (RunOptions){0}, &results, &result, &err);
    CHECK(ran, "%s", err.message);
    price.seconds = fmin(price.seconds, monotonic_seconds() - start);
    price.bytes = (double)result.cost.peak + (double)program->pool.arena.total;
    program_free(program);
  }
  return price;
}

int main(void) {
  static const struct {
    const char *name;
    void (*write)(Text *, int);
    int size;
  } jobs[] = {{"scatter_add", write_scatter_add, 20000},
              {"gradient of gather", write_gather, 20000},
              {"gradient of sort", write_sort, 20000},
              {"gradient of prod", write_prod, 20000},
              {"topk of 10", write_topk, 20000},
              {"concat, by parts", write_concat, 2000},
              {"attention, by keys", write_attention, 1024}};
  printf("%-20s %7s %9s %9s %6s %8s %8s %6s\n", "", "size", "ms", "at 10x", "ratio", "MB", "at 10x",
         "ratio");
  for (int i = 0; i < COUNT_OF(jobs); i++) {
    Price small = measure(jobs[i].write, jobs[i].size),
          large = measure(jobs[i].write, 10 * jobs[i].size);
    printf("%-20s %7d %9.2f %9.2f %6.1f %8.2f %8.2f %6.1f\n", jobs[i].name, jobs[i].size,
           1e3 * small.seconds, 1e3 * large.seconds, large.seconds / small.seconds,
           small.bytes / 1e6, large.bytes / 1e6, large.bytes / small.bytes);
  }
  return 0;
}
