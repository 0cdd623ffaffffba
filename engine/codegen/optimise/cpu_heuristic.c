// The default for CPUs. It knows no kernel by name: from the strides of the accesses it picks an
// axis for the lanes, and an axis along which a loaded vector can be used again from its register.
#include "engine/codegen/optimise/nest.h"
#include "engine/uop/walk.h"

enum {
  MOST_VECTORS_A_ROW = 4, // also the independent accumulators that hide an add's latency
  MOST_ROWS = 12,
  LEAST_REUSE_TO_STAGE = 4,
  LEAST_POINTS_TO_THREAD = 1 << 17,
  MOST_NODES_TO_COPY = 400,
};

typedef struct {
  Nest *nest;
  UOpList loads;     // of the innermost loop
  const UOp *reduce; // the one that it belongs to, or NULL
  int lanes;
  bool is_small; // the body, so that copies of it are cheap to compile
} Tuner;

static int64_t size_of(const UOp *range) { return (int64_t)range_size(range)->range.hi; }

static bool apply(Tuner *t, ActionKind kind, int axis, int64_t amount) {
  return !nest_apply(t->nest, (Action){kind, axis, amount});
}

static int count_loads(const Tuner *t, const UOp *range, int64_t stride) {
  int count = 0;
  for (int i = 0; i < t->loads.count; i++)
    count += access_stride(t->loads.items[i], range) == stride;
  return count;
}

// Whether some load is contiguous along the range, and none would have to be gathered.
static bool streams_along(const Tuner *t, const UOp *range) {
  return count_loads(t, range, 1) &&
         count_loads(t, range, 1) + count_loads(t, range, 0) == t->loads.count;
}

// The longest output axis along which a load that varies with `across` stays the same.
static const UOp *reuse_axis(const Tuner *t, const UOp *across) {
  const UOp *best = NULL;
  for (int depth = 0; t->reduce && depth < t->nest->loop_count; depth++) {
    const UOp *range = t->nest->loops[depth];
    for (int i = 0; i < t->loads.count; i++) {
      bool is_reused =
          uop_depends_on(t->loads.items[i], across) && !uop_depends_on(t->loads.items[i], range);
      if (is_reused && (!best || size_of(range) >= size_of(best))) best = range;
    }
  }
  return best;
}

// The multiple of `unit`, up to `most` of them, that wastes least at the end of the axis. Each
// halving of the tile has to make up for the loads that it no longer saves.
static int64_t best_tile(int64_t size, int unit, int most) {
  int best = 1;
  double best_worth = 0;
  for (int count = most; count >= 1; count--) {
    int64_t tile = (int64_t)count * unit, covered = (size - 1) / tile + 1;
    double worth = (double)size / ((double)covered * (double)tile) * count / (count + 0.1 * most);
    if (worth > best_worth) best = count, best_worth = worth;
  }
  return (int64_t)best * unit;
}

// Makes `tile` divide the axis, and returns the axis that the tile is then cut from.
static int fit_tile(Tuner *t, const UOp *range, int64_t tile) {
  int axis = range_number(range);
  if (uop_is_const(range_size(range)) && size_of(range) % tile == 0) return axis;
  if (apply(t, ACTION_OVERLAP, axis, tile)) return t->nest->axis_count - 1;
  apply(t, ACTION_PAD, axis, tile);
  return axis;
}

static void vectorise(Tuner *t, const UOp *range, int most_vectors) {
  int64_t tile = best_tile(size_of(range), t->lanes, most_vectors);
  int axis = fit_tile(t, range, tile);
  if (apply(t, ACTION_VECTOR, axis, t->lanes) && tile > t->lanes)
    apply(t, ACTION_UPCAST, axis, tile / t->lanes);
}

static void move_innermost(Tuner *t, int axis) {
  Nest *nest = t->nest;
  for (int depth = nest_depth_of(nest, nest->axes[axis]);
       depth >= 0 && depth + 1 < nest->loop_count; depth++)
    if (!apply(t, ACTION_SWAP, axis, range_number(nest->loops[depth + 1]))) return;
}

static void add_threads(Tuner *t, int threads) {
  Nest *nest = t->nest;
  if (threads < 2 ||
      (Wide)nest_extent(nest, RANGE_SERIAL) * nest_copies(nest) < LEAST_POINTS_TO_THREAD)
    return;
  for (int depth = 0; depth < nest->loop_count; depth++) {
    int64_t size = size_of(nest->loops[depth]);
    bool is_even = size % threads == 0 || size >= 4 * threads;
    if (is_even && apply(t, ACTION_THREAD, range_number(nest->loops[depth]), 0)) return;
  }
}

// Worth packing: rows far apart crowd into a few cache sets, and gathered lanes are slow. A sliding
// window is not: its packed copy would be many times its size.
static bool gains_by_packing(const Tuner *t, const UOp *load, const UOp *across) {
  if (!uop_depends_on(load, across)) return false;
  bool slides = false;
  for (int i = 1; i < t->reduce->count; i++) slides |= access_stride(load, t->reduce->src[i]) == 1;
  return access_stride(load, across) != 1 || !slides;
}

// A block of accumulators that fills the registers: rows along `reuse`, vectors along `across`.
static void tile_registers(Tuner *t, const UOp *across, const UOp *reuse, int threads) {
  Nest *nest = t->nest;
  int registers = nest->target->vector_registers, rows_axis = range_number(reuse);
  vectorise(t, across, registers / 8);
  int vectors = (int)nest_extent(nest, RANGE_UPCAST);
  int64_t rows =
      best_tile(size_of(reuse), 1, (int)wide_min((registers - vectors - 2) / vectors, MOST_ROWS));
  if (rows > 1) apply(t, ACTION_UPCAST, fit_tile(t, reuse, rows), rows);
  move_innermost(t, rows_axis);
  add_threads(t, threads);

  int depth = nest_depth_of(nest, nest->axes[rows_axis]);
  if (depth < 1 || range_kind(nest->axes[rows_axis]) != RANGE_SERIAL ||
      size_of(nest->axes[rows_axis]) < LEAST_REUSE_TO_STAGE)
    return;
  for (int i = 0; i < t->loads.count; i++) {
    const UOp *load = t->loads.items[i];
    if (!uop_depends_on(load, reuse) && gains_by_packing(t, load, across))
      apply(t, ACTION_STAGE, range_number(nest->loops[depth - 1]), buffer_slot(buffer_of(load)));
  }
}

static Tuner survey(Nest *nest) {
  Tuner t = {.nest = nest};
  UOpList reductions = uop_find_all(nest->pool, nest->store, OP_REDUCE),
          nodes = uop_sorted(nest->pool, nest->store);
  t.reduce = reductions.count ? reductions.items[0] : NULL;
  t.is_small = nodes.count <= MOST_NODES_TO_COPY / MOST_VECTORS_A_ROW;
  t.loads = uop_find_all(nest->pool, t.reduce ? t.reduce : nest->store, OP_LOAD);
  // Lanes of narrow dtypes are handled one by one, where clang's own vectoriser does better.
  int widest = 0;
  for (int i = 0; i < nodes.count; i++) {
    const UOp *node = nodes.items[i];
    if (node->op == OP_BUFFER && dtype_bytes(node->dtype) < 4) return t;
    if (dtype_in(node->dtype, STORABLE)) widest = (int)wide_max(widest, dtype_bytes(node->dtype));
  }
  t.lanes = nodes.count <= MOST_NODES_TO_COPY && widest ? nest->target->vector_bytes / widest : 0;
  return t;
}

void nest_tune_for_cpu(Nest *nest, int threads) {
  Tuner t = survey(nest);
  const UOp *across = NULL, *along = t.reduce ? t.reduce->src[t.reduce->count - 1] : NULL;
  for (int depth = 0; depth < nest->loop_count; depth++)
    if (access_stride(nest->store, nest->loops[depth]) == 1 &&
        2 * size_of(nest->loops[depth]) >= t.lanes)
      across = nest->loops[depth];
  const UOp *reuse = across ? reuse_axis(&t, across) : NULL;
  int vectors = t.reduce && t.is_small ? MOST_VECTORS_A_ROW : 1;

  if (t.lanes > 1 && reuse && t.is_small &&
      (streams_along(&t, across) || size_of(reuse) >= LEAST_REUSE_TO_STAGE * MOST_ROWS)) {
    tile_registers(&t, across, reuse, threads);
    return;
  }
  if (t.lanes > 1 && across &&
      (streams_along(&t, across) || (!t.reduce && count_loads(&t, across, 1))))
    vectorise(&t, across, vectors);
  else if (t.lanes > 1 && along && size_of(along) >= t.lanes && streams_along(&t, along))
    vectorise(&t, along, vectors);
  add_threads(&t, threads);
}
