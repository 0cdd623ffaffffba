#include "fuzz/records/counts.h"

#include <inttypes.h>
#include <math.h>

#define EXTRA_COUNTS(X) X(declared) X(without_ops) X(exact) X(blind)

static const char *const verdict_keys[] = {[VERDICT_PASS] = "passed",
                                           [VERDICT_INCONCLUSIVE] = "inconclusive",
                                           [VERDICT_UNSUPPORTED] = "unsupported",
                                           [VERDICT_INVALID] = "invalid",
                                           [VERDICT_FAIL] = "failed"};

bool graph_computes(const Graph *graph) {
  LIST_EACH (const GraphNode, node, graph->main.nodes)
    if (node->op != GRAPH_INPUT) return true;
  return false;
}

void counts_add_outcome(GraphCounts *counts, const Outcome *outcome, bool computes) {
  counts->verdicts[outcome->verdict]++;
  counts->declared +=
      outcome->verdict == VERDICT_UNSUPPORTED && outcome->unsupported == UNSUPPORTED_DECLARED;
  if (verdict_has_run(outcome->verdict)) counts->blind += outcome->resolution.blind;
  if (outcome->verdict != VERDICT_PASS) return;
  counts->without_ops += !computes;
  counts->exact += outcome->resolution.median == 0;
  counts->resolution = fmax(counts->resolution, outcome->resolution.median);
}

void counts_add(GraphCounts *sum, const GraphCounts *part) {
  for (int i = 0; i < COUNT_OF(verdict_keys); i++) sum->verdicts[i] += part->verdicts[i];
#define X(name) sum->name += part->name;
  EXTRA_COUNTS(X)
#undef X
  sum->resolution = fmax(sum->resolution, part->resolution);
}

void json_add_counts(json_t *object, const GraphCounts *counts) {
  for (int i = 0; i < COUNT_OF(verdict_keys); i++)
    json_add_count(object, verdict_keys[i], counts->verdicts[i]);
#define X(name) json_add_count(object, #name, counts->name);
  EXTRA_COUNTS(X)
#undef X
  json_add_real(object, "resolution",
                counts->verdicts[VERDICT_PASS] ? counts->resolution : INFINITY);
}

// Release 0.1.0 did not measure it, so nothing is known of its passes.
double json_stored_resolution(const json_t *object) {
  return json_object_get(object, "resolution") ? json_number_at(object, "resolution") : INFINITY;
}

GraphCounts json_counts(const json_t *object) {
  GraphCounts counts = {0};
  for (int i = 0; i < COUNT_OF(verdict_keys); i++)
    counts.verdicts[i] = (int64_t)json_number_at(object, verdict_keys[i]);
#define X(name) counts.name = (int64_t)json_number_at(object, #name);
  EXTRA_COUNTS(X)
#undef X
  if (counts.verdicts[VERDICT_PASS]) counts.resolution = json_stored_resolution(object);
  return counts;
}

const char *counts_shortfall(const GraphCounts *counts, const char *noun, Arena *arena) {
  const int64_t *verdicts = counts->verdicts;
  int64_t checked = verdicts[VERDICT_PASS] - counts->without_ops + verdicts[VERDICT_FAIL];
  int64_t declined = verdicts[VERDICT_UNSUPPORTED] - counts->declared;
  int64_t unchecked = declined + verdicts[VERDICT_INCONCLUSIVE];
  if (unchecked > checked)
    return arena_printf(arena,
                        "only %" PRId64 " of %" PRId64 " %s%s could be checked; %" PRId64
                        " unsupported, %" PRId64 " inconclusive",
                        checked, checked + unchecked, noun, plural(checked + unchecked), declined,
                        verdicts[VERDICT_INCONCLUSIVE]);
  if (checked > 0) return NULL;
  return arena_printf(arena, "no %s%s was checked", noun, counts->without_ops ? " with an op" : "");
}

const char *counts_worth_text(const GraphCounts *counts, const char *noun, Arena *arena) {
  int64_t passed = counts->verdicts[VERDICT_PASS];
  Text text = {.arena = arena};
  if (isinf(counts->resolution))
    text_printf(&text, "%" PRId64 " %s%s passed, some with no resolution on record", passed, noun,
                plural(passed));
  else
    text_printf(&text, "%s in %s%" PRId64 " %s%s", worth_text(counts->resolution, arena),
                passed > 1 ? "each of " : "", passed, noun, plural(passed));
  if (counts->resolution > 0 && counts->exact)
    text_printf(&text, ", and one in the last bit in %" PRId64 " of them", counts->exact);
  for (Verdict verdict = VERDICT_INCONCLUSIVE; verdict <= VERDICT_UNSUPPORTED; verdict++)
    if (counts->verdicts[verdict])
      text_printf(&text, "; %" PRId64 " more %s", counts->verdicts[verdict], verdict_keys[verdict]);
  return text.chars;
}

const char *counts_text(const GraphCounts *counts, Arena *arena) {
  const int64_t *verdicts = counts->verdicts;
  Text text = {.arena = arena};
  text_printf(&text, "%" PRId64 " passed, %" PRId64 " failed", verdicts[VERDICT_PASS],
              verdicts[VERDICT_FAIL]);
  for (Verdict verdict = VERDICT_INCONCLUSIVE; verdict < VERDICT_FAIL; verdict++)
    if (verdicts[verdict])
      text_printf(&text, ", %" PRId64 " %s", verdicts[verdict], verdict_keys[verdict]);
  return text.chars;
}
