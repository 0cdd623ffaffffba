#include "regress/reduce/weight.h"

#include <math.h>

#include "engine/graph/build.h"
#include "engine/graph/signature.h"
#include "regress/reduce/draft.h"

// Roughly the bits that it takes to write the number, as a whole number.
static double number_weight(long double value) {
  enum { FRACTION = 8, NOT_FINITE = 200, SCALE = 4 };
  if (!isfinite(value)) return SCALE * NOT_FINITE;
  long double magnitude = fabsl(value);
  double weight = signbit(value) ? 1 : 0;
  if (magnitude != floorl(magnitude)) weight += SCALE * FRACTION;
  while (magnitude != floorl(magnitude)) magnitude *= 2, weight += SCALE;
  return weight + floor(SCALE * (double)log2l(1 + magnitude));
}

// A number that a fused op leaves to its default is not written, however long it is.
static double literal_weight(const Argument *argument, const GraphNode *node) {
  const Literal *given = argument_field(argument, node);
  if (!graph_op_is(node->op, IS_FUSED)) return number_weight(given->value);
  GraphNode defaults = graph_node_defaults(node->op);
  const Literal *usual = argument_field(argument, &defaults);
  return given->kind == usual->kind && given->value == usual->value
             ? 0
             : 1 + number_weight(given->value);
}

static double argument_weight(const Argument *argument, const GraphNode *node) {
  const void *field = argument_field(argument, node);
  const int64_t *numbers = field;
  double weight = 0;
  switch (argument->kind) {
  case ARGUMENT_INTEGER: return number_weight(numbers[0]);
  case ARGUMENT_SPATIAL:
  case ARGUMENT_PADDING:
    for (int i = 0; i < graph_window_rank(node->op) * (argument->kind == ARGUMENT_PADDING ? 2 : 1);
         i++)
      weight += number_weight(numbers[i]);
    return weight;
  case ARGUMENT_STEPS:
    for (int i = 0; i < node->axes.count; i++) weight += number_weight(node->axes.items[i]);
    return weight;
  case ARGUMENT_STRIDES: return node->strides.count;
  case ARGUMENT_WORD: return *(const int *)field;
  case ARGUMENT_DTYPE: return node->has_dtype;
  case ARGUMENT_FLAG: return *(const bool *)field;
  case ARGUMENT_LITERAL: return literal_weight(argument, node);
  case ARGUMENT_SEED: return number_weight((uint64_t)node->seed.number);
  case ARGUMENT_AXES: return node->axes.count;
  case ARGUMENT_WIDTHS:
  case ARGUMENT_BOUNDS:
    for (int i = 0; i < node->bounds.count; i++)
      weight += number_weight(node->bounds.items[i].number);
    return weight;
  case ARGUMENT_VALUES:
    for (int i = 0; i < node->values.count; i++)
      weight += number_weight(node->values.items[i].value) +
                (node->values.items[i].kind == LITERAL_BOOL); // `false` for 0 would puzzle
    return weight;
  case ARGUMENT_SHAPE:
  case ARGUMENT_LENGTH:
  case ARGUMENT_FILE: break;
  }
  return 0;
}

static void weigh_node(Weight *weight, const GraphNode *node) {
  weight->of[WEIGHT_OPS] += node->op != GRAPH_INPUT;
  weight->of[WEIGHT_NAMES] += node->operands.count;
  for (int i = 0; i < node->operands.count; i++)
    if (node->operands.items[i].value == NO_VALUE)
      weight->of[WEIGHT_NUMBERS] += number_weight(node->operands.items[i].literal.value);
  Signature signature = signature_of(node->op);
  for (int i = 0; i < signature.count; i++)
    weight->of[WEIGHT_NUMBERS] += argument_weight(&signature.items[i], node);
}

int dtype_weight(DType dtype) {
  return dtype == DT_F32 || dtype == DT_I32 ? 0 : dtype_is_storage(dtype) ? 2 : 1;
}

static void weigh_value(Weight *weight, const GraphNode *producer, const TensorType *type) {
  int64_t elements = tensor_type_elements(type);
  for (int axis = 0; axis < type->rank; axis++)
    weight->of[WEIGHT_AXES] += 1 + (double)type->shape[axis];
  weight->of[WEIGHT_ELEMENTS] += elements ? (double)elements : 1;
  weight->of[WEIGHT_UNUSUAL_DTYPES] += dtype_weight(type->dtype);
  if (producer->op == GRAPH_INPUT)
    weight->of[WEIGHT_AWKWARD_INPUTS] +=
        producer->source != (elements <= MOST_LISTED_VALUES ? INPUT_VALUES : INPUT_SEED);
}

Weight graph_weight(const Graph *graph, const Reference *reference) {
  Weight weight = {{[WEIGHT_FUNCTIONS] = graph->functions.count}};
  weight.of[WEIGHT_NAMES] = graph->expects.count;
  for (int b = MAIN_BLOCK; b < graph->functions.count; b++) {
    const GraphBlock *block = draft_block(graph, b);
    weight.of[WEIGHT_NAMES] += block->values.count + block->outputs.count;
    for (int i = 0; i < block->nodes.count; i++) weigh_node(&weight, &block->nodes.items[i]);
  }
  for (ValueId value = 0; reference && value < graph->main.values.count; value++) {
    TensorType type = reference_type(reference, value);
    weigh_value(&weight, graph_producer(&graph->main, value), &type);
  }
  return weight;
}

bool weight_is_less(const Weight *a, const Weight *b) {
  for (WeightKind kind = 0; kind < WEIGHT_KINDS; kind++)
    if (a->of[kind] != b->of[kind]) return a->of[kind] < b->of[kind];
  return false;
}

int graph_op_count(const Graph *graph) { return (int)graph_weight(graph, NULL).of[WEIGHT_OPS]; }
