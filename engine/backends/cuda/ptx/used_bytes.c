// NVRTC does not mark every load that it widens. Bytes that nothing reads give the others away.
#include "engine/backends/cuda/ptx/parser.h"

typedef uint8_t ByteSet; // of a register, with its lowest byte in bit 0
enum { EVERY_BYTE = 0xff };

static ByteSet low_bytes(int bits) { return (ByteSet)((1U << (bits + 7) / 8) - 1); }

static ByteSet nonzero_bytes(uint64_t mask) {
  ByteSet bytes = 0;
  for (int i = 0; i < 8; i++) bytes |= ((mask >> 8 * i & 0xff) != 0) << i;
  return bytes;
}

// Of the two sources together, the first in the low four bits.
static ByteSet permuted_bytes(uint64_t selector) {
  ByteSet bytes = 0;
  for (int i = 0; i < 4; i++) bytes |= 1 << (selector >> 4 * i & 7);
  return bytes;
}

static ByteSet unpacked_bytes(const PtxInstr *instr, const bool *is_read) {
  int bits = ptx_bits(instr->type) / instr->results;
  ByteSet bytes = 0;
  for (int i = 0; i < instr->results; i++)
    if (is_read[instr->operands[i].reg]) bytes |= low_bytes(bits) << i * bits / 8;
  return bytes;
}

// These are the ways to take a narrow element out of a word.
static ByteSet bytes_read(const PtxInstr *instr, int operand, const bool *is_read) {
  PtxOperand last = instr->operands[instr->count - 1];
  bool ends_in_constant = last.reg == REG_ZERO;
  uint64_t bits = ptx_bits(instr->type);
  switch (instr->op) {
  case PTX_ST: return operand > 0 ? low_bytes((int)bits) : EVERY_BYTE;
  case PTX_CVT: return low_bytes(ptx_bits(instr->from));
  case PTX_MOV: return instr->results > 1 ? unpacked_bytes(instr, is_read) : EVERY_BYTE;
  case PTX_AND: return ends_in_constant ? nonzero_bytes(last.constant) : EVERY_BYTE;
  case PTX_SHL:
    return ends_in_constant && last.constant < bits ? low_bytes((int)(bits - last.constant))
                                                    : EVERY_BYTE;
  case PTX_PRMT:
    return ends_in_constant ? permuted_bytes(last.constant) >> 4 * (operand - 1) & 0xf : EVERY_BYTE;
  default: return EVERY_BYTE;
  }
}

static void mark_load(PtxInstr *load, const ByteSet *read) {
  int size = ptx_bits(load->type) / 8;
  uint32_t used = 0;
  for (int lane = 0; lane < load->lanes; lane++) {
    ByteSet bytes = read[load->operands[lane].reg];
    bool reads_extension = bytes >> size;
    used |= (uint32_t)(reads_extension ? low_bytes(8 * size) : bytes) << lane * size;
  }
  if (__builtin_popcount(used) < size * load->lanes) load->used_bytes = used;
}

void ptx_find_used_bytes(PtxFunction *function, Arena *arena) {
  bool *is_read = ARENA_NEW(arena, bool, function->register_count);
  ByteSet *read = ARENA_NEW(arena, ByteSet, function->register_count);
  LIST_EACH (const PtxInstr, instr, function->instrs)
    for (int i = instr->results; i < instr->count; i++) is_read[instr->operands[i].reg] = true;
  LIST_EACH (const PtxInstr, instr, function->instrs)
    for (int i = instr->results; i < instr->count; i++)
      read[instr->operands[i].reg] |= bytes_read(instr, i, is_read);
  LIST_EACH (PtxInstr, instr, function->instrs)
    if (instr->op == PTX_LD && !instr->used_bytes) mark_load(instr, read);
}
