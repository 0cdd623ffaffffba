// Dtypes and host tensors as plain data. There is no arithmetic here: the engine and the reference
// both read this file, and each has its own.
#pragma once

#include <stdint.h>

#include "engine/base/arena.h"

typedef enum { KIND_BOOL, KIND_SIGNED, KIND_UNSIGNED, KIND_FLOAT } DTypeKind;

// The C API has the same numbers, so a new dtype goes at the end.
#define DTYPES(X) /* name, spelling, NumPy's spelling, bytes, kind, storage bits */ \
  X(BOOL, "bool", "bool", 1, KIND_BOOL, 0)                                          \
  X(I8, "i8", "int8", 1, KIND_SIGNED, 0)                                            \
  X(I16, "i16", "int16", 2, KIND_SIGNED, 0)                                         \
  X(I32, "i32", "int32", 4, KIND_SIGNED, 0)                                         \
  X(I64, "i64", "int64", 8, KIND_SIGNED, 0)                                         \
  X(U8, "u8", "uint8", 1, KIND_UNSIGNED, 0)                                         \
  X(U16, "u16", "uint16", 2, KIND_UNSIGNED, 0)                                      \
  X(U32, "u32", "uint32", 4, KIND_UNSIGNED, 0)                                      \
  X(U64, "u64", "uint64", 8, KIND_UNSIGNED, 0)                                      \
  X(F16, "f16", "float16", 2, KIND_FLOAT, 0)                                        \
  X(BF16, "bf16", "bfloat16", 2, KIND_FLOAT, 0)                                     \
  X(F32, "f32", "float32", 4, KIND_FLOAT, 0)                                        \
  X(F64, "f64", "float64", 8, KIND_FLOAT, 0)                                        \
  X(F8E4M3, "f8e4m3", "float8_e4m3fn", 1, KIND_FLOAT, 8)                            \
  X(F8E5M2, "f8e5m2", "float8_e5m2", 1, KIND_FLOAT, 8)                              \
  X(F8E8M0, "f8e8m0", "float8_e8m0fnu", 1, KIND_FLOAT, 8)                           \
  X(F4E2M1, "f4e2m1", "float4_e2m1fn", 1, KIND_FLOAT, 4)                            \
  X(I4, "i4", "int4", 1, KIND_SIGNED, 4)                                            \
  X(U4, "u4", "uint4", 1, KIND_UNSIGNED, 4)

typedef enum {
#define X(name, ...) DT_##name,
  DTYPES(X)
#undef X
} DType;

enum { DTYPE_COUNT = COUNT_ROWS(DTYPES), MAX_RANK = 8 };

// Goes after an array that is indexed by dtype and sized by its rows. A new dtype comes last, so
// the build then stops at each table that lacks it.
#define HAS_EVERY_DTYPE(table) \
  _Static_assert(COUNT_OF(table) == DTYPE_COUNT, #table " needs a row for each dtype")

typedef struct {
  const char *name, *numpy_name;
  int bytes;
  DTypeKind kind;
  // Of a storage dtype, which has no arithmetic and fills the low bits of its byte; else 0.
  int storage_bits;
} DTypeInfo;

extern const DTypeInfo dtype_info[DTYPE_COUNT];

static inline bool dtype_is_storage(DType dtype) { return dtype_info[dtype].storage_bits; }

typedef struct {
  DType dtype;
  int rank;
  int64_t shape[MAX_RANK];
} TensorType;

// Row-major, in the host's byte order. A bool is one byte, 0 or 1.
typedef struct {
  TensorType type;
  void *data;
  bool is_untyped; // bytes from a file that does not say which storage dtype they are
} Tensor;

typedef struct {
  char text[192];
} TypeText;

int64_t tensor_type_elements(const TensorType *type);
size_t tensor_type_bytes(const TensorType *type);
bool tensor_type_equal(const TensorType *a, const TensorType *b);
TypeText tensor_type_text(const TensorType *type); // "f32[4, 8]"

Tensor tensor_new(Arena *arena, const TensorType *type); // zeroed
Tensor tensor_clone(const Tensor *tensor, Arena *arena);

// An element's bit pattern, zero-extended.
uint64_t tensor_bits(const Tensor *tensor, int64_t index);
void tensor_set_bits(Tensor *tensor, int64_t index, uint64_t bits);
