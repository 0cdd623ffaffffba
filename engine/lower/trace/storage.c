#include "engine/lower/trace/storage.h"

#include <math.h>

#include "engine/graph/float_format.h"

#define WITH_INT(op, x, number) uop_binary_int(pool, OP_##op, x, (int64_t)(number))

static bool holds_floats(DType dtype) { return dtype_info[dtype].kind == KIND_FLOAT; }
static int64_t bit_mask(DType dtype) { return (1 << dtype_info[dtype].storage_bits) - 1; }

Interval storage_integer_range(DType dtype) {
  if (!dtype_in(dtype, STORAGE_DTYPES)) return interval_of_dtype(dtype);
  int64_t least = dtype_info[dtype].kind == KIND_SIGNED ? -(bit_mask(dtype) + 1) / 2 : 0;
  return (Interval){least, least + bit_mask(dtype)};
}

bool storage_literal(const Literal *literal, DType dtype, Scalar *bits) {
  long double value = literal->value;
  if (holds_floats(dtype)) {
    bits->u = float_encode(dtype, float_round(dtype, value));
    return !isnan(value) || float_layouts[dtype].top != TOP_FINITE;
  }
  Interval all = storage_integer_range(dtype);
  if (literal->inexact || !(value >= (int64_t)all.lo && value <= (int64_t)all.hi) ||
      value != rintl(value))
    return false;
  bits->u = (int64_t)value & bit_mask(dtype);
  return true;
}

const UOp *storage_decode(Pool *pool, const UOp *bits, DType dtype) {
  if (dtype_info[dtype].kind == KIND_UNSIGNED) return WITH_INT(AND, bits, bit_mask(dtype));
  int spare = 8 - dtype_info[dtype].storage_bits;
  if (!holds_floats(dtype))
    return WITH_INT(SHR, uop_bitcast(pool, WITH_INT(SHL, bits, spare), DT_I8), spare);
  const FloatLayout *layout = &float_layouts[dtype];
  int places = layout->fraction_bits, sign_place = places + layout->exponent_bits;
  bits = uop_cast(pool, bits, DT_U32);
  const UOp *magnitude = WITH_INT(AND, bits, (1 << sign_place) - 1);
  const UOp *wide =
      WITH_INT(ADD, WITH_INT(SHL, magnitude, 23 - places), (127 - float_bias(dtype)) << 23);
  // Below the least normal exponent a pattern counts the least value; a scale has only that one
  // there.
  const UOp *small =
      places ? uop_bitcast(pool,
                           uop_binary(pool, OP_MUL, uop_cast(pool, magnitude, DT_F32),
                                      uop_float(pool, DT_F32, float_decode(dtype, 1))),
                           DT_U32)
             : uop_int(pool, DT_U32, (int64_t)float_encode(DT_F32, float_decode(dtype, 0)));
  wide = uop_where(pool, WITH_INT(LT, magnitude, 1 << places), small, wide);
  for (uint64_t top = float_encode(dtype, float_largest(dtype)) + 1; top < 1U << sign_place; top++)
    wide = uop_where(pool, WITH_INT(EQ, magnitude, top),
                     uop_int(pool, DT_U32, (int64_t)float_encode(DT_F32, float_decode(dtype, top))),
                     wide);
  const UOp *sign = WITH_INT(SHL, WITH_INT(SHR, bits, sign_place), 31);
  return uop_bitcast(pool, places ? uop_binary(pool, OP_OR, wide, sign) : wide, DT_F32);
}

// The pattern of the nearest magnitude, as if the exponent's field had no end. Below the least
// normal value the field ends up as the leading bit, and more digits are dropped.
static const UOp *nearest_pattern(Pool *pool, const UOp *magnitude, DType from, DType to) {
  DType bits = magnitude->dtype;
  int fraction = float_layouts[from].fraction_bits, rebias = float_bias(from) - float_bias(to);
  if (!float_layouts[to].fraction_bits) { // a tie between powers of two rounds up
    const UOp *field =
        WITH_INT(SHR, WITH_INT(ADD, magnitude, INT64_C(1) << (fraction - 1)), fraction);
    const UOp *is_least = WITH_INT(LT, magnitude, float_encode(from, 1.5 * float_decode(to, 0)));
    return uop_where(pool, is_least, uop_int(pool, bits, 0), WITH_INT(SUB, field, rebias));
  }
  const UOp *field = WITH_INT(MIN, WITH_INT(SHR, magnitude, fraction), rebias + 1);
  const UOp *digits =
      uop_binary(pool, OP_SUB, magnitude, WITH_INT(SHL, WITH_INT(SUB, field, 1), fraction));
  const UOp *usual = uop_int(pool, bits, rebias + 1 + fraction - float_layouts[to].fraction_bits);
  const UOp *dropped = WITH_INT(MIN, uop_binary(pool, OP_SUB, usual, field), dtype_bits(bits) - 1);
  const UOp *half = uop_binary(pool, OP_SHL, uop_int(pool, bits, 1), WITH_INT(SUB, dropped, 1));
  const UOp *is_odd = WITH_INT(AND, uop_binary(pool, OP_SHR, digits, dropped), 1);
  digits =
      uop_binary(pool, OP_ADD, uop_binary(pool, OP_ADD, digits, WITH_INT(SUB, half, 1)), is_odd);
  return uop_binary(pool, OP_SHR, digits, dropped);
}

// An f32 or an f64 that rounds to the same storage value. A whole number that f32 would round is
// past every format but the scale's, where only its first two bits count.
static const UOp *as_wide_float(Pool *pool, const UOp *x, DType to) {
  if (dtype_in(x->dtype, INTEGERS) && !float_layouts[to].fraction_bits) {
    x = WITH_INT(MAX, x, 0);
    x = uop_binary(pool, OP_AND, x, uop_unary(pool, OP_NOT, WITH_INT(SHR, x, 2)));
  }
  return x->dtype == DT_F64 ? x : uop_cast(pool, x, DT_F32);
}

static const UOp *encode_float(Pool *pool, const UOp *x, DType dtype, bool saturates) {
  const FloatLayout *layout = &float_layouts[dtype];
  x = as_wide_float(pool, x, dtype);
  DType from = x->dtype, unsigned_dtype = from == DT_F64 ? DT_U64 : DT_U32;
  int last = dtype_bits(from) - 1;
  const UOp *bits = uop_bitcast(pool, x, unsigned_dtype), *sign = WITH_INT(SHR, bits, last);
  const UOp *magnitude = WITH_INT(AND, bits, UINT64_MAX >> (64 - last));
  // The pattern after the largest is the infinity, or the NaN where there is none.
  bool has_special = !saturates && layout->top != TOP_FINITE;
  const UOp *pattern = WITH_INT(MIN, nearest_pattern(pool, magnitude, from, dtype),
                                float_encode(dtype, float_largest(dtype)) + has_special);
  const UOp *nan = uop_int(pool, unsigned_dtype, (int64_t)float_encode(dtype, NAN));
  if (layout->fraction_bits)
    pattern = uop_binary(pool, OP_OR, pattern,
                         WITH_INT(SHL, sign, layout->fraction_bits + layout->exponent_bits));
  else
    pattern =
        uop_where(pool, uop_binary(pool, OP_OR, WITH_INT(NE, sign, 0), WITH_INT(EQ, magnitude, 0)),
                  saturates ? uop_int(pool, unsigned_dtype, 0) : nan, pattern);
  const UOp *is_number = WITH_INT(LE, magnitude, float_encode(from, INFINITY));
  return uop_cast(pool, uop_where(pool, is_number, pattern, nan), DT_U8);
}

// Casts to `carrier`, which holds every whole number in `range`.
static const UOp *clamped(Pool *pool, const UOp *x, Interval range, DType carrier) {
  if (x->dtype == DT_BOOL) return uop_cast(pool, x, carrier);
  if (!dtype_in(x->dtype, FLOATS)) {
    Interval own = interval_of_dtype(x->dtype);
    return uop_cast(
        pool,
        WITH_INT(MIN, WITH_INT(MAX, x, wide_max(range.lo, own.lo)), wide_min(range.hi, own.hi)),
        carrier);
  }
  // The least value and one past the greatest are powers of two, which a float holds exactly.
  x = uop_cast(pool, x, dtype_accumulator(x->dtype));
  const UOp *is_low = uop_binary(pool, OP_LE, x, uop_float(pool, x->dtype, (double)range.lo));
  const UOp *is_high =
      uop_binary(pool, OP_LE, uop_float(pool, x->dtype, (double)(range.hi + 1)), x);
  return uop_where(pool, is_low, uop_int(pool, carrier, (int64_t)range.lo),
                   uop_where(pool, is_high, uop_int(pool, carrier, (int64_t)range.hi),
                             uop_cast(pool, x, carrier)));
}

const UOp *storage_encode(Pool *pool, const UOp *x, DType dtype, bool saturates) {
  if (holds_floats(dtype)) return encode_float(pool, x, dtype, saturates);
  x = saturates ? clamped(pool, x, storage_integer_range(dtype), DT_I8) : uop_cast(pool, x, DT_I8);
  return WITH_INT(AND, uop_bitcast(pool, x, DT_U8), bit_mask(dtype));
}

const UOp *saturating_cast(Pool *pool, const UOp *x, DType dtype) {
  if (dtype_in(dtype, INTEGERS)) return clamped(pool, x, interval_of_dtype(dtype), dtype);
  x = uop_cast(pool, x, dtype);
  if (dtype == DT_BOOL) return x;
  x = uop_binary(pool, OP_MAX, x, uop_float(pool, dtype, -float_largest(dtype)));
  return uop_binary(pool, OP_MIN, x, uop_float(pool, dtype, float_largest(dtype)));
}
