// A linear kernel, decoded for the interpreter.
//
// One loop of the kernel may be blocked: up to `width` of its iterations then go through each
// instruction together, which spreads the cost of dispatching it. A value that differs among those
// iterations has a register for each, and so has each element of a private buffer that they write.
#pragma once

#include "engine/backends/common/backend.h"

// Iteration i of lane l is in the register first + l * lane_step + i * step.
typedef struct {
  int first, lane_step, step;
} Registers;

typedef struct {
  Op op;
  DType from, to;
  int lanes, flops;
  Registers result; // a `step` of 1 also marks a store or a buffer that differs among iterations
  const Instr *instr;
} Decoded;

typedef struct {
  Decoded *instrs;
  int register_count;
  int blocked; // the position of the loop's range; or -1
  int width;
} Code;

Code code_decode(const Launch *launch, bool may_block);

static inline const Decoded *code_source(const Code *code, const Decoded *d, int source) {
  return &code->instrs[d->instr->src[source]];
}

// An ALU instruction, with the results of scalar_apply, for `count` iterations.
void code_compute(const Code *code, const Decoded *d, Scalar *registers, int count);
