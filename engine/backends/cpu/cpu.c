// Compiles with clang, many kernels to a library, and caches each on disk under its own source.
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/backends/common/disk_cache.h"
#include "engine/backends/common/host.h"
#include "engine/backends/cpu/clang.h"

typedef struct {
  void *library;
  HostKernel *function;
} Handle;

static const char *render(const Target *target, const LinearKernel *const *kernels, int count,
                          Arena *arena) {
  Source source = host_source((Dialect){target, .is_optimised = true}, kernels, count, arena);
  return source_text(&source);
}

// A kernel is named for its key, so it is found in whichever library it was built with.
static const char *symbol_for(Arena *arena, const char *key) {
  return arena_printf(arena, "k%s", key);
}

// A power cut can leave a file short, and dlopen would map it and fault. Its section table comes
// last.
static bool is_whole(const char *path) {
  ElfW(Ehdr) header;
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  bool is_long_enough = read(file, &header, sizeof header) == sizeof header &&
                        header.e_shoff + (size_t)header.e_shnum * header.e_shentsize <=
                            (size_t)lseek(file, 0, SEEK_END);
  close(file);
  return is_long_enough;
}

static void *load(Arena *arena, const char *path, const char *key) {
  const char *symbol = symbol_for(arena, key);
  void *library = is_whole(path) ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
  void *function = library ? dlsym(library, symbol) : NULL;
  Handle *handle = function ? malloc(sizeof *handle) : NULL;
  if (!handle) {
    if (library) dlclose(library);
    return NULL;
  }
  *handle = (Handle){library, (HostKernel *)function};
  // OpenMP's idle threads outlive any kernel, so its code must too.
  Dl_info openmp;
  void *entry = dlsym(library, "omp_get_max_threads");
  if (entry && dladdr(entry, &openmp))
    dlclose(dlopen(openmp.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE));
  return handle;
}

static bool build_missing(const DiskCache *cache, const Source *source, const char *const *keys,
                          int count, void **handles, Error *err) {
  const char *library = clang_build_kernels(cache, source, err);
  if (!library) return false;
  bool ok = true;
  const char *added = NULL;
  for (int i = 0; ok && i < count; i++) {
    if (handles[i]) continue;
    added = keys[i];
    handles[i] = load(cache->arena, library, keys[i]);
    ok = handles[i] ? cache_enter(cache, keys[i], library, err)
                    : error_set(err, ERROR_UNAVAILABLE, "cannot load a compiled kernel from %s",
                                cache->folder);
  }
  unlink(library);
  cache_trim(cache, added);
  return ok;
}

static bool compile(const Target *target, const LinearKernel *const *kernels, int count,
                    Arena *scratch, void **handles, Error *err) {
  DiskCache cache;
  if (!cache_open(scratch, &cache, err)) return false;
  const char *toolchain = clang_identity(target, scratch),
             **keys = ARENA_NEW(scratch, const char *, count);
  Source missing = source_new(scratch, (Dialect){target, .is_optimised = true});
  for (int i = 0; i < count; i++) {
    keys[i] = cache_key(scratch, toolchain, render(target, kernels + i, 1, scratch));
    if (cache_holds(&cache, keys[i])) {
      handles[i] = load(scratch, cache_path(&cache, keys[i]), keys[i]);
      if (handles[i]) continue;
      unlink(cache_path(&cache, keys[i])); // damaged
    }
    bool is_repeat = false;
    for (int earlier = 0; earlier < i; earlier++)
      is_repeat |= !handles[earlier] && strcmp(keys[earlier], keys[i]) == 0;
    if (!is_repeat) source_add_kernel(&missing, kernels[i], symbol_for(scratch, keys[i]));
  }
  return !missing.kernels.length || build_missing(&cache, &missing, keys, count, handles, err);
}

static void unload(void *handle) {
  dlclose(((Handle *)handle)->library);
  free(handle);
}

static bool launch_kernel(const Launch *launch, Error *err) {
  (void)err;
  host_call(((Handle *)launch->handle)->function, launch);
  return true;
}

const Backend cpu_backend = {"cpu",  false,   &host_memory, clang_describe,
                             render, compile, unload,       launch_kernel};
