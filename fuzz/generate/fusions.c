// The patterns that other people's compilers fuse, written out as a framework would emit them. One
// in three is a near miss, which differs in one detail that a careless matcher would overlook.
#include <math.h>

#include "fuzz/generate/moves.h"

typedef enum {
  EXACT,
  OTHER_CONSTANT,
  OTHER_OPERAND, // where the pattern uses one value twice
  OTHER_AXIS,
  OTHER_ORDER,  // of two operands that do not commute, or of two steps
  SHARED_VALUE, // an intermediate is an output too, so a fusion may not remove it
} Miss;

#define DRAW_MISS(g, ...) (chance(g, 33) ? ONE_OF(g, Miss, SHARED_VALUE, __VA_ARGS__) : EXACT)

static ValueId intermediate(Generator *g, Miss miss, ValueId x) {
  if (miss == SHARED_VALUE && !g->body_depth && chance(g, 60)) gen_mark_output(g, x);
  return x;
}

static ValueId commuted(Generator *g, GraphOp op, ValueId x, Operand y) {
  return chance(g, 75) ? gen_pair(g, op, named(x), y) : gen_pair(g, op, y, named(x));
}

// Compilers have most of their fusions only for f32.
static ValueId as_activations(Generator *g, ValueId x, int rank) {
  if (g->options->profile.dtypes[DT_F32] && chance(g, 70)) x = gen_cast(g, x, DT_F32);
  if (rank_of(g, x) != rank && !facts_of(g, x)->symbolic) {
    GenShape dims = gen_factored_dims(g, facts_of(g, x)->elements, rank);
    x = gen_shaped(g, GRAPH_RESHAPE, x, &dims);
  }
  gen_require(g, rank_of(g, x) == rank);
  return gen_tame(g, x);
}

// Positive weights. Many fusions need them to be known at compile time, so most are not inputs.
static ValueId weights(Generator *g, DType dtype, GenShape dims) {
  if (chance(g, 30) || dims_are_symbolic(&dims)) return gen_input(g, dtype, &dims, DATA_POSITIVE);
  if (!dims.rank || chance(g, 40))
    return gen_const(g, dtype, &dims, literal_float(ONE_OF(g, double, 0.25, 0.5, 1.5, 2)));
  double step = ldexp(1, -ilogb((double)at_least(dims_elements(&dims), 1)));
  return gen_ternary(g, GRAPH_MULACC, named(gen_ramp(g, dtype, &dims)), real(step), real(0.5));
}

// One weight for each position on `axis`, shaped to broadcast with x.
static Operand weights_along(Generator *g, ValueId x, int axis) {
  GenShape dims = {rank_of(g, x) - axis, {gen_dims(g, x).axes[axis]}};
  for (int i = 1; i < dims.rank; i++) dims.axes[i] = fixed(1);
  return named(weights(g, dtype_of(g, x), dims));
}

static ValueId add_bias(Generator *g, ValueId x, Miss miss) {
  int axis = (int)at_least(rank_of(g, x) - 1 - (miss == OTHER_AXIS), 0);
  return commuted(g, GRAPH_ADD, x, weights_along(g, x, axis));
}

static ValueId add_residual(Generator *g, ValueId x) {
  return commuted(g, GRAPH_ADD, x, named(gen_input_like(g, x, g->pattern)));
}

static ValueId perhaps_activated(Generator *g, ValueId x) {
  if (chance(g, 35)) return x;
  if (chance(g, 30)) return gen_unary(g, ONE_OP(g, GRAPH_SIGMOID, GRAPH_TANH, GRAPH_GELU), x);
  x = gen_unary(g, GRAPH_RELU, x);
  return chance(g, 25) ? gen_binary(g, GRAPH_MINIMUM, x, real(6)) : x;
}

static ValueId scaled(Generator *g, ValueId x, Miss miss) {
  Operand factor = miss == OTHER_CONSTANT ? weights_along(g, x, rank_of(g, x) - 1)
                                          : real(ONE_OF(g, double, 0.125, 0.5, 2, M_SQRT2));
  if (miss == OTHER_ORDER) return gen_pair(g, GRAPH_DIV, factor, named(gen_positive(g, x)));
  return chance(g, 50) ? gen_binary(g, GRAPH_DIV, x, factor) : commuted(g, GRAPH_MUL, x, factor);
}

// `op` is the function inside: erf, the tanh of the approximation, or the sigmoid of the quick one.
ValueId fusion_gelu(Generator *g, GraphOp op, ValueId x) {
  Miss miss = DRAW_MISS(g, OTHER_CONSTANT, OTHER_OPERAND);
  x = as_activations(g, x, (int)between(g, 1, 3));
  if (chance(g, 50)) x = add_bias(g, x, EXACT);
  ValueId gated = miss == OTHER_OPERAND ? gen_input_like(g, x, g->pattern) : x, inner;
  double skew = miss == OTHER_CONSTANT ? ONE_OF(g, double, 1.001, 1.0625, -1) : 1;
  if (op == GRAPH_SIGMOID) {
    inner = gen_unary(g, op, commuted(g, GRAPH_MUL, x, real(1.702 * skew)));
    return commuted(g, GRAPH_MUL, gated, named(intermediate(g, miss, inner)));
  }
  if (op == GRAPH_ERF) {
    inner = gen_binary(g, GRAPH_DIV, x, real(M_SQRT2 * skew));
  } else {
    inner = commuted(g, GRAPH_MUL, gen_binary(g, GRAPH_POW, x, real(3)), real(0.044715 * skew));
    inner = commuted(g, GRAPH_MUL, commuted(g, GRAPH_ADD, x, named(inner)), real(sqrt(M_2_PI)));
  }
  ValueId gate = commuted(g, GRAPH_ADD, intermediate(g, miss, gen_unary(g, op, inner)), real(1));
  if (chance(g, 50))
    return commuted(g, GRAPH_MUL, commuted(g, GRAPH_MUL, gated, named(gate)), real(0.5));
  return commuted(g, GRAPH_MUL, commuted(g, GRAPH_MUL, gated, real(0.5)), named(gate));
}

// Layer or root-mean-square normalisation, perhaps of a sum with a skip connection.
ValueId fusion_norm(Generator *g, GraphOp op, ValueId x) {
  Miss miss = DRAW_MISS(g, OTHER_CONSTANT, OTHER_OPERAND, OTHER_AXIS, OTHER_ORDER);
  x = as_activations(g, x, ONE_OF(g, int, 2, 3, 3));
  if (chance(g, 25)) x = add_bias(g, x, EXACT);
  if (chance(g, 50)) x = intermediate(g, miss, add_residual(g, x));
  if (op == GRAPH_LAYER_NORM) return move_norm(g, op, x);
  int last = rank_of(g, x) - 1;
  bool centres = chance(g, 60);
  ValueId centred =
      centres ? gen_binary(g, GRAPH_SUB, x, named(gen_over(g, op, x, last, true))) : x;
  ValueId squared = miss == OTHER_OPERAND ? x : centred;
  squared = miss == OTHER_CONSTANT || chance(g, 70)
                ? gen_binary(g, GRAPH_POW, squared, real(miss == OTHER_CONSTANT ? 4 : 2))
                : gen_binary(g, GRAPH_MUL, squared, named(squared));
  ValueId spread =
      intermediate(g, miss, gen_over(g, op, squared, last - (miss == OTHER_AXIS), true));
  Operand eps = real(ONE_OF(g, double, 1e-5, 0x1p-10, 0.25));
  spread = miss == OTHER_ORDER ? commuted(g, GRAPH_ADD, gen_unary(g, GRAPH_SQRT, spread), eps)
                               : gen_unary(g, GRAPH_SQRT, commuted(g, GRAPH_ADD, spread, eps));
  x = chance(g, 75) ? gen_binary(g, GRAPH_DIV, centred, named(spread))
                    : commuted(g, GRAPH_MUL, centred, named(gen_unary(g, GRAPH_RECIP, spread)));
  x = commuted(g, GRAPH_MUL, x, weights_along(g, x, last));
  return centres ? add_bias(g, x, EXACT) : x;
}

ValueId fusion_attention(Generator *g, GraphOp op, ValueId x) {
  Miss miss = DRAW_MISS(g, OTHER_CONSTANT, OTHER_AXIS, OTHER_OPERAND);
  int last = ONE_OF(g, int, 2, 3, 3);
  x = as_activations(g, x, last + 1);
  if (last == 3 && chance(g, 50)) x = gen_swap_axes(g, x, 1, 2); // the heads were split off
  DType dtype = dtype_of(g, x);
  GenShape dims = gen_dims(g, x);
  if (chance(g, 50)) dims.axes[last - 1] = fixed(between(g, 2, 5));
  gen_limit_work(g, x, dims.axes[last - 1].number);
  ValueId keys = gen_swap_axes(g, gen_input(g, dtype, &dims, DATA_FRIENDLY), last - 1, last);
  bool scales_queries = chance(g, 25);
  ValueId scores =
      gen_binary(g, GRAPH_MATMUL, scales_queries ? scaled(g, x, miss) : x, named(keys));
  if (!scales_queries) scores = scaled(g, scores, miss);
  if (chance(g, 60)) {
    ValueId mask = gen_attention_mask(g, dtype, gen_dims(g, scores));
    scores = dtype_of(g, mask) == DT_BOOL
                 ? gen_ternary(g, GRAPH_WHERE, named(mask), named(scores), real(-10000))
                 : gen_binary(g, GRAPH_ADD, scores, named(gen_cast(g, mask, dtype)));
  }
  ValueId shares = intermediate(g, miss, gen_along(g, op, scores, last - (miss == OTHER_AXIS)));
  if (miss == OTHER_OPERAND) dims.axes[0] = fixed(1); // the values are broadcast
  return gen_binary(g, GRAPH_MATMUL, shares, named(gen_input(g, dtype, &dims, DATA_POSITIVE)));
}

// A product with scales and transposes on either side, and a bias and an activation after it.
ValueId fusion_product(Generator *g, GraphOp op, ValueId x) {
  Miss miss = DRAW_MISS(g, OTHER_CONSTANT, OTHER_AXIS, OTHER_ORDER);
  int last = ONE_OF(g, int, 1, 1, 2, 3);
  x = as_activations(g, x, last + 1);
  if (chance(g, 25)) x = scaled(g, x, miss);
  if (chance(g, 40)) x = gen_swap_axes(g, x, miss == OTHER_AXIS ? 0 : last - 1, last);
  Size inner = gen_dims(g, x).axes[last], columns = fixed(between(g, 1, 4));
  gen_limit_work(g, x, columns.number);
  ValueId other =
      chance(g, 40)
          ? gen_swap_axes(g, weights(g, dtype_of(g, x), (GenShape){2, {columns, inner}}), 0, 1)
          : weights(g, dtype_of(g, x), (GenShape){2, {inner, columns}});
  x = intermediate(g, miss, gen_binary(g, op, x, named(other)));
  if (chance(g, 35)) x = scaled(g, x, miss);
  if (chance(g, 15)) x = gen_swap_axes(g, x, last - 1, last);
  if (chance(g, 70)) x = chance(g, 80) ? add_bias(g, x, miss) : add_residual(g, x);
  return perhaps_activated(g, x);
}

// The convolution of x, without its weights, whose shape `filter` receives.
static GraphNode convolution(Generator *g, ValueId x, GenShape *filter) {
  int64_t kernel[MAX_WINDOW_RANK], outputs = between(g, 1, 4);
  GraphNode node = gen_window(g, GRAPH_CONV2D, x, kernel);
  *filter =
      (GenShape){4, {fixed(outputs), gen_dims(g, x).axes[1], fixed(kernel[0]), fixed(kernel[1])}};
  gen_limit_work(g, x, outputs * kernel[0] * kernel[1] / 2);
  return node;
}

// A batch norm as it is at inference: in full, or already folded into a factor and a term.
ValueId fusion_conv_norm(Generator *g, GraphOp op, ValueId x) {
  (void)op;
  Miss miss = DRAW_MISS(g, OTHER_AXIS, OTHER_ORDER);
  x = as_activations(g, x, 4);
  GenShape filter;
  GraphNode node = convolution(g, x, &filter);
  gen_add_operand(g, &node, named(weights(g, dtype_of(g, x), filter)));
  x = intermediate(g, miss, gen_emit(g, &node));
  int axis = miss == OTHER_AXIS ? (int)between(g, 2, 3) : 1;
  if (miss == OTHER_ORDER) {
    x = gen_pair(g, GRAPH_SUB, weights_along(g, x, axis), named(x));
  } else if (chance(g, 35)) {
    x = gen_binary(g, GRAPH_SUB, x, weights_along(g, x, axis));
    ValueId variance = gen_pair(g, GRAPH_ADD, weights_along(g, x, axis), real(1e-5));
    x = gen_binary(g, GRAPH_DIV, x, named(gen_unary(g, GRAPH_SQRT, variance)));
  }
  if (chance(g, 70)) x = commuted(g, GRAPH_MUL, x, weights_along(g, x, axis));
  if (chance(g, 80)) x = commuted(g, GRAPH_ADD, x, weights_along(g, x, axis));
  if (chance(g, 30)) x = add_residual(g, x);
  return perhaps_activated(g, x);
}

static ValueId convert(Generator *g, GraphOp op, ValueId x, DType dtype, double scale,
                       int64_t zero) {
  GraphNode node = gen_node(g, op, x);
  node.dtype = dtype;
  gen_add_operand(g, &node, real(scale));
  DType stored = op == GRAPH_QUANTIZE ? dtype : dtype_of(g, x);
  gen_add_operand(g, &node, named(gen_const(g, stored, &(GenShape){0}, literal_integer(zero))));
  return gen_emit(g, &node);
}

static ValueId quantised_and_back(Generator *g, ValueId x, DType stored, Miss miss) {
  double scale = ONE_OF(g, double, 0.0625, 0.125, 0.125, 0.5);
  int64_t zero = stored == DT_U8 ? ONE_OF(g, int, 0, 128, 128) : ONE_OF(g, int, 0, 0, -128, 3);
  ValueId codes = intermediate(g, miss, convert(g, GRAPH_QUANTIZE, x, stored, scale, zero));
  if (miss == OTHER_CONSTANT) scale *= 2;
  return convert(g, GRAPH_DEQUANTIZE, codes, dtype_of(g, x), scale, zero + (miss == OTHER_OPERAND));
}

// An op between pairs of quantise and dequantise, which a compiler turns into an integer kernel.
ValueId fusion_quantised(Generator *g, GraphOp op, ValueId x) {
  Miss miss = DRAW_MISS(g, OTHER_CONSTANT, OTHER_OPERAND);
  op = ONE_OP(g, op, GRAPH_MATMUL, GRAPH_MATMUL, GRAPH_CONV2D, GRAPH_ADD, GRAPH_MUL, GRAPH_RELU,
              GRAPH_SIGMOID, GRAPH_MAXPOOL2D, GRAPH_PERMUTE);
  DType stored = ONE_OF(g, DType, DT_U8, DT_I8);
  x = as_activations(g, x, op == GRAPH_CONV2D || op == GRAPH_MAXPOOL2D ? 4 : 2);
  x = quantised_and_back(g, x, stored, miss);
  GenShape dims = gen_dims(g, x);
  GraphNode node = op == GRAPH_CONV2D ? convolution(g, x, &dims) : gen_node(g, op, x);
  if (op == GRAPH_MATMUL) dims = (GenShape){2, {dims.axes[1], fixed(between(g, 1, 4))}};
  if (op == GRAPH_MAXPOOL2D) {
    x = move_pool(g, op, x);
  } else if (op == GRAPH_PERMUTE) {
    x = gen_view(g, x);
  } else if (op == GRAPH_RELU || op == GRAPH_SIGMOID) {
    x = gen_emit(g, &node);
  } else if (op != GRAPH_QUANTIZE) { // which leaves two pairs in a row
    ValueId codes = gen_input(g, chance(g, 70) ? stored : DT_I8, &dims, DATA_FRIENDLY);
    gen_add_operand(g, &node, named(convert(g, GRAPH_DEQUANTIZE, codes, dtype_of(g, x), 0.25, 0)));
    x = gen_emit(g, &node);
  }
  return chance(g, 80) ? quantised_and_back(g, x, stored, EXACT) : x;
}
