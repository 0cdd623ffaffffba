// Leaves in every form. Many rules fire only on a value whose bounds or contents are known.
#include "fuzz/generate/generator.h"

DType gen_dtype(Generator *g, Kinds kinds) {
  DType favourite = g->palette[below(g, PALETTE_SIZE)];
  if (is_among(favourite, kinds) && chance(g, 80)) return favourite;
  int weights[DTYPE_COUNT];
  for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
    weights[dtype] = g->options->profile.dtypes[dtype] && is_among(dtype, kinds);
  int dtype = rng_weighted(&g->rng, weights, DTYPE_COUNT);
  gen_require(g, dtype >= 0);
  return dtype;
}

DataPattern gen_pattern(Generator *g) {
  if (chance(g, g->wild ? 50 : 2)) return DATA_SPECIAL;
  return chance(g, 70) ? g->pattern : (DataPattern)below(g, DATA_SPECIAL);
}

static ValueId listed_input(Generator *g, DType dtype, const GenShape *dims, LiteralList values) {
  GraphNode node = gen_source(g, GRAPH_INPUT, dtype, dims);
  node.source = INPUT_VALUES;
  node.values = values;
  return gen_emit(g, &node);
}

static GraphNode seeded_source(Generator *g, DType dtype, const GenShape *dims) {
  GraphNode node = gen_source(g, GRAPH_INPUT, dtype, dims);
  node.source = INPUT_SEED;
  node.seed.number = below(g, 1000);
  return node;
}

static ValueId seeded_input(Generator *g, DType dtype, const GenShape *dims) {
  GraphNode node = seeded_source(g, dtype, dims);
  return gen_emit(g, &node);
}

// Floats from `low` up to `end`, or those of the integers between them that the dtype holds.
static ValueId seeded_range(Generator *g, DType dtype, const GenShape *dims, int64_t low,
                            int64_t end) {
  DTypeKind kind = dtype_info[dtype].kind;
  if (kind == KIND_BOOL || dtype == DT_F8E8M0) return seeded_input(g, dtype, dims);
  if (kind != KIND_FLOAT) {
    int64_t limit = INT64_C(1) << at_most(bits_of(dtype) - (kind == KIND_SIGNED), 62);
    if (kind == KIND_UNSIGNED && low < 0) end -= low, low = 0;
    low = at_least(at_most(low, limit - 1), -limit), end = at_most(end, limit);
  }
  GraphNode node = seeded_source(g, dtype, dims);
  node.low = literal_integer(low);
  node.high = literal_integer(end);
  return gen_emit(g, &node);
}

// The range that comes nearest to a pattern. Exact sums of floats are left to the probes.
static ValueId seeded_pattern(Generator *g, DType dtype, const GenShape *dims,
                              DataPattern pattern) {
  enum { MANY = 4096 };
  bool holds_floats = dtype_info[dtype].kind == KIND_FLOAT;
  int64_t reach = dtype_is_storage(dtype) || holds_floats ? 4 : 8;
  switch (pattern) {
  case DATA_FRIENDLY: return seeded_range(g, dtype, dims, -reach, reach);
  case DATA_DISTINCT:
    if (!holds_floats) reach = bits_of(dtype) > 16 ? 1000 : 60;
    return seeded_range(g, dtype, dims, -reach, reach);
  case DATA_POSITIVE: // A sum of many has to fit f16.
    if (holds_floats && dims_elements(dims) > MANY) return seeded_range(g, dtype, dims, 0, 1);
    return seeded_range(g, dtype, dims, 1, reach);
  case DATA_NONZERO: return seeded_range(g, dtype, dims, 1, reach);
  case DATA_NEGATIVE: return seeded_range(g, dtype, dims, -reach, 0);
  case DATA_TIED: return seeded_range(g, dtype, dims, -1, 3);
  case DATA_ROUGH:
  case DATA_WIDE:
  case DATA_SPECIAL:
  case DATA_SWEEP: break;
  }
  return seeded_input(g, dtype, dims);
}

// A list of values fits one binding only, so a symbolic shape takes a seed.
ValueId gen_input(Generator *g, DType dtype, const GenShape *dims, DataPattern pattern) {
  gen_require(g, dims_elements(dims) <= g->options->max_elements);
  if (g->is_large) return seeded_pattern(g, dtype, dims, pattern);
  if (dims_are_symbolic(dims) || (pattern == DATA_ROUGH && chance(g, 60)))
    return seeded_input(g, dtype, dims);
  return listed_input(g, dtype, dims, gen_elements(g, dtype, dims_elements(dims), pattern));
}

ValueId gen_input_like(Generator *g, ValueId x, DataPattern pattern) {
  GenShape dims = gen_dims(g, x);
  return gen_input(g, dtype_of(g, x), &dims, pattern);
}

ValueId gen_input_between(Generator *g, DType dtype, const GenShape *dims, int64_t low,
                          int64_t high) {
  if (g->is_large) return seeded_range(g, dtype, dims, low, high + 1);
  gen_require(g, !dims_are_symbolic(dims) && dims_elements(dims) <= g->options->max_elements);
  LiteralList values = {0};
  for (int64_t i = dims_elements(dims); i > 0; i--)
    LIST_PUSH(&g->graph->arena, &values, literal_integer(between(g, low, high)));
  return listed_input(g, dtype, dims, values);
}

ValueId gen_ramp(Generator *g, DType dtype, const GenShape *dims) {
  if (!dims->rank) return gen_const(g, dtype, dims, gen_scalar(g, dtype));
  bool last_axis_only = dims->rank == 1 || dims_are_symbolic(dims);
  ValueId ramp = gen_arange(
      g, dtype, last_axis_only ? dims->axes[dims->rank - 1] : fixed(dims_elements(dims)));
  if (dims->rank == 1) return ramp;
  return gen_shaped(g, last_axis_only ? GRAPH_EXPAND : GRAPH_RESHAPE, ramp, dims);
}

ValueId gen_var(Generator *g, int64_t min, int64_t max) {
  GraphNode node = graph_node_defaults(GRAPH_VAR);
  node.var.min = min;
  node.var.max = max;
  node.var.value = between(g, min, max);
  if (chance(g, 60)) node.var.value = between(g, node.var.value, max);
  // The budget sees only this binding, so the greatest one must not cost much more.
  if (g->is_large) node.var.value = at_least(node.var.value, max - max / 4);
  return gen_emit(g, &node);
}

Size gen_seed(Generator *g) {
  if (chance(g, 15) && g->options->profile.ops[GRAPH_VAR])
    return (Size){gen_var(g, 0, ONE_OF(g, int64_t, 100, INT64_C(1) << 40)), 0};
  return fixed(chance(g, 70) ? below(g, 1000) : (int64_t)rng_bits(&g->rng));
}

static void choose_integer_bounds(Generator *g, GraphNode *node) {
  bool is_signed = dtype_info[node->dtype].kind == KIND_SIGNED;
  long double half = (long double)(UINT64_C(1) << (bits_of(node->dtype) - 1));
  long double low = between(g, is_signed ? -20 : 0, 20), high = low + between(g, 1, 40);
  if (chance(g, 15)) low = is_signed ? -half : 0;
  if (chance(g, 15)) high = is_signed ? half : 2 * half;
  node->low = literal_integer(low);
  node->high = literal_integer(high);
}

// Each element costs as much as a hundred plain ops, so there are few.
ValueId gen_draws(Generator *g, GraphOp op, DType dtype, const GenShape *dims) {
  gen_require(g, dims_elements(dims) <= at_least(g->options->max_elements / 8, 8));
  GraphNode node = gen_source(g, op, dtype, dims);
  node.seed = gen_seed(g);
  if (op == GRAPH_RANDINT) choose_integer_bounds(g, &node);
  if (op == GRAPH_UNIFORM) {
    node.low = gen_element(g, dtype, DATA_FRIENDLY);
    node.high = literal_float(node.low.value + ONE_OF(g, double, 0.25, 1, 2, 3, 10));
  }
  if (op == GRAPH_NORMAL) {
    node.mean = gen_element(g, dtype, DATA_FRIENDLY);
    node.std = literal_float(ONE_OF(g, double, 0, 0.125, 0.5, 1, 1, 1, 3));
  }
  return gen_emit(g, &node);
}

// Two literals alone make an f32 or an i32, so one is a typed constant when that will not do.
static ValueId choice_of_literals(Generator *g, DType dtype, const GenShape *dims) {
  ValueId condition = gen_input(g, DT_BOOL, dims, DATA_FRIENDLY);
  Operand yes = unnamed(gen_scalar(g, dtype));
  Operand no = unnamed(gen_scalar(g, dtype));
  if (dtype != DT_F32 && dtype != DT_I32)
    no = named(gen_const(g, dtype, &(GenShape){0}, no.literal));
  return gen_ternary(g, GRAPH_WHERE, named(condition), yes, no);
}

ValueId gen_leaf(Generator *g, DType dtype, const GenShape *dims) {
  int64_t form = below(g, 100);
  if (form < 5) return gen_const(g, dtype, dims, gen_scalar(g, dtype));
  if (form < (is_among(dtype, INTEGERS) ? 18 : 10)) return gen_ramp(g, dtype, dims);
  if (form >= 96) return choice_of_literals(g, dtype, dims);
  return gen_input(g, dtype, dims, gen_pattern(g));
}
