// NVIDIA's run-time compiler. It needs no driver and no GPU.
#pragma once

#include "engine/backends/cuda/device/library.h"
#include "engine/base/arena.h"

// What we use of nvrtc.h. A test holds these to that header.
typedef struct NvrtcProgram *NvrtcHandle;
#define NVRTC_FUNCTIONS(X)                                                      \
  X(version, nvrtcVersion, int *, int *)                                        \
  X(create, nvrtcCreateProgram, NvrtcHandle *, const char *, const char *, int, \
    const char *const *, const char *const *)                                   \
  X(destroy, nvrtcDestroyProgram, NvrtcHandle *)                                \
  X(compile, nvrtcCompileProgram, NvrtcHandle, int, const char *const *)        \
  X(log_size, nvrtcGetProgramLogSize, NvrtcHandle, size_t *)                    \
  X(log, nvrtcGetProgramLog, NvrtcHandle, char *)                               \
  X(ptx_size, nvrtcGetPTXSize, NvrtcHandle, size_t *)                           \
  X(ptx, nvrtcGetPTX, NvrtcHandle, char *)                                      \
  X(cubin_size, nvrtcGetCUBINSize, NvrtcHandle, size_t *)                       \
  X(cubin, nvrtcGetCUBIN, NvrtcHandle, char *)

enum { NV_RTC_OUT_OF_MEMORY = 1, NV_RTC_COMPILATION = 6 };

typedef struct {
  bool is_cubin;    // else PTX, which ends in a NUL
  int architecture; // 90 for sm_90
  // That of the driver that will load it, which refuses the code of a later major version; or 0.
  int driver_major;
} ImageKind;

typedef struct {
  const char *bytes;
  size_t size;
} Image;

// Loads the newest that suits the kind. The functions after this one need it to have succeeded.
bool nvrtc_load(ImageKind kind, Error *err);

// All that decides the code besides the source: the compiler's version and its options.
const char *nvrtc_identity(ImageKind kind, Arena *arena);

// A source that does not compile is ERROR_MALFORMED, with the compiler's log.
bool nvrtc_compile(const char *source, ImageKind kind, Arena *arena, Image *out, Error *err);
