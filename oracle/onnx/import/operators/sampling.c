// GridSample and RoiAlign, which interpolate an image at coordinates that the model computes.
#include <math.h>

#include "oracle/onnx/import/core/importer.h"

enum { MOST_SAMPLES = 1024 }; // along one axis of one bin
enum { LINEAR, NEAREST, CUBIC };
enum { ZEROS, BORDER, REFLECTION };

// The pixels that each sample reads. The three broadcast together.
typedef struct {
  Val indices, weights, is_inside;
} Taps;

// One row a pixel, so that a gather takes all of its channels.
static Val pixel_rows(Importer *im, Val x) {
  Shape own = shape_of(im, x);
  Size area = size_product(im, own, 2, own.rank);
  return flatten(im, PERMUTE(reshape(im, x, (Shape){3, {own.at[0], own.at[1], area}}), 0, 2, 1), 2);
}

// The cast is defined for every float: a NaN or a huge coordinate lands far outside the image.
static Val as_index(Importer *im, Val whole) {
  Val far = number(0x1p40), far_below = number(-0x1p40);
  return cast(im, OP(WHERE, OP(GE, whole, far_below), OP(MINIMUM, whole, far), far_below), DT_I64);
}

static Val linear_weights(Importer *im, Val fraction) {
  return ALONG(STACK, -1, OP(SUB, number(1), fraction), fraction);
}

// Keys's kernel with a = -3/4, for the pixels at distances d and 1 + d on one side of the sample.
static void cubic_side(Importer *im, Val d, Val rest, Val *near, Val *far) {
  Val square = OP(MUL, d, d);
  *near = OP(ADD, OP(MUL, OP(SUB, OP(MUL, d, number(1.25)), number(2.25)), square), number(1));
  Val rest_square = OP(MUL, rest, rest);
  *far = OP(MUL, OP(MUL, d, number(-0.75)), rest_square);
}

static Val cubic_weights(Importer *im, Val fraction) {
  Val weights[4], rest = OP(SUB, number(1), fraction);
  cubic_side(im, fraction, rest, &weights[1], &weights[0]);
  cubic_side(im, rest, fraction, &weights[2], &weights[3]);
  return along(im, GRAPH_STACK, -1, weights, 4);
}

// The mirror stands on the outer pixels if corners are aligned, and else at their outer edges.
static Val reflected(Importer *im, Val indices, int64_t length, bool aligns) {
  int64_t period = aligns && length > 1 ? 2 * length - 2 : 2 * length;
  indices = OP(FLOORMOD, indices, number(period));
  return OP(MINIMUM, indices, OP(SUB, number(aligns ? period : period - 1), indices));
}

typedef struct {
  int mode, padding;
  bool aligns;
} GridMethod;

// The taps are along a new last axis. Padding applies to each tap, as in ONNX Runtime and PyTorch.
// ONNX's evaluator also moves the sample itself to the border, which matters only to `cubic`.
static Taps grid_taps(Importer *im, GridMethod method, Val coordinate, int64_t length) {
  REQUIRE(length > 0, "its image is empty");
  Val x = OP(MUL, OP(ADD, coordinate, number(1)), number((length - method.aligns) / 2.0L));
  if (!method.aligns) x = OP(SUB, x, number(0.5));
  Val whole = method.mode == NEAREST ? OP(ROUND, x) : OP(FLOOR, x);
  Taps taps = {.indices = unsqueeze(im, as_index(im, whole), rank_of(im, x), 1)};
  if (method.mode != NEAREST) {
    bool is_cubic = method.mode == CUBIC;
    taps.indices = OP(ADD, taps.indices,
                      is_cubic ? integers(im, (int64_t[]){-1, 0, 1, 2}, 4) : ramp(im, fixed(2), 0));
    taps.weights = (is_cubic ? cubic_weights : linear_weights)(im, OP(SUB, x, whole));
  }
  if (method.padding == REFLECTION)
    taps.indices = reflected(im, taps.indices, length, method.aligns);
  Val is_past_start = OP(GE, taps.indices, number(0));
  taps.is_inside = OP(AND, is_past_start, OP(LT, taps.indices, number(length)));
  taps.indices = clamp(im, taps.indices, 0, length - 1);
  return taps;
}

// Every pair of a tap of `a` and a tap of `b`, both of which are [samples, taps].
static Val outer(Importer *im, GraphOp op, Val a, Val b) {
  a = unsqueeze(im, a, 2, 1);
  return flatten(im, APPLY(op, a, unsqueeze(im, b, 1, 1)), 1);
}

static Val grid_sample(Importer *im) {
  Val x = input(im, 0), grid = input(im, 1);
  Shape own = shape_of(im, x), points = shape_of(im, grid);
  int axes = own.rank - 2;
  REQUIRE(axes > 0 && points.rank == own.rank && fixed_at(im, grid, -1) == axes &&
              holds_floats(im, grid),
          "its grid does not fit its input");
  REQUIRE(sizes_are_same(own.at[0], points.at[0]) || fixed_at(im, x, 0) == fixed_at(im, grid, 0),
          "its grid has another batch than its input");
  GridMethod method = {.mode = choice_attribute(im, "mode",
                                                im->opset < 20 ? "bilinear nearest bicubic"
                                                               : "linear nearest cubic"),
                       .padding = choice_attribute(im, "padding_mode", "zeros border reflection"),
                       .aligns = int_attribute(im, "align_corners", 0)};
  SUPPORT(method.mode == NEAREST || holds_floats(im, x),
          "ONNX does not say how interpolated integers are rounded");
  grid = flatten(im, cast(im, grid, dtype_of(im, grid) == DT_F64 ? DT_F64 : DT_F32), own.rank - 1);

  Size each = size_product(im, points, 1, own.rank - 1);
  Taps all = {
      .indices = flatten(im, expand(im, ramp(im, own.at[0], 1), (Shape){2, {own.at[0], each}}), 2)};
  for (int i = 0; i < axes; i++) { // the grid has the last axis first
    int64_t length = fixed_at(im, x, 2 + i);
    Taps taps = grid_taps(im, method, item_at(im, grid, 1, axes - 1 - i), length);
    all.indices = outer(im, GRAPH_ADD, OP(MUL, all.indices, number(length)), taps.indices);
    all.is_inside = i ? outer(im, GRAPH_AND, all.is_inside, taps.is_inside) : taps.is_inside;
    if (method.mode != NEAREST)
      all.weights = i ? outer(im, GRAPH_MUL, all.weights, taps.weights) : taps.weights;
  }
  Val y = OP(GATHER, pixel_rows(im, x), all.indices);
  if (method.padding == ZEROS) y = OP(WHERE, unsqueeze(im, all.is_inside, 2, 1), y, number(0));
  if (method.mode != NEAREST)
    y = reduce(im, GRAPH_SUM,
               OP(MUL, y, unsqueeze(im, cast(im, all.weights, dtype_of(im, x)), 2, 1)), 1u << 1,
               false);
  for (int i = 0; i < axes; i++) own.at[2 + i] = points.at[1 + i];
  return reshape(im, PERMUTE(reshape(im, y, (Shape){3, {own.at[0], each, own.at[1]}}), 0, 2, 1),
                 own);
}

// One axis of every region. The taps are [regions, bins, samples * 2], and `counts` is
// [regions, 1, 1]. A region that needs fewer samples than another leaves the rest unused.
typedef struct {
  Taps taps;
  Val is_used, counts;
} Bins;

static int64_t most_samples(Importer *im, Val counts) {
  SUPPORT(!(im->facts.items[counts.value].depends & ON_SEED),
          "without a sampling_ratio, its regions have to be constants; give them with --input");
  IntList each = constant_integers(im, counts);
  int64_t most = 1;
  LIST_EACH (const int64_t, count, each)
    if (*count > most) most = *count;
  return most;
}

// Repeats what holds for a sample for both of its taps.
static Val for_both_taps(Importer *im, Val x, Shape samples) {
  shape_push(im, &samples, fixed(2));
  x = expand(im, rank_of(im, x) == 3 ? unsqueeze(im, x, 3, 1) : x, samples);
  return reshape(im, x,
                 (Shape){3, {samples.at[0], samples.at[1], fixed(2 * samples.at[2].number)}});
}

static Bins bins_along(Importer *im, Val corners, int column, int64_t bins, int64_t length) {
  REQUIRE(bins > 0 && length > 0, "its image or its output is empty");
  bool is_centred =
      ATTRIBUTE("coordinate_transformation_mode", STRING)
          ? !choice_attribute(im, "coordinate_transformation_mode", "half_pixel output_half_pixel")
          : im->opset >= 16;
  if (is_centred) corners = OP(SUB, corners, number(0.5));
  Val start = unsqueeze(im, item_at(im, corners, 1, column), 1, 2);
  Val extent = OP(SUB, unsqueeze(im, item_at(im, corners, 1, column + 2), 1, 2), start);
  Val bin = OP(DIV, is_centred ? extent : OP(MAXIMUM, extent, number(1)), number(bins));
  DType dtype = dtype_of(im, corners);
  int64_t ratio = int_attribute(im, "sampling_ratio", 0);
  Bins result = {.counts = ratio > 0 ? full(im, dtype, ratio, shape_of(im, bin))
                                     : OP(RELU, OP(CEIL, bin))};
  int64_t samples = ratio > 0 ? ratio : most_samples(im, result.counts);
  SUPPORT(samples <= MOST_SAMPLES, "a bin needs more than the limit of %d samples along an axis",
          MOST_SAMPLES);

  Val sample = cast(im, ramp(im, fixed(samples), 0), dtype);
  Val x = OP(ADD, start, OP(MUL, cast(im, ramp(im, fixed(bins), 1), dtype), bin));
  Val offset = OP(MUL, OP(ADD, sample, number(0.5)), bin);
  x = OP(ADD, x, OP(DIV, offset, OP(MAXIMUM, result.counts, number(1))));
  Shape shape = shape_of(im, x);
  result.is_used = for_both_taps(im, OP(LT, sample, result.counts), shape);
  Val is_past_start = OP(GE, x, number(-1));
  result.taps.is_inside =
      for_both_taps(im, OP(AND, is_past_start, OP(LE, x, number(length))), shape);
  x = clamp(im, x, 0, length - 1);
  Val whole = OP(FLOOR, x), low = unsqueeze(im, as_index(im, whole), 3, 1);
  result.taps.indices =
      for_both_taps(im, clamp(im, OP(ADD, low, ramp(im, fixed(2), 0)), 0, length - 1), shape);
  result.taps.weights = for_both_taps(im, linear_weights(im, OP(SUB, x, whole)), shape);
  return result;
}

// Gives [regions, rows of bins, columns of bins, taps down, taps across].
static Val crossed(Importer *im, GraphOp op, Val down, Val across) {
  down = unsqueeze(im, unsqueeze(im, down, 2, 1), 4, 1);
  return APPLY(op, down, unsqueeze(im, unsqueeze(im, across, 1, 1), 3, 1));
}

// As in ONNX's evaluator and ONNX Runtime, `max` takes the largest weighted tap, and not the
// largest interpolated sample.
static Val roi_align(Importer *im) {
  Val x = input(im, 0), regions = widened_input(im, 1), images = cast(im, input(im, 2), DT_I64);
  REQUIRE(rank_of(im, x) == 4 && holds_floats(im, x), "its input is not floats of rank 4");
  REQUIRE(rank_of(im, regions) == 2 && fixed_at(im, regions, 1) == 4 && rank_of(im, images) == 1,
          "it needs four coordinates and one batch index for each region");
  Val corners = OP(MUL, regions, float_attribute(im, "spatial_scale", 1));
  int64_t height = fixed_at(im, x, 2), width = fixed_at(im, x, 3);
  Bins down = bins_along(im, corners, 1, int_attribute(im, "output_height", 1), height);
  Bins across = bins_along(im, corners, 0, int_attribute(im, "output_width", 1), width);
  // Looking the index up shows its range to whatever draws the inputs.
  images = OP(GATHER, ramp(im, size_at(im, x, 0), 0), images);
  Val rows = OP(ADD, unsqueeze(im, OP(MUL, images, number(height)), 1, 2), down.taps.indices);
  Val offsets = crossed(im, GRAPH_ADD, OP(MUL, rows, number(width)), across.taps.indices);
  Val y = ALONG(GATHER, 1, PERMUTE(pixel_rows(im, x), 1, 0), offsets); // the channels come first
  y = OP(MUL, y, crossed(im, GRAPH_MUL, down.taps.weights, across.taps.weights));
  y = OP(WHERE, crossed(im, GRAPH_AND, down.taps.is_inside, across.taps.is_inside), y, number(0));
  bool takes_max = choice_attribute(im, "mode", "avg max");
  y = OP(WHERE, crossed(im, GRAPH_AND, down.is_used, across.is_used), y,
         number(takes_max ? -INFINITY : 0));
  y = reduce(im, takes_max ? GRAPH_MAX : GRAPH_SUM, y, axes_from(4, 6), false);
  Val count = OP(MUL, down.counts, across.counts);
  y = takes_max ? OP(WHERE, OP(GT, count, number(0)), y, number(0))
                : OP(DIV, y, OP(MAXIMUM, count, number(1)));
  return PERMUTE(y, 1, 0, 2, 3);
}

const Operator sampling_operators[] = {{"GridSample", .convert = grid_sample, .widens = true},
                                       {"RoiAlign", .convert = roi_align, .widens = true},
                                       {0}};
