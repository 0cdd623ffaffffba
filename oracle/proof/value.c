#include "oracle/proof/value.h"

#include <inttypes.h>
#include <math.h>
#include <mpfr.h>

#include "oracle/reference/numbers/encoding.h"

static DType layout_of(DType dtype) {
  return dtype == DT_INDEX ? DT_I64 : dtype == DT_INDEX32 ? DT_I32 : dtype;
}

Wide value_least(DType dtype) { return least_of(layout_of(dtype)); }
Wide value_greatest(DType dtype) { return largest_of(layout_of(dtype)); }

Value value_of_bits(DType dtype, uint64_t bits) {
  if (dtype_in(dtype, FLOATS)) return (Value){.f = encoding_decode(dtype, bits & mask_of(dtype))};
  return (Value){.i = integer_of(layout_of(dtype), bits)};
}

Value value_of_number(DType dtype, long double number) {
  if (dtype_in(dtype, FLOATS)) return (Value){.f = encoding_nearest(dtype, number)};
  return value_of_bits(dtype, (uint64_t)(Wide)number);
}

Value value_of_scalar(DType dtype, Scalar scalar) {
  return dtype_in(dtype, FLOATS) ? (Value){.f = scalar.f} : value_of_bits(dtype, scalar.u);
}

Scalar value_to_scalar(DType dtype, Value value) {
  return dtype_in(dtype, FLOATS) ? (Scalar){.f = value.f} : (Scalar){.u = (uint64_t)value.i};
}

bool value_same(DType dtype, Value a, Value b) {
  if (!dtype_in(dtype, FLOATS)) return a.i == b.i;
  return isnan(a.f) ? isnan(b.f) : bits_of_double(a.f) == bits_of_double(b.f);
}

const char *value_text(Arena *arena, DType dtype, Value value) {
  if (dtype == DT_BOOL) return value.i ? "true" : "false";
  if (!dtype_in(dtype, FLOATS))
    return value.i < 0 ? arena_printf(arena, "%" PRId64, (int64_t)value.i)
                       : arena_printf(arena, "%" PRIu64, (uint64_t)value.i);
  if (isnan(value.f)) return "nan";
  bool is_short = fabs(value.f) < 1e6 && value.f == trunc(value.f);
  return arena_printf(arena, is_short ? "%.1f" : "%.17g", value.f);
}

static Wide quotient(Wide a, Wide b, bool rounds_down) {
  if (b == 0) return 0;
  Wide toward_zero = a / b, rest = a - toward_zero * b;
  return toward_zero - (rounds_down && (b > 0 ? rest < 0 : rest > 0));
}

static Wide exact(Op op, Wide a, Wide b) {
  switch (op) {
  case OP_NEG: return -a;
  case OP_ABS: return a < 0 ? -a : a;
  case OP_NOT: return -1 - a;
  case OP_LOG2: return a > 1 ? 1 + exact(op, a / 2, b) : 0;
  case OP_ADD: return a + b;
  case OP_SUB: return a - b;
  case OP_MUL: return (Wide)((unsigned __int128)a * b); // two u64s need the sign bit too
  case OP_DIV:
  case OP_CDIV: return quotient(a, b, op == OP_DIV);
  case OP_MOD:
  case OP_CMOD: return a - quotient(a, b, op == OP_MOD) * b;
  case OP_MAX: return a > b ? a : b;
  case OP_MIN: return a < b ? a : b;
  case OP_SHL: return a * ((Wide)1 << b);
  case OP_SHR: return quotient(a, (Wide)1 << b, true);
  case OP_AND: return a & b;
  case OP_OR: return a | b;
  case OP_XOR: return a ^ b;
  case OP_LT: return a < b;
  case OP_LE: return a <= b;
  case OP_EQ: return a == b;
  case OP_NE: return a != b;
  default: UNREACHABLE("%s has no meaning on whole numbers", op_info[op].name);
  }
}

bool value_exact(Op op, Wide a, Wide b, Wide *result) {
  if (op == OP_MUL && __builtin_mul_overflow(a, b, result)) return false;
  *result = exact(op, a, b);
  return *result >> 120 == 0 || *result >> 120 == -1;
}

static Value fit(DType dtype, Wide number, Effects *effects) {
  Value wrapped = value_of_bits(dtype, (uint64_t)number);
  effects->overflowed |= dtype_in(dtype, INDICES) && wrapped.i != number;
  return wrapped;
}

static Value apply_whole(Op op, DType from, DType to, const Value *x, Effects *effects) {
  Wide a = x[0].i, b = op_info[op].least_sources > 1 ? x[1].i : 0;
  if (op == OP_MULACC) return fit(to, (Wide)((unsigned __int128)a * b + x[2].i), effects);
  if (op == OP_LOG2) a = (uint64_t)a & mask_of(layout_of(from));
  if (op == OP_DIV || op == OP_MOD || op == OP_CDIV || op == OP_CMOD)
    effects->unspecified |= b == 0 || (b == -1 && a == value_least(from));
  if (op == OP_SHL || op == OP_SHR) {
    effects->unspecified |= b < 0 || b >= dtype_bits(from);
    b = exact(OP_MOD, b, dtype_bits(from));
  }
  return fit(to, exact(op, a, b), effects);
}

static int (*const unary[OP_COUNT])(mpfr_ptr, mpfr_srcptr,
                                    mpfr_rnd_t) = {[OP_NEG] = mpfr_neg,
                                                   [OP_ABS] = mpfr_abs,
                                                   [OP_SQRT] = mpfr_sqrt,
                                                   [OP_TRUNC] = mpfr_rint_trunc,
                                                   [OP_FLOOR] = mpfr_rint_floor,
                                                   [OP_CEIL] = mpfr_rint_ceil,
                                                   [OP_ROUND] = mpfr_rint_roundeven,
#define X(op, spelling, least, most, dtypes, properties, function) [OP_##op] = mpfr_##function,
                                                   LIBM_OPS(X)
#undef X
};

static int (*const binary[OP_COUNT])(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t) = {
    [OP_ADD] = mpfr_add, [OP_SUB] = mpfr_sub, [OP_MUL] = mpfr_mul,     [OP_PRODUCT] = mpfr_mul,
    [OP_DIV] = mpfr_div, [OP_POW] = mpfr_pow, [OP_ATAN2] = mpfr_atan2, [OP_FMOD] = mpfr_fmod,
};

static Value round_to(DType dtype, long double number, Effects *effects) {
  Value rounded = value_of_number(dtype, number);
  effects->inexact |= rounded.f != number || !isfinite(rounded.f);
  return rounded;
}

// Rounds to odd with bits to spare, after which rounding to the dtype is as if done once.
static Value round_once(Op op, DType dtype, const Value *x, Effects *effects) {
  MPFR_DECL_INIT(a, 53);
  MPFR_DECL_INIT(b, 53);
  MPFR_DECL_INIT(c, 53);
  MPFR_DECL_INIT(result, 63);
  mpfr_set_d(a, x[0].f, MPFR_RNDN);
  if (!unary[op]) mpfr_set_d(b, x[1].f, MPFR_RNDN);
  if (op == OP_MULACC) mpfr_set_d(c, x[2].f, MPFR_RNDN);
  int inexact = unary[op]    ? unary[op](result, a, MPFR_RNDZ)
                : binary[op] ? binary[op](result, a, b, MPFR_RNDZ)
                             : mpfr_fma(result, a, b, c, MPFR_RNDZ);
  if (inexact && mpfr_min_prec(result) < mpfr_get_prec(result))
    (inexact < 0 ? mpfr_nextabove : mpfr_nextbelow)(result);
  return round_to(dtype, mpfr_get_ld(result, MPFR_RNDN), effects);
}

static Value extreme(Op op, double a, double b, Effects *effects) {
  bool negative_zero = effects->ties & 1;
  effects->ties >>= 1;
  if (isnan(a) || isnan(b)) return (Value){.f = NAN};
  if (a == 0 && b == 0) return (Value){.f = negative_zero ? -0.0 : 0.0};
  return (Value){.f = (op == OP_MAX ? a > b : a < b) ? a : b};
}

static Value apply_float(Op op, DType dtype, const Value *x, Effects *effects) {
  switch (op) {
  case OP_LT: return (Value){.i = x[0].f < x[1].f};
  case OP_LE: return (Value){.i = x[0].f <= x[1].f};
  case OP_EQ: return (Value){.i = x[0].f == x[1].f};
  case OP_NE: return (Value){.i = x[0].f != x[1].f};
  case OP_MAX:
  case OP_MIN: return extreme(op, x[0].f, x[1].f, effects);
  default: return round_once(op, dtype, x, effects);
  }
}

static Value cast(DType from, DType to, Value x, Effects *effects) {
  long double number = dtype_in(from, FLOATS) ? x.f : (long double)x.i;
  if (to == DT_BOOL) return (Value){.i = number != 0};
  if (dtype_in(to, FLOATS)) return round_to(to, number, effects);
  if (!dtype_in(from, FLOATS)) return value_of_bits(to, (uint64_t)x.i);
  number = truncl(number);
  bool fits = number >= (long double)value_least(to) && number <= (long double)value_greatest(to);
  effects->unspecified |= !fits;
  return (Value){.i = fits ? (Wide)number : 0};
}

static Value bitcast(DType from, DType to, Value x, Effects *effects) {
  if (!dtype_in(from, FLOATS)) return value_of_bits(to, (uint64_t)x.i);
  effects->unspecified |= isnan(x.f) != 0;
  return value_of_bits(to, encoding_encode(from, x.f));
}

Value value_apply(Op op, DType from, DType to, const Value *operands, Effects *effects) {
  if (op == OP_WHERE) return operands[0].i ? operands[1] : operands[2];
  if (op == OP_CAST) return cast(from, to, operands[0], effects);
  if (op == OP_BITCAST) return bitcast(from, to, operands[0], effects);
  return dtype_in(from, FLOATS) ? apply_float(op, from, operands, effects)
                                : apply_whole(op, from, to, operands, effects);
}

static void add_edge(Arena *arena, Values *edges, DType dtype, long double number) {
  for (int sign = 1; sign >= -1; sign -= 2) {
    Value value = value_of_number(dtype, sign * number);
    bool is_new = true;
    for (int i = 0; i < edges->count; i++) is_new &= !value_same(dtype, edges->items[i], value);
    if (is_new) LIST_PUSH(arena, edges, value);
  }
}

Values value_edges(Arena *arena, DType dtype) {
  static const int small[] = {0, 1, 2, 3, 4, 6, 12}, powers[] = {3, 5, 7, 8, 15, 16, 31, 32, 63};
  Values edges = {0};
  for (int i = 0; i < COUNT_OF(small); i++) add_edge(arena, &edges, dtype, small[i]);
  for (int i = 0; i < COUNT_OF(powers); i++)
    for (int offset = -1; offset <= 1; offset++)
      add_edge(arena, &edges, dtype, ldexpl(1, powers[i]) + offset);
  if (!dtype_in(dtype, FLOATS)) return edges;
  const FloatFormat *format = &encoding_formats[dtype];
  const double specials[] = {0.1,
                             0.5,
                             1.5,
                             2.5,
                             1 - format->unit,
                             1 + 2 * format->unit,
                             format->least,
                             format->least_normal,
                             format->largest,
                             INFINITY,
                             NAN};
  for (int i = 0; i < COUNT_OF(specials); i++) add_edge(arena, &edges, dtype, specials[i]);
  return edges;
}
