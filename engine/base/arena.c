#include "engine/base/arena.h"

#include <sanitizer/asan_interface.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/thread.h"

// Past 128 KB, malloc maps each chunk afresh, and every page of it faults. So chunks stay below
// that until an arena is far larger than a small graph's.
enum {
  ALIGNMENT = 16,
  SMALLEST_CHUNK = 16 << 10,
  USUAL_CHUNK = 96 << 10,
  LARGEST_SHARED_CHUNK = 1 << 20
};

struct ArenaChunk {
  ArenaChunk *previous;
  _Alignas(ALIGNMENT) char bytes[];
};

static _Thread_local jmp_buf *innermost_try;

void arena_unwind(void) {
  CHECK(innermost_try, "out of memory");
  longjmp(*innermost_try, 1);
}

static char *add_chunk(Arena *arena, size_t bytes, bool zeroed) {
  size_t whole = sizeof(ArenaChunk) + bytes;
  ArenaChunk *chunk = zeroed ? calloc(1, whole) : malloc(whole);
  if (!chunk) arena_unwind();
  chunk->previous = arena->chunks;
  arena->chunks = chunk;
  arena->total += bytes;
  return chunk->bytes;
}

static inline void *allocate(Arena *arena, size_t count, size_t size, bool zeroed) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX) arena_unwind();
  if (bytes >= USUAL_CHUNK) return add_chunk(arena, bytes, zeroed);

  // At least one spare byte stays poisoned, so that ASan sees an overrun into the next item.
  size_t padded = (bytes + ALIGNMENT) & ~(size_t)(ALIGNMENT - 1);
  if (padded > arena->left) {
    size_t most = arena->total < LARGEST_SHARED_CHUNK ? USUAL_CHUNK : LARGEST_SHARED_CHUNK;
    size_t grown = arena->total < most ? arena->total : most;
    size_t chunk_bytes = SMALLEST_CHUNK + (grown > padded ? grown : padded);
    arena->next = add_chunk(arena, chunk_bytes, false);
    arena->left = chunk_bytes;
    ASAN_POISON_MEMORY_REGION(arena->next, chunk_bytes);
  }
  char *item = arena->next;
  arena->next += padded;
  arena->left -= padded;
  ASAN_UNPOISON_MEMORY_REGION(item, bytes);
  return zeroed ? memset(item, 0, bytes) : item;
}

void *arena_alloc(Arena *arena, size_t count, size_t size) {
  return allocate(arena, count, size, true);
}

void *arena_alloc_unset(Arena *arena, size_t count, size_t size) {
  return allocate(arena, count, size, false);
}

void *arena_copy(Arena *arena, const void *items, size_t count, size_t size) {
  void *copy = arena_alloc_unset(arena, count, size);
  return count ? memcpy(copy, items, count * size) : copy;
}

void *arena_grow(Arena *arena, void *items, int count, int *capacity, size_t size) {
  if (count > INT32_MAX / 2) arena_unwind();
  int grown = count < 4 ? 8 : 2 * count;
  void *moved = arena_alloc_unset(arena, grown, size);
  *capacity = grown;
  return count ? memcpy(moved, items, count * size) : moved;
}

char *arena_printf(Arena *arena, const char *format, ...) {
  char usual[256]; // most texts fit, and are then formatted only once
  va_list args;
  va_start(args, format);
  size_t size = (size_t)vsnprintf(usual, sizeof usual, format, args) + 1;
  va_end(args);
  if (size <= sizeof usual) return arena_copy(arena, usual, size, 1);
  char *text = arena_alloc_unset(arena, size, 1);
  va_start(args, format);
  vsnprintf(text, size, format, args);
  va_end(args);
  return text;
}

void arena_free(Arena *arena) {
  for (ArenaChunk *chunk = arena->chunks, *previous; chunk; chunk = previous) {
    previous = chunk->previous;
    free(chunk);
  }
  *arena = (Arena){0};
}

bool arena_try(bool (*work)(void *context, Error *err), void *context, Error *err) {
  jmp_buf here;
  jmp_buf *outer = innermost_try;
  const Lock *held = lock_innermost();
  if (setjmp(here)) {
    locks_release_inside(held);
    innermost_try = outer;
    return error_set(err, ERROR_NO_MEMORY, "out of memory");
  }
  innermost_try = &here;
  bool ok = work(context, err);
  innermost_try = outer;
  return ok;
}
