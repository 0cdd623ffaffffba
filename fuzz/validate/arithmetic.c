// The graphs whose arithmetic a validation measures. Kernels change algorithm with size, so each op
// has a small one and a large one.
#include "fuzz/validate/suite.h"

const char *arithmetic_graph(GraphOp op, DType dtype, bool is_large, bool is_slow, Arena *arena) {
  const char *t = dtype_info[dtype].name;
  int side = !is_large ? 8 : is_slow ? 16 : 128;
  if (op == GRAPH_MATMUL)
    return arena_printf(
        arena,
        "a = input(%1$s, [%2$d, %3$d], seed=1)\nb = input(%1$s, [%3$d, %2$d], seed=2)\n"
        "y = matmul(a, b)\n",
        t, side, is_large ? 4096 : 64);
  if (op == GRAPH_CONV2D)
    return arena_printf(
        arena,
        "x = input(%1$s, [1, %3$d, %4$d, %4$d], seed=1)\n"
        "w = input(%1$s, [%2$d, %3$d, 3, 3], seed=2)\ny = conv2d(x, w, padding=1)\n",
        t, side, is_large ? 256 : 8, side > 16 ? 12 : 4);
  if (op == GRAPH_SUM)
    return arena_printf(arena, "x = input(%s, [32, %d], seed=1)\ny = sum(x, 1)\n", t,
                        !is_large ? 64
                        : is_slow ? 4096
                                  : 32768);
  if (op != GRAPH_ATTENTION) return NULL;
  return arena_printf(
      arena,
      "q = input(%1$s, [%2$d, %3$d, 64], seed=1)\nk = input(%1$s, [%2$d, %4$d, 64], seed=2)\n"
      "v = input(%1$s, [%2$d, %4$d, 64], seed=3)\ny = attention(q, k, v)\n",
      t, side > 16 ? 4 : 1, side > 16 ? side : 16,
      !is_large ? 64
      : is_slow ? 512
                : 2048);
}
