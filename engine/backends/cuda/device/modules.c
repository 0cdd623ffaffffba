#include "engine/backends/cuda/device/modules.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "engine/backends/common/disk_cache.h"
#include "engine/os/file.h"

enum { KEY_BYTES = 32, MAX_FILE_BYTES = 1 << 30 };

// A file in the cache is this, then the key of each kernel in the module's order, then the image.
// The driver is not told an image's size, so a damaged one must never reach it.
typedef struct {
  uint64_t checksum; // of all that follows it
  uint64_t kernel_count;
} FileHeader;

typedef struct {
  const ModuleLoader *loader;
  void *module;
  int users;
} Module;

typedef struct {
  LoadedKernel kernel;
  Module *owner;
} Handle;

typedef struct {
  const ModuleLoader *loader;
  DiskCache cache;
  const char **keys;
  void **handles;
  int count;
} Request;

static void module_release(Module *module) {
  if (--module->users) return;
  module->loader->close(module->module);
  free(module);
}

void modules_unload(void *handle) {
  module_release(((Handle *)handle)->owner);
  free(handle);
}

static bool out_of_memory(Error *err) { return error_set(err, ERROR_NO_MEMORY, "out of memory"); }

static bool hand_out(Module *module, const char *name, void **out, Error *err) {
  void *function = module->loader->find(module->module, name, err);
  if (!function) return false;
  Handle *handle = malloc(sizeof *handle);
  if (!handle) return out_of_memory(err);
  *handle = (Handle){{module->module, function}, module};
  module->users++;
  *out = handle;
  return true;
}

static int position_of(const FileHeader *file, const char *key) {
  for (uint64_t i = 0; i < file->kernel_count; i++)
    if (memcmp((const char *)(file + 1) + i * KEY_BYTES, key, KEY_BYTES) == 0) return (int)i;
  return -1;
}

// Gives a handle to every kernel that lacks one and is in the file.
static bool load_file(const Request *r, const FileHeader *file, size_t size, Error *err) {
  size_t start = sizeof *file + file->kernel_count * KEY_BYTES;
  const char **names = ARENA_NEW(r->cache.arena, const char *, r->count);
  for (int i = 0; i < r->count; i++) {
    int position = r->handles[i] ? -1 : position_of(file, r->keys[i]);
    if (position >= 0) names[i] = cuda_entry_name(r->cache.arena, position);
  }
  Module *module = malloc(sizeof *module);
  if (!module) return out_of_memory(err);
  *module =
      (Module){r->loader, r->loader->open((Image){(char *)file + start, size - start}, err), 1};
  if (!module->module) {
    free(module);
    return false;
  }
  bool ok = true;
  for (int i = 0; ok && i < r->count; i++)
    if (names[i]) ok = hand_out(module, names[i], &r->handles[i], err);
  module_release(module);
  return ok;
}

static uint64_t checksum_of(const FileHeader *file, size_t size) {
  return XXH3_64bits(&file->kernel_count, size - sizeof file->checksum);
}

// A file that is missing or damaged is no error: its kernels are compiled again.
static bool load_cached(const Request *r, const char *key, Error *err) {
  FileContents contents;
  const char *path = cache_path(&r->cache, key);
  if (!cache_holds(&r->cache, key) || !file_read_whole(path, MAX_FILE_BYTES, &contents, err))
    return true;
  const FileHeader *file = (const FileHeader *)contents.bytes;
  bool is_whole =
      contents.length > sizeof *file && file->checksum == checksum_of(file, contents.length);
  if (!is_whole) unlink(path);
  bool ok = !is_whole || load_file(r, file, contents.length, err);
  free(contents.bytes);
  return ok;
}

static bool store_file(const Request *r, const FileHeader *file, size_t size,
                       const char *const *keys, Error *err) {
  const char *path = cache_workfile(&r->cache, ".module", file, size, err);
  if (!path) return false;
  bool ok = true;
  for (uint64_t i = 0; ok && i < file->kernel_count; i++)
    ok = cache_enter(&r->cache, keys[i], path, err);
  unlink(path);
  cache_trim(&r->cache, keys[0]);
  return ok;
}

static bool build_missing(const Request *r, ImageKind kind, const Target *target,
                          const LinearKernel *const *kernels, Error *err) {
  Arena *arena = r->cache.arena;
  const LinearKernel **missing = ARENA_NEW(arena, const LinearKernel *, r->count);
  const char **keys = ARENA_NEW(arena, const char *, r->count);
  int count = 0;
  for (int i = 0; i < r->count; i++) {
    bool is_needed = !r->handles[i];
    for (int j = 0; is_needed && j < count; j++) is_needed = strcmp(keys[j], r->keys[i]) != 0;
    if (!is_needed) continue;
    missing[count] = kernels[i];
    keys[count++] = r->keys[i];
  }
  if (!count) return true;
  Image image;
  if (!nvrtc_compile(cuda_render(target, missing, count, arena), kind, arena, &image, err))
    return false;

  size_t size = sizeof(FileHeader) + (size_t)count * KEY_BYTES + image.size;
  FileHeader *file = arena_alloc(arena, size, 1);
  char *next = (char *)(file + 1);
  for (int i = 0; i < count; i++) next = mempcpy(next, keys[i], KEY_BYTES);
  memcpy(next, image.bytes, image.size);
  file->kernel_count = count;
  file->checksum = checksum_of(file, size);
  return store_file(r, file, size, keys, err) && load_file(r, file, size, err);
}

bool modules_compile(const ModuleLoader *loader, ImageKind kind, const Target *target,
                     const LinearKernel *const *kernels, int count, Arena *scratch, void **handles,
                     Error *err) {
  Request r = {loader, .keys = ARENA_NEW(scratch, const char *, count), handles, count};
  if (!nvrtc_load(kind, err) || !cache_open(scratch, &r.cache, err)) return false;
  const char *toolchain = nvrtc_identity(kind, scratch);
  for (int i = 0; i < count; i++)
    r.keys[i] = cache_key(scratch, toolchain, cuda_render(target, kernels + i, 1, scratch));
  for (int i = 0; i < count; i++)
    if (!handles[i] && !load_cached(&r, r.keys[i], err)) return false;
  return build_missing(&r, kind, target, kernels, err);
}

void **kernel_arguments(const Launch *launch, uint64_t *addresses) {
  int buffers = launch->kernel->buffer_count, vars = launch->kernel->var_count;
  void **arguments = ARENA_NEW(launch->scratch, void *, buffers + vars);
  for (int i = 0; i < buffers; i++) arguments[i] = &addresses[i];
  for (int i = 0; i < vars; i++) arguments[buffers + i] = (void *)&launch->vars[i];
  return arguments;
}
