// `cuda-ptx`: NVRTC compiles the CUDA source, and the emulator runs the PTX that comes out.
#include <stdlib.h>

#include "engine/backends/cuda/device/modules.h"
#include "engine/backends/cuda/ptx/emulator.h"

typedef struct {
  Arena arena;
  const char *text; // only while it is parsed
  const PtxModule *module;
} Parsed;

static bool parse(void *context, Error *err) {
  Parsed *parsed = context;
  parsed->module = ptx_parse(parsed->text, &parsed->arena, err);
  return parsed->module != NULL;
}

static void close_module(void *module) {
  arena_free(&((Parsed *)module)->arena);
  free(module);
}

static void *open_module(Image image, Error *err) {
  Parsed *parsed = malloc(sizeof *parsed);
  if (!parsed) {
    error_set(err, ERROR_NO_MEMORY, "out of memory");
    return NULL;
  }
  *parsed = (Parsed){.text = image.bytes};
  if (arena_try(parse, parsed, err)) return parsed;
  close_module(parsed);
  return NULL;
}

static void *find_kernel(void *module, const char *name, Error *err) {
  const PtxFunction *kernel = ptx_find_kernel(((Parsed *)module)->module, name);
  if (!kernel) error_set(err, ERROR_MALFORMED, "the PTX has no kernel named %s", name);
  return (void *)kernel;
}

static const ImageKind image_kind = {.architecture = 90};

static bool describe(Target *target, Error *err) {
  return (nvrtc_load(image_kind, err) && cuda_describe(target, err)) ||
         error_prefix(err, "backend 'cuda-ptx' cannot run here");
}

static bool compile(const Target *target, const LinearKernel *const *kernels, int count,
                    Arena *scratch, void **handles, Error *err) {
  static const ModuleLoader loader = {open_module, find_kernel, close_module};
  return modules_compile(&loader, image_kind, target, kernels, count, scratch, handles, err);
}

static bool launch_kernel(const Launch *launch, Error *err) {
  LaunchShape shape;
  if (!cuda_launch_shape(launch->kernel, launch->vars, launch->scratch, &shape, err)) return false;
  if (!launch_block_count(shape)) return true;
  int count = launch->kernel->buffer_count;
  HostBuffer *buffers = ARENA_NEW(launch->scratch, HostBuffer, count);
  uint64_t *addresses = ARENA_NEW(launch->scratch, uint64_t, count);
  for (int slot = 0; slot < count; slot++) {
    buffers[slot] = *host_buffer(launch->buffers[slot]);
    addresses[slot] = (uintptr_t)buffers[slot].data;
  }
  const LoadedKernel *loaded = launch->handle;
  return ptx_launch(&(PtxLaunch){((Parsed *)loaded->module)->module, loaded->function, shape,
                                 kernel_arguments(launch, addresses), buffers, count},
                    launch->scratch, err);
}

const Backend cuda_ptx_backend = {.name = "cuda-ptx",
                                  .memory = &tracked_host_memory,
                                  .describe = describe,
                                  .render = cuda_render,
                                  .compile = compile,
                                  .unload = modules_unload,
                                  .launch = launch_kernel};
