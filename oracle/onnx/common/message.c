#include "oracle/onnx/common/message.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/compiler/options.h"
#include "engine/os/file.h"
#include "engine/os/path.h"
#include "oracle/onnx/common/dtype.h"
#include "oracle/onnx/common/onnx.h"

enum { MOST_STACK_BYTES = 1 << 18 };

typedef struct {
  Arena *arena;
  uintptr_t top;
} Unpacking;

// protobuf-c recurses once a nested message with no limit, and allocates at each level.
static void *allocate(void *context, size_t size) {
  const Unpacking *unpacking = context;
  if (unpacking->top - (uintptr_t)__builtin_frame_address(0) > MOST_STACK_BYTES) return NULL;
  return arena_alloc(unpacking->arena, size, 1);
}

static void keep(void *context, void *memory) { (void)context, (void)memory; }

void *onnx_unpack(const ProtobufCMessageDescriptor *kind, const void *bytes, size_t size,
                  Arena *arena, Error *err) {
  Unpacking unpacking = {arena, (uintptr_t)__builtin_frame_address(0)};
  void *message = protobuf_c_message_unpack(kind, &(ProtobufCAllocator){allocate, keep, &unpacking},
                                            size, bytes);
  if (!message)
    error_set(err, ERROR_INVALID,
              "this is not an ONNX %s: it is truncated, damaged or nested too deeply",
              kind->short_name);
  return message;
}

bool onnx_newer_field(const ProtobufCMessage *message, uint32_t tag, unsigned *next,
                      ProtobufCBinaryData *out) {
  while (*next < message->n_unknown_fields) {
    const ProtobufCMessageUnknownField *field = &message->unknown_fields[(*next)++];
    if (field->tag != tag || field->wire_type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) continue;
    // protobuf-c has checked the varint of the length, and left it in front of the bytes.
    size_t prefix = 1;
    while (prefix < field->len && field->data[prefix - 1] & 0x80) prefix++;
    *out = (ProtobufCBinaryData){field->len - prefix, field->data + prefix};
    return true;
  }
  return false;
}

bool onnx_dtype(int32_t type, DType *dtype, Error *err) {
  if (onnx_type_to_dtype(type, dtype)) return true;
  return onnx_type_name(type)
             ? error_set(err, ERROR_UNSUPPORTED, "the dtype %s is not supported",
                         onnx_type_name(type))
             : error_set(err, ERROR_UNSUPPORTED, "dtype number %d is not supported", type);
}

// ONNX packs two values of four bits to a byte, the first in its low bits.
static bool is_packed(DType dtype) { return dtype_info[dtype].storage_bits == 4; }

size_t onnx_tensor_bytes(const TensorType *type) {
  size_t bytes = tensor_type_bytes(type);
  return is_packed(type->dtype) ? (bytes + 1) / 2 : bytes;
}

void *onnx_tensor_packed(const Tensor *tensor, Arena *arena) {
  if (!is_packed(tensor->type.dtype)) return tensor->data;
  uint8_t *bytes = ARENA_NEW(arena, uint8_t, onnx_tensor_bytes(&tensor->type));
  for (int64_t i = 0; i < tensor_type_elements(&tensor->type); i++)
    bytes[i / 2] |= (tensor_bits(tensor, i) & 0xf) << i % 2 * 4;
  return bytes;
}

static void unpack_nibbles(Tensor *tensor, Arena *arena) {
  const uint8_t *bytes = tensor->data;
  *tensor = tensor_new(arena, &tensor->type);
  for (int64_t i = 0; i < tensor_type_elements(&tensor->type); i++)
    tensor_set_bits(tensor, i, bytes[i / 2] >> i % 2 * 4 & 0xf);
}

static const char *external_entry(const Onnx__TensorProto *proto, const char *key) {
  for (size_t i = 0; i < proto->n_external_data; i++)
    if (proto->external_data[i]->key && strcmp(proto->external_data[i]->key, key) == 0)
      return proto->external_data[i]->value;
  return NULL;
}

// In Hugging Face's cache, each file under REPOSITORY/snapshots/REVISION is a link to one in
// REPOSITORY/blobs. The link itself has to be in the model's folder.
static bool is_cached_blob(const char *folder, const char *path, Arena *arena) {
  const char *home = path_resolved(folder, arena),
             *link_folder = path_resolved(path_folder(path, arena), arena);
  const char *target = path_resolved(path, arena);
  if (!home || !link_folder || !target) return false;
  if (strcmp(link_folder, home) != 0 && !path_is_inside(link_folder, home)) return false;
  for (const char *at = home; (at = strstr(at, "/snapshots/")); at++)
    if (strcmp(path_folder(target, arena),
               arena_printf(arena, "%.*s/blobs", (int)(at - home), home)) == 0)
      return true;
  return false;
}

static bool map_inside(const char *folder, const char *location, Arena *arena, FileContents *out,
                       Error *err) {
  if (!folder || !location || *location == '/')
    return error_set(err, ERROR_INVALID, "its external data is not in the model's folder");
  const char *path = path_from(folder, location, arena);
  if (!path_resolved(path, arena))
    return error_set(err, ERROR_INVALID, "cannot find its external data '%s': %s", location,
                     strerror(errno));
  if (!path_is_inside(path, folder) && !is_cached_blob(folder, path, arena))
    return error_set(err, ERROR_INVALID, "its external data '%s' is outside the model's folder",
                     location);
  return file_map(path, out, err);
}

static bool read_external(const Onnx__TensorProto *proto, const char *folder, Arena *arena,
                          Tensor *out, Error *err) {
  const char *location = external_entry(proto, "location");
  const char *from = external_entry(proto, "offset"), *stated = external_entry(proto, "length");
  uint64_t size = onnx_tensor_bytes(&out->type), offset = 0, length;
  if ((from && !number_parse(from, 0, INT64_MAX / 2, &offset, err)) ||
      (stated && !number_parse(stated, size, size, &length, err)))
    return error_prefix(err, "the offset or length of its external data");
  FileContents file = {0};
  if (!map_inside(folder, location, arena, &file, err)) return false;
  bool is_whole = file.length >= offset + size;
  if (is_whole) out->data = arena_copy(arena, file.bytes + offset, size, 1);
  file_unmap(&file);
  return is_whole || error_set(err, ERROR_INVALID, "its external data '%s' is truncated", location);
}

static bool read_inline(const Onnx__TensorProto *proto, Arena *arena, Tensor *out, Error *err) {
  DType dtype = out->type.dtype;
  struct {
    const void *items;
    size_t count, width;
  } field = {proto->int32_data, proto->n_int32_data, 4};
  size_t width = dtype_info[dtype].bytes, count = onnx_tensor_bytes(&out->type) / width;
#define TAKE(name, bytes) \
  field.items = proto->name, field.count = proto->n_##name, field.width = (bytes)
  if (dtype == DT_F32) TAKE(float_data, 4);
  if (dtype == DT_F64) TAKE(double_data, 8);
  if (dtype == DT_I64) TAKE(int64_data, 8);
  if (dtype == DT_U32 || dtype == DT_U64) TAKE(uint64_data, 8);
#undef TAKE
  if (proto->has_raw_data)
    field.items = proto->raw_data.data, field.count = proto->raw_data.len / width,
    field.width = width;
  if (field.count != count || proto->raw_data.len % width)
    return error_set(err, ERROR_INVALID, "it is %s, but holds %zu %s",
                     tensor_type_text(&out->type).text, field.count,
                     is_packed(dtype) ? "bytes" : "elements");
  *out = tensor_new(arena, &out->type);
  for (size_t i = 0; i < count; i++) // both are little-endian
    memcpy((char *)out->data + i * width, (const char *)field.items + i * field.width, width);
  return true;
}

bool onnx_tensor_decode(const Onnx__TensorProto *proto, const char *folder, Arena *arena,
                        Tensor *out, Error *err) {
  if (proto->n_dims > MAX_RANK)
    return error_set(err, ERROR_UNSUPPORTED, "its rank is %zu, and the limit is %d", proto->n_dims,
                     MAX_RANK);
  *out = (Tensor){.type.rank = (int)proto->n_dims};
  double elements = 1;
  for (int axis = 0; axis < out->type.rank; axis++) {
    int64_t size = out->type.shape[axis] = proto->dims[axis];
    if (size < 0) return error_set(err, ERROR_INVALID, "it has an axis of size %" PRId64, size);
    if (size) elements *= (double)size;
  }
  if (elements > MAX_STORED_ELEMENTS)
    return error_set(err, ERROR_INVALID, "it has more than the limit of %" PRId64 " elements",
                     MAX_STORED_ELEMENTS);
  bool is_external = proto->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
  if (!onnx_dtype(proto->data_type, &out->type.dtype, err) ||
      !(is_external ? read_external(proto, folder, arena, out, err)
                    : read_inline(proto, arena, out, err)))
    return false;
  if (is_packed(out->type.dtype)) unpack_nibbles(out, arena);
  for (int64_t i = 0; out->type.dtype == DT_BOOL && i < tensor_type_elements(&out->type); i++)
    tensor_set_bits(out, i, tensor_bits(out, i) != 0);
  return true;
}

bool onnx_tensor_read(const char *path, DType wanted, Arena *arena, Tensor *out, Error *err) {
  FileContents file;
  if (!file_read_whole(path, MAX_ONNX_BYTES, &file, err)) return false;
  const Onnx__TensorProto *proto =
      onnx_unpack(&onnx__tensor_proto__descriptor, file.bytes, file.length, arena, err);
  free(file.bytes);
  if (!proto || !onnx_tensor_decode(proto, NULL, arena, out, err))
    return error_prefix(err, "%s", path);
  if (wanted == DT_BF16 && out->type.dtype == DT_U16) out->type.dtype = DT_BF16;
  return true;
}
