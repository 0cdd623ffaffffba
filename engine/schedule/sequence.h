// Statements that run one after another, in each iteration of some loops. A kernel that carries
// values from one iteration to the next keeps them in memory, and reaches it through these
// functions, so that no pass can move an access across a statement or out of a loop.
#pragma once

#include "engine/uop/kernel.h"

typedef struct {
  Pool *pool;
  UOpList ranges; // of every loop around it
  UOpList statements;
  const UOp *last; // the statement that ran last, here or before the loops; or NULL
} Sequence;

Sequence sequence_new(Pool *pool, const UOpList *ranges);
// The body of a loop over `range`, which comes after the statements that `outer` has so far.
Sequence sequence_inside(const Sequence *outer, const UOp *range);

// These see the buffer as the statements so far leave it.
const UOp *sequence_load(const Sequence *s, const UOp *buffer, const UOp *index, const UOp *gate);
const UOp *sequence_store(const Sequence *s, const UOp *buffer, const UOp *index, const UOp *value,
                          const UOp *gate);

// Adds the statement inside loops over `ranges`, the first of them outermost. One that is no range
// stands for an axis of size 1, and gets no loop.
void sequence_add(Sequence *s, const UOp *statement, const UOp *const *ranges, int count);
#define SEQUENCE_ADD(s, statement, ...) \
  sequence_add(s, statement, (const UOp *[]){__VA_ARGS__}, COUNT_OF(((const UOp *[]){__VA_ARGS__})))

const UOp *sequence_close(const Sequence *s);
