// NumPy's .npy files: C or Fortran order, either byte order, header versions 1 to 3. The
// arrays of ml_dtypes are read too.
#pragma once

#include "engine/base/text.h"
#include "engine/graph/graph.h"

bool npy_parse(const void *bytes, size_t length, Arena *arena, Tensor *out, Error *err);
typedef bool TensorReader(const char *path, Arena *arena, Tensor *out, Error *err);
TensorReader npy_read;
// The length of the file's own path in "FILE.npz:KEY" or "FILE.safetensors:KEY", or in "FILE.npz"
// or "FILE.safetensors" alone; 0 for any other path.
size_t tensor_archive_length(const char *path);
#define MAX_NPY_BYTES (MAX_STORED_ELEMENTS * sizeof(double) + (1 << 20)) // with room for a header
// ERROR_INVALID when a tensor of this type is too large to be an input or an output.
bool tensor_type_is_storable(const TensorType *type, Error *err);

bool npy_widens(DType dtype); // it is written as float32; a storage dtype is raw bytes
Text npy_encode(const Tensor *tensor, Arena *arena);

// Whether a file's tensor is a way to save one of `dtype`. What NumPy lacks may be saved as raw
// bytes, or as its values in float32, int8 or uint8.
bool npy_may_hold(const Tensor *tensor, DType dtype);
// Gives the tensor that dtype. It fails unless every value is kept.
bool npy_take_as(Tensor *tensor, DType dtype, Arena *arena, Error *err);
