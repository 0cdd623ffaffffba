// The mean and the variance of a row of single values: in two passes, or by Welford's updates with
// Chan's merge.
#include "oracle/reference/exact/concrete.h"

typedef struct {
  Quad count, mean, squares;
} Moments;

static Quad sum_of(const EvalContext *step, Quad *terms, int64_t count) {
  if (step->rng) return concrete_round(step, concrete_combine(step, GRAPH_SUM, terms, count));
  ExactSum sum;
  exact_sum_start(&sum);
  for (int64_t i = 0; i < count; i++) exact_sum_add_quad(&sum, terms[i]);
  return exact_sum_value(&sum);
}

static Moments in_two_passes(const EvalContext *step, const Concrete *row, int64_t length,
                             Quad *room) {
  for (int64_t i = 0; i < length; i++) room[i] = row[i].real;
  Quad mean = concrete_round(step, concrete_quotient(step, sum_of(step, room, length), length));
  for (int64_t i = 0; i < length; i++) {
    Quad deviation = concrete_round(step, row[i].real - mean);
    room[i] = concrete_round(step, deviation * deviation);
  }
  return (Moments){length, mean, sum_of(step, room, length)};
}

// With one element in `b`, this is Welford's update.
static Moments merged(const EvalContext *inner, Moments a, Moments b) {
  if (a.count == 0) return b;
  Quad count = a.count + b.count, gap = concrete_round(inner, b.mean - a.mean);
  Quad move =
      concrete_round(inner, concrete_quotient(inner, concrete_round(inner, gap * b.count), count));
  Quad mean = concrete_round(inner, a.mean + move);
  Quad gained = b.count == 1 ? gap * concrete_round(inner, b.mean - mean)
                             : concrete_round(inner, gap * move) * a.count;
  return (Moments){count, mean,
                   concrete_round(inner, concrete_round(inner, a.squares + b.squares) +
                                             concrete_round(inner, gained))};
}

Quad concrete_moment(const EvalContext *eval, const FlatNode *node, const Concrete *row,
                     Quad *room) {
  int64_t length = node->length;
  EvalContext step = eval_inside(eval, true), inner = eval_inside(eval, false);
  Moments all = {0};
  if (eval_pick(eval, 2)) {
    int64_t lanes = 1 + eval_pick(eval, 8);
    for (int64_t lane = 0; lane < lanes && lane < length; lane++) {
      Moments own = {0};
      for (int64_t i = lane; i < length; i += lanes)
        own = merged(&inner, own, (Moments){1, row[i].real, row[i].real - row[i].real});
      all = merged(&inner, all, own);
    }
  } else {
    all = in_two_passes(&step, row, length, room);
  }
  if (node->op == GRAPH_MEAN) return all.mean;
  Quad variance = concrete_round(&step, concrete_quotient(&step, all.squares, length));
  return variance < 0 ? 0 : variance; // a budget for division does not take it out of its range
}
