// A report as text, as a page and as JUnit XML.
#include <string.h>

#include "fuzz/records/counts.h"
#include "fuzz/report/markup.h"
#include "fuzz/report/merge.h"

enum { MOST_OPEN = 5, MOST_DETAILED = 300, MOST_PRINTED = 30 };

static const struct {
  const char *key, *heading, *verdict;
} notes[] = {{"missing", "Missing", "fail"},
             {"problems", "Problem", "fail"},
             {"unchecked", "Too little was checked", "fail"},
             {"now_passing", "An expected failure no longer fails", "unsupported"},
             {"skipped", "Not run", "unsupported"}};

static const char *title_of(const json_t *finding) {
  return json_text_at(finding, json_object_get(finding, "cause") ? "cause" : "signature");
}

static const char *text_of(const json_t *string) {
  return json_is_string(string) ? json_string_value(string) : "";
}
static const char *whole(const json_t *object, const char *key, Arena *arena) {
  return arena_printf(arena, "%.0f", json_number_at(object, key));
}

static const char *share_of(const json_t *counts, Arena *arena) {
  double elements = json_number_at(counts, "elements");
  return elements > 0
             ? arena_printf(arena, "%.1f%%", 100 * json_number_at(counts, "decided") / elements)
             : "–";
}

static const char *headline(const json_t *report, Arena *arena) {
  double count = json_number_at(report, "new");
  if (count > 0) return arena_printf(arena, "%.0f new finding%s", count, count > 1 ? "s" : "");
  if (json_text_is(report, "verdict", "inconclusive")) return "Inconclusive";
  return json_text_is(report, "verdict", "pass") ? "Nothing new" : "Incomplete";
}

// What the verdict is worth, or what it rests on.
static const char *grounds(const json_t *report, Arena *arena) {
  static const char *const reasons[] = {"missing", "problems", "unchecked"};
  if (json_text_is(report, "verdict", "fail")) return headline(report, arena);
  for (int i = 0; i < COUNT_OF(reasons); i++) {
    const json_t *first = json_array_get(json_object_get(report, reasons[i]), 0);
    if (first) return arena_printf(arena, "%s%s", text_of(first), i == 0 ? " is missing" : "");
  }
  GraphCounts counts = json_counts(report);
  double known = json_number_at(report, "known"), fixed = json_number_at(report, "fixed");
  return arena_printf(
      arena, "%s%s",
      known || fixed ? arena_printf(arena, "nothing new, %.0f known, %.0f fixed; ", known, fixed)
                     : "",
      counts_worth_text(&counts, "input", arena));
}

static const char *summary(const json_t *report, Arena *arena) {
  return arena_printf(arena,
                      "%s known, %s fixed. %s inputs and %s replays; %s of the elements decided; "
                      "%s of %s rules fired.",
                      whole(report, "known", arena), whole(report, "fixed", arena),
                      whole(report, "graphs", arena), whole(report, "replayed", arena),
                      share_of(report, arena), whole(report, "rules_fired", arena),
                      whole(report, "rules", arena));
}

static void print_new(const json_t *finding) {
  printf("NEW %s\n", title_of(finding));
  JSON_EACH (threshold, json_object_get(finding, "thresholds"))
    printf("  %s\n", json_text_at(threshold, "text"));
  printf("  repeat: %s\n", json_text_at(finding, "command"));
}

void report_print(const json_t *report, bool is_verbose) {
  SCOPED(Arena) arena = {0};
  printf("%s: %s\n", json_text_at(report, "verdict"), grounds(report, &arena));
  int printed = 0;
  JSON_EACH (finding, json_object_get(report, "finding_list"))
    if (json_text_is(finding, "status", "new") && printed++ < MOST_PRINTED) print_new(finding);
  for (int i = 0; i < COUNT_OF(notes); i++)
    JSON_EACH (text, json_object_get(report, notes[i].key))
      printf("%s: %s\n", notes[i].heading, text_of(text));
  GraphCounts counts = json_counts(report);
  if (is_verbose) printf("%s\n%s\n", summary(report, &arena), counts_text(&counts, &arena));
}

// A report from before findings had a list of backends names only one.
static const char *backends_of(const json_t *finding, Arena *arena) {
  Text names = {.arena = arena};
  JSON_EACH (name, json_object_get(finding, "backends"))
    text_printf(&names, "%s%s", name_index ? ", " : "", text_of(name));
  return names.chars ? names.chars : json_text_at(finding, "backend");
}

static void page_finding(Text *out, const json_t *finding, const char *status, int position) {
  Arena *arena = out->arena;
  const char *expected = json_text_at(finding, "expected");
  MARKUP(out,
         "<details class=\"finding\" $0><summary><b class=\"$1\">$1</b> $2 <span "
         "class=\"known\">on $3, hits: $4$5$6$7</span></summary>\n",
         position < MOST_OPEN && strcmp(status, "new") == 0 ? "open" : "", status,
         title_of(finding), backends_of(finding, arena), whole(finding, "hits", arena),
         json_is_true(json_object_get(finding, "flaky")) ? ", flaky" : "",
         *expected ? ", expected as " : "", expected);
  if (position < MOST_DETAILED)
    page_failure(out, finding);
  else
    MARKUP(out, "<pre class=\"command\">$0</pre>", json_text_at(finding, "command"));
  text_puts(out, "</details>\n");
}

static void page_findings(Text *out, const json_t *report) {
  static const char *const groups[][3] = {
      {"new", "finding_list", "New"},
      {"known", "finding_list", "Known"},
      {"fixed", "fixed_list", "Fixed: in the earlier report, and not seen again"},
      {"unconfirmed", "unconfirmed_list",
       "In the earlier report, and not seen in this incomplete run"}};
  for (int i = 0, position = 0; i < COUNT_OF(groups); i++) {
    int first = position;
    JSON_EACH (finding, json_object_get(report, groups[i][1])) {
      if (i < 2 && !json_text_is(finding, "status", groups[i][0])) continue;
      if (position == first) MARKUP(out, "<h2>$0</h2>\n", groups[i][2]);
      page_finding(out, finding, groups[i][0], position++);
    }
  }
}

static void page_work(Text *out, const json_t *report) {
  static const char *const plots[] = {"Inputs a second", "Rules fired", "Ops on dtypes reached",
                                      "Largest worker, MB"};
  Arena *arena = out->arena;
  text_puts(out, "<h2>Over time</h2>\n<div class=\"pair plots\">");
  for (int i = 0; i < COUNT_OF(plots); i++)
    page_plot(out, plots[i], json_object_get(report, "timeline"), i + 1);
  text_puts(out, "</div>\n<h2>What ran</h2>\n<table id=\"parts\"><tr><th>engine, target, "
                 "backend<th>seconds<th>inputs<th>failed<th>inconclusive<th>unsupported<th>invalid<"
                 "th>resolution<th>decided");
  const char *name;
  json_t *row;
  json_object_foreach (json_object_get(report, "parts"), name, row)
    MARKUP(out, "\n<tr><td>$0<td>$1<td>$2<td>$3<td>$4<td>$5<td>$6<td>$7<td>$8", name,
           whole(row, "seconds", arena), whole(row, "graphs", arena), whole(row, "failed", arena),
           whole(row, "inconclusive", arena), whole(row, "unsupported", arena),
           whole(row, "invalid", arena), percent_text(json_number_at(row, "resolution")).text,
           share_of(row, arena));
  MARKUP(out,
         "</table>\n<h2>Rules</h2>\n<details id=\"rules\"><summary>$0 of $1 fired. These did "
         "not:</summary><p>",
         whole(report, "rules_fired", arena), whole(report, "rules", arena));
  JSON_EACH (rule, json_object_get(report, "rules_not_fired"))
    MARKUP(out, "<code>$0</code> ", text_of(rule));
  text_puts(out, "</p></details>\n");
}

static const char *report_page(const json_t *report, Arena *arena) {
  Text out = {.arena = arena};
  page_open(&out, "Assay report");
  page_verdict(&out, json_text_is(report, "verdict", "pass"), headline(report, arena),
               json_text_is(report, "verdict", "fail")
                   ? summary(report, arena)
                   : arena_printf(arena, "%s: %s. %s", json_text_at(report, "verdict"),
                                  grounds(report, arena), summary(report, arena)));
  text_puts(&out, "<ul id=\"notes\">");
  for (int i = 0; i < COUNT_OF(notes); i++)
    JSON_EACH (text, json_object_get(report, notes[i].key))
      MARKUP(&out, "<li><b class=\"$0\">$1:</b> $2\n", notes[i].verdict, notes[i].heading,
             text_of(text));
  text_puts(&out, "</ul>\n");
  page_findings(&out, report);
  page_work(&out, report);
  page_op_table(&out, json_object_get(report, "table"));
  page_close(&out);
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
    add_case(cases, "findings", title_of(finding),
             json_text_is(finding, "status", "new") ? "fail" : "unsupported",
             arena_printf(arena, "%s: %s", json_text_at(finding, "status"),
                          json_text_at(finding, "signature")),
             arena_printf(arena, "%s%s%s", json_text_at(finding, "detail"),
                          json_text_at(finding, "graph"), json_text_at(finding, "command")));
  for (int i = 0; i < COUNT_OF(notes); i++)
    JSON_EACH (text, json_object_get(report, notes[i].key))
      add_case(cases, notes[i].key, text_of(text), notes[i].verdict, notes[i].heading, "");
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
         json_write(files->folder, arena_printf(&arena, "%s.json", files->stem), report, err);
}
