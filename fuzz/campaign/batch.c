#include "fuzz/campaign/batch.h"

#include "engine/backends/common/backend.h"
#include "engine/graph/build.h"
#include "fuzz/feedback/novelty.h"
#include "oracle/checks/batched.h"
#include "oracle/subjects/exec/port.h"

#define SECONDS_A_GRAPH 1.0 // that a batch's compile may take beyond the time limit

static void compile_on_port(Worker *worker, const Subject *subject, const PlannedGraph *graphs,
                            int count) {
  for (int i = 0; i < count; i++) {
    CheckOptions options = graphs[i].plan.options;
    options.activity = &worker->slot->activity;
    bool is_first = subject == worker->planner->subjects.items;
    check_collect(graphs[i].graph, subject, &options, is_first ? graphs[i].reference : NULL);
  }
  subject->compile_batch(subject, &worker->slot->activity);
}

// Optimising takes clang ten times as long as all else that is done with a graph. So it is kept for
// large graphs, and for the small ones whose kernels have the most that is new in this batch.
// NVRTC always optimises, since it is hardly quicker without.
static void choose_what_to_optimise(PlannedGraph *graphs, int count, const Prepared *prepared) {
  const Program *small[MAX_BATCH];
  bool is_novel[MAX_BATCH];
  for (int i = 0; i < count; i++) small[i] = graphs[i].plan.is_large ? NULL : prepared[i].program;
  novelty_choose(small, count, is_novel);
  for (int i = 0; i < count; i++) {
    if (!small[i] || is_novel[i]) continue;
    graphs[i].plan.options.compile.skips_compiler_opt = true;
    program_skip_compiler_opt(prepared[i].program);
  }
}

// The variants are loaded too, and then dropped. Their check finds their kernels in the cache.
static void load_with_variants(Worker *worker, const Subject *subject, const PlannedGraph *graphs,
                               int count, const Prepared *prepared) {
  Prepared variants[MAX_BATCH] = {0};
  Graph *variant_graphs[MAX_BATCH] = {0};
  Prepared *all[2 * MAX_BATCH];
  int loaded = 0;
  for (int i = 0; i < count; i++) {
    if (!prepared[i].subject) continue;
    all[loaded++] = (Prepared *)&prepared[i];
    const CheckOptions *options = &graphs[i].plan.options;
    if (!subject->runs_a_compiler || !options->extras.variants) continue;
    activity_enter(&worker->slot->activity, PHASE_COMPILING, subject->name, "");
    VariantKind kind = __builtin_ctz(options->extras.variants);
    variant_graphs[i] = variant_make(kind, graphs[i].graph, graphs[i].reference).graph;
    CompileOptions derived = check_derived_options(options->compile);
    derived.observer = NULL;
    if (variant_graphs[i] &&
        subject_prepare(subject, variant_graphs[i], &derived, &variants[i], &(Error){0}))
      all[loaded++] = &variants[i];
  }
  activity_enter(&worker->slot->activity, PHASE_LOADING, subject->name, "");
  if (subject->runs_a_compiler) activity_allow(&worker->slot->activity, SECONDS_A_GRAPH * count, 0);
  if (loaded && subject->load) subject->load(all, loaded, &(Error){0});
  for (int i = 0; i < count; i++) {
    subject_release(&variants[i]);
    graph_free(variant_graphs[i]);
  }
}

void batch_prepare(Worker *worker, int subject_index, PlannedGraph *graphs, int count,
                   Prepared *prepared) {
  const Subject *subject = &worker->planner->subjects.items[subject_index];
  if (port_batch(subject)) compile_on_port(worker, subject, graphs, count);
  if (port_batch(subject) || subject->batch <= 1) return;
  for (int i = 0; i < count; i++) {
    activity_enter(&worker->slot->activity, PHASE_COMPILING, subject->name, "");
    subject_prepare(subject, graphs[i].graph, &graphs[i].plan.options.compile, &prepared[i],
                    &(Error){0});
    graphs[i].prepared[subject_index] = &prepared[i];
  }
  if (subject_backend(subject) == &cpu_backend &&
      !worker->planner->pinned.given[SETTING_COMPILER_OPT])
    choose_what_to_optimise(graphs, count, prepared);
  load_with_variants(worker, subject, graphs, count, prepared);
}
