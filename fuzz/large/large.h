// Random valid graphs of real sizes: few ops, one long axis, and seeded inputs. A seed, options and
// a cost give the same graph on every machine.
#pragma once

#include "fuzz/generate/generate.h"

// What a large graph adds to the time of a small one on the same subjects, measured as a mean.
#define LARGE_GRAPH_MEAN_SECONDS 0.05

// More than generating any large graph takes, even under a sanitizer.
#define LARGE_GRAPH_MOST_SECONDS 60.0

// Whether the limits on elements leave room for anything larger than a small graph.
bool large_graphs_fit(const GenerateOptions *options);

// As generate_graph. The slower the subjects, the smaller the graphs.
Graph *generate_large_graph(uint64_t seed, const GenerateOptions *options, SubjectCost cost,
                            Reference **reference);
