// Arithmetic, comparisons, logic and bits.
#include <math.h>

#include "oracle/onnx/import/core/importer.h"
#include "oracle/reference/numbers/encoding.h"

static Val identity(Importer *im) { return input(im, 0); }

Val import_same_op(Importer *im) {
  Val operands[3];
  int count = graph_op_info[im->op].operands;
  for (int i = 0; i < count; i++) operands[i] = input(im, i);
  return emit(im, graph_node_defaults(im->op), operands, count);
}

static Val variadic(Importer *im) {
  Val y = input(im, 0);
  for (int i = 1; has_input(im, i); i++) y = APPLY(im->op, y, input(im, i));
  return y;
}

static Val total(Importer *im) {
  Val y = input(im, 0);
  for (int i = 1; has_input(im, i); i++) y = OP(ADD, y, widened_input(im, i));
  return y;
}

static Val mean(Importer *im) { return OP(DIV, total(im), number(im->node->n_input)); }

// The sum of two halves is rounded once as it is.
static Val sum(Importer *im) {
  if (im->node->n_input != 2) return total(im);
  return OP(ADD, unwidened_input(im), input(im, 1));
}

static Val divide(Importer *im) {
  if (!holds_floats(im, input(im, 0))) im->op = GRAPH_CDIV;
  return import_same_op(im);
}

// The result takes the sign of the divisor, even when it is zero.
static Val floored_remainder(Importer *im, Val a, Val b) {
  Val rest = OP(FMOD, a, b), is_negative = OP(LT, rest, number(0));
  Val differs = OP(XOR, is_negative, OP(LT, b, number(0)));
  Val wraps = OP(AND, differs, OP(NE, rest, number(0)));
  return OP(COPYSIGN, OP(WHERE, wraps, OP(ADD, rest, b), rest), b);
}

static Val modulo(Importer *im) {
  Val a = input(im, 0), b = input(im, 1);
  bool truncates = int_attribute(im, "fmod", 0);
  if (!holds_floats(im, a)) return APPLY(truncates ? GRAPH_CMOD : GRAPH_FLOORMOD, a, b);
  return truncates ? OP(FMOD, a, b) : floored_remainder(im, a, b);
}

static Val shift(Importer *im) {
  REQUIRE(ATTRIBUTE("direction", STRING), "it has no direction");
  if (choice_attribute(im, "direction", "LEFT RIGHT")) im->op = GRAPH_SHR;
  Val y = import_same_op(im);
  if (im->opset < 28) return y;
  // From opset 28, a count outside the width shifts every bit out.
  Val x = input(im, 0), count = input(im, 1), last = number(width_of(dtype_of(im, x)) - 1);
  Val fill = im->op == GRAPH_SHR && least_of(dtype_of(im, x)) < 0 ? OP(SHR, x, last) : number(0);
  return OP(WHERE, OP(AND, OP(GE, count, number(0)), OP(LE, count, last)), y, fill);
}

// Mixed dtypes meet in one that holds both. A power that wraps in 64 bits has the right low bits.
static Val power(Importer *im) {
  Val x = input(im, 0), n = input(im, 1);
  DType own = dtype_of(im, x), other = dtype_of(im, n), common = DT_F64;
  if (own == other) return OP(POW, x, n);
  if (!is_float(own) && !is_float(other)) common = other == DT_U64 ? DT_U64 : DT_I64;
  if (is_float(own) && inner_dtype(own) == inner_dtype(other)) common = DT_F32;
  return cast(im, OP(POW, cast(im, x, common), cast(im, n, common)), own);
}

// `x != x` could be either when x is an interval, since each use may take another member of it.
Val is_not_nan(Importer *im, Val x) { return OP(GE, OP(ABS, x), number(0)); }
static Val is_nan(Importer *im) { return OP(NOT, is_not_nan(im, input(im, 0))); }

static Val is_infinite(Importer *im) {
  Val below =
      OP(EQ, input(im, 0), number(int_attribute(im, "detect_negative", 1) ? -INFINITY : NAN));
  return OP(OR, below,
            OP(EQ, input(im, 0), number(int_attribute(im, "detect_positive", 1) ? INFINITY : NAN)));
}

static Val clip(Importer *im) {
  Val y = input(im, 0);
  for (int i = 1; i <= 2; i++) {
    const char *name = i == 1 ? "min" : "max";
    if (has_input(im, i) || ATTRIBUTE(name, FLOAT))
      y = APPLY(i == 1 ? GRAPH_MAXIMUM : GRAPH_MINIMUM, y,
                has_input(im, i) ? input(im, i) : float_attribute(im, name, 0));
  }
  return y;
}

static Val dropout(Importer *im) {
  Val x = input(im, 0);
  ATTRIBUTE("seed", INT), ATTRIBUTE("ratio", FLOAT);
  bool trains = has_input(im, 2) ? constant_integer(im, input(im, 2))
                                 : im->opset < 7 && !int_attribute(im, "is_test", 0);
  Val ratio = has_input(im, 1) ? input(im, 1) : number(0.5);
  Numbers share = trains ? constant_numbers(im, ratio) : (Numbers){0};
  SUPPORT(!trains || (share.count == 1 && share.items[0] == 0),
          "its training mode draws from a generator that ONNX does not define");
  output(im, 1, full(im, im->opset < 10 ? dtype_of(im, x) : DT_BOOL, 1, shape_of(im, x)));
  return x;
}

const Operator elementwise_operators[] = {{"BitwiseNot", import_same_op, .op = GRAPH_NOT},
                                          {"BitwiseAnd", import_same_op, .op = GRAPH_AND},
                                          {"BitwiseOr", import_same_op, .op = GRAPH_OR},
                                          {"BitwiseXor", import_same_op, .op = GRAPH_XOR},
                                          {"Max", variadic, .op = GRAPH_MAXIMUM},
                                          {"Min", variadic, .op = GRAPH_MINIMUM},
                                          {"Sum", .convert = sum, .widens = true},
                                          {"Mean", .convert = mean, .widens = true},
                                          {"Div", divide, .op = GRAPH_DIV},
                                          {"Mod", .convert = modulo},
                                          {"BitShift", shift, .op = GRAPH_SHL},
                                          {"Identity", .convert = identity},

                                          {"Pow", .convert = power},
                                          {"Expm1", import_same_op, .op = GRAPH_EXPM1},
                                          {"Log1p", import_same_op, .op = GRAPH_LOG1P},
                                          {"IsNaN", .convert = is_nan},
                                          {"IsInf", .convert = is_infinite},
                                          {"Clip", .convert = clip},
                                          {"Dropout", .convert = dropout},
                                          {0}};
