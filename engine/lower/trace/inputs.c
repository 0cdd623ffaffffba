#include "engine/lower/trace/inputs.h"

#include <inttypes.h>
#include <math.h>

#include "engine/lower/trace/storage.h"
#include "engine/lower/trace/threefry.h"
#include "engine/uop/size.h"

bool literal_convert(const Literal *literal, DType dtype, Scalar *out) {
  if (dtype_in(dtype, STORAGE_DTYPES)) return storage_literal(literal, dtype, out);
  long double value = literal->value;
  if (dtype_in(dtype, FLOATS)) {
    *out = scalar_round(dtype, value);
    return true;
  }
  Interval all = interval_of_dtype(dtype);
  if (literal->inexact || !(value >= (int64_t)all.lo && value <= (uint64_t)all.hi) ||
      value != rintl(value))
    return false;
  *out = value < 0 ? (Scalar){.i = (int64_t)value} : (Scalar){.u = (uint64_t)value};
  return true;
}

const char *graph_var_name(const void *graph, int64_t slot) {
  return ((const Graph *)graph)->main.values.items[slot].name;
}

bool vars_check(const Graph *graph, const TensorProgram *program, const int64_t *vars, Error *err) {
  for (int i = 0; i < graph->main.nodes.count; i++) {
    const GraphNode *node = &graph->main.nodes.items[i];
    if (node->op == GRAPH_VAR &&
        (vars[node->result] < node->var.min || vars[node->result] > node->var.max))
      return error_at(
          err, node->pos, "var: %s = %" PRId64 " is outside its bounds [%" PRId64 ", %" PRId64 "]",
          graph_var_name(graph, node->result), vars[node->result], node->var.min, node->var.max);
  }
  for (int i = 0; i < program->requirements.count; i++)
    if (!requirement_check(&program->requirements.items[i], vars, err)) return false;
  return true;
}

TensorType tensor_type_at(const TensorProgram *program, ValueId value, const int64_t *vars) {
  const UOp *tensor = program->typed[value];
  TensorType type = {.dtype = program->dtypes[value], .rank = uop_rank(tensor)};
  for (int axis = 0; axis < type.rank; axis++)
    type.shape[axis] = size_value(uop_size(tensor, axis), vars);
  return type;
}

// With NULL data, only checks.
static bool convert_list(const LiteralList *list, const char *what, SourcePos pos, Tensor *out,
                         Error *err) {
  DType dtype = out->type.dtype;
  if (list->count != tensor_type_elements(&out->type))
    return error_at(err, pos, "%s: %d values, but %s has %" PRId64 " elements", what, list->count,
                    tensor_type_text(&out->type).text, tensor_type_elements(&out->type));
  for (int i = 0; i < list->count; i++) {
    Scalar value;
    if (!literal_convert(&list->items[i], dtype, &value))
      return error_at(err, pos, "%s: entry %d, %.20Lg, is not a value of %s", what, i,
                      list->items[i].value, dtype_name(dtype));
    if (out->data) scalar_store(storage_carrier(dtype), out->data, i, value);
  }
  return true;
}

bool expects_check(const Graph *graph, const TensorProgram *program, const int64_t *vars,
                   Error *err) {
  for (int i = 0; i < graph->expects.count; i++) {
    const GraphExpect *expect = &graph->expects.items[i];
    Tensor typed = {.type = tensor_type_at(program, expect->value, vars)};
    if (!convert_list(&expect->values, "expect", expect->pos, &typed, err)) return false;
  }
  return true;
}

bool input_range_is_valid(const GraphNode *input) {
  const Literal *low = &input->low, *high = &input->high;
  if (low->kind != LITERAL_INTEGER || high->kind != LITERAL_INTEGER || low->inexact ||
      high->inexact || low->value >= high->value)
    return false;
  if (dtype_info[input->dtype].kind == KIND_FLOAT)
    return low->value >= -MAX_FLOAT_RANGE && high->value <= MAX_FLOAT_RANGE;
  Interval all = storage_integer_range(input->dtype);
  return low->value >= (long double)all.lo && high->value <= (long double)(all.hi + 1);
}

static void fill_from_seed(Tensor *tensor, const GraphNode *input) {
  DType dtype = tensor->type.dtype;
  bool has_range = input_has_range(input), is_float = dtype_info[dtype].kind == KIND_FLOAT;
  Wide low = has_range ? (Wide)input->low.value : is_float ? -1 : 0;
  // Of integers, a span of 0 stands for 2^64.
  uint64_t span = has_range ? (uint64_t)((Wide)input->high.value - low) : is_float ? 2 : 0;
  int precision = dtype_precision(dtype),
      width = dtype == DT_BOOL ? 1 : dtype_info[dtype].storage_bits;
  uint64_t mask = width ? (1U << width) - 1 : UINT64_MAX;
  double step = ldexp((double)span, -precision), start = (double)low;
  for (int64_t i = 0, count = tensor_type_elements(&tensor->type); i < count; i++) {
    uint64_t w = threefry_draw((uint64_t)input->seed.number, i);
    double real = (double)(int64_t)(w >> (64 - precision)) * step + start;
    // A scale has no sign, so it is one of the eight powers of two around 1.
    if (dtype == DT_F8E8M0 && !has_range) real = ldexp(1, (int)(w >> 61) - 4);
    uint64_t whole = ((uint64_t)low + (span ? w % span : w)) & mask;
    tensor_set_bits(tensor, i,
                    is_float ? float_encode(dtype, has_range ? float_round(dtype, real) : real)
                             : whole);
  }
}

bool input_contents(const GraphNode *input, const TensorType *type, Arena *arena, Tensor *out,
                    Error *err) {
  if (input->source == INPUT_DATA) {
    *out = input->data;
    return tensor_type_equal(&out->type, type) ||
           error_at(err, input->pos, "input: declared as %s, but its data is %s",
                    tensor_type_text(type).text, tensor_type_text(&out->type).text);
  }
  if (input->source == INPUT_UNBOUND)
    return error_at(err, input->pos,
                    "input: it has no contents; give values=, seed= or file=, or bind it");
  *out = tensor_new(arena, type);
  if (input->source == INPUT_VALUES)
    return convert_list(&input->values, "input", input->pos, out, err);
  fill_from_seed(out, input);
  return true;
}
