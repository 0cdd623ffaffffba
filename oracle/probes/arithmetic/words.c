// What was measured, in words and as the freedoms of a profile.
#include <inttypes.h>

#include "oracle/probes/arithmetic/arithmetic.h"

enum { TF32_BITS = 11, BF16_BITS = 8, FP8_ACCUMULATOR_BITS = 14 };
// An approximate width is this close to the true one.
enum { APPROXIMATE_BITS = 3 };

const char *sum_role_name(SumRole role) {
  static const char *const names[] = {SUM_ROLES(SPELLING)};
  return names[role];
}

const char *rounding_seen_name(RoundingSeen rounding) {
  static const char *const names[] = {ROUNDINGS_SEEN(SPELLING)};
  return names[rounding];
}

const char *arithmetic_title(const Arithmetic *sum, Arena *arena) {
  Text text = {.arena = arena};
  text_printf(&text, "%s%s%s of %s", sum->name, *sum->name ? " = " : "",
              graph_op_info[sum->op].name, dtype_info[sum->dtypes[0]].name);
  if (sum->operand_count == 2 && sum->dtypes[1] != sum->dtypes[0])
    text_printf(&text, " and %s", dtype_info[sum->dtypes[1]].name);
  text_printf(&text, "%s, %" PRId64 " terms%s",
              sum->role == ROLE_SCORES   ? ", the scores"
              : sum->role == ROLE_VALUES ? ", the weighted values"
                                         : "",
              sum->terms, sum->is_alone ? ", run alone" : "");
  return text.chars;
}

static int inner_bits(const Arithmetic *sum) {
  return encoding_formats[inner_dtype(sum->dtypes[0])].precision;
}

static bool is_probability(const Arithmetic *sum, int side) {
  return sum->role == ROLE_VALUES && side == 0;
}

static int full_bits(const Arithmetic *sum, int side) {
  return is_probability(sum, side) ? inner_bits(sum)
                                   : encoding_formats[sum->dtypes[side]].precision;
}

static const char *format_name(int bits, const char *of_eleven) {
  static const DType dtypes[] = {DT_F64, DT_F32, DT_BF16, DT_F8E4M3, DT_F8E5M2};
  for (int i = 0; i < COUNT_OF(dtypes); i++)
    if (encoding_formats[dtypes[i]].precision == bits) return dtype_info[dtypes[i]].name;
  return bits == TF32_BITS ? of_eleven : NULL;
}

static void add_width(Text *text, bool is_approximate, Width width, const char *of_eleven) {
  const char *format = format_name(width.bits, of_eleven);
  text_printf(text, "%s%d bits%s%s%s", is_approximate ? "about " : "", width.bits,
              format ? ": " : "", format ? format : "",
              width.rounding == SEEN_TOWARD_ZERO && !is_approximate ? ", rounded toward zero" : "");
}

static const char *width_words(const char *opening, const Arithmetic *sum, Width width,
                               Arena *arena) {
  Text text = {.arena = arena};
  text_puts(&text, opening);
  add_width(&text, sum->is_approximate, width, "f16");
  return text.chars;
}

static const char *operand_words(const Arithmetic *sum, int side, Arena *arena) {
  static const char *const subjects[ROLE_COUNT][2] = {
      [ROLE_PRODUCTS] = {"the first operand keeps", "the second operand keeps"},
      [ROLE_TERMS] = {"the terms keep"},
      [ROLE_SCORES] = {"the queries keep", "the keys keep"},
      [ROLE_VALUES] = {"the probabilities keep", "the values keep"}};
  Text text = {.arena = arena};
  text_printf(&text, "%s ", subjects[sum->role][side]);
  bool is_tf32 =
      sum->dtypes[side] == DT_F32 && (sum->has_range[side] || sum->role != ROLE_PRODUCTS);
  if (sum->operands[side].bits == full_bits(sum, side))
    text_printf(&text, "all %d bits", sum->operands[side].bits);
  else
    add_width(&text, sum->is_approximate, sum->operands[side], is_tf32 ? "tf32" : "f16");
  return text.chars;
}

static const char *accumulator_words(const Arithmetic *sum, Arena *arena) {
  if (!sum->accumulator.bits) return "the sum is too short to show its accumulator";
  if (sum->may_keep_more)
    return arena_printf(arena, "the accumulator keeps at least %d bits", sum->accumulator.bits);
  Text text = {.arena = arena};
  text_puts(&text, "the accumulator keeps ");
  add_width(&text, sum->accumulator.rounding == SEEN_UNKNOWN, sum->accumulator, "f16");
  if (sum->accumulator.rounding == SEEN_NEAREST) text_puts(&text, ", rounded to nearest");
  if (sum->aligns) text_puts(&text, "; terms are aligned and cut first, as on tensor cores");
  return text.chars;
}

TextList arithmetic_words(const Arithmetic *sum, Arena *arena) {
  TextList lines = {0};
  if (sum->is_unexplained) {
    LIST_PUSH(arena, &lines,
              "even sums of a few small integers are wrong, so this is no loss of precision");
    return lines;
  }
  LIST_PUSH(arena, &lines, operand_words(sum, 0, arena));
  if (sum->operand_count == 2) LIST_PUSH(arena, &lines, operand_words(sum, 1, arena));
  if (sum->has_exact_products) {
    LIST_PUSH(arena, &lines, sum->is_approximate ? "products show no loss" : "products are exact");
  } else if (sum->product.bits) {
    LIST_PUSH(arena, &lines, width_words("products keep ", sum, sum->product, arena));
  }
  LIST_PUSH(arena, &lines, accumulator_words(sum, arena));
  if (sum->narrows_result || sum->result.rounding == SEEN_TOWARD_ZERO)
    LIST_PUSH(arena, &lines, width_words("the result keeps ", sum, sum->result, arena));
  return lines;
}

typedef struct {
  unsigned freedoms;
  bool is_beyond;
} Needs;

static void need(Needs *needs, bool is_allowed, unsigned freedom) {
  needs->freedoms |= is_allowed ? freedom : 0;
  needs->is_beyond |= !is_allowed;
}

unsigned arithmetic_freedoms(const Arithmetic *sum, bool *is_beyond) {
  if (sum->is_unexplained) return 0;
  Needs needs = {0};
  DType dtype = sum->dtypes[0];
  int slack = sum->is_approximate ? 1 : 0, own = encoding_formats[dtype].precision - slack;
  for (int side = 0; side < sum->operand_count; side++) {
    int bits = sum->operands[side].bits;
    if (bits == full_bits(sum, side)) continue;
    if (is_probability(sum, side) && is_half(dtype))
      need(&needs, bits >= own, FREEDOM_NARROW_PROBABILITIES);
    else
      need(&needs, dtype == DT_F32 && sum->role != ROLE_TERMS && bits >= BF16_BITS - slack,
           bits >= TF32_BITS - slack ? FREEDOM_MATMUL_TF32 : FREEDOM_MATMUL_BF16);
  }
  int enough = inner_bits(sum) - slack * APPROXIMATE_BITS, kept = sum->accumulator.bits;
  bool is_narrow = kept && kept < enough && !sum->may_keep_more;
  if (is_narrow && dtype_is_storage(dtype))
    need(&needs, kept >= FP8_ACCUMULATOR_BITS, FREEDOM_FP8_ACCUMULATOR | FREEDOM_TENSOR_CORES);
  else if (is_narrow)
    need(&needs, is_half(dtype) && kept >= own, FREEDOM_NARROW_ACCUMULATOR);
  // A product may always be rounded to the accumulator. One that is made of three narrower ones
  // fits no model, and is better than tf32's.
  bool is_split = dtype == DT_F32 && sum->is_approximate && sum->product.bits >= 2 * BF16_BITS;
  if (sum->product.bits && !sum->has_exact_products &&
      sum->product.bits < (is_narrow ? kept : enough))
    need(&needs, is_split || (is_half(dtype) && sum->product.bits >= own),
         is_split ? FREEDOM_MATMUL_TF32 : FREEDOM_NARROW_PRODUCTS);
  if (sum->accumulator.rounding == SEEN_TOWARD_ZERO && kept <= inner_bits(sum) + 2)
    need(&needs, true, sum->aligns ? FREEDOM_TENSOR_CORES : FREEDOM_TRUNCATING_ACCUMULATOR);
  if (sum->narrows_result || sum->result.rounding == SEEN_TOWARD_ZERO)
    need(&needs, !sum->narrows_result, FREEDOM_ROUND_TOWARD_ZERO);
  *is_beyond |= needs.is_beyond;
  return needs.freedoms;
}
