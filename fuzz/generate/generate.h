// Random valid graphs. A seed and options give the same graph on every machine.
#pragma once

#include "oracle/patterns/avoid.h"

typedef enum { SIZES_SMALL, SIZES_LARGE, SIZES_MIXED, SIZES_COUNT } Sizes;

extern const char *const sizes_names[SIZES_COUNT];

// Unless a flag says, a planner decides by its subjects, and the generator alone takes it as off.
typedef enum { TOGGLE_UNSET, TOGGLE_ON, TOGGLE_OFF } Toggle;

typedef struct {
  Profile profile;          // the graph stays within what it has and specifies
  AvoidPatterns patterns;   // no statement matches one
  int min_ops, max_ops;     // live ops, sources apart; a narrow profile may leave fewer
  int64_t max_elements;     // of a tensor that is stored
  int64_t typical_elements; // graphs vary around it, from a few elements to several times as many
  bool draws_layouts;       // some inputs are offset, transposed, strided or broadcast
  // For a backend whose compiles are slow: long rows in few kernels, and on a CPU, the dtypes that
  // go in vectors. Every op and dtype is still drawn.
  bool favours_rows, favours_packed_dtypes;
  Toggle fusions; // small graphs hold the patterns that other compilers fuse

  // Which generator a campaign draws from, and the limits that fuzz/large has in place of those.
  Sizes sizes;
  struct {
    int min_ops, max_ops;
    int64_t max_elements;
  } large;
} GenerateOptions;

// What it costs a campaign's subjects, all together, to compile and run a graph.
typedef struct {
  double seconds_an_operation, seconds_a_kernel;
  bool is_engine_alone; // whose lowerings are known; another compiler's may be quadratic
} SubjectCost;

GenerateOptions generate_options_default(void);
bool generator_has_move(GraphOp op); // one that aims at this op, and not only by chance

// When `reference` is not NULL it receives the one that steered the graph, under options->profile,
// so that the caller need not compute the enclosures again. Free it before the graph.
// NULL when out of memory, or when the profile allows no source op or no dtype.
Graph *generate_graph(uint64_t seed, const GenerateOptions *options, Reference **reference);

// How many ops, sources apart, an output or an assign depends on. A function's ops count once,
// however often it is called.
int graph_live_ops(const Graph *graph);
// The mean over the live values of the main program, sources and scalars included. A view that is
// too large to store is left out. The reference must have accepted the graph.
double graph_mean_elements(const Graph *graph, const Reference *reference);
