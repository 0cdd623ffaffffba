#include "regress/repro/traits.h"

#include "engine/compiler/stages.h"
#include "oracle/isolation/isolated_call.h"

#define ORDINARY_OPS                                                                               \
  (OP_BIT(OP_CONST) | OP_BIT(OP_SHAPE) | OP_BIT(OP_INPUT) | OP_BIT(OP_SINK) | OP_BIT(OP_RESHAPE) | \
   OP_BIT(OP_EXPAND) | OP_BIT(OP_ROUNDED) | OP_BIT(OP_CONTIGUOUS))
enum { ORDINARY_DTYPES = DTYPE_BIT(DT_F32) | DTYPE_BIT(DT_I32) | DTYPE_BIT(DT_I64) | BOOLS };

#define ORDINARY_KERNEL_OPS                                                                     \
  (OP_BIT(OP_CONST) | OP_BIT(OP_VAR) | OP_BIT(OP_BUFFER) | OP_BIT(OP_LOAD) | OP_BIT(OP_STORE) | \
   OP_BIT(OP_RANGE) | OP_BIT(OP_LOOP) | OP_BIT(OP_AFTER) | OP_BIT(OP_GROUP) | OP_BIT(OP_CAST) | \
   OP_BIT(OP_ADD) | OP_BIT(OP_MUL))

typedef struct {
  const Repro *repro;
  bool of_kernels;
} Request;

// A compiler handles each of these pairs in one place.
static OpSet with_twins(OpSet ops) {
  static const Op twins[][2] = {
      {OP_MAX, OP_MIN}, {OP_DIV, OP_MOD}, {OP_CDIV, OP_CMOD}, {OP_SHL, OP_SHR}};
  for (int i = 0; i < COUNT_OF(twins); i++) {
    OpSet both = OP_BIT(twins[i][0]) | OP_BIT(twins[i][1]);
    if (ops & both) ops |= both;
  }
  return ops;
}

static void add_stage(const Repro *repro, int stage, OpSet ordinary, Traits *traits) {
  CompileOptions options = repro->settings.compile;
  options.spec = SPEC_OFF;
  const Backend *backend = subject_backend(&repro->subject);
  Program *program = program_compile_through(repro->graph, backend ? backend : &interp_backend,
                                             &options, stage, &(Error){0});
  if (!program) return;
  UOpList roots = program_roots(program);
  for (int i = 0; i < roots.count; i++)
    traits->ops |= with_twins(roots.items[i]->ops_below & ~ordinary);
  for (ValueId value = 0; value < program->tensors.value_count; value++)
    traits->dtypes |= DTYPE_BIT(program->tensors.typed[value]->dtype) & STORABLE & ~ORDINARY_DTYPES;
  program_free(program);
}

static void read_traits(const void *context, void *traits, Activity *activity) {
  const Request *request = context;
  activity_enter(activity, PHASE_COMPILING, request->repro->subject.name, "");
  add_stage(request->repro, 0, ORDINARY_OPS, traits);
  if (request->of_kernels) add_stage(request->repro, stage_count - 1, ORDINARY_KERNEL_OPS, traits);
}

Traits traits_of(const Repro *repro, bool of_kernels) {
  Traits traits = {0};
  isolated_call_run(&(IsolatedCall){read_traits, &(Request){repro, of_kernels}, &traits,
                                    sizeof traits, .timeout = repro->timeout},
                    &(Outcome){0});
  return traits;
}
