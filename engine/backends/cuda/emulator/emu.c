// `cuda-emu`: the CUDA source text, unchanged, compiled as C by libtcc behind a shim and run on the
// fibers. It needs no toolkit. Its math functions are the host's.
#include "engine/backends/cuda/emulator/emu.h"

#include <inttypes.h>
#include <string.h>

#define DECLARE_UNARY(op, spelling, ...) "UNARY(" spelling ")\n"

// A kernel gets slot numbers in place of pointers, and a shared array's address only names it.
static const char shim[] =
    "#define KERNEL(threads) static void\n"
    "#define __device__\n"
    "#define __restrict__\n"
    "#define __shared__ static\n"
    "#define __align__(bytes)\n"
    "#define MATH(name, ...) double name(__VA_ARGS__); float name##f\n"
    "#define UNARY(name) MATH(name, double)(float);\n"
    "UNARY(fabs) UNARY(sqrt) UNARY(trunc) UNARY(floor) UNARY(ceil) UNARY(rint)\n" LIBM_OPS(
        DECLARE_UNARY) "#define BINARY(name) MATH(name, double, double)(float, float);\n"
                       "BINARY(pow) BINARY(atan2) BINARY(fmod)\n"
                       "MATH(fma, double, double, double)(float, float, float);\n"
                       "struct dim { unsigned x, y; };\n"
                       "struct place { struct dim thread, block, grid; } *emu_place(void);\n"
                       "#define threadIdx (emu_place()->thread)\n"
                       "#define blockIdx (emu_place()->block)\n"
                       "#define gridDim (emu_place()->grid)\n"
                       "void *emu_global(void *slot, long long index, int element, int bytes, int "
                       "stores);\n"
                       "void *emu_shared(void *array, int size, long long index, int element, int "
                       "bytes, int "
                       "stores);\n"
                       "#define GLOBAL(T, b, i, stores) (*(T *)emu_global(b, i, sizeof *b, "
                       "sizeof(T), stores))\n"
                       "#define SHARED(T, b, i, stores) \\\n"
                       "  (*(T *)emu_shared(b, sizeof b, i, sizeof *b, sizeof(T), stores))\n"
                       "#define LOAD_GLOBAL(T, b, i) GLOBAL(T, b, i, 0)\n"
                       "#define LOAD_SHARED(T, b, i) SHARED(T, b, i, 0)\n"
                       "#define STORE_GLOBAL(T, b, i, value) (GLOBAL(T, b, i, 1) = value)\n"
                       "#define STORE_SHARED(T, b, i, value) (SHARED(T, b, i, 1) = value)\n"
                       "void emu_barrier(int line);\n"
                       "#define __syncthreads() emu_barrier(__LINE__)\n"
                       "unsigned long long emu_shuffle(int line, unsigned long long value, int "
                       "bytes, int mask);\n"
                       "#define __shfl_xor_sync(lanes, x, mask) emu_shuffle(__LINE__, x, "
                       "sizeof(x), mask)\n"
                       "void emu_mma(int line, char *a_format, char *b_format, void *a, void *b, "
                       "float *c);\n"
                       "#define MIXED_MMA(A, B, a, b, c) emu_mma(__LINE__, #A, #B, a.at, b.at, "
                       "c.at)\n"
                       "#define MMA(format, a, b, c) MIXED_MMA(format, format, a, b, c)\n";

typedef void Entry(const int64_t *vars);

typedef struct {
  const void *name;
  int64_t offset;
} SharedArray;

typedef struct {
  Entry *entry;
  const int64_t *vars;
  LaunchShape shape;
  SharedArray *arrays; // in order of first use, and then an empty one at the first free offset
} Emulation;

typedef struct {
  uint32_t place[3][2]; // the shim's `struct place`
  Fiber *fiber;
  Emulation *emulation;
} Thread;

// Generated code passes no context. A function that lets other threads run sets it back afterwards.
static _Thread_local Thread *running;

static void *emu_place(void) { return running->place; }

// An index so large that its offset would wrap must not come back into bounds.
static int64_t offset_of(int64_t index, int element) {
  int64_t offset;
  return __builtin_mul_overflow(index, element, &offset) ? INT64_MAX : offset;
}

static void *emu_global(void *slot, int64_t index, int element, int bytes, int stores) {
  return fiber_global(running->fiber, (int)(intptr_t)slot, offset_of(index, element), bytes,
                      stores);
}

static void *emu_shared(void *name, int size, int64_t index, int element, int bytes, int stores) {
  SharedArray *array = running->emulation->arrays;
  while (array->name && array->name != name) array++;
  if (!array->name) {
    array->name = name;
    array[1].offset = array->offset + size + (-size & (CUDA_BUFFER_ALIGNMENT - 1));
  }
  int64_t offset = offset_of(index, element);
  if (offset < 0 || offset > size - bytes)
    fiber_fail(running->fiber, ERROR_STRAY_ACCESS,
               "out of bounds: a %s at index %" PRId64 " of a shared array of %d elements",
               stores ? "store" : "load", index, size / element);
  return fiber_shared(running->fiber, array->offset + offset, bytes, stores);
}

static void emu_barrier(int line) {
  Thread *self = running;
  fiber_barrier(self->fiber, line);
  running = self;
}

static uint64_t emu_shuffle(int line, uint64_t value, int bytes, int mask) {
  Thread *self = running;
  int source = (int)(self->place[0][0] % WARP_LANES) ^ mask;
  uint64_t result = fiber_shuffle(self->fiber, line, (uint32_t)value, source);
  if (bytes == 8) result |= (uint64_t)fiber_shuffle(self->fiber, line, value >> 32, source) << 32;
  running = self;
  return result;
}

static void emu_mma(int line, const char *a_name, const char *b_name, const void *a, const void *b,
                    float *c) {
  Thread *self = running;
  MmaFormat a_format = mma_format_named(a_name), b_format = mma_format_named(b_name);
  if (!mma_formats_mix(a_format, b_format))
    fiber_fail(self->fiber, ERROR_UNSUPPORTED, "there is no mma of %s by %s", a_name, b_name);
  uint32_t a_registers[4], b_registers[2];
  memcpy(a_registers, a, sizeof a_registers);
  memcpy(b_registers, b, sizeof b_registers);
  fiber_mma(self->fiber, line, a_format, b_format, a_registers, b_registers, c);
  running = self;
}

static void run_thread(Fiber *fiber, ThreadPlace place, void *context) {
  Emulation *emulation = context;
  Thread self = {{{place.thread, 0},
                  {place.block_x, place.block_y},
                  {emulation->shape.grid_x, emulation->shape.grid_y}},
                 fiber,
                 emulation};
  running = &self;
  emulation->entry(emulation->vars);
  running = NULL;
}

bool emu_launch(const EmuLaunch *launch, Arena *scratch, Error *err) {
  Emulation emulation = {
      (Entry *)tcc_function(launch->handle), launch->vars, launch->shape,
      ARENA_NEW(scratch, SharedArray, launch->shared_bytes / CUDA_BUFFER_ALIGNMENT + 1)};
  Grid grid = {launch->shape,        launch->buffers, launch->buffer_count,
               launch->shared_bytes, run_thread,      &emulation};
  return grid_run(&grid, scratch, err);
}

static void write_entry(Text *text, const LinearKernel *kernel, int number) {
  text_printf(text, "void enter%d(i64 *vars) { %s(", number, cuda_entry_name(text->arena, number));
  for (int slot = 0; slot < kernel->buffer_count; slot++)
    text_printf(text, "%s(void *)%d", slot ? ", " : "", slot);
  for (int var = 0; var < kernel->var_count; var++) text_printf(text, ", vars[%d]", var);
  text_puts(text, "); }\n");
}

bool emu_load(const char *text, const Source *source, int count, Arena *scratch, void **handles,
              Error *err) {
#define X(name) {#name, (AnyFunction *)(name)},
  static const TccSymbol symbols[] = {X(emu_place) X(emu_global) X(emu_shared) X(emu_barrier)
                                          X(emu_shuffle) X(emu_mma) X(memmove) X(memcpy)};
#undef X
  const char *whole = arena_printf(scratch, "%s#line 1\n%s", shim, text);
  return tcc_load(&(TccInput){whole, source, symbols, COUNT_OF(symbols), "enter"}, count, handles,
                  err);
}

static bool compile(const Target *target, const LinearKernel *const *kernels, int count,
                    Arena *scratch, void **handles, Error *err) {
  Source source = cuda_source(target, kernels, count, scratch);
  Text text = {.arena = scratch};
  text_puts(&text, source_text(&source));
  for (int i = 0; i < count; i++) write_entry(&text, kernels[i], i);
  return emu_load(text.chars, &source, count, scratch, handles, err);
}

// tcc gives every temporary a stack slot of its own.
static int64_t most_frame_bytes(const LinearKernel *kernel) {
  int64_t bytes = 0;
  for (const Instr *instr = kernel->instrs; instr < kernel->instrs + kernel->count; instr++) {
    const UOp *node = instr->node;
    bool is_own = instr->op == OP_BUFFER && buffer_space(node) == SPACE_REGISTER;
    bytes += 8 + dtype_bytes(node->dtype) * (is_own ? node->src[0]->arg.i : 2 * node->lanes);
  }
  return bytes;
}

static bool launch_kernel(const Launch *launch, Error *err) {
  const LinearKernel *kernel = launch->kernel;
  if (most_frame_bytes(kernel) > FIBER_STACK_BYTES - FIBER_STACK_RESERVE)
    return error_set(err, ERROR_UNSUPPORTED,
                     "a kernel of %d instructions is too long for an emulated thread's stack",
                     kernel->count);
  LaunchShape shape;
  if (!cuda_launch_shape(kernel, launch->vars, launch->scratch, &shape, err)) return false;
  HostBuffer *buffers = ARENA_NEW(launch->scratch, HostBuffer, kernel->buffer_count);
  for (int slot = 0; slot < kernel->buffer_count; slot++)
    buffers[slot] = *host_buffer(launch->buffers[slot]);
  return emu_launch(&(EmuLaunch){launch->handle, shape, launch->vars, buffers, kernel->buffer_count,
                                 cuda_shared_bytes(kernel)},
                    launch->scratch, err);
}

const Backend cuda_emu_backend = {.name = "cuda-emu",
                                  .memory = &tracked_host_memory,
                                  .describe = cuda_describe,
                                  .render = cuda_render,
                                  .compile = compile,
                                  .unload = tcc_unload,
                                  .launch = launch_kernel};
