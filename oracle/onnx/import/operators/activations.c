// Activations, as the formulas that ONNX gives for them.
#include "oracle/onnx/import/core/importer.h"

static Val below_zero(Importer *im, Val x, Val instead) {
  return OP(WHERE, OP(LT, x, number(0)), instead, x);
}

Val leaky_relu_of(Importer *im, Val x, Val alpha) { return below_zero(im, x, OP(MUL, x, alpha)); }

static Val leaky_relu(Importer *im) {
  return leaky_relu_of(im, input(im, 0), float_attribute(im, "alpha", 0.01f));
}

static Val prelu(Importer *im) {
  Val x = input(im, 0), slope = input(im, 1);
  if (im->opset < 7 && rank_of(im, slope) == 1)
    slope = unsqueeze(im, slope, 1, rank_of(im, x) - 2); // by channel
  return below_zero(im, x, OP(MUL, x, slope));
}

static Val thresholded_relu(Importer *im) {
  Val x = input(im, 0);
  return OP(WHERE, OP(GT, x, float_attribute(im, "alpha", 1)), x, number(0));
}

Val elu_of(Importer *im, Val x, Val alpha) {
  return below_zero(im, x, OP(MUL, OP(EXPM1, x), alpha));
}

static Val elu(Importer *im) { return elu_of(im, input(im, 0), float_attribute(im, "alpha", 1)); }

static Val selu(Importer *im) {
  Val x = input(im, 0), alpha = float_attribute(im, "alpha", 1.6732632f);
  return OP(MUL, elu_of(im, x, alpha), float_attribute(im, "gamma", 1.050701f));
}

static Val celu(Importer *im) {
  Val x = input(im, 0), alpha = float_attribute(im, "alpha", 1);
  return below_zero(im, x, OP(MUL, OP(EXPM1, OP(DIV, x, alpha)), alpha));
}

Val hard_sigmoid_of(Importer *im, Val x, Val alpha, Val beta) {
  return OP(MINIMUM, OP(RELU, OP(ADD, OP(MUL, x, alpha), beta)), number(1));
}

static Val hard_sigmoid(Importer *im) {
  return hard_sigmoid_of(im, input(im, 0), float_attribute(im, "alpha", 0.2f),
                         float_attribute(im, "beta", 0.5f));
}

// A sixth is no float, and its error would be most of the result near -3.
static Val hard_swish(Importer *im) {
  Val x = input(im, 0);
  return OP(MUL, x, OP(DIV, clamp(im, OP(ADD, x, number(3)), 0, 6), number(6)));
}

static Val mish(Importer *im) {
  Val x = input(im, 0);
  return OP(MUL, x, OP(TANH, OP(SOFTPLUS, x)));
}

Val softsign_of(Importer *im, Val x) { return OP(DIV, x, OP(ADD, OP(ABS, x), number(1))); }
static Val softsign(Importer *im) { return softsign_of(im, input(im, 0)); }

static Val gelu(Importer *im) {
  GraphNode node = graph_node_defaults(GRAPH_GELU);
  node.approximate = choice_attribute(im, "approximate", "none tanh");
  return emit(im, node, OPERANDS(input(im, 0)));
}

static Val swish_of(Importer *im, Val x) {
  Val alpha = float_attribute(im, "alpha", 1);
  if (alpha.literal.value == 1) return OP(SILU, x);
  x = widen(im, x);
  return OP(MUL, x, OP(SIGMOID, OP(MUL, x, alpha)));
}

static Val swish(Importer *im) { return swish_of(im, unwidened_input(im)); }

static Val gated(Importer *im, Val gate) {
  Val x = widened_input(im, 1);
  bool is_alike = rank_of(im, x) == rank_of(im, gate);
  for (int axis = 0; is_alike && axis < rank_of(im, x); axis++)
    is_alike = sizes_are_same(size_at(im, x, axis), size_at(im, gate, axis));
  REQUIRE(is_alike, "its inputs differ in shape");
  return OP(MUL, gate, x);
}

static Val swiglu(Importer *im) { return gated(im, swish_of(im, input(im, 0))); }
static Val geglu(Importer *im) { return gated(im, gelu(im)); }

static Val shrink(Importer *im) {
  Val x = input(im, 0), bias = float_attribute(im, "bias", 0),
      edge = float_attribute(im, "lambd", 0.5f);
  Val wide = holds_floats(im, x) ? x : cast(im, x, DT_F64);
  Val above = OP(WHERE, OP(GT, wide, edge), OP(SUB, wide, bias), number(0));
  return cast(im, OP(WHERE, OP(LT, wide, number(-edge.literal.value)), OP(ADD, wide, bias), above),
              dtype_of(im, x));
}

const Operator activation_operators[] = {
    {"LeakyRelu", .convert = leaky_relu, .widens = true},
    {"PRelu", .convert = prelu},
    {"ThresholdedRelu", .convert = thresholded_relu, .widens = true},
    {"Elu", .convert = elu, .widens = true},
    {"Selu", .convert = selu, .widens = true},
    {"Celu", .convert = celu, .widens = true},
    {"HardSigmoid", .convert = hard_sigmoid, .widens = true},
    {"HardSwish", .convert = hard_swish, .widens = true},
    {"Softplus", import_same_op, .op = GRAPH_SOFTPLUS},
    {"Mish", .convert = mish, .widens = true},
    {"Softsign", .convert = softsign, .widens = true},
    {"Gelu", .convert = gelu},
    {"Swish", .convert = swish, .widens = true},
    {"SwiGLU", .convert = swiglu, .widens = true},
    {"GeGLU", .convert = geglu, .widens = true},
    {"Shrink", .convert = shrink, .widens = true},
    {0}};
