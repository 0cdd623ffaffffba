// Elementwise ops. Where ONNX would trap, round or lack a dtype, more nodes keep our meaning.
#include <math.h>

#include "oracle/onnx/common/operators.h"
#include "oracle/onnx/export/exporter.h"
#include "oracle/reference/numbers/encoding.h"

// ONNX Runtime and others trap on a divisor of 0, and on the least integer over -1.
static OnnxValue divide(Exporter *ex, GraphOp op, OnnxValue a, OnnxValue b) {
  Operand divisor = ex->node->operands.items[1];
  bool may_trap =
      divisor.value != NO_VALUE || divisor.literal.value == 0 || divisor.literal.value == -1;
  bool has_sign = is_signed(a.dtype);
  OnnxValue safe = b, is_minus_one = may_trap && has_sign ? add_comparison(ex, "Equal", b, -1)
                                                          : (OnnxValue){0};
  if (may_trap) {
    OnnxValue traps = add_comparison(ex, "Equal", b, 0);
    safe = NODE("Add", b, add_cast(ex, traps, b.dtype));
    if (has_sign)
      safe = NODE("Add", safe,
                  NODE("Mul", add_cast(ex, is_minus_one, b.dtype), add_number(ex, b.dtype, 2)));
  }
  if (op == GRAPH_FLOORMOD) return NODE("Mod", a, safe);
  if (op == GRAPH_CMOD) return with_int(ex, NODE("Mod", a, safe), "fmod", 1);
  OnnxValue quotient = NODE("Div", a, safe);
  if (op == GRAPH_FLOORDIV && has_sign) {
    OnnxValue is_exact = TYPED(DT_BOOL, "Equal", NODE("Mul", quotient, safe), a);
    OnnxValue signs_differ =
        NODE("Xor", add_comparison(ex, "Less", a, 0), add_comparison(ex, "Less", safe, 0));
    quotient = NODE("Sub", quotient,
                    add_cast(ex, NODE("And", NODE("Not", is_exact), signs_differ), a.dtype));
  }
  return is_minus_one.name ? NODE("Mul", quotient,
                                  NODE("Add",
                                       NODE("Mul", add_cast(ex, is_minus_one, a.dtype),
                                            add_number(ex, a.dtype, -2)),
                                       add_number(ex, a.dtype, 1)))
                           : quotient;
}

static DType unsigned_of_width(DType dtype) {
  int bytes = dtype_info[dtype].bytes;
  return bytes == 1 ? DT_U8 : bytes == 2 ? DT_U16 : bytes == 4 ? DT_U32 : DT_U64;
}

// BitShift is for unsigned dtypes. A negative number shifts right as the complement of its
// complement.
static OnnxValue shift(Exporter *ex, GraphOp op, OnnxValue x, OnnxValue count) {
  DType own = x.dtype, bits = unsigned_of_width(own);
  bool extends = op == GRAPH_SHR && is_signed(own);
  OnnxValue sign = extends ? NODE("Neg", add_cast(ex, add_comparison(ex, "Less", x, 0), own)) : x;
  if (extends) x = NODE("BitwiseXor", x, sign);
  OnnxValue y = NODE("BitShift", add_cast(ex, x, bits), add_cast(ex, count, bits));
  y = add_cast(ex, with_text(ex, y, "direction", op == GRAPH_SHL ? "LEFT" : "RIGHT"), own);
  return extends ? NODE("BitwiseXor", y, sign) : y;
}

OnnxValue keep_nans(Exporter *ex, OnnxValue y, const OnnxValue *inputs, int count) {
  for (int i = 0; i < count && is_float(y.dtype) && !ex->assumes_no_nan; i++)
    y = NODE("Where", TYPED(DT_BOOL, "IsNaN", inputs[i]), inputs[i], y);
  return y;
}

// Only its reciprocal shows the sign of a zero.
static OnnxValue has_minus_sign(Exporter *ex, OnnxValue x) {
  OnnxValue is_negative = add_comparison(ex, "Less", x, 0);
  return NODE("Or", is_negative, add_comparison(ex, "Less", NODE("Reciprocal", x), 0));
}

static OnnxValue with_sign_of(Exporter *ex, OnnxValue magnitude, OnnxValue x) {
  OnnxValue is_minus = has_minus_sign(ex, x), minus_one = add_number(ex, x.dtype, -1);
  return NODE("Mul", magnitude, NODE("Where", is_minus, minus_one, add_number(ex, x.dtype, 1)));
}

// The quotient would be NaN for two zeros, whose slope is 0, and for two infinities, whose is 1.
static OnnxValue angle(Exporter *ex, OnnxValue y, OnnxValue x) {
  DType dtype = inner_dtype(x.dtype);
  y = add_cast(ex, y, dtype);
  x = add_cast(ex, x, dtype);
  OnnxValue rise = NODE("Abs", y), run = NODE("Abs", x);
  OnnxValue is_diagonal = TYPED(DT_BOOL, "Equal", rise, run), sign = NODE("Sign", rise);
  OnnxValue acute = NODE("Atan", NODE("Where", is_diagonal, sign, NODE("Div", rise, run)));
  OnnxValue obtuse = NODE("Sub", add_number(ex, dtype, M_PIl), acute);
  return with_sign_of(ex, NODE("Where", has_minus_sign(ex, x), obtuse, acute), y);
}

// Pow takes only these two dtypes as its base. A power that wraps later wraps to the same bits. An
// exponent must not turn negative, so one of u64 stays as it is.
static OnnxValue integer_power(Exporter *ex, OnnxValue x, OnnxValue n) {
  DType dtype = width_of(x.dtype) == 64 || x.dtype == DT_U32 ? DT_I64 : DT_I32;
  x = add_cast(ex, x, dtype);
  return TYPED(dtype, "Pow", x, n.dtype == DT_U64 ? n : add_cast(ex, n, dtype));
}

OnnxValue export_elementwise(Exporter *ex) {
  GraphOp op = ex->node->op;
  int count = ex->node->operands.count;
  OnnxValue in[3] = {0};
  for (int i = 0; i < count; i++) in[i] = operand(ex, i);
  DType dtype = in[0].dtype, result = ex->result.dtype;
  bool is_unsigned = dtype_info[dtype].kind == KIND_UNSIGNED;
  const char *type = onnx_operator_of(op);

  if (op == GRAPH_EXP2) return NODE("Pow", add_number(ex, dtype, 2), in[0]);
  if (op == GRAPH_LOG2) return NODE("Div", NODE("Log", in[0]), add_number(ex, dtype, M_LN2l));
  if (op == GRAPH_TRUNC)
    return NODE("Where", add_comparison(ex, "Less", in[0], 0), NODE("Ceil", in[0]),
                NODE("Floor", in[0]));
  if (op == GRAPH_MULACC) return NODE("Add", NODE("Mul", in[0], in[1]), in[2]);
  if (op == GRAPH_NE) return NODE("Not", TYPED(DT_BOOL, "Equal", in[0], in[1]));
  if (op == GRAPH_NEG && is_unsigned) return NODE("Sub", add_number(ex, dtype, 0), in[0]);
  if (op == GRAPH_RELU && is_unsigned) return in[0];
  if (graph_op_is(op, IS_INTEGER_DIVISION)) return divide(ex, op, in[0], in[1]);
  if (op == GRAPH_SHL || op == GRAPH_SHR) return shift(ex, op, in[0], in[1]);
  if (op == GRAPH_RSQRT)
    return NODE("Reciprocal", NODE("Sqrt", add_cast(ex, in[0], inner_dtype(dtype))));
  if (op == GRAPH_FMOD) return with_int(ex, NODE("Mod", in[0], in[1]), "fmod", 1);
  if (op == GRAPH_COPYSIGN) return with_sign_of(ex, NODE("Abs", in[0]), in[1]);
  if (op == GRAPH_ATAN2) return angle(ex, in[0], in[1]);
  if (op == GRAPH_POW && !is_float(dtype)) return integer_power(ex, in[0], in[1]);
  if (op == GRAPH_EXPM1 || op == GRAPH_LOG1P) {
    need_opset(ex, 29);
    type = op == GRAPH_EXPM1 ? "Expm1" : "Log1p";
  }
  if (op == GRAPH_ERFC) {
    ex->refusal = "it has only Erf, and 1 - erf(x) loses the tail";
    return in[0];
  }

  if (graph_op_is(op, IS_BITWISE) && dtype != DT_BOOL)
    type = arena_printf(&ex->arena, "Bitwise%s", type);
  for (int i = 0; i < count && graph_op_is(op, IS_COMPARISON) && op != GRAPH_EQ && dtype == DT_BOOL;
       i++)
    in[i] = add_cast(ex, in[i], DT_U8);
  OnnxValue y = add_node(ex, type, carrier_of(result), in, count);
  bool may_lose_nan =
      op == GRAPH_MAXIMUM || op == GRAPH_MINIMUM || op == GRAPH_RELU || op == GRAPH_SIGN;
  return may_lose_nan ? keep_nans(ex, y, in, count) : y;
}
