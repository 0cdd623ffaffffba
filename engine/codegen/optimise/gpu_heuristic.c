// The default for GPUs. Neighbouring threads read neighbouring addresses; a long reduction with few
// outputs is shared among threads; and one whose operands are reused along two axes is tiled.
#include "engine/codegen/optimise/nest.h"
#include "engine/uop/walk.h"

enum {
  BLOCK_THREADS = 256,
  THREADS_TO_FILL_DEVICE = 1 << 16,
  LEAST_TILED_SIZE = 16,
  TILE_STEPS = 16,
  MOST_NODES_TO_COPY = 100,
};

typedef struct {
  Nest *nest;
  const UOp *reduce; // the innermost, or NULL
  UOpList loads;     // of that, or of the whole kernel
  int lanes;         // of a vector; 1 when the body is too large to copy
} Tuner;

static int64_t size_of(const UOp *range) {
  return (int64_t)wide_min(range_size(range)->range.hi, INT64_MAX);
}

// Takes up to `most` from the axis: all of a shorter one where the action allows that, else a power
// of two, for which the axis is padded.
static bool take(Nest *nest, ActionKind kind, int axis, int64_t most) {
  int64_t size = size_of(nest->axes[axis]), amount = most;
  while (amount / 2 >= size && amount > 1) amount /= 2;
  if (size < most && !nest_apply(nest, (Action){kind, axis, 0})) return true;
  Nest padded = *nest;
  nest_apply(&padded, (Action){ACTION_PAD, axis, amount});
  if (amount < 2 || nest_apply(&padded, (Action){kind, axis, amount})) return false;
  *nest = padded;
  return true;
}

// Vectors help only where their alignment can be proved, which padding would spoil.
static void vectorise(const Tuner *t, const UOp *range) {
  for (int lanes = t->lanes; lanes > 1; lanes /= 2)
    if (!nest_apply(t->nest, (Action){ACTION_VECTOR, range_number(range), lanes})) return;
}

static bool is_contiguous_along(const Tuner *t, const UOp *range) {
  for (int i = 0; i < t->loads.count; i++)
    if (access_stride(t->loads.items[i], range) == 1) return true;
  return false;
}

// From the innermost of the output's loops outward.
static void add_local_threads(Nest *nest, int64_t threads) {
  for (int depth = nest->loop_count - 1; depth >= 0; depth--) {
    int64_t room = threads / nest_extent(nest, RANGE_LOCAL);
    if (room > 1 && range_kind(nest->loops[depth]) == RANGE_SERIAL)
      take(nest, ACTION_LOCAL, range_number(nest->loops[depth]),
           INT64_C(1) << (63 - __builtin_clzll(room)));
  }
}

static bool is_reused_along(const Tuner *t, const UOp *varying, const UOp *constant) {
  for (int i = 0; i < t->loads.count; i++) {
    const UOp *load = t->loads.items[i];
    if (load->ranges & ~t->reduce->ranges && uop_depends_on(load, varying) &&
        !uop_depends_on(load, constant))
      return true;
  }
  return false;
}

// The longest axis that makes a matrix product with `columns`, or NULL.
static const UOp *find_rows(const Tuner *t, const UOp *columns) {
  const UOp *best = NULL;
  for (int depth = 0; depth < t->nest->loop_count; depth++) {
    const UOp *rows = t->nest->loops[depth];
    if (is_reused_along(t, rows, columns) && is_reused_along(t, columns, rows) &&
        size_of(rows) >= (best ? size_of(best) : LEAST_TILED_SIZE))
      best = rows;
  }
  return best;
}

// Both tilings give a block up to 128 x 128 results, on 256 threads.
static bool tile_on_tensor_cores(Nest *nest, int rows, int columns, int along) {
  if (nest_apply(nest, (Action){ACTION_TENSOR, rows, columns})) return false;
  take(nest, ACTION_UPCAST, rows, 4);
  take(nest, ACTION_UPCAST, columns, 4);
  take(nest, ACTION_LOCAL, rows, 2);
  take(nest, ACTION_LOCAL, columns, 4);
  if (!nest_apply(nest, (Action){ACTION_TILE, along, 2})) return true;
  nest_apply(nest, (Action){ACTION_TILE, along, 1});
  return true;
}

static void tile_in_registers(const Tuner *t, int rows, int columns, int along) {
  Nest *nest = t->nest;
  bool is_large = size_of(nest->axes[rows]) >= 128 && size_of(nest->axes[columns]) >= 128;
  if (t->lanes > 1) take(nest, ACTION_VECTOR, columns, wide_min(t->lanes, 4));
  take(nest, ACTION_UPCAST, rows, is_large ? 8 : 4);
  take(nest, ACTION_LOCAL, columns, 16);
  take(nest, ACTION_LOCAL, rows, 16);
  if (is_large) take(nest, ACTION_UPCAST, columns, 2);
  if (!take(nest, ACTION_TILE, along, TILE_STEPS)) take(nest, ACTION_TILE, along, TILE_STEPS / 2);
}

static bool tile_product(const Tuner *t, const UOp *along) {
  Nest *nest = t->nest;
  if (!nest->loop_count || t->lanes == 1 || t->reduce != nest_only_reduction(nest)) return false;
  const UOp *columns = nest->loops[nest->loop_count - 1], *rows = find_rows(t, columns);
  if (!rows || size_of(columns) < LEAST_TILED_SIZE) return false;
  if (!tile_on_tensor_cores(nest, range_number(rows), range_number(columns), range_number(along)))
    tile_in_registers(t, range_number(rows), range_number(columns), range_number(along));
  return true;
}

static void share_reduction(const Tuner *t, const UOp *along) {
  Nest *nest = t->nest;
  Wide outputs = 1;
  for (int depth = 0; depth < nest->loop_count; depth++)
    outputs = wide_min(outputs * size_of(nest->loops[depth]), INT64_MAX);
  int axis = range_number(along);
  if (is_contiguous_along(t, along) && size_of(along) >= WARP_LANES) {
    if (size_of(along) >= t->lanes * WARP_LANES) vectorise(t, along);
    take(nest, ACTION_SHUFFLE, axis, WARP_LANES);
  } else {
    add_local_threads(nest, WARP_LANES);
  }
  int64_t threads = nest_extent(nest, RANGE_LOCAL), busy = nest->lanes ? WARP_LANES : 1;
  if (outputs * busy < THREADS_TO_FILL_DEVICE && size_of(nest->axes[axis]) >= WARP_LANES)
    take(nest, ACTION_GROUP, axis, threads > 1 ? WARP_LANES / 2 : WARP_LANES);
}

static Tuner survey(Nest *nest) {
  UOpList reductions = uop_find_all(nest->pool, nest->store, OP_REDUCE),
          nodes = uop_sorted(nest->pool, nest->store);
  Tuner t = {nest, .reduce = reductions.count ? reductions.items[0] : NULL};
  t.loads = uop_find_all(nest->pool, t.reduce ? t.reduce : nest->store, OP_LOAD);
  int widest = 2;
  for (int i = 0; i < nodes.count; i++)
    if (nodes.items[i]->op == OP_BUFFER)
      widest = (int)wide_max(widest, dtype_bytes(nodes.items[i]->dtype));
  t.lanes = nodes.count <= MOST_NODES_TO_COPY ? nest->target->vector_bytes / widest : 1;
  return t;
}

void nest_tune_for_gpu(Nest *nest) {
  Tuner t = survey(nest);
  const UOp *last = nest->loop_count ? nest->loops[nest->loop_count - 1] : NULL;
  if (t.reduce) {
    const UOp *along = t.reduce->src[t.reduce->count - 1];
    if (tile_product(&t, along)) return;
    share_reduction(&t, along);
  } else if (last && access_stride(nest->store, last) == 1) {
    vectorise(&t, last);
  }
  add_local_threads(nest, BLOCK_THREADS);
}
