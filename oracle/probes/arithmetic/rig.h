// Where experiments go in the operands of an op, and where their results come out.
#pragma once

#include "oracle/probes/arithmetic/experiments.h"
#include "oracle/probes/inputs/operands.h"

// A line of an operand, and what it adds to the position of a result.
typedef struct {
  int64_t line, offset;
} RigLine;

typedef struct {
  const GraphNode *node;
  ExperimentLimits limits;
  int slots; // experiments in one run
  int operand_count;
  ValueId values[3];
  Lines lines[3];

  LIST(RigLine) rows, columns; // of a matmul, a convolution or a sum
  bool is_diagonal; // each experiment has a row and a column to itself, and else its own k
  AttentionOperands attention;
  int slots_a_head;
} Rig;

// `result` is the narrowest dtype between the op and the output. False when nothing fits.
bool rig_new(const Routes *routes, const GraphNode *node, SumRole role, DType result, Arena *arena,
             Rig *out);
// Writes into operands that start as zeros.
void rig_place(const Rig *rig, int slot, const Experiment *experiment, double *const *operands);
double rig_read(const Rig *rig, int slot, const Experiment *experiment, const Tensor *result);
