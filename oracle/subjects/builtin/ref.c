// The reference as a subject: each op's exact result rounded once, and 0 where unspecified.
#include "oracle/reference/interface/accept.h"
#include "oracle/subjects/builtin/builtin.h"

static Profile ref_profile(const Subject *subject, MathMode math) {
  (void)subject;
  return math == MATH_FAST ? profile_fast() : profile_strict();
}

static void ref_release(Prepared *prepared) { reference_free(prepared->state); }

// A Reference belongs to one binding, so there is nothing to prepare ahead of it.
static bool ref_bind(Prepared *prepared, Arena *arena, Error *err) {
  (void)arena;
  ref_release(prepared);
  Profile profile = profile_strict();
  prepared->state = reference_accept(prepared->graph, &profile, err);
  return prepared->state != NULL;
}

static bool evaluate_into(Reference *reference, ValueId value, Arena *arena, Tensor *out,
                          Error *err) {
  const Tensor *tensor = reference_evaluate(reference, value, err);
  if (!tensor) return false;
  *out = (Tensor){.type = tensor->type,
                  .data = arena_copy(arena, tensor->data, tensor_type_bytes(&tensor->type), 1)};
  return true;
}

static bool ref_run(Prepared *prepared, RunOptions options, Arena *arena, RunResult *out,
                    Error *err) {
  (void)options;
  Reference *reference = prepared->state;
  const GraphBlock *main = &prepared->graph->main;
  *out = (RunResult){.outputs = ARENA_NEW(arena, Tensor, main->outputs.count),
                     .inputs = ARENA_NEW(arena, Tensor, main->values.count)};
  for (int i = 0; i < main->outputs.count; i++)
    if (!evaluate_into(reference, main->outputs.items[i], arena, &out->outputs[i], err))
      return false;
  for (int i = 0; i < main->nodes.count; i++) {
    if (main->nodes.items[i].op != GRAPH_INPUT) continue;
    ValueId input = main->nodes.items[i].result;
    ValueId last = reference_final_version(reference, input);
    if (!evaluate_into(reference, last, arena, &out->inputs[input], err)) return false;
  }
  return true;
}

Subject subject_of_reference(void) {
  return (Subject){.name = "ref",
                   .batch = 1,
                   .seconds_an_operation = 1e-8,
                   .profile = ref_profile,
                   .bind = ref_bind,
                   .run = ref_run,
                   .release = ref_release};
}
