// The rules for convolutions and pools.
#include <inttypes.h>

#include "oracle/reference/typing/typing.h"

static const char *const SPATIAL_NAMES[] = {NULL, "L", "H, W", "D, H, W"};

static bool check_argument(const TypingStep *s, const char *name, int64_t value, int64_t least) {
  return (value >= least && value <= MAX_STEP) ||
         typing_reject(s, "%s is %" PRId64 ", but must be %" PRId64 " to 2^31", name, value, least);
}

static bool check_arguments(const TypingStep *s, const Window *window, int i, Extent size) {
  if (!check_argument(s, "kernel", window->kernel[i], 1) ||
      !check_argument(s, "stride", window->stride[i], 1) ||
      !check_argument(s, "dilation", window->dilation[i], 1) ||
      !check_argument(s, "padding", window->before[i], 0) ||
      !check_argument(s, "padding", window->after[i], 0))
    return false;
  int64_t widest = window->before[i] > window->after[i] ? window->before[i] : window->after[i];
  if (graph_op_is(s->node->op, IS_POOL) && widest >= window->kernel[i])
    return typing_reject(s, "padding %" PRId64 " is not less than the kernel", widest);
  if (graph_op_is(s->node->op, IS_POOL | IS_TRANSPOSED) && size.value == 0)
    return typing_reject(s, "axis %d is empty", 2 + i);
  return !size.polynomial || window->stride[i] == 1 ||
         typing_reject(s, "symbolic axis %d needs stride 1", 2 + i);
}

// Turns the image's size along one of its spatial axes into the number of windows.
static bool count_windows(const TypingStep *s, const Window *window, int i, Extent *size) {
  int64_t reach = window->dilation[i] * (window->kernel[i] - 1) + 1;
  int64_t gain = window->before[i] + window->after[i] - reach;
  if (size->value + gain < 0)
    return typing_reject(s, "a window of %" PRId64 " does not fit axis %d", reach, 2 + i);
  if (size->polynomial) return typing_combine(s, GRAPH_ADD, *size, extent_literal(gain + 1), size);
  size->value = (size->value + gain) / window->stride[i] + 1;
  return true;
}

// The inverse of that, where `output_padding` says which of the sizes with as many windows is
// meant.
static bool count_covered(const TypingStep *s, const Window *window, int i, Extent *size) {
  int64_t extra = s->node->output_padding[i], stride = window->stride[i];
  if (extra < 0 || (extra >= stride && extra >= window->dilation[i]))
    return typing_reject(
        s, "output_padding is %" PRId64 ", but must be from 0 and below the stride or the dilation",
        extra);
  int64_t reach = window->dilation[i] * (window->kernel[i] - 1) + 1;
  int64_t gain = reach - stride + extra - window->before[i] - window->after[i];
  return typing_combine(s, GRAPH_MUL, *size, extent_literal(stride), size) &&
         typing_combine(s, GRAPH_ADD, *size, extent_literal(gain), size) &&
         (size->value > 0 || typing_reject(s, "the padding leaves nothing of axis %d", 2 + i));
}

// Takes the kernel from the weights, and gives the result's channels.
static bool describe_convolution(const TypingStep *s, Window *window, Extent *channels) {
  const SymbolicShape *x = &s->in[0]->shape, *w = &s->in[1]->shape;
  bool is_transposed = graph_op_is(s->node->op, IS_TRANSPOSED);
  int64_t groups = window->groups = s->node->groups;
  if (w->rank != x->rank)
    return typing_reject(s, "the weights need rank %d: [%s / groups, the kernel...]", x->rank,
                         is_transposed ? "C, O" : "O, C");
  if (groups < 1) return typing_reject(s, "groups is %" PRId64 ", but must be at least 1", groups);
  if (groups > 1 && (w->sizes[0].polynomial || w->sizes[0].value % groups))
    return typing_reject(s, "%s must be a literal multiple of %" PRId64 " groups",
                         is_transposed ? "C" : "O", groups);
  Extent in_all_groups;
  if (!extent_combine(&s->p->arena, GRAPH_MUL, w->sizes[1], extent_literal(groups),
                      &in_all_groups) ||
      in_all_groups.overflows ||
      !extent_equal(is_transposed ? w->sizes[0] : in_all_groups, x->sizes[1]))
    return typing_reject(s, "the channels do not match, in %" PRId64 " groups", groups);
  *channels = is_transposed ? in_all_groups : w->sizes[0];
  for (int i = 0; i < window->rank; i++) {
    if (w->sizes[2 + i].polynomial) return typing_reject(s, "the kernel's size must be a literal");
    window->kernel[i] = w->sizes[2 + i].value;
  }
  return true;
}

bool typing_window(const TypingStep *s) {
  const GraphNode *node = s->node;
  SymbolicShape shape = s->in[0]->shape;
  Window window = {.rank = graph_window_rank(node->op)};
  if (shape.rank != 2 + window.rank)
    return typing_reject(s, "the image needs rank %d: [N, C, %s]", 2 + window.rank,
                         SPATIAL_NAMES[window.rank]);
  for (int i = 0; i < window.rank; i++) {
    window.kernel[i] = node->kernel[i], window.stride[i] = node->stride[i],
    window.dilation[i] = node->dilation[i];
    window.before[i] = node->padding[i][0], window.after[i] = node->padding[i][1];
  }
  bool is_pool = graph_op_is(node->op, IS_POOL),
       is_transposed = graph_op_is(node->op, IS_TRANSPOSED);
  if (!is_pool && !describe_convolution(s, &window, &shape.sizes[1])) return false;
  for (int i = 0; i < window.rank; i++)
    if (!check_arguments(s, &window, i, shape.sizes[2 + i]) ||
        !(is_transposed ? count_covered : count_windows)(s, &window, i, &shape.sizes[2 + i]))
      return false;
  FlatNode *x = s->in[0]->node;
  if (is_pool) return typing_define(s, &shape, compose_pool(s->p, node->op, x, &window));
  TensorType type = typing_concrete(&shape, x->type.dtype);
  return typing_define(s, &shape,
                       is_transposed
                           ? compose_conv_transpose(s->p, x, s->in[1]->node, &window, &type)
                           : compose_conv(s->p, x, s->in[1]->node, &window));
}
