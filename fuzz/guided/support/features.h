// Coverage beyond the edges of the code. Rules are data and most ops share their code, so edges
// cannot tell one from another.
#pragma once

#include "engine/rules/rewrite.h"
#include "oracle/reference/interface/reference.h"

enum { FEATURE_COUNT = 1 << 16 };

// libFuzzer reads and clears these as it does its own counters.
extern uint8_t feature_counters[FEATURE_COUNT];

// When ASSAY_FIRINGS names a file, each rule is added to it now as "rule NAME", and as "fired NAME"
// the first time that it fires.
void features_start(void);

// Each pair of an op and the op of an operand, and each op with each dtype that it gives.
void features_add_graph(const Graph *graph, const Reference *reference);

// Each rule with each dtype that it fires on.
void features_add_firing(const Firing *firing);
extern const RuleObserver features_observer;
