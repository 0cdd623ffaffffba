// The `cuda` backend's speed beside a plain copy and beside cuBLAS. Times are the best of several
// on the GPU's own clock, and the oracle judges every element of every result.
#pragma once

#include <stdint.h>

#include "engine/base/arena.h"

typedef struct {
  double seconds;
  int64_t outside; // elements that lie outside their enclosures
} GpuTiming;

typedef struct {
  const char *name, *baseline;
  bool is_matmul;
  double work, baseline_work; // flops for a matmul, else bytes read and written
  double aim;                 // the share of the baseline's speed that we hope for
  int64_t elements;
  GpuTiming ours, theirs;
  const char *no_baseline; // why `theirs` was not measured, or NULL
  const char *opt_list;
} GpuMeasurement;

enum { GPU_BENCHMARK_JOBS = 5 };

const char *gpu_benchmark_name(int job);

// Matrices are `size` square, and elementwise jobs have four times as many elements. This starts
// CUDA in the calling process.
bool gpu_benchmark(int job, int64_t size, Arena *arena, GpuMeasurement *out, Error *err);
