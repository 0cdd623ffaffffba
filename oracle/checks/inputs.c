// After a run, an input's buffer holds its last assign, or else just what it held before.
#include <math.h>
#include <string.h>

#include "engine/graph/build.h"
#include "oracle/checks/trial.h"
#include "oracle/verdict/compare.h"

// No freedom of a profile lets an input change, so this compares bits. All NaNs are equal.
static bool check_untouched(Trial *trial, ValueId input, const Tensor *after) {
  Error err;
  const Tensor *before = reference_evaluate(trial->reference, input, &err);
  if (!before) return trial_error(trial, &err);
  if (!tensor_type_equal(&before->type, &after->type))
    return trial_judge(trial, CHECK_SHAPE, input, after);
  size_t bytes = tensor_type_bytes(&before->type);
  if (bytes == 0 || memcmp(before->data, after->data, bytes) == 0) return true;

  DType dtype = before->type.dtype;
  for (int64_t i = 0; i < tensor_type_elements(&before->type); i++) {
    uint64_t was = tensor_bits(before, i), is = tensor_bits(after, i);
    if (was == is) continue;
    if (isnan(element_to_double(dtype, was)) && isnan(element_to_double(dtype, is))) continue;
    failure_explain(trial_fail(trial, CHECK_MEMORY, CAUSE_INPUT_CHANGED, NULL),
                    "%s%s was %s and is %s, though nothing assigns to it", trial_name(trial, input),
                    compare_position(&before->type, i).text, element_text(dtype, was).text,
                    element_text(dtype, is).text);
    witness_take_inputs(trial->options->witness, trial->graph, trial->reference);
    return false;
  }
  return true;
}

bool check_inputs(Trial *trial) {
  if (!trial->result.inputs) return true;
  const GraphBlock *ran = &trial->prepared->graph->main;
  for (int i = 0; i < ran->nodes.count; i++) {
    const GraphNode *node = &ran->nodes.items[i];
    ValueId input = node->op == GRAPH_INPUT ? trial_origin(trial, node->result) : NO_VALUE;
    const Tensor *after = &trial->result.inputs[node->result];
    // A kernel is not handed every input.
    if (input == NO_VALUE || (trial->subject->runs_one_graph && !after->data)) continue;
    bool was_constant = graph_producer(&trial->graph->main, input)->op != GRAPH_INPUT;
    ValueId last = was_constant ? input : reference_final_version(trial->reference, input);
    if (last == input ? !check_untouched(trial, input, after)
                      : !trial_judge(trial, CHECK_VALUE, last, after))
      return false;
  }
  return true;
}
