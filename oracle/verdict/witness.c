#include "oracle/verdict/witness.h"

void witness_take_inputs(Witness *witness, const Graph *graph, Reference *reference) {
  if (!witness || witness->inputs) return;
  witness->inputs = ARENA_NEW(witness->arena, Tensor, graph->main.values.count);
  LIST_EACH (const GraphNode, node, graph->main.nodes) {
    if (node->op != GRAPH_INPUT) continue;
    const Tensor *contents = node->source == INPUT_DATA
                                 ? &node->data
                                 : reference_evaluate(reference, node->result, &(Error){0});
    CHECK(contents, "out of memory");
    witness->inputs[node->result] = tensor_clone(contents, witness->arena);
  }
}

void witness_take_wrong(Witness *witness, ValueId value, const Enclosed *want, const Tensor *got) {
  if (!witness || (witness->wrong.data && witness->value <= value)) return;
  TensorType type = got->type;
  type.dtype = DT_BOOL;
  witness->value = value;
  witness->got = tensor_clone(got, witness->arena);
  witness->wrong = tensor_new(witness->arena, &type);
  bool *marks = witness->wrong.data;
  for (int64_t i = 0, count = tensor_type_elements(&type); i < count; i++)
    marks[i] = !enclosed_admits(want, i, tensor_bits(got, i));
}
