// The memory plan: a buffer takes over the allocation of one of its size that has just died.
#include "engine/schedule/plan.h"

typedef struct {
  int first_step, last_step;
} Lifetime;

enum { UNUSED = INT32_MAX };

static Lifetime *lifetimes_of(Pool *pool, const Plan *plan) {
  Lifetime *lives = ARENA_NEW(&pool->scratch, Lifetime, plan->buffers.count);
  int end = plan->steps.count;
  for (int i = 0; i < plan->buffers.count; i++)
    lives[i] =
        plan->buffers.items[i].input == NOT_AN_INPUT ? (Lifetime){UNUSED, -1} : (Lifetime){-1, end};
  for (int s = 0; s < end; s++) {
    for (int slot = 0; slot < plan->steps.items[s].buffer_count; slot++) {
      Lifetime *life = &lives[plan->steps.items[s].buffers[slot]];
      *life = (Lifetime){(int)wide_min(life->first_step, s), (int)wide_max(life->last_step, s)};
    }
  }
  for (int i = 0; i < plan->outputs.count; i++) {
    Lifetime *life = &lives[plan->outputs.items[i]];
    *life = (Lifetime){(int)wide_min(life->first_step, end), end};
  }
  return lives;
}

static bool is_same_memory(const PlanBuffer *a, const PlanBuffer *b) {
  return a->elements == b->elements && a->device == b->device &&
         dtype_bytes(a->dtype) == dtype_bytes(b->dtype);
}

// Only from the step just before: holding memory any longer could raise the peak.
static int freed_allocation(const Plan *plan, const PlanBuffer *buffer, int step) {
  for (int slot = 0; step > 0 && slot < plan->steps.items[step - 1].buffer_count; slot++) {
    const PlanBuffer *old = &plan->buffers.items[plan->steps.items[step - 1].buffers[slot]];
    if (plan->allocations.items[old->allocation].last_step < step && is_same_memory(old, buffer))
      return old->allocation;
  }
  return NO_BUFFER;
}

static void place(Pool *pool, Plan *plan, int index, Lifetime life) {
  PlanBuffer *buffer = &plan->buffers.items[index];
  if (buffer->allocation != NO_BUFFER) return;
  buffer->allocation = freed_allocation(plan, buffer, life.first_step);
  if (buffer->allocation == NO_BUFFER) {
    buffer->allocation = plan->allocations.count;
    LIST_PUSH(&pool->arena, &plan->allocations,
              (Allocation){.buffer = index, .first_step = life.first_step});
  }
  plan->allocations.items[buffer->allocation].last_step = life.last_step;
}

void plan_memory(Pool *pool, Plan *plan) {
  const Lifetime *lives = lifetimes_of(pool, plan);
  for (int i = 0; i < plan->buffers.count; i++) plan->buffers.items[i].allocation = NO_BUFFER;
  for (int i = 0; i < plan->buffers.count; i++)
    if (lives[i].first_step < 0) place(pool, plan, i, lives[i]);
  for (int s = 0; s < plan->steps.count; s++) {
    const Step *step = &plan->steps.items[s];
    for (int slot = 0; slot < step->buffer_count; slot++)
      place(pool, plan, step->buffers[slot], lives[step->buffers[slot]]);
  }
  for (int i = 0; i < plan->outputs.count; i++)
    place(pool, plan, plan->outputs.items[i], lives[plan->outputs.items[i]]);
}
