#include "oracle/api/tensors.h"

#include <inttypes.h>
#include <string.h>

#include "engine/graph/graph.h"

_Static_assert((int)ASSAY_MAX_RANK == (int)MAX_RANK, "shapes are copied whole");

static bool check_elements(const Tensor *tensor, Error *err) {
  const DTypeInfo *info = &dtype_info[tensor->type.dtype];
  int bits = info->kind == KIND_BOOL ? 1 : info->storage_bits;
  const uint8_t *bytes = tensor->data;
  for (int64_t i = 0, count = bits % 8 ? tensor_type_elements(&tensor->type) : 0; i < count; i++)
    if (bytes[i] >> bits)
      return error_set(err, ERROR_INVALID, "element %" PRId64 " has the byte %d, which no %s has",
                       i, bytes[i], info->name);
  return true;
}

bool api_tensor_in(const AssayTensor *given, Tensor *out, Error *err) {
  *out = (Tensor){.type.rank = given->rank, .data = given->data};
  if (!api_dtype(given->dtype, GRAPH_DTYPES, &out->type.dtype, err)) return false;
  if (given->rank < 0 || given->rank > MAX_RANK)
    return error_set(err, ERROR_INVALID, "its rank is %d, but must be 0 to %d", given->rank,
                     MAX_RANK);
  double elements = 1;
  for (int axis = 0; axis < given->rank; axis++) {
    int64_t size = out->type.shape[axis] = given->shape[axis];
    if (size < 0) return error_set(err, ERROR_INVALID, "axis %d has the size %" PRId64, axis, size);
    elements *= size ? (double)size : 1;
  }
  if (elements > MAX_STORED_ELEMENTS)
    return error_set(err, ERROR_INVALID, "%s is past the limit of 2^28 elements",
                     tensor_type_text(&out->type).text);
  return !tensor_type_elements(&out->type) ||
         (api_require(given->data, "its data", err) && check_elements(out, err));
}

AssayTensor api_tensor_out(const char *name, const Tensor *tensor) {
  AssayTensor out = {name, (AssayDType)tensor->type.dtype, tensor->type.rank, .data = tensor->data};
  memcpy(out.shape, tensor->type.shape, tensor->type.rank * sizeof *out.shape);
  return out;
}
