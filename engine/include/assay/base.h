// Errors and dtypes. The numbers of the public enums never change; later releases may add to them.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define ASSAY_VERSION "0.1.0"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  ASSAY_OK = 0,
  ASSAY_INVALID = 1,      // a graph, an argument, an option or a binding is wrong
  ASSAY_UNSUPPORTED = 2,  // valid, but this backend cannot do it
  ASSAY_UNAVAILABLE = 3,  // the backend or one of its tools is missing or broke
  ASSAY_NO_MEMORY = 4,    // an allocation failed
  ASSAY_MALFORMED = 5,    // a kernel breaks the spec
  ASSAY_STRAY_ACCESS = 6, // a kernel went out of bounds, or read memory that nothing wrote
  ASSAY_INTERNAL = 7,     // a bug in Assay: one of its invariants broke
} AssayStatus;

// A function that fails returns NULL or a status, and these two tell of the calling thread's latest
// failure. Given NULL for a handle, a function fails and leaves that earlier failure in place.
AssayStatus assay_error(void);
const char *assay_error_message(void);

enum { ASSAY_MAX_RANK = 8 };

// A bool is one byte, 0 or 1. An f16 or a bf16 is its 16 bits.
typedef enum {
  ASSAY_BOOL = 0,
  ASSAY_I8 = 1,
  ASSAY_I16 = 2,
  ASSAY_I32 = 3,
  ASSAY_I64 = 4,
  ASSAY_U8 = 5,
  ASSAY_U16 = 6,
  ASSAY_U32 = 7,
  ASSAY_U64 = 8,
  ASSAY_F16 = 9,
  ASSAY_BF16 = 10,
  ASSAY_F32 = 11,
  ASSAY_F64 = 12,
  // The storage dtypes take one byte each, from its lowest bit, and the bits above are 0. No
  // hand-written kernel has them.
  ASSAY_F8E4M3 = 13,
  ASSAY_F8E5M2 = 14,
  ASSAY_F8E8M0 = 15,
  ASSAY_F4E2M1 = 16,
  ASSAY_I4 = 17,
  ASSAY_U4 = 18,
  ASSAY_INDEX = 64, // only inside kernels: a whole number that never wraps
} AssayDType;

#ifdef __cplusplus
}
#endif
