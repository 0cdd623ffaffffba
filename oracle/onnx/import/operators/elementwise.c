// Arithmetic, comparisons, logic, bits and casts.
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

static Val mean(Importer *im) { return OP(DIV, variadic(im), number(im->node->n_input)); }

static Val divide(Importer *im) {
  if (!holds_floats(im, input(im, 0))) im->op = GRAPH_CDIV;
  return import_same_op(im);
}

static Val modulo(Importer *im) {
  SUPPORT(!holds_floats(im, input(im, 0)), "the remainder of floats is not supported");
  if (int_attribute(im, "fmod", 0)) im->op = GRAPH_CMOD;
  return import_same_op(im);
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

// By squaring, since a float would lose bits. Past 63, only the exponent's last bit can matter.
static Val integer_power(Importer *im, Val x, Val n) {
  n = cast(im, n, DT_I64);
  Val is_usual = OP(EQ, OP(SHR, n, number(6)), number(0));
  Val bits = OP(WHERE, is_usual, n, OP(AND, n, number(1))), y = number(1), square = x;
  for (int bit = 0; bit < 6; bit++, square = OP(MUL, square, square))
    y = OP(WHERE, cast(im, OP(AND, bits, number(1 << bit)), DT_BOOL), OP(MUL, square, y), y);
  return OP(WHERE, OP(OR, is_usual, OP(EQ, OP(ABS, x), number(1))), y, number(0));
}

static Val power(Importer *im) {
  Val x = input(im, 0), n = input(im, 1);
  if (!holds_floats(im, x) && !holds_floats(im, n)) return integer_power(im, x, n);
  DType common = dtype_of(im, x) == dtype_of(im, n) ? dtype_of(im, x) : DT_F64;
  return cast(im, OP(POW, cast(im, x, common), cast(im, n, common)), dtype_of(im, x));
}

static Val tangent(Importer *im) { return OP(DIV, OP(SIN, input(im, 0)), OP(COS, input(im, 0))); }

// The halves of the exponent keep the largest results finite.
static Val hyperbolic_cosine(Importer *im) {
  Val root = OP(EXP, OP(MUL, OP(ABS, input(im, 0)), number(0.5)));
  Val half = OP(MUL, OP(MUL, root, number(0.5)), root);
  return OP(ADD, half, OP(DIV, number(0.25), half));
}

// A difference of exponentials would cancel near zero.
static Val hyperbolic_sine(Importer *im) {
  return OP(MUL, OP(TANH, input(im, 0)), hyperbolic_cosine(im));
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

static Val convert(Importer *im) {
  ATTRIBUTE("saturate", INT), ATTRIBUTE("round_mode", STRING); // they are for 8-bit floats
  REQUIRE(has_input(im, 1) || ATTRIBUTE("to", INT), "it names no dtype");
  return cast(im, input(im, 0),
              has_input(im, 1) ? dtype_of(im, input(im, 1)) : dtype_attribute(im, "to", DT_F32));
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

// A scale or a zero point, for the whole tensor or along an axis.
static Val parameter(Importer *im, int position, DType dtype) {
  SUPPORT(!int_attribute(im, "block_size", 0), "the attribute block_size is not supported");
  int64_t axis = int_attribute(im, "axis", 1);
  if (!has_input(im, position)) return number(0);
  Val p = cast(im, input(im, position), dtype);
  if (rank_of(im, p) == 0) return p;
  if (size_is(size_at(im, p, 0), 1)) return reshape(im, p, (Shape){0});
  int rank = rank_of(im, input(im, 0));
  return unsqueeze(im, p, 1, rank - 1 - axis_in(im, axis, rank));
}

static Val quantise(Importer *im) {
  ATTRIBUTE("saturate", INT);
  DType to = has_input(im, 2) ? dtype_of(im, input(im, 2)) : DT_U8,
        own = dtype_of(im, input(im, 1));
  if (int_attribute(im, "output_dtype", 0)) to = dtype_attribute(im, "output_dtype", to);
  Val steps = OP(ROUND, OP(DIV, cast(im, input(im, 0), own), parameter(im, 1, own)));
  Val y = OP(ADD, cast(im, steps, DT_F32), parameter(im, 2, DT_F32));
  return cast(im, OP(MINIMUM, OP(MAXIMUM, y, number(least_of(to))), number(largest_of(to))), to);
}

static Val dequantise(Importer *im) {
  DType own = dtype_of(im, input(im, 1));
  Val steps = OP(SUB, cast(im, input(im, 0), DT_I32), parameter(im, 2, DT_I32));
  return cast(im, OP(MUL, cast(im, steps, DT_F32), parameter(im, 1, DT_F32)), own);
}

const Operator elementwise_operators[] = {{"BitwiseNot", import_same_op, .op = GRAPH_NOT},
                                          {"BitwiseAnd", import_same_op, .op = GRAPH_AND},
                                          {"BitwiseOr", import_same_op, .op = GRAPH_OR},
                                          {"BitwiseXor", import_same_op, .op = GRAPH_XOR},
                                          {"Max", variadic, .op = GRAPH_MAXIMUM},
                                          {"Min", variadic, .op = GRAPH_MINIMUM},
                                          {"Sum", variadic, .op = GRAPH_ADD},
                                          {"Mean", mean, .op = GRAPH_ADD},
                                          {"Div", divide, .op = GRAPH_DIV},
                                          {"Mod", modulo, .op = GRAPH_FLOORMOD},
                                          {"BitShift", shift, .op = GRAPH_SHL},
                                          {"Identity", .convert = identity},

                                          {"Pow", .convert = power},
                                          {"Tan", .convert = tangent, .widens = true},
                                          {"Cosh", .convert = hyperbolic_cosine, .widens = true},
                                          {"Sinh", .convert = hyperbolic_sine, .widens = true},
                                          {"IsNaN", .convert = is_nan},
                                          {"IsInf", .convert = is_infinite},
                                          {"Clip", .convert = clip},
                                          {"Cast", .convert = convert},
                                          {"CastLike", .convert = convert},
                                          {"Dropout", .convert = dropout},
                                          {"QuantizeLinear", .convert = quantise},
                                          {"DequantizeLinear", .convert = dequantise},
                                          {0}};
