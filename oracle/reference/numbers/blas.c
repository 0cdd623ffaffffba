#include "oracle/reference/numbers/blas.h"

#include <cblas.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/thread.h"

enum { MOST_TERMS_IN_LOOPS = 512 }; // a call costs more than this many

// The serial OpenBLAS of the shared library may hand one work buffer to two callers at once.
static Lock blas_lock = UNLOCKED;

void gotoblas_dynamic_init(void) __attribute__((weak));
void gotoblas_dynamic_quit(void) __attribute__((weak));

// OpenBLAS picks its kernels by the CPU's model number, and gives one that is newer than itself
// those of a Pentium 4, which are five times slower. The variable is its only way to be told.
__attribute__((constructor)) static void pick_kernels_by_features(void) {
  __builtin_cpu_init();
  if (!gotoblas_dynamic_init || !gotoblas_dynamic_quit || getenv("OPENBLAS_CORETYPE")) return;
  gotoblas_dynamic_init(); // a static OpenBLAS has not started yet, and any other ignores this
  if (strcmp(openblas_get_corename(), "Prescott") != 0 || !__builtin_cpu_supports("avx2")) return;
  setenv("OPENBLAS_CORETYPE", __builtin_cpu_supports("avx512vl") ? "SkylakeX" : "Haswell", 1);
  gotoblas_dynamic_quit();
  gotoblas_dynamic_init();
  unsetenv("OPENBLAS_CORETYPE");
}

static void use_one_thread(void) {
  if (openblas_get_num_threads() != 1) openblas_set_num_threads(1);
}

void blas_add_product_of(ProductShape shape, unsigned transposed, const double *a, const double *b,
                         double *out) {
  int rows = (int)shape.rows, length = (int)shape.length, columns = (int)shape.columns;
  bool turns_a = transposed & TRANSPOSED_A, turns_b = transposed & TRANSPOSED_B;
  if (shape.rows * shape.length * shape.columns <= MOST_TERMS_IN_LOOPS) {
    for (int i = 0; i < rows; i++)
      for (int k = 0; k < length; k++)
        for (int j = 0; j < columns; j++)
          out[i * columns + j] += a[turns_a ? k * rows + i : i * length + k] *
                                  b[turns_b ? j * length + k : k * columns + j];
    return;
  }
  lock_take(&blas_lock);
  use_one_thread();
  cblas_dgemm(CblasRowMajor, turns_a ? CblasTrans : CblasNoTrans,
              turns_b ? CblasTrans : CblasNoTrans, rows, columns, length, 1, a,
              turns_a ? rows : length, b, turns_b ? length : columns, 1, out, columns);
  lock_release(&blas_lock);
}

void blas_add_product(ProductShape shape, const double *a, const double *b, double *out) {
  blas_add_product_of(shape, 0, a, b, out);
}

void blas_single_product(ProductShape shape, const float *a, const float *b, float *out) {
  int rows = (int)shape.rows, length = (int)shape.length, columns = (int)shape.columns;
  lock_take(&blas_lock);
  use_one_thread();
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, rows, columns, length, 1, a, length, b,
              columns, 0, out, columns);
  lock_release(&blas_lock);
}
