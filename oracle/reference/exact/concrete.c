// Elementwise primitives on single values, and the domain's table.
#include "oracle/reference/exact/concrete.h"

#include <math.h>

static uint64_t bits_of_real(DType dtype, Quad real) {
  double rounded = (double)quad_round(real, &encoding_formats[dtype], QUAD_NEAREST);
  return encoding_encode(dtype, dtype_is_storage(dtype) ? encoding_nearest(dtype, (long double)real)
                                                        : rounded);
}

static Concrete of_bits(DType dtype, uint64_t bits) {
  return is_float(dtype)
             ? (Concrete){.real = encoding_decode(dtype, bits)}
             : (Concrete){.bits = dtype_is_storage(dtype) ? bits & mask_of(dtype) : bits};
}

static void unpack(const Walk *walk, const FlatNode *node, const uint64_t *bits, int count,
                   Cell *out) {
  for (int i = 0; i < count; i++) out[i].value = of_bits(node->type.dtype, bits[i]);
  if (node->undecided) out->value.bits = !eval_pick(&(EvalContext){.rng = walk->context}, 2);
  if (node->padding) out->value.flags = IS_PADDING;
}

static bool pack(DType dtype, const Cell *cell, uint64_t *bits) {
  Concrete x = cell->value;
  *bits = is_float(dtype) ? bits_of_real(dtype, x.real) : x.bits;
  return !x.flags &&
         (!is_float(dtype) || encoding_decode(dtype, *bits) == x.real || isnan((double)x.real));
}

uint64_t concrete_integer_op(GraphOp op, DType dtype, uint64_t a, uint64_t b) {
  Integer x = integer_of(dtype, a), y = integer_of(dtype, b), result = 0;
  switch (op) {
  case GRAPH_NEG: result = -x; break;
  case GRAPH_NOT: result = ~x; break;
  case GRAPH_ABS: result = x < 0 ? -x : x; break;
  case GRAPH_SIGN: result = x < 0 ? -1 : x > 0; break;
  case GRAPH_ADD: result = x + y; break;
  case GRAPH_SUB: result = x - y; break;
  case GRAPH_MUL: result = a * b; break;
  case GRAPH_MAXIMUM: result = x > y ? x : y; break;
  case GRAPH_MINIMUM: result = x < y ? x : y; break;
  case GRAPH_CDIV: result = x / y; break;
  case GRAPH_CMOD: result = x % y; break;
  case GRAPH_FLOORDIV: result = (x - (x % y + y) % y) / y; break;
  case GRAPH_FLOORMOD: result = (x % y + y) % y; break;
  case GRAPH_SHL: result = a << b; break;
  case GRAPH_SHR: result = x >> b; break;
  case GRAPH_AND: result = a & b; break;
  case GRAPH_OR: result = a | b; break;
  case GRAPH_XOR: result = a ^ b; break;
  case GRAPH_RELU:
  case GRAPH_MULACC:
  case ANY_OF(FLOAT_OPS):
  case ANY_OF(SOURCE_OPS):
  case ANY_OF(NOT_ARITHMETIC_OPS): UNREACHABLE("%s is not an integer op", graph_op_info[op].name);
  }
  return (uint64_t)result & mask_of(dtype);
}

static Concrete integer_op(const EvalContext *eval, GraphOp op, uint64_t a, uint64_t b,
                           uint64_t c) {
  DType dtype = eval->dtype;
  bool divides = graph_op_is(op, IS_INTEGER_DIVISION);
  bool overflows =
      is_signed(dtype) && integer_of(dtype, a) == least_of(dtype) && b == mask_of(dtype);
  if (divides && (b == 0 || overflows)) return concrete_unspecified(eval);
  if ((op == GRAPH_SHL || op == GRAPH_SHR) && b >= (uint64_t)width_of(dtype))
    return concrete_unspecified(eval);
  if (op == GRAPH_POW) {
    if (integer_of(dtype, b) < 0) return concrete_unspecified(eval);
    for (c = 1; b; b >>= 1, a *= a) c *= b & 1 ? a : 1;
    return (Concrete){.bits = c & mask_of(dtype)};
  }
  if (op == GRAPH_MULACC) return (Concrete){.bits = (a * b + c) & mask_of(dtype)};
  return (Concrete){.bits = concrete_integer_op(op, dtype, a, b)};
}

static Quad square_root(Quad x) {
  Quad root = sqrtl((long double)x);
  return x > 0 && quad_is_finite(x) ? (root + x / root) / 2 : root;
}

static Quad extreme(const EvalContext *eval, GraphOp op, Quad a, Quad b) {
  if (a == 0 && b == 0) {
    if (eval->rng) return eval_pick(eval, 2) ? a : -a;
    return op == GRAPH_MAXIMUM ? a + b : -(-a - b);
  }
  if (a < b) return op == GRAPH_MAXIMUM ? b : a;
  if (a >= b) return op == GRAPH_MAXIMUM ? a : b;
  return NAN;
}

static Quad float_op(const EvalContext *eval, GraphOp op, Quad a, Quad b, Quad c) {
  if (op == GRAPH_SUM) return a == 0 && eval_pick(eval, 2) ? -a : a;
  switch (op) {
  case GRAPH_NEG: return -a;
  case GRAPH_ABS: return quad_abs(a);
  case GRAPH_SIGN: return a < 0 ? -1 : a > 0 ? 1 : a;
  case GRAPH_TRUNC: return truncl((long double)a);
  case GRAPH_FLOOR: return floorl((long double)a);
  case GRAPH_CEIL: return ceill((long double)a);
  case GRAPH_ROUND: return nearbyintl((long double)a);
  case GRAPH_MAXIMUM:
  case GRAPH_MINIMUM: return extreme(eval, op, a, b);
  case GRAPH_RECIP:
  case GRAPH_SQRT:
    if (concrete_is_budgeted(eval, op)) return concrete_math(eval, op, a, b);
    return concrete_round(eval, op == GRAPH_RECIP ? 1 / a : square_root(a));
  case GRAPH_COPYSIGN: return signbit((long double)b) ? -quad_abs(a) : quad_abs(a);
  case GRAPH_FMOD: return concrete_round(eval, fmodl((long double)a, (long double)b));
  case GRAPH_ADD: return concrete_round(eval, quad_add_to_odd(a, b));
  case GRAPH_SUB: return concrete_round(eval, quad_add_to_odd(a, -b));
  case GRAPH_MUL: return concrete_result(eval, a * b);
  case GRAPH_DIV: return concrete_result(eval, concrete_quotient(eval, a, b));
  case GRAPH_MULACC: {
    bool fuses = !eval->rng || eval_takes(eval, FREEDOM_FUSE_PRODUCTS);
    return concrete_round(eval, quad_add_to_odd(fuses ? a * b : concrete_round(eval, a * b), c));
  }
  case ANY_OF(MATH_OPS): return concrete_math(eval, op, a, b);
  case GRAPH_RELU: // which is written as a maximum
  case ANY_OF(SOURCE_OPS):
  case ANY_OF(NOT_FLOAT_ARITHMETIC_OPS): break;
  }
  UNREACHABLE("%s is not an op on floats", graph_op_info[op].name);
}

static Quad number_of(DType dtype, Concrete x) {
  return is_float(dtype) ? x.real : (Quad)integer_of(dtype, x.bits);
}

static bool compare(GraphOp op, Quad a, Quad b) {
  switch (op) {
  case GRAPH_LT: return a < b;
  case GRAPH_LE: return a <= b;
  case GRAPH_GT: return a > b;
  case GRAPH_GE: return a >= b;
  case GRAPH_EQ: return a == b;
  default: return a != b;
  }
}

static Concrete cast_to_float(const EvalContext *eval, bool saturates, Quad number) {
  const FloatFormat *format = &encoding_formats[eval->dtype];
  if (isnan((long double)number))
    return isfinite(format->overflow) ? concrete_unspecified(eval) : (Concrete){.real = number};
  saturates |= dtype_is_storage(eval->dtype) && eval_takes(eval, FREEDOM_SATURATING_CASTS);
  if (is_scale_format(format) && number < format->least)
    return (Concrete){.real = number > 0 || saturates ? format->least : NAN};
  if ((saturates || isfinite(format->overflow)) && quad_abs(number) > format->largest)
    return (Concrete){.real = number < 0 ? -format->largest : format->largest};
  Quad rounded = concrete_result(eval, number);
  if (quad_abs(rounded) > format->largest) rounded = copysign(format->overflow, (double)rounded);
  return (Concrete){.real = rounded};
}

static Concrete cast(const EvalContext *eval, DType from, bool saturates, Concrete x) {
  DType to = eval->dtype;
  Quad number = number_of(from, x);
  if (to == DT_BOOL) return (Concrete){.bits = number != 0};
  if (is_float(to)) return cast_to_float(eval, saturates, number);
  if (saturates && number < (Quad)least_of(to)) number = (Quad)least_of(to);
  if (saturates && number > (Quad)largest_of(to)) number = (Quad)largest_of(to);
  if (is_float(from) && !(number > (Quad)(least_of(to) - 1) && number < (Quad)(largest_of(to) + 1)))
    return concrete_unspecified(eval);
  return (Concrete){.bits = (uint64_t)(Integer)number & mask_of(to)};
}

static Concrete apply(const EvalContext *eval, const FlatNode *node, Concrete a, Concrete b,
                      Concrete c) {
  GraphOp op = node->op;
  DType from = node->operands[0]->type.dtype;
  if (op == GRAPH_WHERE && !a.flags) return a.bits ? b : c;
  if ((a.flags | b.flags | c.flags) & IS_UNSPECIFIED) return concrete_unspecified(eval);
  if (eval->freedoms && is_float(from)) {
    EvalContext reading = {
        eval->walk, eval->rng, from,
        eval->freedoms & ~(dtype_is_storage(from) ? FREEDOM_FLUSH_SUBNORMALS : 0), .outer = from};
    a.real = concrete_loosen(&reading, a.real);
    b.real = concrete_loosen(&reading, b.real);
  }
  if (op == GRAPH_CAST) return cast(eval, from, node->saturates, a);
  if (op == GRAPH_BITCAST && is_float(from) && isnan((double)a.real))
    return concrete_unspecified(eval);
  if (op == GRAPH_BITCAST)
    return of_bits(eval->dtype, is_float(from) ? bits_of_real(from, a.real) : a.bits);
  if (graph_op_is(op, IS_COMPARISON))
    return (Concrete){.bits = compare(op, number_of(from, a), number_of(from, b))};
  if (!is_float(from)) return integer_op(eval, op, a.bits, b.bits, c.bits);
  return (Concrete){.real = float_op(eval, op, a.real, b.real, c.real)};
}

static void map(Walk *walk, const FlatNode *node, Positions positions, Cell *out) {
  EvalContext eval = eval_of(walk, node);
  Cell in[3][BLOCK];
  int last = node->operand_count - 1;
  for (int k = 0; k <= last; k++) walk_read(walk, node->operands[k], positions, in[k]);
  for (int i = 0; i < positions.count; i++) {
    out[i].value = apply(&eval, node, in[0][i].value, in[last > 0][i].value, in[last][i].value);
    if (eval_takes(&eval, FREEDOM_REASSOCIATE))
      concrete_regroup(&eval, node, position_at(positions, i), &out[i].value);
  }
}

void concrete_write(const EvalContext *eval, Stored *out, Concrete value) {
  walk_write(eval->walk, out, &(Cell){.value = value}, 1);
}

static bool whole(Walk *walk, const FlatNode *node, Stored *out, Error *err) {
  EvalContext eval = eval_of(walk, node);
  if (node->prim == PRIM_MATMUL) return concrete_matmul(&eval, node, out), true;
  if (node->prim == PRIM_ATTENTION) return concrete_attention(&eval, node, out), true;
  if (flat_access(node) == READS_INDEXED) return concrete_indexing(&eval, node, out, err);
  return concrete_rows(&eval, node, out, err);
}

const Domain concrete_domain = {unpack, pack, map, whole, concrete_affords_matmul};

bool concrete_tensor(Walk *walk, const FlatNode *node, Arena *arena, Tensor *out, Error *err) {
  const Stored *stored = walk_compute(walk, node, err);
  if (!stored) return false;
  *out = tensor_new(arena, &node->type);
  // Each run compares every input with its contents, and large ones are already stored as bits.
  if (flat_is_source(node) && !stored->cells) {
    memcpy(out->data, stored->packed.data, tensor_type_bytes(&node->type));
    return true;
  }
  Cursor cursor;
  cursor_open(&cursor, walk, node);
  for (int64_t i = 0; i < node->elements; i++) {
    uint64_t bits;
    pack(node->type.dtype, cursor_next(&cursor), &bits);
    tensor_set_bits(out, i, bits);
  }
  return true;
}
