// Softmax and the norms, written out. They are recognised only where every step is in f32 or f64,
// since the fused op's bound then covers the steps as they are written.
#include <math.h>

#include "oracle/formula/rewriter.h"

// The rows of `x` run along its last axes, from `first` on.
typedef struct {
  ValueId x;
  int first;
  DType *narrow; // as for skip_identities
} Rows;

static ValueId same(const Rewriter *r, ValueId value) { return skip_identities(r, value, NULL); }

// A reference may widen its input anew at each use.
static bool are_equal(const Rewriter *r, ValueId a, ValueId b) {
  if (a == NO_VALUE || b == NO_VALUE) return false;
  TensorType left = type_of(r, a), right = type_of(r, b);
  const GraphNode *x = match_op(r, same(r, a), GRAPH_CAST),
                  *y = match_op(r, same(r, b), GRAPH_CAST);
  return tensor_type_equal(&left, &right) &&
         (same(r, a) == same(r, b) || (x && y && are_equal(r, operand_of(x, 0), operand_of(y, 0))));
}

// Takes an operand that has one number for each row of `x`, and gives it as it was before it was
// spread; or NO_VALUE. Sets `rows->first` where that is -1.
static ValueId for_each_row(const Rewriter *r, ValueId value, Rows *rows) {
  if (value == NO_VALUE || rows->x == NO_VALUE) return NO_VALUE;
  const GraphNode *spread = match_op(r, value, GRAPH_EXPAND);
  if (spread) value = operand_of(spread, 0);
  if (value == NO_VALUE) return NO_VALUE;
  TensorType whole = type_of(r, rows->x), own = type_of(r, value);
  if ((is_half(own.dtype) && !rows->narrow) || own.rank > whole.rank) return NO_VALUE;
  int added = whole.rank - own.rank, first = whole.rank;
  while (first > 0 && (first <= added || own.shape[first - 1 - added] == 1)) first--;
  for (int axis = 0; axis < first; axis++)
    if (whole.shape[axis] != (axis < added ? 1 : own.shape[axis - added])) return NO_VALUE;
  while (first < whole.rank - 1 && whole.shape[first] == 1) first++;
  if (rows->first < 0) rows->first = first;
  return first == rows->first && first < whole.rank ? skip_identities(r, value, rows->narrow)
                                                    : NO_VALUE;
}

static int64_t length_of(const Rewriter *r, Rows rows) {
  TensorType type = type_of(r, rows.x);
  int64_t length = 1;
  for (int axis = rows.first; axis < type.rank; axis++) length *= type.shape[axis];
  return length;
}

// The operand of a reduction over just these rows; or NO_VALUE.
static ValueId match_reduction(const Rewriter *r, ValueId value, GraphOp op, Rows rows) {
  const GraphNode *node = match_op(r, same(r, value), op);
  if (operand_of(node, 0) == NO_VALUE) return NO_VALUE;
  TensorType whole = type_of(r, rows.x), own = type_of(r, operand_of(node, 0));
  if (rows.narrow) own.dtype = whole.dtype;
  if (!tensor_type_equal(&whole, &own)) return NO_VALUE;
  unsigned axes = node->all_axes ? ~0U : 0;
  LIST_EACH (const int64_t, axis, node->axes) axes |= 1U << (*axis < 0 ? *axis + own.rank : *axis);
  for (int axis = 0; axis < own.rank; axis++)
    if (own.shape[axis] != 1 && (axes >> axis & 1) != (axis >= rows.first)) return NO_VALUE;
  return operand_of(node, 0);
}

static ValueId match_mean(const Rewriter *r, ValueId value, Rows rows) {
  double number, length = (double)length_of(r, rows);
  value = same(r, value);
  ValueId sum = match_with_number(r, match_op(r, value, GRAPH_DIV), &number);
  if (sum != NO_VALUE)
    return number == length ? match_reduction(r, sum, GRAPH_SUM, rows) : NO_VALUE;
  sum = match_with_number(r, match_op(r, value, GRAPH_MUL), &number);
  if (sum == NO_VALUE) return match_reduction(r, value, GRAPH_MEAN, rows);
  return fabs(number * length - 1) <= encoding_formats[type_of(r, sum).dtype].unit
             ? match_reduction(r, sum, GRAPH_SUM, rows)
             : NO_VALUE;
}

// For x - mean(x), gives x; else NO_VALUE.
static ValueId match_centred(const Rewriter *r, ValueId value, int first) {
  const GraphNode *node = match_op(r, same(r, value), GRAPH_SUB);
  Rows rows = {operand_of(node, 0), first, NULL};
  ValueId mean = for_each_row(r, operand_of(node, 1), &rows);
  if (mean == NO_VALUE) return NO_VALUE;
  TensorType own = type_of(r, value), whole = type_of(r, rows.x);
  return tensor_type_equal(&own, &whole) && are_equal(r, match_mean(r, mean, rows), rows.x)
             ? rows.x
             : NO_VALUE;
}

// PyTorch multiplies too, and a product has no budget.
bool lift_square(Rewriter *r) {
  double exponent;
  ValueId x = r->node->op == GRAPH_POW ? match_with_number(r, r->node, &exponent) : NO_VALUE;
  if (x == NO_VALUE || exponent != 2) return false;
  EMIT(r, graph_node_defaults(GRAPH_MUL), r->map[x], r->map[x]);
  return true;
}

// A maximum that is not differentiated, or that starts from minus infinity, is the same maximum.
static ValueId match_maximum(const Rewriter *r, ValueId value, Rows rows) {
  for (;;) {
    double least;
    const GraphNode *detach = match_op(r, value = same(r, value), GRAPH_DETACH);
    const GraphNode *bounded = match_op(r, value, GRAPH_MAXIMUM);
    int side = 0;
    while (bounded && side < 2 &&
           !(match_number(r, bounded->operands.items[side], &least) && least == -INFINITY))
      side++;
    if (!detach && !(bounded && side < 2)) return match_reduction(r, value, GRAPH_MAX, rows);
    value = detach ? operand_of(detach, 0) : operand_of(bounded, 1 - side);
  }
}

// exp(x - max(x)) / sum(exp(x - max(x))). With no maximum it overflows where a softmax does not.
ValueId match_softmax(const Rewriter *r, ValueId value, DType *narrow) {
  const GraphNode *quotient = match_op(r, value, GRAPH_DIV);
  Rows terms = {operand_of(quotient, 0), -1, narrow};
  ValueId total = for_each_row(r, operand_of(quotient, 1), &terms);
  if (total == NO_VALUE || terms.first != type_of(r, terms.x).rank - 1 ||
      skip_identities(r, match_reduction(r, total, GRAPH_SUM, terms), narrow) != terms.x)
    return NO_VALUE;
  const GraphNode *shifted = match_op(r, operand_of(match_op(r, terms.x, GRAPH_EXP), 0), GRAPH_SUB);
  Rows rows = {operand_of(shifted, 0), terms.first, narrow};
  ValueId top = for_each_row(r, operand_of(shifted, 1), &rows);
  return top != NO_VALUE && are_equal(r, match_maximum(r, top, rows), rows.x) ? rows.x : NO_VALUE;
}

bool lift_softmax(Rewriter *r) {
  ValueId x = match_softmax(r, r->node->result, NULL);
  if (x != NO_VALUE) EMIT(r, graph_node_defaults(GRAPH_SOFTMAX), r->map[x]);
  return x != NO_VALUE;
}

// For the factor 1 / sqrt(v) or the divisor sqrt(v), gives v.
static ValueId match_root(const Rewriter *r, ValueId value, bool divides) {
  const GraphNode *quotient = match_op(r, value, GRAPH_DIV);
  double number;
  if (divides) return operand_of(match_op(r, value, GRAPH_SQRT), 0);
  if (match_op(r, value, GRAPH_RECIP))
    return match_root(r, same(r, operand_of(match_op(r, value, GRAPH_RECIP), 0)), true);
  if (quotient && match_number(r, quotient->operands.items[0], &number) && number == 1)
    return match_root(r, same(r, operand_of(quotient, 1)), true);
  ValueId scaled = match_with_number(r, match_op(r, value, GRAPH_MUL), &number);
  if (scaled != NO_VALUE && number == 1) return match_root(r, same(r, scaled), false);
  return operand_of(match_op(r, value, GRAPH_RSQRT), 0);
}

static bool lift_norm_of(Rewriter *r, ValueId x, ValueId scale) {
  Rows rows = {x, -1, NULL};
  ValueId root = for_each_row(r, scale, &rows);
  if (root == NO_VALUE) return false;
  double eps;
  ValueId sum = same(r, match_root(r, root, r->node->op == GRAPH_DIV));
  ValueId variance = match_with_number(r, match_op(r, sum, GRAPH_ADD), &eps);
  if (variance == NO_VALUE || !(eps >= 0 && eps < 1)) return false;
  const GraphNode *square = match_op(r, match_mean(r, variance, rows), GRAPH_MUL);
  ValueId squared = operand_of(square, 0);
  if (!are_equal(r, squared, operand_of(square, 1))) return false;
  ValueId uncentred = match_centred(r, x, rows.first);
  bool centres = are_equal(r, uncentred, match_centred(r, squared, rows.first));
  if (!centres && !are_equal(r, x, squared)) return false;

  TensorType whole = type_of(r, x), row = {whole.dtype, whole.rank - rows.first, {0}};
  for (int axis = 0; axis < row.rank; axis++) row.shape[axis] = whole.shape[rows.first + axis];
  GraphNode norm = graph_node_defaults(centres ? GRAPH_LAYER_NORM : GRAPH_RMS_NORM);
  norm.eps = (Literal){.value = eps, LITERAL_FLOAT};
  ValueId operands[3] = {r->map[centres ? uncentred : x], emit_constant(r, &row, 1)};
  if (centres) operands[2] = emit_constant(r, &row, 0);
  emit_statement(r, norm, 2 + centres, operands);
  return true;
}

bool lift_norm(Rewriter *r) {
  GraphOp op = r->node->op;
  if (op != GRAPH_MUL && op != GRAPH_DIV) return false;
  ValueId a = operand_of(r->node, 0), b = operand_of(r->node, 1);
  return lift_norm_of(r, a, b) || (op == GRAPH_MUL && lift_norm_of(r, b, a));
}

// A mean that is subtracted from its own operand is that of a variance, which a kernel may update
// as it goes.
bool mark_running_mean(Rewriter *r) {
  if (r->node->op != GRAPH_SUB) return false;
  ValueId x = skip_identities(r, operand_of(r->node, 0), &(DType){0}),
          mean = operand_of(r->node, 1);
  if (match_op(r, mean, GRAPH_EXPAND)) mean = operand_of(match_op(r, mean, GRAPH_EXPAND), 0);
  mean = skip_identities(r, mean, &(DType){0});
  const GraphNode *node = match_op(r, mean, GRAPH_MEAN);
  if (node && skip_identities(r, operand_of(node, 0), &(DType){0}) == x)
    r->block.nodes.items[r->block.values.items[r->map[mean]].producer].is_running = true;
  return false;
}
