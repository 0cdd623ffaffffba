// Loads and stores. Each variable has bounds of its own, so an overrun never reaches a neighbour.
#include <string.h>

#include "engine/backends/cuda/ptx/thread.h"

static const char *const space_names[] = {"generic", "global",    "shared",
                                          "local",   "parameter", "constant"};

static _Noreturn void fail_access(const PtxThread *thread, PtxSpace space, const char *what) {
  fiber_fail(thread->fiber, ERROR_STRAY_ACCESS, "%s %s memory", what, space_names[space]);
}

static void *access_variable(const PtxThread *thread, const PtxFrame *frame, PtxSpace space,
                             uint64_t address, int bytes, bool stores) {
  const PtxVariables *variables = &thread->module->variables[space];
  uint64_t index = variable_at(space, address), offset = offset_at(space, address);
  if (index >= (uint64_t)variables->count || offset + bytes > variables->items[index].bytes)
    fail_access(thread, space, "an out-of-bounds access to");
  const PtxVariable *variable = &variables->items[index];
  if ((offset | variable->alignment) % bytes) fail_access(thread, space, "a misaligned access to");
  if (variable->contents) {
    if (stores)
      fiber_fail(thread->fiber, ERROR_UNSUPPORTED, "the PTX emulator cannot store to %s",
                 variable->name);
    return variable->contents + offset;
  }
  if (space == IN_SHARED) {
    if (thread->shared_offsets[index] == SIZE_MAX)
      fail_access(thread, space, "an access to another kernel's");
    return fiber_shared(thread->fiber, (int64_t)(thread->shared_offsets[index] + offset), bytes,
                        stores);
  }
  while (frame && frame->function != variable->owner) frame = frame->caller;
  if (!frame) fail_access(thread, space, "an access to another function's");
  return frame->bytes + variable->offset + offset;
}

// The space of the variable at an address, which is left without its tag. IN_GENERIC is a buffer.
static PtxSpace resolve(PtxSpace space, uint64_t *address) {
  // Only global addresses need 64 bits; the others may be worked out in narrower registers.
  if (space > IN_GLOBAL) return *address = (uint32_t)*address, space;
  uint64_t tag = *address >> SPACE_SHIFT;
  if (tag != IN_GLOBAL && (space != IN_GENERIC || tag >= SPACE_COUNT)) return IN_GENERIC;
  *address ^= tag << SPACE_SHIFT;
  return (PtxSpace)tag;
}

void *ptx_access(const PtxThread *thread, const PtxFrame *frame, PtxSpace space, uint64_t address,
                 int bytes, bool stores) {
  space = resolve(space, &address);
  return space == IN_GENERIC ? fiber_global_at(thread->fiber, address, bytes, stores)
                             : access_variable(thread, frame, space, address, bytes, stores);
}

// Of the bytes from an address that is known to be in a variable. A buffer has a guard after it.
static int readable_bytes(const PtxThread *thread, PtxSpace space, uint64_t address, int bytes) {
  space = resolve(space, &address);
  if (space == IN_GENERIC) return bytes;
  const PtxVariable *variable =
      &thread->module->variables[space].items[variable_at(space, address)];
  return (int)wide_min(bytes, variable->bytes - offset_at(space, address));
}

// NVRTC widens some loads past what the source reads. The extra bytes may lie beyond an array, or
// be unwritten, and being aligned they cannot fault on a GPU. So they are not checked. They are
// still loaded, since NVRTC's account of which bytes it uses can be wrong.
static void load_used_bytes(const PtxThread *thread, const PtxFrame *frame, const PtxInstr *instr,
                            uint64_t address, int bytes, unsigned char *to) {
  if (address % bytes) fail_access(thread, instr->space, "a misaligned access to");
  const unsigned char *first = NULL;
  for (int i = 0; i < bytes; i++) {
    to[i] = PTX_POISON_BYTE;
    if (instr->used_bytes >> i & 1)
      first = (unsigned char *)ptx_access(thread, frame, instr->space, address + i, 1, false) - i;
  }
  if (first) memcpy(to, first, readable_bytes(thread, instr->space, address, bytes));
}

void ptx_load(const PtxThread *thread, const PtxFrame *frame, const PtxInstr *instr) {
  int size = ptx_bits(instr->type) / 8, bytes = size * instr->lanes;
  uint64_t address = ptx_read(frame, instr->operands[instr->lanes]);
  unsigned char partial[4 * sizeof(uint64_t)], *from = partial;
  if (instr->used_bytes)
    load_used_bytes(thread, frame, instr, address, bytes, partial);
  else
    from = ptx_access(thread, frame, instr->space, address, bytes, false);
  for (int lane = 0; lane < instr->lanes; lane++) {
    uint64_t bits = 0;
    memcpy(&bits, from + lane * size, size);
    frame->registers[instr->operands[lane].reg] = ptx_extend(instr->type, bits);
  }
}

void ptx_store(const PtxThread *thread, const PtxFrame *frame, const PtxInstr *instr) {
  int size = ptx_bits(instr->type) / 8;
  unsigned char *to = ptx_access(thread, frame, instr->space, ptx_read(frame, instr->operands[0]),
                                 size * instr->lanes, true);
  for (int lane = 0; lane < instr->lanes; lane++) {
    uint64_t bits = ptx_read(frame, instr->operands[1 + lane]);
    memcpy(to + lane * size, &bits, size);
  }
}

uint64_t ptx_convert_address(const PtxInstr *instr, uint64_t address) {
  if (instr->space == IN_GLOBAL) return address;
  uint64_t tag = (uint64_t)instr->space << SPACE_SHIFT;
  return instr->modifiers & MOD_TO ? address - tag : address + tag;
}
