// Filling in forms, whose holes may repeat and come in any order.
#include <string.h>

#include "engine/codegen/render/writer.h"

void form_write(Text *out, const char *form, const char *const *parts) {
  for (const char *hole; (hole = strchr(form, '$')); form = hole + 2) {
    text_append(out, form, hole - form);
    text_puts(out, parts[hole[1] - '0']);
  }
  text_puts(out, form);
}

const char *form_text(Arena *arena, const char *form, const char *const *parts) {
  size_t size = strlen(form) + 1;
  for (const char *hole = form; (hole = strchr(hole, '$')); hole += 2)
    size += strlen(parts[hole[1] - '0']);
  Text text = {arena, arena_alloc(arena, size, 1), 0, size};
  form_write(&text, form, parts);
  return text.chars;
}

void write_line(Writer *w, const char *form, const char *const *parts) {
  static const char spaces[] = "                                ";
  text_append(w->out, spaces, (size_t)wide_min(2 * w->depth, sizeof spaces - 1));
  form_write(w->out, form, parts);
  text_append(w->out, "\n", 1);
}

// Every instruction's name comes through here, and printf took a tenth of a campaign's time.
const char *number_text(Arena *arena, const char *prefix, int64_t number) {
  char digits[24] = "", *first = digits + sizeof digits - 1;
  uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
  do *--first = (char)('0' + rest % 10);
  while (rest /= 10);
  return form_text(arena, number < 0 ? "$0-$1" : "$0$1", (const char *[]){prefix, first});
}
