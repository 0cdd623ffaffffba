// Probes for the ops that treat each row as a whole: softmax, extremes and products.
#include "oracle/probes/plan/rows.h"

static uint64_t word(const Rows *rows, int64_t line, int64_t k) {
  return lines_draw(rows->recipe->seed, line, k);
}

static int64_t nth_row(const Rows *rows, int64_t line) {
  return line + rows->recipe->probe.round * rows->lines.count;
}

double rows_noise(const Rows *rows, int64_t line, int64_t k) {
  uint64_t drawn = word(rows, line, k);
  return sign_from(drawn) * (double)(1 + (drawn >> 8) % 4) / 2;
}

// A mild outlier weighs as much as the rest of a softmax together, so the row shows whether it was
// counted. A steep one overflows an exponential from which the maximum was not taken.
double rows_outlier(const void *context, int64_t line, int64_t k) {
  const double steep = 192;
  const Rows *rows = context;
  int64_t nth = nth_row(rows, line);
  GraphOp op = rows->recipe->node->op;
  if (k != lines_edge(rows->lines.depth, nth / 2, rows->recipe->seed))
    return rows_noise(rows, line, k);
  double height = nth % 2 ? steep : 3 + floor(log((double)rows->lines.depth));
  return op == GRAPH_MIN || op == GRAPH_ARGMIN ? -height : height;
}

// Far from zero in either direction, which shows a maximum that starts from 0.
static double shifted(const void *context, int64_t line, int64_t k) {
  const Rows *rows = context;
  return rows_noise(rows, line, k) + (nth_row(rows, line) % 2 ? 120 : -120);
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

bool rows_open(const Recipe *recipe, ValueId value, Rows *out) {
  const Routes *routes = recipe->demands->routes;
  *out = (Rows){recipe, value, rows_of(routes, recipe->node), routes->grids[value]};
  return out->grid.precision && !out->grid.is_integer;
}

void rows_demand(const Rows *rows, LineEntry *entry, int variations) {
  if (recipe_has_round(rows->recipe, rows->lines.count, variations))
    recipe_demand(rows->recipe, rows->value, &rows->lines, entry, rows);
}

void recipe_for_rows(const Recipe *recipe) {
  ValueId operand = recipe->node->operands.items[0].value;
  ProbeKind kind = recipe->probe.kind;
  Rows rows;
  switch (recipe->node->op) {
  case GRAPH_PROD:
  case GRAPH_CUMPROD:
    if (kind == PROBE_SIGNS && rows_open(recipe, operand, &rows)) rows_demand(&rows, factors, 1);
    break;
  case ANY_OF(SOFTMAX_OPS):
  case GRAPH_MAX:
  case GRAPH_MIN:
  case GRAPH_CUMMAX:
  case GRAPH_ARGMAX:
  case GRAPH_ARGMIN:
  case GRAPH_TOPK:
    if (!rows_open(recipe, operand, &rows)) break;
    if (kind == PROBE_OUTLIER) rows_demand(&rows, rows_outlier, MOST_PROBE_ROUNDS);
    if (kind == PROBE_OFFSET) rows_demand(&rows, shifted, 2);
    break;
  default: break;
  }
}
