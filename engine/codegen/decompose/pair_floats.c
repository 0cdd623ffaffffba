// Casts and bitcasts between pairs and floats.
#include <math.h>

#include "engine/codegen/decompose/formula.h"
#include "engine/codegen/decompose/pair.h"

// The high word of an f64.
enum { TOP_FRACTION_BITS = 20, F64_INFINITY = 0x7ff00000, F64_NAN = 0x7ff80000 };

static const UOp *with_sticky_bit(Pool *pool, const UOp *kept, const UOp *dropped) {
  return OR(kept, CAST(NE(dropped, 0), DT_U32));
}

// Drops bits until an f32 holds the rest, so that only a later cast rounds.
static const UOp *cut_to_24_bits(Pool *pool, const UOp *x) {
  return WHERE(LT(x, 1 << 24), x, SHL(with_sticky_bit(pool, SHR(x, 8), AND(x, 255)), 8));
}

// Bits far below the last one kept matter only in whether any is set.
static const UOp *unsigned_to_f32(Pool *pool, Pair x, bool rounds_later) {
  const UOp *top = x.low, *scale = NUMBER(DT_F32, 1);
  if (!uop_is_int(x.high, 0)) {
    const UOp *is_short = EQ(x.high, 0), *zeros = word_leading_zeros(pool, x.high);
    Pair normal = pair_shl(pool, x, zeros);
    top = WHERE(is_short, top, with_sticky_bit(pool, normal.high, normal.low));
    scale = WHERE(is_short, scale, power_of_two(pool, DT_F32, SUB(U32(32), zeros)));
  }
  return MUL(CAST(rounds_later ? cut_to_24_bits(pool, top) : top, DT_F32), scale);
}

const UOp *pair_to_float(Pool *pool, bool is_signed, Pair x, DType dtype) {
  if (dtype == DT_F64) {
    const UOp *high = CAST(CAST(x.high, is_signed ? DT_I32 : DT_U32), DT_F64);
    return ADD(MUL(high, 0x1p32), CAST(x.low, DT_F64));
  }
  if (!is_signed) return unsigned_to_f32(pool, x, dtype != DT_F32);
  const UOp *is_negative = pair_is_negative(pool, true, x);
  return negated_if(pool, is_negative,
                    unsigned_to_f32(pool, pair_negated_if(pool, is_negative, x), dtype != DT_F32));
}

// For 0 <= x < 2^64. Every step is exact.
static Pair words_of(Pool *pool, const UOp *x) {
  const UOp *high = TRUNC(MUL(x, 0x1p-32));
  return (Pair){CAST(SUB(x, MUL(high, 0x1p32)), DT_U32), CAST(high, DT_U32)};
}

Pair pair_of_float(Pool *pool, bool is_signed, const UOp *x) {
  x = TRUNC(CAST(x, dtype_accumulator(x->dtype)));
  const UOp *fits = AND(NOT(LT(x, is_signed ? -0x1p63 : 0)), LT(x, is_signed ? 0x1p63 : 0x1p64));
  x = WHERE(fits, x, NUMBER(x->dtype, 0));
  return is_signed ? pair_negated_if(pool, LT(x, 0), words_of(pool, ABS(x))) : words_of(pool, x);
}

const UOp *pair_as_f64(Pool *pool, Pair bits) {
  int implicit_one = 1 << TOP_FRACTION_BITS, bias = exponent_bias(DT_F64);
  const UOp *field = CAST(SHR(AND(bits.high, F64_INFINITY), TOP_FRACTION_BITS), DT_I32);
  const UOp *top = AND(bits.high, implicit_one - 1);
  Pair digits = {bits.low, WHERE(EQ(field, 0), top, OR(top, implicit_one))};
  const UOp *significand = MUL(pair_to_float(pool, false, digits, DT_F64), 0x1p-52);

  const UOp *exponent = SUB(MAXIMUM(field, 1), bias), *scale = NUMBER(DT_F64, 1);
  for (int bit = 1; bit < bias; bit *= 2)
    scale = WHERE(EQ(AND(ABS(exponent), bit), 0), scale, MUL(scale, ldexp(1, bit)));
  const UOp *finite = WHERE(LT(exponent, 0), DIV(significand, scale), MUL(significand, scale));
  const UOp *special = WHERE(EQ(significand, 1), NUMBER(DT_F64, INFINITY), NUMBER(DT_F64, NAN));
  return negated_if(pool, pair_is_negative(pool, true, bits),
                    WHERE(LE(exponent, bias), finite, special));
}

// A binary search for the exponent leaves the significand, which is below 1 for a subnormal. Its
// implicit bit then carries into the exponent's field, which is therefore counted from one less.
Pair pair_of_f64_bits(Pool *pool, const UOp *x) {
  int bias = exponent_bias(DT_F64);
  const UOp *magnitude = ABS(x), *is_small = LT(magnitude, 1);
  const UOp *significand = WHERE(is_small, MUL(magnitude, ldexp(1, bias - 1)), magnitude);
  const UOp *field = WHERE(is_small, U32(0), U32(bias - 1));
  for (int step = (bias + 1) / 2; step; step /= 2) {
    const UOp *is_below = LT(significand, ldexp(1, step));
    significand = WHERE(is_below, significand, MUL(significand, ldexp(1, -step)));
    field = WHERE(is_below, field, ADD(field, step));
  }
  Pair bits = words_of(pool, MUL(significand, 0x1p52));
  bits.high = ADD(bits.high, SHL(field, TOP_FRACTION_BITS));
  Pair special = {U32(0), WHERE(EQ(x, x), U32(F64_INFINITY), U32(F64_NAN))};
  bits = pair_where(pool, LT(magnitude, INFINITY), bits, special);
  bits.high = OR(bits.high, SHL(CAST(has_sign_bit(pool, x), DT_U32), 31));
  return bits;
}
