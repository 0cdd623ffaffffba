#include "engine/codegen/decompose/pair.h"

#include "engine/codegen/decompose/formula.h"

Pair pair_of_whole(Pool *pool, const UOp *x) {
  const UOp *low = CAST(x, DT_U32);
  if (dtype_bytes(x->dtype) == 8) return (Pair){low, CAST(SHR(x, 32), DT_U32)};
  return (Pair){low, x->range.lo >= 0 ? U32(0) : NEG(SHR(low, 31))};
}

Pair pair_where(Pool *pool, const UOp *condition, Pair a, Pair b) {
  return (Pair){WHERE(condition, a.low, b.low), WHERE(condition, a.high, b.high)};
}

Pair pair_bitwise(Pool *pool, Op op, Pair a, Pair b) {
  return (Pair){BINARY(op, a.low, b.low), BINARY(op, a.high, b.high)};
}

Pair pair_add(Pool *pool, Pair a, Pair b) {
  const UOp *low = ADD(a.low, b.low), *carry = CAST(LT(low, b.low), DT_U32);
  return (Pair){low, ADD(ADD(a.high, b.high), carry)};
}

Pair pair_sub(Pool *pool, Pair a, Pair b) {
  const UOp *low = SUB(a.low, b.low), *borrow = CAST(LT(a.low, b.low), DT_U32);
  return (Pair){low, SUB(SUB(a.high, b.high), borrow)};
}

// From 16-bit digits. A product of two, plus one more, fits a word.
static const UOp *high_word_of_product(Pool *pool, const UOp *a, const UOp *b) {
  const UOp *a0 = AND(a, 0xffff), *a1 = SHR(a, 16), *b0 = AND(b, 0xffff), *b1 = SHR(b, 16);
  const UOp *first = ADD(MUL(a1, b0), SHR(MUL(a0, b0), 16));
  const UOp *second = ADD(MUL(a0, b1), AND(first, 0xffff));
  return ADD(ADD(MUL(a1, b1), SHR(first, 16)), SHR(second, 16));
}

Pair pair_mul(Pool *pool, Pair a, Pair b) {
  const UOp *across = ADD(MUL(a.low, b.high), MUL(a.high, b.low));
  return (Pair){MUL(a.low, b.low), ADD(high_word_of_product(pool, a.low, b.low), across)};
}

Pair pair_neg(Pool *pool, Pair x) { return pair_sub(pool, (Pair){U32(0), U32(0)}, x); }

Pair pair_negated_if(Pool *pool, const UOp *condition, Pair x) {
  return pair_where(pool, condition, pair_neg(pool, x), x);
}

// In both shifts, the bits that cross move by 32 - count in two steps, since that may be 32.
Pair pair_shl(Pool *pool, Pair x, const UOp *count) {
  const UOp *within = AND(count, 31), *low = SHL(x.low, within);
  const UOp *high = OR(SHL(x.high, within), SHR(SHR(x.low, 1), XOR(within, 31)));
  return pair_where(pool, EQ(AND(count, 32), 0), (Pair){low, high}, (Pair){U32(0), low});
}

Pair pair_shr(Pool *pool, bool is_signed, Pair x, const UOp *count) {
  DType top = is_signed ? DT_I32 : DT_U32;
  const UOp *within = AND(count, 31);
  const UOp *high = CAST(SHR(CAST(x.high, top), CAST(within, top)), DT_U32);
  const UOp *low = OR(SHR(x.low, within), SHL(SHL(x.high, 1), XOR(within, 31)));
  const UOp *fill = is_signed ? NEG(SHR(x.high, 31)) : U32(0);
  return pair_where(pool, EQ(AND(count, 32), 0), (Pair){low, high}, (Pair){high, fill});
}

const UOp *pair_is_negative(Pool *pool, bool is_signed, Pair x) {
  return is_signed ? LT(CAST(x.high, DT_I32), 0) : uop_bool(pool, false);
}

const UOp *pair_is_nonzero(Pool *pool, Pair x) { return NE(OR(x.low, x.high), 0); }

const UOp *pair_less(Pool *pool, bool is_signed, Pair a, Pair b) {
  DType top = is_signed ? DT_I32 : DT_U32;
  return WHERE(EQ(a.high, b.high), LT(a.low, b.low), LT(CAST(a.high, top), CAST(b.high, top)));
}

const UOp *pair_equal(Pool *pool, Pair a, Pair b) {
  return AND(EQ(a.low, b.low), EQ(a.high, b.high));
}

// The exponent of x as a float. With the bit below the highest cleared, rounding cannot raise it.
const UOp *word_leading_zeros(Pool *pool, const UOp *x) {
  const UOp *bits = BITCAST(CAST(AND(x, NOT(SHR(x, 1))), DT_F32), DT_U32);
  return AND(SUB(U32(exponent_bias(DT_F32) + 31), SHR(bits, fraction_bits(DT_F32))), 31);
}
