// Grows a graph move by move, and keeps a move only if the enclosures say that it is worth
// checking.
#include "fuzz/generate/moves.h"

// A graph turns whole families up, down or off: some bugs show only when one kind of op is dense.
typedef enum {
  ARITHMETIC,
  MATH,
  INTEGER,
  SELECTION,
  CASTS,
  MOVEMENT,
  REDUCTION,
  INDEXING,
  WINDOWS,
  STATE,
  SYMBOLIC,
  CALLS,
  GRADIENTS,
  RANDOM,
  DEVICES,
  NETWORKS,
  LAYERS,
  FUSIONS, // last, since only some graphs draw an emphasis for it
  FAMILY_COUNT
} Family;

#define MOVE(op, function, kinds, family, weight) \
  { function, GRAPH_##op, kinds, family, weight, false }
#define EDGE_MOVE(op, function, kinds, family, weight) \
  { function, GRAPH_##op, kinds, family, weight, true }

static const struct {
  Move *make;
  GraphOp op;  // the profile must have it
  Kinds kinds; // of the value that it builds on
  Family family;
  int weight;
  bool seeks_edges; // NaN and infinities are what it is for
} MOVES[] = {
    MOVE(ADD, move_binary, NUMBERS, ARITHMETIC, 30),
    MOVE(SUB, move_binary, NUMBERS, ARITHMETIC, 16),
    MOVE(MUL, move_binary, NUMBERS, ARITHMETIC, 26),
    MOVE(MAXIMUM, move_binary, NUMBERS, ARITHMETIC, 10),
    MOVE(MINIMUM, move_binary, NUMBERS, ARITHMETIC, 10),
    MOVE(MULACC, move_mulacc, NUMBERS, ARITHMETIC, 8),
    MOVE(NEG, move_unary, NUMBERS, ARITHMETIC, 7),
    MOVE(ABS, move_unary, NUMBERS, ARITHMETIC, 4),
    MOVE(RELU, move_unary, NUMBERS, ARITHMETIC, 4),
    MOVE(SIGN, move_unary, NUMBERS, ARITHMETIC, 3),
    MOVE(DIV, move_div, FLOATS, ARITHMETIC, 14),
    MOVE(ADD, motif_algebra, ALL_KINDS, ARITHMETIC, 22),
    EDGE_MOVE(WHERE, motif_identity, NUMBERS, ARITHMETIC, 12),
    MOVE(CONST, motif_constants, ALL_KINDS, ARITHMETIC, 10),
    MOVE(MUL, motif_twins, ALL_KINDS, ARITHMETIC, 4),
    MOVE(CONST, motif_dropped_operand, ALL_KINDS, ARITHMETIC, 3),

    MOVE(RECIP, move_math, FLOATS, MATH, 7),
    MOVE(SQRT, move_math, FLOATS, MATH, 7),
    MOVE(EXP2, move_math, FLOATS, MATH, 6),
    MOVE(LOG2, move_math, FLOATS, MATH, 6),
    MOVE(EXP, move_math, FLOATS, MATH, 5),
    MOVE(LOG, move_math, FLOATS, MATH, 5),
    MOVE(TANH, move_math, FLOATS, MATH, 5),
    MOVE(ERF, move_math, FLOATS, MATH, 5),
    MOVE(ATAN, move_unary, FLOATS, MATH, 5),
    MOVE(SIGMOID, move_math, FLOATS, MATH, 5),
    MOVE(SIN, move_unary, FLOATS, MATH, 6),
    MOVE(COS, move_unary, FLOATS, MATH, 5),
    MOVE(POW, move_pow, FLOATS, MATH, 8),
    MOVE(RSQRT, move_math, FLOATS, MATH, 5),
    MOVE(EXPM1, move_math, FLOATS, MATH, 5),
    MOVE(LOG1P, move_math, FLOATS, MATH, 5),
    MOVE(TAN, move_math, FLOATS, MATH, 5),
    MOVE(SINH, move_math, FLOATS, MATH, 5),
    MOVE(COSH, move_math, FLOATS, MATH, 5),
    MOVE(ASIN, move_math, FLOATS, MATH, 5),
    MOVE(ACOS, move_math, FLOATS, MATH, 5),
    MOVE(ASINH, move_math, FLOATS, MATH, 5),
    MOVE(ACOSH, move_math, FLOATS, MATH, 5),
    MOVE(ATANH, move_math, FLOATS, MATH, 5),
    MOVE(ERFC, move_math, FLOATS, MATH, 5),
    MOVE(ATAN2, move_binary, FLOATS, MATH, 5),
    MOVE(COPYSIGN, move_binary, FLOATS, MATH, 5),
    MOVE(FMOD, move_div, FLOATS, MATH, 5),
    MOVE(POW, move_pow, INTEGERS, INTEGER, 7),
    EDGE_MOVE(INPUT, motif_edges, FLOATS, MATH, 12),
    MOVE(INPUT, motif_sweep, FLOATS, MATH, 12),
    MOVE(TRUNC, move_unary, FLOATS, MATH, 4),
    MOVE(FLOOR, move_unary, FLOATS, MATH, 4),
    MOVE(CEIL, move_unary, FLOATS, MATH, 4),
    MOVE(ROUND, move_unary, FLOATS, MATH, 4),

    MOVE(CDIV, move_divide_integers, INTEGERS, INTEGER, 10),
    MOVE(CMOD, move_divide_integers, INTEGERS, INTEGER, 10),
    MOVE(FLOORDIV, move_divide_integers, INTEGERS, INTEGER, 10),
    MOVE(FLOORMOD, move_divide_integers, INTEGERS, INTEGER, 10),
    MOVE(SHL, move_shift, INTEGERS, INTEGER, 10),
    MOVE(SHR, move_shift, INTEGERS, INTEGER, 10),
    MOVE(AND, move_binary, BITWISE, INTEGER, 10),
    MOVE(OR, move_binary, BITWISE, INTEGER, 10),
    MOVE(XOR, move_binary, BITWISE, INTEGER, 10),
    MOVE(NOT, move_unary, BITWISE, INTEGER, 7),
    MOVE(ARANGE, motif_division_chain, ALL_KINDS, INTEGER, 12),
    MOVE(ARANGE, motif_past_32_bits, ALL_KINDS, INTEGER, 3),

    MOVE(LT, move_compare, ALL_KINDS, SELECTION, 4),
    MOVE(LE, move_compare, ALL_KINDS, SELECTION, 3),
    MOVE(GT, move_compare, ALL_KINDS, SELECTION, 3),
    MOVE(GE, move_compare, ALL_KINDS, SELECTION, 3),
    MOVE(EQ, move_compare, ALL_KINDS, SELECTION, 3),
    MOVE(NE, move_compare, ALL_KINDS, SELECTION, 3),
    MOVE(WHERE, move_where, NUMBERS | STORAGE, SELECTION, 16),
    MOVE(WHERE, move_where, BOOLS, SELECTION, 150),
    MOVE(LT, motif_bound, ALL_KINDS, SELECTION, 12),

    MOVE(CAST, move_cast, NUMBERS, CASTS, 20),
    MOVE(CAST, move_cast, BOOLS | STORAGE, CASTS, 60),
    MOVE(BITCAST, move_bitcast, NUMBERS | STORAGE, CASTS, 7),
    MOVE(CAST, motif_cast_chain, MOVABLE, CASTS, 8),
    MOVE(CAST, motif_narrow_then_widen, NUMBERS, CASTS, 6),

    MOVE(RESHAPE, move_reshape, MOVABLE, MOVEMENT, 12),
    MOVE(PERMUTE, move_permute, MOVABLE, MOVEMENT, 14),
    MOVE(EXPAND, move_expand, MOVABLE, MOVEMENT, 8),
    MOVE(FLIP, move_flip, MOVABLE, MOVEMENT, 9),
    MOVE(PAD, move_pad, MOVABLE, MOVEMENT, 11),
    MOVE(SHRINK, move_shrink, MOVABLE, MOVEMENT, 9),
    MOVE(SLICE, move_slice, MOVABLE, MOVEMENT, 8),
    MOVE(STACK, move_join, MOVABLE, MOVEMENT, 6),
    MOVE(CONCAT, move_join, MOVABLE, MOVEMENT, 8),
    MOVE(CONTIGUOUS, move_unary, MOVABLE, MOVEMENT, 6),
    MOVE(RESHAPE, motif_view_chain, ALL_KINDS, MOVEMENT, 10),
    MOVE(PAD, motif_padding, ALL_KINDS, MOVEMENT, 9),
    MOVE(EXPAND, motif_huge_axis, ALL_KINDS, MOVEMENT, 2),

    MOVE(SUM, move_reduce, NUMBERS, REDUCTION, 16),
    MOVE(PROD, move_reduce, NUMBERS, REDUCTION, 7),
    MOVE(MAX, move_reduce, NUMBERS, REDUCTION, 8),
    MOVE(MIN, move_reduce, NUMBERS, REDUCTION, 6),
    MOVE(MEAN, move_reduce, FLOATS, REDUCTION, 7),
    MOVE(MATMUL, move_matmul, NUMBERS, REDUCTION, 14),
    MOVE(MATMUL, move_matmul, STORAGE, REDUCTION, 40),
    MOVE(SOFTMAX, move_scan, FLOATS, REDUCTION, 7),
    MOVE(LOG_SOFTMAX, move_scan, FLOATS, REDUCTION, 7),
    MOVE(LOGSUMEXP, move_reduce, FLOATS, REDUCTION, 7),
    MOVE(CUMSUM, move_scan, NUMBERS, REDUCTION, 6),
    MOVE(CUMPROD, move_scan, NUMBERS, REDUCTION, 5),
    MOVE(CUMMAX, move_scan, NUMBERS, REDUCTION, 5),
    MOVE(CUMSUM, motif_long_axis, NUMBERS, REDUCTION, 1),
    MOVE(SUM, motif_two_depths, NUMBERS, REDUCTION, 4),
    MOVE(SUM, motif_masked_sum, NUMBERS, REDUCTION, 9),

    MOVE(ARGMAX, move_arg, ALL_KINDS, INDEXING, 3),
    MOVE(ARGMIN, move_arg, ALL_KINDS, INDEXING, 3),
    MOVE(SORT, move_sort, ALL_KINDS, INDEXING, 5),
    MOVE(TOPK, move_sort, ALL_KINDS, INDEXING, 4),
    MOVE(GATHER, move_gather, MOVABLE, INDEXING, 9),
    MOVE(SCATTER_ADD, move_gather, NUMBERS, INDEXING, 6),

    MOVE(SCATTER, move_gather, MOVABLE, INDEXING, 6),
    MOVE(TAKE_ALONG_AXIS, move_take_along_axis, MOVABLE, INDEXING, 5),
    MOVE(DYNAMIC_SLICE, move_dynamic_slice, MOVABLE, INDEXING, 5),
    MOVE(CONV1D, move_conv, NUMBERS, WINDOWS, 5),
    MOVE(CONV2D, move_conv, NUMBERS, WINDOWS, 5),
    MOVE(CONV3D, move_conv, NUMBERS, WINDOWS, 5),
    MOVE(CONV_TRANSPOSE1D, move_conv, NUMBERS, WINDOWS, 5),
    MOVE(CONV_TRANSPOSE2D, move_conv, NUMBERS, WINDOWS, 5),
    MOVE(CONV_TRANSPOSE3D, move_conv, NUMBERS, WINDOWS, 5),
    MOVE(MAXPOOL1D, move_pool, NUMBERS, WINDOWS, 3),
    MOVE(MAXPOOL2D, move_pool, NUMBERS, WINDOWS, 3),
    MOVE(MAXPOOL3D, move_pool, NUMBERS, WINDOWS, 3),
    MOVE(AVGPOOL1D, move_pool, FLOATS, WINDOWS, 5),
    MOVE(AVGPOOL2D, move_pool, FLOATS, WINDOWS, 5),
    MOVE(AVGPOOL3D, move_pool, FLOATS, WINDOWS, 5),
    MOVE(GELU, move_activation, FLOATS, LAYERS, 7),
    MOVE(SILU, move_activation, FLOATS, LAYERS, 7),
    MOVE(SOFTPLUS, move_activation, FLOATS, LAYERS, 7),
    MOVE(RMS_NORM, move_norm, FLOATS, LAYERS, 9),
    MOVE(LAYER_NORM, move_norm, FLOATS, LAYERS, 10),
    MOVE(ATTENTION, move_attention, FLOATS, LAYERS, 20),
    MOVE(QUANTIZE, move_quantize, FLOATS, LAYERS, 12),
    MOVE(DEQUANTIZE, move_dequantize, INTEGERS, LAYERS, 6),
    MOVE(DEQUANTIZE, move_dequantize, STORAGE, LAYERS, 40),
    MOVE(RESIZE, move_resize, MOVABLE, LAYERS, 7),

    MOVE(ASSIGN, move_assign, MOVABLE, STATE, 22),
    MOVE(ASSIGN, motif_alias, ALL_KINDS, STATE, 5),
    MOVE(VAR, move_size, ALL_KINDS, SYMBOLIC, 22),
    MOVE(CALL, move_function, MOVABLE, CALLS, 20),
    MOVE(CALL, move_call_again, ALL_KINDS, CALLS, 10),
    MOVE(GRAD, move_grad, FLOATS, GRADIENTS, 60),
    MOVE(GRAD, motif_transposed_gradient, FLOATS, GRADIENTS, 16),
    MOVE(GRAD, motif_one_adjoint, FLOATS, GRADIENTS, 40),
    MOVE(DETACH, move_unary, ALL_KINDS, GRADIENTS, 2),
    MOVE(CONTIGUOUS_BACKWARD, move_unary, ALL_KINDS, GRADIENTS, 2),

    MOVE(RAND, move_draws, FLOATS, RANDOM, 3),
    MOVE(UNIFORM, move_draws, FLOATS, RANDOM, 3),
    MOVE(NORMAL, move_draws, FLOATS, RANDOM, 3),
    MOVE(RANDINT, move_draws, INTEGERS, RANDOM, 4),
    MOVE(MULTINOMIAL, move_multinomial, FLOATS, RANDOM, 5),
    MOVE(COPY, move_device, MOVABLE, DEVICES, 4),
    MOVE(SHARD, move_device, MOVABLE, DEVICES, 7),

    MOVE(MATMUL, motif_dense, NUMBERS, NETWORKS, 4),
    MOVE(MEAN, motif_normalise, FLOATS, NETWORKS, 4),
    MOVE(EXP2, motif_softmax, FLOATS, NETWORKS, 3),
    MOVE(SOFTMAX, motif_attention, FLOATS, NETWORKS, 4),
    MOVE(CONV2D, motif_conv_block, NUMBERS, NETWORKS, 2),
    MOVE(GRAD, motif_training_step, FLOATS, NETWORKS, 4),

    MOVE(ERF, fusion_gelu, FLOATS, FUSIONS, 6),
    MOVE(TANH, fusion_gelu, FLOATS, FUSIONS, 4),
    MOVE(SIGMOID, fusion_gelu, FLOATS, FUSIONS, 3),
    MOVE(MEAN, fusion_norm, FLOATS, FUSIONS, 12),
    MOVE(LAYER_NORM, fusion_norm, FLOATS, FUSIONS, 3),
    MOVE(SOFTMAX, fusion_attention, FLOATS, FUSIONS, 12),
    MOVE(MATMUL, fusion_product, FLOATS, FUSIONS, 16),
    MOVE(CONV2D, fusion_conv_norm, FLOATS, FUSIONS, 14),
    MOVE(QUANTIZE, fusion_quantised, FLOATS, FUSIONS, 16),
};
_Static_assert(COUNT_OF(MOVES) <= MOST_MOVES, "Generator.weights has one entry a move");

bool generator_has_move(GraphOp op) {
  for (int i = 0; i < COUNT_OF(MOVES); i++)
    if (MOVES[i].op == op) return true;
  return false;
}

const char *const sizes_names[SIZES_COUNT] = {"small", "large", "mixed"};

GenerateOptions generate_options_default(void) {
  return (GenerateOptions){.profile = profile_strict(),
                           .min_ops = 6,
                           .max_ops = 18,
                           .max_elements = 512,
                           .typical_elements = 40,
                           .large = {.min_ops = 1, .max_ops = 14, .max_elements = 1 << 24}};
}

static void choose_palette(Generator *g) {
  static const int POPULARITY[] = {
      [DT_BOOL] = 2,   [DT_I8] = 4,     [DT_I16] = 3, [DT_I32] = 12,   [DT_I64] = 6,
      [DT_U8] = 4,     [DT_U16] = 3,    [DT_U32] = 4, [DT_U64] = 4,    [DT_F16] = 9,
      [DT_BF16] = 7,   [DT_F32] = 34,   [DT_F64] = 8, [DT_F8E4M3] = 4, [DT_F8E5M2] = 4,
      [DT_F8E8M0] = 4, [DT_F4E2M1] = 4, [DT_I4] = 4,  [DT_U4] = 4};
  HAS_EVERY_DTYPE(POPULARITY);
  int weights[DTYPE_COUNT];
  for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
    bool is_favoured = g->options->favours_packed_dtypes && dtype_info[dtype].bytes >= 4;
    weights[dtype] = POPULARITY[dtype] * g->options->profile.dtypes[dtype] * (is_favoured ? 6 : 1);
  }
  for (int i = 0; i < PALETTE_SIZE; i++)
    g->palette[i] = (DType)at_least(rng_weighted(&g->rng, weights, DTYPE_COUNT), 0);
}

// How much more often a family is drawn where compiles are slow. Elementwise ops share one kernel,
// while a layer or a gradient makes several.
static int favour_of(const Generator *g, Family family) {
  if (!g->options->favours_rows) return 1;
  if (family <= CASTS) return 8;
  return family == MOVEMENT || family == REDUCTION || family == SYMBOLIC ? 4 : 1;
}

void gen_choose_character(Generator *g) {
  int emphasis[FAMILY_COUNT] = {0};
  bool has_fusions = g->options->fusions == TOGGLE_ON;
  for (int family = 0; family < (has_fusions ? FAMILY_COUNT : FUSIONS); family++)
    emphasis[family] =
        ONE_OF(g, int, family == ARITHMETIC, family == ARITHMETIC, 1, 1, 2, 2, 3, 10);
  for (int i = 0; i < COUNT_OF(MOVES); i++)
    g->weights[i] =
        (g->options->profile.ops[MOVES[i].op] && (has_fusions || MOVES[i].family != FUSIONS)) *
        (MOVES[i].weight * 16 * emphasis[MOVES[i].family] * favour_of(g, MOVES[i].family) + 1);
  choose_palette(g);
  g->pattern = ONE_OF(g, DataPattern, DATA_FRIENDLY, DATA_FRIENDLY, DATA_FRIENDLY, DATA_DISTINCT,
                      DATA_DISTINCT, DATA_ROUGH, DATA_ROUGH, DATA_POSITIVE, DATA_TIED);
  g->wild = chance(g, 24);
  int64_t eighths = chance(g, 2) ? 48 : ONE_OF(g, int, 1, 2, 4, 6, 7, 8, 8, 8, 10, 10, 12, 18);
  int64_t most = at_least(g->options->typical_elements * eighths / 8, 1);
  g->elements = at_most(between(g, eighths == 1 ? 1 : most - most / 4, most + most / 4),
                        at_least(g->options->max_elements / 2, 1));
  g->home = gen_fresh_dims(g);
}

void gen_make_large(Generator *g, WorkBudget budget) {
  g->is_large = true;
  g->budget = budget;
  g->wild = false;
  for (int i = 0; i < COUNT_OF(MOVES); i++)
    if (MOVES[i].family == CALLS || MOVES[i].family == GRADIENTS || MOVES[i].family == FUSIONS ||
        MOVES[i].seeks_edges)
      g->weights[i] = 0;
}

static bool is_undecided(Generator *g, ValueId x) {
  return gen_summary(g, x).undecided_percent > 10;
}

// A dead or undecided value hides the bugs before it, so few are kept. Some are, because a backend
// must also get NaN and constants right, and must survive what is unspecified.
static bool is_worth_keeping(Generator *g, ValueId result, ValueId x, bool seeks_edges) {
  if (seeks_edges && !gen_summary(g, result).constant && !is_undecided(g, result)) return true;
  int64_t elements = facts_of(g, result)->elements, before = facts_of(g, x)->elements;
  if (elements > before && elements > 3 * g->elements && !chance(g, 15)) return false;
  if (gen_is_lively(g, result)) return true;
  if (g->is_large) return false; // it costs too much to waste
  return chance(g, is_undecided(g, result) ? 20 : g->wild ? 35 : 10);
}

typedef struct {
  ValueId x, result;
  bool is_even; // the graph's character has no say
} MoveChoice;

static void try_move(Generator *g, void *context) {
  MoveChoice *step = context;
  ValueId x = step->x;
  // Now and then a cast makes way for any move, so that no dtype traps a chain.
  bool may_cast = chance(g, 6);
  int weights[COUNT_OF(MOVES)];
  for (int i = 0; i < COUNT_OF(MOVES); i++) {
    weights[i] = may_cast || is_among(dtype_of(g, x), MOVES[i].kinds) ? g->weights[i] : 0;
    if (step->is_even && weights[i]) weights[i] = MOVES[i].family == MOVEMENT ? 3 : 1;
  }
  int chosen = rng_weighted(&g->rng, weights, COUNT_OF(MOVES));
  gen_require(g, chosen >= 0);
  if (!is_among(dtype_of(g, x), MOVES[chosen].kinds))
    x = gen_cast(g, x, gen_dtype(g, MOVES[chosen].kinds));
  step->result = MOVES[chosen].make(g, MOVES[chosen].op, x);
  gen_require(g, is_worth_keeping(g, step->result, x, MOVES[chosen].seeks_edges));
}

static ValueId take_step(Generator *g, MoveChoice step) {
  enum { TRIES = 3 };
  for (int i = 0; i < TRIES; i++)
    if (gen_attempt(g, try_move, &step)) return step.result;
  gen_abandon(g);
}

ValueId gen_move(Generator *g, ValueId x) { return take_step(g, (MoveChoice){.x = x}); }

ValueId gen_any_move(Generator *g, ValueId x) {
  return take_step(g, (MoveChoice){.x = x, .is_even = true});
}

static void extend(Generator *g, void *context) {
  (void)context;
  gen_move(g, gen_focus(g));
}

void gen_grow(Generator *g, int ops) {
  enum { STUCK = 8, HOPELESS = 100 }; // failures in a row
  for (int failures = 0; g->ops < ops && failures < HOPELESS;) {
    failures = gen_attempt(g, extend, NULL) ? 0 : failures + 1;
    // Under a narrow profile, the favoured moves may all need an op that it lacks.
    for (int i = 0; failures == STUCK && i < COUNT_OF(MOVES); i++)
      g->weights[i] = g->weights[i] > 0;
  }
}

static void add_lone_leaf(Generator *g, void *context) {
  (void)context;
  gen_leaf(g, g->palette[0], &g->home);
}

// An intermediate that is also an output has to be stored, which changes how the rest is fused.
static void mark_intermediate(Generator *g, void *context) {
  (void)context;
  ValueId x = (ValueId)below(g, g->facts.count);
  if (gen_is_stored(g, x) && (gen_is_lively(g, x) || chance(g, 10))) gen_mark_output(g, x);
}

void gen_finish(Generator *g) {
  enum { LEAF_TRIES = 200 };
  gen_grow(g, g->options->min_ops);
  for (int i = 0; i < LEAF_TRIES && !g->facts.count; i++) gen_attempt(g, add_lone_leaf, NULL);
  int extra = g->graph->main.outputs.count ? chance(g, 10) : ONE_OF(g, int, 0, 0, 1, 1, 2);
  for (; extra > 0 && g->facts.count; extra--) gen_attempt(g, mark_intermediate, NULL);
  gen_mark_sinks(g);
}

static void build_graph(Generator *g, void *context) {
  (void)context;
  const GenerateOptions *options = g->options;
  // The last move usually overshoots by an op or two.
  gen_grow(g, (int)between(g, options->min_ops, at_least(options->max_ops - 2, options->min_ops)));
  gen_finish(g);
}

Graph *generate_graph(uint64_t seed, const GenerateOptions *options, Reference **reference) {
  Graph *graph = gen_run(seed, options, build_graph, NULL, reference);
  return gen_layouts(graph, seed, options, reference);
}
