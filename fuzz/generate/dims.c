// Choosing shapes, and naming the symbolic axes of a value.
#include "fuzz/generate/generator.h"

int64_t dims_elements(const GenShape *dims) {
  int64_t elements = 1;
  for (int axis = 0; axis < dims->rank; axis++) elements *= dims->axes[axis].number;
  return elements;
}

bool dims_are_symbolic(const GenShape *dims) {
  for (int axis = 0; axis < dims->rank; axis++)
    if (dims->axes[axis].value != NO_VALUE) return true;
  return false;
}

GenShape dims_of_type(const TensorType *type) {
  GenShape dims = {.rank = type->rank};
  for (int axis = 0; axis < type->rank; axis++) dims.axes[axis] = fixed(type->shape[axis]);
  return dims;
}

GenShape dims_with_axis(Generator *g, GenShape dims, int axis, Size size) {
  gen_require(g, dims.rank < MAX_RANK);
  for (int i = dims.rank++; i > axis; i--) dims.axes[i] = dims.axes[i - 1];
  dims.axes[axis] = size;
  return dims;
}

// A size that is `length` at present. This is a guess: when it is another polynomial than the axis
// has, the reference refuses the statement that relies on it.
static ValueId name_length(Generator *g, int64_t length) {
  ValueId var = NO_VALUE;
  for (ValueId x = g->facts.count - 1; x >= 0; x--) {
    if (!facts_of(g, x)->is_size) continue;
    if (gen_summary(g, x).low == (double)length) return x;
    if (producer_of(g, x)->op == GRAPH_VAR) var = x;
  }
  gen_require(g, var != NO_VALUE);
  int64_t value = producer_of(g, var)->var.value;
  if (value && length > value && length % value == 0 && chance(g, 50)) {
    int64_t times = length / value;
    return gen_binary(g, GRAPH_MUL, var, whole(times));
  }
  if (length > value && chance(g, 70)) return gen_binary(g, GRAPH_ADD, var, whole(length - value));
  return gen_pair(g, GRAPH_SUB, whole(length + value), named(var));
}

GenShape gen_dims(Generator *g, ValueId x) {
  GenShape dims = dims_of_type(&facts_of(g, x)->type);
  for (int axis = 0; facts_of(g, x)->symbolic && axis < dims.rank; axis++)
    if (reference_axis_is_symbolic(g->reference, x, axis))
      dims.axes[axis].value = name_length(g, dims.axes[axis].number);
  return dims;
}

static int choose_rank(Generator *g, int64_t elements) {
  static const int WEIGHTS[MAX_RANK + 1] = {0, 36, 84, 48, 24, 4, 2, 1, 1};
  return elements == 1 && chance(g, 60) ? 0 : rng_weighted(&g->rng, WEIGHTS, COUNT_OF(WEIGHTS));
}

// Just below, at or just above the width of a vector or a tile.
static int64_t near_tile(Generator *g, int64_t most) {
  int64_t tile = ONE_OF(g, int, 4, 8, 8, 16, 16, 32, 32, 64);
  while (tile > most && tile > 2) tile /= 2;
  return tile + between(g, -1, 1);
}

static int64_t root(int64_t value, int degree) {
  for (int64_t base = 1;; base++) {
    int64_t power = 1;
    for (int i = 0; i < degree; i++) power *= base + 1;
    if (power > value) return base;
  }
}

// A few rows, each of whole vectors with or without a tail.
static GenShape rows_of_vectors(Generator *g) {
  int64_t length = near_tile(g, g->elements);
  if (chance(g, 40)) length += between(g, 2, 15);
  length = at_most(length, g->options->max_elements);
  int64_t rows = at_least(g->elements / length, 1);
  if (rows == 1 && chance(g, 70)) return (GenShape){1, {fixed(length)}};
  return (GenShape){2, {fixed(rows), fixed(length)}};
}

GenShape gen_fresh_dims(Generator *g) {
  if (g->options->favours_rows && !g->is_large && chance(g, 75)) return rows_of_vectors(g);
  int64_t left = g->elements, room = g->options->max_elements;
  int rank = choose_rank(g, left);
  GenShape dims = {0};
  while (dims.rank < rank) {
    int axes_left = rank - dims.rank;
    int64_t even = axes_left == 1 ? left : root(left, axes_left), length;
    if (!dims.rank && chance(g, 35))
      length = near_tile(g, left + left / 2);
    else if (axes_left > 1 && chance(g, 10))
      length = 1;
    else
      length = axes_left == 1 ? even : between(g, at_least(even - 1, 1), even + 2);
    length = at_least(at_most(length, room), 1);
    room /= length;
    left = at_least((left + length / 2) / length, 1);
    dims = dims_with_axis(g, dims, (int)below(g, dims.rank + 1), fixed(length));
  }
  if (rank && chance(g, 2)) dims.axes[below(g, rank)].number = 0;
  return dims;
}

GenShape gen_factored_dims(Generator *g, int64_t elements, int rank) {
  GenShape dims = {.rank = rank};
  for (int axis = 0; axis < rank; axis++) dims.axes[axis] = fixed(elements ? 1 : between(g, 1, 3));
  if (!elements) dims.axes[below(g, rank)].number = 0;
  for (int64_t factor = 2; elements > 1; factor++) {
    if (factor * factor > elements) factor = elements;
    for (; elements % factor == 0; elements /= factor) {
      Size *a = &dims.axes[below(g, rank)];
      Size *b = &dims.axes[below(g, rank)];
      (a->number < b->number ? a : b)->number *= factor;
    }
  }
  return dims;
}

GenShape gen_broadcast_dims(Generator *g, GenShape dims) {
  if (chance(g, 65)) return dims;
  GenShape fewer = {0};
  for (int axis = chance(g, 40) ? (int)below(g, dims.rank) : 0; axis < dims.rank; axis++)
    fewer.axes[fewer.rank++] = chance(g, 35) ? fixed(1) : dims.axes[axis];
  return fewer;
}

int64_t gen_amount(Generator *g, int64_t usual, int64_t length) {
  if (!g->is_large || !usual || chance(g, 40)) return between(g, 0, usual);
  return between(g, 0, length >> ONE_OF(g, int, 0, 0, 1, 3, 6));
}

int gen_axis(Generator *g, ValueId x) {
  int rank = rank_of(g, x);
  gen_require(g, rank > 0);
  int axis = (int)below(g, rank);
  if (g->is_large && chance(g, 65))
    for (int i = 0; i < rank; i++)
      if (length_of(g, x, i) > length_of(g, x, axis)) axis = i;
  return length_of(g, x, axis) == 1 ? (int)below(g, rank) : axis;
}

int gen_spell_axis(Generator *g, int axis, int rank) { return chance(g, 25) ? axis - rank : axis; }
