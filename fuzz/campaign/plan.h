// What a campaign does with one graph. It follows from the graph's seed alone, so that a verdict
// does not depend on which worker got the graph, or when.
#pragma once

#include "fuzz/large/large.h"
#include "oracle/checks/stored_options.h"

// What every graph of a campaign shares.
typedef struct {
  Settings pinned; // a setting that is given is never sampled
  SubjectList subjects;
  const Profile *profile; // or NULL
  GenerateOptions generate;
  bool has_tensor_cores; // on some subject
  double longest_run;    // see CheckOptions
  SubjectCost cost;
  double large_share; // of the graphs
} Planner;

typedef struct {
  uint64_t seed;
  bool is_large;
  Settings settings;
  CheckOptions options;
} CampaignPlan;

// `generate->profile` only narrows the dtypes and ops. The rest is the subjects'.
bool planner_init(Planner *planner, const Settings *pinned, const GenerateOptions *generate,
                  Arena *arena, Error *err);

// For graphs that are written out, and may run anywhere: they are planned as for a port.
void planner_assume_any_subject(Planner *planner);

uint64_t plan_seed(uint64_t campaign_seed, int64_t index);
CampaignPlan plan_draw(const Planner *planner, uint64_t seed);
CampaignPlan plan_of_graph(const Planner *planner, uint64_t campaign_seed, int64_t number);
// Lets the interpreter and the probes take only a little of the time of a large graph.
void plan_limit_large_checks(CheckOptions *options, bool is_thorough);

GenerateOptions plan_generate_options(const Planner *planner, const CampaignPlan *plan);
// `reference` may be NULL. Otherwise it receives one under the first subject's profile.
Graph *plan_generate(const Planner *planner, const CampaignPlan *plan, Reference **reference);
