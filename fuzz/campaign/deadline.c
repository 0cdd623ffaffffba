// How a campaign with a deadline shares its time between fuzzing and triage.
#include <math.h>

#include "engine/os/clock.h"
#include "fuzz/campaign/campaign.h"

// Tracing a finding to its cause takes about as long as checking so many graphs, and some seconds.
enum { GRAPHS_A_TRIAGE = 40, SECONDS_A_TRIAGE = 2, STORED_TRIAGES_FOR_ONE = 4 };
// Shares of the time until a deadline.
#define MOST_TRIAGE_SHARE 0.75 // of what is left when fuzzing starts
#define LAST_SHARE 0.06        // is for a finding that comes at the very end
#define GRACE_SHARE 0.02       // in which the workers may finish their graphs

static double seconds_for_triage(const CampaignOptions *options, const CampaignResult *result) {
  double waiting = 0, graphs = (double)result->totals.graphs;
  LIST_EACH (const Finding, finding, result->findings.list)
    if (!finding->group) waiting += finding->is_stored ? 1.0 / STORED_TRIAGES_FOR_ONE : 1;
  double seconds_a_graph = graphs ? result->seconds * options->jobs / graphs : 0;
  return waiting * (SECONDS_A_TRIAGE + GRAPHS_A_TRIAGE * seconds_a_graph);
}

// When the fuzzing that began at `begun` has to end.
static double end_of_fuzzing(const CampaignOptions *options, const CampaignResult *result,
                             double begun) {
  if (!options->deadline) return INFINITY;
  double reserve = fmax(seconds_for_triage(options, result), LAST_SHARE * result->total_seconds);
  return options->deadline - fmin(reserve, MOST_TRIAGE_SHARE * (options->deadline - begun));
}

bool campaign_is_due_for_triage(const CampaignOptions *options, const CampaignResult *result,
                                double begun) {
  return monotonic_seconds() >= end_of_fuzzing(options, result, begun);
}

bool campaign_is_past_grace(const CampaignOptions *options, const CampaignResult *result,
                            double begun) {
  return monotonic_seconds() >=
         end_of_fuzzing(options, result, begun) + GRACE_SHARE * result->total_seconds;
}

bool campaign_can_go_on(const CampaignOptions *options, const CampaignResult *result) {
  double left = options->deadline - monotonic_seconds();
  return options->deadline && !options->guided && !interrupt_is_set(options->interrupt) &&
         left > (LAST_SHARE + GRACE_SHARE) * result->total_seconds &&
         result->seconds < options->seconds &&
         result->next_round.settled * options->shard.count + options->shard.index < options->runs &&
         result->findings.list.count < options->max_findings;
}
