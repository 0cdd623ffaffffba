// The CUDA driver, on the first GPU that CUDA_VISIBLE_DEVICES leaves.
//
// CUDA does not survive fork. Only driver_start initialises it in this process, and a child that is
// forked after that call cannot use the GPU.
#pragma once

#include <stddef.h>

#include "engine/backends/cuda/device/library.h"

// What we use of cuda.h. A test holds these to that header.
typedef struct CUctx_st *CudaContext;
typedef struct CUmod_st *CudaModule;
typedef struct CUfunc_st *CudaFunction;
typedef struct CUevent_st *CudaEvent;
typedef struct CUstream_st *CudaStream;
typedef unsigned long long CudaAddress;
typedef unsigned CudaStatus, CudaAttribute;

#define DRIVER_FUNCTIONS(X)                                                                 \
  X(init, cuInit, unsigned)                                                                 \
  X(error_name, cuGetErrorName, CudaStatus, const char **)                                  \
  X(version, cuDriverGetVersion, int *)                                                     \
  X(device_count, cuDeviceGetCount, int *)                                                  \
  X(device, cuDeviceGet, int *, int)                                                        \
  X(device_name, cuDeviceGetName, char *, int, int)                                         \
  X(attribute, cuDeviceGetAttribute, int *, CudaAttribute, int)                             \
  X(retain_context, cuDevicePrimaryCtxRetain, CudaContext *, int)                           \
  X(set_context, cuCtxSetCurrent, CudaContext)                                              \
  X(allocate, cuMemAlloc_v2, CudaAddress *, size_t)                                         \
  X(release, cuMemFree_v2, CudaAddress)                                                     \
  X(fill, cuMemsetD8_v2, CudaAddress, unsigned char, size_t)                                \
  X(upload, cuMemcpyHtoD_v2, CudaAddress, const void *, size_t)                             \
  X(download, cuMemcpyDtoH_v2, void *, CudaAddress, size_t)                                 \
  X(copy, cuMemcpyDtoD_v2, CudaAddress, CudaAddress, size_t)                                \
  X(load_module, cuModuleLoadData, CudaModule *, const void *)                              \
  X(unload_module, cuModuleUnload, CudaModule)                                              \
  X(function, cuModuleGetFunction, CudaFunction *, CudaModule, const char *)                \
  X(launch, cuLaunchKernel, CudaFunction, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, unsigned, CudaStream, void **, void **)                                       \
  X(create_event, cuEventCreate, CudaEvent *, unsigned)                                     \
  X(record_event, cuEventRecord, CudaEvent, CudaStream)                                     \
  X(await_event, cuEventSynchronize, CudaEvent)                                             \
  X(elapsed, cuEventElapsedTime, float *, CudaEvent, CudaEvent)

#define DRIVER_MISMATCHES(X) /* our name, the header's, value */      \
  X(NV_NEEDS_NEWER_DRIVER, CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER, 36) \
  X(NV_INVALID_IMAGE, CUDA_ERROR_INVALID_IMAGE, 200)                  \
  X(NV_NO_BINARY_FOR_GPU, CUDA_ERROR_NO_BINARY_FOR_GPU, 209)          \
  X(NV_NO_JIT_COMPILER, CUDA_ERROR_JIT_COMPILER_NOT_FOUND, 221)       \
  X(NV_UNSUPPORTED_PTX, CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222)      \
  X(NV_JIT_DISABLED, CUDA_ERROR_JIT_COMPILATION_DISABLED, 223)        \
  X(NV_INVALID_SOURCE, CUDA_ERROR_INVALID_SOURCE, 300)                \
  X(NV_DRIVER_MISMATCH, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803)       \
  X(NV_NO_FORWARD_COMPATIBILITY, CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, 804)

#define DRIVER_CONSTANTS(X)                                           \
  DRIVER_MISMATCHES(X)                                                \
  X(NV_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY, 2)                    \
  X(NV_MULTIPROCESSORS, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16) \
  X(NV_COMPUTE_MODE, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, 20)            \
  X(NV_EXCLUSIVE_PROCESS, CU_COMPUTEMODE_EXCLUSIVE_PROCESS, 3)        \
  X(NV_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)       \
  X(NV_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)

enum {
#define X(name, original, value) name = (value),
  DRIVER_CONSTANTS(X)
#undef X
};

typedef struct {
  DRIVER_FUNCTIONS(LIBRARY_FIELD)
} Driver;

typedef struct {
  char name[256];
  int architecture; // 90 for sm_90
  int multiprocessors;
  int driver_version; // 13000 for CUDA 13.0
  bool is_exclusive;  // only one process at a time can have a context on it
} GpuInfo;

static inline int gpu_driver_major(const GpuInfo *gpu) { return gpu->driver_version / 1000; }

// With no driver or no device these are ERROR_UNAVAILABLE. The first initialises CUDA here.
bool driver_describe(GpuInfo *out, Error *err);
bool driver_describe_in_child(GpuInfo *out, Error *err);
// Asks the child once, and remembers its answer.
bool driver_probe(GpuInfo *out, Error *err);

// Starts CUDA in this process if need be. NULL after a fault: the context may be lost for good.
const Driver *driver_start(Error *err);

// Turns the status of a call into an error. Any but a lack of memory is ERROR_DEVICE_FAULT, since
// calls report the faults of earlier kernels. With no `err`, the next driver_start reports it.
bool driver_check(int status, const char *doing, Error *err);
const char *driver_status_name(int status);

// Times the work that is queued between these two, on the GPU's clock, and waits for it to end.
bool driver_begin_timing(Error *err);
bool driver_end_timing(double *seconds, Error *err);
