// Probes for the ops that treat each row as a whole: softmax, extremes, products and norms.
#include "oracle/probes/plan/recipes.h"

typedef struct {
  const Recipe *recipe;
  Lines lines;
  Grid grid;
} Rows;

static uint64_t word(const Rows *rows, int64_t line, int64_t k) {
  return lines_draw(rows->recipe->seed, line, k);
}

static int64_t nth_row(const Rows *rows, int64_t line) {
  return line + rows->recipe->probe.round * rows->lines.count;
}

// A multiple of 1/2 from -2 to 2 that is not zero.
static double noise(const Rows *rows, int64_t line, int64_t k) {
  uint64_t drawn = word(rows, line, k);
  return sign_from(drawn) * (double)(1 + (drawn >> 8) % 4) / 2;
}

// A mild outlier weighs as much as the rest of a softmax together, so the row shows whether it was
// counted. A steep one overflows an exponential from which the maximum was not taken.
static double outlier(const void *context, int64_t line, int64_t k) {
  const double steep = 192;
  const Rows *rows = context;
  int64_t nth = nth_row(rows, line);
  GraphOp op = rows->recipe->node->op;
  if (k != lines_edge(rows->lines.depth, nth / 2, rows->recipe->seed)) return noise(rows, line, k);
  double height = nth % 2 ? steep : 3 + floor(log((double)rows->lines.depth));
  return op == GRAPH_MIN || op == GRAPH_ARGMIN ? -height : height;
}

// Far from zero in either direction, which shows a maximum that starts from 0.
static double shifted(const void *context, int64_t line, int64_t k) {
  const Rows *rows = context;
  return noise(rows, line, k) + (nth_row(rows, line) % 2 ? 120 : -120);
}

// Ones of either sign, and a few threes, so that a product is exact and in range.
static double factors(const void *context, int64_t line, int64_t k) {
  enum { THREES = 4 };
  const Rows *rows = context;
  double sign = sign_from(word(rows, line, k));
  for (int i = 0; i < THREES; i++)
    if (k == lines_edge(rows->lines.depth, line * THREES + i, rows->recipe->seed)) return 3 * sign;
  return sign;
}

// The variance is near eps, or far below it.
static double tiny(const void *context, int64_t line, int64_t k) {
  const Rows *rows = context;
  double eps = (double)rows->recipe->node->eps.value;
  int exponent = (eps > 0 ? ilogb(eps) / 2 : -10) - (line % 2 ? 4 : 0);
  return ldexp(noise(rows, line, k), grid_clamp(rows->grid, exponent - 1) + 1);
}

// As large as leaves the bound on the variance, which grows with the row's length, at about 10%.
static double offset(const void *context, int64_t line, int64_t k) {
  const Rows *rows = context;
  int inner = encoding_formats[inner_dtype(rows->lines.type.dtype)].precision;
  int exponent = fewer(inner - 4 - ilogb((double)rows->lines.depth), inner / 2 + 1);
  return noise(rows, line, k) + ldexp(1, fewer(exponent, rows->grid.precision - 2));
}

// A sum errs by a unit for each term that is not zero, and N - 1 for N is an error of 1 / N.
static double few_squares(const void *context, int64_t line, int64_t k) {
  enum { MOST_TERMS = 512 };
  const Rows *rows = context;
  int64_t period = (rows->lines.depth + MOST_TERMS - 1) / MOST_TERMS;
  int bits = fewer(rows->grid.precision, 11);
  return (k + line) % period ? 0 : ldexp(odd_from(word(rows, line, k), bits), 1 - bits);
}

// With many different weights, some results lie near a rounding boundary of a narrow dtype.
static double any_weight(const void *context, int64_t line, int64_t k) {
  return 1 + ldexp((double)(word(context, -1 - line, k) >> 12), -52);
}

// The squares of two such elements add up to just under 2, where an add errs least for its size.
#define LONE_ELEMENT (255.0 / 256)

// One positive element at an even place, and one negative at an odd place.
static double two_elements(const void *context, int64_t line, int64_t k) {
  const Rows *rows = context;
  int64_t pair = lines_edge(rows->lines.depth / 2, line + k % 2, rows->recipe->seed);
  return k / 2 != pair ? 0 : k % 2 ? -LONE_ELEMENT : LONE_ELEMENT;
}

// Takes away all but the last bits of those two results, so that a narrow dtype keeps them.
static double opposite_bias(const void *context, int64_t line, int64_t k) {
  const Rows *rows = context;
  double normalised = sqrt((double)rows->lines.depth / 2) * LONE_ELEMENT;
  return (line + k) % 2 ? normalised : -normalised;
}

static void demand_rows(const Rows *rows, LineEntry *entry, int variations) {
  const Recipe *recipe = rows->recipe;
  if (recipe_has_round(recipe, rows->lines.count, variations))
    recipe_demand(recipe, recipe->node->operands.items[0].value, &rows->lines, entry, rows);
}

static void demand_parameter(const Rows *rows, int operand, LineEntry *entry) {
  const Recipe *recipe = rows->recipe;
  ValueId value = recipe->node->operands.items[operand].value;
  if (value == NO_VALUE) return;
  Lines whole = lines_along(reference_type(recipe->demands->routes->reference, value), ~0U);
  recipe_demand(recipe, value, &whole, entry, rows);
}

static void probe_norm(const Rows *rows) {
  const Recipe *recipe = rows->recipe;
  bool centres = recipe->node->op == GRAPH_LAYER_NORM;
  ProbeKind kind = recipe->probe.kind;
  if (kind == PROBE_TINY) demand_rows(rows, tiny, 1);
  if (kind == PROBE_OFFSET && centres) demand_rows(rows, offset, 1);
  if (kind == PROBE_OUTLIER) demand_rows(rows, outlier, 2);
  if (kind != PROBE_SPARSE || recipe->probe.round) return;
  demand_rows(rows, centres ? two_elements : few_squares, 1);
  if (centres) {
    demand_all(recipe->demands, recipe->node->operands.items[1].value, 1);
    demand_parameter(rows, 2, opposite_bias);
  } else {
    demand_parameter(rows, 1, any_weight);
  }
  recipe_clear_passage(recipe);
}

void recipe_for_rows(const Recipe *recipe) {
  const Routes *routes = recipe->demands->routes;
  const GraphNode *node = recipe->node;
  Rows rows = {recipe, .grid = routes->grids[node->operands.items[0].value]};
  if (!rows.grid.precision || rows.grid.is_integer) return;
  ProbeKind kind = recipe->probe.kind;
  switch (node->op) {
  case ANY_OF(NORM_OPS):
    rows.lines = rows_of(routes, node);
    if (rows.lines.depth >= 2) probe_norm(&rows);
    break;
  case GRAPH_PROD:
  case GRAPH_CUMPROD:
    rows.lines = rows_of(routes, node);
    if (kind == PROBE_SIGNS) demand_rows(&rows, factors, 1);
    break;
  case ANY_OF(SOFTMAX_OPS):
  case GRAPH_MAX:
  case GRAPH_MIN:
  case GRAPH_CUMMAX:
  case GRAPH_ARGMAX:
  case GRAPH_ARGMIN:
  case GRAPH_TOPK:
    rows.lines = rows_of(routes, node);
    if (kind == PROBE_OUTLIER) demand_rows(&rows, outlier, MOST_PROBE_ROUNDS);
    if (kind == PROBE_OFFSET) demand_rows(&rows, shifted, 2);
    break;
  default: break;
  }
}
