// Cheaper instructions for division. Each rule removes a division that rounds down.
#include "engine/rules/rule.h"

static int bit_length(uint64_t value) { return value ? 64 - __builtin_clzll(value) : 0; }

// With x < 2^n, a <= 2^k and s = n + k, the multiplier ceil(2^s / a) errs by less than 1 / a.
static const UOp *multiply_and_shift(const Match *m) {
  const UOp *x = match_get(m, 'x');
  int64_t divisor = match_get(m, 'a')->arg.i;
  int shift = bit_length((uint64_t)x->range.hi) + bit_length(divisor - 1);
  int64_t multiplier = (int64_t)((((Wide)1 << shift) + divisor - 1) / divisor);
  return uop_binary_int(m->pool, OP_SHR, uop_binary_int(m->pool, OP_MUL, x, multiplier), shift);
}

static const Rule late_rules[] = {
    RULE(div_as_shift, "x / a -> x >> log2(a) if 0 < a && (a & a - 1) == 0"),
    RULE(mod_as_mask, "x % a -> x & a - 1 if 0 < a && (a & a - 1) == 0"),
    RULE(div_as_multiply, "x / a if 0 <= x && x < 2147483648 && 0 < a && a < 2147483648",
         .build = multiply_and_shift, .only = DTYPE_BIT(DT_INDEX)),
    RULE(mod_as_multiply, "x % a -> x - x / a * a if 0 <= x && x < 2147483648 && 0 < a",
         .only = DTYPE_BIT(DT_INDEX)),
    RULE(div_as_cdiv, "x / y -> cdiv(x, y) if 0 <= x && 0 <= y"),
    RULE(mod_as_cmod, "x % y -> cmod(x, y) if 0 <= x && 0 <= y"),
};
RULE_TABLE(late, WHOLES, .phase = PHASE_LATE);
