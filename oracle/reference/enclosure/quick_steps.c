// Real tensors take many millions of a formula's steps. So the usual case, finite operands and a
// result in the range of f32, is bounded here in plain doubles.
#include "oracle/reference/enclosure/formula.h"
#include "oracle/reference/numbers/functions.h"

// A step rounds once, and may meet a rounded constant: 2u. The third u covers the terms of second
// order and the doubles' own rounding, as rounding the bounds outward does on the general path.
#define STEP_ERROR (3 * 0x1p-24)

// Signs are random, so the tests in this file's inner loops take no branch.
static bool is_normal(const FloatFormat *format, double lo, double hi) {
  return (int)(greater(lo, -hi) > format->least_normal) & (greater(hi, -lo) < format->largest);
}

static double error_of(const FlatNode *node, const Enclosure *a, const Enclosure *b) {
  bool is_exact = node->op != GRAPH_ADD && node->op != GRAPH_SUB && is_exact_step(node->op, *a, *b);
  return node->slack + (is_exact ? 0 : STEP_ERROR);
}

static bool quick_sum(const FlatNode *node, const Enclosure *a, const Enclosure *b,
                      Enclosure *out) {
  bool adds = node->op == GRAPH_ADD;
  double error = error_of(node, a, b) * (greater(-a->lo, a->hi) + greater(-b->lo, b->hi));
  out->lo = a->lo + (adds ? b->lo : -b->hi) - error;
  out->hi = a->hi + (adds ? b->hi : -b->lo) + error;
  return is_normal(&encoding_formats[DT_F32], out->lo, out->hi);
}

static bool quick_product(const FlatNode *node, const Enclosure *a, const Enclosure *b,
                          Enclosure *out) {
  double w = a->lo * b->lo, x = a->lo * b->hi, y = a->hi * b->lo, z = a->hi * b->hi;
  double lo = lesser(lesser(w, x), lesser(y, z)), hi = greater(greater(w, x), greater(y, z));
  double error = error_of(node, a, b);
  out->lo = lo - error * fabs(lo), out->hi = hi + error * fabs(hi);
  return is_normal(&encoding_formats[DT_F32], out->lo, out->hi);
}

static bool quick_quotient(const FlatNode *node, const Enclosure *a, const Enclosure *b,
                           Enclosure *out) {
  // It may be a product with the reciprocal, which is rounded too.
  double error = node->slack + (is_exact_step(GRAPH_DIV, *a, *b) ? 0 : STEP_ERROR + 0x1p-23);
  double w = a->lo / b->lo, x = a->lo / b->hi, y = a->hi / b->lo, z = a->hi / b->hi;
  double lo = lesser(lesser(w, x), lesser(y, z)), hi = greater(greater(w, x), greater(y, z));
  out->lo = lo - error * fabs(lo), out->hi = hi + error * fabs(hi);
  return (int)is_normal(&encoding_formats[DT_F32], out->lo, out->hi) &
         (greater(b->lo, -b->hi) > 0x1p-125) & (greater(b->hi, -b->lo) < 0x1p125);
}

// These rise or fall everywhere, and a budget of n ULP is at most 2 n u of the result. Where that
// might pass the end of their range, the general path cuts it off.
static bool quick_function(GraphOp op, Budget budget, const Enclosure *x, Enclosure *out) {
  double (*function)(double) = math_function(op).in_double;
  double a = function(x->lo), b = x->lo == x->hi ? a : function(x->hi);
  double lo = lesser(a, b), hi = greater(a, b), error = greater(budget.ulp, 0.5) * 0x1.0001p-23;
  out->lo = lo - error * fabs(lo) - budget.absolute;
  out->hi = hi + error * fabs(hi) + budget.absolute;
  double end = op == GRAPH_EXP ? INFINITY : op == GRAPH_ERFC ? 2 : 1;
  return (int)is_normal(&encoding_formats[DT_F32], out->lo, out->hi) &
         (greater(out->hi, -out->lo) < end);
}

// To nearest even. The number is normal in the format.
static double nearest_in(const FloatFormat *format, double x) {
  int dropped = 53 - format->precision;
  uint64_t bits = bits_of_double(x), step = UINT64_C(1) << dropped;
  return double_of_bits((bits + step / 2 - 1 + (bits >> dropped & 1)) & -step);
}

static bool quick_cast(const Rounding *rounding, const Enclosure *x, Enclosure *out) {
  const FloatFormat *format = rounding->format;
  double lo = nearest_in(format, x->lo), hi = nearest_in(format, x->hi);
  out->lo = rounding->optional ? lesser(lo, x->lo) : lo;
  out->hi = rounding->optional ? greater(hi, x->hi) : hi;
  return is_normal(format, x->lo, x->hi);
}

// Probes are mostly zeros. Their sign is left open, as it is in every result of a formula.
static bool quick_zero(const FlatNode *node, Enclosure a, Enclosure b, Enclosure *out) {
  if (is_zero(b) && !is_zero(a) && node->op != GRAPH_SUB) return quick_zero(node, b, a, out);
  if (!is_zero(a) || !(is_zero(b) || is_usual(b)) || node->slack) return false;
  if (node->op == GRAPH_CAST)
    *out = a;
  else if (node->op == GRAPH_MUL || is_zero(b))
    *out = enclosure_of_flags(MAY_BE_ZERO);
  else if (is_normal(&encoding_formats[DT_F32], b.lo, b.hi))
    *out = node->op == GRAPH_SUB ? enclosure_negate(b) : b;
  else
    return false;
  return true;
}

// A sum or a product whose operands or result may be zero, or subnormal and then flushed.
static bool quick_near_zero(const FlatNode *node, const Enclosure *a, const Enclosure *b,
                            Enclosure *out) {
  const FloatFormat *format = &encoding_formats[DT_F32];
  if (node->op == GRAPH_CAST || (a->flags | b->flags) & ~MAY_BE_ZERO ||
      cancels_a_constant(node, *a, *b))
    return false;
  Enclosure x = {.lo = finite_lo(*a), .hi = finite_hi(*a)},
            y = {.lo = finite_lo(*b), .hi = finite_hi(*b)};
  (node->op == GRAPH_MUL ? quick_product : quick_sum)(node, &x, &y, out);
  if (out->lo < format->least_normal && out->hi > -format->least_normal) out->flags = MAY_BE_ZERO;
  // A bound of exactly zero comes from a zero, and keeps a square from turning negative.
  if (out->lo != 0) out->lo -= format->least;
  if (out->hi != 0) out->hi += format->least;
  return (out->lo != 0 || out->hi != 0) && greater(out->hi, -out->lo) < format->largest;
}

static bool has_quick_path(const Rounding *rounding, const FlatNode *node, Budget budget) {
  const unsigned unusual = FREEDOM_ROUND_TOWARD_ZERO | FREEDOM_REASSOCIATE | FREEDOM_STEPWISE;
  DType from = node->operands[node->operand_count - 1]->type.dtype, to = node->type.dtype;
  if (rounding->freedoms & unusual || !is_float(from) || to == DT_F64) return false;
  bool is_step = to == DT_F32 && flat_is_fused_step(node);
  switch (node->op) {
  case GRAPH_CAST:
    return !node->slack && !dtype_is_storage(to) &&
           !(rounding->freedoms & FREEDOM_WIDE_INTERMEDIATES);
  case GRAPH_MUL: return is_step && !is_narrow_float(node->factors[0]); // not on a tensor core
  case GRAPH_ADD:
  case GRAPH_SUB: return is_step;
  case GRAPH_DIV:
  case GRAPH_RECIP: return is_step && budget.ulp == 0 && budget.absolute == 0;
  case GRAPH_WHERE:
  case GRAPH_NEG:
  case GRAPH_MAXIMUM:
  case GRAPH_EXP:
  case GRAPH_SIGMOID:
  case GRAPH_TANH:
  case GRAPH_ERF:
  case GRAPH_ERFC: return is_step && !node->slack;
  default: return false;
  }
}

// No operand has a flag, and neither has the result.
static bool quick_step(const Rounding *rounding, const FlatNode *node, Budget budget,
                       const Enclosure *a, const Enclosure *b, const Enclosure *c, Enclosure *out) {
  switch (node->op) {
  case GRAPH_CAST: return quick_cast(rounding, a, out);
  case GRAPH_MUL: return quick_product(node, a, b, out);
  case GRAPH_ADD:
  case GRAPH_SUB: return quick_sum(node, a, b, out);
  case GRAPH_DIV: return quick_quotient(node, a, b, out);
  case GRAPH_RECIP: return quick_quotient(node, &(Enclosure){.lo = 1, .hi = 1}, a, out);
  case GRAPH_NEG: out->lo = -a->hi, out->hi = -a->lo; return true;
  case GRAPH_MAXIMUM: out->lo = greater(a->lo, b->lo), out->hi = greater(a->hi, b->hi); return true;
  case GRAPH_WHERE:
    b = a->high ? b : c, c = a->low ? b : c;
    out->lo = lesser(b->lo, c->lo), out->hi = greater(b->hi, c->hi);
    return true;
  default: return quick_function(node->op, budget, a, out);
  }
}

_Static_assert(BLOCK <= 64, "each element of a block has a bit");

uint64_t enclose_quick_steps(const Rounding *rounding, const FlatNode *node, Budget budget,
                             Cell *const *operands, int count, Cell *out) {
  if (!has_quick_path(rounding, node, budget)) return 0;
  GraphOp op = node->op;
  bool keeps_zeros = op == GRAPH_CAST || op == GRAPH_MUL || op == GRAPH_ADD || op == GRAPH_SUB;
  uint64_t done = 0;
  for (int i = 0; i < count; i++) {
    const Enclosure *a = &operands[0][i].set, *b = &operands[1][i].set, *c = &operands[2][i].set;
    Enclosure *y = &out[i].set;
    y->flags = 0;
    if ((!(a->flags | b->flags | c->flags) && quick_step(rounding, node, budget, a, b, c, y)) ||
        (keeps_zeros && (quick_zero(node, *a, *b, y) || quick_near_zero(node, a, b, y))))
      done |= UINT64_C(1) << i;
  }
  return done;
}
