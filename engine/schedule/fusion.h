// Decides which tensors get a buffer. Everything else is recomputed inside the kernels that use it.
#pragma once

#include "engine/uop/walk.h"

typedef struct {
  UOpList stored; // calls too, each after what it reads
  NodeMap uses;
} Fusion;

Fusion fusion_decide(Pool *pool, const UOp *sink);

bool fusion_stores(const Fusion *fusion, const UOp *node);
// A join of many parts has a buffer, into which a kernel for each part writes.
bool fusion_stores_by_part(const UOp *node);
bool fusion_has_one_user(const Fusion *fusion, const UOp *node);
int fusion_device(const Fusion *fusion, const UOp *node);

// The tensor under any reshapes of `node`: the same elements in the same order, so the same buffer.
const UOp *fusion_storage(const Fusion *fusion, const UOp *node);
