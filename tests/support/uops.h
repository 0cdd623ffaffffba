// Short forms for writing into the AssayKernel named `k`.
#pragma once

#include "assay/kernel.h"
#include "engine/base/error.h"

#define INDEX(value) assay_uop_index(k, value)
#define F32(value) assay_uop_float(k, ASSAY_F32, value)
#define LOAD(buffer, index) assay_uop_load(k, buffer, index, 1, NULL)
#define STORE(buffer, index, value) assay_uop_store(k, buffer, index, value, NULL)
#define OP(name, ...) \
  assay_uop(k, name, (AssayUOp *[]){__VA_ARGS__}, COUNT_OF(((AssayUOp *[]){__VA_ARGS__})))
