// Openings whose work is a product of several sizes: matmul, attention and lookups in a table.
#include "fuzz/large/moves.h"

typedef struct {
  int64_t rows, columns, depth;
} ProductSizes;

// The longest that one size may be, given the other two.
static int64_t room_beside(const Generator *g, int64_t a, int64_t b) {
  return at_least(at_most(gen_room_for_products(g) / (a * b), gen_room(g, 1.5, 0) / (a + b)), 1);
}

static DType product_dtype(Generator *g, Kinds kinds) {
  DType half = ONE_OF(g, DType, DT_F16, DT_BF16);
  const Profile *profile = &g->options->profile;
  bool has_tensor_cores = profile->freedoms & FREEDOM_TENSOR_CORES && profile->dtypes[half];
  return has_tensor_cores && chance(g, 70) ? half : large_dtype(g, kinds);
}

// The right operand as a model stores it, in few bits and with a scale for each block.
static ValueId quantised_weights(Generator *g, DType dtype, const GenShape *dims) {
  DType stored = chance(g, 50) ? DT_I8 : gen_dtype(g, STORAGE);
  ValueId weights = gen_input(g, stored, dims, DATA_FRIENDLY);
  return gen_cast(g, move_dequantize(g, GRAPH_DEQUANTIZE, weights), dtype);
}

static ValueId multiply(Generator *g, ProductSizes sizes) {
  DType dtype = product_dtype(g, NUMBERS | STORAGE);
  int64_t batch = at_most(room_beside(g, sizes.rows, sizes.columns) / sizes.depth, 5);
  Size rows = large_size(g, sizes.rows), depth = large_size(g, sizes.depth);
  GenShape left = {2, {rows, depth}}, right = {2, {depth, fixed(sizes.columns)}};
  if (batch > 1 && chance(g, 40)) {
    left = dims_with_axis(g, left, 0, fixed(batch));
    if (chance(g, 60)) right = dims_with_axis(g, right, 0, fixed(batch));
  }
  DataPattern pattern = large_pattern(g, dtype, sizes.depth);
  // The reference multiplies integers quickly only while their products stay small.
  if (pattern == DATA_ROUGH && is_among(dtype, INTEGERS)) pattern = DATA_FRIENDLY;
  ValueId a = large_operand(g, dtype, &left, pattern);
  ValueId b = is_among(dtype, FLOATS) && chance(g, 6) ? quantised_weights(g, dtype, &right)
                                                      : large_operand(g, dtype, &right, pattern);
  return gen_product(g, a, b, false);
}

static int64_t deepest(Generator *g, int64_t rows, int64_t columns) {
  return large_length(g, at_most(room_beside(g, rows, columns), LONGEST_CONTRACTION));
}

// Many tiles of results.
ValueId large_wide_matmul(Generator *g, GraphOp op) {
  (void)op;
  enum { LEAST_DEPTH = 16 };
  int64_t results = at_most(gen_room(g, 1.5, 0), gen_room_for_products(g) / LEAST_DEPTH);
  int64_t rows = large_length(g, at_most(square_root(results) * 3 / 2, LONGEST_PRODUCT_SIDE));
  int64_t columns = large_length(g, at_most(results / rows, LONGEST_PRODUCT_SIDE));
  return multiply(g, (ProductSizes){rows, columns, deepest(g, rows, columns)});
}

// Whole tiles of results, each from many tiles of the operands. The depth comes first, and the
// sides share what room it leaves.
ValueId large_deep_matmul(Generator *g, GraphOp op) {
  (void)op;
  enum { TILE = 16, SHALLOWEST = 1536 };
  int64_t most = at_most(room_beside(g, TILE, TILE), LONGEST_CONTRACTION);
  int octaves = ONE_OF(g, int, 0, 0, 1, 2, 3);
  int64_t depth = large_length(g, at_least(most >> octaves, at_most(most, SHALLOWEST)));
  int64_t side = at_most(square_root(gen_room_for_products(g) / depth), gen_room(g, 3, 0) / depth);
  side = at_most(side, LONGEST_PRODUCT_SIDE);
  int64_t rows = at_least(large_length(g, side), TILE);
  int64_t columns = at_least(large_length(g, side), TILE);
  return multiply(g, (ProductSizes){rows, columns, depth});
}

ValueId large_dot_products(Generator *g, GraphOp op) {
  (void)op;
  int64_t rows = large_side(g, 8), columns = large_side(g, 8);
  return multiply(g, (ProductSizes){rows, columns, deepest(g, rows, columns)});
}

// As wide as a vocabulary, or as tall.
ValueId large_projection(Generator *g, GraphOp op) {
  (void)op;
  int64_t few = large_side(g, 8), depth = large_side(g, 8);
  int64_t many = large_length(g, room_beside(g, few, depth));
  return multiply(g, chance(g, 50) ? (ProductSizes){few, many, depth}
                                   : (ProductSizes){many, few, depth});
}

ValueId large_largest_matmul(Generator *g, GraphOp op) {
  Size side = fixed(LONGEST_PRODUCT_SIDE), depth = fixed(LONGEST_CONTRACTION);
  ValueId a = gen_input(g, DT_F32, &(GenShape){2, {side, depth}}, DATA_FRIENDLY);
  ValueId b = gen_input(g, DT_F32, &(GenShape){2, {depth, side}}, DATA_FRIENDLY);
  return gen_binary(g, op, a, named(b));
}

// The cheapest way to a large result: a column and a row, which take no time to draw.
static ValueId column_with_row(Generator *g, GraphOp op, DType dtype, int64_t length,
                               int64_t other) {
  bool is_tall = chance(g, 50);
  GenShape column = {2, {fixed(is_tall ? length : other), fixed(1)}};
  GenShape row = {1, {fixed(is_tall ? other : length)}};
  ValueId x = gen_input(g, dtype, &column, DATA_DISTINCT);
  return gen_binary(g, op, x, named(gen_input(g, dtype, &row, DATA_DISTINCT)));
}

ValueId large_outer_product(Generator *g, GraphOp op) {
  DType dtype = large_dtype(g, NUMBERS);
  int64_t room = gen_room(g, 1.2, 0), length = large_length(g, room >> below(g, 9));
  return column_with_row(g, op, dtype, length, large_length(g, room / length));
}

ValueId large_huge_result(Generator *g, GraphOp op) {
  enum { ELEMENTS = 1 << 21 };
  gen_require(g, gen_room(g, 3, 0) >= ELEMENTS);
  DType dtype = large_dtype(g, NUMBERS);
  int64_t length = large_length(g, LONGEST_AXIS >> below(g, 5));
  return column_with_row(g, op, dtype, length, ELEMENTS / length + 1);
}

ValueId large_attention(Generator *g, GraphOp op) {
  DType dtype = product_dtype(g, FLOATS);
  int64_t room = gen_room(g, 4, 0);
  int64_t keys = large_length(g, at_most(room / 4, MOST_KEYS));
  int64_t width = large_side(g, at_most(room / keys / 2, 128));
  int64_t pairs = at_most(room, gen_room_for_products(g) / (2 * width)) / keys;
  int64_t queries = pairs >= keys && chance(g, 50) ? keys : large_side(g, at_most(pairs, keys));
  int64_t heads = large_side(g, at_most(pairs / queries, 8));
  int64_t key_heads = heads % 2 == 0 && chance(g, 50) ? heads / 2 : chance(g, 30) ? 1 : heads;
  GenShape q = {3, {fixed(heads), fixed(queries), fixed(width)}};
  GenShape kv = {3, {fixed(key_heads), large_size(g, keys), fixed(width)}};
  GraphNode node = gen_node(g, op, large_operand(g, dtype, &q, DATA_ROUGH));
  gen_add_operand(g, &node, named(large_operand(g, dtype, &kv, DATA_ROUGH)));
  gen_add_operand(g, &node, named(large_operand(g, dtype, &kv, DATA_POSITIVE)));
  q.axes[2] = kv.axes[1];
  if (chance(g, 20)) gen_add_operand(g, &node, named(gen_attention_mask(g, dtype, q)));
  gen_attention_arguments(g, &node);
  return gen_emit(g, &node);
}

// Rows of a table are read or updated. Either the table is long, or the list of indices is.
ValueId large_lookup(Generator *g, GraphOp op) {
  DType dtype = large_dtype(g, op == GRAPH_SCATTER_ADD ? NUMBERS : MOVABLE);
  bool is_linear =
      op == GRAPH_GATHER || (op == GRAPH_SCATTER_ADD && g->budget.cost.is_engine_alone);
  int64_t few = large_side(g, is_linear ? 512 : 32);
  int64_t room = gen_room(g, 2, is_linear ? 0 : 4 * (double)few);
  int64_t many = large_length(g, room), width = large_side(g, room / at_least(many, few));
  bool is_table_long = op == GRAPH_SCATTER || chance(g, 60);
  int64_t entries = is_table_long ? many : few, count = is_table_long ? few : many;
  GenShape table = {2, {fixed(entries), fixed(width)}}, list = {1, {fixed(count)}};
  GraphNode node = gen_node(g, op, large_operand(g, dtype, &table, DATA_DISTINCT));
  DType index = chance(g, 80) ? ONE_OF(g, DType, DT_I32, DT_I64) : gen_dtype(g, INTEGERS);
  int64_t least = ONE_OF(g, int64_t, 0, 0, entries - entries / 8 - 1,
                         dtype_info[index].kind == KIND_SIGNED ? -entries : 0);
  gen_add_operand(g, &node, named(gen_input_between(g, index, &list, least, entries - 1)));
  table.axes[0] = fixed(count);
  if (op != GRAPH_GATHER)
    gen_add_operand(g, &node, named(gen_input(g, dtype, &table, DATA_FRIENDLY)));
  node.axis = 0;
  return gen_emit(g, &node);
}

// A few rows from the far end of a buffer of megabytes, as from an embedding table or a cache.
// Nothing is computed on the rest of it, so this is the cheapest way to a large offset.
ValueId large_far_rows(Generator *g, GraphOp op) {
  DType dtype = chance(g, 50) ? ONE_OF(g, DType, DT_I64, DT_F64) : large_dtype(g, MOVABLE);
  enum { MOST_ELEMENTS = 1 << 22 };
  int64_t room = at_most(gen_room(g, 1, 0), MOST_ELEMENTS), entries = large_length(g, room / 8);
  int64_t width = at_least(room / entries - below(g, 2), 1),
          count = large_side(g, at_most(entries, 32));
  GenShape table = {2, {fixed(entries), fixed(width)}};
  ValueId x = gen_input(g, dtype, &table, DATA_ROUGH);
  if (op == GRAPH_SHRINK) return gen_slice(g, x, 0, fixed(entries - count), fixed(entries));
  GenShape list = {1, {fixed(count)}};
  ValueId indices = gen_input_between(g, DT_I32, &list, entries - entries / 8 - 1, entries - 1);
  return gen_binary(g, op, x, named(indices));
}
