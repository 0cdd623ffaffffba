// The state of one emulated thread.
#pragma once

#include "engine/backends/cuda/ptx/emulator.h"

enum { PTX_POISON_BYTE = 0xA5 };

typedef struct PtxFrame {
  const PtxFunction *function;
  uint64_t *registers;
  unsigned char *bytes; // its locals and parameters
  const struct PtxFrame *caller;
} PtxFrame;

typedef struct {
  const PtxModule *module;
  const size_t *shared_offsets; // by variable
  Fiber *fiber;
  bool carry;
} PtxThread;

static inline uint64_t ptx_read(const PtxFrame *frame, PtxOperand operand) {
  return frame->registers[operand.reg] + operand.constant;
}

// Checks an access, and gives the place to make it. It does not return from a bad one.
void *ptx_access(const PtxThread *thread, const PtxFrame *frame, PtxSpace space, uint64_t address,
                 int bytes, bool stores);
void ptx_load(const PtxThread *thread, const PtxFrame *frame, const PtxInstr *instr);
void ptx_store(const PtxThread *thread, const PtxFrame *frame, const PtxInstr *instr);
uint64_t ptx_convert_address(const PtxInstr *instr, uint64_t address);

void ptx_shuffle(const PtxThread *thread, const PtxFrame *frame, const PtxInstr *instr);
void ptx_mma(const PtxThread *thread, const PtxFrame *frame, const PtxInstr *instr);
