// Casts, bitcasts and quantisation.
#include <math.h>

#include "oracle/onnx/common/dtype.h"
#include "oracle/onnx/export/exporter.h"
#include "oracle/reference/numbers/encoding.h"

static OnnxValue cast_node(Exporter *ex, OnnxValue x, DType dtype, bool saturates) {
  OnnxValue y = with_int(ex, TYPED(dtype, "Cast", x), "to", onnx_type_of(dtype));
  if (dtype == DT_F8E8M0) with_text(ex, y, "round_mode", "nearest");
  return is_float(dtype) && width_of(dtype) == 8 ? with_int(ex, y, "saturate", saturates) : y;
}

// Without `saturate`, ONNX gives NaN for all that is outside the range of a scale, even where it
// would round into it.
static OnnxValue to_scale(Exporter *ex, OnnxValue x, bool saturates) {
  x = add_cast(ex, x, is_float(x.dtype) ? inner_dtype(x.dtype) : DT_F64);
  const FloatFormat *format = &encoding_formats[DT_F8E8M0];
  if (saturates) {
    OnnxValue least = add_number(ex, x.dtype, format->least);
    return cast_node(ex, NODE("Where", TYPED(DT_BOOL, "Less", x, least), least, x), DT_F8E8M0,
                     true);
  }
  OnnxValue is_positive = add_comparison(ex, "Greater", x, 0);
  OnnxValue fits = NODE("And", is_positive, add_comparison(ex, "Less", x, 1.5 * format->largest));
  return cast_node(ex, NODE("Where", fits, x, add_number(ex, x.dtype, NAN)), DT_F8E8M0, true);
}

// ONNX does not say how a float is rounded to an integer of four bits, so it is truncated first.
static OnnxValue plain_cast(Exporter *ex, OnnxValue x, DType dtype) {
  if (dtype == DT_F8E8M0) return to_scale(ex, x, false);
  if (is_float(x.dtype) && !is_float(dtype) && dtype_is_storage(dtype))
    x = add_cast(ex, x, carrier_of(dtype));
  return cast_node(ex, x, dtype, false);
}

OnnxValue add_cast(Exporter *ex, OnnxValue x, DType dtype) {
  return x.dtype == dtype ? x : plain_cast(ex, x, dtype);
}

static OnnxValue replace_if(Exporter *ex, OnnxValue y, OnnxValue condition, long double value) {
  return NODE("Where", condition, add_number(ex, y.dtype, value), y);
}

static OnnxValue saturate_to_integer(Exporter *ex, OnnxValue x, DType dtype) {
  long double least = (long double)least_of(dtype), largest = (long double)largest_of(dtype);
  OnnxValue y = add_cast(ex, x, width_of(dtype) < 32 ? DT_I32 : dtype);
  if (is_float(x.dtype)) { // both limits are 0 or powers of two, so a float holds them exactly
    y = replace_if(ex, y, add_comparison(ex, "GreaterOrEqual", x, largest + 1), largest);
    y = replace_if(ex, y, add_comparison(ex, "LessOrEqual", x, least), least);
    return add_cast(ex, y, dtype);
  }
  if (largest_of(x.dtype) > largest_of(dtype))
    y = replace_if(ex, y, add_comparison(ex, "Greater", x, largest), largest);
  if (least_of(x.dtype) < least_of(dtype))
    y = replace_if(ex, y, add_comparison(ex, "Less", x, least), least);
  return add_cast(ex, y, dtype);
}

static OnnxValue saturate(Exporter *ex, OnnxValue x, DType dtype) {
  x = add_cast(ex, x, carrier_of(x.dtype));
  if (dtype == DT_BOOL) return add_cast(ex, x, dtype);
  if (!is_float(dtype)) return saturate_to_integer(ex, x, dtype);
  if (dtype == DT_F8E8M0) return to_scale(ex, x, true);
  if (dtype_is_storage(dtype)) return cast_node(ex, x, dtype, true);
  double largest = encoding_formats[dtype].largest;
  OnnxValue y = add_cast(ex, x, dtype);
  y = replace_if(ex, y, add_comparison(ex, "Greater", y, largest), largest);
  return replace_if(ex, y, add_comparison(ex, "Less", y, -largest), -largest);
}

OnnxValue export_conversion(Exporter *ex) {
  OnnxValue x = stored_operand(ex, 0);
  DType dtype = ex->result.dtype;
  if (ex->node->saturate) return saturate(ex, x, dtype);
  if (x.dtype == dtype && dtype_is_storage(dtype)) return operand(ex, 0);
  if (ex->node->op == GRAPH_CAST || x.dtype == dtype || !(is_float(x.dtype) || is_float(dtype)))
    return plain_cast(ex, x, dtype);
  need_opset(ex, 26);
  return with_int(ex, TYPED(dtype, "BitCast", x), "to", onnx_type_of(dtype));
}

static int own_axis(const Exporter *ex) {
  return (int)(ex->node->axis < 0 ? ex->node->axis + ex->result.rank : ex->node->axis);
}

// A scale or a zero point, in a shape that broadcasts to the result.
static OnnxValue spread(Exporter *ex, int position, DType dtype) {
  OnnxValue p = add_cast(ex, operand(ex, position), dtype);
  if (!operand_type(ex, position).rank) return p;
  int axis = own_axis(ex);
  int64_t line[MAX_RANK] = {ex->result.shape[axis], 1, 1, 1, 1, 1, 1, 1};
  if (!ex->node->count) return add_reshape(ex, p, line, ex->result.rank - axis);
  OnnxValue blocks = NODE("Div", add_ramp(ex, line[0]), add_number(ex, DT_I64, ex->node->count));
  return with_int(ex, TYPED(dtype, "Gather", p, blocks), "axis", axis);
}

static OnnxValue in_steps(Exporter *ex, DType inner) {
  bool has_zero = ex->node->operands.count > 2;
  OnnxValue y = add_cast(ex, operand(ex, 0), inner);
  if (ex->node->op == GRAPH_DEQUANTIZE) {
    if (has_zero) y = NODE("Sub", y, spread(ex, 2, inner));
    return NODE("Mul", y, spread(ex, 1, inner));
  }
  y = NODE("Div", y, spread(ex, 1, inner));
  if (!is_float(ex->result.dtype)) y = NODE("Round", y);
  if (has_zero) y = NODE("Add", y, spread(ex, 2, inner));
  return saturate(ex, y, ex->result.dtype);
}

// ONNX's operators compute in the dtype of the scale, and ours in f32.
static OnnxValue by_operator(Exporter *ex, DType quantised) {
  const GraphNode *node = ex->node;
  bool quantises = node->op == GRAPH_QUANTIZE;
  TensorType scale = operand_type(ex, 1);
  OnnxValue in[3] = {quantises ? add_cast(ex, operand(ex, 0), DT_F32) : stored_operand(ex, 0),
                     add_cast(ex, operand(ex, 1), DT_F32)};
  if (node->operands.count > 2) in[2] = stored_operand(ex, 2);
  if (node->operands.count > 2 && operand_type(ex, 2).rank != scale.rank)
    in[2] = add_cast(ex, add_expand(ex, operand(ex, 2), &scale), quantised);
  need_opset(ex, 21);
  OnnxValue y = add_node(ex, quantises ? "QuantizeLinear" : "DequantizeLinear",
                         quantises ? quantised : DT_F32, in, node->operands.count);
  if (quantises) with_int(ex, y, "output_dtype", onnx_type_of(quantised));
  // Runtimes take a list of one scale to be for the whole tensor, and then refuse a block size.
  if (node->count && (scale.rank > 1 || scale.shape[0] > 1))
    with_int(ex, y, "block_size", node->count);
  return scale.rank ? with_int(ex, y, "axis", own_axis(ex)) : y;
}

OnnxValue export_quantisation(Exporter *ex) {
  bool quantises = ex->node->op == GRAPH_QUANTIZE;
  DType given = operand_type(ex, 0).dtype, quantised = quantises ? ex->result.dtype : given;
  if ((quantises ? given : ex->result.dtype) == DT_F64 || operand_type(ex, 1).dtype == DT_F64)
    return in_steps(ex, DT_F64);
  bool is_taken = is_float(quantised) ? dtype_is_storage(quantised) && quantised != DT_F8E8M0
                                      : width_of(quantised) <= 16;
  if (ex->node->operands.count > 2) is_taken &= operand_type(ex, 2).dtype == quantised;
  return is_taken ? by_operator(ex, quantised) : in_steps(ex, DT_F32);
}
