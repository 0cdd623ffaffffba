// Sources, elementwise ops and random draws, spelled out in primitives.
#include <math.h>

#include "oracle/reference/expand/compose.h"

FlatNode *compose_data(FlatProgram *p, const TensorType *type, const void *data) {
  return flat_append(p, &(FlatNode){.prim = PRIM_DATA, .type = *type, .data = data}, NULL, 0);
}

FlatNode *compose_constant(FlatProgram *p, const TensorType *type, uint64_t bits) {
  FlatNode node = {.prim = PRIM_CONSTANT, .type = *type, .bits = bits, .uniform_axes = ~0U};
  return flat_append(p, &node, NULL, 0);
}

FlatNode *compose_number(FlatProgram *p, DType dtype, long double value) {
  uint64_t bits = 0;
  CHECK(encoding_of_literal(dtype, (Literal){.value = value}, &bits), "%Lg does not fit", value);
  return compose_constant(p, &(TensorType){.dtype = dtype}, bits);
}

FlatNode *compose_unspecified(FlatProgram *p) {
  return compose_with(p, GRAPH_CDIV, compose_number(p, DT_I64, 0), 0);
}

FlatNode *compose_iota(FlatProgram *p, const TensorType *shape) {
  return flat_append(p, &(FlatNode){.prim = PRIM_IOTA, .type = retyped(shape, DT_I64)}, NULL, 0);
}

static TensorType common_shape(FlatNode *const *operands, int count) {
  TensorType shape = {.shape = {1, 1, 1, 1, 1, 1, 1, 1}};
  for (int i = 0; i < count; i++)
    if (operands[i]->type.rank > shape.rank) shape.rank = operands[i]->type.rank;
  for (int i = 0; i < count; i++) {
    const TensorType *type = &operands[i]->type;
    for (int axis = 0; axis < type->rank; axis++)
      if (type->shape[axis] != 1) shape.shape[axis + shape.rank - type->rank] = type->shape[axis];
  }
  return shape;
}

// The step under `x`, if the formula rounds it to f16 or bf16 on the way. `unit` is that dtype's.
static FlatNode *narrowed_step(FlatNode *x, double *unit) {
  *unit = 0;
  for (; x->prim == PRIM_VIEW || (x->prim == PRIM_MAP && x->op == GRAPH_CAST); x = x->operands[0])
    if (x->unrounded) *unit = encoding_formats[x->type.dtype].unit;
  return *unit && x->prim == PRIM_MAP ? x : NULL;
}

static bool multiplies(GraphOp op) { return op == GRAPH_MUL || op == GRAPH_DIV; }
static bool adds(GraphOp op) { return op == GRAPH_ADD || op == GRAPH_SUB; }

// For an operand that is spread from f16 or bf16, the unit roundoff of that dtype if a kernel may
// have it otherwise; else 0. A constant may have been rounded before it came here, and a divisor
// may be turned into its reciprocal once.
static double unit_of_spread(const FlatNode *y, int operand) {
  const FlatNode *x = y->operands[operand];
  DType narrow = DT_F32;
  for (; x->prim == PRIM_VIEW || (x->prim == PRIM_MAP && x->op == GRAPH_CAST && narrow == DT_F32);
       x = x->operands[0])
    if (is_narrow_float(x->operands[0]->type.dtype)) narrow = x->operands[0]->type.dtype;
  if (narrow == DT_F32 || dtype_is_storage(narrow)) return 0;
  bool divides = y->op == GRAPH_DIV && operand == 1 && y->outer == narrow;
  double unit = encoding_formats[narrow].unit;
  if (x->prim != PRIM_CONSTANT) return divides && x->elements < y->elements ? unit : 0;
  double number = fabs(encoding_decode(narrow, x->bits));
  if (!isnormal(number) || number == exp2(logb(number))) return 0;
  return unit * ((number != rint(number)) + divides);
}

// A kernel that computes (a b) c in bf16 as a (b c) rounds as often as the formula, but elsewhere.
// The steps of a fused op have to be in f32, and get no such slack.
static void allow_regrouping(FlatNode *y) {
  for (int i = 0; i < y->operand_count; i++) {
    double unit;
    FlatNode *inner = narrowed_step(y->operands[i], &unit);
    if (inner && adds(y->op) && adds(inner->op)) y->slack += unit, inner->slack += unit;
    if (inner && multiplies(y->op) && multiplies(inner->op)) y->slack += unit;
    if (adds(y->op) || multiplies(y->op)) y->slack += unit_of_spread(y, i);
  }
}

// A formula's rounding to f16 or bf16 happens or does not, and one to a storage dtype happens.
static void settle_rounding(FlatNode *y) {
  if (!is_narrow_float(y->type.dtype)) return;
  y->freedoms &= ~FREEDOM_WIDE_INTERMEDIATES;
  y->unrounded = !dtype_is_storage(y->type.dtype);
}

static FlatNode *map_to(FlatProgram *p, GraphOp op, FlatNode *const *operands, int count,
                        DType dtype) {
  FlatNode node = {.prim = PRIM_MAP, .op = op, .uniform_axes = ~0U}, *expanded[3];
  node.type = common_shape(operands, count);
  for (int i = 0; i < count; i++) {
    node.type.dtype = operands[i]->type.dtype;
    bool fits = tensor_type_equal(&operands[i]->type, &node.type);
    expanded[i] = fits ? operands[i] : compose_expand(p, operands[i], &node.type);
    node.uniform_axes &= expanded[i]->uniform_axes;
  }
  node.type.dtype = dtype;
  FlatNode *y = flat_append(p, &node, expanded, count);
  if (p->profile.is_formula && p->scope.freedoms) {
    if (op == GRAPH_CAST)
      settle_rounding(y);
    else if (!p->scope.is_inside_op)
      allow_regrouping(y);
  }
  return flat_derive(p, y, op, operands, count);
}

// A tensor core, or a fused op, may start a sum's accumulator from what is added to the sum.
static FlatNode *accumulated_sum(FlatProgram *p, const FlatNode *add, FlatNode *const *operands) {
  bool may_start = flat_is_fused_step(add) ||
                   (p->profile.freedoms & FREEDOM_TENSOR_CORES && add->type.dtype == DT_F32);
  for (int i = 0; may_start && is_float(add->type.dtype) && i < 2; i++) {
    if (operands[i]->elements != add->elements) continue;
    FlatNode *sum = compose_sum_from(p, operands[i], add->operands[1 - i]);
    if (sum) return sum;
  }
  return NULL;
}

FlatNode *compose_map(FlatProgram *p, GraphOp op, FlatNode *const *operands, int count) {
  if (op == GRAPH_RELU)
    return flat_derive(p, compose_with(p, GRAPH_MAXIMUM, operands[0], 0), op, operands, 1);
  bool compares = graph_op_is(op, IS_COMPARISON);
  FlatNode *y =
      map_to(p, op, operands, count, compares ? DT_BOOL : operands[count - 1]->type.dtype);
  FlatNode *other =
      op == GRAPH_ADD ? accumulated_sum(p, y, operands) : compose_textbook_form(p, op, operands[0]);
  if (!other) return y;
  // A sum that starts from the addend may also add it last, and a formula asks no more of it.
  bool stands_alone = op == GRAPH_ADD && p->profile.is_formula && !y->slack;
  return flat_derive(p, stands_alone ? compose_identity(p, other) : compose_either(p, y, other), op,
                     operands, count);
}

FlatNode *compose_unary(FlatProgram *p, GraphOp op, FlatNode *x) {
  return compose_map(p, op, &x, 1);
}

FlatNode *compose_binary(FlatProgram *p, GraphOp op, FlatNode *a, FlatNode *b) {
  return compose_map(p, op, NODES(a, b), 2);
}

FlatNode *compose_with(FlatProgram *p, GraphOp op, FlatNode *a, long double b) {
  return compose_binary(p, op, a, compose_number(p, a->type.dtype, b));
}

FlatNode *compose_where(FlatProgram *p, FlatNode *condition, FlatNode *a, FlatNode *b) {
  return compose_map(p, GRAPH_WHERE, NODES(condition, a, b), 3);
}

FlatNode *compose_cast(FlatProgram *p, GraphOp op, FlatNode *x, DType dtype) {
  // A step of a fused op may be unrounded, until a cast outside that op rounds it.
  bool leaves_fused_op = flat_is_fused_step(x) && !p->scope.freedoms && is_float(dtype);
  if (op == GRAPH_CAST && dtype == x->type.dtype && !leaves_fused_op) return compose_identity(p, x);
  return map_to(p, op, &x, 1, dtype);
}

FlatNode *compose_saturating_cast(FlatProgram *p, FlatNode *x, DType dtype) {
  FlatNode *y = map_to(p, GRAPH_CAST, &x, 1, dtype);
  y->saturates = true;
  return y;
}

FlatNode *compose_only_if(FlatProgram *p, FlatNode *condition, FlatNode *x) {
  return compose_where(p, condition, x, CAST(compose_unspecified(p), x->type.dtype));
}

FlatNode *compose_draw(FlatProgram *p, const TensorType *type, Draw draw) {
  FlatNode node = {.prim = PRIM_DRAW, .type = *type};
  node.op = draw.kind == DRAW_INPUT ? GRAPH_INPUT : GRAPH_RAND;
  node.draw = arena_copy(&p->arena, &draw, 1, sizeof draw);
  return flat_append(p, &node, NULL, 0);
}

static FlatNode *fractions(FlatProgram *p, const TensorType *type, uint64_t seed, uint64_t first,
                           uint64_t step) {
  return compose_draw(p, type, (Draw){DRAW_RAND, seed, .first = first, .step = step});
}

FlatNode *compose_uniform(FlatProgram *p, const TensorType *type, double low, double high,
                          uint64_t seed) {
  FlatNode *width = compose_with(p, GRAPH_SUB, compose_number(p, type->dtype, high), low);
  FlatNode *scaled = compose_binary(p, GRAPH_MUL, width, fractions(p, type, seed, 0, 1));
  return compose_with(p, GRAPH_MINIMUM, compose_with(p, GRAPH_ADD, scaled, low),
                      encoding_below(type->dtype, high));
}

FlatNode *compose_normal(FlatProgram *p, const TensorType *type, double mean, double std,
                         uint64_t seed) {
  FlatNode *u = fractions(p, type, seed, 0, 2), *v = fractions(p, type, seed, 1, 2);
  FlatNode *rest = compose_binary(p, GRAPH_SUB, compose_number(p, type->dtype, 1), u);
  FlatNode *square = compose_with(p, GRAPH_MUL, compose_unary(p, GRAPH_LOG, rest), -2);
  FlatNode *radius = compose_unary(p, GRAPH_SQRT, square);
  FlatNode *cosine = compose_unary(p, GRAPH_COS, compose_with(p, GRAPH_MUL, v, 2 * M_PIl));
  FlatNode *standard = compose_binary(p, GRAPH_MUL, radius, cosine);
  return compose_with(p, GRAPH_ADD, compose_with(p, GRAPH_MUL, standard, std), mean);
}

// `weights` is [rows, 1, choices]; `draws` and the result are [rows, picks, 1].
static FlatNode *pick(FlatProgram *p, FlatNode *weights, FlatNode *draws) {
  const unsigned last_axis = 1 << 2;
  FlatNode *total = compose_reduce(p, GRAPH_SUM, weights, last_axis, true);
  FlatNode *running = compose_scan(p, GRAPH_CUMSUM, weights, 2);
  FlatNode *past = compose_binary(p, GRAPH_GT, running, compose_binary(p, GRAPH_MUL, draws, total));
  FlatNode *eligible = compose_binary(p, GRAPH_AND, past, compose_with(p, GRAPH_GT, weights, 0));
  FlatNode *first = compose_arg_extreme(p, GRAPH_MAX, eligible, 2);

  double largest = encoding_formats[weights->type.dtype].largest;
  FlatNode *not_negative = compose_with(p, GRAPH_GE, weights, 0);
  FlatNode *proper =
      compose_binary(p, GRAPH_AND, not_negative, compose_with(p, GRAPH_LE, weights, largest));
  FlatNode *found = compose_reduce(p, GRAPH_MAX, eligible, last_axis, true);
  FlatNode *specified =
      compose_binary(p, GRAPH_AND, found, compose_reduce(p, GRAPH_MIN, proper, last_axis, true));
  return compose_where(p, specified, compose_reshape(p, first, &draws->type),
                       compose_unspecified(p));
}

static FlatNode *pick_distinct(FlatProgram *p, FlatNode *weights, FlatNode *draws) {
  int count = (int)draws->type.shape[1];
  FlatNode **picks = ARENA_NEW(&p->arena, FlatNode *, count);
  FlatNode *choices = compose_iota(p, SHAPE(weights->type.shape[2]));
  FlatNode *zero = compose_number(p, weights->type.dtype, 0);
  for (int i = 0; i < count; i++) {
    picks[i] = pick(p, weights, compose_slice(p, draws, 1, i, 1));
    weights = compose_where(p, compose_binary(p, GRAPH_EQ, choices, picks[i]), zero, weights);
  }
  return compose_concat(p, picks, count, 1);
}

FlatNode *compose_multinomial(FlatProgram *p, FlatNode *weights, int64_t count, bool replacement,
                              uint64_t seed) {
  TensorType result = weights->type;
  int last = result.rank - 1;
  int64_t rows = flat_span(&result, 0, last), choices = result.shape[last];
  result.shape[last] = count;
  TensorType draw_type = retyped(SHAPE(rows, count, 1), result.dtype);
  FlatNode *draws = fractions(p, &draw_type, seed, 0, 1);
  FlatNode *row_weights = compose_reshape(p, weights, SHAPE(rows, 1, choices));
  bool distinct = !replacement && count > 1;
  return compose_reshape(p, (distinct ? pick_distinct : pick)(p, row_weights, draws), &result);
}
