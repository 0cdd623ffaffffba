// Moves for elementwise ops. Most of the time they first bring an operand into the op's domain.
#include <math.h>

#include "fuzz/generate/moves.h"
#include "oracle/reference/numbers/encoding.h"
#include "oracle/reference/numbers/functions.h"

static bool is_careful(Generator *g) { return chance(g, g->wild ? 40 : 92); }

static ValueId without_zero(Generator *g, ValueId x) {
  if (!gen_summary(g, x).has_zero) return x;
  if (is_among(dtype_of(g, x), FLOATS)) return gen_binary(g, GRAPH_ADD, x, real(0.125));
  return gen_binary(g, GRAPH_OR, x, whole(1));
}

ValueId gen_positive(Generator *g, ValueId x) {
  ValueSummary summary = gen_summary(g, x);
  if (summary.low > 0) return x;
  if (summary.low > -64 && chance(g, 60))
    return gen_binary(g, GRAPH_ADD, x, real(ceil(-summary.low) + 0.5));
  if (summary.low < 0)
    x = chance(g, 60) ? gen_unary(g, GRAPH_ABS, x) : gen_binary(g, GRAPH_MUL, x, named(x));
  return summary.has_zero ? gen_binary(g, GRAPH_ADD, x, real(0.25)) : x;
}

static double largest_magnitude(Generator *g, ValueId x) {
  ValueSummary summary = gen_summary(g, x);
  return fmax(-summary.low, summary.high);
}

// Scaled to reach where an exponential overflows, or turns subnormal and then zero.
static ValueId stretched(Generator *g, ValueId x) {
  DType dtype = dtype_of(g, x);
  double reach = 2 - encoding_formats[dtype].min_exponent;
  reach *= ONE_OF(g, double, 0.5, 0.75, 1, 1.25);
  return gen_binary(g, GRAPH_MUL, x, real(ceil(reach / fmax(largest_magnitude(g, x), 0.25))));
}

ValueId gen_tame(Generator *g, ValueId x) {
  double largest = largest_magnitude(g, x);
  if (largest <= 8 || !isfinite(largest)) return x;
  return gen_binary(g, GRAPH_MUL, x, real(ldexp(1, 1 - ilogb(largest))));
}

static ValueId within_one(Generator *g, ValueId x) {
  double largest = largest_magnitude(g, x);
  if (largest <= 1 || !isfinite(largest)) return x;
  return gen_binary(g, GRAPH_MUL, x, real(ldexp(1, -1 - ilogb(largest))));
}

ValueId move_unary(Generator *g, GraphOp op, ValueId x) { return gen_unary(g, op, x); }

ValueId move_math(Generator *g, GraphOp op, ValueId x) {
  if (!is_careful(g)) return gen_unary(g, op, x);
  if (op == GRAPH_RECIP) return gen_unary(g, op, without_zero(g, x));
  Span domain = op == GRAPH_SQRT ? (Span){0, INFINITY} : math_function(op).domain;
  if (isfinite(domain.most)) return gen_unary(g, op, within_one(g, x));
  if (isfinite(domain.least)) {
    x = gen_positive(g, x);
    return gen_unary(g, op,
                     domain.least == 0 || (domain.least < 0 && chance(g, 50))
                         ? x
                         : gen_binary(g, GRAPH_ADD, x, real(domain.least)));
  }
  return gen_unary(g, op, chance(g, 20) ? stretched(g, x) : gen_tame(g, x));
}

static ValueId in_either_order(Generator *g, GraphOp op, ValueId x, Operand y) {
  return chance(g, 30) ? gen_pair(g, op, y, named(x)) : gen_binary(g, op, x, y);
}

ValueId move_binary(Generator *g, GraphOp op, ValueId x) {
  return in_either_order(g, op, x, gen_partner(g, x, dtype_of(g, x)));
}

ValueId move_div(Generator *g, GraphOp op, ValueId x) {
  Operand y = gen_partner(g, x, dtype_of(g, x));
  Operand dividend = named(x), divisor = y;
  if (chance(g, 30)) dividend = y, divisor = named(x);
  if (divisor.value != NO_VALUE && is_careful(g)) divisor = named(without_zero(g, divisor.value));
  return gen_pair(g, op, dividend, divisor);
}

ValueId move_pow(Generator *g, GraphOp op, ValueId x) {
  if (!is_careful(g)) return move_binary(g, op, x);
  if (is_among(dtype_of(g, x), INTEGERS)) {
    GenShape dims = gen_broadcast_dims(g, gen_dims(g, x));
    return gen_binary(g, op, x,
                      chance(g, 50) ? whole(between(g, 0, 5))
                                    : named(gen_input_between(g, dtype_of(g, x), &dims, 0, 9)));
  }
  switch (below(g, 4)) {
  case 0: return gen_binary(g, op, x, real(ONE_OF(g, double, 0, 1, 2, 2, 3, 4, 5, -1, -2, -3)));
  case 1: {
    ValueId base = gen_positive(g, x);
    return gen_binary(g, op, base, real(ONE_OF(g, double, 0.5, 0.5, -0.5, 1.5, 0.25, 2.5)));
  }
  case 2: {
    ValueId exponent = gen_tame(g, x);
    return gen_pair(g, op, real(ONE_OF(g, double, 2, 2, 0.5, 3, 10, 1, -2)), named(exponent));
  }
  default: {
    ValueId base = gen_positive(g, x);
    return gen_binary(g, op, base, named(gen_tame(g, gen_companion(g, x, dtype_of(g, x)))));
  }
  }
}

ValueId move_mulacc(Generator *g, GraphOp op, ValueId x) {
  Operand y = gen_partner(g, x, dtype_of(g, x));
  Operand z = gen_partner(g, x, dtype_of(g, x));
  return chance(g, 65) ? gen_ternary(g, op, named(x), y, z) : gen_ternary(g, op, y, z, named(x));
}

// The quotient is unspecified where the divisor is 0, but only in the branch that is not taken.
static ValueId guarded_division(Generator *g, GraphOp op, ValueId x) {
  ValueId divisor = gen_companion(g, x, dtype_of(g, x));
  ValueId quotient = gen_binary(g, op, x, named(divisor));
  ValueId is_zero = gen_binary(g, GRAPH_EQ, divisor, whole(0));
  return gen_ternary(g, GRAPH_WHERE, named(is_zero), named(x), named(quotient));
}

ValueId move_divide_integers(Generator *g, GraphOp op, ValueId x) {
  int64_t form = below(g, 100);
  if (form < 55) return gen_binary(g, op, x, unnamed(gen_divisor(g, dtype_of(g, x))));
  if (form < 62) return guarded_division(g, op, x);
  if (form < 80) return move_div(g, op, x);
  GenShape dims = gen_broadcast_dims(g, gen_dims(g, x));
  return gen_binary(g, op, x, named(gen_input(g, dtype_of(g, x), &dims, DATA_NONZERO)));
}

ValueId move_shift(Generator *g, GraphOp op, ValueId x) {
  DType dtype = dtype_of(g, x);
  int last = bits_of(dtype) - 1;
  if (!is_careful(g)) return move_binary(g, op, x);
  int64_t form = below(g, 100);
  if (form < 40) return gen_binary(g, op, x, whole(between(g, 0, 4)));
  if (form < 48) x = gen_binary(g, op, x, whole(between(g, 0, last))); // together, past the width
  if (form < 60) return gen_binary(g, op, x, whole(chance(g, 30) ? last : between(g, 0, last)));
  if (form < 80) {
    GenShape dims = gen_broadcast_dims(g, gen_dims(g, x));
    return gen_binary(g, op, x, named(gen_input_between(g, dtype, &dims, 0, last)));
  }
  ValueId count = gen_binary(g, GRAPH_AND, gen_companion(g, x, dtype), whole(last));
  return gen_pair(g, op, chance(g, 75) ? named(x) : unnamed(gen_scalar(g, dtype)), named(count));
}

// One of x's own elements, so that both answers occur and `lt` differs from `le`.
static Operand threshold(Generator *g, ValueId x) {
  Error err;
  const Enclosed *enclosed = reference_enclose(g->reference, x, &err);
  int64_t elements = facts_of(g, x)->elements;
  double low, high;
  if (!enclosed || !elements || !enclosed_bounds(enclosed, below(g, elements), &low, &high))
    return whole(0);
  if (is_among(dtype_of(g, x), FLOATS)) return real(low == high ? low : round(low * 8) / 8);
  return whole(low + 0.0);
}

ValueId move_compare(Generator *g, GraphOp op, ValueId x) {
  if (chance(g, 55)) return move_binary(g, op, x);
  return in_either_order(g, op, x, threshold(g, x));
}

ValueId move_where(Generator *g, GraphOp op, ValueId x) {
  if (dtype_of(g, x) == DT_BOOL && chance(g, 90)) {
    DType dtype = gen_dtype(g, ALL_KINDS);
    Operand yes = gen_partner(g, x, dtype);
    return gen_ternary(g, op, named(x), yes, gen_partner(g, x, dtype));
  }
  ValueId condition = !dtype_is_storage(dtype_of(g, x)) && chance(g, 55)
                          ? move_compare(g, ONE_OP_OF(g, COMPARISON_OPS), x)
                          : gen_companion(g, x, DT_BOOL);
  Operand other = gen_partner(g, x, dtype_of(g, x));
  return chance(g, 50) ? gen_ternary(g, op, named(condition), named(x), other)
                       : gen_ternary(g, op, named(condition), other, named(x));
}

ValueId move_cast(Generator *g, GraphOp op, ValueId x) {
  DType dtype = gen_dtype(g, MOVABLE);
  if (dtype == dtype_of(g, x) || chance(g, 30)) dtype = (DType)below(g, DTYPE_COUNT);
  bool would_not_fit = is_among(dtype_of(g, x), FLOATS) &&
                       dtype_info[dtype].kind == KIND_UNSIGNED && gen_summary(g, x).low <= -1;
  bool saturates = !(g->options->profile.missing_forms & OP_FORM_SATURATE) &&
                   chance(g, dtype_is_storage(dtype) ? 40 : 12);
  if ((would_not_fit || (dtype == DT_F8E8M0 && is_among(dtype_of(g, x), NUMBERS))) && !saturates &&
      is_careful(g))
    x = gen_unary(g, GRAPH_ABS, x);
  GraphNode node = gen_node(g, op, x);
  node.dtype = dtype;
  node.saturate = saturates;
  return gen_emit(g, &node);
}

ValueId move_bitcast(Generator *g, GraphOp op, ValueId x) {
  int weights[DTYPE_COUNT] = {0};
  for (DType dtype = DT_BOOL + 1; dtype < (DType)DTYPE_COUNT; dtype++)
    if (bits_of(dtype) == bits_of(dtype_of(g, x))) weights[dtype] = dtype == dtype_of(g, x) ? 1 : 8;
  return gen_retype(g, op, x, rng_weighted(&g->rng, weights, DTYPE_COUNT));
}

ValueId move_draws(Generator *g, GraphOp op, ValueId x) {
  GenShape dims = gen_broadcast_dims(g, gen_dims(g, x));
  ValueId draws = gen_draws(g, op, dtype_of(g, x), &dims);
  if (chance(g, 30) && facts_of(g, x)->uses) return draws;
  return gen_binary(g, ONE_OP(g, GRAPH_ADD, GRAPH_MUL, GRAPH_MAXIMUM), x, named(draws));
}
