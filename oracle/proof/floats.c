// Floats as IEEE 754 numbers, and as the reals for rules that need fast math.
#include <math.h>

#include "oracle/proof/theory.h"
#include "oracle/reference/numbers/encoding.h"

static Z3_sort float_sort(const RuleSide *side) {
  int precision = dtype_precision(side->dtype);
  return Z3_mk_fpa_sort(side->z, dtype_bits(side->dtype) - precision, precision);
}

static Z3_ast ieee_variable(RuleSide *side, const char *name) {
  return smt_variable(side->z, name, float_sort(side));
}

static Z3_ast ieee_constant(RuleSide *side, Value value) {
  Z3_sort bits = Z3_mk_bv_sort(side->z, dtype_bits(side->dtype));
  return Z3_mk_fpa_to_fp_bv(
      side->z, smt_number(side->z, encoding_encode(side->dtype, value.f), bits), float_sort(side));
}

static Z3_ast ieee_extreme(RuleSide *side, Op op, Z3_ast a, Z3_ast b) {
  Z3_context z = side->z;
  Z3_sort sort = float_sort(side);
  Z3_ast is_minus = side->is_replacement ? Z3_mk_fresh_const(z, "tie", Z3_mk_bool_sort(z))
                    : side->ties & 1     ? Z3_mk_true(z)
                                         : Z3_mk_false(z);
  side->ties >>= 1;
  Z3_ast zero =
      Z3_mk_ite(z, is_minus, Z3_mk_fpa_zero(z, sort, true), Z3_mk_fpa_zero(z, sort, false));
  Z3_ast result = Z3_mk_ite(z, op == OP_MAX ? Z3_mk_fpa_gt(z, a, b) : Z3_mk_fpa_lt(z, a, b), a, b);
  result = Z3_mk_ite(z, smt_and(z, Z3_mk_fpa_is_zero(z, a), Z3_mk_fpa_is_zero(z, b)), zero, result);
  return Z3_mk_ite(z, smt_or(z, Z3_mk_fpa_is_nan(z, a), Z3_mk_fpa_is_nan(z, b)),
                   Z3_mk_fpa_nan(z, sort), result);
}

// Z3 settles nothing about its own fused multiply-add, even at f16. With a factor of 1 it is a sum.
static Z3_ast ieee_fused(RuleSide *side, const Z3_ast *x) {
  Z3_context z = side->z;
  for (int i = 0; i < 2; i++)
    if (x[i] == ieee_constant(side, (Value){.f = 1}))
      return Z3_mk_fpa_add(z, Z3_mk_fpa_rne(z), x[!i], x[2]);
  return smt_unknown(z, OP_MULACC, side_opaque(side, OP_PRODUCT, x), x[2]);
}

static Z3_ast ieee_apply(RuleSide *side, Op op, const Z3_ast *x) {
  Z3_context z = side->z;
  Z3_ast nearest = Z3_mk_fpa_rne(z);
  switch (op) {
  case OP_NEG: return Z3_mk_fpa_neg(z, x[0]);
  case OP_ABS: return Z3_mk_fpa_abs(z, x[0]);
  case OP_SQRT: return Z3_mk_fpa_sqrt(z, nearest, x[0]);
  case OP_TRUNC: return Z3_mk_fpa_round_to_integral(z, Z3_mk_fpa_rtz(z), x[0]);
  case OP_FLOOR: return Z3_mk_fpa_round_to_integral(z, Z3_mk_fpa_rtn(z), x[0]);
  case OP_CEIL: return Z3_mk_fpa_round_to_integral(z, Z3_mk_fpa_rtp(z), x[0]);
  case OP_ROUND: return Z3_mk_fpa_round_to_integral(z, nearest, x[0]);
  case OP_ADD: return Z3_mk_fpa_add(z, nearest, x[0], x[1]);
  case OP_SUB: return Z3_mk_fpa_sub(z, nearest, x[0], x[1]);
  case OP_MUL:
  case OP_PRODUCT: return Z3_mk_fpa_mul(z, nearest, x[0], x[1]);
  case OP_DIV: return Z3_mk_fpa_div(z, nearest, x[0], x[1]);
  case OP_MULACC: return ieee_fused(side, x);
  case OP_MAX:
  case OP_MIN: return ieee_extreme(side, op, x[0], x[1]);
  case OP_LT: return Z3_mk_fpa_lt(z, x[0], x[1]);
  case OP_LE: return Z3_mk_fpa_leq(z, x[0], x[1]);
  case OP_EQ: return Z3_mk_fpa_eq(z, x[0], x[1]);
  case OP_NE: return Z3_mk_not(z, Z3_mk_fpa_eq(z, x[0], x[1]));
  default: return side_opaque(side, op, x);
  }
}

static Value ieee_read(RuleSide *side, Z3_model model, Z3_ast letter) {
  Z3_context z = side->z;
  if (Z3_get_bool_value(z, smt_evaluate(z, model, Z3_mk_fpa_is_nan(z, letter))) == Z3_L_TRUE)
    return (Value){.f = NAN};
  return theory_bit_vectors.read(side, model, Z3_mk_fpa_to_ieee_bv(z, letter));
}

static Z3_solver ieee_solver(Z3_context z) {
  return smt_solver_of(z, (const char *[]){"fpa2bv", "qfbv", NULL});
}

const Theory theory_ieee = {.name = "IEEE 754",
                            .solver = ieee_solver,
                            .variable = ieee_variable,
                            .constant = ieee_constant,
                            .apply = ieee_apply,
                            .read = ieee_read};

static Z3_ast real_variable(RuleSide *side, const char *name) {
  return smt_variable(side->z, name, Z3_mk_real_sort(side->z));
}

static Z3_ast real_constant(RuleSide *side, Value value) {
  if (isfinite(value.f))
    return Z3_simplify(side->z, Z3_mk_fpa_to_real(side->z, ieee_constant(side, value)));
  side->defined = Z3_mk_false(side->z);
  return Z3_mk_real(side->z, 0, 1);
}

static Z3_ast real_apply(RuleSide *side, Op op, const Z3_ast *x) {
  Z3_context z = side->z;
  Z3_ast a = x[0], b = x[op_info[op].least_sources > 1];
  if (op == OP_MULACC) return smt_arithmetic(z, OP_ADD, smt_arithmetic(z, OP_MUL, a, b), x[2]);
  if (op == OP_DIV) {
    side_require(side, &side->defined, smt_differ(z, b, Z3_mk_real(z, 0, 1)));
    return Z3_mk_div(z, a, b);
  }
  Z3_ast result = smt_arithmetic(z, op, a, b);
  return result ? result : side_opaque(side, op, x);
}

static Value real_read(RuleSide *side, Z3_model model, Z3_ast letter) {
  Z3_ast value = smt_evaluate(side->z, model, letter);
  if (Z3_is_algebraic_number(side->z, value))
    value = Z3_get_algebraic_number_lower(side->z, value, 20);
  return value_of_number(side->dtype, Z3_get_numeral_double(side->z, value));
}

static Z3_solver real_solver(Z3_context z) {
  return smt_solver_of(z, (const char *[]){"purify-arith", "qfnra-nlsat", NULL});
}

const Theory theory_reals = {.name = "reals",
                             .solver = real_solver,
                             .variable = real_variable,
                             .constant = real_constant,
                             .apply = real_apply,
                             .read = real_read};
