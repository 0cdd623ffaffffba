// Writes vectors out lane by lane, since the formulas that follow are for scalars.
#include "engine/codegen/decompose/formula.h"
#include "engine/codegen/decompose/passes.h"
#include "engine/uop/kernel.h"

static const UOp *access_in_lane(Pool *pool, const UOp *access, const UOp *const *src, int lane) {
  const UOp *gate = src[ACCESS_GATE];
  if (access_is_masked(access)) {
    gate = gate_and(pool, gate, LE(src[ACCESS_FIRST_LANE], lane));
    gate = gate_and(pool, gate, NOT(LE(src[ACCESS_END_LANE], lane)));
  }
  const UOp *index = ADD(src[ACCESS_INDEX], lane);
  return UOP(pool, access->op, 0, src[ACCESS_BUFFER], index, src[ACCESS_VALUE]->src[lane], gate);
}

static const UOp *in_lane(Pool *pool, const UOp *node, const UOp *const *src, int lane) {
  if (node->op == OP_LANES) return src[lane];
  if (node->op == OP_SPLAT) return src[0];
  if (!op_is(node->op, IS_ALU)) return access_in_lane(pool, node, src, lane);
  const UOp *operands[3];
  for (int i = 0; i < node->count; i++) operands[i] = src[i]->src[lane];
  return uop_rebuild(pool, node, operands);
}

const UOp *scalarise_node(void *context, const UOp *node, const UOp *const *src) {
  Pool *pool = ((Decomposer *)context)->pool;
  if (node->op == OP_LANE) return src[0]->src[node->arg.i];
  int count = node->op == OP_STORE ? node->src[ACCESS_VALUE]->lanes : node->lanes;
  if (count == 1) return rebuild_awaiting_parts(pool, node, src);
  const UOp *lanes[MAX_LANES];
  for (int lane = 0; lane < count; lane++) lanes[lane] = in_lane(pool, node, src, lane);
  return node->op == OP_STORE ? store_parts(pool, lanes, count)
                              : uop_make(pool, OP_LANES, DT_VOID, 0, lanes, count);
}
