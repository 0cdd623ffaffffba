// The `cpu` backend's speed beside other code that does the same job, in one run. Times are the
// best of several, leave compiling out, and count only once the oracle has accepted the result.
#pragma once

#include "engine/base/arena.h"
#include "engine/compiler/options.h"

typedef struct {
  const char *name;       // of the job
  const char *baseline;   // what it is compared with
  int64_t n, rows, inner; // for a matmul: rows x inner times inner x n
  int threads;
  double work; // flops, or bytes when `moves_bytes`
  bool moves_bytes;
  double seconds, baseline_seconds, compile_seconds;
  const char *opt_list;
} Measurement;

typedef LIST(Measurement) Measurements;

typedef struct {
  CompileOptions options;
  bool is_quick; // tiny sizes, which only show that it all runs
  Arena *arena;
  Measurements *out;
} Bench;

bool bench_matmul(const Bench *bench, Error *err);
bool bench_memory(const Bench *bench, Error *err);
bool bench_layers(const Bench *bench, Error *err);

// The kernel that OpenBLAS has chosen for this machine.
const char *bench_blas_core(void);
