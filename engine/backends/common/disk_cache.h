// Compiled kernels on disk, one file per key. A file appears by a single link, whole or not at all,
// so any number of processes may share the cache and be killed at any moment.
//
// It lives in $ASSAY_CACHE, else $XDG_CACHE_HOME/assay, else ~/.cache/assay, and the least recently
// used files go when it outgrows $ASSAY_CACHE_MB, by default 256.
#pragma once

#include "engine/base/arena.h"

typedef struct {
  Arena *arena;
  const char *folder;
} DiskCache;

bool cache_open(Arena *arena, DiskCache *out, Error *err);

// 32 hex digits.
const char *cache_key(Arena *arena, const char *toolchain, const char *source);
const char *cache_path(const DiskCache *cache, const char *key);
// Whether it is there; if so, it counts as used now.
bool cache_holds(const DiskCache *cache, const char *key);

// Creates a temporary file in the cache with these bytes. The caller removes it, and cache_trim
// removes one that a killed process left.
const char *cache_workfile(const DiskCache *cache, const char *suffix, const void *bytes,
                           size_t size, Error *err);
// One finished file may be entered under several keys.
bool cache_enter(const DiskCache *cache, const char *key, const char *workfile, Error *err);
// Keeps the cache near its limit. `added` is the key of a file that has just been entered.
void cache_trim(const DiskCache *cache, const char *added);
