#include "engine/codegen/optimise/spread.h"

#include <string.h>

#include "engine/uop/walk.h"

enum { THREADS_A_GROUP = 64 };

typedef struct {
  Pool *pool;
  const UOp *body, *loops[MAX_RANGES];
  int count;
} Loops;

static void change_kind(Loops *l, int depth, RangeKind kind) {
  const UOp *old = l->loops[depth];
  l->loops[depth] = uop_range(l->pool, range_number(old), kind, range_size(old));
  l->body = uop_replace(l->pool, l->body, old, l->loops[depth]);
}

static int unused_range_number(Pool *pool, const UOp *root) {
  UOpList ranges = uop_find_all(pool, root, OP_RANGE);
  int number = 0;
  LIST_EACH (const UOp *, range, ranges) number = (int)wide_max(number, range_number(*range) + 1);
  return number;
}

// The innermost loop gives the threads of a work group.
static void add_work_group(Loops *l, int number, int64_t threads) {
  Pool *pool = l->pool;
  const UOp *old = l->loops[l->count - 1], *size = range_size(old);
  const UOp *group =
      uop_range(pool, range_number(old), RANGE_SERIAL, index_ceil_div(pool, size, threads));
  const UOp *thread = uop_range(pool, number, RANGE_LOCAL, uop_index(pool, threads));
  const UOp *index = index_add(pool, uop_binary_int(pool, OP_MUL, group, threads), thread);
  l->body = uop_replace(pool, l->body, old, index);
  if (!uop_is_const(size) || size->arg.i % threads)
    l->body = UOP(pool, OP_IF, 0, l->body, uop_binary(pool, OP_LT, index, size));
  l->body = uop_loops(pool, l->body, &thread, 1);
  l->loops[l->count - 1] = group;
}

// The outermost loop that the threads share evenly, or else the longest.
static void add_threads(Loops *l, int threads) {
  int best = 0;
  for (int depth = 0; depth < l->count; depth++) {
    Wide size = range_size(l->loops[depth])->range.hi;
    bool is_even = size % threads == 0;
    if (is_even || size > range_size(l->loops[best])->range.hi) best = depth;
    if (is_even) break;
  }
  change_kind(l, best, RANGE_THREAD);
  const UOp *threaded = l->loops[best];
  memmove(l->loops + 1, l->loops, best * sizeof *l->loops);
  l->loops[0] = threaded;
}

const UOp *kernel_spread(Pool *pool, const Target *target, int threads, const UOp *root) {
  Loops l = {pool, .body = root};
  for (; l.body->op == OP_LOOP; l.body = l.body->src[0]) l.loops[l.count++] = l.body->src[1];
  if (!l.count) return root;
  if (target->has_grid) {
    Wide most = wide_min(THREADS_A_GROUP, target->most_local_threads);
    int64_t group = (int64_t)wide_min(range_size(l.loops[l.count - 1])->range.hi, most);
    if (group > 1) add_work_group(&l, unused_range_number(pool, root), group);
    for (int depth = 0; depth < l.count; depth++) change_kind(&l, depth, RANGE_GLOBAL);
  } else if (target->has_threads && threads > 1) {
    add_threads(&l, threads);
  }
  return uop_loops(pool, l.body, l.loops, l.count);
}
