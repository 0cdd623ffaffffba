#include "fuzz/campaign/triage.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/graph/text.h"
#include "regress/blame/blame.h"
#include "regress/reduce/reduce.h"
#include "regress/reduce/weight.h"
#include "regress/repro/machine.h"
#include "regress/repro/traits.h"

enum {
  MOST_RUNS = 2000,       // of one reduction
  MOST_SLOW_RUNS = 150,   // where each starts a compiler, or waits for a hang
  RUNS_BEFORE_BLAME = 40, // enough to turn a variant into the graph itself, or to cut long axes
  REDUCED_TO_BE_SURE = 6, // graphs of a group that is known only by its stage
};

typedef struct {
  Finding finding;
  Traits traits; // that all its reduced graphs share
  int reduced;
} Group;

typedef struct {
  Findings *findings;
  const TriageOptions *options;
  LIST(Group) groups;
  int reductions;
  Error *err;
} Triage;

// One finding on its way through.
typedef struct {
  const Finding *found;
  Arena arena;
  Reduction reduction;
  bool is_flaky, is_reduced;
  Blame blame;
  Traits traits;
} Lead;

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
                   .timeout = triage->options->timeout};
  // The campaign may have run only a sample of the probes.
  if (failure->probe[0]) repro->only_probe = failure->probe;
  // A file may not name a port, so the backend is given.
  bool is_oracle = strcmp(failure->backend, "ref") == 0;
  repro->settings.backends =
      is_oracle ? triage->options->planner->pinned.backends : failure->backend;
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

static void examine(Lead *lead) {
  const Reduction *reduction = &lead->reduction;
  blame_find(&reduction->repro, &reduction->failure, &lead->arena, &lead->blame);
  if (!blame_is_exact(&lead->blame))
    lead->traits = traits_of(&reduction->repro, lead->blame.source != NULL);
}

static bool shrink(const Triage *triage, Lead *lead, int64_t runs) {
  Reduction *reduction = &lead->reduction;
  reduction->most_runs = reduction->runs + runs;
  reduction->is_for_blame = !lead->is_reduced;
  return reduction_run(reduction, triage->err);
}

// A stage may have several faults, which the graphs' traits tell apart. The estimate is one piece
// of code for all ops.
static bool belongs_to(Lead *lead, const Group *group) {
  const Finding *finding = &group->finding;
  if (!finding->cause || strcmp(finding->cause, blame_cause(&lead->blame, &lead->arena)) != 0)
    return false;
  if (blame_is_exact(&lead->blame)) return true;
  if (!finding->expected != !lead->found->expected) return false; // a guess must not hide a new bug
  const Failure *failure = &lead->reduction.failure;
  bool names_itself = failure->check == CHECK_ESTIMATE || failure->check == CHECK_HANG;
  if (names_itself) return failure_is_same(failure, &finding->failure);
  return traits_are_none(lead->traits) || traits_are_none(group->traits) ||
         !traits_are_none(traits_shared(lead->traits, group->traits));
}

static Group *find_group(Triage *triage, Lead *lead) {
  for (int i = 0; i < triage->groups.count; i++)
    if (belongs_to(lead, &triage->groups.items[i])) return &triage->groups.items[i];
  return NULL;
}

// "rule-add_constants.graph"
static const char *group_path(const Triage *triage, const Lead *lead, const char *cause) {
  Arena *arena = &triage->findings->arena;
  char *words = arena_printf(arena, "%.160s", cause);
  for (char *c = words; *c; c++)
    if (!isalnum((unsigned char)*c) && *c != '_') *c = '-';
  if (blame_is_exact(&lead->blame))
    return arena_printf(arena, "%s/%s.graph", triage->findings->folder, words);
  return arena_printf(arena, "%s/%s-%012" PRIx64 ".graph", triage->findings->folder, words,
                      lead->found->key >> 16);
}

static const char *group_text(const Finding *finding, Lead *lead) {
  const Repro *repro = &lead->reduction.repro;
  Arena *arena = &lead->arena;
  const char *notes = arena_printf(
      arena, "%s%srepeats %s\n%s",
      finding->cause ? arena_printf(arena, "cause %s\n", finding->cause) : "",
      thresholds_lines(&finding->thresholds, arena),
      finding->is_flaky ? "only sometimes" : "every time", machine_lines(&repro->subject, arena));
  return finding_text(&finding->failure, &repro->settings, notes,
                      graph_text_with(repro->graph, NULL, arena), arena);
}

static void add_alias(Arena *arena, Finding *group, const char *alias) {
  LIST_EACH (const char *const, known, group->aliases)
    if (strcmp(*known, alias) == 0) return;
  LIST_PUSH(arena, &group->aliases, alias);
}

// " f32 max": the dtype of each source, and each other op.
static const char *outline_of(const Graph *graph, Arena *arena) {
  Text words = {.arena = arena};
  text_puts(&words, "");
  LIST_EACH (const GraphNode, node, graph->main.nodes)
    text_printf(&words, " %s",
                node->operands.count ? graph_op_info[node->op].name : dtype_info[node->dtype].name);
  return words.chars;
}

// Findings of different campaigns are one when they share an alias. The stages before rendering
// are the same code for every backend.
static void add_aliases(Findings *findings, Finding *group, const Lead *lead) {
  Arena *arena = &findings->arena;
  bool is_exact = blame_is_exact(&lead->blame);
  bool is_backends = lead->blame.port_symptom || (!is_exact && lead->blame.source);
  const char *cause = is_backends
                          ? arena_printf(arena, "%s on %s", group->cause, group->failure.backend)
                          : group->cause;
  const Failure *failures[] = {&lead->found->failure, &lead->reduction.failure};
  for (int i = 0; i < COUNT_OF(failures); i++)
    add_alias(arena, group,
              is_exact ? cause
                       : arena_printf(arena, "%s: %s at %s", cause, failures[i]->cause,
                                      failures[i]->site));
  // The backends share much of their rendering, so one fault may show on several.
  if (is_backends && !lead->blame.port_symptom && lead->is_reduced)
    add_alias(arena, group,
              arena_printf(arena, "%s: %s in%s", group->cause, lead->reduction.failure.cause,
                           outline_of(lead->reduction.repro.graph, arena)));
}

static bool start_group(Triage *triage, Lead *lead) {
  Findings *findings = triage->findings;
  Arena *arena = &findings->arena;
  Finding finding = *lead->found;
  finding.failure = lead->reduction.failure;
  finding.is_flaky = lead->is_flaky;
  finding.cause = blame_cause(&lead->blame, arena);
  finding.stage = lead->blame.stage;
  finding.rule = blame_rule(&lead->blame);
  finding.blame = arena_printf(arena, "%s", blame_text(&lead->blame, &lead->arena));
  finding.ops = graph_op_count(lead->reduction.repro.graph);
  finding.thresholds = thresholds_clone(&lead->reduction.thresholds, arena);
  finding.graph = graph_text_with(lead->reduction.repro.graph, NULL, arena);
  if (lead->blame.firing.number) {
    finding.before = arena_printf(arena, "%s", lead->blame.firing.before);
    finding.after = arena_printf(arena, "%s", lead->blame.firing.after);
  }
  add_aliases(findings, &finding, lead);
  const char *text = group_text(&finding, lead);
  finding.path = findings_vacant_path(findings, group_path(triage, lead, finding.cause), text);
  finding.command = finding_command(findings, &finding);
  LIST_PUSH(arena, &triage->groups, (Group){finding, lead->traits, lead->is_reduced});
  return output_write_text(findings->output, finding.path, text, triage->err);
}

static void join_group(Findings *findings, Group *group, const Lead *lead) {
  add_aliases(findings, &group->finding, lead);
  if (lead->found->expected) group->finding.expected = lead->found->expected;
  group->finding.hits += lead->found->hits;
  group->reduced += lead->is_reduced;
  if (lead->is_reduced && !traits_are_none(lead->traits))
    group->traits = traits_shared(group->traits, lead->traits);
}

static bool set_original_aside(const Triage *triage, const Finding *found, Arena *arena) {
  OutputFolder *output = triage->findings->output;
  const char *path =
      output_path(output, arena_printf(arena, "originals/%s", basename(found->path)));
  if (!output_add(output, path, found->contents.chars, found->contents.length, triage->err))
    return false;
  output_remove(output, found->path);
  return true;
}

static bool keep_as_found(Triage *triage, Lead *lead) {
  Finding finding = *lead->found;
  finding.is_flaky = lead->is_flaky;
  LIST_PUSH(&triage->findings->arena, &triage->groups, (Group){.finding = finding});
  return !lead->is_flaky || output_write_text(triage->findings->output, finding.path,
                                              group_text(&finding, lead), triage->err);
}

// Blame is cheap and reducing is not, so a graph is reduced only while its cause may be new.
static bool treat(Triage *triage, Lead *lead) {
  const Reduction *reduction = &lead->reduction;
  if (reduction_precedes_blame(reduction) && !shrink(triage, lead, RUNS_BEFORE_BLAME)) return false;
  examine(lead);
  Group *group = find_group(triage, lead);
  bool is_settled = group && (blame_is_exact(&lead->blame) || group->reduced >= REDUCED_TO_BE_SURE);
  if (!is_settled && triage->reductions < triage->options->most_reductions) {
    bool is_slow = reduction->repro.subject.batch > 1 || reduction->failure.check == CHECK_HANG;
    triage->reductions++;
    lead->is_reduced = true;
    if (!shrink(triage, lead, is_slow ? MOST_SLOW_RUNS : MOST_RUNS)) return false;
    examine(lead);
    group = find_group(triage, lead);
  }
  if (group) join_group(triage->findings, group, lead);
  return (group || start_group(triage, lead)) &&
         set_original_aside(triage, lead->found, &lead->arena);
}

static bool triage_one(Triage *triage, const Finding *found) {
  Lead lead = {.found = found};
  lead.reduction = (Reduction){.avoid = &triage->options->planner->generate.patterns,
                               .attempts = 1,
                               .interrupt = triage->options->interrupt,
                               .arena = &lead.arena};
  bool can_repeat = !interrupt_is_set(triage->options->interrupt) &&
                    !finding_needs_target(triage->findings, found);
  bool done =
      can_repeat && run_again(triage, &lead) ? treat(triage, &lead) : keep_as_found(triage, &lead);
  graph_free(lead.reduction.repro.graph);
  arena_free(&lead.arena);
  return done;
}

static int by_length(const void *first, const void *second) {
  const Finding *a = first, *b = second;
  if (a->length != b->length) return a->length < b->length ? -1 : 1;
  return (a->key > b->key) - (a->key < b->key);
}

bool findings_triage(Findings *findings, const TriageOptions *options, Error *err) {
  int count = findings->list.count;
  if (!count) return true;
  Triage triage = {findings, options, .err = err};
  qsort(findings->list.items, count, sizeof(Finding), by_length);
  for (int i = 0; i < count; i++) {
    if (options->progress) options->progress(i, count);
    if (!triage_one(&triage, &findings->list.items[i])) return false;
  }
  findings->list = (FindingList){0}; // a copy of the list as it was found stays good
  LIST_EACH (const Group, group, triage.groups)
    LIST_PUSH(&findings->arena, &findings->list, group->finding);
  findings_sort(findings);
  return true;
}
