// The probe for several layers in a row. A later layer's operand is out of reach and already
// inexact, and a dense sum of K terms of either sign widens its bound by about sqrt(K). So each
// line of a weight has a few large terms, which keep the bound as it is and show a misplaced or a
// missing operand. Its other terms are small and positive. They add up to as much, because each row
// of the first layer's input leans to one sign, and so they show a narrow accumulator.
#include <sys/param.h>

#include "engine/graph/build.h"
#include "oracle/probes/plan/recipes.h"

enum { MOST_LARGE_TERMS = 4 };
#define GOLDEN_SHARE 0.6180339887498949

typedef struct {
  uint64_t seed;
  int64_t depth, taps;
  int64_t period, stride; // between the large terms of one line, and of neighbouring lines
  double large, small;
} Weight;

static double near_one(uint64_t word) { return 0.75 + ldexp((double)(word >> 12), -53); }

static double weight_entry(const void *context, int64_t line, int64_t k) {
  const Weight *w = context;
  uint64_t word = lines_draw(w->seed, line, k);
  int64_t channel = line / w->taps, place = w->depth - 1 - k;
  bool is_large = line % w->taps == (channel + w->taps / 2) % w->taps &&
                  place % w->period == channel * w->stride % w->period;
  return near_one(word) * (is_large ? w->large * sign_from(word) : w->small);
}

// Rows lean to either sign, so that a mean over them, as in attention, still depends on each.
static double activation_entry(const void *context, int64_t line, int64_t k) {
  uint64_t seed = *(const uint64_t *)context, word = lines_draw(seed, line, k);
  double lean = sign_from(lines_draw(seed, line, -1));
  return ldexp(near_one(word), -(int)(word >> 3 & 1)) * (word & 7 ? lean : -lean);
}

static bool are_coprime(int64_t a, int64_t b) { return b ? are_coprime(b, a % b) : a == 1; }

// With enough lines each place is large in one. The stride scatters them, so every tile has some.
static Weight weight_for(const SumOperands *of, int side, uint64_t seed) {
  Weight w = {seed, of->lines[side].depth, .taps = of->taps};
  int64_t channels = of->lines[side].count / of->taps;
  w.period = MAX(MIN(channels, w.depth), (w.depth + MOST_LARGE_TERMS - 1) / MOST_LARGE_TERMS);
  w.stride = (int64_t)(GOLDEN_SHARE * (double)w.period);
  while (!are_coprime(w.period, w.stride)) w.stride++;
  // A dtype with a short range raises the small terms, and they must not drown the large ones.
  double terms = (double)of->depth * (double)w.taps;
  w.small = fmax(1 / terms, ldexp(2, of->grids[side].least));
  w.large = w.small * terms * sqrt((double)w.period / (double)w.depth);
  return w;
}

static bool is_reachable(const SumOperands *of, int side) {
  return of->grids[side].precision && !of->grids[side].is_integer;
}

// The operand that stands for the layer's weights; or -1.
static int weight_side(const Routes *routes, const GraphNode *node, SumOperands *of) {
  if (!sum_operands_of(routes, node, of) || of->count != 2) return -1;
  return is_reachable(of, 1) ? 1 : is_reachable(of, 0) && node->op == GRAPH_MATMUL ? 0 : -1;
}

// Whether the result of one layer goes into a later one that has weights within reach.
static bool has_later_layer(const Routes *routes) {
  const GraphBlock *main = &routes->graph->main;
  SCOPED(Arena) arena = {0};
  bool *follows_a_layer = ARENA_NEW(&arena, bool, main->nodes.count);
  for (int i = 0; i < main->nodes.count; i++) {
    const GraphNode *node = &main->nodes.items[i];
    LIST_EACH (const Operand, operand, node->operands)
      follows_a_layer[i] |= operand->value != NO_VALUE &&
                            follows_a_layer[main->values.items[operand->value].producer];
    SumOperands of;
    bool is_layer = weight_side(routes, node, &of) >= 0;
    if (is_layer && follows_a_layer[i]) return true;
    follows_a_layer[i] |= is_layer || node->op == GRAPH_ATTENTION;
  }
  return false;
}

// An activation or a gate about halves the signal. Unless the weights make up for that, the last
// bias soon hides every error of the first layers.
static double gain_for(const GraphBlock *main, ValueId operand) {
  const GraphNode *node = graph_producer(main, operand);
  while (graph_op_is(node->op, IS_MOVEMENT | IS_CONVERSION) &&
         node->operands.items[0].value != NO_VALUE)
    node = graph_producer(main, node->operands.items[0].value);
  return node->op == GRAPH_RELU || node->op == GRAPH_MUL || graph_op_is(node->op, IS_ACTIVATION)
             ? 2
             : 1;
}

static void demand_layer(const Recipe *recipe, const GraphNode *node) {
  const Routes *routes = recipe->demands->routes;
  uint64_t seed = recipe->seed + node->result;
  SumOperands of;
  int side = weight_side(routes, node, &of);
  if (side >= 0) {
    Weight weight = weight_for(&of, side, seed);
    if (!is_reachable(&of, !side)) weight.large *= gain_for(&routes->graph->main, of.values[!side]);
    recipe_demand(recipe, of.values[side], &of.lines[side], weight_entry, &weight);
    if (is_reachable(&of, !side))
      recipe_demand(recipe, of.values[!side], &of.lines[!side], activation_entry,
                    &(uint64_t){~seed});
  } else if (node->op == GRAPH_RMS_NORM) { // which keeps a row's lean
    Lines rows = rows_of(routes, node);
    recipe_demand(recipe, node->operands.items[0].value, &rows, activation_entry, &seed);
  }
}

void recipe_for_layers(const Recipe *recipe) {
  const Routes *routes = recipe->demands->routes;
  if (recipe->probe.kind != PROBE_LAYERS || recipe->probe.round || !has_later_layer(routes)) return;
  LIST_EACH (const GraphNode, node, routes->graph->main.nodes) demand_layer(recipe, node);
}
