// The operands of one head of attention, and the terms of its softmax.
#include <string.h>

#include "oracle/reference/enclosure/attention.h"

// A plain loop over so few elements is faster than dgemm.
enum { SPARSE_ONE_IN = 16 };

Balls balls_new(Head *head, int64_t count) {
  Arena *scratch = &head->walk->scratch;
  return (Balls){ARENA_NEW(scratch, double, count), ARENA_NEW(scratch, double, count)};
}

void balls_clear(Balls balls, int64_t count) {
  memset(balls.middle, 0, count * sizeof(double));
  memset(balls.radius, 0, count * sizeof(double));
}

static void find_narrow_rounding(Head *head) {
  unsigned freedoms = head->rounding.freedoms;
  DType dtype = head->node->outer;
  const FloatFormat *format = &encoding_formats[dtype];
  double units = freedoms & FREEDOM_ROUND_TOWARD_ZERO ? 2 : 1;
  head->narrow_largest = head->error.largest;
  if (dtype == DT_F32 && freedoms & (FREEDOM_MATMUL_TF32 | FREEDOM_MATMUL_BF16)) {
    format = freedoms & FREEDOM_MATMUL_BF16 ? &encoding_formats[DT_BF16] : &encoding_tf32;
    units = 2;
  } else if (!is_narrow_float(dtype) ||
             !(head->attention->rounds_scores ||
               freedoms & (FREEDOM_NARROW_PROBABILITIES | FREEDOM_STEPWISE))) {
    return;
  }
  head->narrow_unit = format->unit * units;
  head->share_unit = head->narrow_unit * (head->attention->rounds_softmax ? 3.1 : 1);
  head->narrow_tiny =
      freedoms & FREEDOM_FLUSH_SUBNORMALS ? format->least_normal : format->least * units / 2;
  head->narrow_largest = format->largest;
}

Head *head_open(Walk *walk, const FlatNode *node) {
  Arena *scratch = &walk->scratch;
  Head *head = ARENA_NEW(scratch, Head, 1);
  *head = (Head){
      walk,      node, node->attention, inner_error(walk, node), enclose_rounding(walk, node),
      .batch = 0};
  find_narrow_rounding(head);
  int64_t widest = node->length;
  for (int which = QUERIES; which < node->operand_count; which++) {
    if (which == MASK) continue;
    HeadOperand *operand = &head->in[which];
    operand->rows = node->operands[which]->type.shape[1];
    operand->columns = node->operands[which]->type.shape[2];
    if (operand->columns > widest) widest = operand->columns;
    operand->balls = balls_new(head, operand->rows * operand->columns);
    operand->magnitude = ARENA_NEW(scratch, double, operand->rows * operand->columns);
    operand->norms = ARENA_NEW(scratch, double, operand->rows);
    operand->nonzero.capacity = (int)(operand->rows * operand->columns / SPARSE_ONE_IN);
    operand->nonzero.items = ARENA_NEW(scratch, int64_t, operand->nonzero.capacity);
    operand->kinds = ARENA_NEW(scratch, unsigned char, operand->rows * operand->columns);
  }
  int64_t queries = node->rows < QUERIES_A_BLOCK ? node->rows : QUERIES_A_BLOCK;
  head->scores = balls_new(head, queries * node->length);
  head->terms = balls_new(head, queries * node->length);
  head->room = ARENA_NEW(scratch, double, queries *widest);
  head->mask = ARENA_NEW(scratch, Cell, node->length);
  return head;
}

static void read_operand(Head *head, AttentionOperand which) {
  HeadOperand *operand = &head->in[which];
  int64_t elements = operand->rows * operand->columns;
  operand->largest = operand->flags = operand->has_radii = 0;
  for (int64_t start = 0; start < elements; start += BLOCK) {
    Cell block[BLOCK];
    int count = block_length(elements - start);
    walk_read_run(head->walk, head->node->operands[which], head->batch * elements + start, count,
                  block);
    for (int64_t i = 0, at = start; i < count; i++, at++) {
      Enclosure x = enclose_factor(head->node, head->rounding.freedoms, QUERIES, block[i].set);
      unsigned flags = x.flags & (MAY_BE_NOT_FINITE | IS_UNSPECIFIED);
      double lo = finite_lo(x), hi = finite_hi(x);
      if (isinf(finite_magnitude(x))) flags |= MAY_BE_NOT_FINITE;
      if (flags & IS_UNSPECIFIED || !isfinite(hi - lo)) lo = hi = 0;
      operand->flags |= flags;
      operand->kinds[at] = !flags                                  ? IS_FINITE
                           : flags == MAY_BE_NAN && !has_finite(x) ? IS_NAN
                                                                   : MAY_NOT_BE_FINITE;
      double middle = operand->balls.middle[at] = lo == hi ? lo : lo / 2 + hi / 2;
      operand->balls.radius[at] = greater(hi - middle, middle - lo) * (1 + 0x1p-50);
      operand->magnitude[at] = greater(-lo, hi);
      operand->largest = greater(operand->largest, operand->magnitude[at]);
      operand->has_radii |= lo != hi;
    }
  }
}

static void summarise_operand(HeadOperand *operand) {
  IntList *nonzero = &operand->nonzero;
  nonzero->count = 0;
  for (int64_t row = 0, at = 0; row < operand->rows; row++) {
    long double squares = 0;
    for (int64_t end = at + operand->columns; at < end; at++) {
      squares += (long double)operand->magnitude[at] * operand->magnitude[at];
      if (operand->magnitude[at] == 0 || nonzero->count < 0) continue;
      if (nonzero->count < nonzero->capacity)
        nonzero->items[nonzero->count++] = at;
      else
        nonzero->count = -1;
    }
    operand->norms[row] = nextafter((double)(sqrtl(squares) * (1 + 0x1p-30L)), INFINITY);
  }
}

void head_read(Head *head, int64_t batch) {
  head->batch = batch;
  for (int which = QUERIES; which < head->node->operand_count; which++)
    if (which != MASK) read_operand(head, which), summarise_operand(&head->in[which]);
}

Balls head_block_of(const Head *head, AttentionOperand which) {
  const HeadOperand *operand = &head->in[which];
  int64_t start = head->first * operand->columns;
  return (Balls){operand->balls.middle + start, operand->balls.radius + start};
}

// The adds, the product's rounding, and a few steps that scale the sum or its factors.
double head_sum_error(const Head *head, int64_t terms) {
  bool has_narrow_products = head->rounding.freedoms & FREEDOM_NARROW_PRODUCTS;
  return (double)error_growth(head->error.add, (double)terms + 3) + 6 * head->error.rescaling +
         (has_narrow_products ? 2 * encoding_formats[head->node->outer].unit : 0);
}

// The values of a probe have one element a key, or fewer.
static void add_sparse_product(ProductShape shape, Balls a, const HeadOperand *b, double relative,
                               Balls out) {
  enum { ROWS_AT_ONCE = 8 };
  for (int64_t first = 0; first < shape.rows; first += ROWS_AT_ONCE)
    LIST_EACH (const int64_t, at, b->nonzero) {
      int64_t k = *at / b->columns, column = *at % b->columns;
      if (k >= shape.length) break;
      for (int64_t i = first; i < shape.rows && i < first + ROWS_AT_ONCE; i++) {
        double middle = a.middle[i * shape.length + k], radius = a.radius[i * shape.length + k];
        out.middle[i * shape.columns + column] += middle * b->balls.middle[*at];
        out.radius[i * shape.columns + column] +=
            (radius + relative * (fabs(middle) + radius)) * b->magnitude[*at] +
            fabs(middle) * b->balls.radius[*at];
      }
    }
}

void head_add_product(const Head *head, ProductShape shape, unsigned transposed, Balls a,
                      const HeadOperand *b, int64_t first_row, double relative, Balls out) {
  if (b->nonzero.count >= 0 && !transposed && !first_row) {
    add_sparse_product(shape, a, b, relative, out);
    return;
  }
  int64_t count = shape.rows * shape.length, start = first_row * b->columns;
  double *weights = head->room;
  blas_add_product_of(shape, transposed, a.middle, b->balls.middle + start, out.middle);
  for (int64_t i = 0; i < count; i++)
    weights[i] = a.radius[i] + relative * (fabs(a.middle[i]) + a.radius[i]);
  blas_add_product_of(shape, transposed, weights, b->magnitude + start, out.radius);
  if (!b->has_radii) return;
  for (int64_t i = 0; i < count; i++) weights[i] = fabs(a.middle[i]);
  blas_add_product_of(shape, transposed, weights, b->balls.radius + start, out.radius);
}

Enclosure head_result(const Head *head, double lo, double hi) {
  if (!isfinite(hi - lo)) return enclosure_of_any_float();
  return enclosure_of_sums(&head->rounding, (Real){lo, -1}, (Real){hi, 1});
}

double head_half_ulp(const Head *head, double magnitude) {
  return greater(double_of_bits(bits_of_double(magnitude) >> 52 << 52) * head->narrow_unit,
                 head->narrow_tiny);
}

double head_rounding_error(const Head *head, double middle, double radius) {
  double half = head_half_ulp(head, fabs(middle) + radius),
         step = 2 * head_half_ulp(head, fabs(middle));
  bool is_to_nearest =
      head->narrow_unit == encoding_formats[head->node->outer].unit && step > 2 * head->narrow_tiny;
  return is_to_nearest ? lesser(half, fabs(middle - step * rint(middle / step)) + radius) : half;
}

// What rounding the dot product, and then the scaled one, adds to the radius of a score.
static double rounded_radius(const Head *head, double dot, double radius) {
  double scale = fabs(head->attention->scale);
  radius = (radius + head_rounding_error(head, dot, radius)) * scale;
  bool is_exact = is_ordinary(scale) && quantum_of(scale) == scale;
  return radius + (is_exact ? head->narrow_tiny : head_rounding_error(head, dot * scale, radius));
}

// The hyperbolic tangent has a slope of at most 1, so the radius only gains its own error.
static void scale_scores(Head *head) {
  const InnerError *error = &head->error;
  double scale = head->attention->scale, cap = head->attention->softcap,
         width = (double)head->in[QUERIES].columns;
  double lost = 2 * (width + 2) * error->tiny * greater(1, fabs(scale));
  if (head->rounding.freedoms & FREEDOM_NARROW_PRODUCTS)
    lost += width * fabs(scale) * encoding_formats[head->node->outer].least_normal;
  double of_cap = cap * ((2 * error->tanh.ulp + 2) * error->step + error->tanh.absolute +
                         error->other_absolute + error->tiny);
  bool rounds = head->attention->rounds_scores;
  for (int64_t i = 0; i < head->queries * head->keys; i++) {
    double middle = head->scores.middle[i] * scale,
           radius = head->scores.radius[i] * fabs(scale) + lost;
    if (rounds)
      radius = rounded_radius(head, head->scores.middle[i], head->scores.radius[i]) + lost;
    radius += (fabs(middle) + radius) * (3 * error->step + (cap != 0) * error->divide);
    if (cap != 0)
      middle = cap * tanh(middle / cap),
      radius = lesser(radius, 2 * cap) + of_cap + 4 * error->step * cap;
    // The quotient, the tangent and the product are each rounded.
    if (cap != 0 && rounds) radius += 3 * head->narrow_unit * (fabs(middle) + radius);
    head->scores.middle[i] = middle;
    head->scores.radius[i] = radius;
  }
}

// Applies one element of the mask to a score's bounds, and gives the special values that it may
// cause.
static unsigned apply_mask(const Head *head, Enclosure mask, double *lo, double *hi) {
  if (mask.flags & IS_UNSPECIFIED) return IS_UNSPECIFIED;
  if (head->node->operands[MASK]->type.dtype == DT_BOOL) {
    if (!mask.low) *lo = -INFINITY;
    if (!mask.high) *hi = -INFINITY;
    return 0;
  }
  double rounding = 4 * head->error.step * finite_magnitude(mask);
  if (head->attention->rounds_scores && rounding > 0)
    rounding += head_half_ulp(head, greater(fabs(*lo), fabs(*hi)) + finite_magnitude(mask));
  *lo = mask.flags & MAY_BE_MINUS_INFINITY || !has_finite(mask) ? -INFINITY
                                                                : *lo + finite_lo(mask) - rounding;
  *hi = has_finite(mask) ? *hi + finite_hi(mask) + rounding : -INFINITY;
  bool may_overflow = !(*hi < head->error.largest / 2);
  if (*lo < -head->error.largest / 2) *lo = -INFINITY; // as it may be once it is scaled by log2(e)
  return may_overflow || mask.flags & (MAY_BE_NAN | MAY_BE_PLUS_INFINITY) ? MAY_BE_NOT_FINITE : 0;
}

static OperandKind kind_of_row(const HeadOperand *operand, int64_t row) {
  OperandKind kind = IS_FINITE;
  for (int64_t i = 0; operand->flags && i < operand->columns; i++)
    if (operand->kinds[row * operand->columns + i] > kind)
      kind = operand->kinds[row * operand->columns + i];
  return kind;
}

// A key that is left out may be skipped, or have minus infinity added to a score that is no number.
static void note_special_scores(Head *head, int64_t i, const double *lo, const double *hi) {
  OperandKind own = kind_of_row(&head->in[QUERIES], head->first + i);
  if ((head->in[QUERIES].flags | head->in[KEYS].flags) & IS_UNSPECIFIED)
    head->row_flags[i] |= IS_UNSPECIFIED;
  for (int64_t j = 0; (own != IS_FINITE || head->in[KEYS].flags) && j < head->node->length; j++) {
    OperandKind key = kind_of_row(&head->in[KEYS], j), kind = key > own ? key : own;
    if (kind == IS_FINITE) continue;
    bool may_count = j < head->keys && hi[j] > -INFINITY;
    head->row_flags[i] |= may_count ? MAY_BE_NOT_FINITE : MAY_BE_NAN;
    if (may_count && kind == IS_NAN && lo[j] > -INFINITY) head->has_numbers[i] = false;
  }
}

// The distance from the maximum is rounded, and then the exponential, the total and its reciprocal.
// The last two scale a whole row alike, which no change to the scores could, so they are counted
// with the probabilities.
static void round_softmax(const Head *head, double *lo, double *hi) {
  double top = -INFINITY;
  for (int64_t j = 0; j < head->keys; j++) top = greater(top, hi[j]);
  for (int64_t j = 0; j < head->keys; j++) {
    if (lo[j] == -INFINITY) continue;
    double moved = head_half_ulp(head, top - lo[j]) + 1.01 * head->narrow_unit;
    lo[j] -= moved, hi[j] += moved;
  }
}

static void score_row(Head *head, int64_t i, bool may_overflow) {
  const FlatNode *node = head->node;
  int64_t query = head->first + i, keys = head->keys;
  double *lo = head->terms.middle + i * keys, *hi = head->terms.radius + i * keys,
         floor = -INFINITY;
  unsigned *flags = &head->row_flags[i];
  *flags = may_overflow ? MAY_BE_NOT_FINITE : 0;
  head->has_numbers[i] = true;
  if (head->attention->has_mask)
    walk_read_run(head->walk, node->operands[MASK],
                  (head->batch * node->rows + query) * node->length, node->length, head->mask);
  for (int64_t j = 0; j < keys; j++) {
    lo[j] = head->scores.middle[i * keys + j] - head->scores.radius[i * keys + j];
    hi[j] = head->scores.middle[i * keys + j] + head->scores.radius[i * keys + j];
    if (head->attention->has_mask) *flags |= apply_mask(head, head->mask[j].set, &lo[j], &hi[j]);
    if (head->attention->causal && j > query) lo[j] = hi[j] = -INFINITY;
    floor = greater(floor, lo[j]);
  }
  for (int64_t j = keys; head->attention->has_mask && j < node->length; j++)
    *flags |= apply_mask(head, head->mask[j].set, &(double){0}, &(double){0});
  if (head->attention->rounds_softmax) round_softmax(head, lo, hi);
  note_special_scores(head, i, lo, hi);
  // Frameworks give 0, NaN or the mean of the values for a query that has no key left.
  if (floor == -INFINITY) *flags |= IS_UNSPECIFIED;
  if (!head->has_numbers[i] && !(*flags & IS_UNSPECIFIED)) *flags = MAY_BE_NAN;
  if (head->has_numbers[i] && !(*flags & (IS_UNSPECIFIED | MAY_BE_INFINITE))) {
    head->rows[i] = softmax_terms(&head->error, keys, lo, hi);
    if (isinf(head->rows[i].ceiling)) *flags |= MAY_BE_NOT_FINITE;
  }
  if (*flags & (IS_UNSPECIFIED | MAY_BE_INFINITE)) head->has_numbers[i] = false;
  for (int64_t j = 0; j < keys; j++) {
    double radius = head->has_numbers[i] ? (hi[j] - lo[j]) / 2 : 0;
    lo[j] = head->has_numbers[i] ? lo[j] + radius : 0;
    hi[j] = radius;
  }
}

static double largest_of_norms(const double *norms, int64_t count) {
  double largest = 0;
  for (int64_t i = 0; i < count; i++) largest = greater(largest, norms[i]);
  return largest;
}

// By Cauchy and Schwarz, the product of two norms bounds a sum of magnitudes. That spares a dgemm,
// and is used only where the scores' errors are slight beside those of the long sum that follows.
static void multiply_scores(Head *head, double relative) {
  const double slight = 1.0 / 8;
  const HeadOperand *queries = &head->in[QUERIES], *keys = &head->in[KEYS];
  ProductShape shape = {head->queries, queries->columns, head->keys};
  const double *norms = queries->norms + head->first;
  double worst = relative * fabs(head->attention->scale) * largest_of_norms(norms, head->queries) *
                 largest_of_norms(keys->norms, head->keys);
  if (queries->has_radii || keys->has_radii || head->attention->has_mask ||
      !(worst < slight * head->error.rescaling * (double)head->keys)) {
    head_add_product(head, shape, TRANSPOSED_B, head_block_of(head, QUERIES), keys, 0, relative,
                     head->scores);
    return;
  }
  blas_add_product_of(shape, TRANSPOSED_B, head_block_of(head, QUERIES).middle, keys->balls.middle,
                      head->scores.middle);
  for (int64_t i = 0; i < head->queries; i++)
    for (int64_t j = 0; j < head->keys; j++)
      head->scores.radius[i * head->keys + j] = relative * norms[i] * keys->norms[j];
}

static bool rounded_score_may_overflow(const Head *head, int64_t i) {
  if (!head->attention->rounds_scores) return false;
  const HeadOperand *keys = &head->in[KEYS];
  double reach =
      head->in[QUERIES].norms[head->first + i] * largest_of_norms(keys->norms, keys->rows);
  return !(reach * greater(1, fabs(head->attention->scale)) * 1.01 < head->narrow_largest);
}

void head_score_block(Head *head, int64_t first) {
  const FlatNode *node = head->node;
  const HeadOperand *queries = &head->in[QUERIES], *keys = &head->in[KEYS];
  double scale = fabs(head->attention->scale), relative = head_sum_error(head, queries->columns);
  head->first = first;
  head->queries = node->rows - first < QUERIES_A_BLOCK ? node->rows - first : QUERIES_A_BLOCK;
  head->keys = head->attention->causal && first + head->queries < node->length
                   ? first + head->queries
                   : node->length;
  // The queries may be scaled first, which only a power of two does exactly.
  if (is_ordinary(scale) && quantum_of(scale) != scale) relative += head->error.step;
  balls_clear(head->scores, head->queries * head->keys);
  multiply_scores(head, relative);
  scale_scores(head);
  double reach = (double)queries->columns * queries->largest * keys->largest * greater(1, scale) *
                 (1 + relative);
  double limit = lesser(head->error.largest, head->error.largest_sum);
  if (head->rounding.freedoms & FREEDOM_NARROW_PRODUCTS)
    limit = lesser(limit, encoding_formats[node->outer].largest);
  bool may_overflow = !(4 * reach < limit);
  for (int64_t i = 0; i < head->queries; i++)
    score_row(head, i, may_overflow || rounded_score_may_overflow(head, i));
}
