// Reductions, scans and ordering on single values.
#include <math.h>
#include <stdlib.h>

#include "oracle/reference/exact/concrete.h"

#define MAX_RANDOMISED_ROW (INT64_C(1) << 26)
enum { LONGEST_REGROUPED_SCAN = 256 };

typedef struct {
  const EvalContext *eval;
  const FlatNode *node;
  Stored *out;
  Cursor cursor;
  Concrete *values; // a row, for primitives that hold one
  Quad *terms;
  int64_t *order;
} Rows;

static bool is_nan(DType dtype, Concrete x) {
  return is_float(dtype) && isnan((long double)x.real);
}

// NaN is the largest.
static int compare_values(DType dtype, Concrete a, Concrete b) {
  if (!is_float(dtype)) {
    Integer x = integer_of(dtype, a.bits), y = integer_of(dtype, b.bits);
    return (x > y) - (x < y);
  }
  return (a.real > b.real) - (a.real < b.real) + is_nan(dtype, a) - is_nan(dtype, b);
}

static bool is_more_extreme(const FlatNode *node, Concrete a, Concrete b) {
  DType dtype = node->operands[0]->type.dtype;
  if (is_nan(dtype, a) || is_nan(dtype, b)) return !is_nan(dtype, b);
  return compare_values(dtype, a, b) == (node->op == GRAPH_MIN ? -1 : 1);
}

static void extreme_row(Rows *rows) {
  const FlatNode *node = rows->node;
  Concrete best = {0};
  unsigned flags = 0;
  for (int64_t i = 0; i < node->length; i++) {
    Concrete x = cursor_next(&rows->cursor)->value;
    flags |= x.flags;
    if (i == 0 || is_more_extreme(node, x, best)) best = x;
    if (node->prim == PRIM_REDUCE && i < node->length - 1) continue;
    best.flags = 0;
    if (is_float(rows->eval->dtype) && best.real == 0 && eval_pick(rows->eval, 2))
      best.real = -best.real;
    concrete_write(rows->eval, rows->out,
                   flags & IS_UNSPECIFIED ? concrete_unspecified(rows->eval) : best);
  }
}

static void integer_row(Rows *rows) {
  const FlatNode *node = rows->node;
  bool multiplies = node->op == GRAPH_PROD || node->op == GRAPH_CUMPROD;
  Concrete total = {.bits = multiplies};
  for (int64_t i = 0; i < node->length; i++) {
    Concrete x = cursor_next(&rows->cursor)->value;
    total.bits = concrete_integer_op(multiplies ? GRAPH_MUL : GRAPH_ADD, node->type.dtype,
                                     total.bits, x.bits);
    if (x.flags & IS_UNSPECIFIED || total.flags) total = concrete_unspecified(rows->eval);
    if (node->prim == PRIM_SCAN) concrete_write(rows->eval, rows->out, total);
  }
  if (node->prim == PRIM_SCAN) return;
  total.bits = total.bits * node->repeat & mask_of(node->type.dtype);
  concrete_write(rows->eval, rows->out, total);
}

// The exponent is kept apart, so that no partial product overflows.
typedef struct {
  Quad fraction;
  int64_t scale;
} ExactProduct;

// Gives the product so far.
static Quad multiply_exactly(ExactProduct *product, Quad factor) {
  product->fraction *= factor;
  if (product->fraction != 0 && quad_is_finite(product->fraction)) {
    int exponent = ilogbl((long double)product->fraction);
    product->fraction *= ldexpl(1, -exponent);
    product->scale += exponent;
  }
  int64_t scale = product->scale;
  return product->fraction * ldexpl(1, (int)(scale > 4000 ? 4000 : scale < -4000 ? -4000 : scale));
}

static Quad float_total(Rows *rows, const Concrete *start, unsigned *flags) {
  const FlatNode *node = rows->node;
  ExactSum sum;
  exact_sum_start(&sum);
  ExactProduct product = {1, 0};
  Quad so_far = 1;
  int64_t count = node->length + node->has_start;
  for (int64_t i = 0; i < count; i++) {
    Concrete x = start && i == 0 ? *start : cursor_next(&rows->cursor)->value;
    Quad term = node->repeat == 1 ? x.real : x.real * node->repeat;
    *flags |= x.flags;
    if (rows->eval->rng)
      rows->terms[i] = term;
    else if (node->op == GRAPH_PROD)
      so_far = multiply_exactly(&product, term);
    else
      exact_sum_add_quad(&sum, term);
  }
  if (rows->eval->rng) return concrete_combine(rows->eval, node->op, rows->terms, count);
  return node->op == GRAPH_PROD ? so_far : exact_sum_value(&sum);
}

static Concrete reduce_floats(Rows *rows, int64_t row) {
  const EvalContext *eval = rows->eval;
  const FlatNode *node = rows->node;
  Concrete last = node->operand_count > 1 ? walk_read_one(eval->walk, node->operands[1], row).value
                                          : (Concrete){0};
  unsigned flags = 0;
  Quad total = float_total(rows, node->has_start ? &last : NULL, &flags);
  if (node->op == GRAPH_MEAN) {
    EvalContext inner = eval_inside(eval, true);
    total = concrete_quotient(&inner, concrete_round(&inner, total), last.bits);
  }
  return concrete_finish(eval, total, flags);
}

static void scan_floats(Rows *rows) {
  const EvalContext *eval = rows->eval;
  GraphOp op = rows->node->op == GRAPH_CUMSUM ? GRAPH_SUM : GRAPH_PROD;
  unsigned flags = 0;
  ExactSum sum;
  exact_sum_start(&sum);
  ExactProduct product = {1, 0};
  Quad total = 0;
  for (int64_t i = 0; i < rows->node->length; i++) {
    Concrete x = rows->values[i];
    flags |= x.flags;
    if (!eval->rng && op == GRAPH_PROD) {
      total = multiply_exactly(&product, x.real);
    } else if (!eval->rng) {
      exact_sum_add_quad(&sum, x.real);
      total = exact_sum_value(&sum);
    } else if (i >= LONGEST_REGROUPED_SCAN) {
      total = concrete_combine(eval, op, (Quad[]){total, x.real}, 2);
    } else {
      for (int64_t j = 0; j <= i; j++) rows->terms[j] = rows->values[j].real;
      total = concrete_combine(eval, op, rows->terms, i + 1);
    }
    concrete_write(eval, rows->out, concrete_finish(eval, total, flags));
  }
}

static void extremes_row(Rows *rows) {
  const FlatNode *node = rows->node;
  int64_t best = 0;
  for (int64_t i = 1; i < node->length; i++)
    if (is_more_extreme(node, rows->values[i], rows->values[best])) best = i;
  if (node->prim == PRIM_ARG_EXTREME)
    concrete_write(rows->eval, rows->out, (Concrete){.bits = best});
  for (int64_t i = 0; node->prim == PRIM_HITS && i < node->length; i++) {
    bool hit = !is_more_extreme(node, rows->values[best], rows->values[i]);
    concrete_write(rows->eval, rows->out, (Concrete){.bits = hit});
  }
}

static int compare_positions(const void *a, const void *b, void *context) {
  const Rows *rows = context;
  int64_t i = *(const int64_t *)a, j = *(const int64_t *)b;
  int order = compare_values(rows->node->operands[0]->type.dtype, rows->values[i], rows->values[j]);
  return order ? (rows->node->descending ? -order : order) : (i > j) - (i < j);
}

static void sort_row(Rows *rows) {
  int64_t length = rows->node->length;
  for (int64_t i = 0; i < length; i++) rows->order[i] = i;
  qsort_r(rows->order, length, sizeof *rows->order, compare_positions, rows);
  for (int64_t i = 0; i < length; i++) {
    Concrete position = {.bits = rows->order[i]};
    concrete_write(rows->eval, rows->out,
                   rows->node->prim == PRIM_SORT ? rows->values[position.bits] : position);
  }
}

static void held_row(Rows *rows) {
  const FlatNode *node = rows->node;
  unsigned flags = 0;
  for (int64_t i = 0; i < node->length; i++) {
    rows->values[i] = cursor_next(&rows->cursor)->value;
    flags |= rows->values[i].flags;
  }
  if (node->prim == PRIM_SCAN)
    scan_floats(rows);
  else if (flags & IS_UNSPECIFIED)
    for (int64_t i = 0; i < node->elements / node->rows; i++)
      concrete_write(rows->eval, rows->out, concrete_unspecified(rows->eval));
  else if (node->prim == PRIM_SOFTMAX)
    concrete_softmax_row(rows->eval, node, rows->values, rows->terms, rows->out);
  else if (node->prim == PRIM_MOMENT)
    concrete_write(
        rows->eval, rows->out,
        (Concrete){.real = concrete_moment(rows->eval, node, rows->values, rows->terms)});
  else if (node->prim == PRIM_SORT || node->prim == PRIM_ARGSORT)
    sort_row(rows);
  else
    extremes_row(rows);
}

bool concrete_rows(const EvalContext *eval, const FlatNode *node, Stored *out, Error *err) {
  Rows rows = {eval, node, out, .values = NULL};
  cursor_open(&rows.cursor, eval->walk, node->operands[0]);
  if (eval->rng || node->prim != PRIM_REDUCE) {
    if (!walk_can_afford(node, node->length, MAX_RANDOMISED_ROW, err)) return false;
    rows.values = ARENA_NEW(&eval->walk->scratch, Concrete, node->length);
    rows.terms = ARENA_NEW(&eval->walk->scratch, Quad,
                           (node->prim == PRIM_SOFTMAX ? 3 : 1) * node->length + 1);
    rows.order = ARENA_NEW(&eval->walk->scratch, int64_t, node->length);
  }
  bool is_extreme = node->op == GRAPH_MAX || node->op == GRAPH_MIN || node->op == GRAPH_CUMMAX;
  for (int64_t row = 0; row < node->rows; row++) {
    if (flat_access(node) == READS_STREAM && is_extreme)
      extreme_row(&rows);
    else if (flat_access(node) == READS_STREAM && !is_float(eval->dtype))
      integer_row(&rows);
    else if (node->prim == PRIM_REDUCE)
      concrete_write(eval, out, reduce_floats(&rows, row));
    else
      held_row(&rows);
  }
  return true;
}
