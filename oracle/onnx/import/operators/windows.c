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
  SUPPORT(!weights || w.rank <= 2 + MAX_WINDOW_RANK,
          "convolutions over more than three axes are not supported");
  REQUIRE(!weights || rank_of(im, *weights) == w.rank, "its weights and its input differ in rank");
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

static GraphNode window_node(Importer *im, GraphOp op, const OnnxWindow *w) {
  GraphNode node = graph_node_defaults(graph_window_op(op, w->rank - 2));
  bool is_pool = graph_op_is(op, IS_POOL);
  for (int axis = 2; axis < w->rank; axis++) {
    node.stride[axis - 2] = w->stride[axis];
    (is_pool ? node.kernel : node.dilation)[axis - 2] = (is_pool ? w->kernel : w->dilation)[axis];
    for (int side = 0; side < 2; side++)
      node.padding[axis - 2][side] = w->pads[axis][side] > 0 ? w->pads[axis][side] : 0;
  }
  if (!is_pool) node.groups = int_attribute(im, "group", 1);
  return node;
}

// Our ops take no negative padding. It crops the input of a convolution, so `sign` is 1 there, and
// it extends the result of a transposed one.
static Val apply_negative_pads(Importer *im, Val x, const OnnxWindow *w, int sign) {
  int64_t widths[MAX_RANK][2] = {0};
  for (int axis = 2; axis < w->rank; axis++)
    for (int side = 0; side < 2; side++)
      if (w->pads[axis][side] < 0) widths[axis][side] = sign * w->pads[axis][side];
  return pad(im, x, widths, 0);
}

// Makes the size that a symbolic axis has after a window, so that size_at finds it.
static void note_size(Importer *im, Val x, int axis, int64_t gain) {
  size_op(im, GRAPH_ADD, size_at(im, x, axis), fixed(gain));
}

Val convolve(Importer *im, Val x, Val weights) {
  OnnxWindow w = read_sliding_window(im, &weights);
  for (int axis = 2; axis < w.rank; axis++)
    note_size(im, x, axis, w.pads[axis][0] + w.pads[axis][1] - span(&w, axis) + 1);
  return emit(im, window_node(im, GRAPH_CONV1D, &w),
              OPERANDS(apply_negative_pads(im, x, &w, 1), weights));
}

static Val with_bias(Importer *im, Val y) {
  return has_input(im, 2) ? OP(ADD, y, unsqueeze(im, input(im, 2), 1, rank_of(im, y) - 2)) : y;
}

static Val convolution(Importer *im) {
  return with_bias(im, convolve(im, input(im, 0), input(im, 1)));
}

static Val transposed_convolution(Importer *im) {
  Val x = input(im, 0), weights = input(im, 1);
  OnnxWindow w = read_window(im, &weights);
  int64_t extra[MAX_RANK] = {0}, wanted[MAX_RANK] = {0};
  read_each_axis(im, "output_padding", w.rank, 0, extra);
  read_each_axis(im, "output_shape", w.rank, 0, wanted);
  for (int axis = 2; axis < w.rank; axis++) {
    int64_t gain = span(&w, axis) + extra[axis] - w.stride[axis], surplus = gain;
    if (wanted[axis])
      surplus +=
          size_op(im, GRAPH_MUL, fixed(fixed_at(im, x, axis)), fixed(w.stride[axis])).number -
          wanted[axis];
    if (wanted[axis] || w.padding == SAME_UPPER || w.padding == SAME_LOWER)
      share_padding(&w, axis, surplus);
    if (surplus < 0 && wanted[axis]) w.pads[axis][0] = 0, w.pads[axis][1] = surplus;
    note_size(im, x, axis, gain - w.pads[axis][0] - w.pads[axis][1]);
    if (extra[axis] >= w.stride[axis] && extra[axis] >= w.dilation[axis])
      w.pads[axis][1] -= extra[axis], extra[axis] = 0;
  }
  GraphNode node = window_node(im, GRAPH_CONV_TRANSPOSE1D, &w);
  memcpy(node.output_padding, extra + 2, sizeof node.output_padding);
  return with_bias(im, apply_negative_pads(im, emit(im, node, OPERANDS(x, weights)), &w, -1));
}

// Under ceil_mode the last window may hang over, but must start before the padding at the end.
static int64_t overhang(Importer *im, const OnnxWindow *w, int axis) {
  if (!int_attribute(im, "ceil_mode", 0) || w->padding != EXPLICIT || w->stride[axis] == 1)
    return 0;
  int64_t n = fixed_at(im, input(im, 0), axis), stride = w->stride[axis];
  int64_t room = n + w->pads[axis][0] + w->pads[axis][1] - span(w, axis);
  int64_t next_start = room < 0 ? 0 : (room / stride + 1) * stride;
  return room > -stride && room % stride && next_start < n + w->pads[axis][0] ? next_start - room
                                                                              : 0;
}

// Turns the axis `at` of x into two: the windows along the image's `axis`, and their taps.
static Val unfold(Importer *im, Val x, int at, const OnnxWindow *w, int axis, long double fill,
                  long double past_end) {
  x = pad_axis(im, x, at, w->pads[axis][0], w->pads[axis][1], fill);
  x = pad_axis(im, x, at, 0, overhang(im, w, axis), past_end);
  int64_t room = fixed_at(im, x, at) - span(w, axis), stride = w->stride[axis];
  REQUIRE(room >= 0, "its window is larger than its input");
  Val starts = OP(MUL, ramp(im, fixed(room / stride + 1), 1), number(stride));
  Val taps = OP(MUL, ramp(im, fixed(w->kernel[axis]), 0), number(w->dilation[axis]));
  return ALONG(GATHER, at, x, OP(ADD, starts, taps));
}

static Val window_maxima(Importer *im, Val x, const OnnxWindow *w) {
  long double lowest = lowest_of(dtype_of(im, x));
  for (int axis = 2; axis < w->rank; axis++)
    x = reduce(im, GRAPH_MAX, unfold(im, x, axis, w, axis, lowest, lowest), 2u << axis, false);
  return x;
}

// Gives [batch, channels, the windows..., all the taps of one].
static Val window_taps(Importer *im, Val x, const OnnxWindow *w, long double fill) {
  x = unsqueeze(im, x, w->rank, 1);
  for (int axis = 2; axis < w->rank; axis++) {
    x = unfold(im, x, axis, w, axis, fill, fill);
    int64_t order[MAX_RANK];
    int rank = rank_of(im, x);
    for (int i = 0; i < rank; i++) order[i] = i == rank - 1 ? axis + 1 : i + (i > axis);
    x = with_axes(im, GRAPH_PERMUTE, x, order, rank);
    Shape merged = shape_of(im, x);
    merged.at[rank - 2] = size_product(im, merged, rank - 2, rank);
    merged.rank--;
    x = reshape(im, x, merged);
  }
  return x;
}

// A window's taps are summed in one reduction, so that its bound holds for every order.
static Val window_sums(Importer *im, Val x, const OnnxWindow *w) {
  return reduce(im, GRAPH_SUM, window_taps(im, x, w, 0), 1u << w->rank, false);
}

// The place of each element in the flattened input. Only the axes of the image can be in the order
// of columns.
static Val flat_places(Importer *im, Val x, bool by_columns) {
  Shape own = shape_of(im, x);
  Val places = ramp(im, size_product(im, own, 0, own.rank), 0);
  if (!by_columns) return reshape(im, places, own);
  Shape turned = own;
  int64_t order[MAX_RANK] = {0, 1};
  for (int axis = 2; axis < own.rank; axis++) {
    order[axis] = own.rank + 1 - axis;
    turned.at[axis] = own.at[order[axis]];
  }
  return with_axes(im, GRAPH_PERMUTE, reshape(im, places, turned), order, own.rank);
}

// Of equal maxima the first counts. If that is padding, then every tap is the lowest value, and the
// first one inside the image counts.
static Val places_of_maxima(Importer *im, Val x, const OnnxWindow *w, bool by_columns) {
  Val places = window_taps(im, flat_places(im, x, by_columns), w, -1);
  Val taps = window_taps(im, x, w, lowest_of(dtype_of(im, x)));
  Val picks[] = {taps, OP(GE, places, number(0))};
  for (int i = 0; i < 2; i++)
    picks[i] = gather_elements(im, places, unsqueeze(im, ALONG(ARGMAX, -1, picks[i]), w->rank, 1),
                               w->rank);
  return squeeze(im, OP(WHERE, OP(LT, picks[0], number(0)), picks[1], picks[0]), w->rank);
}

static Val window_counts(Importer *im, const OnnxWindow *w, bool counts_pads) {
  Val counts = full(im, DT_I64, 1, (Shape){0});
  for (int axis = 2; axis < w->rank; axis++) {
    Val ones = full(im, DT_I64, 1, (Shape){1, {size_at(im, input(im, 0), axis)}});
    Val line = reduce(im, GRAPH_SUM, unfold(im, ones, 0, w, axis, counts_pads, 0), 1u << 1, false);
    counts = OP(MUL, counts, unsqueeze(im, line, 1, w->rank - 1 - axis));
  }
  return counts;
}

static OnnxWindow read_pool_window(Importer *im) {
  REQUIRE(ATTRIBUTE("kernel_shape", INTS), "it has no kernel_shape");
  return read_sliding_window(im, NULL);
}

// Our pools have no dilation, keep their padding below the kernel, and leave it out of a mean. So
// padding that counts is made part of the image.
static bool is_our_pool(Importer *im, const OnnxWindow *w, bool counts_pads, OnnxWindow *ours) {
  bool fits = w->rank <= 2 + MAX_WINDOW_RANK;
  *ours = *w;
  for (int axis = 2; axis < w->rank; axis++) {
    const int64_t *given = w->pads[axis];
    int64_t *pads = ours->pads[axis], extra = overhang(im, w, axis), most = w->kernel[axis] - 1;
    pads[0] = counts_pads ? 0 : given[0];
    pads[1] = (counts_pads ? 0 : given[1]) + extra;
    Size size = size_at(im, input(im, 0), axis);
    fits &= w->dilation[axis] == 1 && given[0] >= 0 && given[1] >= 0 && pads[0] <= most &&
            pads[1] <= most &&
            (size.value != NO_VALUE || size.number + given[0] + given[1] + extra > most);
  }
  return fits;
}

static Val pool(Importer *im) {
  Val x = input(im, 0);
  const OnnxWindow w = read_pool_window(im);
  bool is_mean = im->op == GRAPH_AVGPOOL1D,
       counts_pads = is_mean && int_attribute(im, "count_include_pad", 0);
  bool by_columns = !is_mean && int_attribute(im, "storage_order", 0);
  if (!is_mean && has_output(im, 1)) output(im, 1, places_of_maxima(im, x, &w, by_columns));
  OnnxWindow ours;
  if (is_our_pool(im, &w, counts_pads, &ours))
    return emit(im, window_node(im, im->op, &ours),
                OPERANDS(counts_pads ? pad(im, x, w.pads, 0) : x));
  if (!is_mean) return window_maxima(im, x, &w);
  begin_formula(im);
  Val sums = window_sums(im, widen(im, x), &w);
  Val counts = cast(im, window_counts(im, &w, counts_pads), dtype_of(im, sums));
  return cast(im, OP(DIV, sums, counts), dtype_of(im, x));
}

static long double norm_order(Importer *im) {
  long double p = im->opset < 2 ? float_attribute(im, "p", 2).literal.value
                                : (long double)int_attribute(im, "p", 2);
  REQUIRE(p > 0, "the attribute p is not positive");
  return p;
}

static Val powers_of_input(Importer *im) {
  Val x = OP(ABS, input(im, 0));
  long double p = norm_order(im);
  return p == 1 ? x : p == 2 ? OP(MUL, x, x) : OP(POW, x, number(p));
}

// The exponent is a step of the formula, since most such fractions are no float.
static Val root_of(Importer *im, Val sums) {
  long double p = norm_order(im);
  if (p == 1 || p == 2) return p == 1 ? sums : OP(SQRT, sums);
  return OP(POW, sums, OP(RECIP, full(im, dtype_of(im, sums), p, (Shape){0})));
}

static Val norm_pool(Importer *im) {
  OnnxWindow w = read_pool_window(im);
  return root_of(im, window_sums(im, powers_of_input(im), &w));
}

static Val over_image(Importer *im, GraphOp op, Val x) {
  int rank = rank_of(im, x);
  REQUIRE(rank >= 2, "its input has rank %d", rank);
  return reduce(im, op, x, axes_from(2, rank), true);
}

static Val global_pool(Importer *im) { return over_image(im, im->op, input(im, 0)); }
static Val global_norm_pool(Importer *im) {
  return root_of(im, over_image(im, GRAPH_SUM, powers_of_input(im)));
}

const Operator window_operators[] = {
    {"Conv", .convert = convolution, .is_formula = true},
    {"ConvTranspose", .convert = transposed_convolution, .is_formula = true},
    {"MaxPool", pool, .op = GRAPH_MAXPOOL1D},
    {"AveragePool", pool, .op = GRAPH_AVGPOOL1D},
    {"LpPool", .convert = norm_pool, .widens = true},
    {"GlobalMaxPool", global_pool, .op = GRAPH_MAX},
    {"GlobalAveragePool", global_pool, .op = GRAPH_MEAN},
    {"GlobalLpPool", .convert = global_norm_pool, .widens = true},
    {0}};
