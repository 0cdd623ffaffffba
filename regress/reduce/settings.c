// Simplifying what is not the graph: the checks that it takes, the options, and the optimisations.

#include "engine/graph/build.h"
#include "oracle/variants/cutting.h"
#include "oracle/variants/variant.h"
#include "regress/reduce/reducer.h"
#include "regress/repro/tuning.h"

enum { BINDINGS_TRIED = 8, KERNELS_GUESSED = 4 };

static bool try_variants(Reducer *reducer) {
  for (VariantKind kind = 0; kind < VARIANT_KINDS; kind++) {
    Graph *draft = variant_make(kind, reducer->editor.graph, reducer->editor.reference).graph;
    if (draft && reducer_try_plain(reducer, draft)) return true;
  }
  return false;
}

// A port's pieces are cut by more outputs, which may be what brings the failure about.
static bool try_cuttings(Reducer *reducer) {
  const Editor *editor = &reducer->editor;
  for (CuttingKind kind = 0;
       reducer->reduction->failure.check == CHECK_RESTART && kind < CUTTING_KINDS; kind++) {
    SCOPED(Arena) arena = {0};
    Graph cut = cutting_apply(editor->graph,
                              cutting_make(kind, editor->graph, editor->reference, &arena), &arena);
    Graph *draft = graph_clone(&cut);
    CHECK(draft, "out of memory");
    if (reducer_try_plain(reducer, draft)) return true;
  }
  return false;
}

// From every var at its least to every var at its greatest.
static bool try_bindings(Reducer *reducer) {
  for (int step = 0; step <= BINDINGS_TRIED; step++) {
    Graph *draft = editor_draft(&reducer->editor);
    for (int i = 0; i < draft->main.nodes.count; i++) {
      GraphNode *node = &draft->main.nodes.items[i];
      node->var.value =
          node->var.min + (int64_t)((Wide)(node->var.max - node->var.min) * step / BINDINGS_TRIED);
    }
    if (reducer_try_plain(reducer, draft)) return true;
  }
  return false;
}

// A large graph keeps its probes: they follow its sizes, and make a pass below the threshold sharp.
static bool try_without_probes(Reducer *reducer) {
  const Reduction *r = reducer->reduction;
  if (!r->repro.settings.probes || editor_is_large(&reducer->editor)) return false;
  Graph *draft = repro_probe_graph(&r->repro, &r->failure);
  if (!draft) return reducer_try_plain(reducer, editor_draft(&reducer->editor));
  LIST_EACH (GraphNode, node, draft->main.nodes) {
    if (node->op != GRAPH_INPUT || node->source != INPUT_DATA) continue;
    input_list_values(node, &node->data, &draft->arena);
    node->is_external = false;
  }
  return reducer_try_plain(reducer, draft);
}

// A graph that fails only in a variant, at another binding or on a probe becomes that graph.
bool simplify_checks(Reducer *reducer) {
  const Reduction *r = reducer->reduction;
  if (r->test) return false;
  if (repro_is_plain(&r->repro)) return try_without_probes(reducer);
  Repro plain = r->repro;
  plain.extras = (ExtraChecks){0};
  if (reducer_try_settings(reducer, &plain)) return true;
  return reducer->editor.reference &&
         (try_cuttings(reducer) || try_variants(reducer) || try_bindings(reducer));
}

static bool try_default(Reducer *reducer, Setting setting, const char *text) {
  Repro candidate = reducer->reduction->repro;
  Error err;
  if (!candidate.settings.given[setting]) return false;
  CHECK(settings_set(&candidate.settings, setting, text, &err), "%s", err.message);
  candidate.settings.given[setting] = false;
  if (setting == SETTING_OPT) candidate.settings.given[SETTING_OPT_SEED] = false;
  return reducer_try_settings(reducer, &candidate);
}

static bool try_fewer_decompositions(Reducer *reducer) {
  bool changed = false;
  for (unsigned bit = 1; bit && bit <= reducer->reduction->repro.settings.compile.decompose;
       bit <<= 1) {
    Repro candidate = reducer->reduction->repro;
    if (!(candidate.settings.compile.decompose & bit)) continue;
    candidate.settings.compile.decompose &= ~bit;
    changed |= reducer_try_settings(reducer, &candidate);
  }
  return changed;
}

static bool try_tweaks(Reducer *reducer, const TweakList *tweaks) {
  Reduction *r = reducer->reduction;
  Repro candidate = repro_with_tweaks(&r->repro, tweaks->items, tweaks->count, r->arena);
  return reducer_try_settings(reducer, &candidate);
}

// Drops a run of optimisations, or makes one amount smaller.
static bool try_fewer_tweaks(Reducer *reducer) {
  Reduction *r = reducer->reduction;
  int count = tweaks_of(&r->repro, r->arena).count;
  for (int length = count; length > 0; length /= 2) {
    for (int first = count - length; first >= 0; first -= length) {
      TweakList tweaks = tweaks_of(&r->repro, r->arena);
      LIST_REMOVE(&tweaks, first, length);
      if (try_tweaks(reducer, &tweaks)) return true;
    }
  }
  for (int i = 0; i < count; i++) {
    TweakList tweaks = tweaks_of(&r->repro, r->arena);
    for (int64_t old = tweaks.items[i].action.amount, amount = 2; amount < old; amount *= 2) {
      tweaks.items[i].action.amount = amount;
      if (try_tweaks(reducer, &tweaks)) return true;
    }
  }
  return false;
}

// Where optimisations matter they become a list, so that they stay as the graph changes.
static bool simplify_tweaks(Reducer *reducer) {
  Reduction *r = reducer->reduction;
  // A heuristic chooses by size, so with its choices pinned the threshold would be another one.
  if (r->repro.settings.compile.opt == OPT_DEFAULT && editor_is_large(&reducer->editor))
    return false;
  Repro pinned = r->repro;
  bool changed = repro_pin_tweaks(&pinned, r->arena) && reducer_try_settings(reducer, &pinned);
  while (try_fewer_tweaks(reducer)) changed = true;
  if (editor_is_large(&reducer->editor))
    return try_default(reducer, SETTING_OPT, "default") || changed;
  // Where the default optimises too, it would be pinned and cut down again without end.
  Repro by_default = r->repro;
  by_default.settings.compile.opt = OPT_DEFAULT;
  if (r->repro.settings.given[SETTING_OPT] && !repro_pin_tweaks(&by_default, r->arena))
    changed |= try_default(reducer, SETTING_OPT, "default");
  return changed;
}

bool simplify_settings(Reducer *reducer) {
  static const struct {
    Setting setting;
    const char *text;
  } defaults[] = {{SETTING_MATH, "strict"},      {SETTING_FUEL, "unlimited"},
                  {SETTING_DISABLE_RULE, ""},    {SETTING_DECOMPOSE, "none"},
                  {SETTING_TENSOR_CORES, "off"}, {SETTING_THREADS, "1"},
                  {SETTING_COMPILER_OPT, "on"},  {SETTING_IMAGES, "off"}};
  if (reducer->reduction->test) return false;
  bool changed = simplify_tweaks(reducer);
  for (int i = 0; i < COUNT_OF(defaults); i++)
    changed |= try_default(reducer, defaults[i].setting, defaults[i].text);
  return try_fewer_decompositions(reducer) || changed;
}

// An edit may take away kernels before the one that is optimised, or an axis of that one.
bool guess_tweaks(const Repro *repro, int guess, Arena *arena, Repro *out) {
  *out = *repro;
  if (guess == 0) return true;
  TweakList tweaks = tweaks_of(repro, arena);
  if (!tweaks.count) return false;
  int before = tweaks.items[0].kernel, shifts = (int)wide_min(before, KERNELS_GUESSED);
  if (guess > shifts + 1) return false;
  for (int i = 0; i < tweaks.count; i++) {
    Tweak *tweak = &tweaks.items[i];
    if (guess <= shifts)
      tweak->kernel -= guess == 1 ? before : guess - 1;
    else
      tweak->action.axis -= tweak->action.axis > 0;
  }
  *out = repro_with_tweaks(repro, tweaks.items, tweaks.count, arena);
  return true;
}
