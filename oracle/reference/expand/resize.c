// resize, spelled out as gathers along one axis at a time.
#include "oracle/reference/expand/compose.h"

// Where each element of the result lies among the operand's, as an exact fraction.
typedef struct {
  FlatNode *numerators;
  int64_t denominator;
} Places;

static Places places_of(FlatProgram *p, int64_t from, int64_t to, ResizeCoordinates coordinates) {
  FlatNode *i = compose_iota(p, SHAPE(to));
  switch (coordinates) {
  case RESIZE_HALF_PIXEL: return (Places){WITH(ADD, WITH(MUL, i, 2 * from), from - to), 2 * to};
  case RESIZE_ALIGN_CORNERS: return (Places){WITH(MUL, i, from - 1), to > 1 ? to - 1 : 1};
  case RESIZE_ASYMMETRIC: break;
  }
  return (Places){WITH(MUL, i, from), to};
}

static FlatNode *tap(FlatProgram *p, FlatNode *x, int axis, FlatNode *base, int offset) {
  FlatNode *index =
      WITH(MINIMUM, WITH(MAXIMUM, WITH(ADD, base, offset), 0), x->type.shape[axis] - 1);
  return compose_gather(p, x, index, axis);
}

// Keys' cubic kernel with a = -3/4, at a distance of up to 1 or of 1 to 2.
static FlatNode *cubic_weight(FlatProgram *p, FlatNode *distance, bool is_near) {
  FlatNode *inner =
      is_near ? BINARY(MUL, WITH(SUB, WITH(MUL, distance, 1.25), 2.25), distance)
              : WITH(SUB, BINARY(MUL, WITH(ADD, WITH(MUL, distance, -0.75), 3.75), distance), 6);
  return WITH(ADD, BINARY(MUL, inner, distance), is_near ? 1 : 3);
}

static FlatNode *interpolate(FlatProgram *p, FlatNode *x, int axis, Places places,
                             ResizeMode mode) {
  DType dtype = x->type.dtype;
  FlatNode *base = WITH(FLOORDIV, places.numerators, places.denominator);
  // Kernels compute the place as a float, so the fraction's error grows with it. Counting from -1
  // allows for the half pixel that they add and take away.
  FlatNode *place =
      WITH(DIV, CAST(WITH(ADD, places.numerators, places.denominator), dtype), places.denominator);
  FlatNode *fraction = BINARY(SUB, place, CAST(WITH(ADD, base, 1), dtype));
  TensorType line = fraction->type;
  while (line.rank < x->type.rank - axis) line.shape[line.rank++] = 1;
  fraction = compose_reshape(p, fraction, &line);
  FlatNode *sum = NULL;
  for (int offset = -1; offset <= 2; offset++) {
    bool is_near = offset == 0 || offset == 1;
    FlatNode *distance = WITH(SUB, fraction, offset);
    if (offset > 0) distance = UNARY(NEG, distance);
    FlatNode *weight = mode == RESIZE_CUBIC ? cubic_weight(p, distance, is_near)
                                            : WITH(ADD, UNARY(NEG, distance), 1);
    FlatNode *term = BINARY(MUL, tap(p, x, axis, base, offset),
                            mode == RESIZE_LINEAR && !is_near ? UNARY(RELU, weight) : weight);
    // A line reads a further element only when that error takes the place across a whole number.
    if (mode == RESIZE_LINEAR && !is_near)
      term = compose_where(p, compose_undecided(p), compose_number(p, dtype, -0.0L), term);
    sum = sum ? BINARY(ADD, sum, term) : term;
  }
  return sum;
}

FlatNode *compose_resize(FlatProgram *p, FlatNode *x, const TensorType *shape, ResizeMode mode,
                         ResizeCoordinates coordinates) {
  DType dtype = x->type.dtype;
  FusedScope around = p->scope;
  if (mode != RESIZE_NEAREST) {
    x = compose_widen(p, x, inner_dtype(dtype));
    compose_enter(p, dtype);
  }
  for (int axis = 0; axis < shape->rank; axis++) {
    if (x->type.shape[axis] == shape->shape[axis]) continue;
    Places places = places_of(p, x->type.shape[axis], shape->shape[axis], coordinates);
    if (mode != RESIZE_NEAREST) {
      x = interpolate(p, x, axis, places, mode);
      continue;
    }
    int64_t half = coordinates == RESIZE_ASYMMETRIC ? 0 : places.denominator / 2;
    x = tap(p, x, axis, WITH(FLOORDIV, WITH(ADD, places.numerators, half), places.denominator), 0);
  }
  return mode == RESIZE_NEAREST ? compose_identity(p, x) : compose_leave(p, around, x, dtype);
}
