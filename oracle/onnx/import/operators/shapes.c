// Constants, shapes and the operators that only rearrange.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "oracle/onnx/import/core/importer.h"

static Val constant(Importer *im) {
  const Onnx__AttributeProto *found;
  if ((found = ATTRIBUTE("value", TENSOR))) return decoded(im, found->t);
  if ((found = ATTRIBUTE("value_int", INT))) return full(im, DT_I64, found->i, (Shape){0});
  if ((found = ATTRIBUTE("value_float", FLOAT))) return full(im, DT_F32, found->f, (Shape){0});
  if ((found = ATTRIBUTE("value_ints", INTS))) return integers(im, found->ints, (int)found->n_ints);
  found = ATTRIBUTE("value_floats", FLOATS);
  SUPPORT(found, "sparse and string constants are not supported");
  Tensor tensor =
      tensor_new(&im->graph->arena, &(TensorType){DT_F32, 1, {(int64_t)found->n_floats}});
  if (found->n_floats) memcpy(tensor.data, found->floats, tensor_type_bytes(&tensor.type));
  return stored(im, tensor);
}

static Val constant_of_shape(Importer *im) {
  const Onnx__AttributeProto *found = ATTRIBUTE("value", TENSOR);
  Val value = found ? decoded(im, found->t) : full(im, DT_F32, 0, (Shape){0});
  Numbers numbers = constant_numbers(im, value);
  REQUIRE(numbers.count == 1, "its value has %d elements", numbers.count);
  return full(im, dtype_of(im, value), numbers.items[0], constant_shape(im, input(im, 0)));
}

static int64_t clamped(int64_t index, int64_t size, int64_t least, int64_t most) {
  if (index < 0) index += size;
  return index > most ? most : index < least ? least : index;
}

static Val shape(Importer *im) {
  Shape own = shape_of(im, input(im, 0));
  int64_t end = clamped(int_attribute(im, "end", own.rank), own.rank, 0, own.rank);
  Val sizes[MAX_RANK];
  int count = 0;
  for (int64_t axis = clamped(int_attribute(im, "start", 0), own.rank, 0, own.rank); axis < end;
       axis++)
    sizes[count++] = size_as_value(im, own.at[axis]);
  return count ? along(im, GRAPH_STACK, 0, sizes, count) : integers(im, NULL, 0);
}

static Val size(Importer *im) {
  Shape own = shape_of(im, input(im, 0));
  return size_as_value(im, size_product(im, own, 0, own.rank));
}

// ONNX's own functions give lists of one element here.
static Val scalar_input(Importer *im, int position) {
  Val x = input(im, position);
  REQUIRE(rank_of(im, x) == 0 || (rank_of(im, x) == 1 && size_is(size_at(im, x, 0), 1)),
          "its inputs are not scalars");
  return rank_of(im, x) ? reshape(im, x, (Shape){0}) : x;
}

static Val range(Importer *im) {
  Val start = scalar_input(im, 0), limit = scalar_input(im, 1), step = scalar_input(im, 2);
  long double stride = constant_numbers(im, step).items[0];
  Size length;
  if ((im->facts.items[start.value].depends | im->facts.items[limit.value].depends) &&
      stride == 1) {
    length = size_op(im, GRAPH_SUB, constant_sizes(im, limit).items[0],
                     constant_sizes(im, start).items[0]);
  } else {
    long double steps =
        (constant_numbers(im, limit).items[0] - constant_numbers(im, start).items[0]) / stride;
    if (holds_floats(im, start)) steps = (double)steps; // as NumPy and ONNX Runtime divide
    REQUIRE(steps <= MAX_ELEMENTS, "the range is too long");
    length = fixed((int64_t)fmaxl(ceill(steps), 0));
  }
  DType own = dtype_of(im, start), wide = own;
  REQUIRE(dtype_of(im, limit) == own && dtype_of(im, step) == own, "its inputs differ in dtype");
  ATTRIBUTE("stash_type", INT); // it has no effect on other dtypes
  if (own == DT_F16 || own == DT_BF16) wide = dtype_attribute(im, "stash_type", DT_F32);
  REQUIRE(is_float(wide) == is_float(own), "its stash_type is not a float");
  Val offsets = OP(MUL, cast(im, ramp(im, length, 0), wide), cast(im, step, wide));
  return cast(im, OP(ADD, offsets, cast(im, start, wide)), own);
}

static Val reshape_to(Importer *im) {
  Val x = input(im, 0);
  Shape own = shape_of(im, x), wanted = constant_shape(im, input(im, 1));
  bool allows_zero = int_attribute(im, "allowzero", 0);
  int inferred = -1;
  for (int axis = 0; axis < wanted.rank; axis++) {
    if (size_is(wanted.at[axis], 0) && !allows_zero) wanted.at[axis] = size_at(im, x, axis);
    if (size_is(wanted.at[axis], -1) && inferred < 0) wanted.at[inferred = axis] = fixed(1);
  }
  if (inferred >= 0)
    wanted.at[inferred] = size_quotient(im, size_product(im, own, 0, own.rank),
                                        size_product(im, wanted, 0, wanted.rank));
  return reshape(im, x, wanted);
}

static Val flatten_at(Importer *im) {
  int rank = rank_of(im, input(im, 0));
  int64_t axis = int_attribute(im, "axis", 1);
  return flatten(im, input(im, 0), axis == rank ? rank : axis_in(im, axis, rank));
}

static Val drop_axes(Importer *im) {
  Val x = input(im, 0);
  IntList axes = attribute_or_input(im, "axes", 1);
  int rank = rank_of(im, x);
  Shape kept = {0};
  for (int axis = 0; axis < rank; axis++) {
    bool is_dropped = !axes.count && !has_input(im, 1) && fixed_at(im, x, axis) == 1;
    LIST_EACH (const int64_t, named, axes) is_dropped |= axis_in(im, *named, rank) == axis;
    if (!is_dropped) shape_push(im, &kept, size_at(im, x, axis));
  }
  return reshape(im, x, kept);
}

static Val add_axes(Importer *im) {
  Val x = input(im, 0);
  IntList axes = attribute_or_input(im, "axes", 1);
  int rank = rank_of(im, x) + axes.count;
  Shape grown = {0};
  for (int axis = 0, own = 0; axis < rank; axis++) {
    bool is_new = false;
    LIST_EACH (const int64_t, named, axes) is_new |= axis_in(im, *named, rank) == axis;
    shape_push(im, &grown, is_new ? fixed(1) : size_at(im, x, own++));
  }
  return reshape(im, x, grown);
}

static Val transpose(Importer *im) {
  Val x = input(im, 0);
  IntList order = ints_attribute(im, "perm");
  for (int axis = order.count ? 0 : rank_of(im, x); axis > 0; axis--)
    LIST_PUSH(&im->arena, &order, axis - 1);
  return with_axes(im, GRAPH_PERMUTE, x, order.items, order.count);
}

// Both sides broadcast.
static Val expand_to(Importer *im) {
  Shape wanted = constant_shape(im, input(im, 1)), own = shape_of(im, input(im, 0));
  Shape *longer = wanted.rank >= own.rank ? &wanted : &own,
        *other = longer == &own ? &wanted : &own;
  for (int axis = 0; axis < other->rank; axis++) {
    Size *size = &longer->at[longer->rank - other->rank + axis];
    if (size_is(*size, 1) || (other == &wanted && !size_is(other->at[axis], 1)))
      *size = other->at[axis];
  }
  return expand(im, input(im, 0), *longer);
}

static Val tile(Importer *im) {
  Val x = input(im, 0);
  Shape repeats = constant_shape(im, input(im, 1));
  REQUIRE(repeats.rank == rank_of(im, x), "it has %d repeats at rank %d", repeats.rank,
          rank_of(im, x));
  for (int axis = 0; axis < repeats.rank; axis++) {
    if (size_is(repeats.at[axis], 1)) continue;
    Shape merged = shape_of(im, x);
    x = unsqueeze(im, x, axis, 1);
    Shape copies = shape_of(im, x);
    copies.at[axis] = repeats.at[axis];
    merged.at[axis] = size_op(im, GRAPH_MUL, merged.at[axis], repeats.at[axis]);
    x = reshape(im, expand(im, x, copies), merged);
  }
  return x;
}

static Val concat(Importer *im) {
  int count = (int)im->node->n_input,
      axis = axis_in(im, int_attribute(im, "axis", 1), rank_of(im, input(im, 0)));
  Val *parts = ARENA_NEW(&im->arena, Val, count);
  Size total = fixed(0); // made so that size_at finds it
  for (int i = 0; i < count; i++)
    total = size_op(im, GRAPH_ADD, total, size_at(im, parts[i] = input(im, i), axis));
  return along(im, GRAPH_CONCAT, axis, parts, count);
}

static Val split(Importer *im) {
  Val x = input(im, 0), first = x;
  int axis = axis_in(im, int_attribute(im, "axis", 0), rank_of(im, x)),
      parts = (int)im->node->n_output;
  IntList lengths = attribute_or_input(im, "split", 1);
  REQUIRE(int_attribute(im, "num_outputs", parts) == parts &&
              (!lengths.count || lengths.count == parts),
          "the number of parts is not that of its outputs");
  int64_t total = fixed_at(im, x, axis), at = 0;
  for (int i = 0; i < parts; i++) {
    int64_t end = lengths.count ? at + lengths.items[i]
                                : clamped(at + (total + parts - 1) / parts, total, 0, total);
    Val part = slice(im, x, axis, fixed(at), fixed(end));
    if (i)
      output(im, i, part);
    else
      first = part;
    at = end;
  }
  REQUIRE(at == total, "its parts add up to %" PRId64 ", and not %" PRId64, at, total);
  return first;
}

// No size is the smaller of two others, so a bound is clamped at every binding or at none, and a
// binding that would need the other is invalid. `x[:512]` and `x[-512:]` truncate only long inputs,
// so they keep the whole axis and limit its var to 512.
static Size symbolic_bound(Importer *im, Size bound, Size length, bool is_end) {
  if (bound.value != NO_VALUE) return bound;
  bool is_negative = bound.number < 0;
  int64_t distance = is_negative ? -bound.number : bound.number;
  if (distance >= INT32_MAX || size_is_at_most(im, length, distance, is_end != is_negative))
    return is_negative ? fixed(0) : length;
  return bound.number < 0 ? size_op(im, GRAPH_ADD, length, bound) : bound;
}

static Val slice_axis(Importer *im, Val x, int axis, Size from, Size to, int64_t step) {
  REQUIRE(step, "a step is 0");
  Size length = size_at(im, x, axis);
  if (step == 1 && (from.value != NO_VALUE || to.value != NO_VALUE || length.value != NO_VALUE)) {
    Size begin = symbolic_bound(im, from, length, false);
    return slice(im, x, axis, begin, symbolic_bound(im, to, length, true));
  }
  int64_t n = fixed_size(im, length), back = step < 0;
  int64_t begin = clamped(fixed_size(im, from), n, 0, n - back),
          end = clamped(fixed_size(im, to), n, -back, n - back);
  if (n == 0) return x;
  if (back) {
    int64_t last = begin;
    begin = end + 1, end = last + 1;
  }
  if (end < begin) end = begin;
  if (step == 1) return end - begin < n ? slice(im, x, axis, fixed(begin), fixed(end)) : x;
  // Any step past the length takes one element.
  return strided_slice(im, x, axis, fixed(begin), fixed(end), step > n ? n : step < -n ? -n : step);
}

static SizeList bounds(Importer *im, const char *name, int position) {
  if (has_input(im, position)) return constant_sizes(im, input(im, position));
  const Onnx__AttributeProto *found = ATTRIBUTE(name, INTS);
  REQUIRE(found, "it has no %s", name);
  return constant_sizes(im, integers(im, found->ints, (int)found->n_ints));
}

static Val slice_axes(Importer *im) {
  Val x = input(im, 0);
  SizeList starts = bounds(im, "starts", 1), ends = bounds(im, "ends", 2);
  IntList axes = attribute_or_input(im, "axes", 3), steps = attribute_or_input(im, "steps", 4);
  REQUIRE(ends.count == starts.count && (!axes.count || axes.count == ends.count) &&
              (!steps.count || steps.count == ends.count),
          "its lists differ in length");
  for (int i = 0; i < starts.count; i++)
    x = slice_axis(im, x, axis_in(im, axes.count ? axes.items[i] : i, rank_of(im, x)),
                   starts.items[i], ends.items[i], steps.count ? steps.items[i] : 1);
  return x;
}

// Both directions, as a permutation of six axes.
static Val move_blocks(Importer *im) {
  Val x = input(im, 0);
  Size b = fixed(int_attribute(im, "blocksize", 0)), area = size_op(im, GRAPH_MUL, b, b);
  REQUIRE(rank_of(im, x) == 4 && b.number > 0, "it needs rank 4 and a positive block size");
  Size n = size_at(im, x, 0), c = size_at(im, x, 1), h = size_at(im, x, 2), w = size_at(im, x, 3);
  bool is_crd = choice_attribute(im, "mode", "DCR CRD");
  if (strcmp(im->node->op_type, "SpaceToDepth") == 0) {
    h = size_quotient(im, h, b), w = size_quotient(im, w, b);
    x = reshape(im, x, (Shape){6, {n, c, h, b, w, b}});
    x = is_crd ? PERMUTE(x, 0, 1, 3, 5, 2, 4) : PERMUTE(x, 0, 3, 5, 1, 2, 4);
    return reshape(im, x, (Shape){4, {n, size_op(im, GRAPH_MUL, c, area), h, w}});
  }
  c = size_quotient(im, c, area);
  x = is_crd ? PERMUTE(reshape(im, x, (Shape){6, {n, c, b, b, h, w}}), 0, 1, 4, 2, 5, 3)
             : PERMUTE(reshape(im, x, (Shape){6, {n, b, b, c, h, w}}), 0, 3, 4, 1, 5, 2);
  return reshape(im, x,
                 (Shape){4, {n, c, size_op(im, GRAPH_MUL, h, b), size_op(im, GRAPH_MUL, w, b)}});
}

const Operator shape_operators[] = {{"Constant", .convert = constant},
                                    {"ConstantOfShape", .convert = constant_of_shape},
                                    {"Shape", .convert = shape},
                                    {"Size", .convert = size},
                                    {"Range", .convert = range, .is_formula = true},
                                    {"Reshape", .convert = reshape_to},
                                    {"Flatten", .convert = flatten_at},
                                    {"Squeeze", .convert = drop_axes},
                                    {"Unsqueeze", .convert = add_axes},
                                    {"Transpose", .convert = transpose},
                                    {"Expand", .convert = expand_to},
                                    {"Tile", .convert = tile},
                                    {"Concat", .convert = concat},
                                    {"Split", .convert = split},
                                    {"Slice", .convert = slice_axes},
                                    {"DepthToSpace", .convert = move_blocks},
                                    {"SpaceToDepth", .convert = move_blocks},
                                    {0}};
