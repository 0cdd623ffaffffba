// The engine must refuse what the reference refuses. The other direction is trial_error's.
#include "oracle/checks/trial.h"

// A bad binding shows only when the graph runs.
static bool engine_accepts(Trial *trial, Error *err) {
  const Subject *subject = trial->subject;
  trial_enter(trial, PHASE_COMPILING);
  if (!trial->prepared->subject &&
      !subject_prepare(subject, trial->graph, &trial->options->compile, trial->prepared, err))
    return false;
  if (!subject_bind(trial->prepared, trial->arena, err)) return false;
  trial_enter(trial, PHASE_INTERPRETING);
  return subject->run(trial->prepared, (RunOptions){.interpret = true}, trial->arena,
                      &trial->interpreted, err);
}

// A compiler does not read `expect` lines, so it cannot be asked to refuse a bad one.
static bool is_about_an_expect(const Graph *graph) {
  if (graph->expects.count == 0) return false;
  Graph bare = *graph;
  bare.expects.count = 0;
  return reference_would_accept(&bare);
}

bool check_validity(Trial *trial) {
  trial_enter(trial, PHASE_REFERENCE);
  Error *refusal = &trial->outcome->error;
  trial->reference = reference_accept(trial->graph, trial->profile, refusal);
  if (trial->reference) return true;
  trial->outcome->verdict = refusal->kind == ERROR_INVALID ? VERDICT_INVALID : VERDICT_UNSUPPORTED;
  if (refusal->kind != ERROR_INVALID || !subject_backend(trial->subject) ||
      is_about_an_expect(trial->graph))
    return false;

  Error err = {0};
  bool accepted = engine_accepts(trial, &err);
  if (!accepted && err.kind != ERROR_MALFORMED && err.kind != ERROR_STRAY_ACCESS) return false;
  Failure *failure = trial_fail(trial, CHECK_VALIDITY, CAUSE_ERROR, refusal->message);
  failure_explain(failure, "%s accepts the graph, but the reference refuses line %d: %s",
                  trial->subject->name, refusal->pos.line, refusal->message);
  if (!accepted) failure_explain(failure, "it then failed with: %s", err.message);
  return false;
}

static const char *missing_op(const Profile *profile, const GraphBlock *block) {
  for (int i = 0; i < block->nodes.count; i++) {
    GraphOp op = block->nodes.items[i].op;
    if (!profile->ops[op]) return graph_op_info[op].name;
  }
  return NULL;
}

// A graph outside the profile is unsupported: the profile promises nothing about it.
bool check_coverage(Trial *trial) {
  const Graph *graph = trial->graph;
  const char *missing = missing_op(trial->profile, &graph->main);
  for (int i = 0; !missing && i < graph->functions.count; i++)
    missing = missing_op(trial->profile, graph->functions.items[i]);
  for (ValueId value = 0; !missing && value < graph->main.values.count; value++) {
    TensorType type = reference_type(trial->reference, value);
    if (!trial->profile->dtypes[type.dtype]) missing = dtype_info[type.dtype].name;
    if (tensor_type_elements(&type) > trial->profile->most_elements)
      missing = arena_printf(trial->arena, "room for %s", tensor_type_text(&type).text);
  }
  if (!missing) missing = reference_lack(trial->reference);
  if (!missing && reference_may_trap(trial->reference))
    missing = "integer division by zero, which traps there";
  if (!missing) return true;
  Error err;
  error_set(&err, ERROR_UNSUPPORTED, "the profile of %s has no %s", trial->subject->name, missing);
  trial->outcome->unsupported = UNSUPPORTED_DECLARED;
  return trial_error(trial, &err);
}
