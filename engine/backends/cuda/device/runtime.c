// `cuda`: cubins from NVRTC, run by the driver. Its virtual devices all live on one GPU.
#include <stdlib.h>
#include <string.h>

#include "engine/backends/cuda/device/driver.h"
#include "engine/backends/cuda/device/modules.h"

// The driver aligns what it allocates to 256 bytes, and the guard before a buffer keeps that.
enum { GUARD = 256, GUARD_BYTE = 0xC7, POISON_BYTE = 0xA5 };
_Static_assert(GUARD % CUDA_BUFFER_ALIGNMENT == 0, "buffers must stay aligned");

typedef struct {
  CudaAddress address; // past the first guard
  size_t bytes;
} GpuBuffer;

static const GpuBuffer *gpu_buffer(const DeviceBuffer *buffer) { return (const GpuBuffer *)buffer; }

static bool fill(CudaAddress address, unsigned char byte, size_t bytes, Error *err) {
  const Driver *driver = driver_start(err);
  return driver &&
         (!bytes || driver_check(driver->fill(address, byte, bytes), "filling a buffer", err));
}

static bool fetch(void *to, CudaAddress from, size_t bytes, Error *err) {
  const Driver *driver = driver_start(err);
  return driver &&
         (!bytes || driver_check(driver->download(to, from, bytes), "copying from the GPU", err));
}

static bool discard(DeviceBuffer *buffer, Error *err) {
  return fill(gpu_buffer(buffer)->address, POISON_BYTE, gpu_buffer(buffer)->bytes, err);
}

// After a fault there is no context to give memory or modules back to.
static void release(DeviceBuffer *buffer) {
  const Driver *driver = driver_start(&(Error){0});
  if (driver)
    driver_check(driver->release(gpu_buffer(buffer)->address - GUARD), "freeing a buffer", NULL);
  free(buffer);
}

static DeviceBuffer *allocate(int device, size_t bytes, Error *err) {
  (void)device;
  const Driver *driver = driver_start(err);
  if (!driver) return NULL;
  GpuBuffer *gpu = bytes < SIZE_MAX / 2 ? malloc(sizeof *gpu) : NULL;
  CudaAddress start = 0;
  int status = gpu ? driver->allocate(&start, GUARD + bytes + GUARD) : NV_OUT_OF_MEMORY;
  if (!gpu || status) {
    driver_check(status, "allocating a buffer", err);
    free(gpu);
    return NULL;
  }
  *gpu = (GpuBuffer){start + GUARD, bytes};
  DeviceBuffer *buffer = (DeviceBuffer *)gpu;
  if (fill(start, GUARD_BYTE, GUARD, err) && fill(gpu->address + bytes, GUARD_BYTE, GUARD, err) &&
      discard(buffer, err))
    return buffer;
  release(buffer);
  return NULL;
}

static bool upload(DeviceBuffer *to, const void *from, Error *err) {
  const Driver *driver = driver_start(err);
  const GpuBuffer *gpu = gpu_buffer(to);
  return driver && (!gpu->bytes || driver_check(driver->upload(gpu->address, from, gpu->bytes),
                                                "copying to the GPU", err));
}

static bool download(void *to, const DeviceBuffer *from, Error *err) {
  return fetch(to, gpu_buffer(from)->address, gpu_buffer(from)->bytes, err);
}

static bool copy(DeviceBuffer *to, const DeviceBuffer *from, Error *err) {
  const Driver *driver = driver_start(err);
  const GpuBuffer *target = gpu_buffer(to), *source = gpu_buffer(from);
  CHECK(target->bytes == source->bytes, "a copy between buffers of different sizes");
  return driver && (!target->bytes ||
                    driver_check(driver->copy(target->address, source->address, target->bytes),
                                 "copying on the GPU", err));
}

static bool check_guard(CudaAddress guard, const char *side, size_t bytes, Error *err) {
  unsigned char seen[GUARD];
  if (!fetch(seen, guard, GUARD, err)) return false;
  return (*seen == GUARD_BYTE && memcmp(seen, seen + 1, GUARD - 1) == 0) ||
         error_set(err, ERROR_STRAY_ACCESS, "an out-of-bounds store %s a buffer of %zu bytes", side,
                   bytes);
}

static bool check_guards(const DeviceBuffer *buffer, Error *err) {
  const GpuBuffer *gpu = gpu_buffer(buffer);
  return check_guard(gpu->address - GUARD, "before", gpu->bytes, err) &&
         check_guard(gpu->address + gpu->bytes, "past the end of", gpu->bytes, err);
}

// The driver refuses with these when it cannot use the code, which is no fault of the code's.
static bool check_loading(int status, const char *doing, Error *err) {
  switch (status) {
#define X(name, ...) case name:
    DRIVER_MISMATCHES(X)
#undef X
    return error_set(err, ERROR_UNAVAILABLE,
                     "the CUDA driver refuses NVRTC's code (%s); it may be older than the toolkit",
                     driver_status_name(status));
  default: return driver_check(status, doing, err);
  }
}

static void *open_module(Image image, Error *err) {
  const Driver *driver = driver_start(err);
  CudaModule module = NULL;
  bool ok =
      driver && check_loading(driver->load_module(&module, image.bytes), "loading a module", err);
  return ok ? module : NULL;
}

// With lazy loading, which is the default, the driver first reads a kernel's code here.
static void *find_kernel(void *module, const char *name, Error *err) {
  const Driver *driver = driver_start(err);
  CudaFunction function = NULL;
  bool ok =
      driver && check_loading(driver->function(&function, module, name), "loading a kernel", err);
  return ok ? function : NULL;
}

static void close_module(void *module) {
  const Driver *driver = driver_start(&(Error){0});
  if (driver) driver_check(driver->unload_module(module), "unloading a module", NULL);
}

static ImageKind cubin_for(const GpuInfo *gpu) {
  return (ImageKind){true, gpu->architecture, .driver_major = gpu_driver_major(gpu)};
}

static bool describe(Target *target, Error *err) {
  GpuInfo gpu;
  return (driver_probe(&gpu, err) && nvrtc_load(cubin_for(&gpu), err) &&
          cuda_describe(target, err)) ||
         error_prefix(err, "backend 'cuda' cannot run here");
}

static bool compile(const Target *target, const LinearKernel *const *kernels, int count,
                    Arena *scratch, void **handles, Error *err) {
  static const ModuleLoader loader = {open_module, find_kernel, close_module};
  GpuInfo gpu;
  return driver_probe(&gpu, err) &&
         modules_compile(&loader, cubin_for(&gpu), target, kernels, count, scratch, handles, err);
}

// It waits for the kernel, so that a fault is laid to the launch that caused it.
static bool launch_kernel(const Launch *launch, Error *err) {
  const Driver *driver = driver_start(err);
  LaunchShape shape;
  if (!driver || !cuda_launch_shape(launch->kernel, launch->vars, launch->scratch, &shape, err))
    return false;
  if (!launch_block_count(shape)) return true;
  uint64_t *addresses = ARENA_NEW(launch->scratch, uint64_t, launch->kernel->buffer_count);
  for (int slot = 0; slot < launch->kernel->buffer_count; slot++)
    addresses[slot] = gpu_buffer(launch->buffers[slot])->address;
  void **arguments = kernel_arguments(launch, addresses);
  CudaFunction function = ((const LoadedKernel *)launch->handle)->function;
  double seconds;
  if (!driver_begin_timing(err) ||
      !driver_check(driver->launch(function, shape.grid_x, shape.grid_y, 1, shape.threads, 1, 1, 0,
                                   NULL, arguments, NULL),
                    "launching a kernel", err) ||
      !driver_end_timing(&seconds, err))
    return false;
  if (launch->device_seconds) *launch->device_seconds = seconds;
  return true;
}

static const Memory gpu_memory = {allocate, release, discard, upload, download, copy, check_guards};

const Backend cuda_backend = {.name = "cuda",
                              .memory = &gpu_memory,
                              .describe = describe,
                              .render = cuda_render,
                              .compile = compile,
                              .unload = modules_unload,
                              .launch = launch_kernel};
