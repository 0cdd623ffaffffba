// The storage dtypes. Lowering holds a value of one as the u8 of its bits, and converts it with
// integer arithmetic, so no backend has to know them.
#pragma once

#include "engine/graph/graph.h"
#include "engine/uop/uop.h"

static inline DType storage_carrier(DType dtype) { return dtype_is_storage(dtype) ? DT_U8 : dtype; }

static inline int storage_width(DType dtype) {
  return dtype_is_storage(dtype) ? dtype_info[dtype].storage_bits : dtype_bits(dtype);
}

// The values that an integer dtype has, whether or not it is for storage.
Interval storage_integer_range(DType dtype);
bool storage_literal(const Literal *literal, DType dtype,
                     Scalar *bits); // false when it has no such value

// The same values as f32, i8 or u8.
const UOp *storage_decode(Pool *pool, const UOp *bits, DType dtype);
const UOp *storage_encode(Pool *pool, const UOp *x, DType dtype, bool saturates);
// A cast to a dtype that has arithmetic, which gives its least or greatest value in place of an
// overflow.
const UOp *saturating_cast(Pool *pool, const UOp *x, DType dtype);
