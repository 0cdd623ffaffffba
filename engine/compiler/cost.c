// A whole program's cost: its kernels, its copies, and the memory that its plan holds at once.
#include "engine/codegen/estimate/estimate.h"
#include "engine/codegen/estimate/region.h"
#include "engine/compiler/stages.h"
#include "engine/lower/trace/inputs.h"
#include "engine/uop/size.h"

// For each moment from before the first step to after the last, the allocations that begin or end
// there.
typedef struct {
  IntList begin, end;
} Moment;

static Moment *moments_of(const Plan *plan, Arena *arena) {
  Moment *moments = ARENA_NEW(arena, Moment, plan->steps.count + 2);
  LIST_EACH (const Allocation, a, plan->allocations) {
    LIST_PUSH(arena, &moments[a->first_step + 1].begin, a->buffer);
    LIST_PUSH(arena, &moments[a->last_step + 1].end, a->buffer);
  }
  return moments;
}

static int64_t peak_bytes(const Plan *plan, const int64_t *vars, Arena *arena) {
  const Moment *moments = moments_of(plan, arena);
  Wide live = 0, peak = 0;
  for (const Moment *m = moments; m < moments + plan->steps.count + 2; m++) {
    for (int i = 0; i < m->begin.count; i++)
      live += buffer_bytes(&plan->buffers.items[m->begin.items[i]], vars);
    peak = wide_max(peak, live);
    for (int i = 0; i < m->end.count; i++)
      live -= buffer_bytes(&plan->buffers.items[m->end.items[i]], vars);
  }
  return (int64_t)wide_min(peak, INT64_MAX);
}

static void add_cost(Cost *total, int64_t flops, int64_t traffic, int64_t footprint) {
  *total = (Cost){saturating_add(total->flops, flops), saturating_add(total->traffic, traffic),
                  saturating_add(total->footprint, footprint), 0};
}

typedef struct {
  Program *program;
  const int64_t *vars;
  CostBounds *out;
} Estimation;

static bool estimate(void *context, Error *err) {
  (void)err;
  const Estimation *e = context;
  Pool *pool = &e->program->pool;
  const Plan *plan = &e->program->plan;
  CostBounds *out = e->out;
  *out = (CostBounds){0};
  LIST_EACH (const Step, step, plan->steps) {
    KernelCost cost = {0};
    if (step->kind == STEP_LAUNCH) {
      cost = kernel_estimate(pool, &e->program->linear[step->kernel],
                             step_vars(plan, step, e->vars, &pool->scratch));
    } else {
      int64_t moved =
          saturating_mul(2, buffer_bytes(&plan->buffers.items[step->buffers[0]], e->vars));
      cost.traffic = cost.footprint = (CountBounds){moved, moved};
    }
    add_cost(&out->lower, cost.flops.lower, cost.traffic.lower, cost.footprint.lower);
    add_cost(&out->upper, cost.flops.upper, cost.traffic.upper, cost.footprint.upper);
    if (pool->scratch.total > 1 << 20) arena_free(&pool->scratch);
  }
  out->lower.peak = out->upper.peak = peak_bytes(plan, e->vars, &pool->scratch);
  return true;
}

bool program_estimate(const Program *program, const Bindings *bindings, CostBounds *out,
                      Error *err) {
  Program *own = (Program *)program; // only its pool's working memory changes
  bool ok = vars_check(own->graph, &own->tensors, bindings->vars, err) &&
            arena_try(estimate, &(Estimation){own, bindings->vars, out}, err);
  arena_free(&own->pool.scratch);
  return ok;
}

static const UOp *bytes_formula(Pool *pool, const PlanBuffer *buffer) {
  return size_mul(pool, buffer->elements, uop_index(pool, dtype_bytes(buffer->dtype)));
}

static const UOp *peak_formula(Pool *pool, const Plan *plan) {
  const Moment *moments = moments_of(plan, &pool->scratch);
  const UOp *live = uop_index(pool, 0), *peak = live;
  for (const Moment *m = moments; m < moments + plan->steps.count + 2; m++) {
    for (int i = 0; i < m->begin.count; i++)
      live = size_add(pool, live, bytes_formula(pool, &plan->buffers.items[m->begin.items[i]]));
    peak = size_bound_both(pool, peak, live);
    for (int i = 0; i < m->end.count; i++)
      live = size_sub(pool, live, bytes_formula(pool, &plan->buffers.items[m->end.items[i]]));
  }
  return peak;
}

typedef struct {
  Pool *pool;
  const Step *step;
} Caller;

static const UOp *in_program_vars(void *context, const UOp *node, const UOp *const *src) {
  const Caller *caller = context;
  return node->op == OP_VAR ? caller->step->vars[node->arg.i]
                            : uop_rebuild(caller->pool, node, src);
}

static void add_formula(Pool *pool, const UOp **total, const Step *step, const UOp *formula) {
  if (step->kind == STEP_LAUNCH)
    formula = uop_map(pool, formula, &(NodeMap){.arena = &pool->scratch}, in_program_vars,
                      &(Caller){pool, step});
  *total = size_add(pool, *total, formula);
}

CostFormulas program_cost_formulas(Program *program) {
  Pool *pool = &program->pool;
  const Plan *plan = &program->plan;
  const UOp *zero = uop_index(pool, 0), *totals[] = {zero, zero, zero, peak_formula(pool, plan)};
  LIST_EACH (const Step, step, plan->steps) {
    const UOp *bytes = bytes_formula(pool, &plan->buffers.items[step->buffers[0]]),
              *moved = size_add(pool, bytes, bytes);
    KernelFormulas own = step->kind == STEP_LAUNCH
                             ? kernel_formulas(pool, &program->linear[step->kernel])
                             : (KernelFormulas){zero, moved, moved};
    add_formula(pool, &totals[0], step, own.flops);
    add_formula(pool, &totals[1], step, own.traffic);
    add_formula(pool, &totals[2], step, own.footprint);
  }
  const char *texts[COUNT_OF(totals)];
  for (int i = 0; i < COUNT_OF(totals); i++)
    texts[i] = pool->size_too_complex
                   ? "inf"
                   : size_text(&pool->arena, totals[i], graph_var_name, program->graph);
  pool->size_too_complex = false;
  return (CostFormulas){texts[0], texts[1], texts[2], texts[3]};
}
