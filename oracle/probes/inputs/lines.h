// An operand seen as lines that run along the axes which its op combines.
#pragma once

#include "engine/graph/tensor.h"

typedef struct {
  TensorType type;
  unsigned axes;        // along which a line runs, one bit each
  int64_t count, depth; // how many lines, and the elements of each
} Lines;

Lines lines_along(TensorType type, unsigned axes);
// Lines, and the elements of one, are numbered in row-major order.
int64_t lines_position(const Lines *lines, int64_t line, int64_t k);

typedef double LineEntry(const void *context, int64_t line, int64_t k);
// The whole operand, in row-major order.
double *lines_fill(const Lines *lines, LineEntry *entry, const void *context, Arena *arena);

// The nth place along an axis at which kernels tend to go wrong: the last, the first, then both
// sides of the block boundaries, and after those any place.
int64_t lines_edge(int64_t depth, int64_t nth, uint64_t seed);

// A random word that depends on its arguments alone.
uint64_t lines_draw(uint64_t seed, int64_t line, int64_t k);
