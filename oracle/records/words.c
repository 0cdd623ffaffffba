#include "oracle/records/words.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/base/text.h"

const char *plural(int64_t count) { return count == 1 ? "" : "s"; }

const char *worth_text(double resolution, Arena *arena) {
  if (isinf(resolution)) return "no error is sure to have shown";
  if (resolution == 0) return "an error in the last bit would have shown";
  return arena_printf(arena, "an error of %s would have shown", percent_text(resolution).text);
}

const char *resolution_text(const Resolution *resolution, Arena *arena) {
  if (resolution->excused && !resolution->measured)
    return "the graph leaves every element unspecified, so only a trap would have shown";
  Text text = {.arena = arena};
  text_puts(&text, worth_text(resolution->median, arena));
  if (resolution->blind)
    text_printf(&text, ", except in %" PRId64 " blind element%s", resolution->blind,
                plural(resolution->blind));
  if (resolution->excused)
    text_printf(&text,
                "; the graph leaves %" PRId64
                " element%s unspecified, so only a trap would have shown there",
                resolution->excused, plural(resolution->excused));
  return text.chars;
}

const char *failure_text(const char *file, const Failure *failure, const char *command,
                         Arena *arena) {
  Text text = {.arena = arena};
  text_printf(&text, "FAIL %s: %s on %s: %s\n", file, check_kind_name(failure->check),
              failure->backend, failure->cause);
  for (const char *line = failure->detail; *line;) {
    int length = (int)strcspn(line, "\n");
    text_printf(&text, "  %.*s\n", length, line);
    line += length + (line[length] != '\0');
  }
  if (failure->first_wrong[0])
    text_printf(&text, "  first wrong value: %s (%s)\n", failure->first_wrong, failure->site);
  if (command) text_printf(&text, "  repeat: %s\n", command);
  return text.chars;
}
