// A scheduled kernel that is no single store takes no actions. But the iterations of the loops
// around its whole body are independent, and so are spread over the grid or over CPU threads.
#pragma once

#include "engine/codegen/target/target.h"
#include "engine/uop/kernel.h"

const UOp *kernel_spread(Pool *pool, const Target *target, int threads, const UOp *root);
