#include "regress/blame/port.h"

#include <string.h>

#include "engine/base/text.h"
#include "oracle/subjects/exec/port.h"

typedef enum { IS_CURED, IS_STILL_WRONG, IS_UNCLEAR } Effect;

typedef struct {
  const Repro *repro;
  const Failure *failure;
  Arena *arena;
  PortBlame blame;
} Search;

// A subject that lacks a pass or a rewrite may fail for that reason, which says nothing.
static Effect effect_of(const Search *search, const Repro *changed) {
  Outcome outcome;
  repro_check(changed, &outcome);
  if (verdict_is_clean(outcome.verdict)) return IS_CURED;
  bool is_alike = failure_is_wrong_element(search->failure)
                      ? failure_is_wrong_element(&outcome.failure)
                      : outcome.failure.check == search->failure->check;
  return outcome.verdict == VERDICT_FAIL && is_alike ? IS_STILL_WRONG : IS_UNCLEAR;
}

static Effect effect_of_fuel(const Search *search, int64_t fuel) {
  Repro fuelled = *search->repro;
  fuelled.settings.compile.fuel = fuel;
  return effect_of(search, &fuelled);
}

static Repro with_switch(const Search *search, const char *name) {
  Repro switched = *search->repro;
  const char *given = switched.settings.compile.disabled_rules;
  switched.settings.compile.disabled_rules =
      given ? arena_printf(search->arena, "%s,%s", given, name) : name;
  return switched;
}

static Effect effect_of_switch(const Search *search, const char *name) {
  Repro switched = with_switch(search, name);
  return effect_of(search, &switched);
}

static const char *kept(const Search *search, const char *text) {
  return *text ? arena_printf(search->arena, "%s", text) : NULL;
}

// Enough fuel for the failure to show; or 0. A port that counts its firings spares the doubling.
static int64_t enough_fuel(const Search *search) {
  enum { MOST_FUEL = 1 << 20 };
  if (effect_of_fuel(search, MOST_FUEL) != IS_STILL_WRONG) return 0;
  int64_t enough = port_first_run(&search->repro->subject).firings;
  if (enough) return enough;
  for (enough = 1; enough < MOST_FUEL && effect_of_fuel(search, enough) != IS_STILL_WRONG;)
    enough *= 2;
  return enough;
}

// If the same rewrite gives a right result once a layer is bypassed, it only exposed that layer.
static bool is_right_without_a_layer(const Search *search, const PortInfo *port, int64_t firing,
                                     const PortRun *rewrite) {
  LIST_EACH (const PortLayer, layer, port->layers) {
    if (!layer->bypass) continue;
    Repro bypassed = with_switch(search, layer->bypass);
    bypassed.settings.compile.fuel = firing;
    if (effect_of(search, &bypassed) != IS_CURED) continue;
    PortRun run = port_first_run(&search->repro->subject);
    if (strcmp(run.last_rewrite, rewrite->last_rewrite) == 0 &&
        strcmp(run.before, rewrite->before) == 0)
      return true;
  }
  return false;
}

// Between the two ends, a run that fails in another way counts as not yet wrong.
static void search_fuel(Search *search, const PortInfo *port) {
  int64_t right = 0, wrong = enough_fuel(search);
  while (wrong - right > 1) {
    int64_t middle = right + (wrong - right) / 2;
    *(effect_of_fuel(search, middle) == IS_STILL_WRONG ? &wrong : &right) = middle;
  }
  if (!wrong || effect_of_fuel(search, right) != IS_CURED ||
      effect_of_fuel(search, wrong) != IS_STILL_WRONG)
    return;
  PortRun run = port_first_run(&search->repro->subject);
  if (is_right_without_a_layer(search, port, wrong, &run)) return;
  PortBlame *blame = &search->blame;
  blame->firing = wrong;
  blame->rule = kept(search, run.last_rewrite);
  blame->file = kept(search, run.file);
  blame->line = run.line;
  blame->before = kept(search, run.before);
  blame->after = kept(search, run.after);
}

// A layer is named only if the failure is still there without each of those before it.
static void search_layers(Search *search, const PortInfo *port) {
  LIST_EACH (const PortLayer, layer, port->layers) {
    Effect effect = layer->bypass ? effect_of_switch(search, layer->bypass) : IS_CURED;
    if (effect == IS_CURED) search->blame.layer = layer->name;
    if (effect != IS_STILL_WRONG) return;
  }
}

static bool bypasses_a_layer(const PortInfo *port, const char *name) {
  LIST_EACH (const PortLayer, layer, port->layers)
    if (layer->bypass && strcmp(layer->bypass, name) == 0) return true;
  return false;
}

static void search_switches(Search *search, const PortInfo *port, const TextList *names) {
  LIST_EACH (const char *const, name, *names) {
    if (search->blame.cure || effect_of_switch(search, *name) != IS_CURED) continue;
    search->blame.cure = *name;
    search->blame.cure_is_one_pass = !bypasses_a_layer(port, *name);
  }
}

// With no view inside, the ops of a reduced graph are the best name for a wrong value's cause.
static const char *ops_of(const Graph *graph, Arena *arena) {
  bool used[GRAPH_OP_COUNT] = {0};
  LIST_EACH (const GraphNode, node, graph->main.nodes) used[node->op] = true;
  used[GRAPH_INPUT] = false;
  Text text = {.arena = arena};
  for (int op = 0; op < GRAPH_OP_COUNT; op++)
    if (used[op]) text_printf(&text, "%s%s", text.length ? " " : "", graph_op_info[op].name);
  return text.length ? text.chars : "input";
}

const char *port_symptom(const Graph *graph, const Failure *failure, Arena *arena) {
  if (failure->check == CHECK_VALIDITY || failure->check == CHECK_CRASH)
    return arena_printf(arena, "%s", failure->cause);
  return arena_printf(arena, "%s in %s", failure->check == CHECK_HANG ? "hang" : "wrong result",
                      ops_of(graph, arena));
}

PortBlame blame_port(const Repro *repro, const Failure *failure, Arena *arena) {
  const PortInfo *port = subject_port(&repro->subject);
  Search search = {repro, failure, arena, {.symptom = port_symptom(repro->graph, failure, arena)}};
  if (failure->check == CHECK_HANG) return search.blame; // each try would take the whole timeout
  if (failure->check == CHECK_VALIDITY && effect_of(&search, repro) == IS_STILL_WRONG)
    search.blame.traceback = kept(&search, port_first_run(&repro->subject).traceback);
  Repro unfuelled = *repro;
  unfuelled.settings.compile.fuel = 0;
  if (port->has_fuel && effect_of(&search, &unfuelled) == IS_STILL_WRONG) {
    search.repro = &unfuelled; // so that a wrong rule cannot hide which layer is wrong besides
    search_layers(&search, port);
    search.repro = repro;
  } else if (port->has_fuel) {
    search_fuel(&search, port);
  }
  if (!search.blame.layer) search_layers(&search, port);
  search_switches(&search, port, &port->passes);
  search_switches(&search, port, &port->switches);
  return search.blame;
}
