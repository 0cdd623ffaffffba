#include "fuzz/guided/support/features.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "engine/graph/build.h"
#include "fuzz/guided/support/engines.h"
#include "oracle/subjects/exec/port.h"

enum {
  OP_PAIRS = 0,
  OP_DTYPES = OP_PAIRS + GRAPH_OP_COUNT * GRAPH_OP_COUNT,
  RULE_DTYPES = OP_DTYPES + GRAPH_OP_COUNT * DTYPE_COUNT,
  PORT_FEATURES = FEATURE_COUNT / 2,
  MOST_RULES = (PORT_FEATURES - RULE_DTYPES) / UOP_DTYPE_COUNT,
};

__attribute__((used, section("__libfuzzer_extra_counters")))
uint8_t feature_counters[FEATURE_COUNT];

static FILE *firings;
static bool has_fired[MOST_RULES];

static void add_port_feature(const char *feature) {
  feature_counters[PORT_FEATURES + XXH3_64bits(feature, strlen(feature)) % PORT_FEATURES] = 1;
}

void features_start(void) {
  port_watch_features(add_port_feature);
  CHECK(rule_count() <= MOST_RULES, "there are more rules than feature counters");
  const char *path = getenv("ASSAY_FIRINGS");
  if (!path) return;
  firings = fopen(path, "ae");
  CHECK(firings, "cannot write %s: %s", path, strerror(errno));
  setlinebuf(firings);
  for (int i = 0; i < rule_count(); i++) fprintf(firings, "rule %s\n", rule_at(i)->rule->name);
}

void features_add_graph(const Graph *graph, const Reference *reference) {
  const GraphBlock *block = &graph->main;
  LIST_EACH (const GraphNode, node, block->nodes) {
    LIST_EACH (const Operand, operand, node->operands)
      if (operand->value != NO_VALUE)
        feature_counters[OP_PAIRS + node->op * GRAPH_OP_COUNT +
                         graph_producer(block, operand->value)->op] = 1;
    for (int i = 0; i < node->result_count; i++)
      feature_counters[OP_DTYPES + node->op * DTYPE_COUNT +
                       reference_type(reference, node->result + i).dtype] = 1;
  }
}

void features_add_firing(const Firing *firing) {
  if (target_worker.state) coverage_add_firing(&target_worker.state->coverage, firing);
  feature_counters[RULE_DTYPES + firing->rule * UOP_DTYPE_COUNT + firing->match->dtype] = 1;
  if (firings && !has_fired[firing->rule])
    fprintf(firings, "fired %s\n", rule_at(firing->rule)->rule->name);
  has_fired[firing->rule] = true;
}

static void observe(void *context, const Firing *firing) {
  (void)context;
  features_add_firing(firing);
}

const RuleObserver features_observer = {observe, NULL};
