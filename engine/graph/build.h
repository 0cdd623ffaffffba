// Making, copying, binding and querying graphs.
#pragma once

#include "engine/graph/graph.h"

Graph *graph_new(void); // NULL when out of memory
void graph_free(Graph *graph);
static inline void release_scoped_Graph(Graph **graph) { graph_free(*graph); }
Graph *graph_clone(const Graph *graph); // NULL when out of memory

// Appends `node`, whose lists must live in the graph's arena, and returns its first result.
// `names` has one name per result, which is copied and must be new to the block. NULL makes fresh
// ones, `v` and a number, that differ from every name the block has so far.
ValueId graph_append(Graph *graph, GraphBlock *block, const GraphNode *node,
                     const char *const *names);
void graph_drop_last(GraphBlock *block);
GraphBlock *graph_add_function(Graph *graph, const char *name, const char *const *parameters,
                               int parameter_count);

// A copy of `node` whose lists and data live in `arena`.
GraphNode graph_node_clone(const GraphNode *node, Arena *arena);
// Makes the node read `map[v]` wherever it read `v`.
void graph_node_remap(GraphNode *node, const ValueId *map);

// Makes every value of the main program that nothing consumes an output.
void graph_infer_outputs(Graph *graph);

ValueId graph_find(const GraphBlock *block, const char *name);           // or NO_VALUE
const GraphNode *graph_producer(const GraphBlock *block, ValueId value); // NULL for a parameter

// The values that a node reads: operands, sizes and the seed.
ValueList graph_node_reads(const GraphNode *node, Arena *arena);
// For each value of the block, the indices of the nodes that read it.
IntList *graph_consumers(const GraphBlock *block, Arena *arena);

// Copies `data`. A free input takes its dtype and shape, and a declared one must have its dtype.
bool graph_bind_input(Graph *graph, const char *name, const Tensor *data, Error *err);
bool graph_bind_var(Graph *graph, const char *name, int64_t value, Error *err);
// Has each var follow the contents of an input that it is a size of, unless `is_given` marks its
// ValueId. That may be NULL.
void graph_fit_vars(Graph *graph, const bool *is_given);
// A graph that is only there to be probed need not say what its floats are.
void graph_seed_unbound_floats(Graph *graph);
