// The operators that pick or place elements by position.
#include <math.h>

#include "engine/graph/build.h"
#include "oracle/onnx/import/core/importer.h"
#include "oracle/reference/numbers/encoding.h"

static int own_axis(Importer *im) {
  return axis_in(im, int_attribute(im, "axis", 0), rank_of(im, input(im, 0)));
}
static Val gather(Importer *im) { return ALONG(GATHER, own_axis(im), input(im, 0), input(im, 1)); }

static Val from_start(Importer *im, Val indices, Size length) {
  indices = cast(im, indices, DT_I64);
  return OP(WHERE, OP(LT, indices, number(0)), OP(ADD, indices, size_as_value(im, length)),
            indices);
}

// Its first `axes` as one.
static Val merged(Importer *im, Val x, int axes) {
  Shape own = shape_of(im, x), shape = {1, {size_product(im, own, 0, axes)}};
  for (int axis = axes; axis < own.rank; axis++) shape_push(im, &shape, own.at[axis]);
  return reshape(im, x, shape);
}

static Val element_offsets(Importer *im, Val x, Val indices, int axis) {
  int rank = rank_of(im, x);
  REQUIRE(rank_of(im, indices) == rank, "its indices have another rank than its data");
  Val offsets = indices;
  for (int i = 0; i < rank; i++) {
    Val at = i == axis ? from_start(im, indices, size_at(im, x, i))
                       : ramp(im, size_at(im, indices, i), rank - 1 - i);
    offsets = i ? OP(ADD, OP(MUL, offsets, size_as_value(im, size_at(im, x, i))), at) : at;
  }
  return offsets;
}

// Along the other axes, the indices may cover only the start of the data.
Val gather_elements(Importer *im, Val x, Val indices, int axis) {
  REQUIRE(rank_of(im, indices) == rank_of(im, x), "its indices have another rank than its data");
  for (int i = 0; i < rank_of(im, x); i++)
    if (i != axis && !sizes_are_same(size_at(im, x, i), size_at(im, indices, i)))
      x = slice(im, x, i, fixed(0), size_at(im, indices, i));
  return ALONG(TAKE_ALONG_AXIS, axis, x, indices);
}

static Val gather_each(Importer *im) {
  return gather_elements(im, input(im, 0), input(im, 1), own_axis(im));
}

// The last axis of the indices holds coordinates. `axes` receives how many of x's they cover.
static Val tuple_offsets(Importer *im, Val x, Val indices, int64_t batch, int *axes) {
  int last = rank_of(im, indices) - 1;
  int64_t depth = fixed_at(im, indices, last);
  REQUIRE(batch >= 0 && batch <= last && batch + depth <= rank_of(im, x),
          "its indices do not fit its data");
  *axes = (int)(batch + depth);
  if (!*axes) { // an empty tuple names the whole tensor
    Shape tuples = shape_of(im, indices);
    tuples.rank--;
    return full(im, DT_I64, 0, tuples);
  }
  Val offsets = indices;
  for (int i = 0; i < *axes; i++) {
    Val at = i < batch
                 ? ramp(im, size_at(im, x, i), last - 1 - i)
                 : from_start(
                       im,
                       squeeze(im, slice(im, indices, last, fixed(i - batch), fixed(i - batch + 1)),
                               last),
                       size_at(im, x, i));
    offsets = i ? OP(ADD, OP(MUL, offsets, size_as_value(im, size_at(im, x, i))), at) : at;
  }
  return offsets;
}

static Val gather_tuples(Importer *im) {
  int axes;
  Val offsets =
      tuple_offsets(im, input(im, 0), input(im, 1), int_attribute(im, "batch_dims", 0), &axes);
  return OP(GATHER, merged(im, input(im, 0), axes), offsets);
}

enum { OVERWRITE, BY_ADD, BY_MUL, BY_MAX, BY_MIN, BY_MEAN };

// No op scatters with these, so each row is reduced with all the updates, of which those for other
// rows are replaced by the identity.
static Val scatter_densely(Importer *im, int reduction, Val rows, Val offsets, Val updates) {
  DType dtype = dtype_of(im, rows);
  SUPPORT(dtype != DT_BOOL, "this reduction of bools is not supported");
  long double highest = is_float(dtype) ? INFINITY : (long double)largest_of(dtype);
  Val identity = number(reduction == BY_MUL ? 1 : reduction == BY_MAX ? lowest_of(dtype) : highest);
  Val is_own =
      unsqueeze(im, OP(EQ, ramp(im, size_at(im, rows, 0), 1), offsets), 2, rank_of(im, rows) - 1);
  Val all = ALONG(CONCAT, 1, unsqueeze(im, rows, 1, 1), OP(WHERE, is_own, updates, identity));
  return reduce(im,
                reduction == BY_MUL   ? GRAPH_PROD
                : reduction == BY_MAX ? GRAPH_MAX
                                      : GRAPH_MIN,
                all, 1u << 1, false);
}

// The data counts as one of the terms. Integers and halves are summed in a wider dtype, since
// their sum may overflow where their mean does not.
static Val scatter_mean(Importer *im, Val rows, Val offsets, Val updates) {
  DType own = dtype_of(im, rows), wide = !is_float(own) ? DT_I64 : own == DT_F64 ? DT_F64 : DT_F32;
  REQUIRE(own != DT_BOOL, "bools have no mean");
  SUPPORT(is_float(own) || width_of(own) < 64, "the mean of 64-bit integers is not supported");
  if (is_float(own)) begin_formula(im);
  Val counts = OP(SCATTER_ADD, full(im, DT_I64, 1, (Shape){1, {size_at(im, rows, 0)}}), offsets,
                  full(im, DT_I64, 1, shape_of(im, offsets)));
  Val sums = OP(SCATTER_ADD, cast(im, rows, wide), offsets, cast(im, updates, wide));
  counts = unsqueeze(im, cast(im, counts, wide), 1, rank_of(im, rows) - 1);
  return cast(im, APPLY(is_float(own) ? GRAPH_DIV : GRAPH_FLOORDIV, sums, counts), own);
}

static Val scatter(Importer *im, Val offsets, int axes) {
  Val x = input(im, 0), rows = merged(im, x, axes),
      updates = merged(im, input(im, 2), rank_of(im, offsets));
  offsets = merged(im, offsets, rank_of(im, offsets));
  int reduction = choice_attribute(im, "reduction", "none add mul max min mean");
  Val y = reduction == OVERWRITE ? OP(SCATTER, rows, offsets, updates)
          : reduction == BY_ADD  ? OP(SCATTER_ADD, rows, offsets, updates)
          : reduction == BY_MEAN ? scatter_mean(im, rows, offsets, updates)
                                 : scatter_densely(im, reduction, rows, offsets, updates);
  return reshape(im, y, shape_of(im, x));
}

static Val scatter_each(Importer *im) {
  return scatter(im, element_offsets(im, input(im, 0), input(im, 1), own_axis(im)),
                 rank_of(im, input(im, 0)));
}

static Val scatter_tuples(Importer *im) {
  int axes;
  Val offsets = tuple_offsets(im, input(im, 0), input(im, 1), 0, &axes);
  return scatter(im, offsets, axes);
}

static Val one_hot(Importer *im) {
  Size depth = fixed(constant_integer(im, input(im, 1)));
  int rank = rank_of(im, input(im, 0)) + 1, axis = axis_in(im, int_attribute(im, "axis", -1), rank);
  Val indices =
      im->opset < 11 ? cast(im, input(im, 0), DT_I64) : from_start(im, input(im, 0), depth);
  Val is_hot = OP(EQ, unsqueeze(im, indices, axis, 1), ramp(im, depth, rank - 1 - axis));
  return OP(GATHER, input(im, 2), cast(im, is_hot, DT_I32));
}

static Val diagonals(Importer *im, Val x) {
  return OP(SUB, ramp(im, size_at(im, x, -1), 0), ramp(im, size_at(im, x, -2), 1));
}

static Val triangle(Importer *im) {
  Val x = input(im, 0), k = has_input(im, 1) ? reshape(im, input(im, 1), (Shape){0}) : number(0);
  return OP(WHERE, APPLY(int_attribute(im, "upper", 1) ? GRAPH_GE : GRAPH_LE, diagonals(im, x), k),
            x, number(0));
}

static Val eye_like(Importer *im) {
  Val x = input(im, 0);
  return cast(im, OP(EQ, diagonals(im, x), number(int_attribute(im, "k", 0))),
              dtype_attribute(im, "dtype", dtype_of(im, x)));
}

enum { CONSTANT, REFLECT, EDGE, WRAP };

static Val pad_from_itself(Importer *im, Val x, int axis, const int64_t widths[2], int mode) {
  int64_t n = fixed_at(im, x, axis);
  REQUIRE(n > 0, "there is nothing to pad an empty axis with");
  Val at = OP(SUB, ramp(im, fixed(n + widths[0] + widths[1]), 0), number(widths[0]));
  if (mode == EDGE || n == 1)
    at = OP(MINIMUM, OP(MAXIMUM, at, number(0)), number(n - 1));
  else
    at = OP(FLOORMOD, at, number(mode == WRAP ? n : 2 * n - 2));
  if (mode == REFLECT) at = OP(MINIMUM, at, OP(SUB, number(2 * n - 2), at));
  return ALONG(GATHER, axis, x, at);
}

static Val pad_axes(Importer *im) {
  Val x = input(im, 0), fill = has_input(im, 2) ? input(im, 2) : float_attribute(im, "value", 0);
  IntList pads = attribute_or_input(im, "pads", 1), axes = attribute_or_input(im, "axes", 3);
  int rank = rank_of(im, x), count = has_input(im, 3) ? axes.count : rank;
  int mode = choice_attribute(im, "mode", "constant reflect edge wrap");
  REQUIRE(pads.count == 2 * count, "it has %d pads for %d axes", pads.count, count);
  int64_t widths[MAX_RANK][2] = {0};
  for (int i = 0; i < count; i++) {
    int axis = axis_in(im, axes.count ? axes.items[i] : i, rank);
    widths[axis][0] = pads.items[i];
    widths[axis][1] = pads.items[count + i];
    SUPPORT(mode == CONSTANT || (widths[axis][0] >= 0 && widths[axis][1] >= 0),
            "negative pads are supported only with a constant");
    if (mode != CONSTANT && (widths[axis][0] || widths[axis][1]))
      x = pad_from_itself(im, x, axis, widths[axis], mode);
  }
  if (mode != CONSTANT) return x;
  if (fill.value == NO_VALUE || graph_producer(&im->graph->main, fill.value)->op == GRAPH_CONST) {
    Numbers value = constant_numbers(im, fill);
    return pad(im, x, widths, value.count ? value.items[0] : 0);
  }
  Val is_inside = pad(im, full(im, DT_BOOL, 1, shape_of(im, x)), widths, 0);
  return OP(WHERE, is_inside, pad(im, x, widths, 0), reshape(im, fill, (Shape){0}));
}

const Operator index_operators[] = {{"Gather", .convert = gather},
                                    {"GatherElements", .convert = gather_each},
                                    {"GatherND", .convert = gather_tuples},
                                    {"Scatter", .convert = scatter_each},
                                    {"ScatterElements", .convert = scatter_each},
                                    {"ScatterND", .convert = scatter_tuples},
                                    {"OneHot", .convert = one_hot},
                                    {"Trilu", .convert = triangle},
                                    {"EyeLike", .convert = eye_like},
                                    {"Pad", .convert = pad_axes},
                                    {0}};
