// Memory with one owner: all that an arena hands out is freed with it.
#pragma once

#include <stddef.h>

#include "engine/base/error.h"

typedef struct ArenaChunk ArenaChunk;

// A zeroed Arena is empty and ready for use.
typedef struct {
  ArenaChunk *chunks;
  char *next;
  size_t left, total;
} Arena;

// Zeroed, aligned to 16 bytes and never NULL: failure unwinds to the innermost arena_try, and
// aborts when there is none.
void *arena_alloc(Arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
// The same, for a caller that sets every byte that it reads.
void *arena_alloc_unset(Arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
void *arena_copy(Arena *arena, const void *items, size_t count, size_t size)
    __attribute__((returns_nonnull));
char *arena_printf(Arena *arena, const char *format, ...) PRINTF_LIKE(2);
void arena_free(Arena *arena);

// `SCOPED(Arena) scratch = {0};` is freed however its block is left, except by arena_try's
// unwinding. Any type that has a `release_scoped_` function can be declared so.
#define SCOPED(type) __attribute__((cleanup(release_scoped_##type))) type
static inline void release_scoped_Arena(Arena *arena) { arena_free(arena); }

#define ARENA_NEW(arena, type, count) ((type *)arena_alloc(arena, count, sizeof(type)))

// Runs `work` and turns a failed allocation inside it into ERROR_NO_MEMORY. Nothing leaks as long
// as the arenas that `work` uses are owned by the caller.
bool arena_try(bool (*work)(void *context, Error *err), void *context, Error *err);
// Does what a failed allocation does.
_Noreturn void arena_unwind(void);

// A growable array in an arena. A zeroed one is empty, and pushing may move its items.
#define LIST(type)                                                     \
  struct {                                                             \
    type *items; /* NOLINT(bugprone-macro-parentheses): a type name */ \
    int count, capacity;                                               \
  }

#define LIST_PUSH(arena, list, ...)                                                      \
  ((list)->items = arena_reserve(arena, (list)->items, (list)->count, &(list)->capacity, \
                                 sizeof *(list)->items),                                 \
   (list)->items[(list)->count] = (__VA_ARGS__), (void)(list)->count++)

// An empty list has no items to point into, so it gets no pointer arithmetic.
#define LIST_EACH(type, item, list)                               \
  /* NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration */ \
  for (type *item = (list).items; (item) && (item) < (list).items + (list).count; (item)++)

void *arena_grow(Arena *arena, void *items, int count, int *capacity, size_t size)
    __attribute__((returns_nonnull));

// Makes room for one more item.
__attribute__((returns_nonnull)) static inline void *
arena_reserve(Arena *arena, void *items, int count, int *capacity, size_t size) {
  return items && count < *capacity ? items : arena_grow(arena, items, count, capacity, size);
}
