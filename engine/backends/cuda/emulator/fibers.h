// Runs a CUDA grid on the host, one fiber per thread, and checks what the threads do to each other.
// An emulator supplies the body of a thread, which calls the functions below. When one of them
// finds a fault it does not return: the run ends with that error and its fibers are dropped, so a
// body must hold nothing that needs releasing.
#pragma once

#include "engine/backends/common/host.h"
#include "engine/backends/cuda/emulator/mma.h"
#include "engine/backends/cuda/source/source.h"

// A body may use all but the reserve, which is for the checks and the math library.
enum { FIBER_STACK_BYTES = 2 << 20, FIBER_STACK_RESERVE = 64 << 10 };

typedef struct Fiber Fiber;

typedef struct {
  uint32_t thread, block_x, block_y;
} ThreadPlace;

typedef struct {
  LaunchShape shape;
  const HostBuffer *buffers; // all the global memory that the kernel may touch
  int buffer_count;
  size_t shared_bytes; // of a block; the run provides them
  void (*run_thread)(Fiber *self, ThreadPlace place, void *context);
  void *context;
} Grid;

// The order in which blocks run, and in which a block's threads run between two barriers.
typedef enum { ORDER_FORWARD, ORDER_REVERSE, ORDER_SEEDED } ThreadOrder;

// Blocks run one at a time. Memory faults and races are ERROR_STRAY_ACCESS, and threads that fail
// to meet are ERROR_MALFORMED.
bool grid_run_in_order(const Grid *grid, ThreadOrder order, Arena *scratch, Error *err);
// Runs forward. If threads shared any memory, runs the other orders too, from the same contents,
// and fails unless all leave the same bytes.
bool grid_run(const Grid *grid, Arena *scratch, Error *err);

// Each checks one access, which must be aligned to its size, and returns where to make it.
void *fiber_global(Fiber *self, int buffer, int64_t offset, int bytes, bool stores);
void *fiber_global_at(Fiber *self, uintptr_t host_address, int bytes, bool stores);
void *fiber_shared(Fiber *self, int64_t offset, int bytes, bool stores);

// Threads that meet must give the same `site`: a line, or the position of an instruction.
void fiber_barrier(Fiber *self, int site);
// All the lanes of a warp meet in these two. A shuffle gives the value that `source_lane` brought.
uint32_t fiber_shuffle(Fiber *self, int site, uint32_t value, int source_lane);
// mma.sync.aligned.m16n8kK.row.col.f32, where K is the formats' products a block, with registers as
// PTX lists them. The result replaces `c`.
void fiber_mma(Fiber *self, int site, MmaFormat a_format, MmaFormat b_format, const uint32_t a[4],
               const uint32_t b[2], float c[4]);

// Ends the run with an error of the emulator's own. The thread's place is added to the message.
_Noreturn void fiber_fail(Fiber *self, ErrorKind kind, const char *format, ...) PRINTF_LIKE(3);
