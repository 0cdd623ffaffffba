// Elementwise ops and casts, with their adjoints.
#include <math.h>

#include "engine/lower/trace/statement.h"
#include "engine/lower/trace/storage.h"

static DTypeSet operand_dtypes(GraphOp op) {
  switch (op) {
  case ANY_OF(FLOAT_OPS): return op == GRAPH_POW ? NUMBERS : FLOATS;
  case ANY_OF(NUMBER_OPS): return NUMBERS;
  case ANY_OF(INTEGER_OPS): return INTEGERS;
  case ANY_OF(BITWISE_OPS): return INTEGERS | BOOLS;
  case ANY_OF(COMPARISON_OPS): return STORABLE;
  case GRAPH_WHERE: return GRAPH_DTYPES;
  case ANY_OF(SOURCE_OPS):
  case ANY_OF(CONVERSION_OPS):
  case ANY_OF(TENSOR_OPS): break;
  }
  UNREACHABLE("%s is not elementwise", graph_op_info[op].name);
}

// 1 / (1 + exp(-x)) would lose the subnormal results of a very negative x.
static const UOp *build_sigmoid(Pool *pool, const UOp *x) {
  const UOp *wide = uop_cast(pool, x, dtype_accumulator(x->dtype)),
            *one = uop_int(pool, wide->dtype, 1);
  const UOp *e = uop_unary(pool, OP_EXP, uop_unary(pool, OP_NEG, uop_unary(pool, OP_ABS, wide)));
  const UOp *numerator = uop_where(pool, uop_binary_int(pool, OP_LT, wide, 0), e, one);
  return uop_cast(pool, uop_binary(pool, OP_DIV, numerator, uop_binary(pool, OP_ADD, e, one)),
                  x->dtype);
}

static const UOp *build_sign(Pool *pool, const UOp *x) {
  const UOp *zero = uop_int(pool, x->dtype, 0), *one = uop_int(pool, x->dtype, 1);
  const UOp *minus_one = uop_int(pool, x->dtype, -1);
  const UOp *not_positive = uop_where(pool, uop_binary(pool, OP_LT, x, zero), minus_one, x);
  return uop_where(pool, uop_binary(pool, OP_LT, zero, x), one, not_positive);
}

static const UOp *build_rsqrt(Pool *pool, const UOp *x) {
  const UOp *root = uop_unary(pool, OP_SQRT, uop_cast(pool, x, dtype_accumulator(x->dtype)));
  return uop_cast(pool, uop_binary(pool, OP_DIV, uop_int(pool, root->dtype, 1), root), x->dtype);
}

// A comparison could not tell the two zeros apart.
static const UOp *build_copysign(Pool *pool, const UOp *x, const UOp *sign) {
  int bytes = dtype_bytes(x->dtype);
  const UOp *bits = uop_bitcast(pool, sign, bytes == 2 ? DT_I16 : bytes == 4 ? DT_I32 : DT_I64);
  const UOp *magnitude = uop_unary(pool, OP_ABS, x);
  return uop_where(pool, uop_binary_int(pool, OP_LT, bits, 0), uop_unary(pool, OP_NEG, magnitude),
                   magnitude);
}

// By squaring, over as many bits as the exponent can have.
static const UOp *build_integer_power(Pool *pool, const UOp *x, const UOp *exponent) {
  const UOp *one = uop_int(pool, x->dtype, 1), *power = one;
  for (int bit = 0; bit == 0 || exponent->range.hi >> bit > 0;
       bit++, x = uop_binary(pool, OP_MUL, x, x)) {
    const UOp *is_set = uop_binary_int(
        pool, OP_NE, uop_binary_int(pool, OP_AND, exponent, (int64_t)(UINT64_C(1) << bit)), 0);
    power = uop_binary(pool, OP_MUL, power, uop_where(pool, is_set, x, one));
  }
  return power;
}

static const UOp *build(Pool *pool, GraphOp op, const UOp *const *x, const UOp *shape) {
  switch (op) {
  case GRAPH_RECIP: return uop_binary(pool, OP_DIV, uop_int(pool, x[0]->dtype, 1), x[0]);
  case GRAPH_SIGMOID: return build_sigmoid(pool, x[0]);
  case GRAPH_RSQRT: return build_rsqrt(pool, x[0]);
  case GRAPH_COPYSIGN:
    return build_copysign(pool, view_broadcast(pool, x[0], shape),
                          view_broadcast(pool, x[1], shape));
  case GRAPH_POW:
    return dtype_in(x[0]->dtype, FLOATS)
               ? uop_binary(pool, OP_POW, x[0], x[1])
               : build_integer_power(pool, view_broadcast(pool, x[0], shape),
                                     view_broadcast(pool, x[1], shape));
  case GRAPH_RELU: return uop_binary_int(pool, OP_MAX, x[0], 0);
  case GRAPH_SIGN: return build_sign(pool, x[0]);
  case GRAPH_GT: return uop_binary(pool, OP_LT, x[1], x[0]);
  case GRAPH_GE: return uop_binary(pool, OP_LE, x[1], x[0]);
  case GRAPH_MULACC:
    // Halves compute through f32, where a fused multiply-add would round twice.
    if (!dtype_in(x[0]->dtype, NARROW_FLOATS)) return uop_make(pool, OP_MULACC, DT_VOID, 0, x, 3);
    return uop_binary(pool, OP_ADD,
                      view_broadcast(pool, uop_binary(pool, OP_MUL, x[0], x[1]), shape), x[2]);
  case GRAPH_MAXIMUM: return uop_binary(pool, OP_MAX, x[0], x[1]);
  case GRAPH_MINIMUM: return uop_binary(pool, OP_MIN, x[0], x[1]);
  case GRAPH_FLOORDIV: return uop_binary(pool, OP_DIV, x[0], x[1]);
  case GRAPH_FLOORMOD:
    return uop_binary(pool, OP_MOD, x[0], x[1]);
    // These are one UOp of the same name.
    // clang-format off
#define SAME(name, ...) \
  case GRAPH_##name: return uop_make(pool, OP_##name, DT_VOID, 0, x, graph_op_info[op].operands);
  LIBM_OPS(SAME) ROUNDING_OPS(SAME) BITWISE_OPS(SAME) SAME(SQRT) SAME(DIV) SAME(ATAN2) SAME(FMOD) SAME(NEG)
  SAME(ABS) SAME(ADD) SAME(SUB) SAME(MUL) SAME(CDIV) SAME(CMOD) SAME(SHL) SAME(SHR) SAME(LT)
  SAME(LE) SAME(EQ) SAME(NE) SAME(WHERE)
#undef SAME
        // clang-format on
        case ANY_OF(SOURCE_OPS)
        : case ANY_OF(CONVERSION_OPS) : case ANY_OF(TENSOR_OPS) : break;
  }
  UNREACHABLE("%s is not elementwise", graph_op_info[op].name);
}

static Term *adjoint_of_pow(Tracer *t, Term *y, Term *g, int operand) {
  Term *a = y->in[0], *b = y->in[1], *zero = term_literal(t, term_dtype(y), 0);
  if (operand == 0) {
    Term *lower_power = APPLY(t, POW, a, APPLY(t, SUB, b, term_literal(t, term_dtype(y), 1)));
    Term *slope = APPLY(t, MUL, g, APPLY(t, MUL, b, lower_power));
    return APPLY(t, WHERE, APPLY(t, EQ, b, zero), zero, slope);
  }
  Term *is_flat = APPLY(t, AND, APPLY(t, EQ, a, zero), APPLY(t, GE, b, zero));
  return APPLY(t, WHERE, is_flat, zero, APPLY(t, MUL, g, APPLY(t, MUL, y, APPLY(t, LOG, a))));
}

static Term *adjoint_of_extreme(Tracer *t, Term *y, Term *g, int operand) {
  Term *own = y->in[operand], *other = y->in[1 - operand];
  Term *loses = y->op == GRAPH_MAXIMUM ? APPLY(t, LT, own, other) : APPLY(t, GT, own, other);
  Term *half = APPLY(t, MUL, g, term_literal(t, term_dtype(y), 0.5));
  Term *untied = APPLY(t, WHERE, loses, term_literal(t, term_dtype(y), 0), g);
  return APPLY(t, WHERE, APPLY(t, EQ, own, other), half, untied);
}

static Term *spread_adjoint(Tracer *t, Term *y, Term *g, int operand) {
  Term *x = y->in[0];
#define NUMBER(value) term_literal(t, term_dtype(y), value)
  switch (y->op) {
  case GRAPH_NEG: return APPLY(t, NEG, g);
  case GRAPH_ADD: return g;
  case GRAPH_SUB: return operand ? APPLY(t, NEG, g) : g;
  case GRAPH_MUL:
  case GRAPH_MULACC: return operand == 2 ? g : APPLY(t, MUL, g, y->in[1 - operand]);
  case GRAPH_DIV:
    if (operand == 0) return APPLY(t, DIV, g, y->in[1]);
    return APPLY(t, NEG, APPLY(t, DIV, APPLY(t, MUL, g, y), y->in[1]));
  case GRAPH_RECIP: return APPLY(t, NEG, APPLY(t, MUL, APPLY(t, MUL, g, y), y));
  case GRAPH_SQRT: return APPLY(t, DIV, g, APPLY(t, MUL, y, NUMBER(2)));
  case GRAPH_EXP: return APPLY(t, MUL, g, y);
  case GRAPH_EXP2: return APPLY(t, MUL, APPLY(t, MUL, g, y), NUMBER(M_LN2));
  case GRAPH_LOG: return APPLY(t, DIV, g, x);
  case GRAPH_LOG2: return APPLY(t, DIV, g, APPLY(t, MUL, x, NUMBER(M_LN2)));
  case GRAPH_SIN: return APPLY(t, MUL, g, APPLY(t, COS, x));
  case GRAPH_COS: return APPLY(t, NEG, APPLY(t, MUL, g, APPLY(t, SIN, x)));
  case GRAPH_TANH: return APPLY(t, MUL, g, APPLY(t, SUB, NUMBER(1), APPLY(t, MUL, y, y)));
  case GRAPH_SIGMOID: return APPLY(t, MUL, g, APPLY(t, MUL, y, APPLY(t, SUB, NUMBER(1), y)));
  case GRAPH_ATAN: return APPLY(t, DIV, g, APPLY(t, ADD, APPLY(t, MUL, x, x), NUMBER(1)));
  case GRAPH_ERF:
  case GRAPH_ERFC: {
    Term *bell = APPLY(t, EXP, APPLY(t, NEG, APPLY(t, MUL, x, x)));
    return APPLY(t, MUL, g,
                 APPLY(t, MUL, bell, NUMBER(y->op == GRAPH_ERF ? M_2_SQRTPI : -M_2_SQRTPI)));
  }
  case GRAPH_RSQRT: return WITH(t, MUL, APPLY(t, DIV, APPLY(t, MUL, g, y), x), -0.5);
  case GRAPH_EXPM1: return APPLY(t, MUL, g, APPLY(t, EXP, x));
  case GRAPH_LOG1P: return APPLY(t, DIV, g, WITH(t, ADD, x, 1));
  case GRAPH_TAN: return APPLY(t, MUL, g, WITH(t, ADD, APPLY(t, MUL, y, y), 1));
  case GRAPH_SINH: return APPLY(t, MUL, g, APPLY(t, COSH, x));
  case GRAPH_COSH: return APPLY(t, MUL, g, APPLY(t, SINH, x));
  case GRAPH_ASIN:
  case GRAPH_ACOS: {
    Term *slope = APPLY(t, MUL, g, APPLY(t, RSQRT, APPLY(t, SUB, NUMBER(1), APPLY(t, MUL, x, x))));
    return y->op == GRAPH_ASIN ? slope : APPLY(t, NEG, slope);
  }
  case GRAPH_ASINH: return APPLY(t, MUL, g, APPLY(t, RSQRT, WITH(t, ADD, APPLY(t, MUL, x, x), 1)));
  case GRAPH_ACOSH: return APPLY(t, MUL, g, APPLY(t, RSQRT, WITH(t, SUB, APPLY(t, MUL, x, x), 1)));
  case GRAPH_ATANH: return APPLY(t, DIV, g, APPLY(t, SUB, NUMBER(1), APPLY(t, MUL, x, x)));
  case GRAPH_ATAN2: {
    Term *other = y->in[1], *square = APPLY(t, MUL, x, x),
         *radius = APPLY(t, ADD, square, APPLY(t, MUL, other, other));
    return APPLY(t, MUL, g, APPLY(t, DIV, operand ? APPLY(t, NEG, x) : other, radius));
  }
  case GRAPH_COPYSIGN:
    if (operand) return term_zeros(t, term_dtype(y), term_shape(y));
    g = APPLY(t, MUL, g, APPLY(t, SIGN, x));
    return APPLY(t, MUL, g, APPLY(t, SIGN, y));
  case GRAPH_FMOD:
    if (operand == 0) return g;
    return APPLY(t, NEG,
                 APPLY(t, MUL, g, APPLY(t, ROUND, APPLY(t, DIV, APPLY(t, SUB, x, y), y->in[1]))));
  case GRAPH_POW: return adjoint_of_pow(t, y, g, operand);
  case GRAPH_ABS: return APPLY(t, MUL, g, APPLY(t, SIGN, x));
  case GRAPH_RELU: return APPLY(t, WHERE, APPLY(t, GT, x, NUMBER(0)), g, NUMBER(0));
  case GRAPH_MAXIMUM:
  case GRAPH_MINIMUM: return adjoint_of_extreme(t, y, g, operand);
  case GRAPH_WHERE:
    return operand == 1 ? APPLY(t, WHERE, x, g, NUMBER(0)) : APPLY(t, WHERE, x, NUMBER(0), g);
  case GRAPH_CAST: return term_cast(t, g, term_dtype(x));
  case ANY_OF(ROUNDING_OPS):
  case GRAPH_SIGN:
  case GRAPH_BITCAST:
  case ANY_OF(INTEGER_OPS):
  case ANY_OF(BITWISE_OPS):
  case ANY_OF(COMPARISON_OPS):
  case ANY_OF(SOURCE_OPS):
  case ANY_OF(TENSOR_OPS): break;
  }
  UNREACHABLE("%s has no adjoint", graph_op_info[y->op].name);
#undef NUMBER
}

// The broadcast belongs to the op. As a term of its own, the adjoint's ops would share it, and a
// second gradient would add their contributions before the sum rather than after.
static Term *adjoint_of_elementwise(Tracer *t, Term *y, Term *g, int operand) {
  return term_unbroadcast(t, spread_adjoint(t, y, g, operand), term_shape(y->in[operand]));
}

// NULL when the shapes do not broadcast.
static const UOp *common_shape(Pool *pool, Term *const *operands, int count) {
  const UOp *shape = pool->scalar_shape;
  for (int i = 0; shape && i < count && operands[i]; i++)
    shape = shape_broadcast(pool, shape, term_shape(operands[i]));
  return shape;
}

Term *term_elementwise(Tracer *t, GraphOp op, Term *const *operands) {
  int count = graph_op_info[op].operands;
  CHECK(count >= 1 && count <= 3, "%s is not elementwise", graph_op_info[op].name);
  const UOp *shape = common_shape(t->pool, operands, count);
  const UOp *x[3] = {0};
  for (int i = 0; i < count; i++) {
    x[i] = term_use(t, operands[i]);
    if (!operands[i]->is_literal) x[i] = view_broadcast(t->pool, x[i], shape);
  }
  const UOp *result = build(t->pool, op, x, shape);
  Term *term =
      term_new(t, result, graph_op_is(op, IS_STEP_FUNCTION) ? NULL : adjoint_of_elementwise,
               operands, count);
  term->op = op;
  return term;
}

Term *term_with(Tracer *t, GraphOp op, Term *x, long double number) {
  return term_elementwise(t, op, (Term *[3]){x, term_literal(t, term_dtype(x), number)});
}

Term *term_convert(Tracer *t, Term *x, DType dtype, bool saturates) {
  if (term_graph_dtype(x) == dtype && !saturates) return x;
  const UOp *value = term_use(t, x);
  if (x->storage) value = storage_decode(t->pool, value, x->storage);
  value = dtype_is_storage(dtype) ? storage_encode(t->pool, value, dtype, saturates)
          : saturates             ? saturating_cast(t->pool, value, dtype)
                                  : uop_cast(t->pool, value, dtype);
  Term *term = term_new(t, value, adjoint_of_elementwise, &x, 1);
  term->op = GRAPH_CAST;
  term->storage = dtype_is_storage(dtype) ? dtype : 0;
  return term;
}

Term *term_cast(Tracer *t, Term *x, DType dtype) { return term_convert(t, x, dtype, false); }

Term *term_divide_by_count(Tracer *t, Term *x, const UOp *count) {
  DType wide = dtype_accumulator(term_dtype(x));
  Term *divisor = term_leaf(t, uop_cast(t->pool, count, wide));
  return term_cast(t, APPLY(t, DIV, term_cast(t, x, wide), divisor), term_dtype(x));
}

// The polynomial of an op on sizes and literals, or NULL when it is not a size.
static const UOp *combine_sizes(Pool *pool, GraphOp op, Term *const *operands) {
  if ((op != GRAPH_ADD && op != GRAPH_SUB && op != GRAPH_MUL) ||
      (!operands[0]->size && !operands[1]->size))
    return NULL;
  const UOp *sizes[2];
  for (int i = 0; i < 2; i++) {
    sizes[i] =
        operands[i]->is_literal ? uop_index(pool, operands[i]->uop->arg.i) : operands[i]->size;
    if (!sizes[i]) return NULL;
  }
  const UOp *size = (op == GRAPH_ADD   ? size_add
                     : op == GRAPH_SUB ? size_sub
                                       : size_mul)(pool, sizes[0], sizes[1]);
  int terms, degree;
  size_measure(size, &terms, &degree);
  bool is_size = !pool->size_too_complex && terms <= MAX_SIZE_TERMS && degree <= MAX_SIZE_DEGREE;
  pool->size_too_complex = false; // it is still a good i64
  return is_size ? size : NULL;
}

Term *lower_elementwise(Statement *s) {
  GraphOp op = s->node->op;
  int count = graph_op_info[op].operands;
  Term *operands[3] = {0};
  if (op == GRAPH_WHERE) {
    operands[0] = statement_operand(s, 0, BOOLS);
    if (!operands[0]) return NULL;
  }
  if (!statement_operands(s, op == GRAPH_WHERE ? ~1U : ~0U, operand_dtypes(op), operands))
    return NULL;
  if (!common_shape(s->pool, operands, count)) {
    const char *shapes = statement_shape_text(s, term_shape(operands[0]));
    for (int i = 1; i < count; i++)
      shapes = arena_printf(&s->pool->scratch, "%s and %s", shapes,
                            statement_shape_text(s, term_shape(operands[i])));
    return statement_invalid(s, "the shapes %s do not broadcast", shapes);
  }
  Term *result = term_elementwise(s->t, op, operands);
  result->size = combine_sizes(s->pool, op, operands);
  return result;
}

Term *lower_conversion(Statement *s) {
  DType dtype = s->node->dtype;
  bool is_cast = s->node->op == GRAPH_CAST;
  Term *x = statement_operand(s, 0, is_cast ? GRAPH_DTYPES : NUMBERS | STORAGE_DTYPES);
  if (!x) return NULL;
  if (is_cast) return term_convert(s->t, x, dtype, s->node->saturate);
  if (!statement_allows(s, dtype, NUMBERS | STORAGE_DTYPES)) return NULL;
  if (storage_width(dtype) != storage_width(term_graph_dtype(x)))
    return statement_invalid(s, "%s and %s differ in width", dtype_name(term_graph_dtype(x)),
                             dtype_name(dtype));
  const UOp *bits = term_use(s->t, x);
  dtype = storage_carrier(dtype);
  return term_leaf(s->t, dtype == bits->dtype ? view_rounded(s->pool, bits)
                                              : uop_bitcast(s->pool, bits, dtype));
}
