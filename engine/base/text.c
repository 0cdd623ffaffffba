#include "engine/base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void text_reserve(Text *text, size_t more) {
  if (text->length + more < text->capacity) return;
  text->capacity = 2 * (text->length + more) + 256;
  char *grown = arena_alloc_unset(text->arena, text->capacity, 1);
  text->chars = text->length ? memcpy(grown, text->chars, text->length) : grown;
}

void text_append(Text *text, const char *chars, size_t length) {
  text_reserve(text, length);
  if (length) memcpy(text->chars + text->length, chars, length);
  text->length += length;
  text->chars[text->length] = '\0';
}

void text_puts(Text *text, const char *chars) { text_append(text, chars, strlen(chars)); }

void text_printf(Text *text, const char *format, ...) {
  for (size_t length = 0;;) {
    text_reserve(text, length);
    va_list args;
    va_start(args, format);
    length =
        (size_t)vsnprintf(text->chars + text->length, text->capacity - text->length, format, args);
    va_end(args);
    if (text->length + length >= text->capacity) continue;
    text->length += length;
    return;
  }
}

bool text_list_has(const TextList *list, const char *text) {
  LIST_EACH (const char *const, known, *list)
    if (strcmp(*known, text) == 0) return true;
  return false;
}

void text_list_add_once(Arena *arena, TextList *list, const char *text) {
  if (!text_list_has(list, text)) LIST_PUSH(arena, list, arena_printf(arena, "%s", text));
}
