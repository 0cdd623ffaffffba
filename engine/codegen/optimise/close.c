// Turns an optimised nest back into a kernel.
#include <string.h>

#include "engine/codegen/optimise/nest.h"
#include "engine/uop/walk.h"

// The outermost local range runs fastest from thread to thread. That must be the lanes of the warp,
// and after them the last axis, along which addresses are neighbours.
static void order_local_loops(Nest *nest) {
  const UOp *loops[MAX_RANGES];
  int count = 0, first = 0, end;
  while (first < nest->loop_count && range_kind(nest->loops[first]) < RANGE_LOCAL)
    loops[count++] = nest->loops[first++];
  for (end = first; end < nest->loop_count && range_kind(nest->loops[end]) == RANGE_LOCAL;) end++;
  if (nest->lanes) loops[count++] = nest->lanes;
  for (int depth = end - 1; depth >= first; depth--)
    if (nest->loops[depth] != nest->lanes) loops[count++] = nest->loops[depth];
  while (end < nest->loop_count) loops[count++] = nest->loops[end++];
  memcpy(nest->loops, loops, count * sizeof *loops);
  nest->loop_count = count;
}

// Each iteration of the plain loops around all the rest becomes a work group.
static const UOp *spread_over_grid(Pool *pool, const UOp *root) {
  NodeMap global = {.arena = &pool->scratch};
  for (const UOp *loop = root; loop->op == OP_LOOP && range_kind(loop->src[1]) == RANGE_SERIAL;
       loop = loop->src[0]) {
    const UOp *range = loop->src[1];
    node_map_put(&global, range,
                 uop_range(pool, range_number(range), RANGE_GLOBAL, range_size(range)));
  }
  return uop_substitute(pool, root, &global);
}

const UOp *nest_close(const Nest *nest) {
  Nest closing = *nest;
  Pool *pool = nest->pool;
  if (nest->lanes && !nest->fragment.rows) // every lane has the result, and the first stores it
    closing.store =
        uop_with_source(pool, nest->store, ACCESS_GATE,
                        gate_and(pool, nest->store->src[ACCESS_GATE], nest_first_lane(nest)));
  order_local_loops(&closing);
  if (nest->is_tiled) nest_lower_tiles(&closing);
  const UOp *root = nest_close_grouped(&closing);
  if (!root) {
    nest_lower_warp(&closing);
    root = nest_close_staged(&closing);
  }
  return nest->target->has_grid ? spread_over_grid(pool, root) : root;
}
