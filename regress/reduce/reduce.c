#include <string.h>
#include <xxhash.h>

#include "engine/graph/build.h"
#include "engine/os/clock.h"
#include "engine/os/file.h"
#include "engine/os/folder.h"
#include "oracle/subjects/exec/port.h"
#include "regress/reduce/reducer.h"

// A candidate that hangs costs its whole timeout, so it gets this share. The result is confirmed
// with all of it.
#define HANG_TIMEOUT_SHARE 0.02
#define LEAST_HANG_TIMEOUT 0.1

// On top of a limit on runs. It is enough to bisect two long axes, and to confirm them.
enum { THRESHOLD_RUNS = 100 };
// The evaluators take about a second for each stage of a graph with this many steps and products.
#define HEAVY_WORK 4e6
// A candidate may be this much more work than the graph that it replaces.
#define FREE_WORK 1e5

static bool is_stopped(const Reduction *reduction) {
  return interrupt_is_set(reduction->interrupt) || deadline_has_passed(reduction->repro.deadline);
}

bool reducer_may_go_on(const Reducer *reducer) {
  const Reduction *r = reducer->reduction;
  return !reducer->broke && !is_stopped(r) && (!reducer->most_runs || r->runs < reducer->most_runs);
}

const char *reduction_text(const Reduction *reduction, Arena *arena) {
  const Repro *repro = &reduction->repro;
  if (reduction->test)
    return graph_text_with(repro->graph, comment_anchored(repro->graph, arena), arena);
  return finding_text(&reduction->failure, &repro->settings,
                      thresholds_lines(&reduction->thresholds, arena),
                      graph_text_with(repro->graph, NULL, arena), arena);
}

static bool passes_test(Reducer *reducer, const Repro *candidate) {
  enum { NOT_EXECUTABLE = 126, NOT_FOUND = 127 };
  const Reduction *r = reducer->reduction;
  SCOPED(Arena) arena = {0};
  if (!reducer->folder) reducer->folder = scratch_folder_new(r->arena, reducer->err);
  const char *path =
      arena_printf(&arena, "%s/candidate.graph", reducer->folder ? reducer->folder : "");
  Command command = {WORDS("sh", "-c", arena_printf(&arena, "%s \"$1\"", r->test), "sh", path),
                     .timeout = candidate->timeout, .interrupt = r->interrupt};
  const char *text =
      graph_text_with(candidate->graph, comment_anchored(r->repro.graph, &arena), &arena);
  ProcessResult ending = {.status = -1};
  bool ran = reducer->folder && file_replace(path, text, strlen(text), reducer->err) &&
             process_run(&command, &arena, &ending, reducer->err);
  if (ending.status == NOT_EXECUTABLE || ending.status == NOT_FOUND)
    ran = error_set(reducer->err, ERROR_UNAVAILABLE, "cannot run the test: %s", ending.errors);
  reducer->broke |= !ran && !interrupt_is_set(r->interrupt);
  return ran && ending.status == 0;
}

static Repro with_shortcuts(const Reducer *reducer, Repro candidate) {
  if (reducer->is_thorough) return candidate;
  candidate.skips_interpreter = reducer->skips_interpreter;
  if (candidate.settings.probes) candidate.only_probe = reducer->probe;
  if (!candidate.only_probe) candidate.settings.probes = false;
  return candidate;
}

static void remember_probe(Reducer *reducer) {
  const Reduction *r = reducer->reduction;
  if (r->failure.probe[0]) reducer->probe = arena_printf(r->arena, "%s", r->failure.probe);
}

static bool fails_once(Reducer *reducer, const Repro *candidate, Failure *failure) {
  Reduction *r = reducer->reduction;
  r->runs++;
  reducer->refusal = VERDICT_PASS;
  if (r->test) return passes_test(reducer, candidate);
  Outcome outcome;
  Repro chosen = with_shortcuts(reducer, *candidate);
  repro_check(&chosen, &outcome);
  *failure = outcome.failure;
  // `check` passes an element that the graph leaves unspecified, but no failure could show there.
  bool is_blind = outcome.verdict == VERDICT_PASS && outcome.tally.all.unspecified;
  reducer->refusal = is_blind ? VERDICT_INCONCLUSIVE : outcome.verdict;
  return outcome.verdict == VERDICT_FAIL &&
         (failure_is_same(failure, &r->failure) ||
          (reducer->takes_any_wrong_element && failure_is_wrong_element(failure)));
}

static uint64_t key_of(const Repro *candidate) {
  SCOPED(Arena) arena = {0};
  const char *text =
      arena_printf(&arena, "%d%d%s%s%s", repro_is_plain(candidate), candidate->skips_interpreter,
                   candidate->only_probe ? candidate->only_probe : "",
                   settings_lines(&candidate->settings, &arena),
                   graph_text_with(candidate->graph, NULL, &arena));
  return XXH3_64bits(text, strlen(text));
}

static bool fails(Reducer *reducer, const Repro *candidate, Failure *failure) {
  Repro chosen = with_shortcuts(reducer, *candidate);
  uint64_t key = key_of(&chosen);
  const Verdict *known = map_find(&reducer->refused, key);
  if (known && !(*known == VERDICT_FAIL && reducer->takes_any_wrong_element)) {
    reducer->refusal = *known;
    return false;
  }
  for (int i = 0; i < reducer->reduction->attempts && reducer_may_go_on(reducer); i++)
    if (fails_once(reducer, candidate, failure)) return true;
  // A run that was cut short says nothing.
  if (!reducer_may_go_on(reducer))
    reducer->refusal = VERDICT_INVALID;
  else
    map_put(&reducer->refused, key,
            arena_copy(reducer->reduction->arena, &reducer->refusal, 1, sizeof reducer->refusal));
  return false;
}

static void take(Reducer *reducer, const Repro *candidate, const Failure *failure) {
  Reduction *r = reducer->reduction;
  r->repro = *candidate;
  r->thresholds.count = 0;
  if (!r->test) r->failure = *failure;
  remember_probe(reducer);
  r->failure.opt_list[0] = '\0'; // the settings decide
  if (r->improved && !r->improved(r, reducer->err)) reducer->broke = true;
}

bool reducer_try_settings(Reducer *reducer, const Repro *candidate) {
  Failure failure;
  if (!fails(reducer, candidate, &failure)) return false;
  take(reducer, candidate, &failure);
  return true;
}

static double work_of(const Reference *reference) {
  if (!reference) return 0;
  SCOPED(Arena) arena = {0};
  ReferenceCost cost = reference_cost(reference, &arena);
  return cost.steps + cost.products;
}

// attention(k, k, k) is simpler than attention(q, k, v), but its work is quadratic in the keys.
static bool is_affordable(const Reducer *reducer, const Reference *candidate) {
  return work_of(candidate) <= work_of(reducer->editor.reference) + FREE_WORK;
}

static void hold(Reducer *reducer, Graph *graph, Reference *reference) {
  Editor *editor = &reducer->editor;
  const char *comment = editor->graph->comment;
  graph->comment = comment ? arena_printf(&graph->arena, "%s", comment) : NULL;
  reference_free(editor->reference);
  graph_free(editor->graph);
  editor->graph = reducer->reduction->repro.graph = graph;
  editor->reference = reference;
  reducer->weight = graph_weight(graph, reference);
}

// No candidate may hold an avoided pattern, except the first that fails as written on a port. That
// one shows that the failure was an expected one all along.
static bool try_draft(Reducer *reducer, Graph *draft, bool must_be_plain) {
  Reduction *r = reducer->reduction;
  Reference *reference = NULL;
  Repro base = r->repro, candidate;
  base.graph = draft_finish(draft, reducer->wants_types ? &reference : NULL);
  if (must_be_plain) base.extras = (ExtraChecks){0};
  if (must_be_plain) base.settings.probes = base.settings.given[SETTING_PROBES] = false;
  Weight weight = graph_weight(base.graph, reference);
  bool worth_a_run = (reference || !reducer->wants_types) &&
                     (must_be_plain || (weight_is_less(&weight, &reducer->weight) &&
                                        is_affordable(reducer, reference))) &&
                     (!r->avoid || (must_be_plain && subject_port(&base.subject)) ||
                      patterns_match_graph(r->avoid, base.graph) == NO_PATTERN);
  Failure failure;
  Verdict refusal = VERDICT_INVALID;
  for (int guess = 0; worth_a_run && guess_tweaks(&base, guess, r->arena, &candidate); guess++) {
    if (fails(reducer, &candidate, &failure)) {
      hold(reducer, base.graph, reference);
      take(reducer, &candidate, &failure);
      return true;
    }
    if (guess == 0) refusal = reducer->refusal;
  }
  reducer->refusal = refusal;
  reference_free(reference);
  graph_free(base.graph);
  return false;
}

bool reducer_try_plain(Reducer *reducer, Graph *draft) { return try_draft(reducer, draft, true); }

bool reducer_try_draft(Reducer *reducer, Graph *draft) { return try_draft(reducer, draft, false); }

static bool offer(Editor *editor, Graph *draft) {
  Reducer *reducer = (Reducer *)editor;
  if (reducer_may_go_on(reducer)) return reducer_try_draft(reducer, draft);
  graph_free(draft);
  return true; // ends the move at once
}

static bool repeat_move(Reducer *reducer, bool (*move)(Editor *editor)) {
  bool changed = false;
  while (reducer_may_go_on(reducer) && move(&reducer->editor)) changed = true;
  return changed;
}

// From the last statement back, since a change there takes the most away.
static bool sweep_move(Reducer *reducer, bool (*move)(Editor *editor, Place place)) {
  Editor *editor = &reducer->editor;
  bool changed = false;
  for (int block = MAIN_BLOCK; block < editor->graph->functions.count; block++) {
    int node = INT32_MAX;
    while (reducer_may_go_on(reducer) && block < editor->graph->functions.count) {
      node = (int)wide_min(node, draft_block(editor->graph, block)->nodes.count - 1);
      if (node < 0) break;
      bool moved = move(editor, (Place){block, node});
      changed |= moved;
      node -= !moved;
    }
  }
  return changed;
}

// One of the two is set.
typedef struct {
  bool (*whole)(Editor *editor);
  bool (*each)(Editor *editor, Place place);
} Move;

// Those that take the most away come first.
static const Move coarse_moves[] = {{.whole = move_drop_expects}, {.whole = move_single_out},
                                    {.whole = move_drop_outputs}, {.whole = move_inline_calls},
                                    {.whole = move_fix_sizes},    {.each = move_freeze},
                                    {.each = move_bypass},        {.whole = move_trim_functions}};
static const Move fine_moves[] = {
    {.whole = move_shrink_like_axes}, {.whole = move_drop_axes},
    {.each = move_shrink_own_axes},   {.each = move_shrink_tied_axes},
    {.each = move_simplify_operands}, {.whole = move_usual_dtypes},
    {.each = move_usual_dtype},       {.each = move_simplify_arguments},
    {.each = move_simplify_input}};

static bool make_moves(Reducer *reducer, const Move *moves, int count) {
  bool changed = false;
  for (const Move *move = moves; move < moves + count; move++)
    changed |= move->whole ? repeat_move(reducer, move->whole) : sweep_move(reducer, move->each);
  return changed;
}

// This makes every later run cheaper.
static bool shrink_if_large(Reducer *reducer) {
  if (!editor_is_large(&reducer->editor)) return false;
  bool changed = repeat_move(reducer, move_fix_sizes);
  changed |= sweep_move(reducer, move_seed_large_input);
  return shrink_long_axes(reducer) || changed;
}

// A wrong bool may show as a wrong float, which would be a cause of its own for each op that uses
// it.
static bool follow_upstream(Reducer *reducer) {
  const Reduction *r = reducer->reduction;
  if (!r->follows_upstream || !failure_is_wrong_element(&r->failure) ||
      reducer->editor.graph->main.outputs.count != 1)
    return false;
  reducer->takes_any_wrong_element = true;
  bool changed = repeat_move(reducer, move_single_out);
  reducer->takes_any_wrong_element = false;
  return changed;
}

// The fine moves wait until the coarse ones change nothing.
static bool make_round(Reducer *reducer) {
  bool changed = simplify_checks(reducer);
  changed |= shrink_if_large(reducer);
  changed |= simplify_settings(reducer);
  changed |= make_moves(reducer, coarse_moves, COUNT_OF(coarse_moves));
  changed |= follow_upstream(reducer);
  return changed || (!reducer->reduction->stops_when_coarse &&
                     make_moves(reducer, fine_moves, COUNT_OF(fine_moves)));
}

// A test command may take any dtype.
static unsigned missing_dtypes(const Reduction *reduction) {
  if (reduction->test) return 0;
  Profile profile = repro_profile(&reduction->repro);
  unsigned missing = 0;
  for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
    missing |= (unsigned)!profile.dtypes[dtype] << dtype;
  return missing;
}

static Reducer reducer_new(Reduction *reduction, Error *err) {
  Reducer reducer = {{reduction->repro.graph, NULL, offer, missing_dtypes(reduction)},
                     reduction,
                     .refused.arena = reduction->arena,
                     .most_runs = reduction->most_runs,
                     .err = err};
  remember_probe(&reducer);
  return reducer;
}

bool reduction_count_failures(Reduction *reduction, int runs, int *failures, Error *err) {
  Reducer reducer = reducer_new(reduction, err);
  *failures = 0;
  for (int i = 0; i < runs && !reducer.broke && !interrupt_is_set(reduction->interrupt); i++)
    *failures += fails_once(&reducer, &reduction->repro, &(Failure){0});
  scratch_folder_remove(reducer.folder);
  return !reducer.broke;
}

// A failure of the reference itself would take this process with it.
static Reference *trusted_reference(const Reduction *reduction) {
  bool is_trusted = reduction->test || strcmp(reduction->failure.backend, "ref") != 0 ||
                    reduction->failure.check == CHECK_EXPECT;
  return is_trusted ? draft_accept(reduction->repro.graph) : NULL;
}

bool reduction_is_heavy(const Reduction *reduction) {
  SCOPED(Reference) *reference = trusted_reference(reduction);
  return work_of(reference) > HEAVY_WORK;
}

bool reduction_precedes_blame(const Reduction *reduction) {
  const Repro *repro = &reduction->repro;
  return !repro_is_plain(repro) ||
         (subject_backend(&repro->subject) && reduction_is_heavy(reduction));
}

// Thresholds come last, since any other change may move them.
static void make_rounds(Reducer *reducer) {
  Reduction *r = reducer->reduction;
  bool wants_thresholds = !r->is_for_blame && !r->stops_when_coarse;
  do {
    while (reducer_may_go_on(reducer) && make_round(reducer)) continue;
  } while (wants_thresholds && find_thresholds(reducer));
  r->finished = reducer_may_go_on(reducer);
  if (r->finished || !wants_thresholds || !r->most_runs) return;
  reducer->most_runs += THRESHOLD_RUNS;
  find_thresholds(reducer);
}

static bool needs_interpreter(const Failure *failure) {
  return !failure_is_wrong_element(failure) &&
         (failure->check != CHECK_CRASH || failure->phase != PHASE_RUNNING);
}

// With no shortcuts, an earlier probe or the interpreter may be the first to see the fault.
static void restate_failure(Reducer *reducer) {
  Reduction *r = reducer->reduction;
  if (r->test || is_stopped(r) || !(reducer->skips_interpreter || r->repro.settings.probes)) return;
  Outcome outcome;
  r->runs++;
  repro_check(&r->repro, &outcome);
  if (outcome.verdict != VERDICT_FAIL) return;
  r->failure = outcome.failure;
  r->failure.opt_list[0] = '\0';
}

static bool reduce_to_fixed_point(Reduction *reduction, Error *err) {
  Reducer reducer = reducer_new(reduction, err);
  Graph *graph = reduction->repro.graph;
  reducer.editor.reference = trusted_reference(reduction);
  reducer.skips_interpreter =
      editor_is_large(&reducer.editor) && !needs_interpreter(&reduction->failure);
  reducer.wants_types = reducer.editor.reference != NULL;
  reducer.weight = graph_weight(graph, reducer.editor.reference);

  offer(&reducer.editor, editor_draft(&reducer.editor)); // without what is dead
  if (reduction->is_for_blame && repro_is_plain(&reduction->repro)) shrink_if_large(&reducer);
  if (!reduction->is_for_blame || reduction_precedes_blame(reduction)) make_rounds(&reducer);
  restate_failure(&reducer);
  reference_free(reducer.editor.reference);
  scratch_folder_remove(reducer.folder);
  return !reducer.broke;
}

// Goes back to the first graph when the reduced one is only slow.
static bool reduce_hang(Reduction *reduction, Error *err) {
  Reduction first = *reduction;
  first.repro.graph = graph_clone(first.repro.graph);
  CHECK(first.repro.graph, "out of memory");
  double share = HANG_TIMEOUT_SHARE * first.repro.timeout;
  reduction->repro.timeout = share > LEAST_HANG_TIMEOUT ? share : LEAST_HANG_TIMEOUT;
  bool ran = reduce_to_fixed_point(reduction, err);
  reduction->repro.timeout = first.repro.timeout;
  int failures = 1;
  reduction->repro.deadline = 0; // a graph that is only slow must not take the first one's place
  if (ran && reduction->runs > first.runs + 1 && !interrupt_is_set(reduction->interrupt))
    ran = reduction_count_failures(reduction, 1, &failures, err);
  reduction->repro.deadline = first.repro.deadline;
  graph_free(failures ? first.repro.graph : reduction->repro.graph);
  if (!failures) *reduction = first;
  return ran;
}

bool reduction_run(Reduction *reduction, Error *err) {
  bool hangs = !reduction->test && reduction->failure.check == CHECK_HANG;
  return hangs ? reduce_hang(reduction, err) : reduce_to_fixed_point(reduction, err);
}
