// Numbers of about twice a float's precision, as unevaluated sums. `low` is at most a few last
// places of `high`. The formulas hold only as written: reassociating them cancels `low`.
#pragma once

#include "engine/codegen/decompose/formula.h"

typedef struct {
  const UOp *high, *low;
} Twofold;

static inline Twofold twofold_of(Pool *pool, const UOp *x) {
  return (Twofold){x, NUMBER(x->dtype, -0.0)}; // adding -0 changes nothing, so it folds away
}

static inline Twofold twofold_constant(Pool *pool, DType dtype, double high, double low) {
  const UOp *rounded = NUMBER(dtype, high);
  return (Twofold){rounded, NUMBER(dtype, high - rounded->arg.f + low)};
}

// `large` is zero, or at least as large as `small`.
static inline Twofold twofold_add(Pool *pool, Twofold large, Twofold small) {
  const UOp *sum = ADD(large.high, small.high), *error = SUB(small.high, SUB(sum, large.high));
  return (Twofold){sum, ADD(ADD(error, large.low), small.low)};
}

static inline Twofold twofold_mul(Pool *pool, Twofold a, Twofold b) {
  const UOp *product = MUL(a.high, b.high), *error = MULACC(a.high, b.high, NEG(product));
  return (Twofold){product, MULACC(a.high, b.low, MULACC(a.low, b.high, error))};
}
