// Attention on enclosures: the weighted sum of the values, over the sum of the weights.
#include "oracle/reference/enclosure/attention.h"

typedef struct {
  Head *head;
  Balls sums;
  double *least, *most; // of each column, over the values that one query may attend to
} Forward;

// A weight may be rounded to the values' dtype, before it is normalised or after.
static void round_weights(const Head *head, int64_t i) {
  double *middle = head->terms.middle + i * head->keys,
         *radius = head->terms.radius + i * head->keys;
  double lost = greater(head->narrow_tiny, head->error.tiny + head->error.other_absolute) *
                greater(1, head->rows[i].total_hi);
  for (int64_t j = 0; j < head->keys; j++) {
    double most = fabs(middle[j]) + radius[j];
    radius[j] += greater(head->share_unit * most,
                         head->error.other_absolute > 0 && most > 0 ? lost : lesser(most, lost));
  }
}

static void find_range(const Forward *f, int64_t i) {
  const HeadOperand *values = &f->head->in[VALUES_OF_KEYS];
  int64_t columns = values->columns;
  for (int64_t d = 0; d < columns; d++) f->least[d] = INFINITY, f->most[d] = -INFINITY;
  for (int64_t j = 0; j < f->head->keys; j++) {
    if (f->head->terms.radius[i * f->head->keys + j] == 0) continue;
    const double *middle = values->balls.middle + j * columns,
                 *radius = values->balls.radius + j * columns;
    for (int64_t d = 0; d < columns; d++) {
      f->least[d] = lesser(f->least[d], middle[d] - radius[d]);
      f->most[d] = greater(f->most[d], middle[d] + radius[d]);
    }
  }
}

// A value that is left out may be skipped, or be multiplied by zero.
static Enclosure with_special_values(const Head *head, int64_t i, int64_t d, Enclosure x) {
  const HeadOperand *values = &head->in[VALUES_OF_KEYS];
  if (values->flags & IS_UNSPECIFIED) return enclosure_of_flags(IS_UNSPECIFIED);
  for (int64_t j = 0; j < values->rows; j++) {
    OperandKind kind = values->kinds[j * values->columns + d];
    if (kind == IS_FINITE) continue;
    int64_t at = i * head->keys + j;
    bool may_count = j < head->keys && head->terms.radius[at] > 0;
    if (may_count && kind == IS_NAN && head->terms.middle[at] > head->terms.radius[at])
      return enclosure_of(NAN);
    x = enclosure_join(x, may_count ? enclosure_of_any_float() : enclosure_of(NAN));
  }
  return x;
}

static void write_row(const Forward *f, int64_t i, Stored *out) {
  const Head *head = f->head;
  const InnerError *error = &head->error;
  const SoftmaxTerms *terms = &head->rows[i];
  const HeadOperand *values = &head->in[VALUES_OF_KEYS];
  double keys = (double)head->keys, growth = head_sum_error(head, head->keys);
  // The divisor may be the sum of the rounded weights.
  double rounded =
      head->narrow_unit + keys * (head->narrow_tiny + error->tiny + error->other_absolute);
  double least_total = terms->total_lo * (1 - head->narrow_unit) -
                       (rounded - head->narrow_unit) * greater(1, terms->total_hi);
  double most_total = terms->total_hi + rounded * greater(1, terms->total_hi),
         final = error->divide + 2 * error->step;
  double lost = 4 * (keys + 2) * error->tiny +
                error->other_absolute * (1 + keys * exp(MOST_LAG) * values->largest);
  double limit = lesser(error->largest_sum, error->largest);
  if (head->rounding.freedoms & FREEDOM_NARROW_PRODUCTS) {
    lost += 2 * keys * encoding_formats[head->node->outer].least_normal;
    limit = lesser(limit, encoding_formats[head->node->outer].largest);
  }
  bool may_overflow = !(2 * values->largest * keys * exp(MOST_LAG) < error->largest_sum &&
                        2 * values->largest * (limit < error->largest_sum ? keys : 1) < limit);
  // The weights add up to 1 within this, if none can be negative.
  double excess =
      terms->ceiling * (1 + growth) * (1 + rounded) / ((1 - growth) * (1 - rounded)) * (1 + final) -
      1;
  bool is_mean = error->exp.absolute == 0 && growth < 0.5 && rounded < 0.5;
  bool clips = head->has_numbers[i] && is_mean && (terms->is_wide || least_total <= 0);
  if (clips) find_range(f, i);
  for (int64_t d = 0; d < values->columns; d++) {
    double middle = f->sums.middle[i * values->columns + d],
           radius = f->sums.radius[i * values->columns + d];
    double lo = -INFINITY, hi = INFINITY;
    if (least_total > 0) {
      lo = (middle - radius) / (middle < radius ? least_total : most_total);
      hi = (middle + radius) / (middle > -radius ? least_total : most_total);
      lo -= final * fabs(lo), hi += final * fabs(hi);
    }
    if (clips) {
      double slack = excess * greater(fabs(f->least[d]), fabs(f->most[d]));
      lo = greater(lo, f->least[d] - slack), hi = lesser(hi, f->most[d] + slack);
    }
    // Every value that the query may see is zero, so there is nothing to underflow. In f64, this
    // bound's own products could have.
    bool is_zero = middle == 0 && radius == 0 && least_total > 0 && error->other_absolute == 0 &&
                   head->node->outer != DT_F64;
    Enclosure x = enclosure_of_flags(head->row_flags[i]);
    if (head->has_numbers[i])
      x = enclosure_join(x, may_overflow ? enclosure_of_any_float()
                            : is_zero    ? enclosure_of_flags(MAY_BE_ZERO)
                                         : head_result(head, lo - lost, hi + lost));
    else if (x.flags & MAY_BE_INFINITE)
      x = enclosure_join(x, enclosure_of_any_float());
    if (values->flags && !(x.flags & IS_UNSPECIFIED)) x = with_special_values(head, i, d, x);
    enclose_write(head->walk, out, (Cell){.set = x});
  }
}

void enclose_attention(Walk *walk, const FlatNode *node, Stored *out) {
  Head *head = head_open(walk, node);
  if (node->attention->is_gradient) {
    enclose_attention_gradient(head, out);
    return;
  }
  Forward f = {head, balls_new(head, QUERIES_A_BLOCK * node->columns),
               ARENA_NEW(&walk->scratch, double, node->columns),
               ARENA_NEW(&walk->scratch, double, node->columns)};
  for (int64_t batch = 0; batch < node->batches; batch++) {
    head_read(head, batch);
    for (int64_t first = 0; first < node->rows; first += QUERIES_A_BLOCK) {
      head_score_block(head, first);
      for (int64_t i = 0; i < head->queries; i++) round_weights(head, i);
      balls_clear(f.sums, head->queries * node->columns);
      head_add_product(head, (ProductShape){head->queries, head->keys, node->columns}, 0,
                       head->terms, &head->in[VALUES_OF_KEYS], 0, head_sum_error(head, head->keys),
                       f.sums);
      for (int64_t i = 0; i < head->queries; i++) write_row(&f, i, out);
    }
  }
}
