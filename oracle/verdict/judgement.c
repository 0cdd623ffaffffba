#include "oracle/verdict/judgement.h"

#include <math.h>

#include "engine/graph/build.h"
#include "engine/graph/npy.h"
#include "oracle/reference/interface/accept.h"
#include "oracle/verdict/compare.h"
#include "oracle/verdict/pieces.h"

typedef struct {
  Judgement *judgement;
  ResolutionRule rule;
  Answer **answers; // by ValueId; NULL for a value that was not given
  ValueList goals;  // the values whose resolution makes the verdict
  bool has_intermediates;
  Arena *arena;
} Judge;

static void compare_values(const Judge *judge, Answer *answer, const Enclosed *want) {
  answer->outside = compare_count_outside(want, &answer->got);
  answer->has_failed = answer->outside > 0;
  if (!answer->has_failed) return;
  compare_explain(&answer->failure, CHECK_VALUE, answer->source, answer->name, want, &answer->got);
  witness_take_wrong(judge->judgement->witness, answer->value, want, &answer->got);
}

static void compare_answer(const Judge *judge, Answer *answer, const Enclosed *want) {
  Arena *arena = judge->arena;
  const TensorType *type = enclosed_type(want);
  Tensor *got = &answer->got;
  answer->outside = answer->elements = tensor_type_elements(type);
  answer->has_failed = true;
  Error err;
  if (npy_may_hold(got, type->dtype) && !npy_take_as(got, type->dtype, arena, &err)) {
    failure_start(&answer->failure, CHECK_VALUE, answer->source, CAUSE_NOT_ROUNDED,
                  arena_printf(arena, "not rounded to %s", dtype_info[type->dtype].name));
    failure_explain(&answer->failure, "%s: %s", answer->name, err.message);
  } else if (!tensor_type_equal(type, &got->type)) {
    compare_explain_type(&answer->failure, answer->source, answer->name, type, &got->type);
  } else {
    compare_values(judge, answer, want);
  }
}

static bool judge_end_to_end(Judge *judge, Error *err) {
  Judgement *judgement = judge->judgement;
  LIST_EACH (Answer, answer, judgement->answers) {
    const Enclosed *want = reference_enclose(judge->rule.reference, answer->value, err);
    if (!want) return false;
    compare_answer(judge, answer, want);
    answer->resolution = resolution_measure(&judge->rule, answer->value, want);
    tally_elements(&judgement->outcome.tally, want);
  }
  return true;
}

// The outputs that were given, and any other answer from which no answer is computed. Handing an
// input back shows nothing.
static void find_goals(Judge *judge) {
  const GraphBlock *main = &judge->judgement->graph->main;
  bool *is_upstream = ARENA_NEW(judge->arena, bool, main->values.count);
  bool *is_output = ARENA_NEW(judge->arena, bool, main->values.count);
  LIST_EACH (const ValueId, output, main->outputs) {
    is_output[*output] = true;
    if (!judge->answers[*output]) LIST_PUSH(judge->arena, &judge->judgement->unjudged, *output);
  }
  for (ValueId value = main->values.count - 1; value >= 0; value--) {
    const GraphNode *node = graph_producer(main, value);
    bool is_last = judge->judgement->is_partial && !is_upstream[value] && node->op != GRAPH_INPUT;
    judge->has_intermediates |= judge->answers[value] && is_upstream[value];
    if (judge->answers[value] && (is_output[value] || is_last))
      LIST_PUSH(judge->arena, &judge->goals, value);
    LIST_EACH (const Operand, operand, node->operands)
      if (operand->value != NO_VALUE && (judge->answers[value] || is_upstream[value]))
        is_upstream[operand->value] = true;
  }
}

static const Answer *coarsest_goal(const Judge *judge) {
  const Answer *coarsest = NULL;
  LIST_EACH (const ValueId, goal, judge->goals)
    if (!coarsest || judge->answers[*goal]->resolution.median > coarsest->resolution.median)
      coarsest = judge->answers[*goal];
  return coarsest;
}

static bool judge_piece(Judge *judge, Pieces *pieces, Answer *answer, Error *err) {
  const Judgement *judgement = judge->judgement;
  TensorType type = reference_type(judge->rule.reference, answer->value);
  if (!tensor_type_equal(&type, &answer->got.type)) return true;
  PieceBounds bounds;
  if (!pieces_enclose(pieces, answer->value, &answer->got, &bounds, err)) return false;
  // Where allowing for recomputed operands would leave nothing to judge by, they count as given,
  // unless the profile says that they may have been wider.
  bool takes_as_given = bounds.is_disputed &&
                        pieces->resolutions[answer->value].median > judgement->resolution &&
                        !(judgement->profile->freedoms & FREEDOMS_UNROUNDED);
  if (!answer->has_failed) {
    compare_values(judge, answer, takes_as_given ? bounds.as_shown : bounds.binding);
    if (answer->has_failed)
      failure_explain(&answer->failure, "judged from the earlier values that were given");
  }
  pieces_restart(pieces, answer->value, &answer->got);
  return true;
}

static bool judge_piece_by_piece(Judge *judge, Error *err) {
  const Judgement *judgement = judge->judgement;
  SCOPED(Pieces) pieces = {0};
  if (!pieces_start(&pieces, &judge->rule, judgement->profile, judge->arena, err)) return false;
  for (ValueId value = 0; value < judgement->graph->main.values.count; value++)
    if (judge->answers[value] && !judge_piece(judge, &pieces, judge->answers[value], err))
      return false;
  LIST_EACH (Answer, answer, judgement->answers)
    resolution_take_pieces(judgement->graph, pieces.resolutions, &(ValueList){&answer->value, 1, 1},
                           &answer->resolution);
  return true;
}

static void settle(Judge *judge) {
  Judgement *judgement = judge->judgement;
  Outcome *outcome = &judgement->outcome;
  for (ValueId value = judgement->graph->main.values.count - 1; value >= 0; value--)
    if (judge->answers[value] && judge->answers[value]->has_failed) judgement->first_wrong = value;
  LIST_EACH (const ValueId, goal, judge->goals)
    resolution_combine(&outcome->resolution, &judge->answers[*goal]->resolution);
  const Answer *coarsest = coarsest_goal(judge);
  bool lacks_output = judgement->unjudged.count && !judgement->is_partial;
  if (lacks_output || !coarsest) outcome->resolution.median = INFINITY;
  outcome->verdict = judgement->first_wrong != NO_VALUE                   ? VERDICT_FAIL
                     : outcome->resolution.median > judgement->resolution ? VERDICT_INCONCLUSIVE
                                                                          : VERDICT_PASS;
  if (lacks_output)
    error_set(
        &outcome->error, ERROR_UNSUPPORTED,
        "the output %s was not given; give it with --got, or say with --partial that this is meant",
        judgement->graph->main.values.items[judgement->unjudged.items[0]].name);
  else if (!coarsest)
    error_set(&outcome->error, ERROR_UNSUPPORTED,
              "only inputs were given, and nothing that is computed");
  else if (outcome->verdict == VERDICT_INCONCLUSIVE)
    resolution_explain(&judge->rule, coarsest->value, &coarsest->resolution,
                       !judgement->profile->is_formula, &outcome->error);
}

bool judgement_add(Judgement *judgement, const Answer *answer, Arena *arena, Error *err) {
  LIST_EACH (const Answer, earlier, judgement->answers)
    if (earlier->value == answer->value)
      return error_set(err, ERROR_INVALID, "'%s' is given twice", answer->name);
  LIST_PUSH(arena, &judgement->answers, *answer);
  return true;
}

bool judgement_run(Judgement *judgement, Arena *arena, Error *err) {
  const Graph *graph = judgement->graph;
  Judge judge = {
      judgement,
      {graph, reference_accept(graph, judgement->profile, err), .limit = judgement->resolution},
      ARENA_NEW(arena, Answer *, graph->main.values.count),
      .arena = arena};
  if (!judge.rule.reference) return false;
  judgement->first_wrong = NO_VALUE;
  LIST_EACH (Answer, answer, judgement->answers) judge.answers[answer->value] = answer;
  find_goals(&judge);
  // A kernel need not have computed a formula from the intermediates that it shows.
  bool restarts = judge.has_intermediates && !judgement->profile->is_formula;
  bool is_judged =
      judge_end_to_end(&judge, err) && (!restarts || judge_piece_by_piece(&judge, err));
  if (is_judged) settle(&judge);
  if (judgement->first_wrong != NO_VALUE)
    witness_take_inputs(judgement->witness, graph, judge.rule.reference);
  reference_free(judge.rule.reference);
  return is_judged;
}
