// Between the public tensors and our own.
#pragma once

#include "assay/oracle.h"
#include "engine/api/base.h"
#include "engine/graph/tensor.h"

// Checks a caller's tensor, and borrows its data.
bool api_tensor_in(const AssayTensor *given, Tensor *out, Error *err);
// Borrows the name and the data.
AssayTensor api_tensor_out(const char *name, const Tensor *tensor);
