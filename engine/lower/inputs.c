#include "engine/lower/inputs.h"

#include <inttypes.h>
#include <math.h>

#include "engine/lower/threefry.h"
#include "engine/uop/size.h"

bool literal_convert(const Literal *literal, DType dtype, Scalar *out) {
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

TensorType tensor_type_at(const UOp *tensor, const int64_t *vars) {
  TensorType type = {.dtype = tensor->dtype, .rank = uop_rank(tensor)};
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
    if (out->data) scalar_store(dtype, out->data, i, value);
  }
  return true;
}

bool expects_check(const Graph *graph, const TensorProgram *program, const int64_t *vars,
                   Error *err) {
  for (int i = 0; i < graph->expects.count; i++) {
    const GraphExpect *expect = &graph->expects.items[i];
    Tensor typed = {tensor_type_at(program->typed[expect->value], vars), NULL};
    if (!convert_list(&expect->values, "expect", expect->pos, &typed, err)) return false;
  }
  return true;
}

static void fill_from_seed(Tensor *tensor, uint64_t seed) {
  DType dtype = tensor->type.dtype;
  int precision = dtype_precision(dtype);
  double step = ldexp(1, 1 - precision);
  for (int64_t i = 0, count = tensor_type_elements(&tensor->type); i < count; i++) {
    uint64_t w = threefry_draw(seed, i);
    Scalar value = dtype_in(dtype, FLOATS)
                       ? (Scalar){.f = (double)(int64_t)(w >> (64 - precision)) * step - 1}
                       : scalar_wrap(dtype, w);
    scalar_store(dtype, tensor->data, i, value);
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
  fill_from_seed(out, (uint64_t)input->seed.number);
  return true;
}
