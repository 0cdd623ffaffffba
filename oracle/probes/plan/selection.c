#include "oracle/probes/plan/selection.h"

#include <math.h>
#include <string.h>

#include "oracle/probes/inputs/lines.h"
#include "oracle/reference/interface/accept.h"
#include "oracle/verdict/tally.h"

// Probes are taken in their order until enclosing them is expected to have taken this long.
#define PROBING_SECONDS 20.0
enum { FEWEST_PROBES = 2 };
#define SECONDS_A_STEP 5e-8
#define SECONDS_A_PRODUCT 2e-10

ProbeSelection probe_selection_start(Prober *prober, Graph *graph, const ResolutionRule *rule,
                                     double sample_seconds) {
  ReferenceCost cost = reference_cost(rule->reference, prober->arena);
  double each = cost.steps * SECONDS_A_STEP + cost.products * SECONDS_A_PRODUCT;
  double most =
      sample_seconds ? fmax(sample_seconds / each, 1) : fmax(PROBING_SECONDS / each, FEWEST_PROBES);
  ProbeSelection s = {prober,          graph,
                      *rule,           .most = (int)fmin(most, PROBE_KINDS * MOST_PROBE_ROUNDS),
                      .given = *graph, .is_sample = sample_seconds};
  for (int i = 0; i < PROBE_KINDS; i++) {
    int place = sample_seconds ? (int)(lines_draw(prober->seed, i, 0) % (i + 1)) : i;
    s.order[i] = s.order[place];
    s.order[place] = i;
  }
  return s;
}

void release_scoped_ProbeSelection(ProbeSelection *selection) {
  // Only what a probe changes is put back, since the graph's arena may have grown meanwhile.
  selection->graph->main.nodes = selection->given.main.nodes;
  selection->graph->expects = selection->given.expects;
  reference_free(selection->reference);
  selection->reference = NULL;
  arena_free(&selection->arena);
}

static int64_t unspecified_in(const Enclosed *enclosed) {
  Tally tally = {0};
  if (enclosed) tally_elements(&tally, enclosed);
  return tally.all.unspecified;
}

// A subject need not survive what its profile rules out, nor an index that a probe has spoilt.
static bool is_worth_a_run(ProbeSelection *s) {
  const ValueList *outputs = &s->graph->main.outputs;
  ResolutionRule rule = s->rule;
  rule.reference = s->reference = reference_accept(s->graph, s->prober->profile, &(Error){0});
  if (!s->reference || reference_may_trap(s->reference)) return false;
  s->outputs = ARENA_NEW(&s->arena, Resolution, outputs->count);
  s->resolution = 0;
  bool can_show_an_error = false;
  for (int i = 0; i < outputs->count; i++) {
    const Enclosed *enclosed = reference_enclose(s->reference, outputs->items[i], &(Error){0});
    if (!enclosed) return false;
    Resolution *output = &s->outputs[i];
    *output = resolution_measure(&rule, outputs->items[i], enclosed);
    if ((output->blind || output->excused) &&
        unspecified_in(enclosed) >
            unspecified_in(reference_enclose(s->rule.reference, outputs->items[i], &(Error){0})))
      return false;
    can_show_an_error |= output->resolved > 0;
    s->resolution = fmax(s->resolution, output->median);
    // An output that the probe makes zero or constant would look the same after many errors.
    if (!probe_kind_info[s->probe.kind].covers || !output->resolved ||
        enclosed_is_constant(enclosed))
      output->median = INFINITY;
  }
  return can_show_an_error;
}

bool probe_selection_next(ProbeSelection *s) {
  for (;; s->next++) {
    release_scoped_ProbeSelection(s);
    if (s->next == PROBE_KINDS * MOST_PROBE_ROUNDS || s->kept == s->most) return false;
    s->probe = (ProbeId){s->order[s->next % PROBE_KINDS], s->next / PROBE_KINDS};
    if (s->only && strcmp(s->only, probe_name(s->probe).text) != 0) continue;
    // Noise is the last resort. A campaign has no use for it, since its own inputs are drawn.
    if (s->probe.kind == PROBE_NOISE && (s->kept || s->is_sample)) continue;
    InputSet inputs = prober_inputs(s->prober, s->probe, &s->arena);
    if (!inputs) continue;
    input_set_bind(s->graph, inputs, &s->arena);
    if (is_worth_a_run(s)) break;
  }
  s->next++, s->kept++;
  return true;
}
