// The table of adjoints in docs/gradients.md.
#include <math.h>

#include "oracle/reference/expand/compose.h"

static FlatNode *mul(FlatProgram *p, FlatNode *a, FlatNode *b) {
  return compose_binary(p, GRAPH_MUL, a, b);
}

static FlatNode *divide(FlatProgram *p, FlatNode *a, FlatNode *b) {
  return compose_binary(p, GRAPH_DIV, a, b);
}

static FlatNode *neg(FlatProgram *p, FlatNode *x) { return compose_unary(p, GRAPH_NEG, x); }

static FlatNode *one_minus(FlatProgram *p, FlatNode *x) {
  return compose_binary(p, GRAPH_SUB, compose_number(p, x->type.dtype, 1), x);
}

static FlatNode *only_where(FlatProgram *p, FlatNode *condition, FlatNode *x) {
  return compose_where(p, condition, x, compose_number(p, x->type.dtype, 0));
}

static FlatNode *except_where(FlatProgram *p, FlatNode *condition, FlatNode *x) {
  return compose_where(p, condition, compose_number(p, x->type.dtype, 0), x);
}

static FlatNode *zeros_like(FlatProgram *p, FlatNode *x) {
  return compose_constant(p, &x->type, 0);
}

// Sums `g` over the axes along which `operand` was broadcast to it.
FlatNode *compose_unbroadcast(FlatProgram *p, FlatNode *g, const TensorType *operand) {
  int added = g->type.rank - operand->rank;
  unsigned axes = 0;
  bool sums_one_term = added > 0;
  for (int axis = 0; axis < g->type.rank; axis++) {
    if (axis >= added && operand->shape[axis - added] != 1) continue;
    if (g->type.shape[axis] != 1)
      axes |= 1U << axis;
    else
      sums_one_term |= p->has_symbolic_one;
  }
  if (axes) return compose_reshape(p, compose_reduce(p, GRAPH_SUM, g, axes, true), operand);
  if (!sums_one_term) return g;
  FlatNode *y = compose_reshape(p, compose_unary(p, GRAPH_SUM, g), operand);
  return flat_derive(p, y, GRAPH_RESHAPE, &g, 1);
}

FlatNode *compose_divide_by_count(FlatProgram *p, FlatNode *g, FlatNode *count) {
  DType dtype = g->type.dtype, wide = inner_dtype(dtype);
  FlatNode *divisor = compose_cast(p, GRAPH_CAST, count, wide);
  FlatNode *quotient = divide(p, compose_cast(p, GRAPH_CAST, g, wide), divisor);
  return compose_cast(p, GRAPH_CAST, quotient, dtype);
}

FlatNode *compose_share(FlatProgram *p, FlatNode *g, FlatNode *hits, unsigned axes) {
  FlatNode *ties =
      compose_reduce(p, GRAPH_SUM, compose_cast(p, GRAPH_CAST, hits, DT_I64), axes, true);
  // Something is always hit, even when no single element is sure to be.
  ties = compose_with(p, GRAPH_MAXIMUM, ties, 1);
  return only_where(p, hits, compose_divide_by_count(p, g, ties));
}

static FlatNode *pow_adjoint(FlatProgram *p, const Origin *origin, FlatNode *y, FlatNode *g,
                             int input) {
  FlatNode *a = origin->inputs[0], *b = origin->inputs[1];
  if (input == 0) {
    FlatNode *lower = compose_binary(p, GRAPH_POW, a, compose_with(p, GRAPH_SUB, b, 1));
    FlatNode *slope = mul(p, g, mul(p, b, lower));
    return except_where(p, compose_with(p, GRAPH_EQ, b, 0), slope);
  }
  FlatNode *at_zero = compose_with(p, GRAPH_EQ, a, 0);
  FlatNode *flat = compose_binary(p, GRAPH_AND, at_zero, compose_with(p, GRAPH_GE, b, 0));
  return except_where(p, flat, mul(p, g, mul(p, y, compose_unary(p, GRAPH_LOG, a))));
}

static FlatNode *extreme_adjoint(FlatProgram *p, const Origin *origin, FlatNode *g, int input) {
  FlatNode *own = origin->inputs[input], *other = origin->inputs[1 - input];
  FlatNode *loses =
      compose_binary(p, origin->op == GRAPH_MAXIMUM ? GRAPH_LT : GRAPH_GT, own, other);
  FlatNode *ties = compose_binary(p, GRAPH_EQ, own, other);
  FlatNode *half = compose_with(p, GRAPH_MUL, g, 0.5);
  return compose_where(p, ties, half, except_where(p, loses, g));
}

// In the result's shape.
static FlatNode *elementwise_adjoint(FlatProgram *p, const Origin *origin, FlatNode *y, FlatNode *g,
                                     int input) {
  FlatNode **in = origin->inputs, *x = in[0];
  switch (origin->op) {
  case GRAPH_NEG: return neg(p, g);
  case GRAPH_ADD: return g;
  case GRAPH_SUB: return input ? neg(p, g) : g;
  case GRAPH_MUL:
  case GRAPH_MULACC: return input == 2 ? g : mul(p, g, in[1 - input]);
  case GRAPH_DIV: return input ? neg(p, divide(p, mul(p, g, y), in[1])) : divide(p, g, in[1]);
  case GRAPH_RECIP: return neg(p, mul(p, mul(p, g, y), y));
  case GRAPH_SQRT: return divide(p, g, compose_with(p, GRAPH_MUL, y, 2));
  case GRAPH_EXP: return mul(p, g, y);
  case GRAPH_EXP2: return compose_with(p, GRAPH_MUL, mul(p, g, y), M_LN2l);
  case GRAPH_LOG: return divide(p, g, x);
  case GRAPH_LOG2: return divide(p, g, compose_with(p, GRAPH_MUL, x, M_LN2l));
  case GRAPH_SIN: return mul(p, g, compose_unary(p, GRAPH_COS, x));
  case GRAPH_COS: return neg(p, mul(p, g, compose_unary(p, GRAPH_SIN, x)));
  case GRAPH_TANH: return mul(p, g, one_minus(p, mul(p, y, y)));
  case GRAPH_SIGMOID: return mul(p, g, mul(p, y, one_minus(p, y)));
  case GRAPH_ATAN: return divide(p, g, compose_with(p, GRAPH_ADD, mul(p, x, x), 1));
  case GRAPH_ERF:
  case GRAPH_ERFC: {
    FlatNode *bell = compose_unary(p, GRAPH_EXP, neg(p, mul(p, x, x)));
    return mul(
        p, g,
        compose_with(p, GRAPH_MUL, bell, origin->op == GRAPH_ERF ? M_2_SQRTPIl : -M_2_SQRTPIl));
  }
  case GRAPH_RSQRT: return WITH(MUL, divide(p, mul(p, g, y), x), -0.5);
  case GRAPH_EXPM1: return mul(p, g, UNARY(EXP, x));
  case GRAPH_LOG1P: return divide(p, g, WITH(ADD, x, 1));
  case GRAPH_TAN: return mul(p, g, WITH(ADD, mul(p, y, y), 1));
  case GRAPH_SINH: return mul(p, g, UNARY(COSH, x));
  case GRAPH_COSH: return mul(p, g, UNARY(SINH, x));
  case GRAPH_ASIN: return mul(p, g, UNARY(RSQRT, one_minus(p, mul(p, x, x))));
  case GRAPH_ACOS: return neg(p, mul(p, g, UNARY(RSQRT, one_minus(p, mul(p, x, x)))));
  case GRAPH_ASINH: return mul(p, g, UNARY(RSQRT, WITH(ADD, mul(p, x, x), 1)));
  case GRAPH_ACOSH: return mul(p, g, UNARY(RSQRT, WITH(SUB, mul(p, x, x), 1)));
  case GRAPH_ATANH: return divide(p, g, one_minus(p, mul(p, x, x)));
  case GRAPH_ATAN2: {
    FlatNode *square = mul(p, x, x), *radius = BINARY(ADD, square, mul(p, in[1], in[1]));
    return mul(p, g, divide(p, input ? neg(p, x) : in[1], radius));
  }
  case GRAPH_COPYSIGN:
    return input ? zeros_like(p, g) : mul(p, mul(p, g, UNARY(SIGN, x)), UNARY(SIGN, y));
  case GRAPH_FMOD:
    return input ? neg(p, mul(p, g, UNARY(ROUND, divide(p, BINARY(SUB, x, y), in[1])))) : g;
  case GRAPH_POW: return pow_adjoint(p, origin, y, g, input);
  case GRAPH_ABS: return mul(p, g, compose_unary(p, GRAPH_SIGN, x));
  case GRAPH_RELU: return only_where(p, compose_with(p, GRAPH_GT, x, 0), g);
  case GRAPH_MAXIMUM:
  case GRAPH_MINIMUM: return extreme_adjoint(p, origin, g, input);
  case GRAPH_WHERE: return input == 1 ? only_where(p, x, g) : except_where(p, x, g);
  case GRAPH_CAST: return compose_cast(p, GRAPH_CAST, g, x->type.dtype);
  case ANY_OF(ROUNDING_OPS):
  case GRAPH_SIGN:
  case GRAPH_BITCAST:
  case ANY_OF(INTEGER_OPS):
  case ANY_OF(BITWISE_OPS):
  case ANY_OF(COMPARISON_OPS):
  case ANY_OF(SOURCE_OPS):
  case ANY_OF(TENSOR_OPS): break;
  }
  UNREACHABLE("%s has no adjoint", graph_op_info[origin->op].name);
}

// A framework differentiates a statement in f16 or bf16 from the result that it saved, with steps
// in that dtype, and by a formula of its own.
static FlatNode *narrow_adjoint(FlatProgram *p, FlatNode *y, FlatNode *g, int input) {
  GraphOp op = y->origin.op;
  DType narrow = y->narrowed->type.dtype;
  FlatNode *saved = CAST(y->narrowed, y->type.dtype);
  int first = p->nodes.count;
  FlatNode *adjoint = elementwise_adjoint(p, &y->origin, saved, g, input);
  bool is_one_step = op == GRAPH_ADD || op == GRAPH_SUB || op == GRAPH_MUL;
  for (int id = first; !is_one_step && id < p->nodes.count; id++) {
    FlatNode *step = p->nodes.items[id];
    if (step->prim == PRIM_MAP && is_float(step->type.dtype) && step->op != GRAPH_WHERE)
      step->slack = encoding_formats[narrow].unit;
  }
  // It is stored before it is summed over a broadcast.
  bool is_summed = y->origin.inputs[input]->elements != y->elements;
  return is_summed ? CAST(CAST(adjoint, narrow), y->type.dtype) : adjoint;
}

static FlatNode *reduction_adjoint(FlatProgram *p, const Origin *origin, FlatNode *g) {
  FlatNode *x = origin->inputs[0];
  TensorType kept = x->type;
  int64_t count = 1;
  for (int axis = 0; axis < kept.rank; axis++)
    if (has_axis(origin->axes, axis)) {
      count = flat_times(count, kept.shape[axis]);
      kept.shape[axis] = 1;
    }
  g = compose_reshape(p, g, &kept);
  if (origin->op == GRAPH_PROD) return mul(p, g, compose_product_of_others(p, x, origin->axes));
  if (origin->op == GRAPH_MAX || origin->op == GRAPH_MIN)
    return compose_share(p, g, compose_hits(p, origin->op, x, origin->axes), origin->axes);
  if (origin->op == GRAPH_MEAN) g = compose_divide_by_count(p, g, compose_number(p, DT_I64, count));
  return compose_expand(p, g, &x->type);
}

static FlatNode *transposed(FlatProgram *p, FlatNode *x) {
  return compose_swap_axes(p, x, x->type.rank - 2, x->type.rank - 1);
}

static FlatNode *matmul_adjoint(FlatProgram *p, const Origin *origin, FlatNode *g, int input) {
  FlatNode *a = origin->inputs[0], *b = origin->inputs[1];
  TensorType shape = g->type;
  shape.rank -= (a->type.rank > 1) + (b->type.rank > 1);
  if (a->type.rank == 1) a = compose_reshape(p, a, SHAPE(1, a->elements));
  if (b->type.rank == 1) b = compose_reshape(p, b, SHAPE(b->elements, 1));
  shape.shape[shape.rank++] = a->type.shape[a->type.rank - 2];
  shape.shape[shape.rank++] = b->type.shape[b->type.rank - 1];
  g = compose_reshape(p, g, &shape);
  FlatNode *product =
      input ? compose_matmul(p, transposed(p, a), g) : compose_matmul(p, g, transposed(p, b));
  // In a formula, each batch's product may be stored in the operand's dtype before they are summed.
  const FlatNode *own = origin->inputs[input];
  if (p->profile.is_formula && product->elements != own->elements && own->op == GRAPH_CAST &&
      is_float(own->operands[0]->type.dtype) && !dtype_is_storage(own->operands[0]->type.dtype))
    product = CAST(CAST(product, own->operands[0]->type.dtype), product->type.dtype);
  return compose_reshape(p, compose_unbroadcast(p, product, &(input ? b : a)->type),
                         &origin->inputs[input]->type);
}

static FlatNode *sort_adjoint(FlatProgram *p, const Origin *origin, FlatNode *g) {
  int last = g->type.rank - 1;
  TensorType moved = compose_swap_axes(p, origin->inputs[0], origin->axis, last)->type;
  TensorType starts = moved, flat = retyped(SHAPE(origin->inputs[0]->elements), moved.dtype);
  starts.shape[last] = 1;
  FlatNode *row_starts = compose_with(p, GRAPH_MUL, compose_iota(p, &starts), moved.shape[last]);
  FlatNode *in_row = compose_swap_axes(p, origin->positions, origin->axis, last);
  FlatNode *positions = compose_binary(p, GRAPH_ADD, row_starts, in_row);
  g = compose_swap_axes(p, g, origin->axis, last);
  FlatNode *sums = compose_scatter_add(p, compose_constant(p, &flat, 0), positions, g, 0);
  return compose_swap_axes(p, compose_reshape(p, sums, &moved), origin->axis, last);
}

static FlatNode *unpermuted(FlatProgram *p, FlatNode *g, const int64_t *order) {
  int64_t inverse[MAX_RANK] = {0};
  for (int axis = 0; axis < g->type.rank; axis++) inverse[order[axis]] = axis;
  return compose_permute(p, g, inverse);
}

FlatNode *compose_adjoint(FlatProgram *p, FlatNode *y, FlatNode *g, int input) {
  const Origin *origin = &y->origin;
  const TensorType *type = &origin->inputs[input]->type;
  int axis = origin->axis;
  switch (origin->op) {
  case GRAPH_RESHAPE: return compose_reshape(p, g, type);
  case GRAPH_PERMUTE: return unpermuted(p, g, origin->numbers);
  case GRAPH_FLIP: return compose_flip(p, g, origin->axes);
  case GRAPH_PAD: return compose_shrink(p, g, origin->numbers, type);
  case GRAPH_SHRINK:
    return compose_pad(p, g, origin->numbers, type, compose_number(p, type->dtype, 0));
  case GRAPH_CONCAT:
    return compose_slice(p, g, axis, y->columns ? y->starts[input] / y->columns : 0,
                         type->shape[axis]);
  case ANY_OF(REDUCTION_OPS): return reduction_adjoint(p, origin, g);
  case GRAPH_MATMUL: return matmul_adjoint(p, origin, g, input);
  case ANY_OF(SOFTMAX_OPS): return compose_softmax_adjoint(p, y, g);
  case GRAPH_SOFTPLUS: return mul(p, g, UNARY(SIGMOID, origin->inputs[0]));
  case GRAPH_ATTENTION: return compose_attention_adjoint(p, y, g, input);
  case GRAPH_CUMPROD:
  case GRAPH_CUMMAX: return compose_scan_adjoint(p, origin, g);
  case GRAPH_SCATTER: return compose_scatter_adjoint(p, origin, g, input);
  case GRAPH_CUMSUM:
    return compose_flip(p, compose_scan(p, GRAPH_CUMSUM, compose_flip(p, g, 1U << axis), axis),
                        1U << axis);
  case GRAPH_SORT: return sort_adjoint(p, origin, g);
  case GRAPH_GATHER:
    if (origin->window) return compose_fold(p, g, origin->window, type);
    return compose_scatter_add(p, compose_constant(p, type, 0), origin->inputs[1], g, axis);
  case GRAPH_SCATTER_ADD:
    return input ? compose_unbroadcast(p, compose_gather(p, g, origin->inputs[1], axis), type) : g;
  case ANY_OF(WINDOW_OPS): return compose_window_adjoint(p, y, g, input);
  case GRAPH_EXPAND: return compose_unbroadcast(p, g, type);
  case ANY_OF(ELEMENTWISE_OPS):
  case ANY_OF(CONVERSION_OPS):
    return compose_unbroadcast(p,
                               y->narrowed ? narrow_adjoint(p, y, g, input)
                                           : elementwise_adjoint(p, origin, y, g, input),
                               type);
  // These pass no gradient, or are written in terms of other ops.
  case ANY_OF(SOURCE_OPS):
  case ANY_OF(RANDOM_OPS):
  case ANY_OF(IDENTITY_OPS):
  case ANY_OF(NORM_OPS):
  case ANY_OF(QUANTISATION_OPS):
  case GRAPH_GELU:
  case GRAPH_SILU:
  case GRAPH_RESIZE:
  case GRAPH_SLICE:
  case GRAPH_TAKE_ALONG_AXIS:
  case GRAPH_DYNAMIC_SLICE:
  case GRAPH_STACK:
  case GRAPH_ARGMAX:
  case GRAPH_ARGMIN:
  case GRAPH_TOPK:
  case GRAPH_ASSIGN:
  case GRAPH_CALL:
  case GRAPH_GRAD:
  case GRAPH_MULTINOMIAL: break;
  }
  UNREACHABLE("%s has no adjoint", graph_op_info[origin->op].name);
}
