// The gradients of attention on enclosures. With P the probabilities and G the result's gradient:
//
//   dV = P' G      dP = G V'    D = the row sums of P dP
//   dS = P (dP - D)    dQ = dS K    dK = dS' Q
//
// A flash kernel takes D as the row sums of G O, from the rounded result O. Automatic
// differentiation of the formula rounds dP instead. Either may round P and dS before it multiplies
// by them.
#include "oracle/reference/enclosure/attention.h"

typedef struct {
  Head *head;
  Balls slopes;  // dP, and then dS
  Balls outputs; // O, for the present block
  Balls result;  // for the whole head
  double *reach; // P |V|, for the present block
  unsigned flags;
} Backward;

static double magnitude_at(Balls balls, int64_t at) {
  return fabs(balls.middle[at]) + balls.radius[at];
}

// The backward pass computes the scores again, and takes exp(score - logsumexp).
static void normalise_row(Backward *b, int64_t i) {
  const Head *head = b->head;
  const SoftmaxTerms *terms = &head->rows[i];
  b->flags |=
      head->row_flags[i] | (head->has_numbers[i] && terms->total_lo > 0 ? 0 : MAY_BE_NOT_FINITE);
  if (b->flags) return;
  double own = exp(softmax_log_error(&head->error, head->keys, fabs(terms->top) - terms->floor) +
                   2 * head->error.divide);
  double down = 1 / (own * terms->total_hi), up = own / terms->total_lo,
         lost = head->error.tiny + head->error.other_absolute * exp(MOST_LAG);
  double *middle = head->terms.middle + i * head->keys,
         *radius = head->terms.radius + i * head->keys;
  for (int64_t j = 0; j < head->keys; j++) {
    if (radius[j] == 0) continue;
    double lo = middle[j] - radius[j], hi = (middle[j] + radius[j]) * up;
    lo *= lo < 0 ? up : down;
    middle[j] = (lo + hi) / 2, radius[j] = (hi - lo) / 2 + lost + head->error.exp.absolute;
  }
}

static void round_probabilities(const Head *head) {
  for (int64_t at = 0; at < head->queries * head->keys; at++) {
    double most = magnitude_at(head->terms, at);
    head->terms.radius[at] += greater(head->share_unit * most, lesser(most, head->narrow_tiny));
  }
}

// What O's accumulation and its rounding to the dtype add to the error of D.
static double error_through_outputs(const Backward *b, int64_t i) {
  const Head *head = b->head;
  const FloatFormat *format = &encoding_formats[head->node->outer];
  int64_t columns = head->node->columns;
  double error = 0, growth = head_sum_error(head, head->keys),
         short_sum = head_sum_error(head, columns);
  double unit = format->unit * (head->rounding.freedoms & FREEDOM_ROUND_TOWARD_ZERO ? 2 : 1) +
                head->error.step;
  double tiny =
      head->rounding.freedoms & FREEDOM_FLUSH_SUBNORMALS ? format->least_normal : format->least;
  for (int64_t d = 0, at = i * columns; d < columns; d++, at++) {
    double most = magnitude_at(b->outputs, at) + (2 * head->narrow_unit + growth) * b->reach[at];
    double binade = double_of_bits(bits_of_double(most) >> 52 << 52);
    // No partial sum passes the total of the terms of one sign.
    double summed = growth * (b->reach[at] + most) / 2 + short_sum * (b->reach[at] + most);
    error += head->in[RESULT_GRADIENT].magnitude[head->first * columns + at] *
             (summed + unit * binade + tiny + (double)head->keys * head->error.tiny);
  }
  return error;
}

// Turns a row of dP into one of dS.
static void find_slopes(Backward *b, int64_t i) {
  const Head *head = b->head;
  const InnerError *error = &head->error;
  double *middle = b->slopes.middle + i * head->keys, *radius = b->slopes.radius + i * head->keys,
         *rounded = head->room;
  const double *share = head->terms.middle + i * head->keys,
               *share_radius = head->terms.radius + i * head->keys;
  // The error of the row's total scales all its shares alike, so in D it scales D alone.
  const SoftmaxTerms *terms = &head->rows[i];
  double alike = error->exp.absolute == 0
                     ? (terms->total_hi - terms->total_lo) / (terms->total_hi + terms->total_lo)
                     : 0;
  double mean = 0, mean_radius = 0, reach = 0, by_formula = 0, by_flash = 0;
  for (int64_t j = 0; j < head->keys; j++) {
    radius[j] += 2 * (double)(head->node->columns + 1) * error->tiny;
    double most = fabs(middle[j]) + radius[j], weight = fabs(share[j]) + share_radius[j];
    if (!(4 * most * greater(1, fabs(head->attention->scale)) < head->narrow_largest))
      b->flags |= MAY_BE_NOT_FINITE;
    rounded[j] = head_rounding_error(head, middle[j], radius[j]);
    mean += share[j] * middle[j];
    mean_radius += share_radius[j] * (1 + 2 * alike) * most - alike * share[j] * fabs(middle[j]) +
                   fabs(share[j]) * radius[j] + error->tiny;
    reach += weight * most;
    by_formula += weight * rounded[j];
    if (head->attention->rounds_scores) by_formula += head_half_ulp(head, weight) * most;
    by_flash += greater(head->narrow_unit * weight, lesser(weight, head->narrow_tiny)) * most;
  }
  mean_radius += alike * fabs(mean);
  by_formula += head_sum_error(head, head->keys) * reach;
  by_flash += (head->narrow_unit + (double)head->keys * head->narrow_tiny) *
                  (fabs(mean) + mean_radius + by_flash) +
              error_through_outputs(b, i);
  for (int64_t j = 0; j < head->keys; j++) {
    double centred = middle[j] - mean, weight = fabs(share[j]) + share_radius[j];
    double off = radius[j] + mean_radius + greater(by_flash, rounded[j] + by_formula);
    off += 4 * error->step * (fabs(middle[j]) + fabs(mean) + off);
    middle[j] = share[j] * centred;
    radius[j] = weight == 0 ? 0 : share_radius[j] * fabs(centred) + weight * off + 2 * error->tiny;
  }
}

// Carries dS back through the softcap and the scale, with a rounding before the scale or after it.
static void scale_slopes(const Backward *b) {
  const Head *head = b->head;
  double scale = head->attention->scale, cap = head->attention->softcap, step = head->error.step;
  // Where the scores are rounded, so are P as it was saved, and dS at each step of the way back.
  double written_out = head->attention->rounds_scores
                           ? head->share_unit + (cap != 0 ? 5 : 1) * head->narrow_unit
                           : 0;
  for (int64_t at = 0; at < head->queries * head->keys; at++) {
    double middle = b->slopes.middle[at], radius = b->slopes.radius[at];
    if (radius == 0) continue;
    if (cap != 0) {
      double t = head->scores.middle[at] / cap, off = head->scores.radius[at] / cap;
      radius = radius * (1 - t * t) + (fabs(middle) + radius) * (off * (2 + off) + 6 * step) +
               head->error.tiny * (1 + cap + 1 / cap);
      middle *= 1 - t * t;
    }
    double most = (fabs(middle) + radius) * (1 + 2 * step);
    b->slopes.middle[at] = middle * scale;
    b->slopes.radius[at] =
        (radius + 2 * step * most) * fabs(scale) + head->error.tiny +
        greater(head_half_ulp(head, most) * fabs(scale), head_half_ulp(head, most * fabs(scale))) +
        written_out * most * fabs(scale);
  }
}

static void add_block(Backward *b) {
  Head *head = b->head;
  const FlatNode *node = head->node;
  const HeadOperand *values = &head->in[VALUES_OF_KEYS];
  int64_t queries = head->queries, keys = head->keys, columns = node->columns,
          width = head->in[QUERIES].columns;
  double over_queries = head_sum_error(head, node->rows);
  if (head->attention->by == VALUES_OF_KEYS) {
    round_probabilities(head);
    head_add_product(head, (ProductShape){keys, queries, columns}, TRANSPOSED_A, head->terms,
                     &head->in[RESULT_GRADIENT], head->first, over_queries, b->result);
    return;
  }
  balls_clear(b->slopes, queries * keys);
  balls_clear(b->outputs, queries * columns);
  for (int64_t at = 0; at < queries * columns; at++) b->reach[at] = 0;
  head_add_product(head, (ProductShape){queries, columns, keys}, TRANSPOSED_B,
                   head_block_of(head, RESULT_GRADIENT), values, 0, head_sum_error(head, columns),
                   b->slopes);
  head_add_product(head, (ProductShape){queries, keys, columns}, 0, head->terms, values, 0, 0,
                   b->outputs);
  for (int64_t at = 0; at < queries * keys; at++) head->room[at] = magnitude_at(head->terms, at);
  blas_add_product((ProductShape){queries, keys, columns}, head->room, values->magnitude, b->reach);
  for (int64_t i = 0; i < queries; i++) find_slopes(b, i);
  if (head->attention->by == MASK) {
    for (int64_t at = 0; at < queries * keys; at++) {
      int64_t place = (head->first + at / keys) * node->length + at % keys;
      b->result.middle[place] = b->slopes.middle[at],
      b->result.radius[place] = b->slopes.radius[at];
    }
    return;
  }
  scale_slopes(b);
  if (head->attention->by == KEYS) {
    head_add_product(head, (ProductShape){keys, queries, width}, TRANSPOSED_A, b->slopes,
                     &head->in[QUERIES], head->first, over_queries, b->result);
    return;
  }
  Balls rows = {b->result.middle + head->first * width, b->result.radius + head->first * width};
  head_add_product(head, (ProductShape){queries, keys, width}, 0, b->slopes, &head->in[KEYS], 0,
                   head_sum_error(head, keys), rows);
}

// Every sum that leads to a gradient is at most the product of its operands' sizes and magnitudes.
static bool may_overflow(const Head *head) {
  double terms = (double)(head->node->rows + head->node->length), limit = head->error.largest_sum;
  double reach = 4 * greater(1, fabs(head->attention->scale)) * (double)(head->node->columns + 1);
  for (int which = VALUES_OF_KEYS; which <= RESULT_GRADIENT; which++)
    reach *= greater(1, head->in[which].largest);
  reach *= greater(1, greater(head->in[QUERIES].largest, head->in[KEYS].largest));
  if (head->rounding.freedoms & FREEDOM_NARROW_PRODUCTS &&
      !(reach < encoding_formats[head->node->outer].largest))
    return true;
  return !(reach * terms * exp(MOST_LAG) < limit);
}

// A value that is not finite anywhere in a head leaves all of that head's gradient open.
void enclose_attention_gradient(Head *head, Stored *out) {
  const FlatNode *node = head->node;
  int64_t results = node->elements / node->batches,
          queries = node->rows < QUERIES_A_BLOCK ? node->rows : QUERIES_A_BLOCK;
  Backward b = {head,
                balls_new(head, queries * node->length),
                balls_new(head, queries * node->columns),
                balls_new(head, results),
                ARENA_NEW(&head->walk->scratch, double, queries * node->columns),
                0};
  double tiny = head->rounding.freedoms & FREEDOM_NARROW_PRODUCTS
                    ? encoding_formats[node->outer].least_normal
                    : head->error.tiny;
  double lost = 2 * (double)(node->rows + node->length) * greater(1, fabs(head->attention->scale)) *
                greater(tiny, head->error.tiny);
  for (int64_t batch = 0; batch < node->batches; batch++) {
    head_read(head, batch);
    balls_clear(b.result, results);
    b.flags = may_overflow(head) ? MAY_BE_NOT_FINITE : 0;
    for (int which = QUERIES; which <= RESULT_GRADIENT; which++) b.flags |= head->in[which].flags;
    for (int64_t first = 0; first < node->rows; first += QUERIES_A_BLOCK) {
      head_score_block(head, first);
      for (int64_t i = 0; i < head->queries; i++) normalise_row(&b, i);
      if (!b.flags) add_block(&b);
    }
    for (int64_t at = 0; at < results; at++) {
      double middle = b.result.middle[at], radius = b.result.radius[at];
      radius += 2 * head->error.step * (fabs(middle) + radius) + lost;
      Enclosure x = b.flags & IS_UNSPECIFIED ? enclosure_of_flags(IS_UNSPECIFIED)
                    : b.flags                ? enclosure_of_any_float()
                    : b.result.radius[at] == 0 && middle == 0
                        ? enclosure_of_flags(MAY_BE_ZERO)
                        : head_result(head, middle - radius, middle + radius);
      enclose_write(head->walk, out, (Cell){.set = x});
    }
  }
}
