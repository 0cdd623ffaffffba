// Attention and its gradients on single values, one query at a time.
#include <math.h>

#include "oracle/reference/exact/concrete.h"

typedef struct {
  const EvalContext *eval;
  EvalContext step;
  const FlatNode *node;
  const Attention *attention;
  int64_t width;
  long double *in[RESULT_GRADIENT + 1]; // one head of each operand but the mask
  unsigned flags;
  Quad *scores, *capped; // of the present query; the second is the tanh under a softcap
  OnlineSoftmax softmax;
  Quad *room;
} Head;

static int64_t head_elements(const FlatNode *node, int which) {
  return node->operands[which]->elements / node->batches;
}

// The mask is read where it is used, and only a gradient has the last operand.
static int64_t held_elements(const FlatNode *node, int which) {
  return which == MASK || which >= node->operand_count ? 0 : head_elements(node, which);
}

static void read_head(Head *h, int64_t batch) {
  h->flags = 0;
  for (int which = QUERIES; which <= RESULT_GRADIENT; which++)
    for (int64_t i = 0, count = held_elements(h->node, which); i < count; i++) {
      Concrete x = walk_read_one(h->eval->walk, h->node->operands[which], batch * count + i).value;
      h->flags |= x.flags;
      h->in[which][i] =
          (long double)(h->node->outer == DT_F32 ? concrete_cut_factor(h->eval, x.real) : x.real);
    }
}

static Quad dot(const Head *h, const long double *a, const long double *b, int64_t length) {
  if (h->eval->rng)
    return concrete_round(&h->step, concrete_dot(&h->step, h->node, a, b, length, NULL, h->room));
  long double sum = 0;
  for (int64_t k = 0; k < length; k++) sum += a[k] * b[k];
  return sum;
}

// False when the query's result is unspecified.
static bool attend(Head *h, int64_t batch, int64_t query) {
  const FlatNode *node = h->node, *mask = node->operands[MASK];
  const EvalContext *step = &h->step;
  unsigned flags = h->flags;
  bool has_key = false;
  for (int64_t j = 0; j < node->length; j++) {
    Concrete own =
        walk_read_one(h->eval->walk, mask, (batch * node->rows + query) * node->length + j).value;
    flags |= own.flags;
    h->scores[j] = -INFINITY;
    if ((h->attention->causal && j > query) ||
        (is_float(mask->type.dtype) ? own.real == -INFINITY : !own.bits))
      continue;
    has_key = true;
    Quad score = concrete_round(
        step, dot(h, h->in[QUERIES] + query * h->width, h->in[KEYS] + j * h->width, h->width) *
                  h->attention->scale);
    if (h->attention->softcap != 0) {
      h->capped[j] =
          concrete_math(step, GRAPH_TANH, concrete_round(step, score / h->attention->softcap), 0);
      score = concrete_round(step, h->capped[j] * h->attention->softcap);
    }
    h->scores[j] = is_float(mask->type.dtype) ? concrete_round(step, score + own.real) : score;
  }
  concrete_online_softmax(step, &h->softmax);
  for (int64_t d = 0; d < node->columns; d++)
    h->softmax.sums[d] = concrete_quotient(step, h->softmax.sums[d], h->softmax.total);
  return has_key && !(flags & IS_UNSPECIFIED);
}

static void write_forward(Head *h, int64_t batch, Stored *out) {
  for (int64_t query = 0; query < h->node->rows; query++) {
    bool is_specified = attend(h, batch, query);
    for (int64_t d = 0; d < h->node->columns; d++)
      concrete_write(
          h->eval, out,
          concrete_finish(h->eval, h->softmax.sums[d], is_specified ? 0 : IS_UNSPECIFIED));
  }
}

// The probabilities, or dS, of the query that was last attended.
static void find_slopes(Head *h, int64_t query, bool is_flash, Quad *slopes) {
  const EvalContext *step = &h->step;
  const FlatNode *node = h->node;
  const long double *g = h->in[RESULT_GRADIENT] + query * node->columns;
  Quad *shares = h->scores, mean = 0;
  Quad logsumexp =
      concrete_round(step, h->softmax.top + concrete_math(step, GRAPH_LOG, h->softmax.total, 0));
  for (int64_t j = 0; j < node->length; j++) {
    if (h->scores[j] == -INFINITY) {
      shares[j] = slopes[j] = h->capped[j] = 0;
      continue;
    }
    shares[j] = is_flash
                    ? concrete_softmax_term(step, h->scores[j], logsumexp)
                    : concrete_softmax_term(step, h->scores[j], h->softmax.top) / h->softmax.total;
    slopes[j] = dot(h, g, h->in[VALUES_OF_KEYS] + j * node->columns, node->columns);
    if (!is_flash && is_narrow_float(node->outer))
      slopes[j] = concrete_narrow_weight(step, slopes[j]);
    if (!is_flash) mean = concrete_round(step, mean + shares[j] * slopes[j]);
  }
  EvalContext inner = eval_inside(h->eval, false);
  for (int64_t d = 0; is_flash && d < node->columns; d++)
    mean = concrete_round(
        &inner,
        mean + g[d] * quad_round(h->softmax.sums[d], &encoding_formats[node->outer], QUAD_NEAREST));
  for (int64_t j = 0; j < node->length; j++) {
    Quad slope = concrete_round(step, shares[j] * concrete_round(step, slopes[j] - mean));
    if (h->attention->by == VALUES_OF_KEYS) slope = shares[j];
    if (h->attention->by <= KEYS && h->attention->softcap != 0)
      slope = concrete_round(step, slope * (1 - h->capped[j] * h->capped[j]));
    if (h->attention->by <= KEYS) slope = concrete_round(&inner, slope * h->attention->scale);
    slopes[j] = h->attention->by == MASK ? slope : concrete_narrow_weight(step, slope);
  }
}

static void write_gradient(Head *h, int64_t batch, Quad *slopes, Quad *sums, Stored *out) {
  const FlatNode *node = h->node;
  AttentionOperand by = h->attention->by;
  EvalContext inner = eval_inside(h->eval, false);
  int64_t count = head_elements(node, by), columns = node->operands[by]->type.shape[2];
  const long double *other = h->in[by == QUERIES ? KEYS : by == KEYS ? QUERIES : RESULT_GRADIENT];
  bool is_flash = eval_pick(h->eval, 2), is_specified = true;
  for (int64_t i = 0; i < count; i++) sums[i] = 0;
  for (int64_t query = 0; query < node->rows; query++) {
    is_specified &= attend(h, batch, query);
    find_slopes(h, query, is_flash, slopes);
    for (int64_t j = 0; j < node->length; j++) {
      if (by == MASK) sums[query * node->length + j] = slopes[j];
      for (int64_t d = 0; by != MASK && d < columns; d++) {
        Quad *sum = &sums[(by == QUERIES ? query : j) * columns + d];
        *sum = concrete_round(&inner,
                              *sum + slopes[j] * other[(by == QUERIES ? j : query) * columns + d]);
      }
    }
  }
  for (int64_t i = 0; i < count; i++)
    concrete_write(h->eval, out,
                   concrete_finish(h->eval, sums[i], is_specified ? 0 : IS_UNSPECIFIED));
}

void concrete_attention(const EvalContext *eval, const FlatNode *node, Stored *out) {
  Arena *scratch = &eval->walk->scratch;
  int64_t length = node->length, width = node->operands[QUERIES]->type.shape[2];
  Head h = {eval,
            eval_inside(eval, true),
            node,
            node->attention,
            width,
            .scores = ARENA_NEW(scratch, Quad, length),
            .capped = ARENA_NEW(scratch, Quad, length),
            .room = ARENA_NEW(scratch, Quad, width + node->columns + 1)};
  for (int which = QUERIES; which <= RESULT_GRADIENT; which++)
    h.in[which] = ARENA_NEW(scratch, long double, held_elements(node, which));
  h.softmax = (OnlineSoftmax){length,
                              node->columns,
                              h.scores,
                              h.in[VALUES_OF_KEYS],
                              ARENA_NEW(scratch, Quad, 2 * length + 1),
                              .sums = ARENA_NEW(scratch, Quad, 2 * node->columns)};
  Quad *slopes = ARENA_NEW(scratch, Quad, length);
  Quad *sums =
      ARENA_NEW(scratch, Quad, h.attention->is_gradient ? node->elements / node->batches : 0);
  for (int64_t batch = 0; batch < node->batches; batch++) {
    read_head(&h, batch);
    if (h.attention->is_gradient)
      write_gradient(&h, batch, slopes, sums, out);
    else
      write_forward(&h, batch, out);
  }
}
