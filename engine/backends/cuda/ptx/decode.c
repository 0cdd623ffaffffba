// Opcodes. One with a modifier or a type that the emulator does not model is unknown as a whole.
#include <stdio.h>
#include <string.h>

#include "engine/backends/cuda/ptx/instruction.h"
#include "engine/base/error.h"

static const struct {
  const char *spelling;
  int kinds;
  const char *modifiers;
} ops[] = {
#define X(name, spelling, kinds, modifiers) {spelling, kinds, modifiers},
    PTX_OPS(X)
#undef X
};

// The position of `word` among words separated by spaces, or -1.
static int position_in(const char *words, const char *word) {
  size_t length = strlen(word);
  for (int position = 0; *words; position++) {
    size_t span = strcspn(words, " ");
    if (span == length && memcmp(words, word, length) == 0) return position;
    words += span + (words[span] == ' ');
  }
  return -1;
}

PtxType ptx_type_named(const char *name) {
#define X(name, spelling, bits, kind) spelling " "
  int position = position_in(PTX_TYPES(X), name);
#undef X
  return position < 0 ? PTX_NO_TYPE : (PtxType)position;
}

PtxSpace ptx_space_named(const char *name) {
  if (strcmp(name, "shared::cta") == 0) return IN_SHARED;
  return (PtxSpace)(position_in("global shared local param const", name) + 1);
}

static unsigned comparison_named(const char *name) {
  int unsigned_form = position_in("lo ls hi hs", name);
  if (unsigned_form >= 0) name = (const char *[]){"lt", "le", "gt", "ge"}[unsigned_form];
  // In the order of the IF_ bits.
  return position_in("lt eq le gt ne ge num nan ltu equ leu gtu neu geu", name) + 1;
}

static void apply_modifier(PtxInstr *instr, const char *name) {
  static const struct {
    const char *name;
    unsigned bit;
  } flags[] = {{"ftz", MOD_FTZ},       {"sat", MOD_SAT},       {"cc", MOD_CC},   {"hi", MOD_HI},
               {"wide", MOD_WIDE},     {"approx", MOD_APPROX}, {"NaN", MOD_NAN}, {"l", MOD_LEFT},
               {"to", MOD_TO},         {"clamp", MOD_CLAMP},   {"up", MOD_UP},   {"down", MOD_DOWN},
               {"bfly", MOD_BUTTERFLY}};
  for (int i = 0; i < COUNT_OF(flags); i++)
    if (strcmp(name, flags[i].name) == 0) instr->modifiers |= flags[i].bit;
  int rounding = position_in(ROUNDINGS "rni rzi rmi rpi", name);
  if (rounding >= 0) instr->rounding = (PtxRounding)(rounding % 4);
  if (rounding >= 4) instr->modifiers |= MOD_TO_WHOLE;
  if (instr->op == PTX_SETP) instr->comparison |= comparison_named(name);
  if (ptx_space_named(name)) instr->space = ptx_space_named(name);
  if (position_in("v2 v4", name) >= 0) instr->lanes = name[1] - '0';
}

static bool decode_mma(const char *opcode, PtxInstr *out) {
  for (MmaFormat a = 0; a < MMA_FORMAT_COUNT; a++)
    for (MmaFormat b = 0; b < MMA_FORMAT_COUNT; b++) {
      if (!mma_formats_mix(a, b)) continue;
      char known[64];
      snprintf(known, sizeof known, "mma.sync.aligned.m16n8k%d.row.col.f32.%s.%s.f32",
               mma_formats[a].products, mma_formats[a].name, mma_formats[b].name);
      if (strcmp(opcode, known) != 0) continue;
      out->type = PTX_F32, out->a_format = a, out->b_format = b;
      return true;
    }
  return false;
}

static bool decode_operand_conversion(const char *opcode, PtxInstr *out) {
  static const struct {
    const char *opcode;
    PtxType to, from;
  } known[] = {{"cvt.rna.tf32.f32", PTX_TF32, PTX_F32},
               {"cvt.rn.satfinite.e4m3x2.f32", PTX_E4M3X2, PTX_F32},
               {"cvt.rn.satfinite.e5m2x2.f32", PTX_E5M2X2, PTX_F32},
               {"cvt.rn.f16x2.e4m3x2", PTX_F16X2, PTX_E4M3X2},
               {"cvt.rn.f16x2.e5m2x2", PTX_F16X2, PTX_E5M2X2}};
  for (int i = 0; i < COUNT_OF(known); i++) {
    if (strcmp(opcode, known[i].opcode) != 0) continue;
    out->type = known[i].to, out->from = known[i].from;
    return true;
  }
  return false;
}

bool ptx_decode(const char *opcode, PtxInstr *out) {
  char copy[128], *rest = copy;
  if (snprintf(copy, sizeof copy, "%s", opcode) >= (int)sizeof copy) return false;
  const char *word = strsep(&rest, ".");
  int op = 0;
  while (op < COUNT_OF(ops) && strcmp(ops[op].spelling, word) != 0) op++;
  if (op == COUNT_OF(ops)) return false;
  out->op = (PtxOp)op;
  out->type = out->from = PTX_NO_TYPE;
  out->lanes = 1;
  if (op == PTX_MMA) return decode_mma(opcode, out);
  if (op == PTX_CVT && decode_operand_conversion(opcode, out)) return true;
  while ((word = strsep(&rest, "."))) {
    PtxType type = ptx_type_named(word), *slot = out->type == PTX_NO_TYPE ? &out->type : &out->from;
    if (ptx_kind(type) == TYPE_OPERAND) return false;
    if (type == PTX_NO_TYPE && position_in(ops[op].modifiers, word) < 0) return false;
    if (type == PTX_NO_TYPE) apply_modifier(out, word);
    if (*slot == PTX_NO_TYPE) *slot = type;
  }
  if (out->type == PTX_PRED && (op == PTX_LD || op == PTX_LDU || op == PTX_ST)) return false;
  bool has_two_types = op == PTX_CVT || op == PTX_DP2A || op == PTX_DP4A;
  if (has_two_types != (out->from != PTX_NO_TYPE)) return false;
  return ops[op].kinds ? ops[op].kinds & ptx_kind(out->type) : out->type == PTX_NO_TYPE;
}

static bool has(const PtxInstr *instr, int results, int sources) {
  return instr->results == results && instr->count == results + sources;
}

static bool is_packing(int parts) { return parts == 1 || parts == 2 || parts == 4; }

bool ptx_operands_fit(const PtxInstr *instr) {
  switch (instr->op) {
  case PTX_ABS:
  case PTX_NEG:
  case PTX_NOT:
  case PTX_CLZ:
  case PTX_POPC:
  case PTX_BREV:
  case PTX_RCP:
  case PTX_SQRT:
  case PTX_RSQRT:
  case PTX_EX2:
  case PTX_LG2:
  case PTX_SIN:
  case PTX_COS:
  case PTX_TANH:
  case PTX_CVTA: return has(instr, 1, 1);
  case PTX_CVT: return has(instr, 1, ptx_is_fp8_pair(instr->type) ? 2 : 1);
  case PTX_ADD:
  case PTX_SUB:
  case PTX_MUL:
  case PTX_DIV:
  case PTX_MIN:
  case PTX_MAX:
  case PTX_ADDC:
  case PTX_SUBC:
  case PTX_REM:
  case PTX_AND:
  case PTX_OR:
  case PTX_XOR:
  case PTX_SHL:
  case PTX_SHR:
  case PTX_COPYSIGN:
  case PTX_SETP: return has(instr, 1, 2);
  case PTX_MAD:
  case PTX_MADC:
  case PTX_DP2A:
  case PTX_DP4A:
  case PTX_SHF:
  case PTX_BFE:
  case PTX_PRMT:
  case PTX_FMA:
  case PTX_SELP: return has(instr, 1, 3);
  case PTX_BFI: return has(instr, 1, 4);
  case PTX_MOV:
    return is_packing(instr->count - 1) &&
           (has(instr, 1, instr->count - 1) || has(instr, instr->count - 1, 1));
  case PTX_LD:
  case PTX_LDU: return has(instr, instr->lanes, 1);
  case PTX_ST: return has(instr, 0, 1 + instr->lanes);
  case PTX_BRA:
  case PTX_RET:
  case PTX_TRAP: return has(instr, 0, 0);
  case PTX_CALL: return instr->callee != NULL;
  case PTX_BAR:
  case PTX_BARRIER:
    return has(instr, 0, 1) && !instr->operands[0].reg && !instr->operands[0].constant;
  case PTX_SHFL: return has(instr, 1, 4) || has(instr, 2, 4);
  case PTX_MMA: return has(instr, 4, 10);
  }
  return false;
}
