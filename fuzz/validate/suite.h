// The cases of a validation, in stages ("rungs") from copying bytes to random graphs.
#pragma once

#include "engine/base/text.h"
#include "fuzz/campaign/plan.h"

#define RUNGS(X) /* name, spelling */ \
  X(COPIES, "copies")                 \
  X(OPS, "ops")                       \
  X(ACCURACY, "accuracy")             \
  X(MOVEMENT, "movement")             \
  X(REDUCTIONS, "reductions")         \
  X(OPTIMISATIONS, "optimisations")   \
  X(FUSED, "fused")                   \
  X(LAYOUTS, "layouts")               \
  X(ARITHMETIC, "arithmetic")         \
  X(CASES, "cases")                   \
  X(RANDOM, "random")

typedef enum {
#define X(name, spelling) RUNG_##name,
  RUNGS(X)
#undef X
      RUNG_COUNT
} Rung;

extern const char *const rung_names[RUNG_COUNT];

typedef struct {
  const char *name; // "ops/add.f32"
  Rung rung;
  const char *op, *dtype; // its cell in the table; or NULL
  const char *graph;      // as text; NULL for a test of memory
  int memory_test;
  Settings settings;
  bool is_large;
} Case;

typedef LIST(Case) Suite;

typedef struct {
  const Planner *planner; // has one subject. Its generator's options are those of the flags.
  const Profile *wanted;  // ops and dtypes outside this are left out
  unsigned rungs;         // one bit for each Rung
  uint64_t seed;
  int runs;
} SuiteOptions;

bool suite_build(const SuiteOptions *options, Arena *arena, Suite *out, Error *err);

// An elementwise op, an activation or a conversion.
typedef struct {
  GraphOp op;
  DType dtype, target; // the second is that of a conversion's result
  const char *flag;    // an argument that is set to true; or NULL
  bool may_trap;       // an integer division also gets a divisor of zero, and MIN / -1
} EdgeCase;

// These give a graph's text.
const char *edge_graph(const EdgeCase *this, Arena *arena);
const char *accuracy_graph(GraphOp op, DType dtype, Arena *arena);

// For a matmul, conv2d, sum or attention; else NULL. A slow subject gets fewer results, of sums
// that are as long.
const char *arithmetic_graph(GraphOp op, DType dtype, bool is_large, bool is_slow, Arena *arena);

// The largest error, in ULP, of a run of accuracy_graph, over the elements that are specified.
double accuracy_worst_error(const Graph *graph, Reference *reference, const Tensor *got,
                            double *at);

const char *memory_test_name(const Subject *subject, int test); // NULL past the last
void memory_test_run(const Subject *subject, int test, Outcome *out);
