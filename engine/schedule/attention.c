// Attention as one kernel, with an online softmax. A tile of queries meets the keys a block at a
// time, and keeps a running maximum, total and weighted sum, so no more than a block of scores
// exists at once.
//
// The lanes of a vector are queries. The softmax then needs no work across lanes, and both products
// multiply vectors by single elements of k and v, which need no packing. A GPU thread has one
// query.
#include <math.h>

#include "engine/schedule/kernels.h"
#include "engine/schedule/sequence.h"

// Four rows of up to four vectors fill half of the registers with accumulators.
enum { KEYS_A_BLOCK = 64, ROWS = 4, REGISTERS_A_VECTOR = 8 };

typedef struct {
  Builder *b;
  Pool *pool;
  const UOp *const *src;
  DType dtype;
  int last; // axis
  Position batch;
  int64_t queries, keys, most_rows; // of a tile; of a block; that a product makes together
  const UOp *first_query, *first_key;
  const UOp *vector, *lane, *slot; // a query's place in its tile, where those are written out
  int register_count;
  // Each of these has a row of `queries` elements for each of its columns or keys.
  const UOp *q, *positions, *scores, *maximum, *previous, *factor, *total, *sum;
} Attention;

static const UOp *loop(Attention *a, RangeKind kind, int64_t size) {
  return builder_range(a->b, kind, uop_index(a->pool, size));
}

static const UOp *scaled_sum(Attention *a, const UOp *outer, int64_t stride, const UOp *inner) {
  return index_add(a->pool, index_mul(a->pool, outer, uop_index(a->pool, stride)), inner);
}

static const UOp *rows_of(Attention *a, DType dtype, int64_t rows) {
  return uop_buffer(a->pool, SPACE_REGISTER, a->register_count++, dtype,
                    uop_index(a->pool, rows * a->queries));
}

// A row of one of the tile's buffers, as the statements so far leave it. NULL is the only row.
static const UOp *get(Attention *a, const Sequence *s, const UOp *buffer, const UOp *row) {
  return sequence_load(s, buffer, scaled_sum(a, row ? row : a->b->zero, a->queries, a->slot), NULL);
}

// Some rows that one loop counts, of which `inner` are written out.
typedef struct {
  const UOp *outer, *inner, *row;
} Rows;

static Rows rows_open(Attention *a, int64_t count, int64_t most_written_out) {
  int64_t written_out = most_written_out;
  while (count % written_out) written_out--;
  Rows rows = {.outer = loop(a, RANGE_SERIAL, count / written_out)};
  rows.inner = loop(a, RANGE_UPCAST, written_out);
  rows.row = scaled_sum(a, rows.outer, written_out, rows.inner);
  return rows;
}

static void set_rows(Attention *a, Sequence *s, const UOp *buffer, Rows rows, const UOp *value) {
  const UOp *index = scaled_sum(a, rows.row, a->queries, a->slot);
  SEQUENCE_ADD(s, sequence_store(s, buffer, index, value, NULL), rows.outer, rows.inner, a->vector,
               a->lane);
}

static void set(Attention *a, Sequence *s, const UOp *buffer, const UOp *value) {
  set_rows(a, s, buffer, rows_open(a, 1, 1), value);
}

static int64_t width_of(const Attention *a, int source) {
  return uop_size(a->src[source], a->last)->arg.i;
}

// Whether a query or a key exists. Only the last tile or block can have spare ones.
static const UOp *exists(Attention *a, int source, const UOp *row) {
  const UOp *size = builder_size(a->b, a->src[source], a->last - 1);
  int64_t step = source == ATTEND_Q ? a->queries : a->keys;
  return uop_is_const(size) && size->arg.i % step == 0 ? uop_bool(a->pool, true)
                                                       : uop_binary(a->pool, OP_LT, row, size);
}

static Position position_at(const Attention *a, const UOp *row, const UOp *column,
                            const UOp *gate) {
  Position p = a->batch;
  p.at[a->last - 1] = row, p.at[a->last] = column, p.gate = gate;
  return p;
}

static const UOp *operand(Attention *a, int source, const UOp *row, const UOp *column) {
  Position p = position_at(a, row, column, exists(a, source, row));
  return builder_element(a->b, a->src[source], &p);
}

static const UOp *reduced(Attention *a, Op op, const UOp *term, const UOp *range) {
  return uop_reduce(a->pool, op, term, &range, range->op == OP_RANGE);
}

static const UOp *number(Attention *a, double value) { return uop_float(a->pool, a->dtype, value); }

static void start_tile(Attention *a, Sequence *tile) {
  const UOp *slot = loop(a, RANGE_SERIAL, a->queries);
  const UOp *column = loop(a, RANGE_SERIAL, width_of(a, ATTEND_Q));
  const UOp *query = index_add(a->pool, a->first_query, slot);
  const UOp *index = scaled_sum(a, column, a->queries, slot);
  const UOp *element = operand(a, ATTEND_Q, query, column);
  SEQUENCE_ADD(tile, sequence_store(tile, a->q, index, element, NULL), slot, column);
  // Indices are never vectors, so the causal mask compares integers that come from memory.
  if (a->b->root->arg.i) {
    const UOp *position = uop_cast(a->pool, query, a->positions->dtype);
    SEQUENCE_ADD(tile, sequence_store(tile, a->positions, slot, position, NULL), slot);
  }
  set(a, tile, a->maximum, number(a, -INFINITY));
  set(a, tile, a->total, number(a, 0));
  set_rows(a, tile, a->sum, rows_open(a, width_of(a, ATTEND_V), 1), number(a, 0));
}

static const UOp *masked(Attention *a, const Sequence *block, const UOp *score, const UOp *key) {
  Pool *pool = a->pool;
  const UOp *hidden = number(a, -INFINITY), *has_key = exists(a, ATTEND_K, key);
  if (!uop_is_int(a->src[ATTEND_MASK], 1)) {
    const UOp *query = index_add(pool, a->first_query, a->slot);
    Position p = position_at(a, query, key, gate_and(pool, exists(a, ATTEND_Q, query), has_key));
    const UOp *mask = builder_element(a->b, a->src[ATTEND_MASK], &p);
    score = mask->dtype == DT_BOOL ? uop_where(pool, mask, score, hidden)
                                   : uop_binary(pool, OP_ADD, score, mask);
  }
  if (a->b->root->arg.i) {
    const UOp *query = get(a, block, a->positions, NULL);
    const UOp *is_past = uop_binary(pool, OP_LE, uop_cast(pool, key, query->dtype), query);
    score = uop_where(pool, is_past, score, hidden);
  }
  return uop_is_int(has_key, 1) ? score : uop_where(pool, has_key, score, hidden);
}

static void score_block(Attention *a, Sequence *block) {
  Pool *pool = a->pool;
  Rows keys = rows_open(a, a->keys, a->most_rows);
  const UOp *key = index_add(pool, a->first_key, keys.row), *cap = a->src[ATTEND_SOFTCAP];
  const UOp *column = loop(a, RANGE_SERIAL, width_of(a, ATTEND_Q));
  const UOp *q = get(a, block, a->q, column), *k = operand(a, ATTEND_K, key, column);
  const UOp *score = reduced(a, OP_ADD, uop_binary(pool, OP_PRODUCT, q, k), column);
  score = uop_binary(pool, OP_MUL, score, a->src[ATTEND_SCALE]);
  if (cap->arg.f != 0)
    score = uop_binary(pool, OP_MUL, uop_unary(pool, OP_TANH, uop_binary(pool, OP_DIV, score, cap)),
                       cap);
  set_rows(a, block, a->scores, keys, masked(a, block, score, key));
}

// exp(x - maximum). While every score so far is hidden, the maximum is -inf and 0 stands in for it.
static const UOp *weight(Attention *a, const Sequence *block, const UOp *x) {
  Pool *pool = a->pool;
  const UOp *maximum = get(a, block, a->maximum, NULL);
  const UOp *is_unset = uop_binary(pool, OP_EQ, maximum, number(a, -INFINITY));
  const UOp *shift = uop_where(pool, is_unset, number(a, 0), maximum);
  return uop_unary(pool, OP_EXP, uop_binary(pool, OP_SUB, x, shift));
}

// Turns the scores into weights, and finds the factor for what was weighed by the old maximum.
static void weigh_block(Attention *a, Sequence *block) {
  set(a, block, a->previous, get(a, block, a->maximum, NULL));
  const UOp *key = loop(a, RANGE_SERIAL, a->keys);
  const UOp *highest = reduced(a, OP_MAX, get(a, block, a->scores, key), key);
  set(a, block, a->maximum, uop_binary(a->pool, OP_MAX, get(a, block, a->previous, NULL), highest));
  set(a, block, a->factor, weight(a, block, get(a, block, a->previous, NULL)));
  Rows keys = rows_open(a, a->keys, 1);
  set_rows(a, block, a->scores, keys, weight(a, block, get(a, block, a->scores, keys.row)));
}

static void rescale_and_add(Attention *a, Sequence *block, const UOp *buffer, Rows rows,
                            const UOp *more) {
  const UOp *old = get(a, block, buffer, rows.row), *factor = get(a, block, a->factor, NULL);
  set_rows(a, block, buffer, rows, UOP(a->pool, OP_MULACC, 0, old, factor, more));
}

static void add_block(Attention *a, Sequence *block) {
  const UOp *key = loop(a, RANGE_SERIAL, a->keys);
  const UOp *total = reduced(a, OP_ADD, get(a, block, a->scores, key), key);
  rescale_and_add(a, block, a->total, rows_open(a, 1, 1), total);

  Rows columns = rows_open(a, width_of(a, ATTEND_V), a->most_rows);
  key = loop(a, RANGE_SERIAL, a->keys);
  const UOp *v = operand(a, ATTEND_V, index_add(a->pool, a->first_key, key), columns.row);
  const UOp *term = uop_binary(a->pool, OP_PRODUCT, get(a, block, a->scores, key), v);
  rescale_and_add(a, block, a->sum, columns, reduced(a, OP_ADD, term, key));
}

static void attend_to_keys(Attention *a, Sequence *tile) {
  Pool *pool = a->pool;
  const UOp *keys = builder_size(a->b, a->src[ATTEND_K], a->last - 1);
  const UOp *range = builder_range(a->b, RANGE_SERIAL, index_ceil_div(pool, keys, a->keys));
  a->first_key = scaled_sum(a, range, a->keys, a->b->zero);
  Sequence block = sequence_inside(tile, range);
  score_block(a, &block);
  weigh_block(a, &block);
  add_block(a, &block);
  const UOp *body = sequence_close(&block);
  if (a->b->root->arg.i && range->op == OP_RANGE) {
    const UOp *end = uop_binary_int(pool, OP_ADD, a->first_query, a->queries);
    body = UOP(pool, OP_IF, 0, body, uop_binary(pool, OP_LT, a->first_key, end));
  }
  SEQUENCE_ADD(tile, body, range);
}

static void finish_tile(Attention *a, Sequence *tile) {
  const UOp *slot = loop(a, RANGE_SERIAL, a->queries);
  const UOp *column = loop(a, RANGE_SERIAL, width_of(a, ATTEND_V));
  const UOp *query = index_add(a->pool, a->first_query, slot);
  const UOp *sum = sequence_load(tile, a->sum, scaled_sum(a, column, a->queries, slot), NULL);
  const UOp *mean = uop_binary(a->pool, OP_DIV, sum, sequence_load(tile, a->total, slot, NULL));
  Position p = position_at(a, query, column, exists(a, ATTEND_Q, query));
  const UOp *index = builder_output_index(a->b, &p);
  SEQUENCE_ADD(tile, uop_store(a->pool, builder_output(a->b), index, mean, p.gate), slot, column);
}

static void choose_tile(Attention *a, VectorUnit unit) {
  Wide queries = uop_size(a->src[ATTEND_Q], a->last - 1)->range.hi;
  int64_t lanes = 1, vectors = 1;
  while (lanes < queries && 2 * lanes * dtype_bytes(a->dtype) <= unit.bytes) lanes *= 2;
  while (lanes > 1 && vectors * lanes < queries && vectors < unit.registers / REGISTERS_A_VECTOR)
    vectors++;
  a->queries = vectors * lanes;
  a->keys = (int64_t)wide_min(uop_size(a->src[ATTEND_K], a->last - 1)->range.hi, KEYS_A_BLOCK);
  a->most_rows = vectors > 1 ? ROWS : 1;
  a->vector = loop(a, RANGE_UPCAST, vectors);
  a->lane = loop(a, RANGE_VECTOR, lanes);
  a->slot = scaled_sum(a, a->vector, lanes, a->lane);
}

static void declare_buffers(Attention *a) {
  Wide longest = wide_max(uop_size(a->src[ATTEND_Q], a->last - 1)->range.hi,
                          uop_size(a->src[ATTEND_K], a->last - 1)->range.hi);
  a->positions = rows_of(a, longest < INT32_MAX / 2 ? DT_I32 : DT_I64, 1);
  a->q = rows_of(a, a->dtype, width_of(a, ATTEND_Q));
  a->scores = rows_of(a, a->dtype, a->keys);
  a->sum = rows_of(a, a->dtype, width_of(a, ATTEND_V));
  const UOp **single[] = {&a->maximum, &a->previous, &a->factor, &a->total};
  for (int i = 0; i < COUNT_OF(single); i++) *single[i] = rows_of(a, a->dtype, 1);
}

RangedKernel kernel_of_attention(Builder *b, VectorUnit vectors) {
  const UOp *root = b->root;
  Attention a = {b, b->pool, root->src, root->dtype, .last = uop_rank(root) - 1};
  UOpList ranges = {0};
  a.batch = builder_open(b, root, (1U << (a.last - 1)) - 1, &ranges);
  choose_tile(&a, vectors);
  declare_buffers(&a);
  const UOp *tiles = index_ceil_div(b->pool, builder_size(b, root, a.last - 1), a.queries);
  const UOp *range = builder_range(b, RANGE_SERIAL, tiles);
  if (range != b->zero) LIST_PUSH(&b->pool->scratch, &ranges, range);
  a.first_query = scaled_sum(&a, range, a.queries, b->zero);

  Sequence tile = sequence_new(b->pool, &ranges);
  start_tile(&a, &tile);
  attend_to_keys(&a, &tile);
  finish_tile(&a, &tile);
  return builder_to_kernel(b, sequence_close(&tile), &ranges);
}
