// Running one elementwise op through a compiled program with decompositions forced on.
#pragma once

#include "engine/compiler/program.h"
#include "engine/uop/scalar.h"

typedef struct {
  const char *backend;
  unsigned decompose;
  MathMode math;
} Route;

typedef LIST(Scalar) Scalars;

// `call` names its operands x and y, as in "pow(x, y)". Both are as long as `x`.
Scalars decomposed_run(Arena *arena, Route route, const char *call, DType dtype, Scalars x,
                       Scalars y);

typedef struct {
  // Infinite where a NaN, an infinity, or the sign of a zero is not exactly as it must be.
  double ulps;
  double x, y;
} WorstError;

// Against MPFR, at the edges of the range and of each reduction, and at `samples` random operands.
// A unary function of halves is measured at every operand. `op` is EXP2, LOG2, SIN or POW.
WorstError decomposed_worst_error(Route route, Op op, DType dtype, int samples);
