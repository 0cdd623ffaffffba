// ONNX's protobuf messages, and the tensors in them.
#pragma once

#include <generated/onnx.pb-c.h>

#include "engine/graph/tensor.h"

void *onnx_unpack(const ProtobufCMessageDescriptor *kind, const void *bytes, size_t size,
                  Arena *arena, Error *err);

// The bytes of a field that the installed schema is too old to know. `*next` starts at 0, and each
// call gives the next occurrence until there is none.
bool onnx_newer_field(const ProtobufCMessage *message, uint32_t tag, unsigned *next,
                      ProtobufCBinaryData *out);

// External data is read from inside `folder`, and refused when that is NULL.
bool onnx_tensor_decode(const Onnx__TensorProto *proto, const char *folder, Arena *arena,
                        Tensor *out, Error *err);
// A .pb file of a test case. Old ones hold the bits of a `wanted` bf16 as uint16.
bool onnx_tensor_read(const char *path, DType wanted, Arena *arena, Tensor *out, Error *err);

// The size and the contents of its raw_data.
size_t onnx_tensor_bytes(const TensorType *type);
void *onnx_tensor_packed(const Tensor *tensor, Arena *arena);

bool onnx_dtype(int32_t type, DType *dtype, Error *err); // ERROR_UNSUPPORTED names the type
