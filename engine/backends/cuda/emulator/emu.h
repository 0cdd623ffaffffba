// Runs CUDA source text as C on the host's fibers. The text reaches memory, and the other threads,
// only through the macros of the shim in emu.c.
#pragma once

#include "engine/backends/common/tcc.h"
#include "engine/backends/cuda/emulator/fibers.h"

// `text` defines `void enter<i>(long long *vars)` for each of `count` kernels, which calls the
// kernel with slot numbers for pointers. `source` names the math functions. Free handles with
// tcc_unload.
bool emu_load(const char *text, const Source *source, int count, Arena *scratch, void **handles,
              Error *err);

typedef struct {
  const void *handle;
  LaunchShape shape;
  const int64_t *vars;
  const HostBuffer *buffers; // by slot
  int buffer_count;
  int64_t shared_bytes;
} EmuLaunch;

// Its errors are those of grid_run.
bool emu_launch(const EmuLaunch *launch, Arena *scratch, Error *err);
