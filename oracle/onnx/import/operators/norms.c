// Normalisations.
#include "oracle/onnx/import/core/importer.h"
#include "oracle/reference/numbers/encoding.h"

typedef struct {
  Val mean, centred, variance;
} Moments;

static Moments moments(Importer *im, Val x, unsigned axes) {
  Moments m = {.mean = reduce(im, GRAPH_MEAN, x, axes, true)};
  m.centred = OP(SUB, x, m.mean);
  // An interval's product with itself may be negative, and its root would then be NaN.
  Val distance = OP(ABS, m.centred);
  m.variance = reduce(im, GRAPH_MEAN, OP(MUL, distance, distance), axes, true);
  return m;
}

static Val deviation(Importer *im, Val variance) {
  return OP(SQRT, OP(ADD, variance, float_attribute(im, "epsilon", 1e-5f)));
}
static Val standard(Importer *im, Moments m) {
  return OP(DIV, m.centred, deviation(im, m.variance));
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
    Val given = input(im, i + 2), running = widen(im, given);
    Val seen = cast(im, reshape(im, i == 1 ? m.mean : m.variance, shape_of(im, running)),
                    dtype_of(im, running));
    Val kept = OP(MUL, running, momentum);
    Val updated = OP(ADD, kept, OP(MUL, seen, number(1 - momentum.literal.value)));
    output(im, i, cast(im, updated, dtype_of(im, given)));
  }
  return affine_by_channel(im, standard(im, m));
}

static Shape axes_onward(Importer *im, Val x, int first) {
  Shape shape = {0};
  for (int axis = first; axis < rank_of(im, x); axis++)
    shape_push(im, &shape, size_at(im, x, axis));
  return shape;
}

static Val norm_op(Importer *im, GraphOp op, Val x, Val weight, Val bias) {
  GraphNode node = graph_node_defaults(op);
  node.eps = float_attribute(im, "epsilon", 1e-5f).literal;
  return emit(im, node, (Val[]){x, weight, bias}, graph_op_info[op].operands);
}

// Adding this changes nothing, not even the sign of a zero.
static Val no_bias(void) { return number(-0.0L); }

// Over the axes from `first` on, with no weight or bias.
static Val normalised(Importer *im, GraphOp op, Val x, int first) {
  return norm_op(im, op, x, full(im, dtype_of(im, x), 1, axes_onward(im, x, first)), no_bias());
}

static Val instance_norm(Importer *im) {
  REQUIRE(rank_with_channels(im) > 2, "its input has no spatial axis");
  return affine_by_channel(im, normalised(im, GRAPH_LAYER_NORM, input(im, 0), 2));
}

// The statistics may be computed in the stash_type, so a narrow one allows more error. A wider one
// does not change the function.
static bool has_narrow_stash(Importer *im) {
  return is_narrow_float(dtype_attribute(im, "stash_type", DT_F32));
}

static Val normalised_in_stash(Importer *im, GraphOp op, Val x, int first) {
  if (!has_narrow_stash(im)) return normalised(im, op, x, first);
  Val stashed = cast(im, x, dtype_attribute(im, "stash_type", DT_F32));
  return cast(im, normalised(im, op, stashed, first), dtype_of(im, x));
}

// Before opset 21 there is one scale a group, and from then on one a channel.
static Val group_norm(Importer *im) {
  Val x = input(im, 0);
  Shape own = shape_of(im, x);
  Size groups = fixed(int_attribute(im, "num_groups", 0));
  Size each = size_quotient(im, size_product(im, own, 1, rank_with_channels(im)), groups);
  Val y = normalised_in_stash(im, GRAPH_LAYER_NORM,
                              reshape(im, x, (Shape){3, {own.at[0], groups, each}}), 2);
  return im->opset < 21 ? reshape(im, affine_by_channel(im, y), own)
                        : affine_by_channel(im, reshape(im, y, own));
}

static int first_axis(Importer *im) {
  return axis_in(im, int_attribute(im, "axis", -1), rank_of(im, input(im, 0)));
}

// Our ops take one dtype, and a weight and a bias that are the same for every row.
static Val norm_of_rows(Importer *im) {
  Val x = input(im, 0), weight = input(im, 1);
  bool has_bias = im->op == GRAPH_LAYER_NORM && has_input(im, 2);
  Val bias = has_bias ? input(im, 2) : no_bias();
  Shape row = axes_onward(im, x, first_axis(im));
  DType own = dtype_of(im, weight);
  if (dtype_of(im, x) == own && !has_narrow_stash(im) && rank_of(im, weight) <= row.rank &&
      (!has_bias || rank_of(im, bias) <= row.rank)) {
    bool fits = rank_of(im, weight) == row.rank;
    for (int axis = 0; fits && axis < row.rank; axis++)
      fits = sizes_are_same(size_at(im, weight, axis), row.at[axis]);
    return norm_op(im, im->op, x, fits ? weight : expand(im, weight, row), bias);
  }
  DType wide = own == DT_F64 || dtype_of(im, x) == DT_F64 ? DT_F64 : DT_F32;
  Val y = normalised_in_stash(im, im->op, cast(im, x, wide), first_axis(im));
  y = OP(MUL, y, cast(im, weight, wide));
  return cast(im, has_bias ? OP(ADD, y, cast(im, bias, wide)) : y, own);
}

static Val layer_norm(Importer *im) {
  Val y = norm_of_rows(im), x = input(im, 0);
  if (!has_output(im, 1) && !has_output(im, 2)) return y;
  begin_formula(im);
  DType stash = dtype_attribute(im, "stash_type", DT_F32);
  Moments m = moments(im, widen(im, x), axes_from(first_axis(im), rank_of(im, x)));
  output(im, 1, cast(im, m.mean, stash));
  output(im, 2, cast(im, OP(RECIP, deviation(im, m.variance)), stash));
  return y;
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

const Operator norm_operators[] = {
    {"BatchNormalization", .convert = batch_norm, .widens = true},
    {"InstanceNormalization", .convert = instance_norm, .widens = true},
    {"GroupNormalization", .convert = group_norm, .widens = true},
    {"LayerNormalization", layer_norm, .op = GRAPH_LAYER_NORM, .is_formula = true},
    {"RMSNormalization", norm_of_rows, .op = GRAPH_RMS_NORM, .is_formula = true},
    {"MeanVarianceNormalization", .convert = mean_variance_norm, .widens = true},
    {"LpNormalization", .convert = lp_norm, .widens = true},
    {"LRN", .convert = local_response_norm, .widens = true},
    {0}};
