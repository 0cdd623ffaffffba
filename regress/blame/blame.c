#include "regress/blame/blame.h"

#include <string.h>

#include "engine/compiler/stages.h"
#include "engine/graph/build.h"
#include "oracle/subjects/exec/port.h"
#include "regress/repro/tuning.h"

typedef struct {
  Repro repro;
  Arena *arena;
  Blame *blame;
  int stage;         // the first that is wrong
  StageResult wrong; // of that stage, as far as the search has narrowed it
  int64_t fuel;      // what the stages before it use
} Search;

static void run_with_fuel(const Search *search, int64_t fuel, const NodeFingerprints *among,
                          StageResult *out) {
  Repro repro = search->repro;
  repro.settings.compile.fuel = fuel;
  stage_run(&repro, search->stage, among, out);
}

// Cuts the list after the first optimisation that makes the stage wrong.
static void search_tweaks(Search *search) {
  TweakList tweaks = tweaks_of(&search->repro, search->arena);
  int right = -1, wrong = tweaks.count;
  while (wrong - right > 1) {
    int middle = right + (wrong - right) / 2;
    Repro cut = repro_with_tweaks(&search->repro, tweaks.items, middle, search->arena);
    // Unlike `none`, an empty list still spreads the kernels that take no actions.
    if (!middle) cut.settings.compile.opt = OPT_LIST, cut.settings.compile.opt_list = "";
    StageResult found;
    stage_run(&cut, search->stage, NULL, &found);
    if (found.verdict == STAGE_IS_WRONG)
      wrong = middle, search->repro = cut, search->wrong = found;
    else
      right = middle;
  }
  if (!wrong) return;
  Tweak guilty = tweaks.items[wrong - 1];
  search->blame->kernel = guilty.kernel;
  guilty.kernel = 0;
  search->blame->optimisation = tweaks_text(&guilty, 1, search->arena);
}

// Finds a firing that turns a right result into a wrong one. False when the stage is wrong even
// with none of its rules.
static bool search_fuel(Search *search) {
  int64_t right = search->fuel, wrong = search->wrong.firings;
  if (wrong <= right) return false;
  StageResult found;
  run_with_fuel(search, right, NULL, &found);
  if (found.verdict != STAGE_IS_RIGHT) return false;
  while (wrong - right > 1) {
    int64_t middle = right + (wrong - right) / 2;
    run_with_fuel(search, middle, NULL, &found);
    *(found.verdict == STAGE_IS_WRONG ? &wrong : &right) = middle;
  }
  run_with_fuel(search, wrong, NULL, &found);
  if (found.verdict != STAGE_IS_WRONG) return false; // it broke in a rule that had not yet fired
  search->wrong = found;
  search->blame->firing = found.last;

  // The program just before the firing is right, and still has the nodes that the rule looked at.
  run_with_fuel(search, right, &search->blame->firing.matched, &found);
  search->blame->escape = found.escape;
  search->blame->ranges_hold = found.verdict == STAGE_IS_RIGHT && !found.escape.op[0];
  return true;
}

static void blame_ranges(Blame *blame, const char *shows_after) {
  blame->shows_after = shows_after;
  blame->stage = "ranges";
  blame->optimisation = NULL;
}

static bool blame_memory(Search *search) {
  StageResult memory;
  stage_run_memory(&search->repro, &memory);
  if (memory.verdict != STAGE_IS_WRONG) return false;
  search->blame->stage = "runtime";
  search->blame->evidence = arena_printf(search->arena, "%s", memory.evidence);
  return true;
}

static void search_stage(Search *search, const RangeViolation *earlier) {
  Blame *blame = search->blame;
  blame->stage = stages[search->stage].name;
  if (stages[search->stage].run == program_optimise) search_tweaks(search);
  if (search_fuel(search))
    blame->optimisation = NULL;
  else
    blame->escape = *earlier; // a stage may trust ranges too, as narrowing does
  blame->evidence = arena_printf(search->arena, "%s", search->wrong.evidence);
  if (blame->escape.op[0])
    blame_ranges(blame, blame->stage);
  else if (stages[search->stage].level == LEVEL_LINEAR) // the first to run in real buffers
    blame_memory(search);
}

static bool still_fails(const Repro *repro) {
  Outcome outcome;
  repro_check(repro, &outcome);
  return outcome.verdict == VERDICT_FAIL;
}

static bool fails_on_one_thread(Repro repro) {
  repro.settings.compile.threads = 1;
  return still_fails(&repro);
}

// Every stage is right, so the backend goes wrong with kernels that the interpreter gets right.
static void blame_backend(Search *search) {
  const Repro *repro = &search->repro;
  Blame *blame = search->blame;
  blame->source = stage_source(repro, search->arena);
  if (blame_memory(search)) return;
  bool needs_threads = repro->settings.compile.threads > 1 && !fails_on_one_thread(*repro);
  blame->stage = needs_threads ? "runtime" : "render";
  if (needs_threads) blame->evidence = "the same kernels are right on one thread";
}

static void search_stages(Search *search) {
  Blame *blame = search->blame;
  RangeViolation escape = {0};
  for (; search->stage < stage_count; search->stage++) {
    stage_run(&search->repro, search->stage, NULL, &search->wrong);
    if (search->wrong.verdict == STAGE_IS_WRONG) {
      search_stage(search, &escape);
      return;
    }
    if (!escape.op[0]) escape = search->wrong.escape;
    if (search->wrong.verdict == STAGE_IS_UNKNOWN)
      blame->unjudged = arena_printf(search->arena, "%s%s%s", blame->unjudged,
                                     *blame->unjudged ? ", " : "", stages[search->stage].name);
    search->fuel = search->wrong.firings;
  }
  blame->escape = escape;
  if (escape.op[0]) { // the renderer leaves out guards that ranges make needless
    blame_ranges(blame, "render");
  } else if (search->wrong.verdict == STAGE_IS_UNKNOWN) {
    blame->stage = "unknown";
    blame->evidence = arena_printf(search->arena, "%s", search->wrong.evidence);
  } else if (search->repro.subject.interprets || !repro_is_plain(&search->repro)) {
    blame->stage = "unknown";
  } else {
    blame_backend(search);
  }
}

// Some checks look at one part of the compiler only.
static const char *stage_of_check(const Repro *repro, const Failure *failure) {
  if (failure->check == CHECK_EXPECT || strcmp(failure->backend, "ref") == 0) return "reference";
  if (!subject_backend(&repro->subject)) return "backend";
  if (failure->check == CHECK_ESTIMATE) return "estimate";
  return failure->check == CHECK_SHAPE || failure->check == CHECK_VALIDITY ? stages[0].name : NULL;
}

static void blame_as_written(const Repro *repro, const Failure *failure, Arena *arena, Blame *out) {
  *out = (Blame){.stage = stage_of_check(repro, failure),
                 .evidence = arena_printf(arena, "%s", failure->detail),
                 .unjudged = ""};
  if (out->stage && subject_port(&repro->subject) && strcmp(out->stage, "backend") == 0)
    out->port = blame_port(repro, failure, arena);
  if (out->stage) return;
  Search search = {*repro, arena, .blame = out};
  // Less fuel would lead to other choices, so they become a list. A list bypasses the heuristic,
  // however, and the fault may be in that.
  if (repro_pin_tweaks(&search.repro, arena) && repro->settings.compile.opt == OPT_DEFAULT &&
      !still_fails(&search.repro))
    search.repro = *repro;
  search_stages(&search);
}

void blame_find(const Repro *repro, const Failure *failure, Arena *arena, Blame *out) {
  SCOPED(Graph) *probed = repro_probe_graph(repro, failure);
  Repro plain = *repro;
  if (probed) plain.graph = probed;
  plain.settings.probes = false;
  blame_as_written(&plain, failure, arena, out);
}
