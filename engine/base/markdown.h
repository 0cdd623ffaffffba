// Markdown, in which what comes from outside stays text.
#pragma once

#include "engine/base/text.h"

const char *markdown_text(const char *text, Arena *arena); // on one line, so it fits a table's cell
void markdown_add_block(Text *out, const char *language, const char *code);
