// The double's modules and launches. It cannot run a cubin's machine code, so it runs the PTX that
// the cubin keeps beside its line tables.
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/backends/cuda/ptx/emulator.h"
#include "tests/ptx/double/double.h"

enum { MAX_THREADS = 1024, MAX_GRID_Y = 65535 };

struct CUmod_st {
  Arena arena;
  const PtxModule *ptx;
};

struct CUfunc_st {
  const PtxModule *module;
  const PtxFunction *kernel;
};

static const char *ptx_in_cubin(const char *cubin, Arena *arena) {
  if (memcmp(cubin, ELFMAG, SELFMAG) != 0) return NULL;
  const Elf64_Ehdr *header = (const Elf64_Ehdr *)cubin;
  const Elf64_Shdr *sections = (const Elf64_Shdr *)(cubin + header->e_shoff);
  const char *names = cubin + sections[header->e_shstrndx].sh_offset;
  for (const Elf64_Shdr *s = sections; s < sections + header->e_shnum; s++) {
    if (strcmp(names + s->sh_name, ".nv_debug_ptx_txt") != 0) continue;
    const char *lines = cubin + s->sh_offset; // each ends in a NUL
    char *text = arena_alloc(arena, s->sh_size + 1, 1);
    for (size_t i = 0; i < s->sh_size; i++) text[i] = lines[i] ? lines[i] : '\n';
    char *debug_data = strstr(text, "\n.section");
    if (debug_data) *debug_data = '\0';
    return text;
  }
  return NULL;
}

static void free_module(CudaModule module) {
  arena_free(&module->arena);
  free(module);
}

int cuModuleLoadData(CudaModule *out, const void *image) {
  ENTER(NEEDS_CONTEXT);
  if (double_injects("newer-module")) return DOUBLE_UNSUPPORTED_PTX_VERSION;
  CudaModule module = calloc(1, sizeof *module);
  if (!module) return DOUBLE_OUT_OF_MEMORY;
  Error err = {.message = "the image is not a cubin with line tables"};
  const char *text = ptx_in_cubin(image, &module->arena);
  module->ptx = text ? ptx_parse(text, &module->arena, &err) : NULL;
  if (!module->ptx) {
    fprintf(stderr, "the double of libcuda: %s\n", err.message);
    free_module(module);
    return DOUBLE_INVALID_IMAGE;
  }
  *out = module;
  return 0;
}

int cuModuleUnload(CudaModule module) {
  ENTER(NEEDS_CONTEXT);
  free_module(module);
  return 0;
}

int cuModuleGetFunction(CudaFunction *out, CudaModule module, const char *name) {
  ENTER(NEEDS_CONTEXT);
  if (double_injects("newer-kernel")) return DOUBLE_INVALID_SOURCE;
  const PtxFunction *kernel = ptx_find_kernel(module->ptx, name);
  if (!kernel) return DOUBLE_NOT_FOUND;
  *out = ARENA_NEW(&module->arena, struct CUfunc_st, 1);
  **out = (struct CUfunc_st){module->ptx, kernel};
  return 0;
}

// The caller's guards are of one size, so the buffer ends as far from its allocation's end as it
// begins from the start.
static void store_outside(CudaAddress buffer, bool is_before) {
  int count;
  const HostBuffer *allocations = double_allocations(&count);
  for (const HostBuffer *a = allocations; a < allocations + count; a++) {
    size_t guard = buffer - (uintptr_t)a->data;
    if (guard < a->bytes) a->data[is_before ? guard - 1 : a->bytes - guard] = 0;
  }
}

// As on a GPU, the launch itself succeeds, and a fault shows in the calls after it.
static void run(PtxLaunch *launch) {
  if (double_injects("hang"))
    for (;;) pause();
  Arena scratch = {0};
  Error err = {.message = "an injected fault"};
  launch->buffers = double_allocations(&launch->buffer_count);
  if (double_injects("sticky") ||
      (!double_injects("idle") && !ptx_launch(launch, &scratch, &err))) {
    fprintf(stderr, "the double of libcuda: %s\n", err.message);
    double_lose_context(err.kind == ERROR_UNSUPPORTED ? DOUBLE_NOT_SUPPORTED
                                                      : DOUBLE_ILLEGAL_ADDRESS);
  }
  arena_free(&scratch);
  if (double_injects("underrun")) store_outside(*(CudaAddress *)launch->arguments[0], true);
  if (double_injects("overrun")) store_outside(*(CudaAddress *)launch->arguments[0], false);
}

int cuLaunchKernel(CudaFunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   CudaStream stream, void **arguments, void **extra) {
  ENTER(NEEDS_CONTEXT);
  if (!grid_x || grid_x > INT32_MAX || !grid_y || grid_y > MAX_GRID_Y || !block_x ||
      block_x > MAX_THREADS)
    return DOUBLE_INVALID_VALUE;
  if (grid_z != 1 || block_y != 1 || block_z != 1 || shared_bytes || stream || extra)
    return DOUBLE_NOT_SUPPORTED;
  if (function->kernel->most_threads && block_x > function->kernel->most_threads)
    return DOUBLE_LAUNCH_OUT_OF_RESOURCES;
  run(&(PtxLaunch){
      function->module, function->kernel, {grid_x, grid_y, block_x}, .arguments = arguments});
  return 0;
}
