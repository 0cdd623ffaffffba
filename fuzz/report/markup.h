// HTML and XML. All that comes from outside goes in through a hole of MARKUP, and so stays text.
#pragma once

#include "engine/base/text.h"
#include "fuzz/records/documents.h"

// In the form, $0 to $9 stand for the strings that follow it.
void markup_write(Text *out, const char *form, const char *const *parts);
#define MARKUP(out, form, ...) markup_write(out, form, (const char *[]){__VA_ARGS__})

void page_open(Text *out, const char *title);
void page_close(Text *out);
void page_verdict(Text *out, bool is_good, const char *headline, const char *detail);
// What there is of "graph", "first_wrong", "detail", "before", "after", "blame", "script" and
// "command".
void page_failure(Text *out, const json_t *failure);
// `table` maps ops to dtypes to "pass", "fail", "inconclusive" or "unsupported".
void page_op_table(Text *out, const json_t *table);

// Each case has a "group", a "name" and a "verdict"; and a "message" and "detail" unless it passed.
const char *junit_text(const char *suite, const json_t *cases, Arena *arena);
