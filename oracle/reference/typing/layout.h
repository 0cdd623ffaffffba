// Where an input's elements lie in its storage. A layout changes no value.
#pragma once

#include "oracle/reference/typing/typing.h"

// Counted in elements.
typedef struct {
  int64_t offset, strides[MAX_RANK];
  int64_t storage; // the length, which leaves room for a whole last step along each axis
} Layout;

bool typing_layout(const TypingStep *s, const TensorType *type);
// That of a valid input, with the defaults filled in.
Layout layout_of(const GraphNode *input, const TensorType *type);
