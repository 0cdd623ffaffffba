// GridSample and RoiAlign, which interpolate an image at coordinates that the model computes.
#include <math.h>

#include "oracle/onnx/import/core/importer.h"

enum { MOST_SAMPLES = 1024 }; // along one axis of one bin
enum { TAPS = 4 }; // along one axis, from the pixel before the one at or below the sample
enum { LINEAR, NEAREST, CUBIC };
enum { ZEROS, BORDER, REFLECTION };

// The pixels that each sample reads. The four broadcast together.
typedef struct {
  Val indices, weights, is_inside, is_read;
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

// `whole` is the floor of the sample as it was computed outside the formula, where it is one
// number. Inside, the sample is an interval, which may reach past that pixel. So a line has a spare
// tap at each end, and the weights are continuous in the sample.
static Taps taps_around(Importer *im, Val x, Val whole, bool is_cubic) {
  int rank = rank_of(im, x);
  Val steps = OP(SUB, ramp(im, fixed(TAPS), 0), number(1));
  Taps taps = {.indices = OP(ADD, unsqueeze(im, as_index(im, whole), rank, 1), steps)};
  Val fraction = unsqueeze(im, clamp(im, OP(SUB, x, whole), -0.5, 1.5), rank, 1);
  Val offsets = OP(SUB, fraction, cast(im, steps, dtype_of(im, x)));
  if (!is_cubic) {
    taps.weights = tent_weight(im, offsets);
    taps.is_read = is_tap_read(im, taps.weights);
    return taps;
  }
  Val distances = OP(WHERE, OP(GT, steps, number(0)), OP(NEG, offsets), offsets);
  Val near = cubic_weight(im, distances, -0.75, true),
      far = cubic_weight(im, distances, -0.75, false);
  taps.weights = OP(WHERE, OP(EQ, OP(SHR, steps, number(1)), number(0)), near, far);
  return taps;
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

static Val sample_at(Importer *im, GridMethod method, Val coordinate, int64_t length) {
  Val x = OP(MUL, OP(ADD, coordinate, number(1)), number((length - method.aligns) / 2.0L));
  return method.aligns ? x : OP(SUB, x, number(0.5));
}

// The floor is taken in half pixels first, so that no product feeds a sum, and it is one number
// whether or not a compiler contracts those.
static Taps grid_pixels(Importer *im, GridMethod method, Val coordinate, int64_t length) {
  if (method.mode == NEAREST) {
    Val nearest = OP(ROUND, sample_at(im, method, coordinate, length));
    return (Taps){.indices = unsqueeze(im, as_index(im, nearest), 1, 1)};
  }
  int formula = im->formula;
  im->formula = 0;
  Val halves = OP(FLOOR, OP(MUL, OP(ADD, coordinate, number(1)), number(length - method.aligns)));
  Val whole = OP(FLOOR, OP(MUL, OP(SUB, halves, number(!method.aligns)), number(0.5)));
  im->formula = formula;
  return taps_around(im, sample_at(im, method, coordinate, length), whole, method.mode == CUBIC);
}

// The taps are along a new last axis. Padding applies to each tap, as in ONNX Runtime and PyTorch.
// ONNX's evaluator also moves the sample itself to the border, which matters only to `cubic`.
static Taps grid_taps(Importer *im, GridMethod method, Val coordinate, int64_t length) {
  REQUIRE(length > 0, "its image is empty");
  Taps taps = grid_pixels(im, method, coordinate, length);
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
  int formula = im->formula;
  im->formula = 0;
  grid = flatten(im, cast(im, grid, dtype_of(im, grid) == DT_F64 ? DT_F64 : DT_F32), own.rank - 1);
  Val coordinates[MAX_RANK];
  for (int i = 0; i < axes; i++) // the grid has the last axis first
    coordinates[i] = item_at(im, grid, 1, axes - 1 - i);
  if (method.mode == NEAREST)
    x = unwidened_input(im); // and it is no formula, so that a tie still goes to the even pixel
  else
    im->formula = formula;

  Size each = size_product(im, points, 1, own.rank - 1);
  Taps all = {
      .indices = flatten(im, expand(im, ramp(im, own.at[0], 1), (Shape){2, {own.at[0], each}}), 2)};
  for (int i = 0; i < axes; i++) {
    int64_t length = fixed_at(im, x, 2 + i);
    Taps taps = grid_taps(im, method, coordinates[i], length);
    all.indices = outer(im, GRAPH_ADD, OP(MUL, all.indices, number(length)), taps.indices);
    all.is_inside = i ? outer(im, GRAPH_AND, all.is_inside, taps.is_inside) : taps.is_inside;
    if (method.mode != NEAREST)
      all.weights = i ? outer(im, GRAPH_MUL, all.weights, taps.weights) : taps.weights;
    if (method.mode == LINEAR)
      all.is_read = i ? outer(im, GRAPH_AND, all.is_read, taps.is_read) : taps.is_read;
  }
  Val y = OP(GATHER, pixel_rows(im, x), all.indices);
  if (method.mode == LINEAR) y = OP(WHERE, unsqueeze(im, all.is_read, 2, 1), y, number(0));
  if (method.padding == ZEROS) y = OP(WHERE, unsqueeze(im, all.is_inside, 2, 1), y, number(0));
  if (method.mode != NEAREST)
    y = reduce(im, GRAPH_SUM,
               OP(MUL, y, unsqueeze(im, cast(im, all.weights, dtype_of(im, x)), 2, 1)), 1u << 1,
               false);
  for (int i = 0; i < axes; i++) own.at[2 + i] = points.at[1 + i];
  return reshape(im, PERMUTE(reshape(im, y, (Shape){3, {own.at[0], each, own.at[1]}}), 0, 2, 1),
                 own);
}

// One axis of every region. The taps are [regions, bins, samples * TAPS], and `counts` is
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

// Repeats what holds for a sample for each of its taps.
static Val for_each_tap(Importer *im, Val x, Shape samples) {
  shape_push(im, &samples, fixed(TAPS));
  x = expand(im, rank_of(im, x) == 3 ? unsqueeze(im, x, 3, 1) : x, samples);
  return reshape(im, x,
                 (Shape){3, {samples.at[0], samples.at[1], fixed(TAPS * samples.at[2].number)}});
}

typedef struct {
  Val start, bin; // [regions, 1, 1]
} Spacing;

static Spacing spacing_of(Importer *im, int column, int64_t bins) {
  bool is_centred =
      ATTRIBUTE("coordinate_transformation_mode", STRING)
          ? !choice_attribute(im, "coordinate_transformation_mode", "half_pixel output_half_pixel")
          : im->opset >= 16;
  Val corners = OP(MUL, widen(im, input(im, 1)), float_attribute(im, "spatial_scale", 1));
  if (is_centred) corners = OP(SUB, corners, number(0.5));
  Val start = unsqueeze(im, item_at(im, corners, 1, column), 1, 2);
  Val extent = OP(SUB, unsqueeze(im, item_at(im, corners, 1, column + 2), 1, 2), start);
  return (Spacing){start,
                   OP(DIV, is_centred ? extent : OP(MAXIMUM, extent, number(1)), number(bins))};
}

static Val samples_at(Importer *im, Spacing spacing, int64_t bins, Val sample, Val counts) {
  Val bin = cast(im, ramp(im, fixed(bins), 1), dtype_of(im, sample));
  Val x = OP(ADD, spacing.start, OP(MUL, bin, spacing.bin));
  Val offset = OP(MUL, OP(ADD, sample, number(0.5)), spacing.bin);
  return OP(ADD, x, OP(DIV, offset, OP(MAXIMUM, counts, number(1))));
}

// The number of samples and their pixels are decided outside the formula, as kernels decide them.
// Inside it, a bin of exactly two pixels would have either two samples or three.
static Bins bins_along(Importer *im, int column, int64_t bins, int64_t length) {
  REQUIRE(bins > 0 && length > 0, "its image or its output is empty");
  int formula = im->formula;
  im->formula = 0;
  Spacing spacing = spacing_of(im, column, bins);
  DType dtype = dtype_of(im, spacing.bin);
  int64_t ratio = int_attribute(im, "sampling_ratio", 0);
  Bins result = {.counts = ratio > 0 ? full(im, dtype, ratio, shape_of(im, spacing.bin))
                                     : OP(RELU, OP(CEIL, spacing.bin))};
  int64_t samples = ratio > 0 ? ratio : most_samples(im, result.counts);
  SUPPORT(samples <= MOST_SAMPLES, "a bin needs more than the limit of %d samples along an axis",
          MOST_SAMPLES);
  Val sample = cast(im, ramp(im, fixed(samples), 0), dtype);
  Val x = samples_at(im, spacing, bins, sample, result.counts);
  Shape shape = shape_of(im, x);
  Val is_past_start = OP(GE, x, number(-1));
  result.taps.is_inside =
      for_each_tap(im, OP(AND, is_past_start, OP(LE, x, number(length))), shape);
  Val whole = OP(FLOOR, clamp(im, x, 0, length - 1));
  im->formula = formula;

  x = samples_at(im, spacing_of(im, column, bins), bins, sample, result.counts);
  Taps taps = taps_around(im, clamp(im, x, 0, length - 1), whole, false);
  Val is_counted = for_each_tap(im, OP(LT, sample, result.counts), shape);
  result.is_used = OP(AND, is_counted, for_each_tap(im, taps.is_read, shape));
  result.taps.indices = for_each_tap(im, clamp(im, taps.indices, 0, length - 1), shape);
  result.taps.weights = for_each_tap(im, taps.weights, shape);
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
  int64_t height = fixed_at(im, x, 2), width = fixed_at(im, x, 3);
  Bins down = bins_along(im, 1, int_attribute(im, "output_height", 1), height);
  Bins across = bins_along(im, 0, int_attribute(im, "output_width", 1), width);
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
