// The elementwise steps of a formula, and what a kernel may do in them beyond those of a fused op.
#include "oracle/reference/enclosure/formula.h"

static Enclosure any_step(const Rounding *rounding, const FlatNode *node, Budget budget,
                          Enclosure a, Enclosure b, Enclosure c) {
  GraphOp op = node->op;
  if (cancels_a_constant(node, a, b)) return enclosure_of_flags(MAY_BE_ZERO);
  Rounding own = *rounding;
  if (is_exact_step(op, a, b)) own.freedoms &= ~FREEDOM_OF_FORMULA;
  Enclosure y = enclose_element(&own, node, budget, a, b, c);
  if (!node->slack || y.flags & IS_UNSPECIFIED) return y;
  bool adds = op == GRAPH_ADD || op == GRAPH_SUB;
  own.optional = true;
  return enclosure_widen(
      &own, y,
      node->slack * (adds ? finite_magnitude(a) + finite_magnitude(b) : finite_magnitude(y)));
}

// A step that may be rounded to f16 may also leave its range.
static void allow_range_of_f16(Enclosure *y) {
  const FloatFormat *format = &encoding_formats[DT_F16];
  if (!has_ordinary(*y) || y->flags & IS_UNSPECIFIED) return;
  if (y->hi > format->largest) y->flags |= MAY_BE_PLUS_INFINITY;
  if (y->lo < -format->largest) y->flags |= MAY_BE_MINUS_INFINITY;
  if (greater(y->lo, -y->hi) >= format->least_normal) return;
  y->lo = y->lo >= 0 ? greater(y->lo - format->least, 0) : y->lo - format->least;
  y->hi = y->hi <= 0 ? lesser(y->hi + format->least, 0) : y->hi + format->least;
  if (y->lo <= 0 && y->hi >= 0) y->flags |= MAY_BE_ZERO;
}

void enclose_formula_steps(const Rounding *rounding, const FlatNode *node, Budget budget,
                           Cell *const *operands, int count, Cell *out) {
  GraphOp op = node->op;
  double u = rounding->format->unit;
  // Kernels take these from a sigmoid or a polynomial, whose error is absolute.
  if (op == GRAPH_TANH || op == GRAPH_ERF) budget.absolute += 16 * u;
  // They take one exponential from another, as exp2(x log2(e)), and round the constant and product.
  bool is_exponential = op == GRAPH_EXP || op == GRAPH_EXP2 || op == GRAPH_SINH || op == GRAPH_COSH;
  for (int i = 0; is_exponential && i < count; i++) {
    Enclosure *x = &operands[0][i].set;
    if (has_ordinary(*x)) x->lo -= 2 * u * fabs(x->lo), x->hi += 2 * u * fabs(x->hi);
  }
  uint64_t done = enclose_quick_steps(rounding, node, budget, operands, count, out);
  for (int i = 0; i < count; i++)
    if (!(done >> i & 1))
      out[i].set = any_step(rounding, node, budget, operands[0][i].set, operands[1][i].set,
                            operands[2][i].set);
  for (int i = 0; node->slack && node->outer == DT_F16 && i < count; i++)
    allow_range_of_f16(&out[i].set);
}
