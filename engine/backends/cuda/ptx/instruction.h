// One decoded PTX instruction, and the arithmetic that needs nothing but its operands.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "engine/backends/cuda/emulator/mma.h"

#define PTX_TYPES(X) /* name, spelling, bits, kind */ \
  X(PRED, "pred", 1, BITS)                            \
  X(B8, "b8", 8, BITS)                                \
  X(B16, "b16", 16, BITS)                             \
  X(B32, "b32", 32, BITS)                             \
  X(B64, "b64", 64, BITS)                             \
  X(U8, "u8", 8, UNSIGNED)                            \
  X(U16, "u16", 16, UNSIGNED)                         \
  X(U32, "u32", 32, UNSIGNED)                         \
  X(U64, "u64", 64, UNSIGNED)                         \
  X(S8, "s8", 8, SIGNED)                              \
  X(S16, "s16", 16, SIGNED)                           \
  X(S32, "s32", 32, SIGNED)                           \
  X(S64, "s64", 64, SIGNED)                           \
  X(F16, "f16", 16, HALF)                             \
  X(BF16, "bf16", 16, HALF)                           \
  X(F32, "f32", 32, FLOAT)                            \
  X(F64, "f64", 64, FLOAT)                            \
  X(TF32, "tf32", 32, OPERAND)                        \
  X(F16X2, "f16x2", 32, OPERAND)                      \
  X(E4M3X2, "e4m3x2", 16, OPERAND)                    \
  X(E5M2X2, "e5m2x2", 16, OPERAND)

typedef enum {
#define X(name, spelling, bits, kind) PTX_##name,
  PTX_TYPES(X)
#undef X
      PTX_NO_TYPE
} PtxType;

enum { TYPE_BITS = 1, TYPE_UNSIGNED = 2, TYPE_SIGNED = 4, TYPE_HALF = 8, TYPE_FLOAT = 16 };
enum { TYPE_WHOLE = TYPE_UNSIGNED | TYPE_SIGNED, TYPE_NUMBER = TYPE_WHOLE | TYPE_FLOAT };
enum { TYPE_ANY = TYPE_BITS | TYPE_NUMBER | TYPE_HALF };
// These types serve tensor cores. They are known only in a few conversions, each spelled out whole.
enum { TYPE_OPERAND = 32 };

static inline int ptx_bits(PtxType type) {
#define X(name, spelling, bits, kind) bits,
  static const uint8_t sizes[] = {PTX_TYPES(X) 64};
#undef X
  return sizes[type];
}

static inline int ptx_kind(PtxType type) {
#define X(name, spelling, bits, kind) TYPE_##kind,
  static const uint8_t kinds[] = {PTX_TYPES(X) 0};
#undef X
  return kinds[type];
}

static inline bool ptx_is_float(PtxType type) { return ptx_kind(type) & (TYPE_HALF | TYPE_FLOAT); }

static inline bool ptx_is_fp8_pair(PtxType type) {
  return type == PTX_E4M3X2 || type == PTX_E5M2X2;
}

static inline uint64_t ptx_low_mask(uint64_t count) {
  return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

// The low bits of a register, extended to 64 as the type says.
static inline uint64_t ptx_extend(PtxType type, uint64_t bits) {
  int spare = 64 - ptx_bits(type);
  return ptx_kind(type) == TYPE_SIGNED ? (uint64_t)((int64_t)(bits << spare) >> spare)
                                       : bits << spare >> spare;
}

// Each spelling lists the modifiers that the op may have. Any other makes it unknown.
#define ROUNDINGS "rn rz rm rp "
#define SPACES "global shared shared::cta local param const "
#define PTX_OPS(X) /* name, spelling, kinds of its first type, modifiers */   \
  X(ADD, "add", TYPE_NUMBER, ROUNDINGS "ftz sat cc")                          \
  X(SUB, "sub", TYPE_NUMBER, ROUNDINGS "ftz sat cc")                          \
  X(MUL, "mul", TYPE_NUMBER, ROUNDINGS "ftz sat lo hi wide")                  \
  X(MAD, "mad", TYPE_NUMBER, ROUNDINGS "ftz lo hi wide cc")                   \
  X(DIV, "div", TYPE_NUMBER, ROUNDINGS "ftz approx full")                     \
  X(ABS, "abs", TYPE_NUMBER, "ftz")                                           \
  X(NEG, "neg", TYPE_NUMBER, "ftz")                                           \
  X(MIN, "min", TYPE_NUMBER, "ftz NaN")                                       \
  X(MAX, "max", TYPE_NUMBER, "ftz NaN")                                       \
  X(ADDC, "addc", TYPE_WHOLE, "cc")                                           \
  X(SUBC, "subc", TYPE_WHOLE, "cc")                                           \
  X(MADC, "madc", TYPE_WHOLE, "lo hi cc")                                     \
  X(REM, "rem", TYPE_WHOLE, "")                                               \
  X(DP2A, "dp2a", TYPE_WHOLE, "lo hi")                                        \
  X(DP4A, "dp4a", TYPE_WHOLE, "")                                             \
  X(AND, "and", TYPE_BITS, "")                                                \
  X(OR, "or", TYPE_BITS, "")                                                  \
  X(XOR, "xor", TYPE_BITS, "")                                                \
  X(NOT, "not", TYPE_BITS, "")                                                \
  X(SHL, "shl", TYPE_BITS, "")                                                \
  X(SHR, "shr", TYPE_BITS | TYPE_WHOLE, "")                                   \
  X(SHF, "shf", TYPE_BITS, "l r clamp wrap")                                  \
  X(CLZ, "clz", TYPE_BITS, "")                                                \
  X(POPC, "popc", TYPE_BITS, "")                                              \
  X(BREV, "brev", TYPE_BITS, "")                                              \
  X(BFE, "bfe", TYPE_WHOLE, "")                                               \
  X(BFI, "bfi", TYPE_BITS, "")                                                \
  X(PRMT, "prmt", TYPE_BITS, "")                                              \
  X(FMA, "fma", TYPE_FLOAT, ROUNDINGS "ftz sat")                              \
  X(RCP, "rcp", TYPE_FLOAT, ROUNDINGS "ftz approx")                           \
  X(SQRT, "sqrt", TYPE_FLOAT, ROUNDINGS "ftz approx")                         \
  X(RSQRT, "rsqrt", TYPE_FLOAT, "ftz approx")                                 \
  X(EX2, "ex2", TYPE_FLOAT, "ftz approx")                                     \
  X(LG2, "lg2", TYPE_FLOAT, "ftz approx")                                     \
  X(SIN, "sin", TYPE_FLOAT, "ftz approx")                                     \
  X(COS, "cos", TYPE_FLOAT, "ftz approx")                                     \
  X(TANH, "tanh", TYPE_FLOAT, "approx")                                       \
  X(COPYSIGN, "copysign", TYPE_FLOAT, "")                                     \
  X(SETP, "setp", TYPE_BITS | TYPE_NUMBER,                                    \
    "eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan ftz")      \
  X(SELP, "selp", TYPE_BITS | TYPE_NUMBER, "")                                \
  X(CVT, "cvt", TYPE_NUMBER | TYPE_HALF, ROUNDINGS "rni rzi rmi rpi ftz sat") \
  X(MOV, "mov", TYPE_ANY, "")                                                 \
  X(CVTA, "cvta", TYPE_UNSIGNED, SPACES "to")                                 \
  X(LD, "ld", TYPE_ANY, SPACES "v2 v4 nc volatile")                           \
  X(LDU, "ldu", TYPE_ANY, "global v2 v4")                                     \
  X(ST, "st", TYPE_ANY, SPACES "v2 v4 volatile")                              \
  X(BRA, "bra", 0, "uni")                                                     \
  X(CALL, "call", 0, "uni")                                                   \
  X(RET, "ret", 0, "uni")                                                     \
  X(TRAP, "trap", 0, "")                                                      \
  X(BAR, "bar", 0, "sync cta")                                                \
  X(BARRIER, "barrier", 0, "sync cta aligned")                                \
  X(SHFL, "shfl", TYPE_BITS, "sync up down bfly idx")                         \
  X(MMA, "mma", TYPE_FLOAT, "") /* known by its whole opcode */

typedef enum {
#define X(name, spelling, kinds, modifiers) PTX_##name,
  PTX_OPS(X)
#undef X
} PtxOp;

typedef enum {
  IN_GENERIC,
  IN_GLOBAL,
  IN_SHARED,
  IN_LOCAL,
  IN_PARAM,
  IN_CONST,
  SPACE_COUNT
} PtxSpace;

typedef enum { ROUND_NEAREST, ROUND_ZERO, ROUND_DOWN, ROUND_UP } PtxRounding;

// A comparison is the set of outcomes for which it holds.
enum { IF_LESS = 1, IF_EQUAL = 2, IF_GREATER = 4, IF_UNORDERED = 8 };

enum {
  MOD_FTZ = 1 << 0,
  MOD_SAT = 1 << 1,
  MOD_CC = 1 << 2,
  MOD_HI = 1 << 3,
  MOD_WIDE = 1 << 4,
  MOD_APPROX = 1 << 5,
  MOD_NAN = 1 << 6,
  MOD_TO_WHOLE = 1 << 7, // rni and its kin
  MOD_LEFT = 1 << 8,
  MOD_CLAMP = 1 << 9,
  MOD_TO = 1 << 10,
  MOD_UP = 1 << 11,
  MOD_DOWN = 1 << 12,
  MOD_BUTTERFLY = 1 << 13,
};

// Its value is the register plus the constant. That covers immediates, whose register is always
// zero, addresses with an offset, and negated predicates, of which only the low bit counts.
typedef struct {
  int reg;
  uint64_t constant;
} PtxOperand;

typedef struct PtxFunction PtxFunction;

typedef struct {
  PtxOp op;
  PtxType type, from;           // `from` is the second type, where there is one
  MmaFormat a_format, b_format; // of an mma
  PtxSpace space;
  PtxRounding rounding;
  unsigned modifiers, comparison;
  int lanes;           // of a vector access
  uint32_t used_bytes; // a bit for each byte of a load that counts; 0 when all do
  PtxOperand guard;    // runs when this is odd
  // In the order written, with the members of braces spread out. The first `results` are written.
  const PtxOperand *operands;
  int count, results;
  int target;                // of a branch
  const PtxFunction *callee; // its operands are the addresses of results, then of arguments
  int line;
} PtxInstr;

// Fills in what `opcode`, such as "ld.global.v4.f32", says. False if the emulator does not know it.
bool ptx_decode(const char *opcode, PtxInstr *out);
// Whether the op takes the operands that the instruction has.
bool ptx_operands_fit(const PtxInstr *instr);
// These give PTX_NO_TYPE and IN_GENERIC for any other word.
PtxType ptx_type_named(const char *name);
PtxSpace ptx_space_named(const char *name);

// `source` holds the raw registers. `carry` is the thread's flag.
uint64_t ptx_integer(const PtxInstr *instr, const uint64_t *source, bool *carry);
uint64_t ptx_float(const PtxInstr *instr, const uint64_t *source);
uint64_t ptx_convert(const PtxInstr *instr, const uint64_t *source);
bool ptx_compare(const PtxInstr *instr, uint64_t a, uint64_t b);

double ptx_float_value(PtxType type, uint64_t bits);
uint64_t ptx_float_bits(PtxType type, long double value, PtxRounding rounding);
