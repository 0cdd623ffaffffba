// A validation's results as text and as a page.
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "fuzz/validate/examine.h"
#include "fuzz/validate/results.h"

enum { MOST_PRINTED_FAILURES = 20, LEAST_NAME_WIDTH = 12 };

static const char *const changes[] = {"regressions", "improvements"};

static int column_width(DType dtype) {
  return 1 + (int)fmax(strlen(dtype_info[dtype].name), strlen("FAIL"));
}

static void print_table(const json_t *table) {
  if (!json_object_size(table)) return;
  int widest = LEAST_NAME_WIDTH;
  for (int op = 0; op < GRAPH_OP_COUNT; op++)
    if (json_object_get(table, graph_op_info[op].name))
      widest = (int)fmax(widest, strlen(graph_op_info[op].name));
  printf("%-*s", widest, "");
  for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
    printf("%*s", column_width(dtype), dtype_info[dtype].name);
  for (int op = 0; op < GRAPH_OP_COUNT; op++) {
    const json_t *row = json_object_get(table, graph_op_info[op].name);
    if (row) printf("\n%-*s", widest, graph_op_info[op].name);
    for (int dtype = 0; row && dtype < DTYPE_COUNT; dtype++) {
      char verdict = *json_text_at(row, dtype_info[dtype].name);
      printf("%*s", column_width(dtype),
             verdict == 'p'   ? "ok"
             : verdict == 'f' ? "FAIL"
             : verdict == 'i' ? "?"
             : verdict        ? "-"
                              : "");
    }
  }
  puts("\n(? is inconclusive, - is unsupported, and an empty cell was not tried)\n");
}

static void print_accuracy(const json_t *accuracy, Arena *arena) {
  const char *op = "";
  JSON_EACH (item, accuracy) {
    if (!json_text_is(item, "op", op))
      printf("%s%-8s budget %-10s", *op ? "\n" : "Worst errors in ULP\n", json_text_at(item, "op"),
             accuracy_budget_text(item, arena));
    op = json_text_at(item, "op");
    printf(" %4s %-8.3g", json_text_at(item, "dtype"), json_number_at(item, "worst_ulp"));
  }
  if (*op) puts("\n");
}

static const char *joined_words(const json_t *sum, Arena *arena) {
  Text text = {.arena = arena};
  text_puts(&text, "");
  JSON_EACH (line, json_object_get(sum, "words"))
    text_printf(&text, "%s%s", text.length ? "; " : "", json_string_value(line));
  return text.chars;
}

// Sums that were described alike are listed together.
static void print_sums(const json_t *sums, Arena *arena) {
  json_auto_t *printed = json_object();
  JSON_EACH (sum, sums) {
    const char *words = joined_words(sum, arena);
    if (json_object_get(printed, words)) continue;
    if (!json_object_size(printed)) puts("Arithmetic");
    json_object_set_new(printed, words, json_true());
    JSON_EACH (alike, sums)
      if (json_equal(json_object_get(alike, "words"), json_object_get(sum, "words")))
        printf("%s\n", json_text_at(alike, "title"));
    JSON_EACH (line, json_object_get(sum, "words")) printf("  %s\n", json_string_value(line));
  }
  if (json_object_size(printed)) putchar('\n');
}

static void print_failure(const json_t *item) {
  printf("FAIL %s: %s: %s\n", json_text_at(item, "name"), json_text_at(item, "check"),
         json_text_at(item, "message"));
  for (const char *line = json_text_at(item, "detail"); *line;) {
    int length = (int)strcspn(line, "\n");
    printf("  %.*s\n", length, line);
    line += length + (line[length] != '\0');
  }
  if (json_object_get(item, "right_with"))
    printf("  it would be right with the freedom %s\n", json_text_at(item, "right_with"));
  JSON_EACH (freedom, json_object_get(item, "needs"))
    printf("  its arithmetic needs the freedom %s\n", json_string_value(freedom));
  if (json_object_get(item, "command")) printf("  repeat: %s\n", json_text_at(item, "command"));
}

void results_print(const json_t *results, bool is_verbose) {
  SCOPED(Arena) arena = {0};
  printf("%s: %s\n", json_text_at(results, "verdict"), json_text_at(results, "summary"));
  print_table(json_object_get(results, "table"));
  print_accuracy(json_object_get(results, "accuracy"), &arena);
  print_sums(json_object_get(results, "arithmetic"), &arena);
  int failures = 0;
  JSON_EACH (item, json_object_get(results, "cases"))
    if (case_is_new_failure(item) && failures++ < MOST_PRINTED_FAILURES) print_failure(item);
  if (failures > MOST_PRINTED_FAILURES)
    printf("and %d more failures\n", failures - MOST_PRINTED_FAILURES);
  for (int i = 0; i < COUNT_OF(changes); i++)
    JSON_EACH (item, json_object_get(results, changes[i]))
      printf("%s %s: %s before, %s now\n", i ? "better" : "WORSE", json_text_at(item, "name"),
             json_text_at(item, "was"), json_text_at(item, "is"));
  for (int rung = 0; rung < RUNG_COUNT; rung++) {
    const json_t *counts = json_object_get(json_object_get(results, "rungs"), rung_names[rung]);
    if (counts && is_verbose)
      printf("%-14s %s\n", rung_names[rung], results_counts_text(counts, &arena));
  }
  JSON_EACH (item, json_object_get(results, "cases"))
    if (is_verbose && json_text_is(item, "verdict", "inconclusive"))
      printf("inconclusive %s: %s\n", json_text_at(item, "name"), json_text_at(item, "message"));
}

static void page_changes(Text *out, const json_t *results) {
  if (!json_object_get(results, changes[0])) return;
  text_puts(out, "<h2>Since the earlier run</h2>\n<table id=\"changes\"><tr><th>case<th>was<th>is");
  for (int i = 0; i < COUNT_OF(changes); i++)
    JSON_EACH (item, json_object_get(results, changes[i]))
      MARKUP(out, "\n<tr><td>$0<td class=\"$1\">$1<td class=\"$2\">$2", json_text_at(item, "name"),
             json_text_at(item, "was"), json_text_at(item, "is"));
  text_puts(out, "</table>\n");
}

static void page_failures(Text *out, const json_t *results) {
  if (json_number_at(results, "failed") > 0) text_puts(out, "<h2>Failures</h2>\n");
  int shown = 0;
  JSON_EACH (item, json_object_get(results, "cases")) {
    if (!json_text_is(item, "verdict", "fail")) continue;
    bool is_new = case_is_new_failure(item);
    MARKUP(out, "<details $0><summary><b class=\"$1\">$2</b> $3$4$5</summary>\n",
           is_new && shown++ < 3 ? "open" : "", is_new ? "fail" : "known",
           json_text_at(item, "name"), json_text_at(item, "message"),
           is_new ? "" : ", expected as ", json_text_at(item, "expected"));
    page_failure(out, item);
    text_puts(out, "</details>\n");
  }
}

static void page_inconclusive(Text *out, const json_t *results) {
  if (!json_number_at(results, "inconclusive")) return;
  text_puts(out,
            "<h2>Inconclusive</h2>\n<details id=\"inconclusive\"><summary>Nothing was wrong in "
            "these cases, but a wrong answer might not have shown</summary><ul>");
  JSON_EACH (item, json_object_get(results, "cases"))
    if (json_text_is(item, "verdict", "inconclusive"))
      MARKUP(out, "<li><b>$0:</b> $1\n", json_text_at(item, "name"), json_text_at(item, "message"));
  text_puts(out, "</ul></details>\n");
}

static void page_accuracy(Text *out, const json_t *accuracy) {
  if (!json_array_size(accuracy)) return;
  text_puts(out, "<h2>Accuracy</h2>\n<table id=\"accuracy\"><tr><th>function<th>dtype<th>worst "
                 "ULP<th>at<th>budget");
  JSON_EACH (item, accuracy)
    MARKUP(out, "\n<tr><td>$0<td>$1<td class=\"$2\">$3<td>$4<td>$5", json_text_at(item, "op"),
           json_text_at(item, "dtype"), json_text_at(item, "verdict"),
           arena_printf(out->arena, "%.3g", json_number_at(item, "worst_ulp")),
           arena_printf(out->arena, "%.9g", json_number_at(item, "worst_at")),
           accuracy_budget_text(item, out->arena));
  text_puts(out, "</table>\n");
}

static void page_sums(Text *out, const json_t *sums) {
  if (!json_array_size(sums)) return;
  text_puts(out, "<h2>Arithmetic</h2>\n<table id=\"arithmetic\"><tr><th>sum<th>what it keeps");
  JSON_EACH (sum, sums)
    MARKUP(out, "\n<tr><td>$0<td>$1", json_text_at(sum, "title"), joined_words(sum, out->arena));
  text_puts(out, "</table>\n");
}

const char *results_page(const json_t *results, Arena *arena) {
  Text out = {.arena = arena};
  page_open(&out, arena_printf(arena, "Assay: %s %s", json_text_at(results, "backend"),
                               json_text_at(results, "device")));
  bool is_good = json_text_is(results, "verdict", "pass");
  page_verdict(&out, is_good,
               is_good && json_number_at(results, "known") ? "Only expected failures"
               : is_good                                   ? "The port conforms"
               : json_text_is(results, "verdict", "fail")  ? "The port does not conform"
                                                           : "Inconclusive",
               json_text_at(results, "summary"));
  page_changes(&out, results);
  text_puts(&out, "<h2>The ladder</h2>\n<table id=\"rungs\">");
  for (int rung = 0; rung < RUNG_COUNT; rung++) {
    const json_t *counts = json_object_get(json_object_get(results, "rungs"), rung_names[rung]);
    if (counts)
      MARKUP(&out, "\n<tr><th>$0<td class=\"$1\">$2", rung_names[rung],
             json_number_at(counts, "failed") > 0 ? "fail" : "",
             results_counts_text(counts, arena));
  }
  text_puts(&out, "</table>\n");
  page_failures(&out, results);
  page_inconclusive(&out, results);
  page_accuracy(&out, json_object_get(results, "accuracy"));
  page_sums(&out, json_object_get(results, "arithmetic"));
  page_op_table(&out, json_object_get(results, "table"));
  page_close(&out);
  return out.chars;
}
