#include "engine/schedule/sequence.h"

Sequence sequence_new(Pool *pool, const UOpList *ranges) {
  Sequence s = {.pool = pool};
  for (int i = 0; i < ranges->count; i++) LIST_PUSH(&pool->scratch, &s.ranges, ranges->items[i]);
  return s;
}

Sequence sequence_inside(const Sequence *outer, const UOp *range) {
  Sequence s = sequence_new(outer->pool, &outer->ranges);
  if (range->op == OP_RANGE) LIST_PUSH(&s.pool->scratch, &s.ranges, range);
  s.last = outer->last;
  return s;
}

static const UOp *current(const Sequence *s, const UOp *buffer) {
  const UOp *src[2 + MAX_RANGES] = {buffer, s->last};
  int count = s->last ? 2 : 1;
  for (int i = 0; i < s->ranges.count; i++) src[count++] = s->ranges.items[i];
  return uop_make(s->pool, OP_AFTER, DT_VOID, 0, src, count);
}

const UOp *sequence_load(const Sequence *s, const UOp *buffer, const UOp *index, const UOp *gate) {
  return uop_load(s->pool, current(s, buffer), index, gate);
}

const UOp *sequence_store(const Sequence *s, const UOp *buffer, const UOp *index, const UOp *value,
                          const UOp *gate) {
  return uop_store(s->pool, current(s, buffer), index, value, gate);
}

void sequence_add(Sequence *s, const UOp *statement, const UOp *const *ranges, int count) {
  for (int i = count - 1; i >= 0; i--)
    if (ranges[i]->op == OP_RANGE) statement = uop_loops(s->pool, statement, &ranges[i], 1);
  LIST_PUSH(&s->pool->scratch, &s->statements, statement);
  s->last = statement;
}

const UOp *sequence_close(const Sequence *s) {
  return uop_make(s->pool, OP_GROUP, DT_VOID, 0, s->statements.items, s->statements.count);
}
