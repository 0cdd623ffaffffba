// Usage: host MODE BACKEND
// A host of the shared library. It runs a graph on the backend and probes a kernel, and prints all
// that it was told. test_library.sh compares that between the modes.
#include <fenv.h>
#include <locale.h>
#include <pmmintrin.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "assay/assay.h"
#include "assay/oracle.h"

enum { SIDE = 24, COUNT = SIDE * SIDE, THREADS = 4, ROUNDS = 3 };

// Its literals have a decimal point, its products are subnormal, and every step rounds.
static const char graph_text[] = "x = input(f32, [24, 24], seed=1)\n"
                                 "h = matmul(x, x)\n"
                                 "g = mul(h, 0.3)\n"
                                 "e = sin(g)\n"
                                 "y = mul(e, 1.5e-39)\n";

typedef struct {
  locale_t locale;
  char decimal_point;
  int rounding;
  unsigned mxcsr; // with the exception flags
  void (*handlers[SIGSYS])(int);
} Settings;

static void read_settings(Settings *out) {
  char half[8];
  snprintf(half, sizeof half, "%.1f", 0.5);
  *out = (Settings){uselocale(NULL), half[1], fegetround(), _mm_getcsr(), .handlers = {0}};
  for (int number = 1; number < SIGSYS; number++) {
    struct sigaction action;
    sigaction(number, NULL, &action);
    out->handlers[number] = action.sa_handler;
  }
}

static void require(bool condition, const char *what) {
  if (condition) return;
  fprintf(stderr, "%s (%s)\n", what, assay_error_message());
  exit(1);
}

static void require_settings(const Settings *want, const char *what) {
  Settings got;
  read_settings(&got);
  require(got.locale == want->locale && got.decimal_point == want->decimal_point &&
              got.rounding == want->rounding && got.mxcsr == want->mxcsr &&
              memcmp(got.handlers, want->handlers, sizeof got.handlers) == 0,
          what);
}

static void print_bytes(FILE *out, const void *bytes, size_t count) {
  for (size_t i = 0; i < count; i++) fprintf(out, "%02x", ((const unsigned char *)bytes)[i]);
  fputc('\n', out);
}

typedef struct {
  AssayProgram *program;
  Settings settings;
} Kernel;

// It calls the library from inside the library's own call.
static int run_kernel(const AssayCall *call) {
  const Kernel *kernel = call->context;
  require_settings(&kernel->settings, "the kernel does not have the host's settings");
  return call->input_count != 1 || call->output_count != 1 ||
         assay_set_input(kernel->program, "x", ASSAY_F32, call->inputs->data, COUNT) ||
         assay_run(kernel->program) ||
         assay_get(kernel->program, "y", ASSAY_F32, call->outputs->data, COUNT);
}

static AssayOracle *new_oracle(void) {
  AssayGraph *graph = assay_graph_parse(graph_text);
  AssayOracle *oracle = assay_oracle_new(graph, NULL, 0, NULL);
  assay_graph_free(graph);
  require(oracle, "no oracle");
  return oracle;
}

// The caller frees the text.
static char *transcript(const char *backend, const AssayOracle *oracle) {
  char *text;
  size_t size;
  FILE *out = open_memstream(&text, &size);
  Kernel kernel;
  read_settings(&kernel.settings);

  AssayGraph *graph = assay_graph_parse(graph_text);
  kernel.program = assay_compile(graph, backend, NULL);
  float y[COUNT];
  require(!assay_run(kernel.program) && !assay_get(kernel.program, "y", ASSAY_F32, y, COUNT),
          "no result");
  fputs(assay_graph_text(graph), out);
  print_bytes(out, y, sizeof y);

  AssayEnclosure enclosures[COUNT];
  require(!assay_enclose(oracle, "y", enclosures, COUNT), "no enclosures");
  for (int i = 0; i < COUNT; i++) print_bytes(out, &enclosures[i], 2 * sizeof(double));
  AssayReport *report = assay_probe(oracle, run_kernel, &kernel);
  require(report, "no report");
  fprintf(out, "%s\n%s\n", assay_report_text(report), assay_report_json(report));

  assay_report_free(report);
  assay_program_free(kernel.program);
  assay_graph_free(graph);
  require_settings(&kernel.settings, "the library changed the host's settings");
  fclose(out);
  return text;
}

typedef struct {
  pthread_t thread;
  const char *backend;
  const AssayOracle *oracle;
  char *texts[ROUNDS];
} Worker;

static void *work(void *context) {
  Worker *worker = context;
  for (int i = 0; i < ROUNDS; i++) worker->texts[i] = transcript(worker->backend, worker->oracle);
  return NULL;
}

// Nothing has run before, so the threads also race to fill whatever is filled on first use.
static char *transcript_of_threads(const char *backend, const AssayOracle *oracle) {
  Worker workers[THREADS];
  for (int i = 0; i < THREADS; i++) {
    workers[i] = (Worker){.backend = backend, .oracle = oracle};
    require(!pthread_create(&workers[i].thread, NULL, work, &workers[i]), "no thread");
  }
  for (int i = 0; i < THREADS; i++) pthread_join(workers[i].thread, NULL);
  char *alone = transcript(backend, oracle);
  for (int i = 0; i < THREADS * ROUNDS; i++) {
    char *text = workers[i / ROUNDS].texts[i % ROUNDS];
    require(strcmp(text, alone) == 0, "a thread got other results");
    free(text);
  }
  return alone;
}

static void meet_planted_bugs(const char *backend, const AssayOracle *oracle) {
  AssayGraph *graph = assay_graph_parse(graph_text);
  require(!assay_compile(graph, backend, NULL) && assay_error() == ASSAY_INTERNAL,
          "compiling did not report the bug");
  fprintf(stderr, "%s\n", assay_error_message());
  assay_graph_free(graph);
  AssayEnclosure enclosures[COUNT];
  require(assay_enclose(oracle, "y", enclosures, COUNT) == ASSAY_INTERNAL,
          "enclosing did not report the bug");
}

int main(int argc, char **argv) {
  require(argc == 3, "usage: host MODE BACKEND");
  const char *mode = argv[1], *backend = argv[2];
  if (strcmp(mode, "comma") == 0)
    require(setlocale(LC_ALL, "de_DE") && *localeconv()->decimal_point == ',', "no such locale");
  if (strcmp(mode, "flush") == 0)
    _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
  if (strcmp(mode, "upward") == 0) fesetround(FE_UPWARD);
  if (strcmp(mode, "traps") == 0) feenableexcept(FE_ALL_EXCEPT);

  AssayOracle *oracle = new_oracle();
  if (strcmp(mode, "broken") == 0) meet_planted_bugs(backend, oracle);
  char *text = (strcmp(mode, "threads") == 0 ? transcript_of_threads : transcript)(backend, oracle);
  fputs(text, stdout);
  free(text);
  assay_oracle_free(oracle);
  return 0;
}
