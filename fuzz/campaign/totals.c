#include "fuzz/campaign/totals.h"

#include <math.h>
#include <xxhash.h>

#include "fuzz/generate/generate.h"

static uint64_t mix(uint64_t digest, double number) {
  return XXH3_64bits_withSeed(&number, sizeof number, digest);
}

// Printing a graph would cost as much as checking it, so this reads the statements instead.
static uint64_t mix_block(uint64_t digest, const GraphBlock *block) {
  for (int i = 0; i < block->nodes.count; i++) {
    const GraphNode *node = &block->nodes.items[i];
    digest = mix(mix(digest, node->op), (double)node->seed.number);
    for (int j = 0; j < node->operands.count; j++) {
      const Operand *operand = &node->operands.items[j];
      digest = mix(digest, operand->value == NO_VALUE ? operand->literal.value : operand->value);
    }
    for (int j = 0; j < node->values.count; j++) digest = mix(digest, node->values.items[j].value);
    if (node->data.data)
      digest = XXH3_64bits_withSeed(node->data.data, tensor_type_bytes(&node->data.type), digest);
  }
  for (int i = 0; i < block->outputs.count; i++) digest = mix(digest, block->outputs.items[i]);
  return digest;
}

void totals_add_graph(Totals *totals, const Graph *graph, const Reference *reference,
                      uint64_t seed) {
  uint64_t digest = mix_block(seed, &graph->main);
  for (int i = 0; i < graph->functions.count; i++)
    digest = mix_block(digest, graph->functions.items[i]);
  for (ValueId value = 0; value < graph->main.values.count; value++) {
    TensorType type = reference_type(reference, value);
    digest = mix(digest, (double)tensor_type_elements(&type) * DTYPE_COUNT + type.dtype);
  }
  totals->tensor_elements += llround(graph_mean_elements(graph, reference));
  totals->live_ops += graph_live_ops(graph);
  totals->digest += digest;
}

void totals_add_outcome(Totals *totals, const Outcome *outcome, const Graph *graph, uint64_t seed) {
  totals->graphs++;
  counts_add_outcome(&totals->counts, outcome, !graph || graph_computes(graph));
  totals->digest += mix(seed, outcome->verdict);
}

void totals_add(Totals *sum, const Totals *part) {
  sum->seconds += part->seconds;
  sum->port_seconds += part->port_seconds;
  sum->graphs += part->graphs;
  sum->large.graphs += part->large.graphs;
  sum->large.elements += part->large.elements;
  sum->large.decided += part->large.decided;
  counts_add(&sum->counts, &part->counts);
  sum->input_sets += part->input_sets;
  sum->live_ops += part->live_ops;
  sum->tensor_elements += part->tensor_elements;
  tally_add(&sum->tally, &part->tally);
  sum->digest += part->digest;
}
