// Whole numbers as bit-vectors of their own width. An unbounded integer is a signed vector that
// grows wide enough for each result.
#include "oracle/proof/theory.h"

static int width(Z3_context z, Z3_ast x) { return Z3_get_bv_sort_size(z, Z3_get_sort(z, x)); }
static Z3_ast like(Z3_context z, Z3_ast x, Wide number) {
  return smt_number(z, number, Z3_get_sort(z, x));
}
static Z3_ast is_negative(Z3_context z, Z3_ast x) { return Z3_mk_bvslt(z, x, like(z, x, 0)); }
static Z3_ast negate_if(Z3_context z, Z3_ast condition, Z3_ast x) {
  return Z3_mk_ite(z, condition, Z3_mk_bvneg(z, x), x);
}

static Z3_ast widen(Z3_context z, Z3_ast x, int bits) {
  return Z3_mk_sign_ext(z, bits - width(z, x), x);
}

static bool is_positive_number(Z3_context z, Z3_ast x) {
  return Z3_is_numeral_ast(z, x) &&
         Z3_get_bool_value(z, Z3_simplify(z, Z3_mk_bvsgt(z, x, like(z, x, 0)))) == Z3_L_TRUE;
}

// From an unsigned quotient, which Z3 turns into a shift where it can.
static Z3_ast quotient(Z3_context z, Z3_ast a, Z3_ast b, bool is_signed, bool rounds_down) {
  Z3_ast zero = like(z, a, 0), result = Z3_mk_bvudiv(z, a, b);
  // floor(a / b) = ~(~a / b), with no carry for the solver to follow.
  if (is_signed && rounds_down && is_positive_number(z, b))
    return Z3_mk_ite(z, is_negative(z, a), Z3_mk_bvnot(z, Z3_mk_bvudiv(z, Z3_mk_bvnot(z, a), b)),
                     result);
  if (is_signed) {
    Z3_ast top = negate_if(z, is_negative(z, a), a), bottom = negate_if(z, is_negative(z, b), b);
    Z3_ast opposed = Z3_mk_xor(z, is_negative(z, a), is_negative(z, b));
    result = negate_if(z, opposed, Z3_mk_bvudiv(z, top, bottom));
    Z3_ast was_raised = smt_and(z, opposed, smt_differ(z, Z3_mk_bvurem(z, top, bottom), zero));
    if (rounds_down)
      result = Z3_mk_ite(z, was_raised, Z3_mk_bvsub(z, result, like(z, a, 1)), result);
  }
  return Z3_mk_ite(z, Z3_mk_eq(z, b, zero), zero, result);
}

static Z3_ast highest_bit(Z3_context z, Z3_ast x) {
  Z3_ast position = like(z, x, 0);
  for (int bit = 1; bit < width(z, x); bit++)
    position =
        Z3_mk_ite(z, Z3_mk_bvuge(z, x, like(z, x, (Wide)1 << bit)), like(z, x, bit), position);
  return position;
}

static Z3_ast wrapping(Z3_context z, Op op, bool is_signed, Z3_ast a, Z3_ast b) {
  Z3_ast less = is_signed ? Z3_mk_bvslt(z, a, b) : Z3_mk_bvult(z, a, b);
  switch (op) {
  case OP_NEG: return Z3_mk_bvneg(z, a);
  case OP_ABS: return is_signed ? negate_if(z, is_negative(z, a), a) : a;
  case OP_NOT: return Z3_mk_bvnot(z, a);
  case OP_LOG2: return highest_bit(z, a);
  case OP_ADD: return Z3_mk_bvadd(z, a, b);
  case OP_SUB: return Z3_mk_bvsub(z, a, b);
  case OP_MUL: return Z3_mk_bvmul(z, a, b);
  case OP_DIV:
  case OP_CDIV: return quotient(z, a, b, is_signed, op == OP_DIV);
  case OP_MOD:
  case OP_CMOD:
    return Z3_mk_bvsub(z, a, Z3_mk_bvmul(z, quotient(z, a, b, is_signed, op == OP_MOD), b));
  case OP_MAX: return Z3_mk_ite(z, less, b, a);
  case OP_MIN: return Z3_mk_ite(z, less, a, b);
  case OP_SHL: return Z3_mk_bvshl(z, a, b);
  case OP_SHR: return is_signed ? Z3_mk_bvashr(z, a, b) : Z3_mk_bvlshr(z, a, b);
  case OP_AND: return Z3_mk_bvand(z, a, b);
  case OP_OR: return Z3_mk_bvor(z, a, b);
  case OP_XOR: return Z3_mk_bvxor(z, a, b);
  case OP_LT: return less;
  case OP_LE: return smt_or(z, less, Z3_mk_eq(z, a, b));
  case OP_EQ: return Z3_mk_eq(z, a, b);
  case OP_NE: return smt_differ(z, a, b);
  default: UNREACHABLE("%s has no meaning on whole numbers", op_info[op].name);
  }
}

static Z3_ast exact_of(RuleSide *side, Z3_ast x) {
  return value_least(side->dtype) < 0 ? x : Z3_mk_zero_ext(side->z, 1, x);
}

static Z3_ast exact_number(RuleSide *side, Wide number) {
  int bits = 2;
  while (number >> (bits - 1) != 0 && number >> (bits - 1) != -1) bits++;
  return smt_number(side->z, number, Z3_mk_bv_sort(side->z, bits));
}

static Z3_ast exact_apply(RuleSide *side, Op op, Z3_ast a, Z3_ast b) {
  Z3_context z = side->z;
  int left = width(z, a), right = width(z, b);
  int bits = op == OP_MUL || op == OP_SHL ? left + right : (left > right ? left : right) + 1;
  return wrapping(z, op, true, widen(z, a, bits), widen(z, b, bits));
}

static Z3_ast constant(RuleSide *side, Value value) {
  return smt_number(side->z, value.i, Z3_mk_bv_sort(side->z, dtype_bits(side->dtype)));
}

static Z3_ast variable(RuleSide *side, const char *name) {
  return smt_variable(side->z, name, Z3_mk_bv_sort(side->z, dtype_bits(side->dtype)));
}

static void require_exact(RuleSide *side, Z3_ast wrapped, Z3_ast exact) {
  if (side_must_fit(side))
    side_require(side, &side->defined, exact_apply(side, OP_EQ, wrapped, exact));
}

static Z3_ast apply(RuleSide *side, Op op, const Z3_ast *x) {
  const OpSet can_overflow = OP_BIT(OP_NEG) | OP_BIT(OP_ABS) | OP_BIT(OP_ADD) | OP_BIT(OP_SUB) |
                             OP_BIT(OP_MUL) | OP_BIT(OP_SHL);
  Z3_context z = side->z;
  Z3_ast a = x[0], b = x[op_info[op].least_sources > 1];
  if (op == OP_MULACC) {
    Z3_ast sum = Z3_mk_bvadd(z, Z3_mk_bvmul(z, a, b), x[2]);
    require_exact(side, sum, exact_apply(side, OP_ADD, exact_apply(side, OP_MUL, a, b), x[2]));
    return sum;
  }
  if (op == OP_SHL || op == OP_SHR) {
    b = Z3_mk_bvand(z, b, like(z, b, dtype_bits(side->dtype) - 1));
    side_require(side, &side->specified, Z3_mk_eq(z, b, x[1]));
  }
  if (op_divides(op)) side_note_division(side, &theory_bit_vectors, a, b);
  Z3_ast result = wrapping(z, op, value_least(side->dtype) < 0, a, b);
  if (can_overflow >> op & 1) require_exact(side, result, exact_apply(side, op, a, b));
  if ((op == OP_DIV || op == OP_CDIV) && side_must_fit(side))
    side_require(side, &side->defined,
                 smt_or(z, smt_differ(z, a, like(z, a, value_least(side->dtype))),
                        smt_differ(z, b, like(z, b, -1))));
  return result;
}

static Value read_value(RuleSide *side, Z3_model model, Z3_ast letter) {
  uint64_t bits = 0;
  Z3_get_numeral_uint64(side->z, smt_evaluate(side->z, model, letter), &bits);
  return value_of_bits(side->dtype, bits);
}

// A bare bit-blast and sat starts faster, but crashes Z3 4.8.12 on `x + a != b`.
static Z3_solver solver(Z3_context z) { return smt_solver_of(z, (const char *[]){"qfbv", NULL}); }

const Theory theory_bit_vectors = {.name = "bit-vectors",
                                   .solver = solver,
                                   .variable = variable,
                                   .constant = constant,
                                   .apply = apply,
                                   .read = read_value,
                                   .exact_of = exact_of,
                                   .exact_number = exact_number,
                                   .exact_apply = exact_apply};
