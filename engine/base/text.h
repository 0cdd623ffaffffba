// Text that grows in an arena. Start it as {.arena = ...}.
#pragma once

#include "engine/base/arena.h"

typedef struct {
  Arena *arena;
  char *chars; // ends in a NUL; NULL until something is appended
  size_t length, capacity;
} Text;

typedef LIST(const char *) TextList;

bool text_list_has(const TextList *list, const char *text);
// Adds a copy of the text, unless the list has it.
void text_list_add_once(Arena *arena, TextList *list, const char *text);

// Makes room for `more` characters and a NUL.
void text_reserve(Text *text, size_t more);
void text_printf(Text *text, const char *format, ...) PRINTF_LIKE(2);
void text_append(Text *text, const char *chars, size_t length);
void text_puts(Text *text, const char *chars);
