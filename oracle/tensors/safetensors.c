// The safetensors format: the length of a header, that header as JSON, and then the tensors' bytes,
// row-major and little-endian.
#include <jansson.h>
#include <string.h>

#include "oracle/tensors/tensor_file.h"

enum { MAX_HEADER_BYTES = 100000000 }; // the format's own limit

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the bytes are copied as they are");

// The format spells our dtypes as we do, in capitals, but writes F8_E4M3 for f8e4m3.
static bool read_dtype(const json_t *entry, DType *out, Error *err) {
  const char *name = json_string_value(json_object_get(entry, "dtype"));
  for (*out = 0; name && *out < (DType)DTYPE_COUNT; ++*out) {
    const DTypeInfo *info = &dtype_info[*out];
    if (info->storage_bits ? info->storage_bits == 8 && !strncmp(name, "F8_", 3) &&
                                 !strcasecmp(name + 3, info->name + 2)
                           : !strcasecmp(name, info->name))
      return true;
  }
  return error_set(err, ERROR_INVALID, "its dtype '%.40s' is not supported", name ? name : "");
}

static bool read_shape(const json_t *entry, TensorType *type, Error *err) {
  const json_t *shape = json_object_get(entry, "shape");
  if (json_array_size(shape) > MAX_RANK)
    return error_set(err, ERROR_INVALID, "its rank is past the limit of %d", MAX_RANK);
  bool is_valid = json_is_array(shape);
  for (type->rank = 0; type->rank < (int)json_array_size(shape); type->rank++) {
    const json_t *size = json_array_get(shape, type->rank);
    type->shape[type->rank] = json_integer_value(size);
    is_valid &= json_is_integer(size) && json_integer_value(size) >= 0;
  }
  return is_valid ? tensor_type_is_storable(type, err)
                  : error_set(err, ERROR_INVALID, "its shape is not a list of sizes");
}

static bool read_entry(const json_t *entry, const char *data, size_t length, Arena *arena,
                       Tensor *out, Error *err) {
  TensorType type = {0};
  json_int_t begin, end;
  if (!read_dtype(entry, &type.dtype, err) || !read_shape(entry, &type, err)) return false;
  size_t size = tensor_type_bytes(&type);
  if (json_unpack(json_object_get(entry, "data_offsets"), "[II!]", &begin, &end) != 0 ||
      begin < 0 || end < begin || (size_t)(end - begin) != size)
    return error_set(err, ERROR_INVALID, "its data_offsets do not span the %zu bytes of %s", size,
                     tensor_type_text(&type).text);
  if ((size_t)end > length) return error_set(err, ERROR_INVALID, "the file is truncated");
  *out = (Tensor){.type = type, .data = arena_copy(arena, data + begin, size, 1)};
  for (size_t i = 0; type.dtype == DT_BOOL && i < size; i++)
    tensor_set_bits(out, (int64_t)i, tensor_bits(out, (int64_t)i) != 0);
  return true;
}

bool safetensors_parse(const void *bytes, size_t length, const char *key, Arena *arena, Tensor *out,
                       Error *err) {
  uint64_t header_length = UINT64_MAX;
  if (length >= sizeof header_length) memcpy(&header_length, bytes, sizeof header_length);
  if (header_length > MAX_HEADER_BYTES || header_length > length - sizeof header_length)
    return error_set(err, ERROR_INVALID, "not a safetensors file, or a truncated one");
  const char *text = (const char *)bytes + sizeof header_length;
  json_error_t problem;
  json_auto_t *header = json_loadb(text, header_length, JSON_REJECT_DUPLICATES, &problem);
  if (!header) return error_set(err, ERROR_INVALID, "its header is not JSON: %s", problem.text);
  json_object_del(header, "__metadata__");

  SCOPED(Arena) scratch = {0};
  TextList keys = {0};
  const char *name;
  json_t *entry;
  json_object_foreach (header, name, entry) LIST_PUSH(&scratch, &keys, name);
  int index = tensor_key_find(&keys, key, &scratch, err);
  if (index < 0 || !keys.items) return false;
  return read_entry(json_object_get(header, keys.items[index]), text + header_length,
                    length - sizeof header_length - header_length, arena, out, err) ||
         error_prefix(err, "%s", keys.items[index]);
}
