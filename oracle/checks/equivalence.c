// Each variant of a graph compiles differently, and must stay inside the same enclosures.
#include "engine/graph/build.h"
#include "oracle/checks/trial.h"

bool trial_run_variant(Trial *trial, const Variant *variant, Prepared *prepared) {
  trial->prepared = prepared;
  trial->origins = variant->origins;
  return trial_bind(trial) && trial_run(trial, (RunOptions){0}) && check_inputs(trial) &&
         check_values(trial);
}

// Compiles the variant when `prepared` holds nothing, and runs it otherwise.
static bool advance_variant(Trial *trial, VariantKind kind, const Variant *variant,
                            Prepared *prepared) {
  SCOPED(Arena) arena = {0};
  Outcome outcome;
  Trial branch = trial_branch(trial, &arena, &outcome);
  branch.prepared = prepared;
  branch.circumstance = arena_printf(
      trial->arena, "in the variant that `assay show --variant %s` prints", variant_name(kind));
  CompileOptions options = check_derived_options(trial->options->compile);
  bool compiling = !prepared->subject;
  bool succeeded = compiling ? trial_prepare(&branch, variant->graph, &options)
                             : trial_run_variant(&branch, variant, prepared);
  return (compiling && succeeded) ||
         trial_merge(trial, &branch, CHECK_VARIANT, &trial->outcome->tally.variants);
}

bool check_variants(Trial *trial) {
  unsigned wanted = trial->options->extras.variants;
  if (!wanted) return true;
  Variant variants[VARIANT_KINDS] = {0};
  Prepared prepared[VARIANT_KINDS] = {0};
  bool passed = true;
  for (VariantKind kind = 0; passed && kind < VARIANT_KINDS; kind++) {
    trial_enter(trial, PHASE_REFERENCE);
    if (wanted >> kind & 1) variants[kind] = variant_make(kind, trial->graph, trial->reference);
    if (variants[kind].graph)
      passed = advance_variant(trial, kind, &variants[kind], &prepared[kind]);
  }
  // If the batch fails, each variant loads on its own, and the one at fault is named.
  Error ignored;
  trial_enter(trial, PHASE_LOADING);
  if (passed) subject_load(prepared, VARIANT_KINDS, &ignored);

  for (VariantKind kind = 0; kind < VARIANT_KINDS; kind++) {
    if (passed && prepared[kind].subject)
      passed = advance_variant(trial, kind, &variants[kind], &prepared[kind]);
    subject_release(&prepared[kind]);
    if (variants[kind].graph) graph_free(variants[kind].graph);
  }
  return passed;
}
