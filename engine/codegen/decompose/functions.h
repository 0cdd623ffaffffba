// exp2, log2, pow and sin of f32 and f64 from primitives, over the whole range and with the special
// values of C's Annex F. All coefficients are those of Taylor series.
#pragma once

#include "engine/uop/uop.h"

const UOp *expand_exp2(Pool *pool, const UOp *x);
const UOp *expand_log2(Pool *pool, const UOp *x);
const UOp *expand_pow(Pool *pool, const UOp *x, const UOp *y);
const UOp *expand_sin(Pool *pool, const UOp *x);
