#include "oracle/reference/intervals/accumulation.h"

Accumulator accumulator_for(DType dtype, Rounding result) {
  unsigned freedoms = result.freedoms;
  bool narrow = freedoms & FREEDOM_NARROW_ACCUMULATOR;
  bool truncates = freedoms & (FREEDOM_TRUNCATING_ACCUMULATOR | FREEDOM_ROUND_TOWARD_ZERO);
  const FloatFormat *format = &encoding_formats[is_narrow_float(dtype) && !narrow ? DT_F32 : dtype];
  bool aligns = truncates && freedoms & FREEDOM_TENSOR_CORES;
  if (truncates) result.freedoms |= FREEDOM_ROUND_TOWARD_ZERO;
  // The excess covers a step that rounds first to a wider format, and the tally's own rounding.
  return (Accumulator){
      .format = format,
      .unit = format->unit * (truncates ? 2 : 1) * (1 + 0x1p-9),
      .tiny = freedoms & FREEDOM_FLUSH_SUBNORMALS ? format->least_normal : format->least,
      .grain = freedoms & FREEDOM_INEXACT_SUMS ? INFINITY : format->unit * (aligns ? 2 : 1),
      // A tensor core cuts the accumulator, and then the sum. A fused op's terms round as they
      // enter.
      .extra_steps = aligns || freedoms & FREEDOM_OF_FORMULA ? 2 : 0,
      .saturates = truncates,
      .in_order = !(freedoms & (FREEDOM_REORDER | FREEDOM_REASSOCIATE |
                                FREEDOM_TRUNCATING_ACCUMULATOR | FREEDOM_INEXACT_SUMS)) &&
                  !(narrow && is_narrow_float(dtype)),
      .step = {format, result.freedoms, result.optional},
      .result = result,
  };
}

// A block of 32 products and the accumulator are each cut to 13 fraction bits, and so is their sum.
Accumulator accumulator_for_fp8(Accumulator usual) {
  const double cut = 0x1p-13;
  usual.unit = greater(usual.unit, cut * 34 / 32);
  usual.grain = greater(usual.grain, cut);
  usual.extra_steps = 3;
  usual.in_order = false;
  return usual;
}

Enclosure enclosure_aligned(const FloatFormat *format, double cut, Enclosure factor) {
  enum { MOST_ALIGNED = 33 }; // a block of products, and the accumulator
  if (factor.lo >= format->least_normal || factor.hi <= -format->least_normal) return factor;
  Rounding outward = {&encoding_formats[DT_F64], FREEDOM_WIDE_INTERMEDIATES, false};
  return enclosure_widen(&outward, factor, MOST_ALIGNED * cut * format->least_normal);
}

long double error_growth(double unit, double steps) {
  double first_order = unit * steps;
  if (first_order < 0.5) return first_order * (1 + first_order);
  return expl(lesser(first_order, 4000));
}

SumTally sum_tally_start(const Accumulator *accumulator) {
  return (SumTally){accumulator, .quantum = INFINITY, .running = enclosure_of(0)};
}

void sum_tally_add(SumTally *tally, Enclosure term) {
  tally->flags |= term.flags;
  if (term.flags & IS_UNSPECIFIED) return;
  if (tally->accumulator->in_order)
    tally->running = enclosure_add(&tally->accumulator->step, tally->running, term);
  if (!has_finite(term)) {
    tally->lacks_finite = true;
    tally->barred |= ~term.flags & MAY_BE_INFINITE;
  }
  if (!has_ordinary(term)) return;
  double lo = finite_lo(term), hi = finite_hi(term);
  tally->terms++;
  tally->lower += lo;
  tally->upper += hi;
  tally->positive += greater(hi, 0);
  tally->negative += greater(-lo, 0);
  tally->floor = greater(tally->floor, lo);
  tally->ceiling = lesser(tally->ceiling, hi);
  tally->quantum = lesser(tally->quantum, lo == hi ? quantum_of(lo) : 0);
}

// No partial sum is larger than `reach`, so no step errs by more than a unit of that.
static long double sum_error(const SumTally *tally, int64_t repeat, long double reach) {
  const Accumulator *accumulator = tally->accumulator;
  bool fits = reach == 0 || reach * accumulator->grain <= tally->quantum;
  if (fits && tally->quantum >= accumulator->tiny) return 0;
  double steps = (double)tally->terms * (double)repeat - 1;
  if (steps <= 0 && !accumulator->extra_steps && accumulator->format == accumulator->result.format)
    return 0;
  // A term that is not one number may be a product, which rounds as it enters the accumulator.
  steps += accumulator->extra_steps ? accumulator->extra_steps : tally->quantum == 0 ? 2 : 0;
  long double growth = error_growth(accumulator->unit, steps);
  bool underflows = tally->quantum < accumulator->tiny;
  return reach * growth + (underflows ? 2 * steps * (1 + growth) * accumulator->tiny : 0);
}

Enclosure sum_tally_result(const SumTally *tally, int64_t repeat) {
  const Accumulator *accumulator = tally->accumulator;
  if (tally->flags & IS_UNSPECIFIED) return enclosure_of_flags(IS_UNSPECIFIED);
  if (accumulator->in_order && repeat == 1)
    return with_either_zero(enclosure_convert(&accumulator->result, tally->running));

  long double positive = tally->positive * repeat, negative = tally->negative * repeat;
  long double error = sum_error(tally, repeat, positive > negative ? positive : negative);
  long double lower = tally->lower * repeat - error, upper = tally->upper * repeat + error;
  unsigned overflows = 0;
  if (positive > 0 && positive + error > accumulator->format->largest)
    overflows |= MAY_BE_PLUS_INFINITY;
  if (negative > 0 && negative + error > accumulator->format->largest)
    overflows |= MAY_BE_MINUS_INFINITY;
  if (overflows && accumulator->saturates) {
    lower = -negative - error;
    upper = positive + error;
  }
  // Terms of one sign never add up to less than the largest of them.
  long double kept = 1 - 2 * accumulator->unit, largest = accumulator->format->largest;
  long double floor = (tally->floor < largest ? tally->floor : largest) * kept - accumulator->tiny;
  long double ceiling =
      (tally->ceiling > -largest ? tally->ceiling : -largest) * kept + accumulator->tiny;
  if (negative == 0 && !(lower >= floor && lower >= 0)) lower = floor > 0 ? floor : 0;
  if (positive == 0 && !(upper <= ceiling && upper <= 0)) upper = ceiling < 0 ? ceiling : 0;

  Enclosure out = enclosure_of_flags(0);
  if (!tally->lacks_finite)
    out = enclosure_of_sums(&accumulator->result, real_of(lower), real_of(upper));
  unsigned infinities = (tally->flags & MAY_BE_INFINITE) | overflows;
  out.flags |= (infinities & ~tally->barred) | (tally->flags & MAY_BE_NAN);
  if (infinities == MAY_BE_INFINITE) out.flags |= MAY_BE_NAN;
  return out;
}

ProductTally product_tally_start(const Accumulator *accumulator) {
  return (ProductTally){accumulator,
                        .lower = 1,
                        .upper = 1,
                        .least = 1,
                        .most = 1,
                        .odd_part = 1,
                        .quantum = 1,
                        .may_be_positive = true,
                        .running = enclosure_of(1)};
}

void product_tally_add(ProductTally *tally, Enclosure term) {
  tally->flags |= term.flags;
  if (term.flags & IS_UNSPECIFIED) return;
  if (tally->accumulator->in_order)
    tally->running = enclosure_multiply(&tally->accumulator->step, tally->running, term);
  tally->lacks_ordinary |= !has_ordinary(term);
  tally->lacks_finite |= !has_finite(term);
  tally->lacks_nonzero |= !has_ordinary(term) && !(term.flags & MAY_BE_INFINITE);
  bool positive = highest(term) > 0, negative = lowest(term) < 0;
  bool was_positive = tally->may_be_positive, was_negative = tally->may_be_negative;
  tally->may_be_positive = (was_positive && positive) || (was_negative && negative);
  tally->may_be_negative = (was_positive && negative) || (was_negative && positive);
  if (!has_ordinary(term)) return;
  double small = greater(0, greater(term.lo, -term.hi)), large = greater(-term.lo, term.hi);
  double quantum = small == large ? quantum_of(large) : 0;
  tally->terms++;
  tally->lower *= small;
  tally->upper *= large;
  tally->least *= lesser(small, 1);
  tally->most *= greater(large, 1);
  tally->odd_part *= large / quantum;
  tally->quantum *= lesser(quantum, 1);
}

Enclosure product_tally_result(const ProductTally *tally) {
  const Accumulator *accumulator = tally->accumulator;
  const FloatFormat *format = accumulator->format;
  if (tally->flags & IS_UNSPECIFIED) return enclosure_of_flags(IS_UNSPECIFIED);
  if (accumulator->in_order)
    return with_either_zero(enclosure_convert(&accumulator->result, tally->running));

  bool exact = tally->odd_part <= 1 / format->unit && tally->quantum >= accumulator->tiny;
  double steps = exact || tally->terms < 2 ? 0 : (double)tally->terms - 1;
  long double growth = error_growth(accumulator->unit, steps), most = tally->most * (1 + growth);
  bool overflows = most > format->largest;
  bool underflows = steps > 0 && tally->least * (1 - growth) < format->least_normal;
  // What an underflow loses is scaled by the factors that follow it.
  long double lost = underflows ? steps * accumulator->tiny * most : 0;
  long double lower = tally->lower * (1 - growth) - lost,
              upper = tally->upper * (1 + growth) + lost;
  bool left_long_double = most > 0x1p16000L || (tally->least < 0x1p-16000L && tally->lower > 0);
  if (left_long_double || (overflows && accumulator->saturates) || !(lower > 0)) lower = 0;
  if (left_long_double || !(upper > 0)) upper = most;

  bool vanishes = tally->flags & MAY_BE_ZERO ||
                  (underflows && tally->least * (1 - growth) <= 2 * steps * accumulator->tiny);
  Enclosure magnitude = enclosure_of_flags(0);
  if (!tally->lacks_ordinary)
    magnitude = enclosure_round(&accumulator->result, real_of(lower), real_of(upper));
  bool explodes = overflows || tally->flags & MAY_BE_INFINITE;
  if (explodes && !tally->lacks_nonzero) magnitude.flags |= MAY_BE_PLUS_INFINITY;
  Enclosure out = enclosure_of_flags(tally->flags & MAY_BE_NAN);
  if (vanishes && !tally->lacks_finite) out.flags |= MAY_BE_ZERO;
  if (vanishes && explodes) out.flags |= MAY_BE_NAN;
  if (tally->may_be_positive) out = enclosure_join(out, magnitude);
  if (tally->may_be_negative) out = enclosure_join(out, enclosure_negate(magnitude));
  return with_either_zero(out);
}
