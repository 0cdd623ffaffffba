// The errors that the double gives. A test holds them to cuda.h.
#pragma once

#define DOUBLE_STATUSES(X)        \
  X(INVALID_VALUE, 1)             \
  X(OUT_OF_MEMORY, 2)             \
  X(NOT_INITIALIZED, 3)           \
  X(DEVICE_UNAVAILABLE, 46)       \
  X(NO_DEVICE, 100)               \
  X(INVALID_IMAGE, 200)           \
  X(INVALID_CONTEXT, 201)         \
  X(UNSUPPORTED_PTX_VERSION, 222) \
  X(INVALID_SOURCE, 300)          \
  X(INVALID_HANDLE, 400)          \
  X(NOT_FOUND, 500)               \
  X(ILLEGAL_ADDRESS, 700)         \
  X(LAUNCH_OUT_OF_RESOURCES, 701) \
  X(NOT_SUPPORTED, 801)           \
  X(UNKNOWN, 999)

enum {
#define X(name, value) DOUBLE_##name = (value),
  DOUBLE_STATUSES(X)
#undef X
};
