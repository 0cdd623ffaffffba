#include "fuzz/triage/triage.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/graph/text.h"
#include "engine/os/clock.h"
#include "oracle/reference/interface/accept.h"
#include "regress/script/script.h"

enum {
  MOST_RUNS = 2000,       // of one reduction
  MOST_SLOW_RUNS = 150,   // where each starts a compiler, or waits for a hang
  RUNS_BEFORE_BLAME = 40, // enough to turn a variant into the graph itself, or to cut long axes
  REDUCED_TO_BE_SURE = 6, // graphs of a group that is known only by its stage
  MOST_PUT_OFF = 3,       // if more are slow, they probably all are
};
#define FIRST_TURN_SHARE 0.2 // of the time until the deadline
#define REDUCTION_SHARE 0.5  // of the time until the deadline; the rest is for blame and the others

// A campaign spares most large graphs the interpreter. That now runs first, and may name the stray
// access behind a wrong value or a crash.
static bool is_repeat(const Repro *repro, const Failure *again, const Failure *found) {
  return failure_is_same(again, found) ||
         (again->check == CHECK_MEMORY && subject_backend(&repro->subject));
}

// False for a file with no graph, or one that passes this time.
static bool run_again(const Triage *triage, Lead *lead) {
  const Failure *failure = &lead->found->failure;
  Repro *repro = &lead->reduction.repro;
  Error err;
  *repro = (Repro){graph_read(lead->found->path, &err), settings_default(),
                   .timeout = triage->timeout, .deadline = triage->deadline};
  // The campaign may have run only a sample of the probes.
  if (failure->probe[0]) repro->only_probe = failure->probe;
  // A file may not name a port, so the backend is given.
  bool is_oracle = strcmp(failure->backend, "ref") == 0;
  repro->settings.backends = is_oracle ? triage->planner->pinned.backends : failure->backend;
  repro->settings.given[SETTING_BACKEND] = true;
  Outcome outcome;
  if (!repro->graph || !settings_adopt_graph(&repro->settings, repro->graph, &lead->arena, &err) ||
      !repro_open(repro, &lead->arena, &outcome, &err))
    return false;
  repro->only_probe = NULL;
  lead->reduction.failure = outcome.failure;
  // A campaign seldom interprets a large graph. This run has, and may have stopped at a stray
  // access before the crash or the wrong value that follows from it. Then that is what has to
  // repeat.
  if (outcome.verdict == VERDICT_FAIL && outcome.failure.check == CHECK_MEMORY &&
      !failure_is_same(&outcome.failure, failure)) {
    failure = &lead->reduction.failure;
    repro_check(repro, &outcome);
  }
  lead->is_flaky = outcome.verdict != VERDICT_FAIL || !is_repeat(repro, &outcome.failure, failure);
  return outcome.verdict == VERDICT_FAIL;
}

static const char *pattern_of(Lead *lead) {
  const Graph *graph = lead->reduction.repro.graph;
  Profile profile = profile_strict();
  SCOPED(Reference) *reference = reference_accept(graph, &profile, &(Error){0});
  return reference && graph->main.nodes.count ? pattern_describe(graph, reference, &lead->arena)
                                              : NULL;
}

static void examine(Lead *lead) {
  const Reduction *reduction = &lead->reduction;
  blame_find(&reduction->repro, &reduction->failure, &lead->arena, &lead->blame);
  if (lead->blame.port.symptom) lead->pattern = pattern_of(lead);
  if (lead->blame.port.symptom && failure_is_wrong_element(&reduction->failure))
    lead->trigger = trigger_of(reduction->repro.graph);
  if (!blame_is_exact(&lead->blame))
    lead->traits = traits_of(&reduction->repro, lead->blame.source != NULL);
}

// `deadline` is the reduction's own, after which it keeps the best so far.
static bool shrink(const Triage *triage, Lead *lead, int64_t runs, double deadline, Error *err) {
  Reduction *reduction = &lead->reduction;
  reduction->most_runs = reduction->runs + runs;
  bool is_port = subject_port(&reduction->repro.subject);
  reduction->follows_upstream = is_port;
  reduction->is_for_blame = !lead->is_reduced && !is_port;
  reduction->stops_when_coarse = !lead->is_reduced && !reduction->is_for_blame;
  reduction->repro.deadline = deadline;
  bool has_run = reduction_run(reduction, err);
  reduction->repro.deadline = triage->deadline;
  return has_run;
}

static void write_script(Lead *lead) {
  const Reduction *reduction = &lead->reduction;
  PortScript script;
  Error err;
  if (script_write(&reduction->repro, &reduction->failure, &lead->arena, &script, &err))
    lead->script = script.text;
  else
    lead->script_problem = arena_printf(&lead->arena, "%s", err.message);
}

static bool set_original_aside(const Triage *triage, const Finding *found, Arena *arena,
                               Error *err) {
  OutputFolder *output = triage->groups.findings->output;
  const char *path =
      output_path(output, arena_printf(arena, "originals/%s", basename(found->path)));
  if (!output_add(output, path, found->contents.chars, found->contents.length, err)) return false;
  output_remove(output, found->path);
  return true;
}

// A finding that will get another turn is put off, and not blamed while it is half reduced.
static double deadline_to_reduce(const Triage *triage, bool is_last_turn) {
  double now = monotonic_seconds(), share = is_last_turn ? REDUCTION_SHARE : 1;
  return now + (triage->deadline ? fmin(triage->reduce_seconds, share * (triage->deadline - now))
                                 : triage->reduce_seconds);
}

// The generator steers round a pattern only in the main program, and on the graph's own inputs.
static void note_if_expected(const Triage *triage, Lead *lead) {
  const Reduction *reduction = &lead->reduction;
  SCOPED(Graph) *probed = repro_probe_graph(&reduction->repro, &reduction->failure);
  const Known *known = known_match(triage->known, probed ? probed : reduction->repro.graph);
  if (known && !lead->found->expected) lead->found->expected = known->name;
}

// Blame is cheap and reducing is not, so a graph is reduced only while its cause may be new.
// Through a port every run is dear, and a graph with few ops makes those of blame cheaper.
static bool treat(Triage *triage, Lead *lead, bool is_last_turn, Error *err) {
  const Reduction *reduction = &lead->reduction;
  bool is_port = subject_port(&reduction->repro.subject);
  bool is_small = is_port && lead->found->is_stored && repro_is_plain(&reduction->repro);
  bool may_reduce = triage->reductions < triage->most_reductions && !is_small;
  double deadline = deadline_to_reduce(triage, is_last_turn);
  if ((reduction_precedes_blame(reduction) || (is_port && may_reduce)) &&
      !shrink(triage, lead, is_port ? MOST_SLOW_RUNS : RUNS_BEFORE_BLAME, deadline, err))
    return false;
  if (is_port && !lead->found->is_stored) note_if_expected(triage, lead);
  examine(lead);
  int group = groups_find(&triage->groups, lead);
  bool is_settled =
      group != NO_GROUP && (blame_is_exact(&lead->blame) ||
                            triage->groups.states.items[group].reduced >= REDUCED_TO_BE_SURE);
  if (!is_settled && may_reduce) {
    bool is_slow = reduction->repro.subject.batch > 1 || reduction->failure.check == CHECK_HANG;
    triage->reductions++;
    lead->is_reduced = true;
    if (!shrink(triage, lead, is_slow ? MOST_SLOW_RUNS : MOST_RUNS, deadline, err)) return false;
    examine(lead);
    group = groups_find(&triage->groups, lead);
  }
  if (deadline_has_passed(triage->deadline)) return true; // so its blame may be incomplete
  if (group == NO_GROUP && is_port && !lead->found->expected) write_script(lead);
  if (group != NO_GROUP) groups_join(&triage->groups, group, lead);
  return (group != NO_GROUP || groups_start(&triage->groups, lead, err)) &&
         set_original_aside(triage, lead->found, &lead->arena, err);
}

static bool triage_one(Triage *triage, Finding *found, bool is_last_turn, Error *err) {
  Lead lead = {.found = found};
  lead.reduction = (Reduction){.avoid = &triage->planner->generate.patterns,
                               .attempts = 1,
                               .interrupt = triage->interrupt,
                               .arena = &lead.arena};
  bool repeats = !finding_needs_target(triage->groups.findings, found) && run_again(triage, &lead);
  bool done = deadline_has_passed(triage->deadline) ||
              (repeats ? treat(triage, &lead, is_last_turn, err)
                       : groups_keep_as_found(&triage->groups, &lead, err));
  graph_free(lead.reduction.repro.graph);
  arena_free(&lead.arena);
  return done;
}

// Those that were reduced before come first, so that a cause keeps its file.
static int in_order(const void *first, const void *second) {
  const Finding *a = first, *b = second;
  if (a->is_stored != b->is_stored) return a->is_stored ? -1 : 1;
  if (a->length != b->length) return a->length < b->length ? -1 : 1;
  return (a->key > b->key) - (a->key < b->key);
}

static bool give_turns(Triage *triage, bool is_last_turn, Error *err) {
  Findings *findings = triage->groups.findings;
  double deadline = triage->deadline;
  int left = 0;
  LIST_EACH (const Finding, found, findings->list) left += !found->group;
  int put_off = 0;
  LIST_EACH (Finding, found, findings->list) {
    if (found->group || interrupt_is_set(triage->interrupt) || deadline_has_passed(deadline))
      continue;
    double now = monotonic_seconds();
    bool is_limited = !is_last_turn && put_off < MOST_PUT_OFF && left > put_off + 1;
    if (is_limited) triage->deadline = now + FIRST_TURN_SHARE * (deadline - now);
    bool has_run = triage_one(triage, found, !is_limited, err);
    triage->deadline = deadline;
    put_off += !found->group;
    if (!has_run ||
        (found->group &&
         !triage->progress(triage, &findings->groups.items[found->group - 1], --left, err)))
      return false;
  }
  return true;
}

// Under a deadline, one slow finding must not take the time of all those after it.
bool triage_run(Triage *triage, Error *err) {
  Findings *findings = triage->groups.findings;
  if (!findings->list.count) return true;
  qsort(findings->list.items, findings->list.count, sizeof(Finding), in_order);
  return (!triage->deadline || give_turns(triage, false, err)) && give_turns(triage, true, err);
}
