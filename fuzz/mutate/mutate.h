// Changing graphs by their structure, for coverage-guided fuzzers. The seed decides every choice.
#pragma once

#include "fuzz/generate/generate.h"

// Each returns a new graph, and NULL where generate_graph would.

// A valid graph near `parent`, within the options: statements are changed, inserted, bypassed or
// rewired, and those after them are repaired to fit. An invalid parent gives a fresh graph. There
// are no `expect` lines in the result.
Graph *graph_mutate(const Graph *parent, uint64_t seed, const GenerateOptions *options);

// A valid graph in which a stretch of `donor` is computed from values of `host`.
Graph *graph_crossover(const Graph *host, const Graph *donor, uint64_t seed,
                       const GenerateOptions *options);

// `parent` with one op, operand, dtype, shape, axis or other argument changed and nothing repaired.
// It is sound in structure and can be printed, and more often than not it is invalid. The engine
// and the reference must agree on which.
Graph *graph_nearly_valid(const Graph *parent, uint64_t seed);
