#include "engine/base/markdown.h"

#include <string.h>

// As entities, which no dialect reads as markup, a mention or a link to an issue.
const char *markdown_text(const char *text, Arena *arena) {
  Text out = {.arena = arena};
  text_puts(&out, "");
  for (; *text; text++) {
    if (strchr("\\`*_[]<>&|~!#@$", *text))
      text_printf(&out, "&#%d;", *text);
    else
      text_append(&out, (unsigned char)*text < ' ' ? " " : text, 1);
  }
  return out.chars;
}

// The fence is longer than any run of backticks inside.
void markdown_add_block(Text *out, const char *language, const char *code) {
  Text fence = {.arena = out->arena};
  for (text_puts(&fence, "```"); strstr(code, fence.chars);) text_puts(&fence, "`");
  bool ends_its_line = *code && code[strlen(code) - 1] == '\n';
  text_printf(out, "%s%.*s\n%s%s%s\n", fence.chars, (int)strcspn(language, "` \n"), language, code,
              ends_its_line ? "" : "\n", fence.chars);
}
