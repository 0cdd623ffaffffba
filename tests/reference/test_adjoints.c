// Every adjoint against forward mode. Dual numbers go through the same walk as the evaluators, and
// know nothing of the table of adjoints.
#include <math.h>

#include "oracle/reference/exact/concrete.h"
#include "oracle/reference/interface/state.h"
#include "tests/support/meaning.h"

// A dual number lies in a cell's two bounds. Integers are held as doubles too.
typedef struct {
  double value, slope;
} Dual;

typedef struct {
  const FlatNode *x; // the one input with a slope, which is `direction` of each element
} Forward;

static double direction(double value) { return cos(1000 * value); }
static Dual dual_in(const Cell *cell) { return (Dual){cell->set.lo, cell->set.hi}; }
static Cell cell_of(Dual x) { return (Cell){.set = {.lo = x.value, .hi = x.slope}}; }
static Dual plus(Dual a, Dual b) { return (Dual){a.value + b.value, a.slope + b.slope}; }
static Dual times(Dual a, Dual b) {
  return (Dual){a.value * b.value, a.slope * b.value + a.value * b.slope};
}
static Dual chain(Dual x, double value, double derivative) {
  return (Dual){value, x.slope ? derivative * x.slope : 0};
}
static Dual minus(Dual x) { return chain(x, -x.value, -1); }
static Dual inverse(Dual x) { return chain(x, 1 / x.value, -1 / (x.value * x.value)); }
static Dual exponential(Dual x) { return chain(x, exp(x.value), exp(x.value)); }

static void unpack(const Walk *walk, const FlatNode *node, const uint64_t *bits, int count,
                   Cell *out) {
  const Forward *forward = walk->context;
  for (int i = 0; i < count; i++) {
    double value = element_to_double(node->type.dtype, bits[i]);
    out[i] = cell_of((Dual){value, node == forward->x ? direction(value) : 0});
  }
}

static Dual apply(GraphOp op, Dual a, Dual b, Dual c) {
  double x = a.value, y = b.value;
  switch (op) {
  case GRAPH_SUM:
  case GRAPH_CAST: return a;
  case GRAPH_NEG: return minus(a);
  case GRAPH_ADD: return plus(a, b);
  case GRAPH_SUB: return plus(a, minus(b));
  case GRAPH_MUL: return times(a, b);
  case GRAPH_MULACC: return plus(times(a, b), c);
  case GRAPH_DIV: return times(a, inverse(b));
  case GRAPH_RECIP: return inverse(a);
  case GRAPH_SQRT: return chain(a, sqrt(x), 0.5 * pow(x, -0.5));
  case GRAPH_EXP: return exponential(a);
  case GRAPH_EXP2: return chain(a, exp2(x), exp2(x) / M_LOG2E);
  case GRAPH_LOG: return chain(a, log(x), 1 / x);
  case GRAPH_LOG2: return chain(a, log2(x), M_LOG2E / x);
  case GRAPH_SIN: return chain(a, sin(x), cos(x));
  case GRAPH_COS: return chain(a, cos(x), -sin(x));
  case GRAPH_TANH: return chain(a, tanh(x), pow(cosh(x), -2));
  case GRAPH_ATAN: return chain(a, atan(x), pow(cos(atan(x)), 2));
  case GRAPH_RSQRT: return chain(a, pow(x, -0.5), -0.5 * pow(x, -1.5));
  case GRAPH_EXPM1: return chain(a, expm1(x), exp(x));
  case GRAPH_LOG1P: return chain(a, log1p(x), 1 / (1 + x));
  case GRAPH_TAN: return chain(a, tan(x), pow(cos(x), -2));
  case GRAPH_SINH: return chain(a, sinh(x), cosh(x));
  case GRAPH_COSH: return chain(a, cosh(x), sinh(x));
  case GRAPH_ASIN: return chain(a, asin(x), 1 / cos(asin(x)));
  case GRAPH_ACOS: return chain(a, acos(x), -1 / sin(acos(x)));
  case GRAPH_ASINH: return chain(a, asinh(x), 1 / cosh(asinh(x)));
  case GRAPH_ACOSH: return chain(a, acosh(x), 1 / sinh(acosh(x)));
  case GRAPH_ATANH: return chain(a, atanh(x), pow(cosh(atanh(x)), 2));
  case GRAPH_ERFC: return chain(a, erfc(x), -2 * exp(-x * x) / sqrt(M_PI));
  case GRAPH_ATAN2: return (Dual){atan2(x, y), (y * a.slope - x * b.slope) / (x * x + y * y)};
  case GRAPH_COPYSIGN: return signbit(x) == signbit(y) ? a : minus(a);
  case GRAPH_FMOD: return (Dual){fmod(x, y), a.slope - trunc(x / y) * b.slope};
  case GRAPH_ROUND: return (Dual){nearbyint(x), 0};
  case GRAPH_SIGMOID: return inverse(plus((Dual){1, 0}, exponential(minus(a))));
  case GRAPH_ERF: return chain(a, erf(x), 2 * exp(-x * x) / sqrt(M_PI));
  case GRAPH_POW: return exponential(times(b, chain(a, log(x), 1 / x)));
  case GRAPH_ABS: return x < 0 ? minus(a) : a;
  case GRAPH_FLOOR: return (Dual){floor(x), 0};
  case GRAPH_CDIV: return (Dual){trunc(x / y), 0};
  case GRAPH_FLOORDIV: return (Dual){floor(x / y), 0};
  case GRAPH_FLOORMOD: return (Dual){x - floor(x / y) * y, 0};
  case GRAPH_SIGN: return (Dual){(x > 0) - (x < 0), 0};
  case GRAPH_MAXIMUM: return x > y ? a : b;
  case GRAPH_MINIMUM: return x < y ? a : b;
  case GRAPH_WHERE: return x != 0 ? b : c;
  case GRAPH_LT: return (Dual){x < y, 0};
  case GRAPH_GT: return (Dual){x > y, 0};
  case GRAPH_GE: return (Dual){x >= y, 0};
  case GRAPH_LE: return (Dual){x <= y, 0};
  case GRAPH_NE: return (Dual){x != y, 0};
  case GRAPH_NOT: return (Dual){x == 0, 0};
  case GRAPH_OR: return (Dual){x != 0 || y != 0, 0};
  case GRAPH_EQ: return (Dual){x == y, 0};
  case GRAPH_AND: return (Dual){x != 0 && y != 0, 0};
  default: UNREACHABLE("no forward rule for %s", graph_op_info[op].name);
  }
}

static Dual at(Walk *walk, const FlatNode *node, int operand, int64_t position) {
  if (operand >= node->operand_count) return (Dual){0};
  Cell cell = walk_read_one(walk, node->operands[operand], position);
  return dual_in(&cell);
}

static void map(Walk *walk, const FlatNode *node, Positions positions, Cell *out) {
  for (int i = 0; i < positions.count; i++) {
    int64_t p = position_at(positions, i);
    out[i] =
        cell_of(apply(node->op, at(walk, node, 0, p), at(walk, node, 1, p), at(walk, node, 2, p)));
  }
}

// Of the first `count` elements of a row.
static Dual fold(Walk *walk, const FlatNode *node, GraphOp op, int64_t row, int64_t count) {
  Dual total = {op == GRAPH_MUL, 0};
  for (int64_t k = 0; k < count; k++) {
    Dual term = at(walk, node, 0, row * node->length + k);
    if (node->prim == PRIM_SOFTMAX) term = exponential(term);
    total = k ? apply(op, total, term, term) : term;
  }
  return total;
}

static GraphOp combiner(GraphOp op) {
  return op == GRAPH_PROD || op == GRAPH_CUMPROD ? GRAPH_MUL
         : op == GRAPH_MAX || op == GRAPH_CUMMAX ? GRAPH_MAXIMUM
         : op == GRAPH_MIN                       ? GRAPH_MINIMUM
                                                 : GRAPH_ADD;
}

static Dual reduce(Walk *walk, const FlatNode *node, int64_t row) {
  Dual total = fold(walk, node, combiner(node->op), row, node->length);
  return node->op == GRAPH_MEAN ? times(total, inverse(at(walk, node, 1, row))) : total;
}

static int64_t position_of_rank(Walk *walk, const FlatNode *node, int64_t i) {
  int64_t first = i - i % node->length;
  for (int64_t k = 0; k < node->length; k++) {
    int64_t rank = 0;
    for (int64_t j = 0; j < node->length; j++)
      rank += j != k && (at(walk, node, 0, first + j).value < at(walk, node, 0, first + k).value) !=
                            node->descending;
    if (first + rank == i) return k;
  }
  UNREACHABLE("a row has ties");
}

static Dual dot(Walk *walk, const FlatNode *node, int64_t i) {
  int64_t row = i / node->columns, batch = row / node->rows;
  Dual total = {0};
  for (int64_t k = 0; k < node->length; k++)
    total = plus(total, times(at(walk, node, 0, row * node->length + k),
                              at(walk, node, 1,
                                 (batch * node->length + k) * node->columns + i % node->columns)));
  return total;
}

static Dual indexed(Walk *walk, const FlatNode *node, int64_t i) {
  int64_t count = node->operands[1]->elements, line = i / node->columns, column = i % node->columns;
  if (node->prim == PRIM_GATHER) {
    int64_t index = (int64_t)at(walk, node, 1, line % count).value;
    return at(walk, node, 0, (line / count * node->length + index) * node->columns + column);
  }
  Dual total = at(walk, node, 0, i);
  for (int64_t j = 0; j < count; j++)
    if ((int64_t)at(walk, node, 1, j).value == line % node->length)
      total = plus(node->prim == PRIM_SCATTER ? (Dual){0} : total,
                   at(walk, node, 2, (line / node->length * count + j) * node->columns + column));
  return total;
}

static Dual moment(Walk *walk, const FlatNode *node, int64_t row) {
  Dual share = {1.0 / (double)node->length, 0}, squares = {0};
  Dual mean = times(fold(walk, node, GRAPH_ADD, row, node->length), share);
  for (int64_t k = 0; k < node->length; k++) {
    Dual centred = plus(at(walk, node, 0, row * node->length + k), minus(mean));
    squares = plus(squares, times(centred, centred));
  }
  return node->op == GRAPH_MEAN ? mean : times(squares, share);
}

static Dual softmax(Walk *walk, const FlatNode *node, int64_t i) {
  bool reduces = node->op == GRAPH_LOGSUMEXP;
  Dual total = fold(walk, node, GRAPH_ADD, reduces ? i : i / node->length, node->length);
  Dual shift = apply(GRAPH_LOG, total, total, total);
  if (reduces) return shift;
  Dual logarithm = plus(at(walk, node, 0, i), minus(shift));
  return node->op == GRAPH_SOFTMAX ? exponential(logarithm) : logarithm;
}

// The product of a row of one operand with a row of another.
static Dual row_product(Walk *walk, const FlatNode *node, int a, int64_t row, int b,
                        int64_t other) {
  int64_t width = node->operands[a]->type.shape[2];
  Dual total = {0};
  for (int64_t k = 0; k < width; k++)
    total = plus(total,
                 times(at(walk, node, a, row * width + k), at(walk, node, b, other * width + k)));
  return total;
}

// The exponential of a score. Queries count through all batches, and keys within one.
static Dual weight(Walk *walk, const FlatNode *node, int64_t query, int64_t key, Dual *cap_slope) {
  const Attention *attention = node->attention;
  Dual score =
      times((Dual){attention->scale, 0},
            row_product(walk, node, QUERIES, query, KEYS, query / node->rows * node->length + key));
  Dual mask = at(walk, node, MASK, query * node->length + key);
  *cap_slope = (Dual){1, 0};
  if (attention->softcap != 0) {
    Dual bent = times(score, (Dual){1 / attention->softcap, 0});
    bent = apply(GRAPH_TANH, bent, bent, bent);
    *cap_slope = plus(*cap_slope, minus(times(bent, bent)));
    score = times(bent, (Dual){attention->softcap, 0});
  }
  if (attention->causal && key > query % node->rows) return (Dual){0};
  if (is_float(node->operands[MASK]->type.dtype)) return exponential(plus(score, mask));
  return mask.value != 0 ? exponential(score) : (Dual){0};
}

// What one pair of a query and a key multiplies: its probability, or the gradient of its score.
static Dual pair_factor(Walk *walk, const FlatNode *node, int64_t query, int64_t key) {
  const Attention *attention = node->attention;
  bool is_of_score = attention->is_gradient && attention->by != VALUES_OF_KEYS;
  int64_t first = query / node->rows * node->length;
  Dual total = {0}, mean = {0}, cap_slope;
  for (int64_t k = 0; k < node->length; k++) {
    Dual w = weight(walk, node, query, k, &cap_slope);
    total = plus(total, w);
    if (is_of_score)
      mean = plus(mean, times(w, row_product(walk, node, RESULT_GRADIENT, query, VALUES_OF_KEYS,
                                             first + k)));
  }
  Dual share = times(weight(walk, node, query, key, &cap_slope), inverse(total));
  if (!is_of_score) return share;
  Dual own = row_product(walk, node, RESULT_GRADIENT, query, VALUES_OF_KEYS, first + key);
  Dual slope = times(share, plus(own, minus(times(mean, inverse(total)))));
  return attention->by == MASK ? slope
                               : times(times(slope, cap_slope), (Dual){attention->scale, 0});
}

static Dual attend(Walk *walk, const FlatNode *node, int64_t i) {
  const Attention *attention = node->attention;
  int64_t width = node->type.shape[node->type.rank - 1], line = i / width, column = i % width;
  if (attention->is_gradient && attention->by == MASK) return pair_factor(walk, node, line, column);
  Dual total = {0};
  if (!attention->is_gradient || attention->by == QUERIES) {
    for (int64_t k = 0; k < node->length; k++)
      total = plus(total, times(pair_factor(walk, node, line, k),
                                at(walk, node, attention->is_gradient ? KEYS : VALUES_OF_KEYS,
                                   (line / node->rows * node->length + k) * width + column)));
    return total;
  }
  for (int64_t q = line / node->length * node->rows, n = 0; n < node->rows; n++, q++)
    total = plus(total, times(pair_factor(walk, node, q, line % node->length),
                              at(walk, node, attention->by == KEYS ? QUERIES : RESULT_GRADIENT,
                                 q * width + column)));
  return total;
}

static Dual element(Walk *walk, const FlatNode *node, int64_t i) {
  int64_t row = i / node->length;
  switch (node->prim) {
  case PRIM_REDUCE: return reduce(walk, node, i);
  case PRIM_HITS: return (Dual){reduce(walk, node, row).value == at(walk, node, 0, i).value, 0};
  case PRIM_SCAN: return fold(walk, node, combiner(node->op), row, i % node->length + 1);
  case PRIM_SOFTMAX: return softmax(walk, node, i);
  case PRIM_MOMENT: return moment(walk, node, i);
  case PRIM_ATTENTION: return attend(walk, node, i);
  case PRIM_ARGSORT: return (Dual){(double)position_of_rank(walk, node, i), 0};
  case PRIM_SORT: return at(walk, node, 0, row * node->length + position_of_rank(walk, node, i));
  case PRIM_MATMUL: return dot(walk, node, i);
  default: return indexed(walk, node, i);
  }
}

static bool whole(Walk *walk, const FlatNode *node, Stored *out, Error *err) {
  (void)err;
  for (int64_t i = 0; i < node->elements; i++) {
    Cell cell = cell_of(element(walk, node, i));
    walk_write(walk, out, &cell, 1);
  }
  return true;
}

static const char *const smooth[] = {
    "y = neg(x)",
    "y = add(x, row)",
    "y = sub(row, x)",
    "y = mul(x, row)",
    "y = mulacc(x, row, p)",
    "y = div(row, p)",
    "y = div(x, row)",
    "y = recip(p)",
    "y = sqrt(p)",
    "y = exp(x)",
    "y = exp2(x)",
    "y = log(p)",
    "y = log2(p)",
    "y = sin(x)",
    "y = cos(x)",
    "y = tanh(x)",
    "y = atan(x)",
    "y = sigmoid(x)",
    "y = erf(x)",
    "y = pow(p, row)",
    "y = abs(x)",
    "y = relu(x)",
    "y = maximum(x, row)",
    "y = minimum(row, x)",
    "f = floor(p)\n s = sign(x)\n y = mulacc(f, x, s)",
    "c = lt(x, 0)\n y = where(c, row, p)",
    "y = cast(x, f64)",
    "y = reshape(x, [4, 24])",
    "y = permute(x, [2, 0, 3, 1])",
    "y = flip(x, [1, 3])",
    "y = expand(row, [2, 3, 4])",
    "y = pad(row, [[1, 2], [0, 3]], 7)",
    "y = stack(x, p, x, axis=2)",
    "y = concat(x, p, axis=1)",
    "a = contiguous(x)\n b = contiguous_backward(a)\n c = copy(b, 1)\n y = shard(c, 2, 0)",
    "y = sum(x, [0, 2])",
    "y = mean(x, [1], true)",
    "y = max(x, [0, 3])",
    "y = min(x, [1])",
    "y = prod(p, [0, 2])",
    "v = reshape(p, [4, 2, 1, 4, 3])\n y = matmul(x, v)",
    "v = reshape(row, [4])\n y = matmul(x, v)",
    "v = reshape(row, [4])\n t = permute(x, [0, 1, 3, 2])\n y = matmul(v, t)",
    "y = softmax(x, 1)",
    "y = cumsum(x, 2)",
    "y = sort(x, 1)",
    "y, k = topk(x, 2, 2)",
    "y = gather(x, indices, 2)",
    "y = scatter_add(x, indices, row, 2)",
    "w = shrink(p, [[0, 2], [0, 2], [0, 2], [0, 3]])\n y = conv2d(x, w, [1, 2], [1, 2], [2, 1], 2)",
    "y = maxpool2d(x, [2, 3], [1, 2], [1, 1])",
    "y = avgpool2d(x, [3, 2], [1, 1], [2, 1])",
    "y = rsqrt(p)",
    "y = expm1(x)",
    "y = log1p(p)",
    "y = tan(x)",
    "y = sinh(x)",
    "y = cosh(x)",
    "h = mul(x, 0.9)\n a = asin(h)\n y = mul(a, 2)",
    "h = mul(x, 0.9)\n y = acos(h)",
    "y = asinh(x)",
    "h = add(p, 1)\n y = acosh(h)",
    "h = mul(x, 0.9)\n y = atanh(h)",
    "y = erfc(x)",
    "y = atan2(x, row)",
    "y = copysign(x, row)",
    "y = fmod(p, row)",
    "y = gelu(x)",
    "y = gelu(x, approximate=true)",
    "y = silu(x)",
    "y = softplus(x)",
    "y = log_softmax(x, 1)",
    "y = logsumexp(x, [0, 2])",
    "w = reshape(row, [4])\n y = rms_norm(x, w)",
    "w = reshape(row, [4])\n y = layer_norm(x, w, w)",
    "y = attention(x, p, x)",
    "m = shrink(p, [[0, 1], [0, 4], [0, 3], [0, 3]])\n y = attention(p, x, x, m, true)",
    "y = attention(p, x, x, softcap=2)",
    "k = shrink(x, [[0, 2], [0, 2], [0, 3], [0, 4]])\n y = attention(p, k, k, scale=0.3)",
    "y = cumprod(p, 2)",
    "y = cummax(x, 3)",
    "y = resize(x, [2, 4, 5, 3], mode=linear)",
    "y = resize(x, [2, 4, 2, 7], mode=cubic, coordinates=align_corners)",
    "y = resize(x, [2, 4, 7, 2])",
    "y = slice(x, [[0, 2], [0, 4], [0, 3], [1, 4]], [1, 2, -1, -2])",
    "s = input(i32, [4], values=[1, 7, 0, 1])\n y = dynamic_slice(x, s, [1, 2, 3, 2])",
    "i = input(i32, [2, 4, 3, 2], seed=1, low=0, high=3)\n y = take_along_axis(x, i)",
    "i = input(i32, [2], values=[2, 0])\n y = scatter(x, i, row, 2)",
    "v = reshape(x, [2, 4, 12])\n w = reshape(p, [8, 4, 3])\n y = conv1d(v, w, 2, [[1, 2]])",
    "v = reshape(x, [1, 2, 4, 3, 4])\n w = reshape(p, [4, 2, 2, 2, 3])\n y = conv3d(v, w)",
    "w = reshape(p, [4, 2, 4, 3])\n y = conv_transpose2d(x, w, [2, 1], 1, groups=2)",
    "func f(a, b) {\n r = mul(a, b)\n return r, a\n}\n u, v = call(f, x, p)\n y = div(u, row)",
};

// The slope of `loss` along `direction`, by forward mode and from its gradient.
static void assert_slopes_agree(Meaning meaning, const char *loss, const char *gradient,
                                const char *statements) {
  static const Domain duals = {unpack, NULL, map, whole, concrete_affords_matmul};
  Forward forward = {reference_node(meaning.reference, meaning_find(meaning, "x"))};
  Walk walk = {&meaning.reference->typer.program, &duals, .context = &forward};
  const FlatNode *root = reference_node(meaning.reference, meaning_find(meaning, loss));
  Error err;
  assert_non_null(walk_compute(&walk, root, &err));
  Cell result = walk_read_one(&walk, root, 0);
  walk_free(&walk);

  const double *x = meaning_evaluate(meaning, "x")->data,
               *g = meaning_evaluate(meaning, gradient)->data;
  double slope = 0, scale = 0;
  for (int64_t i = 0; i < forward.x->elements; i++) {
    slope += g[i] * direction(x[i]);
    scale += fabs(g[i]);
  }
  if (!(scale > 0 && fabs(slope - dual_in(&result).slope) < 1e-11 * scale))
    fail_msg("%s: %s gives %.17g, and forward mode %.17g", statements, gradient, slope,
             dual_in(&result).slope);
}

static void first_and_second_gradients_match_forward_mode(void **state) {
  (void)state;
  Arena arena = {0};
  for (int i = 0; i < COUNT_OF(smooth); i++) {
    Meaning meaning = meaning_of(
        arena_printf(
            &arena,
            "x = input(f64, [2, 4, 3, 4], seed=3)\n p = add(x, 1.5)\n"
            "corner = shrink(x, [[1, 2], [2, 3], [1, 2], [0, 4]])\n tilted = sin(corner)\n"
            "row = reshape(tilted, [1, 4])\n indices = input(i32, [2, 2], values=[2, 0, 2, 1])\n"
            "%s\n bent = sin(y)\n loss = sum(bent)\n first = grad(loss, x)\n"
            "wavy = cos(first)\n outer = sum(wavy)\n second = grad(outer, x)",
            smooth[i]),
        profile_strict());
    assert_slopes_agree(meaning, "loss", "first", smooth[i]);
    assert_slopes_agree(meaning, "outer", "second", smooth[i]);
    meaning_free(meaning);
  }
  arena_free(&arena);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(first_and_second_gradients_match_forward_mode)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
