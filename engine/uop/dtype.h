// The dtypes of UOps: the graph's, two for indices, and one for statements.
#pragma once

#include "engine/graph/float_format.h"

// An index is a whole number that never wraps. INDEX32 is one proved to fit 32 bits.
#define DT_INDEX ((DType)DTYPE_COUNT)
#define DT_INDEX32 ((DType)(DTYPE_COUNT + 1))
#define DT_VOID ((DType)(DTYPE_COUNT + 2))
enum { UOP_DTYPE_COUNT = DTYPE_COUNT + 3 };

typedef uint32_t DTypeSet;
#define DTYPE_BIT(dtype) ((DTypeSet)1 << (dtype))

#define IF_SIGNED(name, spelling, numpy, bytes, kind, bits) \
  | ((kind) == KIND_SIGNED && !(bits)) << DT_##name
#define IF_UNSIGNED(name, spelling, numpy, bytes, kind, bits) \
  | ((kind) == KIND_UNSIGNED && !(bits)) << DT_##name
#define IF_FLOAT(name, spelling, numpy, bytes, kind, bits) \
  | ((kind) == KIND_FLOAT && !(bits)) << DT_##name
#define IF_STORAGE(name, spelling, numpy, bytes, kind, bits) | ((bits) > 0) << DT_##name

enum {
  BOOLS = DTYPE_BIT(DT_BOOL),
  SIGNED = 0 DTYPES(IF_SIGNED),
  UNSIGNED = 0 DTYPES(IF_UNSIGNED),
  INTEGERS = SIGNED | UNSIGNED,
  FLOATS = 0 DTYPES(IF_FLOAT),
  // These are held as their bits, and compute in f32.
  NARROW_FLOATS = FLOATS & ~(DTYPE_BIT(DT_F32) | DTYPE_BIT(DT_F64)),
  INDICES = DTYPE_BIT(DT_INDEX) | DTYPE_BIT(DT_INDEX32),
  WHOLES = INTEGERS | INDICES,
  NUMBERS = WHOLES | FLOATS,
  STORABLE = BOOLS | INTEGERS | FLOATS,
  VALUES = BOOLS | NUMBERS,
  // Only graphs have these. Lowering holds each as the u8 of its bits, so no UOp does.
  STORAGE_DTYPES = 0 DTYPES(IF_STORAGE),
  GRAPH_DTYPES = STORABLE | STORAGE_DTYPES,
};

static inline bool dtype_in(DType dtype, DTypeSet set) { return set >> dtype & 1; }

static inline int dtype_bytes(DType dtype) {
  static const uint8_t bytes[UOP_DTYPE_COUNT] = {
#define X(name, spelling, numpy, size, ...) size,
      DTYPES(X)
#undef X
          8,
      4, 0};
  return bytes[dtype];
}

static inline int dtype_bits(DType dtype) { return 8 * dtype_bytes(dtype); }

static inline const char *dtype_name(DType dtype) {
  static const char *const extra[] = {"index", "index32", "void"};
  return (int)dtype < DTYPE_COUNT ? dtype_info[dtype].name : extra[dtype - DTYPE_COUNT];
}

// Significand bits of a float dtype, the implicit one included.
static inline int dtype_precision(DType dtype) { return float_layouts[dtype].fraction_bits + 1; }

// What a sum of this dtype accumulates in.
static inline DType dtype_accumulator(DType dtype) {
  return dtype_in(dtype, NARROW_FLOATS) ? DT_F32 : dtype;
}
