#include "fuzz/triage/groups.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "oracle/subjects/exec/port.h"
#include "regress/reduce/weight.h"
#include "regress/repro/machine.h"

static const char *culprit_of(Lead *lead) {
  bool has_culprit = lead->blame.port.rule || lead->blame.port.cure_is_one_pass;
  return has_culprit ? blame_cause(&lead->blame, &lead->arena) : NULL;
}

static const char *cause_of(Lead *lead, Arena *arena) {
  return lead->trigger && !culprit_of(lead)
             ? arena_printf(arena, "wrong result from %s", lead->trigger->name)
             : blame_cause(&lead->blame, arena);
}

static const char *layer_or_any(const char *layer) { return layer ? layer : "anywhere"; }

static bool only_moves_elements(const Graph *graph) {
  LIST_EACH (const GraphNode, node, graph->main.nodes)
    if (node->operands.count && node->op != GRAPH_ASSIGN && node->op != GRAPH_COPY &&
        !graph_op_is(node->op, IS_MOVEMENT))
      return false;
  return true;
}

// A trigger may meet a fault in each layer. Arithmetic on integers and on floats is different code.
static const char *variety_of(const Lead *lead) {
  if (lead->trigger || only_moves_elements(lead->reduction.repro.graph))
    return layer_or_any(lead->blame.port.layer);
  return lead->reduction.failure.code == CAUSE_WRONG_INTEGER ? "integers" : "others";
}

static const char *port_alias(Lead *lead) {
  const Failure *failure = &lead->reduction.failure;
  const char *cause = cause_of(lead, &lead->arena);
  if (!culprit_of(lead) && failure_is_wrong_element(failure))
    cause = arena_printf(&lead->arena, "%s, %s", cause, variety_of(lead));
  return arena_printf(&lead->arena, "%s on %s", cause, failure->backend);
}

static bool has_trigger_of(const Lead *lead, const Finding *group, const GroupState *state) {
  return lead->trigger && state->trigger &&
         strcmp(lead->trigger->name, state->trigger->name) == 0 &&
         strcmp(layer_or_any(lead->blame.port.layer), layer_or_any(group->layer)) == 0;
}

// A rule may raise an error that the subject also reaches with no rule to blame.
static bool has_error_of(Lead *lead, const Finding *group) {
  bool one_has_a_rule = group->rule ? !culprit_of(lead) : !group->culprit && lead->blame.port.rule;
  return one_has_a_rule && group->failure.check == CHECK_VALIDITY && group->symptom &&
         strcmp(group->symptom, lead->blame.port.symptom) == 0;
}

// Short of two culprits that differ, a graph that reduces into the other's pattern has its cause.
static bool has_cause_in_port(Lead *lead, const Finding *group, const GroupState *state) {
  const Failure *failure = &lead->reduction.failure;
  if (text_list_has(&group->aliases, port_alias(lead))) return true;
  if (!group->cause || (group->culprit && culprit_of(lead)) ||
      strcmp(group->failure.backend, failure->backend) != 0)
    return false;
  if (!(failure_is_wrong_element(failure) && failure_is_wrong_element(&group->failure)))
    return has_error_of(lead, group);
  if (!culprit_of(lead) && has_trigger_of(lead, group, state)) return true;
  const char *graph = graph_text_with(lead->reduction.repro.graph, NULL, &lead->arena);
  LIST_EACH (const char *const, pattern, group->patterns)
    if (pattern_ends_graph(*pattern, graph)) return true;
  return lead->pattern && pattern_ends_graph(lead->pattern, group->graph);
}

// A stage may have several faults, which the graphs' traits tell apart. The estimate is one piece
// of code for all ops.
static bool belongs_to(Lead *lead, const Finding *finding, const GroupState *group) {
  if (lead->blame.port.symptom) return has_cause_in_port(lead, finding, group);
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

int groups_find(const Groups *groups, Lead *lead) {
  for (int i = 0; i < groups->states.count; i++)
    if (belongs_to(lead, &groups->findings->groups.items[i], &groups->states.items[i])) return i;
  return NO_GROUP;
}

// "rule-add_constants.graph"
static const char *group_path(Findings *findings, const Lead *lead, const char *cause) {
  Arena *arena = &findings->arena;
  char *words = arena_printf(arena, "%.160s", cause);
  int length = 0;
  for (const char *c = words; *c; c++)
    if (isalnum((unsigned char)*c) || *c == '_')
      words[length++] = *c;
    else if (length && words[length - 1] != '-')
      words[length++] = '-';
  words[length - (length && words[length - 1] == '-')] = '\0';
  if (blame_is_exact(&lead->blame))
    return arena_printf(arena, "%s/%s.graph", findings->folder, words);
  return arena_printf(arena, "%s/%s-%012" PRIx64 ".graph", findings->folder, words,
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
static void add_engine_aliases(Arena *arena, Finding *group, const Lead *lead) {
  bool is_exact = blame_is_exact(&lead->blame);
  bool is_backends = !is_exact && lead->blame.source;
  const char *cause = is_backends
                          ? arena_printf(arena, "%s on %s", group->cause, group->failure.backend)
                          : group->cause;
  const Failure *failures[] = {&lead->found->failure, &lead->reduction.failure};
  for (int i = 0; i < COUNT_OF(failures); i++)
    text_list_add_once(arena, &group->aliases,
                       is_exact ? cause
                                : arena_printf(arena, "%s: %s at %s", cause, failures[i]->cause,
                                               failures[i]->site));
  // The backends share much of their rendering, so one fault may show on several.
  if (is_backends && lead->is_reduced)
    text_list_add_once(arena, &group->aliases,
                       arena_printf(arena, "%s: %s in%s", group->cause,
                                    lead->reduction.failure.cause,
                                    outline_of(lead->reduction.repro.graph, arena)));
}

static void add_aliases(Arena *arena, Finding *group, Lead *lead) {
  if (lead->blame.port.symptom)
    text_list_add_once(arena, &group->aliases, port_alias(lead));
  else
    add_engine_aliases(arena, group, lead);
  if (lead->found->graph_hash)
    text_list_add_once(
        arena, &group->aliases,
        graph_alias(lead->found->graph_hash, lead->found->failure.backend, &lead->arena));
  if (lead->pattern) text_list_add_once(arena, &group->patterns, lead->pattern);
  if (lead->trigger && !culprit_of(lead))
    text_list_add_once(arena, &group->patterns, lead->trigger->pattern);
}

static const char *copy_of(const char *text, Arena *arena) {
  return text ? arena_printf(arena, "%s", text) : NULL;
}

static void add_port_facts(Finding *group, Lead *lead, Arena *arena) {
  const PortBlame *blame = &lead->blame.port;
  group->subject = subject_port(&lead->reduction.repro.subject)->subject;
  group->layer = blame->layer;
  group->culprit = copy_of(culprit_of(lead), arena);
  group->symptom = copy_of(blame->symptom, arena);
  group->before = copy_of(blame->before, arena);
  group->after = copy_of(blame->after, arena);
  group->script = copy_of(lead->script, arena);
  group->script_problem = copy_of(lead->script_problem, arena);
}

static void add_group(Groups *groups, const Finding *group, Lead *lead) {
  Arena *arena = &groups->findings->arena;
  LIST_PUSH(arena, &groups->findings->groups, *group);
  LIST_PUSH(arena, &groups->states, (GroupState){lead->traits, lead->is_reduced, lead->trigger});
  lead->found->group = groups->states.count;
}

bool groups_start(Groups *groups, Lead *lead, Error *err) {
  Findings *findings = groups->findings;
  Arena *arena = &findings->arena;
  const Reduction *reduction = &lead->reduction;
  Finding group = *lead->found;
  group.failure = reduction->failure;
  group.is_flaky = lead->is_flaky;
  group.cause = cause_of(lead, arena);
  group.stage = lead->blame.stage;
  group.rule = copy_of(blame_rule(&lead->blame), arena);
  group.blame = copy_of(blame_text(&lead->blame, &lead->arena), arena);
  group.notes = copy_of(blame_notes(&lead->blame, &reduction->failure, &lead->arena), arena);
  group.ops = graph_op_count(reduction->repro.graph);
  group.thresholds = thresholds_clone(&reduction->thresholds, arena);
  group.graph = graph_text_with(reduction->repro.graph, NULL, arena);
  group.is_cut_short = lead->is_reduced && !reduction->finished;
  if (lead->blame.firing.number) {
    group.before = copy_of(lead->blame.firing.before, arena);
    group.after = copy_of(lead->blame.firing.after, arena);
  }
  if (lead->blame.port.symptom) add_port_facts(&group, lead, arena);
  add_aliases(arena, &group, lead);
  text_list_add_once(arena, &group.aliases,
                     graph_alias(XXH3_64bits(group.graph, strlen(group.graph)),
                                 group.failure.backend, &lead->arena));
  const char *text = group_text(&group, lead);
  group.path = findings_vacant_path(findings, group_path(findings, lead, group.cause), text);
  group.command = finding_command(findings, &group);
  add_group(groups, &group, lead);
  return output_write_text(findings->output, group.path, text, err);
}

void groups_join(Groups *groups, int group, Lead *lead) {
  Finding *finding = &groups->findings->groups.items[group];
  GroupState *state = &groups->states.items[group];
  add_aliases(&groups->findings->arena, finding, lead);
  if (lead->found->expected) finding->expected = lead->found->expected;
  lead->found->group = group + 1;
  state->reduced += lead->is_reduced;
  if (lead->is_reduced && !traits_are_none(lead->traits))
    state->traits = traits_shared(state->traits, lead->traits);
}

bool groups_keep_as_found(Groups *groups, Lead *lead, Error *err) {
  Finding finding = *lead->found;
  finding.is_flaky = lead->is_flaky;
  add_group(groups, &finding, lead);
  return !lead->is_flaky ||
         output_write_text(groups->findings->output, finding.path, group_text(&finding, lead), err);
}
