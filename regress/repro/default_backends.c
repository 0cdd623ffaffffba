#include "regress/repro/default_backends.h"

#include "engine/base/text.h"
#include "oracle/isolation/isolated_call.h"

// A check runs a graph up to a dozen times, for its restarts, bindings and variants.
#define LONGEST_DEFAULT_RUN 5.0

typedef struct {
  const Graph *graph;
  const Subject *subject;
  CompileOptions options;
} Estimation;

// Whatever goes wrong here, the checks meet again and report.
static void estimate_work(const void *context, void *operations, Activity *activity) {
  const Estimation *e = context;
  SCOPED(Arena) arena = {0};
  Prepared prepared;
  CostBounds bounds;
  Error err;
  activity_enter(activity, PHASE_COMPILING, e->subject->name, "");
  if (subject_prepare(e->subject, e->graph, &e->options, &prepared, &err) &&
      subject_bind(&prepared, &arena, &err) &&
      program_estimate(prepared.program, &prepared.bindings, &bounds, &err))
    *(double *)operations = work_of_cost(&bounds.upper);
  subject_release(&prepared);
}

const char *settings_afford_graph(Settings *settings, const Graph *graph, double timeout,
                                  Arena *arena) {
  SubjectList subjects;
  Error err;
  if (settings->given[SETTING_BACKEND] ||
      !subjects_find(settings->backends, arena, &subjects, &err))
    return NULL;
  Estimation estimation = {graph, &subjects.items[0], compile_options_default()};
  estimation.options.decompose = settings->compile.decompose;
  double operations = 0;
  isolated_call_run(&(IsolatedCall){estimate_work, &estimation, &operations, sizeof operations,
                                    .timeout = timeout},
                    &(Outcome){0});

  Text kept = {.arena = arena}, left_out = {.arena = arena};
  Subject fast;
  for (int i = 0; i < subjects.count; i++) {
    const Subject *subject = &subjects.items[i];
    bool is_last_resort = i == subjects.count - 1 && !kept.length;
    if (work_is_affordable(subject, operations, LONGEST_DEFAULT_RUN, &err) ||
        (is_last_resort && !subject_find("cpu", arena, &fast, &err)))
      text_printf(&kept, "%s%s", kept.length ? "," : "", subject->name);
    else
      text_printf(&left_out, "%s%s (about %.0f s a run)", left_out.length ? " and " : "",
                  subject->name, operations * subject->seconds_an_operation);
  }
  if (!left_out.length) return NULL;
  settings->backends = kept.length ? kept.chars : "cpu";
  return arena_printf(arena, "left out as too slow for this graph: %s; it runs on %s",
                      left_out.chars, settings->backends);
}
