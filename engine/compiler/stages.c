#include "engine/compiler/stages.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/text.h"
#include "engine/codegen/decompose/decompose.h"
#include "engine/codegen/expand/expand.h"
#include "engine/codegen/expand/narrow.h"
#include "engine/codegen/linear/images.h"
#include "engine/uop/print.h"
#include "engine/uop/spec.h"

// A long program has many kernels, and their passes' memory would pile up.
static void release_scratch(Program *p, size_t threshold) {
  if (p->pool.scratch.total > threshold) arena_free(&p->pool.scratch);
}

enum { SCRATCH_KEPT = 1 << 20 };

static bool each_kernel(Program *p, const UOp *(*pass)(Program *p, const UOp *root)) {
  LIST_EACH (Kernel, kernel, p->plan.kernels) {
    kernel->root = pass(p, kernel->root);
    release_scratch(p, SCRATCH_KEPT);
  }
  return true;
}

static const UOp *simplified(Program *p, const UOp *root) {
  return rewrite(&p->rewriter, PHASE_ALGEBRA, root);
}

static const UOp *expanded(Program *p, const UOp *root) {
  return simplified(p, kernel_expand(&p->pool, &p->target, root));
}

static const UOp *narrowed(Program *p, const UOp *root) {
  return kernel_narrow(&p->rewriter, root);
}

static bool lower(Program *p, Error *err) {
  return lower_graph(&p->pool, p->graph, &p->tensors, err);
}

static bool shard(Program *p, Error *err) {
  (void)err;
  lower_shards(&p->pool, &p->tensors);
  return true;
}

static bool schedule(Program *p, Error *err) {
  if (p->written) return program_plan_written(p, err);
  const Target *target = &p->target;
  bool uses_vectors = target_has_simd(target) && p->options.opt != OPT_NONE;
  VectorUnit vectors = {uses_vectors ? target->vector_bytes : 0, target->vector_registers};
  plan_schedule(&p->pool, &p->tensors, vectors, &p->plan);
  if (p->pool.size_too_complex)
    return error_set(err, ERROR_INVALID,
                     "a size is past the limit: it overflows i64 or has too many terms");
  plan_memory(&p->pool, &p->plan);
  return p->options.spec == SPEC_OFF || plan_check(&p->pool, &p->plan, err);
}

static bool simplify(Program *p, Error *err) {
  (void)err;
  return each_kernel(p, simplified);
}

static bool expand(Program *p, Error *err) {
  (void)err;
  return each_kernel(p, expanded);
}

static bool decompose(Program *p, Error *err) {
  unsigned lacks = p->target.lacks;
  for (int i = 0; i < p->plan.kernels.count; i++) {
    Kernel *kernel = &p->plan.kernels.items[i];
    kernel->root = kernel_decompose(&p->rewriter, lacks, kernel->root);
    if (p->options.spec != SPEC_OFF && !decompose_check(&p->pool, lacks, kernel->root, err))
      return false;
    release_scratch(p, SCRATCH_KEPT);
  }
  return true;
}

static bool narrow(Program *p, Error *err) {
  (void)err;
  return each_kernel(p, narrowed);
}

static bool linearize(Program *p, Error *err) {
  p->linear = ARENA_NEW(&p->pool.arena, LinearKernel, p->plan.kernels.count);
  for (int i = 0; i < p->plan.kernels.count; i++) {
    p->linear[i] = kernel_linearize(&p->pool, &p->plan.kernels.items[i]);
    if (p->options.spec != SPEC_OFF && !linear_check(&p->pool, &p->linear[i], err)) return false;
    if (p->options.images && p->target.image_dtypes)
      p->linear[i].images = images_plan(&p->linear[i], &p->target, &p->pool.arena);
    release_scratch(p, SCRATCH_KEPT);
  }
  return true;
}

const Stage stages[] = {
    {"lower", LEVEL_TENSORS, lower},
    {"shard", LEVEL_TENSORS, shard},
    {"schedule", LEVEL_RANGED, schedule},
    {"simplify", LEVEL_RANGED, simplify},
    {"optimise", LEVEL_RANGED, program_optimise},
    {"expand", LEVEL_EXPANDED, expand},
    {"decompose", LEVEL_EXPANDED, decompose},
    {"narrow", LEVEL_EXPANDED, narrow},
    {"linearize", LEVEL_LINEAR, linearize},
};
const int stage_count = COUNT_OF(stages);

const char *stage_name(int index) { return index < stage_count ? stages[index].name : NULL; }

bool stage_find(const char *name, int *index, Error *err) {
  char known[256] = "";
  for (int i = 0, used = 0; i < stage_count; i++) {
    *index = i;
    if (name && strcmp(stages[i].name, name) == 0) return true;
    used += snprintf(known + used, sizeof known - used, "%s%s", i ? ", " : "", stages[i].name);
  }
  return !name || error_set(err, ERROR_INVALID, "there is no stage named '%s'; the stages are %s",
                            name, known);
}

UOpList program_roots(Program *p) {
  UOpList roots = {0};
  if (stages[p->stages_done - 1].level != LEVEL_TENSORS) {
    for (int i = 0; i < p->plan.kernels.count; i++)
      LIST_PUSH(&p->pool.scratch, &roots, p->plan.kernels.items[i].root);
    return roots;
  }
  for (int i = 0; i < p->tensors.functions.count; i++)
    LIST_PUSH(&p->pool.scratch, &roots, p->tensors.functions.items[i]);
  LIST_PUSH(&p->pool.scratch, &roots, p->tensors.main);
  return roots;
}

static bool check_round_trip(Pool *pool, const UOp *root, Error *err) {
  Text listing = {.arena = &pool->scratch};
  uop_print_listing(pool, root, &listing);
  const UOp *parsed = uop_parse_listing(pool, listing.chars, err);
  return parsed && (parsed == root ||
                    spec_error(pool, root, "the listing parses back to the same nodes", err));
}

static bool check_stage(Program *p, Level level, Error *err) {
  static const unsigned forms[] = {[LEVEL_TENSORS] = FORM_TENSOR,
                                   [LEVEL_RANGED] = FORM_RANGED,
                                   [LEVEL_EXPANDED] = FORM_EXPANDED};
  Pool *pool = &p->pool;
  if (pool->malformed)
    return spec_error(pool, pool->malformed, spec_violation(pool->malformed), err);
  if (p->options.spec == SPEC_OFF || level == LEVEL_LINEAR) return true;
  unsigned form = p->written && level == LEVEL_RANGED ? FORM_KERNEL : forms[level];
  UOpList roots = program_roots(p);
  for (int i = 0; i < roots.count; i++) {
    if (!spec_check(pool, roots.items[i], form, err) ||
        (p->options.spec >= SPEC_INFERENCE && !spec_check_inference(pool, roots.items[i], err)) ||
        (p->options.spec >= SPEC_ROUND_TRIP && !check_round_trip(pool, roots.items[i], err)))
      return false;
  }
  return true;
}

typedef struct {
  Program *program;
  int last_stage;
} Compilation;

static bool run_stages(void *context, Error *err) {
  const Compilation *compilation = context;
  Program *p = compilation->program;
  pool_init(&p->pool);
  p->pool.checks_nodes = p->options.spec >= SPEC_NODES;
  p->opt_list = "";
  p->rewriter = rewriter_new(&p->pool);
  p->rewriter.fast_math = p->options.math == MATH_FAST;
  p->rewriter.fuel = p->options.fuel;
  p->rewriter.observer = p->options.observer;
  if (!p->backend->describe(&p->target, err)) return false;
  p->target.lacks |= p->options.decompose;
  p->target.skips_compiler_opt = p->options.skips_compiler_opt;
  // Decomposing takes vectors apart, and a fragment cannot be.
  if (!p->options.tensor_cores || p->target.lacks) p->target.tensor_core = NULL;
  if (p->options.disabled_rules && !rewriter_disable(&p->rewriter, p->options.disabled_rules, err))
    return false;

  while (p->stages_done <= compilation->last_stage) {
    const Stage *stage = &stages[p->stages_done++];
    if (!stage->run(p, err) || !check_stage(p, stage->level, err))
      return err->kind == ERROR_MALFORMED && error_prefix(err, "after stage %s", stage->name);
    release_scratch(p, SCRATCH_KEPT);
  }
  release_scratch(p, 0);
  return true;
}

static Program *compile(const Graph *graph, const WrittenKernel *written, const Backend *backend,
                        const CompileOptions *options, int last_stage, Error *err) {
  Program *program = malloc(sizeof *program);
  if (!program) {
    error_set(err, ERROR_NO_MEMORY, "out of memory");
    return NULL;
  }
  *program = (Program){.graph = graph, .backend = backend, .options = *options, .written = written};
  if (arena_try(run_stages, &(Compilation){program, last_stage}, err)) return program;
  program_free(program);
  return NULL;
}

Program *program_compile_through(const Graph *graph, const Backend *backend,
                                 const CompileOptions *options, int last_stage, Error *err) {
  return compile(graph, NULL, backend, options, last_stage, err);
}

Program *program_compile_written(const Graph *graph, const WrittenKernel *kernel,
                                 const Backend *backend, const CompileOptions *options,
                                 Error *err) {
  CompileOptions own = *options;
  own.opt = OPT_NONE;                               // its author chose the loops
  if (own.spec == SPEC_OFF) own.spec = SPEC_STAGES; // it is input, and input is always checked
  return compile(graph, kernel, backend, &own, stage_count - 1, err);
}

Program *program_compile(const Graph *graph, const Backend *backend, const CompileOptions *options,
                         Error *err) {
  return program_compile_through(graph, backend, options, stage_count - 1, err);
}

void program_free(Program *program) {
  if (!program) return;
  for (int i = 0; program->handles && i < program->plan.kernels.count; i++)
    if (program->handles[i]) program->backend->unload(program->handles[i]);
  pool_free(&program->pool);
  free(program);
}

int program_kernel_count(const Program *program) {
  int launches = 0;
  for (int i = 0; i < program->plan.steps.count; i++)
    launches += program->plan.steps.items[i].kind == STEP_LAUNCH;
  return launches;
}

const Graph *program_graph(const Program *program) { return program->graph; }

const char *program_opt_list(const Program *program) { return program->opt_list; }

static bool follows_data(const Instr *instr) {
  const UOp *node = instr->node;
  if (instr->op == OP_IF) return uop_contains(node->src[1], OP_LOAD);
  for (int s = ACCESS_INDEX; (instr->op == OP_LOAD || instr->op == OP_STORE) && s < node->count;
       s++)
    if (s != ACCESS_VALUE && uop_contains(node->src[s], OP_LOAD)) return true;
  return false;
}

bool program_accesses_follow_data(const Program *program) {
  for (int k = 0; k < program->plan.kernels.count; k++)
    for (int i = 0; i < program->linear[k].count; i++)
      if (follows_data(&program->linear[k].instrs[i])) return true;
  return false;
}
