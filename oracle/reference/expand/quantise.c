// quantize, dequantize and the factors of a quantised product, spelled out in primitives.
#include "oracle/reference/expand/compose.h"

// A scale or a zero point, in a shape that broadcasts to `whole`.
static FlatNode *spread_out(FlatProgram *p, FlatNode *parameter, const TensorType *whole, int axis,
                            int64_t block) {
  if (parameter->type.rank == 0) return parameter;
  if (block)
    return compose_gather(p, parameter,
                          WITH(FLOORDIV, compose_iota(p, SHAPE(whole->shape[axis])), block), axis);
  TensorType line = parameter->type;
  while (line.rank < whole->rank - axis) line.shape[line.rank++] = 1;
  return compose_reshape(p, parameter, &line);
}

FlatNode *compose_quantisation(FlatProgram *p, GraphOp op, FlatNode *const *operands, DType dtype,
                               int axis, int64_t block) {
  DType outer = op == GRAPH_QUANTIZE ? operands[0]->type.dtype : dtype;
  DType inner = outer == DT_F64 || operands[1]->type.dtype == DT_F64 ? DT_F64 : DT_F32;
  int64_t blocks_a_scale = operands[1]->block ? operands[1]->block : 1;
  FlatNode *in[3] = {0};
  for (int i = 0; i < 3 && operands[i]; i++) in[i] = compose_widen(p, operands[i], inner);
  FusedScope around = compose_enter(p, outer);
  // No rearranging is allowed for, so a quotient that is exactly a tie must still go to even.
  if (op == GRAPH_QUANTIZE && !around.freedoms) p->scope.freedoms &= ~FREEDOM_OF_FORMULA;
  for (int i = 1; i < 3 && in[i]; i++) in[i] = spread_out(p, in[i], &in[0]->type, axis, block);
  if (op == GRAPH_DEQUANTIZE) {
    FlatNode *steps = in[2] ? BINARY(SUB, in[0], in[2]) : in[0];
    FlatNode *y = compose_leave(p, around, BINARY(MUL, steps, in[1]), dtype);
    y->block = flat_times(block, blocks_a_scale);
    return y;
  }
  FlatNode *steps = BINARY(DIV, in[0], in[1]);
  if (!is_float(dtype)) steps = UNARY(ROUND, steps);
  if (in[2]) steps = BINARY(ADD, steps, in[2]);
  p->scope = around;
  return compose_saturating_cast(p, steps, dtype);
}

static FlatNode *under_views(FlatNode *x) {
  while (x->prim == PRIM_VIEW) x = x->operands[0];
  return x;
}

// This names no infinity, which `finite-only` would leave unspecified.
static FlatNode *is_finite(FlatProgram *p, FlatNode *x) {
  return WITH(LE, UNARY(ABS, x), encoding_formats[DT_F32].largest);
}

// Each block becomes whole multiples of its largest magnitude over 127, and that step may be stored
// in f16. As steps of a formula, the quotients are widened by more than a reciprocal's rounding, so
// one that is near a tie may go either way.
static FlatNode *in_eight_bits(FlatProgram *p, FlatNode *x, int64_t block) {
  FlatNode *blocks = compose_reshape(p, x, SHAPE(x->elements / block, block));
  FusedScope around = compose_enter(p, DT_F32);
  FlatNode *step = WITH(DIV, compose_reduce(p, GRAPH_MAX, UNARY(ABS, blocks), 1U << 1, true), 127);
  FlatNode *divisor = WITH(MAXIMUM, step, encoding_formats[DT_F32].least_normal);
  FlatNode *multiples = UNARY(ROUND, BINARY(DIV, blocks, divisor));
  FlatNode *y = BINARY(MUL, multiples, compose_perhaps_saved(p, step, DT_F16));
  y = compose_only_if(p, is_finite(p, step), compose_leave(p, around, y, DT_F32));
  return compose_reshape(p, y, &x->type);
}

// For weights s - m, a kernel sums the products with s and those with m apart. Each sum of n terms
// errs by up to (n + 2) u of its terms' magnitudes, however far the weights cancel.
static FlatNode *cancellation_error(FlatProgram *p, FlatNode *weights, int64_t terms) {
  if (weights->prim == PRIM_VIEW) {
    FlatNode *error = cancellation_error(p, weights->operands[0], terms);
    return flat_append(p, weights, &error, 1);
  }
  FlatNode **parts = weights->origin.inputs, *first = UNARY(ABS, parts[0]);
  return WITH(MUL, BINARY(ADD, first, UNARY(ABS, parts[1])),
              (double)(terms + 2) * encoding_formats[DT_F32].unit);
}

void compose_quantised_factors(FlatProgram *p, FlatNode **activations, FlatNode **weights) {
  FlatNode *x = *activations, *w = *weights, *decoded = under_views(w);
  bool has_minimum = decoded->origin.op == GRAPH_SUB && decoded->origin.input_count == 2;
  int64_t block = (has_minimum ? under_views(decoded->origin.inputs[0]) : decoded)->block;
  int64_t terms = x->type.shape[x->type.rank - 1];
  if (x->type.dtype != DT_F32 || w->type.dtype != DT_F32 || !block || terms % block) return;
  *activations = compose_either(p, x, in_eight_bits(p, x, block));
  // A scale that is not finite multiplies the sum of its block, and not each term.
  FlatNode *other = compose_only_if(p, is_finite(p, w), w);
  if (has_minimum) {
    FlatNode *error = cancellation_error(p, w, terms), *above = BINARY(ADD, other, error);
    other = compose_either(p, above, BINARY(SUB, other, error));
  }
  *weights = compose_either(p, w, other);
}
