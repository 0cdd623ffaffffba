// Moves for convolutions and pools, over one to three spatial axes.
#include "fuzz/generate/moves.h"

// x as [N, C, the spatial axes...], with its longest axes last when it has to be reshaped.
static ValueId as_images(Generator *g, ValueId x, int rank) {
  if (rank_of(g, x) == rank) return x;
  GenShape dims = gen_dims(g, x);
  if (dims.rank == rank - 1 || facts_of(g, x)->symbolic) {
    while (dims.rank < rank)
      dims = dims_with_axis(g, dims, (int)below(g, 2) % (dims.rank + 1), fixed(1));
    return gen_shaped(g, GRAPH_RESHAPE, x, &dims);
  }
  dims = gen_factored_dims(g, facts_of(g, x)->elements, rank);
  for (int axis = 0; axis < 2; axis++) {
    Size outer = dims.axes[axis], *inner = &dims.axes[at_least(rank - 2 + axis, 2)];
    if (outer.number <= inner->number) continue;
    dims.axes[axis] = *inner;
    *inner = outer;
  }
  return gen_shaped(g, GRAPH_RESHAPE, x, &dims);
}

// Models often pad by an op of its own, which compilers like to fold into the window.
static ValueId perhaps_framed(Generator *g, ValueId images) {
  if (!chance(g, 20)) return images;
  GraphNode node = gen_node(g, GRAPH_PAD, images);
  for (int side = 0; side < 2 * rank_of(g, images); side++)
    gen_add_size(g, &node.bounds, fixed(side >= 4 && chance(g, 60)));
  return gen_emit(g, &node);
}

GraphNode gen_window(Generator *g, GraphOp op, ValueId x, int64_t *kernel) {
  GraphNode node = gen_node(g, op, x);
  int rank = graph_window_rank(op);
  bool convolves = graph_op_is(op, IS_CONVOLUTION), is_transposed = graph_op_is(op, IS_TRANSPOSED);
  bool is_uneven = !(g->options->profile.missing_forms & OP_FORM_UNEVEN_PADDING) && chance(g, 30);
  for (int i = 0; i < rank; i++) {
    int64_t length = length_of(g, x, 2 + i), *padding = node.padding[i];
    kernel[i] = between(g, 1, rank == 3 && chance(g, 60) ? 2 : 3);
    if (g->is_large && chance(g, 25)) kernel[i] = at_most(between(g, 4, 16 >> (rank - 1)), length);
    int64_t most = convolves && !is_transposed ? 2 : kernel[i] - 1;
    padding[0] = padding[1] = chance(g, 50) ? between(g, 0, most) : 0;
    if (is_uneven) padding[1] = between(g, 0, most);
    if (kernel[i] > length + padding[0] + padding[1]) padding[0] = padding[1] = kernel[i] / 2;
    if (convolves && 2 * kernel[i] - 1 <= length + padding[0] + padding[1] && chance(g, 25))
      node.dilation[i] = 2;
    node.stride[i] = !convolves && chance(g, 30) ? kernel[i] : ONE_OF(g, int, 1, 1, 1, 2, 2, 3);
    if (reference_axis_is_symbolic(g->reference, x, 2 + i)) node.stride[i] = 1;
    if (is_transposed && chance(g, 40))
      node.output_padding[i] = below(g, at_least(node.stride[i], node.dilation[i]));
    if (!convolves) node.kernel[i] = kernel[i];
  }
  return node;
}

ValueId move_conv(Generator *g, GraphOp op, ValueId x) {
  int rank = graph_window_rank(op);
  x = perhaps_framed(g, as_images(g, x, 2 + rank));
  int64_t kernel[MAX_WINDOW_RANK], taps = 1;
  GraphNode node = gen_window(g, op, x, kernel);
  Size channels = gen_dims(g, x).axes[1], in_a_group = channels;
  int64_t groups = chance(g, 50) ? channels.number : between(g, 2, 3);
  if (groups && channels.number % groups == 0 && channels.value == NO_VALUE && chance(g, 50))
    node.groups = groups, in_a_group.number /= groups;
  int64_t outputs = between(g, 1, node.groups > 2 ? 2 : 3);
  GenShape dims = graph_op_is(op, IS_TRANSPOSED)
                      ? (GenShape){2, {channels, fixed(outputs)}}
                      : (GenShape){2, {fixed(node.groups * outputs), in_a_group}};
  for (int i = 0; i < rank; i++) dims.axes[dims.rank++] = fixed(kernel[i]), taps *= kernel[i];
  gen_limit_work(g, x, outputs * taps / 2);
  gen_add_operand(g, &node, named(gen_leaf(g, dtype_of(g, x), &dims)));
  return gen_emit(g, &node);
}

ValueId move_pool(Generator *g, GraphOp op, ValueId x) {
  x = perhaps_framed(g, as_images(g, x, 2 + graph_window_rank(op)));
  GraphNode node = gen_window(g, op, x, (int64_t[MAX_WINDOW_RANK]){0});
  return gen_emit(g, &node);
}
