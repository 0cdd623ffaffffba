// cuBLAS, as the yardstick for our matmul and a subject for probes. It is opened at run time, like
// the driver.
#pragma once

#include "engine/backends/cuda/device/library.h"
#include "engine/graph/tensor.h"

// What we use of cublas_api.h. A test holds these to that header.
typedef struct cublasContext *CublasHandle;
#define CUBLAS_FUNCTIONS(X)                                                                        \
  X(create, cublasCreate_v2, CublasHandle *)                                                       \
  X(destroy, cublasDestroy_v2, CublasHandle)                                                       \
  X(multiply, cublasGemmEx, CublasHandle, unsigned, unsigned, int, int, int, const void *,         \
    const void *, unsigned, int, const void *, unsigned, int, const void *, void *, unsigned, int, \
    unsigned, int)

#define CUBLAS_CONSTANTS(X) /* our name, the header's, value */ \
  X(NV_BLAS_AS_IS, CUBLAS_OP_N, 0)                              \
  X(NV_BLAS_F32, CUDA_R_32F, 0)                                 \
  X(NV_BLAS_F16, CUDA_R_16F, 2)                                 \
  X(NV_BLAS_SUM_IN_F32, CUBLAS_COMPUTE_32F, 68)                 \
  X(NV_BLAS_ALLOW_TF32, CUBLAS_COMPUTE_32F_FAST_TF32, 77)       \
  X(NV_BLAS_ANY_ALGORITHM, CUBLAS_GEMM_DEFAULT, -1)

enum {
#define X(name, original, value) name = (value),
  CUBLAS_CONSTANTS(X)
#undef X
};

// A product of f32 or f16 matrices in the host's memory, summed in f32.
typedef struct {
  const Tensor *a, *b;
  Tensor *product;
  bool allows_tf32;
} CublasMatmul;

// Multiplies `repeats` times, and gives the least time. This starts CUDA in the calling process.
bool cublas_time_matmul(const CublasMatmul *matmul, int repeats, double *seconds, Error *err);
