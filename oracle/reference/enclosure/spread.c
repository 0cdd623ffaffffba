// What reassociating and distributing can do to a value.
//
// A value made by adds and multiplies is a polynomial in the values that were not. However that is
// regrouped, each monomial passes through at most `degree` multiplies and `terms` adds. So the
// result is within that many roundings of the exact one, relative to `magnitude`: the same
// expression on absolute values. With every leaf also raised to at least 1, the expression gives
// `ceiling`, which bounds any partial result, and any factor that can scale up an underflow.
// `slack` is how much of this error an enclosure already holds, so that it is not added twice.
#include "oracle/reference/enclosure/enclose.h"

static double least_magnitude(Enclosure x) {
  return has_finite(x) ? greater(0, greater(finite_lo(x), -finite_hi(x))) : 0;
}

Spread spread_of(const Cell *cell) {
  if (cell->spread.terms != 0) return cell->spread;
  double magnitude = finite_magnitude(cell->set);
  return (Spread){magnitude, greater(magnitude, 1), 0, .terms = 1, .narrow_terms = 1, .degree = 1};
}

Spread spread_product(const Cell *a, const Cell *b) {
  Spread x = spread_of(a), y = spread_of(b);
  double inherited = x.slack * least_magnitude(b->set) + y.slack * least_magnitude(a->set);
  return (Spread){x.magnitude * y.magnitude, x.ceiling * y.ceiling,           inherited,
                  x.terms * y.terms,         x.narrow_terms * y.narrow_terms, x.degree + y.degree};
}

// A float holds every whole number below 2^24. Past that, rounding up keeps a count an upper bound.
static float count_sum(float a, float b) {
  return a + b < 0x1p24F ? a + b : nextafterf(a + b, INFINITY);
}

void spread_accumulate(Spread *sum, Spread term) {
  sum->magnitude += term.magnitude;
  sum->ceiling += term.ceiling;
  sum->slack += term.slack;
  sum->terms = count_sum(sum->terms, term.terms);
  sum->narrow_terms = fmaxf(sum->narrow_terms, term.narrow_terms);
  sum->degree = fmaxf(sum->degree, term.degree);
}

static Spread spread_sum(Spread a, Spread b) {
  float narrow_terms = count_sum(a.narrow_terms, b.narrow_terms);
  spread_accumulate(&a, b);
  a.narrow_terms = narrow_terms;
  return a;
}

// A compiler that can tell which of the two it is may go on regrouping through it.
Spread spread_either(const Cell *a, const Cell *b) {
  if (a->spread.terms == 0 && b->spread.terms == 0) return (Spread){0};
  Spread x = spread_of(a), y = spread_of(b);
  return (Spread){greater(x.magnitude, y.magnitude),
                  greater(x.ceiling, y.ceiling),
                  0,
                  fmaxf(x.terms, y.terms),
                  fmaxf(x.narrow_terms, y.narrow_terms),
                  fmaxf(x.degree, y.degree)};
}

// A rounding to nearest errs by at most u, and a truncation by 2u. A value may be rounded to a
// wider format first, which has at least 11 more bits and so adds at most 2^-10 u. The 0.01 covers
// that, and the rounding of `magnitude` itself in double.
#define UNITS_WHEN_ROUNDING 1.01
#define UNITS_WHEN_TRUNCATING 2.01
// `slack` is subtracted from the error, so it must not be overstated. It is a sum of products in
// double, whose relative error is far below the 1% that is held back.
#define SLACK_COUNTED 0.99

void spread_settle(const Rounding *rounding, const FloatFormat *accumulator, Spread spread,
                   Cell *out) {
  const FloatFormat *format = rounding->format;
  unsigned freedoms = rounding->freedoms;
  out->spread = spread;
  if (out->set.flags & IS_UNSPECIFIED) return;
  bool truncates = freedoms & (FREEDOM_ROUND_TOWARD_ZERO | FREEDOM_TRUNCATING_ACCUMULATOR);
  // A monomial meets degree - 1 multiplies and at most terms - 1 adds, hence the 2 below. An add in
  // a wider accumulator counts in proportion to that format's unit, and a whole reduction counts as
  // one narrow term when it is rounded to the dtype.
  double wide_steps = spread.terms * (accumulator->unit / format->unit);
  double steps = spread.degree + spread.narrow_terms - 2 + wide_steps;
  if (accumulator == format) steps = spread.degree + spread.terms - 2;

  long double growth =
      error_growth(format->unit * (truncates ? UNITS_WHEN_TRUNCATING : UNITS_WHEN_ROUNDING), steps);
  // With gradual underflow an add is exact, so only the degree - 1 multiplies can each lose the
  // least subnormal. Flushing loses up to the least normal number, there and twice more: on the way
  // in, and in an add. `ceiling` bounds what the later factors make of that loss, summed over all
  // monomials.
  bool flushes = freedoms & FREEDOM_FLUSH_SUBNORMALS;
  long double underflows = (flushes ? spread.degree + 1 : spread.degree - 1) * (1 + growth);
  long double error =
      growth * spread.magnitude +
      underflows * spread.ceiling * (flushes ? format->least_normal : format->least);
  // Infinities and NaN do not survive regrouping in any predictable form.
  bool overflows = !(spread.ceiling * (1 + growth) <= format->largest);
  if (overflows || out->set.flags & MAY_BE_NOT_FINITE) {
    out->set = enclosure_of_any_float();
    return;
  }
  out->set = with_either_zero(out->set);
  long double added = error - SLACK_COUNTED * spread.slack;
  if (added <= 0) return;
  out->spread.slack = (double)error;
  out->set = enclosure_of_sums(rounding, real_of(finite_lo(out->set) - added),
                               real_of(finite_hi(out->set) + added));
}

static bool is_leaf(const Cell *cell) { return cell->spread.terms == 0; }

void spread_map(const Rounding *rounding, const FlatNode *node, const Cell *a, const Cell *b,
                const Cell *c, Cell *out) {
  DType dtype = node->type.dtype;
  out->spread = (Spread){0};
  if (!is_float(dtype) || out->set.flags & IS_UNSPECIFIED) return;
  Spread spread;
  Cell reciprocal = {0};
  switch (node->op) {
  case GRAPH_NEG:
  case GRAPH_SUM:
    // -(x + -x) is -0.0, but -x + x is +0.0.
    if (!is_leaf(a)) out->set = with_either_zero(out->set);
    out->spread = a->spread;
    return;
  case GRAPH_CAST:
  case GRAPH_ABS: out->spread = spread_either(a, a); return;
  case GRAPH_MAXIMUM:
  case GRAPH_MINIMUM: out->spread = spread_either(a, b); return;
  case GRAPH_WHERE:
    out->spread = a->set.low != a->set.high ? spread_either(b, c) : (a->set.low ? b : c)->spread;
    return;
  case GRAPH_ADD:
  case GRAPH_SUB: spread = spread_sum(spread_of(a), spread_of(b)); break;
  case GRAPH_MUL: spread = spread_product(a, b); break;
  case GRAPH_MULACC: spread = spread_sum(spread_product(a, b), spread_of(c)); break;
  case GRAPH_DIV:
    if (!(rounding->freedoms & FREEDOM_RECIPROCAL)) return;
    reciprocal.set = enclosure_divide(rounding, enclosure_of(1), b->set);
    spread = spread_product(a, &reciprocal);
    break;
  default: return;
  }
  // One op on leaves has no other grouping.
  if (node->op != GRAPH_MULACC && is_leaf(a) && (is_leaf(b) || node->op == GRAPH_DIV))
    out->spread = spread;
  else
    spread_settle(rounding, accumulator_for(dtype, *rounding).format, spread, out);
}
