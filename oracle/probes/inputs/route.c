#include "oracle/probes/inputs/route.h"

#include <math.h>

#include "engine/graph/build.h"
#include "engine/graph/literal.h"
#include "oracle/probes/inputs/lines.h"
#include "oracle/reference/interface/accept.h"
#include "oracle/variants/excerpt.h"

// A larger value is not worth the memory that a probe for it would take.
#define MOST_ROUTED_ELEMENTS (INT64_C(1) << 27)
enum { LONGEST_ROUTE = 32 };

Grid grid_of(DType dtype) {
  if (dtype == DT_BOOL) return (Grid){0};
  if (!is_float(dtype)) {
    int bits = width_of(dtype) - is_signed(dtype);
    return (Grid){bits, 0, bits - 1, true};
  }
  const FloatFormat *format = &encoding_formats[dtype];
  return (Grid){format->precision, format->min_exponent, ilogb(format->largest), false};
}

bool grid_holds(Grid grid, double value) {
  if (value == 0) return true;
  int exponent = ilogb(value), last = grid.is_integer ? 0 : exponent - grid.precision + 1;
  double units = ldexp(value, -last);
  return exponent >= grid.least && exponent <= grid.most && units == rint(units) &&
         fabs(units) < ldexp(1, grid.precision);
}

static Grid grid_shared(Grid a, Grid b) {
  return (Grid){a.precision < b.precision ? a.precision : b.precision,
                a.least > b.least ? a.least : b.least, a.most < b.most ? a.most : b.most,
                a.is_integer || b.is_integer};
}

static int64_t elements_of(const Routes *routes, ValueId value) {
  TensorType type = reference_type(routes->reference, value);
  return tensor_type_elements(&type);
}

typedef enum {
  STEP_NONE,  // no route leads through the op
  STEP_SAME,  // each element stays where and what it is
  STEP_FOLD,  // likewise, unless it is negative
  STEP_MOVE,  // elements only change places
  STEP_SCALE, // an operand is multiplied by the second, and may have a zero point as the third
  STEP_SHIFT, // the operands are added or subtracted
  STEP_NEGATE,
} Step;

static Step step_of(const GraphNode *node) {
  switch (node->op) {
  case ANY_OF(IDENTITY_OPS):
  case GRAPH_CAST: return STEP_SAME;
  case ANY_OF(MOVEMENT_OPS):
    return node->op == GRAPH_RESHAPE ||
                   (node->op == GRAPH_FLIP && !node->axes.count && !node->all_axes)
               ? STEP_SAME
               : STEP_MOVE;
  case ANY_OF(JOIN_OPS): return STEP_MOVE;
  case GRAPH_RELU:
  case GRAPH_ABS: return STEP_FOLD;
  case GRAPH_NEG: return STEP_NEGATE;
  case ANY_OF(QUANTISATION_OPS):
  case GRAPH_MUL:
  case GRAPH_DIV: return STEP_SCALE;
  case GRAPH_ADD:
  case GRAPH_SUB: return STEP_SHIFT;
  default: return STEP_NONE;
  }
}

// The operand through which the route goes on; or -1.
static int carrier_of(const Routes *routes, const GraphNode *node) {
  Step step = step_of(node);
  bool commutes = node->op == GRAPH_ADD || node->op == GRAPH_MUL;
  for (int i = 0; step == STEP_MOVE && i < node->operands.count; i++)
    if (node->operands.items[i].value == NO_VALUE) return -1;
  for (int i = 0; step != STEP_NONE && i <= commutes; i++) {
    ValueId operand = node->operands.items[i].value;
    if (operand == NO_VALUE || !routes->grids[operand].precision) continue;
    if (step == STEP_MOVE || elements_of(routes, operand) == elements_of(routes, node->result))
      return i;
  }
  return -1;
}

Routes routes_new(const Graph *graph, Reference *reference, Arena *arena) {
  const GraphBlock *main = &graph->main;
  Routes routes = {graph,
                   reference,
                   arena,
                   ARENA_NEW(arena, Grid, main->values.count),
                   ARENA_NEW(arena, const int64_t *, main->values.count),
                   graph_consumers(main, arena)};
  int *lengths = ARENA_NEW(arena, int, main->values.count);
  LIST_EACH (const GraphNode, node, main->nodes) {
    ValueId value = node->result;
    int64_t elements = elements_of(&routes, value);
    if (elements == 0 || elements > MOST_ROUTED_ELEMENTS) continue;
    Grid own = grid_of(reference_type(reference, value).dtype);
    if (node->op == GRAPH_INPUT && !node->is_fixed) routes.grids[value] = own;
    int carrier = carrier_of(&routes, node);
    if (carrier < 0) continue;
    // A demand visits every operand, so this bounds its work as well as its depth.
    LIST_EACH (const Operand, operand, node->operands)
      if (operand->value != NO_VALUE) lengths[value] += lengths[operand->value];
    if (++lengths[value] <= LONGEST_ROUTE)
      routes.grids[value] = grid_shared(own, routes.grids[node->operands.items[carrier].value]);
    else
      lengths[value] = 0;
  }
  return routes;
}

// Numbers the operands' elements one after another, and has the reference move those numbers. An
// element of padding gets -1. NULL when that is too much work.
static const int64_t *sources_of(Routes *routes, const GraphNode *node) {
  if (routes->sources[node->result]) return routes->sources[node->result];
  SCOPED(Arena) arena = {0};
  const Tensor **cuts = ARENA_NEW(&arena, const Tensor *, routes->graph->main.values.count);
  int64_t next = 0;
  LIST_EACH (const Operand, operand, node->operands) {
    TensorType type = reference_type(routes->reference, operand->value);
    type.dtype = DT_I64;
    if (tensor_type_elements(&type) > MOST_ROUTED_ELEMENTS) return NULL;
    Tensor *numbers = ARENA_NEW(&arena, Tensor, 1);
    *numbers = tensor_new(&arena, &type);
    for (int64_t i = 0; i < tensor_type_elements(&type); i++) tensor_set_bits(numbers, i, next++);
    cuts[operand->value] = numbers;
  }
  SCOPED(Graph) *graph = excerpt_make(routes->graph, routes->reference, node->result, cuts);
  graph->main.nodes.items[graph->main.nodes.count - 1].value = literal_integer(-1);
  Profile profile = profile_strict();
  Error err;
  SCOPED(Reference) *reference = reference_accept(graph, &profile, &err);
  const Tensor *moved =
      reference ? reference_evaluate(reference, graph->main.outputs.items[0], &err) : NULL;
  if (!moved) return NULL;
  return routes->sources[node->result] =
             arena_copy(routes->arena, moved->data, tensor_type_bytes(&moved->type), 1);
}

Demands demands_new(Routes *routes, Arena *arena) {
  return (Demands){routes, arena, ARENA_NEW(arena, double *, routes->graph->main.values.count),
                   false, false};
}

static double *filled(Arena *arena, int64_t count, double number) {
  double *numbers = ARENA_NEW(arena, double, count);
  for (int64_t i = 0; i < count; i++) numbers[i] = number;
  return numbers;
}

static void claim(Demands *demands, double *place, double number) {
  if (isnan(*place)) *place = number;
  demands->is_unmet |= !isnan(number) && *place != number;
}

static void demand_moved(Demands *demands, const GraphNode *node, const double *wanted) {
  Routes *routes = demands->routes;
  const int64_t *sources = sources_of(routes, node);
  demands->is_unmet |= !sources;
  if (!sources) return;
  int64_t total = 0;
  LIST_EACH (const Operand, operand, node->operands) total += elements_of(routes, operand->value);
  SCOPED(Arena) arena = {0};
  double *before = filled(&arena, total, NAN), padding = (double)node->value.value;
  for (int64_t i = 0, count = elements_of(routes, node->result); i < count; i++)
    claim(demands, sources[i] < 0 ? &padding : &before[sources[i]], wanted[i]);
  LIST_EACH (const Operand, operand, node->operands) {
    demand(demands, operand->value, before);
    before += elements_of(routes, operand->value);
  }
}

static void demand_either(Demands *demands, ValueId value, double first, double second) {
  SCOPED(Arena) arena = {0};
  int64_t count = demands->routes->grids[value].precision ? elements_of(demands->routes, value) : 0;
  double *numbers = ARENA_NEW(&arena, double, count);
  for (int64_t i = 0; i < count; i++) numbers[i] = lines_draw(0, value, i) & 1 ? first : second;
  demand(demands, value, numbers);
}

// Makes every operand but the carrier neutral, and gives the factor that a literal one leaves.
static double neutralise(Demands *demands, const GraphNode *node, int carrier) {
  double factor = 1;
  for (int i = 0; i < node->operands.count; i++) {
    Operand other = node->operands.items[i];
    bool scales = step_of(node) == STEP_SCALE && i < 2;
    if (i == carrier) continue;
    // A square keeps few bits if its root does, which is all that a probe may hope for there.
    // Integers that are only added are more likely a mask, and keep their values.
    if (other.value == node->operands.items[carrier].value ||
        (other.value != NO_VALUE && step_of(node) == STEP_SHIFT &&
         demands->routes->grids[other.value].is_integer))
      demands->is_unmet = true;
    else if (other.value != NO_VALUE && demands->varies_others)
      demand_either(demands, other.value, scales, scales + 1);
    else if (other.value != NO_VALUE)
      demand_all(demands, other.value, scales);
    else if (scales)
      factor = (double)other.literal.value;
    else
      demands->is_unmet |= other.literal.value != 0;
  }
  return node->op == GRAPH_DIV || node->op == GRAPH_QUANTIZE ? 1 / factor : factor;
}

void demand(Demands *demands, ValueId value, const double *wanted) {
  const Routes *routes = demands->routes;
  const GraphNode *node = graph_producer(&routes->graph->main, value);
  int64_t count = elements_of(routes, value);
  if (!routes->grids[value].precision) {
    demands->is_unmet |= count > 0;
    return;
  }
  if (node->op == GRAPH_INPUT) {
    if (!demands->wanted[value]) demands->wanted[value] = filled(demands->arena, count, NAN);
    for (int64_t i = 0; i < count; i++) claim(demands, &demands->wanted[value][i], wanted[i]);
    return;
  }
  Step step = step_of(node);
  if (step == STEP_MOVE) {
    demand_moved(demands, node, wanted);
    return;
  }
  int carrier = carrier_of(routes, node);
  double factor = step == STEP_NEGATE ? -1 : neutralise(demands, node, carrier);
  SCOPED(Arena) arena = {0};
  if (factor != 1 && isnormal(factor)) {
    double *scaled = ARENA_NEW(&arena, double, count);
    for (int64_t i = 0; i < count; i++) scaled[i] = wanted[i] / factor;
    wanted = scaled;
  }
  demands->is_unmet |= step == STEP_FOLD || fabs(factor) != 1;
  demand(demands, node->operands.items[carrier].value, wanted);
}

void demand_all(Demands *demands, ValueId value, double number) {
  demand_either(demands, value, number, number);
}

static bool is_output(const GraphBlock *main, ValueId value) {
  LIST_EACH (const ValueId, output, main->outputs)
    if (*output == value) return true;
  return false;
}

bool routes_is_loss(const Routes *routes, ValueId value) {
  const GraphBlock *main = &routes->graph->main;
  LIST_EACH (const int64_t, consumer, routes->consumers[value]) {
    const GraphNode *node = &main->nodes.items[*consumer];
    bool adds_losses = node->op == GRAPH_ADD || node->op == GRAPH_CAST;
    if (node->op == GRAPH_GRAD ? node->operands.items[1].value == value
                               : !adds_losses || !routes_is_loss(routes, node->result))
      return false;
  }
  return routes->consumers[value].count && !is_output(main, value);
}

ValueId demand_passage(Demands *demands, ValueId value, DType *narrowest) {
  const Routes *routes = demands->routes;
  const GraphBlock *main = &routes->graph->main;
  *narrowest = reference_type(routes->reference, value).dtype;
  while (!is_output(main, value)) {
    if (!routes->consumers[value].count) return NO_VALUE;
    const GraphNode *node = &main->nodes.items[routes->consumers[value].items[0]];
    Step step = step_of(node);
    int carrier = 0;
    while (carrier < node->operands.count && node->operands.items[carrier].value != value)
      carrier++;
    DType dtype = reference_type(routes->reference, node->result).dtype;
    bool commutes = node->op == GRAPH_ADD || node->op == GRAPH_MUL;
    bool keeps_elements =
        step == STEP_SAME || step == STEP_SCALE || step == STEP_SHIFT || node->op == GRAPH_PERMUTE;
    if (!keeps_elements || elements_of(routes, value) > MOST_ROUTED_ELEMENTS ||
        carrier > commutes || !is_float(dtype) ||
        elements_of(routes, node->result) != elements_of(routes, value))
      return NO_VALUE;
    demands->is_unmet |= neutralise(demands, node, carrier) != 1;
    if (grid_of(dtype).precision < grid_of(*narrowest).precision) *narrowest = dtype;
    value = node->result;
  }
  return value;
}

Tensor passage_undo(Routes *routes, ValueId value, const Tensor *output, Arena *arena) {
  const GraphBlock *main = &routes->graph->main;
  if (is_output(main, value)) return *output;
  const GraphNode *node = &main->nodes.items[routes->consumers[value].items[0]];
  Tensor later = passage_undo(routes, node->result, output, arena);
  if (node->op != GRAPH_PERMUTE) return later;
  const int64_t *sources = sources_of(routes, node);
  CHECK(sources, "out of memory");
  Tensor earlier = tensor_new(arena, &later.type);
  for (int64_t i = 0, count = tensor_type_elements(&later.type); i < count; i++)
    tensor_set_bits(&earlier, sources[i], tensor_bits(&later, i));
  return earlier;
}

// The nearest finite value of the dtype.
static uint64_t nearest_bits(DType dtype, double number) {
  if (!is_float(dtype)) {
    double within = fmin(fmax(rint(number), (double)least_of(dtype)), 0x1p62);
    Integer whole = (int64_t)within;
    return (uint64_t)(whole > largest_of(dtype) ? largest_of(dtype) : whole) & mask_of(dtype);
  }
  const FloatFormat *format = &encoding_formats[dtype];
  double least = is_scale_format(format) ? format->least : -format->largest;
  number = number < least ? least : number > format->largest ? format->largest : number;
  // Most numbers are already the dtype's own, and rounding is the slow part.
  uint64_t bits = encoding_encode(dtype, number);
  return encoding_decode(dtype, bits) == number
             ? bits
             : encoding_encode(dtype, encoding_nearest(dtype, number));
}

InputSet demands_inputs(const Demands *demands) {
  const Routes *routes = demands->routes;
  int values = routes->graph->main.values.count;
  InputSet inputs = NULL;
  for (ValueId value = 0; value < values; value++) {
    const double *wanted = demands->wanted[value];
    if (!wanted) continue;
    if (!inputs) inputs = ARENA_NEW(demands->arena, Tensor, values);
    TensorType type = reference_type(routes->reference, value);
    inputs[value] = tensor_new(demands->arena, &type);
    const Tensor *given = NULL;
    for (int64_t i = 0, count = tensor_type_elements(&type); i < count; i++) {
      if (isnan(wanted[i]) && !given) {
        given = reference_evaluate(routes->reference, value, &(Error){0});
        CHECK(given, "out of memory");
      }
      tensor_set_bits(&inputs[value], i,
                      isnan(wanted[i]) ? tensor_bits(given, i)
                                       : nearest_bits(type.dtype, wanted[i]));
    }
  }
  return inputs;
}
