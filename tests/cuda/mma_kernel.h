// A CUDA kernel written by hand around one mma, for formats that no graph can put there.
#pragma once

#include "engine/backends/cuda/emulator/mma.h"
#include "engine/base/arena.h"

typedef enum { ON_CUDA_EMU, ON_CUDA_PTX, EMULATOR_COUNT } Emulator;

extern const char *const emulator_names[EMULATOR_COUNT];

// Each operand is a bit pattern in a word of its own. B is stored column by column.
typedef struct {
  uint32_t a[MMA_ROWS][MMA_MOST_PRODUCTS], b[MMA_COLUMNS][MMA_MOST_PRODUCTS];
  float c[MMA_ROWS][MMA_COLUMNS];
} MmaInput;

typedef struct {
  float d[MMA_ROWS][MMA_COLUMNS];
} MmaOutput;

// Runs one warp for each input. NULL on an error, which is ERROR_UNAVAILABLE if NVRTC is missing.
const MmaOutput *mma_kernel_run(Emulator emulator, MmaFormat a, MmaFormat b, MmaInput *inputs,
                                int count, Arena *arena, Error *err);
