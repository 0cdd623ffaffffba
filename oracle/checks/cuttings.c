// Judges a subject that shows no buffers piece by piece, by asking it for intermediates as outputs.
#include <math.h>
#include <string.h>

#include "engine/base/text.h"
#include "engine/graph/build.h"
#include "oracle/checks/trial.h"
#include "oracle/subjects/exec/own_model.h"
#include "oracle/subjects/exec/port.h"
#include "oracle/variants/cutting.h"
#include "oracle/variants/excerpt.h"
#include "oracle/verdict/pieces.h"

// Each cutting costs a compile, which a graph that is already this sharp does not repay.
#define SHARP_RESOLUTION 0x1p-12
enum { MOST_NAMED_VALUES = 6 };

// The user's own model can be cut only where it has a tensor, and not inside one of its operators.
static void drop_impossible_cuts(const Trial *trial, bool *cuts) {
  if (!port_runs_own_model(trial->subject, trial->graph)) return;
  for (ValueId value = 0; value < trial->graph->main.values.count; value++)
    cuts[value] &= own_model_names(value);
}

// Runs the piece with the shown operands as its inputs, where nothing can be recomputed.
static bool check_piece_alone(Trial *trial, const Pieces *pieces, ValueId value) {
  SCOPED(Graph) *graph = excerpt_make(trial->graph, trial->reference, value, pieces->shown);
  if (!graph) return true;
  SCOPED(Arena) arena = {0};
  Outcome outcome;
  Prepared prepared = {0};
  Trial alone = trial_branch(trial, &arena, &outcome);
  alone.graph = graph;
  alone.prepared = &prepared;
  alone.circumstance = "when that piece runs alone, on the operands that the subject gave it";
  CompileOptions options = check_derived_options(trial->options->compile);
  if (check_validity(&alone) && trial_prepare(&alone, graph, &options)) trial_run_checked(&alone);
  subject_release(&prepared);
  reference_free(alone.reference);
  if (trial_merge(trial, &alone, CHECK_VALUE, &(int64_t){0})) return true;
  if (trial->outcome->verdict == VERDICT_FAIL) trial_blame(trial, value);
  return false;
}

// `disputed` has, by ValueId, the coarsest resolution at which a result was only just admitted.
static bool judge_piece(Trial *trial, Pieces *pieces, ValueId value, const Tensor *got,
                        Resolution *disputed) {
  TensorType type = reference_type(trial->reference, value);
  if (!tensor_type_equal(&type, &got->type)) return trial_judge(trial, CHECK_VALUE, value, got);
  trial_enter(trial, PHASE_REFERENCE);
  PieceBounds bounds;
  Error err;
  if (!pieces_enclose(pieces, value, got, &bounds, &err)) return trial_error(trial, &err);
  if (!trial_compare(trial, CHECK_VALUE, value, bounds.binding, got)) return false;
  if (bounds.is_disputed && !check_piece_alone(trial, pieces, value)) return false;
  if (bounds.is_disputed && pieces->resolutions[value].median > disputed[value].median)
    disputed[value] = pieces->resolutions[value];
  pieces_restart(pieces, value, got);
  return true;
}

// Gives the resolution of each piece by ValueId; or NULL, with the reason in the trial's outcome.
static Resolution *run_cutting(Trial *trial, const bool *cuts, Resolution *disputed) {
  Graph cut = cutting_apply(trial->graph, cuts, trial->arena);
  CompileOptions options = check_derived_options(trial->options->compile);
  Prepared prepared = {0}, *whole = trial->prepared;
  trial->prepared = &prepared;
  bool passes = trial_prepare(trial, &cut, &options) && trial_bind(trial) &&
                trial_run(trial, (RunOptions){0});
  subject_release(&prepared);
  trial->prepared = whole;
  ResolutionRule rule = trial_resolution_rule(trial);
  SCOPED(Pieces) pieces = {0};
  Error err;
  passes = passes && (pieces_start(&pieces, &rule, trial->profile, trial->arena, &err) ||
                      trial_error(trial, &err));
  for (int i = 0; passes && i < cut.main.outputs.count; i++)
    passes =
        judge_piece(trial, &pieces, cut.main.outputs.items[i], &trial->result.outputs[i], disputed);
  return passes ? pieces.resolutions : NULL;
}

static const char *names_of(const Trial *trial, const ValueList *latest_first) {
  Text text = {.arena = trial->arena};
  int count = latest_first->count < MOST_NAMED_VALUES ? latest_first->count : MOST_NAMED_VALUES;
  for (int i = count - 1; i >= 0; i--) {
    ValueId value = latest_first->items[i];
    text_printf(&text, "%s%s (%s)", text.length ? ", " : "", trial_name(trial, value),
                graph_op_info[graph_producer(&trial->graph->main, value)->op].name);
  }
  return text.chars;
}

// Cuts the wrong piece up. Either one of its ops is wrong by itself, or the fault is in fusing
// them.
static void locate_in_piece(Trial *trial, bool *cuts) {
  Failure *failure = &trial->outcome->failure;
  ValueId wrong = graph_find(&trial->graph->main, failure->first_wrong);
  if (failure->check != CHECK_VALUE || wrong == NO_VALUE) return;
  ValueList inside = cutting_split_piece(cuts, wrong, trial->graph, trial->reference, trial->arena);
  drop_impossible_cuts(trial, cuts);
  int kept = 0;
  for (int i = 0; i < inside.count; i++)
    if (cuts[inside.items[i]]) inside.items[kept++] = inside.items[i];
  inside.count = kept;
  if (!inside.count) return;
  Outcome outcome;
  Trial split = trial_branch(trial, trial->arena, &outcome);
  run_cutting(&split, cuts, ARENA_NEW(trial->arena, Resolution, trial->graph->main.values.count));
  ValueId first = outcome.verdict == VERDICT_FAIL
                      ? graph_find(&trial->graph->main, outcome.failure.first_wrong)
                      : NO_VALUE;
  if (first != NO_VALUE && first <= wrong)
    trial_blame(trial, first);
  else if (first != NO_VALUE || outcome.verdict == VERDICT_PASS)
    failure_explain(failure, "it is wrong only when fused with %s, and right when cut from %s",
                    names_of(trial, &inside), inside.count > 1 ? "those" : "that");
}

static bool mostly_differ(const Tensor *a, const Tensor *b, double limit) {
  int64_t balance = 0;
  for (int64_t i = 0; i < tensor_type_elements(&a->type); i++) {
    double x = element_to_double(a->type.dtype, tensor_bits(a, i)),
           y = element_to_double(b->type.dtype, tensor_bits(b, i));
    if (x == 0 && y == 0) continue;
    bool agrees = x == y || (isnan(x) && isnan(y)) || fabs(x - y) / (fabs(x) + fabs(y)) <= limit;
    balance += agrees ? -1 : 1;
  }
  return balance > 0;
}

// The verdict is about the uncut run, which may be wrong where no piece is. That cannot be proved
// end to end, but the pieces vouch for it only if it gave about the same.
static bool agrees_with_uncut_run(Trial *trial, const Trial *cut, const bool *cuts) {
  const ValueList *outputs = &trial->graph->main.outputs;
  double limit = fmax(trial_resolution_rule(trial).limit, DEFAULT_RESOLUTION);
  bool agrees = true;
  for (int i = 0; trial->result.outputs && i < outputs->count; i++) {
    int position = 0;
    for (ValueId value = 0; value < outputs->items[i]; value++) position += cuts[value];
    if (!mostly_differ(&trial->result.outputs[i], &cut->result.outputs[position], limit)) continue;
    trial->resolutions[i].blowup.cause = BLOWUP_CUTS_DIFFER;
    agrees = false;
  }
  return agrees;
}

// `pieces` receives their resolutions, if the cutting could be judged and may count.
static bool check_cutting(Trial *trial, CuttingKind kind, bool *cuts, Resolution *disputed,
                          Resolution **pieces) {
  SCOPED(Arena) arena = {0};
  Outcome outcome;
  Trial branch = trial_branch(trial, &arena, &outcome);
  branch.circumstance =
      arena_printf(&arena, "judged piece by piece, with cuts at %s", cutting_description(kind));
  const Resolution *found = run_cutting(&branch, cuts, disputed);
  if (found && agrees_with_uncut_run(trial, &branch, cuts))
    *pieces = arena_copy(trial->arena, found, trial->graph->main.values.count, sizeof *found);
  if (outcome.verdict == VERDICT_FAIL) locate_in_piece(&branch, cuts);
  return trial_merge(trial, &branch, CHECK_RESTART, &trial->outcome->tally.restarts);
}

static bool is_sharp(const Trial *trial) {
  for (int i = 0; i < trial->graph->main.outputs.count; i++) {
    const Resolution *output = &trial->resolutions[i];
    if (output->median > SHARP_RESOLUTION || output->median > trial_resolution_rule(trial).limit ||
        output->blind > output->measured / 8)
      return false;
  }
  return true;
}

bool check_cuttings(Trial *trial) {
  if (trial->subject->runs_one_graph || is_sharp(trial)) return true;
  const GraphBlock *main = &trial->graph->main;
  bool *cuts[CUTTING_KINDS + 1] = {ARENA_NEW(trial->arena, bool, main->values.count)};
  LIST_EACH (const ValueId, output, main->outputs) cuts[0][*output] = true;
  Resolution *pieces[CUTTING_KINDS] = {0},
             *disputed = ARENA_NEW(trial->arena, Resolution, main->values.count);
  for (CuttingKind kind = 0; kind < CUTTING_KINDS; kind++) {
    cuts[kind + 1] = cutting_make(kind, trial->graph, trial->reference, trial->arena);
    drop_impossible_cuts(trial, cuts[kind + 1]);
    bool is_new = true;
    for (int earlier = 0; earlier <= (int)kind; earlier++)
      is_new &= memcmp(cuts[earlier], cuts[kind + 1], main->values.count) != 0;
    if (is_new && !check_cutting(trial, kind, cuts[kind + 1], disputed, &pieces[kind]))
      return false;
  }
  // The best cutting counts, but it cannot vouch for a value that looked wrong in another.
  for (int i = 0; i < COUNT_OF(pieces); i++) {
    for (ValueId value = 0; pieces[i] && value < main->values.count; value++)
      if (disputed[value].median > pieces[i][value].median) pieces[i][value] = disputed[value];
    if (pieces[i]) trial_take_pieces(trial, pieces[i]);
  }
  return true;
}
