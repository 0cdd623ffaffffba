// `gather` and the scatters on single values.
#include "oracle/reference/exact/concrete.h"

#define MAX_HELD (INT64_C(1) << 26)

// Each index from 0, or -1 when it is out of range or unspecified.
static int64_t *read_indices(const EvalContext *eval, const FlatNode *node) {
  const FlatNode *operand = node->operands[1];
  int64_t *indices = ARENA_NEW(&eval->walk->scratch, int64_t, operand->elements);
  for (int64_t i = 0; i < operand->elements; i++) {
    Concrete x = walk_read_one(eval->walk, operand, i).value;
    Integer index = integer_of(operand->type.dtype, x.bits);
    if (index < 0) index += node->length;
    indices[i] = x.flags || index < 0 || index >= node->length ? -1 : (int64_t)index;
  }
  return indices;
}

static void gather(const EvalContext *eval, const FlatNode *node, const int64_t *indices,
                   Stored *out) {
  int64_t count = node->operands[1]->elements;
  for (int64_t i = 0; i < node->elements; i++) {
    int64_t line = i / node->columns, index = indices[line % count];
    int64_t position = (line / count * node->length + index) * node->columns + i % node->columns;
    concrete_write(eval, out,
                   index < 0 ? concrete_unspecified(eval)
                             : walk_read_one(eval->walk, node->operands[0], position).value);
  }
}

// The first term is the element itself, and the others are its updates.
static Concrete add_updates(const EvalContext *eval, const Concrete *terms, int64_t count,
                            Quad *room) {
  unsigned flags = 0;
  uint64_t bits = 0;
  ExactSum sum;
  exact_sum_start(&sum);
  for (int64_t i = 0; i < count; i++) {
    flags |= terms[i].flags;
    if (!is_float(eval->dtype))
      bits += terms[i].bits;
    else if (eval->rng)
      room[i] = terms[i].real;
    else
      exact_sum_add_quad(&sum, terms[i].real);
  }
  if (flags & IS_UNSPECIFIED) return concrete_unspecified(eval);
  if (!is_float(eval->dtype)) return (Concrete){.bits = bits & mask_of(eval->dtype)};
  if (!eval->rng) return count == 1 ? terms[0] : concrete_finish(eval, exact_sum_value(&sum), 0);
  if (eval_pick(eval, 2))
    return concrete_finish(eval, concrete_combine(eval, GRAPH_SUM, room, count), 0);
  Quad updates = concrete_round(eval, concrete_combine(eval, GRAPH_SUM, room + 1, count - 1));
  return concrete_finish(eval, quad_add_to_odd(room[0], updates), 0);
}

static void scatter(const EvalContext *eval, const FlatNode *node, const int64_t *indices,
                    Stored *out) {
  Walk *walk = eval->walk;
  int64_t count = node->operands[1]->elements;
  // Chains of the updates with one index. Entries count from 1, and 0 ends a chain.
  int64_t *first = ARENA_NEW(&walk->scratch, int64_t, node->length);
  int64_t *next = ARENA_NEW(&walk->scratch, int64_t, count + 1);
  Concrete *terms = ARENA_NEW(&walk->scratch, Concrete, count + 1);
  Quad *room = ARENA_NEW(&walk->scratch, Quad, count + 1);
  int64_t unchained = count;
  for (; unchained > 0 && indices[unchained - 1] >= 0; unchained--) {
    next[unchained] = first[indices[unchained - 1]];
    first[indices[unchained - 1]] = unchained;
  }
  for (int64_t i = 0; i < node->elements; i++) {
    int64_t line = i / node->columns, used = 0;
    terms[used++] = walk_read_one(walk, node->operands[0], i).value;
    for (int64_t entry = first[line % node->length]; entry; entry = next[entry]) {
      int64_t position =
          (line / node->length * count + entry - 1) * node->columns + i % node->columns;
      terms[used++] = walk_read_one(walk, node->operands[2], position).value;
    }
    // An exact scatter keeps the last update, as one that writes them in order does.
    Concrete result = unchained ? concrete_unspecified(eval)
                      : node->prim == PRIM_SCATTER
                          ? terms[used - 1 - (used > 1 ? eval_pick(eval, used - 1) : 0)]
                          : add_updates(eval, terms, used, room);
    concrete_write(eval, out, result);
  }
}

bool concrete_indexing(const EvalContext *eval, const FlatNode *node, Stored *out, Error *err) {
  if (!walk_can_afford(node, node->operands[1]->elements, MAX_HELD, err)) return false;
  (node->prim == PRIM_GATHER ? gather : scatter)(eval, node, read_indices(eval, node), out);
  return true;
}
