// How a fused op is written as a formula, and the formulas of activations, softmax and norms. The
// enclosure of each step inside one holds its exact result, and what rearranging it can change.
#include <math.h>

#include "oracle/reference/expand/compose.h"

FusedScope compose_enter(FlatProgram *p, DType outer) {
  FusedScope around = p->scope;
  if (!around.freedoms || is_narrow_float(outer))
    p->scope = (FusedScope){FREEDOMS_FUSED, .outer = outer};
  p->scope.is_inside_op = true;
  return around;
}

// Even a cast that changes nothing has an adjoint, which is where a gradient is rounded.
FlatNode *compose_widen(FlatProgram *p, FlatNode *x, DType inner) {
  return flat_derive(p, CAST(x, inner), GRAPH_CAST, &x, 1);
}

FlatNode *compose_leave(FlatProgram *p, FusedScope around, FlatNode *y, DType dtype) {
  p->scope = around;
  FlatNode *rounded = CAST(y, dtype);
  // The last step may be a product, which an add outside may fuse with.
  if (!around.freedoms && dtype == y->type.dtype && p->profile.freedoms & FREEDOM_FUSE_PRODUCTS) {
    rounded->contractible = CAST(y, dtype);
    rounded->contractible->unrounded = true;
  }
  return rounded;
}

FlatNode *compose_undecided(FlatProgram *p) {
  FlatNode *choice = compose_number(p, DT_BOOL, 1);
  choice->undecided = true;
  return choice;
}

FlatNode *compose_standing_for(FlatProgram *p, FlatNode *y, FlatNode *formula) {
  return flat_derive(p, y, GRAPH_RESHAPE, &formula, 1);
}

FlatNode *compose_either(FlatProgram *p, FlatNode *exact, FlatNode *other) {
  return compose_standing_for(p, compose_where(p, compose_undecided(p), exact, other), exact);
}

FlatNode *compose_perhaps_saved(FlatProgram *p, FlatNode *x, DType dtype) {
  if (dtype == x->type.dtype) return x;
  FusedScope inside = p->scope;
  p->scope = (FusedScope){0};
  FlatNode *saved = CAST(CAST(x, dtype), x->type.dtype);
  p->scope = inside;
  return compose_either(p, x, saved);
}

FlatNode *compose_textbook_form(FlatProgram *p, GraphOp op, FlatNode *x) {
  if (!p->scope.freedoms) return NULL;
  if (op == GRAPH_EXPM1) return WITH(SUB, UNARY(EXP, x), 1);
  if (op == GRAPH_LOG1P) return UNARY(LOG, WITH(ADD, x, 1));
  if (op == GRAPH_ERFC) return WITH(MAXIMUM, WITH(ADD, UNARY(ERF, UNARY(NEG, x)), 1), 0);
  if (op == GRAPH_SIGMOID) return UNARY(RECIP, WITH(ADD, UNARY(EXP, UNARY(NEG, x)), 1));
  return NULL;
}

// The limit at minus infinity is 0, where the formulas multiply that by 0 and give NaN.
static FlatNode *gated(FlatProgram *p, FlatNode *x, FlatNode *gate) {
  FlatNode *finite = WITH(MAXIMUM, x, -encoding_formats[x->type.dtype].largest);
  return BINARY(MUL, compose_standing_for(p, compose_either(p, finite, x), x), gate);
}

// Kernels take this from polynomials of their own, whose error is absolute and not a few ULP: the
// usual two reach 5 and 6 times the unit roundoff. Those give exactly 0 or 1 in the far tails.
static FlatNode *normal_cdf(FlatProgram *p, FlatNode *x) {
  const double polynomial_error = 8 * encoding_formats[x->type.dtype].unit, tail = 6;
  FlatNode *exact = WITH(MUL, UNARY(ERFC, WITH(MUL, x, -M_SQRT1_2l)), 0.5);
  FlatNode *moved =
      compose_either(p, WITH(ADD, exact, polynomial_error), WITH(SUB, exact, polynomial_error));
  return compose_either(p, exact, compose_where(p, WITH(LT, UNARY(ABS, x), tail), moved, exact));
}

// (1 + tanh(z)) / 2 is sigmoid(2z), which does not cancel below zero.
static FlatNode *approximate_normal_cdf(FlatProgram *p, FlatNode *x) {
  FlatNode *cubic = BINARY(MUL, x, WITH(ADD, WITH(MUL, BINARY(MUL, x, x), 0.044715L), 1));
  FlatNode *twice = WITH(MUL, cubic, M_2_SQRTPIl * M_SQRT2l), *exact = UNARY(SIGMOID, twice);
  FlatNode *usual = WITH(MUL, WITH(ADD, UNARY(TANH, WITH(MUL, twice, 0.5)), 1), 0.5);
  return flat_derive(p, compose_either(p, exact, WITH(MAXIMUM, usual, 0)), GRAPH_SIGMOID, &twice,
                     1);
}

static FlatNode *softplus(FlatProgram *p, FlatNode *x) {
  FlatNode *tail = UNARY(LOG1P, UNARY(EXP, UNARY(NEG, UNARY(ABS, x))));
  FlatNode *y = BINARY(ADD, UNARY(RELU, x), WITH(MAXIMUM, tail, 0));
  // Kernels also take log1p(exp(x)) up to a threshold, past which they give x.
  const double threshold = 20;
  FlatNode *direct = compose_where(p, WITH(GT, x, threshold), x,
                                   UNARY(LOG1P, UNARY(EXP, WITH(MINIMUM, x, threshold))));
  return flat_derive(p, compose_either(p, y, WITH(MAXIMUM, direct, 0)), GRAPH_SOFTPLUS, &x, 1);
}

static FlatNode *activation(FlatProgram *p, GraphOp op, FlatNode *x, bool approximate) {
  DType dtype = x->type.dtype;
  x = compose_widen(p, x, inner_dtype(dtype));
  FusedScope around = compose_enter(p, dtype);
  FlatNode *y = op == GRAPH_SOFTPLUS ? softplus(p, x)
                : op == GRAPH_SILU   ? gated(p, x, UNARY(SIGMOID, x))
                : approximate        ? gated(p, x, approximate_normal_cdf(p, x))
                                     : gated(p, x, normal_cdf(p, x));
  return compose_leave(p, around, y, dtype);
}

FlatNode *compose_activation(FlatProgram *p, GraphOp op, FlatNode *x, bool approximate) {
  FlatNode *y = activation(p, op, x, approximate);
  DType dtype = x->type.dtype;
  if (!approximate || !(p->profile.freedoms & FREEDOM_GELU_TABLE) || dtype == DT_F16) return y;
  // The table has an entry for each f16, and that entry is an f16 too.
  FlatNode *entry = CAST(activation(p, op, CAST(x, DT_F16), true), dtype);
  FlatNode *has_entry = WITH(LT, UNARY(ABS, x), encoding_formats[DT_F16].largest);
  return compose_either(p, y, compose_where(p, has_entry, entry, y));
}

static FlatNode *softmax_primitive(FlatProgram *p, GraphOp op, FlatNode *x, unsigned axes) {
  FlatNode *y = compose_on_rows(p, (FlatNode){.prim = PRIM_SOFTMAX, .op = op}, x, axes,
                                op == GRAPH_LOGSUMEXP);
  flat_derive(p, y, op, &x, 1)->origin.axes = axes;
  return y;
}

// The primitive rounds its own result, which saves a pass over a large value. Only a gradient or a
// fused add reads the unrounded one.
FlatNode *compose_softmax(FlatProgram *p, GraphOp op, FlatNode *x, unsigned axes) {
  DType dtype = x->type.dtype;
  FlatNode *wide = compose_widen(p, x, inner_dtype(dtype));
  FusedScope around = compose_enter(p, dtype);
  FlatNode *inner = softmax_primitive(p, op, wide, axes);
  FlatNode *formula = compose_leave(p, around, inner, dtype);
  FlatNode *y = compose_standing_for(p, softmax_primitive(p, op, x, axes), formula);
  if (formula->contractible != formula)
    y->contractible = compose_identity(p, formula->contractible);
  if (!is_narrow_float(dtype)) inner->origin.named = y;
  return y;
}

// A framework computes the gradient from the result that it saved, or computes that anew.
FlatNode *compose_softmax_adjoint(FlatProgram *p, FlatNode *y, FlatNode *g) {
  unsigned axes = y->origin.axes;
  FlatNode *x = y->origin.inputs[0], *saved = compose_perhaps_saved(p, y, y->outer);
  if (y->origin.named) saved = compose_standing_for(p, compose_identity(p, saved), y->origin.named);
  if (y->origin.op == GRAPH_LOGSUMEXP) {
    FlatNode *shares = softmax_primitive(p, GRAPH_SOFTMAX, x, axes);
    return BINARY(MUL, g, compose_either(p, shares, UNARY(EXP, BINARY(SUB, x, saved))));
  }
  if (y->origin.op == GRAPH_LOG_SOFTMAX) {
    FlatNode *shares = UNARY(EXP, saved);
    return BINARY(SUB, g, BINARY(MUL, shares, compose_reduce(p, GRAPH_SUM, g, axes, true)));
  }
  return BINARY(MUL, saved,
                BINARY(SUB, g, compose_reduce(p, GRAPH_SUM, BINARY(MUL, g, saved), axes, true)));
}

FlatNode *compose_running_mean(FlatProgram *p, FlatNode *x, unsigned axes) {
  return compose_either(
      p, compose_reduce(p, GRAPH_MEAN, x, axes, true),
      compose_on_rows(p, (FlatNode){.prim = PRIM_MOMENT, .op = GRAPH_MEAN}, x, axes, true));
}

// With no bias, this is rms_norm.
FlatNode *compose_norm(FlatProgram *p, FlatNode *x, FlatNode *weight, FlatNode *bias,
                       long double eps) {
  DType dtype = x->type.dtype, inner = inner_dtype(dtype);
  unsigned axes = (1U << x->type.rank) - (1U << (x->type.rank - weight->type.rank));
  x = compose_widen(p, x, inner);
  weight = compose_widen(p, weight, inner);
  if (bias) bias = compose_widen(p, bias, inner);
  FusedScope around = compose_enter(p, dtype);
  FlatNode *centred = bias ? BINARY(SUB, x, compose_running_mean(p, x, axes)) : x;
  FlatNode *variance = compose_reduce(p, GRAPH_MEAN, BINARY(MUL, centred, centred), axes, true);
  if (bias)
    variance = compose_standing_for(
        p, compose_on_rows(p, (FlatNode){.prim = PRIM_MOMENT}, x, axes, true), variance);
  else // An interval's product with itself may be negative, but no square is.
    variance = compose_standing_for(p, WITH(MAXIMUM, variance, 0), variance);
  FlatNode *y = BINARY(MUL, BINARY(MUL, centred, UNARY(RSQRT, WITH(ADD, variance, eps))), weight);
  return compose_leave(p, around, bias ? BINARY(ADD, y, bias) : y, dtype);
}
