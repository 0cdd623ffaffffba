// Matmul on single values.

#include <math.h>

#include "oracle/reference/exact/concrete.h"
#include "oracle/reference/numbers/blas.h"

#define MAX_TERMS (INT64_C(1) << 31)
#define MAX_HELD (INT64_C(1) << 26)

// A row of the left operand, or a column of the right one, is a run of these.
typedef struct {
  long double real;
  uint64_t bits;
  unsigned flags;
} Factor;

// With `columns` above 1, the matrix is transposed as it is read.
static void read_factors(const EvalContext *eval, Cursor *cursor, int64_t count, int64_t columns,
                         Factor *out) {
  for (int64_t i = 0; i < count; i++) {
    Concrete x = cursor_next(cursor)->value;
    Factor *factor = &out[i % columns * (count / columns) + i / columns];
    factor->flags = x.flags;
    if (is_float(eval->dtype))
      factor->real =
          (long double)(cursor->node->type.dtype == DT_F32 ? concrete_cut_factor(eval, x.real)
                                                           : x.real);
    else
      factor->bits = x.bits;
  }
}

static Concrete integer_dot(const EvalContext *eval, const Factor *a, const Factor *b,
                            int64_t length) {
  uint64_t total = 0;
  for (int64_t k = 0; k < length; k++) {
    if ((a[k].flags | b[k].flags) & IS_UNSPECIFIED) return concrete_unspecified(eval);
    total += a[k].bits * b[k].bits;
  }
  return (Concrete){.bits = total & mask_of(eval->dtype)};
}

static Concrete exact_dot(const EvalContext *eval, const Factor *a, const Factor *b, int64_t length,
                          const Concrete *start) {
  ExactSum sum;
  exact_sum_start(&sum);
  unsigned flags = start ? start->flags : 0;
  if (start) exact_sum_add_quad(&sum, start->real);
  for (int64_t k = 0; k < length; k++) {
    if (b[k].flags & IS_PADDING) continue;
    flags |= a[k].flags | b[k].flags;
    if (eval->dtype == DT_F64)
      exact_sum_add_quad(&sum, (Quad)a[k].real * b[k].real);
    else
      exact_sum_add(&sum, a[k].real * b[k].real);
  }
  return concrete_finish(eval, exact_sum_value(&sum), flags);
}

// `room` holds the factors side by side, and `terms` their products.
static Concrete randomised_dot(const EvalContext *eval, const FlatNode *node, const Factor *a,
                               const Factor *b, const Concrete *start, long double *room,
                               Quad *terms) {
  bool skips = eval_pick(eval, 2);
  int64_t count = 0, length = node->length;
  for (int64_t k = 0; k < length; k++) {
    if (b[k].flags & IS_PADDING && skips) continue;
    room[count] = a[k].real;
    room[length + count++] = b[k].real;
  }
  return concrete_finish(
      eval,
      concrete_dot(eval, node, room, room + length, count, start ? &start->real : NULL, terms), 0);
}

static void through_sgemm(const EvalContext *eval, const FlatNode *node, const Factor *a,
                          const Factor *b, Stored *out) {
  int64_t rows = node->rows, length = node->length, columns = node->columns;
  float *left = ARENA_NEW(&eval->walk->scratch, float, rows *length);
  float *right = ARENA_NEW(&eval->walk->scratch, float, length *columns);
  float *result = ARENA_NEW(&eval->walk->scratch, float, rows *columns);
  for (int64_t i = 0; i < rows * length; i++) left[i] = (float)a[i].real;
  for (int64_t i = 0; i < length * columns; i++)
    right[i] = (float)b[i % columns * length + i / columns].real;
  blas_single_product((ProductShape){rows, length, columns}, left, right, result);
  for (int64_t i = 0; i < rows * columns; i++)
    concrete_write(eval, out, (Concrete){.real = result[i]});
}

static bool picks_sgemm(const EvalContext *eval, const FlatNode *node) {

  return eval->dtype == DT_F32 && node->length > 0 && !node->has_start &&
         (eval->freedoms & FREEDOMS_OF_EXACT_SUMS) == FREEDOMS_OF_EXACT_SUMS &&
         eval_pick(eval, 4) == 0;
}

bool concrete_affords_matmul(const Walk *walk, const FlatNode *node, Error *err) {
  (void)walk;
  int64_t widest = node->rows > node->columns ? node->rows : node->columns;
  return walk_can_afford(node, (int64_t)fmin(flat_products(node), 0x1p62), MAX_TERMS, err) &&
         (node->prim == PRIM_ATTENTION ||
          walk_can_afford(node, widest * node->length, MAX_HELD, err));
}

void concrete_matmul(const EvalContext *eval, const FlatNode *node, Stored *out) {
  int64_t length = node->length;
  Factor *a = ARENA_NEW(&eval->walk->scratch, Factor, node->rows * length);
  Factor *b = ARENA_NEW(&eval->walk->scratch, Factor, length * node->columns);
  Quad *terms = ARENA_NEW(&eval->walk->scratch, Quad, length + 1);
  long double *room = ARENA_NEW(&eval->walk->scratch, long double, 2 * length);
  Cursor left, right;
  cursor_open(&left, eval->walk, node->operands[0]);
  cursor_open(&right, eval->walk, node->operands[1]);
  for (int64_t batch = 0; batch < node->batches; batch++) {
    read_factors(eval, &left, node->rows * length, 1, a);
    read_factors(eval, &right, length * node->columns, node->columns, b);
    if (picks_sgemm(eval, node)) {
      through_sgemm(eval, node, a, b, out);
      continue;
    }
    for (int64_t i = 0; i < node->rows * node->columns; i++) {
      const Factor *row = a + i / node->columns * length, *column = b + i % node->columns * length;
      Cell start =
          node->has_start ? walk_read_one(eval->walk, node->operands[2], out->written) : (Cell){0};
      if (!is_float(eval->dtype))
        concrete_write(eval, out, integer_dot(eval, row, column, length));
      else if (!eval->rng)
        concrete_write(eval, out,
                       exact_dot(eval, row, column, length, node->has_start ? &start.value : NULL));
      else
        concrete_write(eval, out,
                       randomised_dot(eval, node, row, column,
                                      node->has_start ? &start.value : NULL, room, terms));
    }
  }
}
