#include "regress/traits.h"

#include "engine/compiler/stages.h"
#include "regress/errand.h"

#define ORDINARY_OPS                                                                               \
  (OP_BIT(OP_CONST) | OP_BIT(OP_SHAPE) | OP_BIT(OP_INPUT) | OP_BIT(OP_SINK) | OP_BIT(OP_RESHAPE) | \
   OP_BIT(OP_EXPAND) | OP_BIT(OP_ROUNDED) | OP_BIT(OP_CONTIGUOUS))
enum { ORDINARY_DTYPES = DTYPE_BIT(DT_F32) | DTYPE_BIT(DT_I32) | DTYPE_BIT(DT_I64) | BOOLS };

static void read_traits(const void *context, void *result, Activity *activity) {
  const Suspect *suspect = context;
  Traits *traits = result;
  activity_enter(activity, PHASE_COMPILING, suspect->subject.name, "");
  CompileOptions options = compile_options_default();
  options.spec = SPEC_OFF;
  Program *program =
      program_compile_through(suspect->graph, &interp_backend, &options, 0, &(Error){0});
  if (!program) return;
  UOpList roots = program_roots(program);
  for (int i = 0; i < roots.count; i++) traits->ops |= roots.items[i]->ops_below & ~ORDINARY_OPS;
  for (ValueId value = 0; value < program->tensors.value_count; value++)
    traits->dtypes |= DTYPE_BIT(program->tensors.typed[value]->dtype) & STORABLE & ~ORDINARY_DTYPES;
  program_free(program);
}

Traits traits_of(const Suspect *suspect) {
  Traits traits = {0};
  errand_run(&(Errand){read_traits, suspect, &traits, sizeof traits, suspect->timeout},
             &(Outcome){0});
  return traits;
}
