// A report as a page: the table of causes, a card for each, and then what ran.
#include <stdlib.h>

#include "fuzz/records/counts.h"
#include "fuzz/report/markup.h"
#include "fuzz/report/merge.h"
#include "fuzz/report/words.h"

enum { MOST_OPEN = 5, MOST_DETAILED = 300, MOST_NIGHTS_SHOWN = 30 };

static const struct {
  const char *status, *list, *heading;
} sections[] = {{"new", "finding_list", "New"},
                {"back", "finding_list", "Back: fixed once, and seen again"},
                {"known", "finding_list", "Known"},
                {"fixed", "fixed_list", "Fixed: in the earlier report, and not seen again"},
                {"unconfirmed", "unconfirmed_list",
                 "In the earlier report, and not seen in this incomplete run"}};

static void add_row(Text *out, const json_t *finding, const char *status, int position) {
  Arena *arena = out->arena;
  const char *layer = json_text_at(finding, "layer");
  MARKUP(out,
         "\n<tr><td class=\"$0\">$0<td>$1<td class=\"culprit\"><a href=\"#cause-$2\">$3</a><span "
         "class=\"known\">$4$5$6</span><td>$7<td>$8",
         status, finding_subject(finding, arena), arena_printf(arena, "%d", position),
         cause_title(finding), *layer ? " in: " : "", layer,
         json_object_get(finding, "cause") ? "" : " (not traced)", first_seen_text(finding),
         whole_text(finding, "hits", arena));
}

static void add_card(Text *out, const json_t *finding, const char *status, int position) {
  Arena *arena = out->arena;
  const char *expected = json_text_at(finding, "expected");
  MARKUP(out,
         "<details class=\"finding\" $0><summary><b class=\"$1\">$1</b> $2<span "
         "class=\"known\">$3$4$5$6</span></summary>\n<div id=\"cause-$7\">",
         position < MOST_OPEN && finding_is_news(finding) ? "open" : "", status,
         cause_title(finding), json_is_true(json_object_get(finding, "flaky")) ? ", flaky" : "",
         json_object_get(finding, "cut_short") ? ", not fully reduced" : "",
         *expected ? ", expected as " : "", expected, arena_printf(arena, "%d", position));
  if (position < MOST_DETAILED)
    page_failure(out, finding);
  else
    MARKUP(out, "<pre class=\"command\">$0</pre>", json_text_at(finding, "command"));
  text_puts(out, "</div></details>\n");
}

static void add_causes(Text *out, const json_t *report) {
  Text rows = {.arena = out->arena}, cards = rows;
  int position = 0;
  for (int i = 0; i < COUNT_OF(sections); i++) {
    int first = position;
    JSON_EACH (finding, json_object_get(report, sections[i].list)) {
      if (!json_text_is(finding, "status", sections[i].status)) continue;
      if (position == first) MARKUP(&cards, "<h2>$0</h2>\n", sections[i].heading);
      add_row(&rows, finding, sections[i].status, position);
      add_card(&cards, finding, sections[i].status, position++);
    }
  }
  if (position)
    text_printf(out,
                "<table id=\"causes\"><tr><th>status<th>subject<th>culprit<th>first seen, "
                "UTC<th>hits%s</table>\n%s",
                rows.chars, cards.chars);
}

static void add_trend(Text *out, const json_t *nights) {
  size_t count = json_array_size(nights);
  if (count < 2) return;
  Arena *arena = out->arena;
  text_puts(out,
            "<h2>Night by night</h2>\n<table id=\"nights\"><tr><th>UTC<th>inputs<th>new<th>back<th>"
            "fixed<th colspan=\"2\">causes");
  for (size_t back = 1; back <= count && back <= MOST_NIGHTS_SHOWN; back++) {
    const json_t *night = json_array_get(nights, count - back);
    MARKUP(out,
           "\n<tr><td>$0<td>$1<td>$2<td>$3<td>$4<td>$5<td><span class=\"bar\" "
           "style=\"width:$6px\"></span>",
           json_text_at(night, "date"), whole_text(night, "graphs", arena),
           whole_text(night, "new", arena), whole_text(night, "back", arena),
           whole_text(night, "fixed", arena), whole_text(night, "findings", arena),
           arena_printf(arena, "%.0f", 6 * json_number_at(night, "findings")));
  }
  text_puts(out, "</table>\n");
}

// Jansson sorts keys only as it writes them.
static json_t *json_sorted(const json_t *object) {
  char *text = json_dumps(object, JSON_SORT_KEYS);
  json_t *sorted = json_loads(text, 0, NULL);
  free(text);
  return sorted;
}

static void add_features(Text *out, const json_t *report) {
  const char *name;
  json_t *hits, *features = json_object_get(report, "features");
  if (!json_object_size(features)) return;
  text_printf(
      out,
      "<h2>Reached in the subject</h2>\n<details id=\"features\"><summary>%zu rules, passes "
      "or kernels, each with the runs that reached it</summary><p>",
      json_object_size(features));
  json_auto_t *sorted = json_sorted(features);
  json_object_foreach (sorted, name, hits)
    MARKUP(out, "<code>$0</code>&nbsp;<span class=\"known\">$1</span> ", name,
           whole_text(features, name, out->arena));
  text_puts(out, "</p></details>\n");
}

static void add_rules(Text *out, const json_t *report) {
  MARKUP(
      out,
      "<h2>Rules</h2>\n<details id=\"rules\"><summary>$0 of $1 fired. These did not:</summary><p>",
      whole_text(report, "rules_fired", out->arena), whole_text(report, "rules", out->arena));
  JSON_EACH (rule, json_object_get(report, "rules_not_fired"))
    MARKUP(out, "<code>$0</code> ", text_of(rule));
  text_puts(out, "</p></details>\n");
}

static void add_work(Text *out, const json_t *report) {
  static const char *const plots[] = {"Inputs a second", "Rules fired", "Ops on dtypes reached",
                                      "Largest worker, MB"};
  enum { RULES_PLOT = 1 };
  Arena *arena = out->arena;
  text_puts(out, "<h2>Over time</h2>\n<div class=\"pair plots\">");
  for (int i = 0; i < COUNT_OF(plots); i++)
    if (i != RULES_PLOT || !report_is_of_ports(report))
      page_plot(out, plots[i], json_object_get(report, "timeline"), i + 1);
  text_puts(out, "</div>\n<h2>What ran</h2>\n<table id=\"parts\"><tr><th>engine, target, "
                 "backend<th>seconds<th>inputs<th>failed<th>inconclusive<th>unsupported<th>invalid<"
                 "th>resolution<th>decided");
  const char *name;
  json_t *row;
  json_object_foreach (json_object_get(report, "parts"), name, row)
    MARKUP(out, "\n<tr><td>$0<td>$1<td>$2<td>$3<td>$4<td>$5<td>$6<td>$7<td>$8", name,
           whole_text(row, "seconds", arena), whole_text(row, "graphs", arena),
           whole_text(row, "failed", arena), whole_text(row, "inconclusive", arena),
           whole_text(row, "unsupported", arena), whole_text(row, "invalid", arena),
           percent_text(json_number_at(row, "resolution")).text, decided_share_text(row, arena));
  text_puts(out, "</table>\n");
}

const char *report_page(const json_t *report, Arena *arena) {
  Text out = {.arena = arena};
  page_open(&out, "Assay report");
  page_verdict(&out, json_text_is(report, "verdict", "pass"), report_headline(report, arena),
               json_text_is(report, "verdict", "fail")
                   ? report_counts(report, arena)
                   : arena_printf(arena, "%s: %s. %s", json_text_at(report, "verdict"),
                                  report_grounds(report, arena), report_counts(report, arena)));
  text_puts(&out, "<ul id=\"notes\">");
  JSON_EACH (subject, json_object_get(report, "subjects"))
    MARKUP(&out, "<li><b>Subject:</b> $0\n", text_of(subject));
  for (int i = 0; i < REPORT_NOTES; i++)
    JSON_EACH (text, json_object_get(report, report_notes[i].key))
      MARKUP(&out, "<li><b class=\"$0\">$1:</b> $2\n", report_notes[i].verdict,
             report_notes[i].heading, text_of(text));
  text_puts(&out, "</ul>\n");
  add_causes(&out, report);
  add_trend(&out, json_object_get(report, "nights"));
  add_work(&out, report);
  add_features(&out, report);
  if (!report_is_of_ports(report)) add_rules(&out, report);
  page_op_table(&out, json_object_get(report, "table"));
  page_close(&out);
  return out.chars;
}
