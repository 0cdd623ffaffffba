// Probes for sums, matmuls and convolutions. Their terms are integers times one power of two, and
// no partial sum needs more bits than the accumulator has, so every order gives the same result.
#include <sys/param.h>

#include "oracle/probes/plan/recipes.h"
#include "oracle/reference/intervals/accumulation.h"

// The largest term is near 2^10, which leaves room for 23 bits below it among f16's normal numbers.
enum { LARGE_EXPONENT = 10 };

typedef struct {
  SumOperands of;
  ProbeId probe;
  uint64_t seed;
  int bits; // of an accumulator that the profile holds to exact sums
  int side; // the operand that is being filled
} Terms;

static uint64_t word(const Terms *t, int side, int64_t line, int64_t k) {
  return lines_draw(t->seed + side, line, k);
}

static int64_t mirror(const Terms *t, int64_t k) { return t->of.depth - 1 - k; }

static int64_t pair_of(const Terms *t, int64_t k) { return k < mirror(t, k) ? k : mirror(t, k); }

static double unit(const Terms *t, int side, int exponent) {
  return ldexp(1, grid_clamp(t->of.grids[side], exponent));
}

// The second operand is scaled so that results are near 1, which suits the ops that follow.
static double signs(const Terms *t, int side, int64_t line, int64_t k) {
  double terms = (double)t->of.depth * (double)t->of.taps, room = ldexp(1, t->bits);
  uint64_t drawn = word(t, side, line, k);
  if (side == 1) return sign_from(drawn) * unit(t, 1, -ilogb(terms) / 2);
  if (terms > room) return (k + line) % (int64_t)ceil(terms / room) ? 0 : sign_from(drawn);
  // A narrow result would round a change of 1 away if it were any larger.
  bool varies = 3 * terms <= room && !is_narrow_float(t->of.result);
  return sign_from(drawn) * (varies ? (double)(1 + (drawn >> 8) % 3) : 1);
}

// Lines take turns. One kind has a single term with every bit. The other has some 64 wide terms
// among ones, so that the result needs rounding and every block of the sum has a wide term.
static double wide(const Terms *t, int side, int64_t line, int64_t k) {
  enum { WIDE_TERMS = 64, SPARE_BITS = 11 };
  uint64_t drawn = word(t, side, line, k);
  if (side != (t->probe.kind == PROBE_WIDE_SECOND)) return sign_from(drawn);
  int bits = MIN(t->of.grids[side].precision, t->bits);
  int64_t nth = line + t->probe.round * (t->of.lines[side].count / (side ? t->of.taps : 1));
  double scale = unit(t, side, 1 - bits);
  if (nth % 2 == 0)
    return k == lines_edge(t->of.depth, nth / 2, t->seed) ? odd_from(drawn, bits) * scale : 0;
  if (t->bits > SPARE_BITS && (drawn >> 32) % t->of.depth < WIDE_TERMS)
    return odd_from(drawn, MIN(bits, t->bits - SPARE_BITS)) * scale;
  return t->of.depth < ldexp(1, t->bits - 1) ? sign_from(drawn) * scale : 0;
}

// Term k cancels its mirror image, but for a few. The outermost pair is as large as the accumulator
// allows, and the second operand takes over what the first has no range for.
static double cancel(const Terms *t, int side, int64_t line, int64_t k) {
  enum { SURVIVORS = 3 };
  const Grid *grid = &t->of.grids[0];
  int span = t->bits - 2, small = grid_clamp(*grid, LARGE_EXPONENT - span);
  int large = grid_clamp(*grid, small + span);
  int64_t pair = pair_of(t, k);
  double sign = sign_from(word(t, side, line, pair));
  if (side == 1) {
    int rest = t->of.count == 2 ? small + span - large : 0;
    int base = t->of.count == 2 ? MIN(0, t->of.grids[1].most - rest) : 0;
    return (k == pair ? sign : -sign) * (t->of.count == 2 ? unit(t, 1, base + !pair * rest) : 1);
  }
  if (pair == 0) return ldexp(sign, large);
  int64_t inner_pairs = t->of.depth / 2 - 1;
  bool survives = false;
  for (int i = 0; inner_pairs > 0 && i < SURVIVORS; i++)
    survives |= pair == 1 + (int64_t)(word(t, side, line, -1 - i) % inner_pairs);
  if (survives) return k == pair ? ldexp(sign, small) : 0;
  return t->of.depth < ldexp(1, t->bits) || k == mirror(t, k) ? ldexp(sign, small) : 0;
}

// One pair of terms a result, a * b and -a * (b - 1), of which only a remains.
static double products(const Terms *t, int side, int64_t line, int64_t k) {
  int bits = MIN(t->of.grids[side].precision, t->bits / 2);
  int64_t pair = pair_of(t, k);
  if (side == 0 && pair != lines_edge(t->of.depth / 2, line, t->seed)) return 0;
  double factor = odd_from(word(t, side, line, pair), bits);
  if (side == 1 && k != pair) factor = copysign(1, factor) - factor;
  return factor * unit(t, side, side ? 0 : 1 - bits);
}

// The small terms follow the large one at a stride that varies, so that in some line they meet it
// one by one in the same lane of a vector.
static double drift(const Terms *t, int side, int64_t line, int64_t k) {
  enum { SMALL_TERMS = 16, STRIDES = 4 };
  if (side == 1) return 1;
  if (pair_of(t, k) == 0) return ldexp(k ? -1 : 1, LARGE_EXPONENT);
  int64_t stride = INT64_C(1) << 2 * (line % STRIDES);
  while (stride > 1 && stride * SMALL_TERMS >= t->of.depth - 1) stride /= 2;
  bool is_small = k % stride == 0 && k / stride <= SMALL_TERMS;
  return is_small ? ldexp(15.0 / 16, LARGE_EXPONENT + 1 - t->bits) : 0;
}

static double factor(const Terms *t, int side, int64_t line, int64_t k) {
  switch (t->probe.kind) {
  case PROBE_SIGNS: return signs(t, side, line, k);
  case PROBE_CANCEL: return cancel(t, side, line, k);
  case PROBE_PRODUCTS: return products(t, side, line, k);
  case PROBE_DRIFT: return drift(t, side, line, k);
  default: return wide(t, side, line, k);
  }
}

static double entry(const void *context, int64_t line, int64_t k) {
  const Terms *t = context;
  int64_t taps = t->of.taps;
  if (k >= t->of.depth) line += k / t->of.depth * t->of.lines[t->side].count, k %= t->of.depth;
  if (t->of.count == 1)
    return factor(t, 0, line, k) * (t->probe.kind == PROBE_CANCEL ? cancel(t, 1, line, k) : 1);
  if (t->side == 0 || taps == 1 || t->probe.kind == PROBE_SIGNS) return factor(t, t->side, line, k);
  // With one tap for each output channel, a result of a convolution is a single sum. The first
  // channel has the middle tap, which padding seldom reaches.
  int64_t channel = line / taps;
  return line % taps == (channel + taps / 2) % taps ? factor(t, 1, channel, k) : 0;
}

static int exact_bits(const SumOperands *of, const Recipe *recipe) {
  unsigned freedoms = recipe->profile->freedoms & ~FREEDOM_INEXACT_SUMS;
  if (freedoms & FREEDOM_TENSOR_CORES && of->result != DT_F64)
    freedoms |= FREEDOM_TRUNCATING_ACCUMULATOR;
  Accumulator accumulator =
      accumulator_for(of->result, (Rounding){&encoding_formats[of->result], freedoms, false});
  if (freedoms & FREEDOM_FP8_ACCUMULATOR && dtype_is_storage(of->lines[0].type.dtype))
    accumulator = accumulator_for_fp8(accumulator);
  return -ilogb(accumulator.grain);
}

static bool applies(const Terms *t, const Recipe *recipe) {
  const SumOperands *of = &t->of;
  bool has_first = of->grids[0].precision, has_second = of->grids[1].precision;
  bool has_all = has_first && (has_second || of->count == 1), is_first = !t->probe.round;
  switch (t->probe.kind) {
  case PROBE_SIGNS: return is_first && (has_first || has_second);
  case PROBE_WIDE_FIRST: return has_all && recipe_has_round(recipe, of->lines[0].count, 2);
  case PROBE_WIDE_SECOND:
    return has_second && recipe_has_round(recipe, of->lines[1].count / of->taps, 2);
  case PROBE_CANCEL: return is_first && has_all && of->depth >= 3;
  // The wide probes already show the product of an operand as wide as the accumulator.
  case PROBE_PRODUCTS:
    return is_first && has_first && has_second && of->depth >= 2 &&
           2 * of->grids[0].precision <= t->bits;
  case PROBE_DRIFT:
    return is_first && has_all && of->depth >= 8 &&
           t->bits == encoding_formats[inner_dtype(of->result)].precision &&
           grid_holds(of->grids[0], drift(t, 0, 0, 1));
  default: return false;
  }
}

void recipe_for_sums(const Recipe *recipe) {
  Terms terms = {.probe = recipe->probe, .seed = recipe->seed};
  if (!sum_operands_of(recipe->demands->routes, recipe->node, &terms.of)) return;
  terms.bits = exact_bits(&terms.of, recipe);
  if (!applies(&terms, recipe)) return;
  for (; terms.side < terms.of.count; terms.side++)
    if (terms.of.grids[terms.side].precision)
      recipe_demand(recipe, terms.of.values[terms.side], &terms.of.lines[terms.side], entry,
                    &terms);
  if (recipe->probe.kind != PROBE_SIGNS) recipe_clear_passage(recipe);
}
