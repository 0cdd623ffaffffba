// Matmul on enclosures. Operands are split into midpoints and radii, so that a few dgemm calls
// bound every element. Infinities and NaNs are found apart, from the signs of the factors. A short
// sum that may overflow is summed term by term instead.
#include "oracle/reference/enclosure/enclose.h"
#include "oracle/reference/enclosure/sign_planes.h"
#include "oracle/reference/numbers/blas.h"

#define MAX_BLAS_TERMS (INT64_C(1) << 39)
#define MAX_LOOP_TERMS (INT64_C(1) << 31)
#define MAX_SCORES (INT64_C(1) << 32)
#define MAX_MATRIX (INT64_C(1) << 27)
enum { SHORTEST_BOUNDED = 3 }; // shorter sums are sharper term by term
enum { SHORTEST_OVERFLOW_BOUNDED = 16 };

// A row of the left operand, or a column of the right one.
typedef struct {
  double largest;  // of the finite members; infinite for one past every double
  unsigned flags;  // of all its elements
  double quantum;  // divides every element; 0 when some element is not one number
  int64_t nonzero; // elements that may be other than zero
  Spread spread;   // the worst of its elements
} Line;

typedef struct {
  const FlatNode *node;
  int64_t rows, columns;
  bool by_rows;
  Line *lines;
  double *middle, *radius; // no radii as long as every element is one number
  unsigned flags;
  unsigned char *signs;        // of each element
  SignPlanes planes;           // of each line, once some element may not be finite
  double *magnitude, *ceiling; // of the spreads
  Cell *cells;                 // the lines one after another, once a sum needs them
  bool has_cells;
} Matrix;

typedef struct {
  Walk *walk;
  const FlatNode *node;
  ProductShape shape;
  int64_t batch, loop_terms;
  Matrix a, b;
  Rounding product;
  bool cuts; // the profile's matrix units may change a factor
  Accumulator accumulator;
  // Sums of products of middles, magnitudes and radii, and of the spreads' two measures.
  double *middle, *magnitude, *radius, *spread_magnitude, *spread_ceiling;
  double relative_error, growth, absolute_error, tiny;
} Matmul;

static Enclosure cut(const Matmul *m, const Matrix *matrix, Enclosure x) {
  return m->cuts ? enclose_factor(m->node, m->product.freedoms, !matrix->by_rows, x) : x;
}

static double *zeroed(Matmul *m, double *numbers, int64_t count) {
  if (!numbers) return walk_alloc(&m->walk->scratch, count, sizeof *numbers);
  return memset(numbers, 0, count * sizeof *numbers);
}

static void split_element(Matmul *m, Matrix *matrix, int64_t at, Line *line, const Cell *cell) {
  Enclosure x = cut(m, matrix, cell->set);
  double lo = finite_lo(x), hi = finite_hi(x), magnitude = finite_magnitude(x);
  if (x.flags & IS_UNSPECIFIED || !has_finite(x) || isinf(magnitude)) lo = hi = 0;
  line->flags |= x.flags;
  matrix->flags |= x.flags;
  matrix->signs[at] = factor_signs(x);
  line->largest = greater(line->largest, magnitude);
  line->nonzero += magnitude != 0;
  matrix->middle[at] = lo;
  if (lo != hi) {
    if (!matrix->radius) matrix->radius = zeroed(m, NULL, matrix->rows * matrix->columns);
    double middle = matrix->middle[at] = lo / 2 + hi / 2;
    matrix->radius[at] = greater(hi - middle, middle - lo) * (1 + 0x1p-50);
    line->quantum = 0;
  } else if (lo != 0) {
    line->quantum = lesser(line->quantum, quantum_of(lo));
  }
  if (!matrix->magnitude || !matrix->ceiling) return;
  Cell worst = {.spread = line->spread};
  line->spread = spread_either(&worst, cell);
  Spread own = spread_of(cell);
  matrix->magnitude[at] = isinf(line->largest) ? 0 : own.magnitude;
  matrix->ceiling[at] = isinf(line->largest) ? 0 : own.ceiling;
}

// An operand's plain bits, also from under a cast that widens them.
static const Tensor *plain_source(const Matmul *m, const FlatNode *node) {
  while ((node->prim == PRIM_VIEW && !node->view) ||
         (node->prim == PRIM_MAP && node->op == GRAPH_CAST && node->type.dtype == DT_F32 &&
          is_narrow_float(node->operands[0]->type.dtype) && !node->slack && !node->saturates)) {
    if (m->walk->slots.items[node->id].loaded) break;
    node = node->operands[0];
  }
  return m->walk->slots.items[node->id].may_be_wider ? NULL : walk_packed(m->walk, node);
}

// The usual large operand, an input that no freedom touches, needs no cells.
static bool split_plain(Matmul *m, Matrix *matrix) {
  const Tensor *packed = plain_source(m, matrix->node);
  if (!packed || m->product.freedoms & ~(FREEDOMS_STRICT | FREEDOMS_FUSED)) return false;
  int64_t first = m->batch * matrix->rows * matrix->columns, at = 0;
  for (int64_t row = 0; row < matrix->rows; row++)
    for (int64_t column = 0; column < matrix->columns; column++, at++) {
      Line *line = &matrix->lines[matrix->by_rows ? row : column];
      double value = encoding_decode(packed->type.dtype, tensor_bits(packed, first + at));
      if (!isfinite(value)) return false;
      matrix->signs[at] = (value > 0) * MAY_BE_POSITIVE | (value < 0) * MAY_BE_NEGATIVE |
                          (value == 0) * MAY_BE_NOUGHT;
      matrix->middle[at] = value;
      line->largest = greater(line->largest, fabs(value));
      line->nonzero += value != 0;
      if (value != 0) line->quantum = lesser(line->quantum, quantum_of(value));
    }
  return true;
}

static void split(Matmul *m, Matrix *matrix) {
  int64_t elements = matrix->rows * matrix->columns;
  int64_t line_count = matrix->by_rows ? matrix->rows : matrix->columns;
  if (!matrix->lines) {
    matrix->lines = ARENA_NEW(&m->walk->scratch, Line, line_count);
    matrix->middle = zeroed(m, NULL, elements);
    matrix->signs = ARENA_NEW(&m->walk->scratch, unsigned char, elements);
    if (m->walk->keeps_spread) matrix->magnitude = zeroed(m, NULL, elements);
    if (m->walk->keeps_spread) matrix->ceiling = zeroed(m, NULL, elements);
  }
  matrix->flags = 0;
  if (matrix->radius) zeroed(m, matrix->radius, elements);
  for (int64_t i = 0; i < line_count; i++) matrix->lines[i] = (Line){.quantum = INFINITY};
  if (split_plain(m, matrix)) return;
  for (int64_t i = 0; i < line_count; i++) matrix->lines[i].nonzero = 0;
  for (int64_t start = 0, row = 0, column = 0; start < elements; start += BLOCK) {
    Cell block[BLOCK];
    int count = block_length(elements - start);
    walk_read_run(m->walk, matrix->node, m->batch * elements + start, count, block);
    for (int i = 0; i < count; i++) {
      split_element(m, matrix, start + i, &matrix->lines[matrix->by_rows ? row : column],
                    &block[i]);
      if (++column == matrix->columns) column = 0, row++;
    }
  }
}

// Turns the middles into magnitudes, with the radii or without them.
static void make_absolute(Matrix *matrix, bool with_radius) {
  int64_t elements = matrix->rows * matrix->columns;
  for (int64_t i = 0; i < elements; i++) matrix->middle[i] = fabs(matrix->middle[i]);
  for (int64_t i = 0; with_radius && matrix->radius && i < elements; i++)
    matrix->middle[i] += matrix->radius[i];
}

static double *product_of(Matmul *m, const double *a, const double *b, double *room) {
  room = zeroed(m, room, m->shape.rows * m->shape.columns);
  blas_add_product(m->shape, a, b, room);
  return room;
}

static void multiply_parts(Matmul *m) {
  Matrix *a = &m->a, *b = &m->b;
  split(m, a);
  split(m, b);
  if ((a->flags | b->flags) & MAY_BE_NOT_FINITE) {
    sign_planes_fill(&a->planes, a->signs, a->rows, a->columns, true, &m->walk->scratch);
    sign_planes_fill(&b->planes, b->signs, b->rows, b->columns, false, &m->walk->scratch);
  }
  m->middle = product_of(m, a->middle, b->middle, m->middle);
  make_absolute(a, false);
  make_absolute(b, true);
  m->magnitude = product_of(m, a->middle, b->middle, m->magnitude);
  if (a->radius || b->radius) m->radius = zeroed(m, m->radius, m->shape.rows * m->shape.columns);
  if (a->radius) blas_add_product(m->shape, a->radius, b->middle, m->radius);
  for (int64_t i = 0; a->radius && i < m->shape.rows * m->shape.columns; i++)
    m->magnitude[i] += m->radius[i];
  if (b->radius) blas_add_product(m->shape, a->middle, b->radius, m->radius);
  if (!m->walk->keeps_spread) return;
  m->spread_magnitude = product_of(m, a->magnitude, b->magnitude, m->spread_magnitude);
  m->spread_ceiling = product_of(m, a->ceiling, b->ceiling, m->spread_ceiling);
}

// Products of leaves have no other grouping, except that equal factors may be taken out of the
// sum. That rounds no more often, but what is left may overflow.
static bool may_overflow_when_factored(const Matmul *m, Spread spread) {
  return !(spread.ceiling <= m->accumulator.result.format->largest / 2);
}

static void apply_spread(const Matmul *m, int64_t at, const Line *a, const Line *b, Cell *out) {
  Spread spread = spread_product(&(Cell){.spread = a->spread}, &(Cell){.spread = b->spread});
  spread.magnitude = m->spread_magnitude[at];
  spread.ceiling = m->spread_ceiling[at];
  spread.terms *= (float)m->shape.length;
  spread.narrow_terms++;
  out->spread = spread;
  if (a->spread.terms != 0 || b->spread.terms != 0 || may_overflow_when_factored(m, spread))
    spread_settle(&m->accumulator.result, m->accumulator.format, spread, out);
}

// The product of two subnormal factors aligns the accumulator as that of two normal ones would.
static Cell start_of(const Matmul *m, int64_t row, int64_t column) {
  const FlatNode *node = m->node;
  Cell start = walk_read_one(m->walk, node->operands[2],
                             (m->batch * node->rows + row) * node->columns + column);
  double least_field = encoding_formats[node->factors[0]].least_normal *
                       encoding_formats[node->factors[1]].least_normal;
  bool may_be_cut = m->cuts && has_ordinary(start.set) && !(start.set.flags & IS_UNSPECIFIED) &&
                    finite_magnitude(start.set) < least_field;
  if (may_be_cut) start.set = enclosure_join(start.set, enclosure_of(0));
  return start;
}

static Enclosure with_special_terms(const Matmul *m, int64_t row, int64_t column,
                                    Enclosure finite) {
  const Line *a = &m->a.lines[row], *b = &m->b.lines[column];
  if ((a->flags | b->flags) & MAY_BE_NOT_FINITE)
    finite = sign_planes_apply(&m->a.planes, row, &m->b.planes, column, finite);
  finite.flags |= (a->flags | b->flags) & MAY_BE_NAN;
  return finite;
}

// What the terms that are finite may add up to, when some partial sum may overflow.
static Enclosure bound_overflow(const Matmul *m, double middle, double magnitude, double error) {
  double positive = magnitude / 2 + middle / 2 + error,
         negative = magnitude / 2 - middle / 2 + error;
  if (!isfinite(positive + negative)) return enclosure_of_any_float();
  bool saturates = m->accumulator.saturates;
  Enclosure out =
      enclosure_of_sums(&m->accumulator.result, (Real){saturates ? -negative : middle - error, 0},
                        (Real){saturates ? positive : middle + error, 0});
  double largest = lesser(m->product.format->largest, m->accumulator.format->largest);
  unsigned overflows = (positive >= largest ? MAY_BE_PLUS_INFINITY : 0) |
                       (negative >= largest ? MAY_BE_MINUS_INFINITY : 0);
  out.flags |= overflows | (overflows == MAY_BE_INFINITE ? MAY_BE_NAN : 0);
  return out;
}

// The relative error of all the adds of a sum of this many products.
static double growth_of(const Matmul *m, int64_t terms) {
  return (double)error_growth(m->accumulator.unit,
                              (double)terms - 1 + m->node->has_start + m->accumulator.extra_steps);
}

// Adding a zero is exact in any order, but not in an algorithm such as Winograd's.
static double growth_for(const Matmul *m, const Line *a, const Line *b) {
  int64_t terms = a->nonzero < b->nonzero ? a->nonzero : b->nonzero;
  bool skips_zeros = terms < m->shape.length && isfinite(m->accumulator.grain);
  return skips_zeros ? growth_of(m, terms ? terms : 1) : m->growth;
}

// False when the element is better summed term by term.
static bool bound_element(const Matmul *m, int64_t row, int64_t column, Cell *out) {
  const Line *a = &m->a.lines[row], *b = &m->b.lines[column];
  const FloatFormat *format = m->product.format, *wide = m->accumulator.format;
  int64_t at = row * m->shape.columns + column;
  double middle = m->middle[at], magnitude = m->magnitude[at];
  double radius = m->radius ? m->radius[at] : 0, largest_term = a->largest * b->largest;
  double quantum = a->quantum * b->quantum, start_magnitude = 0;
  if ((a->flags | b->flags) & IS_UNSPECIFIED)
    return *out = (Cell){.set = enclosure_of_flags(IS_UNSPECIFIED)}, true;
  if (m->node->has_start) {
    Enclosure start = start_of(m, row, column).set;
    if (start.flags & (MAY_BE_NOT_FINITE | IS_UNSPECIFIED) || m->walk->keeps_spread) return false;
    double lo = finite_lo(start), hi = finite_hi(start);
    start_magnitude = finite_magnitude(start);
    middle += lo / 2 + hi / 2, radius += hi / 2 - lo / 2, magnitude += start_magnitude;
    if (start_magnitude != 0) quantum = lo == hi ? lesser(quantum, quantum_of(lo)) : 0;
  }
  // Neither the positive terms nor the negative ones add up to more.
  double reach = (magnitude / 2 + fabs(middle) / 2 + radius / 2) * (1 + m->relative_error);
  double error = (radius + magnitude * m->relative_error + reach * growth_for(m, a, b)) *
                     (1 + m->relative_error) +
                 m->absolute_error;
  if (largest_term == 0 && a->largest != 0 && b->largest != 0) return false;
  bool may_overflow = !(largest_term < format->largest && reach + error < wide->largest);
  bool may_be_special = may_overflow || (a->flags | b->flags) & MAY_BE_NOT_FINITE;
  if (may_overflow && m->shape.length < SHORTEST_OVERFLOW_BOUNDED) return false;
  // These divide, because a product could underflow and round down to the quantum.
  bool exact = quantum >= m->tiny && reach <= quantum / m->accumulator.grain &&
               lesser(reach, largest_term) <= quantum / format->unit;
  if (exact || (magnitude == 0 && format->precision < 53) || largest_term + start_magnitude == 0)
    error = 0;
  out->set = may_overflow
                 ? bound_overflow(m, middle, isfinite(largest_term) ? magnitude : INFINITY, error)
                 : enclosure_of_sums(&m->accumulator.result, (Real){middle - error, 0},
                                     (Real){middle + error, 0});
  if (may_be_special) out->set = with_special_terms(m, row, column, out->set);
  if (m->walk->keeps_spread) apply_spread(m, at, a, b, out);
  return true;
}

static const Cell *line_cells(Matmul *m, Matrix *matrix, int64_t line) {
  int64_t elements = matrix->rows * matrix->columns, length = m->shape.length;
  if (!matrix->cells) matrix->cells = ARENA_NEW(&m->walk->scratch, Cell, elements);
  for (int64_t start = 0; !matrix->has_cells && start < elements; start += BLOCK) {
    Cell block[BLOCK];
    int count = block_length(elements - start);
    walk_read_run(m->walk, matrix->node, m->batch * elements + start, count, block);
    for (int64_t i = 0, at = start; i < count; i++, at++) {
      block[i].set = cut(m, matrix, block[i].set);
      int64_t place = matrix->by_rows ? at : at % matrix->columns * length + at / matrix->columns;
      matrix->cells[place] = block[i];
    }
  }
  matrix->has_cells = true;
  return matrix->cells + line * length;
}

static Cell term_of(const Matmul *m, const Cell *a, const Cell *b) {
  DType dtype = m->node->type.dtype;
  Cell term = {.set = enclosure_of_flags(IS_UNSPECIFIED)};
  if ((a->set.flags | b->set.flags) & IS_UNSPECIFIED) return term;
  if (!is_float(dtype))
    return (Cell){.set = enclosure_integer_op(GRAPH_MUL, dtype, a->set, b->set)};
  term.set = enclosure_multiply(&m->product, a->set, b->set);
  if (b->set.flags & IS_PADDING) term.set.flags |= MAY_BE_ZERO;
  if (m->walk->keeps_spread) term.spread = spread_product(a, b);
  return term;
}

// False when some factor is not one number.
static bool sum_integers(const Matmul *m, const Cell *a, const Cell *b, Cell *out) {
  uint64_t total = 0, open = 0;
  for (int64_t k = 0; k < m->shape.length; k++) {
    Enclosure x = a[k].set, y = b[k].set;
    total += x.low * y.low;
    open |= (x.low ^ x.high) | (y.low ^ y.high) | ((x.flags | y.flags) & IS_UNSPECIFIED);
  }
  *out = (Cell){.set = enclosure_of_bits(total & mask_of(m->node->type.dtype))};
  return !open;
}

static Cell sum_element(Matmul *m, int64_t row, int64_t column) {
  const Cell *a = line_cells(m, &m->a, row), *b = line_cells(m, &m->b, column);
  Cell exact;
  if (!is_float(m->node->type.dtype) && sum_integers(m, a, b, &exact)) return exact;
  Sum sum = sum_start(m->walk, m->node->type.dtype, &m->accumulator);
  if (m->node->has_start) {
    Cell start = start_of(m, row, column);
    sum_add(&sum, &start);
  }
  bool of_leaves = true;
  for (int64_t k = 0; k < m->shape.length; k++) {
    Cell term = term_of(m, &a[k], &b[k]);
    if (term.set.flags & IS_UNSPECIFIED) return term;
    sum_add(&sum, &term);
    if (sum.regroups) of_leaves &= a[k].spread.terms == 0 && b[k].spread.terms == 0;
  }
  sum.regroups = !of_leaves || (sum.regroups && m->node->has_start) ||
                 (sum.regroups && may_overflow_when_factored(m, sum.spread));
  m->loop_terms += m->shape.length;
  return sum_result(&sum, 1);
}

static void write_row(Matmul *m, int64_t row, bool bounds, Stored *out) {
  for (int64_t start = 0; start < m->shape.columns; start += BLOCK) {
    Cell block[BLOCK];
    int count = block_length(m->shape.columns - start);
    for (int i = 0; i < count; i++)
      if (!bounds || !bound_element(m, row, start + i, &block[i]))
        block[i] = sum_element(m, row, start + i);
    enclose_write_block(m->walk, out, block, count);
  }
}

// False when some element is not one number.
static bool read_integers(Matmul *m, Matrix *matrix, double *largest) {
  int64_t elements = matrix->rows * matrix->columns;
  if (!matrix->middle) matrix->middle = zeroed(m, NULL, elements);
  *largest = 0;
  for (int64_t start = 0; start < elements; start += BLOCK) {
    Cell block[BLOCK];
    int count = block_length(elements - start);
    walk_read_run(m->walk, matrix->node, m->batch * elements + start, count, block);
    for (int i = 0; i < count; i++) {
      Enclosure x = block[i].set;
      if (x.low != x.high || x.flags & IS_UNSPECIFIED) return false;
      double value = matrix->middle[start + i] = element_to_double(matrix->node->type.dtype, x.low);
      *largest = greater(*largest, fabs(value));
    }
  }
  return true;
}

// Where no partial sum can pass 2^53, dgemm is exact. False when it is not, or is not worth a call.
static bool write_integer_product(Matmul *m, Stored *out) {
  double a, b;
  if (m->shape.length < BLOCK || m->node->type.dtype == DT_BOOL || !read_integers(m, &m->a, &a) ||
      !read_integers(m, &m->b, &b) || !(a * b * (double)m->shape.length < 0x1p53))
    return false;
  m->middle = product_of(m, m->a.middle, m->b.middle, m->middle);
  for (int64_t at = 0; at < m->shape.rows * m->shape.columns; at++) {
    uint64_t bits = (uint64_t)(int64_t)m->middle[at] & mask_of(m->node->type.dtype);
    enclose_write(m->walk, out, (Cell){.set = enclosure_of_bits(bits)});
  }
  return true;
}

static void prepare_error_terms(Matmul *m) {
  const FloatFormat *format = m->product.format;
  double length = (double)m->shape.length;
  bool truncates = m->accumulator.saturates;
  // Each product's rounding, and all that dgemm and the bound itself round.
  m->relative_error =
      format->unit * (truncates ? 2 : 1) + (double)error_growth(0x1p-53, length + 5);
  m->growth = growth_of(m, m->shape.length);
  m->tiny = m->product.freedoms & FREEDOM_FLUSH_SUBNORMALS ? format->least_normal : format->least;
  m->absolute_error = length * (m->tiny + 2 * m->accumulator.tiny) * (1 + m->growth);
}

static bool is_bounded_by_blas(const Walk *walk, const FlatNode *node) {
  return is_float(node->type.dtype) && node->length >= SHORTEST_BOUNDED &&
         !enclose_accumulator(walk, node).in_order;
}

static bool is_widened_byte(const FlatNode *x) {
  while (x->prim == PRIM_VIEW || x->prim == PRIM_PAD ||
         (x->prim == PRIM_MAP && x->op == GRAPH_CAST))
    x = x->operands[0];
  return dtype_info[x->type.dtype].bytes == 1;
}

bool enclose_affords_matmul(const Walk *walk, const FlatNode *node, Error *err) {
  if (node->prim == PRIM_ATTENTION)
    return walk_can_afford(node, flat_times(flat_times(node->batches, node->rows), node->length),
                           MAX_SCORES, err) &&
           walk_can_afford(node, (int64_t)lesser(flat_products(node), 0x1p62), MAX_BLAS_TERMS, err);
  int64_t widest = node->rows > node->columns ? node->rows : node->columns;
  // Products of bytes add up exactly in dgemm.
  bool of_bytes = !is_float(node->type.dtype) && is_widened_byte(node->operands[0]) &&
                  is_widened_byte(node->operands[1]);
  return walk_can_afford(node, flat_times(widest, node->length), MAX_MATRIX, err) &&
         walk_can_afford(
             node, flat_times(node->elements, node->length),
             of_bytes || is_bounded_by_blas(walk, node) ? MAX_BLAS_TERMS : MAX_LOOP_TERMS, err);
}

// A product of narrow factors is exact, or is rounded to the accumulator, unless the profile lets
// it be rounded to their own dtype.
static Rounding product_rounding(const FlatNode *node, Rounding result,
                                 const FloatFormat *accumulator) {
  DType factor = node->operands[0]->type.dtype;
  if (dtype_is_storage(factor) || factor != node->operands[1]->type.dtype)
    factor = node->type.dtype;
  bool are_narrow = is_narrow_float(node->operands[0]->type.dtype) &&
                    is_narrow_float(node->operands[1]->type.dtype);
  if (result.freedoms & FREEDOM_NARROW_PRODUCTS && is_narrow_float(factor) &&
      node->type.dtype != DT_F64)
    return (Rounding){&encoding_formats[factor], result.freedoms | FREEDOM_WIDE_INTERMEDIATES,
                      true};
  return (Rounding){accumulator, result.freedoms,
                    are_narrow || result.freedoms & FREEDOM_FUSE_PRODUCTS};
}

bool enclose_matmul(Walk *walk, const FlatNode *node, Stored *out, Error *err) {
  Rounding rounding = enclose_rounding(walk, node);
  Matmul m = {walk,
              node,
              {node->rows, node->length, node->columns},
              .a = {node->operands[0], node->rows, node->length, .by_rows = true},
              .b = {node->operands[1], node->length, node->columns, .by_rows = false},
              .cuts = rounding.freedoms & (FREEDOM_MATMUL_TF32 | FREEDOM_MATMUL_BF16 |
                                           FREEDOM_TENSOR_CORES | FREEDOM_FP8_ACCUMULATOR),
              .accumulator = enclose_accumulator(walk, node)};
  m.product = product_rounding(node, rounding, m.accumulator.format);
  bool bounds = is_bounded_by_blas(walk, node);
  if (bounds) prepare_error_terms(&m);
  for (; m.batch < node->batches; m.batch++) {
    m.a.has_cells = m.b.has_cells = false;
    if (!is_float(node->type.dtype) && write_integer_product(&m, out)) continue;
    if (bounds) multiply_parts(&m);
    for (int64_t row = 0; row < node->rows; row++) {
      write_row(&m, row, bounds, out);
      if (!walk_can_afford(node, m.loop_terms, MAX_LOOP_TERMS, err)) return false;
    }
  }
  return true;
}
