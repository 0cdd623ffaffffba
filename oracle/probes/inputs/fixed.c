#include "oracle/probes/inputs/fixed.h"

#include "oracle/reference/numbers/encoding.h"

enum { IS_FACTOR = 1, IS_USED_OTHERWISE = 2 };

// How the statement uses this operand, given how its result is used.
static int use_of(const GraphNode *node, int operand, int of_result) {
  if (node->op == GRAPH_MATMUL || graph_op_is(node->op, IS_CONVOLUTION)) return IS_FACTOR;
  if (node->op == GRAPH_DEQUANTIZE) return operand == 0 ? IS_FACTOR : IS_USED_OTHERWISE;
  // What is added to an integer, such as a zero point, stays as it is.
  if (node->op == GRAPH_SUB) return operand == 0 ? of_result : IS_USED_OTHERWISE;
  bool passes = node->op == GRAPH_CAST || node->op == GRAPH_MUL || node->op == GRAPH_CONTIGUOUS ||
                graph_op_is(node->op, IS_MOVEMENT);
  return passes ? of_result : IS_USED_OTHERWISE;
}

// It has zeros, and besides those either only ones or only one number that hides a score.
static bool is_mask(const Tensor *contents) {
  const double hidden = -1e4;
  bool has_zero = false;
  double other = 0;
  for (int64_t i = 0, count = tensor_type_elements(&contents->type); i < count; i++) {
    double x = encoding_decode(contents->type.dtype, tensor_bits(contents, i));
    has_zero |= x == 0;
    if (x == 0 || x == other) continue;
    if (other != 0 || !(x == 1 || x <= hidden)) return false;
    other = x;
  }
  return has_zero && other != 0;
}

void fix_indices_and_masks(Graph *graph) {
  SCOPED(Arena) arena = {0};
  GraphBlock *main = &graph->main;
  int *uses = ARENA_NEW(&arena, int, main->values.count);
  for (int at = main->nodes.count - 1; at >= 0; at--) {
    GraphNode *node = &main->nodes.items[at];
    for (int i = 0; i < node->operands.count; i++)
      if (node->operands.items[i].value != NO_VALUE)
        uses[node->operands.items[i].value] |= use_of(node, i, uses[node->result]);
    if (node->op != GRAPH_INPUT || uses[node->result] == IS_FACTOR) continue;
    node->is_fixed |=
        !is_float(node->dtype) || (node->source == INPUT_DATA && is_mask(&node->data));
  }
}
