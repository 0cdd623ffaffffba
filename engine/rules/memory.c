// Loads, stores and their gates. Each rule removes an access, a selection or a division.
#include "engine/rules/rewrite.h"
#include "engine/uop/kernel.h"

static const UOp *nothing(const Match *m) {
  return uop_make(m->pool, OP_GROUP, DT_VOID, 0, NULL, 0);
}

static const UOp *value_when_off(const Match *m) { return match_get(m, 'x'); }

static const UOp *fill_by_load(const Match *m) {
  return uop_with_source(m->pool, m->node->src[1], ACCESS_VALUE, match_get(m, 'b'));
}

// Whether `value` is what the store would overwrite.
static bool is_old_value(const UOp *store, const UOp *value) {
  if (value->op != OP_LOAD || access_is_masked(value)) return false;
  const UOp *gate = value->src[ACCESS_GATE];
  return value->src[ACCESS_BUFFER] == store->src[ACCESS_BUFFER] &&
         value->src[ACCESS_INDEX] == store->src[ACCESS_INDEX] &&
         (uop_is_int(gate, 1) || gate == store->src[ACCESS_GATE]);
}

static const UOp *drop_store(const Match *m) {
  return is_old_value(m->node, m->node->src[ACCESS_VALUE]) ? nothing(m) : NULL;
}

static const UOp *gate_store(const Match *m) {
  const UOp *store = m->node, *choice = store->src[ACCESS_VALUE], *condition = choice->src[0];
  int old = is_old_value(store, choice->src[2]) ? 2 : is_old_value(store, choice->src[1]) ? 1 : 0;
  if (!old || choice->lanes > 1) return NULL;
  if (old == 1) condition = uop_unary(m->pool, OP_NOT, condition);
  return uop_store(m->pool, store->src[ACCESS_BUFFER], store->src[ACCESS_INDEX],
                   choice->src[3 - old], gate_and(m->pool, store->src[ACCESS_GATE], condition));
}

static const UOp *drop_empty_loop(const Match *m) {
  const UOp *body = m->node->src[0];
  return m->node->count == 2 && body->op == OP_GROUP && !body->count ? body : NULL;
}

static int count_divisions(Pool *pool, const UOp *index) {
  return uop_find_all(pool, index, OP_DIV).count + uop_find_all(pool, index, OP_MOD).count;
}

// What the clauses `a < x` and `x < a` of a gate leave of the range of x.
static Interval range_under(const UOpList *clauses, const UOp *x) {
  Interval range = x->range;
  for (int i = 0; i < clauses->count; i++) {
    const UOp *const *side = clauses->items[i]->src;
    if (clauses->items[i]->op != OP_LT) continue;
    if (side[0] == x) range.hi = wide_min(range.hi, side[1]->range.hi - 1);
    if (side[1] == x) range.lo = wide_max(range.lo, side[0]->range.lo + 1);
  }
  return range;
}

// The index matters only where the gate is open. There, a var with narrower bounds stands in for
// each value that the gate bounds, and more divisions fold.
static const UOp *simplify_under_gate(const Match *m) {
  Pool *pool = m->pool;
  const UOp *index = m->node->src[ACCESS_INDEX];
  if (access_is_masked(m->node) || uop_contains(index, OP_LOAD) ||
      !(uop_contains(index, OP_DIV) || uop_contains(index, OP_MOD)))
    return NULL;
  UOpList clauses = {0};
  gate_clauses(&pool->scratch, m->node->src[ACCESS_GATE], &clauses);
  NodeMap narrow = {.arena = &pool->scratch}, widen = {.arena = &pool->scratch};
  for (int i = 0; i < clauses.count; i++) {
    if (clauses.items[i]->op != OP_LT) continue;
    const UOp *x = clauses.items[i]->src[uop_is_const(clauses.items[i]->src[0])];
    Interval range = range_under(&clauses, x);
    if (x->dtype != DT_INDEX || uop_is_const(x) || range.lo > range.hi) continue;
    const UOp *stand_in = uop_var(pool, -(int64_t)x->id, (int64_t)range.lo, (int64_t)range.hi);
    node_map_put(&narrow, x, stand_in);
    node_map_put(&widen, stand_in, x);
  }
  if (!narrow.count) return NULL;
  // A stand-in inside a range's size would make it another range than the one that its loop closes.
  UOpList ranges = uop_find_all(pool, index, OP_RANGE);
  LIST_EACH (const UOp *, range, ranges)
    if (!node_map_get(&narrow, *range)) node_map_put(&narrow, *range, *range);
  const UOp *simpler = rewrite(m->rewriter, PHASE_ALGEBRA, uop_substitute(pool, index, &narrow));
  simpler = rewrite(m->rewriter, PHASE_ALGEBRA, uop_substitute(pool, simpler, &widen));
  return count_divisions(pool, simpler) < count_divisions(pool, index)
             ? uop_with_source(pool, m->node, ACCESS_INDEX, simpler)
             : NULL;
}

static const Rule memory_rules[] = {
    RULE(load_never, "load(m, i, x, false)", .build = value_when_off),
    RULE(load_fills, "where(p, load(m, i, a, p), b)", .build = fill_by_load),
    RULE(load_under_gate, "load(m, i)", .build = simplify_under_gate),
    RULE(store_never, "store(m, i, x, false)", .build = nothing),
    RULE(store_loaded, "store(m, i, load(m, i))", .build = drop_store),
    RULE(store_where, "store(m, i, where(p, x, y))", .build = gate_store),
    RULE(loop_empty, "loop(x)", .build = drop_empty_loop),
};
RULE_TABLE(memory, STORABLE | DTYPE_BIT(DT_VOID));
