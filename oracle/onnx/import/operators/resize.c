// Resize and Upsample. Where our `resize` lacks the method, each axis in turn is a gather and a
// weighted sum.
#include <math.h>

#include "oracle/onnx/import/core/importer.h"

enum { MOST_TAPS = 1 << 20 }; // of one axis, over all its outputs
enum { NEAREST, LINEAR, CUBIC };
enum { HALF_PIXEL, SYMMETRIC, PYTORCH, ALIGN_CORNERS, ASYMMETRIC, FOR_NEAREST, CROP };
enum { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL, BY_SCALE };
enum { STRETCH, NOT_LARGER, NOT_SMALLER };

typedef struct {
  int mode, coordinates, rounding;
  bool antialiases, excludes_outside;
  double cubic_a;
  Val extrapolation;
} Method;

// The scale is a fraction, so that a coordinate halfway between two pixels comes out exactly so.
typedef struct {
  int axis;
  bool is_kept; // its size is symbolic and does not change
  int64_t from, to;
  double numerator, denominator;
  double start, end; // of the region to crop, as shares of the axis
} Scaling;

typedef LIST(Scaling) Scalings;

static double source_of(const Method *method, const Scaling *s, int64_t index) {
  double at = (double)index, last = (double)s->from - 1, steps = (double)s->to - 1;
  double centre = (at + 0.5) * s->denominator / s->numerator;
  switch (method->coordinates) {
  case SYMMETRIC:
    return centre - 0.5 + ((double)s->from - (double)s->to * s->denominator / s->numerator) / 2;
  case PYTORCH: return steps > 0 ? centre - 0.5 : 0;
  case ALIGN_CORNERS: return steps > 0 ? at * last / steps : 0;
  case ASYMMETRIC: return at * s->denominator / s->numerator;
  case FOR_NEAREST: return centre;
  case CROP:
    return steps > 0 ? s->start * last + at * (s->end - s->start) * last / steps
                     : (s->start + s->end) * last / 2;
  default: return centre - 0.5;
  }
}

static double nearest_to(const Method *method, const Scaling *s, double x) {
  switch (method->rounding) {
  case PREFER_FLOOR: return ceil(x - 0.5);
  case PREFER_CEIL: return floor(x + 0.5);
  case FLOOR: return floor(x);
  case CEIL: return ceil(x);
  default: return s->numerator < s->denominator ? ceil(x) : floor(x);
  }
}

Val tent_weight(Importer *im, Val offset) { return OP(RELU, OP(SUB, number(1), OP(ABS, offset))); }

// A spare tap with no weight is not read, so that an infinity there does not become a NaN.
Val is_tap_read(Importer *im, Val weights) {
  int64_t taps = fixed_at(im, weights, -1);
  Val is_inner = OP(NE, OP(FLOORMOD, ramp(im, fixed(taps), 0), number(taps - 1)), number(0));
  return OP(OR, is_inner, OP(GT, weights, number(0)));
}

// Kernels evaluate these polynomials in Horner's form, whose error does not shrink with the weight.
Val cubic_weight(Importer *im, Val distance, long double a, bool is_near) {
  Val y = OP(SUB, OP(MUL, distance, number(is_near ? a + 2 : a)), number(is_near ? a + 3 : 5 * a));
  y = OP(MUL, y, distance);
  if (!is_near) y = OP(ADD, y, number(8 * a));
  return OP(ADD, OP(MUL, y, distance), number(is_near ? 1 : -4 * a));
}

static Val kernel_at(Importer *im, const Method *method, Val offset) {
  if (method->mode == LINEAR) return tent_weight(im, offset);
  Val distance = OP(MINIMUM, OP(ABS, offset), number(2));
  Val near = cubic_weight(im, distance, method->cubic_a, true);
  Val far = cubic_weight(im, distance, method->cubic_a, false);
  return OP(WHERE, OP(LE, distance, number(1)), near, far);
}

static int64_t within_axis(const Scaling *s, double pixel) {
  return (int64_t)fmin(fmax(pixel, 0), (double)s->from - 1);
}

// Antialiasing widens the kernel as much as the axis shrinks.
static double stretch_of(const Method *method, const Scaling *s) {
  return method->antialiases ? fmax(s->denominator / s->numerator, 1) : 1;
}

// The distance of each tap from its source, as [outputs, taps]. Kernels compute the source as a
// float, so its error grows with the largest term of its formula, and so does that of this sum.
static Val offsets_of(Importer *im, const Method *method, const Scaling *s, DType dtype, int taps) {
  bool spans_axis = method->coordinates == SYMMETRIC || method->coordinates == CROP;
  double *wholes = ARENA_NEW(&im->arena, double, s->to);
  double *fractions = ARENA_NEW(&im->arena, double, s->to);
  for (int64_t i = 0; i < s->to; i++) {
    double source = source_of(method, s, i);
    wholes[i] = fmin(fabs(floor(source)), (double)s->from) + (spans_axis ? (double)s->from : 1);
    fractions[i] = source - floor(source);
  }
  Val whole = floats(im, dtype, wholes, (int)s->to);
  Val fraction = OP(SUB, OP(ADD, whole, floats(im, dtype, fractions, (int)s->to)), whole);
  Val steps = cast(im, OP(SUB, ramp(im, fixed(taps), 0), number(taps / 2.0L - 1)), dtype);
  Val offsets = OP(SUB, steps, unsqueeze(im, fraction, 1, 1));
  double stretch = stretch_of(method, s);
  return stretch == 1 ? offsets : OP(DIV, offsets, number(stretch));
}

static Val pick_nearest(Importer *im, const Method *method, const Scaling *s, Val x) {
  SUPPORT(s->to <= MOST_TAPS, "axis %d needs more than the limit of %d weights", s->axis,
          MOST_TAPS);
  int64_t *indices = ARENA_NEW(&im->arena, int64_t, s->to);
  for (int64_t i = 0; i < s->to; i++)
    indices[i] = within_axis(s, nearest_to(method, s, source_of(method, s, i)));
  return ALONG(GATHER, s->axis, x, integers(im, indices, (int)s->to));
}

// A line has a spare tap at each end, for a source whose error takes it across a whole number. A
// cubic needs none, since its weights are flat there.
static Val interpolate(Importer *im, const Method *method, const Scaling *s, Val x) {
  bool has_spares = method->mode == LINEAR;
  double width = 2 * ceil((has_spares ? 1 : 2) * stretch_of(method, s));
  SUPPORT(width * (double)s->to <= MOST_TAPS, "axis %d needs more than the limit of %d weights",
          s->axis, MOST_TAPS);
  int taps = (int)width + 2 * has_spares, count = taps * (int)s->to;
  int64_t *indices = ARENA_NEW(&im->arena, int64_t, count);
  int64_t *is_inside = ARENA_NEW(&im->arena, int64_t, count);
  for (int i = 0; i < count; i++) {
    double pixel = floor(source_of(method, s, i / taps)) + 1 - taps / 2.0 + i % taps;
    indices[i] = within_axis(s, pixel);
    is_inside[i] = (double)indices[i] == pixel;
  }
  Shape table = {2, {fixed(s->to), fixed(taps)}};
  Val weights = kernel_at(im, method, offsets_of(im, method, s, dtype_of(im, x), taps));
  if (method->excludes_outside)
    weights = OP(WHERE, cast(im, reshape(im, integers(im, is_inside, count), table), DT_BOOL),
                 weights, number(0));
  if (method->excludes_outside || stretch_of(method, s) != 1) {
    Val total = reduce(im, GRAPH_SUM, weights, 1u << 1, true);
    weights = OP(DIV, weights, OP(WHERE, OP(EQ, total, number(0)), number(1), total));
  }
  int axes_after = rank_of(im, x) - 1 - s->axis;
  Val picked = ALONG(GATHER, s->axis, x, reshape(im, integers(im, indices, count), table));
  if (has_spares)
    picked = OP(WHERE, unsqueeze(im, is_tap_read(im, weights), 2, axes_after), picked, number(0));
  return reduce(im, GRAPH_SUM, OP(MUL, picked, unsqueeze(im, weights, 2, axes_after)),
                2u << s->axis, false);
}

static Val extrapolate(Importer *im, const Method *method, const Scaling *s, Val y) {
  int64_t *is_outside = ARENA_NEW(&im->arena, int64_t, s->to);
  bool is_needed = false;
  for (int64_t i = 0; i < s->to; i++) {
    double source = source_of(method, s, i);
    is_outside[i] = source < 0 || source > (double)s->from - 1;
    is_needed |= is_outside[i];
  }
  if (!is_needed) return y;
  Val mask = cast(im, integers(im, is_outside, (int)s->to), DT_BOOL);
  return OP(WHERE, unsqueeze(im, mask, 1, rank_of(im, y) - 1 - s->axis), method->extrapolation, y);
}

static bool changes(const Scaling *s) {
  return !s->is_kept &&
         (s->from != s->to || s->numerator != s->denominator || s->start != 0 || s->end != 1);
}

// Our op scales by the ratio of the lengths, and has one way to round for each kind of coordinates.
static bool is_our_method(const Method *method, Scalings scalings, GraphNode *node) {
  int coordinates = method->coordinates;
  if (coordinates == SYMMETRIC || coordinates == PYTORCH) coordinates = HALF_PIXEL;
  node->mode = method->mode == NEAREST  ? RESIZE_NEAREST
               : method->mode == LINEAR ? RESIZE_LINEAR
                                        : RESIZE_CUBIC;
  node->coordinates = coordinates == HALF_PIXEL   ? RESIZE_HALF_PIXEL
                      : coordinates == ASYMMETRIC ? RESIZE_ASYMMETRIC
                                                  : RESIZE_ALIGN_CORNERS;
  bool fits = coordinates != FOR_NEAREST && coordinates != CROP;
  if (method->mode == NEAREST)
    fits &= method->rounding == (coordinates == ASYMMETRIC ? FLOOR : PREFER_CEIL);
  else
    fits &= !method->excludes_outside && (method->mode == LINEAR || method->cubic_a == -0.75);
  LIST_EACH (const Scaling, s, scalings)
    fits &= !changes(s) ||
            ((double)s->to * s->denominator == (double)s->from * s->numerator &&
             s->to > (method->coordinates == PYTORCH) && s->from > 0 && s->to <= MAX_RESIZED &&
             s->from <= MAX_RESIZED && stretch_of(method, s) == 1);
  return fits;
}

static Val resample(Importer *im, const Method *method, Scalings scalings) {
  Val x = input(im, 0);
  SUPPORT(method->mode == NEAREST || holds_floats(im, x),
          "ONNX does not say how interpolated integers are rounded");
  GraphNode node = graph_node_defaults(GRAPH_RESIZE);
  if (is_our_method(method, scalings, &node)) {
    for (int axis = 0; axis < rank_of(im, x); axis++)
      LIST_PUSH(&im->graph->arena, &node.shape, size_at(im, x, axis));
    LIST_EACH (const Scaling, s, scalings)
      if (changes(s)) node.shape.items[s->axis] = fixed(s->to);
    return emit(im, node, OPERANDS(unwidened_input(im)));
  }
  if (method->mode == NEAREST) x = unwidened_input(im);
  LIST_EACH (const Scaling, s, scalings) {
    if (!changes(s)) continue;
    REQUIRE(s->from > 0 || !s->to, "there is nothing to resize the empty axis %d from", s->axis);
    x = s->to ? (method->mode == NEAREST ? pick_nearest : interpolate)(im, method, s, x)
              : slice(im, x, s->axis, fixed(0), fixed(0));
  }
  // This comes last, so that the value is not itself interpolated along a later axis.
  LIST_EACH (const Scaling, s, scalings)
    if (method->coordinates == CROP && changes(s)) x = extrapolate(im, method, s, x);
  return x;
}

static Scalings scalings_along(Importer *im, IntList axes) {
  Scalings scalings = {0};
  int rank = rank_of(im, input(im, 0));
  unsigned seen = 0;
  for (int i = 0; i < (axes.count ? axes.count : rank); i++) {
    int axis = axes.count ? axis_in(im, axes.items[i], rank) : i;
    REQUIRE(!(seen >> axis & 1), "it names axis %d twice", axis);
    seen |= 1u << axis;
    LIST_PUSH(&im->arena, &scalings, (Scaling){.axis = axis, .end = 1});
  }
  return scalings;
}

// False when the axis is symbolic and stays as it is, so that its size is not needed.
static bool measure(Importer *im, Scaling *s, bool keeps_size) {
  Size size = size_at(im, input(im, 0), s->axis);
  s->is_kept = keeps_size && size.value != NO_VALUE && s->start == 0 && s->end == 1;
  if (!s->is_kept) s->from = fixed_size(im, size);
  return !s->is_kept;
}

static int64_t checked_length(Importer *im, double length) {
  REQUIRE(length >= 0 && length <= MAX_ELEMENTS, "a resized axis is negative or too long");
  return (int64_t)length;
}

static void apply_scales(Importer *im, Scalings scalings, Numbers scales) {
  REQUIRE(scales.count == scalings.count, "it has %d scales for %d axes", scales.count,
          scalings.count);
  for (int i = 0; i < scales.count; i++) {
    Scaling *s = &scalings.items[i];
    s->numerator = (double)scales.items[i];
    s->denominator = 1;
    REQUIRE(s->numerator > 0, "a scale is not positive");
    if (measure(im, s, s->numerator == 1))
      s->to = checked_length(im, floor((double)s->from * s->numerator));
  }
}

static void apply_sizes(Importer *im, Scalings scalings, SizeList sizes, int policy) {
  REQUIRE(sizes.count == scalings.count, "it has %d sizes for %d axes", sizes.count,
          scalings.count);
  Scaling chosen = {0};
  for (int i = 0; i < sizes.count; i++) {
    Scaling *s = &scalings.items[i];
    if (!measure(im, s,
                 policy == STRETCH &&
                     sizes_are_same(sizes.items[i], size_at(im, input(im, 0), s->axis))))
      continue;
    s->to = checked_length(im, (double)fixed_size(im, sizes.items[i]));
    s->numerator = (double)s->to;
    s->denominator = (double)s->from;
    bool is_less = s->numerator * chosen.denominator < chosen.numerator * s->denominator;
    if (!i || is_less == (policy == NOT_LARGER)) chosen = *s;
  }
  if (policy == STRETCH) return;
  LIST_EACH (Scaling, s, scalings) {
    REQUIRE(s->from > 0, "an empty axis has no aspect ratio");
    s->numerator = chosen.numerator;
    s->denominator = chosen.denominator;
    s->to = checked_length(im, floor((double)s->from * s->numerator / s->denominator + 0.5));
  }
}

static void apply_region(Importer *im, Scalings scalings) {
  Numbers region = constant_numbers(im, input(im, 1));
  REQUIRE(region.count == 2 * scalings.count, "its roi has %d numbers for %d axes", region.count,
          scalings.count);
  for (int i = 0; i < scalings.count; i++) {
    Scaling *s = &scalings.items[i];
    s->start = (double)region.items[i];
    s->end = (double)region.items[scalings.count + i];
    REQUIRE(isfinite(s->end - s->start), "its roi is not finite");
  }
}

// It is also the Resize of opset 10, which rounds up where it shrinks.
static Val upsample(Importer *im) {
  Method method = {.mode = choice_attribute(im, "mode", "nearest linear"),
                   .coordinates = ASYMMETRIC,
                   .rounding = BY_SCALE};
  SUPPORT(im->opset >= 7, "the Upsample of opsets before 7 is not supported");
  const Onnx__AttributeProto *listed = ATTRIBUTE("scales", FLOATS);
  Numbers scales = listed ? (Numbers){0} : constant_numbers(im, input(im, 1));
  for (size_t i = 0; listed && i < listed->n_floats; i++)
    LIST_PUSH(&im->arena, &scales, listed->floats[i]);
  Scalings scalings = scalings_along(im, (IntList){0});
  apply_scales(im, scalings, scales);
  return resample(im, &method, scalings);
}

// Early opsets have an empty tensor stand for an omitted input.
static bool is_given(Importer *im, int position) {
  return has_input(im, position) && !size_is(size_at(im, input(im, position), 0), 0);
}

static Val resize(Importer *im) {
  if (im->opset < 11) return upsample(im);
  Method method = {.mode = choice_attribute(im, "mode", "nearest linear cubic"),
                   .coordinates = choice_attribute(
                       im, "coordinate_transformation_mode",
                       "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners "
                       "asymmetric tf_half_pixel_for_nn tf_crop_and_resize"),
                   .rounding = choice_attribute(im, "nearest_mode",
                                                "round_prefer_floor round_prefer_ceil floor ceil"),
                   .antialiases = int_attribute(im, "antialias", 0),
                   .excludes_outside = int_attribute(im, "exclude_outside", 0),
                   .cubic_a = (double)float_attribute(im, "cubic_coeff_a", -0.75f).literal.value,
                   .extrapolation = float_attribute(im, "extrapolation_value", 0)};
  int policy = choice_attribute(im, "keep_aspect_ratio_policy", "stretch not_larger not_smaller");
  Scalings scalings = scalings_along(im, ints_attribute(im, "axes"));
  if (has_input(im, 1)) input(im, 1); // only cropping uses it
  if (method.coordinates == CROP) apply_region(im, scalings);
  bool has_scales = is_given(im, 2);
  REQUIRE(has_scales != is_given(im, 3), "it needs either scales or sizes");
  if (has_scales)
    apply_scales(im, scalings, constant_numbers(im, input(im, 2)));
  else
    apply_sizes(im, scalings, constant_sizes(im, input(im, 3)), policy);
  // The test data of these opsets aligns the corner with the unrounded length, and ONNX Runtime
  // with the rounded one.
  LIST_EACH (const Scaling, s, scalings)
    SUPPORT(im->opset >= 18 || !has_scales || method.coordinates != ALIGN_CORNERS ||
                (double)s->to == (double)s->from * s->numerator,
            "before opset 18, align_corners is ambiguous where a scale gives no whole length");
  return resample(im, &method, scalings);
}

const Operator resize_operators[] = {{"Resize", .convert = resize, .widens = true},
                                     {"Upsample", .convert = upsample, .widens = true},
                                     {0}};
