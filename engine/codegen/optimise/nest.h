// A scheduled kernel, opened up for optimisation: one store inside a nest of loops.
#pragma once

#include "engine/codegen/optimise/action.h"
#include "engine/codegen/target.h"
#include "engine/uop/kernel.h"

enum { MOST_STAGED = 4, MOST_COPIES = 512 }; // copies: of the body, once ranges are written out

// A load that reads a packed copy of its operand, filled inside the first `depth` loops.
typedef struct {
  const UOp *load;
  int depth;
} Staging;

// Plain data: a copy of a nest can be optimised apart from it.
typedef struct {
  Pool *pool;
  const Target *target;
  const UOp *store;
  // The output's ranges from the outermost: thread, serial, local, upcast, vector.
  const UOp *loops[MAX_RANGES];
  int loop_count;
  const UOp *axes[MAX_RANGES]; // every range by number, those of reductions too; NULL when gone
  int axis_count;
  Staging staged[MOST_STAGED];
  int staged_count;
  ActionList applied;
} Nest;

// False for a kernel of any other form, which is left as it is.
bool nest_open(Pool *pool, const Target *target, const UOp *root, Nest *out);

// Returns why the action is illegal, and then changes nothing; NULL once it is applied.
const char *nest_apply(Nest *nest, Action action);

// The range's place among the output's loops, or -1 for that of a reduction.
int nest_depth_of(const Nest *nest, const UOp *range);
// The product of the sizes of the ranges of one kind; symbolic ones count with their largest value.
int64_t nest_extent(const Nest *nest, RangeKind kind);
int64_t nest_copies(const Nest *nest);

// shared.c: what goes through shared memory. The first two return why they cannot, or NULL.
const char *nest_stage(Nest *nest, int depth, int64_t slot);
const char *nest_group_obstacle(const Nest *nest);
// The whole nest, with staging and a grouped reduction spelled out.
const UOp *nest_close(const Nest *nest);

// What chooses actions.
void nest_tune(Nest *nest, int threads); // the default for the nest's target
void nest_tune_for_cpu(Nest *nest, int threads);
// Applies up to `count` random legal actions.
void nest_apply_random(Nest *nest, uint64_t seed, int count);
