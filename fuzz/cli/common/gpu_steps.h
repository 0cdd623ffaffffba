// The steps of `assay gpu` that are no subcommands. Each prints a JSON object, and starts CUDA.
#pragma once

#include "fuzz/cli/common/cli.h"

// Its arguments are the number of a job, and the size.
Status gpu_step_benchmark(Cli *cli);

// Its arguments are a graph file that holds one f32 matmul, and `tf32` or `f32`. It only describes
// cuBLAS, so no verdict of its is a finding.
Status gpu_step_probe_cublas(Cli *cli);
