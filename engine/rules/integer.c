// Algebra on whole numbers, true with wrap-around at every width. A rule that needs the absence of
// overflow says so in its guard. Each removes a node, or moves constants together.
#include "engine/rules/rule.h"

// Sums of indices have their own canonical form, which most of these would undo.
static const Rule ring_rules[] = {
    RULE(add_zero, "x + 0 -> x"),
    RULE(mul_one, "x * 1 -> x"),
    RULE(sub_self, "x - x -> 0"),
    RULE(neg_neg, "-(-x) -> x"),
    RULE(zero_sub, "0 - x -> -x", .only = INTEGERS),
    RULE(mul_minus_one, "x * -1 -> -x", .only = INTEGERS),
    RULE(add_neg, "x + -y -> x - y", .only = INTEGERS),
    RULE(sub_neg, "x - -y -> x + y", .only = INTEGERS),
    RULE(neg_sub, "-(x - y) -> y - x", .only = INTEGERS),
    RULE(sub_constant, "x - a -> x + -a", .only = INTEGERS),
    RULE(add_constants, "x + a + b -> x + (a + b)", .only = INTEGERS),
    RULE(mul_constants, "x * a * b -> x * (a * b)", .only = INTEGERS),
    RULE(add_then_sub, "x + y - y -> x", .only = INTEGERS),
    RULE(sub_then_add, "x - y + y -> x", .only = INTEGERS),
    RULE(like_terms, "x * a + x * b -> x * (a + b)", .only = INTEGERS),
    RULE(one_more_term, "x * a + x -> x * (a + 1)", .only = INTEGERS),
    RULE(mulacc_splits, "mulacc(x, y, z) -> x * y + z", .only = INTEGERS),
};
RULE_TABLE(ring, WHOLES);

static const Rule division_rules[] = {
    RULE(div_one, "x / 1 -> x"),
    RULE(div_minus_one, "x / -1 -> -x", .only = SIGNED),
    RULE(cdiv_one, "cdiv(x, 1) -> x"),
    RULE(mod_in_range, "x % y -> x if 0 <= x && x < y"),
    RULE(cmod_in_range, "cmod(x, a) -> x if -a < x && x < a"),
    RULE(cdiv_not_negative, "cdiv(x, y) -> x / y if 0 <= x && 0 < y"),
    RULE(cmod_not_negative, "cmod(x, y) -> x % y if 0 <= x && 0 < y"),
    RULE(div_div, "x / a / b -> x / (a * b) if 0 < a && 0 < b && a * b <= MAX"),
    RULE(mod_mod, "x % a % b -> x % b if 0 < a && 0 < b && a % b == 0"),
    RULE(mul_div,
         "x * a / b -> x * (a / b) if 0 < b && a % b == 0 && MIN <= x * a && x * a <= MAX"),
    RULE(mul_mod, "x * a % b -> 0 if 0 < b && a % b == 0 && MIN <= x * a && x * a <= MAX"),
    RULE(div_mod_rejoin, "x / y * y + x % y -> x"),
    RULE(cdiv_cmod_rejoin, "cdiv(x, y) * y + cmod(x, y) -> x"),
    RULE(div_row_major, "(x * y + z) / y -> x if 0 <= z && z < y && 0 <= x && x * y + z <= MAX"),
    RULE(mod_row_major,
         "(x * y + z) % y -> z % y if 0 < y && 0 <= z && 0 <= x && x * y + z <= MAX"),
};
RULE_TABLE(division, WHOLES);

// On bool, -1 is true.
static const Rule bits_rules[] = {
    RULE(and_self, "x & x -> x"),
    RULE(or_self, "x | x -> x"),
    RULE(xor_self, "x ^ x -> 0"),
    RULE(and_ones, "x & -1 -> x"),
    RULE(or_ones, "x | -1 -> -1"),
    RULE(xor_ones, "x ^ -1 -> ~x"),
    RULE(or_zero, "x | 0 -> x"),
    RULE(xor_zero, "x ^ 0 -> x"),
    RULE(not_not, "~~x -> x"),
    RULE(and_complement, "x & ~x -> 0"),
    RULE(or_complement, "x | ~x -> -1"),
    RULE(and_repeated, "x & y & y -> x & y"),
    RULE(and_absorbs, "x & (x | y) -> x"),
    RULE(or_absorbs, "x | x & y -> x"),
    RULE(xor_cancels, "x ^ y ^ y -> x"),
    RULE(and_constants, "x & a & b -> x & (a & b)", .only = INTEGERS),
    RULE(or_constants, "x | a | b -> x | (a | b)", .only = INTEGERS),
    RULE(xor_constants, "x ^ a ^ b -> x ^ (a ^ b)", .only = INTEGERS),
    RULE(mask_keeps_all, "x & a -> x if 0 <= x && x <= a && a < MAX && (a & a + 1) == 0",
         .only = INTEGERS),
    RULE(shl_zero, "x << 0 -> x", .only = INTEGERS),
    RULE(shr_zero, "x >> 0 -> x", .only = INTEGERS),
    RULE(shl_shl, "x << a << b -> x << a + b if 0 <= a && 0 <= b && a + b < BITS",
         .only = INTEGERS),
    RULE(shr_shr, "x >> a >> b -> x >> a + b if 0 <= a && 0 <= b && a + b < BITS",
         .only = INTEGERS),
    RULE(equals_true, "x == 1 -> x", .only = BOOLS),
    RULE(differs_from_false, "x != 0 -> x", .only = BOOLS),
};
RULE_TABLE(bits, INTEGERS | BOOLS);

// A bound against a constant ends up as `x < a` or `a < x`, with nothing else beside x.
static const Rule order_rules[] = {
    RULE(max_self, "max(x, x) -> x"),
    RULE(min_self, "min(x, x) -> x"),
    RULE(max_decided, "max(x, y) -> x if y <= x"),
    RULE(min_decided, "min(x, y) -> x if x <= y"),
    RULE(max_constants, "max(max(x, a), b) -> max(x, max(a, b))"),
    RULE(min_constants, "min(min(x, a), b) -> min(x, min(a, b))"),
    RULE(abs_not_negative, "abs(x) -> x if 0 <= x"),
    RULE(abs_not_positive, "abs(x) -> -x if x <= 0"),
    RULE(at_most_itself, "x <= x -> true"),
    RULE(equals_itself, "x == x -> true"),
    RULE(differs_from_itself, "x != x -> false"),
    RULE(not_less, "~(x < y) -> y <= x"),
    RULE(not_at_most, "~(x <= y) -> y < x"),
    RULE(at_most_constant, "x <= a -> x < a + 1 if a < MAX"),
    RULE(at_least_constant, "a <= x -> a - 1 < x if MIN < a"),
    RULE(equals_offset, "x + a == b -> x == b - a"),
    RULE(below_offset,
         "x + a < b -> x < b - a if MIN <= x + a && x + a <= MAX && MIN <= b - a && b - a <= MAX"),
    RULE(above_offset,
         "b < x + a -> b - a < x if MIN <= x + a && x + a <= MAX && MIN <= b - a && b - a <= MAX"),
    RULE(below_scaled,
         "x * a < b -> x < (b - 1) / a + 1 if 0 < a && MIN <= x * a && x * a <= MAX && MIN < b"),
    RULE(above_scaled, "b < x * a -> b / a < x if 0 < a && MIN <= x * a && x * a <= MAX"),
    RULE(below_quotient, "x / a < b -> x < a * b if 0 < a && MIN <= a * b && a * b <= MAX"),
    RULE(two_upper_bounds, "x < a & x < b -> x < min(a, b)"),
    RULE(two_lower_bounds, "a < x & b < x -> max(a, b) < x"),
};
RULE_TABLE(order, WHOLES);
