// One pass of a stable merge sort. The positions come in sorted runs, and each pair of runs becomes
// one. The merged run is cut into chunks that can be made in parallel: a binary search along the
// merge path finds where a chunk starts in both runs.
#include "engine/schedule/kernels.h"
#include "engine/schedule/sequence.h"

enum { CHUNK = 64 };
enum { MERGE_ORDER, MERGE_KEYS, MERGE_RUN, MERGE_KEPT };

typedef struct {
  const UOp *begin, *length; // along the axis, of the part that is kept
} Run;

typedef struct {
  Builder *b;
  int axis;
  Position row;
  Run first, second;
  int64_t longest;  // of the two
  const UOp *taken; // a register: how many have come from the first run
} Merge;

static const UOp *clamped(Pool *pool, const UOp *index, const UOp *most) {
  return uop_binary_int(pool, OP_MAX, uop_binary(pool, OP_MIN, index, most), 0);
}

static Run run_at(const Merge *m, const UOp *begin) {
  Pool *pool = m->b->pool;
  const UOp *left = uop_binary(pool, OP_SUB, builder_size(m->b, m->b->root, m->axis), begin);
  return (Run){begin, clamped(pool, left, uop_index(pool, m->longest))};
}

static const UOp *element(const Merge *m, int source, const UOp *at, const UOp *gate) {
  Position p = m->row;
  p.at[m->axis] = at, p.gate = gate;
  return builder_element(m->b, m->b->root->src[source], &p);
}

typedef struct {
  const UOp *exists, *position, *key;
} Entry;

static Entry entry_of(const Merge *m, Run run, const UOp *i) {
  Pool *pool = m->b->pool;
  const UOp *not_before = uop_binary(pool, OP_LE, m->b->zero, i);
  Entry e = {.exists = gate_and(pool, not_before, uop_binary(pool, OP_LT, i, run.length))};
  e.position = element(m, MERGE_ORDER, index_add(pool, run.begin, i), e.exists);
  const UOp *last = uop_binary_int(pool, OP_ADD, builder_size(m->b, m->b->root, m->axis), -1);
  e.key = element(m, MERGE_KEYS, clamped(pool, uop_cast(pool, e.position, DT_INDEX), last),
                  uop_bool(pool, true));
  return e;
}

// The first run wins a tie, which keeps the sort stable.
static const UOp *goes_first(Pool *pool, Entry first, Entry second) {
  const UOp *is_alone = uop_unary(pool, OP_NOT, second.exists);
  const UOp *leads = uop_binary(pool, OP_LE, first.key, second.key);
  return uop_binary(pool, OP_AND, first.exists, uop_binary(pool, OP_OR, is_alone, leads));
}

static const UOp *load_taken(const Merge *m, const Sequence *s) {
  Pool *pool = m->b->pool;
  const UOp *taken = uop_cast(pool, sequence_load(s, m->taken, m->b->zero, NULL), DT_INDEX);
  return clamped(pool, taken, uop_index(pool, m->longest));
}

static const UOp *store_taken(const Merge *m, const Sequence *s, const UOp *taken) {
  return sequence_store(s, m->taken, m->b->zero, uop_cast(s->pool, taken, m->taken->dtype), NULL);
}

// Finds, bit by bit, how many of the first `done` results come from the first run. At least `more`
// do when the last of those goes before the entry that would be next in the second run.
static void find_start(const Merge *m, Sequence *chunk, const UOp *done) {
  Pool *pool = m->b->pool;
  int bits = 64 - __builtin_clzll(m->longest);
  const UOp *step = builder_range(m->b, RANGE_SERIAL, uop_index(pool, bits));
  Sequence body = sequence_inside(chunk, step);
  const UOp *taken = load_taken(m, &body);
  const UOp *bit = uop_binary(pool, OP_SHR, uop_index(pool, INT64_C(1) << (bits - 1)), step);
  const UOp *more = uop_binary(pool, OP_ADD, taken, bit);
  Entry first = entry_of(m, m->first, uop_binary_int(pool, OP_ADD, more, -1));
  Entry second = entry_of(m, m->second, uop_binary(pool, OP_SUB, done, more));
  const UOp *fits = uop_binary(pool, OP_LE, more, done);
  fits = uop_binary(pool, OP_AND, fits, goes_first(pool, first, second));
  SEQUENCE_ADD(chunk, store_taken(m, &body, uop_where(pool, fits, more, taken)), step);
}

static void merge_chunk(const Merge *m, Sequence *chunk, const UOp *start, int64_t steps) {
  Builder *b = m->b;
  Pool *pool = b->pool;
  const UOp *step = builder_range(b, RANGE_SERIAL, uop_index(pool, steps));
  Sequence body = sequence_inside(chunk, step);
  const UOp *done = index_add(pool, start, step), *taken = load_taken(m, &body);
  Entry first = entry_of(m, m->first, taken);
  Entry second = entry_of(m, m->second, uop_binary(pool, OP_SUB, done, taken));
  const UOp *is_first = goes_first(pool, first, second);
  Position to = m->row;
  to.at[m->axis] = index_add(pool, m->first.begin, done);
  to.gate = uop_binary(pool, OP_LT, to.at[m->axis], builder_size(b, b->root, m->axis));
  const UOp *index = builder_output_index(b, &to), *output = builder_output(b);
  const UOp *result = uop_store(
      pool, output, index, uop_where(pool, is_first, first.position, second.position), to.gate);
  const UOp *advance =
      store_taken(m, &body, uop_binary(pool, OP_ADD, taken, uop_cast(pool, is_first, DT_INDEX)));
  SEQUENCE_ADD(chunk, UOP(pool, OP_GROUP, 0, result, advance), step);
}

RangedKernel kernel_of_merge(Builder *b) {
  Pool *pool = b->pool;
  const UOp *root = b->root;
  int64_t run = root->src[MERGE_RUN]->arg.i, kept = root->src[MERGE_KEPT]->arg.i;
  int64_t merged = (int64_t)wide_min(2 * run, kept), steps = (int64_t)wide_min(merged, CHUNK);
  Merge m = {b, (int)root->arg.i, .longest = (int64_t)wide_min(run, kept),
             .taken = uop_buffer(pool, SPACE_REGISTER, 0, root->dtype, uop_index(pool, 1))};
  UOpList ranges = {0};
  m.row = builder_open(b, root, ~(1U << m.axis), &ranges);
  const UOp *pair =
      builder_range(b, RANGE_SERIAL, index_ceil_div(pool, builder_size(b, root, m.axis), 2 * run));
  const UOp *part =
      builder_range(b, RANGE_SERIAL, index_ceil_div(pool, uop_index(pool, merged), steps));
  if (pair != b->zero) LIST_PUSH(&pool->scratch, &ranges, pair);
  if (part != b->zero) LIST_PUSH(&pool->scratch, &ranges, part);
  m.first = run_at(&m, index_mul(pool, pair, uop_index(pool, 2 * run)));
  m.second = run_at(&m, uop_binary_int(pool, OP_ADD, m.first.begin, run));

  Sequence chunk = sequence_new(pool, &ranges);
  const UOp *start = index_mul(pool, part, uop_index(pool, steps));
  sequence_add(&chunk, store_taken(&m, &chunk, b->zero), NULL, 0);
  if (part != b->zero) find_start(&m, &chunk, start);
  merge_chunk(&m, &chunk, start, steps);
  return builder_to_kernel(b, sequence_close(&chunk), &ranges);
}
