// Estimates how long a large graph takes to check. It asks the reference and never the engine, so
// that a fault in the engine cannot change which graphs are drawn.
#include <math.h>

#include "fuzz/generate/generator.h"

// Means over large graphs on one core, with comparing the results.
#define REFERENCE_SECONDS_A_STEP 6e-8
#define REFERENCE_SECONDS_A_PRODUCT 2e-10
#define REFERENCE_SECONDS_AN_INTEGER_PRODUCT 3e-9 // BLAS is no help with these
// A subject that is fast at its best is slower on narrow dtypes and odd shapes.
#define LEAST_SECONDS_AN_OPERATION 2.5e-10
enum { OPERATIONS_A_STEP = 2, OPERATIONS_A_PRODUCT = 4 };

// What the plain ways of lowering an op cost beyond the reference's own steps. An axis of up to
// LONGEST_SQUARED elements, or a symbolic one, compares or masks every pair of them.
enum { LONGEST_SQUARED = 128, SCAN_BLOCK = 64, OPERATIONS_A_PAIR = 4, OPERATIONS_A_SWAP = 40 };

typedef struct {
  double operations, kernels;
  double backward; // the operations of one gradient through it
} Lowering;

static double subject_seconds(const Generator *g, double operations) {
  return operations * fmax(g->budget.cost.seconds_an_operation, LEAST_SECONDS_AN_OPERATION);
}

static double seconds_of_steps(const Generator *g, double steps) {
  return steps * REFERENCE_SECONDS_A_STEP + subject_seconds(g, steps * OPERATIONS_A_STEP);
}

static double seconds_of_products(const Generator *g, double products) {
  return products * REFERENCE_SECONDS_A_PRODUCT +
         subject_seconds(g, products * OPERATIONS_A_PRODUCT);
}

static double elements_of(const Generator *g, ValueId x) {
  return x == NO_VALUE ? 1 : (double)facts_of(g, x)->elements;
}

static Lowering plain_lowering(const Generator *g, const GraphNode *node) {
  ValueId x = node->operands.count ? node->operands.items[0].value : NO_VALUE;
  if (x == NO_VALUE || !rank_of(g, x)) return (Lowering){0};
  int axis = (int)(node->axis < 0 ? node->axis + rank_of(g, x) : node->axis);
  double elements = elements_of(g, x), results = elements_of(g, node->result);
  GraphOp op = node->op;
  if (op == GRAPH_CONCAT || op == GRAPH_STACK)
    return (Lowering){.operations = OPERATIONS_A_PAIR * results * node->operands.count};
  if (op == GRAPH_PROD)
    return (Lowering){.backward = OPERATIONS_A_PAIR * elements * elements / fmax(results, 1)};
  if (op == GRAPH_RESIZE || op == GRAPH_DYNAMIC_SLICE)
    return (Lowering){.backward = OPERATIONS_A_PAIR * elements * results};
  if (op == GRAPH_MULTINOMIAL)
    return (Lowering){.operations = OPERATIONS_A_PAIR * elements *
                                    (facts_of(g, x)->symbolic ? elements : SCAN_BLOCK) *
                                    (double)node->count};
  bool scans = op == GRAPH_CUMSUM || op == GRAPH_CUMPROD || op == GRAPH_CUMMAX;
  bool sorts = op == GRAPH_SORT || op == GRAPH_TOPK;
  if (!scans && !sorts && !graph_op_is(op, IS_INDEXED)) return (Lowering){0};

  double length = (double)length_of(g, x, axis), squared = OPERATIONS_A_PAIR * elements * length;
  if (op == GRAPH_GATHER || op == GRAPH_TAKE_ALONG_AXIS)
    return (Lowering){.backward = OPERATIONS_A_PAIR * results * length};
  if (!scans && !sorts) {
    double pairs = OPERATIONS_A_PAIR * elements * elements_of(g, node->operands.items[1].value);
    return (Lowering){.operations = pairs, .backward = pairs};
  }
  if (length <= LONGEST_SQUARED || reference_axis_is_symbolic(g->reference, x, axis))
    return (Lowering){.operations = (sorts ? 4 : 1) * squared, .backward = squared};
  double blocked = OPERATIONS_A_PAIR * elements * SCAN_BLOCK;
  if (scans)
    return (Lowering){.operations = blocked, .backward = op == GRAPH_CUMSUM ? blocked : squared};
  double levels = 1 + ilogb(length - 1), stages = levels * (levels + 1) / 2; // of a bitonic network
  return (Lowering){OPERATIONS_A_SWAP * stages * ldexp(elements / length, (int)levels), stages,
                    squared};
}

// The engine scatters in one pass, sorts by merging, and scans a symbolic axis in order.
static Lowering engine_lowering(const Generator *g, const GraphNode *node) {
  Lowering plain = plain_lowering(g, node);
  if (!plain.operations && !plain.backward) return plain;
  GraphOp op = node->op;
  double elements = elements_of(g, node->operands.items[0].value);
  double linear = OPERATIONS_A_PAIR * (elements + elements_of(g, node->result));
  double blocked = OPERATIONS_A_PAIR * elements * SCAN_BLOCK, levels = 1 + ilogb(elements + 1);
  if (op == GRAPH_SORT || op == GRAPH_TOPK)
    return (Lowering){OPERATIONS_A_SWAP * levels * elements, levels, linear};
  if (op == GRAPH_PROD) return (Lowering){.backward = fmin(2 * blocked, plain.backward)};
  if (op == GRAPH_CUMSUM) return (Lowering){.operations = blocked, .backward = blocked};
  if (op == GRAPH_CUMPROD || op == GRAPH_CUMMAX) return (Lowering){blocked, 0, plain.backward};
  if (op == GRAPH_CONCAT || op == GRAPH_STACK || graph_op_is(op, IS_INDEXED))
    return (Lowering){.operations = linear, .backward = linear};
  return plain;
}

// The reference costs only what outputs need, and any value that nothing uses will become one.
static ReferenceCost cost_of_sinks(Generator *g, Arena *arena) {
  ValueList *outputs = &g->graph->main.outputs, marked = *outputs;
  *outputs = (ValueList){0};
  for (ValueId x = 0; x < g->facts.count; x++)
    if (!facts_of(g, x)->uses && facts_of(g, x)->elements <= MAX_STORED_ELEMENTS)
      LIST_PUSH(arena, outputs, x);
  ReferenceCost cost = reference_cost(g->reference, arena);
  *outputs = marked;
  return cost;
}

double gen_expected_seconds(Generator *g) {
  SCOPED(Arena) arena = {0};
  Lowering total = {0};
  bool multiplies_integers = false;
  LIST_EACH (const GraphNode, node, g->graph->main.nodes) {
    Lowering own = (g->budget.cost.is_engine_alone ? engine_lowering : plain_lowering)(g, node);
    total.operations += node->op == GRAPH_GRAD ? total.backward : own.operations;
    total.kernels += own.kernels;
    total.backward += own.backward;
    multiplies_integers |= (node->op == GRAPH_MATMUL || graph_op_is(node->op, IS_CONVOLUTION)) &&
                           is_among(dtype_of(g, node->result), INTEGERS);
  }
  ReferenceCost cost = cost_of_sinks(g, &arena);
  return seconds_of_steps(g, cost.steps) + seconds_of_products(g, cost.products) +
         (multiplies_integers ? cost.products * REFERENCE_SECONDS_AN_INTEGER_PRODUCT : 0) +
         subject_seconds(g, total.operations) + total.kernels * g->budget.cost.seconds_a_kernel;
}

int64_t gen_room(const Generator *g, double steps, double operations) {
  double each = seconds_of_steps(g, steps) + subject_seconds(g, operations);
  int64_t limit = at_most(g->element_limit, g->options->profile.most_elements);
  return at_least(at_most((int64_t)(g->budget.aim / each), limit), 1);
}

int64_t gen_room_for_products(const Generator *g) {
  return at_least((int64_t)(g->budget.aim / seconds_of_products(g, 1)), 1);
}
