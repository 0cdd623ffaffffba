// The vocabulary of kernels: ranges, buffers, loads and stores.
#pragma once

#include "engine/uop/uop.h"

#define RANGE_KINDS(X) /* name, spelling */                                                \
  X(SERIAL, "serial")                                                                      \
  X(THREAD, "thread") /* shared among CPU threads */                                       \
  X(GLOBAL, "global") /* one work group an iteration */                                    \
  X(LOCAL, "local")   /* one thread of a work group an iteration; they meet at barriers */ \
  X(UPCAST, "upcast") /* written out, each copy with its own accumulator */                \
  X(UNROLL, "unroll") /* written out, all copies into one accumulator */                   \
  X(VECTOR, "vector") /* an upcast whose copies are the lanes of a vector */

typedef enum {
#define X(name, spelling) RANGE_##name,
  RANGE_KINDS(X)
#undef X
} RangeKind;

typedef enum {
  SPACE_GLOBAL,   // a kernel's argument
  SPACE_SHARED,   // one for each work group, or for each CPU thread
  SPACE_REGISTER, // one for each thread
} Space;

enum { ACCESS_BUFFER, ACCESS_INDEX, ACCESS_VALUE, ACCESS_GATE, ACCESS_FIRST_LANE, ACCESS_END_LANE };

const UOp *uop_range(Pool *pool, int number, RangeKind kind, const UOp *size);
const UOp *uop_buffer(Pool *pool, Space space, int slot, DType dtype, const UOp *elements);
// A NULL gate is always open. A gated load that is off gives 0.
const UOp *uop_load(Pool *pool, const UOp *buffer, const UOp *index, const UOp *gate);
const UOp *uop_store(Pool *pool, const UOp *buffer, const UOp *index, const UOp *value,
                     const UOp *gate);
// `body` inside the ranges, the first of them outermost.
const UOp *uop_loops(Pool *pool, const UOp *body, const UOp *const *ranges, int count);
const UOp *uop_reduce(Pool *pool, Op op, const UOp *term, const UOp *const *ranges, int count);

// Index arithmetic that leaves out what does nothing: adding 0, scaling by 1, an open gate.
const UOp *index_add(Pool *pool, const UOp *a, const UOp *b);
const UOp *index_mul(Pool *pool, const UOp *a, const UOp *b);
const UOp *gate_and(Pool *pool, const UOp *a, const UOp *b);
const UOp *index_ceil_div(Pool *pool, const UOp *size, int64_t amount);
// Appends the operands of a chain of `and`s; nothing for an open gate.
void gate_clauses(Arena *arena, const UOp *gate, UOpList *clauses);

static inline int range_number(const UOp *range) { return range->arg.u & 255; }
static inline RangeKind range_kind(const UOp *range) { return (RangeKind)(range->arg.u >> 8); }
static inline const UOp *range_size(const UOp *range) { return range->src[0]; }
static inline RangeSet range_bit(const UOp *range) {
  return (RangeSet)1 << range_number(range) % MAX_RANGES;
}
static inline bool range_is_parallel(const UOp *range) {
  return range_kind(range) >= RANGE_THREAD && range_kind(range) <= RANGE_LOCAL;
}
static inline bool range_is_written_out(const UOp *range) {
  return range_kind(range) >= RANGE_UPCAST;
}
static inline bool uop_depends_on(const UOp *node, const UOp *range) {
  return node->ranges & range_bit(range);
}

static inline Space buffer_space(const UOp *buffer) { return (Space)(buffer->arg.u & 3); }
static inline int buffer_slot(const UOp *buffer) { return (int)(buffer->arg.u >> 2); }

// The BUFFER that a load, a store or an AFTER refers to.
static inline const UOp *buffer_of(const UOp *node) {
  while (node->op == OP_AFTER || node->op == OP_LOAD || node->op == OP_STORE) node = node->src[0];
  return node;
}

static inline bool access_is_masked(const UOp *access) { return access->count > ACCESS_END_LANE; }
