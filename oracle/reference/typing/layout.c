#include "oracle/reference/typing/layout.h"

#include <inttypes.h>

Layout layout_of(const GraphNode *input, const TensorType *type) {
  Layout layout = {.offset = input->offset};
  int64_t row_major = 1, length = 1;
  for (int axis = type->rank - 1; axis >= 0; axis--) {
    layout.strides[axis] = input->strides.count ? input->strides.items[axis] : row_major;
    if (type->shape[axis] <= 1) continue;
    row_major *= type->shape[axis];
    int64_t whole = layout.strides[axis] * type->shape[axis];
    if (whole > length) length = whole;
  }
  // An empty input with no layout is sent as no bytes.
  bool is_empty = !tensor_type_elements(type) && !input_has_layout(input);
  layout.storage = is_empty ? 0 : layout.offset + length;
  return layout;
}

// Goes through the axes from the smallest stride up. Each must step past all those before it.
static bool check_overlap(const TypingStep *s, const TensorType *type) {
  const int64_t *strides = s->node->strides.items;
  bool is_done[MAX_RANK] = {0};
  for (int64_t spanned = 1;;) {
    int next = -1;
    for (int axis = 0; axis < type->rank; axis++)
      if (!is_done[axis] && type->shape[axis] > 1 && (next < 0 || strides[axis] < strides[next]))
        next = axis;
    if (next < 0) return true;
    if (strides[next] == 0)
      return typing_reject(
          s, "axis %d has stride 0; to broadcast, give it size 1 and expand the input", next);
    if (strides[next] < spanned)
      return typing_reject(
          s, "axis %d has stride %" PRId64 ", but the axes inside it span %" PRId64 " elements",
          next, strides[next], spanned);
    spanned += (type->shape[next] - 1) * strides[next];
    is_done[next] = true;
  }
}

bool typing_layout(const TypingStep *s, const TensorType *type) {
  const GraphNode *node = s->node;
  if (node->offset < 0 || node->offset >= MAX_STORED_ELEMENTS)
    return typing_reject(s, "the offset is %" PRId64 ", but must be at least 0 and below 2^28",
                         node->offset);
  if (!node->strides.count) return true;
  if (node->strides.count != type->rank)
    return typing_reject(s, "%s needs one stride an axis, but has %d", tensor_type_text(type).text,
                         node->strides.count);
  for (int axis = 0; axis < type->rank; axis++) {
    int64_t stride = node->strides.items[axis];
    if (node->shape.items[axis].value != NO_VALUE)
      return typing_reject(s, "strides need a shape of numbers, but axis %d has a name", axis);
    if (stride < 0 || stride > MAX_STORED_ELEMENTS)
      return typing_reject(s, "axis %d has stride %" PRId64 ", but a stride is 0 to 2^28", axis,
                           stride);
  }
  return check_overlap(s, type) &&
         (layout_of(node, type).storage <= MAX_STORED_ELEMENTS ||
          typing_reject(s, "the layout's storage is past the limit of 2^28 elements"));
}
