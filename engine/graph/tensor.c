#include "engine/graph/tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const DTypeInfo dtype_info[DTYPE_COUNT] = {DTYPES(WHOLE_ROW)};

int64_t tensor_type_elements(const TensorType *type) {
  int64_t elements = 1;
  for (int axis = 0; axis < type->rank; axis++) elements *= type->shape[axis];
  return elements;
}

size_t tensor_type_bytes(const TensorType *type) {
  return (size_t)tensor_type_elements(type) * dtype_info[type->dtype].bytes;
}

bool tensor_type_equal(const TensorType *a, const TensorType *b) {
  return a->dtype == b->dtype && a->rank == b->rank &&
         memcmp(a->shape, b->shape, a->rank * sizeof a->shape[0]) == 0;
}

TypeText tensor_type_text(const TensorType *type) {
  TypeText out;
  int used = snprintf(out.text, sizeof out.text, "%s[", dtype_info[type->dtype].name);
  for (int axis = 0; axis < type->rank; axis++)
    used += snprintf(out.text + used, sizeof out.text - used, "%s%" PRId64, axis ? ", " : "",
                     type->shape[axis]);
  snprintf(out.text + used, sizeof out.text - used, "]");
  return out;
}

Tensor tensor_new(Arena *arena, const TensorType *type) {
  return (Tensor){.type = *type, .data = arena_alloc(arena, tensor_type_bytes(type), 1)};
}

uint64_t tensor_bits(const Tensor *tensor, int64_t index) {
  switch (dtype_info[tensor->type.dtype].bytes) {
  case 1: return ((const uint8_t *)tensor->data)[index];
  case 2: return ((const uint16_t *)tensor->data)[index];
  case 4: return ((const uint32_t *)tensor->data)[index];
  default: return ((const uint64_t *)tensor->data)[index];
  }
}

void tensor_set_bits(Tensor *tensor, int64_t index, uint64_t bits) {
  switch (dtype_info[tensor->type.dtype].bytes) {
  case 1: ((uint8_t *)tensor->data)[index] = (uint8_t)bits; break;
  case 2: ((uint16_t *)tensor->data)[index] = (uint16_t)bits; break;
  case 4: ((uint32_t *)tensor->data)[index] = (uint32_t)bits; break;
  default: ((uint64_t *)tensor->data)[index] = bits; break;
  }
}

Tensor tensor_clone(const Tensor *tensor, Arena *arena) {
  Tensor copy = *tensor;
  copy.data = arena_copy(arena, tensor->data, tensor_type_bytes(&tensor->type), 1);
  return copy;
}
