// Convolutions and pools, either with hundreds of channels or over a large image.
#include "fuzz/large/moves.h"

// [N, C, the spatial axes], with at most `room` elements for each channel.
static GenShape image_dims(Generator *g, int rank, int64_t channels, int64_t room) {
  int64_t batch = room >= 32 && chance(g, 25) ? between(g, 2, 3) : 1;
  GenShape dims = {2, {fixed(batch), fixed(channels)}};
  room /= batch;
  for (int left = rank; left > 0; left--) {
    int64_t share = room;
    for (int bit = 0; left > 1 && INT64_C(1) << (bit * left) <= room; bit++) share = 2 << bit;
    int64_t length = large_length(g, at_most(share, room));
    room /= length;
    dims.axes[dims.rank++] = fixed(length);
  }
  return dims;
}

ValueId large_conv(Generator *g, GraphOp op) {
  static const int USUAL_TAPS[] = {[1] = 3, [2] = 6, [3] = 8};
  int rank = graph_window_rank(op), taps = USUAL_TAPS[rank];
  DType dtype = large_dtype(g, NUMBERS);
  bool is_deep = chance(g, 65), is_depthwise = chance(g, 15);
  int64_t room = gen_room(g, 2, 0) / taps; // the reference unfolds every window
  int64_t channels = is_deep ? large_length(g, at_most(room / 8, MOST_CHANNELS)) : large_side(g, 4);
  GenShape image = image_dims(g, rank, channels, at_least(room / channels, 1));
  int64_t affordable = gen_room_for_products(g) / (dims_elements(&image) * taps);
  int64_t outputs = large_side(
      g, at_most(at_most(affordable, room / channels), is_deep ? MOST_CHANNELS / 2 : 16));
  ValueId x = large_operand(g, dtype, &image, large_pattern(g, dtype, 1));

  int64_t kernel[MAX_WINDOW_RANK];
  GraphNode node = gen_window(g, op, x, kernel);
  node.groups = is_depthwise ? channels : channels % 2 == 0 && chance(g, 15) ? 2 : 1;
  int64_t outputs_a_group = at_least(outputs / node.groups, 1);
  GenShape weights =
      graph_op_is(op, IS_TRANSPOSED)
          ? (GenShape){2, {fixed(channels), fixed(outputs_a_group)}}
          : (GenShape){2, {fixed(node.groups * outputs_a_group), fixed(channels / node.groups)}};
  for (int i = 0; i < rank; i++) weights.axes[weights.rank++] = fixed(kernel[i]);
  gen_add_operand(g, &node, named(gen_input(g, dtype, &weights, DATA_FRIENDLY)));
  return gen_emit(g, &node);
}

ValueId large_pool(Generator *g, GraphOp op) {
  int rank = graph_window_rank(op);
  DType dtype = large_dtype(g, graph_op_is(op, IS_FUSED) ? FLOATS : NUMBERS);
  int64_t room = gen_room(g, 2 + 2 * rank, 0);
  int64_t channels = large_side(g, at_most(room / 16, MOST_CHANNELS));
  GenShape image = image_dims(g, rank, channels, at_least(room / channels, 1));
  ValueId x = large_operand(g, dtype, &image, DATA_DISTINCT);
  GraphNode node = gen_window(g, op, x, (int64_t[MAX_WINDOW_RANK]){0});
  return gen_emit(g, &node);
}
