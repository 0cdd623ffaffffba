// Values that come from nothing else: inputs, constants, ramps and vars.
#include <inttypes.h>

#include "engine/lower/trace/inputs.h"
#include "engine/lower/trace/statement.h"
#include "engine/lower/trace/storage.h"

static Term *lower_var(Statement *s) {
  const GraphNode *node = s->node;
  if (node->var.min < 0 || node->var.min > node->var.max)
    return statement_invalid(s, "needs 0 <= min <= max, but they are %" PRId64 " and %" PRId64,
                             node->var.min, node->var.max);
  const UOp *var = uop_var(s->pool, node->result, node->var.min, node->var.max);
  Term *term = term_leaf(s->t, uop_cast(s->pool, var, DT_I64));
  term->size = var;
  return term;
}

// The engine's own buffers are always row-major, so it only checks a layout. Returns what is wrong
// with the strides, or NULL.
static const char *strides_problem(const GraphNode *node) {
  const Size *sizes = node->shape.items;
  const int64_t *strides = node->strides.items;
  int rank = node->shape.count;
  if (node->strides.count != rank) return "there must be one stride an axis";
  for (int axis = 0; axis < rank; axis++) {
    if (sizes[axis].value != NO_VALUE) return "strides need a shape of numbers";
    if (strides[axis] < 0 || strides[axis] > MAX_STORED_ELEMENTS)
      return "a stride must be 0 to 2^28";
  }
  for (int axis = 0; axis < rank; axis++) {
    if (sizes[axis].number <= 1) continue;
    long double inner = 0;
    for (int other = 0; other < rank; other++)
      if (other != axis && sizes[other].number > 1 && strides[other] <= strides[axis])
        inner += (long double)(sizes[other].number - 1) * strides[other];
    if (strides[axis] <= inner) return "the strides make axes overlap";
    if (node->offset + (long double)sizes[axis].number * strides[axis] > MAX_STORED_ELEMENTS)
      return "the storage is past the limit for an input";
  }
  return NULL;
}

static bool check_layout(Statement *s) {
  const GraphNode *node = s->node;
  const char *problem = node->offset < 0 || node->offset >= MAX_STORED_ELEMENTS
                            ? "the offset must be at least 0, and below 2^28"
                        : node->strides.count ? strides_problem(node)
                                              : NULL;
  return !problem || statement_invalid(s, "%s", problem);
}

static Term *lower_input(Statement *s, const UOp *shape) {
  const GraphNode *node = s->node;
  if (node->source == INPUT_FREE)
    return statement_invalid(s, "%s is never produced, and nothing is bound to it",
                             s->block->values.items[node->result].name);
  if (node->seed.value != NO_VALUE) return statement_invalid(s, "the seed must be a number");
  if (input_has_range(node) && !input_range_is_valid(node))
    return statement_invalid(s, "low and high must be integers, in that order, that suit %s",
                             dtype_name(node->dtype));
  if (!statement_require_storable(s, shape, "the elements are past the limit for an input") ||
      !check_layout(s))
    return NULL;
  s->newest[node->result] = node->result;
  return term_leaf(
      s->t, uop_make(s->pool, OP_INPUT, storage_carrier(node->dtype), node->result, &shape, 1));
}

static const UOp *ramp_of(Pool *pool, const UOp *shape, DType dtype) {
  const UOp *positions = uop_make(pool, OP_IOTA, DT_INDEX, 0, &shape, 1);
  if (!dtype_is_storage(dtype)) return uop_cast(pool, positions, dtype);
  return storage_encode(pool, uop_cast(pool, positions, DT_I64), dtype, false);
}

Term *lower_source(Statement *s) {
  const GraphNode *node = s->node;
  if (node->op == GRAPH_VAR) return lower_var(s);
  const UOp *shape = statement_shape(s);
  if (!shape) return NULL;
  if (node->op == GRAPH_INPUT) return lower_input(s, shape);
  if (node->op == GRAPH_ARANGE) return term_leaf(s->t, ramp_of(s->pool, shape, node->dtype));
  const UOp *value = statement_constant(s, &node->value, node->dtype);
  return value ? term_leaf(s->t, view_broadcast(s->pool, value, shape)) : NULL;
}
