// Integer and bit instructions. Where PTX leaves a result to the machine, as for a division by
// zero, it is all ones.
#include "engine/backends/cuda/ptx/instruction.h"
#include "engine/base/error.h"

typedef __int128 Exact;
typedef unsigned __int128 ExactBits;

static Exact value_of(PtxType type, uint64_t bits) {
  uint64_t extended = ptx_extend(type, bits);
  return ptx_kind(type) == TYPE_SIGNED ? (Exact)(int64_t)extended : (Exact)extended;
}

static uint64_t low_bits(uint64_t bits, uint64_t count) { return bits & ptx_low_mask(count); }

static uint64_t product(const PtxInstr *instr, Exact a, Exact b) {
  ExactBits whole = (ExactBits)a * (ExactBits)b;
  return (uint64_t)(instr->modifiers & MOD_HI ? whole >> ptx_bits(instr->type) : whole);
}

// The flag is a borrow when subtracting.
static uint64_t add(const PtxInstr *instr, uint64_t a, uint64_t b, bool *carry) {
  int bits = ptx_bits(instr->type) << !!(instr->modifiers & MOD_WIDE);
  bool subtracts = instr->op == PTX_SUB || instr->op == PTX_SUBC;
  if (instr->modifiers & MOD_SAT) {
    int64_t exact = subtracts ? (int64_t)(int32_t)a - (int32_t)b : (int64_t)(int32_t)a + (int32_t)b;
    return exact < INT32_MIN ? INT32_MIN : exact > INT32_MAX ? INT32_MAX : exact;
  }
  bool chained = instr->op == PTX_ADDC || instr->op == PTX_SUBC || instr->op == PTX_MADC;
  ExactBits term = (ExactBits)low_bits(b, bits) + (chained && *carry);
  ExactBits sum = subtracts ? low_bits(a, bits) - term : low_bits(a, bits) + term;
  if (instr->modifiers & MOD_CC) *carry = sum >> bits & 1;
  return (uint64_t)sum;
}

// The bytes of b times the bytes, or the halves, of a. Each has the sign of its own type.
static uint64_t dot_product(const PtxInstr *instr, const uint64_t *source) {
  int terms = instr->op == PTX_DP2A ? 2 : 4, first_byte = instr->modifiers & MOD_HI ? 2 : 0;
  bool is_signed = instr->type == PTX_S32;
  PtxType a = terms == 2 ? (is_signed ? PTX_S16 : PTX_U16) : (is_signed ? PTX_S8 : PTX_U8);
  PtxType b = instr->from == PTX_S32 ? PTX_S8 : PTX_U8;
  uint64_t sum = source[2];
  for (int i = 0; i < terms; i++)
    sum += ptx_extend(a, source[0] >> i * ptx_bits(a)) *
           ptx_extend(b, source[1] >> 8 * (first_byte + i));
  return sum;
}

static uint64_t funnel_shift(const PtxInstr *instr, const uint64_t *source) {
  uint64_t pair = source[1] << 32 | (uint32_t)source[0];
  uint32_t count = (uint32_t)source[2];
  count = !(instr->modifiers & MOD_CLAMP) ? count & 31 : count > 32 ? 32 : count;
  return instr->modifiers & MOD_LEFT ? pair << count >> 32 : pair >> count;
}

static uint64_t extract_field(PtxType type, Exact a, unsigned start, unsigned length) {
  if (!length) return 0;
  // Past the top of `a` lie copies of its sign, which the shift brings in.
  uint64_t field = (uint64_t)(a >> (start > 64 ? 64 : start));
  if (length >= 64) return field;
  bool is_negative = ptx_kind(type) == TYPE_SIGNED && field >> (length - 1) & 1;
  return is_negative ? field | UINT64_MAX << length : low_bits(field, length);
}

static uint64_t insert_field(uint64_t field, uint64_t into, unsigned start, unsigned length) {
  if (start >= 64) return into;
  uint64_t mask = ptx_low_mask(length) << start;
  return (into & ~mask) | (field << start & mask);
}

static uint64_t permute_bytes(const uint64_t *source) {
  uint64_t pair = source[1] << 32 | (uint32_t)source[0], result = 0;
  for (int i = 0; i < 4; i++) {
    unsigned selector = source[2] >> 4 * i & 15, byte = pair >> 8 * (selector & 7) & 255;
    result |= (uint64_t)(selector & 8 ? (byte >> 7) * 255 : byte) << 8 * i;
  }
  return result;
}

static uint64_t reverse_bits(uint64_t a, int bits) {
  uint64_t result = 0;
  for (int i = 0; i < bits; i++) result = result << 1 | (a >> i & 1);
  return result;
}

uint64_t ptx_integer(const PtxInstr *instr, const uint64_t *source, bool *carry) {
  int bits = ptx_bits(instr->type);
  Exact a = value_of(instr->type, source[0]), b = value_of(instr->type, source[1]);
  uint32_t shift = (uint32_t)source[1];
  switch (instr->op) {
  case PTX_ADD:
  case PTX_ADDC:
  case PTX_SUB:
  case PTX_SUBC: return add(instr, source[0], source[1], carry);
  case PTX_MUL: return product(instr, a, b);
  case PTX_MAD:
  case PTX_MADC: return add(instr, product(instr, a, b), source[2], carry);
  case PTX_DP2A:
  case PTX_DP4A: return dot_product(instr, source);
  case PTX_DIV: return b ? (uint64_t)(a / b) : UINT64_MAX;
  case PTX_REM: return b ? (uint64_t)(a % b) : UINT64_MAX;
  case PTX_ABS: return (uint64_t)(a < 0 ? -a : a);
  case PTX_NEG: return (uint64_t)-a;
  case PTX_MIN: return (uint64_t)(a < b ? a : b);
  case PTX_MAX: return (uint64_t)(a > b ? a : b);
  case PTX_AND: return source[0] & source[1];
  case PTX_OR: return source[0] | source[1];
  case PTX_XOR: return source[0] ^ source[1];
  case PTX_NOT: return ~source[0];
  case PTX_SHL: return shift >= 64 ? 0 : source[0] << shift;
  case PTX_SHR: return (uint64_t)(a >> (shift > 64 ? 64 : shift));
  case PTX_SHF: return funnel_shift(instr, source);
  case PTX_CLZ: return a ? __builtin_clzll((uint64_t)a) - (64 - bits) : bits;
  case PTX_POPC: return __builtin_popcountll((uint64_t)a);
  case PTX_BREV: return reverse_bits(source[0], bits);
  case PTX_BFE: return extract_field(instr->type, a, source[1] & 255, source[2] & 255);
  case PTX_BFI: return insert_field(source[0], source[1], source[2] & 255, source[3] & 255);
  case PTX_PRMT: return permute_bytes(source);
  default: UNREACHABLE("PTX op %d is not an integer op", instr->op);
  }
}
