// Tiles in shared memory. At each step of a reduction the whole work group copies in, once, all
// that its threads will read, between two barriers.
#include "engine/codegen/optimise/nest.h"
#include "engine/uop/walk.h"

enum {
  MOST_TILES = 4,
  MOST_PASSES_WRITTEN_OUT = 8,
  ROW_PADDING_BYTES = 16, // moves each row on by four banks, and keeps vectors aligned
};

typedef struct {
  const UOp *load;
  const UOp *ranges[MAX_RANGES]; // that vary within it, by rising stride in global memory
  int count;
  int64_t elements, padded_elements; // these saturate
  const UOp *index;                  // in shared memory
} Tile;

static int64_t size_of(const UOp *range) {
  return (int64_t)wide_min(range_size(range)->range.hi, INT32_MAX);
}

static bool is_reduced(const Nest *nest, const UOp *range) {
  return nest_depth_of(nest, range) < 0;
}

static bool varies_within_tile(const Nest *nest, const UOp *range) {
  if (range_kind(range) == RANGE_THREAD) return false; // each thread runs whole work groups
  return range_kind(range) != RANGE_SERIAL ||
         (is_reduced(nest, range) && !(nest->outside_tiles & range_bit(range)));
}

// Tensor cores read a tile in its global order. Otherwise a thread reads a run of outputs at each
// step, so those come first. Rows are padded where one sort of range gives way to the other.
static void lay_out(const Nest *nest, Tile *tile) {
  Pool *pool = nest->pool;
  bool first_sort = nest->fragment.rows && is_reduced(nest, tile->ranges[0]);
  int64_t stride = 1, padding = ROW_PADDING_BYTES / dtype_bytes(tile->load->dtype);
  tile->index = uop_index(pool, 0);
  for (int pass = 0; pass < 2; pass++) {
    if (pass && stride % (2 * padding) == 0) stride += padding;
    for (int i = 0; i < tile->count; i++) {
      if ((is_reduced(nest, tile->ranges[i]) != first_sort) != pass) continue;
      tile->index =
          index_add(pool, tile->index, index_mul(pool, tile->ranges[i], uop_index(pool, stride)));
      stride = (int64_t)wide_min(stride * size_of(tile->ranges[i]), INT32_MAX);
    }
  }
  tile->padded_elements = stride;
}

static Tile tile_of(const Nest *nest, const UOp *load) {
  Tile tile = {load, .elements = 1};
  for (int axis = 0; axis < nest->axis_count; axis++) {
    const UOp *range = nest->axes[axis];
    if (!range || !uop_depends_on(load, range) || !varies_within_tile(nest, range)) continue;
    int at = tile.count++;
    for (; at > 0 && (uint64_t)access_stride(load, tile.ranges[at - 1]) >
                         (uint64_t)access_stride(load, range);
         at--)
      tile.ranges[at] = tile.ranges[at - 1];
    tile.ranges[at] = range;
    tile.elements = (int64_t)wide_min(tile.elements * size_of(range), INT32_MAX);
  }
  if (tile.count) lay_out(nest, &tile);
  return tile;
}

// Those of the first few loads that change with the reduction, at addresses that depend on no data.
static int find_tiles(const Nest *nest, const UOp *reduce, Tile tiles[MOST_TILES]) {
  UOpList loads = uop_find_all(nest->pool, reduce, OP_LOAD);
  int count = 0;
  for (int i = 0; i < loads.count && count < MOST_TILES; i++) {
    const UOp *load = loads.items[i];
    if (!(load->ranges & ~reduce->ranges) || buffer_of(load) == buffer_of(nest->store) ||
        uop_find_all(nest->pool, load, OP_LOAD).count > 1)
      continue;
    tiles[count] = tile_of(nest, load);
    count += tiles[count].count > 0;
  }
  return count;
}

const char *nest_tile(Nest *nest, const UOp *range, int64_t steps) {
  if (nest_extent(nest, RANGE_LOCAL) == 1) return "there is no work group to fill a tile";
  if (!nest_only_reduction(nest)) return "the kernel has more than one reduction";
  const UOp *inner = uop_is_int(range_size(range), steps) ? range : NULL;
  const char *obstacle =
      inner || steps == 1 ? NULL : nest_cut(nest, range, steps, RANGE_SERIAL, &inner);
  if (obstacle) return obstacle;
  if (nest->axis_count > MAX_RANGES - MOST_TILES) return "the kernel has too many axes";

  const UOp *reduce = nest_only_reduction(nest);
  bool is_outside = true;
  for (int i = 1; i < reduce->count; i++) {
    const UOp *own = reduce->src[i];
    if (range_kind(own) == RANGE_LOCAL) return "the reduction is shared among threads";
    is_outside &= own != inner;
    if (is_outside && range_kind(own) == RANGE_SERIAL)
      nest->outside_tiles |= range_bit(own);
    else if (!uop_is_const(range_size(own)) || !size_of(own))
      return "a loop inside the axis is symbolic";
    is_outside &= own != range;
  }
  Tile tiles[MOST_TILES];
  int64_t bytes = 0;
  for (int i = find_tiles(nest, reduce, tiles) - 1; i >= 0; i--)
    bytes += tiles[i].padded_elements * dtype_bytes(tiles[i].load->dtype) + ROW_PADDING_BYTES;
  if (!bytes) return "the reduction reads nothing that a tile could hold";
  nest->is_tiled = true;
  return bytes > nest->target->most_shared_bytes ? "the tiles would not fit in shared memory"
                                                 : NULL;
}

static const UOp *thread_number(const Nest *nest) {
  const UOp *number = uop_index(nest->pool, 0);
  for (int depth = nest->loop_count - 1; depth >= 0; depth--) {
    const UOp *range = nest->loops[depth];
    if (range_kind(range) == RANGE_LOCAL)
      number = index_add(nest->pool, index_mul(nest->pool, number, range_size(range)), range);
  }
  return number;
}

// The kernel's vector range, if the tile can be fetched in runs of that length.
static const UOp *fetch_vector(const Nest *nest, const Tile *tile) {
  const UOp *last = nest->loops[nest->loop_count - 1];
  return range_kind(last) == RANGE_VECTOR && access_stride(tile->load, tile->ranges[0]) == 1 &&
                 size_of(tile->ranges[0]) % size_of(last) == 0
             ? last
             : NULL;
}

// Neighbouring threads take neighbouring runs, in as many passes as it needs.
static const UOp *fill(Nest *nest, const Tile *tile, const UOp *buffer) {
  Pool *pool = nest->pool;
  const UOp *vector = fetch_vector(nest, tile), *run = thread_number(nest), *loops[2];
  int64_t width = vector ? size_of(vector) : 1, runs = tile->elements / width,
          threads = nest_extent(nest, RANGE_LOCAL), passes = (runs + threads - 1) / threads;
  int loop_count = 0;
  if (passes > 1) {
    loops[loop_count++] = uop_range(pool, nest->axis_count++,
                                    passes <= MOST_PASSES_WRITTEN_OUT ? RANGE_UPCAST : RANGE_SERIAL,
                                    uop_index(pool, passes));
    run = index_add(pool, uop_binary_int(pool, OP_MUL, loops[0], threads), run);
  }
  if (vector) loops[loop_count++] = vector;

  NodeMap digits = {.arena = &pool->scratch};
  for (int64_t i = 0, weight = 1; i < tile->count; i++) {
    int64_t base = size_of(tile->ranges[i]) / (i ? 1 : width);
    const UOp *digit =
        uop_binary_int(pool, OP_MOD, uop_binary_int(pool, OP_DIV, run, weight), base);
    if (!i && vector) digit = index_add(pool, uop_binary_int(pool, OP_MUL, digit, width), vector);
    node_map_put(&digits, tile->ranges[i], digit);
    weight *= base;
  }
  const UOp *index = uop_substitute(pool, tile->index, &digits);
  const UOp *store = uop_store(pool, buffer, index, uop_substitute(pool, tile->load, &digits),
                               runs % threads ? uop_binary_int(pool, OP_LT, run, runs) : NULL);
  return uop_loops(pool, store, loops, loop_count);
}

void nest_lower_tiles(Nest *nest) {
  Pool *pool = nest->pool;
  const UOp *steps[MAX_RANGES], *fills[MOST_TILES], *buffers[MOST_TILES];
  int step_count = 0;
  for (int axis = 0; axis < nest->axis_count; axis++) {
    const UOp *range = nest->axes[axis];
    if (range && (range_kind(range) == RANGE_LOCAL || !varies_within_tile(nest, range)))
      steps[step_count++] = range;
  }
  Tile tiles[MOST_TILES];
  int count = find_tiles(nest, nest_only_reduction(nest), tiles);
  const UOp *all_have_read = uop_make(pool, OP_BARRIER, DT_VOID, 0, steps, step_count);
  for (int i = 0; i < count; i++) {
    buffers[i] = uop_buffer(pool, SPACE_SHARED, i, tiles[i].load->dtype,
                            uop_index(pool, tiles[i].padded_elements));
    fills[i] = fill(nest, &tiles[i], UOP(pool, OP_AFTER, 0, buffers[i], all_have_read));
  }
  const UOp *all_have_filled = uop_make(pool, OP_BARRIER, DT_VOID, 0, fills, count);
  NodeMap reads = {.arena = &pool->scratch};
  for (int i = 0; i < count; i++)
    node_map_put(
        &reads, tiles[i].load,
        uop_load(pool, UOP(pool, OP_AFTER, 0, buffers[i], all_have_filled), tiles[i].index, NULL));
  nest->store = uop_substitute(pool, nest->store, &reads);
}
