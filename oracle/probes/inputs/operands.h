// How the ops that probes aim at combine their operands.
#pragma once

#include "oracle/probes/inputs/lines.h"
#include "oracle/probes/inputs/route.h"

// Each result is a sum over k of first(line, k) * second(line, k), or several such sums.
typedef struct {
  int count; // of operands: a plain sum has one
  ValueId values[2];
  Lines lines[2];
  Grid grids[2];
  int64_t depth; // a line of a convolution with groups holds several runs of this many
  int64_t taps;  // of a convolution's kernel, each with a line of its own in the second operand
  DType result;
} SumOperands;

// False unless the statement is a matmul, a convolution, a sum, a mean or a cumsum of floats.
bool sum_operands_of(const Routes *routes, const GraphNode *node, SumOperands *out);
bool any_sum_operands_of(const Routes *routes, const GraphNode *node, SumOperands *out); // or not
// The first operand of a reduction, a scan, a softmax or a norm.
Lines rows_of(const Routes *routes, const GraphNode *node);

typedef struct {
  ValueId values[3]; // the queries, the keys and the values
  Lines lines[3];
  int64_t queries, keys, width, columns; // of one head
  int64_t heads, key_heads;              // of one batch
  double scale;
} AttentionOperands;

AttentionOperands attention_operands_of(const Routes *routes, const GraphNode *node);
