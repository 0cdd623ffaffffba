// The checks that many ops share: operands' dtypes, literals, sizes, axes and broadcasting.
#include <inttypes.h>
#include <stdio.h>

#include "oracle/reference/typing/typing.h"

TensorType typing_concrete(const SymbolicShape *shape, DType dtype) {
  TensorType type = {.dtype = dtype, .rank = shape->rank};
  for (int axis = 0; axis < shape->rank; axis++) type.shape[axis] = shape->sizes[axis].value;
  return type;
}

TypeText typing_text(const SymbolicShape *shape, DType dtype) {
  TypeText out = {{0}};
  FILE *text = fmemopen(out.text, sizeof out.text - 1, "w");
  if (!text) return out;
  fprintf(text, "%s[", dtype_info[dtype].name);
  for (int axis = 0; axis < shape->rank; axis++)
    fprintf(text, "%s%s%" PRId64, axis ? ", " : "",
            shape->sizes[axis].polynomial ? "symbolic " : "", shape->sizes[axis].value);
  fputc(']', text);
  fclose(text);
  return out;
}

bool typing_reject(const TypingStep *s, const char *format, ...) {
  enum { MOST_SHOWN = 4 };
  char cause[512], operands[MOST_SHOWN * (sizeof(TypeText) + 16)] = "";
  FORMAT_ARGUMENTS(cause, format);
  for (int i = 0, used = 0; i < s->typed_operands && i < MOST_SHOWN; i++)
    used += snprintf(operands + used, sizeof operands - used, "%s%s", i ? ", " : " of ",
                     typing_text(&s->in[i]->shape, s->in[i]->node->type.dtype).text);
  return error_at(s->err, s->node->pos, "%s%s%s: %s", graph_op_info[s->node->op].name, operands,
                  s->typed_operands > MOST_SHOWN ? ", ..." : "", cause);
}

bool typing_define(const TypingStep *s, const SymbolicShape *shape, FlatNode *node) {
  int64_t elements = 1;
  for (int axis = 0; axis < shape->rank; axis++) {
    Extent size = shape->sizes[axis];
    CHECK(size.value == node->type.shape[axis], "%s was spelled out with another shape",
          graph_op_info[s->node->op].name);
    elements = flat_times(elements, size.value ? size.value : 1);
    s->p->has_symbolic_one |= size.polynomial && size.value == 1;
  }
  if (elements > MAX_ELEMENTS)
    return typing_reject(s, "the result %s is past the limit of 2^40 elements",
                         typing_text(shape, node->type.dtype).text);
  *s->out = (Typed){.node = node, .shape = *shape, .input = NO_VALUE};
  return true;
}

static bool explain_misfit(Literal literal, DType dtype, Error *err) {
  return error_set(err, ERROR_INVALID, "%.20Lg %s %s", literal.value,
                   dtype == DT_BOOL  ? "is not 0 or 1, so it does not fit"
                   : is_float(dtype) ? "is not a value of"
                                     : "is not a whole number that fits",
                   dtype_info[dtype].name);
}

bool typing_literal(const TypingStep *s, Literal literal, DType dtype, uint64_t *bits) {
  if (encoding_of_literal(dtype, literal, bits)) return true;
  Error cause;
  explain_misfit(literal, dtype, &cause);
  return typing_reject(s, "the literal %s", cause.message);
}

bool typing_entries(const LiteralList *entries, const TensorType *type, Tensor *out, Error *err) {
  int64_t elements = tensor_type_elements(type);
  if (entries->count != elements)
    return error_set(err, ERROR_INVALID, "%d values are given, but %s has %" PRId64 " elements",
                     entries->count, tensor_type_text(type).text, elements);
  if (!out && is_float(type->dtype) && !dtype_is_storage(type->dtype)) return true;
  for (int i = 0; i < entries->count; i++) {
    uint64_t bits;
    if (!encoding_of_literal(type->dtype, entries->items[i], &bits))
      return explain_misfit(entries->items[i], type->dtype, err);
    if (out) tensor_set_bits(out, i, bits);
  }
  return true;
}

bool typing_size(const TypingStep *s, Size size, Extent *out) {
  *out = extent_literal(size.number);
  if (size.value != NO_VALUE) {
    const char *name = s->block->values.items[size.value].name;
    if (!s->scope[size.value].is_size)
      return typing_reject(s, "%s is not a size: a var, or add, sub or mul of sizes and literals",
                           name);
    *out = s->scope[size.value].size;
    if (out->overflows) return typing_reject(s, "the size %s overflows i64", name);
  }
  return out->value >= 0 || typing_reject(s, "the size %" PRId64 " is negative", out->value);
}

bool typing_shape_argument(const TypingStep *s, SymbolicShape *out) {
  const SizeList *shape = &s->node->shape;
  *out = (SymbolicShape){0};
  if (shape->count > MAX_RANK)
    return typing_reject(s, "rank %d is past the limit of %d", shape->count, MAX_RANK);
  for (; out->rank < shape->count; out->rank++)
    if (!typing_size(s, shape->items[out->rank], &out->sizes[out->rank])) return false;
  return true;
}

bool typing_combine(const TypingStep *s, GraphOp op, Extent a, Extent b, Extent *out) {
  if (extent_combine(&s->p->arena, op, a, b, out) && !out->overflows) return true;
  return typing_reject(s, "a size overflows i64, or is past the limit of %d terms and degree %d",
                       MAX_SIZE_TERMS, MAX_SIZE_DEGREE);
}

bool typing_axis(const TypingStep *s, int64_t axis, int rank, int *out) {
  *out = 0;
  if (axis < -rank || axis >= rank)
    return typing_reject(s, "axis %" PRId64 " is out of range for rank %d", axis, rank);
  *out = (int)(axis < 0 ? axis + rank : axis);
  return true;
}

bool typing_axis_set(const TypingStep *s, int rank, unsigned *out) {
  *out = 0;
  for (int i = 0; i < s->node->axes.count; i++) {
    int axis;
    if (!typing_axis(s, s->node->axes.items[i], rank, &axis)) return false;
    if (has_axis(*out, axis)) return typing_reject(s, "axis %d is named twice", axis);
    *out |= 1U << axis;
  }
  return true;
}

bool typing_broadcast(SymbolicShape *shape, const SymbolicShape *other) {
  SymbolicShape longer = shape->rank >= other->rank ? *shape : *other;
  const SymbolicShape *shorter = shape->rank >= other->rank ? other : shape;
  for (int axis = 0; axis < shorter->rank; axis++) {
    Extent *size = &longer.sizes[axis + longer.rank - shorter->rank];
    if (extent_is(*size, 1)) *size = shorter->sizes[axis];
    if (!extent_is(shorter->sizes[axis], 1) && !extent_equal(*size, shorter->sizes[axis]))
      return false;
  }
  *shape = longer;
  return true;
}

bool typing_broadcasts_to(const SymbolicShape *from, const SymbolicShape *to) {
  if (from->rank > to->rank) return false;
  for (int axis = 0; axis < from->rank; axis++) {
    Extent size = from->sizes[axis];
    if (!extent_is(size, 1) && !extent_equal(size, to->sizes[axis + to->rank - from->rank]))
      return false;
  }
  return true;
}

bool typing_is_alone(GraphOp op, int operand) {
  if (op == GRAPH_WHERE) return operand == 0;
  if (op == GRAPH_ATTENTION) return operand == MASK;
  if (op == GRAPH_QUANTIZE || op == GRAPH_DEQUANTIZE) return operand > 0;
  return graph_op_is(op, IS_INDEXED) ? operand == 1 : op == GRAPH_CALL;
}

static DType dtype_of_literals(LiteralKind widest) {
  return widest == LITERAL_BOOL ? DT_BOOL : widest == LITERAL_FLOAT ? DT_F32 : DT_I32;
}

static DType value_dtype(const TypingStep *s) {
  LiteralKind widest = LITERAL_BOOL;
  for (int i = 0; i < s->node->operands.count; i++) {
    const Operand *operand = &s->node->operands.items[i];
    if (typing_is_alone(s->node->op, i)) continue;
    if (operand->value != NO_VALUE) return s->scope[operand->value].node->type.dtype;
    if (operand->literal.kind > widest) widest = operand->literal.kind;
  }
  return dtype_of_literals(widest);
}

// What the op takes, when that is not `dtype`.
static const char *unmet_dtype_rule(const GraphNode *node, DType dtype) {
  bool computes = !dtype_is_storage(dtype), is_number = dtype != DT_BOOL;
  const char *floats = computes && is_float(dtype) ? NULL : "floats";
  const char *numbers = computes && is_number ? NULL : "floats or integers";
  switch (node->op) {
  case ANY_OF(FLOAT_OPS): return node->op == GRAPH_POW ? numbers : floats;
  case ANY_OF(ACTIVATION_OPS):
  case ANY_OF(SOFTMAX_OPS):
  case ANY_OF(NORM_OPS):
  case ANY_OF(AVGPOOL_OPS):
  case GRAPH_ATTENTION:
  case GRAPH_QUANTIZE:
  case GRAPH_MEAN:
  case GRAPH_GRAD:
  case GRAPH_MULTINOMIAL: return floats;
  case GRAPH_RESIZE: return node->mode == RESIZE_NEAREST ? NULL : floats;
  case ANY_OF(NUMBER_OPS):
  case ANY_OF(SCAN_OPS):
  case ANY_OF(CONVOLUTION_OPS):
  case ANY_OF(MAXPOOL_OPS):
  case GRAPH_SUM:
  case GRAPH_PROD:
  case GRAPH_MAX:
  case GRAPH_MIN:
  case GRAPH_SCATTER_ADD: return numbers;
  case GRAPH_BITCAST:
  case GRAPH_DEQUANTIZE:
  case GRAPH_MATMUL: return is_number ? NULL : numbers;
  case ANY_OF(INTEGER_OPS): return !numbers && floats ? NULL : "integers";
  case ANY_OF(BITWISE_OPS): return computes && floats ? NULL : "integers or bool";
  case ANY_OF(COMPARISON_OPS):
  case ANY_OF(ORDER_OPS): return computes ? NULL : "floats, integers or bool";
  case ANY_OF(SOURCE_OPS):
  case ANY_OF(SELECTION_OPS):
  case ANY_OF(MOVEMENT_OPS):
  case ANY_OF(JOIN_OPS):
  case ANY_OF(RANDOM_OPS):
  case ANY_OF(IDENTITY_OPS):
  case GRAPH_CAST:
  case GRAPH_GATHER:
  case GRAPH_SCATTER:
  case GRAPH_TAKE_ALONG_AXIS:
  case GRAPH_DYNAMIC_SLICE:
  case GRAPH_ASSIGN:
  case GRAPH_CALL: break;
  }
  return NULL;
}

static bool type_literal(TypingStep *s, Literal literal, DType dtype) {
  uint64_t bits;
  if (!typing_literal(s, literal, dtype, &bits)) return false;
  Typed *typed = ARENA_NEW(&s->p->arena, Typed, 1);
  typed->node = compose_constant(s->p, &(TensorType){.dtype = dtype}, bits);
  typed->size = extent_literal((int64_t)bits);
  typed->input = NO_VALUE;
  s->in[s->typed_operands++] = typed;
  return true;
}

bool typing_operands(TypingStep *s) {
  GraphOp op = s->node->op;
  int count = s->node->operands.count;
  if (count == 0) return true;
  DType dtype = value_dtype(s);
  s->in = ARENA_NEW(&s->p->arena, const Typed *, count);
  for (int i = 0; i < count; i++) {
    const Operand *operand = &s->node->operands.items[i];
    DType own = typing_is_alone(op, i) ? dtype_of_literals(operand->literal.kind) : dtype;
    if (operand->value != NO_VALUE)
      s->in[s->typed_operands++] = &s->scope[operand->value];
    else if (!type_literal(s, operand->literal, own))
      return false;
  }
  for (int i = 0; i < count && op != GRAPH_GRAD && !(op == GRAPH_MATMUL && s->node->has_dtype);
       i++) {
    DType own = s->in[i]->node->type.dtype;
    if (!typing_is_alone(op, i) && own != dtype)
      return typing_reject(s, "the dtypes %s and %s differ, and there is no implicit promotion",
                           dtype_info[dtype].name, dtype_info[own].name);
  }
  const char *wanted = unmet_dtype_rule(s->node, dtype);
  return !wanted ||
         typing_reject(s, "it takes %s, not %s%s", wanted, dtype_info[dtype].name,
                       dtype_is_storage(dtype) ? ", which is only for storage: cast it first" : "");
}
