// Float instructions, conversions and comparisons. An approximate instruction gives the value
// nearest to the exact one, which is within any error that NVIDIA documents for it.
#include <fenv.h>
#include <math.h>

#include "engine/backends/cuda/ptx/instruction.h"
#include "engine/uop/scalar.h"

static DType dtype_of(PtxType type) {
  return type == PTX_F16 ? DT_F16 : type == PTX_BF16 ? DT_BF16 : type == PTX_F32 ? DT_F32 : DT_F64;
}

static uint64_t sign_bit(PtxType type) { return UINT64_C(1) << (ptx_bits(type) - 1); }

double ptx_float_value(PtxType type, uint64_t bits) {
  return scalar_from_bits(dtype_of(type), ptx_extend(type, bits)).f;
}

uint64_t ptx_float_bits(PtxType type, long double value, PtxRounding rounding) {
  if (isnan(value)) return sign_bit(type) - 1;
  Scalar nearest = scalar_round(dtype_of(type), value);
  uint64_t bits = scalar_to_bits(dtype_of(type), nearest);
  if (rounding == ROUND_NEAREST || nearest.f == value) return bits;
  // Neighbouring floats of one sign have neighbouring bits.
  bool is_farther = fabsl(nearest.f) > fabsl(value);
  bool wants_farther = rounding == (value < 0 ? ROUND_DOWN : ROUND_UP);
  return bits + wants_farther - is_farther;
}

static uint64_t flushed(const PtxInstr *instr, PtxType type, uint64_t bits) {
  bool flushes = instr->modifiers & MOD_FTZ &&
                 (type == PTX_F32 || (type == PTX_F64 && instr->modifiers & MOD_APPROX));
  if (!flushes) return bits;
  uint64_t exponent = type == PTX_F32 ? 0x7f800000 : UINT64_C(0x7ff) << 52;
  return bits & exponent ? bits : bits & sign_bit(type);
}

static double operand(const PtxInstr *instr, PtxType type, uint64_t bits) {
  return ptx_float_value(type, flushed(instr, type, bits));
}

static uint64_t finished(const PtxInstr *instr, long double value, PtxRounding rounding) {
  if (instr->modifiers & MOD_SAT) value = value > 1 ? 1 : value > 0 ? value : 0;
  return flushed(instr, instr->type, ptx_float_bits(instr->type, value, rounding));
}

// Volatile keeps the arithmetic between the two changes of the rounding mode.
#define DEFINE_IEEE(name, type, fused, root)                      \
  static double name(PtxOp op, const double *x) {                 \
    volatile type a = (type)x[0], b = (type)x[1], c = (type)x[2]; \
    volatile type result = op == PTX_ADD    ? a + b               \
                           : op == PTX_SUB  ? a - b               \
                           : op == PTX_MUL  ? a * b               \
                           : op == PTX_DIV  ? a / b               \
                           : op == PTX_RCP  ? 1 / a               \
                           : op == PTX_SQRT ? root(a)             \
                                            : fused(a, b, c);     \
    return result;                                                \
  }
DEFINE_IEEE(ieee_single, float, fmaf, sqrtf)
DEFINE_IEEE(ieee_double, double, fma, sqrt)

static double ieee(const PtxInstr *instr, const double *x) {
  static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  if (instr->rounding != ROUND_NEAREST) fesetround(modes[instr->rounding]);
  double result = (instr->type == PTX_F32 ? ieee_single : ieee_double)(instr->op, x);
  if (instr->rounding != ROUND_NEAREST) fesetround(FE_TONEAREST);
  return result;
}

// A NaN loses to a number unless the instruction says .NaN, and -0 is less than +0.
static double extreme(const PtxInstr *instr, double a, double b) {
  if (isnan(a) || isnan(b)) return instr->modifiers & MOD_NAN ? NAN : isnan(a) ? b : a;
  bool is_less = a < b || (a == b && signbit(a));
  return is_less == (instr->op == PTX_MIN) ? a : b;
}

static double evaluate(const PtxInstr *instr, const double *x) {
  switch (instr->op) {
  case PTX_MIN:
  case PTX_MAX: return extreme(instr, x[0], x[1]);
  case PTX_RSQRT: return 1 / sqrt(x[0]);
  case PTX_EX2: return exp2(x[0]);
  case PTX_LG2: return log2(x[0]);
  case PTX_SIN: return sin(x[0]);
  case PTX_COS: return cos(x[0]);
  case PTX_TANH: return tanh(x[0]);
  case PTX_DIV:
    // It multiplies by a reciprocal, which is flushed for so large a divisor.
    if (instr->modifiers & MOD_APPROX && fabs(x[1]) > 0x1p126) return x[0] * copysign(0, x[1]);
    return ieee(instr, x);
  default: return ieee(instr, x);
  }
}

uint64_t ptx_float(const PtxInstr *instr, const uint64_t *source) {
  PtxType type = instr->type;
  uint64_t sign = sign_bit(type), first = flushed(instr, type, source[0]);
  if (instr->op == PTX_ABS) return first & ~sign;
  if (instr->op == PTX_NEG) return first ^ sign;
  if (instr->op == PTX_COPYSIGN) return (first & sign) | (source[1] & ~sign);

  // These two read, and give, only the upper half of a double.
  bool is_coarse = type == PTX_F64 && instr->modifiers & MOD_APPROX && instr->modifiers & MOD_FTZ;
  uint64_t kept = is_coarse ? UINT64_MAX << 32 : UINT64_MAX;
  double x[3] = {0};
  for (int i = 0; i < instr->count - 1; i++) x[i] = operand(instr, type, source[i]);
  if (is_coarse && !isnan(x[0])) x[0] = ptx_float_value(type, first & kept);
  return finished(instr, evaluate(instr, x), ROUND_NEAREST) & kept;
}

static long double whole_value(PtxType type, uint64_t bits) {
  uint64_t extended = ptx_extend(type, bits);
  return ptx_kind(type) == TYPE_SIGNED ? (long double)(int64_t)extended : (long double)extended;
}

static uint64_t saturated(PtxType type, long double value) {
  bool is_signed = ptx_kind(type) == TYPE_SIGNED;
  uint64_t most = UINT64_MAX >> (64 - ptx_bits(type) + is_signed), least = is_signed ? ~most : 0;
  if (value >= most) return most;
  if (value <= (int64_t)least) return least;
  return value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
}

static uint64_t convert_number(const PtxInstr *instr, uint64_t source) {
  PtxType to = instr->type, from = instr->from;
  if (!ptx_is_float(from) && !ptx_is_float(to) && !(instr->modifiers & MOD_SAT))
    return ptx_extend(to, ptx_extend(from, source));
  long double value = ptx_is_float(from) ? operand(instr, from, source) : whole_value(from, source);
  if (instr->modifiers & MOD_TO_WHOLE) {
    static double (*const to_whole[])(double) = {rint, trunc, floor, ceil};
    value = to_whole[instr->rounding]((double)value);
  }
  if (ptx_is_float(to)) return finished(instr, value, instr->rounding);
  // A NaN gives 0, except that it gives the top bit alone when either type has 64 bits.
  if (isnan(value)) return from == PTX_F64 || ptx_bits(to) == 64 ? ptx_extend(to, sign_bit(to)) : 0;
  return saturated(to, value);
}

// Adding half of the last kept bit to the magnitude rounds a tie away from zero. A NaN is only cut,
// as in the machine code that ptxas makes of this.
static uint64_t to_tf32(uint64_t bits) {
  enum { DROPPED = 13 };
  if (isfinite(ptx_float_value(PTX_F32, bits))) bits += 1 << (DROPPED - 1);
  return (uint32_t)bits >> DROPPED << DROPPED;
}

static MmaFormat member_of_pair(PtxType pair) { return pair == PTX_E4M3X2 ? MMA_E4M3 : MMA_E5M2; }

static uint64_t to_fp8(PtxType pair, uint64_t bits) {
  return mma_encode_saturating(member_of_pair(pair), ptx_float_value(PTX_F32, bits));
}

static uint64_t fp8_to_f16(PtxType pair, uint64_t bits) {
  return ptx_float_bits(PTX_F16, mma_decode(member_of_pair(pair), (uint8_t)bits).value,
                        ROUND_NEAREST);
}

uint64_t ptx_convert(const PtxInstr *instr, const uint64_t *source) {
  PtxType to = instr->type, from = instr->from;
  if (to == PTX_TF32) return to_tf32(source[0]);
  // The first source goes to the upper half.
  if (ptx_is_fp8_pair(to)) return to_fp8(to, source[0]) << 8 | to_fp8(to, source[1]);
  if (ptx_is_fp8_pair(from))
    return fp8_to_f16(from, source[0] >> 8) << 16 | fp8_to_f16(from, source[0]);
  return convert_number(instr, source[0]);
}

#define OUTCOME(a, b) \
  ((a) < (b) ? IF_LESS : (a) == (b) ? IF_EQUAL : (a) > (b) ? IF_GREATER : IF_UNORDERED)

bool ptx_compare(const PtxInstr *instr, uint64_t a, uint64_t b) {
  PtxType type = instr->type;
  if (ptx_is_float(type)) {
    double x = operand(instr, type, a), y = operand(instr, type, b);
    return instr->comparison & OUTCOME(x, y);
  }
  uint64_t bias = ptx_kind(type) == TYPE_SIGNED ? sign_bit(PTX_S64) : 0;
  uint64_t x = ptx_extend(type, a) + bias, y = ptx_extend(type, b) + bias;
  return instr->comparison & OUTCOME(x, y);
}
