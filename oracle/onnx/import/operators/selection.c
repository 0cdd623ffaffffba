// Operators that select by a mask or by lengths. The size of a selection has to be known while
// importing, so a mask has to be a constant.
#include "oracle/onnx/import/core/importer.h"

static IntList nonzero_positions(Importer *im, Val mask) {
  Numbers numbers = constant_numbers(im, mask);
  IntList positions = {0};
  for (int i = 0; i < numbers.count; i++)
    if (numbers.items[i] != 0) LIST_PUSH(&im->arena, &positions, i);
  return positions;
}

static Val compress(Importer *im) {
  Val x = input(im, 0);
  REQUIRE(rank_of(im, input(im, 1)) == 1, "its condition does not have rank 1");
  IntList kept = nonzero_positions(im, input(im, 1));
  if (!ATTRIBUTE("axis", INT)) x = squeeze(im, flatten(im, x, 0), 0);
  int axis = axis_in(im, int_attribute(im, "axis", 0), rank_of(im, x));
  REQUIRE(!kept.count || kept.items[kept.count - 1] < fixed_at(im, x, axis),
          "its condition selects past the end of the axis");
  return ALONG(GATHER, axis, x, integers(im, kept.items, kept.count));
}

static Val nonzero(Importer *im) {
  Val x = input(im, 0), coordinates[MAX_RANK];
  IntList positions = nonzero_positions(im, x);
  int rank = rank_of(im, x);
  if (!rank || !positions.count)
    return full(im, DT_I64, 0, (Shape){2, {fixed(rank), fixed(positions.count)}});
  Val rest = integers(im, positions.items, positions.count);
  for (int axis = rank - 1; axis >= 0; axis--) {
    Val length = number(fixed_at(im, x, axis));
    coordinates[axis] = OP(FLOORMOD, rest, length);
    rest = OP(FLOORDIV, rest, length);
  }
  return along(im, GRAPH_STACK, 0, coordinates, rank);
}

static Val reverse_sequence(Importer *im) {
  Val x = input(im, 0), lengths = cast(im, input(im, 1), DT_I64);
  int64_t time = int_attribute(im, "time_axis", 0), batch = int_attribute(im, "batch_axis", 1);
  REQUIRE((time == 0 || time == 1) && batch == 1 - time,
          "its axes of time and batch are not 0 and 1");
  REQUIRE(rank_of(im, x) >= 2 && rank_of(im, lengths) == 1,
          "it needs rank 2 or more, and a list of lengths");
  Shape own = shape_of(im, x), rows = {1, {size_product(im, own, 0, 2)}};
  for (int axis = 2; axis < own.rank; axis++) shape_push(im, &rows, own.at[axis]);
  Val t = ramp(im, own.at[time], time == 0), b = ramp(im, own.at[batch], batch == 0);
  lengths = unsqueeze(im, lengths, 1, batch == 0);
  Val mirrored = OP(SUB, OP(SUB, lengths, number(1)), t),
      source = OP(WHERE, OP(LT, t, lengths), mirrored, t);
  Val offsets =
      OP(ADD, OP(MUL, time ? b : source, size_as_value(im, own.at[1])), time ? source : b);
  return OP(GATHER, reshape(im, x, rows), offsets);
}

const Operator selection_operators[] = {{"Compress", .convert = compress},
                                        {"NonZero", .convert = nonzero},
                                        {"ReverseSequence", .convert = reverse_sequence},
                                        {0}};
