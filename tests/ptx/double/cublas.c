// The double's cuBLAS: a product of column-major matrices that are not transposed.
#include "fuzz/bench/cublas.h"

#include <unistd.h>

#include "engine/uop/scalar.h"
#include "tests/ptx/double/double.h"

#define X(field, symbol, ...) EXPORTED int symbol(__VA_ARGS__);
CUBLAS_FUNCTIONS(X)
#undef X

enum { BAD_CALL = 7 };

struct cublasContext {
  bool is_open;
};

int cublasCreate_v2(CublasHandle *handle) {
  static struct cublasContext only;
  ENTER(NEEDS_CONTEXT);
  only.is_open = true;
  *handle = &only;
  return 0;
}

int cublasDestroy_v2(CublasHandle handle) {
  ENTER(NEEDS_CONTEXT);
  handle->is_open = false;
  return 0;
}

static bool is_matrix(const void *address, DType dtype, int stride, int columns) {
  return double_memory((uintptr_t)address, (size_t)stride * columns * dtype_bytes(dtype));
}

static double operand(DType dtype, const void *matrix, int index, unsigned arithmetic) {
  enum { BITS_BEYOND_TF32 = 0x1fff };
  Scalar value = scalar_load(dtype, matrix, index);
  if (dtype != DT_F32 || arithmetic != NV_BLAS_ALLOW_TF32) return value.f;
  return scalar_from_bits(dtype, scalar_to_bits(dtype, value) & ~(uint64_t)BITS_BEYOND_TF32).f;
}

int cublasGemmEx(CublasHandle handle, unsigned transpose_a, unsigned transpose_b, int m, int n,
                 int k, const void *alpha, const void *a, unsigned a_type, int a_stride,
                 const void *b, unsigned b_type, int b_stride, const void *beta, void *c,
                 unsigned c_type, int c_stride, unsigned arithmetic, int algorithm) {
  ENTER(NEEDS_CONTEXT);
  DType dtype = c_type == NV_BLAS_F16 ? DT_F16 : DT_F32;
  if (!handle->is_open || transpose_a || transpose_b || a_type != c_type || b_type != c_type ||
      (arithmetic != NV_BLAS_SUM_IN_F32 && arithmetic != NV_BLAS_ALLOW_TF32) ||
      algorithm != NV_BLAS_ANY_ALGORITHM || *(const float *)beta != 0 ||
      !is_matrix(a, dtype, a_stride, k) || !is_matrix(b, dtype, b_stride, n) ||
      !is_matrix(c, dtype, c_stride, n))
    return BAD_CALL;
  if (double_injects("hang-in-cublas")) pause();
  for (int column = 0; column < n; column++) {
    for (int row = 0; row < m; row++) {
      double sum = 0;
      for (int i = 0; i < k; i++)
        sum += operand(dtype, a, row + i * a_stride, arithmetic) *
               operand(dtype, b, i + column * b_stride, arithmetic);
      scalar_store(dtype, c, row + column * c_stride,
                   scalar_round(dtype, *(const float *)alpha * sum));
    }
  }
  return 0;
}
