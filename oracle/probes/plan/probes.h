// Probes: sets of inputs, derived from a graph's ops, on which every legal evaluation gives nearly
// or exactly the same bits. A probe is only an input, so a poor one loses power and can never cause
// a false alarm. The same graph and profile always give the same probes.
#pragma once

#include "oracle/probes/inputs/route.h"
#include "oracle/variants/variant.h"

// In the order in which they are run. One that covers has every term of its op take part, so its
// resolution may stand for the graph's.
#define PROBES(X) /* name, spelling, covers, description */                                      \
  X(SIGNS, "signs", true, "small integers, so that every term counts and every order is exact")  \
  X(LAYERS, "layers", true, "each weight has a few large terms among small positive ones")       \
  X(PEAKS, "peaks", true, "each query favours a few keys, and no two values cancel")             \
  X(PAIRS, "pairs", true, "each query favours two keys alike, so that its gradient is sharp")    \
  X(SELECTORS, "selectors", false, "each column of the values selects one key, the edges first") \
  X(WIDE_FIRST, "wide-first", false, "exact sums that need every bit of the first operand")      \
  X(WIDE_SECOND, "wide-second", false, "exact sums that need every bit of the second operand")   \
  X(CANCEL, "cancel", false, "two large terms cancel, and small ones remain in the accumulator") \
  X(SPARSE, "sparse", false, "rows that are mostly zero, which show N - 1 for N")                \
  X(TINY, "tiny", false, "rows near zero, where eps matters")                                    \
  X(OUTLIER, "outlier", false, "rows with one outlier, the edges first")                         \
  X(OFFSET, "offset", false, "rows with a large offset")                                         \
  X(PRODUCTS, "products", false, "products that cancel in all but their last bits")              \
  X(DRIFT, "drift", false, "terms just under one ULP of the sum, which truncation drops")        \
  X(MAGNITUDES, "magnitudes", false, "operands of math functions from many binades")             \
  X(EXTREMES, "extremes", false,                                                                 \
    "integer factors near the ends of their range, with one sign a line")                        \
  X(NOISE, "noise", true, "every float is drawn anew, with either sign")

typedef enum {
#define X(name, ...) PROBE_##name,
  PROBES(X)
#undef X
      PROBE_KINDS
} ProbeKind;

typedef struct {
  const char *name;
  bool covers;
  const char *description;
} ProbeKindInfo;

extern const ProbeKindInfo probe_kind_info[PROBE_KINDS];

// A kind varies from line to line of an operand. One with too few lines for that gets more rounds.
enum { MOST_PROBE_ROUNDS = 4 };

typedef struct {
  ProbeKind kind;
  int round;
} ProbeId;

typedef struct {
  char text[24];
} ProbeName;

#define GIVEN_INPUTS "given"         // in place of a probe's name, for the graph's own inputs
ProbeName probe_name(ProbeId probe); // "signs", "outlier-2"
bool probe_named(const char *name, ProbeId *out);

typedef struct {
  const Graph *graph;
  const Profile *profile;
  Variant inlined; // holds nothing when the graph has no calls
  Reference *inlined_reference;
  Routes routes; // of the graph with its calls inlined
  uint64_t seed;
  Arena *arena;
} Prober;

// `reference` has accepted the graph under the profile. All the arguments must outlive the prober.
Prober prober_new(const Graph *graph, Reference *reference, const Profile *profile, Arena *arena);
void release_scoped_Prober(Prober *prober);

// NULL when the graph has no op that the probe aims at and that a route leads back from.
InputSet prober_inputs(Prober *prober, ProbeId probe, Arena *arena);
// The graph's own ValueId for one of `routes`; or NO_VALUE, for a value inside a function.
ValueId prober_origin(const Prober *prober, ValueId value);
// The inputs that were demanded through `routes`, by the graph's own ValueIds; or NULL.
InputSet prober_collect(const Prober *prober, const Demands *demands);

// Gives the graph's inputs these contents, with no copy, and sets its `expect` lines aside. Assign
// the result to `*graph` to put everything back.
Graph input_set_bind(Graph *graph, const Tensor *inputs, Arena *arena);

// A copy of the graph whose inputs are those of the probe with this name, as in Failure.probe. NULL
// when the graph has no such probe.
Graph *probe_graph(const Graph *graph, const Profile *profile, const char *name);
