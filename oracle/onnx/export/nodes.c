// Nodes, attributes and initialisers.
#include <string.h>

#include "engine/graph/literal.h"
#include "oracle/onnx/common/dtype.h"
#include "oracle/onnx/common/message.h"
#include "oracle/onnx/export/exporter.h"

enum { MOST_ATTRIBUTES = 6 };

void need_opset(Exporter *ex, int opset) {
  if (opset > ex->opset) ex->opset = opset;
}

DType carrier_of(DType dtype) {
  if (!dtype_is_storage(dtype)) return dtype;
  return dtype == DT_I4 ? DT_I8 : dtype == DT_U4 ? DT_U8 : DT_F32;
}

// No name of a graph has a slash.
static OnnxValue fresh(Exporter *ex, DType dtype) {
  const char *owner = ex->plain.graph->main.values.items[ex->node->result].name;
  return (OnnxValue){arena_printf(&ex->arena, "%s/%d", owner, ex->made++), dtype};
}

static Onnx__NodeProto *last_node(Exporter *ex) { return ex->nodes.items[ex->nodes.count - 1]; }

OnnxValue second_output(Exporter *ex, DType dtype) {
  OnnxValue made = fresh(ex, dtype);
  last_node(ex)->output[last_node(ex)->n_output++] = made.name;
  return made;
}

OnnxValue add_node(Exporter *ex, const char *type, DType dtype, const OnnxValue *inputs,
                   int count) {
  Onnx__NodeProto *node = ARENA_NEW(&ex->arena, Onnx__NodeProto, 1);
  onnx__node_proto__init(node);
  node->op_type = (char *)type;
  node->input = ARENA_NEW(&ex->arena, char *, count);
  for (; (int)node->n_input < count; node->n_input++)
    node->input[node->n_input] = inputs[node->n_input].name;
  node->output = ARENA_NEW(&ex->arena, char *, 2);
  node->attribute = ARENA_NEW(&ex->arena, Onnx__AttributeProto *, MOST_ATTRIBUTES);
  LIST_PUSH(&ex->arena, &ex->nodes, node);
  return second_output(ex, dtype);
}

OnnxValue add_alike(Exporter *ex, const char *type, const OnnxValue *inputs, int count) {
  return add_node(ex, type, inputs[count - 1].dtype, inputs, count);
}

static Onnx__AttributeProto *add_attribute(Exporter *ex, const char *name,
                                           Onnx__AttributeProto__AttributeType type) {
  Onnx__AttributeProto *attribute = ARENA_NEW(&ex->arena, Onnx__AttributeProto, 1);
  onnx__attribute_proto__init(attribute);
  CHECK(last_node(ex)->n_attribute < MOST_ATTRIBUTES, "there is no room for %s", name);
  attribute->name = (char *)name;
  attribute->has_type = true;
  attribute->type = type;
  return last_node(ex)->attribute[last_node(ex)->n_attribute++] = attribute;
}

OnnxValue with_int(Exporter *ex, OnnxValue made, const char *name, int64_t value) {
  Onnx__AttributeProto *attribute =
      add_attribute(ex, name, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INT);
  attribute->has_i = true;
  attribute->i = value;
  return made;
}

OnnxValue with_ints(Exporter *ex, OnnxValue made, const char *name, const int64_t *values,
                    int count) {
  Onnx__AttributeProto *attribute =
      add_attribute(ex, name, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INTS);
  attribute->n_ints = count;
  attribute->ints = arena_copy(&ex->arena, values, count, sizeof *values);
  return made;
}

OnnxValue with_float(Exporter *ex, OnnxValue made, const char *name, double value) {
  Onnx__AttributeProto *attribute =
      add_attribute(ex, name, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOAT);
  attribute->has_f = true;
  attribute->f = (float)value;
  return made;
}

OnnxValue with_text(Exporter *ex, OnnxValue made, const char *name, const char *text) {
  Onnx__AttributeProto *attribute =
      add_attribute(ex, name, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__STRING);
  attribute->has_s = true;
  attribute->s = (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
  return made;
}

OnnxValue add_tensor(Exporter *ex, const Tensor *tensor) {
  OnnxValue made = fresh(ex, tensor->type.dtype);
  Onnx__TensorProto *proto = ARENA_NEW(&ex->arena, Onnx__TensorProto, 1);
  onnx__tensor_proto__init(proto);
  proto->name = made.name;
  proto->has_data_type = proto->has_raw_data = true;
  proto->data_type = onnx_type_of(made.dtype);
  proto->n_dims = tensor->type.rank;
  proto->dims = arena_copy(&ex->arena, tensor->type.shape, MAX_RANK, sizeof(int64_t));
  proto->raw_data = (ProtobufCBinaryData){onnx_tensor_bytes(&tensor->type),
                                          onnx_tensor_packed(tensor, &ex->arena)};
  LIST_PUSH(&ex->arena, &ex->initialisers, proto);
  return made;
}

static OnnxValue stored_scalar(Exporter *ex, DType dtype, Literal literal) {
  Tensor tensor = tensor_new(&ex->arena, &(TensorType){.dtype = dtype});
  tensor_set_bits(&tensor, 0, plain_scalar(dtype, literal).bits);
  return add_tensor(ex, &tensor);
}

OnnxValue add_scalar(Exporter *ex, DType dtype, Literal literal) {
  return add_cast(ex, stored_scalar(ex, dtype, literal), carrier_of(dtype));
}

OnnxValue add_number(Exporter *ex, DType dtype, long double value) {
  return add_scalar(ex, dtype, literal_float(value));
}

OnnxValue add_list(Exporter *ex, const int64_t *items, int count) {
  return add_tensor(ex, &(Tensor){.type = {DT_I64, 1, {count}},
                                  .data = arena_copy(&ex->arena, items, count, sizeof *items)});
}

OnnxValue add_ramp(Exporter *ex, int64_t length) {
  OnnxValue start = add_number(ex, DT_I64, 0), limit = add_number(ex, DT_I64, length);
  return NODE("Range", start, limit, add_number(ex, DT_I64, 1));
}

OnnxValue add_comparison(Exporter *ex, const char *type, OnnxValue x, long double value) {
  return TYPED(DT_BOOL, type, x, add_number(ex, x.dtype, value));
}

OnnxValue add_reshape(Exporter *ex, OnnxValue x, const int64_t *shape, int rank) {
  bool is_empty = false;
  for (int axis = 0; axis < rank; axis++) is_empty |= shape[axis] == 0;
  OnnxValue y = TYPED(x.dtype, "Reshape", x, add_list(ex, shape, rank));
  return is_empty ? with_int(ex, y, "allowzero", 1) : y;
}

OnnxValue add_expand(Exporter *ex, OnnxValue x, const TensorType *shape) {
  return shape->rank ? TYPED(x.dtype, "Expand", x, add_list(ex, shape->shape, shape->rank)) : x;
}

OnnxValue add_full(Exporter *ex, OnnxValue scalar) { return add_expand(ex, scalar, &ex->result); }

TensorType operand_type(const Exporter *ex, int position) {
  return plain_operand_type(&ex->plain, ex->node, position);
}

OnnxValue stored_operand(Exporter *ex, int position) {
  Operand own = ex->node->operands.items[position];
  return own.value == NO_VALUE ? stored_scalar(ex, operand_type(ex, position).dtype, own.literal)
                               : ex->wires[own.value];
}

OnnxValue operand(Exporter *ex, int position) {
  OnnxValue x = stored_operand(ex, position);
  return add_cast(ex, x, carrier_of(x.dtype));
}
