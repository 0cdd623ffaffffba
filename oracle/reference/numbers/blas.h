// Row-major matrix products through OpenBLAS, on one thread.
#pragma once

#include <stdint.h>

typedef struct {
  int64_t rows, length, columns;
} ProductShape;

// out += a * b, where a matrix that is marked is stored transposed.
enum { TRANSPOSED_A = 1, TRANSPOSED_B = 2 };
void blas_add_product_of(ProductShape shape, unsigned transposed, const double *a, const double *b,
                         double *out);
void blas_add_product(ProductShape shape, const double *a, const double *b, double *out);
// out = a * b
void blas_single_product(ProductShape shape, const float *a, const float *b, float *out);
