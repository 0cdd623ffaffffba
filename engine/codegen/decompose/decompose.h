// Builds the ops and dtypes that a backend lacks from those it has. `lacks` is DECOMPOSE_* bits.
#pragma once

#include "engine/rules/rewrite.h"

// Takes an expanded kernel. One that uses nothing in `lacks` is returned as it is. Any other comes
// back simplified and without vectors. Only the simplifying obeys fuel.
const UOp *kernel_decompose(Rewriter *rewriter, unsigned lacks, const UOp *root);

// ERROR_MALFORMED when the kernel still uses something in `lacks`.
bool decompose_check(Pool *pool, unsigned lacks, const UOp *root, Error *err);
