// Choosing numbers: literals, and the elements of inputs.
#include <math.h>

#include "fuzz/generate/generator.h"
#include "oracle/reference/numbers/encoding.h"

typedef struct {
  int precision, max_exponent;
} FloatLimits;

static FloatLimits format_of(DType dtype) {
  return (FloatLimits){encoding_formats[dtype].precision, 1 - encoding_formats[dtype].min_exponent};
}

// The number that the low bits of `bits` are in an integer dtype or bool.
static Literal wrapped(DType dtype, uint64_t bits) {
  if (dtype == DT_BOOL) return literal_bool(bits & 1);
  int spare = 64 - bits_of(dtype);
  if (dtype_info[dtype].kind == KIND_SIGNED)
    return literal_integer((int64_t)(bits << spare) >> spare);
  return literal_integer(bits << spare >> spare);
}

// `steps` quarters in a float dtype, and that many units in any other.
static Literal stepped(DType dtype, int64_t steps) {
  if (dtype == DT_F8E8M0) return literal_float(ldexp(1, (int)(steps % 64) / 3));
  if (is_float(dtype)) return literal_float((double)steps / 4);
  return wrapped(dtype, dtype_info[dtype].kind == KIND_UNSIGNED && steps < 0 ? -steps : steps);
}

static double float_edge(Generator *g, DType dtype) {
  FloatLimits format = format_of(dtype);
  double epsilon = ldexp(1, 1 - format.precision), normal = ldexp(1, 1 - format.max_exponent);
  switch (below(g, 12)) {
  case 0: return NAN;
  case 1: return INFINITY;
  case 2:
  case 3: return 0;
  case 4: return ldexp(2 - epsilon, format.max_exponent);
  case 5: return normal * ONE_OF(g, double, 1, 0.5, epsilon, 1 - epsilon);
  case 6: return 1 + ONE_OF(g, double, epsilon, -epsilon / 2);
  case 7: return 1 / epsilon + ONE_OF(g, double, -0.5, 0, 1); // where fractions end
  case 8: return ONE_OF(g, double, 0.5, 1.5, 2.5, 0.5 - epsilon / 4);
  case 9: return ONE_OF(g, double, 127, 128, 255, 256, 32768, 65504, 65520, 0x1p31, 0x1p32, 0x1p63);
  case 10: { // at or beside a tie in a narrower float, where rounding twice differs
    double tie = 1 + ONE_OF(g, double, 0x1p-8, 0x3p-8, 0x1p-11, 0x3p-11, 0x1p-24, 0x3p-24);
    return tie + epsilon * (double)between(g, -1, 1);
  }
  default: return ldexp(1.5, (int)between(g, -format.max_exponent, format.max_exponent));
  }
}

Literal gen_edge(Generator *g, DType dtype) {
  if (is_float(dtype)) {
    double edge = float_edge(g, dtype);
    return literal_float(chance(g, 40) && !isnan(edge) ? -edge : edge);
  }
  int bit = ONE_OF(g, int, 0, 7, 8, 15, 16, 24, 31, 32, 53, 63);
  if (bit >= bits_of(dtype) || chance(g, 40)) bit = bits_of(dtype) - 1;
  uint64_t edge = (UINT64_C(1) << bit) + between(g, -1, 1);
  return wrapped(dtype, chance(g, 20) ? UINT64_MAX : chance(g, 25) ? -edge : edge);
}

static Literal rough(Generator *g, DType dtype) {
  uint64_t bits = rng_bits(&g->rng);
  if (!is_float(dtype))
    return wrapped(dtype, chance(g, 30) ? bits >> between(g, 64 - bits_of(dtype), 63) : bits);
  int precision = format_of(dtype).precision;
  double fraction = (double)((int64_t)bits >> (63 - precision)) / (double)(INT64_C(1) << precision);
  return literal_float(fraction * ONE_OF(g, double, 0.125, 1, 1, 2, 4, 8));
}

static Literal wide(Generator *g, DType dtype) {
  Literal literal = rough(g, dtype);
  if (!is_float(dtype)) return literal;
  int reach = chance(g, 80) ? 12 : format_of(dtype).max_exponent - 3;
  return literal_float(ldexp((double)literal.value, (int)between(g, -reach, reach)));
}

static Literal from_any_binade(Generator *g, DType dtype) {
  FloatLimits format = format_of(dtype);
  int64_t steps = INT64_C(1) << (format.precision - 1);
  double significand = 1 + (double)below(g, steps) / (double)steps;
  int lowest = 2 - format.max_exponent - format.precision;
  return literal_float(ldexp(significand, (int)between(g, lowest, format.max_exponent)));
}

Literal gen_element(Generator *g, DType dtype, DataPattern pattern) {
  switch (pattern) {
  case DATA_ROUGH: return rough(g, dtype);
  case DATA_WIDE: return wide(g, dtype);
  case DATA_SWEEP: return from_any_binade(g, dtype);
  case DATA_POSITIVE: return stepped(dtype, between(g, 1, 16));
  case DATA_NEGATIVE: return stepped(dtype, between(g, -16, -1));
  case DATA_NONZERO: {
    int64_t magnitude = between(g, 1, 9);
    return stepped(dtype, chance(g, 40) ? -magnitude : magnitude);
  }
  case DATA_TIED:
    if (!is_float(dtype)) return stepped(dtype, between(g, -1, 2));
    return literal_float(ONE_OF(g, double, -1, -0.0, 0, 0.5, 1, 1, 2, 2));
  case DATA_SPECIAL:
    if (chance(g, 30)) return gen_edge(g, dtype);
    break;
  case DATA_FRIENDLY:
  case DATA_DISTINCT: break;
  }
  return stepped(dtype, between(g, -12, 13));
}

LiteralList gen_elements(Generator *g, DType dtype, int64_t count, DataPattern pattern) {
  LiteralList list = {ARENA_NEW(&g->graph->arena, Literal, count), (int)count, (int)count};
  if (pattern != DATA_DISTINCT) {
    for (int64_t i = 0; i < count; i++) list.items[i] = gen_element(g, dtype, pattern);
    return list;
  }
  int64_t first = dtype_info[dtype].kind == KIND_UNSIGNED ? 1 : -count / 2;
  for (int64_t i = 0; i < count; i++) {
    int64_t place = below(g, i + 1);
    list.items[i] = list.items[place];
    list.items[place] = stepped(dtype, first + i);
  }
  return list;
}

static Literal decimal(Generator *g) {
  static const char *const TEXTS[] = {"0.1", "-0.3", "1e-3", "1.442695", "3.14159", "0.7", "1e-5"};
  Literal literal;
  literal_parse(TEXTS[below(g, COUNT_OF(TEXTS))], &literal);
  return literal;
}

Literal gen_scalar(Generator *g, DType dtype) {
  if (chance(g, g->wild ? 25 : is_float(dtype) ? 3 : 10)) return gen_edge(g, dtype);
  if (!is_float(dtype)) {
    if (chance(g, 30)) return stepped(dtype, between(g, -20, 100));
    return wrapped(dtype, ONE_OF(g, int, 0, 1, 1, -1, 2, 2, -2, 3, 4, 5, 7, 8, 15, 16));
  }
  if (chance(g, 12)) return decimal(g);
  if (chance(g, 25)) return gen_element(g, dtype, DATA_FRIENDLY);
  return literal_float(ONE_OF(g, double, 0, -0.0, 1, 1, -1, 2, 2, -2, 0.5, 0.25, 3, 4));
}

Literal gen_divisor(Generator *g, DType dtype) {
  if (chance(g, 6)) return gen_edge(g, dtype);
  int64_t divisor = chance(g, 80) ? ONE_OF(g, int, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 10, 12, 16)
                                  : between(g, 2, 100);
  return stepped(dtype, chance(g, 25) ? -divisor : divisor);
}
