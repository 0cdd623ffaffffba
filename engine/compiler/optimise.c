// The optimise stage: chooses each kernel's actions as the options say, and applies them.
#include "engine/codegen/optimise/nest.h"
#include "engine/codegen/optimise/spread.h"
#include "engine/compiler/stages.h"
#include "engine/lower/trace/threefry.h"

enum { MOST_RANDOM_ACTIONS = 4 };

static bool apply_list(Nest *nest, bool is_open, const ActionList *list, int kernel, Error *err) {
  for (int i = 0; i < list->count; i++) {
    const char *obstacle = is_open ? nest_apply(nest, list->items[i])
                                   : "the kernel is not one store in a nest of loops";
    if (obstacle)
      return error_set(err, ERROR_INVALID, "cannot apply %s to kernel %d: %s",
                       actions_text(&nest->pool->scratch, &(ActionList){list->items + i, 1, 1}, 1),
                       kernel, obstacle);
  }
  return true;
}

static void choose_actions(const Program *p, Nest *nest, int kernel) {
  if (p->options.opt == OPT_DEFAULT) nest_tune(nest, p->options.threads);
  if (p->options.opt != OPT_RANDOM) return;
  uint64_t seed = threefry_draw(p->options.opt_seed, kernel);
  int count = 1 + (int)(seed % MOST_RANDOM_ACTIONS);
  if (target_has_simd(&p->target))
    nest_apply_random_for_cpu(nest, seed, count, p->options.threads);
  else
    nest_apply_random(nest, seed, count);
}

bool program_optimise(Program *p, Error *err) {
  OptMode mode = p->options.opt;
  if (mode == OPT_NONE || (mode == OPT_DEFAULT && !p->target.rewards_tuning)) return true;
  Pool *pool = &p->pool;
  int count = p->plan.kernels.count;
  ActionList *lists = ARENA_NEW(&pool->arena, ActionList, count);
  const char *text = mode == OPT_SEARCH ? program_search(p, err)
                     : mode == OPT_LIST ? p->options.opt_list
                                        : "";
  if (!text || !actions_parse(text, &pool->arena, lists, count, err)) return false;
  for (int i = 0; i < count; i++) {
    Kernel *kernel = &p->plan.kernels.items[i];
    Nest nest;
    bool is_open = nest_open(pool, &p->target, kernel->root, &nest);
    if (!apply_list(&nest, is_open, &lists[i], i, err)) return false;
    if (is_open) choose_actions(p, &nest, i);
    lists[i] = nest.applied;
    if (!is_open) kernel->root = kernel_spread(pool, &p->target, p->options.threads, kernel->root);
    // Simplified again, so that the expansion sees which accesses are contiguous.
    if (nest.applied.count || (is_open && p->target.has_grid))
      kernel->root = rewrite(&p->rewriter, PHASE_ALGEBRA, nest_close(&nest));
  }
  p->opt_list = actions_text(&pool->arena, lists, count);
  return true;
}
