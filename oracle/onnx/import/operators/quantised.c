// Quantisation, and the products and convolutions of quantised tensors.
#include "oracle/onnx/import/core/importer.h"
#include "oracle/reference/numbers/encoding.h"

// One number is for the whole tensor, even if it has a rank.
static Val parameter(Importer *im, int position) {
  Val p = input(im, position);
  bool is_single = rank_of(im, p) == 1 && size_is(size_at(im, p, 0), 1);
  return is_single ? reshape(im, p, (Shape){0}) : p;
}

static Val as_float(Importer *im, Val x) { return holds_floats(im, x) ? x : cast(im, x, DT_F64); }

// The op, with the node's own axis, blocks, scale and zero point.
static Val rescale(Importer *im, GraphOp op, Val x, Val scale, DType dtype) {
  GraphNode node = graph_node_defaults(op);
  node.dtype = dtype;
  int64_t axis = int_attribute(im, "axis", 1), block = int_attribute(im, "block_size", 0);
  bool takes_zero = has_input(im, 2);
  Val operands[] = {x, scale, takes_zero ? parameter(im, 2) : scale};
  if (rank_of(im, scale)) node.axis = axis, node.count = block;
  return emit(im, node, operands, 2 + takes_zero);
}

// A scale or a zero point, in a shape that broadcasts to the input.
static Val spread(Importer *im, Val p, DType dtype) {
  Val x = input(im, 0);
  int64_t axis = int_attribute(im, "axis", 1), block = int_attribute(im, "block_size", 0);
  p = cast(im, p, dtype);
  if (!rank_of(im, p)) return p;
  int own = axis_in(im, axis, rank_of(im, x));
  if (!block) return unsqueeze(im, p, 1, rank_of(im, x) - 1 - own);
  return ALONG(GATHER, own, p, OP(FLOORDIV, ramp(im, size_at(im, x, own), 0), number(block)));
}

// Our op always saturates, and divides in at least f32.
static Val quantise_in_steps(Importer *im, DType precision, DType to, bool saturates) {
  Val steps = widen(
      im, OP(DIV, cast(im, input(im, 0), precision), spread(im, parameter(im, 1), precision)));
  if (!is_float(to)) steps = OP(ROUND, steps);
  if (has_input(im, 2)) steps = OP(ADD, steps, spread(im, parameter(im, 2), dtype_of(im, steps)));
  return saturates ? cast_saturating(im, steps, to) : cast(im, steps, to);
}

static Val quantise(Importer *im) {
  DType to = has_input(im, 2) ? dtype_of(im, input(im, 2)) : DT_U8, precision = DT_F32;
  if (int_attribute(im, "output_dtype", 0)) to = dtype_attribute(im, "output_dtype", to);
  if (int_attribute(im, "precision", 0)) precision = dtype_attribute(im, "precision", precision);
  bool saturates = int_attribute(im, "saturate", 1) || !is_float(to);
  if (!saturates || is_narrow_float(precision))
    return quantise_in_steps(im, precision, to, saturates);
  return rescale(im, GRAPH_QUANTIZE, as_float(im, input(im, 0)), as_float(im, parameter(im, 1)),
                 to);
}

static Val dequantise(Importer *im) {
  DType to = dtype_of(im, input(im, 1));
  if (int_attribute(im, "output_dtype", 0)) to = dtype_attribute(im, "output_dtype", to);
  return rescale(im, GRAPH_DEQUANTIZE, input(im, 0), parameter(im, 1), to);
}

// The later outputs are computed from the scale as it was rounded, so only it is a formula.
static Val quantise_dynamically(Importer *im) {
  Val x = input(im, 0);
  Val low = OP(MINIMUM, OP(MIN, x), number(0)), high = OP(RELU, OP(MAX, x));
  begin_formula(im);
  Val scale = OP(WHERE, OP(EQ, low, high), number(1), OP(DIV, OP(SUB, high, low), number(255)));
  im->formula = 0;
  Val zero = clamp(im, OP(ROUND, OP(DIV, OP(NEG, low), scale)), 0, 255);
  output(im, 1, scale);
  output(im, 2, cast_saturating(im, zero, DT_U8));
  return cast_saturating(im, OP(ADD, OP(ROUND, OP(DIV, x, scale)), zero), DT_U8);
}

// A list of parameters runs along the axis that has `axes_after` others behind it.
static Val lined_up(Importer *im, int position, int axes_after, DType dtype) {
  Val p = cast(im, parameter(im, position), dtype);
  return rank_of(im, p) == 1 ? unsqueeze(im, p, 1, axes_after) : p;
}

static Val centred(Importer *im, int position, int zero_position, int axes_after) {
  Val x = input(im, position);
  DType dtype = holds_floats(im, x) ? DT_F32 : DT_I32;
  x = cast(im, x, dtype);
  return has_input(im, zero_position) ? OP(SUB, x, lined_up(im, zero_position, axes_after, dtype))
                                      : x;
}

static Val integer_product(Importer *im) {
  if (has_input(im, 2) || has_input(im, 3)) {
    Val a = centred(im, 0, 2, 1);
    return OP(MATMUL, a, centred(im, 1, 3, 0));
  }
  GraphNode node = graph_node_defaults(GRAPH_MATMUL);
  node.has_dtype = true;
  node.dtype = DT_I32;
  return emit(im, node, OPERANDS(input(im, 0), input(im, 1)));
}

static Val integer_convolution(Importer *im) {
  Val x = centred(im, 0, 2, 0);
  return convolve(im, x, centred(im, 1, 3, rank_of(im, x) - 1));
}

enum { A, A_SCALE, A_ZERO, B, B_SCALE, B_ZERO, Y_SCALE, Y_ZERO, BIAS }; // of the QLinear operators

static Val requantised(Importer *im, Val sums, int axes_after_a, int axes_after_b) {
  Val y = OP(MUL, cast(im, sums, DT_F32), lined_up(im, A_SCALE, axes_after_a, DT_F32));
  y = OP(MUL, y, lined_up(im, B_SCALE, axes_after_b, DT_F32));
  y = OP(DIV, y, lined_up(im, Y_SCALE, axes_after_a, DT_F32));
  DType to = dtype_of(im, input(im, Y_ZERO));
  if (is_float(to))
    return cast_saturating(im, OP(ADD, y, lined_up(im, Y_ZERO, axes_after_a, DT_F32)), to);
  // The zero point is added exactly. As a step of the formula, it could fall short of a whole
  // number, and the cast would then lose one.
  y = OP(ROUND, y);
  im->formula = 0;
  return cast_saturating(im, OP(ADD, y, lined_up(im, Y_ZERO, axes_after_a, DT_F32)), to);
}

static Val quantised_product(Importer *im) {
  begin_formula(im);
  Val a = centred(im, A, A_ZERO, 1), b = centred(im, B, B_ZERO, 0);
  if (dtype_of(im, a) != dtype_of(im, b)) a = cast(im, a, DT_F32), b = cast(im, b, DT_F32);
  return requantised(im, OP(MATMUL, a, b), 1, 0);
}

static Val quantised_convolution(Importer *im) {
  Val x = centred(im, A, A_ZERO, 0);
  int rank = rank_of(im, x);
  Val sums = convolve(im, x, centred(im, B, B_ZERO, rank - 1));
  if (has_input(im, BIAS)) sums = OP(ADD, sums, unsqueeze(im, input(im, BIAS), 1, rank - 2));
  begin_formula(im);
  return requantised(im, sums, 0, rank - 2);
}

const Operator quantised_operators[] = {{"QuantizeLinear", .convert = quantise},
                                        {"DequantizeLinear", .convert = dequantise},
                                        {"DynamicQuantizeLinear", .convert = quantise_dynamically},
                                        {"MatMulInteger", .convert = integer_product},
                                        {"ConvInteger", .convert = integer_convolution},
                                        {"QLinearMatMul", .convert = quantised_product},
                                        {"QLinearConv", .convert = quantised_convolution},
                                        {0}};
