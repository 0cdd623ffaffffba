#include "oracle/onnx/common/dtype.h"

#include <generated/onnx.pb-c.h>

#define TYPE(name) ONNX__TENSOR_PROTO__DATA_TYPE__##name

static const int32_t types[] = {
    [DT_BOOL] = TYPE(BOOL),
    [DT_I8] = TYPE(INT8),
    [DT_I16] = TYPE(INT16),
    [DT_I32] = TYPE(INT32),
    [DT_I64] = TYPE(INT64),
    [DT_U8] = TYPE(UINT8),
    [DT_U16] = TYPE(UINT16),
    [DT_U32] = TYPE(UINT32),
    [DT_U64] = TYPE(UINT64),
    [DT_F16] = TYPE(FLOAT16),
    [DT_BF16] = TYPE(BFLOAT16),
    [DT_F32] = TYPE(FLOAT),
    [DT_F64] = TYPE(DOUBLE),
    // The installed schema may be older than these.
    [DT_F8E4M3] = 17,
    [DT_F8E5M2] = 19,
    [DT_F8E8M0] = 24,
    [DT_F4E2M1] = 23,
    [DT_I4] = 22,
    [DT_U4] = 21,
};
HAS_EVERY_DTYPE(types);

int32_t onnx_type_of(DType dtype) { return types[dtype]; }

bool onnx_type_to_dtype(int32_t type, DType *dtype) {
  for (int i = 0; i < DTYPE_COUNT; i++) {
    if (types[i] != type) continue;
    *dtype = (DType)i;
    return true;
  }
  return false;
}

const char *onnx_type_name(int32_t type) {
  static const char *const names[] = {
      "undefined",      "float",    "uint8",        "int8",           "uint16",
      "int16",          "int32",    "int64",        "string",         "bool",
      "float16",        "double",   "uint32",       "uint64",         "complex64",
      "complex128",     "bfloat16", "float8e4m3fn", "float8e4m3fnuz", "float8e5m2",
      "float8e5m2fnuz", "uint4",    "int4",         "float4e2m1",     "float8e8m0"};
  return type >= 0 && type < COUNT_OF(names) ? names[type] : NULL;
}
