// Gives a model's seeded inputs ranges in which its ops are defined. Over their whole dtype, token
// ids would be out of range as indices, and every output unspecified.
#include <math.h>

#include "oracle/onnx/import/core/importer.h"
#include "oracle/reference/numbers/encoding.h"

enum { MOST_STEPS = 1 << 26, PAST_DRAWN_DIVISORS = 128 };
// Each demand walks the graph, so the time is quadratic, and those past this limit are taken on
// trust. Typing a statement costs far more than passing over it.
enum { MOST_VISITS = 1 << 26, VISITS_TO_TYPE = 32 };

typedef struct {
  long double low, high; // the high end is not drawn
} Range;

typedef LIST(GraphNode *) InputList;

// What one statement asks of one of its operands, and the seeded inputs which that depends on.
typedef struct {
  Importer *im;
  ValueId operand;
  long double least, most; // of its elements, once they are truncated
  bool excludes_zero;
  InputList inputs;
  Range *ranges; // that the inputs had before
} Demand;

static Range range_of(const GraphNode *input) {
  if (input_has_range(input)) return (Range){input->low.value, input->high.value};
  if (is_float(input->dtype)) return (Range){-1, 1};
  return (Range){(long double)least_of(input->dtype), (long double)(largest_of(input->dtype) + 1)};
}

static void set_range(GraphNode *input, Range range) {
  input->low = literal_integer(range.low);
  input->high = literal_integer(range.high);
}

// The search stops at a layer: no range of the inputs says what comes out of one, and computing it
// would be slow.
static InputList seeded_inputs_of(Importer *im, ValueId value) {
  im->visits += value;
  Graph *graph = im->graph;
  InputList inputs = {0};
  SCOPED(Arena) scratch = {0};
  bool *feeds = ARENA_NEW(&scratch, bool, value + 1);
  for (feeds[value] = true; value >= 0; value--) {
    GraphNode *node = &graph->main.nodes.items[graph->main.values.items[value].producer];
    if (!feeds[value]) continue;
    if (node->op == GRAPH_MATMUL || node->op == GRAPH_ATTENTION ||
        graph_op_is(node->op, IS_CONVOLUTION))
      return (InputList){0};
    if (node->source == INPUT_SEED && node->dtype != DT_BOOL) LIST_PUSH(&im->arena, &inputs, node);
    LIST_EACH (const Operand, operand, node->operands)
      if (operand->value != NO_VALUE) feeds[operand->value] = true;
  }
  return inputs;
}

// An operand that is too much work to compute is taken on trust.
static bool is_met_as_drawn(const Demand *demand) {
  Graph *graph = demand->im->graph;
  demand->im->visits += (int64_t)VISITS_TO_TYPE * graph->main.nodes.count;
  Profile profile = profile_strict();
  Error err;
  SCOPED(Reference) *reference = reference_new(graph, &profile);
  if (reference) reference_limit_work(reference, MOST_STEPS);
  const Tensor *operand = reference && reference_advance(reference, &err)
                              ? reference_evaluate(reference, demand->operand, &err)
                              : NULL;
  bool is_met = true;
  for (int64_t i = 0; operand && is_met && i < tensor_type_elements(&operand->type); i++) {
    double element = trunc(element_to_double(operand->type.dtype, tensor_bits(operand, i)));
    is_met = element >= demand->least && element <= demand->most &&
             !(demand->excludes_zero && element == 0);
  }
  return is_met;
}

// Each input keeps the part of its range that is within `within`, or its nearest value.
static Range narrowed(Range own, Range within) {
  long double low = fminl(fmaxl(own.low, within.low), own.high - 1);
  return (Range){low, fmaxl(fminl(own.high, within.high), low + 1)};
}

// A small input would seldom draw the ends of its range, so those are tried on their own. The
// inputs are left with the ranges that were tried.
static bool is_met_within(const Demand *demand, Range within) {
  enum { LOW_END, HIGH_END, WHOLE };
  bool is_met = true;
  for (int part = LOW_END; part <= WHOLE; part++) {
    for (int i = 0; i < demand->inputs.count; i++) {
      Range range = narrowed(demand->ranges[i], within);
      if (part == LOW_END) range.high = range.low + 1;
      if (part == HIGH_END) range.low = range.high - 1;
      set_range(demand->inputs.items[i], range);
    }
    is_met = is_met && is_met_as_drawn(demand);
  }
  return is_met;
}

// Bisects for the widest range that starts at `low`.
static bool meet_from(const Demand *demand, long double low, long double highest) {
  long double good = low + 1, bad = highest;
  if (is_met_within(demand, (Range){low, highest})) return true;
  if (!is_met_within(demand, (Range){low, good})) return false;
  while (bad - good > 1) {
    long double middle = floorl((good + bad) / 2);
    *(is_met_within(demand, (Range){low, middle}) ? &good : &bad) = middle;
  }
  return is_met_within(demand, (Range){low, good});
}

static void meet(Demand *demand, Arena *arena) {
  demand->inputs = seeded_inputs_of(demand->im, demand->operand);
  int count = demand->inputs.count;
  if (!count) return;
  GraphNode *before = ARENA_NEW(arena, GraphNode, count);
  demand->ranges = ARENA_NEW(arena, Range, count);
  for (int i = 0; i < count; i++) {
    before[i] = *demand->inputs.items[i];
    demand->ranges[i] = range_of(&before[i]);
  }
  long double highest = demand->excludes_zero ? PAST_DRAWN_DIVISORS : demand->most + 1;
  bool is_needed = !is_met_within(demand, (Range){-INFINITY, INFINITY}) || demand->excludes_zero;
  if (is_needed && meet_from(demand, 0, highest)) return;
  for (int i = 0; i < count; i++)
    if (is_float(before[i].dtype)) demand->ranges[i].high = fmaxl(demand->ranges[i].high, 2);
  if (is_needed && meet_from(demand, 1, fmaxl(highest, 2))) return;
  for (int i = 0; i < count; i++) *demand->inputs.items[i] = before[i];
}

// False for a statement that is defined for all operands.
static bool find_demand(const Reference *types, const GraphNode *node, Demand *demand) {
  if (!node->operands.count) return false;
  ValueId first = node->operands.items[0].value;
  DType dtype = reference_type(types, node->result).dtype;
  demand->operand = node->operands.items[node->operands.count > 1].value;
  if (demand->operand == NO_VALUE) return false;
  switch (node->op) {
  case GRAPH_GATHER:
  case GRAPH_TAKE_ALONG_AXIS:
  case GRAPH_SCATTER:
  case GRAPH_SCATTER_ADD: {
    TensorType data = reference_type(types, first);
    int64_t length = data.shape[node->axis < 0 ? node->axis + data.rank : node->axis];
    demand->least = -length;
    demand->most = length - 1;
    return length > 0;
  }
  case GRAPH_POW: demand->most = width_of(dtype); return !is_float(dtype);
  case GRAPH_SHL:
  case GRAPH_SHR: demand->most = width_of(dtype) - 1; return true;
  case ANY_OF(DIVISION_OPS):
    demand->least = -INFINITY;
    demand->most = INFINITY;
    demand->excludes_zero = true;
    return true;
  case GRAPH_CAST:
    demand->least = (long double)least_of(dtype);
    demand->most = (long double)largest_of(dtype);
    return is_float(reference_type(types, first).dtype) && !is_float(dtype) && dtype != DT_BOOL &&
           !node->saturate;
  default: return false;
  }
}

// A wide integer input that becomes a float is a mask in nearly every model. Over its whole dtype
// it would overflow what follows, and with random zeros it could hide a whole row. So it is all
// ones.
static void draw_masks(Importer *im, const GraphNode *node) {
  if (node->op != GRAPH_CAST || !is_float(node->dtype)) return;
  ValueId operand = node->operands.items[0].value;
  if (operand == NO_VALUE || holds_floats(im, (Val){.value = operand})) return;
  InputList inputs = seeded_inputs_of(im, operand);
  LIST_EACH (GraphNode *const, input, inputs)
    if (!is_float((*input)->dtype) && width_of((*input)->dtype) >= 32 && !input_has_range(*input))
      set_range(*input, (Range){1, 2});
}

void fit_draws(Importer *im) {
  Graph *graph = im->graph;
  bool has_seed = false;
  LIST_EACH (const GraphNode, node, graph->main.nodes) has_seed |= node->source == INPUT_SEED;
  if (!has_seed) return;
  Profile profile = profile_strict();
  reference_free(im->reference);
  im->reference = reference_new(graph, &profile);
  if (!im->reference) refuse(im, ERROR_NO_MEMORY, "out of memory");
  if (!reference_advance(im->reference, &(Error){0})) return; // whoever uses the graph reports it
  LIST_EACH (const GraphNode, node, graph->main.nodes) {
    Demand demand = {.im = im};
    if (im->visits < MOST_VISITS && find_demand(im->reference, node, &demand))
      meet(&demand, &im->arena);
  }
  im->visits = 0; // masks have a limit of their own
  LIST_EACH (const GraphNode, node, graph->main.nodes)
    if (im->visits < MOST_VISITS) draw_masks(im, node);
}
