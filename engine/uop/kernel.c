#include "engine/uop/kernel.h"

#include <string.h>

const UOp *uop_range(Pool *pool, int number, RangeKind kind, const UOp *size) {
  CHECK(number < MAX_RANGES, "a kernel has more than %d ranges", MAX_RANGES);
  return UOP(pool, OP_RANGE, number | kind << 8, size);
}

const UOp *uop_buffer(Pool *pool, Space space, int slot, DType dtype, const UOp *elements) {
  return uop_make(pool, OP_BUFFER, dtype, space | (int64_t)slot << 2, &elements, 1);
}

const UOp *uop_load(Pool *pool, const UOp *buffer, const UOp *index, const UOp *gate) {
  const UOp *zero = uop_const(pool, buffer->dtype, (Scalar){0});
  return UOP(pool, OP_LOAD, 0, buffer, index, zero, gate ? gate : uop_bool(pool, true));
}

const UOp *uop_store(Pool *pool, const UOp *buffer, const UOp *index, const UOp *value,
                     const UOp *gate) {
  return UOP(pool, OP_STORE, 0, buffer, index, value, gate ? gate : uop_bool(pool, true));
}

const UOp *uop_loops(Pool *pool, const UOp *body, const UOp *const *ranges, int count) {
  for (int i = count - 1; i >= 0; i--) body = UOP(pool, OP_LOOP, 0, body, ranges[i]);
  return body;
}

const UOp *uop_reduce(Pool *pool, Op op, const UOp *term, const UOp *const *ranges, int count) {
  if (count == 0)
    return term->op == OP_PRODUCT ? uop_binary(pool, OP_MUL, term->src[0], term->src[1]) : term;
  const UOp *src[1 + MAX_RANGES] = {term};
  memcpy(src + 1, ranges, count * sizeof *ranges);
  return uop_make(pool, OP_REDUCE, DT_VOID, reduce_arg(op, 0), src, 1 + count);
}

const UOp *index_add(Pool *pool, const UOp *a, const UOp *b) {
  return uop_is_int(a, 0) ? b : uop_is_int(b, 0) ? a : uop_binary(pool, OP_ADD, a, b);
}

const UOp *index_mul(Pool *pool, const UOp *a, const UOp *b) {
  if (uop_is_int(a, 0) || uop_is_int(b, 1)) return a;
  if (uop_is_int(b, 0) || uop_is_int(a, 1)) return b;
  int64_t product;
  if (uop_is_const(a) && uop_is_const(b) && !__builtin_mul_overflow(a->arg.i, b->arg.i, &product))
    return uop_index(pool, product);
  return uop_binary(pool, OP_MUL, a, b);
}

const UOp *index_ceil_div(Pool *pool, const UOp *size, int64_t amount) {
  if (uop_is_const(size)) return uop_index(pool, (size->arg.i + amount - 1) / amount);
  return uop_binary_int(pool, OP_DIV, uop_binary_int(pool, OP_ADD, size, amount - 1), amount);
}

const UOp *gate_and(Pool *pool, const UOp *a, const UOp *b) {
  return uop_is_int(a, 1) ? b : uop_is_int(b, 1) ? a : uop_binary(pool, OP_AND, a, b);
}

void gate_clauses(Arena *arena, const UOp *gate, UOpList *clauses) {
  // Past this many, the rest stays one clause: `and`s that share operands could be exponential.
  enum { MOST_CLAUSES = 64 };
  if (gate->op == OP_AND && clauses->count < MOST_CLAUSES) {
    gate_clauses(arena, gate->src[0], clauses);
    gate_clauses(arena, gate->src[1], clauses);
  } else if (!uop_is_int(gate, 1)) {
    LIST_PUSH(arena, clauses, gate);
  }
}
