// The kernels that write one stored tensor. Most tensors take one, which loops over the elements.
#pragma once

#include "engine/schedule/ranges.h"

typedef LIST(RangedKernel) KernelList;

// In the order that they run. There are none when nothing is written.
KernelList kernels_for(Pool *pool, const Fusion *fusion, VectorUnit vectors, const UOp *root);

// These two have a file each. Their kernels are a GROUP inside loops that may run in parallel.
RangedKernel kernel_of_merge(Builder *b);
RangedKernel kernel_of_attention(Builder *b, VectorUnit vectors);
