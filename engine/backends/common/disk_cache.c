#include "engine/backends/common/disk_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#include "engine/os/file.h"
#include "engine/os/folder.h"

enum { DEFAULT_MEGABYTES = 256, KEY_LENGTH = 32, ABANDONED_AFTER_SECONDS = 3600 };
static const char work_prefix[] = "assay-work-";

static const char *setting(const char *name) {
  const char *value = getenv(name);
  return value && *value ? value : NULL;
}

bool cache_open(Arena *arena, DiskCache *out, Error *err) {
  const char *own = setting("ASSAY_CACHE"), *xdg = setting("XDG_CACHE_HOME"),
             *home = setting("HOME");
  if (!own && !xdg && !home)
    return error_set(err, ERROR_UNAVAILABLE,
                     "there is no folder for compiled kernels: set ASSAY_CACHE");
  char *folder =
      own ? arena_printf(arena, "%s/kernels/", own)
          : arena_printf(arena, "%s/%sassay/kernels/", xdg ? xdg : home, xdg ? "" : ".cache/");
  for (char *slash = folder; (slash = strchr(slash + 1, '/')); *slash = '/') {
    *slash = '\0';
    if (access(folder, F_OK) != 0 && mkdir(folder, 0700) != 0 && errno != EEXIST)
      return error_set(err, ERROR_UNAVAILABLE,
                       "cannot make the kernel cache %s: %s; set ASSAY_CACHE", folder,
                       strerror(errno));
  }
  *out = (DiskCache){arena, folder};
  return true;
}

const char *cache_key(Arena *arena, const char *toolchain, const char *source) {
  XXH128_hash_t hash =
      XXH3_128bits_withSeed(source, strlen(source), XXH3_64bits(toolchain, strlen(toolchain)));
  return arena_printf(arena, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
}

const char *cache_path(const DiskCache *cache, const char *key) {
  return arena_printf(cache->arena, "%s%s", cache->folder, key);
}

bool cache_holds(const DiskCache *cache, const char *key) {
  return utimensat(AT_FDCWD, cache_path(cache, key), NULL, 0) == 0;
}

const char *cache_workfile(const DiskCache *cache, const char *suffix, const void *bytes,
                           size_t size, Error *err) {
  char *path = arena_printf(cache->arena, "%s%sXXXXXX%s", cache->folder, work_prefix, suffix);
  int file = mkstemps(path, (int)strlen(suffix));
  bool is_written = file >= 0 && file_write_all(file, bytes, size);
  if (file >= 0 && close(file) == 0 && is_written) return path;
  error_set(err, ERROR_UNAVAILABLE, "cannot write to the kernel cache %s: %s", cache->folder,
            strerror(errno));
  if (file >= 0) unlink(path);
  return NULL;
}

bool cache_enter(const DiskCache *cache, const char *key, const char *workfile, Error *err) {
  return link(workfile, cache_path(cache, key)) == 0 || errno == EEXIST ||
         error_set(err, ERROR_UNAVAILABLE, "cannot add to the kernel cache %s: %s", cache->folder,
                   strerror(errno));
}

typedef struct {
  const char *path;
  double used;
  int64_t bytes; // its share of the file
} Entry;

static int by_use(const void *a, const void *b) {
  return (((const Entry *)a)->used > ((const Entry *)b)->used) -
         (((const Entry *)a)->used < ((const Entry *)b)->used);
}

static void trim(const DiskCache *cache, double limit) {
  double total = 0;
  LIST(Entry) entries = {0};
  TextList paths = folder_list(cache->folder, "*", cache->arena);
  LIST_EACH (const char *const, path, paths) {
    const char *name = basename(*path);
    struct stat file;
    if (lstat(*path, &file) != 0 || !S_ISREG(file.st_mode) || !file.st_nlink) continue;
    if (strncmp(name, work_prefix, strlen(work_prefix)) == 0 &&
        time(NULL) - file.st_mtime > ABANDONED_AFTER_SECONDS)
      unlink(*path);
    if (strlen(name) != KEY_LENGTH || strspn(name, "0123456789abcdef") != KEY_LENGTH) continue;
    Entry entry = {*path, (double)file.st_mtim.tv_sec + 1e-9 * (double)file.st_mtim.tv_nsec,
                   file.st_size / (int64_t)file.st_nlink};
    LIST_PUSH(cache->arena, &entries, entry);
    total += (double)entry.bytes;
  }
  if (entries.count && total > limit) qsort(entries.items, entries.count, sizeof(Entry), by_use);
  for (int i = 0; i < entries.count && total > limit; i++) {
    unlink(entries.items[i].path);
    total -= (double)entries.items[i].bytes;
  }
}

// Listing a full cache takes longer than a compile. So a process does it for its first file, and
// then each time that it has added a small share of the limit.
void cache_trim(const DiskCache *cache, const char *added) {
  enum { SHARES = 32 };
  static _Atomic int64_t bytes_until_trim;
  const char *megabytes = setting("ASSAY_CACHE_MB");
  double limit = (megabytes ? strtod(megabytes, NULL) : DEFAULT_MEGABYTES) * (1 << 20);
  struct stat file;
  if (stat(cache_path(cache, added), &file) == 0 &&
      atomic_fetch_sub(&bytes_until_trim, file.st_size) > file.st_size)
    return;
  bytes_until_trim = (int64_t)fmin(limit / SHARES, INT32_MAX);
  trim(cache, limit);
}
