// The randomised evaluator's sums of products: cut factors, narrow products and tensor cores.
#include <limits.h>
#include <math.h>

#include "oracle/reference/exact/concrete.h"

Quad concrete_cut_factor(const EvalContext *eval, Quad x) {
  const FloatFormat *format = eval_takes(eval, FREEDOM_MATMUL_BF16)   ? &encoding_formats[DT_BF16]
                              : eval_takes(eval, FREEDOM_MATMUL_TF32) ? &encoding_tf32
                                                                      : NULL;
  return format ? quad_round(x, format, eval_pick(eval, 2) ? QUAD_NEAREST : QUAD_TOWARD_ZERO) : x;
}

typedef struct {
  int block, fraction_bits, kept_bits;
} TensorCoreModel;

// A subnormal number has the exponent field of the least normal one.
static int exponent_field(long double x, DType dtype) {
  int least = encoding_formats[dtype].min_exponent;
  return ilogbl(x) > least ? ilogbl(x) : least;
}

static Quad cut_at(Quad x, int exponent) {
  return (Quad)ldexpl(truncl((long double)quad_round(x * ldexpl(1, -exponent),
                                                     &encoding_formats[DT_F64], QUAD_TOWARD_ZERO)),
                      exponent);
}

// The exact products of a block and the accumulator are aligned to the largest exponent field, cut
// and added. The sum is cut too.
static Quad on_tensor_cores(TensorCoreModel model, const FlatNode *node, const long double *a,
                            const long double *b, int64_t length, Quad total) {
  for (int64_t start = 0; start < length; start += model.block) {
    int64_t end = start + model.block < length ? start + model.block : length;
    int top = total != 0 ? exponent_field((long double)total, DT_F32) : INT_MIN;
    for (int64_t k = start; k < end; k++) {
      int field = a[k] * b[k] != 0 ? exponent_field(a[k], node->factors[0]) +
                                         exponent_field(b[k], node->factors[1])
                                   : INT_MIN;
      if (field > top) top = field;
    }
    if (top == INT_MIN) continue;
    total = cut_at(total, top - model.fraction_bits);
    for (int64_t k = start; k < end; k++)
      total += cut_at((Quad)a[k] * b[k], top - model.fraction_bits);
    if (total != 0)
      total = cut_at(total, exponent_field((long double)total, DT_F32) - model.kept_bits);
  }
  return total;
}

static bool fits_tf32(long double x) { return quad_round(x, &encoding_tf32, QUAD_NEAREST) == x; }

// No tensor core multiplies factors with more bits than tf32 has.
static bool suit_tensor_cores(const long double *a, const long double *b, int64_t length,
                              const Quad *start) {
  long double reach = start ? fabsl((long double)*start) : 0;
  for (int64_t k = 0; k < length; k++)
    reach += fits_tf32(a[k]) && fits_tf32(b[k]) ? fabsl(a[k] * b[k]) : INFINITY;
  return reach < encoding_formats[DT_F32].largest;
}

static Quad rounded_product(const EvalContext *eval, const FlatNode *node, Quad product) {
  DType factor = node->prim == PRIM_ATTENTION ? node->outer : node->operands[0]->type.dtype;
  EvalContext rounding = *eval;
  bool is_own = !dtype_is_storage(factor) && factor == node->outer &&
                eval_takes(eval, FREEDOM_NARROW_PRODUCTS);
  rounding.dtype = is_own ? factor : inner_dtype(node->outer);
  return concrete_round(&rounding, product);
}

Quad concrete_dot(const EvalContext *eval, const FlatNode *node, const long double *a,
                  const long double *b, int64_t length, const Quad *start, Quad *room) {
  static const TensorCoreModel a100 = {8, 24, 23}, h100 = {16, 25, 23}, h100_fp8 = {32, 13, 13};
  bool sums_fp8 = flat_sums_fp8(node, eval->freedoms) && eval_pick(eval, 4);
  if ((sums_fp8 || (node->outer != DT_F64 && eval_takes(eval, FREEDOM_TENSOR_CORES))) &&
      suit_tensor_cores(a, b, length, start))
    return on_tensor_cores(sums_fp8             ? h100_fp8
                           : eval_pick(eval, 2) ? a100
                                                : h100,
                           node, a, b, length, start ? *start : 0);
  bool fuses = eval_takes(eval, FREEDOM_FUSE_PRODUCTS);
  int64_t count = 0;
  if (start) room[count++] = *start;
  for (int64_t k = 0; k < length; k++) {
    Quad product = (Quad)a[k] * b[k];
    room[count++] = fuses ? product : rounded_product(eval, node, product);
  }
  return concrete_combine(eval, GRAPH_SUM, room, count);
}
