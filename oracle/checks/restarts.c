// Judges a graph kernel by kernel, each from the values that it really loaded. End to end, the
// enclosures of a deep graph grow until they decide nothing; here they start afresh at each buffer.
#include "oracle/checks/trial.h"

// For each value, what the run left of it: a kernel's buffer, an output, or an input's last assign.
static const Tensor **observed_values(const Trial *trial) {
  const GraphBlock *main = &trial->graph->main;
  const RunResult *result = &trial->result;
  const Tensor **observed = ARENA_NEW(trial->arena, const Tensor *, main->values.count);
  for (int i = 0; i < main->outputs.count; i++)
    observed[main->outputs.items[i]] = &result->outputs[i];
  for (int i = 0; result->inputs && i < main->nodes.count; i++) {
    const GraphNode *node = &main->nodes.items[i];
    if (node->op == GRAPH_INPUT)
      observed[reference_final_version(trial->reference, node->result)] =
          &result->inputs[node->result];
  }
  return observed;
}

// `pieces` is indexed by ValueId.
static bool judge_piece(Trial *trial, ValueId value, const Tensor *got, Resolution *pieces) {
  if (!trial_judge(trial, CHECK_VALUE, value, got)) return false;
  ResolutionRule rule = trial_resolution_rule(trial);
  pieces[value] =
      resolution_measure(&rule, value, reference_enclose(trial->reference, value, &(Error){0}));
  return true;
}

static void judge_in_order(Trial *trial) {
  const GraphBlock *main = &trial->graph->main;
  const Tensor **observed = observed_values(trial);
  Resolution *pieces = ARENA_NEW(trial->arena, Resolution, main->values.count);
  for (ValueId value = 0; value < main->values.count; value++) {
    const Tensor *loaded = &trial->result.intermediates[value];
    trial_enter(trial, PHASE_REFERENCE);
    if (observed[value] && !judge_piece(trial, value, observed[value], pieces)) return;
    if (!loaded->data) continue;
    if (observed[value] ? !trial_judge(trial, CHECK_VALUE, value, loaded)
                        : !judge_piece(trial, value, loaded, pieces))
      return;
    reference_restart(trial->reference, value, loaded);
  }
  trial_take_pieces(trial, pieces);
}

bool check_restarts(Trial *trial) {
  if (!trial->prepared->program) return check_cuttings(trial); // only the engine shows its buffers
  SCOPED(Arena) arena = {0};
  Outcome outcome;
  Trial branch = trial_branch(trial, &arena, &outcome);
  branch.circumstance = "judged from the buffers that earlier kernels wrote";
  bool ran = trial_run(&branch, (RunOptions){.keep_intermediates = true});
  bool applies = !ran || branch.result.intermediates;
  if (ran && applies) {
    // A restart changes a reference for good, so this check has its own.
    if (check_validity(&branch)) judge_in_order(&branch);
    reference_free(branch.reference);
  }
  return !applies || trial_merge(trial, &branch, CHECK_RESTART, &trial->outcome->tally.restarts);
}
