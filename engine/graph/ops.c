#include "engine/graph/graph.h"

const GraphOpInfo graph_op_info[GRAPH_OP_COUNT] = {GRAPH_OPS(WHOLE_ROW)};

static bool defaults_to_last_axis(GraphOp op) {
  return op == GRAPH_SOFTMAX || op == GRAPH_LOG_SOFTMAX || op == GRAPH_TOPK ||
         op == GRAPH_TAKE_ALONG_AXIS || op == GRAPH_QUANTIZE || op == GRAPH_DEQUANTIZE;
}

GraphNode graph_node_defaults(GraphOp op) {
  const GraphOpInfo *info = &graph_op_info[op];
  return (GraphNode){
      .op = op,
      .result = NO_VALUE,
      .result_count = info->results == ANY_COUNT ? 1 : info->results,
      .all_axes = graph_op_is(op, IS_REDUCTION) || op == GRAPH_LOGSUMEXP,
      .axis = defaults_to_last_axis(op) ? -1 : 0,
      .value = {.kind = LITERAL_INTEGER},
      .seed = {.value = NO_VALUE},
      .groups = 1,
      .stride = {1, 1, 1},
      .dilation = {1, 1, 1},
      .eps = op == GRAPH_RMS_NORM || op == GRAPH_LAYER_NORM ? (Literal){1e-5L, LITERAL_FLOAT, true}
                                                            : (Literal){0},
  };
}
