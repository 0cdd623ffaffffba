// A scheduled kernel, opened up for optimisation: one store inside a nest of loops.
#pragma once

#include "engine/codegen/optimise/action.h"
#include "engine/codegen/target/target.h"
#include "engine/uop/kernel.h"

enum { MOST_STAGED = 4, MOST_COPIES = 512 }; // copies: of the body, once ranges are written out

// A load that reads a packed copy of its operand, filled inside the first `depth` loops.
typedef struct {
  const UOp *load;
  int depth;
} Staging;

// The ranges within one product on tensor cores, and that of the results that a lane holds.
typedef struct {
  const UOp *rows, *columns, *depth, *elements;
} FragmentAxes;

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
  const UOp *lanes;      // the local range that shuffles or feeds tensor cores; or NULL
  FragmentAxes fragment; // all NULL without tensor cores
  bool is_tiled;
  RangeSet outside_tiles; // the reduction's loops at each step of which tiles are filled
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

// NULL when the kernel has none, or several.
const UOp *nest_only_reduction(const Nest *nest);

static inline bool nest_is_fragment_axis(const Nest *nest, const UOp *range) {
  return range == nest->fragment.rows || range == nest->fragment.columns ||
         range == nest->fragment.depth;
}

enum { IRREGULAR_STRIDE = INT32_MAX }; // one that is no constant
int64_t access_stride(const UOp *access, const UOp *range);
const UOp *reduce_without(Pool *pool, const UOp *reduce, const UOp *range);

// The steps that actions are made of. Those that return text say why they cannot, or NULL.
const char *nest_pad(Nest *nest, const UOp *range, int64_t amount);
const char *nest_cut(Nest *nest, const UOp *range, int64_t amount, RangeKind kind,
                     const UOp **inner);
// One more of the output's loops, on which nothing depends yet.
const UOp *nest_add_loop(Nest *nest, RangeKind kind, int64_t size);

// shared.c: what goes through shared memory. The first two return why they cannot, or NULL.
const char *nest_stage(Nest *nest, int depth, int64_t slot);
const char *nest_group_obstacle(const Nest *nest);
const UOp *nest_close_grouped(const Nest *nest); // NULL when no reduction is grouped
const UOp *nest_close_staged(const Nest *nest);

// tile.c
const char *nest_tile(Nest *nest, const UOp *range, int64_t steps);
void nest_lower_tiles(Nest *nest);

// warp.c
const char *nest_shuffle(Nest *nest, const UOp *range, int64_t amount);
const char *nest_use_tensor_core(Nest *nest, const UOp *rows, int64_t column_axis);
// The reduction as it is, unless the warp's lanes share it.
const UOp *nest_reduce_across_lanes(const Nest *nest, const UOp *reduce);
void nest_lower_warp(Nest *nest);
static inline const UOp *nest_first_lane(const Nest *nest) {
  return nest->lanes ? uop_binary_int(nest->pool, OP_LT, nest->lanes, 1)
                     : uop_bool(nest->pool, true);
}

// The whole nest, with every action spelled out.
const UOp *nest_close(const Nest *nest);

// These choose actions.
void nest_tune(Nest *nest, int threads); // the default for the nest's target
void nest_tune_for_cpu(Nest *nest, int threads);
void nest_tune_for_gpu(Nest *nest);
// Applies up to `count` random legal actions.
void nest_apply_random(Nest *nest, uint64_t seed, int count);
// The same, with vectors, threads and packing made likely.
void nest_apply_random_for_cpu(Nest *nest, uint64_t seed, int count, int threads);
