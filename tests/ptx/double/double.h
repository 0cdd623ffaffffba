// A test double of libcuda, and of the one cuBLAS call that we make. It is no GPU: it says so in
// its name, and has no multiprocessors. Launches run on the PTX emulator.
//
// $CUDA_DOUBLE_FAULT makes it misbehave. It is NAME, or NAME@N for the Nth chance in each process.
//   a driver function's symbol   that call fails
//   no-device, old-device        there is none; it is sm_75
//   old-driver                   the driver is for CUDA 12.4, and not 13.0
//   newer-module, newer-kernel   loading one fails, as it does for the code of a newer toolkit
//   exclusive                    one process at a time can have a context; it needs the log
//   out-of-memory                an allocation fails
//   sticky                       a kernel faults, and every later call says so
//   hang                         a kernel never ends
//   hang-in-cublas               a product by cuBLAS never ends
//   idle                         a kernel stores nothing
//   underrun, overrun            a kernel also stores just outside its first buffer
// $CUDA_DOUBLE_LOG names a file that gets a line a call: the process id and the function.
#pragma once

#include "engine/backends/common/host.h"
#include "engine/backends/cuda/device/driver.h"
#include "tests/ptx/double/statuses.h"

#define EXPORTED __attribute__((visibility("default")))
#define X(field, symbol, ...) EXPORTED int symbol(__VA_ARGS__);
DRIVER_FUNCTIONS(X)
#undef X

typedef enum { NEEDS_NOTHING, NEEDS_INIT, NEEDS_CONTEXT } Needs;

// Logs a call, and gives the status that it must fail with, or 0. Threads take turns, so each call
// holds a lock until it leaves.
int double_enter(const char *function, Needs needs);
void double_leave(const int *refusal);
#define ENTER(needs)                                                                  \
  __attribute__((cleanup(double_leave))) int refusal = double_enter(__func__, needs); \
  if (refusal) return refusal

bool double_injects(const char *fault);
void double_lose_context(int status);

// The live allocations. A device address is the host's address of a byte in one.
const HostBuffer *double_allocations(int *count);
void *double_memory(CudaAddress address, size_t bytes); // NULL unless one allocation holds them all
