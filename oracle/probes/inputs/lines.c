#include "oracle/probes/inputs/lines.h"

#include <xxhash.h>

Lines lines_along(TensorType type, unsigned axes) {
  Lines lines = {type, axes, 1, 1};
  for (int axis = 0; axis < type.rank; axis++)
    *(axes >> axis & 1 ? &lines.depth : &lines.count) *= type.shape[axis];
  return lines;
}

int64_t lines_position(const Lines *lines, int64_t line, int64_t k) {
  int64_t position = 0, stride = 1;
  for (int axis = lines->type.rank - 1; axis >= 0; axis--) {
    int64_t size = lines->type.shape[axis], *index = lines->axes >> axis & 1 ? &k : &line;
    position += *index % size * stride;
    *index /= size;
    stride *= size;
  }
  return position;
}

double *lines_fill(const Lines *lines, LineEntry *entry, const void *context, Arena *arena) {
  const TensorType *type = &lines->type;
  int64_t steps[MAX_RANK], next[2] = {1, 1};
  for (int axis = type->rank - 1; axis >= 0; axis--) {
    steps[axis] = next[lines->axes >> axis & 1];
    next[lines->axes >> axis & 1] *= type->shape[axis];
  }
  int64_t elements = lines->count * lines->depth, at[MAX_RANK] = {0}, line_and_k[2] = {0};
  double *values = ARENA_NEW(arena, double, elements);
  for (int64_t i = 0; i < elements; i++) {
    values[i] = entry(context, line_and_k[0], line_and_k[1]);
    for (int axis = type->rank - 1; axis >= 0; axis--) {
      int64_t *index = &line_and_k[lines->axes >> axis & 1];
      *index += steps[axis];
      if (++at[axis] < type->shape[axis]) break;
      *index -= steps[axis] * at[axis];
      at[axis] = 0;
    }
  }
  return values;
}

int64_t lines_edge(int64_t depth, int64_t nth, uint64_t seed) {
  enum { LEAST_BLOCK = 4 };
  if (nth < 2) return nth ? 0 : depth - 1;
  int64_t largest = depth > 1 ? INT64_C(1) << (63 - __builtin_clzll(depth - 1)) : 0;
  int64_t halvings = (nth - 2) / 4, block = halvings < 63 ? largest >> halvings : 0;
  if (block < LEAST_BLOCK) return (int64_t)(lines_draw(seed, nth, -1) % depth);
  // The last block of that size, and then the second.
  int64_t start = (nth - 2) % 4 < 2 ? (depth - 1) / block * block : block;
  return start - nth % 2;
}

uint64_t lines_draw(uint64_t seed, int64_t line, int64_t k) {
  int64_t key[] = {line, k};
  return XXH3_64bits_withSeed(key, sizeof key, seed);
}
