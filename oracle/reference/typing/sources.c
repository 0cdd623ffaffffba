// The rules for inputs, constants, variables and random draws.
#include <inttypes.h>
#include <math.h>

#include "oracle/reference/typing/layout.h"

static bool type_seed(const TypingStep *s, uint64_t *seed) {
  Extent size = extent_literal(s->node->seed.number);
  bool ok = s->node->seed.value == NO_VALUE || typing_size(s, s->node->seed, &size);
  *seed = (uint64_t)size.value;
  return ok;
}

static bool type_range(const TypingStep *s, DType dtype, Draw *draw) {
  Literal low = s->node->low, high = s->node->high;
  if (low.kind != LITERAL_INTEGER || high.kind != LITERAL_INTEGER)
    return typing_reject(s, "low and high must be written as integers");
  if (low.value >= high.value)
    return typing_reject(s, "low %.20Lg is not below high %.20Lg", low.value, high.value);
  if (is_float(dtype) && (low.value < -MAX_FLOAT_RANGE || high.value > MAX_FLOAT_RANGE))
    return typing_reject(s, "a range of floats must lie within %d of zero", MAX_FLOAT_RANGE);
  if (is_float(dtype)) dtype = DT_I64;
  uint64_t last;
  high.value -= 1;
  if (!encoding_of_literal(dtype, low, &draw->low) || !encoding_of_literal(dtype, high, &last))
    return typing_reject(s, "the range %.20Lg to %.20Lg does not fit %s", low.value, high.value,
                         dtype_info[dtype].name);
  draw->span = ((last - draw->low) & mask_of(dtype)) + 1;
  return true;
}

static FlatNode *seeded_contents(const TypingStep *s, const TensorType *type) {
  const GraphNode *node = s->node;
  bool has_range = input_has_range(node);
  Draw draw = {has_range ? DRAW_RANGE : DRAW_INPUT, (uint64_t)node->seed.number, .step = 1};
  bool is_valid =
      (node->seed.value == NO_VALUE || typing_reject(s, "the seed of an input must be a number")) &&
      (!has_range || type_range(s, type->dtype, &draw));
  return is_valid ? compose_draw(s->p, type, draw) : NULL;
}

static FlatNode *input_contents(const TypingStep *s, const TensorType *type) {
  const GraphNode *node = s->node;
  const char *name = s->block->values.items[node->result].name;
  switch (node->source) {
  case INPUT_FREE:
  case INPUT_UNBOUND:
    if (node->source == INPUT_UNBOUND && s->typer->is_only_for_types)
      return compose_constant(s->p, type, 0);
    typing_reject(s, "%s has no contents; bind it with --input %s=FILE.npy", name, name);
    return NULL;
  case INPUT_SEED: return seeded_contents(s, type);
  case INPUT_DATA:
    if (tensor_type_equal(type, &node->data.type)) return compose_data(s->p, type, node->data.data);
    typing_reject(s, "%s is %s, but its data is %s", name, tensor_type_text(type).text,
                  tensor_type_text(&node->data.type).text);
    return NULL;
  case INPUT_VALUES: break;
  }
  Error cause;
  Tensor values = {
      .type = *type,
      .data = arena_alloc(&s->p->arena, node->values.count, dtype_info[type->dtype].bytes)};
  if (typing_entries(&node->values, type, &values, &cause))
    return compose_data(s->p, type, values.data);
  typing_reject(s, "%s", cause.message);
  return NULL;
}

static bool type_input(const TypingStep *s, const SymbolicShape *shape, const TensorType *type) {
  if (flat_span(type, 0, type->rank) > MAX_STORED_ELEMENTS)
    return typing_reject(s, "%s is past the limit of 2^28 elements", tensor_type_text(type).text);
  if (!typing_layout(s, type)) return false;
  // This bounds the other axes of an empty input before anything multiplies them.
  if (!typing_define(s, shape, compose_iota(s->p, type))) return false;
  s->out->input = s->out->newest = s->node->result;
  s->out->node = input_contents(s, type);
  return s->out->node;
}

static bool type_var(const TypingStep *s) {
  int64_t min = s->node->var.min, max = s->node->var.max, value = s->node->var.value;
  if (min < 0 || value < min || value > max)
    return typing_reject(s,
                         "%s needs 0 <= min <= value <= max, but has min %" PRId64
                         ", value %" PRId64 " and max %" PRId64,
                         s->block->values.items[s->node->result].name, min, value, max);
  if (!typing_define(s, &(SymbolicShape){0}, compose_number(s->p, DT_I64, value))) return false;
  s->out->is_size = true;
  s->out->size = extent_variable(&s->p->arena, s->node->result, value);
  return true;
}

static bool type_randint(const TypingStep *s, const SymbolicShape *shape, const TensorType *type,
                         uint64_t seed) {
  if (is_float(type->dtype) || type->dtype == DT_BOOL || dtype_is_storage(type->dtype))
    return typing_reject(s, "it takes an integer dtype, not %s", dtype_info[type->dtype].name);
  Draw draw = {DRAW_RANGE, seed, .step = 1};
  return type_range(s, type->dtype, &draw) &&
         typing_define(s, shape, compose_draw(s->p, type, draw));
}

static bool type_random_floats(const TypingStep *s, const SymbolicShape *shape,
                               const TensorType *type, uint64_t seed) {
  const GraphNode *node = s->node;
  DType dtype = type->dtype;
  const char *name = dtype_info[dtype].name;
  if (!is_float(dtype) || dtype_is_storage(dtype))
    return typing_reject(s, "it takes a float dtype, not %s", name);
  if (node->op == GRAPH_RAND)
    return typing_define(s, shape, compose_draw(s->p, type, (Draw){DRAW_RAND, seed, .step = 1}));
  if (node->op == GRAPH_NORMAL) {
    double mean = encoding_nearest(dtype, node->mean.value);
    double std = encoding_nearest(dtype, node->std.value);
    if (!(std >= 0)) return typing_reject(s, "std is %g, but must be at least 0", std);
    return typing_define(s, shape, compose_normal(s->p, type, mean, std, seed));
  }
  double low = encoding_nearest(dtype, node->low.value);
  double high = encoding_nearest(dtype, node->high.value);
  if (!(low < high)) return typing_reject(s, "in %s, low %g is not below high %g", name, low, high);
  if (!isfinite(encoding_nearest(dtype, high - low)))
    return typing_reject(s, "in %s, low %g, high %g and their difference must be finite", name, low,
                         high);
  return typing_define(s, shape, compose_uniform(s->p, type, low, high, seed));
}

bool typing_source(const TypingStep *s) {
  if (s->node->op == GRAPH_VAR) return type_var(s);
  SymbolicShape shape;
  if (!typing_shape_argument(s, &shape)) return false;
  TensorType type = typing_concrete(&shape, s->node->dtype);
  uint64_t bits, seed;
  switch (s->node->op) {
  case GRAPH_INPUT: return type_input(s, &shape, &type);
  case GRAPH_CONST:
    return typing_literal(s, s->node->value, type.dtype, &bits) &&
           typing_define(s, &shape, compose_constant(s->p, &type, bits));
  case GRAPH_ARANGE:
    return typing_define(s, &shape,
                         compose_cast(s->p, GRAPH_CAST, compose_iota(s->p, &type), type.dtype));
  case GRAPH_RANDINT: return type_seed(s, &seed) && type_randint(s, &shape, &type, seed);
  default: return type_seed(s, &seed) && type_random_floats(s, &shape, &type, seed);
  }
}

bool typing_multinomial(const TypingStep *s) {
  SymbolicShape shape = s->in[0]->shape;
  int64_t count = s->node->count;
  if (shape.rank != 1 && shape.rank != 2) return typing_reject(s, "the weights need rank 1 or 2");
  int64_t choices = shape.sizes[shape.rank - 1].value;
  if (choices == 0) return typing_reject(s, "a row has no weights");
  if (count < 0) return typing_reject(s, "n is %" PRId64 ", which is negative", count);
  if (!s->node->replacement && count > choices)
    return typing_reject(s, "%" PRId64 " draws without replacement, but only %" PRId64 " weights",
                         count, choices);
  if (!s->node->replacement && count > MAX_DISTINCT_DRAWS)
    return typing_reject(s, "%" PRId64 " draws without replacement are past the limit of %d", count,
                         MAX_DISTINCT_DRAWS);
  shape.sizes[shape.rank - 1] = extent_literal(count);
  uint64_t seed;
  return type_seed(s, &seed) && typing_define(s, &shape,
                                              compose_multinomial(s->p, s->in[0]->node, count,
                                                                  s->node->replacement, seed));
}
