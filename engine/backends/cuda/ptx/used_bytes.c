// NVRTC does not mark every load that it widens. The bytes on which nothing depends give the others
// away, so the bits that matter are followed back from each use.
#include "engine/backends/cuda/ptx/parser.h"

#define EVERY_BIT UINT64_MAX

// Whatever lies above a type's bits may be a copy of its top one.
static uint64_t within(PtxType type, uint64_t bits) {
  uint64_t own = ptx_low_mask(ptx_bits(type));
  return (bits & own) | (bits & ~own ? own ^ own >> 1 : 0);
}

static uint64_t unpacked_bits(const PtxInstr *instr, const uint64_t *needed) {
  int width = ptx_bits(instr->type) / instr->results;
  uint64_t bits = 0;
  for (int i = 0; i < instr->results; i++)
    bits |= (needed[instr->operands[i].reg] & ptx_low_mask(width)) << i * width;
  return bits;
}

// Of the two sources together, the first in the low half.
static uint64_t permuted_bits(uint64_t selector, uint64_t wanted) {
  uint64_t bits = 0;
  for (int i = 0; i < 4; i++)
    if (wanted >> 8 * i & 0xff) bits |= UINT64_C(0xff) << 8 * (selector >> 4 * i & 7);
  return bits;
}

// For an op whose last operand is a constant.
static uint64_t selected_bits(const PtxInstr *instr, int operand, uint64_t wanted) {
  uint64_t last = instr->operands[instr->count - 1].constant;
  PtxOperand start = instr->operands[instr->count - 2];
  switch (instr->op) {
  case PTX_AND: return wanted & last;
  case PTX_SHL: return last < 64 ? wanted >> last : EVERY_BIT;
  case PTX_SHR:
    if (last >= 64) return EVERY_BIT;
    return within(instr->type,
                  wanted << last | (wanted & ~ptx_low_mask(64 - last) ? 1ULL << 63 : 0));
  case PTX_BFE:
    if (start.reg != REG_ZERO || start.constant >= 32 || last > 32) return EVERY_BIT;
    return within(instr->type, ptx_low_mask(last) << start.constant);
  default: return permuted_bits(last, wanted) >> (operand == 2 ? 32 : 0) & ptx_low_mask(32);
  }
}

static uint64_t needed_bits(const PtxInstr *instr, int operand, const uint64_t *needed) {
  if (instr->op == PTX_ST && operand > 0) return ptx_low_mask(ptx_bits(instr->type));
  if (instr->op == PTX_MOV && instr->count == instr->results + 1)
    return unpacked_bits(instr, needed);
  bool is_plain = instr->results == 1 && !instr->modifiers && !ptx_is_float(instr->type);
  uint64_t wanted = is_plain ? within(instr->type, needed[instr->operands[0].reg]) : EVERY_BIT;
  if (instr->op == PTX_CVT && ptx_is_fp8_pair(instr->from))
    return (wanted & 0xffff ? 0xff : 0) | (wanted & 0xffff0000 ? 0xff00 : 0);
  if (instr->op == PTX_CVT)
    return within(instr->from, ptx_is_float(instr->from) ? EVERY_BIT : wanted);
  if (!is_plain) return EVERY_BIT;
  switch (instr->op) {
  case PTX_OR:
  case PTX_XOR:
  case PTX_NOT: return wanted;
  case PTX_SELP: return operand < 3 ? wanted : EVERY_BIT;
  case PTX_ADD:
  case PTX_SUB:
  case PTX_NEG:
  case PTX_MUL:
  case PTX_MAD: return wanted ? EVERY_BIT >> __builtin_clzll(wanted) : 0; // carries only go up
  case PTX_AND:
  case PTX_SHL:
  case PTX_SHR:
  case PTX_BFE:
  case PTX_PRMT:
    if (instr->operands[instr->count - 1].reg == REG_ZERO)
      return selected_bits(instr, operand, wanted);
    return instr->op == PTX_AND ? wanted : EVERY_BIT;
  default: return EVERY_BIT;
  }
}

// False once nothing is added.
static bool add_needs(const PtxFunction *function, uint64_t *needed) {
  bool grew = false;
  for (int at = function->instrs.count; at-- > 0;) {
    const PtxInstr *instr = &function->instrs.items[at];
    for (int i = instr->results; i < instr->count; i++) {
      uint64_t bits = needed_bits(instr, i, needed), *known = &needed[instr->operands[i].reg];
      grew |= (bits & ~*known) != 0;
      *known |= bits;
    }
  }
  return grew;
}

// NVRTC's mask is the finer guide within a lane, but it can leave out a whole lane that is then
// read.
static void mark_load(PtxInstr *load, const uint64_t *needed) {
  int size = ptx_bits(load->type) / 8;
  uint32_t used = load->used_bytes;
  for (int byte = 0; byte < size * load->lanes; byte++) {
    if (load->used_bytes >> byte / size * size & ptx_low_mask(size)) continue;
    uint64_t bits = within(load->type, needed[load->operands[byte / size].reg]);
    used |= (uint32_t)((bits >> byte % size * 8 & 0xff) != 0) << byte;
  }
  load->used_bytes = __builtin_popcount(used) < size * load->lanes ? used : 0;
}

void ptx_find_used_bytes(PtxFunction *function, Arena *arena) {
  uint64_t *needed = ARENA_NEW(arena, uint64_t, function->register_count);
  LIST_EACH (const PtxInstr, instr, function->instrs) needed[instr->guard.reg] = EVERY_BIT;
  while (add_needs(function, needed)) continue;
  LIST_EACH (PtxInstr, instr, function->instrs)
    if (instr->op == PTX_LD) mark_load(instr, needed);
}
