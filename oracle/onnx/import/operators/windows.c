// Convolutions and pools.
#include <string.h>

#include "oracle/onnx/import/core/importer.h"

enum { EXPLICIT, SAME_UPPER, SAME_LOWER, VALID };

// By the axes of the input, so the first two entries are unused.
typedef struct {
  int rank, padding;
  int64_t kernel[MAX_RANK], stride[MAX_RANK], dilation[MAX_RANK], pads[MAX_RANK][2];
} OnnxWindow;

static void read_each_axis(Importer *im, const char *name, int rank, int64_t least, int64_t *out) {
  IntList given = ints_attribute(im, name);
  REQUIRE(!given.count || given.count == rank - 2,
          "the attribute %s does not have one entry an axis", name);
  for (int axis = 2; axis < rank; axis++) {
    out[axis] = given.count ? given.items[axis - 2] : least;
    REQUIRE(out[axis] >= least, "the attribute %s has an entry that is too small", name);
  }
}

static int64_t span(const OnnxWindow *w, int axis) {
  return (w->kernel[axis] - 1) * w->dilation[axis] + 1;
}

static void share_padding(OnnxWindow *w, int axis, int64_t total) {
  int longer = w->padding == SAME_UPPER;
  w->pads[axis][!longer] = total >> 1;
  w->pads[axis][longer] = total - (total >> 1);
}

static OnnxWindow read_window(Importer *im, const Val *weights) {
  OnnxWindow w = {rank_of(im, input(im, 0)),
                  .padding =
                      choice_attribute(im, "auto_pad", "NOTSET SAME_UPPER SAME_LOWER VALID")};
  REQUIRE(w.rank >= 3, "its input has rank %d", w.rank);
  SUPPORT(!weights || w.rank <= 4, "only convolutions over one or two axes are supported");
  read_each_axis(im, "kernel_shape", w.rank, 1, w.kernel);
  read_each_axis(im, "strides", w.rank, 1, w.stride);
  read_each_axis(im, "dilations", w.rank, 1, w.dilation);
  IntList pads = ints_attribute(im, "pads");
  REQUIRE(!pads.count || pads.count == 2 * (w.rank - 2),
          "the attribute pads does not have two entries an axis");
  for (int axis = 2; axis < w.rank; axis++) {
    if (weights) w.kernel[axis] = fixed_at(im, *weights, axis);
    REQUIRE(w.kernel[axis] <= INT32_MAX, "its kernel is too large");
    for (int side = 0; side < 2 && pads.count && w.padding == EXPLICIT; side++)
      w.pads[axis][side] = pads.items[side * (w.rank - 2) + axis - 2];
  }
  return w;
}

static OnnxWindow read_sliding_window(Importer *im, const Val *weights) {
  OnnxWindow w = read_window(im, weights);
  for (int axis = 2; axis < w.rank && (w.padding == SAME_UPPER || w.padding == SAME_LOWER);
       axis++) {
    int64_t left_over =
        w.stride[axis] == 1 ? 1 : (fixed_at(im, input(im, 0), axis) - 1) % w.stride[axis] + 1;
    share_padding(&w, axis, span(&w, axis) > left_over ? span(&w, axis) - left_over : 0);
  }
  return w;
}

static bool is_even(const OnnxWindow *w, int axis) {
  return w->pads[axis][0] == w->pads[axis][1] && w->pads[axis][0] >= 0;
}

static GraphNode window_node(GraphOp op, const OnnxWindow *w) {
  GraphNode node = graph_node_defaults(op);
  for (int axis = 2; axis < w->rank; axis++) {
    node.stride[axis - 2] = w->stride[axis];
    memcpy(node.padding[axis - 2], w->pads[axis], sizeof node.padding[0]);
    (op == GRAPH_CONV2D ? node.dilation : node.kernel)[axis - 2] =
        (op == GRAPH_CONV2D ? w->dilation : w->kernel)[axis];
  }
  return node;
}

static Val convolve(Importer *im, Val x, Val weights, OnnxWindow w) {
  if (!is_even(&w, 2) || !is_even(&w, 3)) {
    x = pad(im, x, w.pads, 0);
    memset(w.pads, 0, sizeof w.pads);
  }
  GraphNode node = window_node(GRAPH_CONV2D, &w);
  node.groups = int_attribute(im, "group", 1);
  Val y = emit(im, node,
               OPERANDS(unsqueeze(im, x, 3, 4 - w.rank), unsqueeze(im, weights, 3, 4 - w.rank)));
  if (w.rank == 3) y = squeeze(im, y, 3);
  return has_input(im, 2) ? OP(ADD, y, unsqueeze(im, input(im, 2), 1, w.rank - 2)) : y;
}

static Val convolution(Importer *im) {
  Val weights = input(im, 1);
  return convolve(im, input(im, 0), weights, read_sliding_window(im, &weights));
}

// A convolution with the weights turned round, over the input with zeros between its elements.
static Val transposed_convolution(Importer *im) {
  Val x = input(im, 0), weights = input(im, 1);
  OnnxWindow w = read_window(im, &weights);
  int64_t extra[MAX_RANK], wanted[MAX_RANK];
  read_each_axis(im, "output_padding", w.rank, 0, extra);
  read_each_axis(im, "output_shape", w.rank, 0, wanted);
  for (int axis = 2; axis < w.rank; axis++) {
    Shape spread = shape_of(im, x);
    spread.at[axis] = size_op(im, GRAPH_MUL, spread.at[axis], fixed(w.stride[axis]));
    x = reshape(im, pad_axis(im, unsqueeze(im, x, axis + 1, 1), axis + 1, 0, w.stride[axis] - 1, 0),
                spread);
    int64_t surplus = span(&w, axis) + extra[axis] - w.stride[axis];
    if (wanted[axis]) surplus += fixed_at(im, x, axis) - wanted[axis];
    if (wanted[axis] || w.padding == SAME_UPPER || w.padding == SAME_LOWER)
      share_padding(&w, axis, surplus);
    if (surplus < 0 && wanted[axis]) w.pads[axis][0] = 0, w.pads[axis][1] = surplus;
    w.pads[axis][0] = span(&w, axis) - 1 - w.pads[axis][0];
    w.pads[axis][1] = span(&w, axis) + extra[axis] - w.stride[axis] - w.pads[axis][1];
    w.stride[axis] = 1;
    weights = flip(im, weights, axis);
  }
  Shape own = shape_of(im, weights);
  Size groups = fixed(int_attribute(im, "group", 1)), each = size_quotient(im, own.at[0], groups);
  weights = reshape(im, weights,
                    (Shape){4, {groups, each, own.at[1], size_product(im, own, 2, own.rank)}});
  own.at[0] = size_op(im, GRAPH_MUL, groups, own.at[1]);
  own.at[1] = each;
  return convolve(im, x, reshape(im, PERMUTE(weights, 0, 2, 1, 3), own), w);
}

// Under ceil_mode the last window may hang over, but must start before the padding at the end.
static Val pool_axis(Importer *im, GraphOp op, Val x, const OnnxWindow *w, int axis,
                     long double fill) {
  int64_t n = fixed_at(im, x, axis), stride = w->stride[axis];
  int64_t room = n + w->pads[axis][0] + w->pads[axis][1] - span(w, axis);
  int64_t count = room < 0 ? 0 : room / stride + 1;
  x = pad_axis(im, x, axis, w->pads[axis][0], w->pads[axis][1], fill);
  if (int_attribute(im, "ceil_mode", 0) && w->padding == EXPLICIT && room > -stride &&
      room % stride && count * stride < n + w->pads[axis][0])
    x = pad_axis(im, x, axis, 0, count++ * stride - room, op == GRAPH_MAX ? fill : 0);
  REQUIRE(count > 0, "its window is larger than its input");
  Val at = OP(ADD, OP(MUL, ramp(im, fixed(count), 1), number(stride)),
              OP(MUL, ramp(im, fixed(w->kernel[axis]), 0), number(w->dilation[axis])));
  return reduce(im, op, ALONG(GATHER, axis, x, at), 2u << axis, false);
}

static Val pool(Importer *im) {
  Val x = input(im, 0);
  REQUIRE(ATTRIBUTE("kernel_shape", INTS), "it has no kernel_shape");
  OnnxWindow w = read_sliding_window(im, NULL);
  bool is_mean = im->op == GRAPH_AVGPOOL2D,
       counts_pads = is_mean && int_attribute(im, "count_include_pad", 0);
  if (!is_mean) ATTRIBUTE("storage_order", INT); // of the indices, which are refused
  bool is_ours = w.rank == 4 && !int_attribute(im, "ceil_mode", 0);
  for (int axis = 2; axis < w.rank; axis++)
    is_ours &= is_even(&w, axis) && w.dilation[axis] == 1 &&
               w.pads[axis][0] < (counts_pads ? 1 : w.kernel[axis]);
  if (is_ours) return emit(im, window_node(im->op, &w), &x, 1);

  DType dtype = dtype_of(im, x);
  if (is_mean && dtype != DT_F64) x = cast(im, x, DT_F32);
  Val counts = number(1);
  for (int axis = 2; axis < w.rank; axis++) {
    Shape line = shape_of(im, x);
    for (int i = 0; i < w.rank; i++) line.at[i] = i == axis ? line.at[i] : fixed(1);
    x = pool_axis(im, is_mean ? GRAPH_SUM : GRAPH_MAX, x, &w, axis, is_mean ? 0 : lowest_of(dtype));
    if (is_mean)
      counts =
          OP(MUL, counts,
             pool_axis(im, GRAPH_SUM, full(im, dtype_of(im, x), 1, line), &w, axis, counts_pads));
  }
  return is_mean ? cast(im, OP(DIV, x, counts), dtype) : x;
}

static Val global_pool(Importer *im) {
  int rank = rank_of(im, input(im, 0));
  REQUIRE(rank >= 2, "its input has rank %d", rank);
  return reduce(im, im->op, input(im, 0), axes_from(2, rank), true);
}

const Operator window_operators[] = {{"Conv", .convert = convolution},
                                     {"ConvTranspose", .convert = transposed_convolution},
                                     {"MaxPool", pool, .op = GRAPH_MAXPOOL2D},
                                     {"AveragePool", pool, .op = GRAPH_AVGPOOL2D},
                                     {"GlobalMaxPool", global_pool, .op = GRAPH_MAX},
                                     {"GlobalAveragePool", global_pool, .op = GRAPH_MEAN},
                                     {0}};
