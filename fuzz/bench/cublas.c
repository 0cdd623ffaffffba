#include "fuzz/bench/cublas.h"

#include <math.h>

#include "engine/backends/cuda/device/driver.h"

static struct { CUBLAS_FUNCTIONS(LIBRARY_FIELD) } cublas;

static bool succeeded(int status, Error *err) {
  return !status || error_set(err, ERROR_UNAVAILABLE, "cuBLAS failed with status %d", status);
}

static void *pointer(CudaAddress address) {
  return (void *)address; // NOLINT(performance-no-int-to-ptr): how cuBLAS takes a device address
}

// cuBLAS is column-major, so it is asked for the transpose: b times a.
static bool multiply(CublasHandle handle, const CublasMatmul *matmul, const CudaAddress *abc,
                     Error *err) {
  const float one = 1, zero = 0;
  const TensorType *a = &matmul->a->type;
  int rows = (int)a->shape[0], inner = (int)a->shape[1], columns = (int)matmul->b->type.shape[1];
  unsigned dtype = a->dtype == DT_F16 ? NV_BLAS_F16 : NV_BLAS_F32;
  unsigned arithmetic = matmul->allows_tf32 ? NV_BLAS_ALLOW_TF32 : NV_BLAS_SUM_IN_F32;
  return succeeded(cublas.multiply(handle, NV_BLAS_AS_IS, NV_BLAS_AS_IS, columns, rows, inner, &one,
                                   pointer(abc[1]), dtype, columns, pointer(abc[0]), dtype, inner,
                                   &zero, pointer(abc[2]), dtype, columns, arithmetic,
                                   NV_BLAS_ANY_ALGORITHM),
                   err);
}

static bool time_repeats(const CublasMatmul *matmul, const CudaAddress *abc, int repeats,
                         double *least, Error *err) {
  CublasHandle handle;
  if (!succeeded(cublas.create(&handle), err)) return false;
  bool ok = true;
  *least = INFINITY;
  for (int i = 0; ok && i < repeats; i++) {
    double seconds = INFINITY;
    ok = driver_begin_timing(err) && multiply(handle, matmul, abc, err) &&
         driver_end_timing(&seconds, err);
    *least = fmin(*least, seconds);
  }
  int status = cublas.destroy(handle);
  return ok && succeeded(status, err);
}

bool cublas_time_matmul(const CublasMatmul *matmul, int repeats, double *seconds, Error *err) {
  static const char *const symbols[] = {CUBLAS_FUNCTIONS(LIBRARY_SYMBOL) NULL};
  GpuInfo gpu;
  const Driver *driver = driver_start(err);
  if (!driver || !driver_probe(&gpu, err) ||
      !library_open_of_toolkit("cuBLAS", "libcublas", gpu_driver_major(&gpu), symbols, &cublas,
                               err))
    return false;
  const Tensor *tensors[] = {matmul->a, matmul->b, matmul->product};
  CudaAddress abc[3] = {0};
  int status = 0;
  for (int i = 0; !status && i < COUNT_OF(abc); i++) {
    size_t bytes = tensor_type_bytes(&tensors[i]->type);
    status = driver->allocate(&abc[i], bytes);
    if (!status) status = driver->upload(abc[i], tensors[i]->data, bytes);
  }
  Tensor *product = matmul->product;
  bool ok = driver_check(status, "preparing for cuBLAS", err) &&
            time_repeats(matmul, abc, repeats, seconds, err) &&
            driver_check(driver->download(product->data, abc[2], tensor_type_bytes(&product->type)),
                         "copying from the GPU", err);
  for (int i = 0; i < COUNT_OF(abc) && abc[i]; i++)
    driver_check(driver->release(abc[i]), "freeing a buffer", NULL);
  return ok;
}
