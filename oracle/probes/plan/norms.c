// Probes for rms_norm and layer_norm, and for a norm that is written out with a mean of squares.
#include <sys/param.h>

#include "engine/graph/build.h"
#include "oracle/probes/plan/rows.h"

#define USUAL_EPS 1e-6

// The variance is near eps, or far below it.
static double tiny(const void *context, int64_t line, int64_t k) {
  const Rows *rows = context;
  const GraphNode *node = rows->recipe->node;
  double eps = graph_op_is(node->op, IS_REDUCTION) ? 0 : (double)node->eps.value;
  int exponent = ilogb(eps > 0 ? eps : USUAL_EPS) / 2 - (line % 2 ? 4 : 0);
  return ldexp(rows_noise(rows, line, k), grid_clamp(rows->grid, exponent - 1) + 1);
}

// As large as leaves the bound on the variance, which grows with the row's length, at about 10%.
static double offset(const void *context, int64_t line, int64_t k) {
  const Rows *rows = context;
  int inner = encoding_formats[inner_dtype(rows->lines.type.dtype)].precision;
  int exponent = MIN(inner - 4 - ilogb((double)rows->lines.depth), inner / 2 + 1);
  return rows_noise(rows, line, k) + ldexp(1, MIN(exponent, rows->grid.precision - 2));
}

// A row of zeros but for a, -a, b and -b.
typedef struct {
  Rows rows;
  double sizes[2];
} SparseRows;

static double sparse(const void *context, int64_t line, int64_t k) {
  const SparseRows *sparse_rows = context;
  const Rows *rows = &sparse_rows->rows;
  int64_t quarter = rows->lines.depth / 4, nth = k / quarter;
  if (nth >= 4 || k % quarter != lines_edge(quarter, line + nth, rows->recipe->seed)) return 0;
  return nth % 2 ? -sparse_rows->sizes[nth / 2] : sparse_rows->sizes[nth / 2];
}

// N - 1 for N shrinks a result by 1 / 2N, which is far below an ULP of a narrow dtype. So this
// looks for a result that lies above a rounding boundary by a little less than that. The squares
// add up to just under a power of two, where an add errs least for its size.
static void choose_sizes(SparseRows *out, DType result) {
  enum { LARGEST = 255, TOTAL = 1 << 17, LEAST_TOTAL = TOTAL - TOTAL / 16 };
  const double scale = 0.25, aim = 0.85;
  double count = (double)out->rows.lines.depth, best = INFINITY;
  double eps = (double)out->rows.recipe->node->eps.value;
  for (int a = LARGEST; a > 0; a--)
    for (int b = 1; b <= LARGEST; b++) {
      int squares = 2 * (a * a + b * b);
      if (squares < LEAST_TOTAL || squares >= TOTAL - TOTAL / 512) continue;
      double y = a * scale / sqrt(squares * scale * scale / count + eps);
      double ulp = ldexp(2 * encoding_formats[result].unit, ilogb(y));
      double miss = fabs(fmod(y + ulp / 2, ulp) / y * 2 * count - aim);
      if (miss < best) best = miss, out->sizes[0] = a * scale, out->sizes[1] = b * scale;
    }
}

static void demand_sparse_rows(const Rows *rows) {
  const Recipe *recipe = rows->recipe;
  if (recipe->probe.round || rows->lines.depth < 4) return;
  DType result;
  demand_passage(recipe->demands, recipe->node->result, &result);
  SparseRows sparse_rows = {*rows, {1, 1}};
  choose_sizes(&sparse_rows, result);
  rows_demand(&sparse_rows.rows, sparse, 1);
  for (int i = 1; i < recipe->node->operands.count; i++)
    if (recipe->node->operands.items[i].value != NO_VALUE)
      demand_all(recipe->demands, recipe->node->operands.items[i].value, i == 1);
}

// The value whose squares a reduction reads; or NO_VALUE.
static ValueId squared_value(const Routes *routes, const GraphNode *reduction) {
  const GraphNode *node = graph_producer(&routes->graph->main, reduction->operands.items[0].value);
  const Operand *operands = node->operands.items;
  if (node->op == GRAPH_MUL && operands[0].value == operands[1].value) return operands[0].value;
  bool squares =
      node->op == GRAPH_POW && operands[1].value == NO_VALUE && operands[1].literal.value == 2;
  return squares ? operands[0].value : NO_VALUE;
}

void recipe_for_norms(const Recipe *recipe) {
  const GraphNode *node = recipe->node;
  ProbeKind kind = recipe->probe.kind;
  bool is_fused = node->op == GRAPH_RMS_NORM || node->op == GRAPH_LAYER_NORM;
  ValueId value = is_fused ? node->operands.items[0].value
                  : node->op == GRAPH_MEAN || node->op == GRAPH_SUM
                      ? squared_value(recipe->demands->routes, node)
                      : NO_VALUE;
  Rows rows;
  if (value == NO_VALUE || !rows_open(recipe, value, &rows)) return;
  if (kind == PROBE_TINY) rows_demand(&rows, tiny, 1);
  if (kind == PROBE_OFFSET && node->op == GRAPH_LAYER_NORM) rows_demand(&rows, offset, 1);
  if (kind == PROBE_OUTLIER && is_fused) rows_demand(&rows, rows_outlier, 2);
  if (kind == PROBE_SPARSE && is_fused) demand_sparse_rows(&rows);
}
