#include "fuzz/report/markup.h"

#include <string.h>

#include "engine/graph/ops.h"

// XML has no way to write control characters, U+FFFE or U+FFFF.
static void write_escaped(Text *out, const char *text) {
  for (; *text; text++) {
    unsigned char c = *text;
    bool is_no_character = !strncmp(text, "\xEF\xBF\xBE", 3) || !strncmp(text, "\xEF\xBF\xBF", 3);
    if (strchr("<>&\"'", c))
      text_printf(out, "&#%d;", c);
    else
      text_append(out, is_no_character || (c < ' ' && c != '\n' && c != '\t') ? "?" : text, 1);
    if (is_no_character) text += 2;
  }
}

void markup_write(Text *out, const char *form, const char *const *parts) {
  for (const char *hole; (hole = strchr(form, '$')); form = hole + 2) {
    text_append(out, form, hole - form);
    write_escaped(out, parts[hole[1] - '0']);
  }
  text_puts(out, form);
}

static const char style[] =
    ":root{color-scheme:light dark;--good:#1a7f37;--bad:#cf222e;--dim:#6e7781;--line:#8884}"
    "@media(prefers-color-scheme:dark){:root{--good:#3fb950;--bad:#ff7b72;--dim:#9198a1}}"
    "body{font:15px/1.45 system-ui,sans-serif;max-width:68rem;margin:2rem auto;padding:0 1rem;"
    "overflow-wrap:anywhere}"
    "h1{font-size:1.1rem;color:var(--dim);font-weight:500}h2{margin-top:2.2rem;font-size:1.2rem}"
    "h4{margin:.8rem 0 .2rem;font-size:.85rem;color:var(--dim)}"
    "#verdict{border-left:6px solid;padding:.4rem 1rem}#verdict b{font-size:1.7rem}"
    "#verdict p{margin:0;color:CanvasText}"
    "#causes{margin-top:1rem}#causes td{vertical-align:top}a{color:inherit}"
    ".culprit{white-space:normal;min-width:14rem;width:100%}"
    ".bar{display:inline-block;height:.7em;max-width:20rem;background:#2f81f7}"
    ".pass,.fixed{color:var(--good)}.fail,.new,.back{color:var(--bad)}.unsupported,.inconclusive,."
    "known{"
    "color:var(--"
    "dim)}"
    "pre{background:#8881;padding:.6rem;margin:0;overflow:auto;font-size:13px;max-height:32rem}"
    "table{border-collapse:collapse;display:block;overflow:auto;white-space:nowrap}"
    "th,td{padding:.1rem .7rem;border-bottom:1px solid var(--line);text-align:left}"
    "#ops td{text-align:center}#ops td.fail{background:#f003;font-weight:700}"
    "details{border-top:1px solid var(--line);padding:.4rem 0}summary{cursor:pointer}"
    ".pair{display:grid;grid-template-columns:repeat(auto-fit,minmax(min(20rem,100%),1fr));gap:"
    "1rem}"
    ".plots{grid-template-columns:repeat(auto-fit,minmax(min(26rem,100%),1fr))}"
    ".pair>*{min-width:0}svg{max-width:100%;height:auto;font:12px ui-monospace,monospace}"
    "svg text{fill:currentColor}figure{margin:0}";

void page_open(Text *out, const char *title) {
  MARKUP(out,
         "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">\n"
         "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
         "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none';"
         "style-src 'unsafe-inline'\">\n<title>$0</title>\n",
         title);
  text_printf(out, "<style>%s</style>\n", style);
  MARKUP(out, "<h1>$0</h1>\n", title);
}

void page_close(Text *out) { text_puts(out, "</html>\n"); }

void page_verdict(Text *out, bool is_good, const char *headline, const char *detail) {
  MARKUP(out, "<div id=\"verdict\" class=\"$0\"><b>$1</b><p>$2</p></div>\n",
         is_good ? "pass" : "fail", headline, detail);
}

void page_op_table(Text *out, const json_t *table) {
  text_puts(out, "<h2>Ops and dtypes</h2>\n<p>✓ passed, ✗ failed, ? inconclusive, – unsupported. "
                 "An empty cell was not tried.</p>\n<table id=\"ops\"><tr><th>op");
  for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) MARKUP(out, "<th>$0", dtype_info[dtype].name);
  for (int op = 0; op < GRAPH_OP_COUNT; op++) {
    const json_t *row = json_object_get(table, graph_op_info[op].name);
    if (row) MARKUP(out, "\n<tr><th>$0", graph_op_info[op].name);
    for (int dtype = 0; row && dtype < DTYPE_COUNT; dtype++) {
      const char *verdict = json_text_at(row, dtype_info[dtype].name);
      const char *mark = *verdict == 'p'   ? "✓"
                         : *verdict == 'f' ? "✗"
                         : *verdict == 'i' ? "?"
                         : *verdict        ? "–"
                                           : "";
      MARKUP(out, "<td class=\"$0\">$1", verdict, mark);
    }
  }
  text_puts(out, "</table>\n");
}

const char *junit_text(const char *suite, const json_t *cases, Arena *arena) {
  Text body = {.arena = arena}, out = {.arena = arena};
  int failures = 0, skipped = 0;
  text_puts(&body, "");
  JSON_EACH (item, cases) {
    bool fails = json_text_is(item, "verdict", "fail") && !json_object_get(item, "expected"),
         passes = json_text_is(item, "verdict", "pass");
    failures += fails;
    skipped += !fails && !passes;
    MARKUP(&body, "<testcase classname=\"$0\" name=\"$1\" time=\"$2\">",
           json_text_at(item, "group"), json_text_at(item, "name"),
           arena_printf(arena, "%.3f", json_number_at(item, "seconds")));
    if (!passes)
      MARKUP(&body, fails ? "<failure message=\"$0\">$1</failure>" : "<skipped message=\"$0\"/>",
             json_text_at(item, "message"), json_text_at(item, "detail"));
    text_puts(&body, "</testcase>\n");
  }
  MARKUP(&out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n<testsuite name=\"$0\"",
         suite);
  text_printf(&out,
              " tests=\"%zu\" failures=\"%d\" errors=\"0\" "
              "skipped=\"%d\">\n%s</testsuite>\n</testsuites>\n",
              json_array_size(cases), failures, skipped, body.chars);
  return out.chars;
}
