// Choosing sizes. Tiles, blocks and index widths change at powers of two and at a few multiples of
// them, so most sizes lie on one of those, or just beside it.
#include <math.h>

#include "fuzz/large/moves.h"

// Tiles, and the widths and vocabularies of well-known models.
static const int COMMON[] = {3,     6,     12,    24,    48,    80,    96,     160,
                             192,   224,   320,   384,   640,   768,   1000,   1280,
                             1536,  3072,  5120,  6144,  11008, 12288, 14336,  28672,
                             30522, 32000, 49152, 50257, 50304, 98304, 100000, 128256};

static int64_t power_of_two_within(int64_t most) {
  return INT64_C(1) << (63 - __builtin_clzll((uint64_t)most));
}

// From about half of `most` up to it.
static int64_t in_top_octave(Generator *g, int64_t most) {
  if (most < 4) return between(g, 1, at_least(most, 1));
  int64_t length = power_of_two_within(most), form = below(g, 100);
  if (form < 15) return between(g, most / 2 + 1, most);
  for (int i = 0, seen = 0; form < 40 && i < COUNT_OF(COMMON); i++)
    if (COMMON[i] > most / 2 && COMMON[i] <= most && below(g, ++seen) == 0) length = COMMON[i];
  int64_t step = ONE_OF(g, int, 0, 0, 0, 0, 1, 1, 1, 1, 2, 3, 4, 7, 8, 16, 32, 64, 256);
  if (step > length / 4) step = 1;
  return length + step <= most && chance(g, 70) ? length + step : length - step;
}

int64_t large_length(Generator *g, int64_t most) {
  int octaves = ONE_OF(g, int, 0, 0, 0, 0, 0, 0, 0, 1, 1, 2, 3, 5);
  return in_top_octave(g, at_most(most, LONGEST_AXIS) >> (most > 64 ? octaves : 0));
}

int64_t large_side(Generator *g, int64_t most) {
  most = at_most(at_least(most, 1), LONGEST_AXIS);
  int bits = 64 - __builtin_clzll((uint64_t)most);
  return in_top_octave(g, chance(g, 35) ? most : most >> below(g, bits));
}

Size large_size(Generator *g, int64_t length) {
  if (!g->options->profile.ops[GRAPH_VAR] || !chance(g, 8)) return fixed(length);
  GraphNode node = graph_node_defaults(GRAPH_VAR);
  node.var.min = chance(g, 70) ? 1 : between(g, 1, length);
  node.var.value = length;
  node.var.max = at_most(length + ONE_OF(g, int64_t, 0, 1, length / 8), LONGEST_AXIS);
  return (Size){gen_emit(g, &node), length};
}

int64_t square_root(int64_t value) { return (int64_t)sqrt((double)at_least(value, 1)); }

GenShape large_dims(Generator *g, int64_t room) {
  bool is_square = chance(g, 20);
  int64_t longest = large_length(g, is_square ? at_most(2 * square_root(room), room) : room);
  GenShape dims = {0};
  room /= longest;
  // The last of the other axes may take what room is left, so that a large budget is not wasted.
  for (int others = is_square ? ONE_OF(g, int, 1, 1, 2) : ONE_OF(g, int, room > 4, 1, 1, 1, 2, 3);
       others > 0; others--) {
    int64_t side = others == 1 && (is_square || chance(g, 50))
                       ? large_length(g, room)
                       : large_side(g, at_most(room, 2 + square_root(room)));
    room /= side;
    dims = dims_with_axis(g, dims, (int)below(g, dims.rank + 1), fixed(side));
  }
  int axis = chance(g, 45) ? dims.rank : (int)below(g, dims.rank + 1);
  return dims_with_axis(g, dims, axis, large_size(g, longest));
}
