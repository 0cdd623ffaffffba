// Matrix products, normalisations and losses.
#include "oracle/onnx/import/core/importer.h"

static Val matmul(Importer *im) { return OP(MATMUL, input(im, 0), input(im, 1)); }

static Val scaled(Importer *im, Val x, Val factor) {
  return factor.literal.value == 1 ? x : OP(MUL, x, factor);
}

static Val gemm(Importer *im) {
  Val a = input(im, 0), b = input(im, 1);
  int rank = rank_of(im, a);
  REQUIRE((im->opset < 29 ? rank == 2 : rank > 0) && rank_of(im, b) == 2,
          "its inputs are not matrices");
  if (int_attribute(im, "transA", 0) && rank > 1) {
    int64_t order[MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
      order[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    a = with_axes(im, GRAPH_PERMUTE, a, order, rank);
  }
  if (int_attribute(im, "transB", 0)) b = PERMUTE(b, 1, 0);
  Val y = OP(MATMUL, a, b);
  y = scaled(im, y, float_attribute(im, "alpha", 1));
  Val beta = float_attribute(im, "beta", 1);
  if (!has_input(im, 2)) return y;
  Val c = input(im, 2);
  REQUIRE(rank_of(im, c) <= rank, "its addend has a higher rank than its product");
  // As in BLAS, a beta of 0 keeps even a NaN in C from the result.
  return beta.literal.value == 0 ? y : OP(ADD, y, scaled(im, c, beta));
}

typedef struct {
  Val mean, centred, variance;
} Moments;

static Moments moments(Importer *im, Val x, unsigned axes) {
  Moments m = {.mean = reduce(im, GRAPH_MEAN, x, axes, true)};
  m.centred = OP(SUB, x, m.mean);
  m.variance = reduce(im, GRAPH_MEAN, OP(MUL, m.centred, m.centred), axes, true);
  return m;
}

static Val deviation(Importer *im, Val variance) {
  return OP(SQRT, OP(ADD, variance, float_attribute(im, "epsilon", 1e-5f)));
}
static Val standard(Importer *im, Moments m) {
  return OP(DIV, m.centred, deviation(im, m.variance));
}
static Val stashed(Importer *im, Val x) {
  return cast(im, x, dtype_attribute(im, "stash_type", DT_F32));
}

static int rank_with_channels(Importer *im) {
  int rank = rank_of(im, input(im, 0));
  REQUIRE(rank >= 2, "its input has rank %d", rank);
  return rank;
}

static Val by_channel(Importer *im, int position, Val like) {
  return unsqueeze(im, cast(im, input(im, position), dtype_of(im, like)), 1, rank_of(im, like) - 2);
}

static Val affine_by_channel(Importer *im, Val y) {
  return OP(ADD, OP(MUL, y, by_channel(im, 1, y)), by_channel(im, 2, y));
}

static Val batch_norm(Importer *im) {
  Val x = input(im, 0), momentum = float_attribute(im, "momentum", 0.9f);
  unsigned others = axes_from(0, rank_with_channels(im)) & ~2u;
  SUPPORT(int_attribute(im, "spatial", 1) && (im->opset >= 7 || int_attribute(im, "is_test", 0)),
          "the attributes spatial and is_test are supported only as 1");
  if (!int_attribute(im, "training_mode", 0))
    return affine_by_channel(im, standard(im, (Moments){.centred = OP(SUB, x, by_channel(im, 3, x)),
                                                        by_channel(im, 4, x)}));
  Moments m = moments(im, x, others);
  for (int i = 1; i <= 2; i++) {
    Val running = input(im, i + 2);
    Val seen = cast(im, reshape(im, i == 1 ? m.mean : m.variance, shape_of(im, running)),
                    dtype_of(im, running));
    output(im, i,
           OP(ADD, OP(MUL, running, momentum), OP(MUL, seen, number(1 - momentum.literal.value))));
  }
  return affine_by_channel(im, standard(im, m));
}

static Val instance_norm(Importer *im) {
  return affine_by_channel(
      im, standard(im, moments(im, input(im, 0), axes_from(2, rank_with_channels(im)))));
}

// Before opset 21 there is one scale a group, and from then on one a channel.
static Val group_norm(Importer *im) {
  Val x = input(im, 0);
  Shape own = shape_of(im, x);
  Size groups = fixed(int_attribute(im, "num_groups", 0));
  Size each = size_quotient(im, size_product(im, own, 1, rank_with_channels(im)), groups);
  Val y = standard(
      im, moments(im, stashed(im, reshape(im, x, (Shape){3, {own.at[0], groups, each}})), 1u << 2));
  y = cast(im, y, dtype_of(im, x));
  return im->opset < 21 ? reshape(im, affine_by_channel(im, y), own)
                        : affine_by_channel(im, reshape(im, y, own));
}

static unsigned trailing_axes(Importer *im) {
  int rank = rank_of(im, input(im, 0));
  return axes_from(axis_in(im, int_attribute(im, "axis", -1), rank), rank);
}

static Val layer_norm(Importer *im) {
  Moments m = moments(im, stashed(im, input(im, 0)), trailing_axes(im));
  output(im, 1, m.mean);
  output(im, 2, OP(RECIP, deviation(im, m.variance)));
  Val y = OP(MUL, cast(im, standard(im, m), dtype_of(im, input(im, 0))), input(im, 1));
  return has_input(im, 2) ? OP(ADD, y, input(im, 2)) : y;
}

static Val rms_norm(Importer *im) {
  Val x = stashed(im, input(im, 0));
  Val y = OP(DIV, x, deviation(im, reduce(im, GRAPH_MEAN, OP(MUL, x, x), trailing_axes(im), true)));
  return OP(MUL, cast(im, y, dtype_of(im, input(im, 1))), input(im, 1));
}

static Val mean_variance_norm(Importer *im) {
  IntList named = ints_attribute(im, "axes");
  unsigned axes = named.count               ? 0
                  : ATTRIBUTE("axes", INTS) ? axes_from(0, rank_of(im, input(im, 0)))
                                            : axes_from(0, 4) & ~2u;
  LIST_EACH (const int64_t, axis, named)
    axes |= 1u << axis_in(im, *axis, rank_of(im, input(im, 0)));
  Moments m = moments(im, input(im, 0), axes);
  return OP(DIV, m.centred, OP(ADD, OP(SQRT, m.variance), float_attribute(im, "epsilon", 1e-9f)));
}

static Val lp_norm(Importer *im) {
  Val x = input(im, 0);
  int64_t p = int_attribute(im, "p", 2);
  REQUIRE(p == 1 || p == 2, "the attribute p is neither 1 nor 2");
  unsigned axes = 1u << axis_in(im, int_attribute(im, "axis", -1), rank_of(im, x));
  Val norm = reduce(im, GRAPH_SUM, p == 1 ? OP(ABS, x) : OP(MUL, x, x), axes, true);
  return OP(WHERE, OP(EQ, norm, number(0)), number(0), OP(DIV, x, p == 1 ? norm : OP(SQRT, norm)));
}

static Val local_response_norm(Importer *im) {
  Val x = input(im, 0);
  int64_t size = int_attribute(im, "size", 0);
  REQUIRE(size > 0 && rank_with_channels(im), "it has no size");
  Val squares = pad_axis(im, OP(MUL, x, x), 1, (size - 1) / 2, size / 2, 0);
  Val windows =
      ALONG(GATHER, 1, squares, OP(ADD, ramp(im, size_at(im, x, 1), 1), ramp(im, fixed(size), 0)));
  Val energy =
      OP(MUL, reduce(im, GRAPH_MEAN, windows, 1u << 2, false), float_attribute(im, "alpha", 1e-4f));
  return OP(
      DIV, x,
      OP(POW, OP(ADD, energy, float_attribute(im, "bias", 1)), float_attribute(im, "beta", 0.75f)));
}

static Val loss_of(Importer *im, Val logs) {
  enum { MEAN, SUM, NONE };
  const Onnx__AttributeProto *ignored = ATTRIBUTE("ignore_index", INT);
  Val labels = cast(im, input(im, 1), DT_I64);
  Val counts =
      ignored ? OP(NE, labels, number(ignored->i)) : full(im, DT_BOOL, 1, shape_of(im, labels));
  labels = OP(WHERE, counts, labels, number(0));
  Val weights = has_input(im, 2) ? OP(WHERE, counts, OP(GATHER, input(im, 2), labels), number(0))
                                 : cast(im, counts, dtype_of(im, logs));
  REQUIRE(rank_of(im, labels) + 1 == rank_with_channels(im), "its labels do not fit its input");
  Val picked = squeeze(im, gather_elements(im, logs, unsqueeze(im, labels, 1, 1), 1), 1);
  Val loss = OP(WHERE, counts, OP(MUL, OP(NEG, picked), weights), number(0));
  int reduction = choice_attribute(im, "reduction", "mean sum none");
  if (reduction != NONE) loss = OP(SUM, loss);
  return reduction == MEAN ? OP(DIV, loss, OP(SUM, weights)) : loss;
}

static Val likelihood_loss(Importer *im) { return loss_of(im, input(im, 0)); }

static Val cross_entropy(Importer *im) {
  Val logs = log_softmax(im, input(im, 0), axis_in(im, 1, rank_with_channels(im)));
  output(im, 1, logs);
  return loss_of(im, logs);
}

const Operator layer_operators[] = {
    {"MatMul", .convert = matmul},
    {"Gemm", .convert = gemm},
    {"BatchNormalization", .convert = batch_norm, .widens = true},
    {"InstanceNormalization", .convert = instance_norm, .widens = true},
    {"GroupNormalization", .convert = group_norm},
    {"LayerNormalization", .convert = layer_norm},
    {"RMSNormalization", .convert = rms_norm},
    {"MeanVarianceNormalization", .convert = mean_variance_norm, .widens = true},
    {"LpNormalization", .convert = lp_norm, .widens = true},
    {"LRN", .convert = local_response_norm, .widens = true},
    {"NegativeLogLikelihoodLoss", .convert = likelihood_loss},
    {"SoftmaxCrossEntropyLoss", .convert = cross_entropy},
    {0}};
