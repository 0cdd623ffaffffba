// A large graph is one heavy step whose sizes fill a budget of work, and a few light ones after it.
#include "fuzz/large/large.h"

#include <math.h>

#include "fuzz/large/moves.h"

// Most graphs are cheap, so that a campaign checks many. The last rows reach the largest sizes.
static const struct {
  double seconds;
  int weight;
} BUDGETS[] = {{0.01, 250}, {0.03, 670}, {0.1, 60}, {0.3, 14}, {0.8, 6}};

// Out of so many graphs, one is the largest product of all, and a few have a result of millions of
// elements. These have budgets of their own, and slow subjects never get them.
enum { COSTLY_OUT_OF = 500, HUGE_RESULTS = 4 };
#define HUGE_RESULT_SECONDS 0.4
#define LARGEST_PRODUCT_SECONDS 10.0

// Sizes are chosen from rough costs, and light steps follow, so the limit is this many aims.
#define LIMIT_OVER_AIM 2.0

#define WINDOW(op, function, weight) \
  { function, op, weight, 0 }
#define EVERY_RANK(op, function, weight)                                    \
  WINDOW(op##1D, function, weight), WINDOW(op##2D, function, 3 * (weight)), \
      WINDOW(op##3D, function, weight)

static const struct {
  Opening *make;
  GraphOp op;
  int weight;
  double least_seconds; // with a smaller budget it would miss its point
} OPENINGS[] = {
    {large_wide_matmul, GRAPH_MATMUL, 80, 0.02},
    {large_deep_matmul, GRAPH_MATMUL, 120, 0.05},
    {large_dot_products, GRAPH_MATMUL, 40, 0},
    {large_projection, GRAPH_MATMUL, 25, 0},
    {large_attention, GRAPH_ATTENTION, 80, 0},
    {large_outer_product, GRAPH_ADD, 25, 0},
    {large_outer_product, GRAPH_MUL, 10, 0},
    {large_lookup, GRAPH_GATHER, 12, 0},
    {large_lookup, GRAPH_SCATTER_ADD, 10, 0},
    {large_lookup, GRAPH_SCATTER, 5, 0},
    {large_far_rows, GRAPH_GATHER, 25, 0.08},
    {large_far_rows, GRAPH_SHRINK, 10, 0.08},
    EVERY_RANK(GRAPH_CONV, large_conv, 10),
    EVERY_RANK(GRAPH_CONV_TRANSPOSE, large_conv, 2),
    EVERY_RANK(GRAPH_MAXPOOL, large_pool, 2),
    EVERY_RANK(GRAPH_AVGPOOL, large_pool, 2),
    {large_block_product, GRAPH_DEQUANTIZE, 250, 0.03},
};

static ValueId any_move(Generator *g, GraphOp op, ValueId x) {
  (void)op;
  return gen_any_move(g, x);
}

// Moves on one large tensor. The costs are for each of its elements; see gen_room.
static const struct {
  Move *make;
  GraphOp op;
  Kinds kinds;
  int weight;
  double steps, operations;
} TENSOR_MOVES[] = {
    {any_move, GRAPH_INPUT, MOVABLE, 70, 3, 0},
    {move_binary, GRAPH_ADD, NUMBERS, 30, 2.5, 0},
    {move_cast, GRAPH_CAST, MOVABLE, 10, 2, 0},
    {large_index_arithmetic, GRAPH_ARANGE, NUMBERS, 20, 4, 0},
    {move_draws, GRAPH_RAND, FLOATS, 5, 4, 100},

    {move_reduce, GRAPH_SUM, NUMBERS, 100, 2, 0},
    {move_reduce, GRAPH_MEAN, FLOATS, 45, 2, 0},
    {large_extreme, GRAPH_MAX, NUMBERS, 20, 3, 0},
    {large_extreme, GRAPH_MIN, NUMBERS, 10, 3, 0},
    {large_extreme, GRAPH_ARGMAX, NUMBERS, 25, 3, 0},
    {large_extreme, GRAPH_ARGMIN, NUMBERS, 20, 3, 0},
    {large_product_of_units, GRAPH_PROD, NUMBERS, 8, 3, 0},
    {motif_two_depths, GRAPH_SUM, NUMBERS, 8, 6, 0},
    {motif_masked_sum, GRAPH_SUM, NUMBERS, 8, 4, 0},
    {large_softmax, GRAPH_SOFTMAX, FLOATS, 25, 8, 0},
    {large_softmax, GRAPH_LOG_SOFTMAX, FLOATS, 15, 8, 0},
    {large_softmax, GRAPH_LOGSUMEXP, FLOATS, 15, 8, 0},
    {move_norm, GRAPH_RMS_NORM, FLOATS, 15, 12, 0},
    {move_norm, GRAPH_LAYER_NORM, FLOATS, 15, 20, 0},

    {move_scan, GRAPH_CUMSUM, NUMBERS, 25, 3, 256},
    {large_running_maximum, GRAPH_CUMMAX, NUMBERS, 8, 4, 256},
    {large_product_of_units, GRAPH_CUMPROD, NUMBERS, 5, 4, 256},
    {move_sort, GRAPH_SORT, ALL_KINDS, 12, 4, 2000},
    {move_sort, GRAPH_TOPK, ALL_KINDS, 8, 4, 2000},
    {move_gather, GRAPH_GATHER, MOVABLE, 15, 3, 0},
    {move_take_along_axis, GRAPH_TAKE_ALONG_AXIS, MOVABLE, 8, 3, 0},
    {move_dynamic_slice, GRAPH_DYNAMIC_SLICE, MOVABLE, 6, 3, 0},

    {large_regroup, GRAPH_RESHAPE, MOVABLE, 30, 3, 0},
    {motif_view_chain, GRAPH_RESHAPE, ALL_KINDS, 15, 4, 0},
    {move_permute, GRAPH_PERMUTE, MOVABLE, 12, 2, 0},
    {move_pad, GRAPH_PAD, MOVABLE, 25, 3, 0},
    {move_slice, GRAPH_SLICE, MOVABLE, 10, 2, 0},
    {move_flip, GRAPH_FLIP, MOVABLE, 6, 2, 0},
    {move_join, GRAPH_CONCAT, MOVABLE, 25, 4, 0},
    {move_resize, GRAPH_RESIZE, MOVABLE, 6, 8, 0},
    {move_quantize, GRAPH_QUANTIZE, FLOATS, 10, 6, 0},
    {move_dequantize, GRAPH_DEQUANTIZE, INTEGERS | STORAGE, 8, 5, 0},
    {move_assign, GRAPH_ASSIGN, MOVABLE, 15, 5, 0},
    {move_device, GRAPH_SHARD, MOVABLE, 10, 3, 0},
};

typedef struct {
  int choice; // in OPENINGS, and then in TENSOR_MOVES
  ValueId tensor, result;
} Step;

// `tensor` is the one that a move has to suit, or NO_VALUE for any opening or move.
static int choose_step(Generator *g, ValueId tensor) {
  const bool *ops = g->options->profile.ops;
  int weights[COUNT_OF(OPENINGS) + COUNT_OF(TENSOR_MOVES)], count = 0;
  // A subject that takes this freedom has kernels for quantised blocks.
  bool has_blocks = g->options->profile.freedoms & FREEDOM_QUANTISED_ACTIVATIONS;
  for (int i = 0; i < COUNT_OF(OPENINGS); i++)
    weights[count++] = OPENINGS[i].weight * (ops[OPENINGS[i].op] && tensor == NO_VALUE) *
                       (has_blocks || OPENINGS[i].make != large_block_product);
  for (int i = 0; i < COUNT_OF(TENSOR_MOVES); i++) {
    bool suits = tensor == NO_VALUE || is_among(dtype_of(g, tensor), TENSOR_MOVES[i].kinds);
    weights[count++] = TENSOR_MOVES[i].weight * (ops[TENSOR_MOVES[i].op] && suits);
  }
  return rng_weighted(&g->rng, weights, count);
}

// The moves of small graphs size what they add by these.
static void take_as_typical(Generator *g, ValueId x) {
  g->elements = at_least(facts_of(g, x)->elements, 1);
  g->home = dims_of_type(&facts_of(g, x)->type);
}

static void take_heavy_step(Generator *g, void *context) {
  Step *step = context;
  gen_require(g, step->choice >= 0);
  int move = step->choice - COUNT_OF(OPENINGS);
  if (move < 0) {
    step->result = OPENINGS[step->choice].make(g, OPENINGS[step->choice].op);
  } else {
    if (step->tensor == NO_VALUE) {
      DType dtype = large_dtype(g, TENSOR_MOVES[move].kinds);
      GenShape dims =
          large_dims(g, gen_room(g, TENSOR_MOVES[move].steps, TENSOR_MOVES[move].operations));
      DataPattern pattern = large_pattern(g, dtype, chance(g, 75) ? dims_elements(&dims) : 1);
      step->tensor = large_operand(g, dtype, &dims, pattern);
    }
    take_as_typical(g, step->tensor);
    step->result = TENSOR_MOVES[move].make(g, TENSOR_MOVES[move].op, step->tensor);
  }
  gen_require(g, gen_is_lively(g, step->result));
}

// A step keeps its kind for some tries, so that costly kinds shrink and do not just become rare.
static Step open_graph(Generator *g) {
  enum { KINDS = 40, TRIES_A_KIND = 6 };
  const WorkBudget drawn = g->budget;
  for (int kind = 0; kind < KINDS; kind++) {
    int choice = choose_step(g, NO_VALUE);
    g->budget = drawn;
    if (choice >= 0 && choice < COUNT_OF(OPENINGS)) {
      g->budget.aim = fmax(drawn.aim, OPENINGS[choice].least_seconds);
      g->budget.limit = fmax(drawn.limit, LIMIT_OVER_AIM * g->budget.aim);
    }
    for (int i = 0; i < TRIES_A_KIND; i++) {
      Step step = {choice, NO_VALUE, NO_VALUE};
      g->budget.was_exceeded = false;
      if (gen_attempt(g, take_heavy_step, &step)) return step;
      if (g->budget.was_exceeded) g->budget.aim /= 2;
    }
  }
  return (Step){-1, NO_VALUE, NO_VALUE};
}

static void take_light_step(Generator *g, void *context) {
  Step *step = context;
  take_as_typical(g, step->result);
  step->result = gen_move(g, step->result);
}

static void differentiate(Generator *g, void *context) {
  Step *step = context;
  ValueId by = NO_VALUE;
  for (ValueId x = 0, seen = 0; x < step->result; x++)
    if (producer_of(g, x)->op == GRAPH_INPUT && is_among(dtype_of(g, x), FLOATS) &&
        below(g, ++seen) == 0)
      by = x;
  gen_require(g, by != NO_VALUE && is_among(dtype_of(g, step->result), FLOATS));
  ValueId gradient = gen_binary(g, GRAPH_GRAD, gen_loss(g, step->result), named(by));
  gen_require(g, gen_is_lively(g, gradient));
  step->result = gradient;
}

static WorkBudget choose_budget(Generator *g, SubjectCost cost) {
  int weights[COUNT_OF(BUDGETS)];
  for (int i = 0; i < COUNT_OF(BUDGETS); i++) weights[i] = BUDGETS[i].weight;
  double seconds = BUDGETS[rng_weighted(&g->rng, weights, COUNT_OF(BUDGETS))].seconds;
  // Where compiling is slow, a graph may as well take as long to run.
  seconds += cost.seconds_a_kernel;
  return (WorkBudget){cost, seconds, LIMIT_OVER_AIM * seconds, false};
}

static void open_with_largest_product(Generator *g, void *context) {
  (void)context;
  g->budget.limit = LARGEST_PRODUCT_SECONDS;
  large_largest_matmul(g, GRAPH_MATMUL);
}

static void open_with_huge_result(Generator *g, void *context) {
  (void)context;
  g->budget.aim = HUGE_RESULT_SECONDS;
  g->budget.limit = LIMIT_OVER_AIM * HUGE_RESULT_SECONDS;
  large_huge_result(g, GRAPH_ADD);
}

static bool try_costly_opening(Generator *g) {
  int64_t drawn = below(g, COSTLY_OUT_OF);
  if (drawn > HUGE_RESULTS || g->options->min_ops > 1) return false;
  WorkBudget usual = g->budget;
  bool is_built = gen_attempt(g, drawn ? open_with_huge_result : open_with_largest_product, NULL);
  g->budget = usual;
  return is_built;
}

static void grow_large_graph(Generator *g) {
  bool has_gradient = g->options->profile.ops[GRAPH_GRAD] && chance(g, 12);
  // A graph that has to be long shares its budget among its ops.
  g->budget.aim /= (has_gradient ? 2 : 1) * fmax(g->options->min_ops / 3.0, 1);
  Step step = open_graph(g);
  if (step.result != NO_VALUE) {
    if (chance(g, 30)) gen_attempt(g, take_light_step, &step);
    if (has_gradient) gen_attempt(g, differentiate, &step);
    if (chance(g, 10)) gen_attempt(g, take_light_step, &step);
  }
  // Drawing the tensor is much of the cost, so it may as well serve another kernel or two.
  for (int more = ONE_OF(g, int, 0, 1, 1, 2); step.tensor != NO_VALUE && more > 0; more--)
    gen_attempt(g, take_heavy_step, &(Step){choose_step(g, step.tensor), step.tensor, NO_VALUE});
  g->budget.limit *= 2; // the fewest ops that the user asked for come before the budget
  gen_grow(g, g->options->min_ops);
}

static void build_large_graph(Generator *g, void *context) {
  gen_make_large(g, choose_budget(g, *(const SubjectCost *)context));
  if (!try_costly_opening(g)) grow_large_graph(g);
  // Under a profile that allows no step at all, a lone leaf is left.
  if (g->facts.count)
    gen_mark_sinks(g);
  else
    gen_finish(g);
}

bool large_graphs_fit(const GenerateOptions *options) {
  return at_most(options->large.max_elements, options->profile.most_elements) >
         generate_options_default().max_elements;
}

Graph *generate_large_graph(uint64_t seed, const GenerateOptions *options, SubjectCost cost,
                            Reference **reference) {
  GenerateOptions own = *options;
  own.min_ops = options->large.min_ops;
  own.max_ops = options->large.max_ops;
  own.max_elements = options->large.max_elements;
  Graph *graph = gen_run(seed, &own, build_large_graph, &cost, reference);
  return gen_layouts(graph, seed, &own, reference);
}
