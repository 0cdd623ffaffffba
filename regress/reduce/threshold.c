#include "regress/reduce/threshold.h"

#include <inttypes.h>

static const char *with_commas(int64_t number, Arena *arena) {
  return number < 1000 ? arena_printf(arena, "%" PRId64, number)
                       : arena_printf(arena, "%s,%03" PRId64, with_commas(number / 1000, arena),
                                      number % 1000);
}

const char *threshold_text(const Threshold *threshold, Arena *arena) {
  const char *size = with_commas(threshold->fails_from, arena);
  const char *from = threshold->is_symbol ? arena_printf(arena, "%s = %s", threshold->name, size)
                                          : arena_printf(arena, "%s %s", size, threshold->name);
  const char *outcome = !threshold->has_verdict ? "does not"
                        : threshold->verdict == VERDICT_PASS
                            ? "passes"
                            : arena_printf(arena, "is %s", verdict_name(threshold->verdict));
  return arena_printf(arena, "fails from %s; %s %s", from, with_commas(threshold->below, arena),
                      outcome);
}

const char *thresholds_lines(const Thresholds *thresholds, Arena *arena) {
  const char *lines = "";
  LIST_EACH (const Threshold, threshold, *thresholds)
    lines = arena_printf(arena, "%s%s\n", lines, threshold_text(threshold, arena));
  return lines;
}

Thresholds thresholds_clone(const Thresholds *thresholds, Arena *arena) {
  Thresholds copies = {0};
  LIST_EACH (const Threshold, threshold, *thresholds) {
    Threshold copy = *threshold;
    copy.name = arena_printf(arena, "%s", copy.name);
    copy.value = arena_printf(arena, "%s", copy.value);
    LIST_PUSH(arena, &copies, copy);
  }
  return copies;
}
