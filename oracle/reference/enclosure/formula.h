// What the two ways to enclose a formula's elementwise steps share.
#pragma once

#include "oracle/reference/enclosure/enclose.h"

static inline bool is_usual(Enclosure x) { return !x.flags && x.lo <= x.hi; }
static inline bool is_zero(Enclosure x) { return !has_ordinary(x) && !(x.flags & ~MAY_BE_ZERO); }
static inline bool is_power_of_two(Enclosure x) {
  return !x.flags & (x.lo == x.hi) & !(bits_of_double(x.lo) << 12);
}

// Such a step rounds in no grouping, so a neutral scale or bias leaves a probe exact.
static inline bool is_exact_step(GraphOp op, Enclosure a, Enclosure b) {
  if (op == GRAPH_ADD || op == GRAPH_SUB) return is_zero(a) || is_zero(b);
  return (op == GRAPH_MUL && is_power_of_two(a)) ||
         ((op == GRAPH_MUL || op == GRAPH_DIV) && is_power_of_two(b));
}

static inline bool is_constant(const FlatNode *x) {
  while (x->prim == PRIM_VIEW || (x->prim == PRIM_MAP && x->op == GRAPH_CAST)) x = x->operands[0];
  return x->prim == PRIM_CONSTANT;
}

// As in (1 - mask) * -3e38, which is zero however it is computed.
static inline bool cancels_a_constant(const FlatNode *node, Enclosure a, Enclosure b) {
  return (node->op == GRAPH_ADD || node->op == GRAPH_SUB) && is_usual(a) && is_usual(b) &&
         a.lo == a.hi && b.lo == b.hi && a.lo == (node->op == GRAPH_SUB ? b.lo : -b.lo) &&
         (is_constant(node->operands[0]) || is_constant(node->operands[1]));
}

// Encloses the usual elements of a block, and gives a bit for each that it has done.
uint64_t enclose_quick_steps(const Rounding *rounding, const FlatNode *node, Budget budget,
                             Cell *const *operands, int count, Cell *out);
