// Softmax on single values. The randomised evaluator computes it as flash kernels do: in blocks,
// with a maximum that may lag, and in parts that are merged at the end.
#include <math.h>

#include "oracle/reference/exact/concrete.h"

Quad concrete_softmax_term(const EvalContext *step, Quad score, Quad top) {
  if (step->rng) return concrete_math(step, GRAPH_EXP, concrete_round(step, score - top), 0);
  long double leading = (long double)(score - top), term = expl(leading);
  return isnormal(term) ? term * (1 + (score - top - leading)) : term;
}

Quad concrete_narrow_weight(const EvalContext *eval, Quad weight) {
  if (eval->outer == DT_F32) return concrete_cut_factor(eval, weight);
  if (!is_narrow_float(eval->outer) || !(eval->freedoms & FREEDOM_NARROW_PROBABILITIES) ||
      !eval_pick(eval, 4))
    return weight;
  return quad_round(weight, &encoding_formats[eval->outer], QUAD_NEAREST);
}

static Quad total_of(const EvalContext *eval, Quad *terms, int64_t count) {
  if (eval->rng) return concrete_combine(eval, GRAPH_SUM, terms, count);
  Quad total = 0;
  for (int64_t i = 0; i < count; i++) total += terms[i];
  return total;
}

static void rescale(const EvalContext *step, OnlineSoftmax *part, Quad top) {
  EvalContext inner = eval_inside(step, false);
  if (part->top > -INFINITY && part->top != top) {
    Quad factor = concrete_softmax_term(&inner, part->top, top);
    part->total = concrete_round(&inner, part->total * factor);
    for (int64_t d = 0; d < part->width; d++)
      part->sums[d] = concrete_round(&inner, part->sums[d] * factor);
  }
  part->top = top;
}

// The weights take the first half of the room, and the terms of one sum the rest.
static void add_block(const EvalContext *step, OnlineSoftmax *part, int64_t start, int64_t end,
                      Quad lag) {
  Quad top = -INFINITY, *weights = part->room, *terms = part->room + part->length;
  for (int64_t j = start; j < end; j++)
    if (!(part->scores[j] <= top) && !isnan((long double)top)) top = part->scores[j];
  if (top == -INFINITY) return;
  if (!(top <= part->top + lag)) rescale(step, part, top);
  bool divides_by_rounded = eval_pick(step, 2);
  int64_t count = 0;
  if (part->total != 0) terms[count++] = part->total;
  for (int64_t j = start; j < end; j++) {
    if (part->scores[j] == -INFINITY) continue;
    Quad term = concrete_softmax_term(step, part->scores[j], part->top);
    weights[j] = part->width ? concrete_narrow_weight(step, term) : term;
    terms[count++] = divides_by_rounded ? weights[j] : term;
  }
  part->total = total_of(step, terms, count);
  for (int64_t d = 0; d < part->width; d++) {
    count = 0;
    if (part->sums[d] != 0) terms[count++] = part->sums[d];
    for (int64_t j = start; j < end; j++)
      if (part->scores[j] != -INFINITY)
        terms[count++] = weights[j] * part->values[j * part->width + d];
    part->sums[d] = total_of(step, terms, count);
  }
}

static void run_part(const EvalContext *step, OnlineSoftmax *part, int64_t start, int64_t end) {
  int64_t block = step->rng && eval_pick(step, 4) ? 1 + eval_pick(step, 16) : end - start + 1;
  bool may_lag = step->dtype == inner_dtype(step->outer) &&
                 step->walk->program->profile.budgets[GRAPH_EXP].absolute == 0;
  Quad lag = may_lag && eval_pick(step, 2) ? 8 * M_LN2 : 0;
  bool backwards = eval_pick(step, 2);
  part->top = -INFINITY, part->total = 0;
  for (int64_t d = 0; d < part->width; d++) part->sums[d] = 0;
  for (int64_t done = 0; done < end - start; done += block) {
    int64_t size = end - start - done < block ? end - start - done : block;
    int64_t first = backwards ? end - done - size : start + done;
    add_block(step, part, first, first + size, lag);
  }
}

void concrete_online_softmax(const EvalContext *step, OnlineSoftmax *row) {
  int64_t each = eval_pick(step, 3) == 1 ? 1 + eval_pick(step, row->length + 1) : row->length;
  run_part(step, row, 0, each < row->length ? each : row->length);
  for (int64_t start = each; start < row->length; start += each) {
    OnlineSoftmax part = *row;
    if (row->width) part.sums = row->sums + row->width;
    run_part(step, &part, start, start + each < row->length ? start + each : row->length);
    if (part.top == -INFINITY) continue;
    Quad top = part.top <= row->top || isnan((long double)row->top) ? row->top : part.top;
    rescale(step, row, top);
    rescale(step, &part, top);
    row->total = total_of(step, (Quad[]){row->total, part.total}, 2);
    for (int64_t d = 0; d < row->width; d++)
      row->sums[d] = total_of(step, (Quad[]){row->sums[d], part.sums[d]}, 2);
  }
}

static Quad sum_of_infinities(const Concrete *row, int64_t length) {
  Quad sum = 0;
  for (int64_t i = 0; i < length; i++)
    if (!quad_is_finite(row[i].real) && row[i].real != -INFINITY) sum += row[i].real;
  return sum;
}

void concrete_softmax_row(const EvalContext *eval, const FlatNode *node, const Concrete *row,
                          Quad *room, Stored *out) {
  EvalContext step = eval_inside(eval, true);
  int64_t length = node->length;
  for (int64_t i = 0; i < length; i++) room[i] = row[i].real;
  OnlineSoftmax sum = {length, .scores = room, .room = room + length};
  concrete_online_softmax(&step, &sum);
  sum.total = concrete_round(&step, sum.total);
  Quad logarithm = node->op == GRAPH_SOFTMAX ? 0 : concrete_math(&step, GRAPH_LOG, sum.total, 0);
  if (node->op == GRAPH_LOGSUMEXP) {
    Quad special = sum_of_infinities(row, length);
    concrete_write(
        eval, out,
        (Concrete){.real = concrete_round(eval, special != 0 ? special : sum.top + logarithm)});
    return;
  }
  bool adds_first = eval_pick(eval, 2);
  for (int64_t i = 0; i < length; i++) {
    Quad x = row[i].real, y;
    if (node->op == GRAPH_SOFTMAX)
      y = concrete_quotient(&step, concrete_softmax_term(&step, x, sum.top), sum.total);
    else
      y = adds_first ? x - concrete_round(&step, sum.top + logarithm)
                     : concrete_round(&step, x - sum.top) - logarithm;
    // A budget for division does not take a share out of its range.
    if (node->op == GRAPH_SOFTMAX && y <= 0) y = 0;
    concrete_write(eval, out, (Concrete){.real = concrete_result(eval, y)});
  }
}
