// A report as text, as Markdown and as JUnit XML, and its files.
#include <string.h>

#include "engine/base/markdown.h"
#include "fuzz/records/counts.h"
#include "fuzz/report/markup.h"
#include "fuzz/report/merge.h"
#include "fuzz/report/words.h"

enum { MOST_PRINTED = 30 };

static void print_new(const json_t *finding) {
  printf("%s %s\n", json_text_is(finding, "status", "new") ? "NEW" : "BACK", cause_title(finding));
  JSON_EACH (threshold, json_object_get(finding, "thresholds"))
    printf("  %s\n", json_text_at(threshold, "text"));
  printf("  repeat: %s\n", json_text_at(finding, "command"));
}

void report_print(const json_t *report, bool is_verbose) {
  SCOPED(Arena) arena = {0};
  printf("%s: %s\n", json_text_at(report, "verdict"), report_grounds(report, &arena));
  int printed = 0;
  JSON_EACH (finding, json_object_get(report, "finding_list"))
    if (finding_is_news(finding) && printed++ < MOST_PRINTED) print_new(finding);
  for (int i = 0; i < REPORT_NOTES; i++)
    JSON_EACH (text, json_object_get(report, report_notes[i].key))
      printf("%s: %s\n", report_notes[i].heading, text_of(text));
  GraphCounts counts = json_counts(report);
  if (is_verbose) printf("%s\n%s\n", report_counts(report, &arena), counts_text(&counts, &arena));
}

// It is short, for the summary of a CI job.
static const char *report_markdown(const json_t *report, Arena *arena) {
  Text out = {.arena = arena};
  text_printf(&out, "## Assay: %s\n\n%s\n\n", report_headline(report, arena),
              markdown_text(report_counts(report, arena), arena));
  JSON_EACH (subject, json_object_get(report, "subjects"))
    text_printf(&out, "- Subject: %s\n", markdown_text(text_of(subject), arena));
  int notes = 0, rows = 0;
  for (int i = 0; i < REPORT_NOTES; i++)
    JSON_EACH (text, json_object_get(report, report_notes[i].key))
      if (notes++ < MOST_PRINTED)
        text_printf(&out, "- %s: %s\n", report_notes[i].heading,
                    markdown_text(text_of(text), arena));
  static const char *const lists[] = {"finding_list", "fixed_list"};
  for (int i = 0; i < COUNT_OF(lists); i++)
    JSON_EACH (finding, json_object_get(report, lists[i])) {
      if (json_text_is(finding, "status", "known") || rows++ >= MOST_PRINTED) continue;
      if (rows == 1)
        text_puts(&out,
                  "\n| Status | Subject | Culprit | First seen | Hits |\n|---|---|---|---|---|\n");
      text_printf(&out, "| %s | %s | %s | %s | %s |\n", json_text_at(finding, "status"),
                  markdown_text(finding_subject(finding, arena), arena),
                  markdown_text(cause_title(finding), arena),
                  markdown_text(first_seen_text(finding), arena),
                  whole_text(finding, "hits", arena));
    }
  if (rows > MOST_PRINTED) text_printf(&out, "\nThe page has %d more.\n", rows - MOST_PRINTED);
  return out.chars;
}

static void add_case(json_t *cases, const char *group, const char *name, const char *verdict,
                     const char *message, const char *detail) {
  json_array_append_new(cases, json_pack("{ss ss ss ss ss}", "group", group, "name", name,
                                         "verdict", verdict, "message", message, "detail", detail));
}

// A known finding is skipped, so that only what is new turns a build red.
static const char *report_junit(const json_t *report, Arena *arena) {
  json_auto_t *cases = json_array();
  json_t *row;
  JSON_EACH (finding, json_object_get(report, "finding_list"))
    add_case(cases, "findings", cause_title(finding),
             finding_is_news(finding) ? "fail" : "unsupported",
             arena_printf(arena, "%s: %s", json_text_at(finding, "status"),
                          json_text_at(finding, "signature")),
             arena_printf(arena, "%s%s%s", json_text_at(finding, "detail"),
                          json_text_at(finding, "graph"), json_text_at(finding, "command")));
  for (int i = 0; i < REPORT_NOTES; i++)
    JSON_EACH (text, json_object_get(report, report_notes[i].key))
      add_case(cases, report_notes[i].key, text_of(text), report_notes[i].verdict,
               report_notes[i].heading, "");
  const char *name;
  json_object_foreach (json_object_get(report, "parts"), name, row) {
    GraphCounts counts = json_counts(row);
    if (!counts.verdicts[VERDICT_FAIL] && !counts_shortfall(&counts, "graph", arena))
      add_case(cases, "campaigns", name, "pass", "", "");
  }
  return junit_text("assay", cases, arena);
}

bool report_may_write(const ReportFiles *files, Error *err) {
  SCOPED(Arena) arena = {0};
  const char *page = arena_printf(&arena, "%s.html", files->stem);
  return (files->is_page_named ? output_spares_inputs(page, err)
                               : output_may_write(files->folder, page, err)) &&
         output_may_write(files->folder, arena_printf(&arena, "%s.xml", files->stem), err) &&
         output_may_write(files->folder, arena_printf(&arena, "%s-summary.md", files->stem), err) &&
         output_may_write(files->folder, arena_printf(&arena, "%s.json", files->stem), err);
}

bool report_write(const json_t *report, const ReportFiles *files, Error *err) {
  SCOPED(Arena) arena = {0};
  const char *path = arena_printf(&arena, "%s.html", files->stem),
             *page = report_page(report, &arena);
  bool is_users = files->is_page_named && !output_may_write(files->folder, path, err);
  return report_may_write(files, err) &&
         (is_users ? output_write_named(path, page, strlen(page), err)
                   : output_write_text(files->folder, path, page, err)) &&
         output_write_text(files->folder, arena_printf(&arena, "%s.xml", files->stem),
                           report_junit(report, &arena), err) &&
         output_write_text(files->folder, arena_printf(&arena, "%s-summary.md", files->stem),
                           report_markdown(report, &arena), err) &&
         json_write(files->folder, arena_printf(&arena, "%s.json", files->stem), report, err);
}
