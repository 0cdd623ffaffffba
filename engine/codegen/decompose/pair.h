// 64-bit integers as two u32 words. Unspecified cases give what engine/uop/scalar.h defines.
#pragma once

#include "engine/uop/uop.h"

typedef struct {
  const UOp *low, *high;
} Pair;

// Of a whole number or a bool, extended by its signedness.
Pair pair_of_whole(Pool *pool, const UOp *x);
Pair pair_where(Pool *pool, const UOp *condition, Pair a, Pair b);
Pair pair_bitwise(Pool *pool, Op op, Pair a, Pair b);
Pair pair_add(Pool *pool, Pair a, Pair b);
Pair pair_sub(Pool *pool, Pair a, Pair b);
Pair pair_mul(Pool *pool, Pair a, Pair b);
Pair pair_neg(Pool *pool, Pair x);
Pair pair_negated_if(Pool *pool, const UOp *condition, Pair x);
// The count is a u32, taken modulo 64.
Pair pair_shl(Pool *pool, Pair x, const UOp *count);
Pair pair_shr(Pool *pool, bool is_signed, Pair x, const UOp *count);

const UOp *pair_is_negative(Pool *pool, bool is_signed, Pair x);
const UOp *pair_is_nonzero(Pool *pool, Pair x);
const UOp *pair_less(Pool *pool, bool is_signed, Pair a, Pair b);
const UOp *pair_equal(Pool *pool, Pair a, Pair b);

// Of a u32 that is not 0.
const UOp *word_leading_zeros(Pool *pool, const UOp *x);

// `op` is DIV, MOD, CDIV or CMOD.
Pair pair_divide(Pool *pool, Op op, bool is_signed, Pair a, Pair b);

// The nearest f32 or f64. For a half, an f32 that rounds to the half nearest to `x`.
const UOp *pair_to_float(Pool *pool, bool is_signed, Pair x, DType dtype);
Pair pair_of_float(Pool *pool, bool is_signed, const UOp *x);

// A bitcast, by arithmetic. It keeps every value, but not the sign and payload of a NaN.
const UOp *pair_as_f64(Pool *pool, Pair bits);
Pair pair_of_f64_bits(Pool *pool, const UOp *x);
