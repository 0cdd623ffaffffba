#include "engine/lower/trace/statement.h"

#include <inttypes.h>

#include "engine/lower/trace/inputs.h"
#include "engine/lower/trace/storage.h"

void *statement_invalid(Statement *s, const char *format, ...) {
  char cause[sizeof s->err->message];
  FORMAT_ARGUMENTS(cause, format);
  error_at(s->err, s->node->pos, "%s: %s", graph_op_info[s->node->op].name, cause);
  return NULL;
}

const char *statement_size_text(Statement *s, const UOp *size) {
  return size_text(&s->pool->scratch, size, graph_var_name, s->graph);
}

const char *statement_shape_text(Statement *s, const UOp *shape) {
  const char *text = "";
  for (int axis = 0; axis < shape->count; axis++)
    text = arena_printf(&s->pool->scratch, "%s%s%s", text, axis ? ", " : "",
                        statement_size_text(s, shape->src[axis]));
  return arena_printf(&s->pool->scratch, "[%s]", text);
}

static bool fails_at_every_binding(Pool *pool, const Requirement *requirement) {
  if (requirement->amount->op == OP_SHAPE || pool->size_too_complex) return false;
  bool fails = size_sub(pool, requirement->bound, requirement->amount)->range.hi < 0 &&
               !pool->size_too_complex;
  pool->size_too_complex = false; // the difference is no size of the graph's
  return fails;
}

static bool require(Statement *s, Requirement requirement) {
  const char *op = graph_op_info[s->node->op].name;
  if (!uop_contains(requirement.amount, OP_VAR) && !uop_contains(requirement.bound, OP_VAR))
    return requirement_check(&requirement, NULL, s->err) || error_prefix(s->err, "%s", op);
  // Left to the binding, this would give the later stages sizes that do not add up.
  if (fails_at_every_binding(s->pool, &requirement))
    return statement_invalid(s, "%s, whatever the vars are", requirement.cause);
  requirement.cause =
      arena_printf(&s->pool->arena, "%s: %s, with these vars", op, requirement.cause);
  LIST_PUSH(&s->pool->arena, &s->program->requirements, requirement);
  return true;
}

bool statement_require(Statement *s, const UOp *amount, const UOp *bound, const char *cause) {
  return require(s, (Requirement){amount, bound, s->node->pos, .cause = cause});
}

bool statement_require_storable(Statement *s, const UOp *shape, const char *cause) {
  return require(s, (Requirement){shape, uop_index(s->pool, MAX_STORED_ELEMENTS), s->node->pos,
                                  cause, .spares_empty = true});
}

bool statement_allows(Statement *s, DType dtype, DTypeSet allowed) {
  if (dtype_in(dtype, allowed)) return true;
  const char *kinds = !(allowed & INTEGERS) ? (allowed & FLOATS ? "floats" : "bool")
                      : allowed & FLOATS    ? "floats or integers"
                      : allowed & BOOLS     ? "integers or bool"
                                            : "integers";
  if (dtype_is_storage(dtype))
    return statement_invalid(s, "%s is only for storage: cast it first", dtype_name(dtype));
  return statement_invalid(s, "takes %s here, not %s", kinds, dtype_name(dtype));
}

const UOp *statement_constant(Statement *s, const Literal *literal, DType dtype) {
  Scalar value;
  if (literal_convert(literal, dtype, &value))
    return uop_const(s->pool, storage_carrier(dtype), value);
  return statement_invalid(s, "%.20Lg is not a value of %s", literal->value, dtype_name(dtype));
}

static bool is_selected(unsigned mask, int position) {
  return mask >> (position < 31 ? position : 31) & 1;
}

static DType dtype_of_operands(const Statement *s, unsigned mask) {
  DType of_literals = DT_BOOL;
  for (int i = 0; i < s->node->operands.count; i++) {
    const Operand *operand = &s->node->operands.items[i];
    if (!is_selected(mask, i)) continue;
    if (operand->value != NO_VALUE) return term_graph_dtype(s->values[operand->value]);
    if (operand->literal.kind == LITERAL_FLOAT) of_literals = DT_F32;
    if (operand->literal.kind == LITERAL_INTEGER && of_literals == DT_BOOL) of_literals = DT_I32;
  }
  return of_literals;
}

static Term *operand_as(Statement *s, const Operand *operand, DType dtype) {
  if (operand->value != NO_VALUE) {
    Term *term = s->values[operand->value];
    if (term_graph_dtype(term) == dtype) return term;
    return statement_invalid(s, "the dtypes %s and %s differ; cast one of them", dtype_name(dtype),
                             dtype_name(term_graph_dtype(term)));
  }
  const UOp *constant = statement_constant(s, &operand->literal, dtype);
  if (!constant) return NULL;
  Term *term = term_leaf(s->t, constant);
  term->is_literal = true;
  term->storage = dtype_is_storage(dtype) ? dtype : 0;
  return term;
}

bool statement_operands(Statement *s, unsigned mask, DTypeSet allowed, Term **out) {
  DType dtype = dtype_of_operands(s, mask);
  for (int i = 0; i < s->node->operands.count; i++) {
    if (!is_selected(mask, i)) continue;
    out[i] = operand_as(s, &s->node->operands.items[i], dtype);
    if (!out[i]) return false;
  }
  s->operand_dtype = dtype;
  return statement_allows(s, dtype, allowed);
}

Term *statement_operand(Statement *s, int position, DTypeSet allowed) {
  static const DType own_dtype[] = {
      [LITERAL_BOOL] = DT_BOOL, [LITERAL_INTEGER] = DT_I32, [LITERAL_FLOAT] = DT_F32};
  const Operand *operand = &s->node->operands.items[position];
  DType dtype = operand->value == NO_VALUE ? own_dtype[operand->literal.kind]
                                           : term_graph_dtype(s->values[operand->value]);
  if (position == 0) s->operand_dtype = dtype;
  return statement_allows(s, dtype, allowed) ? operand_as(s, operand, dtype) : NULL;
}

const UOp *statement_size(Statement *s, Size size) {
  const UOp *polynomial =
      size.value == NO_VALUE ? uop_index(s->pool, size.number) : s->values[size.value]->size;
  if (!polynomial)
    return statement_invalid(s,
                             "%s is not a size: a var, or add, sub or mul of sizes and numbers, "
                             "with at most %d terms of degree %d",
                             s->block->values.items[size.value].name, MAX_SIZE_TERMS,
                             MAX_SIZE_DEGREE);
  return statement_require(s, uop_index(s->pool, 0), polynomial, "a size is negative") ? polynomial
                                                                                       : NULL;
}

const UOp *statement_shape(Statement *s) {
  const SizeList *sizes = &s->node->shape;
  if (sizes->count > MAX_RANK)
    return statement_invalid(s, "rank %d is past the limit of %d", sizes->count, MAX_RANK);
  Dims dims = {.rank = sizes->count};
  for (int axis = 0; axis < dims.rank; axis++) {
    dims.sizes[axis] = statement_size(s, sizes->items[axis]);
    if (!dims.sizes[axis]) return NULL;
  }
  return dims_shape(s->pool, &dims);
}

bool statement_axis(Statement *s, int64_t axis, int rank, int *out) {
  *out = 0;
  if (axis < -rank || axis >= rank)
    return statement_invalid(s, "axis %" PRId64 ", but the tensor has rank %d", axis, rank);
  *out = (int)(axis < 0 ? axis + rank : axis);
  return true;
}

bool statement_axes(Statement *s, int rank, unsigned *mask) {
  *mask = s->node->all_axes ? (1U << rank) - 1 : 0;
  for (int i = 0, axis; !s->node->all_axes && i < s->node->axes.count; i++) {
    if (!statement_axis(s, s->node->axes.items[i], rank, &axis)) return false;
    if (*mask >> axis & 1) return statement_invalid(s, "axis %d is named twice", axis);
    *mask |= 1U << axis;
  }
  return true;
}

bool statement_broadcasts_to(Statement *s, const Term *x, const UOp *shape) {
  if (shape_broadcast(s->pool, term_shape(x), shape) == shape) return true;
  return statement_invalid(s, "shape %s does not broadcast to %s",
                           statement_shape_text(s, term_shape(x)), statement_shape_text(s, shape));
}
