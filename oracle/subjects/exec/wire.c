#include "oracle/subjects/exec/wire.h"

#include <math.h>
#include <string.h>

#include "engine/graph/build.h"
#include "engine/graph/signature.h"
#include "oracle/reference/numbers/encoding.h"
#include "oracle/reference/typing/layout.h"
#include "oracle/subjects/exec/formulas.h"

static json_t *json_of_integers(const int64_t *numbers, int count) {
  json_t *list = json_array();
  for (int i = 0; i < count; i++) json_array_append_new(list, json_integer(numbers[i]));
  return list;
}

static json_t *json_of_type(TensorType type) {
  return json_pack("{ss so}", "dtype", dtype_info[type.dtype].name, "shape",
                   json_of_integers(type.shape, type.rank));
}

// As text, because JSON has no NaN and many readers keep 53 bits. A float is exact as a double.
static json_t *json_of_scalar(PlainScalar scalar) {
  json_t *text = dtype_info[scalar.dtype].kind == KIND_FLOAT
                     ? json_sprintf("%.17g", element_to_double(scalar.dtype, scalar.bits))
                     : json_string(element_text(scalar.dtype, scalar.bits).text);
  return json_pack("{ss so}", "dtype", dtype_info[scalar.dtype].name, "literal", text);
}

static json_t *json_of_sizes(const PlainGraph *plain, const SizeList *sizes, bool in_pairs) {
  json_t *list = json_array();
  for (int i = 0; i < sizes->count; i += 1 + in_pairs) {
    json_int_t size = plain_size(plain, sizes->items[i]);
    json_array_append_new(
        list, in_pairs ? json_pack("[II]", size, (json_int_t)plain_size(plain, sizes->items[i + 1]))
                       : json_integer(size));
  }
  return list;
}

static json_t *json_of_axes(const GraphNode *node, int rank) {
  json_t *list = json_array();
  for (int i = 0; i < (node->all_axes ? rank : node->axes.count); i++) {
    int64_t axis = node->all_axes ? i : node->axes.items[i];
    json_array_append_new(list, json_integer(axis < 0 ? axis + rank : axis));
  }
  return list;
}

// An axis has a pair only when some axis is padded unevenly.
static json_t *json_of_padding(const GraphNode *node) {
  json_t *list = json_array();
  for (int axis = 0; axis < graph_window_rank(node->op); axis++)
    json_array_append_new(list, window_pads_evenly(node)
                                    ? json_integer(node->padding[axis][0])
                                    : json_of_integers(node->padding[axis], 2));
  return list;
}

// The numbers of a fused op are in its inner dtype, with the defaults filled in.
static json_t *json_of_inner_number(const PlainGraph *plain, const GraphNode *node,
                                    const Literal *number) {
  TensorType x = plain_operand_type(plain, node, 0);
  long double value = number->value;
  if (node->op == GRAPH_ATTENTION && number == &node->scale && !literal_is_given(*number))
    value = 1 / sqrtl((long double)x.shape[x.rank - 1]);
  return json_of_scalar(plain_scalar(inner_dtype(x.dtype), (Literal){.value = value}));
}

// Version 1 of the protocol has these ops without these arguments, which go only where they are
// used.
static bool is_unused_form(const GraphNode *node, const Argument *argument) {
  return (node->op == GRAPH_MATMUL && !node->has_dtype) ||
         (argument_field(argument, node) == &node->saturate && !node->saturate);
}

static json_t *json_of_argument(const PlainGraph *plain, const GraphNode *node,
                                const Argument *argument) {
  const void *field = argument_field(argument, node);
  TensorType result = reference_type(plain->reference, node->result);
  int rank = node->operands.count ? plain_operand_type(plain, node, 0).rank : 0;
  switch (argument->kind) {
  case ARGUMENT_DTYPE: return json_string(dtype_info[result.dtype].name);
  case ARGUMENT_INTEGER: {
    int64_t number = *(const int64_t *)field;
    bool counts_back = field == &node->axis && number < 0;
    return json_integer(counts_back ? number + rank + (node->op == GRAPH_STACK) : number);
  }
  case ARGUMENT_FLAG: return json_boolean(*(const bool *)field);
  case ARGUMENT_LITERAL: {
    if (graph_op_is(node->op, IS_FUSED)) return json_of_inner_number(plain, node, field);
    // The upper bound of randint may lie one past its dtype.
    if (node->op != GRAPH_RANDINT)
      return json_of_scalar(plain_scalar(result.dtype, *(const Literal *)field));
    return json_pack("{ss so}", "dtype", dtype_info[result.dtype].name, "literal",
                     json_sprintf("%.0Lf", ((const Literal *)field)->value));
  }
  case ARGUMENT_WORD: return json_string(argument->words[*(const int *)field]);
  case ARGUMENT_SPATIAL: return json_of_integers(field, graph_window_rank(node->op));
  case ARGUMENT_PADDING: return json_of_padding(node);
  case ARGUMENT_STEPS: {
    static const int64_t ones[MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
    return json_of_integers(node->axes.count ? node->axes.items : ones, rank);
  }
  case ARGUMENT_SHAPE: return json_of_integers(result.shape, result.rank);
  case ARGUMENT_LENGTH: return json_integer(result.shape[0]);
  case ARGUMENT_WIDTHS:
  case ARGUMENT_BOUNDS: return json_of_sizes(plain, field, true);
  case ARGUMENT_AXES: return json_of_axes(node, rank);
  case ARGUMENT_SEED:
    return json_of_scalar((PlainScalar){DT_U64, (uint64_t)plain_size(plain, node->seed)});
  case ARGUMENT_STRIDES:
  case ARGUMENT_VALUES:
  case ARGUMENT_FILE: break;
  }
  UNREACHABLE("only an input has contents and a layout");
}

static json_t *json_of_statement(const PlainGraph *plain, const GraphNode *node) {
  json_t *operands = json_array(), *results = json_array(), *arguments = json_object();
  for (int i = 0; i < node->operands.count; i++) {
    Operand operand = node->operands.items[i];
    DType dtype = plain_operand_type(plain, node, i).dtype;
    json_array_append_new(operands, operand.value == NO_VALUE
                                        ? json_of_scalar(plain_scalar(dtype, operand.literal))
                                        : json_integer(operand.value));
  }
  for (int i = 0; i < node->result_count; i++)
    json_array_append_new(results,
                          json_of_type(reference_type(plain->reference, node->result + i)));
  Signature signature = signature_of(node->op);
  for (int i = 0; node->op != GRAPH_INPUT && i < signature.count; i++)
    if (!is_unused_form(node, &signature.items[i]))
      json_object_set_new(arguments, signature.items[i].name,
                          json_of_argument(plain, node, &signature.items[i]));
  return json_pack("{ss so so so}", "op", graph_op_info[node->op].name, "operands", operands,
                   "arguments", arguments, "results", results);
}

// False for a statement that has none. An `expand` of an input is a view of that input's storage.
static bool find_layout(const PlainGraph *plain, const GraphNode *node, Layout *out) {
  ValueId x = node->op == GRAPH_EXPAND ? node->operands.items[0].value : NO_VALUE;
  const GraphNode *input = x == NO_VALUE ? node : graph_producer(&plain->graph->main, x);
  if (input->op != GRAPH_INPUT || (input == node && !input_has_layout(node))) return false;
  TensorType own = reference_type(plain->reference, input->result);
  TensorType viewed = reference_type(plain->reference, node->result);
  Layout stored = layout_of(input, &own);
  *out = (Layout){.offset = stored.offset, .storage = stored.storage};
  for (int axis = 0, added = viewed.rank - own.rank; axis < own.rank; axis++)
    if (own.shape[axis] == viewed.shape[added + axis])
      out->strides[added + axis] = stored.strides[axis];
  return true;
}

static json_t *json_of_layout(const Layout *layout, int rank) {
  return json_pack("{sI so sI}", "offset", (json_int_t)layout->offset, "strides",
                   json_of_integers(layout->strides, rank), "storage", (json_int_t)layout->storage);
}

// The gaps hold poison, so that a read of one shows. All ones is NaN in every float that has one.
static Tensor storage_of(const Tensor *contents, const Layout *layout, Arena *arena) {
  const TensorType *type = &contents->type;
  Tensor storage = tensor_new(arena, &(TensorType){type->dtype, 1, {layout->storage}});
  uint64_t poison = is_float(type->dtype) ? UINT64_MAX : UINT64_C(0xA5A5A5A5A5A5A5A5);
  for (int64_t i = 0; i < layout->storage; i++)
    tensor_set_bits(&storage, i, poison & mask_of(type->dtype));
  for (int64_t i = 0, count = tensor_type_elements(type); i < count; i++) {
    int64_t position = layout->offset, rest = i;
    for (int axis = type->rank - 1; axis >= 0; rest /= type->shape[axis--])
      position += rest % type->shape[axis] * layout->strides[axis];
    tensor_set_bits(&storage, position, tensor_bits(contents, i));
  }
  return storage;
}

bool wire_add_graph(Message *message, const PlainGraph *plain, bool with_layouts, Error *err) {
  const GraphBlock *main = &plain->graph->main;
  json_t *statements = json_array(), *outputs = json_array();
  json_object_set_new(message->header, "statements", statements);
  json_object_set_new(message->header, "outputs", outputs);
  LIST_EACH (ValueId, output, main->outputs) json_array_append_new(outputs, json_integer(*output));
  for (int i = 0; i < main->nodes.count; i++) {
    GraphNode node = main->nodes.items[i];
    if (node.op == GRAPH_VAR) {
      node.op = GRAPH_CONST;
      node.dtype = DT_I64;
      node.value = (Literal){.value = node.var.value, .kind = LITERAL_INTEGER};
    }
    json_t *statement = json_of_statement(plain, &node);
    json_array_append_new(statements, statement);
    formulas_add(statement, plain, &main->nodes.items[i]);
    Layout layout;
    bool has_layout = with_layouts && find_layout(plain, &node, &layout);
    if (has_layout)
      json_object_set_new(statement, "layout", json_of_layout(&layout, node.shape.count));
    if (node.op != GRAPH_INPUT) continue;
    const Tensor *contents = reference_evaluate(plain->reference, node.result, err);
    if (!contents) return false;
    SCOPED(Arena) arena = {0};
    Tensor sent = has_layout ? storage_of(contents, &layout, &arena) : *contents;
    size_t size = tensor_type_bytes(&sent.type);
    if (size) text_append(&message->payload, sent.data, size);
  }
  return true;
}

static bool read_type(const json_t *object, TensorType *type) {
  const char *name = json_string_value(json_object_get(object, "dtype"));
  const json_t *shape = json_object_get(object, "shape");
  if (!name || !json_is_array(shape) || json_array_size(shape) > MAX_RANK) return false;
  *type = (TensorType){.rank = (int)json_array_size(shape)};
  double elements = 1;
  for (int axis = 0; axis < type->rank; axis++) {
    const json_t *size = json_array_get(shape, axis);
    type->shape[axis] = json_integer_value(size);
    if (!json_is_integer(size) || type->shape[axis] < 0) return false;
    if (type->shape[axis]) elements *= (double)type->shape[axis];
  }
  while ((int)type->dtype < DTYPE_COUNT && strcmp(name, dtype_info[type->dtype].name) != 0)
    type->dtype++;
  return (int)type->dtype < DTYPE_COUNT && elements <= MAX_ELEMENTS;
}

bool wire_read_outputs(const Message *reply, int count, Arena *arena, Tensor **out, Error *err) {
  const json_t *outputs = json_object_get(reply->header, "outputs");
  if (json_array_size(outputs) != (size_t)count)
    return error_set(err, ERROR_DEVICE_FAULT, "the port's reply has %zu outputs, not %d",
                     json_array_size(outputs), count);
  *out = ARENA_NEW(arena, Tensor, count);
  size_t used = 0;
  for (int i = 0; i < count; i++) {
    Tensor *tensor = &(*out)[i];
    if (!read_type(json_array_get(outputs, i), &tensor->type))
      return error_set(err, ERROR_DEVICE_FAULT, "output %d of the port's reply has no valid type",
                       i);
    size_t size = tensor_type_bytes(&tensor->type);
    if (size <= reply->payload.length - used)
      tensor->data = arena_copy(arena, reply->payload.chars + used, size, 1);
    used += size;
    if (used > reply->payload.length) break;
  }
  return used == reply->payload.length ||
         error_set(err, ERROR_DEVICE_FAULT,
                   "the port's reply has %zu bytes, too %s for its outputs", reply->payload.length,
                   used > reply->payload.length ? "few" : "many");
}
