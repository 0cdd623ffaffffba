#include "engine/codegen/optimise/nest.h"

#include "engine/rules/linear.h"
#include "engine/uop/walk.h"

bool nest_open(Pool *pool, const Target *target, const UOp *root, Nest *out) {
  *out = (Nest){.pool = pool, .target = target, .store = root};
  for (; out->store->op == OP_LOOP && out->store->count == 2; out->store = out->store->src[0])
    out->loops[out->loop_count++] = out->store->src[1];
  if (out->store->op != OP_STORE || uop_contains(root, OP_AFTER) || uop_contains(root, OP_LANES))
    return false;
  UOpList ranges = uop_find_all(pool, root, OP_RANGE);
  for (int i = 0; i < ranges.count; i++) {
    if (range_kind(ranges.items[i]) != RANGE_SERIAL) return false;
    out->axes[range_number(ranges.items[i])] = ranges.items[i];
    out->axis_count = (int)wide_max(out->axis_count, range_number(ranges.items[i]) + 1);
  }
  return true;
}

int nest_depth_of(const Nest *nest, const UOp *range) {
  for (int depth = 0; depth < nest->loop_count; depth++)
    if (nest->loops[depth] == range) return depth;
  return -1;
}

int64_t nest_extent(const Nest *nest, RangeKind kind) {
  Wide extent = 1;
  for (int axis = 0; axis < nest->axis_count; axis++)
    if (nest->axes[axis] && range_kind(nest->axes[axis]) == kind &&
        !nest_is_fragment_axis(nest, nest->axes[axis]))
      extent = wide_min(extent * range_size(nest->axes[axis])->range.hi, INT64_MAX);
  return (int64_t)extent;
}

int64_t nest_copies(const Nest *nest) {
  return nest_extent(nest, RANGE_UPCAST) * nest_extent(nest, RANGE_UNROLL) *
         nest_extent(nest, RANGE_VECTOR);
}

const UOp *nest_only_reduction(const Nest *nest) {
  UOpList reductions = uop_find_all(nest->pool, nest->store, OP_REDUCE);
  return reductions.count == 1 ? reductions.items[0] : NULL;
}

int64_t access_stride(const UOp *access, const UOp *range) {
  Linear index = linear_of(access->src[ACCESS_INDEX]);
  int64_t stride = linear_take(&index, range);
  return index.overflowed || linear_ranges(&index) & range_bit(range) ? IRREGULAR_STRIDE : stride;
}

const UOp *reduce_without(Pool *pool, const UOp *reduce, const UOp *range) {
  const UOp *kept[MAX_RANGES];
  int count = 0;
  for (int i = 1; i < reduce->count; i++)
    if (reduce->src[i] != range) kept[count++] = reduce->src[i];
  return uop_reduce(pool, reduce_op(reduce), reduce->src[0], kept, count);
}

// One range giving way to others: `value` stands where it was used, and `parts` where it was
// closed.
typedef struct {
  Pool *pool;
  const UOp *old, *value, *parts[2];
  int part_count;
  const UOp *inside; // for padding: what holds where `value` is in the old range
} Replacement;

static int replace_in_list(const Replacement *r, const UOp *const *ranges, int count,
                           const UOp **out) {
  int kept = 0;
  for (int i = 0; i < count; i++) {
    if (ranges[i] != r->old) out[kept++] = ranges[i];
    for (int part = 0; ranges[i] == r->old && part < r->part_count; part++)
      out[kept++] = r->parts[part];
  }
  return kept;
}

static const UOp *replace_in_node(void *context, const UOp *node, const UOp *const *src) {
  const Replacement *r = context;
  Pool *pool = r->pool;
  if (node == r->old) return r->value;
  if (node->op == OP_REDUCE) {
    const UOp *ranges[MAX_RANGES], *term = src[0];
    int count = replace_in_list(r, node->src + 1, node->count - 1, ranges);
    for (int i = 1; r->inside && i < node->count; i++)
      if (node->src[i] == r->old)
        term =
            uop_where(pool, r->inside, term,
                      uop_const(pool, node->dtype, scalar_identity(reduce_op(node), node->dtype)));
    return uop_reduce(pool, reduce_op(node), term, ranges, count);
  }
  const UOp *rebuilt = uop_rebuild(pool, node, src);
  bool needs_gate = r->inside && node->op == OP_LOAD && uop_depends_on(node, r->old);
  return needs_gate ? uop_with_source(pool, rebuilt, ACCESS_GATE,
                                      gate_and(pool, src[ACCESS_GATE], r->inside))
                    : rebuilt;
}

static int nesting_rank(const UOp *range) {
  return range_kind(range) == RANGE_THREAD ? -1 : (int)range_kind(range);
}

static void insert_loop(Nest *nest, const UOp *range) {
  int at = nest->loop_count++;
  for (; at > 0 && nesting_rank(nest->loops[at - 1]) > nesting_rank(range); at--)
    nest->loops[at] = nest->loops[at - 1];
  nest->loops[at] = range;
}

const UOp *nest_add_loop(Nest *nest, RangeKind kind, int64_t size) {
  const UOp *range = uop_range(nest->pool, nest->axis_count, kind, uop_index(nest->pool, size));
  insert_loop(nest, range);
  return nest->axes[nest->axis_count++] = range;
}

static void replace_range(Nest *nest, Replacement r) {
  Pool *pool = r.pool = nest->pool;
  nest->store =
      uop_map(pool, nest->store, &(NodeMap){.arena = &pool->scratch}, replace_in_node, &r);
  if (r.inside && nest_depth_of(nest, r.old) >= 0)
    nest->store = uop_with_source(pool, nest->store, ACCESS_GATE,
                                  gate_and(pool, nest->store->src[ACCESS_GATE], r.inside));

  const UOp *loops[MAX_RANGES];
  int count = replace_in_list(&r, nest->loops, nest->loop_count, loops);
  nest->loop_count = 0;
  for (int i = 0; i < count; i++) insert_loop(nest, loops[i]);
  for (int part = 0; part < r.part_count; part++)
    nest->axes[range_number(r.parts[part])] = r.parts[part];
}

// The size over `amount`, or NULL when that might not be whole.
static const UOp *exact_quotient(Pool *pool, const UOp *size, int64_t amount) {
  if (amount == 1) return size;
  if (uop_is_const(size))
    return size->arg.i % amount ? NULL : uop_index(pool, size->arg.i / amount);
  const UOp *factor = size->op == OP_MUL && uop_is_const(size->src[1])
                          ? exact_quotient(pool, size->src[1], amount)
                          : NULL;
  return factor ? index_mul(pool, size->src[0], factor) : NULL;
}

static void change_kind(Nest *nest, const UOp *range, RangeKind kind) {
  const UOp *changed = uop_range(nest->pool, range_number(range), kind, range_size(range));
  replace_range(nest,
                (Replacement){.old = range, .value = changed, .parts = {changed}, .part_count = 1});
}

// With `overlaps`, the tiles need not divide the size.
static const char *split(Nest *nest, const UOp *range, int64_t amount, RangeKind outer_kind,
                         RangeKind inner_kind, bool overlaps) {
  Pool *pool = nest->pool;
  const UOp *size = range_size(range);
  if (amount < 2) return "the amount must be at least 2";
  const UOp *tiles =
      overlaps ? index_ceil_div(pool, size, amount) : exact_quotient(pool, size, amount);
  if (!tiles) return "the amount does not divide the size of the axis; pad it first";
  if (uop_is_int(tiles, 1)) {
    if (inner_kind == RANGE_SERIAL) return "the amount is the whole axis";
    change_kind(nest, range, inner_kind);
    return NULL;
  }
  if (nest->axis_count >= MAX_RANGES - 1)
    return "the kernel has too many axes"; // grouping takes one more
  const UOp *outer = uop_range(pool, range_number(range), outer_kind, tiles);
  const UOp *inner = uop_range(pool, nest->axis_count++, inner_kind, uop_index(pool, amount));
  const UOp *start = uop_binary_int(pool, OP_MUL, outer, amount);
  if (overlaps)
    start = uop_binary(pool, OP_MIN, start, uop_binary_int(pool, OP_ADD, size, -amount));
  replace_range(nest, (Replacement){.old = range,
                                    .value = uop_binary(pool, OP_ADD, start, inner),
                                    .parts = {outer, inner},
                                    .part_count = 2});
  return NULL;
}

const char *nest_cut(Nest *nest, const UOp *range, int64_t amount, RangeKind kind,
                     const UOp **inner) {
  if (kind == RANGE_LOCAL && !nest->target->most_local_threads)
    return "the backend has no work groups";
  if (kind == RANGE_LOCAL &&
      amount > nest->target->most_local_threads / nest_extent(nest, RANGE_LOCAL))
    return "the work group would have too many threads";
  int next = nest->axis_count;
  const char *obstacle = split(nest, range, amount, RANGE_SERIAL, kind, false);
  *inner = nest->axes[nest->axis_count > next ? next : range_number(range)];
  return obstacle;
}

static const char *overlap(Nest *nest, const UOp *range, int64_t amount) {
  if (range_size(range)->range.lo < amount) return "the axis may be shorter than one tile";
  UOpList loads = uop_find_all(nest->pool, nest->store, OP_LOAD);
  for (int i = 0; i < loads.count; i++)
    if (buffer_of(loads.items[i]) == buffer_of(nest->store))
      return "the kernel updates its output in place, so no element may be computed twice";
  return split(nest, range, amount, RANGE_SERIAL, RANGE_SERIAL, true);
}

const char *nest_pad(Nest *nest, const UOp *range, int64_t amount) {
  Pool *pool = nest->pool;
  const UOp *size = range_size(range);
  if (amount < 2 || amount > 1 << 20) return "the amount must be 2 to 2^20";
  if (exact_quotient(pool, size, amount)) return "the size is a multiple already";
  const UOp *padded =
      uop_range(pool, range_number(range), RANGE_SERIAL,
                index_mul(pool, index_ceil_div(pool, size, amount), uop_index(pool, amount)));
  replace_range(nest, (Replacement){.old = range,
                                    .value = padded,
                                    .parts = {padded},
                                    .part_count = 1,
                                    .inside = uop_binary(pool, OP_LT, padded, size)});
  return NULL;
}

static const char *swap(Nest *nest, const UOp *range, int64_t other_axis) {
  const UOp *other = other_axis < nest->axis_count ? nest->axes[other_axis] : NULL;
  if (!other || other == range || range_kind(other) != RANGE_SERIAL)
    return "the amount must be another axis that is a plain loop";
  int depth = nest_depth_of(nest, range), other_depth = nest_depth_of(nest, other);
  if (depth >= 0 && other_depth >= 0) {
    nest->loops[depth] = other, nest->loops[other_depth] = range;
    return NULL;
  }
  UOpList reductions = uop_find_all(nest->pool, nest->store, OP_REDUCE);
  for (int i = 0; i < reductions.count; i++) {
    const UOp *reduce = reductions.items[i], *src[1 + MAX_RANGES] = {reduce->src[0]};
    int found = 0;
    for (int s = 1; s < reduce->count; s++) {
      src[s] = reduce->src[s] == range ? other : reduce->src[s] == other ? range : reduce->src[s];
      found += src[s] != reduce->src[s];
    }
    if (found < 2) continue;
    nest->store =
        uop_replace(nest->pool, nest->store, reduce, uop_rebuild(nest->pool, reduce, src));
    return NULL;
  }
  return "the axes must both be the output's, or both belong to one reduction";
}

static const char *thread(Nest *nest, const UOp *range, int64_t amount) {
  if (!nest->target->has_threads) return "the backend has no CPU threads";
  if (range_kind(nest->loops[0]) == RANGE_THREAD) return "an axis is threaded already";
  if (amount > 1) return split(nest, range, amount, RANGE_THREAD, RANGE_SERIAL, false);
  change_kind(nest, range, RANGE_THREAD);
  return NULL;
}

static const char *write_out(Nest *nest, const UOp *range, int64_t amount, RangeKind kind) {
  if (amount > MOST_COPIES / nest_copies(nest))
    return "it would make more than 512 copies of the body";
  if (kind == RANGE_VECTOR && (amount > MAX_LANES || amount & (amount - 1)))
    return "the lanes must be a power of two, up to 64";
  if (kind == RANGE_VECTOR && nest_extent(nest, RANGE_VECTOR) > 1)
    return "an axis is a vector already";
  return split(nest, range, amount, RANGE_SERIAL, kind, false);
}

static const char *add_threads_to_group(Nest *nest, const UOp *range, int64_t amount) {
  return nest_cut(nest, range, amount, RANGE_LOCAL, &range);
}

static const char *attempt(Nest *nest, Action action) {
  const UOp *range = action.axis < nest->axis_count ? nest->axes[action.axis] : NULL;
  if (!range) return "the kernel has no such axis";
  int depth = nest_depth_of(nest, range);
  if (nest->is_tiled) return "nothing may follow tiling";
  if (action.kind == ACTION_STAGE) return nest_stage(nest, depth, action.amount);
  if (nest->staged_count) return "only staging may follow staging";
  if (range_kind(range) != RANGE_SERIAL) return "the axis is no longer a plain loop";
  const char *only_output =
      depth < 0 ? "it applies to the output's axes, not to a reduction's" : NULL;
  const char *only_reduction =
      depth < 0 ? NULL : "it applies to a reduction's axes, not to the output's";
  int64_t amount =
      action.amount || !uop_is_const(range_size(range)) ? action.amount : range_size(range)->arg.i;
  switch (action.kind) {
  case ACTION_SPLIT: return split(nest, range, amount, RANGE_SERIAL, RANGE_SERIAL, false);
  case ACTION_OVERLAP: return only_output ? only_output : overlap(nest, range, amount);
  case ACTION_UPCAST: return write_out(nest, range, amount, RANGE_UPCAST);
  case ACTION_UNROLL:
    return only_reduction ? only_reduction : write_out(nest, range, amount, RANGE_UNROLL);
  case ACTION_VECTOR: return write_out(nest, range, amount, RANGE_VECTOR);
  case ACTION_SWAP: return swap(nest, range, action.amount);
  case ACTION_PAD: return nest_pad(nest, range, amount);
  case ACTION_THREAD: return only_output ? only_output : thread(nest, range, action.amount);
  case ACTION_LOCAL: return only_output ? only_output : add_threads_to_group(nest, range, amount);
  case ACTION_GROUP:
    return only_reduction ? only_reduction : add_threads_to_group(nest, range, amount);
  case ACTION_SHUFFLE: return only_reduction ? only_reduction : nest_shuffle(nest, range, amount);
  case ACTION_TENSOR:
    return only_output ? only_output : nest_use_tensor_core(nest, range, action.amount);
  case ACTION_TILE: return only_reduction ? only_reduction : nest_tile(nest, range, amount);
  case ACTION_STAGE:
  case ACTION_KINDS: break;
  }
  UNREACHABLE("action %d", action.kind);
}

const char *nest_apply(Nest *nest, Action action) {
  Nest changed = *nest;
  const char *obstacle = attempt(&changed, action);
  if (!obstacle) obstacle = nest_group_obstacle(&changed);
  if (obstacle) return obstacle;
  changed.applied.capacity = changed.applied.count; // other copies of the nest keep their list
  LIST_PUSH(&nest->pool->arena, &changed.applied, action);
  *nest = changed;
  return NULL;
}

void nest_tune(Nest *nest, int threads) {
  if (nest->target->has_grid)
    nest_tune_for_gpu(nest);
  else if (nest->target->rewards_tuning)
    nest_tune_for_cpu(nest, threads);
}
