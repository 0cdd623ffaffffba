#include "fuzz/report/words.h"

#include "fuzz/records/counts.h"

const ReportNote report_notes[REPORT_NOTES] = {
    {"missing", "Missing", "fail"},
    {"problems", "Problem", "fail"},
    {"unchecked", "Too little was checked", "fail"},
    {"now_passing", "An expected failure no longer fails", "unsupported"},
    {"skipped", "Not run", "unsupported"}};

const char *text_of(const json_t *string) {
  return json_is_string(string) ? json_string_value(string) : "";
}

const char *whole_text(const json_t *object, const char *key, Arena *arena) {
  return arena_printf(arena, "%.0f", json_number_at(object, key));
}

const char *decided_share_text(const json_t *counts, Arena *arena) {
  double elements = json_number_at(counts, "elements");
  return elements > 0
             ? arena_printf(arena, "%.1f%%", 100 * json_number_at(counts, "decided") / elements)
             : "–";
}

const char *report_headline(const json_t *report, Arena *arena) {
  double count = json_number_at(report, "new");
  double back = json_number_at(report, "back");
  if (count > 0)
    return arena_printf(arena, "%.0f new finding%s%s", count, count > 1 ? "s" : "",
                        back ? arena_printf(arena, ", and %.0f back", back) : "");
  if (back > 0)
    return arena_printf(arena, "%.0f fixed finding%s back", back, back > 1 ? "s are" : " is");
  if (json_text_is(report, "verdict", "inconclusive")) return "Inconclusive";
  return json_text_is(report, "verdict", "pass") ? "Nothing new" : "Incomplete";
}

const char *report_grounds(const json_t *report, Arena *arena) {
  static const char *const reasons[] = {"missing", "problems", "unchecked"};
  if (json_text_is(report, "verdict", "fail")) return report_headline(report, arena);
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

bool report_is_of_ports(const json_t *report) {
  double ports = json_number_at(report, "port_campaigns");
  return ports && ports == json_number_at(report, "campaigns");
}

const char *report_counts(const json_t *report, Arena *arena) {
  size_t features = json_object_size(json_object_get(report, "features"));
  const char *reach =
      !report_is_of_ports(report)
          ? arena_printf(arena, "; %s of %s rules fired", whole_text(report, "rules_fired", arena),
                         whole_text(report, "rules", arena))
      : features
          ? arena_printf(arena, "; %zu of the subject's rules, passes or kernels reached", features)
          : "";
  return arena_printf(arena,
                      "%s known, %s fixed. %s inputs and %s replays; %s of the elements decided%s.",
                      whole_text(report, "known", arena), whole_text(report, "fixed", arena),
                      whole_text(report, "graphs", arena), whole_text(report, "replayed", arena),
                      decided_share_text(report, arena), reach);
}

bool finding_is_news(const json_t *finding) {
  return json_text_is(finding, "status", "new") || json_text_is(finding, "status", "back");
}

// A report from before findings had a list of backends names only one.
const char *finding_subject(const json_t *finding, Arena *arena) {
  const json_t *backends = json_object_get(finding, "backends");
  if (json_object_get(finding, "subject") && json_array_size(backends) < 2)
    return json_text_at(finding, "subject");
  Text names = {.arena = arena};
  JSON_EACH (name, backends) text_printf(&names, "%s%s", name_index ? ", " : "", text_of(name));
  return names.chars ? names.chars : json_text_at(finding, "backend");
}

const char *first_seen_text(const json_t *finding) {
  const char *date = json_text_at(json_object_get(finding, "first_seen"), "date");
  return *date ? date : "earlier";
}
