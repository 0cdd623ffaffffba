// The instructions in which the lanes of a warp meet. An instruction's line is its meeting place.
#include <string.h>

#include "engine/backends/cuda/ptx/thread.h"

// `control` holds the last lane of a segment, and from bit 8 the mask that tells segments apart.
// Gives -1 when the lane asked for is outside the segment.
static int source_lane(const PtxInstr *instr, int lane, int step, uint32_t control) {
  int segment = (int)(control >> 8 & 31), start = lane & segment;
  int limit = start | (int)(control & 31 & ~segment);
  if (instr->modifiers & MOD_UP) return lane - step >= limit ? lane - step : -1;
  int source = instr->modifiers & MOD_DOWN        ? lane + step
               : instr->modifiers & MOD_BUTTERFLY ? lane ^ step
                                                  : start | (step & ~segment);
  return source <= limit ? source : -1;
}

void ptx_shuffle(const PtxThread *thread, const PtxFrame *frame, const PtxInstr *instr) {
  uint32_t in[4];
  for (int i = 0; i < 4; i++)
    in[i] = (uint32_t)ptx_read(frame, instr->operands[instr->results + i]);
  if (in[3] != UINT32_MAX)
    fiber_fail(thread->fiber, ERROR_UNSUPPORTED,
               "the PTX emulator does not know shfl.sync among part of a warp");
  int lane = (int)frame->registers[REG_LANEID];
  int source = source_lane(instr, lane, (int)(in[1] & 31), in[2]);
  frame->registers[instr->operands[0].reg] =
      fiber_shuffle(thread->fiber, instr->line, in[0], source < 0 ? lane : source);
  if (instr->results == 2) frame->registers[instr->operands[1].reg] = source >= 0;
}

void ptx_mma(const PtxThread *thread, const PtxFrame *frame, const PtxInstr *instr) {
  enum { A = 0, B = 4, C = 6, COUNT = 10 };
  uint32_t in[COUNT];
  float sums[4];
  for (int i = 0; i < COUNT; i++) in[i] = (uint32_t)ptx_read(frame, instr->operands[4 + i]);
  memcpy(sums, in + C, sizeof sums);
  fiber_mma(thread->fiber, instr->line, instr->a_format, instr->b_format, in + A, in + B, sums);
  memcpy(in + C, sums, sizeof sums);
  for (int i = 0; i < 4; i++) frame->registers[instr->operands[i].reg] = in[C + i];
}
