// What probing found, as text and as JSON.
#include <math.h>

#include "oracle/api/report.h"
#include "oracle/records/arithmetic.h"
#include "oracle/records/words.h"

// The name of a built-in profile that is just this; or NULL.
static const char *built_in_name(const Profile *profile, unsigned freedoms) {
  static const char *const names[] = {"tf32", "a100", "h100"};
  for (int i = 0; i < COUNT_OF(names); i++) {
    Profile named;
    if (profile_load(names[i], &named, &(Error){0}) &&
        named.freedoms == (profile->freedoms | freedoms))
      return names[i];
  }
  return NULL;
}

// NULL when the profile already allows all that was seen.
static const char *advice_of(const AssayOracle *oracle, const ProbeReport *report, Arena *arena) {
  const ArithmeticReport *seen = &report->arithmetic;
  if (seen->is_beyond) return "no profile allows this arithmetic";
  if (!seen->freedoms) return NULL;
  Text text = {.arena = arena};
  text_puts(&text, "this arithmetic needs a profile with `freedoms");
  for (unsigned left = seen->freedoms; left; left &= left - 1)
    text_printf(&text, " +%s", freedom_name(left & -left));
  text_puts(&text, "`");
  const char *name = built_in_name(&oracle->profile, seen->freedoms);
  if (name)
    text_printf(&text, oracle->style.kernel ? ", such as the profile %s" : ", such as --profile %s",
                name);
  if (report->outcome.verdict == VERDICT_FAIL && !report->freedoms_suffice)
    text_puts(&text, "; but it fails under that too");
  return text.chars;
}

static json_t *json_of_report(const AssayOracle *oracle, const ProbeReport *report, Arena *arena) {
  const Outcome *outcome = &report->outcome;
  const ArithmeticReport *seen = &report->arithmetic;
  json_t *probes = json_array(), *sums = json_array(), *failures = json_array();
  for (int i = 0; i < report->log.count; i++) {
    const ProbeRecord *run = &report->log.runs[i];
    json_t *probe =
        json_pack("{ss ss sb}", "name", probe_name(run->probe).text, "description",
                  probe_kind_info[run->probe.kind].description, "failed", run->has_failed);
    json_add_real(probe, "resolution", run->resolution);
    json_array_append_new(probes, probe);
  }
  for (int i = 0; i < seen->count; i++)
    json_array_append_new(sums, json_of_arithmetic(&seen->sums[i]));
  if (outcome->verdict == VERDICT_FAIL) {
    json_array_append_new(failures, json_object());
    json_add_failure(json_array_get(failures, 0), &outcome->failure, oracle->style.repeat);
  }
  const char *message =
      outcome->verdict == VERDICT_PASS ? resolution_text(&outcome->resolution, arena)
      : outcome->verdict == VERDICT_FAIL
          ? arena_printf(arena, "%s on %s", outcome->failure.cause, outcome->failure.backend)
          : outcome->error.message;
  int runs = verdict_has_run(outcome->verdict) + report->log.count + report->log.alone +
             seen->runs + (int)outcome->tally.restarts;
  json_t *object =
      json_pack("{ss si so so si so ss* so}", "verdict", verdict_name(outcome->verdict), "runs",
                runs, "probes", probes, "arithmetic", sums, "unmeasured", seen->unmeasured,
                "freedoms", json_of_freedoms(seen->freedoms), "advice",
                advice_of(oracle, report, arena), "failures", failures);
  json_add_text(object, "message", message);
  json_add_resolution(object, outcome->tally.all.elements ? &outcome->resolution
                                                          : &(Resolution){.median = INFINITY});
  if (oracle->graph) json_add_blowup(object, oracle->graph, outcome);
  return object;
}

void report_on_probes(AssayReport *report, const AssayOracle *oracle, const ProbeReport *probes) {
  const ReportStyle *style = &oracle->style;
  Arena *arena = &report->arena;
  Text *text = &report->text;
  json_auto_t *object = json_of_report(oracle, probes, arena);
  report_begin(report, &probes->outcome, object);
  if (probes->outcome.verdict == VERDICT_FAIL)
    text_puts(text, failure_text(style->file, &probes->outcome.failure, style->repeat, arena));
  for (int i = 0; style->is_verbose && i < probes->log.count; i++) {
    const ProbeRecord *run = &probes->log.runs[i];
    text_printf(text, "%-12s %-8s %s\n", probe_name(run->probe).text,
                run->has_failed ? "FAIL" : percent_text(run->resolution).text,
                probe_kind_info[run->probe.kind].description);
  }
  JSON_EACH (sum, json_object_get(object, "arithmetic"))
    text_puts(text, arithmetic_text(sum, arena));
  int unmeasured = probes->arithmetic.unmeasured;
  if (unmeasured)
    text_printf(text, "the arithmetic of %d sum%s could not be measured\n", unmeasured,
                plural(unmeasured));
  if (json_object_get(object, "advice")) text_printf(text, "%s\n", json_text_at(object, "advice"));
}
