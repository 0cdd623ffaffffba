// NumPy's .npy files: C or Fortran order, either byte order, header versions 1 to 3.
#pragma once

#include "engine/graph/tensor.h"

bool npy_parse(const void *bytes, size_t length, Arena *arena, Tensor *out, Error *err);
bool npy_read(const char *path, Arena *arena, Tensor *out, Error *err);

// NumPy has no bf16, so a bf16 tensor is written as float32.
bool npy_write(const char *path, const Tensor *tensor, Error *err);

// The way back: turns a float32 tensor into bf16, and fails if that would change a value.
bool npy_narrow_to_bf16(Tensor *tensor, Arena *arena, Error *err);

// Succeeds when the tensor has `dtype`, or can be narrowed to it as above.
bool npy_take_as(Tensor *tensor, DType dtype, Arena *arena, Error *err);
