// Filling in forms, whose holes may repeat and come in any order.
#include <string.h>

#include "engine/codegen/render/writer.h"

// Parts are a few characters long, so a call to the C library for each would take most of the time.
void form_write(Text *out, const char *form, const char *const *parts) {
  enum { STRETCH = 64 };
  const char *part = "";
  for (;;) {
    text_reserve(out, STRETCH);
    char *to = out->chars + out->length, *end = out->chars + out->capacity - 1;
    while (to < end && (*part || *form)) {
      if (*part)
        *to++ = *part++;
      else if (*form == '$')
        part = parts[form[1] - '0'], form += 2;
      else
        *to++ = *form++;
    }
    *to = '\0';
    out->length = to - out->chars;
    if (to < end) return;
  }
}

const char *form_text(Arena *arena, const char *form, const char *const *parts) {
  char usual[256];
  Text text = {arena, usual, 0, sizeof usual};
  form_write(&text, form, parts);
  return text.chars == usual ? arena_copy(arena, usual, text.length + 1, 1) : text.chars;
}

void write_line(Writer *w, const char *form, const char *const *parts) {
  static const char spaces[] = "                                ";
  text_append(w->out, spaces, (size_t)wide_min(2 * w->depth, sizeof spaces - 1));
  form_write(w->out, form, parts);
  text_append(w->out, "\n", 1);
}

// Every instruction's name comes through here, and printf took a tenth of a campaign's time.
const char *number_text(Arena *arena, const char *prefix, int64_t number) {
  char digits[24] = "", *end = digits + sizeof digits, *first = end - 1;
  uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
  do *--first = (char)('0' + rest % 10);
  while (rest /= 10);
  if (number < 0) *--first = '-';
  size_t length = strlen(prefix);
  char *text = arena_alloc_unset(arena, length + (end - first), 1);
  memcpy(mempcpy(text, prefix, length), first, end - first);
  return text;
}
