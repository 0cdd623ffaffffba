// The spec of a plan. It replays the steps, and follows what each allocation holds.
#include "engine/schedule/plan.h"

static bool check_read(const Plan *plan, const int *holds, int index, int step, Error *err) {
  const PlanBuffer *buffer = &plan->buffers.items[index];
  if (plan->allocations.items[buffer->allocation].last_step < step)
    return error_set(err, ERROR_MALFORMED, "step %d uses buffer %d after its release", step, index);
  return holds[buffer->allocation] == index || uop_is_int(buffer->elements, 0) ||
         error_set(err, ERROR_MALFORMED,
                   "step %d reads buffer %d, which is unwritten or overwritten", step, index);
}

static bool check_step(const Plan *plan, int *holds, int s, Error *err) {
  const Step *step = &plan->steps.items[s];
  const PlanBuffer *written = &plan->buffers.items[step->buffers[0]];
  for (int slot = 1; slot < step->buffer_count; slot++) {
    const PlanBuffer *read = &plan->buffers.items[step->buffers[slot]];
    if (!check_read(plan, holds, step->buffers[slot], s, err)) return false;
    if (read->allocation == written->allocation)
      return error_set(err, ERROR_MALFORMED, "step %d reads the memory that it writes", s);
    if (step->kind == STEP_LAUNCH && read->device != written->device)
      return error_set(err, ERROR_MALFORMED, "step %d runs on device %d, but reads from device %d",
                       s, written->device, read->device);
  }
  holds[written->allocation] = step->buffers[0];
  return check_read(plan, holds, step->buffers[0], s, err);
}

bool plan_check(Pool *pool, const Plan *plan, Error *err) {
  int *holds = ARENA_NEW(&pool->scratch, int, plan->allocations.count);
  for (int i = 0; i < plan->allocations.count; i++)
    holds[i] =
        plan->allocations.items[i].first_step < 0 ? plan->allocations.items[i].buffer : NO_BUFFER;
  for (int s = 0; s < plan->steps.count; s++)
    if (!check_step(plan, holds, s, err)) return false;
  for (int i = 0; i < plan->outputs.count; i++)
    if (!check_read(plan, holds, plan->outputs.items[i], plan->steps.count, err)) return false;
  return true;
}
