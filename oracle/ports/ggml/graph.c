#include "oracle/ports/ggml/graph.h"

#include <string.h>

const char *const dtype_names[OTHER_DTYPE] = {"bool", "i8",  "u8",   "u4",
                                              "i32",  "f16", "bf16", "f32"};
const enum ggml_type ggml_types[OTHER_DTYPE] = {GGML_TYPE_I8,   GGML_TYPE_I8,  GGML_TYPE_I8,
                                                GGML_TYPE_I8,   GGML_TYPE_I32, GGML_TYPE_F16,
                                                GGML_TYPE_BF16, GGML_TYPE_F32};

void *allocate(struct obstack *memory, int64_t count, size_t size) {
  void *items = obstack_alloc(memory, count * size);
  GGML_ASSERT(items != NULL);
  return memset(items, 0, count * size);
}

bool value_is(const Value *v, const char *op) { return strcmp(v->op, op) == 0; }
bool value_is_float(const Value *v) { return v->dtype >= F16; }

int64_t value_span(const Value *v, int from, int until) {
  int64_t elements = 1;
  for (int axis = from; axis < until; axis++) elements *= v->shape[axis];
  return elements;
}

int64_t value_stored_elements(const Value *input) {
  return input->layout ? json_integer_value(json_object_get(input->layout, "storage"))
                       : input->elements;
}

const json_t *argument(const Value *v, const char *name) {
  return json_object_get(v->arguments, name);
}

int64_t integer_argument(const Value *v, const char *name) {
  return json_integer_value(argument(v, name));
}

int64_t integer_at(const json_t *list, int index) {
  return json_integer_value(json_array_get(list, index));
}

static double literal_of(const json_t *object) {
  const char *text = json_string_value(json_object_get(object, "literal"));
  return !text ? 0 : strcmp(text, "true") == 0 ? 1 : strtod(text, NULL);
}

float float_argument(const Value *v, const char *name) {
  return (float)literal_of(argument(v, name));
}

bool value_is_known(const Value *v) {
  return value_is(v, "input") || value_is(v, "const") || value_is(v, "arange") ||
         (value_is(v, "reshape") && value_is_known(v->operands[0]));
}

double value_element(const Value *known, int64_t index) {
  if (value_is(known, "reshape")) return value_element(known->operands[0], index);
  if (!known->contents) return value_is(known, "const") ? known->literal : (double)index;
  int64_t place = index;
  if (known->layout) {
    const json_t *strides = json_object_get(known->layout, "strides");
    place = json_integer_value(json_object_get(known->layout, "offset"));
    for (int axis = known->rank - 1; axis >= 0; index /= known->shape[axis--])
      place += index % known->shape[axis] * integer_at(strides, axis);
  }
  if (known->dtype == U8) return ((const uint8_t *)known->contents)[place];
  return number_at(ggml_types[known->dtype], known->contents, place);
}

// `type` is the type of a result, or a literal.
static Value *value_new(const char *op, const json_t *type, struct obstack *memory) {
  Value *v = allocate(memory, 1, sizeof *v);
  const json_t *shape = json_object_get(type, "shape");
  const char *dtype = json_string_value(json_object_get(type, "dtype"));
  *v = (Value){op, .rank = (int)json_array_size(shape), .literal = literal_of(type)};
  while (v->dtype < OTHER_DTYPE && strcmp(dtype, dtype_names[v->dtype]) != 0) v->dtype++;
  for (int axis = 0; axis < v->rank; axis++) v->shape[axis] = integer_at(shape, axis);
  v->elements = value_span(v, 0, v->rank);
  return v;
}

// No op of the profile has several results, so a value has its statement's number.
bool graph_read(const json_t *request, const char *payload, struct obstack *memory, Graph *out) {
  const json_t *statements = json_object_get(request, "statements");
  Value **values = allocate(memory, (int64_t)json_array_size(statements), sizeof *values);
  for (size_t i = 0; i < json_array_size(statements); i++) {
    const json_t *statement = json_array_get(statements, i);
    const json_t *operands = json_object_get(statement, "operands");
    const json_t *results = json_object_get(statement, "results");
    Value *v = values[i] = value_new(json_string_value(json_object_get(statement, "op")),
                                     json_array_get(results, 0), memory);
    if (v->dtype == OTHER_DTYPE || json_array_size(results) != 1) return false;
    v->arguments = json_object_get(statement, "arguments");
    v->layout = json_object_get(statement, "layout");
    v->literal = literal_of(argument(v, "value"));
    v->operand_count = (int)json_array_size(operands);
    v->operands = allocate(memory, v->operand_count, sizeof *v->operands);
    for (int j = 0; j < v->operand_count; j++) {
      const json_t *operand = json_array_get(operands, j);
      v->operands[j] = json_is_integer(operand) ? values[json_integer_value(operand)]
                                                : value_new("const", operand, memory);
      if (v->operands[j]->dtype == OTHER_DTYPE) return false;
    }
    if (!value_is(v, "input")) continue;
    // The copy is aligned, which the payload is not.
    size_t size = value_stored_elements(v) * ggml_type_size(ggml_types[v->dtype]);
    v->contents = obstack_copy(memory, payload, size);
    payload += size;
  }
  const json_t *outputs = json_object_get(request, "outputs");
  out->output_count = (int)json_array_size(outputs);
  out->outputs = allocate(memory, out->output_count, sizeof *out->outputs);
  for (int i = 0; i < out->output_count; i++) out->outputs[i] = values[integer_at(outputs, i)];
  return true;
}
