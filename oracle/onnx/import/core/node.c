// One ONNX node: its operator, inputs, attributes and outputs.
#include <inttypes.h>
#include <string.h>

#include "oracle/onnx/common/dtype.h"
#include "oracle/onnx/common/operators.h"
#include "oracle/onnx/import/core/importer.h"

void give_up(Importer *im) {
  im->err->pos = (SourcePos){0};
  if (im->place) error_prefix(im->err, "%s", im->place);
  if (im->depth && im->outer_place != im->place) error_prefix(im->err, "%s", im->outer_place);
  longjmp(im->exit, 1);
}

void refuse(Importer *im, ErrorKind kind, const char *format, ...) {
  FORMAT_ARGUMENTS(im->err->message, format);
  im->err->kind = kind;
  give_up(im);
}

const Operator *find_operator(Importer *im, size_t position, const Onnx__NodeProto *node) {
  static const Operator *const tables[] = {
      elementwise_operators, activation_operators, shape_operators,    index_operators,
      reduce_operators,      window_operators,     layer_operators,    control_operators,
      einsum_operators,      recurrent_operators,  resize_operators,   rotary_operators,
      sampling_operators,    selection_operators,  signal_operators,   attention_operators,
      cast_operators,        norm_operators,       quantised_operators};
  const char *type = node->op_type ? node->op_type : "", *domain = node->domain ? node->domain : "";
  im->node = node;
  im->place = node->name && *node->name
                  ? arena_printf(&im->arena, "node '%.200s' (%.80s)", node->name, type)
                  : arena_printf(&im->arena, "node %zu (%.80s, which makes '%.200s')", position,
                                 type, node->n_output ? node->output[0] : "");
  const Operator *function = find_function(im, node);
  if (function) return function;
  SUPPORT(!*domain || !strcmp(domain, "ai.onnx"),
          "the operators of the domain %s are not supported", domain);
  REQUIRE(im->opset > 0, "the model names no opset; it may be truncated");
  for (int i = 0; i < COUNT_OF(tables); i++)
    for (const Operator *row = tables[i]; row->name; row++)
      if (strcmp(row->name, type) == 0) return row;
  for (int op = 0; op < GRAPH_OP_COUNT; op++)
    if (onnx_operator_of(op) && strcmp(onnx_operator_of(op), type) == 0)
      return arena_copy(&im->arena, &(Operator){type, import_same_op, .op = op}, 1,
                        sizeof(Operator));
  refuse(im, ERROR_UNSUPPORTED, "the operator %s is not supported", type);
}

static int find_name(const Importer *im, const char *name) {
  return names_find(&im->scope.names, name, (int)strlen(name));
}

void name_value(Importer *im, const char *name, Val x) {
  REQUIRE(name && *name, "a value has no name");
  REQUIRE(find_name(im, name) == NAME_ABSENT, "'%s' is produced twice", name);
  names_add(&im->scope.names, name, (int)strlen(name), x.value, &im->arena);
  if (im->depth) return; // a body may be inlined many times, so its names mean no one value
  LIST_PUSH(&im->arena, &im->listed_names, (OnnxName){name, x.value});
  if (!im->facts.items[x.value].name) im->facts.items[x.value].name = name;
}

Val named_value(Importer *im, const char *name) {
  int value = NAME_ABSENT;
  for (const Scope *scope = &im->scope; name && scope && value == NAME_ABSENT; scope = scope->outer)
    value = names_find(&scope->names, name, (int)strlen(name));
  REQUIRE(value != NAME_ABSENT, "'%s' is used before anything produces it", name ? name : "");
  return (Val){.value = value};
}

void begin_formula(Importer *im) {
  LIST_PUSH(&im->arena, &im->formulas, im->node->op_type);
  im->formula = im->formulas.count;
}

static Val convert_in_f32(Importer *im, const Operator *operator) {
  Val x = input(im, 0);
  DType own = dtype_of(im, x);
  if (holds_floats(im, x) && own != DT_F64) im->widened = cast(im, x, DT_F32).value;
  return cast(im, operator->convert(im), own);
}

void convert_node(Importer *im, const Operator *operator) {
  const Onnx__NodeProto *node = im->node;
  im->op = operator->op;
  im->widened = NO_VALUE;
  im->attributes_read = ARENA_NEW(&im->arena, bool, node->n_attribute);
  im->inputs_read = ARENA_NEW(&im->arena, bool, node->n_input);
  // Neither changes a result. The `axis` that may go with the second does, and is refused.
  if (im->opset < 7) ATTRIBUTE("consumed_inputs", INTS), ATTRIBUTE("broadcast", INT);
  if ((operator->is_formula || operator->widens) && holds_floats(im, input(im, 0)))
    begin_formula(im);
  output(im, 0, operator->widens ? convert_in_f32(im, operator) : operator->convert(im));
  im->formula = 0;
  for (size_t i = 0; i < node->n_attribute; i++)
    SUPPORT(im->attributes_read[i], "the attribute %s is not supported",
            node->attribute[i]->name ? node->attribute[i]->name : "");
  for (int i = 0; i < (int)node->n_input; i++)
    SUPPORT(!has_input(im, i) || im->inputs_read[i], "its input %d, '%s', is not supported", i,
            node->input[i]);
  for (int i = 0; i < (int)node->n_output; i++)
    SUPPORT(!has_output(im, i) || find_name(im, node->output[i]) != NAME_ABSENT,
            "its output %d, '%s', is not supported", i, node->output[i]);
}

bool has_input(const Importer *im, int position) {
  return (size_t)position < im->node->n_input && *im->node->input[position];
}

bool has_output(const Importer *im, int position) {
  return (size_t)position < im->node->n_output && *im->node->output[position];
}

Val input(Importer *im, int position) {
  REQUIRE(has_input(im, position), "its input %d is missing", position);
  im->inputs_read[position] = true;
  if (position == 0 && im->widened != NO_VALUE) return (Val){.value = im->widened};
  return named_value(im, im->node->input[position]);
}

void output(Importer *im, int position, Val x) {
  if (has_output(im, position)) name_value(im, im->node->output[position], x);
}

Val unwidened_input(Importer *im) { return named_value(im, im->node->input[0]); }
static DType own_dtype(Importer *im) { return dtype_of(im, unwidened_input(im)); }

Val widened_input(Importer *im, int position) {
  Val first = input(im, 0), x = input(im, position);
  REQUIRE(dtype_of(im, x) == own_dtype(im) || position == 0, "its inputs 0 and %d differ in dtype",
          position);
  return cast(im, x, dtype_of(im, first));
}

void narrowed_output(Importer *im, int position, Val x) {
  output(im, position, cast(im, x, own_dtype(im)));
}

const Onnx__AttributeProto *attribute(Importer *im, const char *name, int type) {
  for (size_t i = 0; i < im->node->n_attribute; i++) {
    const Onnx__AttributeProto *found = im->node->attribute[i];
    if (!found->name || strcmp(found->name, name) != 0) continue;
    REQUIRE((int)found->type == type, "the attribute %s has the wrong type", name);
    im->attributes_read[i] = true;
    return found;
  }
  return NULL;
}

// So that sums and products of a few of them cannot overflow.
static int64_t small(Importer *im, const char *name, int64_t value) {
  REQUIRE(value >= INT32_MIN && value <= INT32_MAX,
          "the attribute %s holds %" PRId64 ", which is too large", name, value);
  return value;
}

int64_t int_attribute(Importer *im, const char *name, int64_t usual) {
  const Onnx__AttributeProto *found = ATTRIBUTE(name, INT);
  return found ? small(im, name, found->i) : usual;
}

Val float_attribute(Importer *im, const char *name, float usual) {
  const Onnx__AttributeProto *found = ATTRIBUTE(name, FLOAT);
  return number(found ? found->f : usual);
}

IntList ints_attribute(Importer *im, const char *name) {
  const Onnx__AttributeProto *found = ATTRIBUTE(name, INTS);
  IntList list = {0};
  for (size_t i = 0; found && i < found->n_ints; i++)
    LIST_PUSH(&im->arena, &list, small(im, name, found->ints[i]));
  return list;
}

DType dtype_attribute(Importer *im, const char *name, DType usual) {
  if (!onnx_dtype((int32_t)int_attribute(im, name, onnx_type_of(usual)), &usual, im->err))
    give_up(im);
  return usual;
}

int choice_attribute(Importer *im, const char *name, const char *choices) {
  const Onnx__AttributeProto *found = ATTRIBUTE(name, STRING);
  if (!found) return 0;
  const char *text =
      found->s.len ? arena_printf(&im->arena, "%.*s", (int)found->s.len, found->s.data) : "";
  char *rest = arena_printf(&im->arena, "%s", choices);
  for (int position = 0; rest; position++)
    if (strcmp(strsep(&rest, " "), text) == 0) return position;
  refuse(im, ERROR_UNSUPPORTED, "the attribute %s is not supported as '%s'", name, text);
}

IntList attribute_or_input(Importer *im, const char *name, int position) {
  return has_input(im, position) ? constant_integers(im, input(im, position))
                                 : ints_attribute(im, name);
}

int axis_in(Importer *im, int64_t axis, int rank) {
  REQUIRE(axis >= -rank && axis < rank, "there is no axis %" PRId64 " at rank %d", axis, rank);
  return (int)(axis < 0 ? axis + rank : axis);
}
