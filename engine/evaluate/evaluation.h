// What the two evaluators share.
#pragma once

#include "engine/evaluate/evaluate.h"

typedef struct {
  Program *program;
  const Bindings *bindings;
  const RangeWatch *watch;
  Arena *results;
  Arena own, scratch; // for the whole run, and for one launch
  RunResult *out;
  int64_t steps;
  int depth;
  bool failed; // `err` says why; every evaluation then returns at once
  Error *err;
} Evaluation;

// Counts `steps` of work one level further down. If it returns true, `depth` must be lowered again.
bool evaluation_descend(Evaluation *e, int64_t steps);
// An ALU op on one element of each source. Tells the watch when the result leaves its range.
Scalar evaluation_apply(const Evaluation *e, const UOp *node, const Scalar *operands);
// The same check, for an op that passes on or makes a value without arithmetic.
void evaluation_watch(const Evaluation *e, const UOp *node, Scalar value);

void evaluate_tensors(Evaluation *e);

// Memory that remembers which of its bytes were written.
typedef struct {
  unsigned char *bytes;
  bool *written;
  int64_t size;
} Bytes;

Bytes bytes_new(Arena *arena, int64_t size);
void evaluate_kernel(Evaluation *e, const UOp *root, Bytes *const *buffers, const int64_t *vars);
void evaluate_plan(Evaluation *e);

// A whole tensor, in row-major order.
typedef struct {
  const int64_t *sizes;
  int64_t count;
  Scalar *values;
} Elements;

// Fills `out` for a SCATTER, a SCAN, a MERGE or an ATTENTION.
void evaluate_in_order(const UOp *node, const Elements *sources, Elements out, Arena *arena);
