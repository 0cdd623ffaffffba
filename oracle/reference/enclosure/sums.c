// Reductions and scans on enclosures.
#include "oracle/reference/enclosure/enclose.h"

Sum sum_start(const Walk *walk, DType dtype, const Accumulator *accumulator) {
  return (Sum){dtype, walk->keeps_spread, sum_tally_start(accumulator), .spread = {0}};
}

static Enclosure integer_step(GraphOp op, DType dtype, Enclosure a, Enclosure b) {
  if ((a.flags | b.flags) & IS_UNSPECIFIED) return enclosure_of_flags(IS_UNSPECIFIED);
  return enclosure_integer_op(op, dtype, a, b);
}

void sum_add(Sum *sum, const Cell *term) {
  if (!is_float(sum->dtype)) {
    sum->integers = integer_step(GRAPH_ADD, sum->dtype, sum->integers, term->set);
    return;
  }
  sum_tally_add(&sum->floats, term->set);
  if (!sum->keeps_spread) return;
  sum->regroups |= term->spread.terms != 0;
  spread_accumulate(&sum->spread, spread_of(term));
}

Cell sum_result(const Sum *sum, int64_t repeat) {
  if (!is_float(sum->dtype)) {
    Enclosure times = enclosure_of_integers(sum->dtype, repeat, repeat);
    return (Cell){.set = integer_step(GRAPH_MUL, sum->dtype, sum->integers, times)};
  }
  Cell out = {.set = sum_tally_result(&sum->floats, repeat), .spread = sum->spread};
  if (!sum->keeps_spread) return out;
  out.spread.magnitude *= (double)repeat;
  out.spread.ceiling *= (double)repeat;
  out.spread.terms *= (float)repeat;
  out.spread.narrow_terms++;
  // The tally has already allowed for any grouping of leaves.
  const Accumulator *accumulator = sum->floats.accumulator;
  if (sum->regroups) spread_settle(&accumulator->result, accumulator->format, out.spread, &out);
  return out;
}

// The steps of a mean. Reassociation mixes them with the operand's own, in the operand's dtype.
static Rounding inside_mean(const FlatNode *node, Rounding rounding) {
  if (!(rounding.freedoms & (FREEDOM_STEPWISE | FREEDOM_REASSOCIATE)))
    rounding.format = &encoding_formats[inner_dtype(node->type.dtype)];
  rounding.freedoms |= FREEDOM_WIDE_INTERMEDIATES | FREEDOM_RECIPROCAL;
  return rounding;
}

// The count may be exact, or rounded as the steps are.
static Cell divide_by_count(const Walk *walk, const FlatNode *node, Cell sum, Enclosure count) {
  if (sum.set.flags & IS_UNSPECIFIED) return sum;
  Rounding rounding = enclose_rounding(walk, node), wide = inside_mean(node, rounding);
  Cell divisor = {.set = enclosure_cast(&wide, DT_I64, node->type.dtype, false, count)};
  divisor.set.flags &= ~MAY_BE_INFINITE;
  Cell out = {.set = enclosure_divide(&wide, sum.set, divisor.set)};
  Budget budget = walk->program->profile.budgets[GRAPH_DIV];
  if (budget.ulp > 0 || budget.absolute > 0)
    out.set = enclosure_join(out.set,
                             enclosure_with_budget(&wide, GRAPH_DIV, budget, sum.set, divisor.set));
  if (walk->keeps_spread)
    spread_map(&wide, &(FlatNode){.op = GRAPH_DIV, .type = node->type}, &sum, &divisor, &divisor,
               &out);
  out.set = with_either_zero(enclosure_convert(&rounding, out.set));
  return out;
}

// A row that is being reduced, which has a result after each of its terms.
typedef struct {
  GraphOp op; // sum, prod, max or min
  bool is_empty, of_leaves;
  Sum sum;
  ProductTally product;
  Cell so_far; // an extreme, a product of integers, or the spread of a product of floats
} Fold;

static Fold fold_start(const Walk *walk, const FlatNode *node, const Accumulator *accumulator) {
  GraphOp op = node->op == GRAPH_CUMPROD                            ? GRAPH_PROD
               : node->op == GRAPH_CUMMAX                           ? GRAPH_MAX
               : node->op == GRAPH_CUMSUM || node->op == GRAPH_MEAN ? GRAPH_SUM
                                                                    : node->op;
  return (Fold){op,
                true,
                true,
                sum_start(walk, node->type.dtype, accumulator),
                product_tally_start(accumulator),
                {.set = enclosure_of_bits(1)}};
}

static void fold_product(Fold *fold, const Cell *term) {
  if (!is_float(fold->sum.dtype)) {
    fold->so_far.set = integer_step(GRAPH_MUL, fold->sum.dtype, fold->so_far.set, term->set);
    return;
  }
  product_tally_add(&fold->product, term->set);
  if (!fold->sum.keeps_spread) return;
  fold->of_leaves &= term->spread.terms == 0;
  fold->so_far.set = enclosure_of(0);
  fold->so_far.spread = fold->is_empty ? spread_of(term) : spread_product(&fold->so_far, term);
  fold->so_far.spread.slack = 0;
}

static void fold_extreme(Fold *fold, const Cell *term) {
  DType dtype = fold->sum.dtype;
  GraphOp op = fold->op == GRAPH_MAX ? GRAPH_MAXIMUM : GRAPH_MINIMUM;
  const Cell *before = fold->is_empty ? term : &fold->so_far;
  if (fold->sum.keeps_spread) fold->so_far.spread = spread_either(before, term);
  bool is_settled = !is_float(dtype) || (before->set.flags | term->set.flags) & IS_UNSPECIFIED;
  fold->so_far.set = is_settled ? integer_step(op, dtype, before->set, term->set)
                                : with_either_zero(enclosure_extreme(op, before->set, term->set));
}

static void fold_add(Fold *fold, const Cell *term) {
  if (fold->op == GRAPH_SUM)
    sum_add(&fold->sum, term);
  else
    (fold->op == GRAPH_PROD ? fold_product : fold_extreme)(fold, term);
  fold->is_empty = false;
}

static Cell fold_result(const Fold *fold, int64_t repeat) {
  if (fold->op == GRAPH_SUM) return sum_result(&fold->sum, repeat);
  Cell out = fold->so_far;
  if (fold->op != GRAPH_PROD || !is_float(fold->sum.dtype)) return out;
  const Accumulator *accumulator = fold->product.accumulator;
  out.set = product_tally_result(&fold->product);
  if (!fold->of_leaves) spread_settle(&accumulator->result, accumulator->format, out.spread, &out);
  return out;
}

void enclose_reduce(Walk *walk, const FlatNode *node, Stored *out) {
  Accumulator accumulator = enclose_accumulator(walk, node);
  if (node->op == GRAPH_MEAN) accumulator.result = inside_mean(node, accumulator.result);
  Cursor terms;
  cursor_open(&terms, walk, node->operands[0]);
  for (int64_t row = 0; row < node->rows; row++) {
    Fold fold = fold_start(walk, node, &accumulator);
    Cell last = node->operand_count > 1 ? walk_read_one(walk, node->operands[1], row) : (Cell){0};
    if (node->has_start) fold_add(&fold, &last);
    for (int64_t i = 0; i < node->length; i++) fold_add(&fold, cursor_next(&terms));
    Cell cell = fold_result(&fold, node->repeat);
    enclose_write(walk, out,
                  node->op == GRAPH_MEAN ? divide_by_count(walk, node, cell, last.set) : cell);
  }
}

void enclose_scan(Walk *walk, const FlatNode *node, Stored *out) {
  Accumulator accumulator = enclose_accumulator(walk, node);
  Cursor terms;
  cursor_open(&terms, walk, node->operands[0]);
  for (int64_t row = 0; row < node->rows; row++) {
    Fold fold = fold_start(walk, node, &accumulator);
    for (int64_t i = 0; i < node->length; i++) {
      fold_add(&fold, cursor_next(&terms));
      enclose_write(walk, out, fold_result(&fold, 1));
    }
  }
}
