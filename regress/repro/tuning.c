#include "regress/repro/tuning.h"

#include <string.h>

#include "engine/compiler/stages.h"
#include "oracle/isolation/isolated_call.h"

enum { MOST_LIST_BYTES = 1 << 14 };

TweakList tweaks_of(const Repro *repro, Arena *arena) {
  TweakList tweaks = {0};
  const CompileOptions *options = &repro->settings.compile;
  if (options->opt != OPT_LIST) return tweaks;
  int kernels = 1;
  for (const char *c = options->opt_list; *c; c++) kernels += *c == '/';
  ActionList *lists = ARENA_NEW(arena, ActionList, kernels);
  Error err;
  if (!actions_parse(options->opt_list, arena, lists, kernels, &err)) return tweaks;
  for (int kernel = 0; kernel < kernels; kernel++)
    for (int i = 0; i < lists[kernel].count; i++)
      LIST_PUSH(arena, &tweaks, (Tweak){kernel, lists[kernel].items[i]});
  return tweaks;
}

const char *tweaks_text(const Tweak *tweaks, int count, Arena *arena) {
  int kernels = count ? tweaks[count - 1].kernel + 1 : 0;
  ActionList *lists = ARENA_NEW(arena, ActionList, kernels);
  for (int i = 0; i < count; i++) LIST_PUSH(arena, &lists[tweaks[i].kernel], tweaks[i].action);
  return actions_text(arena, lists, kernels);
}

static void set_list(Settings *settings, const char *list) {
  settings->compile.opt = *list ? OPT_LIST : OPT_NONE;
  settings->compile.opt_list = *list ? list : NULL;
  settings->given[SETTING_OPT] = true;
  settings->given[SETTING_OPT_SEED] = false;
}

Repro repro_with_tweaks(const Repro *repro, const Tweak *tweaks, int count, Arena *arena) {
  Repro changed = *repro;
  set_list(&changed.settings, tweaks_text(tweaks, count, arena));
  return changed;
}

static void read_list(const void *context, void *result, Activity *activity) {
  const Repro *repro = context;
  activity_enter(activity, PHASE_COMPILING, repro->subject.name, "");
  CompileOptions options = repro->settings.compile;
  options.spec = SPEC_OFF; // the list is wanted most when its result is malformed
  Error err;
  int stage;
  CHECK(stage_find("optimise", &stage, &err), "%s", err.message);
  Program *program = program_compile_through(repro->graph, subject_backend(&repro->subject),
                                             &options, stage, &err);
  if (program && strlen(program_opt_list(program)) < MOST_LIST_BYTES)
    snprintf(result, MOST_LIST_BYTES, "%s", program_opt_list(program));
  program_free(program);
}

bool repro_pin_tweaks(Repro *repro, Arena *arena) {
  OptMode mode = repro->settings.compile.opt;
  if (mode == OPT_NONE || mode == OPT_LIST || !subject_backend(&repro->subject)) return false;
  char list[MOST_LIST_BYTES] = "";
  Outcome outcome;
  isolated_call_run(&(IsolatedCall){read_list, repro, list, sizeof list, .timeout = repro->timeout},
                    &outcome);
  if (*list) set_list(&repro->settings, arena_printf(arena, "%s", list));
  return *list;
}
